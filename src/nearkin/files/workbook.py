"""Read a sheet as the CSV file that it would be saved as."""

import io
import zipfile
from contextlib import suppress
from dataclasses import replace

import polars as pl
from openpyxl.utils import get_column_letter

from nearkin.files.columns import CHOICES, ascend
from nearkin.files.grid import Grid
from nearkin.files.header import HEAD_ROWS, find_header
from nearkin.files.layout import lay_out
from nearkin.files.numbers import read_numbers
from nearkin.files.settings import Settings
from nearkin.files.sheets import Columns, Merged, Number, Sheet, opened_sheets
from nearkin.messages import NearkinError, Option, listing, suggestion, warn

MOST_UNPACKED_BYTES = 4 * 10**9

_SMALL, _SPARSEST = 10**6, 1000  # a larger table than this many cells must fill one in so many


def read_workbook(name: str, data: bytes, settings: Settings) -> Grid:
    """Return the table in the bytes of an Excel file."""
    with suppress(zipfile.BadZipFile):
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MOST_UNPACKED_BYTES:
            raise NearkinError(f"{name} unpacks to more than {MOST_UNPACKED_BYTES / 1e9:g} GB. Save the sheet as CSV.")
    with opened_sheets(name, data) as sheets:
        title, (columns, merged) = _choose_sheet(name, sheets, settings)
    if settings.sheet is None and (others := [other for other in sheets if other != title]):
        choice = Option("sheet", others[0])
        warn(f"Reading the sheet {title!r} of {name}, which also has {listing(others)}. Choose with ", choice, ".")
    height, last = max(((max(cells), column) for column, cells in columns.items()), default=(0, 0))
    if height * len(columns) > max(_SMALL, _SPARSEST * sum(map(len, columns.values()))):
        raise NearkinError(
            f"{name} has a stray cell in {get_column_letter(last)}{height}, far from the rest. Clear it."
        )
    _unmerge(columns, merged, height)
    marks = {column: _marks_in_text(cells) for column, cells in columns.items()}
    decimal = settings.decimal or ("," if set().union(*marks.values()) - {""} == {","} else ".")
    cells = pl.DataFrame([_spelled(columns[at], height, marks[at], decimal).alias(str(at)) for at in sorted(columns)])
    head = cells.head(HEAD_ROWS + (settings.header or 0)).rows()
    header = find_header(name, head, settings)
    return replace(lay_out(name, head[header - 1] if header else [], cells[header:], header, settings), decimal=decimal)


def _choose_sheet(name: str, sheets: dict[str, Sheet], settings: Settings) -> tuple[str, tuple[Columns, Merged]]:
    """Load the sheet that was asked for, or else the first that shows a table, or else the longest column."""
    if settings.sheet is not None:
        known = {str(number): title for number, title in enumerate(sheets, 1)} | {title: title for title in sheets}
        if (title := known.get(str(settings.sheet))) is None:
            raise NearkinError(f"{name} has no sheet {settings.sheet!r}. {suggestion(settings.sheet, sheets)}")
        return title, sheets[title].load()
    loaded, heights = {}, {}
    for title in [title for title, sheet in sheets.items() if sheet.visible] or sheets:
        columns, _ = loaded[title] = sheets[title].load()
        heights[title] = len(set[int]().union(*columns.values()))
        if min(len(columns), heights[title]) > 1:
            return title, loaded[title]
    return (title := max(heights, key=heights.__getitem__)), loaded[title]


def _unmerge(columns: Columns, merged: Merged, height: int) -> None:
    """Give each merged cell its value. A title, a note or the name of a group of columns stays in one column."""
    starts = {column: min(cells) for column, cells in columns.items()}
    for left, top, right, bottom in sorted(merged, key=lambda area: area[1]):
        if text := columns.get(left, {}).get(top):
            alone = sum(top in cells for cells in columns.values()) == 1
            across = [at for at in columns if left < at <= right and starts[at] < top and not alone]
            for column in [left, *across]:
                columns[column] |= dict.fromkeys(range(top, min(bottom, height) + 1), text)


def _marks_in_text(cells: dict[int, str]) -> set[str]:
    """Return the decimal marks of the numbers that are stored as text, with "" for those that fit both."""
    typed = pl.Series([text for text in cells.values() if not isinstance(text, Number)], dtype=pl.String)
    typed = typed.filter(typed.str.contains(r"[0-9][.,][0-9]")).str.strip_chars()
    if typed.str.contains(CHOICES).all() and ascend(typed.unique()):
        return set()
    point, comma = next(read_numbers([typed])).values()
    found = {".": point.is_not_null() & comma.is_null(), ",": comma.is_not_null() & point.is_null(), "": point != comma}
    return {mark for mark, where in found.items() if where.any()}


def _spelled(cells: dict[int, str], height: int, marks: set[str], decimal: str) -> pl.Series:
    """Write a column's stored numbers with the mark of its typed ones, or else so that no mark can be mistaken."""

    def spell(number: str) -> str:
        if "," in marks or (marks == {""} and decimal == ","):
            number = number.replace(".", ",")
        digits = number.removesuffix("%")
        return digits + "0" * (digits[-4:-3] in {".", ","} - {decimal}) + number[len(digits) :]

    texts = map(cells.get, range(1, height + 1))
    return pl.Series([spell(text) if isinstance(text, Number) else text for text in texts], dtype=pl.String)
