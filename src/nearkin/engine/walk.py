"""The search kernel: a packet of sixteen neighbouring queries walks the tree together.

One vector bounds a node for the whole packet. The queries that can't skip a tile then measure its rows. The more
rows a packet has had to measure, the larger the subtrees that it no longer enters but sweeps.
"""

import math

import numpy as np

from nearkin.engine import shortlist
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import bits, count_bits, load, lowest_bit, natural, prefetch, splat, store, transpose, where
from nearkin.engine.packet import (
    HOME_START,
    HOME_STOP,
    LIMIT,
    NEEDED,
    SQUARE,
    TABLE_LIMIT,
    WORST,
    WORST_POSITION,
    Walk,
    mark_worst,
    measure,
    total_limit,
)
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.shortlist import NOBODY
from nearkin.engine.sweep import largest_sweep, measure_waiting, sweep
from nearkin.engine.terms import HUGE, SLACK, TINY, finished, is_simple, least_sum, least_term

_NOBODY = np.array([NOBODY])

# These come from experiments.
_SWEEP_SHARE = 1.0  # a subtree is swept if it has under this share of the rows that each query has met so far
_PASS_SHARE = 0.3  # and if under this share of those rows passed the sieve


@kernel
def search_block(walk: Walk, members: Ints, homes: Ints, found: Floats, positions: Ints) -> None:
    """Write the neighbours of the queries `members`, whose home tiles are given, to their rows of the results.

    Where a query has too few, the rest are NaN and -1. Equal queries that follow each other share a lane.
    """
    packet, stop = walk.packet, 0
    while stop < len(members) and not walk.request.abandoned[0]:
        start, size = stop, 0
        while stop < len(members):
            if not (size and _are_twins(walk, members[stop], members[stop - 1])):
                if size == WIDTH:
                    break
                packet.members[size], home = members[stop], walk.tree.nodes[natural(homes[stop])]
                packet.marks[HOME_START, size], packet.marks[HOME_STOP, size] = home.start, home.stop
                size += 1
            prefetch(walk.request.queries, members[min(stop + WIDTH, len(members) - 1)])
            prefetch(found, members[stop])
            prefetch(positions, members[stop])
            stop += 1
        _search_packet(walk, _start_packet(walk, size))

        lane = -1
        for member in members[start:stop]:
            if lane + 1 < size and member == packet.members[lane + 1]:
                lane += 1
                if walk.request.k > shortlist.SHORT:
                    count = packet.best_count[lane]
                    shortlist.settle(packet.best[lane], packet.best_positions[lane], count, walk.request.k)
            _write(walk, natural(lane), natural(member), found, positions)


@inlined
def _are_twins(walk: Walk, a: int, b: int) -> bool:
    queries, a, b = walk.request.queries, natural(a), natural(b)
    same = not len(walk.request.row_groups)
    for cell in range(queries.shape[1]):
        x, y = queries[a, cell], queries[b, cell]
        same &= (x == y) | (math.isnan(x) & math.isnan(y))
    return same


@inlined
def _write(walk: Walk, lane: int, member: int, found: Floats, positions: Ints) -> None:
    packet, request = walk.packet, walk.request
    has_spare = request.k > found.shape[1]
    own = request.query_groups[member] if has_spare else -1
    skipped = 0
    for rank in range(found.shape[1]):
        skipped |= packet.best_positions[lane, shortlist.slot_of(rank, request.k)] == own
        slot = shortlist.slot_of(rank + skipped, request.k)
        position = packet.best_positions[lane, slot]
        found[member, rank] = packet.best[lane, slot] if position < NOBODY else math.nan
        positions[member, rank] = position if position < NOBODY else -1


@inlined
def _start_packet(walk: Walk, size: int) -> int:
    """Empty the shortlists of the first lanes, and return those whose queries have anything to compare."""
    plan, request, packet = walk.plan, walk.request, walk.packet
    for lane in range(size):
        last_slots = max(0, request.k - WIDTH)
        store(packet.best, lane, last_slots, request.radius)
        store(packet.best_positions, lane, last_slots, load(_NOBODY, 0, 0))
        packet.best_count[lane] = 0
        mark_worst(plan, packet.marks, lane, request.radius, float(NOBODY))
    transpose(request.queries, packet.members, packet.cells, 0)
    observed = splat(0.0)
    for cell in range(len(plan.terms)):
        observed += where(load(packet.cells, cell, 0) < math.inf, plan.terms[cell].weight, 0.0)
    store(packet.marks, NEEDED, 0, observed * (request.min_overlap / SLACK))
    store(packet.marks, TABLE_LIMIT, 0, math.inf)
    store(packet.marks, SQUARE, 0, -1.0)
    return (bits(observed > 0.0) if plan.averaged else -1) & ((1 << size) - 1)


@inlined
def _search_packet(walk: Walk, everyone: int) -> None:
    tree, packet, stack = walk.tree, walk.packet, walk.packet.stack
    largest = largest_sweep(walk)
    met = passed = 0  # rows, over all queries

    lanes = everyone
    while lanes:  # a query's own tile gives it a first limit
        start, stop = packet.marks[HOME_START, lowest_bit(lanes)], packet.marks[HOME_STOP, lowest_bit(lanes)]
        at_home = bits(load(packet.marks, HOME_START, 0) == start) & lanes
        measure(walk, at_home, tree.columns, tree.positions, int(start), (1 << int(stop - start)) - 1)
        lanes ^= at_home

    stack[0, 0], stack[0, 1], top = 0, everyone, 1
    while top and not walk.request.abandoned[0]:
        top = natural(top - 1)
        at, lanes = natural(stack[top, 0]), stack[top, 1]
        node, homes = tree.nodes[at], load(packet.marks, HOME_START, 0)
        size, at_home = node.stop - node.start, bits((homes >= node.start) & (homes < node.stop))
        swept = size <= largest and size * count_bits(everyone) <= _SWEEP_SHARE * met and passed <= _PASS_SHARE * met
        lanes &= -1 if node.left else ~at_home
        if lanes and (swept or not lanes & at_home):  # a node must be entered if it is some query's way home
            lanes = _lanes_in_reach(walk, at, lanes)
        if not lanes:
            continue
        if not node.left:
            met += size * count_bits(lanes)
            measure(walk, lanes, tree.columns, tree.positions, node.start, (1 << size) - 1)
        elif swept:
            met += size * count_bits(lanes)
            passed += sweep(walk, lanes, node.start, node.stop) * is_simple(walk.plan.p)  # with `pow`, it always pays
        else:
            low = bits(load(packet.cells, node.cell, 0) <= node.pivot) & lanes
            right_first = 2 * count_bits(low) < count_bits(lanes) and not math.isnan(node.pivot)
            far, near = node.left + (not right_first), node.left + right_first
            stack[top, 0], stack[top, 1] = far, lanes & _lanes_near_cut(walk, natural(far), natural(node.cell))
            top += stack[top, 1] != 0
            stack[top, 0], stack[top, 1] = near, lanes
            top += 1

    measure_waiting(walk)


@inlined
def _lanes_near_cut(walk: Walk, at: int, cell: int) -> int:
    """Return the lanes for which one cell alone doesn't put a node out of reach."""
    plan, box, marks = walk.plan, walk.tree.boxes[at], walk.packet.marks
    values, low, high = load(walk.packet.cells, cell, 0), splat(box[cell, 0]), splat(box[cell, 1])
    least = least_term(plan, cell, values, low, high, walk.tree.gaps[at, cell], load(marks, WORST, 0))
    return bits(least <= total_limit(plan, load(marks, LIMIT, 0)))


@inlined
def _lanes_in_reach(walk: Walk, at: int, lanes: int) -> int:
    """Return those of the lanes for which a node may hold a better neighbour."""
    plan, tree, marks = walk.plan, walk.tree, walk.packet.marks
    worst = load(marks, WORST, 0)
    bound = least_sum(plan, walk.packet.cells, tree.boxes[at], tree.gaps[at], worst)
    lanes &= bits(bound <= total_limit(plan, load(marks, LIMIT, 0)))

    # Rows that can at best tie are no use if they all come later. Tables of categories are full of those.
    later = bits(load(marks, WORST_POSITION, 0) < tree.nodes[at].first) & lanes
    if later:
        nearest = splat(0.0)
        if walk.request.monotone:
            nearest = where((bound > TINY) & (bound < HUGE), finished(plan, bound, splat(plan.weight)), 0.0)
        lanes &= ~(later & bits(nearest >= worst))
    return lanes
