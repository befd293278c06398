"""Pareto k, which says whether the largest importance weights are too heavy-tailed to average (Vehtari et al. 2024).

The excess y of the largest weights over a threshold is fitted by a generalised Pareto distribution,

    P(excess > y) = (1 + k y / σ)^(-1 / k),

with shape k and scale σ. The weights have a finite variance if k < 0.5, and a finite mean if k < 1.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, log
from burstfit.simd.lanes import WIDTH, Lanes, exponent, fma, load, power_of_two, splat, store

MAX_PARETO_K = 0.7
"""Above this, no practical number of draws makes a weighted average reliable."""

_LEAST_GRID_POINTS = 30
# The weak prior of Vehtari et al., which counts as ten more draws with k = 0.5.
_PRIOR_DRAWS = 10
_PRIOR_SHAPE = 0.5


def tail_length(draws: int) -> int:
    """How many of the largest weights among `draws` draws make up the tail: 3 √draws, but at most a fifth of all."""
    return int(min(draws / 5, 3 * math.sqrt(draws)))


def pareto_k(weights: Floats) -> float:
    """The shape k of the upper tail of `weights`, (draws,), which need not be normalised.

    >>> pareto_k(np.random.default_rng(0).exponential(size=4000)) < MAX_PARETO_K
    True
    """
    tail_and_threshold = tail_length(len(weights)) + 1
    largest = np.sort(np.partition(weights, -tail_and_threshold)[-tail_and_threshold:])
    shape, _ = fit_pareto(largest[1:] - largest[0])
    return shape


@kernel
def fit_pareto(excesses: Floats) -> tuple[float, float]:
    """The shape k and scale σ of a generalised Pareto distribution, by the method of Zhang and Stephens (2009).

    Given θ = -k / σ, the n values y are likeliest at k(θ) = mean of log(1 - θ y), where their log-likelihood is
    n (log(-θ / k(θ)) - k(θ) - 1). The estimate of θ is its mean over a grid, weighted by that profile likelihood.

    Args:
        excesses: The values y ≥ 0, in ascending order. If a quarter of them are zero, k is inf and σ is NaN.
    """
    size = len(excesses)
    first_quartile = excesses[int(size / 4 + 0.5) - 1]
    if not first_quartile > 0:
        return math.inf, math.nan

    # The grid is the quantiles of the paper's prior for θ. The arrays have room for a last, partly used SIMD vector.
    points = _LEAST_GRID_POINTS + int(math.sqrt(size))
    thetas = np.zeros(points + WIDTH)
    shapes = np.zeros(points + WIDTH)
    for point in range(points):
        thetas[point] = 1 / excesses[-1] + (1 - math.sqrt(points / (point + 0.5))) / (3 * first_quartile)
    for column in range(0, points, WIDTH):
        store(shapes, 0, column, _likeliest_shape(load(thetas, 0, column), excesses))

    log_profile = np.empty(points)
    highest = -math.inf
    for point in range(points):
        log_profile[point] = size * (math.log(-thetas[point] / shapes[point]) - shapes[point] - 1)
        highest = max(highest, log_profile[point])
    total_weight = 0.0
    weighted_thetas = 0.0
    for point in range(points):
        weight = math.exp(log_profile[point] - highest)
        total_weight += weight
        weighted_thetas += weight * thetas[point]

    theta = weighted_thetas / total_weight
    shape = 0.0
    for excess in excesses:
        shape += math.log1p(-theta * excess) / size
    scale = -shape * total_weight / weighted_thetas
    shape_with_prior = (size * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (size + _PRIOR_DRAWS)
    return shape_with_prior, scale


@part
def _likeliest_shape(theta: Lanes, excesses: Floats) -> Lanes:
    """k(θ), the mean of log(1 - θ y) over the excesses y, for `WIDTH` values of θ.

    It takes a single logarithm, of the product. Powers of two are set aside on the way, so that this cannot overflow.
    """
    product = splat(1.0)
    powers_of_two = splat(0.0)
    for excess in excesses:
        product *= fma(theta, -excess, 1.0)
        shift = exponent(product)
        product = product * power_of_two(0.0 - shift)
        powers_of_two = powers_of_two + shift
    return fma(powers_of_two, LN2, log(product)) * (1 / len(excesses))
