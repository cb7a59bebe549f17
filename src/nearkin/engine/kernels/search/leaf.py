"""Measure the rows of a leaf exactly, and offer them to the top-k lists of a packet's queries."""

import math

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels import topk
from nearkin.engine.kernels.search.filters import penalty_of
from nearkin.engine.kernels.simd.f64 import Lanes, load, load_run, movemask, store, store_run, vabs, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import lowest_bit, nonneg, popcount
from nearkin.engine.kernels.simd.sorted import lex_greater
from nearkin.engine.kernels.terms import add_terms, exact_distances, shared_weight, to_power
from nearkin.engine.plan import HUGE, SLACK, TINY, Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.state import QueryPacket, SearchState
from nearkin.engine.search.tree import LEAF_SIZE
from nearkin.engine.topk import IN_REGISTERS, NO_ROW

_NO_ROW = np.array([NO_ROW])
_UNDERFLOW = 1e-300  # below p = 1, sums that are far from 0 can have roots that round to it


@step
def update_sum_bounds(state: SearchState) -> None:
    """Bring each query's `sum_bound` up to date with its `kth_distance`."""
    plan, sum_bound = state.plan, load_run(state.packet.kth_distance, 0)
    if plan.p == 1.0 or plan.p == math.inf:
        sum_bound = vmin(sum_bound, 1.0) if plan.averaged else sum_bound
    else:
        sum_bound = to_power(vmax(sum_bound, _UNDERFLOW) * SLACK, plan.p)
    store_run(state.packet.sum_bound, 0, where(sum_bound < HUGE, vmax(sum_bound * SLACK, TINY), math.inf))


@inlined
def no_rows() -> Lanes:
    """Return the positions of empty slots."""
    return load(_NO_ROW, 0, 0)


@step
def reset_topk(state: SearchState, lanes: int) -> None:
    """Start some queries' lists anew, for the rows that are at most their `kth_distance` away."""
    packet, last_slots = state.packet, max(0, state.request.k - WIDTH)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        store(packet.best, lane, last_slots, packet.kth_distance[lane])
        store(packet.best_positions, lane, last_slots, no_rows())
        packet.best_count[lane], packet.kth_position[lane] = 0, NO_ROW
    update_sum_bounds(state)


@inlined
def total_bound(plan: Plan, sum_bound: Lanes) -> Lanes:
    """Turn a `sum_bound`, or one in each lane, into one for the sum of all features' terms."""
    return sum_bound * (plan.weight if plan.averaged else 1.0)


@inlined
def rows_to_measure(state: SearchState, at: int) -> int:
    """Return how many of a node's first rows may be neighbours, or 0 if it must be entered."""
    node, k = state.tree.nodes[at], state.request.k
    size: int = node.stop - node.start
    if not node.varying and k <= LEAF_SIZE and not state.filter.active:  # equal rows are sorted by position
        return min(size, k)
    return 0 if node.left else size


@step
def measure(state: SearchState, lanes: int, columns: Floats, order: Ints, start: int, wanted: int) -> None:
    """Offer the queries in `lanes` those of the `LEAF_SIZE` rows from `start` on whose bits are set in `wanted`.

    All distances come before any offer. No branch in between depends on them, so the CPU can overlap their computation.
    """
    packet, lanes_with_hits = state.packet, 0
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        hits = 0
        for at in range(0, LEAF_SIZE if wanted >> WIDTH else WIDTH, WIDTH):
            hits |= _measure_vector(state, lane, columns, order, start, at, wanted >> at) << at
        packet.hits[lane] = hits
        lanes_with_hits |= (hits != 0) << lane
    if not lanes_with_hits:
        return
    while lanes_with_hits:
        lane, lanes_with_hits = lowest_bit(lanes_with_hits), lanes_with_hits & (lanes_with_hits - 1)
        _offer(state, lane, order[nonneg(start) :], packet.hits[lane])
    update_sum_bounds(state)


@inlined
def _measure_vector(
    state: SearchState, lane: int, columns: Floats, order: Ints, start: int, at: int, wanted: int
) -> int:
    plan, packet, first = state.plan, state.packet, start + at
    query = state.request.queries[nonneg(packet.members[lane])]
    total, compared = add_terms(plan, query, columns, first)
    found = exact_distances(plan, query, columns, first, total, compared, wanted)
    store(packet.found, lane, at, found)
    last = topk.slot_of(state.request.k - 1, state.request.k)
    worst, worst_position = load(packet.best[lane], last, 0), load(packet.best_positions[lane], last, 0)
    hits = wanted & movemask(lex_greater(worst, worst_position, vabs(found), load_run(order, first)))
    if plan.averaged and plan.has_missing and movemask(compared < packet.min_shared_weight[lane]) & hits:
        hits &= movemask(shared_weight(plan, query, columns, first) >= packet.min_shared_weight[lane])
    return hits


@inlined
def _offer(state: SearchState, lane: int, order: Ints, hits: int) -> None:
    packet, k = state.packet, nonneg(state.request.k)
    if state.filter.active:
        hits = _allowed_hits(state, lane, order, hits)
    if k > IN_REGISTERS:
        _push_hits(packet, lane, k, order, hits)
    else:
        found, best, positions = packet.found[lane], load(packet.best, lane, 0), load(packet.best_positions, lane, 0)
        while hits:
            hit, hits = lowest_bit(hits), hits & (hits - 1)
            best, positions = topk.insert_sorted(best, positions, load(found, hit, 0), load(order, hit, 0))
        store(packet.best, lane, 0, best)
        store(packet.best_positions, lane, 0, positions)
    last = topk.slot_of(k - 1, k)
    packet.kth_distance[lane] = packet.best[lane, last]
    packet.kth_position[lane] = packet.best_positions[lane, last]


@step
def _allowed_hits(state: SearchState, lane: int, order: Ints, hits: int) -> int:
    rest = hits
    while rest:
        hit, rest = lowest_bit(rest), rest & (rest - 1)
        hits ^= (movemask(penalty_of(state, order[hit]) > 0.0) >> lane & 1) << hit
    return hits


@step
def _push_hits(packet: QueryPacket, lane: int, k: int, order: Ints, hits: int) -> None:
    best, positions, count = packet.best[lane], packet.best_positions[lane], packet.best_count[lane]
    if count // k == (count + popcount(hits)) // k:  # the list's bound stays as it is
        while hits:
            hit, hits, count = lowest_bit(hits), hits & (hits - 1), nonneg(count + 1)
            best[nonneg(count - 1)], positions[nonneg(count - 1)] = packet.found[lane, hit], order[hit]
    while hits:
        hit, hits = lowest_bit(hits), hits & (hits - 1)
        count = topk.push_buffered(best, positions, nonneg(count), nonneg(k), packet.found[lane, hit], order[hit])
    packet.best_count[lane] = count
