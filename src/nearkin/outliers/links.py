"""Which columns tell the most about a column, and which of their values don't go with its values."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats, Ints

_QUANTILES, _LEVELS, _LABELS = 6, 16, 40
_MOST_LINKS = 16
_CHANCE = 3.0  # standard deviations


class Bins(NamedTuple):
    """A column's values as a few codes. Rare labels share the last but one, and missing values have the last."""

    edges: Floats
    are_labels: bool

    @classmethod
    def of(cls, values: Floats, are_labels: bool) -> Self:
        """Give each common label a bin, or each of a few numbers, or else each sixth of the values."""
        present = values[~np.isnan(values)]
        distinct, counts = np.unique(present, return_counts=True)
        if are_labels:
            return cls(np.sort(distinct[np.argsort(-counts, kind="stable")[:_LABELS]]), True)
        if len(distinct) <= _LEVELS:
            return cls((distinct[1:] + distinct[:-1]) / 2, False)
        return cls(np.unique(np.quantile(present, np.arange(1, _QUANTILES) / _QUANTILES)), False)

    @property
    def size(self) -> int:
        """The number of codes."""
        return len(self.edges) + 2

    def codes(self, values: Floats) -> Ints:
        """Return the code of each value."""
        codes = np.searchsorted(self.edges, values)
        codes[self.are_labels & ~np.isin(values, self.edges)] = self.size - 2
        codes[np.isnan(values)] = self.size - 1
        return codes


class Links:
    """A column's contingency tables with the columns that depend on it most.

    Attributes:
        columns: Their positions, the closest link first.
        information: The mutual information with each, less what chance might give.
    """

    def __init__(self, codes: Ints, sizes: Ints, column: int) -> None:
        """Count the rows of codes, of which each column has so many."""
        starts, width = np.cumsum(sizes) - sizes, int(sizes.sum())
        pairs = codes + starts + codes[:, column, None] * width
        joint = np.bincount(pairs.ravel(), minlength=sizes[column] * width).reshape(-1, width)
        expected = np.outer(np.bincount(codes[:, column], minlength=len(joint)), joint.sum(axis=0)) / len(codes)

        ratios = np.divide(joint, expected, out=np.ones(joint.shape), where=joint > 0)
        deviances = np.add.reduceat(2 * (joint * np.log(ratios)).sum(axis=0), starts)
        used = np.add.reduceat(joint.any(axis=0), starts)
        freedom = (used - 1) * (used[column] - 1)
        information = np.round((deviances - freedom - _CHANCE * np.sqrt(2 * freedom)) / (2 * len(codes)), 9)
        information[column] = 0
        self.columns = np.argsort(-information, kind="stable")[: min(_MOST_LINKS, int((information > 0).sum()))]
        self.information = information[self.columns]

        kept = np.concatenate([np.empty(0, int), *(starts[at] + np.arange(sizes[at]) for at in self.columns)])
        self._column, self._starts = column, np.cumsum(sizes[self.columns]) - sizes[self.columns]
        self._conflicts = np.log((expected[:, kept] + 1) / np.maximum(joint[:, kept], 1))

    def conflicts(self, codes: Ints) -> Floats:
        """Return (row, link): the logarithm of how much rarer the pair of values is than if they were independent."""
        return self._conflicts[codes[:, self._column, None], codes[:, self.columns] + self._starts]
