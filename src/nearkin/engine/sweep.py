"""Take a packet's queries through a run of rows with the sieve, and measure the few rows that pass."""

import math

from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import WIDTH, bits, count_bits, lowest_bit, natural, prefetch, transpose
from nearkin.engine.packet import HOME, LIMIT, MOST_BLOCKS, TABLE_LIMIT, WORST, Packet, Walk, measure
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.sieve import BLOCK, fill_table, sift
from nearkin.engine.terms import is_simple, rough_sum

# These come from experiments.
_BYTES_IN_CACHE = 28_000
_STALE = 0.95  # a table is made anew when the limit has shrunk to this share
_DENSE = 28  # with this many survivors, measuring their whole block is quicker than picking them out


@inlined
def largest_sweep(walk: Walk) -> int:
    """Return the most rows for one sweep, whose bins should stay in the cache from query to query."""
    rows = min(max(8 * BLOCK, _BYTES_IN_CACHE // len(walk.plan.terms)), (MOST_BLOCKS - 1) * BLOCK)
    return rows if len(walk.sieve.bins) else 0


@step
def sweep(walk: Walk, lanes: int, start: int, stop: int) -> int:
    """Sweep some rows for each query in `lanes`. Return the number that passed and were measured at once."""
    packet, passed = walk.packet, 0
    first, last = natural(start) // BLOCK, natural(stop - 1) // BLOCK
    while lanes:
        one, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        other, lanes = lowest_bit(lanes) if lanes else one, lanes & (lanes - 1)
        _refresh_table(walk, one)
        _refresh_table(walk, other)
        sift(walk.plan, walk.sieve, first, last + 1, packet.tables[one], packet.tables[other], packet.passed)
        for side in range(1 + (other != one)):
            passed += _take_passed(walk, other if side else one, side, start, stop)
    return passed if is_simple(walk.plan.p) else 0


@step
def _refresh_table(walk: Walk, lane: int) -> None:
    plan, packet, limit = walk.plan, walk.packet, walk.packet.marks[LIMIT, lane]
    if limit < packet.marks[TABLE_LIMIT, lane] * _STALE:
        packet.marks[TABLE_LIMIT, lane] = limit
        query, total = walk.request.queries[packet.members[lane]], limit * (plan.weight if plan.averaged else 1.0)
        fill_table(plan, walk.sieve, query, packet.marks[WORST, lane], total, packet.tables, lane)


@inlined
def _take_passed(walk: Walk, lane: int, side: int, start: int, stop: int) -> int:
    tree, packet = walk.tree, walk.packet
    home, base = tree.nodes[natural(int(packet.marks[HOME, lane]))], natural(start) // BLOCK * BLOCK
    unlimited = -(packet.marks[TABLE_LIMIT, lane] == math.inf)  # there is no table yet, so all rows pass
    blocks = passed = 0
    for block in range(natural(stop - base + BLOCK - 1) // BLOCK):
        blocks |= ((packet.passed[side, block] | unlimited) != 0) << block
    while blocks:
        block, blocks = lowest_bit(blocks), blocks & (blocks - 1)
        first, rows = base + block * BLOCK, packet.passed[side, block] | unlimited
        rows &= _span(start - first, stop - first) & ~_span(home.start - first, home.stop - first)
        passed += count_bits(rows)
        if count_bits(rows) >= _DENSE:
            _screen(walk, lane, tree.columns, tree.order, first, min(first + BLOCK, stop), rows)
            continue
        while rows:
            position, rows = tree.order[natural(first + lowest_bit(rows))], rows & (rows - 1)
            prefetch(tree.rows, position)
            if _join_queue(packet, lane, position):
                _screen_queue(walk, lane)
    return passed


@inlined
def _span(start: int, stop: int) -> int:
    """Return a word with the bits from start to stop set."""
    return (-1 << max(start, 0) if start < BLOCK else 0) & ~(-1 << max(stop, 0) if stop < BLOCK else 0)


@inlined
def _join_queue(packet: Packet, queue: int, position: int) -> bool:
    """Add a row to a queue, and tell whether that is now full."""
    count = natural(packet.waiting_count[queue])
    packet.waiting[queue, count], packet.waiting_count[queue] = position, count + 1
    return count + 1 == WIDTH


@inlined
def _leave_queue(walk: Walk, queue: int) -> tuple[Floats, Ints, int]:
    """Empty a queue, and return its rows by column, their positions and their number."""
    packet = walk.packet
    count, packet.waiting_count[queue] = packet.waiting_count[queue], 0
    transpose(walk.tree.rows, packet.waiting[queue], packet.picked[queue // WIDTH], 0)
    return packet.picked[queue // WIDTH], packet.waiting[queue], count


@step
def _screen_queue(walk: Walk, lane: int) -> None:
    columns, order, count = _leave_queue(walk, lane)
    _screen(walk, lane, columns, order, 0, count, -1)


@step
def _screen(walk: Walk, lane: int, columns: Floats, order: Ints, start: int, stop: int, wanted: int) -> None:
    """Measure rows. Where that takes `pow`, only those go on, through the second queue, that a rough sum lets pass."""
    if is_simple(walk.plan.p):
        measure(walk, 1 << lane, columns, order, start, stop, wanted)
        return
    packet = walk.packet
    for first in range(start, stop, WIDTH):
        least = rough_sum(walk.plan, walk.request.queries[packet.members[lane]], columns, first)
        hits = bits(least <= packet.marks[LIMIT, lane]) & (wanted >> (first - start)) & _span(0, stop - first)
        while hits:
            hit, hits = lowest_bit(hits), hits & (hits - 1)
            if _join_queue(packet, WIDTH + lane, order[first + hit]):
                _measure_queue(walk, WIDTH + lane)


@step
def _measure_queue(walk: Walk, queue: int) -> None:
    columns, order, count = _leave_queue(walk, queue)
    measure(walk, 1 << queue % WIDTH, columns, order, 0, count, -1)


@inlined
def measure_waiting(walk: Walk) -> None:
    """Measure the rows that are still in the queues."""
    for queue in range(2 * WIDTH):
        if walk.packet.waiting_count[queue]:
            _measure_queue(walk, queue)
