"""What a missing value is filled with, given the values of its donors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.votes import NEARLY, Ballot, modes, weighted_means
from nearkin.features.sums import exact_mean, joined_counts, partial_sums
from nearkin.rows import Parts
from nearkin.table import Field
from nearkin.table.columns import DAY


@dataclass(frozen=True)
class Filler:
    """How one column is filled."""

    field: Field
    share: float  # of the fitted rows that have a value
    overall: float  # the value without any donor: the mean, median or mode of the whole column
    grain: float = 0.0  # what all of a quantity's values are multiples of, if anything
    frequencies: Floats | None = None  # the number of rows in each category

    def fill(self, ballot: Ballot, values: Floats) -> Floats:
        """Return the donors' mean, median or mode."""
        if self.field.is_quantity:
            return rounded(weighted_means(ballot, values, self.overall), self.grain)
        if self.frequencies is None:
            return np.where(ballot.lengths, lower_medians(values, ballot.shares), self.overall)
        return modes(ballot, values.astype(np.int64), self.frequencies, self.overall)


def rounded(means: Floats, grain: float) -> Floats:
    """Round to multiples of the grain, if there is one."""
    # Rounding twice sends a mean of 2.5 one way, whatever the last bits that the donors' order gave it.
    return np.round(np.round(means / grain, 6)) * grain if grain else means


def lower_medians(values: Floats, shares: Floats) -> Floats:
    """Return each row's weighted median: of two in the middle, the lower."""
    order = np.argsort(values, axis=1, kind="stable")
    middle = (np.take_along_axis(shares, order, axis=1).cumsum(axis=1) >= NEARLY / 2).argmax(axis=1)
    return np.take_along_axis(values, order, axis=1)[np.arange(len(values)), middle]


class _Totals(NamedTuple):
    """Mergeable statistics of some partitions."""

    counts: Ints  # of the values in each quantity
    sums: Floats  # their `partial_sums`
    grains: Floats
    distinct: list[tuple[Floats, Ints]]  # the codes of each other column, with their counts


def _totals_of(fields: Sequence[Field], values: Floats) -> _Totals:
    is_quantity = np.array([field.is_quantity for field in fields])
    numbers = values.T[is_quantity]
    missing = np.isnan(numbers)
    numbers[missing] = 0
    grains = (np.round(numbers) == numbers).all(axis=1).astype(np.float64)
    for at, field in enumerate(field for field in fields if field.is_quantity):
        if field.unit in ("date", "duration") and not (numbers[at] % DAY).any():
            grains[at] = DAY
    distinct = [np.unique(codes[~np.isnan(codes)], return_counts=True) for codes in values.T[~is_quantity]]
    return _Totals(len(values) - missing.sum(axis=1), partial_sums(numbers.T), grains, distinct)


def _join_totals(parts: Sequence[_Totals]) -> _Totals:
    counts, sums, grains, distinct = zip(*parts, strict=True)
    joined = list(map(joined_counts, zip(*distinct, strict=True)))
    return _Totals(np.sum(counts, axis=0), np.concatenate(sums), np.min(grains, axis=0), joined)


def fit_fillers(fields: Sequence[Field], values: Parts[Floats], rows: int) -> list[Filler]:
    """Learn a filler for each field, from its values by (row, field)."""
    totals = values.map(partial(_totals_of, fields)).reduce(_join_totals)
    quantities = zip(totals.counts, exact_mean(totals.sums, totals.counts), totals.grains, strict=True)
    others = iter(totals.distinct)

    def filler(field: Field) -> Filler:
        if field.is_quantity:
            count, mean, grain = next(quantities)
            return Filler(field, count / rows, float(rounded(mean, grain)), grain)
        codes, counts = next(others)
        if not len(codes):
            return Filler(field, 0.0, np.nan)
        if field.kind == "ordinal":
            return Filler(field, counts.sum() / rows, lower_medians(codes[None], counts[None] / counts.sum())[0])
        frequencies = np.bincount(codes.astype(np.int64), counts).astype(np.float64)
        return Filler(field, counts.sum() / rows, float(frequencies.argmax()), frequencies=frequencies)

    return list(map(filler, fields))
