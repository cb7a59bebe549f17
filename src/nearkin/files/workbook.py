"""Read a sheet as the CSV file that it would be saved as, but with all digits of its numbers."""

import datetime as dt
import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, TypeAlias

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearkin.files.columns import CHOICES, ascend
from nearkin.files.grid import Grid
from nearkin.files.header import HEAD_ROWS, find_header
from nearkin.files.layout import lay_out
from nearkin.files.numbers import read_numbers
from nearkin.files.settings import Settings
from nearkin.files.xlsx import formatted_cells
from nearkin.messages import NearkinError, Option, listing, suggestion, warn
from nearkin.spellings import in_hours

Columns: TypeAlias = list[list[Any]]  # the stored values, with "" for an empty cell or an error

MOST_UNPACKED_BYTES = 4 * 10**9

_DAMAGE = CalamineError, zipfile.BadZipFile, zlib.error, OSError, SyntaxError, LookupError


class _Share(float):
    """A number that is shown as a percentage."""


def read_workbook(name: str, data: bytes, settings: Settings) -> Grid:
    """Return the table in the bytes of an Excel file."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive and sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise NearkinError(f"{name} unpacks to more than {MOST_UNPACKED_BYTES / 1e9:g} GB. Save the sheet as CSV.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        xlsx = archive if archive and "xl/workbook.xml" in archive.namelist() else None
        columns = _choose_sheet(name, book, partial(_load, name, book, xlsx), settings)
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise NearkinError(f"{name} is no workbook, or it is damaged or has a password: {cause}.") from None
    marks = list(map(_marks_in_text, columns))
    decimal = settings.decimal or ("," if set().union(*marks) - {""} == {","} else ".")
    cells = pl.DataFrame({str(at): _as_text(column, marks[at], decimal) for at, column in enumerate(columns)})
    head = cells.head(HEAD_ROWS + (settings.header or 0)).rows()
    header = find_header(name, head, settings)
    return replace(lay_out(name, head[header - 1] if header else [], cells[header:], header, settings), decimal=decimal)


def _choose_sheet(name: str, book: CalamineWorkbook, load: Callable[[str], Columns], settings: Settings) -> Columns:
    """Load the sheet that was asked for, or else the first that shows a table, or else the longest column."""
    sheets = {sheet.name: sheet.visible for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
    if settings.sheet is not None:
        known = {str(number): title for number, title in enumerate(sheets, 1)} | {title: title for title in sheets}
        if (title := known.get(str(settings.sheet))) is None:
            raise NearkinError(f"{name} has no sheet {settings.sheet!r}. {suggestion(settings.sheet, sheets)}")
        return load(title)
    loaded, heights = {}, {}
    for title in [title for title in sheets if sheets[title] == SheetVisibleEnum.Visible] or sheets:
        columns = loaded[title] = load(title)
        heights[title] = sum(row.count("") < len(row) for row in zip(*columns, strict=True))
        if min(len(columns), heights[title]) > 1:
            break
    else:
        title = max(heights, key=heights.__getitem__, default="")
    if others := [other for other in sheets if other != title]:
        choice = Option("sheet", others[0])
        warn(f"Reading the sheet {title!r} of {name}, which also has {listing(others)}. Choose with ", choice, ".")
    return loaded[title]


def _load(name: str, book: CalamineWorkbook, xlsx: zipfile.ZipFile | None, title: str) -> Columns:
    """Return the columns of a sheet that have any value."""
    formatted = list(formatted_cells(name, xlsx, title)) if xlsx else []
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    columns: Columns = list(map(list, zip(*sheet.to_python(skip_empty_area=False), strict=True)))
    for column, row, form in formatted:
        if column < len(columns) and row < len(columns[column]) and type(columns[column][row]) in (int, float):
            columns[column][row] = _formatted(columns[column][row], form)
    _unmerge(columns, sheet.merged_cell_ranges or [])
    return [column for column in columns if any(str(cell).strip() for cell in column)]


def _formatted(number: float, form: str) -> float | str:
    if form == "%":
        return _Share(number)
    if number < 0 or number % 1:
        return number
    digits = str(int(number)).zfill(places := form.count("0"))
    return digits[:-places] + form.replace("0", "{}").format(*digits[-places:])


def _unmerge(columns: Columns, merged: list[Any]) -> None:
    """Give each merged cell its value. A title, a note or the name of a group of columns stays in one column."""
    for (top, left), (bottom, right) in sorted(merged):
        if left < len(columns) and top < len(columns[left]) and (value := columns[left][top]) != "":
            alone = sum(column[top] != "" for column in columns) == 1
            across = [column for column in columns[left + 1 : right + 1] if any(column[row] for row in range(top))]
            for column in [columns[left], *([] if alone else across)]:
                column[top : bottom + 1] = [value] * len(column[top : bottom + 1])


def _marks_in_text(column: list[Any]) -> set[str]:
    """Return the decimal marks of the numbers that are stored as text, with "" for those that fit both."""
    typed = pl.Series([cell for cell in set(column) if isinstance(cell, str)], dtype=pl.String)
    typed = typed.filter(typed.str.contains(r"[0-9][.,][0-9]")).str.strip_chars()
    if typed.str.contains(CHOICES).all() and ascend(typed):
        return set()
    point, comma = next(read_numbers([typed])).values()
    found = {".": point.is_not_null() & comma.is_null(), ",": comma.is_not_null() & point.is_null(), "": point != comma}
    return {mark for mark, where in found.items() if where.any()}


def _as_text(column: list[Any], marks: set[str], decimal: str) -> pl.Series:
    """Write a column's stored numbers with the mark of its typed ones, or else so that no mark can be mistaken."""
    mark = "," if "," in marks or (marks == {""} and decimal == ",") else "."

    def number(digits: str) -> str:
        return digits.replace(".", mark) + "0" * (mark != decimal and digits[-4:-3] == ".")

    @lru_cache(4096, typed=True)
    def shown(value: Any) -> str | None:
        match value:
            case bool():
                return str(value).lower()
            case _Share():
                return number(f"{Decimal(str(value)).scaleb(2):f}") + "%"
            case int() | float():
                return str(int(value)) if abs(value) < 1e18 and value % 1 == 0 else number(str(value))
            case dt.timedelta():
                return in_hours(value)
            case dt.datetime():
                return str(value).removesuffix(" 00:00:00")
        return text if (text := str(value)).strip() else None

    return pl.Series(list(map(shown, column)), dtype=pl.String)
