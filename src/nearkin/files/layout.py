"""Make a grid of the rows below a header: without its further rows, empty lines, totals and notes."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.files.grid import Grid, check_width
from nearkin.files.header import Row, filled, read_header
from nearkin.files.numbers import read_numbers
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, listing, warn

_MOST_NOTES = 100  # rows
_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|(zwischen)?summe|gesamt|totaal|totale):?\s*$"


def lay_out(
    name: str,
    names: Row,
    body: pl.DataFrame,
    header: int,
    settings: Settings,
    empty_lines: Callable[[], Collection[int]] = list,
) -> Grid:
    """Make a grid of the text below the header row. `empty_lines` finds the rows that don't even have separators."""
    check_width(name, body.width)
    grid = Grid(name, body, pl.int_range(header + 1, header + 1 + body.height, eager=True))
    if absent := [row for row in settings.skip_rows if not 1 <= row <= header + body.height]:
        raise NearkinError(f"{name} has no row {absent[0]} to leave out. Its rows are 1 to {header + body.height}.")
    grid = grid.without([row - header - 1 for row in settings.skip_rows if row > header])
    blank = _blank_rows(grid.cells)
    table = grid.without(blank)
    titles, extra, what = read_header([names, *table.cells.head(3).rows()]) if header else ([], 0, "")
    if extra:
        header = table.rows[extra - 1]
        warn(f"The header of {name} goes on to row {header}, with {what}.")
    table = _without_totals(_without_notes(table.without(range(extra))), settings)
    last = table.rows[-1] if len(table.rows) else 0
    between = {row for row in map(grid.rows.item, blank) if header < row < last}
    # In a single column, an empty line is how a missing value is written.
    if between and (kept := sorted(between.difference(empty_lines() if body.width > 1 else ()))):
        advice = f"{name} has rows of only missing values, which are kept: {listing(kept)}. Leave one out with "
        warn(advice, Option("skip_rows", kept[:1], settings.file), ".")
        table = grid.without((~grid.rows.is_in([*table.rows, *kept])).arg_true())
    return _named(table, titles, settings)


def too_wide(name: str, row: int, width: int, settings: Settings) -> NearkinError:
    """Return the error for a row with more cells than there are columns."""
    return NearkinError(
        f"Row {row} of {name} has more cells than the header's {width}. Put quotes around a cell that has the "
        "separator in it, name all columns, choose another header, or use ",
        Option("skip_rows", [row], settings.file),
        ".",
    )


def _named(grid: Grid, given: list[str], settings: Settings) -> Grid:
    """Give each column a name of its own, and drop those with neither name nor cells."""
    untitled = [at for at in range(grid.cells.width) if at >= len(given) or not given[at]]
    empty = {at for at in untitled if _blank(grid.cells.to_series(at)).all()}
    if given and (extra := [at for at in untitled if at >= len(given) and at not in empty]):
        row = grid.rows[_blank(grid.cells.to_series(extra[0])).arg_min() or 0]
        raise too_wide(grid.name, row, len(given), settings)
    titles, counts, taken = dict[str, None](), Counter[str](), set(given)
    kept = [at for at in range(grid.cells.width) if at not in empty]
    for new, old in enumerate(kept):
        title = free = given[old] or f"Unnamed: {new}" if given else f"column_{new + 1}"
        while free in titles or (free != title and free in taken):
            counts[title] += 1
            free = f"{title}_{counts[title] + 1}"
        titles[free] = None
    if counts:
        warn(f"{grid.name} repeats column names: {listing(counts)}. The copies get _2, _3 and so on after them.")
    cells = grid.cells[:, kept] if empty else grid.cells.clone()
    cells.columns = list(titles)
    return replace(grid, cells=cells)


def _blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars() == "").fill_null(True)


def _blank_rows(cells: pl.DataFrame) -> list[int]:
    fullest = cells.to_series()
    fullest = min(cells, key=pl.Series.null_count) if fullest.has_nulls() else fullest
    # A blank cell sorts before "!", which is quicker to test than to strip each cell.
    if not fullest.has_nulls() and not (fullest < "!").any():
        return []
    rows = _blank(fullest).arg_true()
    for column in cells:
        rows = rows.filter(_blank(column.gather(rows))) if len(rows) else rows
    return rows.to_list()


def _without_notes(grid: Grid) -> Grid:
    """Drop the last rows if each is one remark, and an empty row sets them off. A closing code fence goes too."""
    height = start = grid.cells.height
    if height and (grid.cells[-1, 0] or "").strip() == "```":
        return grid.without([height - 1])
    while grid.cells.width > 2 and start > max(1, height - _MOST_NOTES):
        if " " not in (grid.cells[start - 1, 0] or "").strip() or filled(grid.cells.row(start - 1)[1:]):
            break
        start -= 1
    while start < height and grid.rows[start] == grid.rows[start - 1] + 1:
        start += 1
    if start < height:
        warn(f"Left out the notes below the table in {grid.name}, from row {grid.rows[start]} on.")
    return grid.without(range(start, height))


def _without_totals(grid: Grid, settings: Settings) -> Grid:
    """Drop the rows that are called totals, if each has a number that is the sum of other rows."""
    labels = grid.cells.to_series()
    if labels.has_nulls():
        labels = pl.select(pl.coalesce(grid.cells[:, :3])).to_series()
    if not (called := labels.str.contains(_TOTAL)).any():
        return grid
    if labels.str.strip_chars().str.to_lowercase().last() == "grand total":  # as Excel puts it below "North Total"
        called |= labels.str.contains(r"(?i) total\s*$")
    totals = [at for at in called.arg_true() if labels[at].strip() not in settings.keep]
    if not totals or len(labels) <= 2 * len(totals):
        return grid
    words, rows = sorted({labels[at].strip() for at in totals}), grid.rows.gather(totals).to_list()
    sums = np.zeros(len(totals), bool)
    numeric = [column.str.strip_chars() for column in grid.cells if re.search(r"\d", str(column[totals[-1]]))]
    for readings in read_numbers(numeric) if numeric else ():
        for numbers in readings.values():
            sums |= _are_sums(numbers.cast(float).fill_null(0).to_numpy(writable=True), totals)
    if sums.all():
        warn(f"Left out the totals of {grid.name}, in row {listing(rows)}. Keep them with ", Option("keep", words), ".")
        return grid.without(totals)
    if totals[-1] != len(labels) - 1 or (len(totals) > 1 and not sums[-1]):  # a label, as in "Total" and "Partial"
        return grid
    row, word = rows[at := sums.argmin()], labels[totals[at]]
    raise NearkinError(
        f"Row {row} of {grid.name} is called {word!r}, but is no sum of the rows above. Leave it out with ",
        Option("skip_rows", [row], settings.file),
        ", or keep it with ",
        Option("keep", words),
        ".",
    )


def _are_sums(numbers: np.ndarray, totals: list[int]) -> np.ndarray:
    """Tell which totals sum several rows: those up to the total before, those down to the next, all above, or all."""
    stated, numbers[totals] = numbers[totals], 0

    def spans(terms: np.ndarray) -> np.ndarray:
        running = np.append(0, np.cumsum(terms)[[*totals, -1]])
        return np.array([np.diff(running)[:-1], np.diff(running)[1:], running[1:-1], np.full(len(totals), running[-1])])

    return np.asarray((np.isclose(spans(numbers), stated, rtol=1e-3) & (spans(numbers != 0) > 1)).any(axis=0))
