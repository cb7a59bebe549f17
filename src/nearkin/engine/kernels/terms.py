"""The exact arithmetic of every distance, and its lower bounds in float64, for sixteen pairs of rows at a time.

Every distance that is returned comes through here, which is why matrices and searches agree to the last bit. Only the
float32 and int16 prefilters have formulas of their own, and those are bounds. The rows `a` and `b` are each one row of
features, or a table stored by column, of which the sixteen rows from `start` on are meant.
"""

import math

from nearkin.arrays import Flags, Floats
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.joint_diffs import after_joint, joint_diff, joint_weight, least_joint_diff, least_way_round
from nearkin.engine.kernels.power import power, power_lower_bound
from nearkin.engine.kernels.simd.bits import differing_bytes
from nearkin.engine.kernels.simd.f64 import Lanes, load, movemask, splat, sqrt, take, vabs, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.plan import ADDEND, ASYMMETRIC, BETWEEN, CYCLIC, HUGE, REACH, SCALED, SUMMED, TINY, Plan

Sums = tuple[Lanes, Lanes]

_STEP_TOLERANCE = 1 + 1e-9  # a diff of exactly the `reach` must not fall beyond it by rounding


@inlined
def feature_diff(plan: Plan, feature: int, x: Lanes, y: Lanes) -> Lanes:
    """Return the diff between values of one feature, or NaN where they can't be compared."""
    return _feature_diff(plan, feature, x, y, plan.all_scaled)


@inlined
def _feature_diff(plan: Plan, feature: int, x: Lanes, y: Lanes, all_scaled: bool) -> Lanes:
    term = plan.terms[feature]
    diff = vabs(x - y) * term.scale
    return vmin(term.cap, diff if all_scaled or term.form == SCALED else _reshaped(plan, feature, diff, x, y))


@step
def _reshaped(plan: Plan, feature: int, diff: Lanes, x: Lanes, y: Lanes) -> Lanes:
    term = plan.terms[feature]
    if term.form == ASYMMETRIC:
        return where(x + y > 0.0, diff, math.nan)
    if term.form == REACH:
        # 1 - f, arranged so that rounding never makes it fall as the diff grows.
        within = (term.extent + 2.0) / ((2.0 * term.extent + 2.0) / diff + term.extent)
        return where(diff > term.extent * _STEP_TOLERANCE, 1.0, within)
    if term.form == BETWEEN:
        last = term.extent - 1.0
        below_high = vmin(vmax(vmax(x, y) + (1.0 - 1e-9), 0.0), last)  # rounds up a code between two levels
        up_to_low = vmin(vmax(vmin(x, y) + 1.0, 0.0), last)
        between = take(plan.counts, below_high + term.offset) - take(plan.counts, up_to_low + term.offset)
        return where(diff > 0.0, (between + 1.0) * term.scale, diff)
    return diff


@inlined
def _row_diff(plan: Plan, feature: int, a: Floats, b: Floats, start: int, all_scaled: bool) -> Lanes:
    term = plan.terms[feature]
    diff = _feature_diff(plan, feature, load(a, feature, start), load(b, feature, start), all_scaled)
    if not all_scaled and term.form >= SUMMED:
        if term.form == ADDEND:
            return splat(0.0)
        for addend in range(feature + 1, feature + int(term.extent)):
            diff += vabs(load(a, addend, start) - load(b, addend, start))
    return diff


@inlined
def is_simple(p: float) -> bool:
    """Tell whether raising to p needs no `pow`."""
    return p == 1.0 or p == 2.0 or p == 0.5 or p == math.inf


@inlined
def _to_power(diff: Lanes, p: float, below: bool) -> Lanes:
    if not is_simple(p):
        return power_lower_bound(diff, p) if below else power(diff, p)
    return diff * diff if p == 2.0 else sqrt(diff) if p == 0.5 else diff


@inlined
def to_power(diff: Lanes, p: float) -> Lanes:
    """Return diff ** p. At p = inf the diff stays as it is."""
    return _to_power(diff, p, False)


@inlined
def scalar_to_power(x: float, p: float) -> float:
    """Return x ** p for a p that `is_simple`. At p = inf it stays as it is."""
    return x * x if p == 2.0 else math.sqrt(x) if p == 0.5 else x


@inlined
def combine(total: Lanes, term: Lanes, p: float) -> Lanes:
    """Take one more term into a total."""
    return vmax(total, term) if p == math.inf else total + term


@inlined
def _sum(
    plan: Plan, a: Floats, b: Floats, start: int, p: float, has_missing: bool, all_scaled: bool, below: bool
) -> Sums:
    total = splat(0.0)
    compared = splat(0.0 if has_missing else plan.weight)
    mismatches = 0 if has_missing or not is_simple(p) else nonneg(plan.mismatches)
    for feature in range(mismatches):  # the same terms as below, in half the time
        term, equal = plan.terms[feature], load(a, feature, start) == load(b, feature, start)
        total = combine(total, where(equal, 0.0, scalar_to_power(term.cap, p) * term.weight), p)
    for later in range(mismatches, plan.singles):
        feature = nonneg(later)
        term = plan.terms[feature]
        diff = _row_diff(plan, feature, a, b, start, all_scaled)
        if has_missing and p == 1.0:  # only a mean needs this
            compared += where(diff >= 0.0, term.weight, 0.0)
        if has_missing:
            diff = where(diff >= 0.0, diff, term.missing)
        total = combine(total, _to_power(diff, p, below) * term.weight, p)
    return total, compared


@inlined
def unweighted_sum(plan: Plan, a: Floats, b: Floats, start: int, p: float) -> Sums:
    """Add up the same terms as `_sum`, without the steps that change nothing in an unweighted plan."""
    total = splat(0.0)
    for feature in range(plan.mismatches):
        x, y = load(a, feature, start), load(b, feature, start)
        total += differing_bytes(x, y) if plan.packed else where(x == y, 0.0, 1.0)
    for later in range(plan.mismatches, len(plan.terms)):
        feature = nonneg(later)
        diff = (load(a, feature, start) - load(b, feature, start)) * plan.terms[feature].scale
        total += diff * diff if p == 2.0 else vmin(plan.terms[feature].cap, vabs(diff))
    return total, splat(plan.weight)


@step
def _any_sum(plan: Plan, a: Floats, b: Floats, start: int) -> Sums:
    return _sum(plan, a, b, start, plan.p, plan.has_missing, plan.all_scaled, False)


@inlined
def sum_lower_bound(plan: Plan, a: Floats, b: Floats, start: int) -> Lanes:
    """Return a little less than the terms add up to, quickly, for a plan that needs `pow`. For others, return 0."""
    if is_simple(plan.p) or not plan.all_scaled:  # ruling these out first leaves a loop without branches
        return splat(0.0)
    return _sum(plan, a, b, start, plan.p, plan.has_missing, True, True)[0]


@inlined
def add_terms(plan: Plan, a: Floats, b: Floats, start: int) -> Sums:
    """Return the combined terms, and at p = 1 the weight of those that were comparable."""
    total, compared = _add_singles(plan, a, b, start)
    if plan.singles < len(plan.terms):
        return add_joints(plan, a, b, start, (total, compared), False)
    return total, compared


@step
def add_joints(plan: Plan, a: Floats, b: Floats, start: int, sums: Sums, below: bool) -> Sums:
    """Take the joint terms into some sums. If `below`, a little less will do."""
    (total, compared), first = sums, nonneg(plan.singles)
    while first < len(plan.terms):
        diff, weight = joint_diff(plan, first, a, b, start, below), joint_weight(plan, first)
        if plan.has_missing:
            compared += where(diff >= 0.0, weight, 0.0)
            diff = where(diff >= 0.0, diff, plan.terms[first].missing)
        total, first = combine(total, to_power(diff, plan.p) * weight, plan.p), after_joint(plan, first)
    return total, compared


@inlined
def _add_singles(plan: Plan, a: Floats, b: Floats, start: int) -> Sums:
    # Constant options let the compiler specialise a branchless loop for each common plan.
    if plan.unweighted and not plan.has_missing:
        return unweighted_sum(plan, a, b, start, 1.0) if plan.p == 1.0 else unweighted_sum(plan, a, b, start, 2.0)
    if plan.all_scaled and plan.p == 1.0:
        if plan.has_missing:
            return _sum(plan, a, b, start, 1.0, True, True, False)
        return _sum(plan, a, b, start, 1.0, False, True, False)
    if plan.all_scaled and plan.p == 2.0:
        if plan.has_missing:
            return _sum(plan, a, b, start, 2.0, True, True, False)
        return _sum(plan, a, b, start, 2.0, False, True, False)
    return _any_sum(plan, a, b, start)


@inlined
def finish_sum(plan: Plan, total: Lanes, compared: Lanes) -> Lanes:
    """Turn combined terms into distances, trusting that they are in range."""
    if plan.averaged:
        return total / compared
    return total if plan.p == math.inf else to_power(total, 1.0 / plan.p)


@inlined
def exact_distances(plan: Plan, a: Floats, b: Floats, start: int, total: Lanes, compared: Lanes, wanted: int) -> Lanes:
    """Turn the results of `add_terms` into distances, right in the lanes whose bits are set in `wanted`."""
    result = finish_sum(plan, total, compared)
    if 1.0 < plan.p < math.inf:
        out_of_range = (total < TINY) | (total > HUGE)
        wanted &= movemask(out_of_range)
        if wanted and wanted & _differing(plan, a, b, start):  # equal rows are the usual cause, and are rightly at 0
            return where(out_of_range, _relative_norm(plan, a, b, start), result)
    return result


@step
def _differing(plan: Plan, a: Floats, b: Floats, start: int) -> int:
    largest = splat(0.0)
    for feature in range(len(plan.terms)):
        largest = vmax(vabs(load(a, feature, start) - load(b, feature, start)), largest)
    return movemask(largest > 0.0)


@step
def _relative_norm(plan: Plan, a: Floats, b: Floats, start: int) -> Lanes:
    """Take the norm relative to the largest diff, so that no power overflows."""
    largest, total = splat(0.0), splat(0.0)
    for summing in range(2):
        feature = 0
        while feature < len(plan.terms):
            term, single = plan.terms[feature], feature < plan.singles
            if single:
                diff = _row_diff(plan, feature, a, b, start, plan.all_scaled)
            else:
                diff = joint_diff(plan, feature, a, b, start, False)
            diff = where(diff >= 0.0, diff, term.missing)
            largest = vmax(diff, largest)
            if summing:
                total += to_power(diff / largest, plan.p) * joint_weight(plan, feature)
            feature = feature + 1 if single else after_joint(plan, feature)
    return where((largest > 0.0) & (largest < math.inf), largest * to_power(total, 1.0 / plan.p), largest)


@step
def shared_weight(plan: Plan, a: Floats, b: Floats, start: int) -> Lanes:
    """Return the weight of the features that both rows have."""
    shared = splat(0.0)
    for feature in range(len(plan.terms)):
        difference = load(a, feature, start) - load(b, feature, start)
        shared += where(vabs(difference) >= 0.0, plan.terms[feature].weight, 0.0)
    return shared


@inlined
def term_lower_bound(
    plan: Plan, feature: int, x: Lanes, low: Lanes, high: Lanes, or_missing: bool, worst: Lanes
) -> Lanes:
    """Return the least term between x and any value from low to high, or a missing one if `or_missing`.

    A mean over the comparable features is at most `worst` just if the mean over all is, with `worst` put in for
    the skipped ones. So that is what a missing value costs in an averaged plan, whose bounds then need no denominator.
    """
    term = plan.terms[feature]
    if term.form == CYCLIC:
        diff = vmin(term.cap, least_way_round(x, low, high, term.parameter) * term.scale)
    else:
        diff = feature_diff(plan, feature, x, vmin(vmax(x, low), high))
    return to_power(_or_missing(plan, feature, diff, or_missing, worst), plan.p) * term.weight


@inlined
def _or_missing(plan: Plan, feature: int, diff: Lanes, or_missing: bool, worst: Lanes) -> Lanes:
    if plan.has_missing:
        missing = vmin(worst, 1.0) if plan.averaged else splat(plan.terms[feature].missing)
        diff = vmin(diff, missing) if or_missing else where(diff >= 0.0, diff, missing)
    return diff


@inlined
def _box_sum(
    plan: Plan, columns: Floats, box: Floats, has_missing: Flags, worst: Lanes, p: float, all_scaled: bool
) -> Lanes:
    bound = splat(0.0)
    for feature in range(plan.singles):
        x, low, high = load(columns, feature, 0), splat(box[feature, 0]), splat(box[feature, 1])
        diff = _feature_diff(plan, feature, x, vmin(vmax(x, low), high), all_scaled)
        diff = _or_missing(plan, feature, diff, has_missing[feature], worst)
        bound = combine(bound, _to_power(diff, p, True) * plan.terms[feature].weight, p)
    return add_joint_bounds(plan, columns, box, has_missing, worst, bound) if plan.singles < len(plan.terms) else bound


@step
def add_joint_bounds(plan: Plan, columns: Floats, box: Floats, has_missing: Flags, worst: Lanes, bound: Lanes) -> Lanes:
    """Take into a bound the least joint terms between sixteen rows and any row in a box."""
    first = nonneg(plan.singles)
    while first < len(plan.terms):
        diff = _or_missing(plan, first, least_joint_diff(plan, first, columns, box), has_missing[first], worst)
        bound = combine(bound, _to_power(diff, plan.p, True) * joint_weight(plan, first), plan.p)
        first = after_joint(plan, first)
    return bound


@step
def box_lower_bound(plan: Plan, columns: Floats, box: Floats, has_missing: Flags, worst: Lanes) -> Lanes:
    """Return the least combined terms between sixteen rows and any row in a box."""
    if plan.all_scaled and plan.p == 1.0:
        return _box_sum(plan, columns, box, has_missing, worst, 1.0, True)
    if plan.all_scaled and plan.p == 2.0:
        return _box_sum(plan, columns, box, has_missing, worst, 2.0, True)
    return _box_sum(plan, columns, box, has_missing, worst, plan.p, plan.all_scaled)
