"""The value of a cell that minimises its term over a cluster, given the cluster's sorted values and their masses."""

import math

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import Lanes, load, magnitude, splat, total_of, where
from nearkin.engine.plan import Floats, Plan
from nearkin.engine.terms import cell_gap, raised

MEAN = 0
MODE = 1
MEDIAN = 2
LOW_MEDIAN = 3  # never halfway between two values, as suits levels
CONVEX = 4  # for any other p above 1
SEARCH = 5  # for terms that are concave between the values, so that one of those is best

_CANDIDATES = 256
_TIE = 1 - 1e-13  # costs that are equal but for the order of their sums


@step
def minimiser(plan: Plan, cell: int, rule: int, sample: Floats, count: int, current: float) -> float:
    """Return the best value. `sample` has a row of values and one of masses, with room for a vector after `count`."""
    for at in range(count, count + WIDTH):
        sample[0, at], sample[1, at] = sample[0, count - 1], 0.0
    if rule == MODE:
        return _mode(sample, count)
    if rule == CONVEX:
        return _convex_minimum(sample, count, plan.p)
    if rule == SEARCH:
        return _best_candidate(plan, cell, sample, count, current)
    return _median(sample, count, rule == MEDIAN)


@inlined
def _mass(sample: Floats, count: int) -> float:
    total = splat(0.0)
    for start in range(0, count, WIDTH):
        total += load(sample, 1, start)
    return total_of(total)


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
    """Return the derivative of the cost at a centre, relative to the largest gap so that no power overflows."""
    unit = 1 / max(centre - sample[0, 0], sample[0, count - 1] - centre)
    total: Lanes = splat(0.0)
    for start in range(0, count, WIDTH):
        gap = (centre - load(sample, 0, start)) * unit
        pull = raised(magnitude(gap), p - 1) * load(sample, 1, start)
        total += where(gap < 0.0, 0.0 - pull, pull)
    return total_of(total)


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
def _cost(plan: Plan, cell: int, sample: Floats, count: int, centre: float) -> float:
    total = splat(0.0)
    for start in range(0, count, WIDTH):
        total += raised(cell_gap(plan, cell, load(sample, 0, start), splat(centre)), plan.p) * load(sample, 1, start)
    return total_of(total)


@step
def _best_candidate(plan: Plan, cell: int, sample: Floats, count: int, current: float) -> float:
    """Try each value, the lowest winning a tie. Of many values, try evenly spaced quantiles and the current centre."""
    best, least = current, math.inf
    spacing = _mass(sample, count) / _CANDIDATES
    below, quantile = 0.0, spacing / 2
    for at in range(count):
        below += sample[1, at]
        if count <= _CANDIDATES or below >= quantile:
            quantile = (math.floor(below / spacing + 0.5) + 0.5) * spacing
            cost = _cost(plan, cell, sample, count, sample[0, at])
            if cost < least * _TIE:
                best, least = sample[0, at], cost
    if count > _CANDIDATES and not math.isnan(current) and _cost(plan, cell, sample, count, current) < least * _TIE:
        return current
    return best
