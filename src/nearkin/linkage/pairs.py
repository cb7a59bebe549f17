"""Find the pairs of near rows, and the distance that sets the copies among them apart."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.threads import slices, watching
from nearkin.engine.search.filters import Allowed
from nearkin.engine.search.index import Index

FARTHEST = 0.55  # rows that share less than the rest of their information are never taken for one record
_LEAST_GAP = 0.05

_PART = 1 << 16  # rows, whose index stays in the processor's cache
_NEIGHBORS, _MIN_OVERLAP = 12, 0.6
_SAMPLE = 2000
_MOST_PER_ROW = 4.0  # pairs. With more, the rows are many of one type, not a few copies
_FEW_PAIRS = 3
_MOST_IN_GAP, _MOST_BY_CHANCE, _MOST_UNLIKE = 0.2, 0.1, 0.4  # beside the pairs below a threshold


class Pairs(NamedTuple):
    """Pairs of rows, of which the first is the earlier."""

    firsts: Ints
    seconds: Ints
    distances: Floats

    def only(self, chosen: Ints) -> "Pairs":
        """Return some of the pairs."""
        return Pairs(self.firsts[chosen], self.seconds[chosen], self.distances[chosen])


def near_pairs(plan: Plan, rows: Floats, radius: float, advance: Callable[[float], None]) -> Pairs:
    """Return the pairs within a radius: for each row, the nearest few in each part of the table.

    A part is only asked about its own rows and the earlier ones, which halves the work.
    """
    keys, distances = [np.empty(0, np.int64)], [np.empty(0)]
    parts = list(slices(len(rows), _PART))
    searches = len(parts) * (len(parts) + 1) // 2
    for part in parts:
        index = Index(plan, rows[part])
        for block in slices(part.stop, _PART):
            own = np.arange(block.start, block.stop) - part.start
            options = {"radius": radius, "min_overlap": _MIN_OVERLAP}
            with watching(None):
                found, positions = index.nearest(rows[block], _NEIGHBORS, **options, allowed=Allowed(own.clip(-1)))
            ends = np.sort([own[np.nonzero(positions >= 0)[0]], positions[positions >= 0]], axis=0) + part.start
            keys.append(ends[0] * len(rows) + ends[1])
            distances.append(found[positions >= 0])
            advance(1 / searches)
    distinct, at = np.unique(np.concatenate(keys), return_index=True)
    return Pairs(*np.divmod(distinct, len(rows)), np.concatenate(distances)[at])


class Chance(NamedTuple):
    """How near rows come that are put together from the cells of other rows."""

    distances: Floats  # sorted
    pairs_each: float  # in the whole table, that each stands for

    @classmethod
    def of(cls, plan: Plan, rows: Floats, columns: list[slice]) -> "Chance":
        """Measure it for rows in random order, given the features of each column."""
        if len(columns) < 2 or len(rows) < 4:
            return cls(np.empty(0), 0.0)
        known, others = np.split(rows, [min(len(rows) // 2, _PART)])
        rng, size = np.random.default_rng(0), min(_SAMPLE, 4 * len(others))
        # Each cell comes from another row. In a short table, a free draw would often put a copy together again.
        steps = rng.permuted(np.tile(np.arange(len(columns)), (size, 1)), axis=1).T
        donors = rng.permutation(len(others))[(rng.integers(len(others), size=size) + steps) % len(others)]
        made_up = np.hstack([others[at, own] for at, own in zip(donors, columns, strict=True)])
        distances = Index(plan, known).nearest(made_up, _NEIGHBORS, radius=FARTHEST, min_overlap=_MIN_OVERLAP)[0]
        return cls(np.sort(distances[distances >= 0]), len(rows) ** 2 / 2 / size / len(known))

    def pairs_within(self, radii: Floats) -> Floats:
        """Return how many pairs of the table would be so near."""
        return np.asarray(self.pairs_each * np.searchsorted(self.distances, radii, "right"))


def gap_of(plan: Plan) -> float:
    """Return how wide a gap must be. Columns of labels make distances come in steps, and a step is no gap."""
    return _LEAST_GAP + float(np.square(plan.terms["weight"][: plan.singles] / plan.weight).sum())


def choose_threshold(pairs: Pairs, sizes: Ints, unlike: Flags, chance: Chance, gap: float) -> float | None:
    """Return the distance above which pairs are scarcest, or None if no near pairs stand apart from the rest.

    Args:
        pairs: Equal rows are each paired with the first of them, which stands for them all in other pairs.
        sizes: For each row, how many are equal to it.
        unlike: Which cells have nothing in common, by (pair, column). Slips happen in any column. If one differs in
            most pairs, they are a person's visits or a family's members.
        chance: What chance would give.
        gap: How wide a gap must be.
    """
    order, radii = np.argsort(pairs.distances), np.linspace(0, FARTHEST, 111)
    (firsts, seconds, distances), counted = pairs.only(order), np.minimum(sizes, _NEIGHBORS)
    weights = np.where(distances > 0, counted[firsts] * counted[seconds], counted[firsts] / 2)

    def within(radii: Floats, amounts: Floats, sorted_distances: Floats = distances) -> Floats:
        totals = np.cumsum(np.insert(amounts, 0, 0, axis=0), axis=0)
        return totals[np.searchsorted(sorted_distances, radii, "right")]

    nearest = np.full(len(sizes), np.inf)
    for rows in firsts, seconds:
        np.minimum.at(nearest, rows, distances)
    below, rows_below = within(radii, weights), within(radii, np.ones(len(sizes)), np.sort(nearest))
    in_gap, most_unlike = (
        within(radii + gap, weights) - below,
        within(radii, unlike[order].astype(np.float64)).max(axis=1, initial=0),
    )
    apart = (below > 0) & (in_gap <= _MOST_IN_GAP * below) & (chance.pairs_within(radii) <= _MOST_BY_CHANCE * below)
    apart &= below <= _MOST_PER_ROW * rows_below
    apart &= most_unlike <= np.maximum(_MOST_UNLIKE * np.searchsorted(distances, radii, "right"), _FEW_PAIRS)
    if not apart.any():
        return None
    return round(float(radii[np.where(apart, (in_gap + 1) / (below + 1), np.inf).argmin()]), 3)
