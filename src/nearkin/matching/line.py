"""Optimal matching on one number, such as a propensity score, in near linear time.

On a line, uncrossing two pairs makes neither the total nor the longer distance grow. So some optimum pairs the cases
and the rows in sorted order, and all that has to be found is who takes part. Cases that can't all have a further row
use up every row within their reach, and the choice is among them. For the other cases, the choice is among the rows.
"""

from bisect import insort
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.distinct import ranks_among_equals
from nearkin.engine.plan import SCALED, SLACK
from nearkin.matching.candidates import Candidates


class _Points(NamedTuple):
    """Cases or pool rows, sorted by stratum and value."""

    positions: Ints
    values: Floats
    lots: Ints  # settle ties

    def take(self, places: Ints | Flags) -> "_Points":
        return _Points(self.positions[places], self.values[places], self.lots[places])


def is_on_a_line(candidates: Candidates) -> bool:
    """Tell whether the distance of all allowed pairs is in proportion to their difference in the last feature."""
    plan, term, features = candidates.plan, candidates.plan.terms[-1], candidates.features
    if len(plan.terms) != plan.mismatches + 1 or term["form"] != SCALED or not term["scale"] or candidates.has_persons:
        return False
    if plan.has_missing and not (plan.averaged and len(plan.terms) == 1):
        return False
    values, strata = features[:, -1], candidates.limits.strata
    example_of = np.empty(strata.max() + 2, np.int64)
    example_of[strata] = np.arange(len(strata))
    return bool(
        (np.fmax.reduce(values) - np.fmin.reduce(values)) * term["scale"] <= term["cap"] * SLACK
        and all(np.array_equal(own, values, equal_nan=True) for own in candidates.limits.caliper_values.T)
        and all((own == own[example_of[strata]])[strata >= 0].all() for own in features.T[:-1])
    )


def match_on_line(candidates: Candidates, k: int) -> Ints:
    """Return the optimum of `match_optimally`, for a distance that `is_on_a_line`."""
    chosen = np.full((len(candidates.cases), k), -1)
    cases, rows = _sorted(candidates.cases, candidates.case_strata), _sorted(candidates.pool, candidates.pool_strata)
    starts, stops = _windows(candidates, cases, rows)

    def deal(slots: Ints, to_rows: Ints) -> None:
        chosen[cases.positions[slots], ranks_among_equals(slots)] = to_rows

    for turns in range(1, k + 1):
        if not (crowded := _crowded(starts, stops, turns)).any():
            continue
        slots, used = np.repeat(np.flatnonzero(crowded), turns), _covered(starts[crowded], stops[crowded], len(rows[0]))
        reach = (np.searchsorted(ends[slots], np.flatnonzero(used), "right") for ends in (stops, starts))
        served = _choose(cases.take(slots), np.arange(len(slots)) % turns == 0, rows.values[used], *reach)
        deal(slots[served], rows.positions[used])
        cases, rows = cases.take(~crowded), rows.take(~used)
        starts, stops = _among(~used, starts[~crowded], stops[~crowded])

    slots = np.repeat(np.arange(len(starts)), k)
    near = _within_need(rows.values, cases.values[slots], starts[slots], stops[slots])
    rows, windows = rows.take(near), _among(near, starts[slots], stops[slots])
    deal(slots, rows.positions[_choose(rows, np.ones(len(rows.values), np.bool_), cases.values[slots], *windows)])
    return chosen


def _sorted(features: Floats, strata: Ints) -> _Points:
    values = features[:, -1]
    order = np.lexsort([values, strata])
    order = order[(strata[order] >= 0) & ~np.isnan(values[order])]
    return _Points(order, values[order], np.random.default_rng(0).permutation(len(values))[order])


def _bisect(starts: Ints, stops: Ints, is_before: Callable[[Ints, Ints], Flags]) -> Ints:
    """Return for each range the first place for which `is_before(ranges, places)` is false."""
    starts, stops = starts.copy(), stops.copy()
    while len(open_ := np.flatnonzero(starts < stops)):
        middles = (starts[open_] + stops[open_]) // 2
        before = is_before(open_, middles)
        starts[open_[before]], stops[open_[~before]] = middles[before] + 1, middles[~before]
    return starts


def _windows(candidates: Candidates, cases: _Points, rows: _Points) -> tuple[Ints, Ints]:
    """Return where the rows that each case may have start and stop."""
    strata = candidates.pool_strata[rows.positions], candidates.case_strata[cases.positions]
    starts, stops = np.searchsorted(*strata), np.searchsorted(*strata, "right")

    def side(own: Ints, places: Ints) -> Floats:
        """Return 0 for the allowed rows, and for the others the sign of their difference."""
        differences = rows.values[places] - cases.values[own]
        too_far = np.abs(differences) > candidates.widths.min(initial=np.inf)
        if candidates.radius < np.inf:
            too_far |= candidates.distances(cases.positions[own], rows.positions[places]) > candidates.radius
        return np.sign(differences) * too_far

    return _bisect(starts, stops, lambda *at: side(*at) < 0), _bisect(starts, stops, lambda *at: side(*at) <= 0)


def _crowded(starts: Ints, stops: Ints, each: int) -> Flags:
    """Find the cases that go short in some largest matching, if each wants so many rows.

    From left to right, each takes its lowest free rows. One that goes short implicates all that have pushed it along.
    """
    crowded, free, first = np.zeros(len(starts), np.bool_), 0, 0
    for case, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
        if free <= start:
            free, first = start, case
        if (free := free + each) > stop:
            crowded[first : case + 1], free, first = True, stop, case
    return crowded


def _covered(starts: Ints, stops: Ints, count: int) -> Flags:
    """Flag the places that lie in any of some ranges."""
    return np.cumsum(np.bincount(starts, minlength=count + 1) - np.bincount(stops, minlength=count + 1))[:count] > 0


def _among(kept: Flags, starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Return what becomes of some ranges when only some places are kept."""
    places = np.append(0, np.cumsum(kept))
    return places[starts], places[stops]


def _within_need(rows: Floats, slots: Floats, starts: Ints, stops: Ints) -> Flags:
    """Flag the rows that an optimum may need: no farther out than if all slots queued to the left, or to the right."""
    homes, ranks = _bisect(starts, stops, lambda own, places: rows[places] < slots[own]), np.arange(len(slots))
    lowest = np.minimum.accumulate((homes - 1 - ranks)[::-1])[::-1] + ranks
    highest = np.maximum.accumulate(homes - ranks) + ranks
    return _covered(np.maximum(lowest, starts), np.minimum(highest + 1, stops), len(rows))


def _choose(points: _Points, optional: Flags, partners: Floats, starts: Ints, stops: Ints) -> Ints:
    """Return a point for each partner, in order and within its window, at the least total distance.

    A stretch of the line costs its length for each pair that spans it, which is the difference between the numbers of
    partners and of kept points before it. The cost so far is convex in the number kept, so a sweep holds just its
    slopes, one for each undecided point (the "slope trick"). The windows bound that number, and so decide the points.
    """
    places, kept = np.arange(len(points.values)), ~optional
    homes = _bisect(starts, stops, lambda own, at: points.values[at] < partners[own])
    fewest, most = np.searchsorted(stops, places + 1, "right"), np.searchsorted(starts, places, "right")
    slopes, waiting = _Slopes(), iter(partners.tolist())
    steps = points.values, points.lots, optional, np.bincount(homes, minlength=len(places) + 1)[:-1], fewest, most
    passed = count = 0
    for place, (value, lot, is_optional, arrivals, low, high) in enumerate(
        zip(*(a.tolist() for a in steps), strict=True)
    ):
        for _ in range(arrivals):
            passed += 1
            slopes.split(passed - count, next(waiting))
        if is_optional:
            slopes.add(value, lot, place)
        else:
            count += 1
        while count < low:
            kept[slopes.pop_least()], count = True, count + 1
        while count + len(slopes.falling) + len(slopes.rising) > high:
            slopes.pop_greatest()
        slopes.split(passed - count, value)
    return np.flatnonzero(kept)


class _Slopes:
    """What it would cost to keep each undecided point, cheapest first.

    As the sweep moves on, the slopes of the points that a partner is waiting for fall, and the others rise. Each is
    stored as the value at which it is 0, so both lists are sorted, and end where they meet.
    """

    def __init__(self) -> None:
        self.falling: list[tuple[float, int, int]] = []
        self.rising: list[tuple[float, int, int]] = []

    def add(self, value: float, lot: int, place: int) -> None:
        """Add a slope of 0."""
        if self.falling and self.falling[-1] > (value, lot):
            insort(self.falling, (value, lot, place))
        else:
            insort(self.rising, (value, -lot, place))

    def split(self, falling: int, value: float) -> None:
        """Have so many slopes fall from a value on."""
        source, target = (self.rising, self.falling) if falling > len(self.falling) else (self.falling, self.rising)
        for _ in range(min(abs(falling - len(self.falling)), len(source))):
            zero, lot, place = source.pop()
            target.append((2 * value - zero, -lot, place))

    def pop_least(self) -> int:
        """Remove the least slope, and return its point."""
        return (self.falling.pop(0) if self.falling else self.rising.pop())[2]

    def pop_greatest(self) -> None:
        """Remove the greatest slope."""
        self.rising.pop(0) if self.rising else self.falling.pop()
