"""Statistics of a column that merge without a second look at its values."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from nearkin.engine.plan import Floats, Ints


class Moments(NamedTuple):
    """The number, ends, sum and spread of some values."""

    size: int = 0
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    above_low: float = 0.0  # the mean, counted from the least value, so that large values with small gaps keep them
    squares: float = 0.0  # about the mean

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Measure the values that are not gaps."""
        gaps = np.isnan(values)
        present = values[~gaps] if gaps.any() else values
        if not len(present):
            return cls()
        low, high = float(present.min()), float(present.max())
        with np.errstate(all="ignore"):  # values that overflow are refused by their field
            offsets = present - low
            offsets -= (mean := float(offsets.mean()))
            return cls(
                len(present), low, high, float(present.sum()), mean, float(np.square(offsets, out=offsets).sum())
            )

    def joined(self, other: "Moments") -> "Moments":
        """Return the moments of both, by the update of Chan, Golub and LeVeque."""
        if not (self.size and other.size):
            return self if self.size else other
        size, low = self.size + other.size, min(self.low, other.low)
        step = (other.low - self.low) + (other.above_low - self.above_low)
        mean = (self.low - low) + self.above_low + step * (other.size / size)
        squares = self.squares + other.squares + step * step * (self.size * other.size / size)
        return Moments(size, low, max(self.high, other.high), self.total + other.total, mean, squares)


def join_moments(parts: Sequence[Moments]) -> Moments:
    """Merge moments."""
    return reduce(Moments.joined, parts)


def join_counts(parts: Sequence[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """Merge lists of distinct values and their counts."""
    values, codes = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    return values, np.bincount(codes, np.concatenate([part[1] for part in parts])).astype(np.int64)


def sum_in_parts(values: Floats) -> list[float]:
    """Return a few floats whose exact sum is that of the values, so that sums merge without rounding."""
    terms, parts = values.tolist(), list[float]()
    while part := math.fsum(terms):
        parts.append(part)
        terms.append(-part)
    return parts


def mean_of_parts(sums: Sequence[list[float]], count: int) -> float:
    """Return the `exact_mean` of all values from `sum_in_parts` of each share of them."""
    return math.fsum(part for parts in sums for part in parts) / count
