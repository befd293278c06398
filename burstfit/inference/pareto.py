"""Pareto k, which says whether the largest importance weights are too heavy-tailed to average (Vehtari et al. 2024).

The excess y of the largest weights over a threshold is fitted by a generalised Pareto distribution,

    P(excess > y) = (1 + k y / σ)^(-1 / k),

with shape k and scale σ. The weights have a finite variance if k < 0.5, and a finite mean if k < 1.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.weights import heaviest
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log_scaled, rescaled
from burstfit.simd.lanes import WIDTH, Lanes, fma, lane_sum, load, splat, sqrt, store
from burstfit.simd.shared import shared

MAX_PARETO_K = 0.7
"""Above this, no practical number of draws makes a weighted average reliable."""

_LEAST_GRID_POINTS = 30
_LOG_OF_LARGE = 600.0
"""A product whose logarithm stays within ± this neither overflows nor underflows."""
_MOST_STEPS_PER_RESCALING = 32
_WIDEST_RATIO = 1e300
# The weak prior of Vehtari et al., which counts as ten more draws with k = 0.5.
_PRIOR_DRAWS = 10
_PRIOR_SHAPE = 0.5


@shared
def tail_length(draws: int) -> int:
    """How many of the largest weights among `draws` draws make up the tail: 3 √draws, but at most a fifth of all."""
    return int(min(draws / 5, 3 * math.sqrt(draws)))


@kernel
def pareto_k(weights: Floats) -> float:
    """The shape k of the upper tail of `weights`, (draws,), which need not be normalised.

    >>> pareto_k(np.random.default_rng(0).exponential(size=4000)) < MAX_PARETO_K
    True
    """
    tail = tail_length(len(weights))
    largest = heaviest(weights, tail + 1)
    excesses = np.empty(tail)
    for place in range(tail):
        excesses[place] = largest[tail - 1 - place] - largest[tail]
    shape, _ = fit_pareto(excesses)
    return shape


@kernel
def fit_pareto(excesses: Floats) -> tuple[float, float]:
    """The shape k and scale σ of a generalised Pareto distribution, by the method of Zhang and Stephens (2009).

    Given θ = -k / σ, the n values y are likeliest at k(θ) = mean of log(1 - θ y), where their log-likelihood is
    n (log(-θ / k(θ)) - k(θ) - 1). The estimate of θ is its mean over a grid, weighted by that profile likelihood.

    Args:
        excesses: The values y ≥ 0, in ascending order. If a quarter of them are as good as zero, k is inf and σ is NaN.
    """
    size = len(excesses)
    first_quartile = excesses[int(size / 4 + 0.5) - 1]
    if not (first_quartile > 0 and excesses[-1] / first_quartile < _WIDEST_RATIO):
        return math.inf, math.nan

    # The grid is the quantiles of the paper's prior for θ. The arrays have room for a last, partly used SIMD vector.
    points = _LEAST_GRID_POINTS + int(math.sqrt(size))
    thetas = np.empty(points + WIDTH)
    for point in range(len(thetas)):
        thetas[point] = min(point, points - 1) + 0.5
    for column in range(0, points, WIDTH):
        quantiles = 1.0 - sqrt(points / load(thetas, 0, column))
        store(thetas, 0, column, 1 / excesses[-1] + quantiles / (3 * first_quartile))
    # The factors 1 - θ y that are furthest from 1 are those of the largest y, at the two ends of the grid.
    log_widest = max(math.log(1 - thetas[0] * excesses[-1]), -math.log(1 - thetas[points - 1] * excesses[-1]))
    steps = int(max(1.0, min(_LOG_OF_LARGE / log_widest, _MOST_STEPS_PER_RESCALING)))

    profile = np.empty(points + WIDTH)  # its logarithm, at first
    for column in range(0, points, WIDTH):
        thetas_here = load(thetas, 0, column)
        shapes = _likeliest_shape(thetas_here, excesses, steps)
        store(profile, 0, column, (log(-thetas_here / shapes) - shapes - 1.0) * size)
    highest = -math.inf
    for point in range(points):
        highest = max(highest, profile[point])
    for column in range(0, points, WIDTH):
        store(profile, 0, column, exp(load(profile, 0, column) - highest))
    total_weight = 0.0
    weighted_thetas = 0.0
    for point in range(points):
        total_weight += profile[point]
        weighted_thetas += profile[point] * thetas[point]

    shape = _shape_at(weighted_thetas / total_weight, excesses)
    scale = -shape * total_weight / weighted_thetas
    shape_with_prior = (size * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (size + _PRIOR_DRAWS)
    return shape_with_prior, scale


@part
def _likeliest_shape(theta: Lanes, excesses: Floats, steps_per_rescaling: int) -> Lanes:
    """k(θ), the mean of log(1 - θ y) over the excesses y, for `WIDTH` values of θ.

    It takes a single logarithm, of the product. Powers of two are set aside on the way, so that this cannot overflow.
    """
    product = splat(1.0)
    powers_of_two = splat(0.0)
    for first in range(0, len(excesses), steps_per_rescaling):
        end = min(first + steps_per_rescaling, len(excesses))
        for place in range(first, end - 1, 2):  # Pairs halve the time spent waiting for the product so far.
            product *= fma(theta, -excesses[place], 1.0) * fma(theta, -excesses[place + 1], 1.0)
        if (end - first) % 2:
            product *= fma(theta, -excesses[end - 1], 1.0)
        product, powers_of_two = rescaled(product, powers_of_two)
    return log_scaled(product, powers_of_two) * (1 / len(excesses))


@part
def _shape_at(theta: float, excesses: Floats) -> float:
    """`_likeliest_shape` for a single θ. Here the lanes are excesses."""
    in_whole_vectors = len(excesses) - len(excesses) % WIDTH
    logs = splat(0.0)
    for place in range(0, in_whole_vectors, WIDTH):
        logs += log(fma(load(excesses, 0, place), -theta, 1.0))
    total = lane_sum(logs)
    for place in range(in_whole_vectors, len(excesses)):
        total += math.log(1 - theta * excesses[place])
    return total / len(excesses)
