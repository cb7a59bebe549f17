"""Linear interpolation with a branchless binary search. That of `np.interp` is slowed by mispredicted branches."""

import math

from nearkin.arrays import Floats1D, Floats2D, Ints1D
from nearkin.engine.compile.decorators import kernel
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.runtime.layout import WIDTH


@kernel
def interpolate(
    x: Floats1D, curves: Floats2D, missing: Floats1D, values: Floats1D, places: Ints1D, out: Floats2D
) -> None:
    """Write each curve's height at each value to `out`."""
    for start in range(0, len(values), WIDTH):
        some, span = values[start : start + WIDTH], len(x)
        for i in range(len(some)):
            places[i] = 0
        while span > 1:  # interleaving several searches hides the latency of their loads
            half = span // 2
            for i in range(len(some)):
                places[i] += half * (x[nonneg(places[i] + half)] <= some[i])
            span -= half
        for i in range(len(some)):
            low, high = nonneg(places[i]), nonneg(min(places[i] + 1, len(x) - 1))
            share = max(some[i] - x[low], 0.0) / (x[high] - x[low]) if x[high] > x[low] else 0.0
            for curve in range(len(curves)):
                between = curves[curve, low] + (curves[curve, high] - curves[curve, low]) * share
                out[curve, nonneg(start + i)] = missing[curve] if math.isnan(some[i]) else between
