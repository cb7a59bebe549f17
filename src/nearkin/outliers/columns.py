"""How surprising a value is beside those of its row's neighbours, on the scale of a negative log probability."""

from typing import Protocol

import numpy as np

from nearkin.arrays import Flags, Floats
from nearkin.distances.robust import median_and_spread

# These were chosen on the first half of the benchmark's tables.
_USUAL = 0.1  # of the neighbours are below the usual range, and as many above
_LEAST_WIDTH = 0.2  # spreads
_ORDINARY, _ORDINARY_SCORE = 0.97, 2.2  # a quantile of the deviations, and where a normal variable has it
_DEGREES = 8  # of freedom, of Student's t
_BANDWIDTH, _PRIOR_ROWS, _LABEL_FACTOR = 0.15, 0.1, 1.2
_NAMED_LABELS, _NAMED_SHARE = 3, 0.7


class Column(Protocol):
    """The model of a column. Neighbours come as their values and their distances, by (row, rank)."""

    def surprises(self, values: Floats, neighbors: Floats, distances: Floats, are_fitted: Flags) -> Floats:
        """Return about 0 for an ordinary value, and more for a stranger one."""

    def usual(self, neighbors: Floats, distances: Floats) -> list[float]:
        """Return what one row's neighbours have: the ends of a range, or the commonest labels."""


class Quantities:
    """Ordered values, which are judged by how far they are outside the neighbours' range."""

    def __init__(self, column: Floats, values: Floats, neighbors: Floats) -> None:
        """Learn from the column, and from some of its values with their neighbours', how far is ordinary."""
        distinct, counts = np.unique(column, return_counts=True)
        spread, others = median_and_spread(distinct, counts)[1], len(column) - counts.max()
        heap = counts.max() / len(column) * others / (others + 10)  # beside a heap of zeros, any value would look far
        low, _, high = _usual_range(neighbors)
        self._least_width = np.minimum(high - low, 10 * spread).mean() / 2 + (_LEAST_WIDTH + heap) * spread
        self._unit = max(np.quantile(self._deviations(values, neighbors), _ORDINARY), 0.5) / _ORDINARY_SCORE

    def _deviations(self, values: Floats, neighbors: Floats) -> Floats:
        low, median, high = _usual_range(neighbors)
        widths = np.where(values > median, high - median, median - low) + self._least_width
        return np.minimum(abs(values - median), 1e100 * widths) / widths  # no quotient overflows

    def surprises(self, values: Floats, neighbors: Floats, distances: Floats, are_fitted: Flags) -> Floats:
        return (_DEGREES + 1) * np.log(np.hypot(1, self._deviations(values, neighbors) / self._unit / _DEGREES**0.5))

    def usual(self, neighbors: Floats, distances: Floats) -> list[float]:
        return np.unique(_usual_range(neighbors[None])[::2]).tolist()


def _usual_range(neighbors: Floats) -> Floats:
    outside = int(_USUAL * neighbors.shape[1])
    return np.sort(neighbors, axis=1)[:, [outside, neighbors.shape[1] // 2, -1 - outside]].T


class Labels:
    """Categories, which are judged by their share of the neighbours' votes."""

    def __init__(self, column: Floats, values: Floats, neighbors: Floats, distances: Floats) -> None:
        """Learn the column's frequencies, and from some of its values with their neighbours', what is ordinary."""
        self._column, self._ordinary = np.sort(column), 0.0
        self._ordinary = float(self.surprises(values, neighbors, distances, np.ones(len(values), np.bool_)).mean())

    def surprises(self, values: Floats, neighbors: Floats, distances: Floats, are_fitted: Flags) -> Floats:
        others = np.searchsorted(self._column, values, "right") - np.searchsorted(self._column, values) - are_fitted
        votes, prior = _votes(distances), _PRIOR_ROWS * (others + 0.5) / len(self._column)
        shares = ((votes * (neighbors == values[:, None])).sum(axis=1) + prior) / (votes.sum(axis=1) + _PRIOR_ROWS)
        return np.maximum(-_LABEL_FACTOR * np.log(shares) - self._ordinary, 0)

    def usual(self, neighbors: Floats, distances: Floats) -> list[float]:
        labels, codes = np.unique(neighbors, return_inverse=True)
        votes = np.bincount(codes, _votes(distances))
        order = np.argsort(-votes, kind="stable")[:_NAMED_LABELS]
        return labels[order[: np.searchsorted(np.cumsum(votes[order]), _NAMED_SHARE * votes.sum()) + 1]].tolist()


def _votes(distances: Floats) -> Floats:
    return np.exp((distances[..., :1] - distances) / _BANDWIDTH)
