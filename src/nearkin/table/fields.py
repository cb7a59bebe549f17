"""What is learned about each column: its kind and its labels. A field turns any later column into float64 values."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.messages import NearkinError, Option, check_choice, listing, suggestion
from nearkin.spellings import MISSING, are_truths, missing_among, truth_of
from nearkin.table.columns import (
    Column,
    Labels,
    Numbers,
    Unit,
    from_quantity,
    is_interval,
    plain_label,
    simplified,
    sort_labels,
    to_quantity,
)
from nearkin.table.frames import ONE_DIMENSION, Name, Table
from nearkin.table.infer import census_of, settle_kinds
from nearkin.table.kinds import Inferred, Kind, Pair, plain_kind
from nearkin.table.texts import day_order

QUANTITIES = "quantitative", "logratio", "ordratio"
KINDS = *QUANTITIES, "nominal", "ordinal", "asymmetric", "cyclic", "interval", "set", "text", "ignore"
LARGEST = 1e150  # beyond this, a variance overflows
UNSEEN = 2**48  # the codes of labels that the fit didn't see are from here to 32 times this
_CLOCKS = {"time", "duration"}  # 12:30 is either, and 30:15 shows which


class Cycle(NamedTuple):
    """How a quantity goes round. Cut where few values are, it becomes a line on which 23:55 is next to 00:05."""

    period: float
    origin: float  # where a round starts in the user's table
    cut: float | None  # where it starts in the field's values, unless those are the user's own

    def from_start(self, values: Floats, start: float) -> Floats:
        """Move values by whole periods into the round that has some start."""
        return values - self.period * np.floor((values - start) / self.period)


@dataclass(frozen=True)
class Field:
    """A fitted column. Its values are quantities in their own units, or the positions of its labels."""

    name: Name
    position: int
    kind: str
    labels: tuple[Any, ...] = ()  # sorted categories, ordered levels, or what stands for absent and present
    unit: Unit = "number"
    open_levels: bool = False  # the levels are just the numbers that were seen, so others may come between them
    missing_words: frozenset[str] = frozenset()
    order: str = ""  # of day and month, in text such as 01/02/2024
    cycle: Cycle | None = None

    @property
    def columns(self) -> tuple["Field", ...]:
        """The fields of the table's columns that it is read from."""
        return (self,)

    @property
    def is_quantity(self) -> bool:
        """Whether the values are the column's own, not codes."""
        return self.kind in QUANTITIES

    @property
    def is_category(self) -> bool:
        """Whether the values have no order."""
        return self.kind in ("nominal", "asymmetric")

    @property
    def is_tick_box(self) -> bool:
        """Whether a blank is an answer, "not ticked", and not a missing value."""
        return self.kind == "asymmetric" and self.labels[0] is None

    def with_labels_of(self, other: "Field") -> "Field":
        """Return the field with the labels that were learned from other rows."""
        return replace(self, labels=other.labels, missing_words=other.missing_words)

    def encode(self, column: Column, unseen: list[Any] | None = None) -> Floats:
        """Return a column's values, with NaN for the missing ones. Labels that the fit didn't see go to `unseen`."""
        if self.cycle and self.cycle.cut is not None:
            return self.cycle.from_start(self._quantities(column), self.cycle.cut)
        if self.is_quantity:
            return self._quantities(column)
        if self.open_levels:
            return _level_positions(self._quantities(column), np.array([to_quantity(x)[0] for x in self.labels]))
        column = column.as_labels().without(self.missing_words)
        codes = list(map(self._codes.get, column.labels))
        if None in codes:
            used, unseen = set(column.used()), [] if unseen is None else unseen
            codes = [
                self._other_code(label, unseen) if code is None and label in used else code
                for label, code in zip(column.labels, codes, strict=True)
            ]
        values = column.mapped(np.array(codes, np.float64))
        return np.nan_to_num(values) if self.is_tick_box else values

    def decode(self, values: Floats) -> NDArray[Any]:
        """Undo `encode`. A code between two levels gives the nearer one, and one with no label a missing value."""
        if self.cycle and self.cycle.cut is not None:
            values = self.cycle.from_start(values, self.cycle.origin).round(9)
        if self.is_quantity and self.unit == "number":
            return values
        if self.is_quantity and self.unit != "time":
            return np.round(values * 1e6).astype("datetime64[us]" if self.unit == "date" else "timedelta64[us]")
        if self.is_quantity:
            return np.array([None if math.isnan(x) else from_quantity(x, "time") for x in values.tolist()], object)
        codes = np.round(np.clip(values, 0, len(self.labels) - 1) if self.kind == "ordinal" else values)
        labels = np.fromiter([*self.labels, None], object)
        return labels[np.where((codes >= 0) & (codes < len(self.labels)), codes, -1).astype(np.int64)]

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.labels)}

    @cached_property
    def _codes_by_spelling(self) -> dict[str | bool, int]:
        """The codes by simplified spelling, but for labels that only their spelling tells apart."""
        labels = {code: label for code, label in enumerate(self.labels) if label is not None}
        spellings: list[tuple[str | bool, int]] = [(simplified(label), code) for code, label in labels.items()]
        if are_truths({str(spelling) for spelling, _ in spellings}):
            spellings += [(bool(truth_of(label)), code) for code, label in labels.items()]
        counts = Counter(spelling for spelling, _ in spellings)
        return {spelling: code for spelling, code in spellings if counts[spelling] == 1}

    def _other_code(self, label: Any, unseen: list[Any]) -> int:
        for spelling in simplified(label), truth_of(label):
            if spelling is not None and spelling in self._codes_by_spelling:
                return self._codes_by_spelling[spelling]
        if self.kind == "ordinal":
            raise NearkinError(
                f"Column {self.name!r} has the value {label!r}, which is not among its levels. "
                f"{suggestion(label, self.labels)} Otherwise add it to the levels, as in ",
                Option("kinds", {self.name: [*self.labels, label]}),
                ".",
            )
        if self.kind == "asymmetric" and not (self.is_tick_box and truth_of(label) is None):
            return _presence(self.name, label)
        unseen.append(label)
        if self.is_tick_box:
            return 1
        # A code that depends on the label alone is the same in every table, and nothing has to be remembered.
        return UNSEEN + int.from_bytes(hashlib.blake2b(str(label).encode(), digest_size=8).digest()) % (31 * UNSEEN)

    def _quantities(self, column: Column) -> Floats:
        numbers = as_numbers(self.name, column, self.order)
        values = numbers.values
        low, high = np.fmin.reduce(values, initial=math.inf), np.fmax.reduce(values, initial=-math.inf)
        if numbers.unit != self.unit and low <= high and {numbers.unit, self.unit} != _CLOCKS:
            raise NearkinError(
                f"Column {self.name!r} was fitted on {self.unit}s, but now has {numbers.unit}s. Convert it."
            )
        if low < -LARGEST or high > LARGEST:
            row = int(np.argmax(np.abs(values) > LARGEST))
            raise NearkinError(
                f"Column {self.name!r} has {values[row]} in row {row}; infinities and values beyond {LARGEST} have "
                "no distance. Replace it by a number, or by NaN for a missing value."
            )
        if self.kind == "logratio" and low <= 0:
            raise NearkinError(
                f"Column {self.name!r} is a logratio, so its values must be positive, but it has {low:g}. "
                "Make it 'quantitative' or 'ordratio'."
            )
        return values


def as_numbers(name: Name, column: Column, order: str = "") -> Numbers:
    """Read a column as quantities of one unit."""
    if isinstance(column, Numbers):
        return column
    if set(map(type, column.labels)) <= {int, float, bool}:
        return Numbers(column.mapped(column.labels))
    values, examples, order = dict[Any, float](), dict[Unit, Any](), order or day_order(column.labels)
    for label in column.used():
        try:
            values[label], unit = to_quantity(label, order)
        except ValueError:
            raise NearkinError(
                f"Column {name!r} is quantitative, but has the text {label!r}. Correct that value or make it "
                "missing, or declare the column with ",
                Option("kinds", {name: "nominal"}),
                ".",
            ) from None
        if not math.isnan(values[label]):
            examples.setdefault(unit, label)
    if examples.keys() == _CLOCKS:
        del examples["time"]
    if len(examples) > 1:
        raise NearkinError(
            f"Column {name!r} mixes {' and '.join(f'{u}s' for u in examples)}: {listing(examples.values())}."
        )
    return Numbers(
        column.mapped([values.get(label, math.nan) for label in column.labels]), next(iter(examples), "number")
    )


def _level_positions(values: Floats, levels: Floats) -> Floats:
    """Place numbers among sorted levels. Beyond the ends, the levels go on at their mean spacing."""
    if len(levels) < 2:
        return values - levels.sum()
    beyond = (values - np.clip(values, levels[0], levels[-1])) / np.diff(levels).mean()
    return np.asarray(np.interp(values, levels, np.arange(len(levels))) + beyond)


def _presence(name: Name, label: Any) -> int:
    if (truth := truth_of(label)) is None:
        raise NearkinError(
            f"Column {name!r} is asymmetric, so it takes 1 and 0, true and false, or yes and no, but it has {label!r}. "
            "Recode it, or declare it with ",
            Option("kinds", {name: "nominal"}),
            ".",
        )
    return int(truth)


def per_column(what: str, given: Any, names: Sequence[Name]) -> dict[Name, Any]:
    """Read a setting that is a mapping by column, or a sequence with an entry for each column, or None."""
    if given is None:
        return {}
    if hasattr(given, "items"):
        known = set(names)
        for key, value in given.items():
            if isinstance(value, Pair) and (len(set(value.columns)) < 2 or key in known - set(value.columns)):
                raise NearkinError(f"The {value.word} {key!r} needs two columns, and a name that no other column has.")
            for name in value.columns if isinstance(value, Pair) else [key]:
                if name not in known:
                    raise NearkinError(Option(what), f" has the unknown column {name!r}. {suggestion(name, names)}")
        return dict(given.items())
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise NearkinError(f"`{what}` must be a mapping by column or a sequence, not {given!r}.")
    if len(entries := list(given)) != len(names):
        raise NearkinError(
            f"Wrong number of {what}: {len(entries)} for {len(names)} columns. Give one each, or a mapping."
        )
    return dict(zip(names, entries, strict=True))


def require_rows(count: int) -> None:
    """Raise an error if there is nothing to fit on."""
    if not count:
        raise NearkinError("The table has no rows. At least 1 sample is needed to fit.")


def kinds_of(table: Table, kinds: Any) -> dict[Name, Kind]:
    """Return the kind of each column, inferring those that aren't given, and of each declared pair of columns."""
    require_rows(len(table))
    if table.is_one_row:
        raise NearkinError(ONE_DIMENSION.format("a mapping of single values"))
    if not table.names:
        raise NearkinError(f"The table has 0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required.")
    return settle_kinds(table.names, per_column("kinds", kinds, table.names), lambda at: census_of(table.column(at)))


def fit_fields(table: Table, kinds: Mapping[Name, Kind]) -> list[Field]:
    """Learn a plain field for each column."""
    fields = [_fit_field(table, position, plain_kind(kinds[name])) for position, name in enumerate(table.names)]
    coded = {field.position for field in fields if field.missing_words and "NA" in field.labels}
    if coded and any(_has_missing_na(table, field) for field in fields):
        for at in coded:
            fields[at] = _fit_field(table, at, fields[at].kind, MISSING)
    return fields


def _has_missing_na(table: Table, field: Field) -> bool:
    if not (field.is_quantity or "NA" in field.missing_words):
        return False
    return isinstance(column := table.column(field.position), Labels) and "NA" in column.labels


def _fit_field(table: Table, position: int, kind: str | Sequence[Any], words: frozenset[str] = frozenset()) -> Field:
    name = table.names[position]
    if not isinstance(kind, str):
        return Field(name, position, "ordinal", _declared_levels(name, kind))
    check_choice(f"kind for column {name!r}:", kind, KINDS)
    if kind == "ignore":
        return Field(name, position, kind)
    column = table.column(position)
    if kind in QUANTITIES:
        unit = as_numbers(name, column).unit
        return Field(name, position, kind, unit=unit, order=_day_order(column, unit))
    if kind == "ordinal":
        return _fit_levels(name, position, column)
    column = column.as_labels()
    if not (words or column.categorical) and (isinstance(kind, Inferred) or kind == "asymmetric"):
        words = missing_among(column.labels)
    used = column.without(words).used()
    if kind == "nominal":
        return Field(name, position, kind, tuple(sort_labels(used)), missing_words=words)
    if len(used) <= 1 and (isinstance(kind, Inferred) or (used and truth_of(used[0]) is None)):
        return Field(name, position, kind, (None, *(used or [True])), missing_words=words)
    spelled = {_presence(name, label): label for label in used}
    return Field(name, position, kind, (spelled.get(0, False), spelled.get(1, True)), missing_words=words)


def _declared_levels(name: Name, given: Any) -> tuple[Any, ...]:
    listed = isinstance(given, Iterable) and not isinstance(given, set | frozenset | Mapping)
    levels = tuple(map(plain_label, given)) if listed else ()
    if not levels or None in levels or len(set(levels)) < len(levels):
        raise NearkinError(f"The kind of column {name!r} must be a name or a list of distinct levels, not {given!r}.")
    return levels


def _fit_levels(name: Name, position: int, column: Column) -> Field:
    if isinstance(column, Labels) and column.ordered:
        return Field(name, position, "ordinal", tuple(column.labels))
    if isinstance(column, Labels) and column.labels and all(map(is_interval, column.labels)):
        return Field(name, position, "ordinal", tuple(sort_labels(column.labels)))
    try:
        numbers = as_numbers(name, column)
    except ValueError:
        raise NearkinError(
            f"Column {name!r} is ordinal, but its values have no order of their own: "
            f"{listing(column.as_labels().used())}. List them from low to high, as in ",
            Option("kinds", {name: ["low", "medium", "high"]}),
            ".",
        ) from None
    levels, order = tuple(numbers.as_labels().labels), _day_order(column, numbers.unit)
    return Field(name, position, "ordinal", levels, numbers.unit, open_levels=True, order=order)


def _day_order(column: Column, unit: Unit) -> str:
    return day_order(column.labels) if unit == "date" and isinstance(column, Labels) else ""
