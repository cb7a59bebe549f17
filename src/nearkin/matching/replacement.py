"""Matching with replacement, where the rows that tie for a case's last places share them.

If c rows are nearer than the k-th distance and t rows are at it, each of those t holds (k - c) / t of a place. A list
of all such pairs could fill the memory, so k rows are drawn for the list, and the exact shares are dealt out so that
few cases hold a part of each row.

Equal pool rows are searched for once, as a *stack*. Equal cases lay their tied stacks end to end and draw from them at
even steps from a random start (systematic sampling). Each stack then hands out its rows in turn.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.distinct import ranks_among_equals
from nearkin.matching.candidates import Candidates

_MOST_LISTED = 1 << 21  # stacks, over all cases: with more ties than this, a random part of the pool stands for it
_GOLDEN = (5**0.5 - 1) / 2
_ROUNDING = 1e-10  # relative, so that 0.1 and 0.3 are equally far from 0.2
_SLIVER = 1e-9  # of a case's weight: what rounding may leave over


class Links(NamedTuple):
    """Cases, a pool row beside each, and the part of the case's weight of 1 that this row gets."""

    cases: Ints
    rows: Ints
    weights: Floats


def match_with_replacement(candidates: Candidates, k: int, places: Ints, rng: Generator) -> tuple[Ints, Links]:
    """Return each case's k nearest pool positions, with -1 for none, and the shares of all rows that tie with them.

    Cases and pool must be in random order. `places` says where each pool row was in the user's table.
    """
    distances, rows = candidates.nearest(np.arange(len(candidates.cases)), k + 1)
    chosen, tied = rows[:, :k], _ties(distances[:, k], distances[:, k - 1])
    links = links_of(np.where(tied[:, None], -1, chosen))
    if tied.any():
        stacks = _Stacks(candidates, places)
        picked, shares = stacks.share(np.flatnonzero(tied), distances[tied, k - 1], k, rng)
        chosen[tied], links = stacks.hand_out(picked, rng), _joined([links, stacks.divide(shares)])
    return chosen, links


def links_of(chosen: Ints) -> Links:
    """Have each case divide its weight evenly among the rows that it has got."""
    cases = np.nonzero(chosen >= 0)[0]
    return Links(cases, chosen[chosen >= 0], 1 / np.bincount(cases)[cases])


def _joined(parts: list[Links]) -> Links:
    return Links(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _overlaps(lengths: Floats, others: Floats) -> tuple[Ints, Ints, Floats]:
    """Cut one line into pieces in two ways, and return which pieces overlap, and by how much."""
    ends, other_ends = np.cumsum(lengths), np.cumsum(others)
    cuts = np.sort(np.concatenate([[0.0], ends, other_ends]))
    sizes = np.diff(cuts)
    real = (sizes > _SLIVER) & (cuts[:-1] + sizes / 2 < min(ends[-1], other_ends[-1]))
    middles = (cuts[:-1] + sizes / 2)[real]
    return np.searchsorted(ends, middles), np.searchsorted(other_ends, middles), sizes[real]


def _ties(distances: Floats, kth: Floats) -> Flags:
    return np.abs(distances - kth) <= _ROUNDING * kth


class _Stacks:
    """The pool's sets of equal rows, numbered in the order of their first rows."""

    def __init__(self, candidates: Candidates, places: Ints) -> None:
        self._twins, self._rows = candidates.twins, len(candidates.pool)
        self._tops, self._stack_of, self._sizes = np.unique(
            candidates.first_equals(), return_inverse=True, return_counts=True
        )
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._keys = np.sort(self._stack_of * self._rows + np.arange(self._rows))  # the rows, by stack and position
        self._search = candidates if len(self._tops) == self._rows else candidates.among(self._tops)
        # In the golden ratio's order, any run of rows is spread evenly over the table, which may be sorted by outcome.
        rows = np.argsort(places)
        self._spread = rows[np.lexsort([_ranks(self._stack_of[rows]) * _GOLDEN % 1, self._stack_of[rows]])]

    def share(self, cases: Ints, kth: Floats, k: int, rng: Generator) -> tuple[Ints, Links]:
        """Draw a stack for each of the k places of some cases. Also return the exact shares of the stacks."""
        picked, shares = np.empty((len(cases), k), np.int64), list[Links]()
        waiting, width = np.arange(len(cases)), k + 1
        while len(waiting):
            _, firsts, group, sizes = np.unique(
                self._twins[cases[waiting]], return_index=True, return_inverse=True, return_counts=True
            )
            distances, stacks = self._search.nearest(cases[waiting[firsts]], width)
            tied = _ties(distances, kth[waiting[firsts], None])
            nearer, cut = ~tied & (distances < kth[waiting[firsts], None]), tied[:, -1]
            counts = self._sizes[stacks] * (nearer | tied)
            counts[tied & cut[:, None]] = self._sampled(stacks[cut], tied[cut])
            done = ~cut | ((stacks.size >= _MOST_LISTED) & (width > k * sizes))

            near = (counts * nearer).sum(axis=1)
            held = counts * np.where(tied, ((k - near) / (counts.sum(axis=1) - near))[:, None], 1)
            if done.any():
                totals: Floats = held * (sizes * done / k)[:, None]
                owners = cases[waiting[done[group]]][np.argsort(group[done[group]], kind="stable")]
                owner, entry, weights = _overlaps(np.ones(len(owners)), totals[totals > 0])
                shares.append(Links(owners[owner], stacks[totals > 0][entry], weights))
            picked[waiting[done[group]]] = stacks.ravel()[_even_picks(counts, near, group[done[group]], k, rng)]
            waiting, width = waiting[~done[group]], 4 * width
        return picked, _joined(shares)

    def divide(self, shares: Links) -> Links:
        """Replace the shares of stacks by shares of their rows, which all get the same in total."""
        order = np.argsort(shares.rows, kind="stable")
        weights = (np.bincount(shares.rows, shares.weights, len(self._sizes)) / self._sizes)[self._stack_of]
        rows = self._spread[weights[self._spread] > 0]
        share, row, overlaps = _overlaps(shares.weights[order], weights[rows])
        return Links(shares.cases[order[share]], rows[row], overlaps)

    def _sampled(self, lists: Ints, tied: Flags) -> Ints:
        """Count the rows of each tied stack in that part of the shuffled pool which its list has covered."""
        last = self._tops[(lists * tied).max(axis=1, keepdims=True)]
        return np.asarray(np.searchsorted(self._keys, lists * self._rows + last, "right") - self._starts[lists])[tied]

    def hand_out(self, picked: Ints, rng: Generator) -> Ints:
        """Replace each pick of a stack by its next row, from a random one on and round again."""
        turns = rng.integers(self._sizes)[picked] + _ranks(picked.ravel()).reshape(picked.shape)
        return self._spread[self._starts[picked] + turns % self._sizes[picked]]


def _even_picks(counts: Ints, nearer: Ints, group: Ints, k: int, rng: Generator) -> Ints:
    """Return k flat positions in `counts` for each case: its group's `nearer` rows, then its share of the tied ones."""
    totals = counts.sum(axis=1)
    lines = np.cumsum(totals) - totals, nearer, totals - nearer, rng.integers(totals - nearer)
    first, near, tied, start = (line[group, None] for line in lines)
    twins, place = np.bincount(group)[group, None], np.arange(k)
    steps = (place - near) * twins + _ranks(group)[:, None]
    rows = np.where(place < near, place, near + (start + steps * tied) // (twins * (k - near)))
    return np.searchsorted(np.cumsum(counts), first + rows, "right")


def _ranks(labels: Ints) -> Ints:
    """Return how often each label has come before."""
    order, ranks = np.argsort(labels, kind="stable"), np.empty_like(labels)
    ranks[order] = ranks_among_equals(labels[order])
    return ranks
