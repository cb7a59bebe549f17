import datetime as dt
import statistics

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
from numpy.testing import assert_array_equal
from random_tables import CASES
from storage_forms import COLUMNS, FORMS

import nearkin as nk


def test_no_category_is_invented():
    table = pd.DataFrame(
        {
            "x": [0, 1, 2, 40],
            "code": [10, 30, 30, 20],
            "flag": pd.array([True, False, True, False], "boolean"),
            "size": pd.Categorical(["S", "XL", "M", "S"], ["S", "M", "L", "XL"], ordered=True),
        }
    )
    imputer = nk.KNNImputer(3, metric=nk.Gower(kinds={"code": "nominal"})).fit(table)
    query = table[:1].assign(x=1).mask(np.array([[False, True, True, True]]))
    assert imputer.transform(query).iloc[0].tolist() == [1, 30, True, "M"]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_table_comes_back_as_it_was_but_filled(form):
    table, imputer = form(), nk.KNNImputer(2, metric="gower")
    with pytest.warns(nk.NearkinWarning, match="No fitted row has a value in ('blank'|7)"):
        filled, expected = imputer.fit_transform(table), imputer.fit_transform(COLUMNS)
    assert type(filled) is (np.ndarray if form is FORMS["rows"] else type(table))
    assert repr(table) == repr(form())
    assert all(None not in values for name, values in expected.items() if name != "blank")
    for described in ("dtypes", "schema", "dtype", "index"):
        if not isinstance(table, list):
            assert repr(getattr(filled, described, None)) == repr(getattr(table, described, None))
    assert nk.HEOM(kinds={"blank": "ignore"}).fit(COLUMNS).paired(filled, expected).max() < 0.01


@pytest.mark.parametrize("name", ["gower-codes", "heom-2", "hvdm-2"])
@pytest.mark.parametrize(("seed", "missing_share"), [(0, 0.1), (1, 0.4), (2, 0.45)])
@pytest.mark.parametrize("rows_per_query", [0, 1000], ids=["shared index", "own index"])
def test_cells_come_from_the_nearest_donors(name, seed, missing_share, rows_per_query, monkeypatch):
    monkeypatch.setattr("nearkin.engine.search.tree_index._ROWS_PER_QUERY", rows_per_query)
    fitted, classes, queries, settings = CASES[name].sample(seed, 150, 40, 8, missing_share)
    imputer = nk.KNNImputer(3, metric=CASES[name].make(**settings), min_overlap=0, fill_all=True).fit(fitted, classes)
    filled, checked = imputer.transform(queries), 0
    distances, order = reference.ranking(imputer.metric_.pairwise(queries, fitted))
    for column, kind in settings["kinds"].items():
        for row, value in enumerate(queries[column]):
            ranked = [(d, fitted[column][at]) for d, at in zip(distances[row], order[row], strict=True) if d >= 0]
            ranked = [(distance, donor) for distance, donor in ranked if donor is not None]
            last = ranked[:3][-1][0] if ranked else 0
            nearer, tied = [x for d, x in ranked if d < last], [x for d, x in ranked if d == last]
            donors = nearer * len(tied) + tied * (min(3, len(ranked)) - len(nearer))  # in proportion to their votes
            if value is not None or not donors:
                assert filled[column][row] == value or (value is None and filled[column][row] is not None)
                continue
            if isinstance(kind, list):
                expected = kind[statistics.median_low(map(kind.index, donors))]
            elif kind in ("nominal", "asymmetric"):
                modes = statistics.multimode(donors)
                nearest = min(distance for distance, donor in ranked if donor in modes)
                expected = filled[column][row]
                assert expected in modes
                assert (nearest, expected) in ranked
            else:
                whole = all(x is None or x == round(x) for x in fitted[column])
                expected = pytest.approx(statistics.mean(donors), abs=0.5 if whole else 1e-12)
                assert not whole or filled[column][row] == round(filled[column][row])
            assert filled[column][row] == expected
            checked += 1
    assert checked > 10


def test_a_row_with_nothing_to_compare_gets_the_columns_centre():
    imputer = nk.KNNImputer(1, metric=nk.Gower(kinds={2: list("LMH")}))
    imputer.fit([[0.5, "a", "L"], [1.0, "b", "M"], [6.0, "b", "H"]])
    assert imputer.transform([[None] * 3]).tolist() == [[2.5, "b", "M"]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_dates_and_empty_query_columns(frame):
    zone = dt.timezone(dt.timedelta(hours=0))
    fitted = {
        "x": [0, 1, 1],
        "day": [dt.date(2024, 1, 1), dt.date(2024, 1, 2), dt.date(2024, 1, 5)],
        "text": ["2024-01-01", "2024-01-02", "2024-01-05"],
        "zoned": [dt.datetime(2024, 1, 1, hour, tzinfo=zone) for hour in (1, 2, 6)],
        "city": ["Oulu", "Pori", "Pori"],
    }
    query = {name: [values[0], 1 if name == "x" else None] for name, values in fitted.items()} | {"city": [np.nan] * 2}
    filled = nk.KNNImputer(3, metric="gower").fit(frame(fitted)).transform(frame(query))
    last = pa.table(filled).to_pylist()[1]
    assert list(last.values()) == [
        1,
        dt.date(2024, 1, 3),
        "2024-01-03",
        dt.datetime(2024, 1, 1, 3, tzinfo=zone),
        "Pori",
    ]


def test_identifiers_and_other_columns_pass_through():
    table = pd.DataFrame({"id": range(25), "x": [np.nan, *range(24)], "y": np.arange(25) / 2}, index=range(100, 125))
    with pytest.warns(nk.NearkinWarning, match="'id'"):
        imputer = nk.KNNImputer(1).fit(table)
    shuffled = table[["y", "x", "id"]].assign(note="n")
    pd.testing.assert_frame_equal(imputer.transform(shuffled), shuffled.fillna(0))
    pd.testing.assert_frame_equal(imputer.set_output(transform="pandas").transform(shuffled), table.fillna(0))


def test_weights_and_arrays():
    table = np.array([[0, 0.5], [4, 2.5], [1, np.nan]], np.float32)
    filled = nk.KNNImputer(weights="distance", metric="gower").fit_transform(table)
    assert filled.dtype == np.float32
    assert_array_equal(filled[2], [1, 1])
    with pytest.raises(ValueError, match="can't fill"):
        nk.KNNImputer(metric="euclidean").fit(table)
