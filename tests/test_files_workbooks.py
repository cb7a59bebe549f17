import datetime as dt
import gzip
import io
import tracemalloc

import openpyxl
import pytest
import xlsxwriter

import nearkin as nk
from nearkin.cli import run
from nearkin.files import content


def sheet(rows, formats=(), merged=(), cells=()):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        page = book.add_worksheet()
        for area in merged:
            page.merge_range(area, "")
        for column, form in enumerate(formats):
            page.set_column(column, column, None, book.add_format({"num_format": form}))
        for at, row in enumerate(rows):
            page.write_row(at, 0, row)
        for place, value in cells:
            page.write(place, value)
    return io.BytesIO(file.getvalue())


def test_numbers_are_read_as_their_format_shows_them():
    rows = [["rate", "zip", "plus4", "share"], [0.12, 1234, 12345678, 5], [0.0715, 90210, 902101234, 7.5]]
    table = nk.read_table(sheet(rows, ["0%", "00000", r"00000\-0000", '0" %"']))
    saved = "rate,zip,plus4,share\n12%,01234,01234-5678,5 %\n7.15%,90210,90210-1234,7.5 %\n"
    assert table.equals(nk.read_table(io.StringIO(saved)))
    assert table["zip"][0] == "01234"


def test_dates_and_times():
    rows = [["day", "at", "clock"], [45322, 45322.5, 0.25], [45323, 45323, 0.75]]
    assert nk.read_table(sheet(rows, ["dd/mm/yy", "yyyy-mm-dd hh:mm", "hh:mm"])).rows() == [
        (dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 12), dt.time(6)),
        (dt.date(2024, 2, 1), dt.datetime(2024, 2, 1), dt.time(18)),
    ]


def test_more_than_a_day_of_hours_is_a_duration(tmp_path):
    file = sheet([["took", "x"], [1.25, 1], [0.25, 5], [-10, 9], [None, 1]], ["[h]:mm"])
    (tmp_path / "t.xlsx").write_bytes(file.getvalue())
    for name in ("o.csv", "o.xlsx", "o.parquet"):
        assert run(["impute", str(tmp_path / "t.xlsx"), "-k", "1", "-o", str(tmp_path / name)]) == 0
        assert nk.read_table(tmp_path / name)["took"].to_list() == [dt.timedelta(hours=n) for n in (30, 6, -240, 30)]


def test_merged_cells_have_their_value_and_a_merged_title_is_no_header():
    rows = [["Visits in 2024"], ["region", "left", "right"], ["north", 1, 2], [None, 3], ["south", 5, 6], [None, 7, 8]]
    with pytest.warns(nk.NearkinWarning, match="row 2"):
        table = nk.read_table(sheet(rows, merged=["A1:C1", "A3:A4", "B4:C4", "A5:A1000"]))
    assert table.rows() == [("north", 1, 2), ("north", 3, 3), ("south", 5, 6), ("south", 7, 8)]


@pytest.mark.parametrize("error", ["#DIV/0!", "#SPILL!", "#CALC!", "#GETTING_DATA"])
def test_errors_are_missing(error):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [1, 2], [3, error]):
        book.active.append(row)
    book.active["B3"].data_type = "e"
    book.save(file)
    assert nk.read_table(io.BytesIO(file.getvalue())).rows() == [(1, 2), (3, None)]


def test_numbers_stored_as_text_are_read_as_in_csv_and_stored_ones_as_they_are():
    rows = [["price", "sum", "mixed", "real"], ["1.250", "1.250", 1.125, 1.125], ["0,55", "2.500", "0,25", 2.375]]
    assert nk.read_table(sheet(rows)).rows() == [(1250, 1250, 1.125, 1.125), (0.55, 2500, 0.25, 2.375)]
    rows = [["typed", "real"], ["1.250", 1.125], [2.375, 2.375]]
    assert nk.read_table(sheet(rows), decimal=",").rows() == [(1250, 1.125), (2.375, 2.375)]
    assert nk.read_table(sheet(rows)).rows() == [(1.25, 1.125), (2.375, 2.375)]


def test_stored_decimals_dont_decide_what_a_typed_comma_means():
    assert nk.read_table(sheet([["kg", "m"], ["70,5", 1.2], ["81,2", 1.5]])).rows() == [(70.5, 1.2), (81.2, 1.5)]
    with pytest.warns(nk.NearkinWarning, match="several answers"):
        assert nk.read_table(sheet([["pets", "m"], ["1,2", 1.2], [3, 1.5]])).rows() == [("1,2", 1.2), ("3", 1.5)]


def test_a_stray_cell_takes_no_memory():
    rows = [["a", "b"], [1, 2], [3, 4]]
    assert nk.read_table(sheet(rows, cells=[("CZ900", " ")])).rows() == [(1, 2), (3, 4)]
    for place in ("XFD1048576", "A1048576", "XFD100"):
        with pytest.raises(nk.NearkinError, match=f"stray cell in {place}"):
            nk.read_table(sheet(rows, cells=[(place, "x")]))


def test_formats_are_found_in_any_sheet_and_only_in_their_cells():
    book, file = openpyxl.Workbook(), io.BytesIO()
    page = book.create_sheet("a & b")
    for row in ([], [None, "share", "flag"], [None, 0.5, True], [None, 1, False]):
        page.append(row)
    for place in ("B2", "B3", "B4", "C3", "F9"):
        page[place].number_format = "0.0%"
    book.save(file)
    assert nk.read_table(io.BytesIO(file.getvalue()), sheet=2).rows() == [(50, True), (100, False)]


def test_a_gzip_past_the_limit_is_refused_before_it_is_kept(monkeypatch):
    monkeypatch.setattr(content, "MOST_BYTES", 100 << 20)
    packed = gzip.compress(b"1,2\n" * (1 << 18))
    assert len(nk.read_table(io.BytesIO(gzip.compress(b"a,b\n") + packed))) == 1 << 18
    tracemalloc.start()
    try:
        with pytest.raises(nk.NearkinError, match="larger than the limit"):
            nk.read_table(io.BytesIO(packed * 120))
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
