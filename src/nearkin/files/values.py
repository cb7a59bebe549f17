"""Turn the cells of one or more files into values, reading the columns of one name alike."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from operator import call

import polars as pl

from nearkin.files.columns import Reading, read_column
from nearkin.files.conventions import by_file, clear_conventions, decimal_mark, settle
from nearkin.files.grid import Grid
from nearkin.files.plain import plain_readers
from nearkin.files.settings import Settings
from nearkin.files.words import GAP_WORDS
from nearkin.messages import NearkinError, Option, listing, warn
from nearkin.spellings import CODE

_THREADS_FROM = 100_000  # cells
_TEXTS = pl.String, pl.Categorical, pl.Enum


def read_values(grids: Sequence[Grid], each: Sequence[Settings]) -> list[tuple[pl.DataFrame, str]]:
    """Return the values of each grid, and its decimal mark. The first one's settings say what the cells mean."""
    settings = each[0]
    columns: dict[str, dict[int, pl.Series]] = {}
    for file, grid in enumerate(grids):
        for cells in grid.cells:
            columns.setdefault(cells.name, {})[file] = cells
    untyped = [column for column in columns.values() if not all(grids[file].typed for file in column)]
    readings = _read_columns(untyped, grids, settings)
    parts = []
    for column, reading in zip(untyped, readings, strict=True):
        with _excusing(next(iter(column.values())).name, settings):
            if reading.strays:
                _report_strays(column, reading, grids, each)
            parts += by_file(column, reading, grids)
    shown = clear_conventions(parts, len(grids))
    chosen: list[dict[str, pl.Series]] = [{} for _ in grids]
    for part in parts:
        with _excusing(part.cells.name, settings):
            chosen[part.file][part.cells.name] = settle(part, grids[part.file], shown, settings)
    tables = (
        pl.DataFrame({cells.name: _as_asked(values.get(cells.name, cells), settings) for cells in grid.cells})
        for grid, values in zip(grids, chosen, strict=True)
    )
    return [(table, decimal_mark(own, settings)) for table, own in zip(tables, shown, strict=True)]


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
    """Leave a column as text if it can't be read, but isn't used either."""
    return suppress(NearkinError) if name in settings.unused else nullcontext()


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
                f"If it is a gap, use ",
                Option("missing", ["NA"]),
                ".",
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


def _report_strays(
    column: dict[int, pl.Series], reading: Reading, grids: Sequence[Grid], each: Sequence[Settings]
) -> None:
    """Refuse the words among a column's numbers or dates, or say that they make it categories."""
    texts, word = {file: cells.cast(pl.String) for file, cells in column.items()}, reading.strays[0]
    file = next(file for file, cells in texts.items() if word in cells)
    cells, grid, settings = texts[file], grids[file], each[file]
    row = (cells == word).arg_max() or 0
    as_gaps = Option("missing", [word.strip() for word in reading.strays[:3]])
    as_text = Option("text", [cells.name])
    words = [own.filter(own.is_in(reading.strays)) for own in texts.values()]
    # One file's codes may have letters, while those of a longer one happen to have none.
    outnumbered = any(
        own.n_unique() > 1 and 2 * len(own) > part.count() for own, part in zip(words, column.values(), strict=True)
    )
    if (reading.doubtful or (outnumbered and len(column) > 1)) and cells.name not in settings.unused:
        warn(
            f"Column {cells.name!r} has {reading.holds} and words such as {listing(reading.strays[:3])}, and is read "
            f"as categories. If the words are gaps, use ",
            as_gaps,
            "; if not, ",
            as_text,
            " silences this.",
        )
        return
    raise NearkinError(
        f"Column {cells.name!r} of {grid.name} holds {reading.holds}, but has {grid.cite(cells, row)}. Correct it, "
        f"make it a gap with ",
        as_gaps,
        ", leave the row out with ",
        Option("skip_rows", [grid.rows[row]], settings.file),
        ", or read the column as categories with ",
        as_text,
        ".",
    )
