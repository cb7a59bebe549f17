"""The steps that turn a column's values into the engine's features. The last may give several for each value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nearkin.arrays import Floats
from nearkin.engine.interp import interpolated
from nearkin.table.fields import UNSEEN

Recode: TypeAlias = Callable[[Floats], Floats]

EDGE_TOLERANCE = 1e-9  # of a bin's width: rounded data often sit exactly on an edge
_MISSING = np.array([np.nan])


@dataclass(frozen=True)
class Curve:
    """Interpolate between points, and hold the end points beyond them."""

    x: Floats
    y: Floats

    def __call__(self, values: Floats) -> Floats:
        if len(self.x) < 2:
            return np.asarray(values * 0 + self.y.sum())
        return interpolated(self.x, self.y[None], _MISSING, values).reshape(-1)


@dataclass(frozen=True)
class Curves:
    """Interpolate a profile between points."""

    x: Floats
    profiles: Floats  # (feature, point)
    missing: Floats

    def __call__(self, values: Floats) -> Floats:
        return interpolated(self.x, self.profiles, self.missing, values)


@dataclass(frozen=True)
class Lookup:
    """Replace a code by its profile."""

    profiles: Floats  # (feature, code), and last those of an unseen value and of a missing one

    def __call__(self, values: Floats) -> Floats:
        unseen = self.profiles.shape[1] - 2
        known = (values >= 0) & (values < unseen) & (values == np.floor(values))
        return self.profiles.take(np.where(known, values, unseen + np.isnan(values)).astype(np.intp), axis=1)


@dataclass(frozen=True)
class EqualBins:
    """Number equal bins from low to high. Values outside them get -1."""

    low: float
    high: float
    count: int

    @property
    def width(self) -> float:
        """The width of a bin."""
        return (self.high - self.low) / self.count

    def __call__(self, values: Floats) -> Floats:
        if not self.width:
            return values * 0
        bins = np.minimum(np.floor((values - self.low) / self.width + EDGE_TOLERANCE), self.count - 1)
        return np.where((values < self.low) | (values > self.high), -1, bins)


@dataclass(frozen=True)
class AfterKnown:
    """Bring the codes of unseen labels to just after those of the known ones, still distinct."""

    known: int

    def __call__(self, values: Floats) -> Floats:
        return np.where(values >= UNSEEN, self.known + values / (32 * UNSEEN), values)


@dataclass(frozen=True)
class Compress:
    """Keep distances within about a width of the pivot, and take logarithms beyond it."""

    pivot: float
    width: float

    def __call__(self, values: Floats) -> Floats:
        limit = 1e300 * self.width  # no quotient overflows
        return np.arcsinh((values - self.pivot).clip(-limit, limit) / self.width)

    def undone(self, features: Floats) -> Floats:
        return self.pivot + self.width * np.sinh(features)


def equal_frequency_bins(values: Floats, bins: int) -> Floats:
    """Number bins of about as many rows, from 0. Equal values share one, and missing ones stay missing."""
    present = np.sort(values[~np.isnan(values)])
    ranks = (np.searchsorted(present, values) + np.searchsorted(present, values, "right") + 1) / 2
    return np.where(np.isnan(values), np.nan, np.ceil(ranks * bins / (len(present) + 1)) - 1)


@dataclass(frozen=True)
class UnitInterval:
    """Let a level stand for the interval from its code to the next."""

    def __call__(self, values: Floats) -> Floats:
        return np.array([values, values + 1])
