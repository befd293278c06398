"""From the distributions at a grid's largest size to its sums.

A cell of a smaller size has each molecule of the largest with the chance q = size / largest size, so

    P(n | size) = Σ C(m, n) qⁿ (1 - q)^(m - n) P(m | largest size),        summed over m from n.

The probability of a wide bin is spread evenly over its counts.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.copies import JOINT_ROWS, OFF, ON, POWER, WORK_ROWS, add_level
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import largest_count, last_count
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2
from burstfit.simd.lanes import WIDTH, fma, load, maximum, splat, store


@kernel
def thinned_sums(
    tables: Floats, firsts: Ints, time_of_level: Ints, shares: Floats, grid: Grid, copies: int, least: float
) -> Floats:
    """The grid's sums, (rows, WIDTH).

    Args:
        tables: One copy's probabilities at the largest size, as `stepping.evolve` gives them.
        firsts: Those of the tables' `CountBins`.
        time_of_level: Each level's position among the tables.
        shares: Each level's q.
        grid: The request.
        copies: The gene's independent copies in a cell.
        least: The smallest probability that the tables resolve. Any below it is taken as this.
    """
    top = largest_count(grid)
    sums = np.zeros((grid.n_rows, WIDTH))
    joint = np.empty((JOINT_ROWS, top + 1, WIDTH))
    convolution = np.empty((WORK_ROWS, top + 1 if copies > 1 else 0, WIDTH))
    for level in range(len(shares)):
        table = tables[time_of_level[level]]
        for count in range(last_count(grid, level) + 1):
            _thin(table, firsts, shares[level], count, least, joint)
        add_level(joint, splat(0.0), grid, level, copies, convolution, sums, 0)
    return sums


@part
def _thin(table: Floats, firsts: Ints, share: float, count: int, least: float, joint: Floats) -> None:
    """Fill one count of the `joint`. The sum runs both ways from its largest binomial weight, until that has faded."""
    peak = int(min(count / share, firsts[-1] - 1))
    peak_bin = min(peak, len(firsts) - 2)
    while firsts[peak_bin] > peak:
        peak_bin -= 1
    log2_weight = 0.0
    if share < 1:
        log_ways = math.lgamma(peak + 1) - math.lgamma(count + 1) - math.lgamma(peak - count + 1)
        log2_weight = (log_ways + count * math.log(share) + (peak - count) * math.log1p(-share)) / LN2
    power = np.floor(log2_weight)
    peak_weight = 2.0 ** (log2_weight - power)

    off = splat(0.0)
    on = splat(0.0)
    for direction in (1, -1):
        molecules = peak
        weight = peak_weight
        own_bin = peak_bin
        while weight > least and count <= molecules < firsts[-1]:
            in_bin = 0.0
            while weight > least and max(firsts[own_bin], count) <= molecules < firsts[own_bin + 1]:
                if direction == 1 or molecules < peak:
                    in_bin += weight
                if direction == 1:
                    weight *= (molecules + 1) * (1 - share) / (molecules + 1 - count)
                else:
                    weight *= (molecules - count) / (molecules * (1 - share))
                molecules += direction
            mean_weight = in_bin / (firsts[own_bin + 1] - firsts[own_bin])
            off = fma(maximum(load(table[OFF], own_bin, 0), least), mean_weight, off)
            on = fma(maximum(load(table[ON], own_bin, 0), least), mean_weight, on)
            own_bin += direction
    store(joint[OFF], count, 0, off)
    store(joint[ON], count, 0, on)
    store(joint[POWER], count, 0, power)
