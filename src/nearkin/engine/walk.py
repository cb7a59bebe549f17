"""The search kernel: a packet of sixteen neighbouring queries walks the tree together.

One vector bounds a node for the whole packet. The queries that can't skip a tile then measure its rows. The more
rows a packet has had to measure, the larger the subtrees that it no longer enters but sweeps with the sieve.
"""

import math

from nearkin.engine import shortlist
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import WIDTH, bits, count_bits, load, lowest_bit, natural, splat, store, transpose, where
from nearkin.engine.packet import (
    HOME,
    LIMIT,
    NEEDED,
    TABLE_LIMIT,
    WORST,
    WORST_POSITION,
    Walk,
    mark_worst,
    measure,
)
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.shortlist import NOBODY
from nearkin.engine.sweep import largest_sweep, measure_waiting, sweep
from nearkin.engine.terms import HUGE, SLACK, TINY, finished, least_sum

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
                packet.members[size], packet.marks[HOME, size] = members[stop], homes[stop]
                size += 1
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
    own = request.query_groups[member] if request.k > found.shape[1] else -1
    slot = 0
    for rank in range(found.shape[1]):
        slot = natural(slot + (packet.best_positions[lane, slot] == own))
        position = packet.best_positions[lane, slot]
        found[member, rank] = packet.best[lane, slot] if position < NOBODY else math.nan
        positions[member, rank] = int(position) if position < NOBODY else -1
        slot += 1


@inlined
def _start_packet(walk: Walk, size: int) -> int:
    """Empty the shortlists of the first lanes, and return those whose queries have anything to compare."""
    plan, request, packet = walk.plan, walk.request, walk.packet
    for lane in range(size):
        last_slots = max(0, request.k - WIDTH)
        store(packet.best, lane, last_slots, request.radius)
        store(packet.best_positions, lane, last_slots, NOBODY)
        packet.best_count[lane] = 0
        mark_worst(plan, packet.marks, lane, request.radius, NOBODY)
    transpose(request.queries, packet.members, packet.cells, 0)
    observed = splat(0.0)
    for cell in range(len(plan.terms)):
        observed += where(load(packet.cells, cell, 0) < math.inf, plan.terms[cell].weight, 0.0)
    store(packet.marks, NEEDED, 0, observed * (request.min_overlap / SLACK))
    store(packet.marks, TABLE_LIMIT, 0, math.inf)
    return (bits(observed > 0.0) if plan.averaged else -1) & ((1 << size) - 1)


@inlined
def _search_packet(walk: Walk, everyone: int) -> None:
    tree, packet, stack = walk.tree, walk.packet, walk.packet.stack
    largest = largest_sweep(walk)
    met = passed = 0  # rows, over all queries

    lanes = everyone
    while lanes:  # a query's own tile gives it a first limit
        at = int(packet.marks[HOME, lowest_bit(lanes)])
        at_home = bits(load(packet.marks, HOME, 0) == at) & lanes
        measure(walk, at_home, tree.columns, tree.order, tree.nodes[at].start, tree.nodes[at].stop, -1)
        lanes ^= at_home

    stack[0, 0], stack[0, 1], top = 0, everyone, 1
    while top and not walk.request.abandoned[0]:
        top = natural(top - 1)
        at = natural(stack[top, 0])
        lanes = stack[top, 1] & ~bits(load(packet.marks, HOME, 0) == at)
        lanes = _lanes_in_reach(walk, at, lanes) if lanes else 0
        if not lanes:
            continue
        node = tree.nodes[at]
        size = node.stop - node.start
        if not node.left:
            met += size * count_bits(lanes)
            measure(walk, lanes, tree.columns, tree.order, node.start, node.stop, -1)
        elif size <= largest and size * count_bits(everyone) <= _SWEEP_SHARE * met and passed <= _PASS_SHARE * met:
            met += size * count_bits(lanes)
            passed += sweep(walk, lanes, node.start, node.stop)
        else:
            low = bits(load(packet.cells, node.cell, 0) <= node.pivot) & lanes
            right_first = 2 * count_bits(low) < count_bits(lanes) and not math.isnan(node.pivot)
            stack[top, 0], stack[top, 1] = node.left + (not right_first), lanes
            stack[top + 1, 0], stack[top + 1, 1] = node.left + right_first, lanes
            top += 2

    measure_waiting(walk)


@inlined
def _lanes_in_reach(walk: Walk, at: int, lanes: int) -> int:
    """Return those of the lanes for which a node may hold a better neighbour."""
    plan, tree, marks = walk.plan, walk.tree, walk.packet.marks
    worst = load(marks, WORST, 0)
    bound = least_sum(plan, walk.packet.cells, tree.boxes[at], tree.gaps[at], worst)
    lanes &= bits(bound <= load(marks, LIMIT, 0) * (plan.weight if plan.averaged else 1.0))

    # Rows that can at best tie are no use if they all come later. Tables of categories are full of those.
    later = bits(load(marks, WORST_POSITION, 0) < tree.nodes[at].first) & lanes
    if later:
        nearest = splat(0.0)
        if walk.request.monotone:
            nearest = where((bound > TINY) & (bound < HUGE), finished(plan, bound, splat(plan.weight)), 0.0)
        lanes &= ~(later & bits(nearest >= worst))
    return lanes
