"""Add up the terms between sixteen queries and a row or a box in float32, in a few instructions for each feature.

A float32 sum may fall short of the true one by any amount, which only costs time, but never exceeds the true one's
`threshold_of`. It leaves out what a query's own missing values add to all its sums alike, which would swamp their
differences in rounding. In an averaged plan it is the mean times the weight that the query has observed.

Joint terms have no float32 form. They are added in float64, and only for the rows that the other terms let pass.
"""

import math

from nearkin.arrays import Float32s2D, Floats
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.search.prefilter32.tree import coordinates
from nearkin.engine.kernels.simd.f32 import Lanes32, load32, load_row32, splat32, store_row32, to_float32
from nearkin.engine.kernels.simd.f64 import Lanes, load, movemask, splat, sqrt, vabs, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import lowest_bit, nonneg, popcount
from nearkin.engine.kernels.terms import add_joint_bounds, add_joints, combine
from nearkin.engine.plan import SLACK, Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.candidates import Queries32
from nearkin.engine.search.state import SearchState
from nearkin.engine.search.tree import LEAF_SIZE, Tree
from nearkin.engine.search.tree32 import TAG_BITS, Tree32

Pair = tuple[Lanes32, Lanes32]
Options = tuple[float, bool, bool]  # p, and whether there may be a `bend` or a missing value
Visit = tuple[int, int, int, Lanes32]  # a node, bit masks of the rows to try and the lanes that need it, the threshold

_MARGIN = 2.0 ** (TAG_BITS - 23)  # as much as a tag changes a sum, and far more than adding up does
_FEW_LANES = 5  # for more, testing a leaf lane by lane saves nothing
_FARTHEST = 1e30  # larger joint terms would overflow
_NEGLIGIBLE = 1e-20  # smaller sums may have underflowed


@inlined
def load_queries32(plan: Plan, tree32: Tree32, queries32: Queries32, features: Floats, needed: Lanes) -> Lanes:
    """Convert sixteen queries, given by column. Return what their float32 sums leave out."""
    observed, error, left_out = splat32(0.0), splat32(0.0), splat(0.0)
    for feature in range(plan.singles):
        store_row32(queries32.points, feature, coordinates(tree32, feature, load(features, feature, 0)))
        axis, size = tree32.axes[feature], vabs(load_row32(queries32.points, feature))
        present = size <= math.inf
        cap, weight = where(present, axis.cap, 0.0), where(present, axis.weight, 0.0)
        if plan.p == math.inf:
            cap = where(present, cap, axis.missing)
        else:
            left_out += where(load(features, feature, 0) < math.inf, 0.0, axis.missing)
        store_row32(queries32.caps, 2 * feature, cap)
        store_row32(queries32.caps, 2 * feature + 1, vmin(cap, axis.missing))
        store_row32(queries32.weights, feature, weight)
        observed += weight
        # A mean may be over this feature alone.
        stretch = plan.weight / axis.weight if plan.averaged and plan.has_missing else 1.0
        error += _to_power(where(present, size, 0.0) * axis.rounding, plan.p) * stretch
    for feature in range(plan.singles, len(features)):
        observed += to_float32(where(load(features, feature, 0) < math.inf, plan.terms[feature].weight, 0.0))
    store_row32(queries32.observed, 0, observed)
    store_row32(queries32.needed, 0, vmax(to_float32(needed) * (1 - _MARGIN), _NEGLIGIBLE))
    store_row32(queries32.error, 0, sqrt(error) if plan.p == 2.0 else error)
    store_row32(queries32.floor, 0, to_float32(left_out * (SLACK**4 - 1) + _NEGLIGIBLE))
    return left_out


@inlined
def threshold_of(plan: Plan, queries32: Queries32, total: Lanes32, times: float) -> Lanes32:
    """Return the most that a float32 sum can be, given the true one, allowing for its errors some times over."""
    total = total * (1 + times * _MARGIN) + load_row32(queries32.floor, 0) * times
    error = load_row32(queries32.error, 0) * times
    return _to_power(sqrt(vmax(total, 0.0)) + error, 2.0) if plan.p == 2.0 else total + error


@inlined
def threshold_of_bounds(plan: Plan, queries32: Queries32, sum_bounds: Lanes) -> Lanes32:
    """Return the most that a float32 sum can be, given each query's `sum_bound` less what is left out."""
    weight = load_row32(queries32.observed, 0) if plan.averaged else splat32(1.0)
    return threshold_of(plan, queries32, to_float32(sum_bounds) * weight, 1.0)


@inlined
def _to_power(diff: Lanes32, p: float) -> Lanes32:
    return diff * diff if p == 2.0 else sqrt(vabs(diff)) if p == 0.5 else vabs(diff)


@inlined
def _term(tree32: Tree32, feature: int, diff: Lanes32, cap: Lanes32, options: Options) -> Lanes32:
    p, bent, _ = options
    term, bend = _to_power(diff, p), tree32.axes[feature].bend
    return vmin(term / (term * bend + 1.0) if bent and bend else term, cap)  # a NaN gives the cap


@inlined
def _with_box(
    tree: Tree, tree32: Tree32, queries32: Queries32, at: int, feature: int, total: Lanes32, options: Options
) -> Lanes32:
    p, _, has_missing = options
    x, low, high = load_row32(queries32.points, feature), tree32.boxes[at, feature, 0], tree32.boxes[at, feature, 1]
    cap = load_row32(queries32.caps, 2 * feature + (has_missing & tree.has_missing[at, feature]))
    return combine(total, _term(tree32, feature, x - vmin(vmax(x, low), high), cap, options), p)


@inlined
def _with_row(tree32: Tree32, queries32: Queries32, row: int, feature: int, sums: Pair, options: Options) -> Pair:
    (total, shared), (p, _, has_missing), y = sums, options, splat32(tree32.columns[feature, row])
    term = _term(
        tree32, feature, load_row32(queries32.points, feature) - y, load_row32(queries32.caps, 2 * feature), options
    )
    if has_missing:
        term = where(y <= math.inf, term, load_row32(queries32.caps, 2 * feature + 1))
        shared += where(y <= math.inf, load_row32(queries32.weights, feature), 0.0)
    return combine(total, term, p), shared


@step
def box_bounds32(state: SearchState, a: int, b: int) -> Pair:
    """Return the least float32 sums for any row of each of two nodes."""
    to_a, to_b = _single_bounds(state.plan, state.tree, state.tree32, state.candidates.queries32, a, b)
    if state.plan.singles < len(state.plan.terms):
        return to_a + _joint_bound(state, a), to_b + _joint_bound(state, b)
    return to_a, to_b


@inlined
def _joint_bound(state: SearchState, at: int) -> Lanes32:
    box, has_missing = state.tree.boxes[nonneg(at)], state.tree.has_missing[nonneg(at)]
    bound = add_joint_bounds(state.plan, state.packet.features, box, has_missing, splat(0.0), splat(0.0))
    return to_float32(vmin(bound, _FARTHEST))


@inlined
def _single_bounds(plan: Plan, tree: Tree, tree32: Tree32, queries32: Queries32, a: int, b: int) -> Pair:
    # Constant options let the compiler specialise a branchless loop for each common plan.
    if plan.all_scaled and plan.p == 1.0:
        return _add_boxes(tree, tree32, queries32, nonneg(a), nonneg(b), (1.0, False, True))
    if plan.all_scaled and plan.p == 2.0:
        return _add_boxes(tree, tree32, queries32, nonneg(a), nonneg(b), (2.0, False, True))
    return _add_boxes(tree, tree32, queries32, nonneg(a), nonneg(b), (plan.p, True, True))


@inlined
def _add_boxes(tree: Tree, tree32: Tree32, queries32: Queries32, a: int, b: int, options: Options) -> Pair:
    to_a = to_b = splat32(0.0)
    for feature in range(len(tree32.axes)):
        to_a = _with_box(tree, tree32, queries32, a, feature, to_a, options)
        to_b = _with_box(tree, tree32, queries32, b, feature, to_b, options)
    return to_a, to_b


@inlined
def row_sums32(state: SearchState, visit: Visit) -> int:
    """Write to `sums` those of a visit's rows that may be within the threshold, and return a bit for each."""
    if state.plan.singles == len(state.plan.terms):
        return _single_sums(state, visit, splat32(0.0))
    return _sums_with_joints(state, visit)


@step
def _sums_with_joints(state: SearchState, visit: Visit) -> int:
    (at, rows, lanes, threshold), plan, tree, candidates = visit, state.plan, state.tree, state.candidates
    least = _joint_bound(state, at)
    rest, kept = _single_sums(state, visit, least), 0
    for slot in range(popcount(rest)):
        row, rest = lowest_bit(rest), rest & (rest - 1)
        total = load_row32(candidates.sums, slot)
        if movemask(total + least <= threshold) & lanes:
            own = tree.rows[tree.positions[tree.nodes[at].start + row]]
            joint, shared = add_joints(plan, state.packet.features, own, 0, (splat(0.0), splat(0.0)), True)
            total += to_float32(vmin(joint, _FARTHEST))
            if plan.averaged and plan.has_missing:
                shared = load_row32(candidates.sums, LEAF_SIZE + slot) + to_float32(shared)
                total = _rescaled(candidates.queries32, (total, shared))
            store_row32(candidates.sums, popcount(kept), total)
            kept |= 1 << row
    return kept & rows


@step
def _single_sums(state: SearchState, visit: Visit, later: Lanes32) -> int:
    """Add up the terms that aren't joint. At least `later` will be added to each sum."""
    plan, tree, tree32 = state.plan, state.tree, state.tree32
    queries32, out = state.candidates.queries32, state.candidates.sums
    if plan.all_scaled and plan.p == 1.0 and plan.has_missing:
        return _add_rows(plan, tree, tree32, queries32, visit, later, out, (1.0, False, True))
    if plan.all_scaled and plan.p == 1.0:
        return _add_rows(plan, tree, tree32, queries32, visit, later, out, (1.0, False, False))
    if plan.all_scaled and plan.p == 2.0 and not plan.has_missing:
        return _add_rows(plan, tree, tree32, queries32, visit, later, out, (2.0, False, False))
    return _add_rows(plan, tree, tree32, queries32, visit, later, out, (plan.p, True, plan.has_missing))


@inlined
def _add_rows(
    plan: Plan,
    tree: Tree,
    tree32: Tree32,
    queries32: Queries32,
    visit: Visit,
    later: Lanes32,
    out: Float32s2D,
    options: Options,
) -> int:
    (at, rows, lanes, threshold), (_, _, has_missing) = visit, options
    singles = (2 << plan.singles - 1) - 1 if plan.singles else 0  # in two steps, as a shift by 64 is undefined
    start, varying = nonneg(tree.nodes[at].start), tree.nodes[at].varying & singles
    total = shared = splat32(0.0)
    features = ~varying & singles
    while features:  # these are the same in all rows
        feature, features = lowest_bit(features), features & (features - 1)
        total = _with_box(tree, tree32, queries32, at, feature, total, options)
        shared += load_row32(queries32.weights, feature) * (0.0 if tree.has_missing[at, feature] else 1.0)
    if not has_missing and popcount(lanes) <= _FEW_LANES:
        store_row32(out, 0, total + later)
        store_row32(out, 1, threshold)
        rows &= _unpruned_rows(tree32, queries32, start, varying, lanes, out, options)

    rest = rows
    for slot in range(0, popcount(rows), 4):
        first, rest = _next_row(start, rest)
        second, rest = _next_row(start, rest)
        third, rest = _next_row(start, rest)
        fourth, rest = _next_row(start, rest)
        a = b = c = d = total, shared
        features = varying
        while features:
            feature, features = lowest_bit(features), features & (features - 1)
            a = _with_row(tree32, queries32, first, feature, a, options)
            b = _with_row(tree32, queries32, second, feature, b, options)
            c = _with_row(tree32, queries32, third, feature, c, options)
            d = _with_row(tree32, queries32, fourth, feature, d, options)
        for offset, sums in enumerate((a, b, c, d)):
            store_row32(out, slot + offset, sums[0])
            if has_missing and plan.averaged and plan.singles < len(plan.terms):
                store_row32(out, LEAF_SIZE + slot + offset, sums[1])
            elif has_missing and plan.averaged:
                store_row32(out, slot + offset, _rescaled(queries32, sums))
    return rows


@inlined
def _next_row(start: int, rows: int) -> tuple[int, int]:
    return nonneg(start + lowest_bit(rows | 1 << LEAF_SIZE - 1)), rows & (rows - 1)


@inlined
def _unpruned_rows(
    tree32: Tree32, queries32: Queries32, start: int, varying: int, lanes: int, known: Float32s2D, options: Options
) -> int:
    """Test a leaf for one query at a time, with the rows in the lanes. `known` has partial sums and thresholds."""
    (p, _, _), rows = options, 0
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        low = high = splat32(known[0, lane])
        features = varying
        while features:
            feature, features = lowest_bit(features), features & (features - 1)
            x, cap = splat32(queries32.points[feature, lane]), splat32(queries32.caps[2 * feature, lane])
            low = combine(low, _term(tree32, feature, x - load32(tree32.columns, feature, start), cap, options), p)
            high = combine(
                high, _term(tree32, feature, x - load32(tree32.columns, feature, start + WIDTH), cap, options), p
            )
        rows |= movemask(low <= known[1, lane]) | movemask(high <= known[1, lane]) << WIDTH
    return rows


@inlined
def _rescaled(queries32: Queries32, sums: Pair) -> Lanes32:
    """Scale a sum up to the weight that the query has observed, or return infinity if the row shares too little."""
    total, shared = sums
    return where(
        load_row32(queries32.needed, 0) <= shared, total * load_row32(queries32.observed, 0) / shared, math.inf
    )
