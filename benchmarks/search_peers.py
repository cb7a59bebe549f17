"""Exact search with faiss, scikit-learn and SciPy's KD-tree, on all cores."""

import math
from functools import partial

import faiss
import numpy as np
import pandas as pd
import scipy.sparse
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import timed


def one_hot(table, p, sparse=False):
    """Encode a table so that its L1 distance is Gower's times the width, and its L2 distance HEOM."""
    numbers, labels = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    numbers = numbers.to_numpy(float)
    parts = [(numbers - numbers.min(axis=0)) / np.where(np.ptp(numbers, axis=0), np.ptp(numbers, axis=0), 1)]
    for name in labels:
        codes, distinct = pd.factorize(labels[name])
        parts.append((scipy.sparse.eye_array(len(distinct), format="csr") if sparse else np.eye(len(distinct)))[codes])
        parts[-1] *= 0.5 ** (1 / p)
    return scipy.sparse.hstack(parts, format="csr") if sparse else np.hstack(parts)


def as_numbers(distance, table, centred=False):
    """Encode a table so that a plain norm is a fitted distance. For Estabrook and Rogers' it is only a like one."""
    plan, features = distance.plan_, distance.encode(table)
    terms, labelled = plan.terms, plan.mismatches
    roots = terms["weight"] ** (1 / plan.p)
    parts = [features[:, labelled:] * (terms["scale"] * roots)[labelled:]]
    parts[0] -= parts[0].mean(axis=0) if centred else 0  # or float32 would lose the small differences
    for codes, size in zip(features.T[:labelled].astype(int), terms["cap"] * roots, strict=False):
        parts.append(np.eye(codes.max() + 1)[codes] * (size * 0.5 ** (1 / plan.p)))
    return np.hstack(parts)


def with_faiss(rows, p, k, radius):
    kind = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, math.inf: faiss.METRIC_Linf}.get(p, faiss.METRIC_Lp)
    index, power = faiss.IndexFlat(rows.shape[1], kind), 1 if p == math.inf else p
    index.metric_arg = p
    index.add(rows)
    if radius:
        return lambda queries: np.diff(index.range_search(queries, radius**power)[0].astype(int))
    return lambda queries: np.maximum(index.search(queries, k)[0][:, -1], 0) ** (1 / power)


def with_scikit_learn(rows, p, k, radius):
    search = NearestNeighbors(n_neighbors=k, p=p, n_jobs=-1).fit(rows)
    if radius:
        return lambda queries: np.array([len(found) for found in search.radius_neighbors(queries, radius)[1]])
    return lambda queries: search.kneighbors(queries)[0][:, -1]


def with_kd_tree(rows, p, k, radius):
    tree = KDTree(rows, balanced_tree=False)
    if radius:
        return lambda queries: np.array([len(found) for found in tree.query_ball_point(queries, radius, p, workers=-1)])
    return lambda queries: tree.query(queries, k, p=p, workers=-1)[0].reshape(-1, k)[:, -1]


PEERS = {"faiss": with_faiss, "scikit-learn": with_scikit_learn, "KD-tree": with_kd_tree}


def _spread(count, size):
    """Return about `size` positions in 16 runs, which keeps whatever a peer gains from the order of the rows."""
    starts = np.linspace(0, count, 16, endpoint=False).astype(int)
    return np.unique(np.minimum(starts[:, None] + np.arange(-(-size // 16)), count - 1))


def time_peers(encode, p, expected, k=10, radius=None, names=PEERS, patience=2.0):
    """Return each peer's seconds to search every row, checking it against our k-th distances or counts, if given.

    A peer that needs longer than our patience is timed on a sample of the queries, and scaled.
    """
    encoding, rows = timed(encode, most=2)
    times, count = {}, rows.shape[0]
    for name in names:
        building, search = timed(
            partial(PEERS[name], rows, p, k + 1, radius), budget=patience / 6, most=2
        )  # each row finds itself
        size = 32
        while True:
            sample = _spread(count, size)
            seconds, found = timed(partial(search, rows[sample]), budget=patience / 4, most=2)
            whole = seconds * count / len(sample)
            hopeless = size > 1000 and whole > 3 * min(times.values(), default=math.inf)
            if len(sample) == count or seconds > patience / 3 or hopeless:
                break
            size = 2 * count if whole < patience else 4 * size
        # faiss works in float32, which also moves rows across a radius.
        tolerance = {"atol": 2, "rtol": 0.01} if radius else {"atol": 4e-3, "rtol": 1e-3}
        if expected is not None:
            np.testing.assert_allclose(found, expected[sample], **tolerance, err_msg=name)
        times[name] = encoding + building + whole
    return times
