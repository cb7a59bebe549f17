"""Fill slots one by one along shortest augmenting paths, measuring rows only when a path might need them.

This is the Hungarian method, in terms of a market. A row *costs* its distance plus its price, which is 0 while it is
free. Each group of equal cases has an *outlay*: all its own rows cost it that much, and no other costs less, which
is what makes the assignment optimal. Prices never fall, so a group can keep a list of its cheapest rows and a *floor*
under the cost of all others, and needs to scan again only when a path gets as dear as that floor.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import bits, lesser, load, lowest_bit
from nearkin.engine.matching.heap import Heap, pop, push
from nearkin.engine.matching.scan import Queries, Scratch, Shelf, list_cheapest, price_rows, tiles_in_reach
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.terms import SLACK

# What a slot holds instead of a row: nothing yet, the dummy for the rows that are off the shelf, or nothing for good.
EMPTY, DUMMY, DROPPED = -1, -2, -3
TIE = 1e-13  # of the greatest distance: makes a dummy lose against a row of the same cost
_UNSEEN, _REACHED, _LISTED, _RELISTED = range(4)  # how far a search has got with a group
_PATIENCE = 16
_ROUNDING = 1 - 2.0**-48

GROUP = np.dtype(
    [
        ("size", np.int64),  # its number of cases
        ("first_slot", np.int64),
        ("slots", np.int64),
        ("dropped", np.int64),
        ("first_offer", np.int64),
        ("room", np.int64),  # for offers
        ("offers", np.int64),
        ("outlay", np.float64),
        ("floor", np.float64),
        ("dummy", np.float64),  # the distance to the nearest row that is off the shelf
        ("patience", np.int64),  # how often to do without a new list, since the last one was all ties
        ("stage", np.int64),
        ("reach", np.float64),  # the length of the shortest path to it so far,
        ("rival", np.int64),  # on which this group takes
        ("row", np.int64),  # this row,
        ("slot", np.int64),  # whose person is in this slot
    ]
)
OFFER = np.dtype([("row", np.int64), ("distance", np.float64)])
_END = np.dtype(
    [("length", np.float64), ("group", np.int64), ("row", np.int64), ("seen", np.int64), ("tried", np.bool_)]
)


class Search(NamedTuple):
    """The working memory of a search for a path."""

    heap: Heap
    seen: Ints  # groups
    end: NDArray[np.void]  # of the best path so far: its last group takes a free row, its dummy, or nothing
    scratch: Scratch

    @classmethod
    def empty(cls, groups: NDArray[np.void]) -> Self:
        """Allocate the memory."""
        scratch = Scratch.empty(int(groups["room"].max()))
        return cls(Heap.empty(len(groups)), np.empty(len(groups), np.int64), np.zeros(1, _END), scratch)


class Market(NamedTuple):
    """Who holds which row of a shelf, and at what price. Rows are numbered by their place on the shelf."""

    plan: Plan
    shelf: Shelf
    queries: Queries  # one for each group
    groups: NDArray[np.void]
    offers: NDArray[np.void]
    owners: Ints  # the group of each slot
    held: Ints  # the row of each slot
    holders: Ints  # the slot of each row, or -1
    siblings: Ints  # the next row of the same person, in a ring. A person's rows have one holder and one price
    tried: Floats  # one line: by row, the length that a path must beat in this search
    penalty: float  # for dropping a slot of the last turn, which is more than any path of real rows is long
    tie: float  # what a dummy costs extra
    search: Search


@kernel
def fill_slots(market: Market, slots: Ints) -> None:
    """Fill some empty slots, so that all filled ones stay optimally assigned."""
    for slot in slots:
        _find_path(market, slot)
        _raise_prices(market)
        _follow_path(market)


@step
def _find_path(market: Market, slot: int) -> None:
    """Run Dijkstra's search over the groups. A group comes up again when the search arrives at its floor."""
    heap, end = market.search.heap, market.search.end[0]
    end.length, end.seen, end.tried = math.inf, 0, False
    _reach(market, slot, -1, EMPTY, 0.0)
    while heap.items[0] and heap.keys[1] < end.length * _ROUNDING:
        at = pop(heap)
        group = market.groups[at]
        base = group.reach - group.outlay
        if group.stage == _RELISTED or (group.stage == _LISTED and group.patience):
            group.patience -= group.stage == _LISTED
            group.stage = _RELISTED
            _try_all_rows(market, at, base)
            continue
        if group.stage == _LISTED:
            _relist(market, at)
        else:
            _try_end(market, at, DUMMY, base + group.dummy + market.tie)
            _try_end(market, at, DROPPED, base + market.penalty * (1 + group.dropped // group.size))
        group.stage += 1
        for offer in market.offers[group.first_offer : group.first_offer + group.offers]:
            _try_row(market, at, offer.row, base + offer.distance + market.shelf.prices[0, offer.row])
        if base + group.floor < end.length:
            push(heap, at, base + group.floor)
    heap.items[0] = 0
    for row in range(len(market.holders) if end.tried else 0):
        market.tried[0, row] = math.inf


@inlined
def _reach(market: Market, slot: int, rival: int, row: int, length: float) -> None:
    at, end = market.owners[slot], market.search.end[0]
    group = market.groups[at]
    if group.stage == _UNSEEN:
        market.search.seen[end.seen] = at
        end.seen += 1
    elif group.stage != _REACHED or length >= group.reach:
        return
    group.stage, group.reach, group.rival, group.row, group.slot = _REACHED, length, rival, row, slot
    push(market.search.heap, at, length)


@inlined
def _try_end(market: Market, at: int, row: int, length: float) -> None:
    end = market.search.end[0]
    if length < end.length or (length == end.length and end.row < 0 <= row):
        end.length, end.group, end.row = length, at, row


@inlined
def _try_row(market: Market, at: int, row: int, length: float) -> None:
    if length <= market.search.end[0].length:
        if market.holders[row] < 0:
            _try_end(market, at, row, length)
        else:
            _reach(market, market.holders[row], at, row, length)


@step
def _try_all_rows(market: Market, at: int, base: float) -> None:
    """Try the rows that a list is too short for. Those are mostly ties, which other groups have tried already."""
    plan, shelf, queries = market.plan, market.shelf, market.queries
    scratch, end = market.search.scratch, market.search.end[0]
    end.tried = True
    for first in range(queries.starts[at] // WIDTH, (queries.stops[at] + WIDTH - 1) // WIDTH, WIDTH):
        tiles = tiles_in_reach(plan, shelf, queries, at, first, end.length - base)
        while tiles:
            start = (first + lowest_bit(tiles)) * WIDTH
            tiles &= tiles - 1
            most = lesser(load(market.tried, 0, start), end.length) - base
            if not bits(most >= market.groups[at].floor):
                continue
            hits = price_rows(plan, shelf, queries, scratch, at, start, most)
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                _try_row(market, at, start + lane, base + scratch.lanes[0, lane])
                market.tried[0, start + lane] = base + scratch.lanes[0, lane] - market.tie


@step
def _relist(market: Market, at: int) -> None:
    group, scratch, most = market.groups[at], market.search.scratch, math.inf
    if group.offers == group.room:  # the new list can't be dearer than the old
        most = 0.0
        for offer in market.offers[group.first_offer : group.first_offer + group.room]:
            most = max(most, (offer.distance + market.shelf.prices[0, offer.row]) * SLACK + market.tie)
    group.offers = list_cheapest(market.plan, market.shelf, market.queries, scratch, at, group.room, most)
    group.floor = scratch.costs[group.room - 1] if group.offers == group.room else most
    group.patience = _PATIENCE * (group.floor <= group.outlay + market.tie)
    for rank in range(group.offers):
        offer = market.offers[group.first_offer + rank]
        offer.row = scratch.positions[rank]
        offer.distance = scratch.costs[rank] - market.shelf.prices[0, offer.row]


@step
def _raise_prices(market: Market) -> None:
    """Raise the outlay of each group that the search passed, so that the path costs nothing extra. Tidy up too."""
    end = market.search.end[0]
    for at in market.search.seen[: end.seen]:
        group = market.groups[at]
        if group.stage > _REACHED and group.reach < end.length:
            group.outlay += end.length - group.reach
            for row in market.held[group.first_slot : group.first_slot + group.slots]:
                sibling = row
                while sibling >= 0:
                    market.shelf.prices[0, sibling] += end.length - group.reach
                    sibling = _next_sibling(market, sibling, row)
        group.stage, market.search.heap.places[at] = _UNSEEN, 0


@step
def _follow_path(market: Market) -> None:
    """Going back from its end, let each group on the path take the next one's row and give up its own."""
    at, row = market.search.end[0].group, market.search.end[0].row
    market.groups[at].dropped += row == DROPPED
    while at >= 0:
        group, sibling = market.groups[at], row
        while sibling >= 0:
            market.holders[sibling] = group.slot
            sibling = _next_sibling(market, sibling, row)
        market.held[group.slot], row, at = row, group.row, group.rival


@inlined
def _next_sibling(market: Market, row: int, first: int) -> int:
    """Return the next row of a person, or -1 once that would be the first again."""
    return -1 if market.siblings[row] == first else market.siblings[row]
