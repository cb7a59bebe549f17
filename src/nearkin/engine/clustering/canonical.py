"""The distinct rows in an order that their values alone decide, for work that must not depend on a table's order."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.points import Points
from nearkin.engine.clustering.seeds import sample_rows
from nearkin.engine.distinct import row_hashes
from nearkin.engine.plan import Plan


class Canonical(NamedTuple):
    """The distinct rows of a table, sorted by their hashes."""

    rows: Floats
    firsts: Ints  # a position of each in the table
    sizes: Ints  # how many rows are equal to it
    inverse: Ints  # for each row of the table, which of them it is

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """Sort at least one row."""
        order = np.argsort(hashes := row_hashes(rows))
        differs = np.append(True, np.diff(hashes[order]) != 0)
        repeats = np.flatnonzero(~differs)  # hashes may collide, so the bits decide
        differs[repeats] = (rows[order[repeats]].view(np.uint64) != rows[order[repeats - 1]].view(np.uint64)).any(
            axis=1
        )
        inverse = np.empty(len(rows), np.int64)
        inverse[order] = np.cumsum(differs) - 1
        return cls(rows.take(order[differs], axis=0), order[differs], np.bincount(inverse), inverse)

    def sample(self, plan: Plan, count: int) -> tuple[Ints, Floats]:
        """Return so many of the distinct rows, always the same, and weights with which they stand for all rows."""
        points = Points(plan, self.rows, self.sizes.astype(np.float64))
        if count >= len(points):
            return np.arange(len(points)), points.weights
        return sample_rows(points, count, np.random.default_rng(0))
