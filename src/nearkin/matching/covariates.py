"""The columns as the lines of a balance table: a quantity, each level of a category, and whether a value is missing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.table import Field, Name
from nearkin.table.columns import DAY, Column

_UNITS = {"number": None, "date": "days since 1970", "duration": "seconds", "time": "seconds since midnight"}
_QUARTERS = 0.25, 0.5, 0.75, 1


class Sample(NamedTuple):
    """Some rows, which count alike unless they have weights."""

    rows: Ints | slice
    weights: Floats | None = None


class Quantity(NamedTuple):
    """One line, for the mean of the values that are not missing."""

    column: Name
    levels: list[str | None]
    values: Floats
    complete: bool

    def _present(self, sample: Sample) -> tuple[Floats, Floats | None]:
        values, weights = self.values[sample.rows], sample.weights
        if self.complete:
            return values, weights
        present = ~np.isnan(values)
        return values[present], None if weights is None else weights[present]

    def moments(self, sample: Sample) -> tuple[Floats, Floats]:
        """Return the mean and the variance."""
        values, weights = self._present(sample)
        if not len(values):
            return np.array([math.nan]), np.array([math.nan])
        origin, values = values[0], values - values[0]  # a constant column must have no spread at all
        total = len(values) if weights is None else weights.sum()
        values -= (mean := (values if weights is None else values * weights).sum() / total)
        squares = np.einsum("i,i", values, values if weights is None else values * weights)
        freedom = total - (1 if weights is None else np.square(weights).sum() / total)
        return np.array([origin + mean]), np.array([squares / freedom if len(values) > 1 else 0.0])

    def shapes(self, cases: Sample, controls: Sample) -> tuple[Floats, Floats]:
        """Return the ratio of the variances, and the greatest difference of the cumulative distributions."""
        ours, (theirs, weights) = np.sort(self._present(cases)[0]), self._present(controls)
        if not (len(ours) and len(theirs)):
            return np.array([math.nan]), np.array([math.nan])
        order = np.argsort(theirs)
        theirs, below = (
            theirs[order],
            np.append(0, np.cumsum(np.ones(len(order)) if weights is None else weights[order])),
        )
        greatest = max(
            np.abs(ours.searchsorted(ours, side) / len(ours) - below[theirs.searchsorted(ours, side)] / below[-1]).max()
            for side in ("left", "right")
        )
        # The variance of two values follows from their mean.
        ends = min(ours[0], theirs[0]), max(ours[-1], theirs[-1])
        has_more = any(((values > ends[0]) & (values < ends[1])).any() for values in (ours, theirs))
        ratio = self.moments(cases)[1] / self.moments(controls)[1] if has_more else np.array([math.nan])
        return ratio, np.array([greatest])

    def distribution(self, size: int) -> "list[Quantity | Shares]":
        """Return lines for the spread, and for each quarter of the first `size` rows, unless the mean says it all."""
        cases, missing = self._present(Sample(slice(size)))[0], np.isnan(self.values)
        if (
            not len(cases)
            or not ((self.values > np.nanmin(self.values)) & (self.values < np.nanmax(self.values))).any()
        ):
            return []
        tops = np.unique([np.nextafter(cases.min(), -np.inf), *np.quantile(cases, _QUARTERS, method="lower")])
        quarters = Shares(self.column, [None] * (len(tops) + 1), (np.searchsorted(tops, self.values) + 1) * ~missing)
        return [self._replace(values=np.square((self.values - cases.mean()) / np.nanstd(self.values))), quarters]

    def weighted_sum(self, factors: Floats, centres: Floats) -> Floats:
        """Return for each row its differences from the centres, times the factors. A missing value gives 0."""
        return np.nan_to_num((self.values - centres[0]) * factors[0], copy=False)


class Shares(NamedTuple):
    """A line for each of some levels, with its share of the rows that have a value."""

    column: Name
    levels: list[str | None]
    codes: Ints  # 0 is a missing value, the levels count from 1, and one more stands for any other value

    def moments(self, sample: Sample) -> tuple[Floats, Floats]:
        """Return the shares and their variances."""
        totals = np.bincount(self.codes[sample.rows], sample.weights, len(self.levels) + 2)[1:]
        shares = totals[:-1] / totals.sum()
        return shares, shares * (1 - shares)

    def shapes(self, cases: Sample, controls: Sample) -> tuple[Floats, Floats]:
        """Return no ratio of variances, and the differences of the shares."""
        return np.full(len(self.levels), math.nan), np.abs(self.moments(cases)[0] - self.moments(controls)[0])

    def weighted_sum(self, factors: Floats, centres: Floats) -> Floats:
        """Return for each row its indicators' differences from the centres, times the factors."""
        return np.append(0, np.append(factors, 0) - (factors * centres).sum())[self.codes]


def lines_of(field: Field, column: Column, values: Floats) -> Iterator[Quantity | Shares]:
    """Yield the lines for a column's values, and one for its missing values."""
    missing = np.isnan(values)
    complete = not missing.any()
    if field.is_quantity:
        yield Quantity(field.name, [_UNITS[field.unit]], values / DAY if field.unit == "date" else values, complete)
    elif not missing.all():
        yield _levels(field, column, values)
    if not complete:
        yield Shares(field.name, ["(missing)"], np.where(missing, 1, 2))


def _levels(field: Field, column: Column, values: Floats) -> Shares:
    column = column.as_labels()
    value_of = np.full(len(column.labels) + 1, math.nan)
    value_of[column.codes] = values
    levels, examples, codes = np.unique(value_of, return_index=True, return_inverse=True)
    known, spelled = ~np.isnan(levels), [*column.labels, None]
    # A frozen distance may not know every label, so some are named as the table spells them.
    names: list[str | None] = [
        str(spelled[example] if label is None or field.open_levels else label)
        for label, example in zip(field.decode(levels[known]), examples[known], strict=True)
    ]
    return Shares(field.name, names, ((codes + 1) * known[codes])[column.codes])
