"""Find the table among a file's rows: below its title, without its blank rows, above its totals and notes."""

import math
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self, TypeAlias

import polars as pl

from nearkin.files.numbers import read_numbers
from nearkin.files.settings import Settings
from nearkin.messages import listing, warn

Row: TypeAlias = Sequence[str | None]

MOST_COLUMNS = 100_000
HEAD_ROWS = 100  # the header is looked for among this many

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_UNIT = re.compile(r"[-+]+|[(\[]\D[^,]*[)\]]")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?")


@dataclass(frozen=True)
class Grid:
    """The cells of a table, under its column names."""

    name: str  # what messages call the file
    cells: pl.DataFrame
    rows: pl.Series  # where each row is in the file, from 1
    decimal: str | None = "."  # the mark to assume; a file with semicolons or tabs may have either
    sheet: bool = False
    typed: bool = False  # the file declares its columns' types, so its text is meant as text

    def __post_init__(self) -> None:
        if patterns := [name for name in self.cells.columns if name == "*" or (name[:1], name[-1:]) == ("^", "$")]:
            raise ValueError(
                f"{self.name} has column names that Polars takes for patterns: {listing(patterns)}. Rename them."
            )

    def without(self, positions: Sequence[int] | pl.Series) -> Self:
        """Return the grid less some rows."""
        if not len(positions):
            return self
        kept = pl.repeat(True, self.cells.height, eager=True).scatter(positions, False)
        return replace(self, cells=self.cells.filter(kept), rows=self.rows.filter(kept))


def check_width(name: str, columns: int) -> None:
    """Refuse a table that is wider than the stated limit."""
    if columns > MOST_COLUMNS:
        raise ValueError(f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}.")


def _filled(row: Row) -> list[str]:
    return [text for cell in row if cell and (text := cell.strip())]


def find_header(name: str, head: Sequence[Row], settings: Settings) -> int:
    """Return the number of the row that names the columns, counted from 1, or 0 if none does."""
    if not any(map(_filled, head)):
        raise ValueError(f"{name} is empty.")
    if settings.header is not None:
        if settings.header > len(head):
            raise ValueError(f"{name} has only {len(head)} rows, so row {settings.header} can't be its header.")
        if settings.header and not _filled(head[settings.header - 1]):
            raise ValueError(f"Row {settings.header} of {name} is empty, so it can't be the header.")
        return settings.header
    rows = [at for at, row in enumerate(head) if _filled(row)]
    counts = [len(_filled(head[at])) for at in rows]
    skipped = next(n for n, at in enumerate(rows) if not _is_title(head[at], counts[n], counts[n + 1 :]))
    at = rows[skipped]
    if skipped and counts[skipped - 1] > 1 and _is_data(head[at]):
        at = rows[skipped - 1]  # a header in which some names are missing
    if _is_data(head[at]):
        raise ValueError(
            f"Row {at + 1} of {name} looks like data, not like column names: {listing(_filled(head[at])[:4])}. "
            f"If the file has no header, use {settings.spell('header', 0)}; "
            f"if these are the names, use {settings.spell('header', at + 1)}."
        )
    if above := [cells[0] for cells in map(_filled, head[:at]) if cells]:
        warn(
            f"The header of {name} is taken from row {at + 1}, below {above[0][:60]!r}. "
            f"Change that with {settings.spell('header', 1)}."
        )
    return at + 1


def _is_title(row: Row, count: int, below: Sequence[int]) -> bool:
    """Tell whether a row fills too few cells to name the columns below it. An index column needs no name."""
    width = max(below[0], statistics.median_low(below)) if below else 0
    return 3 * count <= 2 * width and not (count == width - 1 and not _filled(row[:1]))


def _is_data(row: Row) -> bool:
    """Tell whether a row has numbers that aren't a series, as years, wavelengths or question numbers would be."""
    numbers = [float(cell.replace(",", ".")) for cell in _filled(row) if _NUMBER.fullmatch(cell)]
    steps = [after - before for before, after in pairwise(numbers)]
    if not numbers or all(1800 < number < 2200 and number.is_integer() for number in numbers):
        return False
    return not (set(steps) == {1} or (len(steps) > 5 and (min(steps) > 0 or max(steps) < 0)))


def lay_out(name: str, names: Row, body: pl.DataFrame, header: int, settings: Settings) -> Grid:
    """Make a grid of the text below the header row."""
    check_width(name, body.width)
    given = [unicodedata.normalize("NFC", " ".join((cell or "").split())) for cell in names]
    given += [""] * (body.width - len(given))
    pairs = [(title, cells) for title, cells in zip(given, body, strict=True) if title or not _blank(cells).all()]
    titles = [title or (f"Unnamed: {at}" if header else f"column_{at + 1}") for at, (title, _) in enumerate(pairs)]
    if repeated := [title for title, count in Counter(titles).items() if count > 1]:
        raise ValueError(f"{name} has duplicate column names: {listing(repeated)}. Rename or drop the copies.")
    cells = pl.DataFrame([cells.alias(title) for title, (_, cells) in zip(titles, pairs, strict=True)])
    grid = Grid(name, cells, pl.int_range(header + 1, header + 1 + cells.height, eager=True))
    grid = grid.without([row - header - 1 for row in settings.skip_rows if header < row <= header + cells.height])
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
    if grid.cells.width < 2 or grid.cells.height < 2 or not all(map(_UNIT.fullmatch, _filled(grid.cells.row(0)))):
        return grid
    if any(map(_UNIT.fullmatch, _filled(grid.cells.row(1)))):
        return grid
    warn(f"Left out row {grid.rows[0]} of {grid.name}, which has only units or dashes.")
    return grid.without([0])


def _without_notes(grid: Grid) -> Grid:
    """Drop the last rows if each is one remark, and an empty row sets them off. A closing code fence goes too."""
    height = start = grid.cells.height
    if height and _filled(grid.cells.row(-1)) == ["```"]:
        return grid.without([height - 1])
    while grid.cells.width > 2 and start > max(1, height - HEAD_ROWS):
        row = grid.cells.row(start - 1)
        if _filled(row[1:]) or " " not in (row[0] or "").strip():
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
    words = _filled(grid.cells.row(last))[:1] if last > 1 else []
    if not words or not _TOTAL.fullmatch(words[0]) or words[0] in settings.keep:
        return grid
    row = grid.rows[last]
    readings = (numbers for column in grid.cells for numbers in read_numbers(column.str.strip_chars()).values())
    if any(numbers[last] and math.isclose(numbers[last], numbers[:last].sum(), rel_tol=1e-3) for numbers in readings):
        warn(f"Left out the totals in row {row} of {grid.name}. To keep them, use {settings.spell('keep', words)}.")
        return grid.without([last])
    raise ValueError(
        f"Row {row} of {grid.name} is called {words[0]!r}, but is no sum of the rows above. Leave it out with "
        f"{settings.spell('skip_rows', [row])}, or keep it with {settings.spell('keep', words)}."
    )
