"""Take a packet's queries through a run of rows with the fast scan or the int16 bound, and measure those that pass."""

import math

from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.search.leaf import measure, total_bound
from nearkin.engine.kernels.search.scan.fastscan import TOGETHER, fill_table, full_scale, scan_codes
from nearkin.engine.kernels.search.scan.int16 import least_product, near_points, quantize_query
from nearkin.engine.kernels.search.scan.sets import bound_sets
from nearkin.engine.kernels.simd.f64 import movemask, transpose
from nearkin.engine.kernels.simd.scalar import lowest_bit, nonneg, popcount, prefetch
from nearkin.engine.kernels.terms import is_simple, sum_lower_bound
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.codes import BLOCK
from nearkin.engine.search.state import SCAN_BLOCKS, SearchState
from nearkin.engine.search.tree import LEAF_SIZE

# These come from experiments.
_NEAR_CACHE, _FAR_CACHE = 28_000 * TOGETHER, 200_000  # bytes
_STALE = 0.95  # a look-up table is rebuilt when `sum_bound` has shrunk to this share
_STALE_IF_SCALABLE = 0.7  # or to this, if it also serves for lower bounds
_WORTH_MEASURING = 8
_DENSE = 36  # with this many survivors, measuring their whole block is quicker than picking them out


@inlined
def largest_scan(state: SearchState) -> int:
    """Return the most rows for one scan, whose codes should stay in the cache from query to query."""
    size = state.bins.stops[-1] + 2 * state.int16.width  # of a row, in bytes
    if not size:
        return 0
    rows = max(_NEAR_CACHE // size, min(_FAR_CACHE // size, 16 * BLOCK), 8 * BLOCK)
    return min(rows, (SCAN_BLOCKS - 1) * BLOCK)


@step
def scan(state: SearchState, lanes: int, start: int, stop: int) -> int:
    """Scan some rows for each query in `lanes`. Return the number that passed."""
    first, end, total = nonneg(start) // BLOCK, nonneg(stop + BLOCK - 1) // BLOCK, 0
    test_blocks(state, lanes, first, end)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        blocks = state.packet.passed_blocks[lane]
        while blocks:
            block, blocks = lowest_bit(blocks), blocks & (blocks - 1)
            total += _take_passed(state, lane, (first + block) * BLOCK, state.packet.passed[lane, block], start, stop)
    return total


@inlined
def test_blocks(state: SearchState, lanes: int, first: int, end: int) -> None:
    """Mark in `packet.passed` the rows of some blocks that a lower bound doesn't rule out."""
    if len(state.int16.points):
        _test_int16(state, lanes, first, end)
    else:
        _test_fast_scan(state, lanes, first, end)


@inlined
def _next_lane(lanes: int, otherwise: int) -> tuple[int, int]:
    return lowest_bit(lanes) if lanes else otherwise, lanes & (lanes - 1)


@inlined
def _test_int16(state: SearchState, lanes: int, first: int, end: int) -> None:
    int16, packet = state.int16, state.packet
    while lanes:
        a, lanes = _next_lane(lanes, 0)
        b, lanes = _next_lane(lanes, a)
        c, lanes = _next_lane(lanes, a)
        d, lanes = _next_lane(lanes, a)
        least = _prepare_point(state, a), _prepare_point(state, b), _prepare_point(state, c), _prepare_point(state, d)
        for block in range(end - first):
            vectors = slice((first + block) * (BLOCK // WIDTH), (first + block + 1) * (BLOCK // WIDTH))
            four = near_points(int16.points[vectors], int16.halves[vectors], packet.points, (a, b, c, d), least)
            for at in range(4):
                lane = nonneg((a, b, c, d)[at])
                packet.passed[lane, block] = four[at]
                packet.passed_blocks[lane] |= (four[at] != 0) << block


@step
def _prepare_point(state: SearchState, lane: int) -> int:
    """Quantise a query if that hasn't been done, and return the least dot product with which a row passes."""
    packet = state.packet
    if packet.squared_norm[lane] < 0:
        packet.squared_norm[lane] = quantize_query(
            state.int16, state.request.queries[packet.members[lane]], packet.points[lane], packet.coordinates
        )
    packet.passed_blocks[lane] = 0
    return least_product(state.int16, packet.squared_norm[lane], packet.sum_bound[lane])


@inlined
def _test_fast_scan(state: SearchState, lanes: int, first: int, end: int) -> None:
    bins, packet = state.bins, state.packet
    while lanes:
        a, lanes = _next_lane(lanes, 0)
        b, lanes = _next_lane(lanes, a)
        asked = a, _prepare_table(state, a), b, _prepare_table(state, b), end - first, BLOCK * (len(bins.slices) > 0)
        for lane in range(a, b + 1, max(b - a, 1)) if len(bins.slices) else range(0):
            scale = full_scale(bins) / total_bound(state.plan, packet.table_bound[lane])
            bound_sets(state, lane, state.request.queries[packet.members[lane]], scale, first, end)
        packet.passed_blocks[a], packet.passed_blocks[b] = scan_codes(
            bins.codes[first:], bins.stops, packet.tables, packet.passed, asked
        )


@inlined
def _prepare_table(state: SearchState, lane: int) -> int:
    """Bring a query's table up to date, and return the most that a row may add up to in it."""
    plan, packet, sum_bound = state.plan, state.packet, state.packet.sum_bound[lane]
    if sum_bound == math.inf:
        return -1  # all bits set, so that all rows pass
    scalable = plan.p < math.inf and not (plan.averaged and plan.has_missing)
    if sum_bound < packet.table_bound[lane] * (_STALE_IF_SCALABLE if scalable else _STALE):
        packet.table_bound[lane] = sum_bound
        query, total = state.request.queries[packet.members[lane]], total_bound(plan, sum_bound)
        fill_table(plan, state.bins, query, packet.kth_distance[lane], total, packet.tables, lane)
    return int(full_scale(state.bins) * (sum_bound / packet.table_bound[lane] if scalable else 1.0))


@inlined
def _take_passed(state: SearchState, lane: int, first: int, rows: int, start: int, stop: int) -> int:
    """Measure or queue those of a block's rows that are in the scan."""
    tree, packet = state.tree, state.packet
    rows &= _span(start - first, stop - first)
    count = popcount(rows)
    if count >= _DENSE and is_simple(state.plan.p):
        for at in range(0, min(BLOCK, stop - first), LEAF_SIZE):
            measure(state, 1 << lane, tree.columns, tree.positions, first + at, rows >> at & _span(0, LEAF_SIZE))
        return count
    while rows:
        position, rows = tree.positions[nonneg(first + lowest_bit(rows))], rows & (rows - 1)
        prefetch(tree.rows, position)
        waiting = nonneg(packet.waiting_count[lane])
        packet.waiting[lane, waiting], packet.waiting_count[lane] = position, waiting + 1
        if waiting + 1 == WIDTH:
            _measure_queue(state, lane)
    return count


@inlined
def _span(start: int, stop: int) -> int:
    """Return a word with the bits from start to stop set."""
    return (-1 << max(start, 0) if start < BLOCK else 0) & ~(-1 << max(stop, 0) if stop < BLOCK else 0)


@step
def _measure_queue(state: SearchState, lane: int) -> None:
    """Measure a query's waiting rows. Where that takes `pow`, a quick bound first makes room in a full queue."""
    packet, waiting = state.packet, state.packet.waiting[lane]
    count, packet.waiting_count[lane] = packet.waiting_count[lane], 0
    transpose(state.tree.rows, waiting, packet.picked, 0)
    if count == WIDTH and not is_simple(state.plan.p):
        least = sum_lower_bound(state.plan, state.request.queries[packet.members[lane]], packet.picked, 0)
        kept = movemask(least <= packet.sum_bound[lane])
        if popcount(kept) < _WORTH_MEASURING:
            packet.waiting_count[lane] = popcount(kept)
            for at in range(popcount(kept)):
                waiting[at], kept = waiting[lowest_bit(kept)], kept & (kept - 1)
            return
    measure(state, 1 << lane, packet.picked, waiting, 0, (1 << count) - 1)


@inlined
def measure_waiting(state: SearchState) -> None:
    """Measure the rows that are still in the queues."""
    for lane in range(WIDTH):
        if state.packet.waiting_count[lane]:
            _measure_queue(state, lane)
