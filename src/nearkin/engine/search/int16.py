"""A scalar quantiser to int16, for wide tables under Euclid's norm.

Among many features all distances are much alike, and the fast scan's few bins would let most rows pass. This quantiser
is thousands of times finer, and its distances come from dot products, which cost one multiplication for each feature.
"""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Floats1D, Int16s2D, Int32s2D
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import aligned
from nearkin.engine.runtime.threads import run_blocks, slices
from nearkin.engine.search.codes import BLOCK, sample_of

# These come from experiments.
_WIDE = 32  # features
_MOST_CAPPED = 0.05  # of the features: int16 has only a poor bound for a mismatch among three labels or more
_FAR = 16  # values this many times farther out than a usual row are clipped, so that they don't coarsen the steps

_RADIUS = 24_000  # no point is farther from the middle, so no sum overflows 32 bits


class Int16Rows(NamedTuple):
    """A tree's rows as points, in the tree's order. But for rounding, none are farther apart than their rows."""

    points: Int16s2D  # (vector of rows, (pair of features * WIDTH + row in the vector) * 2 + feature in the pair)
    halves: Int32s2D  # (vector of rows, row): half the point's squared length
    lows: Floats1D  # a feature's values are clipped to these
    highs: Floats1D
    scales: Floats1D
    unit: float  # the quantiser's steps in a distance of 1


_NO_INT16_ROWS = Int16Rows(
    np.empty((0, 0), np.int16), np.empty((0, 0), np.int32), np.empty(0), np.empty(0), np.empty(0), 0.0
)


def quantize_rows(plan: Plan, columns: Floats, count: int) -> Int16Rows:
    """Quantise the first `count` rows of a table that is stored by column, or none if int16 doesn't suit them."""
    if not count or not plan.is_capped_euclidean or len(columns) < _WIDE:
        return _NO_INT16_ROWS
    sample, terms = sample_of(columns, count), plan.terms
    lows, highs, middles = sample.min(axis=1), sample.max(axis=1), np.median(sample, axis=1)
    with np.errstate(all="ignore"):
        capped = np.fmin(terms["scale"], terms["cap"] / (highs - lows))
        scales = np.where(highs > lows, capped * np.sqrt(terms["weight"]), 0.0)
        spans = _FAR * np.median(np.linalg.norm((sample.T - middles) * scales, axis=1)) / scales
        lows, highs = np.fmax(lows, middles - spans), np.fmin(highs, middles + spans)
        unit = float(2 * _RADIUS / np.linalg.norm((highs - lows) * scales))
        scales *= unit
    if np.mean(capped < terms["scale"]) > _MOST_CAPPED or not (1e-90 < unit < 1e90 and np.isfinite(scales).all()):
        return _NO_INT16_ROWS
    vectors = -(-count // BLOCK) * BLOCK // WIDTH
    points = aligned((vectors, padded_width(len(columns)) * WIDTH), np.int16)
    int16 = Int16Rows(points, aligned((vectors, WIDTH), np.int32), lows, highs, scales, unit)
    run_blocks(lambda rows: kernels.fill_int16_rows(int16, columns, rows.start, rows.stop), slices(count, 64 * BLOCK))
    return int16


def padded_width(features: int) -> int:
    """Return the number of coordinates of a point, which come in pairs."""
    return features + features % 2
