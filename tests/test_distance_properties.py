"""Every distance against its reference, and its interfaces against each other."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_tables import CASES
from sklearn.base import clone

import nearkin as nk
from nearkin.features.recode import Curve

each_distance = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def take(table, rows):
    return {name: [values[row] for row in rows] for name, values in table.items()}


@each_distance
@pytest.mark.parametrize(
    ("seed", "rows", "width", "missing_share"),
    [(0, 2, 3, 0), (1, 17, 9, 0.3), (2, 33, 1, 0.1), (3, 41, 14, 0.1), (4, 30, 12, 0)],
)
def test_matrix_equals_the_reference(case, seed, rows, width, missing_share):
    fitted, classes, queries, settings = case.sample(seed, rows, 11, width, missing_share)
    distance = case.make(**settings).fit(fitted, classes)
    expected = case.expected(fitted, classes, queries, settings)
    assert_allclose(distance.pairwise(queries, fitted), expected, rtol=1e-10, atol=1e-12)


@each_distance
@pytest.mark.parametrize("missing_share", [0, 0.2])
def test_interfaces_agree_to_the_last_bit(case, missing_share):
    fitted, classes, queries, settings = case.sample(5, 53, 53, 10, missing_share)
    distance = case.make(**settings).fit(fitted, classes)
    square, across = distance.pairwise(fitted), distance.pairwise(queries, fitted)
    assert_array_equal(square, square.T)
    assert_array_equal(distance.condensed(fitted), square[np.triu_indices(53, 1)])
    assert_array_equal(distance.paired(queries, fitted), across.diagonal())
    assert_array_equal(np.vstack(list(distance.chunks(queries, fitted, size=7))), across)
    assert_array_equal(distance.pairwise(take(queries, [3]), take(fitted, [8])), across[3, 8])
    assert_array_equal(pickle.loads(pickle.dumps(distance)).pairwise(fitted), square)
    assert_array_equal(clone(distance).fit(fitted, classes).pairwise(fitted), square)
    assert_allclose(distance.explain(queries, fitted).sum(axis=1), across.diagonal(), rtol=1e-12)


@each_distance
def test_balanced_weights_make_the_mean_terms_equal(case):
    fitted, classes, _, settings = case.sample(6, 40, 1, 10, 0.15)
    weights = case.make(kinds=settings["kinds"], weights="balanced").fit(fitted, classes).weights_
    means = []
    for name, kind in settings["kinds"].items():
        diffs = case.expected(fitted, classes, fitted, {"kinds": {name: kind}})[np.triu_indices(40, 1)]
        if mean := np.nanmean(diffs ** (1 if case.p in (None, np.inf) else case.p)):
            means.append(weights[name] * mean)
    assert len(means) > 3
    assert_allclose(means, means[0], rtol=1e-9)


def test_balanced_weights_on_many_distinct_values():
    rng = np.random.default_rng(0)
    table = {"flat": rng.random(5000), "tailed": rng.lognormal(0, 2, 5000), "label": rng.integers(0, 9000, 5000)}
    weights = nk.Gower(kinds={"label": "nominal"}, weights="balanced").fit(table).weights_
    means = [
        weights[name] * nk.Gower(kinds=[kind]).fit({name: table[name]}).condensed({name: table[name]}).mean()
        for name, kind in zip(table, ["quantitative", "quantitative", "nominal"], strict=True)
    ]
    assert_allclose(means, means[0], rtol=1e-4)


def test_explain_shares_the_distance_out_by_column():
    table = {"x": [0, 3, 10], "c": ["a", "b", None], "skipped": [1, 2, 3]}
    a, b = take(table, [0, 0]), take(table, [1, 2])
    assert_allclose(nk.Gower(weights={"skipped": 0}).fit(table).explain(a, b), [[0.15, 0.5, 0], [1, 0, 0]])
    parts = nk.HEOM(kinds={"skipped": "ignore"}).fit(table).explain(a, b)
    assert_allclose(parts[0], np.array([0.09, 1]) / 1.09**0.5)


def test_large_tables_go_through_threads_in_blocks():
    rows = np.random.default_rng(0).random((2500, 9))
    distance = nk.Minkowski(1).fit(rows)
    square = distance.pairwise(rows, n_jobs=3)
    assert_allclose(square[::50], abs(rows[::50, None] - rows).sum(axis=2))
    assert_array_equal(distance.condensed(rows, n_jobs=2), square[np.triu_indices(2500, 1)])
    assert_array_equal(distance.paired(np.tile(rows, (9, 1)), np.repeat(rows[:1], 22_500, 0)), np.tile(square[0], 9))


@pytest.mark.parametrize("p", [0.01, 0.3, 1.5, 7, 100, 1000])
def test_powers_are_accurate_over_the_whole_range(p):
    diffs = np.concatenate([[0, 1], 10.0 ** np.random.default_rng(0).uniform(-140, 140, 500)])[:, None]
    assert_allclose(nk.Minkowski(p).fit(diffs).pairwise([[0]], diffs)[0], diffs[:, 0], rtol=1e-12)


@pytest.mark.parametrize("metric", [nk.Gower, nk.HEOM])
@pytest.mark.parametrize(("labels", "numbers", "values"), [(3, 2, 5), (7, 0, 256), (8, 1, 2), (15, 30, 3), (4, 1, 300)])
def test_long_tables_of_labels_give_the_same_bits_as_short_ones(metric, labels, numbers, values):
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.integers(values, size=(2000, labels)), rng.random((2000, numbers))])
    distance, a = metric(kinds=dict.fromkeys(range(labels), "nominal")).fit(rows), rows[:600]
    unseen = np.vstack([rows[-600:], np.full(labels + numbers, 1000.0)])
    for b in a, rows[-600:], unseen:
        expected = np.vstack([distance.pairwise(part, b) for part in np.array_split(a, 2)])
        np.testing.assert_array_equal(distance.pairwise(a, b), expected)
        np.testing.assert_array_equal(np.vstack(list(distance.chunks(a, b, size=550))), expected)
    np.testing.assert_array_equal(distance.condensed(a), distance.pairwise(a)[np.triu_indices(600, 1)])


@pytest.mark.parametrize("points", [2, 3, 17, 1000])
def test_curves_are_numpys_interpolation(points):
    rng = np.random.default_rng(0)
    x, y = np.sort(rng.normal(size=points)), rng.normal(size=points)
    values = np.concatenate([3 * rng.normal(size=101), [np.nan, -1e150, 1e150]])
    np.testing.assert_allclose(Curve(x, y)(values), np.interp(values, x, y), rtol=1e-12)
    np.testing.assert_array_equal(Curve(x, y)(x), y)


@pytest.mark.parametrize("metric", [nk.IVDM, nk.WVDM])
def test_a_column_that_is_constant_but_for_rounding_makes_no_nan(metric):
    rows = 1.5 + np.array([[0], [1], [2], [3]] * 5) * 2.0**-52
    distance = metric().fit(rows, [0, 0, 1, 1] * 5)
    np.testing.assert_array_equal(distance.encode([[0.5], [2.5]]), np.zeros((2, 2)))
