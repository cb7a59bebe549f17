"""Files in the shapes that survey tools and statistics packages write. All values are made up."""

import datetime as dt
import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from test_files_reading import alike, column, table, workbook

import nearkin as nk
from nearkin.cli import run

pytestmark = pytest.mark.filterwarnings("error::nearkin.NearkinWarning")

QUALTRICS = """\
StartDate,Progress,Duration (in seconds),Finished,ResponseId,Q1,Q2,Q3
Start Date,Progress,Duration (in seconds),Finished,Response ID,"How old are you?
In years",Which sports do you do?,Any remarks?
"{""ImportId"":""startDate"",""timeZone"":""America/Denver""}","{""ImportId"":""progress""}",\
"{""ImportId"":""duration""}","{""ImportId"":""finished""}","{""ImportId"":""_recordId""}",\
"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}","{""ImportId"":""QID3_TEXT""}"
2024-03-01 10:15:00,100,312,True,R_1aB,34,"1,2",Fine
2024-03-01 11:02:41,60,95,False,R_2cD,51,3,
2024-03-02 09:30:12,100,428,True,R_3eF,,"2,5","Too long, sorry"
"""
SURVEYMONKEY = """\
Respondent ID,Do you cook?,Rank these,,,Which pets?,,Your age
,Response,Soup,Rice,Pie,Cat,Dog,Open-Ended Response
9001,Yes,1,2,3,Cat,,34
9002,No,3,1,2,Cat,Dog,51
9003,Yes,2,3,1,,Dog,28
"""
REDCAP = """\
\ufeff"Record ID","Date of birth","Symptoms (choice=Cough)","Complete?","Weight (kg)","Complete?"
1,1961-04-02,Checked,Complete,71.5,Incomplete
2,1984-11-23,Unchecked,Complete,,Unverified
"""
SAS = """\
SUBJID,BRTHDT,VISITDTM,SBP,ARM
007,20DEC69,01MAR2021:10:15:00,121.5,Placebo
012,15JAN70,02MAR21:08:00:30,.,Active
019,03MAR31,15APR2021:23:59:59,.A,
023,25JUN01,.,135,Active
"""


def told(data, message, **options):
    """Read a file that gives one warning."""
    with pytest.warns(nk.NearkinWarning, match=message) as notes:
        found = table(data, **options)
    assert len(notes) == 1
    return found


@pytest.mark.parametrize("form", ["csv", "tsv", "xlsx"])
def test_qualtrics(form):
    cells = pl.read_csv(QUALTRICS.encode(), has_header=False)
    data = {
        "csv": QUALTRICS,
        "tsv": cells.write_csv(separator="\t", include_header=False).encode("utf-16"),
        "xlsx": workbook(data=[row for at, row in enumerate(cells.rows()) if at != 2]),  # which has no codes
    }[form]
    with pytest.warns(nk.NearkinWarning) as notes:
        found = table(data)
    assert ["header" in str(notes[0].message), "several answers" in str(notes[1].message), len(notes)] == [1, 1, 2]
    assert found.columns == list(cells.row(0))
    assert found.row(0) == (dt.datetime(2024, 3, 1, 10, 15), 100, 312, True, "R_1aB", 34, "1,2", "Fine")
    assert found["Q2"].to_list() == ["1,2", "3", "2,5"]


@pytest.mark.parametrize("options", [{}, {"header": 1}])
def test_surveymonkey(options):
    found = told(SURVEYMONKEY, "goes on to row 2", **options)
    ranks, pets = ["Rank these: Soup", "Rank these: Rice", "Rank these: Pie"], ["Which pets?: Cat", "Which pets?: Dog"]
    assert found.columns == ["Respondent ID", "Do you cook?", *ranks, *pets, "Your age"]
    assert found.row(0) == (9001, True, 1, 2, 3, "Cat", None, 34)


def test_a_survey_of_little_but_a_matrix():
    found = told("Who,Rank these,,,,\n,Soup,Rice,Pie,Fish,Cake\na,1,2,3,4,5\nb,5,4,3,2,1\n", "goes on to row 2")
    assert (found.shape, found.columns[-1]) == ((2, 6), "Rank these: Cake")


def test_redcap():
    found = told(REDCAP, r"repeats column names: 'Complete\?'")
    assert found.columns[3:] == ["Complete?", "Weight (kg)", "Complete?_2"]
    assert found.row(1) == (2, dt.date(1984, 11, 23), False, "Complete", None, "Unverified")
    assert told("a,a,a_2,a\nw,x,y,z\n", "repeats").columns == ["a", "a_3", "a_2", "a_4"]


def test_sas():
    assert table(SAS).rows() == [
        ("007", dt.date(1969, 12, 20), dt.datetime(2021, 3, 1, 10, 15), 121.5, "Placebo"),
        ("012", dt.date(1970, 1, 15), dt.datetime(2021, 3, 2, 8, 0, 30), None, "Active"),
        ("019", dt.date(1931, 3, 3), dt.datetime(2021, 4, 15, 23, 59, 59), None, None),
        ("023", dt.date(2001, 6, 25), None, 135, "Active"),
    ]


def test_whole_numbers_under_a_blank_header_are_quantities():
    rows = "".join(f"{'NSE'[i % 3]},{'ab'[i % 2]},{'pq'[i % 2]},{1 + i % 5},{1 + i % 4}\n" for i in range(30))
    assert nk.Gower().fit(table("Region,Town,Job,Rank,\n" + rows)).kinds_["Unnamed: 4"] == "quantitative"


def test_several_answers_are_told_from_decimal_commas():
    assert column("1,2,5", "3", "2,4") == ["1,2,5", "3", "2,4"]
    assert told('bmi,x\n19.5,"3,1"\n20,2\n', "several answers")["x"].to_list() == ["3,1", "2"]
    assert column("1,2", "3", separator=",", decimal=",") == [1.2, 3]
    assert column("3,1", "2,5", separator=",") == [3.1, 2.5]
    assert column("1,3", "2,7", separator=";") == [1.3, 2.7]
    assert table('x,y\n"1,2","0,5"\n').row(0) == (1.2, 0.5)


@pytest.mark.parametrize(
    ("data", "options", "rows"),
    [
        ('"age" "name"\n"1" 20 "Ann  Lee"\n"2" NA "Bo"\n', {}, [(1, 20, "Ann  Lee"), (2, None, "Bo")]),
        ("2 38.5 ? \n1 39.2 88 \n", {"header": 0}, [(2, 38.5, None), (1, 39.2, 88)]),
        (' 8.0   4  130.\t"a car"\n15.5   6   95.\t"b"\n', {"header": 0}, [(8, 4, 130, "a car"), (15.5, 6, 95, "b")]),
        ("a b c\n1  3\n4 5 6\n", {"separator": " "}, [(1, None, 3), (4, 5, 6)]),
        ("full name\nAnn Lee\nBo Ray\n", {}, [("Ann Lee",), ("Bo Ray",)]),
        ("body weight\n70 kg\n81 kg\n", {}, [(70,), (81,)]),
    ],
)
def test_spaces_between_cells(data, options, rows):
    assert table(data, **options).rows() == rows


@pytest.mark.parametrize(
    "data",
    [
        "red,small,round\nblue,large,flat\nred,large,round\ngreen,small,long\n",
        "red\nblue\nred\ngreen\nred\n",
        "ann,red,small\nbob,red,large\ncy,blue,small\n",
        "ann,2024-01-02,big\nbob,2024-01-03,small\n",
    ],
)
def test_a_first_record_is_not_lost_as_the_header(data):
    with pytest.raises(nk.NearkinError, match="header=0"):
        table(data)
    assert len(table(data, header=0)) == data.count("\n")


def test_names_may_be_labels_or_dates():
    assert table("Cat,Dog,who\nCat,,a\nCat,Dog,b\n,Dog,c\n").columns == ["Cat", "Dog", "who"]
    assert table("land,1/22/20,1/23/20\nPeru,0,4\n").columns == ["land", "1/22/20", "1/23/20"]


def test_a_row_of_missing_values_keeps_its_place():
    rows = [(None, None), (1, 2), (None, None), (3, 4)]
    assert told("a,b\n,\n1,2\n\n,\n3,4\n,\n", "are kept: 2, 5").rows() == rows
    assert told(workbook(data=[["a", "b"], *rows]), "are kept: 2, 4").rows() == rows
    assert told("a\n1\n\n3\n", "are kept: 3")["a"].to_list() == [1, None, 3]


@pytest.mark.parametrize(
    "rows",
    [
        "a,1 b,2 Total,3 c,4 d,5",
        "Total,12 a,1 b,2 c,4 d,5",
        "a,1 b,2 Subtotal,3 c,4 d,5 Subtotal,9 Total,12",
        "a,1 b,2 c,4 d,5 Total,12 Mean,3",
        "a,1 b,2 North_Total,3 c,4 d,5 South_Total,9 Grand_Total,12",
    ],
)
def test_totals_are_left_out_wherever_they_stand(rows):
    found = told("k,n\n" + rows.replace(" ", "\n").replace("_", " "), "Left out the totals")
    assert found["n"].to_list()[:4] == [1, 2, 4, 5]


def test_total_may_be_a_label():
    assert len(table("knee,age\n" + "Total,61\nPartial,70\nPartial,58\nTotal,66\n" * 3)) == 12
    assert len(table("firm,year\nShell,2020\nTotal,2020\nEni,2020\n")) == 3


def test_two_digit_years_are_not_in_the_future():
    year = dt.date.today().year + 3
    soon = f"15JAN{year % 100}"
    assert column("20DEC69", "25JUN01") == [dt.date(1969, 12, 20), dt.date(2001, 6, 25)]
    assert column(soon, "15JAN85") == [dt.date(year - 100, 1, 15), dt.date(1985, 1, 15)]
    assert table(f"k,dob\na,{soon}\n")["dob"][0].year == year - 100
    with pytest.raises(nk.NearkinError, match=f"in {year - 100} with latest_year=.* in {year} with latest_year={year}"):
        column(soon, "15JAN20")
    assert [day.year for day in column(soon, "15JAN20", "15JAN2090", latest_year=year)] == [year, 2020, 2090]
    assert [day.year for day in column(soon, "15JAN20", latest_year=1999)] == [year - 100, 1920]


def test_dates_among_many_words_are_categories():
    cells = [f"2024-01-{day:02}" for day in range(1, 9)] + ["open", "late", "lost", "void", "open"]
    assert told("x\n" + "\n".join(cells), "read as categories")["x"].to_list() == cells


def test_the_year_may_come_first():
    with pytest.raises(nk.NearkinError, match="2015-01-24 with dates='dmy', and 2024-01-15 with dates='ymd'"):
        column("24-01-15", "23-12-28")
    assert column("24-01-15", "23-12-28", dates="ymd") == [dt.date(2024, 1, 15), dt.date(2023, 12, 28)]
    assert column("85/03/12", "01/02/03") == [dt.date(1985, 3, 12), dt.date(2001, 2, 3)]
    assert column("31/01/24", "15/02/24") == [dt.date(2024, 1, 31), dt.date(2024, 2, 15)]
    with pytest.raises(nk.NearkinError, match="'31/02/24' in row 3"):
        column("15/01/24", "31/02/24")
    assert table("a,b\n24-01-15,31/12/2023\n")["a"][0] == dt.date(2015, 1, 24)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31T00:30+02:00", "2024-01-31T00:30:00+02:00"),
        ("2024-01-31 00:30:00+0530", "2024-01-31T00:30:00+05:30"),
        ("2024-01-31T00:30:00Z", "2024-01-31T00:30:00+00:00"),
        ("2024/03/01 1:05:11 PM GMT+1", "2024-03-01T13:05:11+01:00"),
        ("2024/03/01 1:05:11 AM EST", "2024-03-01T01:05:11-05:00"),
    ],
)
def test_a_time_keeps_its_instant_and_its_zone(cell, expected):
    assert column(cell)[0].isoformat() == expected


def test_grades_are_labels():
    assert column("1", "2-", "3", "1-", "2+") == ["1", "2-", "3", "1-", "2+"]
    assert column("50-", "55-") == ["50-", "55-"]
    assert column("120", "2-", "35-") == [120, -2, -35]


def test_labels_that_differ_in_letter_case_are_one():
    found = told("k,ward\n1,north\n2,North\n3,South\n4,North\n", "'north' as 'North' in 'ward'")
    assert found["ward"].to_list() == ["North", "North", "South", "North"]
    assert column("North", "North", "north", keep=["north"]) == ["North", "North", "north"]
    assert column("AA", "Aa", "aa", "a0B3xy", "a0b3XY") == ["AA", "Aa", "aa", "a0B3xy", "a0b3XY"]
    assert told("x\ngood\ngood.\nbad\ngood\n\uff42ad\n", "final period")["x"].n_unique() == 2
    assert column("S", "s", "kg") == ["S", "s", "kg"]
    assert told("sex\nF\nM\nm\nM\n", "letter case")["sex"].to_list() == ["F", "M", "M", "M"]
    with pytest.warns(nk.NearkinWarning, match="letter case"):
        assert alike("x\n" + "North\nSouth\n" * 400, "x\nNORTH\n")[1]["x"][0] == "North"


def test_a_stray_byte_is_found():
    with pytest.raises(nk.NearkinError, match="UTF-8, but row 4 has a byte"):
        table("town,x\nMálaga,1\nKöln,2\n".encode() + b"Gen\xe8ve,4\n")


def test_odd_rows_far_down():
    start = "a,b\n" + "x,1\n" * 500
    assert table(start + 'y,2,,\n5" pipe,3\n')[-2:].rows() == [("y", 2), ('5" pipe', 3)]
    assert len(table(start + "y,2,3,4\n", skip_rows=[502])) == 500
    with pytest.raises(nk.NearkinError, match=r"Row 502 .* more cells"):
        table(start + "y,2,,4\n")
    with pytest.raises(nk.NearkinError, match=r"Row 503 .* quotation mark"):
        table(start + '"y\nz",2\n"open,3\nx,4\n')


PIMA = pl.DataFrame({"births": [0, 2, 1], "glucose": [0.0, 95.5, 110], "ward": ["a", "0", "lost"]})


@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx"])
def test_missing_codes_by_column(form):
    file = io.BytesIO()
    {"csv": PIMA.write_csv, "parquet": PIMA.write_parquet, "xlsx": PIMA.write_excel}[form](file)
    found = table(file.getvalue(), missing={"glucose": [0], "ward": "lost"})
    assert found.rows() == [(0, None, "a"), (2, 95.5, "0"), (1, 110, None)]
    told(file.getvalue(), "No cell has the missing code 'births=9'", missing={"glucose": 0, "births": [0, 9]})
    told(file.getvalue(), "No cell has the missing code '-999'", missing=[0, -999])
    with pytest.raises(nk.NearkinError, match="Did you mean 'glucose'"):
        table(file.getvalue(), missing={"glucos": [0]})


def test_missing_codes_by_column_in_a_command(tmp_path):
    PIMA.write_csv(source := tmp_path / "in.csv")
    assert run(["impute", str(source), "--missing", "glucose=0", "-k", "1", "-o", str(tmp_path / "out.csv")]) == 0
    filled = pl.read_csv(tmp_path / "out.csv")
    assert filled["births"][0] == 0
    assert filled["glucose"][0] in (95.5, 110)


def test_a_measurement_with_missing_codes_is_no_counter():
    rows = "".join(f"{row % 3},{80 + row if row % 10 else 0}\n" for row in range(30))
    found = table("births,glucose\n" + rows, missing={"glucose": 0})
    assert nk.Gower().fit(found).kinds_["glucose"] == "quantitative"


def test_many_columns_of_codes_give_one_warning():
    cells = pl.DataFrame(np.random.default_rng(0).choice(["AA", "AG", "GG", "NA"], (20, 300)))
    assert told(cells.write_csv(), "two letters in 'column_0'").equals(cells)


def test_columns_that_are_read_together_keep_their_own_units_and_types():
    found = table("a,b,c,d,e\n5%,$2.50,3 kg,31/01/2024,31/01/2024 10:00\n7%,3,4 kg,01/02/2024,01/02/2024 11:00\n")
    assert found.dtypes == [pl.Int64, pl.Float64, pl.Int64, pl.Date, pl.Datetime("us")]
    assert found.row(1) == (7, 3, 4, dt.date(2024, 2, 1), dt.datetime(2024, 2, 1, 11))


KINDS = {
    "whole numbers": [str(n * n % 23) for n in range(30)],
    "counts": [str(n % 4) for n in range(30)],
    "measurements": [f"{n * n % 23}.25" for n in range(30)],
    "dates": [f"2024-03-{1 + n * n % 23:02}" for n in range(30)],
    "labels": ["red", "green", "blue"] * 10,
    "truth values": ["yes", "no", "no"] * 10,
    "codes": ["DE", "US", "FR"] * 10,
}


@pytest.mark.parametrize("word", ["", "?", "NA", "N/A", "null", "-nan", "#NA", "#DIV/0!", "\\N", "-", ".", "None"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_gives_the_same_distances_through_each_reader(kind, word):
    cells = [word if row % 7 == 3 else cell for row, cell in enumerate(KINDS[kind])]
    data = ("k,x\n" + "".join(f"{'ab'[row % 2]},{cell}\n" for row, cell in enumerate(cells))).encode()
    with warnings.catch_warnings(action="ignore"):
        frames = [table(data), pl.read_csv(data), pd.read_csv(io.BytesIO(data), keep_default_na=False, na_values=[""])]
        if word not in ("NA", "None"):  # which pandas makes missing even where they are labels
            frames.append(pd.read_csv(io.BytesIO(data)))
        ours, *others = (nk.Gower().fit(frame).pairwise(frame) for frame in frames)
    for other in others:
        np.testing.assert_allclose(other, ours)


@pytest.mark.parametrize(
    "spell",
    [
        "{0:%d/%m/%Y}",
        "{0.month}/{0.day}/{0.year} {0:%I:%M %p}",
        "{0:%d.%m.%Y %H:%M}",
        "{0:%b %d, %Y}",
        "{0:%d%b%Y:%H:%M:%S}",
        "{0:%Y-%m}",
        "{0.month}/{0.day}/{0:%y}",
        "{0:%d/%m/%y}",
        "{0:%d%b}{3}",
        "{0:%H:%M}",
        "{1}:{0:%M}",
        "{1}%",
        "${1},250.50",
        "{2}",
    ],
)
def test_frames_read_text_as_files_do(spell):
    moments = [dt.datetime(2020, 1, 1) + dt.timedelta(days=37 * n, minutes=97 * n) for n in range(40)]
    cells = [spell.format(moment, 1 + n * n % 31, n % 4 if n else "4+", 60 + n) for n, moment in enumerate(moments)]
    frame = pl.DataFrame({"k": ["a", "b"] * 20, "x": cells})
    with warnings.catch_warnings(action="ignore"):
        read = table(frame.write_csv().encode())
    ours, theirs = nk.Gower().fit(read), nk.Gower().fit(frame)
    assert (
        ours.kinds_["x"] == theirs.kinds_["x"] == {"{2}": "nominal", "{0:%H:%M}": "cyclic"}.get(spell, "quantitative")
    )
    # The first row alone shows neither the order of day and month, nor that the clock passes 24 hours.
    np.testing.assert_allclose(theirs.pairwise(frame[1], frame), ours.pairwise(read[1], read))


@pytest.mark.parametrize("cells", [["01/02/2024", "03/02/2024"], ["24-01-15", "23-02-16"], ["31JAN{}", "01FEB{}"]])
def test_dates_that_are_ambiguous_in_a_file_stay_labels_in_a_frame(cells):
    frame = pl.DataFrame({"x": [cell.format(dt.date.today().year % 100 + 5) for cell in cells]})
    with pytest.raises(nk.NearkinError, match="ambiguous"):
        table(frame.write_csv().encode())
    assert nk.Gower().fit(frame).kinds_ == {"x": "nominal"}


@pytest.mark.parametrize("other", ["1.5", "NA"])
def test_na_among_codes_follows_the_other_columns_in_files_and_frames(other):
    data = f"country,x\nDE,{other}\nNA,2.5\nNA,4\nUS,3\n".encode()
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (nk.Gower().fit(frame).pairwise(frame) for frame in (table(data), pl.read_csv(data)))
    np.testing.assert_allclose(theirs, ours)


def test_the_last_possible_moment_is_a_date():
    assert nk.Gower().fit({"x": ["2024-01-31", "9999-12-31 23:59:59.999999"]}).kinds_ == {"x": "quantitative"}


@pytest.mark.parametrize(("header", "names"), [('k,"x\ny"', ["k", "x y"]), ("k,x,later", ["k", "x", "later"])])
def test_a_long_file_of_decimals_keeps_its_names(header, names):
    found = table((f"{header}\n" + "a,0.25\n" * 50_000).encode())
    assert (found.columns, found.height, found.row(0)[:2]) == (names, 50_000, ("a", 0.25))


def test_letters_among_the_numbers_of_an_identifier_are_no_slip():
    assert table(("ID\n15A\n" + "".join(f"{n}\n" for n in range(40))).encode())["ID"][:2].to_list() == ["15A", "0"]


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
@pytest.mark.parametrize(
    "last",
    [
        *(f"z|{cell}|1" for cell in ["", '""', " ", "NA", "NaN", "inf", "007", " 2", "2 ", "1e3", "+2", "3-", "1.234"]),
        *(
            f"z|{cell}|1"
            for cell in ["1.5x", "1.2.3", "1,2,3", "1_0", "0x10", "5%", "-", ".", ",", "1e", "1d3", '"1,5"']
        ),
        *[
            "z|1|007",
            "z|1|1|1",
            "z",
            "||\nz|1|1",
            "\nz|1|1",
            "\nA note",
            "Total|150|0",
            "'=1|1|1",
            "z|1|1.234",
            "z|1|1,2",
        ],
    ],
)
def test_plain_numbers_are_cast_to_what_the_general_reader_finds(monkeypatch, separator, mark, last):
    data = ("name|x|n\n" + f"a|0{mark}25|1\nb||2\nc|1{mark}25|3\n" * 100 + last + "\n").replace("|", separator).encode()

    def outcome():
        with warnings.catch_warnings(record=True, action="always") as told:
            try:
                found = table(data)
            except nk.NearkinError as error:
                return str(error)
        return found.schema, found.rows(), [str(warning.message) for warning in told]

    cast = outcome()
    monkeypatch.setattr("nearkin.files.values.read_plain", lambda *_: None)
    assert outcome() == cast
