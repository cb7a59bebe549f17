"""Take a packet's queries through a run of rows with the sieve or the grid, and measure the few rows that pass."""

import math

from nearkin.engine.bins import BLOCK
from nearkin.engine.emit import WIDTH
from nearkin.engine.grid import least_product, near_points, place_query
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import bits, count_bits, load, lowest_bit, natural, prefetch, transpose
from nearkin.engine.packet import (
    LIMIT,
    SQUARE,
    SWEEP_BLOCKS,
    TABLE_LIMIT,
    WORST,
    Walk,
    measure,
    total_limit,
)
from nearkin.engine.sieve import TOGETHER, fill_table, full_scale, has_shuffles, sift, sift_plainly
from nearkin.engine.terms import is_simple, sum_from_below
from nearkin.engine.tree import TILE

# These come from experiments.
_NEAR_CACHE, _FAR_CACHE = 28_000 * TOGETHER, 200_000  # bytes
_STALE = 0.95  # a table is made anew when the limit has shrunk to this share
_STALE_IF_SCALABLE = 0.7  # or to this, if it also serves for lower limits
_WORTH_MEASURING = 8
_DENSE = 36  # with this many survivors, measuring their whole block is quicker than picking them out


@inlined
def largest_sweep(walk: Walk) -> int:
    """Return the most rows for one sweep, whose bins should stay in the cache from query to query."""
    size = walk.bins.stops[-1] + 2 * len(walk.grid.scales)  # of a row, in bytes
    if not size:
        return 0
    rows = max(_NEAR_CACHE // size, min(_FAR_CACHE // size, 16 * BLOCK), 8 * BLOCK)
    return min(rows, (SWEEP_BLOCKS - 1) * BLOCK)


@step
def sweep(walk: Walk, lanes: int, start: int, stop: int) -> int:
    """Sweep some rows for each query in `lanes`. Return the number that passed."""
    first, end, total = natural(start) // BLOCK, natural(stop + BLOCK - 1) // BLOCK, 0
    if len(walk.grid.points):
        _test_on_grid(walk, lanes, first, end)
    else:
        _test_with_sieve(walk, lanes, first, end)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        blocks = walk.packet.passed_blocks[lane]
        while blocks:
            block, blocks = lowest_bit(blocks), blocks & (blocks - 1)
            total += _take_passed(walk, lane, (first + block) * BLOCK, walk.packet.passed[lane, block], start, stop)
    return total


@inlined
def _next_lane(lanes: int, otherwise: int) -> tuple[int, int]:
    return lowest_bit(lanes) if lanes else otherwise, lanes & (lanes - 1)


@inlined
def _test_on_grid(walk: Walk, lanes: int, first: int, end: int) -> None:
    grid, packet = walk.grid, walk.packet
    while lanes:
        a, lanes = _next_lane(lanes, 0)
        b, lanes = _next_lane(lanes, a)
        c, lanes = _next_lane(lanes, a)
        d, lanes = _next_lane(lanes, a)
        least = _prepare_point(walk, a), _prepare_point(walk, b), _prepare_point(walk, c), _prepare_point(walk, d)
        for block in range(end - first):
            vectors = slice((first + block) * (BLOCK // WIDTH), (first + block + 1) * (BLOCK // WIDTH))
            four = near_points(grid.points[vectors], grid.halves[vectors], packet.points, (a, b, c, d), least)
            for at in range(4):
                lane = natural((a, b, c, d)[at])
                packet.passed[lane, block] = four[at]
                packet.passed_blocks[lane] |= (four[at] != 0) << block


@step
def _prepare_point(walk: Walk, lane: int) -> int:
    """Make a query ready for a sweep on the grid, and return the least product with which a row passes."""
    packet, marks = walk.packet, walk.packet.marks
    if marks[SQUARE, lane] < 0:
        marks[SQUARE, lane] = place_query(walk.grid, walk.request.queries[packet.members[lane]], packet.points[lane])
    packet.passed_blocks[lane] = 0
    return least_product(walk.grid, marks[SQUARE, lane], marks[LIMIT, lane])


@inlined
def _test_with_shuffles(walk: Walk, lanes: int, first: int, end: int) -> None:
    bins, packet = walk.bins, walk.packet
    while lanes:
        a, lanes = _next_lane(lanes, 0)
        b, lanes = _next_lane(lanes, a)
        asked = a, _prepare_table(walk, a), b, _prepare_table(walk, b)
        packet.passed_blocks[a], packet.passed_blocks[b] = sift(
            bins.codes[first:end], bins.stops, packet.tables, packet.passed, asked
        )


@inlined
def _test_plainly(walk: Walk, lanes: int, first: int, end: int) -> None:
    bins, packet, limits = walk.bins, walk.packet, walk.packet.found
    for lane in range(WIDTH):
        limits[0, lane], packet.passed_blocks[lane] = _prepare_table(walk, lane) if lanes >> lane & 1 else 0, 0
    for block in range(end - first):
        for lane in range(WIDTH):
            packet.passed[lane, block] = 0
        rows = sift_plainly(
            bins.codes[first + block], bins.stops, packet.tables, load(limits, 0, 0), packet.passed[WIDTH]
        )
        while rows:
            row, rows = lowest_bit(rows), rows & (rows - 1)
            passing = packet.passed[WIDTH, row] & lanes
            while passing:
                lane, passing = _next_lane(passing, 0)
                packet.passed[lane, block] |= 1 << row
                packet.passed_blocks[lane] |= 1 << block


_test_with_sieve = _test_with_shuffles if has_shuffles() else _test_plainly


@inlined
def _prepare_table(walk: Walk, lane: int) -> int:
    """Bring a query's table up to date, and return the most that a row may add up to in it."""
    plan, packet, marks, limit = walk.plan, walk.packet, walk.packet.marks, walk.packet.marks[LIMIT, lane]
    if limit == math.inf:
        return -1  # all bits set, so that all rows pass
    scalable = plan.p < math.inf and not (plan.averaged and plan.gappy)
    if limit < marks[TABLE_LIMIT, lane] * (_STALE_IF_SCALABLE if scalable else _STALE):
        marks[TABLE_LIMIT, lane] = limit
        query, total = walk.request.queries[packet.members[lane]], total_limit(plan, limit)
        fill_table(plan, walk.bins, query, marks[WORST, lane], total, packet.tables, lane)
    return int(full_scale(walk.bins) * (limit / marks[TABLE_LIMIT, lane] if scalable else 1.0))


@inlined
def _take_passed(walk: Walk, lane: int, first: int, rows: int, start: int, stop: int) -> int:
    """Measure or queue those of a block's rows that are in the sweep."""
    tree, packet = walk.tree, walk.packet
    rows &= _span(start - first, stop - first)
    count = count_bits(rows)
    if count >= _DENSE and is_simple(walk.plan.p):
        for at in range(0, min(BLOCK, stop - first), TILE):
            measure(walk, 1 << lane, tree.columns, tree.positions, first + at, rows >> at & _span(0, TILE))
        return count
    while rows:
        position, rows = tree.positions[natural(first + lowest_bit(rows))], rows & (rows - 1)
        prefetch(tree.rows, position)
        waiting = natural(packet.waiting_count[lane])
        packet.waiting[lane, waiting], packet.waiting_count[lane] = position, waiting + 1
        if waiting + 1 == WIDTH:
            _measure_queue(walk, lane)
    return count


@inlined
def _span(start: int, stop: int) -> int:
    """Return a word with the bits from start to stop set."""
    return (-1 << max(start, 0) if start < BLOCK else 0) & ~(-1 << max(stop, 0) if stop < BLOCK else 0)


@step
def _measure_queue(walk: Walk, lane: int) -> None:
    """Measure a query's waiting rows. Where that takes `pow`, a quick bound first makes room in a full queue."""
    packet, waiting = walk.packet, walk.packet.waiting[lane]
    count, packet.waiting_count[lane] = packet.waiting_count[lane], 0
    transpose(walk.tree.rows, waiting, packet.picked, 0)
    if count == WIDTH and not is_simple(walk.plan.p):
        least = sum_from_below(walk.plan, walk.request.queries[packet.members[lane]], packet.picked, 0)
        kept = bits(least <= packet.marks[LIMIT, lane])
        if count_bits(kept) < _WORTH_MEASURING:
            packet.waiting_count[lane] = count_bits(kept)
            for at in range(count_bits(kept)):
                waiting[at], kept = waiting[lowest_bit(kept)], kept & (kept - 1)
            return
    measure(walk, 1 << lane, packet.picked, waiting, 0, (1 << count) - 1)


@inlined
def measure_waiting(walk: Walk) -> None:
    """Measure the rows that are still in the queues."""
    for lane in range(WIDTH):
        if walk.packet.waiting_count[lane]:
            _measure_queue(walk, lane)
