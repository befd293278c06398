"""F(w) = 2F1(a, b; 1; w) and its derivative, for positive a and b and many w in [0, 1), by their positive series.

    F'(w) = Σ Tⱼ        F(w) = 1 + w Σ Tⱼ / (j + 1)        Tⱼ = (a)ⱼ₊₁ (b)ⱼ₊₁ wʲ / (j! (j + 1)!)

A short series is summed term by term. A long one, of up to 10²⁰ terms, is smooth in j, so it equals an integral and
can be summed in strides.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, exp, log, log1p
from burstfit.simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    exponent,
    fma,
    load,
    maximum,
    power_of_two,
    splat,
    sqrt,
    store,
    where,
)

VALUE, SLOPE, LOG_SCALE = 0, 1, 2
_J, _INVERSE, _LOG_INVERSE, _LOG_COEFFICIENT = range(4)
_LONGEST = 300.0
_STRIDE = 6
_ONSET, _SOFTNESS = 20.0, 1.5
_STIRLING = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


@kernel
def evaluate(a: Floats, b: Floats, odds: Floats, tolerance: float) -> Floats:
    """`a` and `b` are (WIDTH,), and `odds` (points, WIDTH) holds w / (1 - w).

    Returns (3, points, WIDTH): F = `VALUE` × exp(`LOG_SCALE`), and F' likewise from `SLOPE`.
    """
    out, long, log_w = np.empty((3, len(odds), WIDTH)), np.zeros(len(odds), np.bool_), np.empty(WIDTH)
    first, second, largest = load(a, 0, 0), load(b, 0, 0), splat(0.0)
    for point in range(len(odds)):
        own = load(odds, point, 0)
        half = (first + second) * own * 0.5
        peak = half + sqrt(fma(first * second, own, half * half))
        long[point] = any_lane(fma(own, 20.0, peak) > _LONGEST)
        if long[point]:
            largest = maximum(own, largest)
        else:
            _put(out, point, *_sum_terms(first, second, own / (own + 1.0), tolerance))
    if any_lane(largest):
        store(log_w, 0, 0, _log_w(largest))
        table = _strides(a, b, log_w, tolerance)
        for point in range(len(odds)):
            if long[point]:
                _put(out, point, *_sum_strides(table, _log_w(load(odds, point, 0)), math.log(tolerance / 100)))
    return out


@part
def _sum_terms(a: Lanes, b: Lanes, w: Lanes, tolerance: float) -> tuple[Lanes, Lanes, Lanes]:
    term, j, power = a * b, 0.0, splat(0.0)
    slope, value, inverse, ratio = term, term, 1.0, w
    while True:
        for _ in range(_STRIDE):
            j += 1.0
            next_inverse = 1 / (j + 1)
            ratio, inverse = (a + j) * (b + j) * (w * (inverse * next_inverse)), next_inverse
            term *= ratio
            slope, value = slope + term, fma(term, inverse, value)
        if any_lane(slope > 1e50):
            shift = maximum(exponent(slope), 0.0)
            scale = power_of_two(0.0 - shift)
            term, slope, value, power = term * scale, slope * scale, value * scale, power + shift
        # Later ratios stay under the larger of this one and w, so the rest is under a geometric series.
        if not any_lane(term > slope * (1.0 - maximum(ratio, w)) * tolerance):
            return fma(w, value, power_of_two(maximum(0.0 - power, -500.0))), slope, power * LN2
        term = where(term > slope * 1e-100, term, 0.0)  # subnormal numbers are slow


@kernel
def _strides(a: Floats, b: Floats, log_w: Floats, tolerance: float) -> Floats:
    """(points, 4, WIDTH), far enough for w: j, 1 / (j + 1) and its log, and the log of Tⱼ / wʲ times the stride.

    The points j(u), for whole u, are the whole numbers at first and then spread smoothly, to three quarters of the
    terms' narrowest width apart. That makes the trapezoid rule good to about 1e-11.
    """
    first, second = load(a, 0, 0), load(b, 0, 0)
    breadth = first + second + 10.0
    pace = 0.375 / sqrt(breadth)
    offset = log(first * second) - _log_rise(splat(1.0), first) - _log_rise(splat(1.0), second)
    table, used, best = np.empty((256, 4, WIDTH)), 0, splat(-math.inf)
    while True:
        if used == len(table):
            table, shorter = np.empty((2 * used, 4, WIDTH)), table
            for row in range(4 * used):
                store(table, row, 0, load(shorter, row, 0))
        past = (used - _ONSET) / _SOFTNESS
        ramp = _SOFTNESS * (max(past, 0.0) + math.log1p(math.exp(-abs(past))))
        # A lane that has long been done stops growing, or it would overflow while it waits for the others.
        growth = exp(where(pace * ramp < 32.0, pace * ramp, 32.0))
        sinh, cosh = (growth - 1.0 / growth) * 0.5, (growth + 1.0 / growth) * 0.5
        j = fma(breadth * 0.5, sinh * sinh, used)
        stride = fma(breadth * pace / (1 + math.exp(-past)), sinh * cosh, 1.0)
        coefficient = _log_rise(j + 1.0, first) + _log_rise(j + 1.0, second) + offset + log(stride / (j + 1.0))
        store(table[used], _J, 0, j)
        store(table[used], _INVERSE, 0, 1.0 / (j + 1.0))
        store(table[used], _LOG_INVERSE, 0, 0.0 - log(j + 1.0))
        store(table[used], _LOG_COEFFICIENT, 0, coefficient)
        used += 1
        term = fma(j, load(log_w, 0, 0), coefficient)
        best = maximum(term, best)
        if not any_lane(term > best + math.log(tolerance / 100)):
            return table[:used]


@part
def _sum_strides(table: Floats, log_w: Lanes, negligible: float) -> tuple[Lanes, Lanes, Lanes]:
    peak, value_peak, rows = splat(-math.inf), splat(-math.inf), 0
    while rows < len(table):
        term = fma(load(table[rows], _J, 0), log_w, load(table[rows], _LOG_COEFFICIENT, 0))
        peak, value_peak = maximum(term, peak), maximum(term + load(table[rows], _LOG_INVERSE, 0), value_peak)
        rows += 1
        if rows % 4 == 0 and not any_lane(term > peak + negligible):
            break
    log_scale, slope, value, past = maximum(peak, 0.0), splat(0.0), splat(0.0), False
    for row in range(rows):
        term = fma(load(table[row], _J, 0), log_w, load(table[row], _LOG_COEFFICIENT, 0))
        # The terms of F peak before those of F', so they say where to begin.
        past = past or any_lane(term + load(table[row], _LOG_INVERSE, 0) > value_peak + negligible)
        if past:
            term = exp(term - log_scale)
            slope, value = slope + term, fma(term, load(table[row], _INVERSE, 0), value)
    return fma(exp(log_w), value, exp(0.0 - log_scale)), slope, log_scale


@part
def _put(out: Floats, point: int, value: Lanes, slope: Lanes, log_scale: Lanes) -> None:
    store(out[VALUE], point, 0, value)
    store(out[SLOPE], point, 0, slope)
    store(out[LOG_SCALE], point, 0, log_scale)


@part
def _log_w(odds: Lanes) -> Lanes:
    return 0.0 - log1p(1.0 / odds)


@part
def _log_rise(z: Lanes, step: Lanes) -> Lanes:
    """log Γ(z + step) - log Γ(z), with no cancellation where z is huge: Stirling's series, eight places further up."""
    above, below = splat(1.0), splat(1.0)
    for _ in range(8):
        above, below, z = above * (z + step), below * z, z + 1.0
    series = _stirling(1.0 / (z + step)) - _stirling(1.0 / z)
    return (z - 0.5) * log1p(step / z) + step * (log(z + step) - 1.0) + series - log(above / below)


@part
def _stirling(inverse: Lanes) -> Lanes:
    series = splat(0.0)
    for coefficient in _STIRLING:
        series = fma(series, inverse * inverse, coefficient)
    return series * inverse
