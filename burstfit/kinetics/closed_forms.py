"""The telegraph's limits: the Poisson and the negative binomial distribution, on a `Grid`."""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.grid import Grid
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import LN2, exp, log, log1p
from burstfit.simd.lanes import WIDTH, exponent, fma, load, padded, power_of_two, splat, store


def poisson_log_pmf(log_mean: Floats, grid: Grid) -> Floats:
    """The grid's sums, (rows, draws), for `log_mean` (1, draws): the log of the mean at size factor 1."""
    return _poisson(padded(log_mean), grid)[:, : log_mean.shape[1]]


def nb_log_pmf(log_rates: Floats, grid: Grid, copies: int = 1) -> Floats:
    """The grid's sums, (rows, draws), for `log_rates` (2, draws): the logs of one copy's shape and of burst size."""
    return nb_kernel(padded(log_rates), grid, copies)[:, : log_rates.shape[1]]


@kernel
def _poisson(log_mean: Floats, grid: Grid) -> Floats:
    molecules, exposure, constant = np.zeros(grid.n_rows), np.zeros(grid.n_rows), np.zeros(grid.n_rows)
    for level in range(len(grid.sizes)):
        size = grid.sizes[level]
        for entry in range(grid.starts[level], grid.starts[level + 1]):
            row, weight, count = grid.rows[entry], grid.weights[entry], grid.counts[entry]
            molecules[row] += weight * count
            exposure[row] += weight * size
            constant[row] += weight * (count * math.log(size) - math.lgamma(count + 1))
    out = np.empty((grid.n_rows, log_mean.shape[1]))
    for column in range(0, log_mean.shape[1], WIDTH):
        x = load(log_mean, 0, column)
        mean = exp(x)
        for row in range(grid.n_rows):
            store(out, row, column, fma(x, molecules[row], fma(mean, -exposure[row], constant[row])))
    return out


@kernel
def nb_kernel(log_rates: Floats, grid: Grid, copies: int) -> Floats:
    top = 0
    for count in grid.counts:
        top = max(top, count)
    seen = np.zeros(top + 1, np.bool_)
    for count in grid.counts:
        seen[count] = True
    out = np.zeros((grid.n_rows, log_rates.shape[1]))
    log_coefficients = np.empty((top + 1, WIDTH))
    for column in range(0, log_rates.shape[1], WIDTH):
        shape, burst_size = exp(load(log_rates, 0, column)) * copies, exp(load(log_rates, 1, column))
        # Γ(n + shape) / (Γ(shape) n!) as a running product, which a difference of log-gammas cannot match for accuracy.
        coefficient, power = splat(1.0), splat(0.0)
        for count in range(top + 1):
            if seen[count]:
                store(log_coefficients, count, 0, fma(power, LN2, log(coefficient)))
            coefficient *= (shape + count) * (1 / (count + 1))
            if count % 4 == 0:
                shift = exponent(coefficient)
                coefficient, power = coefficient * power_of_two(0.0 - shift), power + shift
        for level in range(len(grid.sizes)):
            size = burst_size * grid.sizes[level]
            log_zero, per_molecule = 0.0 - shape * log1p(size), 0.0 - log1p(1.0 / size)
            for entry in range(grid.starts[level], grid.starts[level + 1]):
                row, count = grid.rows[entry], grid.counts[entry]
                value = fma(per_molecule, count, log_zero) + load(log_coefficients, count, 0)
                store(out, row, column, fma(value, grid.weights[entry], load(out, row, column)))
    return out
