"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017).

Let each of S equally weighted draws give one cell the likelihood p_s. Weighting the draws by the ratios r_s = 1 / p_s
takes that cell out of the posterior, with no new fit. The cell's log predictive probability given all the others is

    elpd = log(Σ r̃_s p_s / Σ r̃_s),

where r̃ is r with its largest values replaced by the quantiles of a Pareto distribution fitted to them. This is a
compiled twin of `arviz.loo` with `reff=1`.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.pareto import MAX_PARETO_K, fit_pareto, tail_length
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, minimum, splat, store
from burstfit.simd.lowest import fill_lowest

_LEAST_TAIL = 5
"""No Pareto distribution is fitted to fewer ratios."""


class Loo(NamedTuple):
    """The scores of each cell, (cells,). Sum `elpd` or `p_loo` over the cells for the gene's."""

    elpd: Floats
    """The log probability of the cell's observation, as predicted from all the other cells."""
    p_loo: Floats
    """How much higher that is if the cell itself is in the fit. The sum is the effective number of parameters."""
    pareto_k: Floats
    """The shape of the ratios' tail: see `good_k`. NaN where the largest ratios tie, so that there is no tail."""


def loo(log_likelihood: Floats) -> Loo:
    """Score how well a posterior predicts each cell when that cell is left out.

    Args:
        log_likelihood: Each cell's log-likelihood at each of some equally weighted posterior draws, (cells, draws).

    >>> log_likelihood = np.random.default_rng(0).normal(-2.0, 0.1, size=(3, 1000))
    >>> loo(log_likelihood).elpd.round(1)
    array([-2., -2., -2.])
    """
    return Loo(*_scores(np.asarray(log_likelihood, np.float64)))


def good_k(draws: int) -> float:
    """The Pareto k above which a cell's scores from `draws` draws cannot be trusted (Vehtari et al. 2024).

    >>> good_k(100), good_k(4000)
    (0.5, 0.7)
    """
    return min(1 - 1 / math.log10(draws), MAX_PARETO_K)


@kernel
def _scores(log_likelihood: Floats) -> Floats:
    """The fields of `Loo`, (3, cells). So that nothing overflows, each cell's ratios are relative to its largest."""
    cells, draws = log_likelihood.shape
    tail = tail_length(draws)
    scores = np.empty((3, cells))
    # These have room for a last, partly used SIMD vector.
    own = np.full(draws + WIDTH, math.inf)
    lowest = np.empty(tail + 1 + WIDTH)
    work = np.empty(draws + WIDTH)
    ratios = np.zeros(tail + WIDTH)
    smoothed = np.zeros(tail + WIDTH)
    neg_log_survival = np.zeros(tail + WIDTH)
    for place in range(tail):
        neg_log_survival[place] = -math.log((place + 0.5) / tail)
    excesses = np.empty(tail)
    first_quartile = tail - int(tail / 4 + 0.5)  # The place in the tail of the excess that `fit_pareto` scales by.

    for cell in range(cells):
        for draw in range(draws):
            own[draw] = log_likelihood[cell, draw]
        # The tail's draws are those of the lowest likelihood. The one after them is the threshold.
        fill_lowest(own, draws, lowest[: tail + 1], work)
        threshold = math.exp(lowest[0] - lowest[tail])
        capped_ratios, likelihoods = _sums_over_draws(own, draws, lowest[tail])

        for column in range(0, tail, WIDTH):
            store(ratios, 0, column, exp(lowest[0] - load(lowest, 0, column)))
        for place in range(tail):
            excesses[place] = ratios[tail - 1 - place] - threshold
        shape = scale = math.nan
        if tail >= _LEAST_TAIL and lowest[first_quartile] < lowest[tail - 1]:
            shape, scale = fit_pareto(excesses)
        was_fitted = math.isfinite(shape) and scale > 0
        if was_fitted:
            _fill_pareto_quantiles(neg_log_survival, tail, threshold, shape, scale, smoothed)

        # Σ r̃ p is Σ r̃ / r, which is the number of draws but for what smoothing changes.
        tail_sum = 0.0
        change = 0.0
        for place in range(tail):
            tail_sum += smoothed[place] if was_fitted else ratios[place]
            if was_fitted and ratios[place] > 0:
                change += smoothed[place] / ratios[place] - 1
        ratio_sum = (capped_ratios - tail) * threshold + tail_sum
        elpd = math.log((draws + change) / ratio_sum) + lowest[0]
        scores[0, cell] = elpd
        scores[1, cell] = math.log(likelihoods / draws) + lowest[tail] - elpd
        scores[2, cell] = shape
    return scores


@part
def _sums_over_draws(log_likelihood: Floats, draws: int, at_threshold: float) -> tuple[float, float]:
    """Σ min(r, 1) and Σ p, where both are relative to the draw with the log-likelihood `at_threshold`.

    After its draws, `log_likelihood` has a vector of inf.
    """
    capped_ratios = splat(0.0)
    likelihoods = splat(0.0)
    for column in range(0, draws, WIDTH):
        own = load(log_likelihood, 0, column)
        likelihood = exp(own - at_threshold)
        capped_ratios += minimum(1.0 / likelihood, 1.0)
        likelihoods = fma(likelihood, own < math.inf, likelihoods)
    return lane_sum(capped_ratios), lane_sum(likelihoods)


@part
def _fill_pareto_quantiles(
    neg_log_survival: Floats, tail: int, threshold: float, shape: float, scale: float, quantiles: Floats
) -> None:
    """Set the first `tail` of `quantiles` to threshold + σ (S^-k - 1) / k, which has the probability S above it.

    None may exceed 1, the largest ratio before smoothing.
    """
    for column in range(0, tail, WIDTH):
        quantile = fma(exp(load(neg_log_survival, 0, column) * shape) - 1.0, scale / shape, threshold)
        store(quantiles, 0, column, minimum(quantile, 1.0))
