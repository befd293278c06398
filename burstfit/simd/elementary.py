"""Logarithms and exponentials of `Lanes`, good to a few units in the last place.

The C library has no portable vector form of them. Each function works on every lane by itself.
"""

import math

from burstfit.simd.compiler import part
from burstfit.simd.lanes import Lanes, absolute, exponent, fma, maximum, minimum, power_of_two, splat, where

LN2 = math.log(2)

# These two sum to log 2. The first has so few bits that its product with a double's exponent is exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094173e-06

_ROUNDER = 1.5 * 2.0**52
"""Doubles of this size are 1 apart, so adding and then subtracting it rounds to a whole number."""
_LARGEST_EXP_ARGUMENT = 700.0
"""Just inside the range of normal doubles, which ends near e^±708."""
_LOWEST_USEFUL_POWER = -900.0
_POWER_OF_ZERO = -1023.0
"""The power for which `power_of_two` gives 0."""

# The coefficients of two Taylor series, from the highest power down, as Horner's rule takes them.
_ATANH_LEADING = 2 / 19
_ATANH_SERIES = tuple(2 / power for power in range(17, 0, -2))
_EXP_LEADING = 1 / math.factorial(12)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@part
def log(x: Lanes) -> Lanes:
    """The natural logarithm of a positive x that is not subnormal. Other x give no error, and no meaningful value.

    With x = m × 2^p and m between 1/√2 and √2, log x = p log 2 + 2 atanh z, where z = (m - 1) / (m + 1).
    """
    power = exponent(x * math.sqrt(2))
    mantissa = x * power_of_two(-power)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    series = splat(_ATANH_LEADING)
    for coefficient in _ATANH_SERIES:
        series = fma(series, z * z, coefficient)
    return fma(power, LN2, z * series)


@part
def log1p(x: Lanes) -> Lanes:
    """log(1 + x) for x > -1. It stays accurate for tiny x, by adding back what rounding 1 + x has lost."""
    rounded = x + 1.0
    lost = x - (rounded - 1.0)
    return log(rounded) + lost / rounded


@part
def exp(x: Lanes) -> Lanes:
    """e^x. It is exactly 0 below -700 and for NaN, and stops growing at 700.

    With x = p log 2 + r and p whole, e^x = 2^p e^r, and r is small enough for a short Taylor series.
    """
    bounded = minimum(maximum(x, -_LARGEST_EXP_ARGUMENT), _LARGEST_EXP_ARGUMENT)
    power = nearest_power_of_two(bounded)
    remainder = fma(power, -_LN2_HIGH, bounded)
    remainder = fma(power, -_LN2_LOW, remainder)
    series = splat(_EXP_LEADING)
    for coefficient in _EXP_SERIES:
        series = fma(series, remainder, coefficient)
    return where(x >= -_LARGEST_EXP_ARGUMENT, series * power_of_two(power), 0.0)


@part
def log_add_exp(a: Lanes, b: Lanes) -> Lanes:
    """log(e^a + e^b), with no overflow however large a and b are."""
    return maximum(a, b) + log(exp(-absolute(a - b)) + 1.0)


@part
def nearest_power_of_two(log_x: Lanes) -> Lanes:
    """The whole number p that is nearest to log₂ x, given the natural logarithm of x."""
    return fma(log_x, 1 / LN2, _ROUNDER) - _ROUNDER


@part
def scale_by(power: Lanes) -> Lanes:
    """2 to a whole power up to 1023, and 0 below -900: subnormal numbers are slow, and never matter here."""
    return power_of_two(where(power >= _LOWEST_USEFUL_POWER, power, _POWER_OF_ZERO))


@part
def rescaled(mantissa: Lanes, power: Lanes) -> tuple[Lanes, Lanes]:
    """The number mantissa × 2^power, as a new mantissa between 1 and 2 and a new power. Nothing is rounded.

    A long product that is carried as such a pair, and rescaled now and then, can neither overflow nor underflow.
    """
    shift = exponent(mantissa)
    return mantissa * power_of_two(-shift), power + shift


@part
def log_scaled(mantissa: Lanes, power: Lanes) -> Lanes:
    """The natural logarithm of mantissa × 2^power, a number that may lie far beyond the range of a double."""
    return fma(power, LN2, log(mantissa))
