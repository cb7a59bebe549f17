"""The centres of clusters, updated incrementally as rows move between them.

A mean is kept as a compensated running sum, and a feature of few values as a count of each. Those cost only as much as
the rows that move. A feature of many values is sorted once, and then split among the clusters in that order.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Flags1D, Floats, Floats1D, Floats2D, Int32s2D, Ints, Ints1D
from nearkin.engine.clustering.points import Points
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import run_blocks, slices

MEAN = 0
MODE = 1
MEDIAN = 2
LOW_MEDIAN = 3  # never halfway between two values, as suits levels
CONVEX = 4  # for any other p above 1
SEARCH = 5  # for terms that are concave between the values, so that one of those is best

_FEW_COUNTS = 1 << 14
_VALUES_IN_A_RUN = 1 << 21
_THREADED_FROM = 1 << 14  # rows


class ValueBins(NamedTuple):
    """The features whose values are counted. Each has a run of bins: one for each value, and a last one for NaN."""

    features: Ints1D
    starts: Ints1D  # of each feature's run, and the end of the last
    values: Floats1D  # of each bin
    of_rows: Int32s2D  # (row, counted feature)


class Tally(NamedTuple):
    """What each cluster's rows add up to."""

    sums: Floats2D  # (cluster, feature), or no features if no mean is wanted
    errors: Floats2D  # the sums' rounding errors, so that removing an outlier from a cluster loses no precision
    masses: Floats2D  # of the rows that have the feature
    counts: Floats2D  # (cluster, bin)
    changed: Flags1D


class Sorted(NamedTuple):
    """The rows that have a feature, in the order of its values."""

    rows: Ints1D
    values: Floats1D
    masses: Floats1D


class Centring:
    """Points, prepared for finding the centres of `clusters` clusters by a rule for each feature."""

    def __init__(self, points: Points, rules: Ints, masses: Floats, clusters: int) -> None:
        self.plan, self.rows, self.rules, self.masses = points.plan, points.rows, rules, _summable(masses)
        self.sorted: dict[int, Sorted] = {}
        counted: dict[int, Floats] = {}
        for feature in np.flatnonzero(rules != MEAN).tolist():
            column = points.columns[feature, : len(points)]
            values = np.unique(np.append(column, math.nan))
            if rules[feature] == MODE or len(values) * clusters <= max(len(points), _FEW_COUNTS):
                counted[feature] = values
            else:
                order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
                self.sorted[feature] = Sorted(order, column[order], self.masses[order])
        starts = np.cumsum([0, *map(len, counted.values())])
        what = f"Counting {starts[-1]:,} values in {clusters:,} clusters"
        require_memory(8 * clusters * int(starts[-1]), what, "Ignore the columns that have the most labels.")
        of_rows = np.empty((len(points), len(counted)), np.int32)
        for at, (feature, values) in enumerate(counted.items()):
            kernels.find_bins(values, starts[at], points.columns[feature], at, of_rows)
        self.bins = ValueBins(
            np.array(list(counted), np.int64), starts, np.concatenate([[], *counted.values()]), of_rows
        )

    def empty_tally(self, clusters: int) -> Tally:
        """Return the tally of clusters without rows."""
        sums, errors, masses = np.zeros((3, clusters, len(self.rules) * (MEAN in self.rules)))
        return Tally(sums, errors, masses, np.zeros((clusters, len(self.bins.values))), np.ones(clusters, np.bool_))

    def centres(self, tally: Tally, labels: Ints, current: Floats) -> Floats:
        """Return the centres, with NaN where none of a cluster's rows has a feature."""
        centres = current.copy()
        sample = np.empty((2, np.diff(self.bins.starts).max(initial=0) + WIDTH))
        kernels.centres_from_tally(self.plan, self.rules, self.bins, tally, centres, sample)
        if self.sorted:
            starts = np.append(0, np.cumsum(np.bincount(labels, minlength=len(centres))))
            compact = labels.astype(np.int32)  # so that more of them stay in the cache

            def work(feature: int) -> None:
                by_cluster, sample = np.empty((len(labels), 2)), np.empty((2, np.diff(starts).max() + WIDTH))
                kernels.split_by_cluster(
                    self.sorted[feature], compact, tally.changed, starts, ends := starts[:-1].copy(), by_cluster
                )
                kernels.centres_from_sorted(
                    self.plan, feature, self.rules[feature], tally.changed, starts, ends, by_cluster, centres, sample
                )

            if len(labels) < _THREADED_FROM:
                list(map(work, self.sorted))
            else:
                run_blocks(work, self.sorted)
        return centres

    def overall(self) -> Floats:
        """Return the centre of all rows."""
        stats, labels = RunningStats(self, 1), np.zeros(len(self.rows), np.int64)
        stats.move_to(labels)
        return self.centres(stats.close(), labels, np.full((1, len(self.rules)), math.nan))[0]


class RunningStats:
    """The tally of clusters as rows move, in a part for each run of rows so that threads can share the work."""

    def __init__(self, centring: Centring, clusters: int) -> None:
        self._centring, self._labels = centring, np.full(len(centring.rows), -1)
        size = clusters * (len(centring.rules) + len(centring.bins.values))
        self._runs = slices(len(centring.rows), max(_VALUES_IN_A_RUN, 16 * size) // len(centring.rules))
        self._parts = [centring.empty_tally(clusters) for _ in self._runs]

    def move_to(self, labels: Ints) -> int:
        """Move the rows to the clusters that their labels name, and return how many were elsewhere."""
        rows, masses, bins = self._centring.rows, self._centring.masses, self._centring.bins

        def work(at: int) -> int:
            run = self._runs[at]
            moved = np.empty(run.stop - run.start, np.int64)
            return kernels.move_rows(rows, masses, bins, self._parts[at], self._labels, labels, run.start, moved)

        return sum(run_blocks(work, range(len(self._runs))))

    def close(self) -> Tally:
        """Return the whole tally, which marks the clusters that have changed since the last call."""
        whole = Tally(*(functools.reduce(np.add, arrays) for arrays in zip(*self._parts, strict=True)))
        self._parts = [part._replace(changed=np.zeros_like(part.changed)) for part in self._parts]
        return whole


def _summable(masses: Floats) -> Floats:
    """Scale and round masses so that any sum of them is exact, and adding and removing a row changes nothing."""
    unit = 2.0 ** (len(masses).bit_length() - 52)
    return np.ceil(masses / 2.0 ** math.ceil(math.log2(masses.max())) / unit) * unit
