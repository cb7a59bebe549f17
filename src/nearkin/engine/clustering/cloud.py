"""The rows to be clustered, and their distances to centres."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nearkin.engine.clustering.screen import Screen
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import Lanes, greater, lesser, splat, store, transpose, where
from nearkin.engine.layout import by_column
from nearkin.engine.memory import require_memory
from nearkin.engine.plan import Floats, Ints, Plan, has_gaps
from nearkin.engine.terms import SLACK, add_terms, distances, raised, shared_weight
from nearkin.engine.threads import run_blocks, slices

INCOMPARABLE = 1.0  # what a pair with nothing to compare counts as
TERMS_PER_BLOCK = 1 << 23


class Assignment(NamedTuple):
    """Each row's nearest centre, and for how long that is certain (after Hamerly, 2010).

    A centre that moves changes no row's distance by more than its move. So a row keeps its label until its own
    centre and the others have together drifted as far as the nearest was ahead of the second nearest.
    """

    labels: Ints
    expiries: Floats  # for each row, the drift of its cluster at which it must be looked at again
    drifts: Floats  # for each cluster, the running sum of its centre's moves and of the largest other move

    @classmethod
    def empty(cls, rows: int, clusters: int) -> Self:
        """Return an assignment in which every row has yet to be looked at."""
        return cls(np.zeros(rows, np.int64), np.zeros(rows), np.zeros(clusters))


@dataclass(frozen=True)
class Cloud:
    """Rows of cells with positive weights, under a plan that says whether they or their centres may have gaps."""

    plan: Plan
    rows: Floats
    weights: Floats
    n_jobs: int | None = None
    min_overlap: float = 0.0
    filler: Floats | None = None  # what a row that becomes a centre takes for its gaps; None keeps them
    screen: Screen | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, ids: Ints) -> Self:
        """Return the rows at some ascending positions."""
        if len(ids) == len(self):
            return self
        return replace(self, rows=self.rows[ids], weights=self.weights[ids], screen=None)

    measured_on = subset  # a centre is its cells, so any subset can be measured against it

    def filled(self, rows: Floats) -> Floats:
        """Return rows with the filler in their gaps."""
        return rows if self.filler is None else np.where(np.isnan(rows), self.filler, rows)

    def centres_at(self, ids: Ints) -> Floats:
        """Return some of the rows as centres."""
        return self.filled(self.rows[ids])

    @cached_property
    def columns(self) -> Floats:
        """The rows as cells by rows."""
        return by_column(self.rows)

    @cached_property
    def floors(self) -> Floats:
        """Each row's distance to itself as a centre, which no other centre can beat. Gaps can make it positive."""
        if not self.plan.gappy:
            return np.zeros(len(self))
        return self.to_own(self.filled(self.rows), np.arange(len(self)))

    @cached_property
    def shares(self) -> Floats:
        """The share of all weight that each row's distances are a mean over: 1, unless the plan skips gaps."""
        if not (self.plan.averaged and self.plan.gappy):
            return np.ones(len(self))
        return np.einsum("ij,j->i", ~np.isnan(self.rows), self.plan.terms["weight"] / self.plan.weight)

    def from_rows(self, ids: Ints) -> Floats:
        """Return the distances from some of the rows, as centres, to all rows."""
        return self.from_centres(self.centres_at(ids))

    def from_centres(self, centres: Floats) -> Floats:
        """Return the distances from centres to all rows."""
        what = f"The distances from {len(centres):,} centres to {len(self):,} rows"
        require_memory(8 * len(centres) * len(self), what, "Use fewer clusters or rows.")
        out, columns, overlaps = np.empty((len(centres), len(self))), self.columns, self._overlaps(centres)

        def work(block: slice) -> None:
            _fill(self.plan, centres, overlaps, columns, block.start, block.stop, out, np.empty((1, WIDTH)))

        run_blocks(work, self._blocks(len(centres)), self.n_jobs)
        return out

    def to_own(self, centres: Floats, labels: Ints) -> Floats:
        """Return the distance from each row to the centre that its label names."""
        out = np.empty(len(self))

        def work(block: slice) -> None:
            tiles, ids = np.empty((2, self.rows.shape[1], WIDTH)), np.zeros((2, WIDTH), np.int64)
            _fill_own(self.plan, self.rows[block], centres, labels[block], self.min_overlap, out[block], tiles, ids)

        run_blocks(work, self._blocks(4), self.n_jobs)
        return out

    def assign(self, centres: Floats, assignment: Assignment) -> None:
        """Give each row whose label has expired that of its nearest centre, the first of them on a tie."""
        overlaps, shares = self._overlaps(centres), self.shares
        aimed = self.screen.aimed_at(centres) if self.screen else None

        def work(block: slice) -> None:
            part = Assignment(assignment.labels[block], assignment.expiries[block], assignment.drifts)
            tile, due = np.empty((max(2, self.rows.shape[1]), WIDTH)), np.empty(len(part.labels) + WIDTH, np.int64)
            if self.screen and aimed is not None:
                count = self.screen.decide(aimed, block, *part, due)
            else:
                count = _list_expired(part, due)
            due[count : count + WIDTH] = 0
            _assign(self.plan, self.rows[block], shares[block], centres, overlaps, part, tile, due[: count + WIDTH])

        run_blocks(work, self._blocks(len(centres) // 8 + 4 if self.screen else len(centres)), self.n_jobs)

    def nearest(self, centres: Floats) -> Ints:
        """Return the position of each row's nearest centre."""
        assignment = Assignment.empty(len(self), len(centres))
        self.assign(centres, assignment)
        return assignment.labels

    def _overlaps(self, centres: Floats) -> Floats:
        """Return the `min_overlap` for each centre. One without gaps needs no check."""
        if not (self.min_overlap and self.plan.averaged and has_gaps(centres)):
            return np.zeros(len(centres))
        return np.where(np.isnan(centres).any(axis=1), self.min_overlap, 0.0)

    def _blocks(self, centres: int) -> list[slice]:
        return slices(len(self), WIDTH * math.ceil(TERMS_PER_BLOCK / WIDTH / max(1, centres) / self.rows.shape[1]))


@step
def apart(plan: Plan, centre: Floats, rows: Floats, start: int, min_overlap: float) -> Lanes:
    """Return the distances between a centre and sixteen rows, as clustering counts them."""
    total, compared = add_terms(plan, centre, rows, start)
    found = distances(plan, centre, rows, start, total, compared, -1)
    if min_overlap and plan.averaged:
        needed = shared_weight(plan, rows, rows, start) * (min_overlap / SLACK)
        found = where(shared_weight(plan, centre, rows, start) < needed, INCOMPARABLE, found)
    return where(found >= 0.0, found, INCOMPARABLE)


@kernel
def _fill(
    plan: Plan, centres: Floats, overlaps: Floats, columns: Floats, first: int, stop: int, out: Floats, tail: Floats
) -> None:
    for tile in range(first, stop, 16 * WIDTH):
        for at in range(len(centres)):
            _fill_run(plan, centres[at], overlaps[at], columns, (tile, min(tile + 16 * WIDTH, stop)), out, at, tail)


@inlined
def _fill_run(
    plan: Plan,
    centre: Floats,
    overlap: float,
    columns: Floats,
    span: tuple[int, int],
    out: Floats,
    at: int,
    tail: Floats,
) -> None:
    first, stop = span
    for start in range(first, stop, WIDTH):
        found = apart(plan, centre, columns, start, overlap)
        if start + WIDTH <= stop:
            store(out, at, start, found)
        else:
            store(tail, 0, 0, found)
            for lane in range(stop - start):
                out[at, start + lane] = tail[0, lane]


@kernel
def _fill_own(
    plan: Plan, rows: Floats, centres: Floats, labels: Ints, min_overlap: float, out: Floats, tiles: Floats, ids: Ints
) -> None:
    for start in range(0, len(rows), WIDTH):
        count = min(WIDTH, len(rows) - start)
        for lane in range(count):
            ids[0, lane], ids[1, lane] = labels[start + lane], start + lane
        transpose(centres, ids[0], tiles[0], 0)
        transpose(rows, ids[1], tiles[1], 0)
        store(tiles[0], 0, 0, apart(plan, tiles[0], tiles[1], 0, min_overlap))
        for lane in range(count):
            out[start + lane] = tiles[0, 0, lane]


@kernel
def _list_expired(assignment: Assignment, due: Ints) -> int:
    count = 0
    for row in range(len(assignment.labels)):
        due[count] = row
        count += not assignment.expiries[row] > assignment.drifts[assignment.labels[row]]
    return count


@inlined
def _two_nearest(plan: Plan, centres: Floats, overlaps: Floats, tile: Floats) -> tuple[Lanes, Lanes, Lanes]:
    """Return the nearest centre of each row of a tile, the distance to it, and that to the second nearest."""
    label, best, second = splat(0.0), splat(math.inf), splat(math.inf)
    for at in range(len(centres)):
        found = apart(plan, centres[at], tile, 0, overlaps[at])
        label = where(found < best, at, label)
        best, second = lesser(found, best), lesser(greater(found, best), second)
    return label, best, second


@kernel
def _assign(
    plan: Plan, rows: Floats, shares: Floats, centres: Floats, overlaps: Floats, to: Assignment, tile: Floats, due: Ints
) -> None:
    count = len(due) - WIDTH
    for start in range(0, count, WIDTH):
        transpose(rows, due[start:], tile, 0)
        label, best, second = _two_nearest(plan, centres, overlaps, tile)
        p = min(plan.p, 1.0)  # below 1, it is the p-th power that obeys the triangle inequality
        store(tile, 0, 0, label)
        store(tile, 1, 0, raised(second, p) * (1 / SLACK) - raised(best, p))
        for lane in range(min(WIDTH, count - start)):
            row, nearest = due[start + lane], int(tile[0, lane])
            to.labels[row] = nearest
            to.expiries[row] = to.drifts[nearest] + tile[1, lane] * shares[row]
