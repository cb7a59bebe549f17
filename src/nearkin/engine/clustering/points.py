"""The rows to be clustered, and their distances to centres."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats, Floats1D, Ints, Ints1D
from nearkin.engine.clustering.prefilter import Float32Filter
from nearkin.engine.plan import Plan, any_missing
from nearkin.engine.runtime.layout import WIDTH, by_column
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import run_blocks, slices

INCOMPARABLE = 1.0  # what a pair with nothing to compare counts as
TERMS_PER_BLOCK = 1 << 23


def fill_incomparable(distances: Floats) -> Floats:
    """Replace missing distances in place, and return the array."""
    distances[np.isnan(distances)] = INCOMPARABLE
    return distances


class Assignment(NamedTuple):
    """Each row's nearest centre, and for how long that is certain (after Hamerly, 2010).

    A centre that moves changes no row's distance by more than its move. So a row keeps its label until its own
    centre and the others have together drifted as far as the nearest was ahead of the second nearest.
    """

    labels: Ints1D
    expiries: Floats1D  # for each row, the drift of its cluster at which it must be looked at again
    drifts: Floats1D  # for each cluster, the running sum of its centre's moves and of the largest other move

    @classmethod
    def empty(cls, rows: int, clusters: int) -> Self:
        """Return an assignment in which every row has yet to be looked at."""
        return cls(np.zeros(rows, np.int64), np.zeros(rows), np.zeros(clusters))


@dataclass(frozen=True)
class Points:
    """Rows of features with positive weights, under a plan that says whether they or their centres may have NaNs."""

    plan: Plan
    rows: Floats
    weights: Floats
    min_overlap: float = 0.0
    filler: Floats | None = None  # fills the missing values of a row that becomes a centre; None keeps them
    prefilter: Float32Filter | None = None

    def __post_init__(self) -> None:
        self.plan.check_rows(self.rows)
        if self.weights.shape != (len(self.rows),):
            raise ValueError("There must be a weight for each row.")

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, ids: Ints) -> Self:
        """Return the rows at some ascending positions."""
        if len(ids) == len(self):
            return self
        return replace(self, rows=self.rows[ids], weights=self.weights[ids], prefilter=None)

    measured_on = subset  # a centre is its features, so any subset can be measured against it

    def filled(self, rows: Floats) -> Floats:
        """Return rows with their missing values filled."""
        return rows if self.filler is None else np.where(np.isnan(rows), self.filler, rows)

    def centres_at(self, ids: Ints) -> Floats:
        """Return some of the rows as centres."""
        return self.filled(self.rows[ids])

    @cached_property
    def columns(self) -> Floats:
        """The rows as features by rows."""
        return by_column(self.rows)

    @cached_property
    def floors(self) -> Floats:
        """Each row's distance to itself as a centre, which no other centre can beat. NaNs can make it positive."""
        if not self.plan.has_missing:
            return np.zeros(len(self))
        return self.to_own(self.filled(self.rows), np.arange(len(self)))

    @cached_property
    def shares(self) -> Floats:
        """The share of all weight that each row's distances are a mean over: 1, unless the plan skips NaNs."""
        if not (self.plan.averaged and self.plan.has_missing):
            return np.ones(len(self))
        return np.einsum("ij,j->i", ~np.isnan(self.rows), self.plan.terms["weight"] / self.plan.weight)

    def from_rows(self, ids: Ints) -> Floats:
        """Return the distances from some of the rows, as centres, to all rows."""
        return self.from_centres(self.centres_at(ids))

    def from_centres(self, centres: Floats) -> Floats:
        """Return the distances from centres to all rows."""
        self.plan.check_rows(centres)
        what = f"The distances from {len(centres):,} centres to {len(self):,} rows"
        require_memory(8 * len(centres) * len(self), what, "Use fewer clusters or rows.")
        out, columns, overlaps = np.empty((len(centres), len(self))), self.columns, self._overlaps(centres)

        def work(block: slice) -> None:
            kernels.fill_from_centres(
                self.plan, centres, overlaps, columns, block.start, block.stop, out, np.empty((1, WIDTH))
            )

        run_blocks(work, self._blocks(len(centres)))
        return out

    def to_own(self, centres: Floats, labels: Ints) -> Floats:
        """Return the distance from each row to the centre that its label names."""
        self.plan.check_rows(centres)
        if len(labels) != len(self) or (len(labels) and not 0 <= labels.min() <= labels.max() < len(centres)):
            raise ValueError("Each row needs the label of a centre.")
        out = np.empty(len(self))

        def work(block: slice) -> None:
            tiles, ids = np.empty((2, self.rows.shape[1], WIDTH)), np.zeros((2, WIDTH), np.int64)
            kernels.fill_to_own(
                self.plan, self.rows[block], centres, labels[block], self.min_overlap, out[block], tiles, ids
            )

        run_blocks(work, self._blocks(4))
        return out

    def assign(self, centres: Floats, assignment: Assignment) -> None:
        """Give each row whose label has expired that of its nearest centre, the first of them on a tie."""
        self.plan.check_rows(centres)
        if not len(centres):
            raise ValueError("There must be a centre.")
        overlaps, shares = self._overlaps(centres), self.shares
        centres32 = self.prefilter.encode_centres(centres) if self.prefilter else None

        def work(block: slice) -> None:
            part = Assignment(assignment.labels[block], assignment.expiries[block], assignment.drifts)
            tile, due = np.empty((max(2, self.rows.shape[1]), WIDTH)), np.empty(len(part.labels) + WIDTH, np.int64)
            if self.prefilter and centres32 is not None:
                count = self.prefilter.decide(centres32, block, *part, due)
            else:
                count = kernels.list_expired(part, due)
            due[count : count + WIDTH] = 0
            kernels.assign_nearest(
                self.plan, self.rows[block], shares[block], centres, overlaps, part, tile, due[: count + WIDTH]
            )

        run_blocks(work, self._blocks(len(centres) // 8 + 4 if self.prefilter else len(centres)))

    def nearest(self, centres: Floats) -> Ints:
        """Return the position of each row's nearest centre."""
        assignment = Assignment.empty(len(self), len(centres))
        self.assign(centres, assignment)
        return assignment.labels

    def _overlaps(self, centres: Floats) -> Floats:
        """Return the `min_overlap` for each centre. One without missing values needs no check."""
        if not (self.min_overlap and self.plan.averaged and any_missing(centres)):
            return np.zeros(len(centres))
        return np.where(np.isnan(centres).any(axis=1), self.min_overlap, 0.0)

    def _blocks(self, centres: int) -> list[slice]:
        return slices(len(self), WIDTH * math.ceil(TERMS_PER_BLOCK / WIDTH / max(1, centres) / self.rows.shape[1]))
