"""Columns that are compared as more than one number or label: cycles, locations, intervals, sets and text.

Each also has a plain `Field` for each of its columns, by which its cells are filled, profiled or judged.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.checks import check_positive
from nearkin.messages import NearkinError, Option
from nearkin.table import sets
from nearkin.table.building import free_name
from nearkin.table.columns import DAY, Column, Labels, is_interval, simplified, to_quantity
from nearkin.table.fields import LARGEST, Cycle, Field
from nearkin.table.frames import Name, Table
from nearkin.table.keys import words_of
from nearkin.table.kinds import Cyclic, Inferred, Interval, Kind, Location, Pair

QUANTITY_KINDS = frozenset({"cyclic", "location", "interval"})
COMPOUND_KINDS = QUANTITY_KINDS | {"set", "text"}
MOST_LABELS = 20_000  # of a set
_MOST_PARTS = 64
_LATITUDE, _LONGITUDE = re.compile(r"\blat(itude)?\b"), re.compile(r"\b(lon|long|lng|longitude)\b")
_DIFFERENCE = re.compile(r"\b(delta|diff|change|offset|error|sd|range)\b")
_DURATION = re.compile(r"\b(duration|elapsed|length|lap|pace|split|chip|net|wait|waiting|spent|taken|runtime)\b")
_LONGEST_DURATION = 8 * 3600  # a column whose times of day are all earlier probably holds durations
_CUTS, _WORTH_CUTTING = 48, 0.7


@dataclass(frozen=True, kw_only=True)
class Compound(Field):
    """Its values are rows of the engine's features, which are all NaN where the value is missing.

    Its `kind` is "cyclic", "location", "interval", "set" or "text".
    """

    members: tuple[Field, ...]
    declaration: Kind
    separator: str = ""
    words: int = 0  # of a set's bits
    spread: bool = False  # the distance compares its `parts` instead

    @property
    def columns(self) -> tuple[Field, ...]:
        """The plain fields of its columns."""
        return self.members

    @property
    def names(self) -> list[Name]:
        """The names of its columns."""
        return [field.name for field in self.members]

    @property
    def is_inferred(self) -> bool:
        """Whether nobody declared it."""
        return isinstance(self.kind, Inferred)

    @cached_property
    def parts(self) -> tuple[Field, ...]:
        """Fields of one value each that stand for it: whether a set has each common label, or else its columns."""
        if self.kind != "set" or not self.labels:
            return self.members
        return tuple(
            Membership(f"{self.name}: {label}", self.position, "nominal", (False, True), whole=self, bit=bit)
            for bit, label in enumerate(self.labels[:_MOST_PARTS])
        )

    @cached_property
    def _bits(self) -> dict[str, int]:
        return {simplified(label): bit for bit, label in enumerate(self.labels)}

    def read(self, columns: Sequence[Column], unseen: list[Any]) -> Floats:
        """Return the features of its columns, by (row, feature)."""
        if self.kind in ("set", "text"):
            cells = self.cells(columns[0])
            if self.kind == "text":
                return sets.encode_texts(cells.labels, self.words).take(cells.codes, axis=0)
            return sets.encode_sets(cells.labels, self.separator, self._bits, unseen).take(cells.codes, axis=0)
        if self.kind == "interval" and len(columns) == 1:
            return self._checked_ends(_ends(self.name, columns[0]))
        pairs = zip(self.members, columns, strict=True)
        values = np.column_stack([replace(field, cycle=None).encode(column) for field, column in pairs])
        values[np.isnan(values).any(axis=1)] = np.nan
        if self.kind == "location":
            return self._on_the_sphere(*values.T)
        return self._checked_ends(values) if self.kind == "interval" else values % self.period % self.period

    @property
    def period(self) -> float:
        """The length of a cycle, in the unit of its values."""
        assert self.members[0].cycle
        return self.members[0].cycle.period

    def cells(self, column: Column) -> Labels:
        """Return a column of sets or texts, with only the labels that it uses."""
        cells = column.as_labels().without(self.members[0].missing_words)
        return replace(cells, categorical=False).take(np.arange(len(cells.codes))) if cells.categorical else cells

    def _checked_ends(self, ends: Floats) -> Floats:
        if len(wrong := np.flatnonzero((ends[:, 0] > ends[:, 1]) | (np.abs(ends) > LARGEST).any(axis=1))):
            raise NearkinError(
                f"The interval {self.name!r} goes from {ends[wrong[0], 0]:g} to {ends[wrong[0], 1]:g} in row "
                f"{wrong[0]}. Its ends must be finite, with the lower one first."
            )
        return ends

    def _on_the_sphere(self, latitudes: Floats, longitudes: Floats) -> Floats:
        if len(wrong := np.flatnonzero(_are_off_the_globe(latitudes, longitudes))):
            latitude, longitude = self.names
            raise NearkinError(
                f"Row {wrong[0]} has {latitudes[wrong[0]]:g} in {latitude!r} and {longitudes[wrong[0]]:g} in "
                f"{longitude!r}, but a latitude is from -90 to 90 and a longitude from -180 to 360. Are they swapped?"
            )
        north, east = np.radians(latitudes), np.radians(np.where(longitudes >= 180, longitudes - 360, longitudes))
        radii = np.cos(north) * (np.abs(latitudes) < 90)
        return np.column_stack([np.sin(north), radii * np.cos(east), radii * np.sin(east)])


@dataclass(frozen=True, kw_only=True)
class Membership(Field):
    """Whether a set has one of its labels."""

    whole: Compound
    bit: int

    @property
    def columns(self) -> tuple[Field, ...]:
        """The plain field of the set's column."""
        return self.whole.members

    def among(self, features: Floats) -> Floats:
        """Return 0, 1 or NaN for each row, given the set's features."""
        word, bit = divmod(self.bit, sets.WORD_BITS)
        return np.floor(features[:, 1 + word] / 2.0**bit) % 2


def joined_parts(whole: Compound, values: Mapping[Name, Floats]) -> list[Any]:
    """Undo `parts` for a set: return cells as its column has them, given the values of its parts by name."""
    pairs = zip(whole.labels, whole.parts, strict=False)
    has = {label: values[part.name] >= 0.5 for label, part in pairs if part.name in values}
    lists = [[label for label, own in zip(has, row, strict=True) if own] for row in zip(*has.values(), strict=True)]
    is_text = any(isinstance(cell, str) for cell in whole.members[0].labels[:1])
    return [whole.separator.join(sorted(map(str, own))) if is_text else own for own in lists]


def _are_off_the_globe(latitudes: Floats, longitudes: Floats) -> Any:
    return (np.abs(latitudes) > 90) | (longitudes < -180) | (longitudes > 360)


def _ends(name: Name, column: Column) -> Floats:
    cells = column.as_labels()
    if others := [label for label in cells.labels if not is_interval(label)]:
        raise NearkinError(
            f"Column {name!r} should hold pandas intervals, but has {others[0]!r}. For ends in two columns, use ",
            Option("kinds", {name: Interval("low", "high")}),
            ".",
        )
    ends = [[to_quantity(label.left)[0], to_quantity(label.right)[0]] for label in cells.labels]
    return np.array([*ends, [math.nan] * 2]).take(cells.codes, axis=0)


def named_like_locations(names: Sequence[Name]) -> Iterator[tuple[str, Location]]:
    """Yield the pairs of columns whose names differ only as latitude and longitude do, each with a name for it."""
    words = {name: words_of(name) for name in names if isinstance(name, str) and "l" in name.lower()}
    words = {name: own for name, own in words.items() if not _DIFFERENCE.search(own)}
    longitudes = {_LONGITUDE.sub("location", own): name for name, own in words.items() if _LONGITUDE.search(own)}
    for name, own in words.items() if longitudes else ():
        if _LATITUDE.search(own) and (other := longitudes.pop(shared := _LATITUDE.sub("location", own), None)):
            yield free_name(shared.replace(" ", "_"), names), Location(name, other)


def fit_compounds(table: Table, fields: list[Field], kinds: Mapping[Name, Kind]) -> list[Compound]:
    """Return the compounds that are declared or evident. Fields that go round are replaced by ones with a cycle."""
    by_name, compounds = {field.name: field for field in fields}, []
    evident = _evident_kinds(table, by_name)
    for name, kind in (dict(kinds) | evident).items():
        word = kind if isinstance(kind, str) else getattr(kind, "word", None)
        if word not in COMPOUND_KINDS:
            continue
        members = [by_name[own] for own in (kind.columns if isinstance(kind, Pair) else [name])]
        if word in ("cyclic", "location"):
            members[-1] = fields[members[-1].position] = _with_cycle(table, members[-1], kind)
        word = Inferred(word) if name in evident else word
        compound = Compound(name, members[0].position, word, members=tuple(members), declaration=kind)
        compounds.append(_with_words(compound) if word in ("set", "text") else _checked_units(compound))
    return compounds


def _evident_kinds(table: Table, fields: Mapping[Name, Field]) -> dict[Name, Kind]:
    open_ = {name: own for name, own in fields.items() if isinstance(own.kind, Inferred) and own.is_quantity}

    def values(name: Name) -> Floats:
        return open_[name].encode(table.column(open_[name].position))

    found: dict[Name, Kind] = {}
    for name in open_:
        if open_[name].unit == "time" and _is_time_of_day(name, values(name)):
            found[name] = "cyclic"
    for name, pair in named_like_locations([name for name, field in open_.items() if field.unit == "number"]):
        if not _are_off_the_globe(*map(values, pair.columns)).any():
            found[free_name(name, fields)] = pair
    return found


def _with_cycle(table: Table, field: Field, kind: Kind) -> Field:
    """Find where to cut the circle for uses that need a line: where the values then vary least."""
    values = field.encode(table.column(field.position))
    period, lowest = _period(field, kind), float(np.fmin.reduce(values, initial=math.inf))
    if field.unit == "date" or lowest == math.inf:
        return replace(field, cycle=Cycle(period, 0.0, None))
    origin = 0.0 if field.unit == "time" else -180.0 * (lowest < 0) if isinstance(kind, Location) else lowest
    bins = ((values[~np.isnan(values)] - origin) % period / period * _CUTS).astype(np.int64) % _CUTS
    shares, places = (
        np.bincount(bins, minlength=_CUTS) / len(bins),
        (np.arange(_CUTS) - np.arange(_CUTS)[:, None]) % _CUTS,
    )
    variances = (places**2 * shares).sum(axis=1) - (places * shares).sum(axis=1) ** 2
    best = np.flatnonzero(variances <= variances.min() + 1e-6)
    as_given = variances.min() >= _WORTH_CUTTING * variances[0] - 1e-6 and np.nanmax(values) < origin + period
    return replace(
        field, cycle=Cycle(period, origin, None if as_given else origin + best[len(best) // 2] * period / _CUTS)
    )


def _period(field: Field, kind: Kind) -> float:
    if isinstance(kind, Location):
        return 360.0
    if not isinstance(kind, Cyclic):
        if field.unit != "time":
            raise NearkinError(
                f"Column {field.name!r} holds no times of day, so it needs a period, as in ",
                Option("kinds", {field.name: Cyclic(24)}),
                ".",
            )
        return float(DAY)
    what = f"The period of column {field.name!r}"
    if field.unit != "number" and hasattr(kind.period, "total_seconds"):
        return check_positive(what, kind.period.total_seconds())
    return check_positive(what, kind.period) * {"number": 1, "date": DAY}.get(field.unit, 3600)


def _is_time_of_day(name: Name, seconds: Floats) -> bool:
    """Tell whether times such as 2:45:10 are times of day, and not durations."""
    return bool((seconds >= _LONGEST_DURATION).any()) and not _DURATION.search(words_of(name))


def _with_words(compound: Compound) -> Compound:
    cells = compound.members[0].labels
    if compound.kind == "text":
        return replace(compound, words=sets.text_words(cells))
    labels = sets.vocabulary_of(cells, separator := sets.separator_of(cells))
    if len(labels) > MOST_LABELS:
        raise NearkinError(
            f"The sets in column {compound.name!r} have {len(labels):,} different labels, and the limit is "
            f"{MOST_LABELS:,}. Drop the rarest, or compare the column with ",
            Option("kinds", {compound.name: "text"}),
            ".",
        )
    return replace(compound, labels=labels, separator=separator, words=sets.set_words(len(labels)))


def _checked_units(compound: Compound) -> Compound:
    units = {field.unit for field in compound.members}
    if len(units) > 1 or (compound.kind == "location" and units != {"number"}):
        raise NearkinError(f"The columns of the {compound.kind} {compound.name!r} hold {' and '.join(sorted(units))}s.")
    return compound
