"""Settle the decimal mark and the order of day, month and year, which each file has for itself."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from nearkin.files.columns import Reading, merged
from nearkin.files.dates import in_their_century
from nearkin.files.grid import Grid
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option


class Part(NamedTuple):
    """One file's rows of a column, and their values under each convention that fits them all."""

    file: int
    cells: pl.Series
    holds: str
    values: dict[str, pl.Series]


def by_file(
    column: dict[int, pl.Series], reading: Reading, grids: Sequence[Grid], settings: Settings
) -> Iterator[Part]:
    """Cut the reading of a column, whose cells are given by the number of their file, into each file's part."""
    start, holds = 0, "text" if reading.doubtful else reading.holds
    for file, cells in column.items():
        values = reading.values
        if len(column) > 1:
            values = {key: series.slice(start, len(cells)) for key, series in values.items()}
            start += len(cells)
            if list(values) in (["."], [","]) and not cells.cast(pl.String).str.contains(*values, literal=True).any():
                values = {"": values.popitem()[1]}  # the mark is that of another file
        if not grids[file].typed:
            yield Part(file, cells, holds, _fitting(values, cells, holds, grids[file], settings))


def _fitting(
    values: dict[str, pl.Series], cells: pl.Series, holds: str, grid: Grid, settings: Settings
) -> dict[str, pl.Series]:
    """Keep the conventions that fit every cell, or merge them if no cell's value depends on the choice."""
    if len(values) == 1:
        return values
    any_value = merged(list(values.values()))
    fitting = {key: series for key, series in values.items() if series.null_count() == any_value.null_count()}
    if len(fitting) != 1 and not any((series != any_value).any() for series in values.values()):
        return {"": any_value}
    if "ymd" in fitting and settings.dates != "ymd" and _are_days_as_years(fitting["ymd"].cast(pl.Date)):
        del fitting["ymd"]
    if not fitting:
        misfits = [(series.is_null() & any_value.is_not_null()).arg_max() or 0 for series in values.values()]
        raise NearkinError(
            f"Column {cells.name!r} of {grid.name} writes {holds} in two ways: {grid.cite(cells, min(misfits))} and "
            f"{grid.cite(cells, max(misfits))}. Write them alike."
        )
    return fitting


def _are_days_as_years(dates: pl.Series) -> bool:
    """Tell whether dates reach into the future just as far as days go: 31/01/24 is not in 2031."""
    return bool((dates > dt.date.today()).any() and dates.dt.year().is_between(2001, 2031).all())


def settle(part: Part, grid: Grid, shown: list[set[str]], settings: Settings) -> pl.Series:
    """Return a column's values, by the option, or by what the file's other columns, its format or other files show."""
    option = "dates" if part.holds == "dates" else "decimal"
    elsewhere = set[str]().union(*shown) if option == "dates" else set()
    for hints in (part.values, {getattr(settings, option)}, shown[part.file], {grid.decimal}, elsewhere):
        if len(hinted := [values for key, values in part.values.items() if key in hints]) == 1:
            (values,) = hinted
            return in_their_century(values, part.cells, grid, settings.latest_year) if option == "dates" else values
    first, *others = part.values.values()
    row = max((first != other).arg_max() or 0 for other in others)
    ways = [bit for key, each in part.values.items() for bit in (", and ", f"{each[row]} with ", Option(option, key))]
    start = f"Column {part.cells.name!r} of {grid.name} is ambiguous: {grid.cite(part.cells, row)} is "
    raise NearkinError(start, *ways[1:], ". Say which.")
