"""The Hungarian method by shortest augmenting paths (Jonker and Volgenant, 1987), with lazily measured edges.

Slots are filled one by one, and a row is measured only when a path might need it.
"""

import math

from nearkin.arrays import Ints1D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels.matching.heap import pop, push
from nearkin.engine.kernels.matching.scan import list_cheapest, reduced_costs, unpruned_tiles
from nearkin.engine.kernels.simd.f64 import load, movemask, vmin
from nearkin.engine.kernels.simd.scalar import lowest_bit
from nearkin.engine.matching.assignment import DROPPED, DUMMY, EMPTY, AssignmentState
from nearkin.engine.plan import SLACK
from nearkin.engine.runtime.layout import WIDTH

_UNSEEN, _REACHED, _LISTED, _RELISTED = range(4)  # how far a search has got with a group
_PATIENCE = 16
_ROUNDING = 1 - 2.0**-48


@kernel
def fill_slots(state: AssignmentState, slots: Ints1D) -> None:
    """Fill some empty slots, so that all filled ones stay optimally assigned."""
    for slot in slots:
        _find_path(state, slot)
        _raise_duals(state)
        _follow_path(state)


@step
def _find_path(state: AssignmentState, slot: int) -> None:
    """Run Dijkstra's search over the groups. A group is popped again when the path length gets to its floor."""
    heap, end = state.search.heap, state.search.end[0]
    end.length, end.seen, end.tried = math.inf, 0, False
    _reach(state, slot, -1, EMPTY, 0.0)
    while heap.items[0] and heap.keys[1] < end.length * _ROUNDING:
        at = pop(heap)
        group = state.groups[at]
        base = group.path_length - group.case_dual
        if group.stage == _RELISTED or (group.stage == _LISTED and group.patience):
            group.patience -= group.stage == _LISTED
            group.stage = _RELISTED
            _try_all_rows(state, at, base)
            continue
        if group.stage == _LISTED:
            _relist(state, at)
        else:
            _try_end(state, at, DUMMY, base + group.dummy + state.tie)
            _try_end(state, at, DROPPED, base + state.penalty * (1 + group.dropped // group.size))
        group.stage += 1
        for offer in state.offers[group.first_offer : group.first_offer + group.offers]:
            _try_row(state, at, offer.row, base + offer.distance + state.pool_tiles.pool_duals[0, offer.row])
        if base + group.floor < end.length:
            push(heap, at, base + group.floor)
    heap.items[0] = 0
    for row in range(len(state.holders) if end.tried else 0):
        state.tried[0, row] = math.inf


@inlined
def _reach(state: AssignmentState, slot: int, predecessor: int, row: int, length: float) -> None:
    at, end = state.owners[slot], state.search.end[0]
    group = state.groups[at]
    if group.stage == _UNSEEN:
        state.search.seen[end.seen] = at
        end.seen += 1
    elif group.stage != _REACHED or length >= group.path_length:
        return
    group.stage, group.path_length, group.predecessor, group.row, group.slot = _REACHED, length, predecessor, row, slot
    push(state.search.heap, at, length)


@inlined
def _try_end(state: AssignmentState, at: int, row: int, length: float) -> None:
    end = state.search.end[0]
    if length < end.length or (length == end.length and end.row < 0 <= row):
        end.length, end.group, end.row = length, at, row


@inlined
def _try_row(state: AssignmentState, at: int, row: int, length: float) -> None:
    if length <= state.search.end[0].length:
        if state.holders[row] < 0:
            _try_end(state, at, row, length)
        else:
            _reach(state, state.holders[row], at, row, length)


@step
def _try_all_rows(state: AssignmentState, at: int, base: float) -> None:
    """Try the rows that a list is too short for. Those are mostly ties, which other groups have tried already."""
    plan, pool_tiles, queries = state.plan, state.pool_tiles, state.queries
    scratch, end = state.search.scratch, state.search.end[0]
    end.tried = True
    for first in range(queries.starts[at] // WIDTH, (queries.stops[at] + WIDTH - 1) // WIDTH, WIDTH):
        tiles = unpruned_tiles(plan, pool_tiles, queries, at, first, end.length - base)
        while tiles:
            start = (first + lowest_bit(tiles)) * WIDTH
            tiles &= tiles - 1
            most = vmin(load(state.tried, 0, start), end.length) - base
            if not movemask(most >= state.groups[at].floor):
                continue
            hits = reduced_costs(plan, pool_tiles, queries, scratch, at, start, most)
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                _try_row(state, at, start + lane, base + scratch.lanes[0, lane])
                state.tried[0, start + lane] = base + scratch.lanes[0, lane] - state.tie


@step
def _relist(state: AssignmentState, at: int) -> None:
    group, scratch, most = state.groups[at], state.search.scratch, math.inf
    if group.offers == group.room:  # the new list can't cost more than the old
        most = 0.0
        for offer in state.offers[group.first_offer : group.first_offer + group.room]:
            most = max(most, (offer.distance + state.pool_tiles.pool_duals[0, offer.row]) * SLACK + state.tie)
    group.offers = list_cheapest(state.plan, state.pool_tiles, state.queries, scratch, at, group.room, most)
    group.floor = scratch.costs[group.room - 1] if group.offers == group.room else most
    group.patience = _PATIENCE * (group.floor <= group.case_dual + state.tie)
    for rank in range(group.offers):
        offer = state.offers[group.first_offer + rank]
        offer.row = scratch.positions[rank]
        offer.distance = scratch.costs[rank] - state.pool_tiles.pool_duals[0, offer.row]


@step
def _raise_duals(state: AssignmentState) -> None:
    """Raise the duals of the groups that the search passed, so that the path's reduced cost is 0. Reset them too."""
    end = state.search.end[0]
    for at in state.search.seen[: end.seen]:
        group = state.groups[at]
        if group.stage > _REACHED and group.path_length < end.length:
            group.case_dual += end.length - group.path_length
            for row in state.held[group.first_slot : group.first_slot + group.slots]:
                sibling = row
                while sibling >= 0:
                    state.pool_tiles.pool_duals[0, sibling] += end.length - group.path_length
                    sibling = _next_sibling(state, sibling, row)
        group.stage, state.search.heap.places[at] = _UNSEEN, 0


@step
def _follow_path(state: AssignmentState) -> None:
    """Going back from its end, let each group on the path take the next one's row and give up its own."""
    at, row = state.search.end[0].group, state.search.end[0].row
    state.groups[at].dropped += row == DROPPED
    while at >= 0:
        group, sibling = state.groups[at], row
        while sibling >= 0:
            state.holders[sibling] = group.slot
            sibling = _next_sibling(state, sibling, row)
        state.held[group.slot], row, at = row, group.row, group.predecessor


@inlined
def _next_sibling(state: AssignmentState, row: int, first: int) -> int:
    """Return the next row of a person, or -1 once that would be the first again."""
    return -1 if state.siblings[row] == first else state.siblings[row]
