import datetime as dt
import gzip
import io
import sys
import warnings
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest

import nearkin as nk
from nearkin.cli import run

ARFF = r"""% A made-up study, with commas
@RELATION 'a study'

@attribute age	INTEGER
@attribute 'dose in mg' real
@attribute ward{1,2,3}
@attribute diet { 'mixed, light', plant, NA }
@attribute note string
@attribute seen date "dd.MM.yyyy HH:mm"
@data
34,2.5,1,'mixed, light','Zoë\'s',"31.01.2024 14:05"
% a remark
?,?,3,NA,?,?
{1 1.5, 3 plant, 4 x, 5 ?}
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: data.replace(b"\n", b"\r\n")])
def test_arff_declares_its_kinds(pack):
    table = nk.read_table(io.BytesIO(pack(ARFF.encode())))
    assert table.rows() == [
        (34, 2.5, "1", "mixed, light", "Zoë's", dt.datetime(2024, 1, 31, 14, 5)),
        (None, None, "3", "NA", None, None),
        (0, 1.5, "1", "plant", "x", None),
    ]
    assert table.columns[1] == "dose in mg"
    assert nk.Gower().fit(table).kinds_["ward"] == "nominal"
    with pytest.raises(nk.NearkinError, match=r"'ward' .* '4'"):
        nk.read_table(io.StringIO(ARFF.replace("2.5,1", "2.5,4")))


def survey(name="t.sav"):
    answers = {
        "age": [34, 999, 51, 28],
        "trust": [3, 1, 9, 3],
        "region": [2, 1, 1, 3],
        "mood": [1, 4, 7, 2],
        "ward": [10, 20, 10, 30],
        "town": ["Ås", "", "n/k", "Ås"],
        "seen": [dt.date(2024, 1, 31)] * 4,
    }
    pyreadstat.write_sav(
        pd.DataFrame(answers),
        name,
        variable_value_labels={
            "age": {999: "Refused"},
            "trust": {1: "low", 2: "some", 3: "high", 9: "Don't know"},
            "region": {1: "north", 2: "other", 3: "other"},
            "mood": {1: "sad", 7: "glad"},
        },
        missing_ranges={"age": [{"lo": 900, "hi": 999}], "trust": [9], "town": ["n/k"]},
        variable_measure={"age": "scale", "trust": "ordinal", "region": "nominal", "mood": "scale", "ward": "nominal"},
    )
    return name


def test_spss_labels_missing_codes_and_measures_become_kinds():
    table = nk.read_table(survey())
    assert table.to_dict(as_series=False) == {
        "age": [34, None, 51, 28],
        "trust": ["high", "low", None, "high"],
        "region": ["other (2)", "north", "north", "other (3)"],
        "mood": [1, 4, 7, 2],
        "ward": ["10", "20", "10", "30"],
        "town": ["Ås", None, None, "Ås"],
        "seen": [dt.date(2024, 1, 31)] * 4,
    }
    assert table["trust"].dtype == pl.Enum(["low", "some", "high"])
    kinds = nk.Gower().fit(table).kinds_
    assert [kinds[name] for name in ("trust", "region", "mood", "ward")] == [
        "ordinal",
        "nominal",
        "quantitative",
        "nominal",
    ]
    assert run(["impute", "t.sav", "-k", "1", "--quantitative", "ward", "-o", "filled.csv"]) == 0
    assert pl.read_csv("filled.csv")["trust"].is_in(["low", "high"]).sum() == 4


def test_a_missing_code_finds_a_labelled_value_by_its_code_or_its_label(recwarn):
    table = nk.read_table(survey(), missing={"trust": [3], "region": ["north"]})
    assert table["trust"].to_list() == [None, "low", None, None]
    assert table["trust"].dtype == pl.Enum(["low", "some"])
    assert table["region"].null_count() == 2
    assert not recwarn
    assert run(["impute", "t.sav", "--missing", "trust=3", "-k", "1", "-o", "filled.parquet"]) == 0
    assert pl.read_parquet("filled.parquet")["trust"].to_list() == ["low"] * 4


@pytest.mark.parametrize("version", [114, 118])
def test_stata(version):
    table = pd.DataFrame({"job": pd.Categorical(["cook", None, "pilot"]), "hours": [40, 35, -9], "x": [1.5, None, 2]})
    table.to_stata("t.dta", write_index=False, version=version, value_labels={"hours": {-9: "Refused"}})
    with pytest.warns(nk.NearkinWarning, match=r"-9 \('Refused'\).*missing=\{'hours': \[-9\]\}"):
        read = nk.read_table("t.dta")
    assert read.rows() == [("cook", 40, 1.5), (None, 35, None), ("pilot", -9, 2)]
    assert read["job"].dtype == pl.Categorical
    with warnings.catch_warnings(action="error"):
        assert nk.read_table("t.dta", missing={"hours": [-9]})["hours"].to_list() == [40, 35, None]


@pytest.mark.parametrize("version", [5, 8])
def test_sas_transport_files(version):
    table = pd.DataFrame({"SEQN": [1, 2], "ARM": ["a", ""], "BMI": [None, 22.5]})
    pyreadstat.write_xport(table, "t.xpt", file_format_version=version)
    assert nk.read_table("t.xpt").rows() == [(1, "a", None), (2, None, 22.5)]


def test_a_missing_extra_and_a_cut_file_are_named(monkeypatch):
    with Path(survey()).open("rb") as file, pytest.raises(nk.NearkinError, match="can't be read as an SPSS file"):
        nk.read_table(io.BytesIO(file.read(300)))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(nk.NearkinError, match=r"pip install 'nearkin\[stats\]'"):
        nk.read_table("t.sav")
