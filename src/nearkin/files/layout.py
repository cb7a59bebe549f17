"""Make a grid of the rows below a header: without the empty ones, a row of units, totals and notes."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import polars as pl

from nearkin.files.grid import Grid, check_width
from nearkin.files.header import Row, filled
from nearkin.files.numbers import read_numbers
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, listing, warn

_MOST_NOTES = 100  # rows
_UNIT = re.compile(r"[-+]+|[(\[]\D[^,]*[)\]]")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?")


def lay_out(name: str, names: Row, body: pl.DataFrame, header: int, settings: Settings) -> Grid:
    """Make a grid of the text below the header row."""
    check_width(name, body.width)
    given = [unicodedata.normalize("NFC", " ".join((cell or "").split())) for cell in names]
    given += [""] * (body.width - len(given))
    kept = [at for at, title in enumerate(given) if title or not _blank(body.to_series(at)).all()]
    titles = [given[old] or (f"Unnamed: {new}" if header else f"column_{new + 1}") for new, old in enumerate(kept)]
    if repeated := [title for title, count in Counter(titles).items() if count > 1]:
        raise NearkinError(f"{name} has duplicate column names: {listing(repeated)}. Rename or drop the copies.")
    cells = pl.DataFrame([body.to_series(at).alias(title) for at, title in zip(kept, titles, strict=True)])
    grid = Grid(name, cells, pl.int_range(header + 1, header + 1 + cells.height, eager=True))
    if absent := [row for row in settings.skip_rows if not 1 <= row <= header + cells.height]:
        raise NearkinError(f"{name} has no row {absent[0]} to leave out. Its rows are 1 to {header + cells.height}.")
    grid = grid.without([row - header - 1 for row in settings.skip_rows if row > header])
    return _without_totals(_without_notes(_without_units(grid.without(_blank_rows(grid.cells)))), settings)


def _blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars() == "").fill_null(True)


def _blank_rows(cells: pl.DataFrame) -> Sequence[int] | pl.Series:
    if cells.is_empty():
        return []
    first, *others = sorted(cells, key=lambda column: column.null_count())
    rows = (first < "!").fill_null(True).arg_true()  # a quick first sieve, for a space or nothing at the start
    for column in (first, *others):
        rows = rows.filter(_blank(column.gather(rows))) if len(rows) else rows
    return rows


def _without_units(grid: Grid) -> Grid:
    """Drop a first row that has nothing but units in brackets and dashes."""
    if grid.cells.width < 2 or grid.cells.height < 2 or not all(map(_UNIT.fullmatch, filled(grid.cells.row(0)))):
        return grid
    if any(map(_UNIT.fullmatch, filled(grid.cells.row(1)))):
        return grid
    warn(f"Left out row {grid.rows[0]} of {grid.name}, which has only units or dashes.")
    return grid.without([0])


def _without_notes(grid: Grid) -> Grid:
    """Drop the last rows if each is one remark, and an empty row sets them off. A closing code fence goes too."""
    height = start = grid.cells.height
    if height and filled(grid.cells.row(-1)) == ["```"]:
        return grid.without([height - 1])
    while grid.cells.width > 2 and start > max(1, height - _MOST_NOTES):
        row = grid.cells.row(start - 1)
        if filled(row[1:]) or " " not in (row[0] or "").strip():
            break
        start -= 1
    while start < height and grid.rows[start] == grid.rows[start - 1] + 1:
        start += 1
    if start < height:
        warn(f"Left out the notes below the table in {grid.name}, from row {grid.rows[start]} on.")
    return grid.without(range(start, height))


def _without_totals(grid: Grid, settings: Settings) -> Grid:
    """Drop a last row that is called a total, if one of its numbers is the sum of those above."""
    last = grid.cells.height - 1
    words = filled(grid.cells.row(last))[:1] if last > 1 else []
    if not words or not _TOTAL.fullmatch(words[0]) or words[0] in settings.keep:
        return grid
    row = grid.rows[last]
    readings = (numbers for column in grid.cells for numbers in read_numbers(column.str.strip_chars()).values())
    if any(numbers[last] and math.isclose(numbers[last], numbers[:last].sum(), rel_tol=1e-3) for numbers in readings):
        warn(f"Left out the totals in row {row} of {grid.name}. To keep them, use ", Option("keep", words), ".")
        return grid.without([last])
    raise NearkinError(
        f"Row {row} of {grid.name} is called {words[0]!r}, but is no sum of the rows above. Leave it out with ",
        Option("skip_rows", [row], settings.file),
        ", or keep it with ",
        Option("keep", words),
        ".",
    )
