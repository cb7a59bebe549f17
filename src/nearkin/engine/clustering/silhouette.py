"""The mean distances from each row to its own cluster and to the nearest other, without a matrix."""

import math

import numpy as np

from nearkin.engine.clustering.cloud import TERMS_PER_BLOCK, apart
from nearkin.engine.clustering.precomputed import counted
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import load, splat, total_of, where
from nearkin.engine.layout import by_column
from nearkin.engine.plan import Floats, Ints, Plan, has_gaps
from nearkin.engine.threads import run_blocks, slices

_TILE = 32 * WIDTH  # rows that stay in the cache while a block of others is compared with them
_GIVEN_AT_ONCE = 1 << 17


def mean_distances(plan: Plan, rows: Floats, labels: Ints, n_jobs: int | None) -> tuple[Floats, Floats]:
    """Return each row's mean distance to the rest of its cluster (NaN if it is alone), and the least to another."""
    plan, order = plan.given(has_gaps(rows)), np.argsort(labels, kind="stable")
    columns, starts = by_column(rows, order), np.append(0, np.cumsum(np.bincount(labels)))
    means, lanes = np.empty((2, len(rows))), np.arange(float(WIDTH))[None]

    def work(block: slice) -> None:
        ids = order[block]
        out = np.full((3, len(ids)), math.inf)
        _fill_means(plan, rows[ids], block.start, columns, starts, lanes, out)
        means[:, ids] = out[:2]

    run_blocks(work, slices(len(rows), max(WIDTH, 2 * TERMS_PER_BLOCK // rows.size)), n_jobs)
    return means[0], means[1]


def given_mean_distances(matrix: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Return what `mean_distances` does, from a matrix."""
    order, sizes, means = np.argsort(labels, kind="stable"), np.bincount(labels), np.empty((2, len(labels)))
    for block in slices(len(labels), _GIVEN_AT_ONCE // len(labels)):
        found = counted(matrix[block])
        np.fill_diagonal(found[:, block], 0.0)
        sums = np.add.reduceat(found.take(order, axis=1), np.cumsum(sizes) - sizes, axis=1)
        own = labels[block, None] == np.arange(len(sizes))
        with np.errstate(invalid="ignore"):
            means[:, block] = sums[own] / (sizes[labels[block]] - 1), np.where(own, math.inf, sums / sizes).min(axis=1)
    return means[0], means[1]


@kernel
def _fill_means(
    plan: Plan, rows: Floats, first: int, columns: Floats, starts: Ints, lanes: Floats, out: Floats
) -> None:
    own, other, sums = out[0], out[1], out[2]
    for cluster in range(len(starts) - 1):
        begin, end = starts[cluster], starts[cluster + 1]
        for at in range(len(rows)):
            sums[at] = 0.0
        for tile in range(begin, end, _TILE):
            for at in range(len(rows)):
                sums[at] += _sum_to_others(plan, rows[at], first + at, columns, tile, min(tile + _TILE, end), lanes)
        for at in range(len(rows)):
            if begin <= first + at < end:
                own[at] = sums[at] / (end - begin - 1)
            else:
                other[at] = min(other[at], sums[at] / (end - begin))


@inlined
def _sum_to_others(plan: Plan, row: Floats, own: int, columns: Floats, first: int, stop: int, lanes: Floats) -> float:
    """Add up a row's distances to a run of rows, but not to itself: with gaps, that one need not be 0."""
    total = splat(0.0)
    for start in range(first, stop, WIDTH):
        found = apart(plan, row, columns, start, 0.0)
        if start + WIDTH > stop or start <= own < start + WIDTH:
            positions = load(lanes, 0, 0) + start
            found = where(positions < stop, where(positions == own, 0.0, found), 0.0)
        total += found
    return total_of(total)
