"""Piecewise linear interpolation of several curves at once."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.engine.runtime.layout import WIDTH, as_rows
from nearkin.engine.runtime.library import kernels


def interpolated(x: Floats, curves: Floats, missing: Floats, values: Floats) -> Floats:
    """Return (curve, value) for some (curve, point) at rising x. They stay level beyond its ends."""
    out = np.empty((len(curves), len(values)))
    kernels.interpolate(as_rows(x), as_rows(curves), as_rows(missing), as_rows(values), np.empty(WIDTH, np.int64), out)
    return out
