"""Every distance through every interface, on five more real tables"""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.base import clone
from sklearn.metrics.pairwise import paired_distances

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import seconds, timed
from benchmarks.search_peers import PEERS, as_numbers, one_hot, time_peers
from benchmarks.suites.distances import distances

_MATRIX_ROWS = 3000
_SCIPY = {1: {"metric": "cityblock"}, 2: {"metric": "euclidean"}, 0.5: {"metric": "minkowski", "p": 0.5}}


def quickly(work):
    return timed(work, budget=0.2, most=5)


def lead(ours, theirs):
    ratio = theirs / ours
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 2 else f"**{ratio:.1f}x**"


def encoder(fitted, table, centred=False):
    """Return what gives a peer a table with our distances, for no more than the time of plain one-hot encoding."""
    numbers = as_numbers(fitted, table, centred)
    return lambda: (one_hot(table, fitted.plan_.p), numbers)[1]


def matrices(metric, X, y):
    """Yield our lead over SciPy and scikit-learn."""
    fitted, few, back = clone(metric).fit(X, y), X[:_MATRIX_ROWS], X[::-1]
    p, unit = fitted.plan_.p, fitted.plan_.weight if fitted.plan_.averaged else 1
    encode_all, encode_few, encode_back = (encoder(fitted, table) for table in (X, few, back))

    def paired():
        a, b = encode_all(), encode_back()
        return paired_distances(a, b, metric=f"l{p:g}") if p >= 1 else np.sqrt(np.abs(a - b)).sum(axis=1) ** 2

    def square():
        rows = encode_few()
        return squareform(pdist(rows, **_SCIPY[p])) if p < 1 else cdist(rows, rows, **_SCIPY[p])

    for name, ours, theirs in [
        ("matrix", lambda: fitted.pairwise(few), square),
        ("condensed", partial(fitted.condensed, few), lambda: pdist(encode_few(), **_SCIPY[p])),
        ("paired", partial(fitted.paired, X, back), paired),
    ]:
        (our_time, found), (their_time, expected) = (timed(work, budget=0.5) for work in (ours, theirs))
        if fitted.plan_.all_scaled:
            np.testing.assert_allclose(found * unit, expected, rtol=1e-6, atol=1e-6)
        yield name, lead(our_time, their_time)


def searches(metric, X, y):
    """Yield our lead over the fastest search. The estimators, which also vote, are held to the peer's search alone."""
    nearest = nk.NearestNeighbors(10, metric=metric)
    time, (found, _) = quickly(lambda: nearest.fit(X, y).kneighbors())
    plan, radius = nearest.metric_.plan_, np.quantile(found[:, -1], 0.25) * 1.001 + 1e-3
    unit, names = plan.weight if plan.averaged else 1, PEERS if plan.p >= 1 else ["faiss"]
    peers = partial(time_peers, encoder(nearest.metric_, X, centred=True), plan.p, names=names, patience=0.4)
    theirs = min(peers(found[:, -1] * unit if plan.all_scaled else None).values())
    yield "10 nearest", lead(time, theirs)

    if metric.takes_missing:
        incomplete = tables.with_missing(X, 0.05)
        yield "with missing values", lead(quickly(lambda: nearest.fit(incomplete, y).kneighbors())[0], theirs)
    else:
        yield "with missing values", ""
    time, graph = quickly(lambda: nearest.fit(X, y).radius_neighbors_graph(X, radius))
    within = peers(np.diff(graph.indptr) if plan.all_scaled else None, radius=radius * unit)
    yield "radius", lead(time, min(within.values()))
    classifier = nk.KNeighborsClassifier(10, metric=metric)
    yield "classifier", lead(quickly(lambda: classifier.fit(X, y).predict(X))[0], theirs)
    if metric.needs_y:
        yield "regressor", ""
    else:
        regressor = nk.KNeighborsRegressor(10, metric=metric)
        yield "regressor", lead(quickly(lambda: regressor.fit(X, 1.0 * y).predict(X))[0], theirs)


def others(metric, X, y):
    """Yield the times of what no peer does under most distances, where they take the distance."""
    incomplete, cases = tables.with_missing(X, 0.05), len(X) // 20
    for name, usable, work in [
        ("imputer", metric.takes_missing, lambda: nk.KNNImputer(metric=metric).fit_transform(incomplete, y)),
        ("KMeans", not metric.needs_y, lambda: nk.KMeans(5, metric=metric, n_init=1, random_state=0).fit(X, y)),
        (
            "KMedoids",
            True,
            lambda: nk.KMedoids(5, metric=metric, random_state=0).fit(X[:_MATRIX_ROWS], y[:_MATRIX_ROWS]),
        ),
        ("match", not metric.needs_y, lambda: nk.match(X[:cases], X[cases:], metric=metric)),
    ]:
        yield name, seconds(timed(work, budget=0.1)[0]) if usable else ""


def run():
    for name, (X, y) in tables.of_many_shapes().items():
        title = f"{name} ({len(X):,} x {X.shape[1]})"
        for label, metric in distances(X).items():
            yield {title: label} | {
                key: cell for part in (matrices, searches, others) for key, cell in part(metric, X, y)
            }
