"""The search kernel: a packet of sixteen neighbouring queries walks the tree together.

One vector bounds a node for the whole packet. The queries that can't skip a tile then measure its rows. The more
rows a packet has had to measure, the larger the subtrees that it no longer enters but sweeps with the sieve.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.engine import shortlist
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import WIDTH, bits, count_bits, gather, load, lowest_bit, splat, store, where
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.sieve import BLOCK, Bytes, Sieve, fill_table, survivors
from nearkin.engine.terms import (
    HUGE,
    TINY,
    add_terms,
    combined,
    distances,
    finished,
    least_term,
    shared_weight,
)
from nearkin.engine.tree import Tree

_SLACK = 1 + 2.0**-30  # far more than rounding can move a sum, so that no limit is too tight
_NOBODY = 2.0**62  # the position of the worst neighbour while there are too few
_BYTES_IN_CACHE = 24_000
SWEEP, PASS, STALE = 2, 8, 0.97
_DENSE = 12  # with this many survivors, measuring their whole block is quicker than picking them out

# The rows of Packet.marks: what a row must beat to be among each query's nearest.
_WORST, _WORST_POSITION, _LIMIT, _TABLE_LIMIT, _NEEDED, _HOME, _FOUND = range(7)


class Request(NamedTuple):
    """Queries, and what counts as their neighbour."""

    queries: Floats
    k: int
    radius: float
    min_overlap: float
    query_groups: Ints  # a query skips the rows of its own group; both are empty if there are no groups
    row_groups: Ints
    monotone: bool
    abandoned: NDArray[np.bool_]  # set by another thread to stop the search


class Packet(NamedTuple):
    """The working memory of one thread, by lane."""

    members: Ints  # which queries these are
    cells: Floats  # their cells, by column
    marks: Floats
    best: Floats  # the shortlists
    best_positions: Ints
    best_count: Ints
    tables: Bytes
    waiting: Ints  # rows that passed the sieve, until there are enough for a vector
    waiting_count: Ints
    picked: Floats  # those rows' cells, by column
    stack: Ints  # (node, lanes that still need it)

    @classmethod
    def empty(cls, tree: Tree, k: int) -> Self:
        """Allocate the memory."""
        width, slots = len(tree.columns), shortlist.capacity(k)
        return cls(
            members=np.zeros(WIDTH, np.int64),
            cells=np.empty((width, WIDTH)),
            marks=np.zeros((_FOUND + 1, WIDTH)),
            best=np.empty((WIDTH, slots)),
            best_positions=np.empty((WIDTH, slots), np.int64),
            best_count=np.empty(WIDTH, np.int64),
            tables=np.empty((WIDTH, width * WIDTH), np.uint8),
            waiting=np.zeros((WIDTH, WIDTH), np.int64),
            waiting_count=np.zeros(WIDTH, np.int64),
            picked=np.empty((width, WIDTH)),
            stack=np.empty((len(tree.nodes) // 2 + 2, 2), np.int64),
        )


class Walk(NamedTuple):
    """All that the steps of a search share."""

    plan: Plan
    tree: Tree
    sieve: Sieve
    request: Request
    packet: Packet


@kernel
def search_block(walk: Walk, members: Ints, homes: Ints, found: Floats, positions: Ints) -> None:
    """Write the neighbours of the queries `members`, whose home tiles are given, to their rows of the results.

    Where a query has fewer than k, the rest are left at NaN and -1.
    """
    packet, k = walk.packet, walk.request.k
    for first in range(0, len(members), WIDTH):
        size = min(WIDTH, len(members) - first)
        _search_packet(walk, _gather_packet(walk, members[first : first + size], homes[first : first + size]))
        if walk.request.abandoned[0]:
            return
        for lane in range(size):
            best, best_positions, member = packet.best[lane], packet.best_positions[lane], members[first + lane]
            count = shortlist.settle(best, best_positions, packet.best_count[lane], k)
            for rank in range(k):
                found[member, rank] = best[rank] if rank < count else math.nan
                positions[member, rank] = best_positions[rank] if rank < count else -1


@inlined
def _gather_packet(walk: Walk, members: Ints, homes: Ints) -> int:
    """Start on new queries. Return the lanes of those that have anything to compare."""
    plan, packet, marks = walk.plan, walk.packet, walk.packet.marks
    for lane in range(WIDTH):
        packet.members[lane] = members[min(lane, len(members) - 1)]
        marks[_HOME, lane] = homes[min(lane, len(members) - 1)]
        packet.best_count[lane] = 0
        _mark_worst(plan, marks, lane, walk.request.radius, _NOBODY)
    observed = splat(0.0)
    for cell in range(len(plan.terms)):
        values = gather(walk.request.queries, packet.members, cell)
        store(packet.cells, cell, 0, values)
        observed += where(values < math.inf, plan.terms[cell].weight, 0.0)
    store(marks, _NEEDED, 0, observed * (walk.request.min_overlap / _SLACK))
    store(marks, _TABLE_LIMIT, 0, math.inf)
    return (bits(observed > 0.0) if plan.averaged else -1) & ((1 << len(members)) - 1)


@inlined
def _mark_worst(plan: Plan, marks: Floats, lane: int, worst: float, position: float) -> None:
    """Note the neighbour to beat, and a limit that the terms of any row as near as that add up to no more than."""
    if plan.p == 1.0 or plan.p == math.inf:
        limit = min(worst, 1.0) if plan.averaged else worst
    else:
        limit = worst * worst if plan.p == 2.0 else (worst * _SLACK) ** plan.p
    marks[_WORST, lane], marks[_WORST_POSITION, lane] = worst, position
    marks[_LIMIT, lane] = max(limit * _SLACK, TINY) if limit < HUGE else math.inf


@inlined
def _search_packet(walk: Walk, everyone: int) -> None:
    tree, packet, stack = walk.tree, walk.packet, walk.packet.stack
    largest_sweep = max(4 * BLOCK, _BYTES_IN_CACHE // len(tree.columns)) if len(walk.sieve.bins) else 0
    measured = swept = passed = 0  # rows, over all queries

    # A query's own tile gives it a first limit.
    for lane in range(WIDTH):
        if everyone >> lane & 1:
            home = tree.nodes[int(packet.marks[_HOME, lane])]
            _measure_run(walk, lane, home.start, home.stop, -1)

    stack[0, 0], stack[0, 1], top = 0, everyone, 1
    while top and not walk.request.abandoned[0]:
        top -= 1
        at, lanes = stack[top, 0], stack[top, 1] & ~bits(load(packet.marks, _HOME, 0) == stack[top, 0])
        lanes = _lanes_in_reach(walk, at, lanes) if lanes else 0
        if not lanes:
            continue
        node = tree.nodes[at]
        size = node.stop - node.start
        if not node.left:
            measured += size * count_bits(lanes)
            while lanes:
                _measure_run(walk, lowest_bit(lanes), node.start, node.stop, -1)
                lanes &= lanes - 1
        elif (
            size <= largest_sweep
            and size * count_bits(everyone) * SWEEP <= measured + swept
            and passed * PASS <= swept + measured
        ):
            swept += size * count_bits(lanes)
            while lanes:
                passed += _sweep(walk, lowest_bit(lanes), node.start, node.stop)
                lanes &= lanes - 1
        else:
            low = bits(load(packet.cells, node.cell, 0) <= node.pivot) & lanes
            right_first = 2 * count_bits(low) < count_bits(lanes) and not math.isnan(node.pivot)
            stack[top, 0], stack[top, 1] = node.left + (not right_first), lanes
            stack[top + 1, 0], stack[top + 1, 1] = node.left + right_first, lanes
            top += 2

    for lane in range(WIDTH):
        if packet.waiting_count[lane]:
            _measure_waiting(walk, lane)


@inlined
def _lanes_in_reach(walk: Walk, at: int, lanes: int) -> int:
    """Return those of the lanes for which a node may hold a better neighbour."""
    plan, tree, marks = walk.plan, walk.tree, walk.packet.marks
    worst, bound = load(marks, _WORST, 0), splat(0.0)
    for cell in range(len(plan.terms)):
        low, high = splat(tree.boxes[at, cell, 0]), splat(tree.boxes[at, cell, 1])
        least = least_term(plan, cell, load(walk.packet.cells, cell, 0), low, high, tree.gaps[at, cell], worst)
        bound = combined(bound, least, plan.p)
    lanes &= bits(bound <= load(marks, _LIMIT, 0) * (plan.weight if plan.averaged else 1.0))

    # Rows that can at best tie are no use if they all come later. Tables of categories are full of those.
    later = bits(load(marks, _WORST_POSITION, 0) < tree.nodes[at].first) & lanes
    if later:
        nearest = splat(0.0)
        if walk.request.monotone:
            nearest = where((bound > TINY) & (bound < HUGE), finished(plan, bound, splat(plan.weight)), 0.0)
        lanes &= ~(later & bits(nearest >= worst))
    return lanes


@inlined
def _sweep(walk: Walk, lane: int, start: int, stop: int) -> int:
    """Sieve some rows for one query, and measure those that pass. Return their number."""
    plan, packet, marks = walk.plan, walk.packet, walk.packet.marks
    limit = marks[_LIMIT, lane]
    if limit < marks[_TABLE_LIMIT, lane] * STALE:
        marks[_TABLE_LIMIT, lane] = limit
        query, total = walk.request.queries[packet.members[lane]], limit * (plan.weight if plan.averaged else 1.0)
        fill_table(plan, walk.sieve, query, marks[_WORST, lane], total, packet.tables, lane)

    home, passed = walk.tree.nodes[int(marks[_HOME, lane])], 0
    for block in range(start // BLOCK, (stop + BLOCK - 1) // BLOCK):
        rows = survivors(plan, walk.sieve, block, packet.tables, lane) if limit < math.inf else -1
        if not rows:
            continue
        first = block * BLOCK
        rows &= _span(start - first, stop - first) & ~_span(home.start - first, home.stop - first)
        passed += count_bits(rows)
        if count_bits(rows) >= _DENSE:
            _measure_run(walk, lane, first, min(first + BLOCK, stop), rows)
            continue
        while rows:
            packet.waiting[lane, packet.waiting_count[lane]] = walk.tree.order[first + lowest_bit(rows)]
            packet.waiting_count[lane] += 1
            rows &= rows - 1
            if packet.waiting_count[lane] == WIDTH:
                _measure_waiting(walk, lane)
    return passed


@inlined
def _span(start: int, stop: int) -> int:
    """Return a word with the bits from start to stop set."""
    return (-1 << max(start, 0) if start < BLOCK else 0) & ~(-1 << max(stop, 0) if stop < BLOCK else 0)


@inlined
def _measure_run(walk: Walk, lane: int, start: int, stop: int, wanted: int) -> None:
    _measure(walk, lane, walk.tree.columns, walk.tree.order, start, stop, wanted)


@inlined
def _measure_waiting(walk: Walk, lane: int) -> None:
    packet = walk.packet
    for cell in range(len(packet.picked)):
        store(packet.picked, cell, 0, gather(walk.tree.rows, packet.waiting[lane], cell))
    _measure(walk, lane, packet.picked, packet.waiting[lane], 0, packet.waiting_count[lane], -1)
    packet.waiting_count[lane] = 0


@step
def _measure(walk: Walk, lane: int, columns: Floats, order: Ints, start: int, stop: int, wanted: int) -> None:
    """Offer one query's shortlist the rows from start to stop (at most 64) whose bits are set in `wanted`."""
    plan, request, packet, marks = walk.plan, walk.request, walk.packet, walk.packet.marks
    member, k = packet.members[lane], request.k
    query, best, best_positions = request.queries[member], packet.best[lane], packet.best_positions[lane]
    for first in range(start, stop, WIDTH):
        total, compared = add_terms(plan, query, columns, first)
        limit = compared * marks[_LIMIT, lane] if plan.averaged else splat(marks[_LIMIT, lane])
        hits = bits(total <= limit) & (wanted >> (first - start)) & ((1 << min(WIDTH, stop - first)) - 1)
        if not hits:
            continue
        if plan.averaged and plan.gappy and bits(compared < marks[_NEEDED, lane]) & hits:
            hits &= bits(shared_weight(plan, query, columns, first) >= marks[_NEEDED, lane])
        found = distances(plan, query, columns, first, total, compared, hits)
        hits &= bits(found <= marks[_WORST, lane])
        store(marks, _FOUND, 0, found)

        count = packet.best_count[lane]
        while hits:
            hit = lowest_bit(hits)
            hits &= hits - 1
            position = order[first + hit]
            if not len(request.row_groups) or request.row_groups[position] != request.query_groups[member]:
                count = shortlist.add(best, best_positions, count, k, marks[_FOUND, hit], position)
        packet.best_count[lane] = count
        if count >= k:
            _mark_worst(plan, marks, lane, best[k - 1], best_positions[k - 1])
