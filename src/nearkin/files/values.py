"""Turn the cells of one or more files into values, reading the columns of one name alike."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from operator import call
from typing import NamedTuple

import polars as pl

from nearkin.files.columns import Reading, read_column
from nearkin.files.layout import Grid
from nearkin.files.plain import plain_readers
from nearkin.files.settings import Settings
from nearkin.messages import listing, warn
from nearkin.spellings import CODE, GAP_WORDS

_THREADS_FROM = 100_000  # cells
_TEXTS = pl.String, pl.Categorical, pl.Enum
_CONVENTIONS = {"numbers": ("decimal", ".", ","), "dates": ("dates", "dmy", "mdy")}


class _Part(NamedTuple):
    """One file's rows of a column, and their values under each convention that fits them all."""

    file: int
    cells: pl.Series
    holds: str
    values: dict[str, pl.Series]


def read_values(grids: Sequence[Grid], settings: Settings) -> list[tuple[pl.DataFrame, str]]:
    """Return the values of each grid, and its decimal mark."""
    columns: dict[str, dict[int, pl.Series]] = {}
    for file, grid in enumerate(grids):
        for cells in grid.cells:
            columns.setdefault(cells.name, {})[file] = cells
    untyped = [column for column in columns.values() if not all(grids[file].typed for file in column)]
    readings = _read_columns(untyped, grids, settings)
    parts = []
    for column, reading in zip(untyped, readings, strict=True):
        with _excusing(next(iter(column.values())).name, settings):
            parts += _split(column, reading, grids, settings)
    shown: list[set[str]] = [set() for _ in grids]  # the conventions of which each file has a clear case
    for part in parts:
        if len(part.values) == 1:
            shown[part.file] |= part.values.keys()
    chosen: list[dict[str, pl.Series]] = [{} for _ in grids]
    for part in parts:
        with _excusing(part.cells.name, settings):
            chosen[part.file][part.cells.name] = _choose(part, grids[part.file], shown, settings)
    tables = (
        pl.DataFrame({cells.name: _as_asked(values.get(cells.name, cells), settings) for cells in grid.cells})
        for grid, values in zip(grids, chosen, strict=True)
    )
    return [(table, _mark(own, settings)) for table, own in zip(tables, shown, strict=True)]


def _as_asked(values: pl.Series, settings: Settings) -> pl.Series:
    """Apply `missing` and `keep`. A kept NA makes categories of its column, since in plain text it is a gap."""
    values, kept = _without_missing(values, settings), list(GAP_WORDS.intersection(settings.keep))
    return values.cast(pl.Categorical) if kept and values.dtype == pl.String and values.is_in(kept).any() else values


def _without_missing(values: pl.Series, settings: Settings) -> pl.Series:
    """Apply `missing` by value too, which finds -999.0 for -999, and the gaps in a file that has types."""
    if not settings.missing or not (values.dtype.is_numeric() or values.dtype in _TEXTS):
        return values
    common = pl.Float64 if values.dtype.is_numeric() else pl.String
    gaps = pl.Series(list(settings.missing)).cast(common, strict=False).implode()
    return pl.select(pl.when(~values.cast(common).is_in(gaps)).then(values)).to_series()


def _excusing(name: str, settings: Settings) -> AbstractContextManager[None]:
    return suppress(ValueError) if name in settings.unused else nullcontext()


def _mark(shown: set[str], settings: Settings) -> str:
    return settings.decimal or ("," if "," in shown and "." not in shown else ".")


def _read_columns(columns: list[dict[int, pl.Series]], grids: Sequence[Grid], settings: Settings) -> list[Reading]:
    """Read each column's cells from all files as one."""
    joined = [_joined(list(column.values())) for column in columns]
    declared = [cells.name for grid in grids if grid.typed for cells in grid.cells if cells.dtype in _TEXTS]
    settings = replace(settings, text={*settings.text, *declared})
    by_length: dict[int, list[pl.Series]] = {}
    for texts in joined:
        by_length.setdefault(len(texts), []).append(texts)
    readings: dict[str, Reading] = {}
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        run = pool.map if max(by_length, default=0) * len(joined) > _THREADS_FROM else map
        for found in run(call, [reader for some in by_length.values() for reader in plain_readers(some, settings)]):
            readings |= found
        others = [texts for texts in joined if texts.name not in readings]
        readings |= run(lambda texts: (texts.name, read_column(texts, settings)), others)
    for texts in joined:
        if _has_na_as_a_code(texts, readings[texts.name], grids, settings):
            warn(
                f"Column {texts.name!r} has codes of two letters, and 'NA' is read as one of them. "
                f"If it is a gap, use {settings.spell('missing', ['NA'])}."
            )
            readings[texts.name] = read_column(texts, replace(settings, keep=[*settings.keep, "NA"]))
    return [readings[texts.name] for texts in joined]


def _joined(parts: list[pl.Series]) -> pl.Series:
    return parts[0] if len(parts) == 1 else pl.concat([cells.cast(pl.String) for cells in parts])


def _has_na_as_a_code(texts: pl.Series, reading: Reading, grids: Sequence[Grid], settings: Settings) -> bool:
    """Tell whether NA stands among the likes of DE and US, and nowhere else for a gap."""

    def has_codes(cells: pl.Series) -> bool:
        return all(part.str.contains(f"^(?:{CODE})?$").all() for part in (cells.head(), cells))

    if reading.holds != "text" or reading.values[""].null_count() == texts.null_count():
        return False
    if "NA" in settings.missing or texts.name in settings.unused or not has_codes(texts) or "NA" not in texts:
        return False
    others = (cells for grid in grids if not grid.typed for cells in grid.cells if not has_codes(cells))
    return texts.drop_nulls().n_unique() > 1 and not any("NA" in cells for cells in others)


def _split(column: dict[int, pl.Series], reading: Reading, grids: Sequence[Grid], settings: Settings) -> list[_Part]:
    if reading.strays:
        _report_strays(column, reading, grids, settings)
    parts, start = [], 0
    for file, cells in column.items():
        values = {key: series.slice(start, len(cells)) for key, series in reading.values.items()}
        start += len(cells)
        if len(column) > 1 and list(values) in (["."], [","]):  # the mark may be that of another file alone
            ((mark, series),) = values.items()
            values = {mark if cells.cast(pl.String).str.contains(mark, literal=True).any() else "": series}
        if grids[file].sheet and len(values) > 1 and reading.holds == "numbers":  # a sheet's own numbers have points
            values[","] = values["."].zip_with(cells.cast(pl.Float64, strict=False).is_not_null(), values[","])
        if not grids[file].typed:
            parts.append(_Part(file, cells, reading.holds, _fitting(values, cells, reading.holds, grids[file])))
        elif reading.holds == "text" and cells.dtype not in (pl.Categorical, pl.Enum):
            parts.append(_Part(file, cells, reading.holds, values))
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
        one, other = (
            (first.is_null() & second.is_not_null()).arg_max(),
            (second.is_null() & first.is_not_null()).arg_max(),
        )
        raise ValueError(
            f"Column {cells.name!r} of {grid.name} writes {holds} in two ways: {_cite(cells, grid, one)} and "
            f"{_cite(cells, grid, other)}. Write them alike."
        )
    return fitting


def _choose(part: _Part, grid: Grid, shown: list[set[str]], settings: Settings) -> pl.Series:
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
    raise ValueError(
        f"Column {part.cells.name!r} of {grid.name} is ambiguous: {_cite(part.cells, grid, row)} is {first[row]} with "
        f"{settings.spell(option, choices[0])}, and {second[row]} with {settings.spell(option, choices[1])}. Say which."
    )


def _cite(cells: pl.Series, grid: Grid, row: int | None) -> str:
    return f"{cells[row or 0]!r} in row {grid.rows[row or 0]}"


def _report_strays(column: dict[int, pl.Series], reading: Reading, grids: Sequence[Grid], settings: Settings) -> None:
    word = reading.strays[0]
    grid, cells = next((grids[file], c) for file, cells in column.items() if word in (c := cells.cast(pl.String)))
    row = (cells == word).arg_max() or 0
    as_gaps = settings.spell("missing", [word.strip() for word in reading.strays[:3]])
    as_text = settings.spell("text", [cells.name])
    words = [own.filter(own.is_in(reading.strays)) for own in (part.cast(pl.String) for part in column.values())]
    # One file's codes may have letters, while those of a longer one happen to have none.
    outnumbered = any(
        own.n_unique() > 1 and 2 * len(own) > part.count() for own, part in zip(words, column.values(), strict=True)
    )
    if (reading.doubtful or (outnumbered and len(column) > 1)) and cells.name not in settings.unused:
        warn(
            f"Column {cells.name!r} has {reading.holds} and words such as {listing(reading.strays[:3])}, and is read "
            f"as categories. If the words are gaps, use {as_gaps}; if not, {as_text} silences this."
        )
        return
    raise ValueError(
        f"Column {cells.name!r} of {grid.name} holds {reading.holds}, but has {_cite(cells, grid, row)}. Correct it, "
        f"make it a gap with {as_gaps}, leave the row out with {settings.spell('skip_rows', [grid.rows[row]])}, "
        f"or read the column as categories with {as_text}."
    )
