"""The arithmetic of every distance, for sixteen pairs of rows at a time.

Matrices, searches and bounds all come through here, which is why they agree to the last bit. The rows `a` and `b`
are each one row of cells, or cells by rows (see `by_column`), of which the sixteen from `start` on are meant.
"""

import math

from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import (
    Lanes,
    bits,
    differing_bytes,
    greater,
    lesser,
    load,
    magnitude,
    natural,
    splat,
    sqrt,
    take,
    where,
)
from nearkin.engine.plan import ADDEND, ASYMMETRIC, BETWEEN, REACH, SCALED, SUMMED, Flags, Floats, Plan
from nearkin.engine.power import below_power, power

Sums = tuple[Lanes, Lanes]

# Sums of powers are trusted between these; beyond them, terms may have overflowed or underflowed.
TINY, HUGE = 1e-200, 1e200
SLACK = 1 + 2.0**-30  # far more than rounding can move a sum, so that no limit is too tight
_STEP_TOLERANCE = 1 + 1e-9  # a gap of exactly the reach must not fall beyond it by rounding


@inlined
def cell_gap(plan: Plan, cell: int, x: Lanes, y: Lanes) -> Lanes:
    """Return the gap between values of one cell, or NaN where they can't be compared."""
    return _cell_gap(plan, cell, x, y, plan.plain)


@inlined
def _cell_gap(plan: Plan, cell: int, x: Lanes, y: Lanes, plain: bool) -> Lanes:
    term = plan.terms[cell]
    gap = magnitude(x - y) * term.scale
    return lesser(term.cap, gap if plain or term.form == SCALED else _reshaped(plan, cell, gap, x, y))


@step
def _reshaped(plan: Plan, cell: int, gap: Lanes, x: Lanes, y: Lanes) -> Lanes:
    term = plan.terms[cell]
    if term.form == ASYMMETRIC:
        return where(x + y > 0.0, gap, math.nan)
    if term.form == REACH:
        # 1 - f, arranged so that rounding never makes it fall as the gap grows.
        within = (term.extent + 2.0) / ((2.0 * term.extent + 2.0) / gap + term.extent)
        return where(gap > term.extent * _STEP_TOLERANCE, 1.0, within)
    if term.form == BETWEEN:
        last = term.extent - 1.0
        below_high = lesser(greater(greater(x, y) + (1.0 - 1e-9), 0.0), last)  # rounds up a code between two levels
        up_to_low = lesser(greater(lesser(x, y) + 1.0, 0.0), last)
        between = take(plan.counts, below_high + term.offset) - take(plan.counts, up_to_low + term.offset)
        return where(gap > 0.0, (between + 1.0) * term.scale, gap)
    return gap


@inlined
def _gap(plan: Plan, cell: int, a: Floats, b: Floats, start: int, plain: bool) -> Lanes:
    term = plan.terms[cell]
    gap = _cell_gap(plan, cell, load(a, cell, start), load(b, cell, start), plain)
    if not plain and term.form >= SUMMED:
        if term.form == ADDEND:
            return splat(0.0)
        for addend in range(cell + 1, cell + int(term.extent)):
            gap += magnitude(load(a, addend, start) - load(b, addend, start))
    return gap


@inlined
def is_simple(p: float) -> bool:
    """Tell whether raising to p needs no `pow`."""
    return p == 1.0 or p == 2.0 or p == 0.5 or p == math.inf


@inlined
def _raised(gap: Lanes, p: float, below: bool) -> Lanes:
    if not is_simple(p):
        return below_power(gap, p) if below else power(gap, p)
    return gap * gap if p == 2.0 else sqrt(gap) if p == 0.5 else gap


@inlined
def raised(gap: Lanes, p: float) -> Lanes:
    """Return gap ** p. At p = inf the gap stays as it is."""
    return _raised(gap, p, False)


@inlined
def raised_number(x: float, p: float) -> float:
    """Return x ** p for a p that `is_simple`. At p = inf it stays as it is."""
    return x * x if p == 2.0 else math.sqrt(x) if p == 0.5 else x


@inlined
def combined(total: Lanes, term: Lanes, p: float) -> Lanes:
    """Take one more term into a total."""
    return greater(total, term) if p == math.inf else total + term


@inlined
def _sum(plan: Plan, a: Floats, b: Floats, start: int, p: float, gappy: bool, plain: bool, below: bool) -> Sums:
    total = splat(0.0)
    compared = splat(0.0 if gappy else plan.weight)
    mismatches = 0 if gappy or not is_simple(p) else natural(plan.mismatches)
    for cell in range(mismatches):  # the same terms as below, in half the time
        term, equal = plan.terms[cell], load(a, cell, start) == load(b, cell, start)
        total = combined(total, where(equal, 0.0, raised_number(term.cap, p) * term.weight), p)
    for later in range(mismatches, len(plan.terms)):
        cell = natural(later)
        term = plan.terms[cell]
        gap = _gap(plan, cell, a, b, start, plain)
        if gappy and p == 1.0:  # only a mean needs this
            compared += where(gap >= 0.0, term.weight, 0.0)
        if gappy:
            gap = where(gap >= 0.0, gap, term.missing)
        total = combined(total, _raised(gap, p, below) * term.weight, p)
    return total, compared


@inlined
def bare_sum(plan: Plan, a: Floats, b: Floats, start: int, p: float) -> Sums:
    """Add up the same terms as `_sum`, without the steps that change nothing in a bare plan."""
    total = splat(0.0)
    for cell in range(plan.mismatches):
        x, y = load(a, cell, start), load(b, cell, start)
        total += differing_bytes(x, y) if plan.packed else where(x == y, 0.0, 1.0)
    for later in range(plan.mismatches, len(plan.terms)):
        cell = natural(later)
        gap = (load(a, cell, start) - load(b, cell, start)) * plan.terms[cell].scale
        total += gap * gap if p == 2.0 else lesser(plan.terms[cell].cap, magnitude(gap))
    return total, splat(plan.weight)


@step
def _any_sum(plan: Plan, a: Floats, b: Floats, start: int) -> Sums:
    return _sum(plan, a, b, start, plan.p, plan.gappy, plan.plain, False)


@inlined
def sum_from_below(plan: Plan, a: Floats, b: Floats, start: int) -> Lanes:
    """Return a little less than the terms add up to, quickly, for a plan that needs `pow`. For others, return 0."""
    if is_simple(plan.p) or not plan.plain:  # ruling these out first leaves a loop without branches
        return splat(0.0)
    return _sum(plan, a, b, start, plan.p, plan.gappy, True, True)[0]


@inlined
def add_terms(plan: Plan, a: Floats, b: Floats, start: int) -> Sums:
    """Return the combined terms, and at p = 1 the weight of those that were comparable."""
    # With constants for its options, the compiler makes a loop without branches for each common plan.
    if plan.bare and not plan.gappy:
        return bare_sum(plan, a, b, start, 1.0) if plan.p == 1.0 else bare_sum(plan, a, b, start, 2.0)
    if plan.plain and plan.p == 1.0:
        if plan.gappy:
            return _sum(plan, a, b, start, 1.0, True, True, False)
        return _sum(plan, a, b, start, 1.0, False, True, False)
    if plan.plain and plan.p == 2.0:
        if plan.gappy:
            return _sum(plan, a, b, start, 2.0, True, True, False)
        return _sum(plan, a, b, start, 2.0, False, True, False)
    return _any_sum(plan, a, b, start)


@inlined
def finished(plan: Plan, total: Lanes, compared: Lanes) -> Lanes:
    """Turn combined terms into distances, trusting that they are in range."""
    if plan.averaged:
        return total / compared
    return total if plan.p == math.inf else raised(total, 1.0 / plan.p)


@inlined
def distances(plan: Plan, a: Floats, b: Floats, start: int, total: Lanes, compared: Lanes, wanted: int) -> Lanes:
    """Turn the results of `add_terms` into distances, right in the lanes whose bits are set in `wanted`."""
    result = finished(plan, total, compared)
    if 1.0 < plan.p < math.inf:
        out_of_range = (total < TINY) | (total > HUGE)
        wanted &= bits(out_of_range)
        if wanted and wanted & _differing(plan, a, b, start):  # equal rows are the usual cause, and are right at 0
            return where(out_of_range, _relative_norm(plan, a, b, start), result)
    return result


@step
def _differing(plan: Plan, a: Floats, b: Floats, start: int) -> int:
    largest = splat(0.0)
    for cell in range(len(plan.terms)):
        largest = greater(magnitude(load(a, cell, start) - load(b, cell, start)), largest)
    return bits(largest > 0.0)


@step
def _relative_norm(plan: Plan, a: Floats, b: Floats, start: int) -> Lanes:
    """Take the norm relative to the largest gap, which no power can overflow."""
    largest, total = splat(0.0), splat(0.0)
    for summing in range(2):
        for cell in range(len(plan.terms)):
            term = plan.terms[cell]
            gap = _gap(plan, cell, a, b, start, plan.plain)
            gap = where(gap >= 0.0, gap, term.missing)
            largest = greater(gap, largest)
            if summing:
                total += raised(gap / largest, plan.p) * term.weight
    return where((largest > 0.0) & (largest < math.inf), largest * raised(total, 1.0 / plan.p), largest)


@step
def shared_weight(plan: Plan, a: Floats, b: Floats, start: int) -> Lanes:
    """Return the weight of the cells that both rows have."""
    shared = splat(0.0)
    for cell in range(len(plan.terms)):
        difference = load(a, cell, start) - load(b, cell, start)
        shared += where(magnitude(difference) >= 0.0, plan.terms[cell].weight, 0.0)
    return shared


@inlined
def least_term(plan: Plan, cell: int, x: Lanes, low: Lanes, high: Lanes, or_missing: bool, worst: Lanes) -> Lanes:
    """Return the least term between x and any value from low to high, or a missing one if `or_missing`.

    A mean over the comparable cells is at most `worst` just if the mean over all cells is, with `worst` put in for
    the skipped ones. So that is what a gap costs in an averaged plan, whose bounds then need no denominator.
    """
    return raised(_least_gap(plan, cell, x, low, high, or_missing, worst, plan.plain), plan.p) * plan.terms[cell].weight


@inlined
def _least_gap(
    plan: Plan, cell: int, x: Lanes, low: Lanes, high: Lanes, or_missing: bool, worst: Lanes, plain: bool
) -> Lanes:
    gap = _cell_gap(plan, cell, x, lesser(greater(x, low), high), plain)
    if plan.gappy:
        missing = lesser(worst, 1.0) if plan.averaged else splat(plan.terms[cell].missing)
        gap = lesser(gap, missing) if or_missing else where(gap >= 0.0, gap, missing)
    return gap


@inlined
def _box_sum(plan: Plan, columns: Floats, box: Floats, gaps: Flags, worst: Lanes, p: float, plain: bool) -> Lanes:
    bound = splat(0.0)
    for cell in range(len(plan.terms)):
        low, high = splat(box[cell, 0]), splat(box[cell, 1])
        gap = _least_gap(plan, cell, load(columns, cell, 0), low, high, gaps[cell], worst, plain)
        bound = combined(bound, _raised(gap, p, True) * plan.terms[cell].weight, p)
    return bound


@step
def least_sum(plan: Plan, columns: Floats, box: Floats, gaps: Flags, worst: Lanes) -> Lanes:
    """Return the least combined terms between sixteen rows and any row in a box."""
    if plan.plain and plan.p == 1.0:
        return _box_sum(plan, columns, box, gaps, worst, 1.0, True)
    if plan.plain and plan.p == 2.0:
        return _box_sum(plan, columns, box, gaps, worst, 2.0, True)
    return _box_sum(plan, columns, box, gaps, worst, plan.p, plan.plain)
