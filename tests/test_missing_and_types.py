"""A word is missing only where it must be, whichever library read it, and a filled cell keeps its value."""

import datetime as dt
import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk
from nearkin.cli import run
from nearkin.files import Settings, read_alike
from nearkin.rows import Targets
from nearkin.sources import rows_of

FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]
DAY = dt.datetime(2024, 1, 2)


def matrix(table, **settings):
    with warnings.catch_warnings(action="ignore", category=nk.NearkinWarning):
        return nk.Gower(**settings).fit(table).pairwise(table[:150])


def read(*cells, **options):
    return nk.read_table(io.StringIO("\n".join(["x", *cells])), **options)


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_real_files_are_read_as_pandas_reads_them(shared_data):
    paths = sorted((shared_data / "mixed").glob("*.csv"))
    assert paths
    for path in paths:
        expected = pd.read_csv(path, keep_default_na=False, na_values=[""])
        assert_allclose(matrix(nk.read_table(path)), matrix(expected), atol=1e-12, err_msg=path.name)


@pytest.mark.parametrize("repeats", [1, 200])
def test_none_in_a_file(repeats):
    assert read(*["yes", "none"] * repeats)["x"].to_list() == ["yes", "none"] * repeats
    kids = ["1", "2"] * repeats + ["none"]
    with pytest.warns(nk.NearkinWarning, match=r"missing=\['none'\]"):
        assert read(*kids)["x"].to_list() == kids
    assert read(*kids, missing=["none"])["x"][-1] is None
    assert read(*map(str, range(11)), "none")["x"].to_list() == [*range(11), None]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["none", "1", "2"], "nominal"),
        (["None", "1", "2", "NA"], "nominal"),
        (["?", "10115", "80331"], "quantitative"),
        (["NA", "01234", "80331"], "nominal"),
        (["NA", "1", "2"], "quantitative"),
        (["0.5", *map(str, range(12)), *["some"] * 4], "nominal"),
        (["null", "1", "2"], "quantitative"),
        (["?", "1.5", "2"], "quantitative"),
        (["?", *map(str, range(11))], "quantitative"),
    ],
)
def test_words_beside_numbers(values, kind):
    assert nk.Gower().fit({"x": values}).kinds_ == {"x": kind}


@pytest.mark.parametrize(
    "text",
    [
        (Path(nk.__file__).parent / "datasets" / "penguins.csv").read_bytes(),
        b"x,site_id\n1,NA\n2,1\n3,5\n",
        b"x,site_id\n1,NA\n2,1\n3,5\n4,5\n5,NA\n",
    ],
    ids=["penguins", "distinct", "repeated"],
)
def test_pandas_and_polars_agree(text):
    ours, theirs = pl.read_csv(io.BytesIO(text)), pd.read_csv(io.BytesIO(text))
    kinds = nk.Gower().fit(ours).kinds_
    assert kinds == nk.Gower().fit(theirs).kinds_
    assert_array_equal(matrix(ours), matrix(theirs))
    assert_array_equal(matrix(ours, kinds=kinds), matrix(theirs))


def test_where_na_is_a_label():
    def is_missing(table, **settings):
        return np.isnan(nk.Gower(**settings).fit(table).pairwise({"x": ["NA"]}, {"x": ["NA"]})[0, 0])

    assert is_missing({"x": ["a", "b"]})
    assert not is_missing({"x": ["DE", "US"]})
    assert not is_missing({"x": ["a", "NA"]}, kinds=[["a", "NA"]])
    assert not is_missing({"x": ["a", "NA"]}, kinds=["nominal"])
    assert not is_missing(pd.DataFrame({"x": ["a", "NA"]}, dtype="category"))
    for library in ("polars", "pandas", "pyarrow"):
        assert not is_missing(read("a", "NA", keep=["NA"], library=library))
    assert nk.KNNImputer().fit_transform({"x": ["NA", "NULL", "none"]}) == {"x": ["none"] * 3}


def test_a_kept_word_is_written_back():
    (document,) = read_alike([io.StringIO("x,y\na,1\nNA,2\n,3\n")], [Settings(keep=["NA"])])
    for typed in (False, True):
        filled = document.with_values(pl.Series([2]), document.values["x"][1:2], typed, document)
        assert filled.to_list() == ["a", "NA", "NA"]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("missing", [None, np.nan, "NA"])
def test_a_column_of_missing_values_takes_the_type_of_its_values(frame, missing):
    row = {"f": 0.375, "day": DAY, "flag": True, "city": "Oulu"}
    imputer = nk.KNNImputer(1).fit({"x": [1, 2]} | {name: [value] * 2 for name, value in row.items()})
    filled = pa.table(imputer.transform(frame({"x": [1]} | {name: [missing] for name in row}))).to_pylist()[0]
    assert filled == {"x": 1} | row
    assert filled["flag"] is True


@pytest.mark.parametrize("frame", [lambda c: pd.DataFrame(c, dtype="Int64"), pl.DataFrame, pa.table])
@pytest.mark.parametrize("value", [0.375, 3, 1e30])
def test_integers_widen_when_they_must(frame, value):
    filled = pa.table(nk.KNNImputer(1).fit({"f": [value]}).transform(frame({"f": [None, 2]})))["f"]
    assert filled.to_pylist() == [value, 2]
    assert pa.types.is_integer(filled.type) == (value == 3)


@pytest.mark.parametrize("value", [7, True, DAY.date(), "a"])
def test_arrow_dictionaries_are_filled(value):
    table = pa.table({"c": pa.array([value, None]).dictionary_encode()})
    filled = nk.KNNImputer(1).fit_transform(table)
    assert (filled.schema, filled["c"].to_pylist()) == (table.schema, [value] * 2)


def test_sparse_columns_and_enums():
    table = pd.DataFrame({"s": pd.arrays.SparseArray([0.5, np.nan])})
    pd.testing.assert_frame_equal(nk.KNNImputer(1).fit_transform(table), table.fillna(0.5), check_dtype=False)
    with pytest.raises(ValueError, match="'c' is an Enum without 'b'"):
        nk.KNNImputer(1).fit({"c": ["b"]}).transform(pl.DataFrame({"c": ["a", None]}, {"c": pl.Enum(["a"])}))


@pytest.mark.parametrize("frame", [*FRAMES, dict])
@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_requested_frame_has_typed_columns(frame, output):
    table = frame({"f": [0.5, None], "c": ["a", None], "day": [DAY, DAY]})
    filled = nk.KNNImputer(1).set_output(transform=output).fit_transform(table)
    assert type(filled).__module__.startswith(output)
    assert filled["f"].to_numpy().dtype == float
    assert pa.table(filled).to_pylist() == [{"f": 0.5, "c": "a", "day": DAY}] * 2


def test_targets():
    table = {"x": [1, 2, 3]}
    with pytest.raises(ValueError, match="target must hold numbers, but it has dates"):
        nk.KNeighborsRegressor(1).fit(table, [DAY] * 3)
    with pytest.raises(ValueError, match="requires groups"):
        nk.KNeighborsRegressor(1).fit(table, [1, 2, 3], groups="b")
    assert Targets(rows_of([[0]] * 5), [100, 250, 310, 250, 90], None, "auto").count == 0
    assert Targets(rows_of([[0]] * 6), [1, 2, 3] * 2, None, "auto").count == 3


def test_a_short_numeric_target_can_be_described(tmp_path, capsys):
    (path := tmp_path / "five.csv").write_text("size,price\n1,10\n1,20\n1,30\n2,45\n2,50\n")
    assert run(["describe", str(path), "--target", "price"]) == 0
    assert pl.read_csv(io.StringIO(capsys.readouterr().out))["link"][0] == pytest.approx(1)


def test_other_containers():
    assert nk.Gower().fit(pa.record_batch({"a": [1, 2]})).kinds_ == {"a": "quantitative"}
    assert nk.Gower().fit(np.array([["007", "0"], ["010", "0.5"]])).kinds_ == {0: "nominal", 1: "quantitative"}
    for nested in (pl.Series([{"a": 1}]), pl.Series([[1, 2]], dtype=pl.Array(int, 2))):
        with pytest.raises(TypeError, match="Column 'n' can't be read"):
            nk.Gower().fit(pl.DataFrame({"n": nested}))


@pytest.mark.parametrize(
    "frame", [lambda table: table.to_pandas(use_pyarrow_extension_array=True), pl.DataFrame, pa.table]
)
def test_the_highest_integers_keep_their_type(frame):
    numbers = [2**64 - 1, None, 3, None, 2**63 + 1]
    table = pl.DataFrame({"u": pl.Series(numbers, dtype=pl.UInt64), "x": [0.0, 0.1, 5, 5.1, 9]})
    filled = pa.table(nk.KNNImputer(1, metric="gower").fit_transform(frame(table)))["u"]
    assert filled.to_pylist() == [2**64 - 1, 2**64 - 1, 3, 3, 2**63 + 1]
