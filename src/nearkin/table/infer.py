"""Guess a column's kind from its values and its name."""

import math
import re
from contextlib import suppress
from decimal import Decimal

import numpy as np

from nearkin.spellings import FEW_NUMBERS, READER_GAPS, gaps_among
from nearkin.table.columns import Column, Labels, Numbers, Unit, to_quantity
from nearkin.table.frames import Name

_IDENTIFIERS_FROM = 20  # rows
_NUMBER = re.compile(r"(?!0\d+$)\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|guid)($|[\W_])"
    r"|^(|index|key|unnamed: \d+|row[\W_]?(names?|number|no)|__index_level_\d+__)$"
    r"|^(patient|subject|customer|client|user|person|record|case|row|order|account|member)id$)"
    r"|[a-z]I[Dd]$"
)


class Inferred(str):
    """A kind that nobody declared. It stays so when it is handed on to a later fit, such as that of a fold."""

    __slots__ = ()


def infer_kind(name: Name, column: Column) -> str:
    """Return "quantitative", "nominal" or "ordinal", or "ignore" for an identifier."""
    if isinstance(column, Labels) and not column.categorical:
        column = without_gap_words(column)
    return Inferred(_kind(name, column))


def without_gap_words(column: Labels) -> Labels:
    """Read text as a file reader that knows the words for a gap would have: as numbers, if only those are left."""
    if READER_GAPS.isdisjoint(column.labels):
        return column
    rest = column.without(READER_GAPS)
    if not all(_NUMBER.fullmatch(str(label)) for label in rest.labels):
        return column.without(gaps_among(column.labels))
    return Labels.of(rest.codes, (Decimal(str(label)) for label in rest.labels))


def _kind(name: Name, column: Column) -> str:
    if isinstance(column, Numbers):
        values = column.values
        if not len(values) or (math.isnan(values[0]) and np.isnan(values).all()):
            return "nominal"  # the type of an empty column differs by library, and this kind takes any value later
        if column.unit == "number" and _names_an_identifier(name):
            return _infer_labelled(name, column.as_labels())
        return "quantitative"
    if column.ordered:
        return "ordinal"
    return "nominal" if column.categorical and not _is_distinct_text(column) else _infer_labelled(name, column)


def _names_an_identifier(name: Name) -> bool:
    return isinstance(name, str) and bool(_IDENTIFIER_NAME.search(name))


def _is_distinct(column: Labels) -> bool:
    """Tell whether the column is mostly filled, and with another value in each row."""
    rows = len(column.codes)
    if rows < _IDENTIFIERS_FROM or 2 * len(column.labels) < rows:
        return False
    return len(column.used()) == _filled(column) >= max(_IDENTIFIERS_FROM, rows / 2)


def _is_distinct_text(column: Labels) -> bool:
    return _is_distinct(column) and any(isinstance(label, str) for label in column.labels)


def _infer_labelled(name: Name, column: Labels) -> str:
    types = set(map(type, column.labels))
    if types <= {bool}:
        return "nominal"
    if types == {int} and _names_an_identifier(name):
        return (
            "ignore" if _is_distinct(column) else "nominal" if len(column.labels) < _filled(column) else "quantitative"
        )
    if str not in types and len(_quantities(column)) == len(column.labels):
        return "quantitative"
    if not _names_an_identifier(name) and _spells_quantities(column):
        return "quantitative"
    return "ignore" if _is_distinct_text(column) else "nominal"


def _filled(column: Labels) -> int:
    return int(np.count_nonzero(column.codes >= 0))


def _quantities(column: Labels, spare: int = 0) -> dict[object, tuple[float, Unit]]:
    """Read the labels that are quantities, giving up after `spare` that are not."""
    found = {}
    for count, label in enumerate(column.labels, 1):
        with suppress(ValueError):
            found[label] = to_quantity(label)
        if count - len(found) > spare:
            return {}
    return found


def _spells_quantities(column: Labels) -> bool:
    """Tell whether text holds dates or numbers that a file reader left as they were.

    Digits alone are taken for codes, since a reader would have made numbers of them, and so are a few whole numbers
    beside "none" or "?". A few stray words among many numbers don't make categories of them: the column is
    quantitative, and reading it will name the word.
    """
    found = _quantities(column, spare=min(3, len(column.labels) // (2 * FEW_NUMBERS)))
    spelled = [str(label) for label, (value, _) in found.items() if not math.isnan(value)]
    if not spelled or any(re.match(r"0\d+$", text) for text in spelled):
        return False
    if any(unit == "date" for _, unit in found.values()):
        return True
    if len(spelled) <= FEW_NUMBERS and not any(value % 1 > 0 for value, _ in found.values()):
        return False
    has_words = len(spelled) < len(column.labels)
    return has_words or (len(spelled) > FEW_NUMBERS and any("." in text for text in spelled))
