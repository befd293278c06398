"""The telegraph's two limits on a `Grid`: the Poisson distribution and the negative binomial.

A promoter that is always ON gives the first. One that fires in instantaneous bursts of geometric size gives the
second. Neither has promoter states or a time course here, so a grid's sites and times are not read.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import add_entry, largest_count
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log1p, log_scaled, rescaled
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, padded, splat, store

_STEPS_PER_RESCALING = 4
"""So few factors of the negative binomial's coefficient cannot overflow for any shape under 1e70."""


def poisson_log_pmf(log_mean: Floats, grid: Grid) -> Floats:
    """A grid's sums under the Poisson distribution: log P(n) = n log(s μ) - s μ - log n!, at the size factor s.

    Args:
        log_mean: (1, draws): the log of μ, the mean count at size factor 1.
        grid: Which log probabilities to sum.

    Returns:
        (grid.n_rows, draws).
    """
    draws = log_mean.shape[1]
    return _poisson_kernel(padded(log_mean), grid)[:, :draws]


def nb_log_pmf(log_rates: Floats, grid: Grid, copies: int = 1) -> Floats:
    """A grid's sums under the negative binomial distribution.

    With r = copies × shape, and b = burst size × size factor:

        P(n) = Γ(n + r) / (Γ(r) n!) × (b / (1 + b))ⁿ × (1 + b)^-r

    Args:
        log_rates: (2, draws): the logs of one copy's shape, in bursts per mRNA lifetime, and of the burst size, in
            molecules at size factor 1.
        grid: Which log probabilities to sum.
        copies: The gene's independent copies in a cell.

    Returns:
        (grid.n_rows, draws).
    """
    draws = log_rates.shape[1]
    return nb_kernel(padded(log_rates), grid, copies)[:, :draws]


@kernel
def _poisson_kernel(log_means: Floats, grid: Grid) -> Floats:
    """`poisson_log_pmf` for padded draws. Each row is first reduced to three sufficient statistics."""
    molecules = np.zeros(grid.n_rows)
    exposure = np.zeros(grid.n_rows)
    constant = np.zeros(grid.n_rows)
    for level in range(len(grid.sizes)):
        size = grid.sizes[level]
        for entry in range(grid.starts[level], grid.starts[level + 1]):
            row = grid.rows[entry]
            weight = grid.weights[entry]
            count = grid.counts[entry]
            molecules[row] += weight * count
            exposure[row] += weight * size
            constant[row] += weight * (count * math.log(size) - math.lgamma(count + 1))

    sums = np.empty((grid.n_rows, log_means.shape[1]))
    for column in range(0, log_means.shape[1], WIDTH):
        log_mean = load(log_means, 0, column)
        mean = exp(log_mean)
        for row in range(grid.n_rows):
            other_terms = fma(mean, -exposure[row], constant[row])
            store(sums, row, column, fma(log_mean, molecules[row], other_terms))
    return sums


@kernel
def nb_kernel(log_rates: Floats, grid: Grid, copies: int) -> Floats:
    """`nb_log_pmf` for other kernels to call. The number of draws must be a multiple of `WIDTH`."""
    is_wanted = np.zeros(largest_count(grid) + 1, np.bool_)
    for count in grid.counts:
        is_wanted[count] = True
    log_coefficients = np.empty((len(is_wanted), WIDTH))
    sums = np.zeros((grid.n_rows, log_rates.shape[1]))
    for column in range(0, log_rates.shape[1], WIDTH):
        shape = exp(load(log_rates, 0, column)) * copies
        burst_size = exp(load(log_rates, 1, column))
        _fill_log_coefficients(shape, is_wanted, log_coefficients)
        for level in range(len(grid.sizes)):
            scaled_burst_size = burst_size * grid.sizes[level]
            log_p0 = -(shape * log1p(scaled_burst_size))
            log_per_molecule = -log1p(1.0 / scaled_burst_size)
            for entry in range(grid.starts[level], grid.starts[level + 1]):
                count = grid.counts[entry]
                log_probability = fma(log_per_molecule, count, log_p0) + load(log_coefficients, count, 0)
                add_entry(log_probability, grid, entry, sums, column)
    return sums


@part
def _fill_log_coefficients(shape: Lanes, is_wanted: Mask, log_coefficients: Floats) -> None:
    """Write log(Γ(n + shape) / (Γ(shape) n!)) to row n of `log_coefficients`, (counts, WIDTH), for each wanted n.

    It is formed as a running product, whose accuracy a difference of log-gammas cannot match.
    """
    coefficient = splat(1.0)
    power = splat(0.0)
    for count in range(len(is_wanted)):
        if is_wanted[count]:
            store(log_coefficients, count, 0, log_scaled(coefficient, power))
        coefficient *= (shape + count) * (1 / (count + 1))
        if count % _STEPS_PER_RESCALING == 0:
            coefficient, power = rescaled(coefficient, power)
