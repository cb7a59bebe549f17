"""Write a result as CSV, TSV, Parquet or xlsx. The file appears whole or not at all."""

import datetime as dt
import math
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import polars as pl

from nearkin.files.dates import in_hours
from nearkin.messages import NearkinError, suggestion

SHEET_ROWS, SHEET_COLUMNS, SHEET_CHARACTERS = 1_048_575, 16_384, 32_767  # the header takes one more row

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}
_ENDINGS = ".csv", ".tsv", ".parquet", ".xlsx"
_ROWS_HELD = 1 << 18  # for Parquet, whose writer holds about as many itself
_SHEET_DIGITS = 15
_SHEET_FORMATS = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}


def check_place(path: Path) -> None:
    """Raise a ValueError unless a file can be written here."""
    folder = path.resolve().parent
    if path.is_dir():
        raise NearkinError(f"{path} is a folder. Name a file in it.")
    if not folder.is_dir():
        raise NearkinError(f"The folder {path.parent} doesn't exist.")
    changed = [path] if _is_stream(path) else [path, folder]  # a draft is written beside a file
    if not all(os.access(place, os.W_OK) for place in changed if place.exists()):
        raise NearkinError(f"There is no permission to write {path}.")


def check_output(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Raise a ValueError unless a table of this size can be written here, so that no work is done in vain."""
    check_place(path)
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


def _is_stream(path: Path) -> bool:
    """Tell whether a path is a pipe or a device. /dev/stdout is one even if it leads to a file."""
    return path.exists() and (not path.is_file() or path.parent.as_posix() in ("/dev", "/dev/fd"))


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` only if all goes well."""
    if _is_stream(path):
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".nearkin-{secrets.token_hex(4)}{path.suffix}")
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_table(blocks: Iterable[pl.DataFrame], path: Path) -> None:
    """Write a table, which comes as one or more blocks of rows, in the format of the path's extension."""
    ending = path.suffix.lower()
    with whole_file(path) as draft, draft.open("wb") as file:
        if ending == ".parquet":
            _write_parquet(blocks, file, None if _is_stream(path) else draft.parent)
        elif ending == ".xlsx":
            _write_sheet(blocks, file)
        else:
            write_csv(blocks, file, _SEPARATORS[ending])


def write_csv(blocks: Iterable[pl.DataFrame], file: IO[bytes], separator: str = ",") -> None:
    """Write blocks of rows to an open file, as UTF-8."""
    for number, block in enumerate(blocks):
        unwritable = [c for c in block if c.dtype.is_nested() or c.dtype in (pl.Duration, pl.Binary)]
        texts = [pl.Series(c.name, [x if x is None else _text(x) for x in c.to_list()], pl.String) for c in unwritable]
        (block.with_columns(texts) if texts else block).write_csv(file, separator=separator, include_header=not number)


def _write_parquet(blocks: Iterable[pl.DataFrame], file: IO[bytes], folder: Path | None) -> None:
    """Polars can't add to a file, so all but the last rows of a long table wait on disk."""
    with tempfile.TemporaryDirectory(prefix=".nearkin-", dir=folder) as scratch:
        waiting, held = list[pl.LazyFrame](), list[pl.DataFrame]()
        try:
            for block in blocks:
                if sum(map(len, held)) >= _ROWS_HELD:
                    pl.concat(held).write_parquet(part := Path(scratch, str(len(waiting))), compression="lz4")
                    waiting.append(pl.scan_parquet(part, glob=False))
                    held.clear()
                held.append(block)
            pl.concat([*waiting, pl.concat(held).lazy()]).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
            raise OSError(str(error)) from error


def _write_sheet(blocks: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    import xlsxwriter

    book = xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True})
    sheet = book.add_worksheet()
    formats = {kind: book.add_format({"num_format": spelling}) for kind, spelling in _SHEET_FORMATS.items()}
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    row = 0
    for block in blocks:
        if not row:
            for column, (name, dtype) in enumerate(block.schema.items()):
                sheet.set_column(column, column, min(max(len(name) + 2, 20 if dtype == pl.Datetime else 12), 40))
                _write_text(sheet, 0, column, name)
        for cells in block.iter_rows():
            row += 1
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell, formats)
    book.close()


def _write_cell(sheet: Any, row: int, column: int, cell: Any, formats: dict[type, Any]) -> None:
    """Write a value as its own type if a sheet can hold it exactly, and as text otherwise."""
    match cell:
        case None:
            pass
        case bool():
            sheet.write_boolean(row, column, cell)
        case float() if math.isfinite(cell):
            sheet.write_number(row, column, cell)
        case int() | Decimal() if len(str(abs(cell))) <= _SHEET_DIGITS:
            sheet.write_number(row, column, cell)
        case dt.date() | dt.time() if getattr(cell, "year", 1901) > 1900 and not getattr(cell, "tzinfo", None):
            sheet.write_datetime(row, column, cell, formats[type(cell)])
        case _:
            _write_text(sheet, row, column, _text(cell))


def _text(cell: Any) -> str:
    return in_hours(cell) if isinstance(cell, dt.timedelta) else str(cell)


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > SHEET_CHARACTERS:
        raise NearkinError(
            f"Row {row + 1} has a text of {len(text):,} characters, and a sheet's cell holds {SHEET_CHARACTERS:,}. "
            "Write .csv or .parquet instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would pass this on as XML
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)
