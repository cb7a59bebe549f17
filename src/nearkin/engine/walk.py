"""A packet of sixteen neighbouring queries walks the tree together.

One vector bounds a node for the whole packet. The queries that can't skip a tile then measure its rows. The more
rows a packet has had to measure, the larger the subtrees that it no longer enters but sweeps.
"""

import math

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined
from nearkin.engine.lanes import bits, count_bits, load, natural, splat, store, transpose, where
from nearkin.engine.packet import (
    HOME,
    LIMIT,
    NEEDED,
    SQUARE,
    TABLE_LIMIT,
    WORST,
    WORST_POSITION,
    Walk,
    empty_shortlists,
    measure,
    rows_to_measure,
    total_limit,
)
from nearkin.engine.scout import scout
from nearkin.engine.sweep import largest_sweep, measure_waiting, sweep
from nearkin.engine.terms import HUGE, SLACK, TINY, finished, is_simple, least_sum

# These come from experiments.
_SWEEP_SHARE = 2.0  # a subtree is swept if it has under this many times the rows that each query has met so far
_PASS_SHARE = 0.3  # and if under this share of those rows passed the sieve


@inlined
def search_packet(walk: Walk, size: int, scouted: bool) -> bool:
    """Fill the shortlists of a packet's first lanes. Tell whether most of them were scouted in vain."""
    everyone = _start(walk, size, scouted)
    top, homes = _stack_ways_home(walk, everyone, size)
    top, met, unsure = _stack_homes(walk, everyone, top, homes, scouted), 0, 0
    if scouted:
        top, met, unsure = scout(walk, everyone, top)
    if top:
        _walk(walk, everyone, top, met * count_bits(everyone))
    return bool(4 * count_bits(unsure) > 3 * size)


@inlined
def _start(walk: Walk, size: int, scouted: bool) -> int:
    """Empty the shortlists, and return those of the first lanes whose queries have anything to compare."""
    plan, request, packet = walk.plan, walk.request, walk.packet
    store(packet.marks, WORST, 0, request.radius)
    empty_shortlists(walk, 0 if scouted else (1 << size) - 1)  # a scout fills them all
    transpose(request.queries, packet.members, packet.cells, 0)
    observed = splat(0.0)
    for cell in range(len(plan.terms)):
        observed += where(load(packet.cells, cell, 0) < math.inf, plan.terms[cell].weight, 0.0)
    store(packet.marks, NEEDED, 0, observed * (request.min_overlap / SLACK))
    store(packet.marks, TABLE_LIMIT, 0, math.inf)
    store(packet.marks, SQUARE, 0, -1.0)
    return (bits(observed > 0.0) if plan.averaged else -1) & ((1 << size) - 1)


@inlined
def _stack_shared_way(walk: Walk, everyone: int, size: int) -> tuple[int, int]:
    """Stack the nodes beside the way to the last node that has all homes. Return that node, and their number."""
    nodes, stack, homes = walk.tree.nodes, walk.packet.stack, walk.packet.marks[HOME]
    at, top, first, last = 0, 0, int(homes[0]), int(homes[natural(size - 1)])
    while not rows_to_measure(walk, at):  # this is mostly the last packet's way, so the CPU foresees it
        left = natural(nodes[at].left)
        if last < nodes[left].stop:
            at, stack[top, 0] = left, left + 1
        elif first >= nodes[left].stop:
            at, stack[top, 0] = left + 1, left
        else:
            break
        stack[top, 1], top = everyone, natural(top + 1)
    return at, top


@inlined
def _stack_ways_home(walk: Walk, everyone: int, size: int) -> tuple[int, int]:
    """Stack the nodes beside the queries' ways home, level by level. Return their number, and that of the homes."""
    nodes, stack, ways, homes = walk.tree.nodes, walk.packet.stack, walk.packet.ways, walk.packet.homes
    at, top = _stack_shared_way(walk, everyone, size)
    ways[0, 0], ways[0, 1] = at, everyone
    done, known, count = 0, int(everyone != 0), 0
    while done < known:
        at, inside = natural(ways[done % (2 * WIDTH), 0]), ways[done % (2 * WIDTH), 1]
        done += 1
        if rows_to_measure(walk, at):
            homes[count, 0], homes[count, 1], count = at, inside, natural(count + 1)
            continue
        left = natural(nodes[at].left)
        low = inside & bits(load(walk.packet.marks, HOME, 0) < nodes[left].stop)
        for child, lanes in (left, low), (left + 1, inside ^ low):  # each is written twice, but counts once
            ways[known % (2 * WIDTH), 0], ways[known % (2 * WIDTH), 1] = child, lanes
            stack[top, 0], stack[top, 1] = child, everyone
            known, top = known + (lanes != 0), natural(top + (lanes == 0))
    return top, count


@inlined
def _stack_homes(walk: Walk, everyone: int, top: int, count: int, together: bool) -> int:
    """Stack the homes. Unless all queries go together, each comes to its own first, which gives it a limit."""
    stack, homes = walk.packet.stack, walk.packet.homes
    for turn in range(1 if together else 2):
        for home in range(count):
            lanes = everyone if together else homes[home, 1] if turn else everyone ^ homes[home, 1]
            stack[top, 0], stack[top, 1], top = homes[home, 0], lanes, natural(top + (lanes != 0))
    return top


@inlined
def _walk(walk: Walk, everyone: int, top: int, met: int) -> None:
    tree, packet, stack = walk.tree, walk.packet, walk.packet.stack
    largest, passed = largest_sweep(walk), 0  # rows, over all queries
    while top and not walk.request.abandoned[0]:
        top = natural(top - 1)
        at = natural(stack[top, 0])
        node, lanes = tree.nodes[at], _lanes_in_reach(walk, at, stack[top, 1])
        size, rows = node.stop - node.start, rows_to_measure(walk, at)
        swept = size <= largest and size * count_bits(everyone) <= _SWEEP_SHARE * met and passed <= _PASS_SHARE * met
        if not lanes:
            continue
        if rows:
            met += rows * count_bits(lanes)
            measure(walk, lanes, tree.columns, tree.positions, node.start, (1 << rows) - 1)
        elif swept:
            met += size * count_bits(lanes)
            passed += sweep(walk, lanes, node.start, node.stop) * is_simple(walk.plan.p)  # with `pow`, it always pays
        else:
            low = bits(load(packet.cells, node.cell, 0) <= node.pivot) & lanes
            right_first = 2 * count_bits(low) < count_bits(lanes) and not math.isnan(node.pivot)
            stack[top, 0], stack[top + 1, 0] = node.left + (not right_first), node.left + right_first
            stack[top, 1] = stack[top + 1, 1] = lanes
            top += 2

    measure_waiting(walk)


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
