"""The telegraph's steady state by the positive recursion, for sixteen parameter draws at a time.

With k the synthesis rate, the master equation gives, downward in the count n:

    ON(n) = (n + 1) (ON(n + 1) + OFF(n + 1)) / k        OFF(n) = (koff ON(n) + (n + 1) OFF(n + 1)) / (kon + n)

Nothing is subtracted, so every probability keeps its relative accuracy. Thinning normalises each size level from the
one below: P(0; k') = Σ θⁿ P(n; k) with θ = 1 - k'/k, and P(0; 0) = 1.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.copies import OFF, ON, POWER, WORK_ROWS, add_level
from burstfit.kinetics.grid import Grid
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, exp, log, log1p, scale_by
from burstfit.simd.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    exponent,
    fma,
    load,
    maximum,
    padded,
    power_of_two,
    splat,
    store,
    where,
)

LOG_RATE_LIMIT = 30.0
"""Within e^±30 for kon, burst size and koff, no step overflows between rescalings."""
_STRIDE = 6


def log_pmf(log_rates: Floats, grid: Grid, copies: int = 1) -> Floats:
    """The grid's sums, (rows, draws), for `log_rates` (3, draws): the logs of kon, burst size and koff."""
    return log_pmf_kernel(padded(log_rates), grid, copies)[:, : log_rates.shape[1]]


@kernel
def log_pmf_kernel(log_rates: Floats, grid: Grid, copies: int) -> Floats:
    top = 0
    for level in range(len(grid.sizes)):
        top = max(top, grid.counts[grid.starts[level + 1] - 1])
    out = np.zeros((grid.n_rows, log_rates.shape[1]))
    joint = np.empty((3, top + 1, WIDTH))
    work = np.empty((WORK_ROWS, top + 1 if copies > 1 else 0, WIDTH))
    inverses = np.empty((top + 1, WIDTH))
    for column in range(0, log_rates.shape[1], WIDTH):
        kon, koff, ksyn, usable = _rates(log_rates, column, grid, top)
        for count in range(top):
            store(inverses, count, 0, 1.0 / (kon + count))
        lower, log_p0 = 0.0, splat(0.0)
        # SizeNodes below 0 are stepping stones, each a third of the next, that spare the first level a long tail.
        stones = 0
        while any_lane(ksyn * (grid.sizes[0] / 3.0**stones) > maximum(koff * 8.0, 64.0)):
            stones += 1
        for level in range(-stones, len(grid.sizes)):
            size = grid.sizes[level] if level >= 0 else grid.sizes[0] * 3.0**level
            last = grid.counts[grid.starts[level + 1] - 1] if level >= 0 else 0
            theta, k = max(1 - lower / size, 0.0), ksyn * size
            on, off, total, power = _tail(kon, koff, k, theta, last, log_p0, grid.tolerance)
            log_first, log_total = _descend(on, off, total, power, koff, k, theta, last, inverses, joint)
            log_normaliser = log_total - log_p0
            lower, log_p0 = size, log_first - log_normaliser
            if level >= 0:
                add_level(joint, log_normaliser, grid, level, copies, work, out, column)
        if any_lane(1.0 - usable):
            for row in range(grid.n_rows):
                store(out, row, column, where(usable, load(out, row, column), -math.inf))
    return out


@part
def _rates(log_rates: Floats, column: int, grid: Grid, top: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """kon, koff and ksyn, and which lanes are usable; the others get harmless rates."""
    log_kon, log_size, log_koff = load(log_rates, 0, column), load(log_rates, 1, column), load(log_rates, 2, column)
    kon, koff, ksyn = exp(log_kon), exp(log_koff), exp(log_size + log_koff)
    usable = (absolute(log_kon) <= LOG_RATE_LIMIT) * (absolute(log_size) <= LOG_RATE_LIMIT)
    usable *= absolute(log_koff) <= LOG_RATE_LIMIT
    # P(n ≤ top) ≤ 2^top P(0; k/2), and P(0) is at most that of the NB with this mean and the shape kon.
    usable *= top * LN2 - kon * log1p(ksyn * (grid.sizes[-1] / 2) / (kon + koff)) >= grid.floor
    return where(usable, kon, 1.0), where(usable, koff, 1.0), where(usable, ksyn, 1.0), usable


@part
def _tail(
    kon: Lanes, koff: Lanes, k: Lanes, theta: float, start: int, log_p0_below: Lanes, tolerance: float
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """ON(start), OFF(start) and Σ θ^j P(start + j), up to one factor; the sum as a mantissa and a power of two.

    Each of the three is a·ON(N) + b·OFF(N) with a, b ≥ 0, and the coefficients are carried upward in N. Whatever the
    true state at N, a ratio of two of them lies between the ratio of their a and that of their b. N is reached when
    those agree within the tolerance and the rest of the sum is bounded by it too.
    """
    on_a, on_b, off_a, off_b = splat(1.0), splat(0.0), splat(0.0), splat(1.0)
    sum_a, sum_b, term, power = splat(0.0), splat(0.0), splat(1.0), splat(0.0)
    inverse_k, count = 1.0 / k, float(start)
    log_theta, log_tolerance = math.log(max(theta, 1e-300)), math.log(tolerance)
    decay = where(koff >= 1.0, k + koff - 1.0, 0.0)
    while True:
        for _ in range(_STRIDE):
            inverse = 1.0 / (kon + count)
            count += 1.0
            gain = inverse_k * count
            on_a, on_b = _step_up(on_a, on_b, koff, inverse, gain, count)
            off_a, off_b = _step_up(off_a, off_b, koff, inverse, gain, count)
            sum_a, sum_b = _step_up(sum_a + term, sum_b + term, koff, inverse, gain, count)
            term *= theta
        shift, sum_shift = exponent(on_b + off_b), exponent(sum_b)
        scale, sum_scale = power_of_two(0.0 - shift), power_of_two(0.0 - sum_shift)
        on_a, on_b, off_a, off_b = on_a * scale, on_b * scale, off_a * scale, off_b * scale
        sum_a, sum_b, term = sum_a * sum_scale, sum_b * sum_scale, term * sum_scale
        term = where(term > 1e-200, term, 0.0)
        power += sum_shift - shift

        # Two bounds on the rest of the sum. Its terms fall at least by the ratio rise / fall; and it is under θ^N.
        rise = k * theta * maximum((kon + count) * (1 / (count + 1)), 1.0)
        fall = maximum(kon + koff + count, decay)
        unsettled = (term * fall >= sum_a * (fall - rise) * tolerance) * (
            log_p0_below + log_tolerance < count * log_theta
        )
        unsettled += _apart(on_a, on_b, off_a, off_b, tolerance)
        unsettled += _apart(sum_a, sum_b, on_a + off_a, on_b + off_b, tolerance)
        if not any_lane(unsettled):
            return on_a + on_b, off_a + off_b, fma(term, 2.0, sum_a + sum_b), power


@part
def _step_up(a: Lanes, b: Lanes, koff: Lanes, inverse: Lanes, gain: Lanes, count: float) -> tuple[Lanes, Lanes]:
    share = b * inverse
    a = fma(share, koff, a) * gain
    return a, fma(share, count, a)


@part
def _apart(a1: Lanes, b1: Lanes, a2: Lanes, b2: Lanes, tolerance: float) -> Lanes:
    return absolute(a1 * b2 - b1 * a2) > a1 * b2 * tolerance


@part
def _descend(
    on: Lanes,
    off: Lanes,
    total: Lanes,
    total_power: Lanes,
    koff: Lanes,
    k: Lanes,
    theta: float,
    start: int,
    inverses: Floats,
    joint: Floats,
) -> tuple[Lanes, Lanes]:
    """Fill `joint` from `start` down to 0. Returns the logs of P(0) and Σ θⁿ P(n) in its units."""
    power, inverse_k, count = splat(0.0), 1.0 / k, start
    _put(joint, count, on, off, power)
    while count > 0:
        into_total = scale_by(power - total_power)
        for _ in range(min(_STRIDE, count)):
            on = (on + off) * (inverse_k * count)
            off = fma(koff, on, off * count) * load(inverses, count - 1, 0)
            total = fma(on + off, into_total, total * theta)
            count -= 1
            _put(joint, count, on, off, power)
        shift, total_shift = exponent(on + off), exponent(total)
        scale = power_of_two(0.0 - shift)
        on, off, power = on * scale, off * scale, power + shift
        total, total_power = total * power_of_two(0.0 - total_shift), total_power + total_shift
    return fma(power, LN2, log(on + off)), fma(total_power, LN2, log(total))


@part
def _put(joint: Floats, count: int, on: Lanes, off: Lanes, power: Lanes) -> None:
    store(joint[ON], count, 0, on)
    store(joint[OFF], count, 0, off)
    store(joint[POWER], count, 0, power)
