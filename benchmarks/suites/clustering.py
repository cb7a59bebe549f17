"""Clustering

We start from the raw table. Peers get it already encoded, with medians and modes for its missing values, outside their
time.
"""

import kmedoids
import mixdist
import numpy as np
import pandas as pd
from kmodes.kprototypes import KPrototypes
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster, metrics
from sklearn.datasets import make_blobs

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import peak_memory, race, seconds, timed, verdict

CLUSTERS = 8


def split(table, scale):
    """Return the numbers and levels, divided by their "range" or "std", and the categories, with NaNs filled."""
    levels = {name: column.cat.codes.where(column.notna()) for name, column in table.select_dtypes("category").items()}
    numbers = table.select_dtypes("number").assign(**levels)
    labels = table.drop(columns=numbers.columns)
    numbers = numbers.fillna(numbers.median())
    spread = numbers.std() if scale == "std" else numbers.max() - numbers.min()
    modes = {name: column.mode()[0] for name, column in labels.items()}
    return (numbers - numbers.min()) / spread.replace(0, 1), labels.fillna(modes)


def one_hot(table, scale="range"):
    """Over the range, the Manhattan distance between these rows is Gower's."""
    numbers, labels = split(table, scale)
    if scale == "std":
        return np.hstack([numbers, *(pd.get_dummies(column, dtype=float) for _, column in labels.items())])
    return np.hstack([numbers, pd.get_dummies(labels, dtype=float) / 2]) / table.shape[1]


def for_kmodes(table):
    numbers, labels = split(table, "std")
    features = np.column_stack([numbers, *(pd.factorize(column)[0] for _, column in labels.items())])
    return features, list(range(numbers.shape[1], features.shape[1]))


def best_time(work):
    work()  # loads the compiled kernels
    return timed(work, most=3)


def prototypes():
    table = tables.adult()
    features, nominal = for_kmodes(table[::8])  # its time is linear in the rows, and a sample needs fewer iterations
    peer = KPrototypes(CLUSTERS, init="Huang", n_init=1, random_state=0)
    slow = 8 * timed(lambda: peer.fit(features, categorical=nominal))[0]
    quick = timed(lambda: mixdist.KPrototypes(CLUSTERS, n_init=10, random_state=0).fit(table))[0]
    for name, metric in {
        "learned weights": "auto",
        "Gower": "gower",
        "k-prototypes' own cost": nk.HEOM(scale="std"),
    }.items():
        one, ten = (
            best_time(lambda n=n, m=metric: nk.KMeans(CLUSTERS, metric=m, n_init=n, random_state=0).fit(table))[0]
            for n in (1, 10)
        )
        yield race(
            f"KMeans, adult, {name}, 1 start",
            one,
            {"kmodes, scaled from an eighth": slow},
            target=100 if metric == "auto" else 200,
        )
        yield race(f"KMeans, adult, {name}, 10 starts", ten, {"mixdist": quick}, target=10)


def euclidean(name, rows, k, max_iter=300):
    settings = {"n_clusters": k, "init": rows[:k], "n_init": 1, "max_iter": max_iter, "tol": 0}
    nk.KMeans(metric="euclidean", **settings).fit(rows[:20_000])
    ours, model = timed(lambda: nk.KMeans(metric="euclidean", **settings).fit(rows), most=3)
    theirs, peer = timed(lambda: cluster.KMeans(**settings).fit(rows), most=3)
    assert abs(model.inertia_ / peer.inertia_ - 1) < 1e-9
    work = f"KMeans, p = 2, {len(rows):,} x {rows.shape[1]} {name}, k = {k}, {peer.n_iter_} iterations"
    return race(work, ours, {"scikit-learn": theirs}, target=1.5)


def numbers():
    blobs, _, centres = make_blobs(1_000_000, 20, centers=CLUSTERS, cluster_std=3, random_state=0, return_centers=True)
    yield euclidean("in blobs", blobs, CLUSTERS)
    blobs[:CLUSTERS] = centres
    yield euclidean("in blobs, from their true centres", blobs, CLUSTERS)
    uniform = np.random.default_rng(0).random((1_000_000, 20))
    yield euclidean("uniform", uniform, CLUSTERS)
    yield euclidean("uniform", uniform, 50, max_iter=50)


def silhouette():
    table = tables.adult().dropna().head(20_000)
    labels, features = nk.KMeans(CLUSTERS, metric="gower", random_state=0).fit_predict(table), one_hot(table)
    ours, found = best_time(lambda: nk.silhouette_score(table, labels))
    theirs, expected = timed(lambda: metrics.silhouette_score(features, labels, metric="manhattan", n_jobs=-1))
    assert abs(found - expected) < 1e-9
    yield race("silhouette_score, 20,000 rows of adult", ours, {"scikit-learn": theirs}, target=5)


def matrix_by_products(table):
    """Gower's matrix in float32, with the mismatches from one product: the quickest way that we found elsewhere."""
    numbers, labels = split(table, "range")
    dummies = pd.get_dummies(labels).to_numpy(np.float32)
    matrix = metrics.pairwise_distances(numbers.to_numpy(), metric="manhattan", n_jobs=-1).astype(np.float32)
    matrix -= dummies @ dummies.T.copy() - labels.shape[1]
    return np.divide(matrix, table.shape[1], out=matrix)


def medoids(name, table, k):
    table = table.dropna().sample(10_000, random_state=0)
    features = one_hot(table)
    ours, model = best_time(lambda: nk.KMedoids(k, metric="gower", random_state=0).fit(table))
    builders = {
        "SciPy": lambda: squareform(pdist(features, "cityblock")),
        "products": lambda: matrix_by_products(table),
    }
    theirs = {}
    for builder, build in builders.items():
        theirs[f"{builder} + kmedoids"], peer = timed(
            lambda b=build: kmedoids.fasterpam(b(), k, random_state=0), most=1
        )
    excess = 100 * (model.inertia_ / peer.loss - 1)
    result = race(f"KMedoids, 10,000 rows of {name}, k = {k}", ours, theirs, target=3)
    return result | {"loss above the peer's": f"{excess:+.2f}%", "its target": verdict(excess, at_most=0.5, unit="%")}


def clara(table, k, samples=5, size=1000):
    """Return the loss of CLARA (Kaufman and Rousseeuw, 1990), on samples far larger than its usual 40 + 2k."""
    gower, losses = nk.Gower().fit(table), []
    for seed in range(samples):
        sample = table.sample(size, random_state=seed)
        chosen = kmedoids.fasterpam(gower.pairwise(sample), k, random_state=seed).medoids
        losses.append(gower.pairwise(table, sample.iloc[chosen]).min(axis=1).sum())
    return float(min(losses))


def all_flights(k=10):
    table = tables.flights()
    time, (memory, model) = timed(
        lambda: peak_memory(lambda: nk.KMedoids(k, metric="gower", random_state=0).fit(table)), most=1
    )
    ratio = model.inertia_ / clara(table, k)
    return {
        "work": f"KMedoids, all {len(table):,} flights, k = {k}",
        "nearkin": seconds(time),
        "memory": f"{memory / 1e9:.2f} GB",
        "target": verdict(memory / 1e9, at_most=1, unit=" GB"),
        "loss over CLARA's": f"{ratio:.3f}x",
        "its target": verdict(ratio, at_most=1),
    }


def run():
    yield from prototypes()
    yield from numbers()
    yield from silhouette()
    yield medoids("adult", tables.adult(), 10)
    yield medoids("diamonds", tables.diamonds(), 5)
    yield medoids("flights", tables.flights(), 20)
    yield all_flights()
