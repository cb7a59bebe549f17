import datetime as dt
import random
import stat

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearkin as nk
from nearkin.files import Settings, check_output, check_places, read_alike, write_table

TABLE = pl.DataFrame(
    {
        "code": ["007", "a,b"],
        "x": [0.1, None],
        "n": [1, 2],
        "yes": [True, False],
        "day": [dt.date(2024, 1, 31), dt.date(1850, 1, 1)],
        "at": [dt.datetime(2024, 1, 31, 14, 5), None],
    }
)


@pytest.mark.parametrize("ending", ["csv", "TSV", "parquet", "xlsx"])
def test_blocks_are_written_as_one_table(tmp_path, ending):
    path = tmp_path / f"out.{ending}"
    write_table([TABLE[:1], TABLE[1:]], path)
    assert_frame_equal(nk.read_table(path), TABLE)
    assert list(tmp_path.iterdir()) == [path]


def test_a_long_parquet_table_waits_on_disk(tmp_path, monkeypatch):
    block = TABLE.with_columns(kind=pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"]))).sample(
        10**5, with_replacement=True
    )

    monkeypatch.setattr("nearkin.files.write._BYTES_HELD", 2.5 * block.with_columns(n=0).estimated_size())

    def blocks():
        yield from (block.with_columns(n=number) for number in range(7))
        assert len(list(tmp_path.glob("*/*"))) == 5

    write_table(blocks(), path := tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(path), pl.concat(block.with_columns(n=number) for number in range(7)))
    assert list(tmp_path.iterdir()) == [path]


def test_text_stays_text_in_a_sheet(tmp_path):
    texts = ["=1+1", "{=SUM(A1)}", "+1", "@x", "https://example.org", "12", "<r><t>x</t></r>", " spaced "]
    write_table([pl.DataFrame({"=A1": texts, "long": 2**60})], tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["=A1", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"]} == {("s", None)}
    assert sheet["B2"].value == str(2**60)


FORMULAS = [
    "=1+1",
    "+A1",
    "-2+3",
    "-SUM(A1)",
    "@x",
    "\t=1",
    "\r=1",
    " =1",
    "\uff1d1",
    "'=1",
    "''-x",
    "+1+cmd|' /C a'!A0",
]
HARMLESS = ["-5", "+1.5e-3", "-1.200,50 €", "-$5", "-12%", "-", "+/-", "+1 (555) 123-4567", "'-5", "'tis", "a=1"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(FORMULAS + HARMLESS)])
@pytest.mark.parametrize(("ending", "separator"), [("csv", ","), ("tsv", "\t")])
def test_text_that_a_spreadsheet_would_run_gets_an_apostrophe(tmp_path, ending, separator, dtype):
    table = pl.DataFrame({"=A1": pl.Series([*FORMULAS, *HARMLESS, None], dtype=dtype), "-1": -1.5})
    with pytest.warns(nk.NearkinWarning, match="apostrophe"):
        write_table([table[:3], table[3:]], path := tmp_path / f"out.{ending}")
    written = pl.read_csv(path, separator=separator)
    assert written.columns == ["'=A1", "-1"]
    assert written.rows() == [(text, -1.5) for text in [*("'" + text for text in FORMULAS), *HARMLESS, None]]


@pytest.mark.filterwarnings("ignore:Text that a spreadsheet")
def test_guarded_text_is_read_back_exactly(tmp_path):
    rng = random.Random(0)
    texts = FORMULAS + HARMLESS + ["".join(rng.choices("''=+-@ 1a(", k=rng.randint(1, 5))) for _ in range(3000)]
    table = pl.DataFrame({"=a": texts, "'=a": "x", "n": 1})
    write_table([table], tmp_path / "out.csv")
    cells = read_alike([tmp_path / "out.csv"], [Settings(text=["=a"])])[0].cells
    assert cells.columns == table.columns
    assert [text for text in cells["=a"] if text and text.strip()] == [text for text in texts if text.strip()]
    assert nk.read_table(tmp_path / "out.csv")["=a"][0] == "=1+1"


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, ending):
    def blocks():
        yield TABLE
        raise KeyboardInterrupt

    path = tmp_path / f"out.{ending}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(blocks(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    path, link = tmp_path / "private.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    write_table([TABLE], link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_text().startswith("code,")


def test_a_text_too_long_for_a_cell_is_not_cut(tmp_path):
    with pytest.raises(ValueError, match="40,000 characters"):
        write_table([pl.DataFrame({"x": ["a" * 40_000]})], tmp_path / "out.xlsx")


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("out.xlsx", (1_048_576, 1), "a sheet holds"),
        ("out.xlsx", (1, 16_385), "a sheet holds"),
        ("out.xls", (1, 1), "Did you mean '.xlsx'"),
        ("nowhere/out.csv", (1, 1), "doesn't exist"),
        ("", (1, 1), "is a folder"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused(tmp_path, name, size, message):
    with pytest.raises(ValueError, match=message):
        check_places([], [tmp_path / name]) or check_output(tmp_path / name, *size)
