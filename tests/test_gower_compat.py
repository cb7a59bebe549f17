"""The drop-in for the package `gower`: equal to it where it is right, and right where it is not."""

import gower
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nearkin as nk


def customers(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "customer_id": np.arange(1, rows + 1),
            "name": [f"n{seed}-{at}" for at in range(rows)],
            "balance": rng.normal(10, 100, rows),
            "debt": -rng.random(rows) - 1,
            "constant": 7.0,
            "zip": rng.choice(["1.5", "2.5", "NA", "9"], rows),
            "note": rng.choice(["", "late", "new"], rows),
            "branch": rng.integers(1, 5, rows),
            "member": rng.random(rows) < 0.5,
        }
    )
    return table.astype(dict.fromkeys(["name", "zip", "note", "branch"], object))


OPTIONS = [
    {},
    {"weight": np.array([1, 0.5, 2, 0, 1, 3, 1, 1, 2])},
    {"cat_features": [True, True, False, False, True, True, True, False, True]},
]


@pytest.mark.filterwarnings("error::nearkin.NearkinWarning")
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("convert", [lambda table: table, np.asarray])
@pytest.mark.parametrize("other_rows", [None, 1, 45])
def test_the_matrix_is_that_of_the_package(options, convert, other_rows):
    tables = [convert(customers(30)), *([convert(customers(other_rows, 1))] if other_rows else [])]
    ours, theirs = nk.gower_matrix(*tables, **options), gower.gower_matrix(*tables, **options)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("query_rows", [1, 3])
def test_topn_is_that_of_the_package(options, query_rows):
    tables = customers(query_rows, 2), customers(60)
    ours, theirs = nk.gower_topn(*tables, **options, n=7), gower.gower_topn(*tables, **options, n=7)
    assert list(ours) == list(theirs)
    assert [ours[key].dtype for key in ours] == [theirs[key].dtype for key in theirs]
    assert ours["index"].tolist() == theirs["index"].tolist()
    assert_allclose(ours["values"], theirs["values"], atol=1e-6)


def test_a_matrix_of_many_blocks_is_the_rounded_exact_one():
    table = np.random.default_rng(0).random((1700, 3))
    expected = nk.Gower().fit(table).pairwise(table).astype(np.float32)
    assert np.array_equal(nk.gower_matrix(table), expected)
    assert np.array_equal(nk.gower_matrix(table[:900], table[900:]), expected[:900, 900:])


def column(*values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


WRONG = {
    "equal lengths": ([column(0.0, 2, 10), column(1.0, 5, 6)], [0.1, 0.5, 0.6, 0.1, 0.3, 0.4, 0.9, 0.5, 0.4]),
    "maximum of 0": ([column(-8.0, -6, 0)], [0, 0.25, 1]),
    "large values": ([column(1700000000.0, 1700000001, 1700000004)], [0, 0.25, 1]),
    "dates": (
        [column("2024-02-28", "2024-03-01", "2024-03-09", dtype="M8[s]").assign(y="a").astype({"y": object})],
        [0, 0.1, 0.5],
    ),
    "missing number": ([column(0, np.nan, 4).assign(y=[1.0, 2, 3])], [0, 0.5, 1]),
    "missing label": ([column(np.nan, "a", "b", dtype=object).assign(y=[1.0, 2, 3])], [0, 0.5, 1]),
}


@pytest.mark.parametrize("name", WRONG)
def test_we_are_right_where_the_package_is_wrong(name):
    tables, expected = WRONG[name]
    assert_allclose(nk.gower_matrix(*tables).ravel()[: len(expected)], expected, atol=1e-7)
    assert not np.allclose(gower.gower_matrix(*tables).ravel()[: len(expected)], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (column(1, 2, 5), {}, [0, 0.25, 1]),
        (column(1, 2, 5, dtype="Int64"), {}, [0, 0.25, 1]),
        (column(1, 2, 1, dtype="category"), {}, [0, 1, 0]),
        (column("a", "b", "a", dtype="string"), {}, [0, 1, 0]),
        (column(0.0, 2, 10).assign(y=[0.0, 1, 0]), {"weight": [1, 3]}, [0, 0.8, 0.25]),
        (pl.DataFrame({"x": [0.0, 2, 10], "y": ["a", "b", "a"]}), {}, [0, 0.6, 0.5]),
    ],
)
def test_we_take_what_the_package_fails_on(table, options, expected):
    assert_allclose(nk.gower_matrix(table, **options)[0], expected, atol=1e-7)
    with pytest.raises((TypeError, ValueError)):
        gower.gower_matrix(table, **options)


def test_topn_puts_ties_in_order_and_nothing_to_compare_at_one():
    found = nk.gower_topn(column(4.0), column(np.nan, 6, 2, 4, 2, 6), n=6)
    assert found["index"].tolist() == [3, 1, 2, 4, 5, 0]
    assert found["values"].tolist() == [0, 0.5, 0.5, 0.5, 0.5, 1]


def test_columns_go_by_name_and_a_series_of_weights_by_position():
    x, weight = customers(9), OPTIONS[1]["weight"]
    assert np.array_equal(nk.gower_matrix(x, x.iloc[:, ::-1], pd.Series(weight)), nk.gower_matrix(x, weight=weight))


def test_mistakes_are_named():
    x = customers(4)
    with pytest.raises(TypeError, match="same columns"):
        nk.gower_matrix(x, x.drop(columns="zip"))
    with pytest.raises(ValueError, match="each of the 9 columns"):
        nk.gower_matrix(x, cat_features=["name", "zip"])
    with pytest.raises(ValueError, match="n = 5 is more than the 4 rows"):
        nk.gower_topn(x)
    with pytest.raises(ValueError, match="no rows"):
        nk.gower_topn(x[:0], x, n=1)
    with pytest.raises(MemoryError, match=r"4,000\.0 GB"):
        nk.gower_matrix(np.zeros((1_000_000, 1)))
