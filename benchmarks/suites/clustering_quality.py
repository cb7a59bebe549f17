"""Clustering: agreement with known classes

The adjusted Rand index against each table's classes, with as many clusters as classes, averaged over seeds. Peers
that reject gaps get medians and modes in their place. Every method has 10 starts. Being slow, kmodes gets one seed
and the first set of tables only, and KAMILA one seed on the second. Our settings were chosen on the first set, and
the second played no part in the choice.
"""

import os
import warnings
from unittest.mock import patch

import mixdist
import numpy as np
from joblib import Parallel, delayed
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import nearkin as nk
from benchmarks import prediction_tables, tables
from benchmarks.suites.clustering import for_kmodes, one_hot
from nearkin.cluster import cluster_weights

ROWS = 1500  # of a larger table, a sample: kmodes is slow
SEEDS = 3
KEEP_FREED_MEMORY = {"MALLOC_TOP_PAD_": str(1 << 26)}  # or KAMILA spends half its time on glibc's page faults
HELD_OUT = (
    "attrition",
    "hpc_data",
    "mlc_churn",
    "OJ",
    "Chile",
    "HMDA",
    "SwissLabor",
    "HealthInsurance",
    "BEPS",
    "Arrests",
    "wa_churn",
)


def k_prototypes(table, k, seed):
    cells, nominal = for_kmodes(table)
    return KPrototypes(k, init="random", n_init=10, random_state=seed).fit(cells, categorical=nominal).labels_


def ours(estimator, metric):
    return lambda table, k, seed: estimator(k, metric=metric, n_init=10, random_state=seed).fit_predict(table)


def recommended(table, k, seed):
    return ours(nk.KMedoids, nk.HEOM(scale="std", weights=cluster_weights(table)))(table, k, seed)


METHODS = {
    'KMedoids, HEOM(scale="std"), cluster_weights': recommended,
    'KMedoids, HEOM(scale="std")': ours(nk.KMedoids, nk.HEOM(scale="std")),
    "KMeans, Gower()": ours(nk.KMeans, nk.Gower()),
    'KMeans, Gower(scale="rank")': ours(nk.KMeans, nk.Gower(scale="rank")),
    'KMeans, HEOM(scale="std")': ours(nk.KMeans, nk.HEOM(scale="std")),
    'KMeans, IchinoYaguchi(scale="std")': ours(nk.KMeans, nk.IchinoYaguchi(scale="std")),
    "KMedoids, Gower()": ours(nk.KMedoids, nk.Gower()),
    'KMedoids, Gower(scale="std")': ours(nk.KMedoids, nk.Gower(scale="std")),
    'KMedoids, IchinoYaguchi(scale="std")': ours(nk.KMedoids, nk.IchinoYaguchi(scale="std")),
    "NeuralGas, Gower()": ours(nk.NeuralGas, nk.Gower()),
    "kmodes k-prototypes": k_prototypes,
    "mixdist k-prototypes": lambda table, k, seed: mixdist.KPrototypes(k, random_state=seed).fit_predict(table),
    "mixdist KAMILA": lambda table, k, seed: mixdist.KAMILA(k, random_state=seed).fit_predict(table),
    "one-hot K-means": lambda table, k, seed: KMeans(k, n_init=10, random_state=seed).fit_predict(
        one_hot(table, "std")
    ),
}


def sample(table, classes):
    rows = np.random.default_rng(0).permutation(len(table))[:ROWS]
    return table.iloc[rows], classes.iloc[rows]


def score(method, table, classes, seed):
    with warnings.catch_warnings(action="ignore", category=nk.NearkinWarning):
        return adjusted_rand_score(classes, METHODS[method](table, classes.nunique(), seed))


def agreement(samples, fewer_seeds):
    """Nothing is timed here, so the fits run side by side, in a process for each core."""
    for method in METHODS:
        if not (seeds := range(fewer_seeds.get(method, SEEDS))):
            continue
        fits = (delayed(score)(method, *pair, seed) for pair in samples.values() for seed in seeds)
        with patch.dict(os.environ, KEEP_FREED_MEMORY):
            means = np.reshape(Parallel(n_jobs=-1)(fits), (len(samples), -1)).mean(axis=1)
        scores = dict(zip(samples, means, strict=True)) | {"mean": means.mean()}
        yield {"method": method} | {name: f"{value:.3f}" for name, value in scores.items()}


def run():
    first = {name: sample(*tables.mixed(name)) for name in tables.MIXED}
    yield from agreement(first, {"kmodes k-prototypes": 1})
    second = {name: sample(*prediction_tables.load(name)) for name in HELD_OUT}
    yield from agreement(second, {"kmodes k-prototypes": 0, "mixdist KAMILA": 1})
