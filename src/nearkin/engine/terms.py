"""The arithmetic of every distance, for sixteen pairs of rows at a time.

Matrices, searches and bounds all come through here, which is why they agree to the last bit. The rows `a` and `b`
are each one row of cells, or cells by rows (see `by_column`), of which the sixteen from `start` on are meant.
"""

import math

from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import Lanes, bits, greater, lesser, load, magnitude, splat, sqrt, take, where
from nearkin.engine.plan import ADDEND, ASYMMETRIC, BETWEEN, REACH, SCALED, SUMMED, Floats, Plan
from nearkin.engine.power import power

# Sums of powers are trusted between these; beyond them, terms may have overflowed or underflowed.
TINY, HUGE = 1e-200, 1e200
_STEP_TOLERANCE = 1 + 1e-9  # a gap of exactly the reach must not fall beyond it by rounding


@inlined
def cell_gap(plan: Plan, cell: int, x: Lanes, y: Lanes) -> Lanes:
    """Return the gap between values of one cell, or NaN where they can't be compared."""
    term = plan.terms[cell]
    gap = magnitude(x - y) * term.scale
    if term.form != SCALED:
        if term.form == ASYMMETRIC:
            gap = where(x + y > 0.0, gap, math.nan)
        elif term.form == REACH:
            # 1 - f, arranged so that rounding never makes it fall as the gap grows.
            within = (term.extent + 2.0) / ((2.0 * term.extent + 2.0) / gap + term.extent)
            gap = where(gap > term.extent * _STEP_TOLERANCE, 1.0, within)
        elif term.form == BETWEEN:
            gap = where(gap > 0.0, _rows_between(plan.counts, term.offset, term.extent, x, y) * term.scale, gap)
    return lesser(term.cap, gap)


@step
def _rows_between(counts: Floats, offset: int, length: float, x: Lanes, y: Lanes) -> Lanes:
    """Return one more than the number of fitted rows strictly between two level codes."""
    last = length - 1.0
    below_high = lesser(greater(greater(x, y) + (1.0 - 1e-9), 0.0), last)  # rounds up a code between two levels
    up_to_low = lesser(greater(lesser(x, y) + 1.0, 0.0), last)
    return take(counts, below_high + offset) - take(counts, up_to_low + offset) + 1.0


@inlined
def _gap(plan: Plan, cell: int, a: Floats, b: Floats, start: int) -> Lanes:
    term = plan.terms[cell]
    gap = cell_gap(plan, cell, load(a, cell, start), load(b, cell, start))
    if term.form >= SUMMED:
        if term.form == ADDEND:
            return splat(0.0)
        for addend in range(cell + 1, cell + int(term.extent)):
            gap += magnitude(load(a, addend, start) - load(b, addend, start))
    return gap


@inlined
def raised(gap: Lanes, p: float) -> Lanes:
    """Return gap ** p. At p = inf the gap stays as it is."""
    if p == 1.0 or p == math.inf:
        return gap
    if p == 2.0:
        return gap * gap
    return sqrt(gap) if p == 0.5 else power(gap, p)


@inlined
def combined(total: Lanes, term: Lanes, p: float) -> Lanes:
    """Take one more term into a total."""
    return greater(total, term) if p == math.inf else total + term


@inlined
def add_terms(plan: Plan, a: Floats, b: Floats, start: int) -> tuple[Lanes, Lanes]:
    """Return the combined terms, and the weight of those that were comparable."""
    total = splat(0.0)
    compared = splat(0.0 if plan.gappy else plan.weight)
    for cell in range(len(plan.terms)):
        term = plan.terms[cell]
        gap = _gap(plan, cell, a, b, start)
        if plan.gappy:
            compared += where(gap >= 0.0, term.weight, 0.0)
            gap = where(gap >= 0.0, gap, term.missing)
        total = combined(total, raised(gap, plan.p) * term.weight, plan.p)
    return total, compared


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
        if bits(out_of_range) & wanted:
            return where(out_of_range, _relative_norm(plan, a, b, start), result)
    return result


@step
def _relative_norm(plan: Plan, a: Floats, b: Floats, start: int) -> Lanes:
    """Take the norm relative to the largest gap, which no power can overflow."""
    largest, total = splat(0.0), splat(0.0)
    for summing in range(2):
        for cell in range(len(plan.terms)):
            term = plan.terms[cell]
            gap = _gap(plan, cell, a, b, start)
            gap = where(gap >= 0.0, gap, term.missing)
            largest = greater(gap, largest)
            if summing:
                total += raised(gap / largest, plan.p) * term.weight
        if not bits(largest > 0.0):
            break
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
    term = plan.terms[cell]
    gap = cell_gap(plan, cell, x, lesser(greater(x, low), high))
    if plan.gappy:
        missing = lesser(worst, 1.0) if plan.averaged else splat(term.missing)
        gap = lesser(gap, missing) if or_missing else where(gap >= 0.0, gap, missing)
    return raised(gap, plan.p) * term.weight
