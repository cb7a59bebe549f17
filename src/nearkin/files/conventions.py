"""Settle the decimal mark and the order of day and month, which each file has for itself."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from nearkin.files.columns import Reading
from nearkin.files.grid import Grid
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option

_CONVENTIONS = {"numbers": ("decimal", ".", ","), "dates": ("dates", "dmy", "mdy")}


class Part(NamedTuple):
    """One file's rows of a column, and their values under each convention that fits them all."""

    file: int
    cells: pl.Series
    holds: str
    values: dict[str, pl.Series]


def by_file(column: dict[int, pl.Series], reading: Reading, grids: Sequence[Grid]) -> list[Part]:
    """Cut the reading of a column, whose cells are given by the number of their file, into each file's part."""
    parts, start = [], 0
    for file, cells in column.items():
        values = {key: series.slice(start, len(cells)) for key, series in reading.values.items()}
        start += len(cells)
        if len(column) > 1 and list(values) in (["."], [","]):  # the mark may be that of another file alone
            ((mark, series),) = values.items()
            values = {mark if cells.cast(pl.String).str.contains(mark, literal=True).any() else "": series}
        if not grids[file].typed:
            parts.append(Part(file, cells, reading.holds, _fitting(values, cells, reading.holds, grids[file])))
        elif reading.holds == "text" and cells.dtype not in (pl.Categorical, pl.Enum):
            parts.append(Part(file, cells, reading.holds, values))
    return parts


def _fitting(values: dict[str, pl.Series], cells: pl.Series, holds: str, grid: Grid) -> dict[str, pl.Series]:
    """Keep the conventions that fit every cell, or merge them if no cell's value depends on the choice."""
    if len(values) == 1:
        return values
    first, second = values.values()
    merged = pl.select(pl.coalesce(first, second)).to_series()
    fitting = {key: series for key, series in values.items() if series.null_count() == merged.null_count()}
    if len(fitting) != 1 and not (first != second).any():
        return {"": merged}
    if not fitting:
        one = (first.is_null() & second.is_not_null()).arg_max()
        other = (second.is_null() & first.is_not_null()).arg_max()
        raise NearkinError(
            f"Column {cells.name!r} of {grid.name} writes {holds} in two ways: {grid.cite(cells, one)} and "
            f"{grid.cite(cells, other)}. Write them alike."
        )
    return fitting


def settle(part: Part, grid: Grid, shown: list[set[str]], settings: Settings) -> pl.Series:
    """Settle an ambiguous column by the option, or by what the file's other columns, its format or other files show."""
    if len(part.values) == 1:
        return next(iter(part.values.values()))
    option, *choices = _CONVENTIONS[part.holds]
    elsewhere = set[str]().union(*shown) if option == "dates" else set()
    for hints in ({getattr(settings, option)}, shown[part.file], {grid.decimal}, elsewhere):
        if len(hinted := [choice for choice in choices if choice in hints]) == 1:
            return part.values[hinted[0]]
    first, second = part.values.values()
    row = (first != second).arg_max() or 0
    raise NearkinError(
        f"Column {part.cells.name!r} of {grid.name} is ambiguous: {grid.cite(part.cells, row)} is {first[row]} with ",
        Option(option, choices[0]),
        f", and {second[row]} with ",
        Option(option, choices[1]),
        ". Say which.",
    )


def clear_conventions(parts: Sequence[Part], files: int) -> list[set[str]]:
    """Return for each file the conventions of which it has a clear case."""
    return [
        {key for part in parts if part.file == file and len(part.values) == 1 for key in part.values}
        for file in range(files)
    ]


def decimal_mark(shown: set[str], settings: Settings) -> str:
    """Return the mark with which to write new numbers into a file that shows these conventions."""
    return settings.decimal or ("," if "," in shown and "." not in shown else ".")
