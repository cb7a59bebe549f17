"""The mean distances from each row to its own cluster and to the nearest other, without a matrix."""

import math

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.points import TERMS_PER_BLOCK
from nearkin.engine.clustering.precomputed import filled_copy
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH, by_column
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import run_blocks, slices

_GIVEN_AT_ONCE = 1 << 17


def mean_distances(plan: Plan, rows: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Return each row's mean distance to the rest of its cluster (NaN if it is alone), and the least to another."""
    plan, order = plan.for_rows(rows), np.argsort(labels, kind="stable")
    columns, starts = by_column(rows, order), np.append(0, np.cumsum(np.bincount(labels)))
    means, lanes = np.empty((2, len(rows))), np.arange(float(WIDTH))[None]

    def work(block: slice) -> None:
        ids = order[block]
        out = np.full((3, len(ids)), math.inf)
        kernels.fill_mean_distances(plan, rows[ids], block.start, columns, starts, lanes, out)
        means[:, ids] = out[:2]

    run_blocks(work, slices(len(rows), max(WIDTH, 2 * TERMS_PER_BLOCK // rows.size)))
    return means[0], means[1]


def given_mean_distances(matrix: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Return what `mean_distances` does, from a matrix."""
    order, sizes, means = np.argsort(labels, kind="stable"), np.bincount(labels), np.empty((2, len(labels)))
    for block in slices(len(labels), _GIVEN_AT_ONCE // len(labels)):
        found = filled_copy(matrix[block])
        np.fill_diagonal(found[:, block], 0.0)
        sums = np.add.reduceat(found.take(order, axis=1), np.cumsum(sizes) - sizes, axis=1)
        own = labels[block, None] == np.arange(len(sizes))
        with np.errstate(invalid="ignore"):
            means[:, block] = sums[own] / (sizes[labels[block]] - 1), np.where(own, math.inf, sums / sizes).min(axis=1)
    return means[0], means[1]
