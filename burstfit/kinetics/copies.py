"""From one gene copy's distribution to a grid's entries, for a cell with any number of independent copies.

The cell's count is the sum of its copies' counts, so its distribution is their convolution (∗). With c copies of
which s are ON, and ON(n) and OFF(n) for one copy's joint probabilities of promoter state and count:

    P(n, s) = C(c, s) × (ON ∗ … ∗ ON ∗ OFF ∗ … ∗ OFF)(n),        with s factors ON and c - s factors OFF

Where the sites were not counted, every factor is ON + OFF and there is no binomial coefficient.

One copy's distribution arrives as a *joint*: an array (JOINT_ROWS, counts, WIDTH), for sixteen draws, with

    P(state, n) = joint[state, n] × 2 ** joint[POWER, n] / normaliser

The separate power of two keeps probabilities of e^-100000 exact.

This convolution serves every kernel that works on `Lanes`. Three others stand apart because they cannot share its
numbers: `telegraph.tangent_copies` carries derivatives, `telegraph.tridiagonal_copies` must be traced by JAX, and
that of `fsp` is the independent check on them all.
"""

import math

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import add_entry
from burstfit.simd.compiler import part
from burstfit.simd.elementary import LN2, log, log_scaled, rescaled, scale_by
from burstfit.simd.lanes import Lanes, fma, load, maximum, splat, store, where

JOINT_ROWS = 3
OFF, ON, POWER = range(JOINT_ROWS)
"""The rows of a joint. `OFF` and `ON` are also the number of active sites of one copy in that state."""

WORK_ROWS = 4
"""Scratch space for a convolution is an array (WORK_ROWS, counts, WIDTH). One copy needs none of the counts."""
_PRODUCT, _PRODUCT_POWER, _FACTOR, _FACTOR_POWER = range(WORK_ROWS)
"""Its rows: mantissas and powers of two, of the convolution so far and of the next copy's distribution."""

_POWER_OF_IMPOSSIBLE = -1e15
"""The power of two given to a probability of 0, so that it never sets the scale of a sum."""
_NO_ENTRY = -1


@part
def add_level(
    joint: Floats, log_normaliser: Lanes, grid: Grid, level: int, copies: int, work: Floats, sums: Floats, column: int
) -> None:
    """Add one level's weighted log probabilities to the grid's sums, for sixteen draws.

    Args:
        joint: One copy's distribution at this level. One copy needs it at the entries' counts, and several need it at
            every count up to the largest.
        log_normaliser: The log of the number that the joint must be divided by to sum to 1.
        grid: The request.
        level: Which of the grid's levels the joint belongs to.
        copies: The gene's copies in a cell.
        work: Scratch space; see `WORK_ROWS`.
        sums: The answer so far, (grid.n_rows, draws).
        column: The first of the sixteen draws.
    """
    entries = range(grid.starts[level], grid.starts[level + 1])
    if copies == 1:
        log_probability = splat(0.0)
        for entry in entries:
            count = grid.counts[entry]
            sites = grid.sites[entry]
            is_repeat = entry > entries.start and count == grid.counts[entry - 1] and sites == grid.sites[entry - 1]
            if not is_repeat:  # as it is where cells have rows of their own
                log_scale = fma(load(joint[POWER], count, 0), LN2, -log_normaliser)
                log_probability = log(_mantissa(joint, sites, count)) + log_scale
            add_entry(log_probability, grid, entry, sums, column)
        return
    for sites in range(NO_SITE_CALL, copies + 1):
        max_count = _largest_count_with_sites(grid, level, sites)
        if max_count == _NO_ENTRY:
            continue
        _convolve_all_but_last(joint, sites, copies, max_count, work)
        log_factor = fma(log_normaliser, -copies, log_arrangements(sites, copies))
        for entry in entries:
            if grid.sites[entry] == sites:
                mantissa, power = _convolve_at(work, grid.counts[entry])
                add_entry(log_scaled(mantissa, power) + log_factor, grid, entry, sums, column)


@part
def log_arrangements(sites: int, copies: int) -> float:
    """log C(copies, sites): the ways to choose which copies are ON. It is 0 for `NO_SITE_CALL`."""
    on = max(sites, 0)
    return math.lgamma(copies + 1) - math.lgamma(on + 1) - math.lgamma(copies - on + 1)


@part
def state_of_copy(copy: int, sites: int) -> int:
    """`ON` or `OFF` for a copy, numbered from 0, if the first `sites` copies are ON. `NO_SITE_CALL` is passed on."""
    if sites == NO_SITE_CALL:
        return NO_SITE_CALL
    return ON if copy < sites else OFF


@part
def _largest_count_with_sites(grid: Grid, level: int, sites: int) -> int:
    """The largest count among the level's entries that have this number of sites, or `_NO_ENTRY`."""
    largest = _NO_ENTRY
    for entry in range(grid.starts[level], grid.starts[level + 1]):
        if grid.sites[entry] == sites:
            largest = grid.counts[entry]
    return largest


@part
def _mantissa(joint: Floats, state: int, count: int) -> Lanes:
    """The joint's mantissa at a count, for `ON` or `OFF`, or summed over both for `NO_SITE_CALL`."""
    if state == NO_SITE_CALL:
        return load(joint[OFF], count, 0) + load(joint[ON], count, 0)
    return load(joint[state], count, 0)


@part
def _convolve_all_but_last(joint: Floats, sites: int, copies: int, max_count: int, work: Floats) -> None:
    """Leave in `work` the convolution of all copies but one as the product, and the last copy as the factor.

    Both are filled up to `max_count`. The last convolution is left to the caller, who needs it at only a few counts.
    """
    for copy in range(copies):
        state = state_of_copy(copy, sites)
        row = _PRODUCT if copy == 0 else _FACTOR
        for count in range(max_count + 1):
            _store_scaled(work, row, count, _mantissa(joint, state, count), load(joint[POWER], count, 0))
        if 0 < copy < copies - 1:
            for count in range(max_count, -1, -1):  # downward, so that it can be done in place
                mantissa, power = _convolve_at(work, count)
                _store_scaled(work, _PRODUCT, count, mantissa, power)


@part
def _store_scaled(work: Floats, row: int, count: int, mantissa: Lanes, power: Lanes) -> None:
    """Write mantissa × 2^power, rescaled, to the row `_PRODUCT` or `_FACTOR` and to the row of powers after it."""
    new_mantissa, new_power = rescaled(mantissa, power)
    store(work[row], count, 0, new_mantissa)
    store(work[row + 1], count, 0, where(mantissa > 0.0, new_power, _POWER_OF_IMPOSSIBLE))


@part
def _convolve_at(work: Floats, count: int) -> tuple[Lanes, Lanes]:
    """Σ product(n) × factor(count - n) over n from 0 to `count`, as a mantissa and a power of two."""
    largest_power = splat(-math.inf)
    for n in range(count + 1):
        power = load(work[_PRODUCT_POWER], n, 0) + load(work[_FACTOR_POWER], count - n, 0)
        largest_power = maximum(power, largest_power)
    total = splat(0.0)
    for n in range(count + 1):
        power = load(work[_PRODUCT_POWER], n, 0) + load(work[_FACTOR_POWER], count - n, 0)
        mantissa = load(work[_PRODUCT], n, 0) * load(work[_FACTOR], count - n, 0)
        total = fma(mantissa, scale_by(power - largest_power), total)
    return total, largest_power
