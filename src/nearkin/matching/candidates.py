"""The nearest pool rows that each case is allowed to have."""

from functools import cached_property

import numpy as np

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine import pairwise
from nearkin.engine.matching.scan import Cases, PoolTiles, scan_pool
from nearkin.engine.plan import SLACK, Plan, any_missing
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.search.filters import EQUAL, Allowed, Keys
from nearkin.engine.search.index import Index
from nearkin.engine.search.tree import build_tree
from nearkin.matching.limits import Limits

_ROWS_PER_CANDIDATE = 64  # a pool that has fewer rows than this for each candidate is scanned
_SCANS_PER_INDEX = 50  # building the index takes about as long as this many scans of the pool


class Candidates:
    """Searches the pool under the limits. The first `size` of the rows are the cases, and the rest the pool.

    The pool is sorted by stratum and by its strictest caliper, so a case's possible rows lie in one window. If the
    windows are too few or too narrow to pay for an index, they are scanned.
    A person who has several rows is listed once, with the nearest.
    """

    def __init__(self, plan: Plan, rows: Floats, size: int, limits: Limits, min_overlap: float) -> None:
        self.plan, self.min_overlap = plan.with_missing(any_missing(rows)), min_overlap
        self.features, self.limits, self.has_persons = rows, limits, limits.persons is not None
        persons = np.arange(len(rows) - size)
        if limits.persons is not None:
            persons = np.unique(limits.persons[size:], return_inverse=True)[1]
        self._rows_by_person = np.bincount(persons)
        self.persons = np.append(persons, -1)  # of each pool row, and of the row -1
        self.cases, self.pool = rows[:size], rows[size:]
        self.case_strata, self.pool_strata = limits.strata[:size], limits.strata[size:]
        self.case_caliper_values, self.pool_caliper_values = limits.caliper_values[:size], limits.caliper_values[size:]
        self.widths, self.radius = limits.widths, limits.radius
        self.limited = bool(len(limits.widths) or limits.strata.any())
        layouts = [self._windows(limits, at) for at in range(len(self.widths))] or [self._windows(limits, None)]
        self.order, self.starts, self.stops = min(layouts, key=lambda layout: (layout[2] - layout[1]).sum())
        self.indexed = (self.stops - self.starts).sum() > _SCANS_PER_INDEX * len(self.pool)

    def _windows(self, limits: Limits, caliper: int | None) -> tuple[Ints, Ints, Ints]:
        """Sort the pool by stratum and a caliper's column. Return that order, and each case's window in it."""
        size, count = len(self.cases), len(self.pool)
        if not self.limited:
            return np.arange(count), np.zeros(size, np.int64), np.full(size, count)
        keys, lowest, highest = self.pool_strata, self.case_strata, self.case_strata
        if caliper is not None:
            values, width = limits.caliper_values[:, caliper], self.widths[caliper] * SLACK
            levels, ranks = np.unique(values[size:], return_inverse=True)
            span = len(levels) + 1
            keys = keys * span + ranks
            lowest = lowest * span + np.searchsorted(levels, values[:size] - width)
            highest = highest * span + np.searchsorted(levels, values[:size] + width, "right") - 1
        order = np.argsort(keys, kind="stable")
        starts, stops = np.searchsorted(keys[order], lowest), np.searchsorted(keys[order], highest, "right")
        return order, starts, np.where(self.case_strata < 0, starts, stops)

    @cached_property
    def _keys(self) -> Floats:
        return np.column_stack(
            [np.where(self.limits.strata < 0, np.nan, self.limits.strata), self.limits.caliper_values]
        )

    @cached_property
    def _index(self) -> Index:
        limits = np.array([EQUAL, *((-width, width) for width in self.widths)])
        return Index(self.plan, self.pool, Keys(self._keys[len(self.cases) :], limits) if self.limited else None)

    @cached_property
    def _pool_tiles(self) -> PoolTiles:
        return PoolTiles.of(self.pool, self.pool_caliper_values, self.order)

    def arrange(self, places: Ints) -> Ints:
        """Return the rows at some places of the sorted pool, in kd-tree order where that changes no window."""
        rows = self.order[places]
        if len(rows) and not len(self.widths):
            rows = rows[build_tree(self.plan, self.pool[rows]).order]
            rows = rows[np.argsort(self.pool_strata[rows], kind="stable")]
        return rows

    @cached_property
    def twins(self) -> Ints:
        """A number for each case, which is the same for those that no distance or limit can tell apart."""
        return np.unique(_first_equals(self.cases, self.case_caliper_values, self.case_strata), return_inverse=True)[1]

    def first_equals(self) -> Ints:
        """Return for each pool row the first that could stand in for it, which is itself if its person has others."""
        own = np.where(self._rows_by_person[self.persons[:-1]] > 1, np.arange(len(self.pool)), -1)
        return _first_equals(self.pool, self.pool_caliper_values, self.pool_strata, own)

    def among(self, rows: Ints) -> "Candidates":
        """Return the search of some of the pool's rows."""
        size = len(self.cases)
        kept = np.append(np.arange(size), size + rows)
        return Candidates(self.plan, self.features[kept], size, self.limits.take(kept), self.min_overlap)

    def none_taken(self) -> Flags:
        """Return a flag for each person of the pool, none of them set."""
        return np.zeros(len(self._rows_by_person), np.bool_)

    def distances(self, cases: Ints, rows: Ints) -> Floats:
        """Return the distance from each of the cases to the pool row beside it."""
        return pairwise.paired(self.plan, self.cases[cases], self.pool[rows])

    def nearest(self, cases: Ints, count: int, taken: Flags | None = None) -> tuple[Floats, Ints]:
        """Return the distances and positions of the nearest allowed rows whose persons are not taken."""
        _, firsts, copies = np.unique(self.twins[cases], return_index=True, return_inverse=True)
        self._require_memory(len(cases), count)
        search = self._nearest_persons if self.has_persons else self._nearest_rows
        distances, rows = search(cases[firsts], count, None if taken is None else taken[self.persons[:-1]])
        return distances[copies], rows[copies]

    def _nearest_persons(self, cases: Ints, count: int, taken: Flags | None) -> tuple[Floats, Ints]:
        distances, rows = np.empty((len(cases), count)), np.empty((len(cases), count), np.int64)
        short, width = np.arange(len(cases)), 2 * count
        while len(short):
            self._require_memory(len(short), width)
            found = self._nearest_rows(cases[short], width, taken)
            persons, new = self.persons[found[1]], np.empty((len(short), width), np.bool_)
            order = np.argsort(persons, axis=1, kind="stable")
            np.put_along_axis(new, order, np.diff(np.sort(persons), prepend=-1) > 0, axis=1)
            distances[short], rows[short], enough = _first_allowed(*found, new, count)
            short, width = short[~enough], 4 * width
        return distances, rows

    @staticmethod
    def _require_memory(cases: int, count: int) -> None:
        require_memory(
            64 * cases * count,
            f"{count:,} candidates for each of {cases:,} cases",
            "Set a caliper, a smaller k, or method='greedy'.",
        )

    def _nearest_rows(self, cases: Ints, count: int, taken: Flags | None) -> tuple[Floats, Ints]:
        if self.indexed and len(self.pool) > _ROWS_PER_CANDIDATE * count:
            allowed = Allowed(keys=self._keys[cases] if self.limited else None, mask=None if taken is None else ~taken)
            options = {"radius": self.radius, "min_overlap": self.min_overlap}
            return self._index.nearest(self.cases[cases], count, **options, allowed=allowed)
        duals = self._pool_tiles.pool_duals[0, : len(self.order)]
        duals[:] = 0.0 if taken is None else np.where(taken[self.order], np.nan, 0.0)
        return scan_pool(self.plan, self._pool_tiles, self.queries(cases), count)

    def queries(self, cases: Ints) -> Cases:
        """Prepare some cases for scanning the whole pool."""
        features, windows = self.cases[cases], (self.starts[cases], self.stops[cases])
        overlaps = (~np.isnan(features) * self.plan.terms["weight"]).sum(axis=1) * (self.min_overlap / SLACK)
        return Cases(features, self.case_caliper_values[cases], *windows, overlaps, self.widths, self.radius)

    def farthest(self) -> float:
        """Return a positive distance that no allowed pair exceeds."""
        bound = 1.0
        if self.plan.has_joints and not self.plan.averaged:
            # No box has the extremes of a joint term. No pair is much farther apart than by way of a third row.
            from_first = pairwise.matrix(self.plan, self.features[:1], self.features)
            bound = 2 * from_first.max() * max(1.0, 2 ** (1 / self.plan.p - 1))
        elif not self.plan.averaged:
            low, high = (
                extreme(extreme.reduce(self.cases), extreme.reduce(self.pool)) for extreme in (np.fmin, np.fmax)
            )
            across, to_missing = pairwise.paired(self.plan, np.array([low, low]), np.array([high, high * np.nan]))
            # Each term is at most that between the extremes or that of a missing value.
            bound = max(across, to_missing) * 2 ** (1 / self.plan.p) if self.plan.has_missing else across
        return min(bound, self.radius) or 1.0


def _first_allowed(distances: Floats, rows: Ints, allowed: Flags, count: int) -> tuple[Floats, Ints, Flags]:
    """Cut lists down to their first allowed rows, and tell which were long enough for that."""
    enough = (allowed.sum(axis=1) >= count) | (rows[:, -1] < 0)
    first = np.arange(len(rows))[:, None], np.argsort(~allowed, axis=1, kind="stable")[:, :count]
    return np.where(allowed, distances, np.nan)[first], np.where(allowed, rows, -1)[first], enough


def _first_equals(*columns: Floats | Ints) -> Ints:
    """Return for each row the first one with the same values."""
    keys = np.ascontiguousarray(np.column_stack(columns))
    _, firsts, copies = np.unique(keys.view(f"V{keys.strides[0]}").ravel(), return_index=True, return_inverse=True)
    return firsts[copies]
