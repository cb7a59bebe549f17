"""Move rows between the clusters' tallies, and make centres of those."""

import math

import numpy as np

from nearkin.arrays import Flags1D, Floats, Floats1D, Floats2D, Int32s1D, Int32s2D, Ints1D
from nearkin.engine.clustering.centres import MEAN, Sorted, Tally, ValueBins
from nearkin.engine.compile.decorators import inlined, kernel
from nearkin.engine.kernels.clustering.minimisers import minimiser
from nearkin.engine.kernels.simd.scalar import prefetch
from nearkin.engine.plan import Plan


@kernel
def find_bins(values: Floats1D, first: int, column: Floats1D, at: int, of_rows: Int32s2D) -> None:
    """Write each row's bin among a feature's sorted values to `of_rows[:, at]`, by branchless binary search."""
    for row in range(len(of_rows)):
        low, length = 0, len(values)
        while length > 1:  # NaN fails every comparison, so it ends in the last bin
            half = length // 2
            low += half * (not column[row] <= values[low + half - 1])
            length -= half
        of_rows[row, at] = first + low


@inlined
def add_row(rows: Floats, row: int, mass: float, bins: ValueBins, tally: Tally, cluster: int) -> None:
    """Add a row to a cluster's tally, or take it out with a negative mass."""
    sums, errors, masses, counts = tally.sums[cluster], tally.errors[cluster], tally.masses[cluster], tally.counts
    values = rows[row]
    for feature in range(len(sums)):
        present = not math.isnan(values[feature])
        before, addend = sums[feature], values[feature] * mass if present else 0.0
        after = before + addend
        added = after - before
        sums[feature] = after
        errors[feature] += (before - (after - added)) + (addend - added)
        masses[feature] += mass if present else 0.0
    for at in range(len(bins.features)):
        counts[cluster, bins.of_rows[row, at]] += mass
    tally.changed[cluster] = True


@kernel
def move_rows(
    rows: Floats2D,
    masses: Floats1D,
    bins: ValueBins,
    tally: Tally,
    tallied: Ints1D,
    labels: Ints1D,
    first: int,
    moved: Ints1D,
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
def centres_from_tally(
    plan: Plan, rules: Ints1D, bins: ValueBins, tally: Tally, centres: Floats2D, sample: Floats2D
) -> None:
    """Update the means and the counted features of the changed clusters' centres."""
    for cluster in range(len(centres)):
        if not tally.changed[cluster]:
            continue
        centre = centres[cluster]
        for feature in range(len(rules)):
            if rules[feature] == MEAN:
                mass = tally.masses[cluster, feature]
                centre[feature] = (
                    (tally.sums[cluster, feature] + tally.errors[cluster, feature]) / mass if mass else math.nan
                )
        for at, feature in enumerate(bins.features):
            count = 0
            for held in range(bins.starts[at], bins.starts[at + 1] - 1):
                sample[0, count], sample[1, count] = bins.values[held], tally.counts[cluster, held]
                count += sample[1, count] > 0
            centre[feature] = (
                minimiser(plan, feature, rules[feature], sample, count, centre[feature]) if count else math.nan
            )


@kernel
def split_by_cluster(
    feature: Sorted, labels: Int32s1D, changed: Flags1D, starts: Ints1D, ends: Ints1D, by_cluster: Floats2D
) -> None:
    """List each changed cluster's distinct values with their masses, from its start in `by_cluster` to its end."""
    for at in range(len(feature.rows)):
        cluster = labels[feature.rows[at]]
        if changed[cluster]:
            end = ends[cluster]
            if end > starts[cluster] and by_cluster[end - 1, 0] == feature.values[at]:
                by_cluster[end - 1, 1] += feature.masses[at]
            else:
                by_cluster[end, 0], by_cluster[end, 1], ends[cluster] = feature.values[at], feature.masses[at], end + 1


@kernel
def centres_from_sorted(
    plan: Plan,
    feature: int,
    rule: int,
    changed: Flags1D,
    starts: Ints1D,
    ends: Ints1D,
    by_cluster: Floats2D,
    centres: Floats2D,
    sample: Floats2D,
) -> None:
    """Update one feature of the changed clusters' centres, from the lists of `split_by_cluster`."""
    for cluster in range(len(centres)):
        if changed[cluster]:
            count, centre = ends[cluster] - starts[cluster], centres[cluster]
            for at in range(count):
                sample[0, at], sample[1, at] = by_cluster[starts[cluster] + at, 0], by_cluster[starts[cluster] + at, 1]
            centre[feature] = minimiser(plan, feature, rule, sample, count, centre[feature]) if count else math.nan
