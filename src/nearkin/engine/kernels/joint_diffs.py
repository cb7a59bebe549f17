"""The diffs of the joint terms, and their least values over a box. `terms.py` says how `a` and `b` are given."""

import math

from nearkin.arrays import Floats
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.power import polynomial
from nearkin.engine.kernels.simd.bits import common_bits
from nearkin.engine.kernels.simd.f64 import Lanes, load, splat, sqrt, vabs, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import bits_of, nonneg, popcount
from nearkin.engine.plan import ARC, CYCLIC, INTERVAL, JACCARD, WORD_BITS, Plan

MEMBERS = (1 << WORD_BITS) - 1  # the bits of a word that stand for members

# Taylor coefficients, highest first: asin(s) / s in powers of s².
_ARCSINE = tuple(math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(17, -1, -1))


@inlined
def joint_weight(plan: Plan, first: int) -> float:
    """Return the whole weight of the term that starts at a feature."""
    weight: float = plan.terms[first].weight
    return 2 * weight if plan.terms[first].form >= ARC else weight


@inlined
def after_joint(plan: Plan, first: int) -> int:
    """Return the feature after those of a joint term."""
    return nonneg(first + int(plan.terms[first].extent))


@inlined
def joint_diff(plan: Plan, first: int, a: Floats, b: Floats, start: int, below: bool) -> Lanes:
    """Return the diff of a joint term, or NaN where it is missing. If `below`, a little less will do."""
    term, x, y = plan.terms[first], load(a, first, start), load(b, first, start)
    if term.form == CYCLIC:
        diff = vmin(term.parameter - vabs(x - y), vabs(x - y)) * term.scale
    elif term.form == INTERVAL:
        x_end, y_end = load(a, first + 1, start), load(b, first + 1, start)
        ends, gap = vabs(x - y) + vabs(x_end - y_end), vmax(vmax(x, y) - vmin(x_end, y_end), 0.0)
        diff = (ends + (ends - (gap + gap)) * (1.0 - 2.0 * term.parameter)) * term.scale
    elif term.form == ARC:
        chord, supplement = splat(0.0), splat(0.0)  # the squared chords to the other point and to its antipode
        for feature in range(first, first + 3):
            x, y = load(a, feature, start), load(b, feature, start)
            chord, supplement = chord + (x - y) * (x - y), supplement + (x + y) * (x + y)
        diff = (_least_angle(chord) if below else _angle(chord, supplement)) * term.scale
    else:
        common = splat(0.0)
        for word in range(first + 1, after_joint(plan, first)):
            common += common_bits(load(a, word, start), load(b, word, start))
        diff = _set_diff(plan, first, common, x + y - common)
    return vmin(term.cap, diff)


@inlined
def _set_diff(plan: Plan, first: int, common: Lanes, union: Lanes) -> Lanes:
    term = plan.terms[first]
    return (union - common) / vmax(1.0, union) if term.form == JACCARD else (union - common) * term.parameter


@step
def _angle(chord: Lanes, supplement: Lanes) -> Lanes:
    """Work from the shorter chord, as the longer one hardly changes with the angle."""
    square = vmin(supplement, chord) / (8.0 + 4.0 * sqrt(vmax(supplement, chord)))  # of the sine of a quarter
    angle = 4.0 * sqrt(square) * polynomial(_ARCSINE, square)
    return where(chord > supplement, math.pi - angle, angle)


@inlined
def _least_angle(chord: Lanes) -> Lanes:
    """Return the start of the angle's series, given the squared chord."""
    return sqrt(chord) * (1.0 + chord * (1 / 24 + chord * (3 / 640)))


@inlined
def _outside(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return vabs(x - vmin(vmax(x, low), high))


@inlined
def least_way_round(x: Lanes, low: Lanes, high: Lanes, period: float) -> Lanes:
    """Return the shortest way round a circle from x to any value from low to high."""
    return vmin(period - vmax(vabs(x - low), vabs(x - high)), _outside(x, low, high))


@inlined
def least_joint_diff(plan: Plan, first: int, columns: Floats, box: Floats) -> Lanes:
    """Return the least diff between sixteen rows and any row in a box, or NaN if either has no value."""
    term, x, low, high = plan.terms[first], load(columns, first, 0), splat(box[first, 0]), splat(box[first, 1])
    if term.form == CYCLIC:
        diff = least_way_round(x, low, high, term.parameter) * term.scale
    elif term.form >= ARC:
        total = splat(0.0)
        for feature in range(first, after_joint(plan, first)):
            outside = _outside(load(columns, feature, 0), splat(box[feature, 0]), splat(box[feature, 1]))
            total += outside * outside if term.form == ARC else outside
        diff = (_least_angle(total) if term.form == ARC else total) * term.scale
    else:
        common, others = splat(0.0), splat(0.0)  # the most members in common, and the fewest others that a row has
        for word in range(first + 1, after_joint(plan, first)):
            own, in_all = load(columns, word, 0), bits_of(box[word, 0]) & MEMBERS
            common += common_bits(own, box[word, 1])
            if in_all:
                others += popcount(in_all) - common_bits(own, box[word, 0])
        common = vmin(common, high)
        diff = _set_diff(plan, first, common, x + vmax(others, low - common))
    return vmin(term.cap, diff)
