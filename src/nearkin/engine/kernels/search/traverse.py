"""Depth-first branch and bound (Friedman, Bentley and Finkel, 1977) for a packet of sixteen neighbouring queries.

As in the packet traversal of ray tracing (Wald et al., 2001), one vector bounds a node for the whole packet. The
queries that can't skip a leaf then measure its rows. The more rows a packet has had to measure, the larger the subtrees
that it no longer enters but scans.
"""

import math

from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.search.filters import lanes_allowed_into, load_conditions
from nearkin.engine.kernels.search.leaf import measure, reset_topk, rows_to_measure, total_bound
from nearkin.engine.kernels.search.prefilter32.traverse import prefilter
from nearkin.engine.kernels.search.scan.driver import largest_scan, measure_waiting, scan
from nearkin.engine.kernels.simd.bits import masked_bits
from nearkin.engine.kernels.simd.f64 import Lanes, load, load_run, movemask, splat, store_run, transpose, where
from nearkin.engine.kernels.simd.scalar import nonneg, popcount
from nearkin.engine.kernels.terms import box_lower_bound, finish_sum, is_simple
from nearkin.engine.plan import HUGE, SLACK, TINY, WORD_BITS
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.split import BY_CELL
from nearkin.engine.search.state import SearchState

# These come from experiments.
_SCAN_SHARE = 2.0  # a subtree is scanned if it has under this many times the rows that each query has visited
_PASS_SHARE = 0.3  # and if under this share of those rows passed the scan's bound


@inlined
def search_packet(state: SearchState, size: int, prefiltered: bool, guess: float) -> bool:
    """Fill the top-k lists of a packet's first lanes. Tell whether the prefilter failed for most of them.

    A `guess` at the k-th distance spares long lists the rows that they would take in and then drop.
    """
    active = start_packet(state, size, prefiltered, min(guess, state.request.radius))
    top, homes = _stack_home_paths(state, active, size)
    top, visited, unsure = _stack_homes(state, active, top, homes, prefiltered), 0, 0
    if prefiltered:
        top, visited, unsure = prefilter(state, active, top)
    while top:
        _search_tree(state, active, top, visited * popcount(active))
        active, guess = _fell_short(state, active) if guess < state.request.radius else 0, math.inf
        state.packet.stack[0, 0], state.packet.stack[0, 1], top = state.request.root, active, int(active != 0)
    return bool(4 * popcount(unsure) > 3 * size)


@step
def _fell_short(state: SearchState, active: int) -> int:
    """Return the lanes whose lists a guess has left unfilled, and start those anew."""
    packet, short = state.packet, 0
    for lane in range(WIDTH):
        if active >> lane & 1 and packet.best_count[lane] < state.request.k:
            packet.kth_distance[lane], packet.table_bound[lane] = state.request.radius, math.inf
            short |= 1 << lane
    reset_topk(state, short)
    return short


@inlined
def start_packet(state: SearchState, size: int, prefiltered: bool, radius: float) -> int:
    """Empty the top-k lists, and return those of the first lanes whose queries have anything to compare."""
    plan, request, packet = state.plan, state.request, state.packet
    store_run(packet.kth_distance, 0, radius)
    reset_topk(state, 0 if prefiltered else (1 << size) - 1)  # the prefilter fills them all
    transpose(request.queries, packet.members, packet.features, 0)
    if state.filter.active:
        load_conditions(state)
    observed = splat(0.0)
    for feature in range(len(plan.terms)):
        observed += where(load(packet.features, feature, 0) < math.inf, plan.terms[feature].weight, 0.0)
    store_run(packet.min_shared_weight, 0, observed * (request.min_overlap / SLACK))
    store_run(packet.table_bound, 0, math.inf)
    store_run(packet.squared_norm, 0, -1.0)
    return (movemask(observed > 0.0) if plan.averaged else -1) & ((1 << size) - 1)


@inlined
def _stack_shared_path(state: SearchState, active: int, size: int) -> tuple[int, int]:
    """Descend to the homes' lowest common ancestor, stacking the siblings on the path. Return it, and their number."""
    nodes, stack, homes = state.tree.nodes, state.packet.stack, state.packet.home
    at, top, first, last = nonneg(state.request.root), 0, int(homes[0]), int(homes[nonneg(size - 1)])
    while not rows_to_measure(state, at):  # mostly the last packet's path, so branch prediction works well
        left = nonneg(nodes[at].left)
        if last < nodes[left].stop:
            at, stack[top, 0] = left, left + 1
        elif first >= nodes[left].stop:
            at, stack[top, 0] = left + 1, left
        else:
            break
        stack[top, 1], top = active, nonneg(top + 1)
    return at, top


@inlined
def _stack_home_paths(state: SearchState, active: int, size: int) -> tuple[int, int]:
    """Stack the siblings on the paths to the homes, level by level. Return their number, and that of the homes."""
    nodes, stack, paths, homes = state.tree.nodes, state.packet.stack, state.packet.paths, state.packet.homes
    at, top = _stack_shared_path(state, active, size)
    paths[0, 0], paths[0, 1] = at, active
    done, known, count = 0, int(active != 0), 0
    while done < known:
        at, inside = nonneg(paths[done % (2 * WIDTH), 0]), paths[done % (2 * WIDTH), 1]
        done += 1
        if rows_to_measure(state, at):
            homes[count, 0], homes[count, 1], count = at, inside, nonneg(count + 1)
            continue
        left = nonneg(nodes[at].left)
        low = inside & movemask(load_run(state.packet.home, 0) < nodes[left].stop)
        for child, lanes in (left, low), (left + 1, inside ^ low):  # branchless: written to both lists, kept in one
            paths[known % (2 * WIDTH), 0], paths[known % (2 * WIDTH), 1] = child, lanes
            stack[top, 0], stack[top, 1] = child, active
            known, top = known + (lanes != 0), nonneg(top + (lanes == 0))
    return top, count


@inlined
def _stack_homes(state: SearchState, active: int, top: int, count: int, together: bool) -> int:
    """Stack the homes. Unless all queries go together, each visits its own first, which gives it a `sum_bound`."""
    stack, homes = state.packet.stack, state.packet.homes
    for turn in range(1 if together else 2):
        for home in range(count):
            lanes = active if together else homes[home, 1] if turn else active ^ homes[home, 1]
            stack[top, 0], stack[top, 1], top = homes[home, 0], lanes, nonneg(top + (lanes != 0))
    return top


@inlined
def _search_tree(state: SearchState, active: int, top: int, visited: int) -> None:
    tree, stack = state.tree, state.packet.stack
    largest, passed = largest_scan(state), 0  # rows, over all queries
    words = len(state.bins.slices) // WORD_BITS  # which make a box dear and loose, and add nothing to a scan
    share = _SCAN_SHARE * (1 + words)
    while top and not state.request.abandoned[0] and visited <= state.request.budget:
        top = nonneg(top - 1)
        at = nonneg(stack[top, 0])
        node, lanes = tree.nodes[at], lanes_allowed_into(state, at, stack[top, 1])
        lanes = lanes and unpruned_lanes(state, at, lanes)
        size, rows = node.stop - node.start, rows_to_measure(state, at)
        scanned = size <= largest and size * popcount(active) <= share * visited and passed <= _PASS_SHARE * visited
        if not lanes:
            continue
        if rows:
            visited += rows * popcount(lanes)
            measure(state, lanes, tree.columns, tree.positions, node.start, (1 << rows) - 1)
        elif scanned and node.feature != BY_CELL:
            visited += size * popcount(lanes)
            passed += scan(state, lanes, node.start, node.stop) * is_simple(state.plan.p)  # with `pow`, it always pays
        else:
            low = lanes & _lanes_on_left(state, at)
            right_first = 2 * popcount(low) < popcount(lanes) and not math.isnan(node.pivot)
            stack[top, 0], stack[top + 1, 0] = node.left + (not right_first), node.left + right_first
            stack[top, 1] = stack[top + 1, 1] = lanes
            top += 2

    if top:
        state.request.abandoned[0] = True
    measure_waiting(state)


@inlined
def _lanes_on_left(state: SearchState, at: int) -> int:
    node, packet = state.tree.nodes[at], state.packet
    if node.feature == BY_CELL:
        return movemask(load_run(packet.home, 0) < state.tree.nodes[node.left].stop)
    return movemask(masked_bits(load(packet.features, node.feature, 0), node.mask, 0) <= node.pivot)


@inlined
def unpruned_lanes(state: SearchState, at: int, lanes: int) -> int:
    """Return those of the lanes for which a node may hold a better neighbour."""
    plan, tree, packet = state.plan, state.tree, state.packet
    worst = load_run(packet.kth_distance, 0)
    bound = box_lower_bound(plan, packet.features, tree.boxes[at], tree.has_missing[at], worst)
    lanes &= movemask(bound <= total_bound(plan, load_run(packet.sum_bound, 0)))
    if lanes and plan.averaged and plan.has_missing:
        lanes &= movemask(_most_shared_weight(state, at) >= load_run(packet.min_shared_weight, 0))

    # Rows that can at best tie are no use if they all come later. Tables of categories are full of those.
    later = movemask(load_run(packet.kth_position, 0) < tree.nodes[at].first) & lanes
    if later:
        nearest = splat(0.0)
        if state.request.exact_bounds:
            nearest = where((bound > TINY) & (bound < HUGE), finish_sum(plan, bound, splat(plan.weight)), 0.0)
        lanes &= ~(later & movemask(nearest >= worst))
    return lanes


@inlined
def _most_shared_weight(state: SearchState, at: int) -> Lanes:
    shared = splat(0.0)
    for feature in range(len(state.plan.terms)):
        weight = 0.0 if math.isnan(state.tree.boxes[at, feature, 0]) else state.plan.terms[feature].weight
        shared += where(load(state.packet.features, feature, 0) < math.inf, weight, 0.0)
    return shared
