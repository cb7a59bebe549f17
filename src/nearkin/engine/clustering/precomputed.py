"""A matrix of distances in place of `Points`, for the algorithms whose centres are rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.points import fill_incomparable


@dataclass(frozen=True)
class Precomputed:
    """Rows that are known only by their distances to the fitted rows. A centre is the position of one of those."""

    matrix: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.matrix)

    def subset(self, ids: Ints) -> Self:
        """Return the rows at some ascending positions."""
        if len(ids) == len(self):
            return self
        return replace(self, matrix=self.matrix[np.ix_(ids, ids)], weights=self.weights[ids])

    def measured_on(self, ids: Ints) -> Self:
        """Return some of the rows, with their distances to all centres."""
        return replace(self, matrix=self.matrix[ids], weights=self.weights[ids])

    @cached_property
    def floors(self) -> Floats:
        """Each row's distance to itself."""
        return filled_copy(self.matrix.diagonal())

    def from_rows(self, ids: Ints) -> Floats:
        """Return the distances from some of the rows, as centres, to all rows."""
        return filled_copy(self.matrix.take(ids, axis=1).T)

    from_centres = from_rows

    def centres_at(self, ids: Ints) -> Ints:
        """Return some of the rows as centres."""
        return ids

    def to_own(self, centres: Ints, labels: Ints) -> Floats:
        """Return the distance from each row to the centre that its label names."""
        return filled_copy(self.matrix[np.arange(len(self)), centres[labels]])

    def nearest(self, centres: Ints) -> Ints:
        """Return the position of each row's nearest centre."""
        return self.from_centres(centres).argmin(axis=0)


def filled_copy(found: Floats) -> Floats:
    """Return a copy of given distances as clustering counts them."""
    return fill_incomparable(np.array(found, np.float64, order="C"))
