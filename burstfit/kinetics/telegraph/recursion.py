"""The telegraph's steady state by the positive recursion, for sixteen parameter draws at a time.

Write ON(n) and OFF(n) for the joint probabilities of the promoter's state and the count n, and P(n) for their sum.
At steady state, synthesis from n to n + 1 balances decay back, and the flow into (OFF, n) balances the flow out of it.
These two consequences of the master equation (Peccoud and Ycart 1995) run downward in n:

    ON(n) = (n + 1) P(n + 1) / ksyn
    OFF(n) = (koff ON(n) + (n + 1) OFF(n + 1)) / (kon + n)

Nothing is subtracted, so every probability keeps its relative accuracy. Each size node takes three steps:

1. `_sum_tail` looks upward from the largest count that is wanted, until what lies further up no longer matters.
2. `_descend` runs the recursion from that count down to 0. This gives the distribution up to a factor.
3. *Thinning* gives the factor. If each molecule is dropped with the probability θ, the *dropout*, what is left is a
   telegraph with the synthesis rate (1 - θ) ksyn. Its P(0) is the *thinning sum* Σ θⁿ P(n). So each size node is
   normalised by the P(0) of the one below, starting from P(0) = 1 at size 0. Where the nodes are close, θ is small,
   and the sum ends long before the distribution's tail does.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.copies import JOINT_ROWS, OFF, ON, POWER, WORK_ROWS, add_level
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import largest_count, last_count, rule_out
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, exp, log1p, log_scaled, rescaled, scale_by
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
_STEPS_PER_RESCALING = 6

_STONE_RATIO = 3.0
"""Each stepping stone is this many times the size of the one before; see `_count_stepping_stones`."""
_SHORT_BURST_SIZE = 8.0
_SHORT_KSYN = 64.0
"""A distribution whose burst size or whose ksyn is under its limit here has a tail that is short enough to sum."""

_LEAST_DROPOUT = 1e-300
"""Stands for a dropout of 0, that between two equal size nodes, where its log is needed."""
_LEAST_TERM = 1e-200
"""A smaller term of the thinning sum is set to 0 before it can become subnormal, which is slow."""


class _Rates(NamedTuple):
    """Sixteen draws of one copy's rates, per mRNA lifetime."""

    kon: Lanes
    koff: Lanes
    ksyn: Lanes


class _Combination(NamedTuple):
    """A quantity written as `on` × ON(N) + `off` × OFF(N), for some count N. Neither coefficient is negative."""

    on: Lanes
    off: Lanes


class _Tail(NamedTuple):
    """All that the recursion needs to know of the counts from some n upward, up to one common factor."""

    on: Lanes
    """ON(n)."""
    off: Lanes
    """OFF(n)."""
    sum_mantissa: Lanes
    """Σ θʲ P(n + j) over j ≥ 0 is this times 2 ** `sum_power`."""
    sum_power: Lanes


def log_pmf(log_rates: Floats, grid: Grid, copies: int = 1) -> Floats:
    """A grid's sums under the telegraph model at steady state.

    Args:
        log_rates: (3, draws): the logs of kon, burst size and koff. Rates are per mRNA lifetime.
        grid: Which log probabilities to sum. Its times are not read.
        copies: The gene's independent copies in a cell.

    Returns:
        (grid.n_rows, draws). A draw gets -inf if a log rate is NaN or beyond ±`LOG_RATE_LIMIT`, and may get it if a
        log probability is under the grid's floor.

    Example:
        P(0), P(1) and P(2) for kon = 1, koff = 1 and ksyn = 2:

        >>> from burstfit.kinetics.grid import table_grid
        >>> np.exp(log_pmf(np.log([[1.0], [2.0], [1.0]]), table_grid(2)))[:, 0].round(3)
        array([0.432, 0.297, 0.162])
    """
    draws = log_rates.shape[1]
    return log_pmf_kernel(padded(log_rates), grid, copies)[:, :draws]


@kernel
def log_pmf_kernel(log_rates: Floats, grid: Grid, copies: int) -> Floats:
    """`log_pmf` for other kernels to call. The number of draws must be a multiple of `WIDTH`."""
    max_count = largest_count(grid)
    sums = np.zeros((grid.n_rows, log_rates.shape[1]))
    joint = np.empty((JOINT_ROWS, max_count + 1, WIDTH))
    work = np.empty((WORK_ROWS, max_count + 1 if copies > 1 else 0, WIDTH))
    off_dwell_times = np.empty((max_count + 1, WIDTH))
    for column in range(0, log_rates.shape[1], WIDTH):
        rates, usable = _usable_rates(log_rates, column, grid, max_count)
        for count in range(max_count):  # division is slow, and all size nodes share these
            store(off_dwell_times, count, 0, 1.0 / (rates.kon + count))

        size_below = 0.0
        log_p0_below = splat(0.0)
        for level in range(-_count_stepping_stones(rates, grid.sizes[0]), len(grid.sizes)):
            is_stone = level < 0
            size = grid.sizes[0] * _STONE_RATIO**level if is_stone else grid.sizes[level]
            last = 0 if is_stone else last_count(grid, level)
            dropout = max(1 - size_below / size, 0.0)
            sized = _Rates(rates.kon, rates.koff, rates.ksyn * size)

            tail = _sum_tail(sized, dropout, last, log_p0_below, grid.tolerance)
            log_unnormalised_p0, log_thinning_sum = _descend(tail, sized, dropout, last, off_dwell_times, joint)
            log_normaliser = log_thinning_sum - log_p0_below
            if not is_stone:
                add_level(joint, log_normaliser, grid, level, copies, work, sums, column)
            size_below = size
            log_p0_below = log_unnormalised_p0 - log_normaliser
        rule_out(1.0 - usable, sums, column)
    return sums


@part
def _usable_rates(log_rates: Floats, column: int, grid: Grid, max_count: int) -> tuple[_Rates, Lanes]:
    """The rates of the sixteen draws from `column` on, and the condition that a draw is worth solving.

    A draw is not if it is out of range, or if it surely puts every count up to `max_count` under the grid's floor at
    the last size node. Such a draw gets rates of 1, so that it cannot hold up the other lanes.
    """
    log_kon = load(log_rates, 0, column)
    log_burst_size = load(log_rates, 1, column)
    log_koff = load(log_rates, 2, column)
    usable = absolute(log_kon) <= LOG_RATE_LIMIT
    usable *= absolute(log_burst_size) <= LOG_RATE_LIMIT
    usable *= absolute(log_koff) <= LOG_RATE_LIMIT

    kon = exp(log_kon)
    koff = exp(log_koff)
    ksyn = exp(log_burst_size + log_koff)
    # Thinning by a half gives P(n ≤ max_count) ≤ 2^max_count P(0; ksyn / 2). That P(0) is at most the one of a
    # negative binomial with the same mean and the shape kon.
    half_ksyn = ksyn * (grid.sizes[-1] / 2)
    log_ceiling = max_count * LN2 - kon * log1p(half_ksyn / (kon + koff))
    usable *= log_ceiling >= grid.floor
    return _Rates(where(usable, kon, 1.0), where(usable, koff, 1.0), where(usable, ksyn, 1.0)), usable


@part
def _count_stepping_stones(rates: _Rates, first_size: float) -> int:
    """How many *stepping stones* to put under the first size node: smaller sizes that are solved for their P(0) alone.

    The lowest size is normalised from size 0, with a dropout of 1, so its whole tail must be summed. The stones go
    down until that tail is short in every lane.
    """
    short_ksyn = maximum(rates.koff * _SHORT_BURST_SIZE, _SHORT_KSYN)
    stones = 0
    while any_lane(rates.ksyn * (first_size / _STONE_RATIO**stones) > short_ksyn):
        stones += 1
    return stones


@part
def _sum_tail(rates: _Rates, dropout: float, start: int, log_p0_below: Lanes, tolerance: float) -> _Tail:
    """The state from which the recursion can descend at the count `start`, to a relative error under the tolerance.

    ON(start), OFF(start) and the thinning sum from `start` on are each a `_Combination` of ON(N) and OFF(N), whose
    coefficients are carried upward in N. Whatever the true state at N, a ratio of two of the three lies between the
    ratio of their `on` and that of their `off` coefficients. N is far enough once those agree, and the rest of the sum
    is negligible too. Any state will then do, and ON(N) = OFF(N) = 1 is taken.

    `log_p0_below` is log P(0) at the size node below, which is the log of the whole thinning sum.
    """
    on = _Combination(splat(1.0), splat(0.0))
    off = _Combination(splat(0.0), splat(1.0))
    thinning_sum = _Combination(splat(0.0), splat(0.0))
    sum_power = splat(0.0)
    term_weight = splat(1.0)  # θ^(N - start), on the scale of the sum
    count = float(start)  # N
    inverse_ksyn = 1.0 / rates.ksyn
    log_dropout = math.log(max(dropout, _LEAST_DROPOUT))
    log_tolerance = math.log(tolerance)
    while True:
        for _ in range(_STEPS_PER_RESCALING):
            thinning_sum = _Combination(thinning_sum.on + term_weight, thinning_sum.off + term_weight)
            leaving_off = rates.kon + count
            term_weight *= leaving_off * dropout
            count += 1.0
            decay_over_synthesis = inverse_ksyn * count
            on = _step_up(on, rates.koff, leaving_off, decay_over_synthesis, count)
            off = _step_up(off, rates.koff, leaving_off, decay_over_synthesis, count)
            thinning_sum = _step_up(thinning_sum, rates.koff, leaving_off, decay_over_synthesis, count)

        state_shift = exponent(on.off + off.off)
        state_scale = power_of_two(-state_shift)
        on = _scaled(on, state_scale)
        off = _scaled(off, state_scale)
        sum_shift = exponent(thinning_sum.off)
        sum_scale = power_of_two(-sum_shift)
        thinning_sum = _scaled(thinning_sum, sum_scale)
        term_weight *= sum_scale
        term_weight = where(term_weight > _LEAST_TERM, term_weight, 0.0)
        sum_power += sum_shift - state_shift

        # The rest of the sum is under a geometric series, and also under θ^N. Either bound may settle it.
        unsettled = _geometric_rest_matters(rates, dropout, count, term_weight, thinning_sum.on, tolerance)
        unsettled *= log_p0_below + log_tolerance < count * log_dropout
        either_state = _Combination(on.on + off.on, on.off + off.off)
        unsettled += _ratio_is_uncertain(on, off, tolerance)
        unsettled += _ratio_is_uncertain(thinning_sum, either_state, tolerance)
        if not any_lane(unsettled):
            sum_mantissa = fma(term_weight, 2.0, thinning_sum.on + thinning_sum.off)  # with its last term: P(N) = 2
            return _Tail(on.on + on.off, off.on + off.off, sum_mantissa, sum_power)


@part
def _step_up(
    quantity: _Combination, koff: Lanes, leaving_off: Lanes, decay_over_synthesis: Lanes, count: float
) -> _Combination:
    """The same quantity in terms of the state at `count`, given it in terms of the state at `count` - 1.

    The module's two equations are substituted into it. `leaving_off` is kon + count - 1, and `decay_over_synthesis` is
    count / ksyn. The result is multiplied by `leaving_off`, which spares a division and cancels in every ratio.
    """
    on = fma(quantity.off, koff, quantity.on * leaving_off) * decay_over_synthesis
    return _Combination(on, fma(quantity.off, count, on))


@part
def _scaled(quantity: _Combination, scale: Lanes) -> _Combination:
    """The quantity times a number."""
    return _Combination(quantity.on * scale, quantity.off * scale)


@part
def _ratio_is_uncertain(first: _Combination, second: _Combination, tolerance: float) -> Lanes:
    """The condition that first / second depends on the unknown state at N by more than the relative tolerance."""
    cross_product = first.on * second.off
    return absolute(cross_product - first.off * second.on) > cross_product * tolerance


@part
def _geometric_rest_matters(
    rates: _Rates, dropout: float, count: float, term: Lanes, sum_so_far: Lanes, tolerance: float
) -> Lanes:
    """The condition that the thinning sum's terms from `count` on may add more than the tolerance's share to it.

    Each of them is at most rise / fall times the one before, so together they are under term × fall / (fall - rise).
    The bounds on P(n + 1) / P(n) are those given in `truncation.cut`.
    """
    rise = rates.ksyn * dropout * maximum((rates.kon + count) * (1 / (count + 1)), 1.0)
    least_fall = where(rates.koff >= 1.0, rates.ksyn + rates.koff - 1.0, 0.0)
    fall = maximum(rates.kon + rates.koff + count, least_fall)
    return term * fall >= sum_so_far * (fall - rise) * tolerance


@part
def _descend(
    tail: _Tail, rates: _Rates, dropout: float, start: int, off_dwell_times: Floats, joint: Floats
) -> tuple[Lanes, Lanes]:
    """Run the recursion from the tail at the count `start` down to 0, and write each count to `joint`.

    Row n of `off_dwell_times`, (counts, WIDTH), is 1 / (kon + n): the mean time spent in the state (OFF, n).

    Returns the logs of P(0) and of the thinning sum Σ θⁿ P(n). Like the joint, they are not yet normalised.
    """
    on, off, sum_mantissa, sum_power = tail
    power = splat(0.0)  # of `on` and `off`
    inverse_ksyn = 1.0 / rates.ksyn
    count = start
    _store_joint(joint, count, on, off, power)
    while count > 0:
        to_scale_of_sum = scale_by(power - sum_power)
        for _ in range(min(_STEPS_PER_RESCALING, count)):
            on = (on + off) * (inverse_ksyn * count)
            off = fma(rates.koff, on, off * count) * load(off_dwell_times, count - 1, 0)
            sum_mantissa = fma(on + off, to_scale_of_sum, sum_mantissa * dropout)  # Horner's rule
            count -= 1
            _store_joint(joint, count, on, off, power)
        shift = exponent(on + off)
        scale = power_of_two(-shift)
        on *= scale
        off *= scale
        power += shift
        sum_mantissa, sum_power = rescaled(sum_mantissa, sum_power)
    return log_scaled(on + off, power), log_scaled(sum_mantissa, sum_power)


@part
def _store_joint(joint: Floats, count: int, on: Lanes, off: Lanes, power: Lanes) -> None:
    """Write one count of a joint: the mantissas of ON(count) and OFF(count), and their common power of two."""
    store(joint[ON], count, 0, on)
    store(joint[OFF], count, 0, off)
    store(joint[POWER], count, 0, power)
