"""The centres of clusters, kept up to date as rows move between them.

A mean is kept as a running sum, and a cell of few values as a count of each. Those cost only as much as the rows
that move. A cell of many values is sorted once, and then dealt out to the clusters in that order.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.clustering.cloud import Cloud
from nearkin.engine.clustering.minimisers import MEAN, MODE, minimiser
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import prefetch
from nearkin.engine.memory import require_memory
from nearkin.engine.plan import Flags, Floats, Ints, Plan
from nearkin.engine.threads import run_blocks, slices

_FEW_COUNTS = 1 << 14
_CELLS_IN_A_RUN = 1 << 21
_WORTH_A_THREAD = 1 << 14  # rows


class ValueBins(NamedTuple):
    """The cells whose values are counted. Each has a run of bins, one for each value and a last one for its gaps."""

    cells: Ints
    starts: Ints  # of each cell's run, and the end of the last
    values: Floats  # of each bin
    of_rows: NDArray[np.int32]  # (row, counted cell)


class Tally(NamedTuple):
    """What each cluster's rows add up to."""

    sums: Floats  # (cluster, cell), or no cells if no mean is wanted
    errors: Floats  # what rounding took from the sums, so that an outlier that leaves a cluster leaves no trace
    masses: Floats  # of the rows that have the cell
    counts: Floats  # (cluster, bin)
    changed: Flags


class Sorted(NamedTuple):
    """The rows that have a cell, in the order of its values."""

    rows: Ints
    values: Floats
    masses: Floats


class Centring:
    """A cloud, prepared for finding the centres of `clusters` clusters by a rule for each cell."""

    def __init__(self, cloud: Cloud, rules: Ints, masses: Floats, clusters: int) -> None:
        self.plan, self.rows, self.rules, self.masses = cloud.plan, cloud.rows, rules, _summable(masses)
        self.sorted: dict[int, Sorted] = {}
        counted: dict[int, Floats] = {}
        for cell in np.flatnonzero(rules != MEAN).tolist():
            column = cloud.columns[cell, : len(cloud)]
            values = np.unique(np.append(column, math.nan))
            if rules[cell] == MODE or len(values) * clusters <= max(len(cloud), _FEW_COUNTS):
                counted[cell] = values
            else:
                order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
                self.sorted[cell] = Sorted(order, column[order], self.masses[order])
        starts = np.cumsum([0, *map(len, counted.values())])
        what = f"Counting {starts[-1]:,} values in {clusters:,} clusters"
        require_memory(8 * clusters * int(starts[-1]), what, "Ignore the columns that have the most labels.")
        of_rows = np.empty((len(cloud), len(counted)), np.int32)
        for at, (cell, values) in enumerate(counted.items()):
            _find_bins(values, starts[at], cloud.columns[cell], at, of_rows)
        self.bins = ValueBins(
            np.array(list(counted), np.int64), starts, np.concatenate([[], *counted.values()]), of_rows
        )

    def empty_tally(self, clusters: int) -> Tally:
        """Return the tally of clusters without rows."""
        sums, errors, masses = np.zeros((3, clusters, len(self.rules) * (MEAN in self.rules)))
        return Tally(sums, errors, masses, np.zeros((clusters, len(self.bins.values))), np.ones(clusters, np.bool_))

    def centres(self, tally: Tally, labels: Ints, current: Floats, n_jobs: int | None) -> Floats:
        """Return the centres, with a gap where none of a cluster's rows has a cell."""
        centres = current.copy()
        sample = np.empty((2, np.diff(self.bins.starts).max(initial=0) + WIDTH))
        _from_tally(self.plan, self.rules, self.bins, tally, centres, sample)
        if self.sorted:
            starts = np.append(0, np.cumsum(np.bincount(labels, minlength=len(centres))))
            compact = labels.astype(np.int32)  # so that more of them stay in the cache

            def work(cell: int) -> None:
                dealt, sample = np.empty((len(labels), 2)), np.empty((2, np.diff(starts).max() + WIDTH))
                _deal(self.sorted[cell], compact, tally.changed, starts, ends := starts[:-1].copy(), dealt)
                _from_dealt(self.plan, cell, self.rules[cell], tally.changed, starts, ends, dealt, centres, sample)

            if n_jobs == 1 or len(labels) < _WORTH_A_THREAD:
                list(map(work, self.sorted))
            else:
                run_blocks(work, self.sorted, n_jobs)
        return centres

    def overall(self, n_jobs: int | None) -> Floats:
        """Return the centre of all rows."""
        ledger, labels = Ledger(self, 1), np.zeros(len(self.rows), np.int64)
        ledger.move_to(labels, n_jobs)
        return self.centres(ledger.close(), labels, np.full((1, len(self.rules)), math.nan), n_jobs)[0]


class Ledger:
    """The tally of clusters as rows move, in a part for each run of rows so that threads can share the work."""

    def __init__(self, centring: Centring, clusters: int) -> None:
        self._centring, self._labels = centring, np.full(len(centring.rows), -1)
        size = clusters * (len(centring.rules) + len(centring.bins.values))
        self._runs = slices(len(centring.rows), max(_CELLS_IN_A_RUN, 16 * size) // len(centring.rules))
        self._parts = [centring.empty_tally(clusters) for _ in self._runs]

    def move_to(self, labels: Ints, n_jobs: int | None) -> int:
        """Move the rows to the clusters that their labels name, and return how many were elsewhere."""
        rows, masses, bins = self._centring.rows, self._centring.masses, self._centring.bins

        def work(at: int) -> int:
            run = self._runs[at]
            moved = np.empty(run.stop - run.start, np.int64)
            return _move(rows, masses, bins, self._parts[at], self._labels, labels, run.start, moved)

        return sum(run_blocks(work, range(len(self._runs)), n_jobs))

    def close(self) -> Tally:
        """Return the whole tally, which marks the clusters that have changed since the last call."""
        whole = Tally(*(functools.reduce(np.add, arrays) for arrays in zip(*self._parts, strict=True)))
        self._parts = [part._replace(changed=np.zeros_like(part.changed)) for part in self._parts]
        return whole


def _summable(masses: Floats) -> Floats:
    """Scale and round masses so that any sum of them is exact, and a row that comes and goes changes nothing."""
    unit = 2.0 ** (len(masses).bit_length() - 52)
    return np.ceil(masses / 2.0 ** math.ceil(math.log2(masses.max())) / unit) * unit


@kernel
def _find_bins(values: Floats, first: int, column: Floats, at: int, of_rows: NDArray[np.int32]) -> None:
    for row in range(len(of_rows)):
        low, length = 0, len(values)
        while length > 1:  # a gap is below no value, so it ends in the last bin
            half = length // 2
            low += half * (not column[row] <= values[low + half - 1])
            length -= half
        of_rows[row, at] = first + low


@inlined
def add_row(rows: Floats, row: int, mass: float, bins: ValueBins, tally: Tally, cluster: int) -> None:
    """Add a row to a cluster's tally, or take it out with a negative mass."""
    sums, errors, masses, counts = tally.sums[cluster], tally.errors[cluster], tally.masses[cluster], tally.counts
    values = rows[row]
    for cell in range(len(sums)):
        present = not math.isnan(values[cell])
        before, addend = sums[cell], values[cell] * mass if present else 0.0
        after = before + addend
        added = after - before
        sums[cell] = after
        errors[cell] += (before - (after - added)) + (addend - added)
        masses[cell] += mass if present else 0.0
    for at in range(len(bins.cells)):
        counts[cluster, bins.of_rows[row, at]] += mass
    tally.changed[cluster] = True


@kernel
def _move(
    rows: Floats, masses: Floats, bins: ValueBins, tally: Tally, tallied: Ints, labels: Ints, first: int, moved: Ints
) -> int:
    """Move the rows from `first` on, as many as `moved` has room to list."""
    count = 0
    for row in range(first, first + len(moved)):
        moved[count] = row
        count += tallied[np.uint64(row)] != labels[np.uint64(row)]
    for at in range(count):
        prefetch(rows, moved[min(at + 8, count - 1)])  # the few rows that move are far apart in memory
        row = moved[at]
        if tallied[row] >= 0:
            add_row(rows, row, -masses[row], bins, tally, tallied[row])
        add_row(rows, row, masses[row], bins, tally, labels[row])
        tallied[row] = labels[row]
    return count


@kernel
def _from_tally(plan: Plan, rules: Ints, bins: ValueBins, tally: Tally, centres: Floats, sample: Floats) -> None:
    for cluster in range(len(centres)):
        if not tally.changed[cluster]:
            continue
        centre = centres[cluster]
        for cell in range(len(rules)):
            if rules[cell] == MEAN:
                mass = tally.masses[cluster, cell]
                centre[cell] = (tally.sums[cluster, cell] + tally.errors[cluster, cell]) / mass if mass else math.nan
        for at, cell in enumerate(bins.cells):
            count = 0
            for held in range(bins.starts[at], bins.starts[at + 1] - 1):
                sample[0, count], sample[1, count] = bins.values[held], tally.counts[cluster, held]
                count += sample[1, count] > 0
            centre[cell] = minimiser(plan, cell, rules[cell], sample, count, centre[cell]) if count else math.nan


@kernel
def _deal(cell: Sorted, labels: NDArray[np.int32], changed: Flags, starts: Ints, ends: Ints, dealt: Floats) -> None:
    """List each changed cluster's distinct values with their masses, from its start in `dealt` to its end."""
    for at in range(len(cell.rows)):
        cluster = labels[cell.rows[at]]
        if changed[cluster]:
            end = ends[cluster]
            if end > starts[cluster] and dealt[end - 1, 0] == cell.values[at]:
                dealt[end - 1, 1] += cell.masses[at]
            else:
                dealt[end, 0], dealt[end, 1], ends[cluster] = cell.values[at], cell.masses[at], end + 1


@kernel
def _from_dealt(
    plan: Plan,
    cell: int,
    rule: int,
    changed: Flags,
    starts: Ints,
    ends: Ints,
    dealt: Floats,
    centres: Floats,
    sample: Floats,
) -> None:
    for cluster in range(len(centres)):
        if changed[cluster]:
            count, centre = ends[cluster] - starts[cluster], centres[cluster]
            for at in range(count):
                sample[0, at], sample[1, at] = dealt[starts[cluster] + at, 0], dealt[starts[cluster] + at, 1]
            centre[cell] = minimiser(plan, cell, rule, sample, count, centre[cell]) if count else math.nan
