"""The commands' filters, kinds, saved models and duplicates."""

from pathlib import Path

import pytest
from random_tables import KINDS, compound_table

import nearkin as nk

VISITS = """\
visit;patient;seen;sex;age;smoker;ward;cost
001;a;31.01.2024;f;61;no;007;1,5
002;a;28.02.2024;f;62;no;007;2,5
003;b;15.03.2024;f;64;yes;010;2,5
004;c;16.03.2024;m;63;yes;010;9,25
005;d;20.04.2024;f;35;no;x1;0,5
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    penguins = nk.datasets.load_penguins()
    penguins.gather_every(2).write_csv("known.csv")
    penguins.gather_every(8, 3).write_csv("new.csv")
    Path("visits.csv").write_text(VISITS)
    Path("today.csv").write_text("visit,patient,seen,sex,age,smoker,ward,cost\n009,a,2024-05-01,f,62,no,010,2.5\n")


def test_neighbors_are_filtered_and_shown(shell):
    options = "--id visit --group patient --exact sex --caliper age=30 --before seen"
    lines, said = shell(f"neighbors visits.csv {options} -k 2 --show --save visits.nk")
    assert [(line["query"], line["neighbor"]) for line in lines] == [
        ("003", "002"),
        ("003", "001"),
        ("005", "001"),
        ("005", "002"),
    ]
    assert (lines[0]["seen"], lines[0]["why"]) == ("28.02.2024", "smoker no vs yes; ward 007 vs 010")
    assert "3 rows got fewer" in said
    lines, _ = shell("neighbors today.csv --model visits.nk --show")
    assert [(line["query"], line["neighbor"], line["smoker"]) for line in lines] == [
        ("009", "003", "yes"),
        ("009", "005", "no"),
    ]
    assert lines[0]["why"] == "smoker yes vs no"


def test_each_kind_has_an_option(shell):
    (table := compound_table(0, 60, 0.05)).to_csv("kinds.csv", index=False)
    options = "--cyclic hour=24 --location place=lat,lon --interval low,high --set fruit --text name --weight place=2"
    lines, _ = shell(f"neighbors kinds.csv -k 1 {options} --metric ichino-yaguchi --gamma 0.1 --show")
    distance = nk.IchinoYaguchi(gamma=0.1, kinds=KINDS, weights={"place": 2})
    expected = nk.NearestNeighbors(1, metric=distance).fit(table).kneighbors()[0].ravel()
    assert [float(line["distance"]) for line in lines] == pytest.approx(expected)
    assert any("km away" in line["why"] for line in lines)
    lines, _ = shell(f"describe kinds.csv {options} --target sex")
    assert [line["kind"] for line in lines[:7]] == ["cyclic", *["location"] * 2, *["interval"] * 2, "set", "text"]
    assert sum(float(line["share"] or 0) for line in lines) == pytest.approx(1)
    for command in (
        "cluster --method kmedoids -k 2 --report r.html",
        "cluster --method agglomerative",
        "impute",
        "outliers",
    ):
        assert len(shell(f"{command} kinds.csv {options} --metric gower")[0]) == 60
    assert len(shell("cluster kinds.csv -k 2 --metric gower --centers c.csv")[0]) == 60
    assert "as in --cyclic hour=24" in shell("neighbors kinds.csv --cyclic hour", 1)[1]


@pytest.mark.parametrize(
    ("fitting", "asking"),
    [
        ("predict known.csv --query new.csv --target species --coverage 0.9", "predict new.csv --coverage 0.9"),
        ("predict known.csv --query new.csv --target body_mass_g", "predict new.csv"),
        ("neighbors known.csv --query new.csv -k 3 --exact sex", "neighbors new.csv"),
        ("outliers known.csv --query new.csv", "outliers new.csv"),
        ("impute new.csv --donors known.csv --no-check", "impute new.csv"),
        ("cluster known.csv -k 3", "cluster known.csv"),
        ("matrix known.csv --query new.csv --metric heom", "matrix known.csv --query new.csv"),
    ],
)
def test_a_saved_model_gives_the_same_result(shell, fitting, asking):
    assert shell(f"{fitting} --save model.nk")[0] == shell(f"{asking} --model model.nk")[0]


def test_a_saved_predictor_speaks_as_its_file_did(shell):
    assert (
        shell("predict visits.csv --target smoker --id visit --ignore patient --metric gower -k 1 --save m.nk")[0] == []
    )
    Path("visits.csv").unlink()
    lines, _ = shell("predict today.csv --model m.nk --explain why.csv")
    assert lines[0]["predicted"] == "yes"
    assert Path("why.csv").read_text().splitlines()[1].startswith("0,1,003,")


def test_models_go_from_the_library_to_the_commands(shell):
    known = nk.read_table("known.csv", library="pandas")
    nk.save(model := nk.KNeighborsClassifier().fit(known.drop(columns="species"), known.species), "m.nk")
    lines, _ = shell("predict new.csv --model m.nk --explain why.csv")
    assert [line["predicted"] for line in lines] == model.predict(nk.read_table("new.csv")).tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict new.csv --model m.nk", "holds a NearestNeighbors"),
        ("neighbors new.csv --model m.nk --metric heom", "Leave out --metric"),
        ("neighbors new.csv --model m.nk -o m.nk", "is read by this command"),
        ("neighbors new.csv --model known.csv", "is damaged, or is no model"),
        ("neighbors new.csv --model none.nk", "No such file"),
        ("neighbors today.csv --model m.nk", "lacks the column"),
        ("neighbors new.csv --save new.csv", "is read by this command"),
        ("cluster new.csv --method hdbscan --save c.nk", "takes no --save"),
        ("neighbors new.csv --location island", "two columns"),
    ],
)
def test_mistakes_are_named(shell, line, message):
    shell("neighbors known.csv --save m.nk")
    assert message in shell(line, 1)[1]


def test_duplicates(shell):
    Path("people.csv").write_text(
        "key,name,phone\n01,Maria Gonzalez,555-0142\n02,John Smith,202-7781\n"
        "03,Maria Gonzales,555-0142\n04,Wei Chen,917-3306\n"
    )
    lines, said = shell("duplicates people.csv --id key --pairs pairs.csv")
    assert [(line["record"], line["duplicate_of"]) for line in lines] == [("0", ""), ("1", ""), ("0", "01"), ("2", "")]
    assert "01 and 03: name Maria Gonzalez vs Maria Gonzales" in said
    assert Path("pairs.csv").read_text().splitlines()[1].startswith("01,03,")
    assert [line["key"] for line in shell("duplicates people.csv --id key --drop")[0]] == ["01", "02", "04"]


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_file_without_duplicates(shell, output):
    Path("people.csv").write_text("key,name,age\n01,Maria Gonzalez,31\n02,John Smith,58\n04,Wei Chen,44\n")
    shell(f"duplicates people.csv --id key --pairs pairs.csv -o {output}")
    written = nk.read_table(output)
    assert written["record"].to_list() == [0, 1, 2]
    assert written["duplicate_of"].is_null().all()
    assert Path("pairs.csv").read_text() == "first,second,distance,differences\n"
