"""Clustering: tables that have groups

The adjusted Rand index against each table's groups, with as many clusters as groups, and the k that `choose_k` picks.
Every method has 10 starts. Peers get standardised numbers, and medians and modes if they reject missing values.
"""

import math
import warnings
from functools import partial

import mixdist
import numpy as np
import pandas as pd
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from stepmix.stepmix import StepMix
from stepmix.utils import get_mixed_descriptor

import nearkin as nk
from benchmarks import cluster_tables
from benchmarks.harness import race, timed, verdict
from benchmarks.suites.clustering import split


def one_hot_k_means(table, k):
    numbers, labels = split(table, "std")
    dummies = [pd.get_dummies(column, dtype=float) for _, column in labels.items()]
    return KMeans(k, n_init=10, random_state=0).fit_predict(np.hstack([numbers, *dummies]))


def k_prototypes(table, k):
    numbers, labels = split(table, "std")
    codes = [pd.factorize(column)[0] for _, column in labels.items()] or [np.zeros(len(table))]  # it needs one
    cells = np.column_stack([numbers, *codes])
    model = KPrototypes(k, init="random", n_init=10, random_state=0)
    return model.fit(cells, categorical=list(range(numbers.shape[1], cells.shape[1]))).labels_


def kamila(table, k):
    return mixdist.KAMILA(k, n_init=10, random_state=0).fit_predict(table)


def latent_classes(table, k):
    """Normal and categorical columns that are independent within a class. Missing values are left out."""
    numbers, labels = split(table, "std")
    codes = {name: pd.factorize(column)[0] for name, column in labels.items()}
    cells = numbers.loc[:, numbers.std() > 0].assign(**codes)
    cells = cells.mask(table[cells.columns].isna())
    suffix = "_nan" * bool(cells.isna().any(axis=None))
    kinds = {f"continuous{suffix}": [name for name in cells if name in numbers], f"categorical{suffix}": list(codes)}
    cells, descriptor = get_mixed_descriptor(cells, **{kind: names for kind, names in kinds.items() if names})
    return StepMix(k, measurement=descriptor, n_init=10, random_state=0, progress_bar=0).fit(cells).predict(cells)


PEERS = {"one-hot K-means": one_hot_k_means, "k-prototypes": k_prototypes, "KAMILA": kamila, "StepMix": latent_classes}
OURS = {
    "KMeans": nk.KMeans,
    "KMedoids": nk.KMedoids,
    "KMeans, Gower": partial(nk.KMeans, metric="gower"),
}


def measure(table, groups):
    """Return each method's agreement with the groups and its time, and the choice of k."""
    k, scores, times = groups.nunique(), {}, {}
    for name, estimator in OURS.items():
        model = estimator(k, n_init=10, random_state=0)
        times[name], labels = timed(partial(model.fit_predict, table), most=3)
        scores[name] = adjusted_rand_score(groups, labels)
    for name, peer in PEERS.items():
        times[name], labels = timed(partial(peer, table, k), most=1)
        scores[name] = adjusted_rand_score(groups, labels)
    return scores, times, nk.choose_k(table, random_state=0)


def run(which=1):
    """Half 1 played no part in the choice of constants."""
    scores, times, right = {}, {}, 0
    for name, (table, groups) in cluster_tables.half(which).items():
        with warnings.catch_warnings(action="ignore"):
            scores[name], times[name], choice = measure(table, groups)
        right += choice.found and choice.best_k == groups.nunique()
        cells = {method: f"{score:.2f}" for method, score in scores[name].items()}
        yield {"table": name} | cells | {"k": groups.nunique(), "chosen": choice.best_k if choice.found else "none"}
    means, totals = pd.DataFrame(scores).mean(axis=1), pd.DataFrame(times).sum(axis=1)
    yield {"table": "mean"} | {method: f"{mean:.3f}" for method, mean in means.items()} | {"k": "", "chosen": ""}
    lead, least = means["KMeans"] - means[list(PEERS)].max(), math.ceil(len(scores) * 2 / 3)
    yield {"figure": "lead over the best peer", "value": f"{lead:.3f}", "target": verdict(lead, 0.08, unit="")}
    yield {"figure": "tables with the true k", "value": right, "target": verdict(right, least, unit="")}
    yield race("KMeans on all tables, with its weights", totals["KMeans"], {"kmodes": totals["k-prototypes"]}, 100)
