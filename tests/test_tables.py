"""Every kind of table gives the same result, and bad input says what is wrong."""

import datetime as dt
import io
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from storage_forms import COLUMNS, FORMS, ROWS

import nearkin as nk
from nearkin.table import as_table, stack


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_storage_changes_nothing(form):
    table, plain = form(), nk.Gower().fit(COLUMNS)
    gower = nk.Gower().fit(table)
    assert list(gower.kinds_.values()) == ["quantitative"] * 2 + ["nominal"] * 2 + ["quantitative"] * 2 + [
        "cyclic",
        "nominal",
    ]
    assert_array_equal(gower.pairwise(table), plain.pairwise(COLUMNS))
    assert_array_equal(plain.pairwise(table, COLUMNS), plain.pairwise(COLUMNS))
    assert repr(table) == repr(form())


@pytest.mark.parametrize("form", ["pandas-categorical", "polars", "pyarrow", "object-array"])
def test_explanations_come_back_in_the_callers_type(form):
    table = FORMS[form]()
    parts = nk.Gower().fit(table).explain(table, ROWS[::-1])
    assert type(parts) is type(table)
    assert parts.shape == (5, 8)
    if isinstance(parts, pd.DataFrame):
        assert parts.index.equals(table.index)


def test_nothing_follows_the_table_after_fit():
    table = np.array([[0.0], [1.0], [10.0]])
    search = nk.NearestNeighbors(1).fit(table)
    table[:] = 5
    assert_array_equal(search.kneighbors([[9]]), [[[0.1]], [[2]]])


def test_an_array_of_stringified_rows():
    rows = [[1.5, "a"], [math.nan, "b"], [4, math.nan], [2, "a"]]
    assert_array_equal(nk.Gower().fit(np.array(rows)).pairwise(np.array(rows)), nk.Gower().fit(rows).pairwise(rows))


def test_one_file_through_three_readers():
    lines = [
        f"{i},{100 + i},{i % 7},p{i},2024-01-{1 + i:02},"
        f"{'NA' if i == 3 else i / 4},{'' if i == 5 else i % 3},{'ab'[i % 2] * (i != 4)}"
        for i in range(25)
    ]
    text = "\n".join([",patient_id,SiteID,name,day,dose,code,arm", *lines]).encode()
    matrices = []
    for read in (pd.read_csv, pl.read_csv, pyarrow.csv.read_csv):
        table = read(io.BytesIO(text))
        with pytest.warns(nk.NearkinWarning, match="'patient_id', 'name'") as caught:
            gower = nk.Gower(kinds={"code": "nominal"}).fit(table)
        assert caught[0].filename == __file__
        expected = ["ignore", "ignore", "nominal", "ignore", "quantitative", "quantitative", "nominal", "nominal"]
        assert list(gower.kinds_.values()) == expected
        matrices.append(gower.pairwise(table))
    assert_array_equal(matrices[0], matrices[1])
    assert_array_equal(matrices[0], matrices[2])


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("name", [f"p{i}" for i in range(19)], "nominal"),
        ("paid", range(30), "quantitative"),
        ("COVID", range(30), "quantitative"),
        ("id", np.arange(30) / 7, "quantitative"),
        ("zip", [f"{i % 15:05}" for i in range(30)], "nominal"),
        ("grade", ["1", "2", "3+"] * 10, "nominal"),
        ("price", [f"{i}.5" for i in range(30)], "quantitative"),
    ],
)
def test_inference(name, values, kind):
    assert nk.Gower().fit({name: list(values)}).kinds_ == {name: kind}


def test_kinds_override_an_identifier(recwarn):
    assert nk.Gower(kinds={"id": "quantitative"}).fit({"id": range(30)}).kinds_ == {"id": "quantitative"}
    assert not recwarn


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pa.table, lambda c: pd.DataFrame(c, dtype="Int64")])
def test_long_integer_labels_stay_distinct(frame):
    table = frame({"key": [2**62, 2**62 + 1, None, 2**62]})
    assert_array_equal(nk.Gower(kinds=["nominal"]).fit(table).pairwise(table)[0], [0, 1, math.nan, 0])


def test_digits_match_as_text_or_numbers():
    assert_array_equal(nk.Gower().fit([["1"], ["x"]]).pairwise([[1.0]], [["1"], ["x"]]), [[0, 1]])
    assert_array_equal(nk.Gower(kinds=["nominal"]).fit([[1], [2]]).pairwise([["1"], ["01"]], [[1]]), [[0], [1]])


def test_numeric_levels_take_new_values_in_between():
    gower = nk.Gower(kinds=["ordinal"]).fit([[1], [2], [10]])
    assert_allclose(gower.pairwise([[1]], [[2], [6], [10]]), [[0.5, 0.75, 1]])


def test_no_queries():
    table = pl.DataFrame(COLUMNS)
    search = nk.NearestNeighbors(2).fit(table)
    assert search.kneighbors(table[:0])[0].shape == (0, 2)
    assert search.radius_neighbors_graph(table[:0]).shape == (0, 5)
    assert search.metric_.pairwise(table[:0], table).shape == (0, 5)
    assert search.metric_.pairwise(table, []).shape == (5, 0)


SMALL = {"age": [30, 41], "size": ["S", "M"]}


@pytest.mark.parametrize(
    ("distance", "table", "message"),
    [
        (nk.Gower(kinds={"agee": "nominal"}), SMALL, "unknown column 'agee'. Did you mean 'age'"),
        (nk.Gower(kinds={"age": "nomnal"}), SMALL, "'age': 'nomnal'. Did you mean 'nominal'"),
        (nk.Gower(kinds={"size": "quantitative"}), SMALL, "'size'.* text 'S'.*nominal"),
        (nk.Gower(kinds={"size": ["S", "L"]}), SMALL, "'size' has the value 'M'.*levels"),
        (nk.Gower(kinds={"size": ["S", "M", "S"]}), SMALL, "distinct levels"),
        (nk.Gower(kinds={"size": "ordinal"}), SMALL, "'size'.*List them"),
        (nk.Gower(kinds={"age": "asymmetric"}), SMALL, "'age' is asymmetric.* 30"),
        (nk.Gower(kinds=["logratio"]), [[0], [1]], "positive"),
        (nk.Gower(kinds=["ignore", "ignore"]), SMALL, "no usable column"),
        (nk.Gower(), {"id": range(30)}, "no usable column: 'id'"),
        (nk.Gower(), {"x": [1, -math.inf]}, "'x' has -inf in row 1"),
        (nk.Gower(), {"x": [*range(40), "tbd"]}, "'x'.* text 'tbd'"),
        (nk.Gower(), {"x": [1, dt.date(2020, 1, 1)]}, "'x' mixes numbers and dates"),
        (nk.Gower(), pd.DataFrame([[1, 2]], columns=["a", "a"]), "Duplicate column names: 'a'"),
        (nk.Gower(), pa.table([[1], [2]], ["a", "a"]), "Duplicate column names: 'a'"),
        (nk.Gower(), pd.DataFrame({"a": []}), "no rows"),
        (nk.Gower(), [1, 2], "Reshape your data"),
        (nk.Gower(), [[1, 2], [3]], "Row 1 has 1 values"),
        (nk.Gower(weights={"Age": 2}), SMALL, "Did you mean 'age'"),
        (nk.Gower(weights=[0, 0]), SMALL, "All weights are 0"),
        (nk.Gower(weights=[1, math.nan]), SMALL, "weight of column 'size'"),
        (nk.Gower(weights="balance"), SMALL, "Did you mean 'balanced'"),
        (nk.Gower(scale="rnge"), SMALL, "Did you mean 'range'"),
        (nk.Gower(scale={"age": -1}), SMALL, "'age'.*positive"),
        (nk.Gower(ordinal="podany"), SMALL, "Did you mean 'podani'"),
        (nk.EstabrookRogers(step={"ag": 1}), SMALL, "Did you mean 'age'"),
        (nk.Minkowski(), SMALL, "'size' is nominal.*metric='heom'"),
        (nk.Minkowski(), {"x": [1, None]}, "'x' has a missing value .* row 1"),
        (nk.HVDM(), SMALL, "requires y"),
    ],
)
def test_bad_input_names_its_cause(distance, table, message):
    with pytest.raises(ValueError, match=message):
        distance.fit(table)


def test_bad_queries_name_their_cause():
    gower = nk.Gower(kinds={"size": ["S", "M"]}).fit(SMALL)
    for queries, message in [
        ({"age": ["old"], "size": ["S"]}, "'age'.*'old'"),
        ({"age": [dt.date(2020, 1, 1)], "size": ["S"]}, "'age' was fitted on numbers"),
        ({"age": [1], "size": ["Mm"]}, "Did you mean 'M'"),
        ({"Age": [1], "size": ["S"]}, "'age'.*absent.*Did you mean 'Age'"),
        ([[1]], "X has 1 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            gower.pairwise(queries)
    with pytest.raises(ValueError, match="same number of rows, not 2 and 1"):
        gower.paired(SMALL, [[1, "S"]])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_rows_can_be_taken_and_stacked(form):
    table, expected = as_table(form()), nk.Gower().fit(ROWS).pairwise(ROWS)
    joined = stack([table.take([0, 1]), table.take([4, 3, 2]).take([2, 1]).native, ROWS[4:]])
    assert_array_equal(nk.Gower().fit(joined).pairwise(joined), expected)
