"""Columns whose statistics are merged from the partitions. A distance fits on them as on any others."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np

from nearkin.distances import Distance
from nearkin.distances.observed import Observed, observe
from nearkin.distances.recode import Recode
from nearkin.distances.weights import given_weights
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.summaries import Moments, join_counts, join_moments
from nearkin.distributed.targets import Targets
from nearkin.distributed.tasks import Task, kept, merged, task
from nearkin.engine.plan import Floats, Ints
from nearkin.table import Field, Name, Schema, Table, Target, as_table
from nearkin.table.fields import LARGEST


def _first_steps(column: Observed) -> tuple[Recode, ...]:
    """Return the steps that every distance takes, and that need no statistic."""
    return (np.log,) if column.field.kind == "logratio" else ()


def _after(steps: Sequence[Recode], column: Observed) -> Observed:
    return reduce(Observed.recoded, steps, column)


def _observe(table: Table, schema: Schema, codes: Ints | None = None, classes: int = 0) -> list[Observed]:
    return observe(schema, table, None if codes is None else Target(codes, classes, codes[:0]))


def _moments_of(column: Observed) -> Moments:
    return Moments.of(column.values)


def _measure(table: Table, schema: Schema, fields: Sequence[Field], distance: Distance) -> list[Moments]:
    columns, weights = (
        list(map(Observed, fields, schema.values(table, fields))),
        given_weights(distance.weights, schema),
    )
    for column in columns:
        if weights[column.field.name]:
            distance._check_gaps(column.field.name, column.values)
    return [_moments_of(_after(_first_steps(column), column)) for column in columns]


def _join_measures(parts: Sequence[list[Moments]]) -> list[Moments]:
    return list(map(join_moments, zip(*parts, strict=True)))


def _needs_measuring(field: Field, surveyed: Moments | None) -> bool:
    """Plain numbers have been measured by the survey, and hardly any distance asks for the moments of categories."""
    if field.kind == "quantitative" and surveyed:
        return max(-surveyed.low, surveyed.high) > LARGEST  # which the pass then tells of, with its place
    return not field.is_category


def _ask(columns: list[Observed], at: int, steps: Sequence[Recode], question: Callable[[Observed], Any]) -> Any:
    return question(_after(steps, replace(columns[at])))  # a copy, so that the kept column caches nothing


class Source:
    """The rows behind the columns. Moments take at most one pass; the rest is only prepared if a distance asks."""

    def __init__(
        self,
        table: Partitions,
        schema: Schema,
        surveyed: Mapping[Name, Moments],
        distance: Distance,
        targets: Targets | None,
    ) -> None:
        self.table, self.schema, self.targets = table, schema, targets
        self.target = targets.of_rows(np.empty(0, np.int64)) if targets else None
        self._schemas, self.moments = table.each(schema), dict(surveyed)
        fields = [
            own for own in schema.used if not distance.takes_gaps or _needs_measuring(own, surveyed.get(own.name))
        ]
        if fields:
            measures = table.map(_measure, self._schemas, table.each(fields), distance=distance)
            self.moments.update(
                zip([own.name for own in fields], merged(_join_measures, measures).compute(), strict=True)
            )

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
        return merged(merge, answers).compute()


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
            return self.source.moments[self._unrecoded.field.name]
        return self.source.ask(self.at, self.taken, _moments_of, join_moments)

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
