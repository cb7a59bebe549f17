import datetime as dt
import gzip
import io
import random
import unicodedata

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearkin as nk
from nearkin.files import Settings, content, read_alike
from nearkin.files.columns import read_columns
from nearkin.files.plain import read_plain

CLEAN = """\
name,zip,age,income,member,joined
Zoë,01234,34,52000.5,true,2024-01-15
"Lee, J",10115,,1250.25,false,2023-11-02
José,02134,28,-310.75,true,2022-07-30
"""
TABLE = pl.DataFrame(
    {
        "name": ["Zoë", "Lee, J", "José"],
        "zip": ["01234", "10115", "02134"],
        "age": [34, None, 28],
        "income": [52000.5, 1250.25, -310.75],
        "member": [True, False, True],
        "joined": [dt.date(2024, 1, 15), dt.date(2023, 11, 2), dt.date(2022, 7, 30)],
    }
)
GERMAN = """\
name;zip;age;income;member;joined
Zoë;01234;34;52.000,5;WAHR;15.01.2024
Lee, J;10115;;1.250,25;FALSCH;02.11.2023
José;02134;28;-310,75;WAHR;30.07.2022
"""


def table(data, **options):
    return nk.read_table(io.BytesIO(data.encode() if isinstance(data, str) else data), **options)


def column(*cells, separator="\t", **options):
    lines = [f"k{separator}x", *(f'r{separator}"{cell}"' for cell in cells)]
    return table("\n".join(lines), **options)["x"].to_list()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SILENT = {
    "clean": CLEAN,
    "german": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "bars": GERMAN.replace(";", "|"),
    "separator line": "sep=;\n" + GERMAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n") + ",,,,,\n",
    "spaces": CLEAN.replace(",", " , ").replace('"Lee ,  J" ', '"Lee, J"'),
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "separator at the end of data": CLEAN.replace("\n", ",\n").replace("joined,", "joined"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook": workbook(data=[TABLE.columns, *TABLE.rows()]),
    "workbook with margins": workbook(data=[[], *([None, *row] for row in [TABLE.columns, *TABLE.rows()])]),
}
NOTED = {
    "Western European": CLEAN.encode("cp1252"),
    "from row 3, below 'Members": "Members, by year\n\n" + GERMAN,
    "from row 4, below 'Exported": "Exported:,2024-05-01\nBy:,Ann\n\n" + CLEAN,
    "from row 2, below 'Person": "Person,,,Account,,\n" + CLEAN,
    "from row 2, below '```": f"```csv\n{CLEAN}```\n",
    "only units": CLEAN.replace("joined\n", "joined\n,,(years),$,,\n"),
    "totals of .*, in row 5": CLEAN + "Total,,62,52940,,\n",
    "notes below the table": CLEAN + "\nSource: our own records\n",
    "sheet 'data'": workbook(notes=[["About this file"]], data=[TABLE.columns, *TABLE.rows()]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SILENT)
def test_a_file_as_people_save_it_gives_the_clean_table(form, tmp_path):
    data = SILENT[form]
    (tmp_path / "table").write_bytes(data.encode() if isinstance(data, str) else data)
    assert_frame_equal(nk.read_table(tmp_path / "table"), TABLE)
    assert_frame_equal(table(data), TABLE)


@pytest.mark.parametrize("note", NOTED)
def test_what_is_guessed_or_left_out_is_told(note):
    with pytest.warns(nk.NearkinWarning, match=note):
        assert_frame_equal(table(NOTED[note]), TABLE)


def test_paths_folders_and_libraries(tmp_path):
    folder = tmp_path / "my [files]"
    folder.mkdir()
    TABLE[:2].write_parquet(folder / "a.parquet")
    TABLE[2:].write_parquet(folder / "b.parquet")
    (folder / "table.CSV").write_text(CLEAN, encoding="utf-8")
    assert_frame_equal(nk.read_table(folder), TABLE)
    assert_frame_equal(nk.read_table(str(folder / "a.parquet")), TABLE[:2])
    assert_frame_equal(nk.read_table(io.StringIO(CLEAN)), TABLE)
    assert nk.read_table(folder / "table.CSV", library="pandas")["zip"].tolist() == TABLE["zip"].to_list()
    assert nk.read_table(folder / "table.CSV", library="pyarrow")["age"].to_pylist() == [34, None, 28]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "0,5"], [1234.5, 0.5]),
        (["1\u202f234,5", "1 000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["−3", "(4)", "5-", "+6", " 7 ", "８"], [-3, -4, -5, 6, 7, 8]),
        (["$1,200.50", "-$3", "($4.00)", "5"], [1200.5, -3, -4, 5]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12%", "3.5 %"], [12, 3.5]),
        (["70 kg", "81.5 kg"], [70, 81.5]),
        (["1,5E-3", "2"], [0.0015, 2]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["1.5", "NA", "n/a", "None", "-", ".", "?", "#DIV/0!", "nan", " "], [1.5, *[None] * 9]),
        (["0.5", "NaN"], [0.5, None]),
        (["Yes", "no", "Y", "N/A"], [True, False, True, None]),
        (["T", "F"], [True, False]),
        ([*range(60), "05"], [*range(60), 5]),
        (["08", "1.234,5", "2,5"], [8, 1234.5, 2.5]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
    ],
)
def test_spellings_of_numbers_truths_and_gaps(cells, expected):
    assert column(*cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["12"] * 300 + ["007"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["F", "F"],
        ["F", "N"],
        ["None", "Mild", "-"],
        ["1A", "2B", "3C"],
        ["1.2.3", "1.10.2"],
        ["10-19", "20-29"],
        ["May", "June"],
    ],
    ids=lambda cells: cells[-1],
)
def test_codes_and_categories_stay_text(cells):
    assert column(*cells) == cells


DAYS = [dt.date(2024, 1, 31), dt.date(2023, 9, 2)]
MOMENTS = [dt.datetime(2024, 1, 31, 14, 5), dt.datetime(2023, 9, 2)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["31/01/2024", "02/09/2023"], DAYS),
        (["1/31/24", "9/2/23"], DAYS),
        (["31.01.24", "02.09.23"], DAYS),
        (["2024/01/31", "2023-9-2"], DAYS),
        (["31-Jan-24", "2 September 2023"], DAYS),
        (["Jan 31st, 2024", "Sept. 2, 2023"], DAYS),
        (["2024-01", "Sep 2023"], [dt.date(2024, 1, 1), dt.date(2023, 9, 1)]),
        (["2024-01-31 14:05:00", "2023-09-02 00:00:00"], MOMENTS),
        (["2024-01-31T14:05", "2023-09-02"], MOMENTS),
        (["1/31/2024 2:05 PM", "9/2/2023 12:00 AM"], MOMENTS),
        (["2024-01-31T10:35:00-03:30", "2023-09-02T00:00:00.000Z"], [at.replace(tzinfo=dt.UTC) for at in MOMENTS]),
        (["9:30", "2:05:10 pm", "NA"], [dt.time(9, 30), dt.time(14, 5, 10), None]),
    ],
)
def test_spellings_of_dates(cells, expected):
    assert column(*cells) == expected


@pytest.mark.parametrize(
    ("cells", "message", "option", "expected"),
    [
        (["01/02/2024"], "'x'.* row 2 .*dates='dmy'.*dates='mdy'", {"dates": "mdy"}, [dt.date(2024, 1, 2)]),
        (["1,234", "5"], "'x'.* is 1234.* with decimal='.', and 1.234 with", {"decimal": ","}, [1.234, 5]),
        (["5", "1.234"], "'x'.*'1.234' in row 3", {"decimal": ","}, [5, 1234]),
        (["1.5", "2", "lost"], r"'x'.*'lost' in row 4.*missing=\['lost'\]", {"missing": "lost"}, [1.5, 2, None]),
        (["1", "2", "3a"], r"text=\['x'\]", {"text": ["x"]}, ["1", "2", "3a"]),
        (["kg", "1", "2"], r"skip_rows=\[2\]", {"skip_rows": [2]}, [1, 2]),
        (["$1", "$2", "€3"], "'€3'", {"missing": ["€3"]}, [1, 2, None]),
        (["2024-01-31", "2023-09-02", "2023-02-30"], "dates, but has '2023-02-30'", {"skip_rows": [4]}, DAYS),
    ],
)
def test_an_ambiguous_column_is_named_with_the_option_that_settles_it(cells, message, option, expected):
    with pytest.raises(ValueError, match=message):
        column(*cells)
    assert column(*cells, **option) == expected


def test_a_stray_word_far_down_is_found():
    with pytest.raises(ValueError, match="'pending' in row 30002"):
        column(*range(30_000), "pending")


def test_rare_numbers_among_one_word_are_found():
    cells = ["ND"] * 5000
    cells[1:6] = "0.5", "1.25", "2.5", "3.75", "7.5"
    with pytest.raises(ValueError, match="holds numbers, but has 'ND'"):
        column(*cells)


def test_other_columns_settle_an_ambiguous_one():
    found = table("a;b;c;d\n1.234;0,5;01/02/2024;31/12/2023\n")
    assert found.row(0) == (1234, 0.5, dt.date(2024, 2, 1), dt.date(2023, 12, 31))
    assert table('a,b\n1.234,"1,234"\n').row(0) == (1.234, 1234)


def test_words_as_common_as_the_numbers_make_categories():
    with pytest.warns(nk.NearkinWarning, match="'5more'"):
        assert column(*["2", "3", "4", "5more"] * 3)[:4] == ["2", "3", "4", "5more"]


def test_na_among_country_codes_is_a_code_unless_it_is_a_gap_elsewhere():
    with pytest.warns(nk.NearkinWarning, match="two letters"):
        assert column("DE", "NA") == ["DE", "NA"]
    assert table("x,y\nDE,NA\nNA,1\n")["x"].to_list() == ["DE", None]
    assert column("what", "?", keep=["?"]) == ["what", "?"]
    assert column("-999", "3", missing=[-999]) == [None, 3]


def test_a_number_that_stands_for_a_gap_is_found_in_any_spelling_and_format():
    assert column("-999.0", "3.5", missing=["-999"]) == [None, 3.5]
    file = io.BytesIO()
    pl.DataFrame({"n": [-999, 3], "c": ["a", "lost"]}).write_parquet(file)
    assert table(file.getvalue(), missing=["-999", "lost"]).rows() == [(None, "a"), (3, None)]


def test_the_quick_way_to_read_a_column_agrees_with_the_thorough_one():
    rng = random.Random(0)
    pools = [
        ["1", "-20", "0", "300"],
        ["1.5", "-0.25", "3", "1e-3", "1.234"],
        ["1,5", "-0,25", "3", "1,234"],
        ["2024-01-31", "1999-12-01"],
        ["2024-01-31T10:00:00Z", "1999-12-01T00:00:00.5Z"],
    ]
    oddities = [
        "none",
        "NA",
        None,
        "",
        " 7 ",
        "007",
        "-",
        "nan",
        "1.234,5",
        "word",
        "24-01-31",
        "y",
        " red",
        "2.5",
        "2,5",
    ]
    settings, compared = Settings(), 0
    for _ in range(150):
        cells = rng.choices(rng.choice(pools), k=300)
        cells[rng.randrange(300)] = rng.choice(oddities)
        texts = pl.Series("x", cells)
        if quick := read_plain(texts, settings):
            ((convention, values),) = quick.values.items()
            thorough = read_columns([texts], settings)["x"]
            assert (quick.holds, thorough.strays) == (thorough.holds, [])
            assert values.to_list() == thorough.values.get(convention, next(iter(thorough.values.values()))).to_list()
            compared += 1
    assert compared > 30


def test_the_penguins_have_the_same_gaps_in_each_library():
    penguins = nk.datasets.load_penguins()
    assert penguins.null_count().row(0) == (0, 0, 2, 2, 2, 2, 11, 0)
    assert_frame_equal(pl.from_arrow(nk.datasets.load_penguins("pyarrow")), penguins)
    assert tuple(nk.datasets.load_penguins("pandas").isna().sum()) == penguins.null_count().row(0)


def test_headers():
    assert table(",a,b\nr1,x,y\n").columns == ["Unnamed: 0", "a", "b"]
    assert table('"a" "b"\n"1" 5 6\n', separator=" ").to_dicts() == [{"Unnamed: 0": 1, "a": 5, "b": 6}]
    assert table("country,2019,2020\nPeru,1,2\n").columns == ["country", "2019", "2020"]
    assert table("a,b,\n1,2,\n3,4,x\n").columns == ["a", "b", "Unnamed: 2"]
    assert table("x\n1\n2\n")["x"].to_list() == [1, 2]
    assert table("5.1,3.5,a\n4.9,3,b\n", header=0)["column_1"].to_list() == [5.1, 4.9]


def test_a_row_that_is_left_out_may_be_anything():
    assert table("made by,Ann\na,b\n1,2\nx,y,z\n3,4\n", skip_rows=[1, 4]).to_dicts() == [
        {"a": 1, "b": 2},
        {"a": 3, "b": 4},
    ]


def test_loose_quotes_and_short_rows():
    assert table('size,n\n5" pipe,1\n6" pipe\n').rows() == [('5" pipe', 1), ('6" pipe', None)]
    assert table('a,b\n"two\nlines","say ""hi"""\n').row(0) == ("two\nlines", 'say "hi"')


@pytest.mark.filterwarnings("ignore:.*Western European")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["a", "é", "€", "°±§¶¤", "coding: cp1252 ü"])
def test_no_text_leads_to_a_wrong_encoding(name, encoding):
    assert table(f"{name},b\n×½ß,ÿþ\n".encode(encoding)).to_dicts() == [{name: "×½ß", "b": "ÿþ"}]


def test_other_separators_inside_cells():
    assert table("a,b\nx;y,p|q\nx;z,r|s\n").row(0) == ("x;y", "p|q")
    assert table("a;b, c\nx;1,5\ny;2,5\n").to_dicts()[0] == {"a": "x", "b, c": 1.5}
    assert table('a,b\n"x;\n;y",1\n"x;\n;z",2\n').row(0) == ("x;\n;y", 1)


def test_a_named_encoding():
    assert table("город,n\nМосква,1\n".encode("cp1251"), encoding="cp1251").row(0, named=True) == {
        "город": "Москва",
        "n": 1,
    }


def test_a_sheet_keeps_all_digits_and_its_numbers_have_points():
    data = workbook(a=[["x"]], b=[["x", "y", "z"], [1e-12, 1.234, "0,5"], [1 / 3, 2.345, "1,5"], ["?", 7, "2"]])
    expected = [(1e-12, 1.234, 0.5), (pytest.approx(1 / 3, rel=1e-15), 2.345, 1.5), (None, 7, 2)]
    assert table(data, sheet="b").rows() == table(data, sheet=2).rows() == expected


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("", {}, "is empty"),
        ("^a$,b\n1,2\n", {}, "takes for patterns"),
        ('[{"a": 1, "b": "x"},\n {"a": 2, "b": "y"}]', {}, "quotation mark"),
        ("5.1,3.5,a\n4.9,3,b\n", {}, "looks like data.*header=0"),
        ("a,b\n1,2\n3,x,y\n", {}, "Row 3 .* more cells than the header's 2"),
        ('a,b\n1,"open\n2,3\n', {}, "Row 2 .* quotation mark"),
        ("a,b\nx,1\ny,2\nTotal,7\n", {}, "no sum of the rows above"),
        ("k,d\na,31/01/2024\nb,01/31/2024\nc,01/02/2024\n", {}, "dates in two ways"),
        (CLEAN.encode("utf-16-le"), {}, "encoding="),
        (CLEAN, {"encoding": "klingon"}, "can't be read as 'klingon'"),
        (CLEAN, {"text": ["zipp"]}, "Did you mean 'zip'"),
        ("\n" + CLEAN, {"header": 1}, "Row 1 .* is empty"),
        (CLEAN, {"skip_rows": [5]}, "no row 5"),
        (CLEAN, {"header": 9}, "only 4 rows"),
        (SILENT["workbook"], {"sheet": "date"}, "Did you mean 'data'"),
        (SILENT["workbook"][:900], {}, "damaged"),
        (SILENT["gzip"][:40], {}, "damaged"),
        (b"PAR1\x15 and no more", {}, "as Parquet"),
        ("a," * 100_001, {}, "the limit is 100,000"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        table(data, **options)


def test_a_file_past_the_limit_is_refused_even_if_it_is_packed(monkeypatch):
    monkeypatch.setattr(content, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="larger than the limit"):
        table(gzip.compress(b"a\n" * 1000))


def alike(*files):
    sources = [io.BytesIO(file.encode() if isinstance(file, str) else file) for file in files]
    return [document.values for document in read_alike(sources, [Settings()] * len(files))]


def test_two_files_are_read_alike():
    first, second = alike(
        "code,x,day,note,n\nA1,1.5,31/01/2024,hi,\nB2,2,01/02/2024,ho,\n007,3,02/02/2024,hi,\n",
        "code;x;day;note;n\n12;2,5;03/04/2024;;4\n",
    )
    assert first.schema == second.schema
    assert second.row(0) == ("12", 2.5, dt.date(2024, 4, 3), None, 4)
    with pytest.warns(nk.NearkinWarning, match="read as categories"):
        assert alike("code\nA1\nB2\n12\n", "code\n" + "\n".join(map(str, range(50))))[1]["code"][12] == "12"
    with pytest.raises(ValueError, match="'lost' in row 2"):
        alike("k,x\na,1.5\nb,2.5\n", "k,x\nc,lost\n")


def test_text_follows_the_types_of_a_parquet_file():
    file = io.BytesIO()
    pl.DataFrame({"code": ["12", "13"], "x": [1.234, 2.0], "l": [[1], [2]]}).write_parquet(file)
    first, second = alike(file.getvalue(), "code;x\n12;0,5\n")
    assert first.row(0) == ("12", 1.234, [1])
    assert second.row(0) == ("12", 0.5)


def test_clean_files_are_read_as_polars_reads_them(shared_data):
    for name in ("adult", "credit_data", "penguins"):
        path = shared_data / "mixed" / f"{name}.csv"
        ours, theirs = nk.read_table(path), pl.read_csv(path, infer_schema_length=None)
        truths = [column.name for column in ours if column.dtype == pl.Boolean]
        assert_frame_equal(ours.drop(truths), theirs.drop(truths))
