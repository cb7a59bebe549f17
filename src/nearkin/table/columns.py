"""One column's contents, in a form that doesn't show which library stored them."""

import datetime as dt
import graphlib
import math
import numbers
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress, pairwise
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.messages import NearkinError
from nearkin.spellings import MISSING_QUANTITIES
from nearkin.table.texts import parse

# Anything but a plain number is counted in seconds: since 1970 in UTC, in all, or since midnight.
Unit: TypeAlias = Literal["number", "date", "duration", "time"]

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
DAY = 86_400  # seconds
EXACT_INTEGERS = 2**53
_LISTS = list, set, frozenset, np.ndarray
_NAN = np.array([math.nan])
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?").fullmatch  # the commonest form, which needs no further look


class Members(tuple[Any, ...]):
    """The label of a cell that is a list or a set: its distinct values, sorted."""

    __slots__ = ()

    def __str__(self) -> str:
        return "; ".join(map(str, self))


@dataclass(frozen=True)
class Numbers:
    """Quantities, with NaN for a missing value."""

    values: Floats
    unit: Unit = "number"

    def take(self, rows: Ints) -> "Numbers":
        """Return some of the rows."""
        return Numbers(self.values[rows], self.unit)

    def as_labels(self) -> "Labels":
        """Take each distinct value as a label."""
        present = ~np.isnan(self.values)
        codes = np.full(len(present), -1)
        distinct, codes[present] = np.unique(self.values[present], return_inverse=True)
        return Labels(codes, [from_quantity(value, self.unit) for value in distinct.tolist()])


@dataclass(frozen=True)
class Labels:
    """Any values, as positions in a list of the distinct ones, with -1 for a missing value."""

    codes: Ints
    labels: Sequence[Any]
    categorical: bool = False  # the column's type says that these are categories; some may then be unused
    ordered: bool = False

    @classmethod
    def of(cls, codes: NDArray[Any], labels: Iterable[Any], categorical: bool = False, ordered: bool = False) -> Self:
        """Make a column from a library's own codes, whose labels may include spellings of a missing value."""
        labels = list(labels)
        if set(map(type, labels)) != {str} or "" in labels:
            positions: dict[Hashable, int] = {}
            plain = map(plain_label, labels)
            merged = [-1 if label is None else positions.setdefault(label, len(positions)) for label in plain]
            codes, labels = np.array([*merged, -1])[codes], list(positions)
        return cls(codes.astype(np.int64, copy=False), labels, categorical, ordered)

    def take(self, rows: Ints) -> "Labels":
        """Return some of the rows."""
        codes = self.codes[rows]
        if self.categorical:
            return replace(self, codes=codes)
        used = np.bincount(codes + 1, minlength=len(self.labels) + 1)[1:] > 0
        return replace(self, codes=np.append(np.cumsum(used) - 1, -1)[codes], labels=list(compress(self.labels, used)))

    def as_labels(self) -> Self:
        """Return the column as it is."""
        return self

    def has_any(self, words: frozenset[str]) -> bool:
        """Tell whether a label is one of the words, with or without spaces around it."""
        return bool(words) and not words.isdisjoint([label.strip() for label in self.labels if isinstance(label, str)])

    def without(self, words: frozenset[str]) -> Self:
        """Make missing values of some words."""
        if not self.has_any(words):
            return self
        kept = [not (isinstance(label, str) and label.strip() in words) for label in self.labels]
        codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[self.codes]
        return replace(self, codes=codes, labels=list(compress(self.labels, kept)))

    def mapped(self, values: Sequence[float] | Floats) -> Floats:
        """Give each row the value of its label, or NaN."""
        return np.concatenate([np.asarray(values, np.float64), _NAN]).take(self.codes)

    def used(self) -> list[Any]:
        """Return the labels that some row has."""
        if not self.categorical:
            return list(self.labels)
        return [self.labels[code] for code in np.flatnonzero(np.bincount(self.codes + 1)[1:]).tolist()]


Column: TypeAlias = Numbers | Labels


def from_array(array: NDArray[Any]) -> Column:
    """Read a one-dimensional NumPy array."""
    match array.dtype.kind:
        case "b":
            return Labels(array.astype(np.int64), [False, True], categorical=True)
        case "f":
            return Numbers(array.astype(np.float64, copy=False))
        case "i" | "u" if not len(array) or max(int(array.max()), -int(array.min())) <= EXACT_INTEGERS:
            return Numbers(array.astype(np.float64))
        case "M" | "m":
            return Numbers(_seconds(array), "date" if array.dtype.kind == "M" else "duration")
        case "c":
            raise NearkinError("Complex data not supported. Make columns of the real and imaginary parts.")
    return from_objects(array.tolist())


def from_objects(cells: Iterable[Any]) -> Labels:
    """Read Python objects of any type."""
    cells = list(cells)
    if any(issubclass(own, _LISTS) for own in set(map(type, cells))):
        cells = [_Listed(cell) if isinstance(cell, _LISTS) else cell for cell in cells]
    positions = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    return Labels.of(np.fromiter(map(positions.__getitem__, cells), np.int64, len(cells)), positions)


class _Listed(tuple[Any, ...]):
    """A list as it was given."""

    __slots__ = ()


def _seconds(times: NDArray[Any]) -> Floats:
    # Whole seconds first, so that the unit of storage changes no bit.
    whole = times.astype(f"{times.dtype.char}8[s]")
    return np.asarray(whole.astype(np.int64) + (times - whole) / np.timedelta64(1, "s"))


def plain_label(label: Any) -> Any:
    """Return the one spelling of a label: None for any missing value, 1 for 1.0, and Python's types for NumPy's."""
    if isinstance(label, str):
        return str(label) or None
    if isinstance(label, _Listed):
        members = set(map(plain_label, label)) - {None}
        if any(isinstance(member, float) for member in members):
            raise TypeError("it has lists of fractions, which are no sets of labels")
        return Members(sort_labels(members))
    if label is None or label is np.ma.masked or type(label).__name__ == "NAType" or label != label:
        return None
    if type(label).__name__ == "Period":
        label = label.start_time
    if isinstance(label, np.datetime64 | np.timedelta64 | dt.date | dt.timedelta):
        return from_quantity(*to_quantity(label))
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, float | Decimal):
        return int(label) if math.isfinite(label) and label == int(label) else float(label)
    return label


def to_quantity(value: Any, order: str = "") -> tuple[float, Unit]:
    """Read a number, a date or a time, or text that spells one. Raise a ValueError otherwise."""
    match value:
        case str() if value.strip().lower() in MISSING_QUANTITIES:
            return math.nan, "number"
        case str() if _NUMBER(value):
            return float(value), "number"
        case str():
            return to_quantity(parse(value, order))
        case np.datetime64() | np.timedelta64():
            return float(_seconds(np.array([value]))[0]), "date" if isinstance(value, np.datetime64) else "duration"
        case numbers.Real() | Decimal():
            return float(value), "number"
        case dt.datetime():
            return _in_seconds((value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - EPOCH), "date"
        case dt.date():
            return _in_seconds(value - EPOCH.date()), "date"
        case dt.timedelta():
            return _in_seconds(value), "duration"
        case dt.time():
            return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6, "time"
    raise ValueError(f"{value!r} is no quantity")


def _in_seconds(span: dt.timedelta) -> float:
    return DAY * span.days + span.seconds + span.microseconds / 1e6


def from_quantity(value: float, unit: Unit) -> Any:
    """Undo `to_quantity`. Dates come back in UTC, without a zone."""
    if unit == "number":
        return int(value) if value.is_integer() else value
    span = dt.timedelta(seconds=value)
    moment = EPOCH.replace(tzinfo=None) + span if unit != "duration" else None
    return span if moment is None else moment if unit == "date" else moment.time()


def is_interval(label: Any) -> bool:
    """Tell whether a label is a pandas interval."""
    return type(label).__name__ == "Interval" and hasattr(label, "closed")


def simplified(label: Any) -> str:
    """Spell a label without letter case and spare spaces. Digits come out alike as text and as a number."""
    return re.sub(r"^(-?[0-9]+)\.0$", r"\1", " ".join(str(label).casefold().split()))


def sort_labels(labels: Iterable[Any]) -> list[Any]:
    """Sort labels of any mix of types: numbers first, then the others by type."""
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda x: ("", x) if isinstance(x, numbers.Real) else (type(x).__name__, str(x)))


def merged_order(orders: Iterable[Sequence[Any]]) -> list[Any] | None:
    """Return the order of all levels that some partial orders imply, or None if they clash or leave it open."""
    orders = list(orders)
    steps = {step for order in orders for step in pairwise(order)}
    sorter = graphlib.TopologicalSorter[Any]({level: () for order in orders for level in order})
    for lower, higher in steps:
        sorter.add(higher, lower)
    try:
        levels = list(sorter.static_order())
    except graphlib.CycleError:
        return None
    return levels if steps.issuperset(pairwise(levels)) else None
