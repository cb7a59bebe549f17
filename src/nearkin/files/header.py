"""Find the row that names the columns, below any title, and the rows below it that belong to it."""

import re
import statistics
import unicodedata
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import TypeAlias

import polars as pl

from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, listing, warn

Row: TypeAlias = Sequence[str | None]

HEAD_ROWS = 100  # the header is looked for among this many

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b|\d\d?\W?[A-Za-z]{3}\W?\d\d")
_UNIT = re.compile(r"[-+]+|[$€£¥%]|°[CF]?|[(\[]\D[^,]*[)\]]")
_NO_ITEM = {"Response", "Open-Ended Response"}  # what SurveyMonkey has below a question without items


def filled(row: Row) -> list[str]:
    """Return the texts of the cells that have any."""
    return [text for cell in row if cell and (text := cell.strip())]


def texts_of(row: Row) -> list[str]:
    """Return a row's cells in one line each, with single spaces."""
    return [unicodedata.normalize("NFC", " ".join((cell or "").split())) for cell in row]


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
    if skipped and counts[skipped - 1] > 1 and (_has_numbers(texts[at]) or _has_items(head[rows[skipped - 1] :])):
        at = rows[skipped - 1]  # a header in which some names are missing
    if _has_numbers(texts[at]) or _is_like_the_rest(head[at], head[at + 1 :]):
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


def _has_numbers(texts: list[str]) -> bool:
    """Tell whether a row has numbers that aren't a series, as years, wavelengths or question numbers would be."""
    numbers = [float(text.replace(",", ".")) for text in texts if _NUMBER.fullmatch(text)]
    steps = [after - before for before, after in pairwise(numbers)]
    if not numbers or all(1800 < number < 2200 and number.is_integer() for number in numbers):
        return False
    return not (set(steps) == {1} or (len(steps) > 5 and (min(steps) > 0 or max(steps) < 0)))


def _is_like_the_rest(first: Row, below: Sequence[Row]) -> bool:
    """Tell whether a row has a date above a date, or labels that recur in their columns."""
    second = next((row for row in below if any(row)), ())
    if any(_DATE.match(cell) and _DATE.match(under or "") for cell, under in zip(first, second, strict=False) if cell):
        return True
    if any(map(_NUMBER.fullmatch, filled(second))):  # then a copy of the row is the header of a further page
        below = [row for row in below if row != first]
    columns = zip(first, *below, strict=True)  # of which a tick box has its own name as its only label
    recurs = [cells.count(cell) for cell, *cells in columns if cell and cell in cells and set(filled(cells)) != {cell}]
    return sum(recurs) > 1 and 3 * len(recurs) >= len(filled(first)) and not read_header([first, *below])[1]


def read_header(rows: Sequence[Row]) -> tuple[list[str], int, str]:
    """Return the names that a table's first row gives, how many of the next rows go with it, and what those have."""
    names, (second, third) = texts_of(rows[0]), [*rows[1:3], (), ()][:2]
    for count, row in enumerate((second, third), 1):
        if row and (row[0] or "").startswith('{"ImportId"'):
            return names, count, "Qualtrics' questions and codes"
    labels = filled(second)
    spaced = {label.title().replace(" ", "") for label in labels if " " in label}  # "Start Date" below StartDate
    if len(spaced.intersection(names)) > 1 and len(labels) == len(names) and not _has_numbers(labels):
        return names, 1, "the columns' labels"
    if _has_items(rows):
        cells = zip(names, pl.Series(names).replace("", None).forward_fill(), texts_of(second), strict=False)
        names = [f"{question}: {item}" if item and item not in _NO_ITEM else name for name, question, item in cells]
        return names, 1, "items, which are added to the names"
    units = [all(map(_UNIT.fullmatch, row)) for row in (labels, filled(third))]
    return names, int(len(names) > 1 and bool(labels) and units == [True, False]), "only units or dashes"


def _has_items(rows: Sequence[Row]) -> bool:
    """Tell whether the second row names the items of questions that span columns. It leaves the key's column blank."""
    if len(rows) < 3 or filled(rows[1][:1]) or not all(filled(row[:1]) for row in (rows[0], rows[2])):
        return False
    items = [item for name, item in zip_longest(texts_of(rows[0]), texts_of(rows[1])) if item and not name]
    return not _NO_ITEM.isdisjoint(rows[1]) or (bool(items) and not any(map(_NUMBER.fullmatch, filled(rows[1]))))
