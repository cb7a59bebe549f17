"""The engine's `pow`, on whole vectors, by range reduction and polynomials.

It is within a few units in the last place of libm's, and gives the same bits on every machine.
"""

import math

from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.simd.bits import masked_bits, scaled_bits, shift_bits
from nearkin.engine.kernels.simd.f64 import Lanes, splat, vmax, vmin, where

_FRACTION_BITS = 52
_FRACTION, _BIAS = (1 << _FRACTION_BITS) - 1, 1023
_ONE, _WHOLE = _BIAS << _FRACTION_BITS, (_BIAS + _FRACTION_BITS) << _FRACTION_BITS
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS  # adding this rounds to a whole number, and leaves it in the low bits
_HIGH_ONE = 2.0 ** (_FRACTION_BITS - 32)  # the exponent's lowest bit, in the high half of a float
_ROOT_TWO = math.sqrt(2)

# Taylor coefficients, highest first: log2((1 + s) / (1 - s)) / s in powers of s², and 2 ** f in powers of f.
_LOG2 = tuple(2 / math.log(2) / n for n in range(19, 0, -2))
_EXP2 = tuple(math.log(2) ** n / math.factorial(n) for n in range(13, -1, -1))


@inlined
def power_lower_bound(x: Lanes, p: float) -> Lanes:
    """Return a few percent less than x ** p, in a fraction of the time.

    Read as an integer, a float is its own logarithm, less up to 0.0861. So one multiplication raises it to a power.
    """
    offset = (_BIAS * (1.0 - p) - 0.0861 - 0.0005 * (1.0 + p)) * _HIGH_ONE  # with room for float32's rounding
    return where(x > 1e-300, scaled_bits(x, p, offset), x * 0.0)


@inlined
def polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    """Run Horner's rule on the odd and the even powers separately, which halves the dependency chain."""
    odd, even = splat(coefficients[0]), splat(coefficients[1])
    for at in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[at], even * (x * x) + coefficients[at + 1]
    return odd * x + even


@step
def power(x: Lanes, p: float) -> Lanes:
    """Return x ** p for x >= 0 and p > 0. Zero, one, infinity and NaN stay as they are.

    A subnormal x counts as about the least normal float.
    """
    exponent = masked_bits(shift_bits(x, -_FRACTION_BITS), 0x7FF, _WHOLE) - (2.0**_FRACTION_BITS + _BIAS)
    fraction = masked_bits(x, _FRACTION, _ONE)
    high = fraction > _ROOT_TWO
    fraction = where(high, fraction * 0.5, fraction)
    s = (fraction - 1.0) / (fraction + 1.0)
    series = polynomial(_LOG2, s * s)
    logarithm = where(high, exponent + 1.0, exponent) + s * series
    return where(x * 0.5 < x, exp2(logarithm * p), x)


@inlined
def exp2(logarithm: Lanes) -> Lanes:
    """Return 2 ** logarithm, or 0 where that is too small to be a normal float."""
    logarithm = vmin(vmax(logarithm, -_BIAS), _BIAS + 1)
    rounded = logarithm + _ROUNDER
    rest = logarithm - (rounded - _ROUNDER)
    return polynomial(_EXP2, rest) * shift_bits(rounded + _BIAS, _FRACTION_BITS)
