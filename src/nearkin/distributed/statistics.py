"""Columns whose statistics are merged from the partitions. A distance fits on them as on any others."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.distances import Distance
from nearkin.distances.observed import Observed, observe
from nearkin.distances.recode import Recode
from nearkin.distances.weights import given_weights
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.targets import Targets
from nearkin.distributed.tasks import Task, computed, kept, merged, task
from nearkin.engine.plan import Floats, Ints
from nearkin.table import Schema, Table, Target, as_table


class Moments(NamedTuple):
    """The statistics of some values that merge without a second look at them."""

    size: int = 0
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    above_low: float = 0.0  # the mean, counted from the least value, so that large values with small gaps keep them
    squares: float = 0.0  # about the mean

    @classmethod
    def of(cls, column: Observed) -> Self:
        """Measure a column in memory."""
        if not (size := len(column.present)):
            return cls()
        gaps = column.present - column.low
        gaps -= (mean := float(gaps.mean()))
        return cls(size, column.low, column.high, column.sum, mean, float(np.square(gaps, out=gaps).sum()))

    def joined(self, other: "Moments") -> "Moments":
        """Return the moments of both, by the update of Chan, Golub and LeVeque."""
        if not (self.size and other.size):
            return self if self.size else other
        size, low = self.size + other.size, min(self.low, other.low)
        step = (other.low - self.low) + (other.above_low - self.above_low)
        mean = (self.low - low) + self.above_low + step * (other.size / size)
        squares = self.squares + other.squares + step**2 * (self.size * other.size / size)
        return Moments(size, low, max(self.high, other.high), self.total + other.total, mean, squares)


def _join_moments(parts: Sequence[Moments]) -> Moments:
    return reduce(Moments.joined, parts)


def join_counts(parts: Sequence[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """Merge lists of distinct values and their counts."""
    values, codes = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    return values, np.bincount(codes, np.concatenate([part[1] for part in parts])).astype(np.int64)


def _first_steps(column: Observed) -> tuple[Recode, ...]:
    """Return the steps that every distance takes, and that need no statistic."""
    return (np.log,) if column.field.kind == "logratio" else ()


def _after(steps: Sequence[Recode], column: Observed) -> Observed:
    return reduce(Observed.recoded, steps, column)


def _observe(table: Table, schema: Schema, codes: Ints | None = None, classes: int = 0) -> list[Observed]:
    return observe(schema, table, None if codes is None else Target(codes, classes, codes[:0]))


def _measure(table: Table, schema: Schema, distance: Distance) -> list[Moments]:
    """Measure the ordered columns. Hardly any distance asks for the moments of a category's codes."""
    weights = given_weights(distance.weights, schema)
    fields = [field for field in schema.used if not (field.is_category and distance.takes_gaps)]
    measured = {}
    for column in map(Observed, fields, schema.values(table, fields)):
        if weights[column.field.name]:
            distance._check_gaps(column.field.name, column.values)
        measured[column.field.name] = Moments.of(_after(_first_steps(column), column))
    return [measured.get(field.name, Moments()) for field in schema.used]


def _join_measures(parts: Sequence[list[Moments]]) -> list[Moments]:
    return list(map(_join_moments, zip(*parts, strict=True)))


def _ask(columns: list[Observed], at: int, steps: Sequence[Recode], question: Callable[[Observed], Any]) -> Any:
    return question(_after(steps, replace(columns[at])))  # a copy, so that the kept column caches nothing


class Source:
    """The rows behind the columns. Moments take one pass; the rest is only prepared if a distance asks for it."""

    def __init__(self, table: Partitions, schema: Schema, distance: Distance, targets: Targets | None) -> None:
        self.table, self.schema, self.targets = table, schema, targets
        self.target = targets.of_rows(np.empty(0, np.int64)) if targets else None
        self._schemas = table.each(schema)
        (self.moments,) = computed([merged(_join_measures, table.map(_measure, self._schemas, distance=distance))])

    def columns(self) -> list["Merged"]:
        """Return the used columns."""
        return [Merged(own, np.empty(0), self.target, source=self, at=at) for at, own in enumerate(self.schema.used)]

    @cached_property
    def _observed(self) -> list[Task]:
        if self.targets and self.target:
            return kept(self.table.map(_observe, self._schemas, self.targets.parts, classes=self.target.classes))
        return kept(self.table.map(_observe, self._schemas))

    @cached_property
    def sample(self) -> list[Observed]:
        """The used columns of a seeded sample."""
        return _observe(as_table(self.table.gather(self.table.draw())), self.schema)

    def ask(self, at: int, steps: Sequence[Recode], question: Callable[[Observed], Any], merge: Any) -> Any:
        """Put a question to each partition of a recoded column, and merge the answers."""
        answers = [task(_ask, part, at=at, steps=steps, question=question) for part in self._observed]
        return computed([merged(merge, answers)])[0]


@dataclass(frozen=True, kw_only=True)
class Merged(Observed):
    """A column that holds none of its values. Quartiles, and the ranks of quantities, come from a sample."""

    source: Source
    at: int
    taken: tuple[Recode, ...] = ()  # all steps so far, with any that `steps` leaves out of the rule

    def recoded(self, step: Recode) -> Self:
        """Return the column after one more step."""
        return replace(self, steps=(*self.steps, step), taken=(*self.taken, step))

    @property
    def _unrecoded(self) -> Observed:
        return Observed(self.source.schema.used[self.at], self.values)

    @cached_property
    def _moments(self) -> Moments:
        first = _first_steps(self._unrecoded)
        if not self._unrecoded.field.is_category and list(map(id, self.taken)) == list(map(id, first)):
            return self.source.moments[self.at]
        return self.source.ask(self.at, self.taken, Moments.of, _join_moments)

    @cached_property
    def _sampled(self) -> Observed:
        """The sample, with the whole column's least and greatest values, so that ranks span them."""
        sample = _after(self.taken, self.source.sample[self.at])
        ends = {self.low, self.high}.difference([sample.low, sample.high] * bool(len(sample.present)))
        return replace(sample, values=np.append(sample.values, sorted(ends))) if self._moments.size else sample

    @property
    def rows(self) -> int:
        """The number of rows that `distinct` counts, and of the gaps among them."""
        return self._sampled.rows if self._unrecoded.field.is_quantity else len(self.source.table)

    @cached_property
    def distinct(self) -> tuple[Floats, Ints]:
        """The sorted distinct values, and the number of rows with each."""
        if self._unrecoded.field.is_quantity:
            return self._sampled.distinct
        return self.source.ask(self.at, self.taken, lambda column: column.distinct, join_counts)

    @cached_property
    def low(self) -> float:
        """The least value."""
        return self._moments.low if self._moments.size else 0.0

    @cached_property
    def high(self) -> float:
        """The greatest value."""
        return self._moments.high if self._moments.size else 0.0

    @property
    def std(self) -> float:
        """The standard deviation, over n - 1."""
        return math.sqrt(self._moments.squares / (self._moments.size - 1)) if self.range else 0.0

    @property
    def iqr(self) -> float:
        """The distance between the quartiles."""
        return self._sampled.iqr

    @property
    def sum(self) -> float:
        """The sum of the values."""
        return self._moments.total

    def class_counts(self, codes: int) -> Floats:
        """Count the rows by (class, code)."""
        return self.source.ask(self.at, self.taken, partial(Observed.class_counts, codes=codes), sum)
