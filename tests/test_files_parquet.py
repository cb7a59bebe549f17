import datetime as dt
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nearkin as nk
from nearkin.cli import run

VISITS = pd.DataFrame({"site": list("abab"), "zip": ["01234", "10115"] * 2, "x": [0.0, 9, 1, 8]})


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(*frames):
    Path("parts").mkdir(exist_ok=True)
    for number, frame in enumerate(frames):
        pd.DataFrame(frame).to_parquet(f"parts/{number}.parquet")
    return "parts"


def test_the_columns_in_the_names_of_folders_are_kept():
    table = VISITS.assign(site=["a/1", "b c", None, "b c"], _year=[2023, 2023, 2024, 2024])
    table.to_parquet("rows", partition_cols=["site", "zip", "_year"])
    assert nk.read_table("rows").sort("x").rows() == [
        (0, "a/1", "01234", 2023),
        (1, None, "01234", 2024),
        (8, "b c", "10115", 2024),
        (9, "b c", "10115", 2023),
    ]


def test_stored_row_numbers_are_no_column():
    dd.from_pandas(VISITS, npartitions=2).to_parquet("dask")
    VISITS.iloc[[3, 0, 1]].to_parquet("pandas.parquet")
    assert nk.read_table("dask").columns == nk.read_table("pandas.parquet").columns == list(VISITS)


@pytest.mark.parametrize("records", [[5, 6, 90, 91], range(10, 18, 2)])
def test_a_named_index_names_the_rows_and_is_no_feature(records):
    VISITS[["x"]].set_index(pd.Index(records, name="record")).to_parquet("t.parquet", row_group_size=3)
    assert nk.read_table("t.parquet", library="pandas").index.tolist() == list(records)
    with pytest.warns(nk.NearkinWarning, match=r"keep=\['record'\]"):
        assert nk.read_table("t.parquet").columns == ["x"]
    assert nk.read_table("t.parquet", keep="record")["record"].to_list() == list(records)
    assert run(["neighbors", "t.parquet", "-k", "1", "-o", "near.csv"]) == 0
    assert pl.read_csv("near.csv")["distance"].to_list() == pytest.approx([1 / 9] * 4)
    assert run(["impute", "t.parquet", "-o", "filled.csv"]) == 0
    assert pl.read_csv("filled.csv")["record"].to_list() == list(records)


def test_orders_zones_and_periods_are_read_as_pandas_reads_them():
    pd.DataFrame(
        {
            "size": pd.Categorical(["L", "S", None], ["S", "M", "L"], ordered=True),
            "at": pd.to_datetime(["2024-01-01 10:00+05:30"] * 3),
            "month": pd.PeriodIndex(["2024-03", None, "2023-01"], freq="M"),
        }
    ).to_parquet("t.parquet")
    table = nk.read_table("t.parquet")
    assert table["size"].dtype == pl.Enum(["S", "M", "L"])
    assert table["at"][0].isoformat() == "2024-01-01T10:00:00+05:30"
    assert table["month"].to_list() == [dt.date(2024, 3, 1), None, dt.date(2023, 1, 1)]
    fresh = "import nearkin; print(nearkin.read_table('t.parquet')['month'][0])"  # pandas has registered no types
    assert subprocess.check_output([sys.executable, "-c", fresh], text=True).strip() == "2024-03-01"


def test_periods_are_read_without_another_rare_type_beside_them():
    pd.DataFrame({"month": pd.PeriodIndex(["2024-03"], freq="M")}).to_parquet("t.parquet")
    assert nk.read_table("t.parquet").rows() == [(dt.date(2024, 3, 1),)]


def test_sparks_times_reach_the_year_9999():
    times = [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 1)]
    pq.write_table(pa.table({"until": times}), "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert nk.read_table("t.parquet")["until"].to_list() == times


def test_the_parts_of_a_folder_get_one_type():
    def sizes(*levels):
        return pd.Categorical(levels[:1], levels, ordered=True)

    parts = folder(
        {"n": [1], "note": [None], "word": [np.nan], "size": sizes("M", "L")},
        {"n": [2.5], "note": ["u"], "word": ["v"], "size": sizes("S", "M")},
    )
    assert nk.read_table(parts).rows() == [(1, None, None, "M"), (2.5, "u", "v", "S")]
    assert nk.read_table(parts)["size"].dtype == pl.Enum(["S", "M", "L"])


@pytest.mark.parametrize("second", [["M", "S"], ["S", "L"]])
def test_an_order_that_the_parts_dont_settle_is_not_guessed(second):
    parts = folder(*({"size": pd.Categorical(levels, levels, ordered=True)} for levels in (["S", "M"], second)))
    with pytest.warns(nk.NearkinWarning, match="one order for the levels of column 'size'"):
        sizes = nk.read_table(parts)["size"]
    assert (sizes.dtype, sizes.to_list()) == (pl.Categorical, ["S", "M", *second])


def test_a_column_may_be_added_later_but_tables_are_not_mixed():
    with pytest.warns(nk.NearkinWarning, match="0.parquet lacks 'b'"):
        assert nk.read_table(folder({"a": [1]}, {"a": [2], "b": ["x"]})).rows() == [(1, None), (2, "x")]
    with pytest.raises(nk.NearkinError, match="its own folder"):
        nk.read_table(folder({"a": [1]}, {"b": [2]}))
    with pytest.raises(nk.NearkinError, match="'a' is Int64 in one file of parts, and String in another"):
        nk.read_table(folder({"a": [1]}, {"a": ["x"]}))


def test_pandas_gets_long_numbers_orders_and_zones_unchanged():
    pl.DataFrame(
        {
            "account": [2**60 + 1, 2**60 + 2, None],
            "size": pl.Series(list("LMS"), dtype=pl.Enum(list("SML"))),
            "at": pl.Series([dt.datetime(2024, 1, 1, 12)] * 3).dt.replace_time_zone("Asia/Tokyo"),
        }
    ).write_parquet("t.parquet")
    table = nk.read_table("t.parquet", library="pandas")
    assert table["account"].dropna().tolist() == [2**60 + 1, 2**60 + 2]
    assert table["size"].dtype == pd.CategoricalDtype(list("SML"), ordered=True)
    assert table["at"][0].isoformat() == "2024-01-01T12:00:00+09:00"
