"""Tell a file's format from its first bytes, and read it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.files.content import Content, Source, all_of, check_size, find_content, start_of
from nearkin.files.delimited import read_delimited
from nearkin.files.document import Document
from nearkin.files.grid import Grid, check_width
from nearkin.files.settings import Settings
from nearkin.files.values import read_values
from nearkin.files.workbook import read_workbook
from nearkin.messages import NearkinError, check_choice

PARQUET_ENDINGS = ".parquet", ".parq", ".pq"
_PARQUET, _WORKBOOKS = b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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

    frame = build_table({column.name: column.to_numpy() for column in values}, library)
    return frame.astype({column.name: "category" for column in values if column.dtype == pl.Categorical})


def read_alike(sources: Sequence[Source], settings: Sequence[Settings]) -> list[Document]:
    """Read files so that columns of one name get one type.

    Each file's settings say where its table is. The first file's say what the cells mean.
    """
    grids = [_read_grid(*pair) for pair in zip(sources, settings, strict=True)]
    return [
        Document(grid.name, grid.cells, *read) for grid, read in zip(grids, read_values(grids, settings), strict=True)
    ]


def _read_grid(source: Source, settings: Settings) -> Grid:
    name, content = find_content(source)
    if isinstance(content, Path) and content.is_dir():
        files = parquet_files(content)
        check_size(name, sum(file.stat().st_size for file in files))
        return _read_parquet(name, files, settings)
    start = start_of(content)
    if start.startswith(_PARQUET):
        return _read_parquet(name, content, settings)
    if start.startswith(_WORKBOOKS):
        return read_workbook(name, all_of(content), settings)
    return read_delimited(name, content, settings)


def parquet_files(folder: Path) -> list[Path]:
    """Return a folder's files as Dask reads them: part.2 before part.10, and without hidden or unfinished ones."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in PARQUET_ENDINGS and file.is_file()
        if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise NearkinError(f"{folder} is a folder with no Parquet files. Name a file in it.")
    return sorted(sorted(files), key=_with_numbers)


def _with_numbers(file: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", str(file)))]


def _read_parquet(name: str, source: Content | list[Path], settings: Settings) -> Grid:
    if settings.skip_rows:
        raise NearkinError(f"{name} is Parquet, and rows can only be left out of a text file or a sheet.")
    try:
        scan = pl.scan_parquet(source, glob=False)
        check_width(name, len(scan.collect_schema()))
        cells = scan.collect()
    except pl.exceptions.PolarsError as error:
        raise NearkinError(f"{name} can't be read as Parquet: {str(error).splitlines()[0]}.") from None
    return Grid(name, cells, pl.int_range(1, cells.height + 1, eager=True), typed=True)
