"""What is learned about each column: its kind and its labels. A field turns any later column into float64 values."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.messages import NearkinError, Option, check_choice, listing, suggestion, warn
from nearkin.spellings import gaps_among
from nearkin.table.columns import (
    Column,
    Floats,
    Labels,
    Numbers,
    Unit,
    from_quantity,
    plain_label,
    sort_labels,
    to_quantity,
)
from nearkin.table.frames import Name, Table
from nearkin.table.infer import Inferred, infer_kind

Kinds: TypeAlias = Mapping[Any, str | Sequence[Any]] | Sequence[str | Sequence[Any]] | None

QUANTITIES = "quantitative", "logratio", "ordratio"
KINDS = *QUANTITIES, "nominal", "ordinal", "asymmetric", "ignore"
LARGEST = 1e150  # beyond this, a variance overflows
UNSEEN = 2**48  # the codes of labels that the fit didn't see are from here to 32 times this

_ABSENT, _PRESENT = ("0", "false", "f", "no", "n", "absent"), ("1", "true", "t", "yes", "y", "present")


@dataclass(frozen=True)
class Field:
    """A fitted column. Its values are quantities in their own units, or the positions of its labels."""

    name: Name
    position: int
    kind: str
    labels: tuple[Any, ...] = ()  # sorted categories, ordered levels, or what stands for absent and present
    unit: Unit = "number"
    open_levels: bool = False  # the levels are just the numbers that were seen, so others may come between them
    gaps: frozenset[str] = frozenset()  # words that are no labels

    @property
    def is_quantity(self) -> bool:
        """Whether the values are the column's own, not codes."""
        return self.kind in QUANTITIES

    @property
    def is_category(self) -> bool:
        """Whether the values have no order."""
        return self.kind in ("nominal", "asymmetric")

    def encode(self, column: Column) -> Floats:
        """Return a column's values, with NaN for its gaps."""
        if self.is_quantity:
            return self._quantities(column)
        if self.open_levels:
            return _level_positions(self._quantities(column), np.array([to_quantity(x)[0] for x in self.labels]))
        column = column.as_labels().without(self.gaps)
        codes = list(map(self._codes.get, column.labels))
        if None in codes:
            used = set(column.used())
            codes = [
                self._other_code(label) if code is None and label in used else code
                for label, code in zip(column.labels, codes, strict=True)
            ]
        return column.mapped(np.array(codes, np.float64))

    def decode(self, values: Floats) -> NDArray[Any]:
        """Undo `encode`. A code between two levels gives the nearer one, and one with no label a gap."""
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

    def _other_code(self, label: Any) -> int:
        # One file's column may have been read as digits and another's as text.
        spellings = [str(label)]
        if isinstance(label, str):
            with suppress(ValueError):
                spellings += [number] if str(number := plain_label(float(label))) == label else []
        if known := [self._codes[spelling] for spelling in spellings if spelling in self._codes]:
            return known[0]
        if self.kind == "ordinal":
            raise NearkinError(
                f"Column {self.name!r} has the value {label!r}, which is not among its levels. "
                f"{suggestion(label, self.labels)} Otherwise add it to the levels in ",
                Option("kinds"),
                ".",
            )
        if self.kind == "asymmetric":
            return _presence(self.name, label)
        # A code that depends on the label alone is the same in every table, and nothing has to be remembered.
        return UNSEEN + int.from_bytes(hashlib.blake2b(str(label).encode(), digest_size=8).digest()) % (31 * UNSEEN)

    def _quantities(self, column: Column) -> Floats:
        numbers = as_numbers(self.name, column)
        values = numbers.values
        low, high = np.fmin.reduce(values, initial=math.inf), np.fmax.reduce(values, initial=-math.inf)
        if numbers.unit != self.unit and low <= high:
            raise NearkinError(
                f"Column {self.name!r} was fitted on {self.unit}s, but now has {numbers.unit}s. Convert it."
            )
        if low < -LARGEST or high > LARGEST:
            row = int(np.argmax(np.abs(values) > LARGEST))
            raise NearkinError(
                f"Column {self.name!r} has {values[row]} in row {row}; infinities and values beyond {LARGEST} have "
                "no distance. Replace it by a number, or by NaN for a gap."
            )
        if self.kind == "logratio" and low <= 0:
            raise NearkinError(
                f"Column {self.name!r} is a logratio, so its values must be positive, but it has {low:g}. "
                "Make it 'quantitative' or 'ordratio'."
            )
        return values


def as_numbers(name: Name, column: Column) -> Numbers:
    """Read a column as quantities of one unit."""
    if isinstance(column, Numbers):
        return column
    if set(map(type, column.labels)) <= {int, float, bool}:
        return Numbers(column.mapped(column.labels))
    values, examples = dict[Any, float](), dict[Unit, Any]()
    for label in column.used():
        try:
            values[label], unit = to_quantity(label)
        except ValueError:
            raise NearkinError(
                f"Column {name!r} is quantitative, but has the text {label!r}. Correct that value or make it a gap, "
                f"or declare the column with ",
                Option("kinds", {name: "nominal"}),
                ".",
            ) from None
        if not math.isnan(values[label]):
            examples.setdefault(unit, label)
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
    text = str(label).lower()
    if text not in _ABSENT + _PRESENT:
        raise NearkinError(
            f"Column {name!r} is asymmetric, so it takes 1 and 0, true and false, or yes and no, but it has {label!r}. "
            "Recode it, or make it 'nominal'."
        )
    return int(text in _PRESENT)


def per_column(what: str, given: Any, names: Sequence[Name]) -> dict[Name, Any]:
    """Read a setting that is a mapping by column, or a sequence with an entry for each column, or None."""
    if given is None:
        return {}
    if hasattr(given, "items"):
        known = set(names)
        for name in given.keys():  # noqa: SIM118 (a pandas Series iterates over its values)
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


def fit_fields(table: Table, kinds: Kinds) -> list[Field]:
    """Learn a field for each column, inferring the kinds that aren't given."""
    if not len(table):
        raise NearkinError("The table has no rows. At least 1 sample is needed to fit.")
    if not table.names:
        raise NearkinError(f"The table has 0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required.")
    declared = per_column("kinds", kinds, table.names)
    fields = [
        _fit_field(table, position, declared[name] if name in declared else infer_kind(name, table.column(position)))
        for position, name in enumerate(table.names)
    ]
    identifiers = [field.name for field in fields if field.kind == "ignore" and field.name not in declared]
    if all(field.kind == "ignore" for field in fields):
        reason = f"{listing(identifiers)} only identifies rows" if identifiers else "all are ignored"
        raise NearkinError(
            f"The table has no usable column: {reason}. Give a column another kind with ", Option("kinds"), "."
        )
    if identifiers:
        warn(
            f"Left out as identifiers: {listing(identifiers)}. To use such a column, give its kind, as in ",
            Option("kinds", {identifiers[0]: "nominal"}),
            ".",
        )
    return fields


def _fit_field(table: Table, position: int, kind: str | Sequence[Any]) -> Field:
    name = table.names[position]
    if not isinstance(kind, str):
        return Field(name, position, "ordinal", _declared_levels(name, kind))
    check_choice(f"kind for column {name!r}:", kind, KINDS)
    if kind == "ignore":
        return Field(name, position, kind)
    column = table.column(position)
    if kind in QUANTITIES:
        return Field(name, position, kind, unit=as_numbers(name, column).unit)
    if kind == "ordinal":
        return _fit_levels(name, position, column)
    column = column.as_labels()
    if kind == "asymmetric":
        spelled = {_presence(name, label): label for label in column.used()}
        return Field(name, position, kind, (spelled.get(0, False), spelled.get(1, True)))
    gaps = gaps_among(column.labels) if isinstance(kind, Inferred) and not column.categorical else frozenset()
    return Field(name, position, kind, tuple(sort_labels(column.without(gaps).used())), gaps=gaps)


def _declared_levels(name: Name, given: Any) -> tuple[Any, ...]:
    listed = isinstance(given, Iterable) and not isinstance(given, set | frozenset | Mapping)
    levels = tuple(map(plain_label, given)) if listed else ()
    if not levels or None in levels or len(set(levels)) < len(levels):
        raise NearkinError(f"The kind of column {name!r} must be a name or a list of distinct levels, not {given!r}.")
    return levels


def _fit_levels(name: Name, position: int, column: Column) -> Field:
    if isinstance(column, Labels) and column.ordered:
        return Field(name, position, "ordinal", tuple(column.labels))
    try:
        numbers = as_numbers(name, column)
    except ValueError:
        raise NearkinError(
            f"Column {name!r} is ordinal, but its values have no order of their own. List its levels from low to "
            f"high, as in ",
            Option("kinds", {name: column.as_labels().used()[:12]}),
            ".",
        ) from None
    return Field(name, position, "ordinal", tuple(numbers.as_labels().labels), numbers.unit, open_levels=True)
