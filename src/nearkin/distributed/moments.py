"""Statistics of a column that merge without a second pass over its values."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats


class Moments(NamedTuple):
    """The number, ends, sum and spread of some values."""

    size: int = 0
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    above_low: float = 0.0  # the mean less `low`, which keeps small differences between large values
    squares: float = 0.0  # about the mean

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Measure the values that are not missing."""
        missing = np.isnan(values)
        present = values[~missing] if missing.any() else values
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
