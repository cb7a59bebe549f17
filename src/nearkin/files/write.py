"""Write a result as CSV, TSV, Parquet or xlsx."""

import datetime as dt
import io
import math
import tempfile
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from nearkin.files.formulas import guarded
from nearkin.files.places import scratch_folder, whole_file
from nearkin.messages import NearkinError, suggestion
from nearkin.spellings import in_hours

SHEET_ROWS, SHEET_COLUMNS, SHEET_CHARACTERS = 1_048_575, 16_384, 32_767  # the header takes one more row

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}
_ENDINGS = ".csv", ".tsv", ".parquet", ".xlsx"
_BYTES_HELD = 1 << 27
_SHEET_DIGITS = 15
_SHEET_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}


def check_output(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuse a format that can't be written, or can't hold a table of this size, so that no work is done in vain."""
    ending = path.suffix.lower()
    if ending not in (*_ENDINGS, *_SEPARATORS):
        raise NearkinError(f"Results can't be written as {ending!r}. {suggestion(ending, _ENDINGS)}")
    if ending == ".xlsx" and (rows > SHEET_ROWS or columns > SHEET_COLUMNS):
        raise NearkinError(
            f"The result has {rows:,} rows and {columns:,} columns, and a sheet holds {SHEET_ROWS:,} and "
            f"{SHEET_COLUMNS:,}. Write .csv or .parquet instead."
        )


def holds_types(path: Path | None) -> bool:
    """Tell whether a file stores numbers and dates as such, not as text."""
    return path is not None and path.suffix.lower() not in _SEPARATORS


def write_table(blocks: Iterable[pl.DataFrame], path: Path) -> None:
    """Write a table, which comes as one or more blocks of rows, in the format of the path's extension."""
    with whole_file(path) as file:
        if (ending := path.suffix.lower()) in _SEPARATORS:
            write_csv(blocks, file, _SEPARATORS[ending])
        else:
            with tempfile.TemporaryDirectory(prefix=".nearkin-", dir=scratch_folder(path)) as scratch:
                (_write_sheet if ending == ".xlsx" else _write_parquet)(blocks, file, scratch)


def write_csv(blocks: Iterable[pl.DataFrame], file: IO[bytes], separator: str = ",") -> None:
    """Write blocks of rows to an open file, as UTF-8."""
    for number, block in enumerate(blocks):
        unwritable = [c for c in block if c.dtype.is_nested() or c.dtype in (pl.Duration, pl.Binary)]
        texts = [pl.Series(c.name, [x if x is None else _text(x) for x in c.to_list()], pl.String) for c in unwritable]
        block = guarded(block.with_columns(texts) if texts else block)
        block.write_csv(file, separator=separator, include_header=not number)


def _write_parquet(blocks: Iterable[pl.DataFrame], file: IO[bytes], scratch: str) -> None:
    """Polars can't add to a file, so the blocks wait: the first in memory, and further ones on disk."""
    waiting, size = [], 0.0
    try:
        for number, block in enumerate(blocks):
            size += block.estimated_size()
            if number and size > _BYTES_HELD:
                block.write_ipc(path := Path(scratch, str(number)))
                waiting.append(pl.scan_ipc(path, glob=False))
            else:
                waiting.append(block.lazy())
        pl.concat(waiting).sink_parquet(file)
    except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
        raise OSError(str(error)) from error


def _write_sheet(blocks: Iterable[pl.DataFrame], file: IO[bytes], scratch: str) -> None:
    import xlsxwriter

    packed = io.BytesIO()  # written straight to a full disk, the archive would print a traceback
    book = xlsxwriter.Workbook(packed, {"constant_memory": True, "use_zip64": True, "tmpdir": scratch})
    sheet, row = book.add_worksheet(), 0
    sheet.add_write_handler(str, _write_text)
    sheet.freeze_panes(1, 0)
    for block in blocks:
        if not row:
            for column, (name, dtype) in enumerate(block.schema.items()):
                form = _SHEET_FORMATS.get(dtype.base_type())
                style = form and book.add_format({"num_format": form})  # any style slows each of its cells down
                sheet.set_column(column, column, min(max(len(name) + 2, 20 if dtype == pl.Datetime else 12), 40), style)
            sheet.set_row(0, None, book.add_format({"bold": True}))
            sheet.write_row(0, 0, block.columns)
        writers = list(enumerate(_cell_writer(sheet, column) for column in block))
        for cells in block.iter_rows():
            row += 1
            for (column, write), cell in zip(writers, cells, strict=True):
                if cell is not None:
                    write(row, column, cell)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    file.write(packed.getbuffer())


def _cell_writer(sheet: Any, column: pl.Series) -> Callable[[int, int, Any], Any]:
    """Choose how to write a column's cells. Looking at each one's type takes half as long as writing it."""
    if column.dtype == pl.String:
        return partial(_write_text, sheet)
    if column.dtype == pl.Boolean:
        return sheet.write_boolean
    if column.dtype.is_float() or column.dtype.is_integer():
        sizes = column.cast(pl.Float64).abs()
        if (sizes < (math.inf if column.dtype.is_float() else 10**_SHEET_DIGITS)).all():
            return sheet.write_number
    return lambda row, at, cell: sheet.write(row, at, _for_sheet(cell))


def _for_sheet(cell: Any) -> Any:
    """Return a value as it is if a sheet can hold it exactly, and as text otherwise."""
    match cell:
        case float():
            fits = math.isfinite(cell)
        case int() | Decimal():
            fits = len(str(abs(cell))) <= _SHEET_DIGITS
        case dt.date() | dt.time():
            fits = getattr(cell, "year", 1901) > 1900 and not getattr(cell, "tzinfo", None)
        case _:
            fits = cell is None
    return cell if fits else _text(cell)


def _text(cell: Any) -> str:
    return in_hours(cell) if isinstance(cell, dt.timedelta) else str(cell)


def _write_text(sheet: Any, row: int, column: int, text: str, _style: None = None) -> Any:
    """Write text as such, where XlsxWriter would make a formula or a link of it, or pass <r>…</r> on as XML."""
    if len(text) > SHEET_CHARACTERS:
        raise NearkinError(
            f"Row {row + 1} has a text of {len(text):,} characters, and a sheet's cell holds {SHEET_CHARACTERS:,}. "
            "Write .csv or .parquet instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    return sheet.write_string(row, column, text)
