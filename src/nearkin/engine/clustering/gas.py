"""Neural Gas: every row pulls at every prototype, the less the more prototypes are nearer to it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.clustering.centres import Centring, Tally, ValueBins, add_row
from nearkin.engine.clustering.cloud import TERMS_PER_BLOCK, Cloud, apart
from nearkin.engine.clustering.minimisers import MEAN
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import store
from nearkin.engine.layout import by_column
from nearkin.engine.memory import require_memory
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.threads import run_blocks, slices

_NEGLIGIBLE = 40.0  # ranks per unit of reach: exp(-40) is lost in any sum with 1
_RESCALE_AT = 1e100


class Prototypes(NamedTuple):
    """The state of online Neural Gas. For a category, a prototype holds a share of each label and shows the largest.

    Rather than shrink all other shares when one grows, each pull counts for more than the one before.
    """

    columns: Floats  # cells by prototypes
    shares: Floats  # (prototype, bin), in units of the totals
    totals: Floats  # (prototype, counted cell)
    leaders: Ints  # (prototype, counted cell): the bin of the largest share
    found: Floats  # room for the distances to one row


def decay(ends: tuple[float, float], steps: int, part: slice = slice(None)) -> Floats:
    """Return a parameter's values over some of the steps, as it falls geometrically from one end to the other."""
    return ends[0] * (ends[1] / ends[0]) ** (np.arange(*part.indices(steps)) / steps)


class OnlineGas:
    """The prototypes of Martinetz, Berkovich and Schulten (1993), which move after each row."""

    def __init__(self, centring: Centring, centres: Floats) -> None:
        self._centring, bins, count = centring, centring.bins, len(centres)
        leaders = np.empty((count, len(bins.cells)), np.int64)
        for at, cell in enumerate(bins.cells):
            values = bins.values[bins.starts[at] : bins.starts[at + 1]]
            leaders[:, at] = bins.starts[at] + np.searchsorted(values, centres[:, cell])
        shares = np.zeros((count, len(bins.values)))
        np.put_along_axis(shares, leaders, 1.0, axis=1)
        columns = by_column(centres)
        self._state = Prototypes(columns, shares, np.ones(leaders.shape), leaders, np.empty((1, columns.shape[1])))

    @property
    def centres(self) -> Floats:
        """The prototypes as rows of cells."""
        return self._state.columns[:, : len(self._state.shares)].T.copy()

    def blocks(self, steps: int) -> list[slice]:
        """Cut the steps into runs that are short enough for Ctrl-C."""
        count = len(self._state.shares)
        return slices(steps, TERMS_PER_BLOCK // count // (count + len(self._state.columns)))

    def show(self, ids: Ints, rates: Floats, reaches: Floats) -> None:
        """Let the rows pull in turn, each with its learning rate and its reach in ranks."""
        centring = self._centring
        _show(centring.plan, centring.rows, centring.rules, centring.bins, self._state, ids, rates, reaches)


@inlined
def _rank(found: Floats, count: int, at: int) -> int:
    """Return how many prototypes are nearer than this one, or as near and before it."""
    rank, own = 0, found[at]
    for other in range(count):
        rank += (found[other] < own) | ((found[other] == own) & (other < at))
    return rank


@kernel
def _show(
    plan: Plan, rows: Floats, rules: Ints, bins: ValueBins, state: Prototypes, ids: Ints, rates: Floats, reaches: Floats
) -> None:
    count, columns = len(state.shares), state.columns
    for turn, row in enumerate(ids):
        for start in range(0, count, WIDTH):
            store(state.found, 0, start, apart(plan, rows[row], columns, start, 0.0))
        for at in range(count):
            remoteness = _rank(state.found[0], count, at) / reaches[turn]
            if remoteness > _NEGLIGIBLE:
                continue
            pull = rates[turn] * math.exp(-remoteness)
            for cell in range(len(rules)):
                if rules[cell] == MEAN and not math.isnan(rows[row, cell]):
                    columns[cell, at] += pull * (rows[row, cell] - columns[cell, at])
            odds = pull / max(1 - pull, 1 / _RESCALE_AT)
            for counted, cell in enumerate(bins.cells):
                if not math.isnan(rows[row, cell]):
                    _pull_label(bins, state, at, counted, bins.of_rows[row, counted], odds)


@inlined
def _pull_label(bins: ValueBins, state: Prototypes, at: int, counted: int, label: int, odds: float) -> None:
    shares, gain = state.shares[at], state.totals[at, counted] * odds
    shares[label] += gain
    state.totals[at, counted] += gain
    if shares[label] >= shares[state.leaders[at, counted]]:
        state.leaders[at, counted] = label
        state.columns[bins.cells[counted], at] = bins.values[label]
    if state.totals[at, counted] > _RESCALE_AT:
        for other in range(bins.starts[counted], bins.starts[counted + 1]):
            shares[other] /= state.totals[at, counted]
        state.totals[at, counted] = 1.0


def batch_epoch(cloud: Cloud, centring: Centring, centres: Floats, reach: float) -> Floats:
    """Return the prototypes after one epoch of Cottrell et al. (2006): the means and modes of all rows, by rank."""
    count = len(centres)
    require_memory(12 * count * len(cloud), f"Ranking {count:,} prototypes", "Use algorithm='online'.")
    found, ranks = cloud.from_centres(centres), np.empty((count, len(cloud)), np.int32)
    rows = slices(len(cloud), TERMS_PER_BLOCK // count**2)
    run_blocks(lambda block: _fill_ranks(found, block.start, block.stop, ranks, np.empty(count)), rows, cloud.n_jobs)
    remoteness = np.arange(count) / reach
    pulls, tally = np.exp(-remoteness) * (remoteness <= _NEGLIGIBLE), centring.empty_tally(count)

    def work(block: slice) -> None:
        own = centring.empty_tally(block.stop - block.start)  # threads that wrote side by side would stall each other
        _pull_all(cloud.rows, centring.masses, centring.bins, own, ranks[block], pulls)
        for whole, part in zip(tally, own, strict=True):
            whole[block] = part

    run_blocks(work, slices(count, TERMS_PER_BLOCK // 8 // cloud.rows.size), cloud.n_jobs)
    return cloud.filled(centring.centres(tally, np.empty(0, np.int64), centres, cloud.n_jobs))


@kernel
def _fill_ranks(found: Floats, first: int, stop: int, ranks: NDArray[np.int32], one_row: Floats) -> None:
    for row in range(first, stop):
        for at in range(len(found)):
            one_row[at] = found[at, row]
        for at in range(len(found)):
            ranks[at, row] = _rank(one_row, len(found), at)


@kernel
def _pull_all(
    rows: Floats, masses: Floats, bins: ValueBins, tally: Tally, ranks: NDArray[np.int32], pulls: Floats
) -> None:
    for at in range(len(ranks)):
        # Counting from its best rank keeps the pulls on a remote prototype from all underflowing.
        best = len(pulls)
        for row in range(len(rows)):
            best = min(best, ranks[at, row])
        for row in range(len(rows)):
            pull = pulls[ranks[at, row] - best]
            if pull > 0:
                add_row(rows, row, masses[row] * pull, bins, tally, at)
