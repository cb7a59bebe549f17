"""The one `pow` of the engine, on whole vectors. It is within a few units in the last place of libm's."""

import math

from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import Lanes, greater, lesser, patched, shifted, splat, where

_FRACTION_BITS = 52
_FRACTION, _BIAS = (1 << _FRACTION_BITS) - 1, 1023
_ONE, _WHOLE = _BIAS << _FRACTION_BITS, (_BIAS + _FRACTION_BITS) << _FRACTION_BITS
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS  # adding this rounds to a whole number, and leaves it in the low bits
_ROOT_TWO = math.sqrt(2)

# Taylor coefficients, highest first: log2((1 + s) / (1 - s)) / s in powers of s², and 2 ** f in powers of f.
_LOG2 = tuple(2 / math.log(2) / n for n in range(21, 0, -2))
_EXP2 = tuple(math.log(2) ** n / math.factorial(n) for n in range(13, -1, -1))


@step
def power(x: Lanes, p: float) -> Lanes:
    """Return x ** p for x >= 0 and p > 0. Zero, one, infinity and NaN stay as they are."""
    exponent = patched(shifted(x, -_FRACTION_BITS), 0x7FF, _WHOLE) - (2.0**_FRACTION_BITS + _BIAS)
    fraction = patched(x, _FRACTION, _ONE)
    high = fraction > _ROOT_TWO
    fraction = where(high, fraction * 0.5, fraction)
    s = (fraction - 1.0) / (fraction + 1.0)
    series = splat(0.0)
    for coefficient in _LOG2:
        series = series * (s * s) + coefficient
    logarithm = where(high, exponent + 1.0, exponent) + s * series
    return where((x > 0.0) & (x < math.inf), two_to_the(logarithm * p), x)


@inlined
def two_to_the(logarithm: Lanes) -> Lanes:
    """Return 2 ** logarithm, or 0 where that is too small to be a normal float."""
    logarithm = lesser(greater(logarithm, -_BIAS), _BIAS + 1)
    rounded = logarithm + _ROUNDER
    rest = logarithm - (rounded - _ROUNDER)
    series = splat(0.0)
    for coefficient in _EXP2:
        series = series * rest + coefficient
    return series * shifted(rounded + _BIAS, _FRACTION_BITS)
