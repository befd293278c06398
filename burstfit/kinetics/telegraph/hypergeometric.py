"""Gauss's hypergeometric function F(w) = 2F1(a, b; 1; w) and its slope, for positive a and b and many w in [0, 1).

Both come from one series of positive terms (DLMF 15.2.1), in which (a)ⱼ is the rising factorial:

    Tⱼ = (a)ⱼ₊₁ (b)ⱼ₊₁ wʲ / (j! (j + 1)!)
    F'(w) = Σ Tⱼ
    F(w) = 1 + w Σ Tⱼ / (j + 1)

A short series is summed term by term. A long one, of up to 10²⁰ terms, is smooth in the index j. So it equals an
integral, and can be summed in *strides*: a few hundred terms, each weighted by the distance to the next.
"""

import math
from typing import NamedTuple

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
    minimum,
    power_of_two,
    splat,
    sqrt,
    store,
    where,
)

_RESULT_ROWS = 3
VALUE, SLOPE, LOG_SCALE = range(_RESULT_ROWS)
"""The rows of what `evaluate` returns."""

_LONGEST_SHORT_SERIES = 300.0
"""In terms. Beyond it, strides are used."""
_TAIL_E_FOLDS = 20.0
"""Past their peak the terms fall by a factor e about every w / (1 - w) terms. So many such falls make the tail."""

# Summing term by term.
_TERMS_PER_CHECK = 6
_RESCALE_ABOVE = 1e50
_LEAST_TERM = 1e-100
"""A term under this share of the sum is set to 0 before it can become subnormal, which is slow."""
_LEAST_POWER = -500.0
"""Of two. The 1 in F is scaled down no further, as it has long ceased to matter."""

# Summing in strides.
_STRIDE_FIELDS = 4
_INDEX, _INVERSE, _LOG_INVERSE, _LOG_COEFFICIENT = range(_STRIDE_FIELDS)
"""What is tabulated for each stride: j, 1 / (j + 1) and its log, and the log of Tⱼ / wʲ times the stride's length."""
_FIRST_CAPACITY = 256
_STRIDES_PER_CHECK = 4
_NEGLIGIBLE_DIVISOR = 100
"""A stride is left out if its term, beside the largest, is under the tolerance divided by this."""
_SPREAD_ONSET = 20.0
_SPREAD_SOFTNESS = 1.5
"""Strides begin to lengthen around stride number `_SPREAD_ONSET`, over about this many strides."""
_BREADTH_MARGIN = 10.0
_PACE = 0.375
"""With these, strides are three quarters as long as the narrowest peak that the terms can have at that j."""
_LARGEST_LOG_GROWTH = 32.0
"""A lane that has long been done stops growing here, or it would overflow while it waits for the others."""

_STIRLING_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
"""The coefficients of 1/z⁹, 1/z⁷, … 1/z in Stirling's series for log Γ(z) (DLMF 5.11.1)."""
_STIRLING_SHIFT = 8
"""The series is used this far above its argument, where five terms are enough."""


class _Sum(NamedTuple):
    """F = `value` × exp(`log_scale`), and F' = `slope` × exp(`log_scale`)."""

    value: Lanes
    slope: Lanes
    log_scale: Lanes


@kernel
def evaluate(a: Floats, b: Floats, odds: Floats, tolerance: float) -> Floats:
    """F and F' at many points, for sixteen pairs of parameters.

    Args:
        a: (WIDTH,), positive.
        b: (WIDTH,), positive.
        odds: (points, WIDTH): w / (1 - w), which stays accurate where w itself would round to 1.
        tolerance: The relative error allowed. Strides reach about 1e-11 at best.

    Returns:
        (3, points, WIDTH). F is the row `VALUE` times exp(row `LOG_SCALE`), and F' likewise from the row `SLOPE`.
    """
    results = np.empty((_RESULT_ROWS, len(odds), WIDTH))
    is_long = np.zeros(len(odds), np.bool_)
    largest_long_odds = splat(0.0)
    for point in range(len(odds)):
        own_odds = load(odds, point, 0)
        is_long[point] = any_lane(_series_length(load(a, 0, 0), load(b, 0, 0), own_odds) > _LONGEST_SHORT_SERIES)
        if is_long[point]:
            largest_long_odds = maximum(own_odds, largest_long_odds)
        else:
            w = own_odds / (own_odds + 1.0)
            _store_sum(results, point, _sum_terms(load(a, 0, 0), load(b, 0, 0), w, tolerance))

    if any_lane(largest_long_odds):
        log_negligible = math.log(tolerance / _NEGLIGIBLE_DIVISOR)
        largest_log_w = np.empty(WIDTH)
        store(largest_log_w, 0, 0, _log_w(largest_long_odds))
        strides = _tabulate_strides(a, b, largest_log_w, log_negligible)
        for point in range(len(odds)):
            if is_long[point]:
                _store_sum(results, point, _sum_strides(strides, _log_w(load(odds, point, 0)), log_negligible))
    return results


@part
def _series_length(a: Lanes, b: Lanes, odds: Lanes) -> Lanes:
    """About how many terms matter: those up to the peak, where (a + j)(b + j) w = j², and a tail."""
    half_linear = (a + b) * odds * 0.5
    peak = half_linear + sqrt(fma(a * b, odds, half_linear * half_linear))
    return fma(odds, _TAIL_E_FOLDS, peak)


@part
def _sum_terms(a: Lanes, b: Lanes, w: Lanes, tolerance: float) -> _Sum:
    """F(w) and F'(w), term by term, until the rest is under the tolerance's share in every lane."""
    index = 0.0  # j
    inverse = 1.0  # 1 / (j + 1)
    term = a * b
    ratio = w  # of the last term to the one before
    slope = term
    value_sum = term  # Σ Tⱼ / (j + 1)
    power = splat(0.0)  # of two, that has been taken out of the term and the sums
    while True:
        for _ in range(_TERMS_PER_CHECK):
            index += 1.0
            next_inverse = 1 / (index + 1)
            ratio = (a + index) * (b + index) * (w * (inverse * next_inverse))
            inverse = next_inverse
            term *= ratio
            slope += term
            value_sum = fma(term, inverse, value_sum)
        if any_lane(slope > _RESCALE_ABOVE):
            shift = maximum(exponent(slope), 0.0)
            scale = power_of_two(-shift)
            term *= scale
            slope *= scale
            value_sum *= scale
            power += shift
        # Later ratios stay under the larger of this one and w, so the rest is under a geometric series.
        if not any_lane(term > slope * (1.0 - maximum(ratio, w)) * tolerance):
            scaled_one = power_of_two(maximum(-power, _LEAST_POWER))
            return _Sum(fma(w, value_sum, scaled_one), slope, power * LN2)
        term = where(term > slope * _LEAST_TERM, term, 0.0)


@kernel
def _tabulate_strides(a_lanes: Floats, b_lanes: Floats, largest_log_w: Floats, log_negligible: float) -> Floats:
    """What the sum in strides needs at every w up to the largest: (strides, _STRIDE_FIELDS, WIDTH).

    The three arrays are (WIDTH,). The table ends where the log of a term at the largest w has fallen from its peak by
    -`log_negligible`.
    """
    a = load(a_lanes, 0, 0)
    b = load(b_lanes, 0, 0)
    breadth = a + b + _BREADTH_MARGIN
    pace = _PACE / sqrt(breadth)
    # -log(Γ(a) Γ(b))
    log_constant = log(a * b) - _log_rising_factorial(splat(1.0), a) - _log_rising_factorial(splat(1.0), b)
    strides = np.empty((_FIRST_CAPACITY, _STRIDE_FIELDS, WIDTH))
    n_strides = 0
    log_peak = splat(-math.inf)
    while True:
        if n_strides == len(strides):
            full = strides
            strides = np.empty((2 * n_strides, _STRIDE_FIELDS, WIDTH))
            for row in range(_STRIDE_FIELDS * n_strides):
                store(strides, row, 0, load(full, row, 0))
        index, length = _place_stride(n_strides, breadth, pace)
        next_index = index + 1.0
        log_gammas = _log_rising_factorial(next_index, a) + _log_rising_factorial(next_index, b)
        log_coefficient = log_gammas + log_constant + log(length / next_index)
        store(strides[n_strides], _INDEX, 0, index)
        store(strides[n_strides], _INVERSE, 0, 1.0 / next_index)
        store(strides[n_strides], _LOG_INVERSE, 0, -log(next_index))
        store(strides[n_strides], _LOG_COEFFICIENT, 0, log_coefficient)
        n_strides += 1

        log_term = fma(index, load(largest_log_w, 0, 0), log_coefficient)
        log_peak = maximum(log_term, log_peak)
        if not any_lane(log_term > log_peak + log_negligible):
            return strides[:n_strides]


@part
def _place_stride(number: int, breadth: Lanes, pace: Lanes) -> tuple[Lanes, Lanes]:
    """The index j(u) of stride number u, and the stride's length dj/du.

        j(u) = u + breadth / 2 × sinh²(pace × ramp(u))

    The ramp is a softplus: 0 at first, and of slope 1 after the onset. So the indices start as the whole numbers, and
    spread so smoothly that the trapezoid rule in u is good to about 1e-11.
    """
    past_onset = (number - _SPREAD_ONSET) / _SPREAD_SOFTNESS
    ramp = _SPREAD_SOFTNESS * (max(past_onset, 0.0) + math.log1p(math.exp(-abs(past_onset))))
    inverse_ramp_slope = 1 + math.exp(-past_onset)
    growth = exp(minimum(pace * ramp, _LARGEST_LOG_GROWTH))
    sinh = (growth - 1.0 / growth) * 0.5
    cosh = (growth + 1.0 / growth) * 0.5
    index = fma(breadth * 0.5, sinh * sinh, number)
    length = fma(breadth * pace / inverse_ramp_slope, sinh * cosh, 1.0)
    return index, length


@part
def _sum_strides(strides: Floats, log_w: Lanes, log_negligible: float) -> _Sum:
    """F(w) and F'(w) from a table of strides. A first pass finds the peaks, and a second sums the terms near them."""
    log_slope_peak = splat(-math.inf)
    log_value_peak = splat(-math.inf)
    n_strides = 0
    while n_strides < len(strides):
        log_term = _log_term(strides[n_strides], log_w)
        log_slope_peak = maximum(log_term, log_slope_peak)
        log_value_peak = maximum(log_term + load(strides[n_strides], _LOG_INVERSE, 0), log_value_peak)
        n_strides += 1
        if n_strides % _STRIDES_PER_CHECK == 0 and not any_lane(log_term > log_slope_peak + log_negligible):
            break

    log_scale = maximum(log_slope_peak, 0.0)
    slope = splat(0.0)
    value_sum = splat(0.0)
    has_begun = False
    for stride in range(n_strides):
        log_term = _log_term(strides[stride], log_w)
        if not has_begun:  # the terms of F peak before those of F', so they say where to begin
            has_begun = any_lane(log_term + load(strides[stride], _LOG_INVERSE, 0) > log_value_peak + log_negligible)
        if has_begun:
            term = exp(log_term - log_scale)
            slope += term
            value_sum = fma(term, load(strides[stride], _INVERSE, 0), value_sum)
    return _Sum(fma(exp(log_w), value_sum, exp(-log_scale)), slope, log_scale)


@part
def _log_term(stride: Floats, log_w: Lanes) -> Lanes:
    """The log of Tⱼ times the stride's length, from one stride of the table, (_STRIDE_FIELDS, WIDTH)."""
    return fma(load(stride, _INDEX, 0), log_w, load(stride, _LOG_COEFFICIENT, 0))


@part
def _store_sum(results: Floats, point: int, found: _Sum) -> None:
    """Write one point of what `evaluate` returns."""
    store(results[VALUE], point, 0, found.value)
    store(results[SLOPE], point, 0, found.slope)
    store(results[LOG_SCALE], point, 0, found.log_scale)


@part
def _log_w(odds: Lanes) -> Lanes:
    """log w, from w / (1 - w)."""
    return -log1p(1.0 / odds)


@part
def _log_rising_factorial(z: Lanes, step: Lanes) -> Lanes:
    """log Γ(z + step) - log Γ(z) for z ≥ 1, with no cancellation where z is huge.

    Γ(z + 1) = z Γ(z) moves z up to where Stirling's series holds, and the two series are subtracted term by term.
    """
    numerator = splat(1.0)
    denominator = splat(1.0)
    for _ in range(_STIRLING_SHIFT):
        numerator *= z + step
        denominator *= z
        z += 1.0
    leading_terms = (z - 0.5) * log1p(step / z) + step * (log(z + step) - 1.0)
    correction = _stirling_correction(1.0 / (z + step)) - _stirling_correction(1.0 / z)
    return leading_terms + correction - log(numerator / denominator)


@part
def _stirling_correction(inverse: Lanes) -> Lanes:
    """log Γ(z) less (z - ½) log z - z + ½ log 2π, given 1 / z."""
    series = splat(0.0)
    for coefficient in _STIRLING_SERIES:
        series = fma(series, inverse * inverse, coefficient)
    return series * inverse
