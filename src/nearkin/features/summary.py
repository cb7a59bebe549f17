"""What a distance may learn from a column, and the rule that it makes of that."""

import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Term
from nearkin.features.recode import AfterKnown, Compress, Curve, Recode
from nearkin.messages import NearkinError
from nearkin.table import Field, Schema, Table, Target
from nearkin.table.compounds import Compound


class Rule(NamedTuple):
    """How one column enters a distance, before it is weighted."""

    field: Field
    steps: tuple[Recode, ...]
    terms: tuple[Term, ...]
    counts: tuple[float, ...] = ()

    def features(self, values: Floats) -> Floats:
        """Return the field's values as (feature, row)."""
        for step in self.steps:
            values = step(values)
        return values.T if isinstance(self.field, Compound) else np.atleast_2d(values)

    def values(self, features: Floats) -> Floats:
        """Undo `features` for a rule of one feature. Profiles can't be undone."""
        for step in reversed(self.steps):
            if step is np.log:
                features = np.exp(features)
            elif isinstance(step, Curve):
                features = Curve(step.y, step.x)(features)
            elif isinstance(step, Compress):
                features = step.undone(features)
            elif not isinstance(step, AfterKnown):
                raise NearkinError(
                    f"The class profiles of column {self.field.name!r} can't be turned back into values."
                )
        return features


class ColumnSummary(Protocol):
    """A column of the fitted rows, wherever they are, after some steps of recoding.

    Statistics leave out missing values, and are 0 if all are. None is worked out before it is asked for.
    """

    field: Field
    steps: tuple[Recode, ...]
    target: Target | None  # the rows' classes, if the distance needs them
    values: Floats  # with NaN for the missing ones; on Dask, this brings the whole column into memory

    @property
    def has_missing(self) -> bool:
        """Whether any value is missing."""

    @property
    def rows(self) -> int:
        """The number of rows that `distinct` counts, and of the missing values among them."""

    @property
    def distinct(self) -> tuple[Floats, Ints]:
        """The sorted distinct values, and the number of rows with each."""

    @property
    def low(self) -> float:
        """The least value."""

    @property
    def high(self) -> float:
        """The greatest value."""

    @property
    def std(self) -> float:
        """The standard deviation, over n - 1."""

    @property
    def iqr(self) -> float:
        """The distance between the quartiles."""

    @property
    def sum(self) -> float:
        """The sum of the values."""

    def class_counts(self, codes: int) -> Floats:
        """Count the rows by (class, code), for values that are codes. A last code stands for the missing ones."""

    def recoded(self, step: Recode) -> Self:
        """Return the column after one more step."""

    @cached_property
    def present(self) -> Floats:
        """The values that are not missing."""
        missing = np.isnan(self.values)
        return self.values[~missing] if missing.any() else self.values

    @property
    def range(self) -> float:
        """The greatest value less the least."""
        return self.high - self.low

    def rule(self, *terms: Term, last: Recode | None = None) -> Rule:
        """Return the rule that compares these values, after one more step if given, by the terms."""
        return Rule(self.field, self.steps if last is None else (*self.steps, last), terms)

    def on_its_scale(self) -> Self:
        """Return the logarithms of a logratio, the dense ranks of an ordratio, and any other column as it is."""
        if self.field.kind == "ordratio":
            return self.recoded(Curve(self.distinct[0], np.arange(len(self.distinct[0]), dtype=np.float64)))
        return self.recoded(np.log) if self.field.kind == "logratio" else self

    def ranked(self) -> Self:
        """Return the average ranks."""
        values, counts = self.distinct
        return self.recoded(Curve(values, np.cumsum(counts) - (counts - 1) / 2))

    def as_own_numbers(self) -> Self | None:
        """Return categories as quantities, if their labels are numbers or truth values."""
        if self.field.kind == "asymmetric":
            return self
        if not all(isinstance(label, numbers.Real) for label in self.field.labels):
            return None
        own = Curve(np.arange(len(self.field.labels), dtype=np.float64), np.array(self.field.labels, np.float64))
        column = self.recoded(own)
        column.field, column.steps = replace(self.field, kind="quantitative", labels=()), ()
        return column


@dataclass
class Observed(ColumnSummary):
    """A column in memory."""

    field: Field
    values: Floats
    target: Target | None = None
    steps: tuple[Recode, ...] = ()

    def recoded(self, step: Recode) -> Self:
        return replace(self, values=step(self.values), steps=(*self.steps, step))

    @property
    def has_missing(self) -> bool:
        return len(self.present) < len(self.values)

    @property
    def rows(self) -> int:
        return len(self.values)

    @cached_property
    def distinct(self) -> tuple[Floats, Ints]:
        return np.unique(self.present, return_counts=True)

    @cached_property
    def low(self) -> float:
        return float(self.present.min()) if len(self.present) else 0.0

    @cached_property
    def high(self) -> float:
        return float(self.present.max()) if len(self.present) else 0.0

    @cached_property
    def std(self) -> float:
        # Sorted, or the order of the rows would change the last bit, and with it which distances tie.
        return float(np.std(np.sort(self.present) - self.low, ddof=1)) if self.range else 0.0

    @property
    def iqr(self) -> float:
        return float(np.ptp(np.quantile(self.present, [0.25, 0.75]))) if self.range else 0.0

    @property
    def sum(self) -> float:
        return float(np.sort(self.present).sum())

    def class_counts(self, codes: int) -> Floats:
        assert self.target is not None
        keys = np.nan_to_num(self.values, nan=codes).astype(np.int64) + self.target.values * (codes + 1)
        return np.bincount(keys, minlength=self.target.classes * (codes + 1)).reshape(-1, codes + 1).astype(np.float64)


def observe(schema: Schema, table: Table, target: Target | None) -> list[Observed]:
    """Return the compared columns of a table."""
    pairs = zip(schema.compared, schema.values(table, schema.compared), strict=True)
    return [Observed(field, values, target) for field, values in pairs]
