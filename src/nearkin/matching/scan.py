"""Find each case's nearest pool rows within a window of the pool, which is how limits on columns are kept cheaply."""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine import shortlist
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import WIDTH, bits, load, lowest_bit, magnitude, store
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.terms import add_terms, distances, shared_weight
from nearkin.engine.threads import run_blocks, slices

_TERMS_PER_BLOCK = 1 << 24


class Shelf(NamedTuple):
    """Pool rows in some order, by column."""

    positions: Ints
    cells: Floats
    gauges: Floats  # the values of the columns that have a caliper
    prices: Floats  # one line: what is added to each row's distance, or NaN to leave the row out


class Queries(NamedTuple):
    """Cases, and which rows of a shelf they may have."""

    cells: Floats
    gauges: Floats
    starts: Ints
    stops: Ints
    overlaps: Floats  # the weight that a row must share with each
    widths: Floats  # of the calipers
    radius: float


def scan(plan: Plan, shelf: Shelf, queries: Queries, count: int, n_jobs: int | None) -> tuple[Floats, Ints]:
    """Return the costs and positions of each query's cheapest rows, ordered by both, and padded with NaN and -1."""
    total = len(queries.cells)
    costs, positions = np.full((total, count), math.nan), np.full((total, count), -1)
    order, slots = np.argsort(queries.starts, kind="stable"), shortlist.capacity(count)

    def work(block: slice) -> None:
        memory = np.empty(slots), np.empty(slots, np.int64), np.empty((1, WIDTH))
        _scan_block(plan, shelf, queries, order[block], costs, positions, *memory)

    terms = int((queries.stops - queries.starts).sum()) * len(plan.terms)
    run_blocks(work, slices(total, total * _TERMS_PER_BLOCK // max(1, terms)), n_jobs)
    return costs, positions


@kernel
def _scan_block(
    plan: Plan,
    shelf: Shelf,
    queries: Queries,
    members: Ints,
    costs: Floats,
    positions: Ints,
    best: Floats,
    best_positions: Ints,
    found: Floats,
) -> None:
    k = costs.shape[1]
    for member in members:
        query, stop, count, worst = queries.cells[member], queries.stops[member], 0, math.inf
        for start in range(queries.starts[member], stop, WIDTH):
            hits = _within_calipers(shelf, queries, member, start) & ((1 << min(WIDTH, stop - start)) - 1)
            if not hits:
                continue
            total, compared = add_terms(plan, query, shelf.cells, start)
            distance = distances(plan, query, shelf.cells, start, total, compared, hits)
            cost = distance + load(shelf.prices, 0, start)
            hits &= bits((distance <= queries.radius) & (cost <= worst))
            if hits and plan.averaged and plan.gappy:
                hits &= bits(shared_weight(plan, query, shelf.cells, start) >= queries.overlaps[member])
            store(found, 0, 0, cost)
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                count = shortlist.add(best, best_positions, count, k, found[0, lane], shelf.positions[start + lane])
                worst = best[k - 1] if count >= k else worst
        for rank in range(shortlist.settle(best, best_positions, count, k)):
            costs[member, rank], positions[member, rank] = best[rank], best_positions[rank]


@inlined
def _within_calipers(shelf: Shelf, queries: Queries, member: int, start: int) -> int:
    lanes = -1
    for at in range(len(queries.widths)):
        lanes &= bits(magnitude(load(shelf.gauges, at, start) - queries.gauges[member, at]) <= queries.widths[at])
    return lanes
