"""A scalar quantiser to int16, for wide tables under Euclid's norm.

Among many features all distances are much alike, and the fast scan's few bins would let most rows pass. This quantiser
is thousands of times finer, and its distances come from dot products, which cost one multiplication for each feature.

Rows that lie near a subspace, as embeddings do, are first projected onto it. That brings no two farther apart.
"""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Floats1D, Floats2D, Int16s2D, Int32s2D
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import aligned
from nearkin.engine.runtime.threads import run_blocks, slices
from nearkin.engine.search.codes import BLOCK, sample_of
from nearkin.engine.search.tree import Tree

# These come from experiments.
_WIDE = 32  # features
_MOST_CAPPED = 0.05  # of the features: int16 has only a poor bound for a mismatch among three labels or more
_FAR = 16  # values this many times farther out than a usual row are clipped, so that they don't coarsen the steps
_PROJECTED_FROM = 96, 4096  # features and rows
_MEASURING = 20  # what a feature of a row that passes costs, beside a coordinate of any row
_ASKED, _NEAREST = 64, 3

_RADIUS = 24_000  # no point is farther from the middle, so no sum overflows 32 bits


class Int16Rows(NamedTuple):
    """A tree's rows as points, in the tree's order. But for rounding, none are farther apart than their rows."""

    points: Int16s2D  # (vector of rows, (pair of features * WIDTH + row in the vector) * 2 + feature in the pair)
    halves: Int32s2D  # (vector of rows, row): half the point's squared length
    lows: Floats1D  # a feature's values are clipped to these
    highs: Floats1D
    scales: Floats1D
    unit: float  # the quantiser's steps in a distance of 1
    basis: Floats2D  # (feature, coordinate), with orthonormal columns; empty if each feature is a coordinate
    width: int  # the number of coordinates, which come in pairs


_NO_INT16_ROWS = Int16Rows(
    np.empty((0, 0), np.int16),
    np.empty((0, 0), np.int32),
    np.empty(0),
    np.empty(0),
    np.empty(0),
    0.0,
    np.empty((0, 0)),
    0,
)


def quantize_rows(plan: Plan, tree: Tree, count: int) -> Int16Rows:
    """Quantise the first `count` rows of a tree, or none if int16 doesn't suit them."""
    columns = tree.columns
    if not count or not plan.is_capped_euclidean or len(columns) < _WIDE:
        return _NO_INT16_ROWS
    sample, terms = sample_of(columns, count), plan.terms
    lows, highs, middles = sample.min(axis=1), sample.max(axis=1), np.median(sample[:, ::8], axis=1)
    with np.errstate(all="ignore"):
        capped = np.fmin(terms["scale"], terms["cap"] / (highs - lows))
        scales = np.where(highs > lows, capped * np.sqrt(terms["weight"]), 0.0)
        spans = _FAR * np.median(np.linalg.norm((sample.T - middles) * scales, axis=1)) / scales
        lows, highs = np.fmax(lows, middles - spans), np.fmin(highs, middles + spans)
        unit = float(2 * _RADIUS / np.linalg.norm((highs - lows) * scales))
        scales *= unit
    if np.mean(capped < terms["scale"]) > _MOST_CAPPED or not (1e-90 < unit < 1e90 and np.isfinite(scales).all()):
        return _NO_INT16_ROWS
    basis = _NO_INT16_ROWS.basis
    if len(columns) >= _PROJECTED_FROM[0] and count >= _PROJECTED_FROM[1]:
        from nearkin.engine.runtime.blas import single_threaded_blas  # loads SciPy

        samples = (own.T.clip(lows, highs) - middles for own in (sample, sample_of(columns[:, 1:], count - 1)))
        with single_threaded_blas():
            basis = _principal_axes(*(own * scales for own in samples))
    vectors, width = -(-count // BLOCK) * BLOCK // WIDTH, basis.shape[1] or len(columns) + len(columns) % 2
    points, halves = aligned((vectors, width * WIDTH), np.int16), aligned((vectors, WIDTH), np.int32)
    int16 = Int16Rows(points, halves, lows, highs, scales, unit, basis, width)

    def work(block: slice) -> None:
        kernels.fill_int16_rows(int16, tree.rows, tree.positions, block.start, block.stop, np.zeros(width))

    run_blocks(work, slices(count, 64 * BLOCK))
    return int16


def _principal_axes(rows: Floats, others: Floats) -> Floats:
    """Return as many principal axes of some rows as make a scan of others quickest, or none."""
    features = rows.shape[1]
    sketch = rows.T @ (rows @ rows[: min(features // 2, len(rows))].T)  # one step of subspace iteration
    span = np.linalg.qr(sketch)[0]
    axes = span @ np.linalg.eigh((within := rows @ span).T @ within)[1][:, ::-1]

    def squares(points: Floats) -> Floats:
        norms = np.square(points).sum(axis=1)
        return norms[:_ASKED, None] + norms[_ASKED:] - 2 * points[:_ASKED] @ points[_ASKED:].T

    radii, projected = np.partition(squares(others), _NEAREST - 1)[:, _NEAREST - 1, None], others @ axes
    costs = {0: 0.7 * features}
    for width in range(WIDTH, axes.shape[1] + 1, WIDTH):
        passed = np.mean(squares(projected[:, :width]) <= radii) - _NEAREST / (len(others) - _ASKED)
        costs[width] = width + _MEASURING * features * passed
    width = min(costs, key=costs.__getitem__)
    return np.ascontiguousarray(axes[:, :width])
