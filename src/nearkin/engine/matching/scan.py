"""Find each case's cheapest rows in its own window of some pool rows, with calipers and prices that `Index` lacks."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.engine import shortlist
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import Lanes, bits, lesser, load, lowest_bit, magnitude, splat, store, where
from nearkin.engine.layout import by_column
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.terms import HUGE, SLACK, TINY, add_terms, combined, distances, finished, least_term, shared_weight
from nearkin.engine.threads import run_blocks, slices

_TERMS_PER_BLOCK = 1 << 24


class Shelf(NamedTuple):
    """Pool rows in some order, by column, and a box around each *tile* of a vector's width of them."""

    positions: Ints
    cells: Floats
    gauges: Floats  # the values of the columns that have a caliper
    prices: Floats  # one line: what is added to each row's distance, or NaN to leave the row out
    lows: Floats  # (cell, tile)
    highs: Floats
    gaps: Floats
    least_prices: Floats  # one line: no price in the tile is lower

    @classmethod
    def of(cls, rows: Floats, gauges: Floats, positions: Ints) -> Self:
        """Lay out some of the rows, at a price of 0."""
        cells, starts = by_column(rows, positions), np.arange(0, len(positions) + 1, WIDTH)
        filled = cells[:, : len(positions) + 1]
        lows, highs, strict = (
            by_column(f.reduceat(filled, starts, axis=1).T.copy()) for f in (np.fmin, np.fmax, np.minimum)
        )
        prices, least_prices = np.zeros((1, cells.shape[1])), np.zeros((1, lows.shape[1]))
        return cls(
            positions, cells, by_column(gauges, positions), prices, lows, highs, 1.0 * np.isnan(strict), least_prices
        )

    def note_prices(self) -> None:
        """Bring the tiles' least prices up to date."""
        tiles = len(self.positions) // WIDTH
        self.least_prices[0, :tiles] = self.prices[0, : tiles * WIDTH].reshape(tiles, WIDTH).min(axis=1)


class Queries(NamedTuple):
    """Cases, and which rows of a shelf they may have."""

    cells: Floats
    gauges: Floats
    starts: Ints
    stops: Ints
    overlaps: Floats  # the weight that a row must share with each
    widths: Floats  # of the calipers
    radius: float


class Scratch(NamedTuple):
    """The working memory of one thread."""

    costs: Floats
    positions: Floats
    lanes: Floats

    @classmethod
    def empty(cls, count: int) -> Self:
        """Allocate the memory for lists of up to `count` rows."""
        slots = shortlist.capacity(count)
        return cls(np.empty(slots), np.empty(slots), np.empty((1, WIDTH)))


def scan(plan: Plan, shelf: Shelf, queries: Queries, count: int, n_jobs: int | None) -> tuple[Floats, Ints]:
    """Return the costs and positions of each query's cheapest rows, ordered by both, and padded with NaN and -1."""
    total = len(queries.cells)
    costs, positions = np.full((total, count), math.nan), np.full((total, count), -1)
    order = np.argsort(queries.starts, kind="stable")

    def work(block: slice) -> None:
        _scan_block(plan, shelf, queries, Scratch.empty(count), order[block], costs, positions)

    terms = int((queries.stops - queries.starts).sum()) * len(plan.terms)
    run_blocks(work, slices(total, total * _TERMS_PER_BLOCK // max(1, terms)), n_jobs)
    return costs, positions


@kernel
def _scan_block(
    plan: Plan, shelf: Shelf, queries: Queries, scratch: Scratch, members: Ints, costs: Floats, positions: Ints
) -> None:
    for member in members:
        for rank in range(list_cheapest(plan, shelf, queries, scratch, member, costs.shape[1], math.inf)):
            costs[member, rank], positions[member, rank] = scratch.costs[rank], scratch.positions[rank]


@step
def list_cheapest(
    plan: Plan, shelf: Shelf, queries: Queries, scratch: Scratch, member: int, k: int, most: float
) -> int:
    """Put one query's k cheapest rows that cost up to `most` in the scratch, in order. Return how many there are."""
    count, scratch.costs[k - 1], scratch.positions[k - 1] = 0, math.inf, shortlist.NOBODY
    for first in range(queries.starts[member] // WIDTH, (queries.stops[member] + WIDTH - 1) // WIDTH, WIDTH):
        tiles = tiles_in_reach(plan, shelf, queries, member, first, most)
        while tiles:
            start = (first + lowest_bit(tiles)) * WIDTH
            tiles &= tiles - 1
            hits = price_rows(plan, shelf, queries, scratch, member, start, splat(most))
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                cost, position = scratch.lanes[0, lane], shelf.positions[start + lane]
                count = shortlist.pile_up(scratch.costs, scratch.positions, count, k, cost, float(position))
                most = scratch.costs[k - 1] if count >= k else most
    shortlist.settle(scratch.costs, scratch.positions, count, k)
    return min(count, k)


@inlined
def tiles_in_reach(plan: Plan, shelf: Shelf, queries: Queries, member: int, first: int, most: float) -> int:
    """Return the lanes of the tiles from `first` on that may have a row in the window that costs up to `most`."""
    worst, total = lesser(most * SLACK - load(shelf.least_prices, 0, first), queries.radius), splat(0.0)
    for cell in range(len(plan.terms)):
        value = splat(queries.cells[member, cell])
        low, high = load(shelf.lows, cell, first), load(shelf.highs, cell, first)
        least = least_term(plan, cell, value, low, high, False, worst)
        if plan.gappy:
            least = where(
                load(shelf.gaps, cell, first) > 0.0, least_term(plan, cell, value, low, high, True, worst), least
            )
        total = combined(total, least, plan.p)
    bound = where((total > TINY) & (total < HUGE), finished(plan, total, splat(plan.weight)), 0.0)
    return bits(bound <= worst * SLACK) & _lanes_before((queries.stops[member] + WIDTH - 1) // WIDTH - first)


@inlined
def price_rows(
    plan: Plan, shelf: Shelf, queries: Queries, scratch: Scratch, member: int, start: int, most: Lanes
) -> int:
    """Put the costs of a tile's rows in `scratch.lanes`. Return the lanes that are allowed and cost up to `most`."""
    query = queries.cells[member]
    hits = _lanes_before(queries.stops[member] - start) & ~_lanes_before(queries.starts[member] - start)
    for at in range(len(queries.widths)):
        hits &= bits(magnitude(load(shelf.gauges, at, start) - queries.gauges[member, at]) <= queries.widths[at])
    if hits:
        total, compared = add_terms(plan, query, shelf.cells, start)
        distance = distances(plan, query, shelf.cells, start, total, compared, hits)
        cost = distance + load(shelf.prices, 0, start)
        store(scratch.lanes, 0, 0, cost)
        hits &= bits((distance <= queries.radius) & (cost <= most))
    if hits and plan.averaged and plan.gappy:
        hits &= bits(shared_weight(plan, query, shelf.cells, start) >= queries.overlaps[member])
    return hits


@inlined
def _lanes_before(stop: int) -> int:
    return (1 << min(max(stop, 0), WIDTH)) - 1
