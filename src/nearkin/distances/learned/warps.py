"""Rising curves from 0 to 1, one for each ordered column, that stretch it where the target changes."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from nearkin.arrays import Floats
from nearkin.features.summary import Observed

_KNOTS = 64
_STRETCH = 1.2  # the prior's standard deviation for the logarithm of a slope
_CORRELATION_LENGTH = 0.2  # and the share of the rows over which slopes are alike


class Warps:
    """The curves of all ordered columns, as a function of parameters whose prior is standard normal.

    A column's row of parameters has one for each interval between knots, one that blends ranks with the column's
    own units, and one that places its missing values. All zero, a curve is close to the column's ranks.
    """

    def __init__(self, columns: Sequence[Observed], length: int) -> None:
        self.knots = [_knots(column) for column in columns]
        self.shape = len(columns), _KNOTS + 1
        self._by_rank, self._by_value = np.zeros((2, len(columns), _KNOTS - 1))
        self._mixing = np.zeros((len(columns), _KNOTS - 1, _KNOTS - 1))
        places = np.zeros((len(columns), length))
        for at, (column, knots) in enumerate(zip(columns, self.knots, strict=True)):
            ranks, used = column.ranked().steps[-1](knots), slice(len(knots) - 1)
            self._by_rank[at, used] = np.diff(ranks) / np.ptp(ranks)
            self._by_value[at, used] = np.diff(knots) / np.ptp(knots)
            middles = (np.cumsum(self._by_rank[at, used]) + np.linspace(0, 1, len(knots) - 1)) / 2
            likeness = np.exp(-abs(middles[:, None] - middles) / (_CORRELATION_LENGTH / 2))
            self._mixing[at, used, used] = _STRETCH * likeness / np.linalg.norm(likeness, axis=1, keepdims=True)
            places[at, : len(column.values)] = np.nan_to_num(
                np.interp(column.values, knots, np.arange(len(knots))), nan=_KNOTS
            )
        # Each value lies between two points of its curve, so the features are a sparse product.
        low = np.minimum(places.astype(np.int64), _KNOTS - 1)
        picks = (low + np.arange(len(columns))[:, None] * (_KNOTS + 1)).reshape(-1, 1) + np.arange(2)
        shares = np.column_stack([(low + 1 - places).ravel(), (places - low).ravel()])
        offsets = np.arange(0, picks.size + 1, 2)
        self._between = csr_array((shares.ravel(), picks.ravel(), offsets), (len(picks), np.prod(self.shape)))
        self._length = length

    def _rises(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return each interval's rise, and the part of it that follows the column's own units."""
        linear = expit(2 * parameters[:, -2:-1] - 1)
        stretch = np.exp(np.einsum("cij,cj->ci", self._mixing, parameters[:, :-2]))
        rises = stretch * (linear * self._by_value + (1 - linear) * self._by_rank)
        total = rises.sum(axis=1, keepdims=True)
        return rises / total, stretch * linear * self._by_value / total

    def heights(self, parameters: Floats) -> Floats:
        """Return each curve's height at its knots, and last the height of a missing value."""
        rises = self._rises(parameters)[0]
        return np.column_stack([np.zeros(len(rises)), rises.cumsum(axis=1), expit(2 * parameters[:, -1])])

    def features(self, parameters: Floats) -> Floats:
        """Return the columns' values on their curves."""
        return (self._between @ self.heights(parameters).ravel()).reshape(-1, self._length)

    def slopes(self, parameters: Floats, by_feature: Floats) -> Floats:
        """Turn a derivative by `features` into one by the parameters."""
        by_height = (by_feature.ravel() @ self._between).reshape(self.shape)
        rises, linear = self._rises(parameters)
        by_rise = by_height[:, -2:0:-1].cumsum(axis=1)[:, ::-1]
        by_rise -= (by_rise * rises).sum(axis=1, keepdims=True)  # the rises always add up to 1
        missing = expit(2 * parameters[:, -1])
        by_stretch = np.einsum("cij,ci->cj", self._mixing, by_rise * rises)
        return np.column_stack(
            [by_stretch, 2 * (by_rise * linear).sum(axis=1), 2 * missing * (1 - missing) * by_height[:, -1]]
        )


def _knots(column: Observed) -> Floats:
    """Spread knots half by rows and half by distinct values, so that a long tail beside a common value has some."""
    values, counts = column.distinct
    if len(values) <= _KNOTS:
        return values
    shares = np.cumsum(counts / counts.sum() + 1 / len(values))
    return values[np.unique(np.searchsorted(shares, np.linspace(shares[0], shares[-1], _KNOTS)))]
