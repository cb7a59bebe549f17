"""Tell a file's format from its first bytes, and read it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, cast

import polars as pl

from nearkin.files.content import Source, all_of, find_content, format_of
from nearkin.files.delimited import read_delimited
from nearkin.files.document import Document
from nearkin.files.grid import Grid
from nearkin.files.labelled import read_labelled
from nearkin.files.settings import Code, Settings
from nearkin.files.values import read_values
from nearkin.messages import NearkinError, Option, check_choice, warn
from nearkin.table import Frame, FrameLibrary


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    skip_rows: Collection[int] = (),
    decimal: Literal[".", ","] | None = None,
    dates: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    missing: Collection[object] | Mapping[str, object] = (),
    keep: Collection[str] = (),
    text: Collection[str] = (),
    library: FrameLibrary = "polars",
) -> Frame:
    r"""Read a text, Excel, Parquet, ARFF, SPSS, Stata or SAS file. Where it is ambiguous, an error names the option.

    Args:
        source: A path, an open file, or "-" for standard input.
        sheet: The name of a workbook's sheet, or its number from 1. By default, the first that holds a table.
        encoding: The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.
        separator: The character between cells.
        header: The row that names the columns, counted from 1, or 0 if none does.
        skip_rows: Rows to leave out, counted as `header` is.
        decimal: "." or ",", for numbers such as 1,234.
        dates: "dmy", "mdy" or "ymd", for dates such as 01/02/24.
        latest_year: The last year that two digits may stand for. By default, no such date is in the future.
        missing: Further codes for a missing value, in all columns or by column, as in `{"glucose": [0]}`.
        keep: Texts that stay as they are, such as an "NA" that is no missing value.
        text: Columns to read as text, whatever they hold.
        library: The type of the result: "polars", "pandas" or "pyarrow".

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("shop.csv").write_text("zip;price\n01234;1,50\n10115;n/a")
        >>> nk.read_table("shop.csv").rows()
        [('01234', 1.5), ('10115', None)]
    """
    check_choice("library", library, ("polars", "pandas", "pyarrow"))
    codes: Sequence[Code] = _texts(missing)
    if isinstance(missing, Mapping):
        codes = [(name, code) for name, some in missing.items() for code in _texts(some)]
    keep, text = _texts(keep), _texts(text)
    settings = Settings(sheet, encoding, separator, header, skip_rows, decimal, dates, codes, keep, text, latest_year)
    document = read_alike([source], [settings])[0]
    values, index = document.values, list(document.index)
    for name in text:
        check_choice("column", name, values.columns)
    if library == "pandas":
        return _as_pandas(values).set_index(index) if index else _as_pandas(values)
    if index:
        warn(f"Left out the index of {document.name}. To read it as a column, use ", Option("keep", index), ".")
        values = values.drop(index)
    return cast(Frame, values.to_arrow() if library == "pyarrow" else values)


def read_alike(sources: Sequence[Source | Grid], settings: Sequence[Settings]) -> list[Document]:
    """Read files so that columns of one name get one type.

    Each file's settings say where its table is. The first file's say what the cells mean.
    """
    grids = [
        each if isinstance(each, Grid) else _read_grid(each, own) for each, own in zip(sources, settings, strict=True)
    ]
    for grid, own in zip(grids, settings, strict=True):
        if grid.typed and own.skip_rows:
            raise NearkinError(f"Rows can only be left out of a text file or a sheet, and {grid.name} is neither.")
    return [
        Document(
            grid.name, grid.cells, *read, [name for name in grid.index if name not in settings[0].keep], grid.typed
        )
        for grid, read in zip(grids, read_values(grids, settings), strict=True)
    ]


def _texts(given: object) -> list[str]:
    return list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def _read_grid(source: Source, settings: Settings) -> Grid:
    name, content = find_content(source)
    form = format_of(content)
    if form == "text":
        return read_delimited(name, content, settings)
    if form == "workbook":
        from nearkin.files.workbook import read_workbook  # each format's library is loaded only for its files

        return read_workbook(name, all_of(content), settings)
    if form == "parquet":
        from nearkin.files.parquet import open_dataset

        return open_dataset(name, content).grid()
    if form == "arff":
        from nearkin.files.arff import read_arff

        return read_arff(name, content, settings)
    return read_labelled(name, content, form, settings)


def _as_pandas(values: pl.DataFrame) -> Any:
    """Convert a table. Whole numbers beside a missing value become floats, as usual, unless that would merge some."""
    frame = values.to_pandas(use_threads=False)
    for column in values:
        if column.dtype.is_integer() and column.has_nulls() and (column.cast(pl.Float64).abs() >= 2**53).any():
            frame[column.name] = column.to_pandas(use_pyarrow_extension_array=True).astype(str(column.dtype))
    return frame
