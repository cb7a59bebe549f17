"""The state of a search, and the steps that offer rows to the shortlists of a packet of sixteen queries."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.engine import shortlist
from nearkin.engine.bins import Bins, Bytes
from nearkin.engine.emit import WIDTH
from nearkin.engine.grid import Grid, Shorts, padded_width
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import (
    Lanes,
    bits,
    follows,
    greater,
    lesser,
    load,
    load_run,
    lowest_bit,
    magnitude,
    natural,
    store,
    where,
)
from nearkin.engine.memory import aligned
from nearkin.engine.notes import Notes
from nearkin.engine.plan import Flags, Floats, Ints, Plan
from nearkin.engine.sketch import Sketch
from nearkin.engine.terms import HUGE, SLACK, TINY, add_terms, distances, raised, shared_weight
from nearkin.engine.tree import TILE, Tree

SWEEP_BLOCKS = 64  # at most
_NOBODY = np.array([shortlist.NOBODY])
_UNDERFLOW = 1e-300  # below p = 1, sums that are far from 0 can have roots that round to it

# The rows of Packet.marks.
WORST, WORST_POSITION = 0, 1  # the neighbour to beat
LIMIT = 2  # no row as near as that has terms that add up to more (for each unit of weight, if they are averaged)
TABLE_LIMIT = 3  # the limit for which the sieve's table was made
NEEDED = 4  # the weight that a row must share with the query
HOME = 5  # the first row of the query's own tile
SQUARE = 6  # the squared length of its point on the grid, or -1 until that is placed


class Request(NamedTuple):
    """Queries, and what counts as their neighbour."""

    queries: Floats
    k: int  # the length of the shortlists, which have one to spare if a query may find itself
    radius: float
    min_overlap: float
    query_groups: Ints  # a query skips the rows of its own group
    row_groups: Ints  # empty if there are no groups, or each row's group is its position
    monotone: bool
    scouted: bool
    abandoned: Flags  # set by another thread to stop the search


class Packet(NamedTuple):
    """The working memory of one thread, by lane."""

    members: Ints  # which queries these are
    cells: Floats  # their cells, by column
    marks: Floats
    found: Floats  # the distances to the rows of a tile
    hits: Ints  # a bit for each of those rows that belongs in the shortlist
    best: Floats  # the shortlists
    best_positions: Ints
    best_count: Ints
    tables: Bytes  # for the sieve
    points: Shorts  # on the grid
    passed_blocks: Ints  # a bit for each block of a sweep in which some rows passed
    passed: Ints  # for each block of a sweep, a bit for each row that passed; and a spare line
    waiting: Ints  # rows that passed, until they fill a vector
    waiting_count: Ints
    picked: Floats  # those rows' cells, by column
    stack: Ints  # (node, lanes that still need it)
    ways: Ints  # a ring of (node, lanes that are at home in it)
    homes: Ints  # the same for tiles

    @classmethod
    def empty(cls, tree: Tree, bins: Bins, k: int) -> Self:
        """Allocate the memory."""
        width, slots = len(tree.columns), shortlist.capacity(k)
        return cls(
            members=np.zeros(WIDTH, np.int64),
            cells=aligned((width, WIDTH)),
            marks=aligned((SQUARE + 1, WIDTH)),
            found=aligned((WIDTH, TILE)),
            hits=np.zeros(WIDTH, np.int64),
            best=aligned((WIDTH, slots)),
            best_positions=aligned((WIDTH, slots), np.int64),
            best_count=np.zeros(WIDTH, np.int64),
            tables=aligned((WIDTH, bins.stops[-1] * WIDTH), np.uint8),
            points=aligned((WIDTH, padded_width(width)), np.int16),
            passed_blocks=np.zeros(WIDTH, np.int64),
            passed=np.empty((WIDTH + 1, SWEEP_BLOCKS), np.int64),
            waiting=np.zeros((WIDTH, WIDTH), np.int64),
            waiting_count=np.zeros(WIDTH, np.int64),
            picked=aligned((width, WIDTH)),
            stack=np.empty((most_stacked(tree), 2), np.int64),
            ways=np.empty((2 * WIDTH, 2), np.int64),
            homes=np.empty((WIDTH, 2), np.int64),
        )


def most_stacked(tree: Tree) -> int:
    """Return the most nodes that can wait: those beside each way home, the homes, and one descent from the root."""
    return (WIDTH + 1) * (tree.depth + 2)


class Walk(NamedTuple):
    """All that the steps of a search share."""

    plan: Plan
    tree: Tree
    bins: Bins  # of no rows if the table is small, or has a grid
    grid: Grid
    sketch: Sketch
    request: Request
    packet: Packet
    notes: Notes


@step
def mark_limits(walk: Walk) -> None:
    """Bring each query's `LIMIT` up to date with its `WORST`."""
    plan, limit = walk.plan, load(walk.packet.marks, WORST, 0)
    if plan.p == 1.0 or plan.p == math.inf:
        limit = lesser(limit, 1.0) if plan.averaged else limit
    else:
        limit = raised(greater(limit, _UNDERFLOW) * SLACK, plan.p)
    store(walk.packet.marks, LIMIT, 0, where(limit < HUGE, greater(limit * SLACK, TINY), math.inf))


@inlined
def nobody() -> Lanes:
    """Return the positions of empty slots."""
    return load(_NOBODY, 0, 0)


@step
def empty_shortlists(walk: Walk, lanes: int) -> None:
    """Start some queries' lists anew, for the rows that are at most their `WORST` away."""
    packet, last_slots = walk.packet, max(0, walk.request.k - WIDTH)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        store(packet.best, lane, last_slots, packet.marks[WORST, lane])
        store(packet.best_positions, lane, last_slots, nobody())
        packet.best_count[lane], packet.marks[WORST_POSITION, lane] = 0, shortlist.NOBODY
    mark_limits(walk)


@inlined
def total_limit(plan: Plan, limit: Lanes) -> Lanes:
    """Turn a `LIMIT`, or one in each lane, into one for the sum of all cells' terms."""
    return limit * (plan.weight if plan.averaged else 1.0)


@inlined
def rows_to_measure(walk: Walk, at: int) -> int:
    """Return how many of a node's first rows may be neighbours, or 0 if it must be entered."""
    node, k = walk.tree.nodes[at], walk.request.k
    size: int = node.stop - node.start
    if not node.varying and k <= TILE and not len(walk.request.row_groups):  # equal rows are in their first order
        return min(size, k)
    return 0 if node.left else size


@step
def measure(walk: Walk, lanes: int, columns: Floats, order: Ints, start: int, wanted: int) -> None:
    """Offer the queries in `lanes` those of the `TILE` rows from `start` on whose bits are set in `wanted`.

    All distances come before any offer. That keeps the CPU busy, as nothing in between depends on their values.
    """
    packet, lucky = walk.packet, 0
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        hits = 0
        for at in range(0, TILE if wanted >> WIDTH else WIDTH, WIDTH):
            hits |= _measure_vector(walk, lane, columns, order, start, at, wanted >> at) << at
        packet.hits[lane] = hits
        lucky |= (hits != 0) << lane
    if not lucky:
        return
    while lucky:
        lane, lucky = lowest_bit(lucky), lucky & (lucky - 1)
        _offer(walk, lane, order[natural(start) :], packet.hits[lane])
    mark_limits(walk)


@inlined
def _measure_vector(walk: Walk, lane: int, columns: Floats, order: Ints, start: int, at: int, wanted: int) -> int:
    plan, packet, first = walk.plan, walk.packet, start + at
    query = walk.request.queries[natural(packet.members[lane])]
    total, compared = add_terms(plan, query, columns, first)
    found = distances(plan, query, columns, first, total, compared, wanted)
    store(packet.found, lane, at, found)
    last = shortlist.slot_of(walk.request.k - 1, walk.request.k)
    worst, worst_position = load(packet.best[lane], last, 0), load(packet.best_positions[lane], last, 0)
    hits = wanted & bits(follows(worst, worst_position, magnitude(found), load_run(order, first)))
    if plan.averaged and plan.gappy and bits(compared < packet.marks[NEEDED, lane]) & hits:
        hits &= bits(shared_weight(plan, query, columns, first) >= packet.marks[NEEDED, lane])
    return hits


@inlined
def _offer(walk: Walk, lane: int, order: Ints, hits: int) -> None:
    request, packet, k = walk.request, walk.packet, natural(walk.request.k)
    if len(request.row_groups):
        hits = _of_other_groups(walk, lane, order, hits)
    if k > shortlist.SHORT:
        _pile_up(packet, lane, k, order, hits)
    else:
        found, best, positions = packet.found[lane], load(packet.best, lane, 0), load(packet.best_positions, lane, 0)
        while hits:
            hit, hits = lowest_bit(hits), hits & (hits - 1)
            best, positions = shortlist.with_pair(best, positions, load(found, hit, 0), load(order, hit, 0))
        store(packet.best, lane, 0, best)
        store(packet.best_positions, lane, 0, positions)
    last = shortlist.slot_of(k - 1, k)
    packet.marks[WORST, lane] = packet.best[lane, last]
    packet.marks[WORST_POSITION, lane] = packet.best_positions[lane, last]


@step
def _of_other_groups(walk: Walk, lane: int, order: Ints, hits: int) -> int:
    own, rest = walk.request.query_groups[walk.packet.members[lane]], hits
    while rest:
        hit, rest = lowest_bit(rest), rest & (rest - 1)
        hits ^= (walk.request.row_groups[order[hit]] == own) << hit
    return hits


@step
def _pile_up(packet: Packet, lane: int, k: int, order: Ints, hits: int) -> None:
    best, positions, count = packet.best[lane], packet.best_positions[lane], packet.best_count[lane]
    while hits:
        hit, hits = lowest_bit(hits), hits & (hits - 1)
        count = shortlist.pile_up(best, positions, natural(count), natural(k), packet.found[lane, hit], order[hit])
    packet.best_count[lane] = count
