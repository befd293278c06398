"""Three limits of the joint distribution of nascent and mature counts, in which none of its rates can be told.

Each answers a `PairGrid` at draws `x` of three parameters, (3, draws): one of its own, and then the logs of one copy's
nascent and mature mean at exposure 1. Below, n and m are the two counts, and μ and ν their means in a cell.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.copies import log_arrangements
from burstfit.kinetics.nascent import PairGrid, add_pair
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log1p, log_add_exp
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, padded, splat, store


def slow_maturation(x: Floats, grid: PairGrid, copies: int) -> Floats:
    """As β → 0 at a given a / β, both counts are Poisson about one gamma variable. `x[0]` is the log of a / β."""
    return _about_a_gamma(padded(x), grid, copies, True)[:, : x.shape[1]]


def fast_maturation(x: Floats, grid: PairGrid, copies: int) -> Floats:
    """As β → ∞ at a given a / β, the nascent count is negative binomial and the mature one an independent Poisson."""
    return _about_a_gamma(padded(x), grid, copies, False)[:, : x.shape[1]]


def frozen_copies(x: Floats, grid: PairGrid, copies: int) -> Floats:
    """Each copy is ON or OFF for good, and the counts are Poisson given how many are. `x[0]` is ON's log odds."""
    return _frozen_copies(padded(x), grid, copies)[:, : x.shape[1]]


@kernel
def _about_a_gamma(x: Floats, grid: PairGrid, copies: int, mature_follows: bool) -> Floats:
    """The nascent count, and perhaps the mature one, follow a gamma variable of shape r.

    If those that do have k molecules and the mean λ, and the other has the mean λ′,

        P(n, m) = μⁿ νᵐ / (n! m!) × r (r + 1) … (r + k - 1) / rᵏ × (1 + λ / r)^-(r + k) × e^-λ′.
    """
    log_factorials = _log_factorials(grid)
    log_rising = np.zeros((grid.nascent.max() + grid.mature.max() + 1, WIDTH))
    sums = np.zeros((grid.n_rows, x.shape[1]))
    for column in range(0, x.shape[1], WIDTH):
        shape = exp(load(x, 0, column)) * copies
        for molecules in range(1, len(log_rising)):
            store(log_rising, molecules, 0, load(log_rising, molecules - 1, 0) + log1p((molecules - 1) / shape))
        for level in range(len(grid.starts) - 1):
            log_nascent, log_mature = _log_means(x, column, splat(math.log(copies)), grid, level)
            mature_mean = exp(log_mature)
            log_spread = log1p((exp(log_nascent) + mature_mean * int(mature_follows)) / shape)
            log_p0 = -(shape * log_spread) - mature_mean * int(not mature_follows)
            for entry in range(grid.starts[level], grid.starts[level + 1]):
                molecules = grid.nascent[entry] + (grid.mature[entry] if mature_follows else 0)
                log_pmf = _log_powers(log_nascent, log_mature, log_factorials, grid, entry) + log_p0
                add_pair(
                    log_pmf + fma(log_spread, -molecules, load(log_rising, molecules, 0)), grid, entry, sums, column
                )
    return sums


@kernel
def _frozen_copies(x: Floats, grid: PairGrid, copies: int) -> Floats:
    """With μ and ν for one copy that is ON,

    P(n, m) = μⁿ νᵐ / (n! m!) × Σ P(j copies are ON) j^(n + m) e^(-j (μ + ν)).
    """
    log_factorials = _log_factorials(grid)
    log_ways = np.empty(copies + 1)
    for active in range(copies + 1):
        log_ways[active] = log_arrangements(active, copies)
    sums = np.zeros((grid.n_rows, x.shape[1]))
    for column in range(0, x.shape[1], WIDTH):
        log_odds = load(x, 0, column)
        log_off = -log_add_exp(splat(0.0), log_odds)
        for level in range(len(grid.starts) - 1):
            log_nascent, log_mature = _log_means(x, column, -(log_odds + log_off), grid, level)
            per_active = log_odds - exp(log_nascent) - exp(log_mature)
            for entry in range(grid.starts[level], grid.starts[level + 1]):
                molecules = grid.nascent[entry] + grid.mature[entry]
                log_sum = per_active + log_ways[1]
                for active in range(2, copies + 1):
                    log_sum = log_add_exp(
                        log_sum, per_active * active + (log_ways[active] + molecules * math.log(active))
                    )
                if molecules == 0:
                    log_sum = log_add_exp(log_sum, splat(0.0))
                log_powers = _log_powers(log_nascent, log_mature, log_factorials, grid, entry)
                add_pair(log_powers + fma(log_off, copies, log_sum), grid, entry, sums, column)
    return sums


@kernel
def _log_factorials(grid: PairGrid) -> Floats:
    """Of every count up to the grid's largest."""
    logs = np.empty(max(grid.nascent.max(), grid.mature.max()) + 1)
    for count in range(len(logs)):
        logs[count] = math.lgamma(count + 1)
    return logs


@part
def _log_means(x: Floats, column: int, log_factor: Lanes, grid: PairGrid, level: int) -> tuple[Lanes, Lanes]:
    """log μ and log ν at a level, where they are some factor times one copy's means."""
    return (
        load(x, 1, column) + log_factor + math.log(grid.nascent_exposures[level]),
        load(x, 2, column) + log_factor + math.log(grid.mature_exposures[level]),
    )


@part
def _log_powers(log_nascent: Lanes, log_mature: Lanes, log_factorials: Floats, grid: PairGrid, entry: int) -> Lanes:
    """log(μⁿ νᵐ / (n! m!)) at an entry, from log μ and log ν."""
    nascent = grid.nascent[entry]
    mature = grid.mature[entry]
    return fma(log_nascent, nascent, fma(log_mature, mature, -log_factorials[nascent] - log_factorials[mature]))
