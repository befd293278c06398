"""Logarithms and exponentials of `Lanes`, good to a few units in the last place. libm has no portable vector form."""

import math

from burstfit.simd.compiler import part
from burstfit.simd.lanes import Lanes, absolute, exponent, fma, maximum, minimum, power_of_two, splat, where

LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52
_ATANH_SERIES = tuple(2 / power for power in range(17, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@part
def log(x: Lanes) -> Lanes:
    """For normal, positive x."""
    power = exponent(x * math.sqrt(2))
    mantissa = x * power_of_two(0.0 - power)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    series = splat(2 / 19)
    for coefficient in _ATANH_SERIES:
        series = fma(series, z * z, coefficient)
    return fma(power, LN2, z * series)


@part
def log1p(x: Lanes) -> Lanes:
    rounded = x + 1.0
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@part
def exp(x: Lanes) -> Lanes:
    """Exactly 0 below -700 and for NaN; it stops growing at 700."""
    bounded = minimum(maximum(x, -700.0), 700.0)
    power = fma(bounded, 1 / LN2, _ROUNDER) - _ROUNDER
    rest = fma(power, -_LN2_LOW, fma(power, -_LN2_HIGH, bounded))
    series = splat(1 / math.gamma(13.0))
    for coefficient in _EXP_SERIES:
        series = fma(series, rest, coefficient)
    return where(x >= -700.0, series * power_of_two(power), 0.0)


@part
def log_add_exp(a: Lanes, b: Lanes) -> Lanes:
    return maximum(a, b) + log(exp(0.0 - absolute(a - b)) + 1.0)


@part
def scale_by(power: Lanes) -> Lanes:
    """2 to a whole power up to 1023, and 0 below -900: subnormal numbers are slow, and never matter here."""
    return power_of_two(where(power >= -900.0, power, -1023.0))
