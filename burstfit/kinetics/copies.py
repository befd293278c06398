"""From one copy's joint distribution of promoter state and count to a grid's entries, for any number of copies.

A *joint* is an array (3, counts, WIDTH): P(state, n) = joint[state, n] × 2 ** joint[POWER, n] / normaliser. The
separate power of two keeps probabilities of e^-100000 exact.
"""

import math

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import Grid
from burstfit.simd.compiler import part
from burstfit.simd.elementary import LN2, log, scale_by
from burstfit.simd.lanes import Lanes, exponent, fma, load, maximum, power_of_two, splat, store, where

OFF, ON, POWER = 0, 1, 2
WORK_ROWS = 4
"""`work` is an array (WORK_ROWS, counts, WIDTH): mantissas and powers of a running product and of its next factor."""
_IMPOSSIBLE = -1e15


@part
def add_level(
    joint: Floats, log_normaliser: Lanes, grid: Grid, level: int, copies: int, work: Floats, out: Floats, column: int
) -> None:
    """Add one level's weighted log probabilities to `out[:, column : column + WIDTH]`."""
    first, last = grid.starts[level], grid.starts[level + 1]
    if copies == 1:
        for entry in range(first, last):
            count = grid.counts[entry]
            offset = fma(load(joint[POWER], count, 0), LN2, 0.0 - log_normaliser)
            _add_entry(log(_state(joint, grid.sites[entry], count)) + offset, grid, entry, out, column)
        return
    for sites in range(NO_SITE_CALL, copies + 1):
        top = -1
        for entry in range(first, last):
            if grid.sites[entry] == sites:
                top = grid.counts[entry]
        if top < 0:
            continue
        _convolve_all_but_last(joint, sites, copies, top, work)
        orderings = math.lgamma(copies + 1) - math.lgamma(max(sites, 0) + 1) - math.lgamma(copies - max(sites, 0) + 1)
        for entry in range(first, last):
            if grid.sites[entry] == sites:
                mantissa, power = _convolve_at(work, grid.counts[entry])
                value = fma(power, LN2, log(mantissa)) + fma(log_normaliser, -copies, orderings)
                _add_entry(value, grid, entry, out, column)


@part
def _add_entry(value: Lanes, grid: Grid, entry: int, out: Floats, column: int) -> None:
    row = grid.rows[entry]
    store(out, row, column, fma(value, grid.weights[entry], load(out, row, column)))


@part
def _state(joint: Floats, state: int, count: int) -> Lanes:
    if state == NO_SITE_CALL:
        return load(joint[OFF], count, 0) + load(joint[ON], count, 0)
    return load(joint[state], count, 0)


@part
def _convolve_all_but_last(joint: Floats, sites: int, copies: int, top: int, work: Floats) -> None:
    """Leave the convolution of all copies but one in `work[:2]`, and the last copy in `work[2:]`."""
    for copy in range(copies):
        state = NO_SITE_CALL if sites == NO_SITE_CALL else int(copy < sites)
        for count in range(top + 1):
            _put(work, 2 if copy else 0, count, _state(joint, state, count), load(joint[POWER], count, 0))
        if 0 < copy < copies - 1:
            for count in range(top, -1, -1):  # downward, so that it can be done in place
                mantissa, power = _convolve_at(work, count)
                _put(work, 0, count, mantissa, power)


@part
def _put(work: Floats, row: int, count: int, value: Lanes, power: Lanes) -> None:
    shift = exponent(value)
    store(work[row], count, 0, value * power_of_two(0.0 - shift))
    store(work[row + 1], count, 0, where(value > 0.0, power + shift, _IMPOSSIBLE))


@part
def _convolve_at(work: Floats, count: int) -> tuple[Lanes, Lanes]:
    power = splat(-math.inf)
    for left in range(count + 1):
        power = maximum(load(work[1], left, 0) + load(work[3], count - left, 0), power)
    total = splat(0.0)
    for left in range(count + 1):
        scale = scale_by(load(work[1], left, 0) + load(work[3], count - left, 0) - power)
        total = fma(load(work[0], left, 0) * load(work[2], count - left, 0), scale, total)
    return total, power
