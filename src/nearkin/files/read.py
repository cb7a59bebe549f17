"""Open a file, tell its format from its first bytes, and read it."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl

from nearkin.files.delimited import read_delimited
from nearkin.files.document import Document
from nearkin.files.layout import Grid, check_width
from nearkin.files.settings import Settings
from nearkin.files.values import read_values
from nearkin.files.workbook import read_workbook
from nearkin.messages import check_choice

Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]

MOST_BYTES = 16 * 10**9

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BLOCK = 1 << 24


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    skip_rows: Collection[int] = (),
    decimal: str | None = None,
    dates: str | None = None,
    missing: Collection[str] = (),
    keep: Collection[str] = (),
    text: Collection[str] = (),
    library: str = "polars",
) -> Any:
    """Read a CSV, TSV, Parquet or Excel file as people save it. Where it is ambiguous, an error names the option.

    Args:
        source: A path, an open file, or "-" for standard input.
        sheet: The name of a workbook's sheet, or its number from 1. By default, the first that holds a table.
        encoding: The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.
        separator: The character between cells.
        header: The row that names the columns, counted from 1, or 0 if none does.
        skip_rows: Rows to leave out, counted as `header` is.
        decimal: "." or ",", for numbers such as 1,234.
        dates: "dmy" or "mdy", for dates such as 01/02/2024.
        missing: Further texts that stand for a gap.
        keep: Texts that don't stand for a gap, although they usually do, such as "NA".
        text: Columns to read as text, whatever they hold.
        library: The type of the result: "polars", "pandas" or "pyarrow".
    """
    check_choice("library", library, ("polars", "pandas", "pyarrow"))
    missing, keep, text = (
        [words] if isinstance(words, str) else list(map(str, words)) for words in (missing, keep, text)
    )
    settings = Settings(sheet, encoding, separator, header, skip_rows, decimal, dates, missing, keep, text)
    values = read_alike([source], [settings])[0].values
    for name in text:
        check_choice("column", name, values.columns)
    if library == "polars":
        return values
    if library == "pyarrow":
        return values.to_arrow()
    from nearkin.table import build_table  # this loads scikit-learn, which reading doesn't otherwise need

    return build_table({column.name: column.to_numpy() for column in values}, library)


def read_alike(sources: Sequence[Source], settings: Sequence[Settings]) -> list[Document]:
    """Read files so that columns of one name get one type.

    Each file's settings say where its table is. The first file's say what the cells mean.
    """
    grids = [_read_grid(*pair) for pair in zip(sources, settings, strict=True)]
    return [
        Document(grid.name, grid.cells, *read)
        for grid, read in zip(grids, read_values(grids, settings[0]), strict=True)
    ]


def _read_grid(source: Source, settings: Settings) -> Grid:
    if isinstance(source, str | os.PathLike) and str(source) != "-":
        name, path = str(source), Path(source).expanduser()
        if path.is_dir():
            return _read_parquet(name, _parquet_files(path))
        _check_size(name, path.stat().st_size)
        data = path.read_bytes() if path.is_file() else _read_stream(name, path.open("rb"))
    elif isinstance(source, str | os.PathLike):
        name = "standard input"
        data = _read_stream(name, sys.stdin.buffer)
    else:
        name = str(getattr(source, "name", "the file"))
        data = _read_stream(name, source)
    if data.startswith(_GZIP):
        try:
            data = _read_stream(name, gzip.open(io.BytesIO(data)))  # noqa: SIM115 (it is in memory)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{name} is a damaged gzip file: {error}.") from None
    if data.startswith(_PARQUET):
        return _read_parquet(name, data)
    return (read_workbook if data.startswith(_WORKBOOKS) else read_delimited)(name, data, settings)


def _check_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"{name} is larger than the limit of {MOST_BYTES / 1e9:g} GB. Split it, or take a sample.")


def _read_stream(name: str, stream: Any) -> bytes:
    data = io.BytesIO()
    while block := stream.read(_BLOCK):
        data.write(block.encode() if isinstance(block, str) else block)
        _check_size(name, data.tell())
    return data.getvalue()


def _parquet_files(folder: Path) -> list[Path]:
    files = sorted(folder.rglob("*.parquet"))
    if not files:
        raise ValueError(f"{folder} is a folder with no Parquet files. Name a file in it.")
    _check_size(str(folder), sum(file.stat().st_size for file in files))
    return files


def _read_parquet(name: str, source: bytes | list[Path]) -> Grid:
    try:
        scan = pl.scan_parquet(source, glob=False)
        check_width(name, len(scan.collect_schema()))
        cells = scan.collect()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{name} can't be read as Parquet: {str(error).splitlines()[0]}.") from None
    return Grid(name, cells, pl.int_range(1, cells.height + 1, eager=True), typed=True)
