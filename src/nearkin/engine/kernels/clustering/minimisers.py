"""The value of a feature that minimises its term over a cluster, given the cluster's sorted values and their masses."""

import math

from nearkin.arrays import Floats
from nearkin.engine.clustering.centres import CONVEX, MEDIAN, MODE, SEARCH
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.simd.f64 import Lanes, load, reduce_add, splat, vabs, where
from nearkin.engine.kernels.terms import feature_diff, to_power
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH

_CANDIDATES = 256
_TIE = 1 - 1e-13  # costs that are equal but for the order of their sums


@step
def minimiser(plan: Plan, feature: int, rule: int, sample: Floats, count: int, current: float) -> float:
    """Return the best value. `sample` has a row of values and one of masses, with room for a vector after `count`."""
    for at in range(count, count + WIDTH):
        sample[0, at], sample[1, at] = sample[0, count - 1], 0.0
    if rule == MODE:
        return _mode(sample, count)
    if rule == CONVEX:
        return _convex_minimum(sample, count, plan.p)
    if rule == SEARCH:
        return _best_candidate(plan, feature, sample, count, current)
    return _median(sample, count, rule == MEDIAN)


@inlined
def _mass(sample: Floats, count: int) -> float:
    total = splat(0.0)
    for start in range(0, count, WIDTH):
        total += load(sample, 1, start)
    return reduce_add(total)


@step
def _mode(sample: Floats, count: int) -> float:
    best = 0
    for at in range(count):
        if sample[1, at] > sample[1, best]:
            best = at
    return sample[0, best]


@step
def _median(sample: Floats, count: int, halfway: bool) -> float:
    half, at, below = _mass(sample, count) / 2, 0, sample[1, 0]
    while below < half:
        at += 1
        below += sample[1, at]
    return (sample[0, at] + sample[0, at + 1]) / 2 if halfway and below == half else sample[0, at]


@step
def _slope(sample: Floats, count: int, p: float, centre: float) -> float:
    """Return the derivative of the cost at a centre, relative to the largest difference so that no power overflows."""
    unit = 1 / max(centre - sample[0, 0], sample[0, count - 1] - centre)
    total: Lanes = splat(0.0)
    for start in range(0, count, WIDTH):
        diff = (centre - load(sample, 0, start)) * unit
        pull = to_power(vabs(diff), p - 1) * load(sample, 1, start)
        total += where(diff < 0.0, 0.0 - pull, pull)
    return reduce_add(total)


@step
def _convex_minimum(sample: Floats, count: int, p: float) -> float:
    """Find where the slope is 0, by Ridders' method: it at least halves the bracket, and usually does far better."""
    low, high = sample[0, 0], sample[0, count - 1]
    if low == high:
        return low
    falling, rising = _slope(sample, count, p, low), _slope(sample, count, p, high)
    for _ in range(64):
        centre = (low + high) / 2
        for attempt in range(2):
            if not low < centre < high:
                return min(max(centre, low), high)
            slope = _slope(sample, count, p, centre)
            if slope == 0:
                return centre
            guess = centre if attempt else centre - (centre - low) * slope / math.sqrt(slope**2 - falling * rising)
            if slope < 0:
                low, falling = centre, slope
            else:
                high, rising = centre, slope
            centre = guess
    return centre


@step
def _cost(plan: Plan, feature: int, sample: Floats, count: int, centre: float) -> float:
    total = splat(0.0)
    for start in range(0, count, WIDTH):
        total += to_power(feature_diff(plan, feature, load(sample, 0, start), splat(centre)), plan.p) * load(
            sample, 1, start
        )
    return reduce_add(total)


@step
def _best_candidate(plan: Plan, feature: int, sample: Floats, count: int, current: float) -> float:
    """Try each value, the lowest winning a tie. Of many values, try evenly spaced quantiles and the current centre."""
    best, least = current, math.inf
    spacing = _mass(sample, count) / _CANDIDATES
    below, quantile = 0.0, spacing / 2
    for at in range(count):
        below += sample[1, at]
        if count <= _CANDIDATES or below >= quantile:
            quantile = (math.floor(below / spacing + 0.5) + 0.5) * spacing
            cost = _cost(plan, feature, sample, count, sample[0, at])
            if cost < least * _TIE:
                best, least = sample[0, at], cost
    if count > _CANDIDATES and not math.isnan(current) and _cost(plan, feature, sample, count, current) < least * _TIE:
        return current
    return best
