"""Rank the prototypes of Neural Gas for each row, and pull them toward it."""

import math

from nearkin.arrays import Floats, Floats1D, Floats2D, Int32s2D, Ints, Ints1D, Ints2D
from nearkin.engine.clustering.centres import MEAN, Tally, ValueBins
from nearkin.engine.clustering.gas import NEGLIGIBLE, Prototypes
from nearkin.engine.compile.decorators import inlined, kernel
from nearkin.engine.kernels.clustering.centres import add_row
from nearkin.engine.kernels.clustering.points import cluster_distance
from nearkin.engine.kernels.simd.f64 import store
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH

_RESCALE_AT = 1e100
_RUN = 64  # prototypes that are ranked by comparing all pairs, which vectors do faster than any sort


@inlined
def _nearest_first(found: Floats, count: int, wanted: int, room: Ints) -> int:
    """Merge-sort the `wanted` nearest prototypes, the first on a tie. Return which row of the room has them."""
    for start in range(0, count, _RUN):
        run = found[start : min(start + _RUN, count)]
        for at in range(len(run)):
            rank = 0
            for other in range(len(run)):
                rank += (run[other] < run[at]) | ((run[other] == run[at]) & (other < at))
            room[0, start + rank] = start + at
    side, width = 0, _RUN
    while width < count:
        source, merged = room[side], room[1 - side]
        for start in range(0, count, 2 * width):
            a, b, stop = start, start + width, min(start + 2 * width, count)
            for at in range(start, min(start + wanted, stop)):
                first, second = nonneg(source[nonneg(min(a, stop - 1))]), nonneg(source[nonneg(min(b, stop - 1))])
                later = (a == start + width) | ((b < stop) & (found[second] < found[first]))
                merged[nonneg(at)], a, b = second if later else first, a + (not later), b + later
        side, width = 1 - side, 2 * width
    return side


@kernel
def pull_online(
    plan: Plan,
    rows: Floats2D,
    rules: Ints1D,
    bins: ValueBins,
    state: Prototypes,
    ids: Ints1D,
    rates: Floats1D,
    neighborhoods: Floats1D,
) -> None:
    """Let each of the rows `ids` in turn pull at the prototypes."""
    count, columns = len(state.shares), state.columns
    for turn, row in enumerate(ids):
        for start in range(0, count, WIDTH):
            store(state.found, 0, start, cluster_distance(plan, rows[row], columns, start, 0.0))
        wanted = int(min(count, NEGLIGIBLE * neighborhoods[turn] + 1))
        order = state.order[_nearest_first(state.found[0], count, wanted, state.order)]
        for rank, at in enumerate(order[:wanted]):
            pull = rates[turn] * math.exp(-rank / neighborhoods[turn])
            for feature in range(len(rules)):
                if rules[feature] == MEAN and not math.isnan(rows[row, feature]):
                    columns[feature, at] += pull * (rows[row, feature] - columns[feature, at])
            odds = pull / max(1 - pull, 1 / _RESCALE_AT)
            for counted, feature in enumerate(bins.features):
                if not math.isnan(rows[row, feature]):
                    _pull_label(bins, state, at, counted, bins.of_rows[row, counted], odds)


@inlined
def _pull_label(bins: ValueBins, state: Prototypes, at: int, counted: int, label: int, odds: float) -> None:
    shares, gain = state.shares[at], state.totals[at, counted] * odds
    shares[label] += gain
    state.totals[at, counted] += gain
    if shares[label] >= shares[state.leaders[at, counted]]:
        state.leaders[at, counted] = label
        state.columns[bins.features[counted], at] = bins.values[label]
    if state.totals[at, counted] > _RESCALE_AT:
        for other in range(bins.starts[counted], bins.starts[counted + 1]):
            shares[other] /= state.totals[at, counted]
        state.totals[at, counted] = 1.0


@kernel
def fill_ranks(found: Floats2D, first: int, stop: int, ranks: Int32s2D, one_row: Floats1D, room: Ints2D) -> None:
    """Rank the prototypes for some rows, given the distances by (prototype, row)."""
    for row in range(first, stop):
        for at in range(len(found)):
            one_row[at] = found[at, row]
        for rank, at in enumerate(room[_nearest_first(one_row, len(found), len(found), room)]):
            ranks[at, row] = rank


@kernel
def pull_batch(
    rows: Floats2D, masses: Floats1D, bins: ValueBins, tally: Tally, ranks: Int32s2D, pulls: Floats1D
) -> None:
    """Add each row to each prototype's tally, weighted by the pull of its rank."""
    for at in range(len(ranks)):
        # Counting from its best rank keeps the pulls on a remote prototype from all underflowing.
        best = len(pulls)
        for row in range(len(rows)):
            best = min(best, ranks[at, row])
        for row in range(len(rows)):
            pull = pulls[ranks[at, row] - best]
            if pull > 0:
                add_row(rows, row, masses[row] * pull, bins, tally, at)
