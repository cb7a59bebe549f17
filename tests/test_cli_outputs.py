"""Where the commands write, and what they leave behind."""

import datetime as dt
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import nearkin as nk
from nearkin.cli import run

NEARKIN = [sys.executable, "-m", "nearkin"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's devices, signals and limits")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    penguins = nk.datasets.load_penguins()
    penguins.write_csv("t.csv")
    Path("rows/deep").mkdir(parents=True)
    penguins[:200].write_parquet("rows/part.0.parquet")
    penguins[200:].write_parquet("elsewhere.parquet")
    Path("rows/deep/part.1.parquet").symlink_to(tmp_path / "elsewhere.parquet")
    Path("soft.csv").symlink_to("t.csv")
    Path("hard.csv").hardlink_to("t.csv")
    Path("alias").symlink_to("rows")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "command",
    [
        "describe {} -o",
        "neighbors {} -o",
        "neighbors other.csv --query {} -o",
        "matrix {} -o",
        "predict {} --target sex --explain",
        "impute {} -o",
        "cluster {} -k 2 --profiles",
        "cluster {} -k 2 --centers",
        "cluster {} -k 2 --report",
        "match other.csv {} --balance",
        "match {} other.csv --pool-weights",
        "compare {} --target sex --report",
    ],
)
def test_no_output_changes_an_input(command, capsys):
    before = contents()
    for source, output in [
        ("t.csv", "rows/../t.csv"),
        ("t.csv", "soft.csv"),
        ("soft.csv", "hard.csv"),
        ("rows", "rows/part.0.parquet"),
        ("rows", "elsewhere.parquet"),
        ("alias", "rows/deep/new.parquet"),
    ]:
        assert run([*command.format(source).split(), output]) == 1
        assert "is read by this command" in capsys.readouterr().err
    assert contents() == before


def test_two_outputs_are_not_one_file(capsys):
    assert run(["cluster", "rows", "-k", "2", "-o", "t.csv", "--centers", "hard.csv"]) == 1
    assert "hard.csv is already written" in capsys.readouterr().err


def test_a_folder_that_is_read_takes_files_that_are_no_parts():
    assert run(["describe", "rows", "-o", "rows/columns.csv"]) == 0
    assert len(nk.read_table("rows")) == 344


def in_shell(line, **options):
    line = line.replace("nearkin", subprocess.list2cmdline(NEARKIN))
    return subprocess.run(line, shell=True, capture_output=True, text=True, check=False, **options)


@on_linux
@pytest.mark.parametrize("line", ["nearkin describe - -o soft.csv < t.csv", "nearkin describe t.csv >> hard.csv"])
def test_an_input_is_known_behind_a_redirection(line):
    before, done = contents(), in_shell(line)
    assert (done.returncode, contents()) == (1, before)
    assert "is read by this command" in done.stderr


@on_linux
@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/3 3>&1 >&2"])
@pytest.mark.parametrize(("redirection", "kept"), [(">>", ["old"]), (">", [])])
def test_an_open_log_is_continued(output, redirection, kept):
    Path("log").write_text("old\n")
    in_shell(f"(echo start; nearkin describe t.csv -o {output}; echo end) {redirection} log")
    lines = [line.split(",")[0] for line in Path("log").read_text().splitlines()]
    assert lines == [*kept, "start", "column", *nk.read_table("t.csv").columns, "end"]


@on_linux
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_full_disk_is_told_in_a_line(ending):
    Path(f"full.{ending}").symlink_to("/dev/full")
    before = contents()
    for line in f"nearkin describe t.csv -o full.{ending}", f"ulimit -f 0; nearkin describe t.csv -o new.{ending}":
        done = in_shell(line)
        assert (done.returncode, contents()) == (1, before)
        assert done.stderr.splitlines()[-1].startswith("nearkin: ")
        assert "Traceback" not in done.stderr


@on_linux
@pytest.mark.parametrize(("name", "ending"), [("SIGHUP", "xlsx"), ("SIGTERM", "csv")])
def test_a_signal_leaves_no_draft(name, ending):
    nk.datasets.make_mixed(8000, random_state=0)[0].write_csv("long.csv")
    before, number = contents(), signal.Signals[name]
    default = signal.signal(number, signal.SIG_DFL)  # which the command inherits
    with subprocess.Popen(
        [*NEARKIN, "matrix", "long.csv", "-o", f"out.{ending}"], stderr=subprocess.DEVNULL
    ) as process:
        signal.signal(number, default)
        while process.poll() is None and not any(contents()[path] for path in contents().keys() - before.keys()):
            time.sleep(0.02)
        process.send_signal(number)
    assert (process.returncode, contents()) == (128 + number, before)


def test_a_file_that_cannot_be_replaced_is_filled(monkeypatch):
    def as_for_a_mounted_file(*_):
        raise OSError(16, "Device or resource busy")

    monkeypatch.setattr(os, "rename", as_for_a_mounted_file)
    Path("out.csv").write_text("old")
    before = contents()
    assert run(["describe", "t.csv", "-o", "out.csv"]) == 0
    assert Path("out.csv").read_text().startswith("column,")
    assert contents().keys() == before.keys()


@pytest.mark.parametrize("zone", ["+02:00", "-0500", "Z", "+05:30"])
def test_times_keep_their_instant_and_zone(zone):
    given = f"2024-01-31T00:30{zone}"
    Path("z.csv").write_text(f"at,mixed,x\n{given},{given},1\n,2024-07-01T09:00+01:00,2\n")
    right = dt.datetime.fromisoformat(given)
    for ending in "parquet", "xlsx", "csv":
        assert run(["impute", "z.csv", "-o", f"out.{ending}"]) == 0
    stored = pl.read_parquet("out.parquet")
    assert stored["at"].dtype.is_temporal()
    sheet = list(openpyxl.load_workbook("out.xlsx").active.values)[1:]
    for rows in stored.rows(), sheet, pl.read_csv("out.csv").rows():
        kept, filled = (dt.datetime.fromisoformat(str(row[0])) for row in rows)
        assert (kept, kept.utcoffset(), filled) == (right, right.utcoffset(), right)
        assert [row[1] for row in rows] == [given, "2024-07-01T09:00+01:00"]


def test_formulas_are_guarded_in_every_output_and_told_once(capsysbinary):
    Path("f.csv").write_text("=x,note\n1,=1+1\n2,=1+1\n8,@a\n9,@a\n")
    assert run(["cluster", "f.csv", "-k", "2", "--centers", "c.tsv", "--profiles", "p.csv"]) == 0
    out, said = (stream.decode() for stream in capsysbinary.readouterr())
    assert out.startswith("'=x,note,cluster\n1,'=1+1,")
    assert said.count("apostrophe") == 1
    assert sorted(pl.read_csv("c.tsv", separator="\t")["note"]) == ["'=1+1", "'@a"]
    assert set(pl.read_csv("p.csv")["column"]) == {"'=x", "note"}
