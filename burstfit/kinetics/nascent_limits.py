"""Three limits of the joint distribution of nascent and mature counts, in which none of its rates can be told.

Each answers a `PairGrid` at draws `x` of three parameters, (3, draws): one of its own, and then the logs of one copy's
nascent and mature mean at exposure 1.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.nascent import PairGrid


def slow_maturation(x: Floats, grid: PairGrid, copies: int) -> Floats:
    """As β → 0 at a given a / β, both counts are Poisson about one gamma variable. `x[0]` is the log of a / β."""
    shape = copies * np.exp(x[0])
    nascent_mean, mature_mean, log_powers = _poisson_terms(x, grid, copies)
    molecules = grid.nascent + grid.mature
    spread = (shape + molecules[:, None]) * np.log1p((nascent_mean + mature_mean) / shape)
    return _sums(grid, log_powers + _log_rising(shape, molecules) - spread)


def fast_maturation(x: Floats, grid: PairGrid, copies: int) -> Floats:
    """As β → ∞ at a given a / β, the nascent count is negative binomial and the mature one an independent Poisson."""
    shape = copies * np.exp(x[0])
    nascent_mean, mature_mean, log_powers = _poisson_terms(x, grid, copies)
    spread = (shape + grid.nascent[:, None]) * np.log1p(nascent_mean / shape)
    return _sums(grid, log_powers + _log_rising(shape, grid.nascent) - spread - mature_mean)


def frozen_copies(x: Floats, grid: PairGrid, copies: int) -> Floats:
    """Each copy is ON or OFF for good, and the counts are Poisson given how many are. `x[0]` is ON's log odds."""
    log_on = -np.logaddexp(0, -x[0])
    nascent_mean, mature_mean, log_powers = _poisson_terms(x - log_on, grid, 1)
    molecules = (grid.nascent + grid.mature)[:, None]
    log_pmf = np.where(molecules == 0, 0.0, -np.inf)
    for active in range(1, copies + 1):
        log_poisson = log_powers + molecules * math.log(active) - active * (nascent_mean + mature_mean)
        log_pmf = np.logaddexp(log_pmf, math.log(math.comb(copies, active)) + active * x[0] + log_poisson)
    return _sums(grid, log_pmf - copies * np.logaddexp(0, x[0]))


def _poisson_terms(x: Floats, grid: PairGrid, copies: int) -> tuple[Floats, Floats, Floats]:
    """Each entry's nascent mean μ and mature mean ν, and log(μⁿ νᵐ / (n! m!)). All are (entries, draws)."""
    lengths = np.diff(grid.starts)
    log_nascent = np.log(copies * grid.nascent_exposures)[:, None] + x[1]
    log_mature = np.log(copies * grid.mature_exposures)[:, None] + x[2]
    log_powers = grid.nascent[:, None] * log_nascent.repeat(lengths, 0)
    log_powers += grid.mature[:, None] * log_mature.repeat(lengths, 0)
    log_powers -= _log_rising(np.ones(1), grid.nascent) + _log_rising(np.ones(1), grid.mature)
    return np.exp(log_nascent).repeat(lengths, 0), np.exp(log_mature).repeat(lengths, 0), log_powers


def _log_rising(shape: Floats, counts: Ints) -> Floats:
    """log(r (r + 1) … (r + n - 1) / rⁿ) for each count n and shape r, (counts, shapes). At r = 1 it is log n!."""
    steps = np.arange(-1, counts.max()).clip(0)
    return np.log1p(steps[:, None] / shape).cumsum(axis=0)[counts]


def _sums(grid: PairGrid, log_pmf: Floats) -> Floats:
    """The grid's sums, from each entry's log probability, (entries, draws)."""
    return np.array([np.bincount(grid.rows, grid.weights * own, grid.n_rows) for own in log_pmf.T]).T
