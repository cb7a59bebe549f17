"""Scan a window of pool rows, skipping tiles by their bounding boxes."""

import math

from nearkin.arrays import Floats2D, Ints1D, Ints2D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels import topk
from nearkin.engine.kernels.simd.f64 import Lanes, load, movemask, splat, store, vabs, vmin, where
from nearkin.engine.kernels.simd.scalar import lowest_bit
from nearkin.engine.kernels.terms import (
    add_terms,
    combine,
    exact_distances,
    finish_sum,
    shared_weight,
    term_lower_bound,
)
from nearkin.engine.matching.scan import Cases, PoolTiles, ScanScratch
from nearkin.engine.plan import HUGE, SLACK, TINY, Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.topk import NO_ROW


@kernel
def scan_pool_block(
    plan: Plan,
    pool_tiles: PoolTiles,
    queries: Cases,
    scratch: ScanScratch,
    members: Ints1D,
    costs: Floats2D,
    positions: Ints2D,
) -> None:
    """Write the cheapest rows of the cases `members` to their rows of the results."""
    for member in members:
        for rank in range(list_cheapest(plan, pool_tiles, queries, scratch, member, costs.shape[1], math.inf)):
            costs[member, rank], positions[member, rank] = scratch.costs[rank], scratch.positions[rank]


@step
def list_cheapest(
    plan: Plan, pool_tiles: PoolTiles, queries: Cases, scratch: ScanScratch, member: int, k: int, most: float
) -> int:
    """Put one query's k cheapest rows that cost up to `most` in the scratch, in order. Return how many there are."""
    count, scratch.costs[k - 1], scratch.positions[k - 1] = 0, math.inf, NO_ROW
    for first in range(queries.starts[member] // WIDTH, (queries.stops[member] + WIDTH - 1) // WIDTH, WIDTH):
        tiles = unpruned_tiles(plan, pool_tiles, queries, member, first, most)
        while tiles:
            start = (first + lowest_bit(tiles)) * WIDTH
            tiles &= tiles - 1
            hits = reduced_costs(plan, pool_tiles, queries, scratch, member, start, splat(most))
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                cost, position = scratch.lanes[0, lane], pool_tiles.positions[start + lane]
                count = topk.push_buffered(scratch.costs, scratch.positions, count, k, cost, float(position))
                most = scratch.costs[k - 1] if count >= k else most
    topk.finalize(scratch.costs, scratch.positions, count, k)
    return min(count, k)


@inlined
def unpruned_tiles(plan: Plan, pool_tiles: PoolTiles, queries: Cases, member: int, first: int, most: float) -> int:
    """Return the lanes of the tiles from `first` on that may have a row in the window that costs up to `most`."""
    worst, total = vmin(most * SLACK - load(pool_tiles.least_duals, 0, first), queries.radius), splat(0.0)
    for feature in range(len(plan.terms)):
        value = splat(queries.features[member, feature])
        low, high = load(pool_tiles.lows, feature, first), load(pool_tiles.highs, feature, first)
        least = term_lower_bound(plan, feature, value, low, high, False, worst)
        if plan.has_missing:
            least = where(
                load(pool_tiles.has_missing, feature, first) > 0.0,
                term_lower_bound(plan, feature, value, low, high, True, worst),
                least,
            )
        total = combine(total, least, plan.p)
    bound = where((total > TINY) & (total < HUGE), finish_sum(plan, total, splat(plan.weight)), 0.0)
    return movemask(bound <= worst * SLACK) & _lanes_before((queries.stops[member] + WIDTH - 1) // WIDTH - first)


@inlined
def reduced_costs(
    plan: Plan, pool_tiles: PoolTiles, queries: Cases, scratch: ScanScratch, member: int, start: int, most: Lanes
) -> int:
    """Put the costs of a tile's rows in `scratch.lanes`. Return the lanes that are allowed and cost up to `most`."""
    query = queries.features[member]
    hits = _lanes_before(queries.stops[member] - start) & ~_lanes_before(queries.starts[member] - start)
    for at in range(len(queries.widths)):
        hits &= movemask(
            vabs(load(pool_tiles.caliper_values, at, start) - queries.caliper_values[member, at]) <= queries.widths[at]
        )
    if hits:
        total, compared = add_terms(plan, query, pool_tiles.features, start)
        distance = exact_distances(plan, query, pool_tiles.features, start, total, compared, hits)
        cost = distance + load(pool_tiles.pool_duals, 0, start)
        store(scratch.lanes, 0, 0, cost)
        hits &= movemask((distance <= queries.radius) & (cost <= most))
    if hits and plan.averaged and plan.has_missing:
        hits &= movemask(shared_weight(plan, query, pool_tiles.features, start) >= queries.overlaps[member])
    return hits


@inlined
def _lanes_before(stop: int) -> int:
    return (1 << min(max(stop, 0), WIDTH)) - 1
