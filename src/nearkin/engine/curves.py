"""Interpolate between points. NumPy's search for each value's place is a branch that the CPU can't foresee."""

import math

import numpy as np

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import kernel
from nearkin.engine.lanes import natural
from nearkin.engine.layout import as_rows
from nearkin.engine.plan import Floats, Ints


def interpolated(x: Floats, curves: Floats, missing: Floats, values: Floats) -> Floats:
    """Return (curve, value) for some (curve, point) at rising x. They stay level beyond its ends."""
    out = np.empty((len(curves), len(values)))
    _interpolate(as_rows(x), as_rows(curves), as_rows(missing), as_rows(values), np.empty(WIDTH, np.int64), out)
    return out


@kernel
def _interpolate(x: Floats, curves: Floats, missing: Floats, values: Floats, places: Ints, out: Floats) -> None:
    for start in range(0, len(values), WIDTH):
        some, span = values[start : start + WIDTH], len(x)
        for i in range(len(some)):
            places[i] = 0
        while span > 1:  # several searches take turns, so that none waits for its next point
            half = span // 2
            for i in range(len(some)):
                places[i] += half * (x[natural(places[i] + half)] <= some[i])
            span -= half
        for i in range(len(some)):
            low, high = natural(places[i]), natural(min(places[i] + 1, len(x) - 1))
            share = max(some[i] - x[low], 0.0) / (x[high] - x[low]) if x[high] > x[low] else 0.0
            for curve in range(len(curves)):
                between = curves[curve, low] + (curves[curve, high] - curves[curve, low]) * share
                out[curve, natural(start + i)] = missing[curve] if math.isnan(some[i]) else between
