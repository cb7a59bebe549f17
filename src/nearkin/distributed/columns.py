"""`ColumnSummary` on Dask: statistics are merged from the partitions, when a distance asks for them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distributed.moments import Moments, join_moments
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.parts import Tasks
from nearkin.engine.runtime.memory import require_memory
from nearkin.features.recode import Recode
from nearkin.features.summary import ColumnSummary, Observed, observe
from nearkin.features.sums import joined_counts
from nearkin.rows import Parts
from nearkin.table import Field, Name, Schema, Table, Target
from nearkin.table.compounds import Compound
from nearkin.table.fields import LARGEST


def merged_columns(
    table: Partitions, schema: Schema, surveyed: Mapping[Name, Moments], codes: Parts[Ints] | None, classes: int
) -> list["MergedColumn"]:
    """Return the used columns, after at most one pass for the moments that the survey hasn't found."""
    fields = [field for field in schema.compared if _needs_measuring(field, surveyed.get(field.name))]
    measured = table.map(partial(_measure, schema, fields)).reduce(_join_measures) if fields else []
    moments = {
        field.name: surveyed[field.name] for field in schema.compared if field.is_quantity and field not in fields
    }
    moments |= {field.name: own for field, own in zip(fields, measured, strict=True)}
    source, target = _Source(table, schema, codes, classes), Target(np.empty(0, np.int64), classes) if codes else None
    return [
        MergedColumn(field, target, source, at, moments.get(field.name)) for at, field in enumerate(schema.compared)
    ]


def _needs_measuring(field: Field, surveyed: Moments | None) -> bool:
    """Plain numbers have been measured by the survey, and hardly any distance asks for the moments of categories."""
    if field.kind == "quantitative" and surveyed:
        return max(-surveyed.low, surveyed.high) > LARGEST  # the pass then reports it, with its row
    return not (field.is_category or isinstance(field, Compound))


def _measure(schema: Schema, fields: Sequence[Field], table: Table) -> list[Moments]:
    return list(map(Moments.of, schema.values(table, fields)))


def _join_measures(parts: Sequence[list[Moments]]) -> list[Moments]:
    return list(map(join_moments, zip(*parts, strict=True)))


def _observe(schema: Schema, classes: int, table: Table, codes: Ints | None = None) -> list[Observed]:
    return observe(schema, table, None if codes is None else Target(codes, classes))


def _ask(at: int, steps: Sequence[Recode], question: Callable[[Observed], Any], columns: list[Observed]) -> Any:
    return question(reduce(Observed.recoded, steps, replace(columns[at])))  # a copy, so the kept one caches nothing


@dataclass
class _Source:
    """The rows behind the columns."""

    table: Partitions
    schema: Schema
    codes: Parts[Ints] | None
    classes: int

    @cached_property
    def partitions(self) -> Tasks[list[Observed]]:
        return self.table.map(partial(_observe, self.schema, self.classes), *filter(None, [self.codes])).kept()

    @cached_property
    def sample(self) -> list[Observed]:
        return observe(self.schema, self.table.take(self.table.sample()), None)


@dataclass
class MergedColumn(ColumnSummary):
    """A column that holds none of its values. Quartiles, and the ranks of quantities, come from a sample."""

    field: Field
    target: Target | None
    source: _Source
    at: int
    measured: Moments | None
    steps: tuple[Recode, ...] = ()
    taken: tuple[Recode, ...] = ()  # all steps so far, with any that `steps` leaves out of the rule

    def recoded(self, step: Recode) -> Self:
        return replace(self, steps=(*self.steps, step), taken=(*self.taken, step), measured=None)

    def _merged(self, question: Callable[[Observed], Any], merge: Callable[[list[Any]], Any]) -> Any:
        return self.source.partitions.map(partial(_ask, self.at, self.taken, question)).reduce(merge)

    @cached_property
    def _moments(self) -> Moments:
        return self.measured or self._merged(lambda column: Moments.of(column.values), join_moments)

    @cached_property
    def _sampled(self) -> Observed:
        """The sample, with the whole column's least and greatest values, so that ranks span them."""
        sample = reduce(Observed.recoded, self.taken, self.source.sample[self.at])
        ends = {self.low, self.high}.difference([sample.low, sample.high] * bool(len(sample.present)))
        return replace(sample, values=np.append(sample.values, sorted(ends))) if self._moments.size else sample

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        require_memory(16 * len(self.source.table), f"Column {self.field.name!r}", "Use its statistics instead.")
        return self._merged(lambda column: column.values, np.concatenate)

    @property
    def has_missing(self) -> bool:
        return self._moments.size < len(self.source.table)

    @property
    def _is_sampled(self) -> bool:
        return self.source.schema.compared[self.at].is_quantity

    @property
    def rows(self) -> int:
        return self._sampled.rows if self._is_sampled else len(self.source.table)

    @cached_property
    def distinct(self) -> tuple[Floats, Ints]:
        return self._sampled.distinct if self._is_sampled else self._merged(lambda own: own.distinct, joined_counts)

    @property
    def low(self) -> float:
        return self._moments.low if self._moments.size else 0.0

    @property
    def high(self) -> float:
        return self._moments.high if self._moments.size else 0.0

    @property
    def std(self) -> float:
        return math.sqrt(self._moments.squares / (self._moments.size - 1)) if self.range else 0.0

    @property
    def iqr(self) -> float:
        return self._sampled.iqr

    @property
    def sum(self) -> float:
        return self._moments.total

    def class_counts(self, codes: int) -> Floats:
        return self._merged(partial(Observed.class_counts, codes=codes), sum)
