"""Search on plain numbers, for few and many neighbours, and by radius"""

import math
from functools import partial

import numpy as np

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, timed
from benchmarks.search_peers import PEERS, one_hot, time_peers
from benchmarks.suites.search import search


def on_numbers(rows, width, p, peer, target):
    numbers = np.random.default_rng(0).random((rows, width))
    ours, distances = timed(partial(search, numbers, nk.Minkowski(p)))
    peers = time_peers(lambda: numbers, p, distances[:, -1], names=[peer])
    return race(f"uniform numbers ({rows:,} x {width}), p = {p}", ours, peers, target)


def count_within(table, radius):
    return np.diff(
        nk.NearestNeighbors(metric="heom").fit(table).radius_neighbors_graph(table, radius, "distance").indptr
    )


def run():
    search(tables.diamonds(), "gower")
    for p, target in [(2, 3), (1, 6), (math.inf, 6), (0.3, 30)]:
        yield on_numbers(50_000, 20, p, "faiss", target)
    yield on_numbers(50_000, 64, 2, "faiss", 2)
    yield on_numbers(20_000, 256, 2, "faiss", None)
    yield on_numbers(1_000_000, 3, 2, "KD-tree", 2)

    for name, table, radius in [("adult", tables.adult().dropna(), 0.15), ("diamonds", tables.diamonds(), 0.08)]:
        encode = partial(one_hot, table, 2)
        for k in (1, 100, 1000):
            ours, distances = timed(partial(search, table, "heom", k))
            yield race(f"{name}, heom, k = {k:,}", ours, time_peers(encode, 2, distances[:, -1], k))
        ours, counts = timed(partial(count_within, table, radius))
        peers = time_peers(encode, 2, counts, radius=radius, names=PEERS)
        yield race(f"{name}, heom, radius {radius} ({counts.mean():.0f} rows each)", ours, peers)

    table = tables.uniform(300_000, 5, 1, labels=100_000)
    ours, distances = timed(partial(search, table, "heom"))
    peers = time_peers(partial(one_hot, table, 2, sparse=True), 2, distances[:, -1], names=["scikit-learn"])
    yield race("5 numbers and a column of 100,000 labels (300,000 rows), heom", ours, peers)
