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
    start = 0
    for file, cells in column.items():
        values = reading.values
        if len(column) > 1:
            values = {key: series.slice(start, len(cells)) for key, series in values.items()}
            start += len(cells)
            if list(values) in (["."], [","]) and not cells.cast(pl.String).str.contains(*values, literal=True).any():
                values = {"": values.popitem()[1]}  # the mark is that of another file
        if not grids[file].typed:
            yield Part(file, cells, reading.holds, _fitting(values, cells, reading.holds, grids[file], settings))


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
    if not fitting:
        one = (min(values.values(), key=pl.Series.null_count).is_null() & any_value.is_not_null()).arg_max() or 0
        other = (
            next(series for series in values.values() if series[one] is not None).is_null() & any_value.is_not_null()
        ).arg_max()
        raise NearkinError(
            f"Column {cells.name!r} of {grid.name} writes {holds} in two ways: {grid.cite(cells, other)} and "
            f"{grid.cite(cells, one)}. Write them alike."
        )
    if (
        len(fitting) > 1
        and "ymd" in fitting
        and settings.dates != "ymd"
        and (fitting["ymd"].cast(pl.Date) > dt.date.today()).any()
    ):
        del fitting["ymd"]  # 31/01/24 is no day in 2031
    return fitting


def settle(part: Part, grid: Grid, shown: list[set[str]], settings: Settings) -> pl.Series:
    """Return a column's values, by the option, or by what the file's other columns, its format or other files show."""
    option = "dates" if part.holds == "dates" else "decimal"
    elsewhere = set[str]().union(*shown) if option == "dates" else set()
    for hints in (part.values, {getattr(settings, option)}, shown[part.file], {grid.decimal}, elsewhere):
        if len(hinted := [values for key, values in part.values.items() if key in hints]) == 1:
            return (
                in_their_century(hinted[0], part.cells, grid, settings.latest_year) if option == "dates" else hinted[0]
            )
    first, *others = part.values.values()
    row = max((first != other).arg_max() or 0 for other in others)
    ways = [
        bit
        for key, values in part.values.items()
        for bit in (", and " if values is not first else "", f"{values[row]} with ", Option(option, key))
    ]
    raise NearkinError(
        f"Column {part.cells.name!r} of {grid.name} is ambiguous: {grid.cite(part.cells, row)} is ",
        *ways,
        ". Say which.",
    )
