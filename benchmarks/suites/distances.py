"""Each distance's search beside Gower's, and its matrices beside SciPy's on as many numeric columns"""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import paired_manhattan_distances

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, seconds, timed, verdict
from benchmarks.search_peers import as_numbers, time_peers
from benchmarks.suites.search import search
from nearkin.distances import make_metric


def distances(table):
    weights = dict(zip(table, np.random.default_rng(0).uniform(0.5, 3, table.shape[1]), strict=True))
    numbers = dict.fromkeys(table.select_dtypes(exclude="number"), "ignore")
    names = "heom", "hvdm", "dvdm", "ivdm", "wvdm", "estabrook-rogers", "ichino-yaguchi", "coded-euclidean"
    return {name: make_metric(name) for name in ("gower", *names)} | {
        "gower, weighted": nk.Gower(weights=weights),
        "gower, balanced": nk.Gower(weights="balanced"),
        "heom, p = 0.5": nk.HEOM(0.5),
        "euclidean, on the numbers": nk.Minkowski(kinds=numbers, scale="std"),
    }


def in_turns(X, y):
    """Return each distance's least time. They take turns, so that a busy spell of the machine hits all alike."""
    metrics = distances(X)
    rounds = [[timed(partial(search, X, metric, y=y), most=3)[0] for metric in metrics.values()] for _ in range(8)]
    return dict(zip(metrics, np.min(rounds, axis=0), strict=True))


def kd_tree(metric, X, y):
    """Return the time of the fastest peer on diamonds, for a table on which a plain norm is the same distance."""
    plan, rows = metric.fit(X, y).plan_, as_numbers(metric, X)
    farthest = search(X, metric, y=y)[:, -1] * (plan.weight if plan.averaged else 1)
    return (
        time_peers(lambda: rows, plan.p, farthest, names=["KD-tree"])["KD-tree"]
        if plan.all_scaled and plan.p >= 1
        else None
    )


def run():
    adult, income = tables.mixed("adult")
    complete = adult.notna().all(axis=1)
    diamonds = tables.diamonds()
    real = {"adult": (adult[complete], income[complete]), "diamonds": (diamonds, diamonds["price"] > 2400)}
    search(diamonds, "gower")
    times = {name: in_turns(X, y) for name, (X, y) in real.items()}
    theirs = {label: kd_tree(metric, *real["diamonds"]) for label, metric in distances(diamonds).items()}
    for label, peer in theirs.items():
        ratios = {name: row[label] / row["gower"] for name, row in times.items()}
        yield {
            "10 nearest": label,
            **{name: f"{seconds(times[name][label])} ({ratio:.1f}x)" for name, ratio in ratios.items()},
            "target": verdict(max(ratios.values()), at_most=3 if label in ("ivdm", "wvdm") else 2),
            "KD-tree on diamonds": f"{seconds(peer)} ({peer / theirs['gower']:.1f}x)" if peer else "",
        }

    X, y = (part[:10_000] for part in real["adult"])
    numbers = np.random.default_rng(0).random(X.shape)
    np.testing.assert_allclose(nk.Minkowski(1).fit(numbers).condensed(numbers[:500]), pdist(numbers[:500], "cityblock"))
    peers = {
        "pairwise": {m: timed(partial(cdist, numbers, numbers, m), most=2)[0] for m in ("cityblock", "euclidean")},
        "condensed": {m: timed(partial(pdist, numbers, m), most=2)[0] for m in ("cityblock", "euclidean")},
    }
    for label, metric in distances(X).items():
        for call, scipy in peers.items():
            ours = timed(lambda: getattr(metric.fit(X, y), call)(X), 1.5)[0]  # noqa: B023 (called at once)
            yield race(f"{call}, 10,000 rows, {label}", ours, scipy, 6 if (call, label) == ("pairwise", "gower") else 2)

    incomplete = tables.with_missing(X, 0.05)
    ours = timed(lambda: nk.Gower().fit(incomplete).pairwise(incomplete))[0]
    yield race("pairwise, 10,000 rows, gower, 5% missing", ours, peers["pairwise"])

    a, b = np.random.default_rng(0).random((2, 1_000_000, 12))
    manhattan = nk.Minkowski(1).fit(a)
    (ours, found), (theirs, expected) = (
        timed(partial(f, a, b)) for f in (manhattan.paired, paired_manhattan_distances)
    )
    np.testing.assert_allclose(found, expected)
    yield race("paired, 1,000,000 rows of 12 numbers", ours, {"scikit-learn": theirs})
