"""Start a packet's walk on the sketch, where a row costs all sixteen queries less than it costs one to measure it.

The scout keeps each query's least rough sums, and only their rows are measured. On most real tables that finishes the
walk. Otherwise the rest is left to the exact search, whose limits are then nearly final.
"""

from nearkin.engine.finds import keep_in_reach, least_find, measure_least, sort_in, start_notes
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import bits, count_bits, lesser, load, natural
from nearkin.engine.packet import LIMIT, NEEDED, Walk, empty_shortlists, rows_to_measure
from nearkin.engine.rough import Pair, aim, reach_of, reach_of_limits, rough_bounds, rough_sums
from nearkin.engine.singles import Singles, line, set_line
from nearkin.engine.tree import TILE

# After this many rows, and some more for each neighbour, sweeps do better. These come from experiments.
_ROWS, _ROWS_FOR_EACH = 250, 30


@step
def scout(walk: Walk, everyone: int, top: int) -> tuple[int, int, int]:
    """Work off the top of the stack, for all queries at once.

    Return its new height, the number of rows that were met, and the lanes that must start again.
    """
    plan, notes, probes, stack = walk.plan, walk.notes, walk.notes.probes, walk.packet.stack
    left_out = aim(plan, walk.sketch, probes, walk.packet.cells, load(walk.packet.marks, NEEDED, 0))
    reach = reach_of_limits(plan, probes, load(walk.packet.marks, LIMIT, 0) - left_out)
    start_notes(walk)
    for slot in range(0, top, 2):
        first, second = _bounds(walk, stack[slot, 0], stack[min(slot + 1, top - 1), 0])
        set_line(notes.bounds, slot, first)
        set_line(notes.bounds, slot + 1, second)

    met = kept = 0
    while top and met < _ROWS + _ROWS_FOR_EACH * walk.request.k and kept + TILE <= len(notes.rows):
        top = natural(top - 1)
        at = natural(stack[top, 0])
        lanes = bits(line(notes.bounds, top) <= reach) & everyone
        if not lanes:
            continue
        count = natural(rows_to_measure(walk, at))
        if not count:
            top = _stack_children(walk, at, top, reach, everyone)
            continue
        rows = rough_sums(plan, walk.tree, walk.sketch, probes, (at, (1 << count) - 1, lanes, reach), notes.sums)
        before, kept = kept, keep_in_reach(walk, at, rows, kept, reach, everyone)
        sort_in(walk, before // 4, kept // 4)
        # A guess. It allows for the tag, for the true sum of that row, and for the rough sums of rows as near.
        kth = least_find(walk, walk.request.k - 1)
        reach, met = lesser(reach, reach_of(plan, probes, kth, 3.0)), met + count

    measure_least(walk, kept, reach, everyone)
    dropped_from = lesser(reach, least_find(walk, len(notes.least) - 1))
    needed = reach_of_limits(plan, probes, load(walk.packet.marks, LIMIT, 0) - left_out)
    unsure = everyone & ~bits(needed <= dropped_from)
    return _start_again(walk, unsure, top) if unsure else top, met, unsure


@inlined
def _bounds(walk: Walk, a: int, b: int) -> Pair:
    return rough_bounds(walk.plan, walk.tree, walk.sketch, walk.notes.probes, a, b)


@inlined
def _stack_children(walk: Walk, at: int, top: int, reach: Singles, everyone: int) -> int:
    """Stack those of a node's children that are in reach, the one that is nearer to most queries last."""
    left, stack = walk.tree.nodes[at].left, walk.packet.stack
    low, high = _bounds(walk, left, left + 1)
    low_lanes, high_lanes = bits(low <= reach) & everyone, bits(high <= reach) & everyone
    lanes = low_lanes | high_lanes
    low_is_nearer = 2 * count_bits(bits(low <= high) & lanes) >= count_bits(lanes)
    low_above = (low_lanes == 0) | (high_lanes != 0) & low_is_nearer  # a child out of reach lands above the top
    for child, bound, slot in (left, low, top + low_above), (left + 1, high, top + (not low_above)):
        set_line(walk.notes.bounds, slot, bound)
        stack[natural(slot), 0], stack[natural(slot), 1] = child, everyone
    return top + (low_lanes != 0) + (high_lanes != 0)


@step
def _start_again(walk: Walk, lanes: int, top: int) -> int:
    """Send queries that may have lost a neighbour back to the root, with what they have found as a radius."""
    stack = walk.packet.stack
    for slot in range(top):
        stack[slot, 1] &= ~lanes
    stack[top, 0], stack[top, 1] = 0, lanes
    empty_shortlists(walk, lanes)
    return top + 1
