"""Read the cells of a spreadsheet, as text."""

import io
import zipfile
from dataclasses import replace

import fastexcel
import polars as pl

from nearkin.files.grid import Grid
from nearkin.files.header import HEAD_ROWS, find_header
from nearkin.files.layout import lay_out
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, listing, suggestion, warn

MOST_UNPACKED_BYTES = 4 * 10**9

_DAY_OF_BARE_TIMES = "1899-12-31 "


def read_workbook(name: str, data: bytes, settings: Settings) -> Grid:
    """Return the table in the bytes of an Excel file."""
    try:
        _check_unpacked_size(name, data)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(name, book, settings)
        numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float").to_polars()
        cells = pl.DataFrame([_exact(*pair) for pair in zip(sheet.to_polars(), numbers, strict=True)])
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise NearkinError(
            f"{name} is no workbook, or it is damaged or has a password: {str(error).splitlines()[0]}."
        ) from None
    head = cells.head(HEAD_ROWS + (settings.header or 0)).rows()
    header = find_header(name, head, settings)
    return replace(lay_out(name, head[header - 1] if header else [], cells[header:], header, settings), sheet=True)


def _check_unpacked_size(name: str, data: bytes) -> None:
    if data.startswith(b"PK"):
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > MOST_UNPACKED_BYTES:
            raise NearkinError(
                f"{name} unpacks to {size / 1e9:,.1f} GB, and the limit is {MOST_UNPACKED_BYTES / 1e9:g} GB. "
                "Save the sheet as CSV."
            )


def _choose_sheet(name: str, book: fastexcel.ExcelReader, settings: Settings) -> fastexcel.ExcelSheet:
    """Load the sheet that was asked for, or else the first that shows a table."""

    def load(title: str) -> fastexcel.ExcelSheet:
        return book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")

    titles = book.sheet_names
    if settings.sheet is not None:
        known = {str(number): title for number, title in enumerate(titles, 1)} | {title: title for title in titles}
        if str(settings.sheet) not in known:
            raise NearkinError(f"{name} has no sheet {settings.sheet!r}. {suggestion(settings.sheet, titles)}")
        return load(known[str(settings.sheet)])
    tables = (sheet for sheet in map(load, titles) if sheet.visible == "visible" and min(sheet.width, sheet.height) > 1)
    sheet = next(tables, None) or load(titles[0])
    if others := [title for title in titles if title != sheet.name]:
        warn(
            f"Reading the sheet {sheet.name!r} of {name}, which also has {listing(others)}. Choose with ",
            Option("sheet", others[0]),
            ".",
        )
    return sheet


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that fastexcel rounds off in text, and drop what it adds to dates and times."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers) & numbers.is_not_nan()
    texts = numbers.cast(pl.String).zip_with(rounded.fill_null(False), texts).alias(texts.name)
    texts = texts.str.replace(rf"^{_DAY_OF_BARE_TIMES}(\d\d:\d\d:\d\d)", "$1")
    return texts.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
