"""The state of a search, and the steps that offer rows to the shortlists of a packet of sixteen queries."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.engine import shortlist
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import WIDTH, bits, load, lowest_bit, natural, splat, store
from nearkin.engine.plan import Flags, Floats, Ints, Plan
from nearkin.engine.sieve import Bytes, Sieve
from nearkin.engine.terms import HUGE, SLACK, TINY, add_terms, distances, shared_weight
from nearkin.engine.tree import Tree

MOST_BLOCKS = 60  # in one sweep

# The rows of Packet.marks.
WORST, WORST_POSITION = 0, 1  # the neighbour to beat
LIMIT = 2  # no row as near as that has terms that add up to more (for each unit of weight, if they are averaged)
TABLE_LIMIT = 3  # the limit for which the sieve's table was made
NEEDED = 4  # the weight that a row must share with the query
HOME = 5  # the query's own tile
_FOUND = 6


class Request(NamedTuple):
    """Queries, and what counts as their neighbour."""

    queries: Floats
    k: int  # the length of the shortlists, which have one to spare if a query may find itself
    radius: float
    min_overlap: float
    query_groups: Ints  # a query skips the rows of its own group
    row_groups: Ints  # empty if there are no groups, or each row's group is its position
    monotone: bool
    abandoned: Flags  # set by another thread to stop the search


class Packet(NamedTuple):
    """The working memory of one thread, by lane."""

    members: Ints  # which queries these are
    cells: Floats  # their cells, by column
    marks: Floats
    best: Floats  # the shortlists
    best_positions: Floats
    best_count: Ints
    tables: Bytes
    passed: Ints  # (one of two queries, block): a bit for each row that passed the sieve
    waiting: Ints  # (queue, slot): rows that passed, until they fill a vector. Each lane has two queues
    waiting_count: Ints
    picked: Floats  # (first or second queue, cell, slot): those rows' cells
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
            best_positions=np.empty((WIDTH, slots)),
            best_count=np.empty(WIDTH, np.int64),
            tables=np.empty((WIDTH, width * WIDTH), np.uint8),
            passed=np.empty((2, MOST_BLOCKS), np.int64),
            waiting=np.zeros((2 * WIDTH, WIDTH), np.int64),
            waiting_count=np.zeros(2 * WIDTH, np.int64),
            picked=np.empty((2, width, WIDTH)),
            stack=np.empty((tree.depth + 2, 2), np.int64),
        )


class Walk(NamedTuple):
    """All that the steps of a search share."""

    plan: Plan
    tree: Tree
    sieve: Sieve
    request: Request
    packet: Packet


@inlined
def mark_worst(plan: Plan, marks: Floats, lane: int, worst: float, position: float) -> None:
    """Note the neighbour that a query's next one must beat."""
    if plan.p == 1.0 or plan.p == math.inf:
        limit = min(worst, 1.0) if plan.averaged else worst
    else:
        limit = worst * worst if plan.p == 2.0 else _scalar_power(worst * SLACK, plan.p)
    marks[WORST, lane], marks[WORST_POSITION, lane] = worst, position
    marks[LIMIT, lane] = max(limit * SLACK, TINY) if limit < HUGE else math.inf


@step
def _scalar_power(x: float, p: float) -> float:
    return x**p


@step
def measure(walk: Walk, lanes: int, columns: Floats, order: Ints, start: int, stop: int, wanted: int) -> None:
    """Offer the queries in `lanes` those rows from start to stop, at most 64, whose bits are set in `wanted`."""
    plan, marks = walk.plan, walk.packet.marks
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        query = walk.request.queries[natural(walk.packet.members[lane])]
        for first in range(start, stop, WIDTH):
            hits = (wanted >> (first - start)) & ((1 << min(WIDTH, stop - first)) - 1)
            if not hits:
                continue
            total, compared = add_terms(plan, query, columns, first)
            hits &= bits(total <= (compared * marks[LIMIT, lane] if plan.averaged else splat(marks[LIMIT, lane])))
            if not hits:
                continue
            if plan.averaged and plan.gappy:
                hits &= bits(compared > 0.0)
                if bits(compared < marks[NEEDED, lane]) & hits:
                    hits &= bits(shared_weight(plan, query, columns, first) >= marks[NEEDED, lane])
            found = distances(plan, query, columns, first, total, compared, hits)
            store(marks, _FOUND, 0, found)
            _offer(walk, lane, order, first, hits)


@inlined
def _offer(walk: Walk, lane: int, order: Ints, first: int, hits: int) -> None:
    request, packet, k = walk.request, walk.packet, natural(walk.request.k)
    if len(request.row_groups):
        own = request.query_groups[packet.members[lane]]
        for hit in range(WIDTH):
            if hits >> hit & 1 and request.row_groups[order[first + hit]] == own:
                hits ^= 1 << hit
    if k > shortlist.SHORT:
        _pile_up(packet, lane, k, order, first, hits)
    else:
        best, positions = load(packet.best, lane, 0), load(packet.best_positions, lane, 0)
        while hits:
            hit, hits = lowest_bit(hits), hits & (hits - 1)
            position = float(order[natural(first + hit)])
            best, positions = shortlist.with_pair(best, positions, packet.marks[_FOUND, hit], position)
        store(packet.best, lane, 0, best)
        store(packet.best_positions, lane, 0, positions)
    last = natural(k - 1)
    mark_worst(walk.plan, packet.marks, lane, packet.best[lane, last], packet.best_positions[lane, last])


@step
def _pile_up(packet: Packet, lane: int, k: int, order: Ints, first: int, hits: int) -> None:
    best, positions, count = packet.best[lane], packet.best_positions[lane], packet.best_count[lane]
    while hits:
        hit, hits = lowest_bit(hits), hits & (hits - 1)
        position = float(order[natural(first + hit)])
        count = shortlist.pile_up(best, positions, natural(count), natural(k), packet.marks[_FOUND, hit], position)
    packet.best_count[lane] = count
