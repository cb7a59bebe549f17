"""Branch and bound on the float32 tree, where one row costs sixteen queries less than its exact distance costs one.

On most real tables this finishes the search. Otherwise the rest is left to the exact traversal, whose bounds are then
nearly final.
"""

from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.search.filters import lanes_allowed_into
from nearkin.engine.kernels.search.leaf import reset_topk, rows_to_measure
from nearkin.engine.kernels.search.prefilter32.bounds import (
    box_bounds32,
    load_queries32,
    row_sums32,
    threshold_of,
    threshold_of_bounds,
)
from nearkin.engine.kernels.search.prefilter32.candidates import (
    candidate_sum,
    keep_candidates,
    merge_candidates,
    rerank,
    reset_candidates,
)
from nearkin.engine.kernels.simd.f32 import Lanes32, load_row32, store_row32
from nearkin.engine.kernels.simd.f64 import load_run, movemask, vmin
from nearkin.engine.kernels.simd.scalar import nonneg, popcount
from nearkin.engine.search.state import SearchState
from nearkin.engine.search.tree import LEAF_SIZE

# After this many rows, and some more for each neighbour, scans do better. These come from experiments.
_ROWS, _ROWS_FOR_EACH = 250, 30


@step
def prefilter(state: SearchState, active: int, top: int) -> tuple[int, int, int]:
    """Search the nodes on the stack, for all queries at once, until it is empty or a budget of rows is spent.

    Return its new height, the number of rows that were visited, and the lanes that must start again.
    """
    plan, candidates, queries32, stack = state.plan, state.candidates, state.candidates.queries32, state.packet.stack
    left_out = load_queries32(
        plan, state.tree32, queries32, state.packet.features, load_run(state.packet.min_shared_weight, 0)
    )
    threshold = threshold_of_bounds(plan, queries32, load_run(state.packet.sum_bound, 0) - left_out)
    reset_candidates(state)
    top = _allowed_nodes(state, top, active) if state.filter.active else top
    for slot in range(0, top, 2):
        first, second = box_bounds32(state, stack[slot, 0], stack[min(slot + 1, top - 1), 0])
        store_row32(candidates.bounds, slot, first)
        store_row32(candidates.bounds, slot + 1, second)

    visited = kept = 0
    while top and visited < _ROWS + _ROWS_FOR_EACH * state.request.k and kept + LEAF_SIZE <= len(candidates.rows):
        top = nonneg(top - 1)
        at = nonneg(stack[top, 0])
        lanes = lanes_allowed_into(state, at, movemask(load_row32(candidates.bounds, top) <= threshold) & active)
        if not lanes:
            continue
        count = nonneg(rows_to_measure(state, at))
        if not count:
            top = _stack_children(state, at, top, threshold, active)
            continue
        rows = row_sums32(state, (at, (1 << count) - 1, lanes, threshold))
        before, kept = kept, keep_candidates(state, at, rows, kept, threshold, active)
        merge_candidates(state, before // 4, kept // 4)
        # An estimate, which is checked below. It allows for the tag, for the true sum of that row, and for the float32
        # sums of rows as near.
        kth = candidate_sum(state, state.request.k - 1)
        threshold, visited = vmin(threshold, threshold_of(plan, queries32, kth, 3.0)), visited + count

    rerank(state, kept, threshold, active)
    dropped_from = vmin(threshold, candidate_sum(state, len(candidates.least) - 1))
    needed = threshold_of_bounds(plan, queries32, load_run(state.packet.sum_bound, 0) - left_out)
    unsure = active & ~movemask(needed <= dropped_from)
    return _start_again(state, unsure, top) if unsure else top, visited, unsure


@step
def _allowed_nodes(state: SearchState, top: int, active: int) -> int:
    """Drop the nodes that no query may enter, which is quicker than bounding them. Return the stack's new height."""
    stack, kept = state.packet.stack, 0
    for slot in range(top):
        stack[kept, 0], stack[kept, 1] = stack[slot, 0], stack[slot, 1]
        kept += lanes_allowed_into(state, stack[slot, 0], active) != 0
    return kept


@inlined
def _stack_children(state: SearchState, at: int, top: int, threshold: Lanes32, active: int) -> int:
    """Stack those of a node's children that can't be pruned, with the one that is nearer to most queries on top."""
    left, stack = state.tree.nodes[at].left, state.packet.stack
    low, high = box_bounds32(state, left, left + 1)
    low_lanes, high_lanes = movemask(low <= threshold) & active, movemask(high <= threshold) & active
    lanes = low_lanes | high_lanes
    low_is_nearer = 2 * popcount(movemask(low <= high) & lanes) >= popcount(lanes)
    low_above = (low_lanes == 0) | (high_lanes != 0) & low_is_nearer  # a pruned child lands above the top
    for child, bound, slot in (left, low, top + low_above), (left + 1, high, top + (not low_above)):
        store_row32(state.candidates.bounds, slot, bound)
        stack[nonneg(slot), 0], stack[nonneg(slot), 1] = child, active
    return top + (low_lanes != 0) + (high_lanes != 0)


@step
def _start_again(state: SearchState, lanes: int, top: int) -> int:
    """Send queries that may have lost a neighbour back to the root, with what they have found as a radius."""
    stack = state.packet.stack
    for slot in range(top):
        stack[slot, 1] &= ~lanes
    stack[top, 0], stack[top, 1] = state.request.root, lanes
    reset_topk(state, lanes)
    return top + 1
