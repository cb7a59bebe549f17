"""Place categories by the targets of their rows."""

import math
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.features.recode import Lookup
from nearkin.table import Target

_MOST_AXES = 4
_MOST_CLASSES = 32  # rarer ones shape no profile


def outcomes(target: Target) -> Floats:
    """Return (outcome, row), standardised: the numbers, or whether the row is in each of the commoner classes."""
    values = target.values[None].astype(np.float64)
    if target.classes:
        commonest = np.argsort(-np.bincount(target.values), kind="stable")[:_MOST_CLASSES]
        values = (values == commonest[:, None]).astype(np.float64)
    return (values - values.mean(axis=1, keepdims=True)) / (values.std() or 1.0)


def _totals(codes: Ints, labels: int, outcomes: Floats) -> tuple[Ints, Floats]:
    return np.bincount(codes, minlength=labels), np.array([np.bincount(codes, row, labels) for row in outcomes])


def _variance_ratio(counts: Ints, sums: Floats, outcomes: Floats) -> tuple[float, int]:
    """Return the F ratio of a one-way analysis of variance, and the degrees of freedom between the codes."""
    between, freedom = float((sums**2 / np.maximum(counts, 1)).sum()), int(np.count_nonzero(counts)) - 1
    spare = outcomes.shape[1] - freedom - 1
    if not (freedom and spare and between):
        return 1.0, 1
    return between / freedom / (max(float((outcomes**2).sum()) - between, between * 1e-9) / spare), freedom


def evidence(codes: Ints, outcomes: Floats) -> float:
    """Return by how many standard errors the codes tell more about the outcomes than chance would."""
    ratio, freedom = _variance_ratio(*_totals(codes, 0, outcomes), outcomes)
    return (ratio - 1) * math.sqrt(freedom * max(1, len(outcomes) - 1) / 2)


class Profiler:
    """Gives a category its mean outcome, shrunk toward that of all rows, on the few axes where categories differ."""

    def __init__(self, codes: Ints, labels: int, outcomes: Floats) -> None:
        self.labels = labels
        counts, sums = _totals(codes, labels, outcomes)
        ratio, freedom = _variance_ratio(counts, sums, outcomes)
        # Pseudo-counts at the overall mean: the less the categories differ beyond chance, the more there are.
        self.smoothing = float(np.clip(len(codes) / freedom / max(ratio - 1, 1e-9), 1, 50))

        profiles = sums / (counts + self.smoothing)
        variances, axes = np.linalg.eigh((profiles * counts) @ profiles.T / len(codes))
        kept = np.flatnonzero(variances > max(variances[-1] * 0.01, 1e-12))[::-1]
        kept = kept[: _MOST_AXES if freedom > 1 else 0]  # for two categories, a mismatch says it all
        self.axes = axes[:, kept].T / np.sqrt(12 * variances[kept, None])  # spread as a rank from 0 to 1 is

    def profiles(self, codes: Ints, outcomes: Floats) -> Floats:
        """Return (axis, code) from these rows alone. A category that they lack is average, at 0."""
        counts, sums = _totals(codes, self.labels, outcomes)
        return self.axes @ ((sums - counts * outcomes.mean(axis=1, keepdims=True)) / (counts + self.smoothing))


def label_codes(values: Floats, labels: int) -> Ints:
    """Number the labels as `Lookup` does: an unseen one comes after the known ones, and a missing one last."""
    return np.nan_to_num(np.minimum(values, labels), nan=labels + 1).astype(np.int64)


@dataclass(frozen=True)
class CodeAndProfile:
    """The features of a category: its own code, with missing as one more label, and then its profile."""

    profiler: Profiler
    lookup: Lookup

    @classmethod
    def of(cls, profiler: Profiler, values: Floats, results: Floats) -> "CodeAndProfile":
        """Take the profiles from some rows' values and outcomes."""
        return cls(profiler, Lookup(profiler.profiles(label_codes(values, profiler.labels - 2), results)))

    def __call__(self, values: Floats) -> Floats:
        """Return (feature, row)."""
        return np.vstack([np.nan_to_num(values, nan=-1), self.lookup(values)])
