"""Choose equal-frequency bins from a sample, and encode the rows."""

import math

import numpy as np

from nearkin.arrays import Flags1D, Floats, Floats2D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels.simd.f64 import Lanes, load, movemask
from nearkin.engine.kernels.simd.scalar import nonneg, popcount
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.codes import BLOCK, Bins

_ABOVE_ALL = float(np.finfo(np.float64).max)  # missing values are binned as infinity, which is above even this


@kernel
def bin_parts(
    bins: Bins,
    count: int,
    columns: Floats2D,
    has_missing: Flags1D,
    sample: Floats2D,
    first: int,
    stop: int,
    edges: Floats2D,
) -> None:
    """Choose the bins of some parts from a sorted sample, and encode the first `count` rows."""
    for at in range(first, stop):
        part, lows, highs = bins.parts[at], bins.lows[at], bins.highs[at]
        edges[0, 0] = -math.inf
        _choose_edges(sample[part.feature], part.bins - has_missing[part.feature], edges[0, 1:])
        _add_digits(bins, at, columns, count, load(edges, 0, part.first + 1))
        for code in range(WIDTH - 1, -1, -1):
            own = code // part.digit % part.bins
            lows[code], highs[code] = (math.nan, math.nan) if highs[own] == math.inf else (lows[own], highs[own])
        if part.bins > WIDTH:
            lows[0], highs[0] = math.inf, -math.inf


@inlined
def _add_digits(bins: Bins, at: int, columns: Floats, count: int, upper: Lanes) -> None:
    """Add a part's bins to the codes, and record the least and greatest value in each bin."""
    part, lows, highs = bins.parts[at], bins.lows[at], bins.highs[at]
    feature, subquantizer, digit = nonneg(part.feature), part.subquantizer, part.digit
    for start in range(0, count, WIDTH):
        codes = bins.codes[nonneg(start) // BLOCK, nonneg(subquantizer * BLOCK + start % BLOCK) :]
        # A leaf's rows often have the same value, which is then binned once.
        alike = movemask(load(columns, feature, start) == columns[feature, nonneg(start)]) == 0xFFFF
        own = 0
        for lane in range(1 if alike else min(WIDTH, count - start)):
            value = columns[feature, nonneg(start + lane)]
            value = value if value < math.inf else math.inf
            own = nonneg(popcount(movemask(upper < value))) % WIDTH
            codes[lane] += own * digit
            if value < lows[own] or value > highs[own]:
                lows[own], highs[own] = min(lows[own], value), max(highs[own], value)
        for lane in range(1, WIDTH if alike else 0):
            codes[lane] += own * digit


@step
def _choose_edges(sample: Floats, bins: int, edges: Floats) -> None:
    """Find upper edges that share a sorted sample evenly among the bins. A common value gets one to itself."""
    count, start, values = 0, 0, 0
    while count < len(sample) and not math.isnan(sample[count]):
        values += count == 0 or sample[count] > sample[count - 1]
        count += 1
    for at in range(len(edges)):
        edges[at] = _ABOVE_ALL if at < bins else math.inf
        if start < count and at < bins - 1:
            last = start + (max(0, (count - start) // (bins - at) - 1) if values > bins else 0)
            if last + 1 < count and sample[last + 1] == sample[last] != sample[start]:
                while sample[last] == sample[last + 1]:
                    last -= 1
            edges[at] = sample[last]
            while start < count and sample[start] <= edges[at]:
                start += 1
