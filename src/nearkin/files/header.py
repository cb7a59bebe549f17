"""Find the row that names the columns, below any title."""

import re
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, listing, warn

Row: TypeAlias = Sequence[str | None]

HEAD_ROWS = 100  # the header is looked for among this many

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")


def filled(row: Row) -> list[str]:
    """Return the texts of the cells that have any."""
    return [text for cell in row if cell and (text := cell.strip())]


def find_header(name: str, head: Sequence[Row], settings: Settings) -> int:
    """Return the number of the row that names the columns, counted from 1, or 0 if none does."""
    texts = [[] if number in settings.skip_rows else filled(row) for number, row in enumerate(head, 1)]
    if not any(texts):
        raise NearkinError(f"{name} is empty.")
    if settings.header is not None:
        if settings.header > len(head):
            raise NearkinError(f"{name} has only {len(head)} rows, so row {settings.header} can't be its header.")
        if settings.header and not texts[settings.header - 1]:
            raise NearkinError(f"Row {settings.header} of {name} is empty, so it can't be the header.")
        return settings.header
    rows = [at for at, row in enumerate(texts) if row]
    counts = [len(texts[at]) for at in rows]
    skipped = next(n for n, at in enumerate(rows) if not _is_title(head[at], counts[n], counts[n + 1 :]))
    at = rows[skipped]
    if skipped and counts[skipped - 1] > 1 and _is_data(texts[at]):
        at = rows[skipped - 1]  # a header in which some names are missing
    if _is_data(texts[at]):
        raise NearkinError(
            f"Row {at + 1} of {name} looks like data, not like column names: {listing(texts[at][:4])}. "
            f"If the file has no header, use ",
            Option("header", 0),
            "; if these are the names, use ",
            Option("header", at + 1),
            ".",
        )
    if above := [cells[0] for cells in texts[:at] if cells]:
        warn(
            f"The header of {name} is taken from row {at + 1}, below {above[0][:60]!r}. Change that with ",
            Option("header", 1),
            ".",
        )
    return at + 1


def _is_title(row: Row, count: int, below: Sequence[int]) -> bool:
    """Tell whether a row fills too few cells to name the columns below it. An index column needs no name."""
    width = max(below[0], statistics.median_low(below)) if below else 0
    return 3 * count <= 2 * width and not (count == width - 1 and not filled(row[:1]))


def _is_data(texts: list[str]) -> bool:
    """Tell whether a row has numbers that aren't a series, as years, wavelengths or question numbers would be."""
    numbers = [float(text.replace(",", ".")) for text in texts if _NUMBER.fullmatch(text)]
    steps = [after - before for before, after in pairwise(numbers)]
    if not numbers or all(1800 < number < 2200 and number.is_integer() for number in numbers):
        return False
    return not (set(steps) == {1} or (len(steps) > 5 and (min(steps) > 0 or max(steps) < 0)))
