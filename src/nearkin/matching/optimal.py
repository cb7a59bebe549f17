"""Optimal matching without replacement, by sparse assignment on each case's nearest candidates.

A case has k *slots*. Each slot is offered some candidates and a dummy, which stands for all farther rows and costs as
much as the last candidate. No real row is cheaper than the dummy that stands for it, so an assignment that uses no
dummy is the optimum over the whole pool. Until then, the slots that use theirs are offered more.

Slots that are alike (those of one case, or of equal cases) can take their rows in order, so the n-th of them has no
need of the first n - 1 candidates. That keeps the graph small however many cases are equal.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from nearkin.engine.plan import Floats, Ints
from nearkin.matching.candidates import Candidates

_FIRST = 4  # candidates for each slot
_GROWTH = 2
_SLOTS_AT_ONCE = 128  # the solver's time grows with slots times rows, so unconnected parts are solved apart
_TIE = 1e-13  # makes a dummy lose against a row of the same cost


def match_optimally(candidates: Candidates, k: int) -> Ints:
    """Give as many cases as possible a first row, then a second, and so on, at the least total distance.

    Returns k pool positions for each case, with -1 for none.
    """
    twins = candidates.twins()
    sizes = np.bincount(twins)
    members, first_members = np.argsort(twins, kind="stable"), np.cumsum(sizes) - sizes
    groups = np.repeat(np.arange(len(sizes)), k * sizes)
    places = _counting(k * sizes)
    turns, cases = places // sizes[groups], members[first_members[groups] + places % sizes[groups]]

    offers = _Offers(candidates, members[first_members], k * sizes)
    chosen, stale = np.full(len(groups), -1), np.ones(len(sizes), np.bool_)
    while stale.any():
        offers.fetch(np.flatnonzero(stale))
        slots, rows, costs, is_open = offers.edges(groups, places)
        graph = _Graph(len(groups), slots, rows, costs)
        for part in graph.parts(stale[groups]):
            chosen[part] = graph.assign(part, is_open[part], k - turns[part])
        stale[:] = False
        stale[groups[is_open & (chosen < 0)]] = True
        offers.widths[stale] *= _GROWTH

    result = np.full((len(twins), k), -1)
    result[cases, turns] = chosen
    return result


def _counting(lengths: Ints) -> Ints:
    """Return 0, 1, 2... up to each of the lengths in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class _Offers:
    """The sorted candidates of each group of equal cases."""

    def __init__(self, candidates: Candidates, cases: Ints, slots: Ints) -> None:
        self.candidates, self.cases, self.slots = candidates, cases, slots
        self.widths = np.full(len(cases), _FIRST)
        self.starts, self.lengths, self.asked = np.zeros((3, len(cases)), np.int64)
        self.distances, self.rows = np.empty(0), np.empty(0, np.int64)

    def fetch(self, groups: Ints) -> None:
        """Search for the groups whose lists are too short for their widths."""
        needed = self.slots[groups] - 1 + self.widths[groups]
        short = (needed > self.asked[groups]) & (self.lengths[groups] == self.asked[groups])
        groups, counts = groups[short], 2 ** np.ceil(np.log2(2 * needed[short])).astype(np.int64)
        for count in np.unique(counts).tolist():
            same = groups[counts == count]
            distances, rows = self.candidates.nearest(self.cases[same], count)
            lengths = (rows >= 0).sum(axis=1)
            self.starts[same] = len(self.rows) + np.cumsum(lengths) - lengths
            self.lengths[same], self.asked[same] = lengths, count
            self.distances, self.rows = (
                np.append(self.distances, distances[rows >= 0]),
                np.append(self.rows, rows[rows >= 0]),
            )

    def edges(self, groups: Ints, places: Ints) -> tuple[Ints, Ints, Floats, NDArray[np.bool_]]:
        left = self.lengths[groups] - places
        counts = np.clip(left, 0, self.widths[groups])
        listed = np.repeat(self.starts[groups] + places, counts) + _counting(counts)
        is_open = (left > counts) | (self.lengths == self.asked)[groups]
        return np.repeat(np.arange(len(groups)), counts), self.rows[listed], self.distances[listed], is_open


class _Graph:
    def __init__(self, size: int, slots: Ints, rows: Ints, costs: Floats) -> None:
        self.size, self.rows, self.costs = size, rows, costs
        self.counts = np.bincount(slots, minlength=size)
        self.starts = np.cumsum(self.counts) - self.counts
        self.slots = slots

    def parts(self, stale):
        holder = np.empty(self.rows.max(initial=0) + 1, np.int64)
        holder[self.rows] = self.slots
        links = csr_array(
            (np.ones(len(self.rows)), holder[self.rows], np.append(self.starts, len(self.rows))), (self.size,) * 2
        )
        labels = connected_components(links, directed=False)[1]
        slots = np.flatnonzero(np.isin(labels, labels[stale]))
        slots = slots[np.argsort(labels[slots], kind="stable")]
        bounds = np.flatnonzero(np.diff(labels[slots], prepend=-1))
        return np.split(slots, bounds[np.flatnonzero(np.diff(bounds // _SLOTS_AT_ONCE)) + 1])

    def assign(self, slots, is_open, priorities):
        counts = self.counts[slots]
        edges = np.repeat(self.starts[slots], counts) + _counting(counts)
        rows, columns = np.unique(self.rows[edges], return_inverse=True)
        costs = 1 + self.costs[edges] / (self.costs[edges].max(initial=0) or 1)
        ends = np.cumsum(counts)
        dummies = np.where(is_open, np.append(0, costs)[ends] + _TIE, 2.0 + priorities * (len(slots) + 1))
        own = len(rows) + np.arange(len(slots))
        graph = csr_array(
            (np.insert(costs, ends, dummies), np.insert(columns, ends, own), np.append(0, ends + own - len(rows) + 1)),
            (len(slots), len(rows) + len(slots)),
        )
        picked = min_weight_full_bipartite_matching(graph)[1]
        return np.append(rows, -1)[np.minimum(picked, len(rows))]
