"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari et al. 2024).

A compiled twin of `arviz.loo` with `reff=1`.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.weights import fit_pareto
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, minimum, splat, store

_LEAST_TAIL = 5


class Loo(NamedTuple):
    """Each is (cells,)."""

    elpd: Floats
    p_loo: Floats
    pareto_k: Floats
    """NaN where the largest ratios tie, so that there is no tail to fit."""


def loo(log_likelihood: Floats, weights: Floats | None = None) -> Loo:
    """From each cell's log-likelihood (cells, draws). `weights` are those of the draws, if they are not equal."""
    if weights is not None:
        log_likelihood, weights = log_likelihood[:, weights > 0], weights[weights > 0] / weights.sum()
    cells, draws = log_likelihood.shape
    tail = int(min(draws / 5, 3 * math.sqrt(draws)))
    # Surprises are minus the log ratios. Their padding, and that of the weights, adds nothing to any sum.
    surprises = np.full((cells, draws + -draws % WIDTH), np.inf)
    shares = np.zeros(surprises.shape[1])
    if weights is None:
        shares[:draws] = 1 / draws
        np.add(log_likelihood, math.log(draws), out=surprises[:, :draws])
        surprises[:, :draws].partition(tail, axis=1)
        least, least_shares = np.sort(surprises[:, : tail + 1], axis=1), np.full((cells, tail + 1), 1 / draws)
    else:
        shares[:draws] = weights
        np.subtract(log_likelihood, np.log(weights), out=surprises[:, :draws])
        chosen = np.argpartition(surprises, tail, axis=1)[:, : tail + 1]
        chosen = np.take_along_axis(chosen, np.take_along_axis(surprises, chosen, 1).argsort(axis=1), 1)
        least, least_shares = np.take_along_axis(surprises, chosen, 1), shares[chosen]
    return Loo(*_scores(surprises, shares, least, least_shares, log_likelihood.max(axis=1).astype(np.float64)))


def good_k(draws: int) -> float:
    """The Pareto k above which this many draws cannot be trusted for a cell."""
    return min(1 - 1 / math.log10(draws), 0.7)


@kernel
def _scores(surprises: Floats, shares: Floats, least: Floats, least_shares: Floats, best: Floats) -> Floats:
    """Rows as in `Loo`. `least` holds each cell's tail and then its cutoff, ascending; `best`, its top likelihood."""
    cells, tail = len(least), least.shape[1] - 1
    out, work = np.empty((3, cells)), np.zeros((4, tail + WIDTH))
    excesses = np.empty(tail)
    for place in range(tail):
        work[3, place] = -math.log((place + 0.5) / tail)
    for cell in range(cells):
        first, cutoff = least[cell, 0], math.exp(least[cell, 0] - least[cell, tail])
        body, density = splat(0.0), splat(0.0)
        for column in range(0, len(shares), WIDTH):
            surprise, share = load(surprises, cell, column), load(shares, 0, column)
            body += minimum(exp(first - surprise), cutoff)
            density = fma(exp(surprise - best[cell]), share * share, density)

        for place in range(tail):
            work[0, place] = least[cell, place]
        for column in range(0, tail, WIDTH):
            store(work, 1, column, exp(first - load(work, 0, column)))
        for place in range(tail):
            excesses[place] = work[1, tail - 1 - place] - cutoff
        shape, scale = math.nan, math.nan
        if tail >= _LEAST_TAIL and least[cell, tail - int(tail / 4 + 0.5)] < least[cell, tail - 1]:
            shape, scale = fit_pareto(excesses)
        mass, gain = _smooth(work, least_shares[cell], tail, cutoff, shape, scale)
        elpd = math.log((1 + gain) / (lane_sum(body) - tail * cutoff + mass)) + first
        out[0, cell], out[1, cell], out[2, cell] = elpd, math.log(lane_sum(density)) + best[cell] - elpd, shape
    return out


@part
def _smooth(work: Floats, shares: Floats, tail: int, cutoff: float, shape: float, scale: float) -> tuple[float, float]:
    """The sum of the tail's smoothed ratios, and what smoothing adds to the sum of the draws' shares.

    Row 1 of `work` has the ratios, descending from 1, and row 3 minus the log of the probability above each.
    """
    fitted = math.isfinite(shape) and scale > 0
    for column in range(0, tail, WIDTH):
        quantile = fma(exp(load(work, 3, column) * shape) - 1.0, scale / shape, cutoff)
        store(work, 2, column, minimum(quantile, 1.0) if fitted else load(work, 1, column))
    mass = gain = 0.0
    for place in range(tail):
        mass += work[2, place]
        gain += shares[place] * (work[2, place] / work[1, place] - 1) if fitted and work[1, place] > 0 else 0.0
    return mass, gain
