"""Piecewise linear interpolation of several curves at once."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.engine.runtime.layout import WIDTH, as_rows
from nearkin.engine.runtime.library import kernels


def interpolated(x: Floats, curves: Floats, missing: Floats, values: Floats) -> Floats:
    """Return (curve, value) for some (curve, point) at rising x. They stay level beyond its ends."""
    if not len(x) or curves.shape != (len(missing), len(x)):
        raise ValueError("Each curve needs a height at each point, and one for a missing value.")
    out = np.empty((len(curves), len(values)))
    kernels.interpolate(as_rows(x), as_rows(curves), as_rows(missing), as_rows(values), np.empty(WIDTH, np.int64), out)
    return out
