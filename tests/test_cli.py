import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import nearkin as nk
from nearkin.cli import run
from nearkin.cli.interface import program

PEOPLE = """\
code;age;income;size;smoker;joined;note
007;34;"1.200,50 €";S;yes;31.01.2024;=1+1
010;51;"3.400,00 €";L;no;02.11.2023; [red]x
011;NA;;M;Yes;;=1+1
012;28;"900,25 €";S;;15.02.2024;=1+1
013;45;"2.000,00 €";;no;25.12.2023; [red]x
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    penguins = nk.datasets.load_penguins()
    penguins.write_csv("all.csv")
    penguins.gather_every(2).write_csv("even.csv")
    penguins.gather_every(20, 1).write_parquet("odd.parquet")
    Path("people.csv").write_text(PEOPLE, encoding="utf-8")


def numbers(lines, name):
    return np.array([float(line[name] or "nan") for line in lines])


def test_neighbors_are_those_of_the_library(shell):
    lines, said = shell("neighbors even.csv --query odd.parquet -k 3 --metric heom --p 1 --weight sex=2 --nominal year")
    search = nk.NearestNeighbors(3, metric=nk.HEOM(1, kinds={"year": "nominal"}, weights={"sex": 2}))
    distances, positions = search.fit(nk.read_table("even.csv")).kneighbors(nk.read_table("odd.parquet"))
    assert list(lines[0]) == ["query", "rank", "neighbor", "distance"]
    assert numbers(lines, "distance").tolist() == distances.ravel().tolist()
    assert numbers(lines, "neighbor").tolist() == positions.ravel().tolist()
    assert "even.csv: 172 rows, 8 columns\n  nominal: species, island, sex, year\n" in said


def test_identifiers_stay_as_typed_and_out_of_the_distance(shell):
    lines, said = shell("neighbors people.csv -k 1 --id code --ordinal size=S,M,L --ignore note,joined")
    assert [(line["query"], line["neighbor"]) for line in lines][:2] == [("007", "012"), ("010", "013")]
    assert float(lines[0]["distance"]) == pytest.approx((6 / 23 + 300.25 / 2499.75 + 0) / 3)
    assert "  identifier: code\n  left out: joined, note\n" in said


def test_a_plain_identifier_is_left_out_and_the_user_is_told(shell):
    nk.read_table("all.csv").with_row_index("bird_id").write_csv("numbered.csv")
    lines, said = shell("neighbors numbered.csv")
    assert lines == shell("neighbors all.csv")[0]
    assert re.search("Left out as identifiers: 'bird_id'.*--nominal bird_id", said)


def test_an_ignored_column_may_be_ambiguous(shell):
    Path("t.csv").write_text("x,day,y\n1,01/02/2024,1\n2,03/04/2024,2\n4,05/06/2024,lost\n")
    assert len(shell("neighbors t.csv --ignore day,y")[0]) == 6


def test_whole_numbers_with_a_point_are_the_same_categories(shell):
    Path("a.csv").write_text("grade,zone\n1,10\n3,20\n")
    Path("b.csv").write_text("grade,zone\n3.0,20.0\n")
    lines, _ = shell("neighbors a.csv --query b.csv -k 1 --ordinal grade=1,2,3 --nominal zone")
    assert lines == [{"query": "0", "rank": "1", "neighbor": "1", "distance": "0.0"}]


def test_a_distance_learns_from_the_rows_that_have_a_target(shell):
    lines, said = shell("neighbors all.csv -k 1 --metric hvdm --target sex")
    assert len(lines) == 344
    assert "the 333 rows with a value in 'sex'" in said


def test_matrix(shell):
    shell("matrix even.csv --query odd.parquet -o matrix.parquet")
    fitted, queries = nk.read_table("even.csv"), nk.read_table("odd.parquet")
    expected = nk.Gower().fit(fitted).pairwise(queries, fitted)
    np.testing.assert_array_equal(pl.read_parquet("matrix.parquet").drop("row").to_numpy(), expected)
    assert list(shell("matrix people.csv --id code")[0][0]) == ["code", "007", "010", "011", "012", "013"]


def test_describe(shell):
    Path("t.csv").write_text("x,c,y\n0,a,p\n1,a,p\n4,b,q\n,b,q\n")
    lines, _ = shell("describe t.csv --target y")
    assert [(line["kind"], line["gaps"], line["values"]) for line in lines] == [
        ("quantitative", "1", "0 to 4"),
        ("nominal", "0", "a, b"),
        ("target", "0", "p, q"),
    ]
    # Over the six pairs, x adds 1/8, 1/2 and 3/8, and c adds 1/2 twice and 1 twice.
    np.testing.assert_allclose(numbers(lines, "share"), [1 / 4, 3 / 4, np.nan])
    np.testing.assert_allclose(numbers(lines, "link"), [1, 1, np.nan])


def test_impute_fills_missing_values_in_the_files_own_spelling_and_changes_nothing_else(shell):
    lines, said = shell("impute people.csv --id code -k 1 --ordinal size=S,M,L --metric gower")
    expected = list(csv.DictReader(io.StringIO(PEOPLE.replace("=1", "'=1")), delimiter=";"))
    expected[2] |= {"age": "34", "income": "1200,5 €", "joined": "31.01.2024"}
    expected[3] |= {"smoker": "yes"}
    expected[4] |= {"size": "L"}
    assert lines == expected
    assert "Filled 5 missing values" in said


def test_impute_from_other_donors_into_typed_files(shell):
    Path("new.csv").write_text("x,c,n,d\n1.5,,,\n9,b,4,\n")
    Path("old.csv").write_text("x,c,n,d\n1,a,0.5,u\n9,b,4,v\n")
    shell("impute new.csv --donors old.csv -k 1 -o out.parquet")
    assert pl.read_parquet("out.parquet").rows() == [(1.5, "a", 0.5, "u"), (9, "b", 4, "v")]


def test_a_sheet_gets_numbers_and_dates_as_such_and_text_as_text(shell):
    shell("impute people.csv --id code -o out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active[2]
    assert [cell.data_type for cell in cells] == list("snsssds")
    assert [cells[at].value for at in (0, 1, 2, 4, 6)] == ["007", 34, "1.200,50 €", "yes", "=1+1"]


@pytest.mark.parametrize(
    ("target", "estimator", "remark"),
    [("species", nk.KNeighborsClassifier, "Accuracy"), ("bill_length_mm", nk.KNeighborsRegressor, "absolute error")],
)
def test_predictions_are_those_of_the_library(shell, target, estimator, remark):
    lines, said = shell(f"predict even.csv --query odd.parquet --target {target} -o out.parquet")
    known = nk.read_table("even.csv").drop_nulls(target)
    expected = estimator().fit(known.drop(target), known[target]).predict(nk.read_table("odd.parquet"))
    assert pl.read_parquet("out.parquet")["predicted"].to_list() == expected.tolist()
    assert remark in said
    assert not lines


@pytest.mark.parametrize(
    ("targets", "is_class"), [("0 1 0 1 0 1", True), ("1 2 3 1 2 3", True), ("5 9 12 40 7 9", False)]
)
def test_whole_numbers_are_classes_if_they_repeat(shell, targets, is_class):
    Path("t.csv").write_text("x,y\n9,\n" + "".join(f"{x},{y}\n" for x, y in enumerate(targets.split())))
    (line,), _ = shell("predict t.csv --target y --metric gower -k 2")
    assert ("probability" in line) == is_class


def test_predict_takes_the_rows_without_a_target_and_explains_them(shell):
    lines, _ = shell("predict people.csv --target smoker --id code --metric gower -k 1 --probabilities --explain e.csv")
    (line,) = lines
    assert [line[name] for name in ("code", "predicted", "probability_yes", "probability_no")] == [
        "012",
        "yes",
        "1.0",
        "0.0",
    ]
    (reason,) = csv.DictReader(io.StringIO(Path("e.csv").read_text()))
    assert (reason["query"], reason["neighbor"], reason["target"]) == ("012", "007", "yes")


@pytest.mark.parametrize(("method", "estimator"), [("kmeans", nk.KMeans), ("kmedoids", nk.KMedoids)])
def test_clusters_are_those_of_the_library(shell, method, estimator):
    lines, said = shell(f"cluster all.csv -k 3 --method {method} --seed 5 --centers centers.csv")
    model = estimator(3, random_state=5).fit(nk.read_table("all.csv"))
    assert numbers(lines, "cluster").tolist() == model.labels_.tolist()
    assert nk.read_table("centers.csv").drop("cluster").rows() == model.cluster_centers_.rows()
    assert re.search(r"Cluster 2 \(\d+ rows", said)


def test_cluster_chooses_from_a_range_and_reports_in_the_users_words(shell):
    rows = [f"{at % 3 * 10 + at % 7 / 10},{'yes' if at % 3 else 'no'},<b>{at % 3}" for at in range(60)]
    Path("t.csv").write_text("\n".join(["x,smoker,cluster", *rows]))
    lines, said = shell("cluster t.csv -k 2-4 --report r.html --profiles p.csv")
    assert (
        len({line["cluster_2"] for line in lines}) == len({(line["cluster"], line["cluster_2"]) for line in lines}) == 3
    )
    assert "smoker is no" in said
    assert "smoker is no" in Path("p.csv").read_text()
    page = Path("r.html").read_text(encoding="utf-8")
    assert "cluster is &lt;b&gt;0" in page
    assert "<b>" not in page
    assert page.count("<img") == 2


def test_cluster_leaves_noise_in_one_cluster_unless_told_how_many(shell):
    rng = np.random.default_rng(0)
    Path("t.csv").write_text("x,sex\n" + "".join(f"{rng.normal():.2f},{rng.choice(['f', 'm'])}\n" for _ in range(200)))
    lines, said = shell("cluster t.csv --report r.html")
    assert {line["cluster"] for line in lines} == {"0"}
    for text in (said, Path("r.html").read_text(encoding="utf-8")):
        assert "No clusters were found" in text
        assert "59%" in text
    lines, said = shell("cluster t.csv -k 2")
    assert {line["cluster"] for line in lines} == {"0", "1"}
    assert "Weights: x" in said


def test_the_centres_keep_columns_that_are_named_like_the_clusters(shell):
    Path("t.csv").write_text("cluster,cluster_2\na,1\na,1\nb,9\nb,9\n")
    lines, _ = shell("cluster t.csv -k 2 --centers c.csv")
    assert list(lines[0]) == ["cluster", "cluster_2", "cluster_3"]
    centres = nk.read_table("c.csv").select("cluster", "cluster_2", "cluster_3").rows()
    assert set(centres) == {(line["cluster"], int(line["cluster_2"]), int(line["cluster_3"])) for line in lines}


def test_match_lists_pairs_and_unmatched_cases(shell):
    Path("cases.csv").write_text("id,age,sex\n01,30,f\n02,31,f\n03,70,m\n")
    Path("pool.csv").write_text("id,age,sex\n1,31,f\n2,28,f\n3,50,m\n4,70,f\n")
    lines, said = shell("match cases.csv pool.csv --id id --exact sex --caliper age=2 --caliper 0.5 --balance b.csv")
    assert [(line["case"], line["match"]) for line in lines] == [("01", "2"), ("02", "1"), ("03", "")]
    assert "Matched 2 of 3 cases" in said
    assert "smd_after" in Path("b.csv").read_text()


def test_match_uses_a_person_once_and_flags_imbalance(shell):
    Path("cases.csv").write_text("id,age\nt1,50\nt2,51\n")
    Path("pool.csv").write_text("id,age\nc1,50\nc1,51\nc2,55\n")
    lines, said = shell("match cases.csv pool.csv --id id")
    assert [line["match"] for line in lines] == ["c1", "c2"]
    assert re.search(r"out of balance.* over 0.1: 'age' ", said)
    assert [line["match"] for line in shell("match cases.csv pool.csv --id id --replace")[0]] == ["c1", "c1"]


def test_match_shares_ties_and_draws_by_the_seed(shell):
    Path("cases.csv").write_text("sex\nf\n")
    Path("pool.csv").write_text("sex\nm\n" + "f\n" * 50)
    picks = [shell(f"match cases.csv pool.csv --replace --pool-weights w.csv --seed {seed}")[0] for seed in (0, 0, 1)]
    assert picks[0] == picks[1] != picks[2]
    assert pl.read_csv("w.csv").rows() == [(row, pytest.approx(0.02 * (row > 0))) for row in range(51)]


def test_a_study_from_one_file(shell):
    penguins = pl.read_csv("all.csv").drop_nulls().rename({"island": "<i>island</i>"})
    penguins.write_csv("study.csv")
    roles = "--treatment sex --treated male --outcome body_mass_g"
    lines, said = shell(f"match study.csv {roles} --ignore bill_depth_mm --caliper 0.2 --report page.html")
    options = {"treated": "male", "kinds": {"bill_depth_mm": "ignore"}, "caliper": 0.2}
    study = nk.match(penguins, treatment="sex", outcome="body_mass_g", **options)
    assert [int(line["row"]) for line in lines] == study.data["row"].to_list()
    assert list(lines[0]) == [*penguins.columns, "row", "set", "weight"]
    assert f"{study.verdict}\n{study.effect()}" in said
    page = Path("page.html").read_text("utf-8")
    assert ("Unmatched cases" in page, "&lt;i&gt;island" in page, "<i>" in page) == (True, True, False)
    assert "Give either one file and its --treatment" in shell("match study.csv", status=1)[1]
    assert "takes no --weight" in shell(f"match study.csv {roles} --weight year=2", status=1)[1]
    assert len(shell(f"match study.csv {roles} --metric propensity --covariates species,year")[0]) == 330


def test_privacy_gives_a_verdict_and_names_the_records(shell):
    real = pl.read_csv("even.csv").drop_nulls()
    real.with_row_index("bird", 1000).write_csv("real.csv")
    real[:20].with_columns(pl.col("bill_length_mm") + pl.Series([0.0, 0.01] * 10)).write_csv("fake.csv")
    lines, said = shell("privacy fake.csv real.csv --holdout odd.parquet --id bird")
    found = [(line["real"], line["copy"], line["near_copy"]) for line in lines[:2]]
    assert found == [("1000", "true", "false"), ("1001", "false", "true")]
    assert "leaks real records. Exact copies: 10 of 20" in said


def test_match_refuses_the_treatment(shell):
    for name, treated in ("cases.csv", 1), ("pool.csv", 0):
        Path(name).write_text("age,treated\n" + "".join(f"{40 + row % 7},{treated}\n" for row in range(20)))
    assert "--ignore treated" in shell("match cases.csv pool.csv", status=1)[1]
    assert len(shell("match cases.csv pool.csv --ignore treated")[0]) == 20


def test_compare_ranks_as_the_library_does_and_writes_a_page(shell):
    lines, said = shell("compare all.csv --target island --metric gower,heom --folds 3 --seed 4 --report r.html")
    table = nk.read_table("all.csv")
    expected = nk.compare(table.drop("island"), table["island"], metrics=["gower", "heom"], cv=3, random_state=4)
    assert {line["metric"]: float(line["accuracy"]) for line in lines} == dict(expected.summary[:, :2].rows())
    assert expected.verdict in said
    assert "Ranking" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("neighbors nowhere.csv", "nowhere.csv: No such file"),
        ("neighbors people.csv -k 5", "-k is 5, but there are only 4 rows"),
        ("neighbors people.csv --id cod", "--id names the unknown column 'cod'. Did you mean 'code'?"),
        ("neighbors people.csv --weight age", "--weight takes a column and a number"),
        ("neighbors people.csv --nominal age --quantitative age", "two kinds"),
        ("neighbors people.csv --ordinal size=S,M", "add it to the levels, as in --ordinal size=S,M,L"),
        ("neighbors people.csv --ordinal size", "as in --ordinal size=low,medium,high"),
        ("neighbors people.csv --quantitative note", "declare the column with --nominal"),
        ("neighbors people.csv --metric gover", "Did you mean 'gower'?"),
        ("neighbors people.csv --metric manhattan --p 3", "takes no --p"),
        ("neighbors people.csv --metric hvdm", "Name it with --target"),
        ("neighbors people.csv --metric euclidean", "Use --metric gower"),
        ("neighbors stray.csv --skip-row 4 --metric hvdm --target x", "not numbers.*--metric learned"),
        ("neighbors people.csv -o people.csv", "is read by this command"),
        ("neighbors people.csv -o out.json", "can't be written as '.json'"),
        ("neighbors stray.csv", "--missing 'not known', leave the row out with --skip-row 4, or .* --nominal x"),
        ("neighbors people.csv --skip-row 2:3", "--skip-row takes a row"),
        ("neighbors odd.parquet --skip-row 3", "text file or a sheet"),
        ("neighbors empty.csv", "no rows"),
        ("neighbors - --query -", "only one of the files"),
        ("neighbors long.csv -k 100 -o out.xlsx", "2,000,000 rows"),
        ("matrix long.csv -o out.xlsx", "20,001 columns"),
        ("matrix people.csv --id size", "missing or repeated values"),
        ("predict all.csv", "--target"),
        ("predict all.csv --target species", "--query"),
        ("predict all.csv --target sex -o a.csv --explain a.csv", "already written"),
        ("cluster people.csv -k 6", "-k is 6, but people.csv has only 5 rows"),
        ("cluster people.csv -k 1-3", "starts at 2"),
        ("compare all.csv --target sex -k 0", "-k takes a whole number"),
        ("compare all.csv --target sex --report nowhere/r.html", "doesn't exist"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(shell, line, message):
    Path("stray.csv").write_text("k,x\na,1.5\nb,2.5\nc,not known\n")
    Path("empty.csv").write_text("a,b\n")
    Path("long.csv").write_text("x\n" + "1\n" * 20_000)
    before = set(Path().iterdir())
    lines, said = shell(line, status=1)
    assert re.fullmatch(f"nearkin: .*{message}.*\n", said)
    assert not lines
    assert set(Path().iterdir()) == before


def test_a_row_of_the_second_file_is_left_out_as_the_message_says(shell):
    Path("a.csv").write_text("k,x\na,1.5\nb,2.5\n")
    Path("b.csv").write_text("k,x\nc,lost\nb,2.5\n")
    assert "--skip-row 2:2," in shell("neighbors a.csv --query b.csv", status=1)[1]
    assert [line["neighbor"] for line in shell("neighbors a.csv --query b.csv --skip-row 2:2")[0]] == ["1", "0"]


def test_a_list_may_have_a_name_on_each_line(capsys):
    assert run(["neighbors", "all.csv", "--ignore", "sex\nyear"]) == 0
    assert "left out: sex, year" in capsys.readouterr().err


def test_an_empty_file_name_is_neither_skipped_nor_the_current_folder(shell):
    assert "name of the file is empty" in shell("neighbors all.csv --query=", status=1)[1]


def test_a_query_that_lacks_a_column(shell):
    nk.read_table("all.csv").rename({"island": "Island"}).write_csv("other.csv")
    _, said = shell("neighbors all.csv --query other.csv", status=1)
    assert re.search("other.csv lacks the column 'island'.*Did you mean 'Island'", said)


@pytest.mark.parametrize(
    "line", ["neighbours all.csv", "neighbors", "neighbors all.csv -k x", "neighbors all.csv --idd x"]
)
def test_a_wrong_command_line_is_one_line(shell, line):
    assert re.fullmatch("nearkin: .*\n", shell(line, status=2)[1])


@pytest.mark.parametrize("command", program.commands)
def test_help_has_an_example(capsys, command):
    assert run([command, "--help"]) == 0
    assert re.search(rf"Examples?:\n +nearkin {command} ", capsys.readouterr().out)


def test_help_loads_nothing_heavy():
    code = "import sys; from nearkin.cli import run; run(['predict', '--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert not {"numpy", "polars", "numba", "sklearn", "rich"} & set(loaded)


def test_a_terminal_gets_a_table_in_which_text_stays_text(capsys, monkeypatch):
    Path("t.csv").write_text("name,x\n[red]a[/b],1\n\x1b[2Jb,2\n" + "c,3\n" * 60)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["neighbors", "t.csv", "--id", "name", "-k", "1"]) == 0
    out, said = capsys.readouterr()
    assert re.search(r"\[red\]a\[/b\] +1 +\\x1b\[2Jb +0.500", out)
    assert "and 12 more rows" in said


def test_a_terminal_gets_both_ends_of_a_wide_table(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["matrix", "all.csv"]) == 0
    header, _, first, *_ = map(str.split, re.sub(r"\x1b\[\d*m", "", capsys.readouterr().out).splitlines())
    assert header[:3] + header[-2:] == ["row", "0", "1", "342", "343"]
    assert first[:2] == ["0", "0.000"]


def test_as_a_process_between_two_pipes():
    command = [sys.executable, "-m", "nearkin", "matrix", "-"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    with Path("all.csv").open("rb") as table, subprocess.Popen(command, stdin=table, **pipes) as process:
        assert process.stdout.readline().startswith(b"row,0,1,2,")
        process.stdout.close()  # as `head` does
        said = process.stderr.read().decode()
    assert said.startswith("standard input: 344 rows")
    assert "pipe" not in said.lower()
    assert "Traceback" not in said


def test_the_reason_for_a_skipped_distance_names_options_of_the_command(shell):
    _, said = shell("compare even.csv --target species --metric gower,euclidean --folds 2")
    assert "Skipped euclidean" in said
    assert "--metric heom" in said


def test_the_users_text_is_never_rewritten(shell):
    Path("t.csv").write_text("n_neighbors,grade\n1,another kind\n2,kinds={'a': 'nominal'}\n4,low\n4,low\n")
    assert "Did you mean 'n_neighbors'?" in shell("neighbors t.csv --ignore n_neighbor", status=1)[1]
    assert "'another kind'" in shell("neighbors t.csv --quantitative grade --skip-row 3", status=1)[1]
    assert "kinds={'a': 'nominal'}" in shell("neighbors t.csv --ordinal grade=low --skip-row 2", status=1)[1]


@pytest.mark.parametrize("error", [TypeError, ValueError, KeyError])
@pytest.mark.parametrize(
    "line",
    [
        "describe even.csv",
        "neighbors even.csv",
        "matrix even.csv",
        "impute even.csv",
        "cluster even.csv -k 2 --metric gower",
        "match odd.parquet even.csv",
        "predict even.csv --query odd.parquet --target species --metric gower",
        "compare even.csv --target species --metric gower,heom --jobs 1",
    ],
)
def test_a_programming_error_is_not_told_as_the_users_mistake(monkeypatch, line, error):
    def broken(*_, **__):
        raise error("a slip in the program")

    monkeypatch.setattr(nk.Gower, "_rule", broken)
    with pytest.raises(error, match="a slip in the program"):
        run(line.split())


def test_a_command_on_a_csv_file_loads_no_library_of_another_format():
    code = "import sys; from nearkin.cli import run; run(['neighbors', 'even.csv', '-o', 'o.csv']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert Path("o.csv").exists()
    assert not {"pandas", "pyarrow", "openpyxl", "python_calamine", "pyreadstat", "dask"} & set(loaded)


def test_match_names_a_column_that_differs_in_letter_case(shell):
    pl.read_csv("even.csv").rename(str.upper).write_csv("upper.csv")
    assert "Did you mean 'SPECIES'?" in shell("match odd.parquet upper.csv", status=1)[1]


def test_centres_keep_the_zone_of_times(shell):
    Path("t.csv").write_text("x,at\n1,2024-01-31T00:30+02:00\n1,2024-01-31T02:30+02:00\n")
    shell("cluster t.csv -k 1 --metric gower --centers c.csv")
    assert nk.read_table("c.csv")["at"][0].isoformat() == "2024-01-31T01:30:00+02:00"


def test_predict_gives_intervals_and_scores_beside_a_baseline(shell):
    nk.datasets.load_penguins().gather_every(2, 1).write_csv("other.csv")
    rows, said = shell("predict even.csv --query other.csv --target body_mass_g --coverage 0.9 --explain why.csv")
    known = [row for row in rows if row["body_mass_g"]]
    truth, predicted, low, high = (
        np.array([float(r[n]) for r in known]) for n in ("body_mass_g", "predicted", "low", "high")
    )
    assert f"R²: {1 - np.square(truth - predicted).mean() / truth.var():.3f} (always the mean: " in said
    assert f"hold the truth in {np.mean((low <= truth) & (truth <= high)):.1%}" in said
    why = pl.read_csv("why.csv").filter(query=0)
    assert (why["share"] * why["adjusted"]).sum() == pytest.approx(float(rows[0]["predicted"]))


def test_predict_gives_sets_and_takes_weights(shell):
    line = "predict even.csv --query odd.parquet --target island --probabilities --coverage 0.9"
    rows, said = shell(line)
    assert all(row["predicted"] in row["possible"].split("; ") for row in rows)
    assert any(";" in row["possible"] for row in rows)
    loss = -np.mean([np.log(float(row[f"probability_{row['island']}"])) for row in rows])
    assert f"Log loss: {loss:.3f} (always" in said
    assert "always the commonest class" in said
    assert "Dream" not in {row["predicted"] for row in shell(line + " --class-weight Dream=0 --sample-weight year")[0]}
    assert "The classes are" in shell(line + " --class-weight Dreem=2", 1)[1]
    assert "AUC: " in shell("predict all.csv --query odd.parquet --target sex --no-adjust")[1]


def test_impute_checks_itself_and_draws(shell):
    rows, said = shell("impute all.csv --columns sex,body_mass_g --indicators")
    assert re.search(r"sex: share wrong \d+% against \d+%, on 34 cells", said)
    assert [row["missingindicator_sex"] for row in rows].count("true") == 11
    assert not rows[3]["bill_depth_mm"]
    rows, _ = shell("impute all.csv --draws 3")
    assert [row["draw"] for row in rows] == [draw for draw in "123" for _ in range(344)]
    assert len({row["body_mass_g"] for row in rows[3::344]} - {""}) > 1


def test_predict_gives_the_same_in_blocks(shell, monkeypatch):
    line = "predict even.csv --query all.csv --target species --coverage 0.9"
    whole = shell(line)
    monkeypatch.setattr("nearkin.cli.predictions._OUTCOMES_AT_ONCE", 300)
    assert shell(line) == whole
