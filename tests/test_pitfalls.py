"""Inputs on which other tools have gone wrong. "Pairs" are rows 0-1, 0-2 and 1-2."""

import datetime as dt
import math
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk


def column(*values):
    return [[value] for value in values]


def pairs(table, distance=None):
    return (distance or nk.Gower()).fit(table).condensed(table)


def across(queries, table, distance=None):
    return (distance or nk.Gower()).fit(table).pairwise(queries, table)


def test_square_is_not_symmetric():
    assert_allclose(across(column(1, 5, 6), column(0, 2, 10)), [[0.1, 0.1, 0.9], [0.5, 0.3, 0.5], [0.6, 0.4, 0.4]])


@pytest.mark.parametrize("shift", [0, -1, 8, 1e6])
def test_shifts_and_row_order_change_nothing(shift):
    values = np.array(column(-8, -6, 0)) + shift
    assert_array_equal(pairs(values), [0.25, 1, 0.75])
    assert_array_equal(pairs(values[::-1]), [0.75, 1, 0.25])


@pytest.mark.parametrize("others", [[], [500], list(range(100))])
def test_queries_never_move_the_range(others):
    assert_allclose(across(column(11, *others), column(2, 6, 22))[0], [0.45, 0.25, 0.55])


def test_outside_the_range():
    assert_allclose(across([[35]], column(10, 20, 30)), [[1, 0.75, 0.25]])
    assert_allclose(across([[35]], column(10, 20, 30), nk.HEOM()), [[1.25, 0.75, 0.25]])


def test_the_full_range_is_exactly_one():
    assert all(pairs(column(0, high)) == 1 for high in range(1, 200))


def test_a_constant_column_stays_in_the_denominator():
    table = [[0, 7], [1, 7], [4, 7]]
    assert_allclose(pairs(table), [0.125, 0.5, 0.375])
    assert across([[0, 9]], table)[0, 0] == 0


def test_large_values_with_small_differences():
    table = column(1700000000, 1700000001, 1700000004)
    assert_array_equal(pairs(table), [0.25, 1, 0.75])
    assert_array_equal(pairs(table, nk.Minkowski()), [1, 4, 3])
    assert not across(table, table, nk.Minkowski()).diagonal().any()
    assert pairs(np.float32(table)).dtype == np.float64


@pytest.mark.parametrize("form", [list, tuple, np.array, lambda w: dict(enumerate(w)), pd.Series])
def test_weights(form):
    table = [[0, "a"], [2, "b"], [10, "a"]]
    assert_allclose(pairs(table, nk.Gower(weights=form([1, 3]))), [0.8, 0.25, 0.95])
    with pytest.raises(ValueError, match="negative"):
        pairs(table, nk.Gower(weights=form([1, -3])))
    with pytest.raises(ValueError, match=r"3 for 2 columns|unknown column 2"):
        pairs(table, nk.Gower(weights=form([1, 3, 1])))


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes()])
def test_one_type_only(form):
    assert_allclose(pairs(form([[1, 10], [2, 50], [5, 30]])), [0.625, 0.75, 0.625])
    assert_allclose(pairs(form([["a", "x"], ["a", "y"], ["b", "z"]])), [0.5, 1, 1])
    assert_allclose(pairs(form([[True, False], [True, True], [False, True]])), [0.5, 1, 0.5])


STORAGES = [
    object,
    "string",
    "category",
    pd.CategoricalDtype(["red", "green", "blue"]),
    pd.CategoricalDtype(["blue", "red"]),
]


@pytest.mark.parametrize("fitted", STORAGES)
@pytest.mark.parametrize("asked", STORAGES)
def test_labels_are_compared_not_codes(fitted, asked):
    table, query = pd.DataFrame({"c": ["red", "blue", "red"]}, dtype=fitted), pd.DataFrame({"c": ["red"]}, dtype=asked)
    assert_array_equal(across(query, table), [[0, 1, 0]])


DAYS = ["2024-02-28", "2024-03-01", "2024-03-09"]
DATES = [dt.date.fromisoformat(day) for day in DAYS]


@pytest.mark.parametrize(
    "table",
    [
        column(*DAYS),
        column(*DATES),
        np.array(column(*DAYS), "datetime64[D]"),
        pd.DataFrame({"d": pd.to_datetime(DAYS).as_unit("ns")}),
        pd.DataFrame({"d": pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo")}),
        pd.DataFrame({"d": DATES}, dtype="date32[pyarrow]"),
        pl.DataFrame({"d": DATES}),
        pa.table({"d": DATES}),
    ],
)
def test_dates_are_quantities(table):
    assert_allclose(pairs(table), [0.2, 1, 0.8])
    assert_allclose(across(column(DATES[1]), table), [[0.2, 0, 0.8]])


def test_ordered_categories():
    levels, sizes = ["XS", "S", "M", "L", "XL"], ["S", "M", "XL"]
    assert_allclose(pairs(column(*sizes), nk.Gower(kinds=[levels])), [1 / 3, 1, 2 / 3])
    ordered = pd.DataFrame({"s": pd.Categorical(sizes, levels, ordered=True)})
    for table in (ordered, pa.table(ordered), pl.DataFrame({"s": sizes}, {"s": pl.Enum(levels)})):
        assert_allclose(pairs(table), [1 / 3, 1, 2 / 3])


def test_unseen_categories():
    table = [[0, "a"], [10, "b"]]
    assert_allclose(across([[0, "u"]], table), [[0.5, 1]])
    assert_allclose(nk.Gower().fit(table).pairwise([[0, "u"]], [[0, "v"], [0, "u"]]), [[0.5, 0]])


def test_columns_go_by_name():
    table = pd.DataFrame({"h": [0, 10], "w": [0, 100]})
    assert_allclose(across(pl.DataFrame({"w": [50], "extra": ["x"], "h": [2]}), table), [[0.35, 0.65]])
    with pytest.raises(ValueError, match=r"'w'.*absent"):
        across(table[["h"]], table)


@pytest.mark.parametrize("missing", [None, math.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("form", [list, pd.DataFrame, lambda rows: np.array(rows, object)])
def test_missing_values_are_skipped_pair_by_pair(missing, form):
    table = form([[0, "a"], [missing, "a"], [4, missing], [10, "b"]])
    assert_allclose(pairs(table), [0, 0.4, 1, math.nan, 1, 0.6])
    distances, positions = nk.NearestNeighbors(3).fit(table).kneighbors()
    assert_array_equal(positions[1], [0, 3, 2])
    assert_array_equal(distances[1], [0, 1, math.nan])
    assert_allclose(across(table, table, nk.HEOM())[1:3, 1:3], [[1, 2**0.5], [2**0.5, 1]])


def test_large_p():
    table = [[5000, 5000], [3000, 4000]]
    assert_allclose(across([[0, 0]], table, nk.Minkowski(100)), [[5034.7778, 4000]], atol=5e-5)
    assert_array_equal(nk.NearestNeighbors(2, metric=nk.Minkowski(100)).fit(table).kneighbors([[0, 0]])[1], [[1, 0]])


@pytest.mark.parametrize("dtype", [int, float])
def test_p_below_one(dtype):
    table = np.array([[4, 9], [0, 16]], dtype)
    assert_array_equal(across([[0, 0]], table, nk.Minkowski(0.5)), [[25, 16]])
    assert_array_equal(
        nk.NearestNeighbors(2, metric=nk.Minkowski(0.5)).fit(table).kneighbors([[0, 0]]), [[[16, 25]], [[1, 0]]]
    )
    for p in (0, -1, math.nan, "2"):
        with pytest.raises(ValueError, match="p must be a positive number"):
            nk.Minkowski(p).fit(table)


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_tied_neighbours(n_jobs):
    distances, positions = nk.NearestNeighbors(3, n_jobs=n_jobs).fit(column(6, 2, 4, 2, 6)).kneighbors([[4]] * 99)
    assert (positions == [2, 0, 1]).all()
    assert (distances == [0, 0.5, 0.5]).all()


@pytest.mark.parametrize("copies", [3, 5000])
def test_leaving_a_row_out_among_duplicates(copies):
    positions = nk.NearestNeighbors(1).fit(column(*[5] * copies, 9)).kneighbors(return_distance=False)
    assert_array_equal(positions[:, 0], [1] + [0] * copies)


@pytest.mark.parametrize(("far", "near"), [("ant", "bee"), ("bee", "ant"), (1, 0)])
def test_a_tied_vote_goes_to_the_nearest(far, near):
    classifier = nk.KNeighborsClassifier(2, metric="gower").fit(column(0, 3, 10), [far, near, far])
    assert classifier.predict([[2]]) == [near]
    assert sorted(classifier.predict_proba([[2]])[0]) == [0.5, np.nextafter(0.5, 1)]


def test_too_few_rows():
    search = nk.NearestNeighbors(4).fit(column(1, 2, 3))
    with pytest.raises(ValueError, match=r"=4 .* = 3"):
        search.kneighbors([[1]])
    with pytest.raises(ValueError, match=r"=3 .* only 2 others"):
        search.kneighbors(n_neighbors=3)


def test_an_exact_match_under_distance_weights():
    regressor = nk.KNeighborsRegressor(3, weights="distance", metric="gower").fit(column(0, 4, 10), [7, 20, 50])
    assert regressor.predict([[4]]) == 20


def test_memory_follows_the_rows():
    table = np.random.default_rng(0).random((100_000, 3))
    nk.NearestNeighbors().fit(table[:999]).kneighbors()
    tracemalloc.start()
    nk.NearestNeighbors().fit(table).kneighbors()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_a_matrix_that_cannot_fit_is_refused():
    table = np.arange(2e6)[:, None]
    gower = nk.Gower().fit(table)
    with pytest.raises(MemoryError, match=r"32,000.0 GB.*NearestNeighbors.*chunks"):
        gower.pairwise(table)
    with pytest.raises(MemoryError, match=r"16,000.0 GB"):
        gower.condensed(table)
    with pytest.raises(MemoryError, match="smaller radius"):
        nk.NearestNeighbors(radius=0.01).fit(table).radius_neighbors()


def test_an_empty_column():
    assert_allclose(pairs([[0, None], [1, None], [4, None]]), [0.25, 1, 0.75])
