"""Hierarchies, dense groups and coordinates

HDBSCAN has a `min_cluster_size` of 50 and 10 as `min_samples`. Its peers get standardised numbers and one-hot
categories; their encoding and compiling are not timed. That race is in processor time, with one thread each.
"""

import time
import warnings
from functools import partial

import fast_hdbscan
import hdbscan
import numba
import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import peak_memory, race, seconds, timed, verdict
from benchmarks.suites.clustering import one_hot

ROWS = 50_000
# scikit-learn and nearkin count a row among its own samples, and the other two don't.
PEERS = {
    "fast_hdbscan": partial(fast_hdbscan.HDBSCAN, min_cluster_size=50, min_samples=9),
    "hdbscan": partial(hdbscan.HDBSCAN, min_cluster_size=50, min_samples=9, core_dist_n_jobs=1),
    "scikit-learn": partial(cluster.HDBSCAN, min_cluster_size=50, min_samples=10, copy=False),
}


def made_up(rows):
    return nk.datasets.make_mixed(rows, n_classes=4, separation=2, library="pandas", random_state=0)[0]


def long_tables():
    return {
        "made up": made_up(ROWS),
        "diamonds": tables.diamonds().sample(ROWS, random_state=0),
    }


def processor_time(model, table):
    numba.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        model.fit(table[:6000].copy())
        start = time.process_time()
        model.fit(table)
        return time.process_time() - start


def against_peers():
    for name, table in long_tables().items():
        features = np.ascontiguousarray(one_hot(table, "std"))
        peers = {peer: processor_time(make(), features) for peer, make in PEERS.items()}
        yield race(f"HDBSCAN, 50,000 rows, {name}", processor_time(nk.HDBSCAN(50, 10, n_jobs=1), table), peers, 10)


def a_million_rows():
    table = made_up(1_000_000)
    for work, most in [
        (nk.HDBSCAN(50, 10).fit, 60),
        (nk.AgglomerativeClustering(linkage="single").fit, None),
        (nk.AgglomerativeClustering(linkage="ward").fit, None),
        (nk.Embedding().fit_transform, 10),
        (nk.OutlierDetector().fit, None),
    ]:
        grown, (taken, _) = peak_memory(partial(timed, partial(work, table), most=1))
        cells = {"time": seconds(taken), "target": verdict(taken, at_most=most, unit=" s")}
        yield {"a million made-up rows": f"`{work.__self__!r}`"} | cells | {"memory": f"{grown / 1e9:.2f} GB"}


def linkages():
    table = tables.diamonds().sample(12_000, random_state=0)
    for method in "average", "complete", "ward":
        ours, model = timed(partial(nk.AgglomerativeClustering(5, linkage=method).fit, table), most=1)
        scipys = timed(partial(linkage, model.metric_.condensed(table), method), most=1)[0]
        rough = nk.AgglomerativeClustering(5, linkage=method, max_leaves=5000).fit_predict(table)
        again = nk.AgglomerativeClustering(5, linkage=method).fit_predict(table[:11_000])
        yield {
            "linkage of 12,000 diamonds": method,
            "nearkin": seconds(ours),
            "SciPy, given the distances": seconds(scipys),
            "adjusted Rand index: from 5,000 small clusters": f"{adjusted_rand_score(model.labels_, rough):.2f}",
            "exact, without 1,000 rows": f"{adjusted_rand_score(model.labels_[:11_000], again):.2f}",
        }


def run():
    yield from against_peers()
    yield from a_million_rows()
    yield from linkages()
