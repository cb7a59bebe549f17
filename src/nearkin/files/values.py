"""Turn the cells of one or more files into values, reading the columns of one name alike."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial

import polars as pl

from nearkin.files.codes import MissingCodes
from nearkin.files.columns import CHOICES, Reading, ascend, read_columns
from nearkin.files.conventions import Part, by_file, settle
from nearkin.files.grid import Grid
from nearkin.files.plain import read_plain
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, listing, warn
from nearkin.spellings import MISSING, missing_among

_BATCH, _THREADED = 100_000, 5000  # cells, and rows
_TEXTS = pl.String, pl.Categorical, pl.Enum


def read_values(grids: Sequence[Grid], each: Sequence[Settings]) -> list[tuple[pl.DataFrame, str]]:
    """Return the values of each grid, and its decimal mark. The first one's settings say what the cells mean."""
    declared = [cells.name for grid in grids if grid.typed for cells in grid.cells if cells.dtype in _TEXTS]
    settings = replace(each[0], text={*each[0].text, *declared})
    codes = MissingCodes(settings.missing, {name: None for grid in grids for name in grid.cells.columns})
    tables = [
        {cells.name: codes.removed_from(cells, grid.stored.get(cells.name)) for cells in grid.cells} for grid in grids
    ]
    names = {name: None for grid in grids if not grid.typed for name in grid.cells.columns}
    columns = {name: {file: table[name] for file, table in enumerate(tables) if name in table} for name in names}
    texts = {name: _joined(list(column.values())) for name, column in columns.items()}
    readings = _read(list(texts.values()), settings)
    used = {name: cells for name, cells in texts.items() if name not in settings.unused}
    readings |= _with_na_as_a_code(texts, readings, settings) | _with_choices(used, readings, grids[0], settings)
    _report_folded(readings)
    parts: list[Part] = []
    for name, column in columns.items():
        with _unless_unused(name, settings):
            if readings[name].strays:
                _report_strays(column, readings[name], grids, each)
            parts += by_file(column, readings[name], grids, settings)
    # The conventions of which each file has a clear case.
    shown = [
        {key for part in parts if part.file == file and len(part.values) == 1 for key in part.values}
        for file in range(len(grids))
    ]
    for part in parts:
        with _unless_unused(name := part.cells.name, settings):
            values = settle(part, grids[part.file], shown, settings).alias(name)
            tables[part.file][name] = values if part.holds == "text" else codes.removed_from(values)
    codes.tell_unmatched()
    decimals = [settings.decimal or ("," if "," in own and "." not in own else ".") for own in shown]
    return [
        (pl.DataFrame([_kept(values, settings) for values in table.values()]), mark)
        for table, mark in zip(tables, decimals, strict=True)
    ]


def _joined(parts: list[pl.Series]) -> pl.Series:
    return parts[0] if len(parts) == 1 else pl.concat([cells.cast(pl.String) for cells in parts])


def _kept(values: pl.Series, settings: Settings) -> pl.Series:
    """Make categories of a column with a kept NA, since in plain text it is a missing value."""
    kept = [word for word in settings.keep if word in MISSING]
    return values.cast(pl.Categorical) if kept and values.dtype == pl.String and values.is_in(kept).any() else values


def _unless_unused(name: str, settings: Settings) -> AbstractContextManager[None]:
    """Suppress the errors of a column that isn't used, which then stays text."""
    return suppress(NearkinError) if name in settings.unused else nullcontext()


def _read(columns: Sequence[pl.Series], settings: Settings) -> dict[str, Reading]:
    """Read columns in batches, which threads share if they are long. Short ones mostly hold the GIL."""
    rows = max([1, *map(len, columns)])
    size = max(1, _BATCH // rows)
    batches = [columns[start : start + size] for start in range(0, len(columns), size)]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        found = (pool.map if rows >= _THREADED else map)(partial(_read_batch, settings=settings), batches)
        return {name: reading for readings in found for name, reading in readings.items()}


def _read_batch(columns: Sequence[pl.Series], settings: Settings) -> dict[str, Reading]:
    plain = {texts.name: reading for texts in columns if (reading := read_plain(texts, settings))}
    return plain | read_columns([texts for texts in columns if texts.name not in plain], settings)


def _with_na_as_a_code(
    texts: dict[str, pl.Series], readings: dict[str, Reading], settings: Settings
) -> dict[str, Reading]:
    """Read again the columns in which NA stands among the likes of DE and US, if it is a missing value in no other."""
    labels = {name: reading.values[""] for name, reading in readings.items() if reading.holds == "text"}
    coded = {
        name: texts[name]
        for name, values in labels.items()
        if values.null_count() > texts[name].null_count() and (texts[name] == "NA").any()
        if "NA" not in missing_among(filter(None, values.unique()))
    }
    if not coded or any((cells == "NA").any() for name, cells in texts.items() if name not in coded):
        return {}
    if used := [name for name in coded if name not in settings.unused]:
        warn(
            f"'NA' is read as a code among those of two letters in {listing(used)}. If it is a missing value, use ",
            Option("missing", ["NA"]),
            ".",
        )
    return _read(list(coded.values()), replace(settings, keep=[*settings.keep, "NA"]))


def _with_choices(
    texts: dict[str, pl.Series], readings: dict[str, Reading], grid: Grid, settings: Settings
) -> dict[str, Reading]:
    """Read again the columns in which 1,2 stands for two ticked boxes, as the file has no decimal commas."""
    if not any("," in reading.values for reading in readings.values()):
        return {}
    marks = {name: _clear_mark(each.values) for name, each in readings.items() if each.holds == "numbers"}
    pairs = {}
    for name in (name for name in texts if marks.get(name) == ","):
        cells = texts[name].filter(readings[name].values[","].is_not_null())
        if cells.head().str.contains(CHOICES).all() and cells.str.contains(CHOICES).all():
            pairs[name] = cells
    shown = {settings.decimal} if settings.decimal else {marks[name] for name in marks if name not in pairs}
    if not pairs or "," in {*shown, grid.decimal} or ("." not in shown and grid.separator == ";"):
        return {}
    if not (names := [name for name, cells in pairs.items() if "." in shown or ascend(cells.unique())]):
        return {}
    warn(
        f"Cells such as 1,2 are read as several answers, and so as categories, in {listing(names)}. For numbers, use ",
        Option("decimal", ","),
        ".",
    )
    return _read([texts[name] for name in names], replace(settings, text=names))


def _clear_mark(values: dict[str, pl.Series]) -> str:
    most = max(map(pl.Series.count, values.values()))
    return "".join([mark for mark in values if values[mark].count() == most])


def _report_folded(readings: dict[str, Reading]) -> None:
    if folded := [(word, usual, name) for name, reading in readings.items() for word, usual in reading.folded.items()]:
        changes = listing([f"{word!r} as {usual!r} in {name!r}" for word, usual, name in folded], str)
        warn(
            f"Labels that differ only in letter case, width or a final period are one: {changes}. Keep one apart with ",
            Option("keep", [folded[0][0]]),
            ".",
        )


def _report_strays(
    column: dict[int, pl.Series], reading: Reading, grids: Sequence[Grid], each: Sequence[Settings]
) -> None:
    """Refuse the words among a column's numbers or dates, or say that they make it categories."""
    texts, word = {file: cells.cast(pl.String) for file, cells in column.items()}, reading.strays[0]
    file = next(file for file, cells in texts.items() if word in cells)
    cells, grid, settings = texts[file], grids[file], each[file]
    row = (cells == word).arg_max() or 0
    as_missing = Option("missing", [word.strip() for word in reading.strays[:3]])
    as_text = Option("text", [cells.name])
    words = [own.filter(own.is_in(reading.strays)) for own in texts.values()]
    # One file's codes may have letters, while those of a longer one happen to have none.
    outnumbered = any(
        own.n_unique() > 1 and 2 * len(own) > part.count() for own, part in zip(words, column.values(), strict=True)
    )
    if (reading.doubtful or (outnumbered and len(column) > 1)) and cells.name not in settings.unused:
        warn(
            f"Column {cells.name!r} has {reading.holds} and words such as {listing(reading.strays[:3])}, and is read "
            f"as categories. If the words are missing values, use ",
            as_missing,
            "; if not, ",
            as_text,
            " silences this.",
        )
        return
    raise NearkinError(
        f"Column {cells.name!r} of {grid.name} holds {reading.holds}, but has {grid.cite(cells, row)}. Correct it, "
        f"make it missing with ",
        as_missing,
        ", leave the row out with ",
        Option("skip_rows", [grid.rows[row]], settings.file),
        ", or read the column as categories with ",
        as_text,
        ".",
    )
