"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017).

Let draw s have the weight w_s, and give one cell the likelihood p_s. Weighting the draws by the ratios r_s = w_s / p_s
takes that cell out of the posterior, with no new fit. The cell's log predictive probability given all the others is

    elpd = log(Σ r̃_s p_s / Σ r̃_s),

where r̃ is r with its largest values replaced by the quantiles of a Pareto distribution fitted to them. With equal
weights, this is a compiled twin of `arviz.loo` with `reff=1`.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.pareto import MAX_PARETO_K, fit_pareto, tail_length
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, minimum, splat, store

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


def loo(log_likelihood: Floats, weights: Floats | None = None) -> Loo:
    """Score how well a posterior predicts each cell when that cell is left out.

    Args:
        log_likelihood: Each cell's log-likelihood at each posterior draw, (cells, draws).
        weights: The weights of the draws, (draws,), if they are not equal. They need not sum to 1.

    >>> log_likelihood = np.random.default_rng(0).normal(-2.0, 0.1, size=(3, 1000))
    >>> loo(log_likelihood).elpd.round(1)
    array([-2., -2., -2.])
    """
    if weights is not None:
        possible = weights > 0
        log_likelihood = log_likelihood[:, possible]
        weights = weights[possible] / weights.sum()
    cells, draws = log_likelihood.shape
    tail = tail_length(draws)

    # Draws are padded to whole SIMD vectors, with a ratio and a weight of zero.
    padded_draws = WIDTH * math.ceil(draws / WIDTH)
    neg_log_ratios = np.empty((cells, padded_draws))
    neg_log_ratios[:, draws:] = np.inf
    padded_weights = np.zeros(padded_draws)
    # Find the tail, and the threshold that follows it: the tail + 1 largest ratios, in descending order.
    if weights is None:
        padded_weights[:draws] = 1 / draws
        np.add(log_likelihood, math.log(draws), out=neg_log_ratios[:, :draws])
        neg_log_ratios[:, :draws].partition(tail, axis=1)  # Draws of equal weight may be reordered, which is quicker.
        tail_neg_log_ratios = np.sort(neg_log_ratios[:, : tail + 1], axis=1)
        tail_weights = np.full((cells, tail + 1), 1 / draws)
    else:
        padded_weights[:draws] = weights
        np.subtract(log_likelihood, np.log(weights), out=neg_log_ratios[:, :draws])
        unordered = np.argpartition(neg_log_ratios, tail, axis=1)[:, : tail + 1]
        order = np.take_along_axis(neg_log_ratios, unordered, 1).argsort(axis=1)
        tail_draws = np.take_along_axis(unordered, order, 1)
        tail_neg_log_ratios = np.take_along_axis(neg_log_ratios, tail_draws, 1)
        tail_weights = padded_weights[tail_draws]
    return Loo(*_scores(neg_log_ratios, padded_weights, tail_neg_log_ratios, tail_weights))


def good_k(draws: int) -> float:
    """The Pareto k above which a cell's scores from `draws` draws cannot be trusted (Vehtari et al. 2024).

    >>> good_k(100), good_k(4000)
    (0.5, 0.7)
    """
    return min(1 - 1 / math.log10(draws), MAX_PARETO_K)


@kernel
def _scores(
    neg_log_ratios: Floats,
    weights: Floats,
    tail_neg_log_ratios: Floats,
    tail_weights: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The fields of `Loo`. So that nothing overflows, each cell's ratios are taken relative to its largest.

    Args:
        neg_log_ratios: -log r, (cells, padded draws).
        weights: w, (padded draws,).
        tail_neg_log_ratios: -log r of each cell's tail and then of its threshold, ascending, (cells, tail + 1).
        tail_weights: w of the same draws, (cells, tail + 1).
    """
    cells = len(tail_neg_log_ratios)
    tail = tail_neg_log_ratios.shape[1] - 1
    elpd = np.empty(cells)
    p_loo = np.empty(cells)
    pareto_k = np.empty(cells)
    # These three have room for a last, partly used SIMD vector.
    ratios = np.zeros(tail + WIDTH)
    smoothed = np.zeros(tail + WIDTH)
    neg_log_survival = np.zeros(tail + WIDTH)
    for place in range(tail):
        neg_log_survival[place] = -math.log((place + 0.5) / tail)
    excesses = np.empty(tail)
    first_quartile = tail - int(tail / 4 + 0.5)  # The place in the tail of the excess that `fit_pareto` scales by.

    for cell in range(cells):
        own_tail = tail_neg_log_ratios[cell]
        neg_log_largest = own_tail[0]
        threshold = math.exp(neg_log_largest - own_tail[tail])

        # Over all the draws, and both relative to the threshold: Σ min(r, threshold), and Σ w p = Σ w² / r.
        capped_ratios = splat(0.0)
        mean_likelihood = splat(0.0)
        for column in range(0, len(weights), WIDTH):
            threshold_over_ratio = exp(load(neg_log_ratios, cell, column) - own_tail[tail])
            weight = load(weights, 0, column)
            capped_ratios += minimum(1.0 / threshold_over_ratio, 1.0)
            mean_likelihood = fma(threshold_over_ratio, weight * weight, mean_likelihood)

        _fill_relative_ratios(own_tail, tail, ratios)
        for place in range(tail):
            excesses[place] = ratios[tail - 1 - place] - threshold
        if tail >= _LEAST_TAIL and own_tail[first_quartile] < own_tail[tail - 1]:
            shape, scale = fit_pareto(excesses)
        else:
            shape = scale = math.nan
        was_fitted = math.isfinite(shape) and scale > 0
        if was_fitted:
            _fill_pareto_quantiles(neg_log_survival, tail, threshold, shape, scale, smoothed)

        # Σ r̃ p is Σ w r̃ / r, which is 1 but for what smoothing changes.
        tail_sum = 0.0
        change = 0.0
        for place in range(tail):
            tail_sum += smoothed[place] if was_fitted else ratios[place]
            if was_fitted and ratios[place] > 0:
                change += tail_weights[cell, place] * (smoothed[place] / ratios[place] - 1)
        ratio_sum = (lane_sum(capped_ratios) - tail) * threshold + tail_sum
        elpd[cell] = math.log((1 + change) / ratio_sum) + neg_log_largest
        p_loo[cell] = math.log(lane_sum(mean_likelihood)) + own_tail[tail] - elpd[cell]
        pareto_k[cell] = shape
    return elpd, p_loo, pareto_k


@part
def _fill_relative_ratios(neg_log_ratios: Floats, tail: int, ratios: Floats) -> None:
    """Set the first `tail` of `ratios` to r / (the largest r), from -log r in ascending order."""
    for place in range(tail):
        ratios[place] = neg_log_ratios[0] - neg_log_ratios[place]
    for column in range(0, tail, WIDTH):
        store(ratios, 0, column, exp(load(ratios, 0, column)))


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
