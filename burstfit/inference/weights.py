"""Arithmetic on importance weights."""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, exp, log
from burstfit.simd.lanes import WIDTH, exponent, fma, lane_sum, load, power_of_two, splat, store

_BUCKETS = 512


@kernel
def normalise(log_weights: Floats, least_ess: float) -> tuple[Floats, float, float]:
    """Weights that sum to 1, their effective sample size, and the log of their mean before normalising.

    They are flattened by a power below 1 if that is what it takes to reach `least_ess`. NaN counts as no weight.
    The length must be a multiple of `WIDTH`.
    """
    weights, top, power = np.zeros(len(log_weights)), -math.inf, 1.0
    for value in log_weights:
        top = value if value > top else top
    if not math.isfinite(top):
        return weights, 0.0, -math.inf
    while True:
        sums, squares = splat(0.0), splat(0.0)
        for column in range(0, len(weights), WIDTH):
            weight = exp((load(log_weights, 0, column) - top) * power)
            weight *= weight > 1e-100
            store(weights, 0, column, weight)
            sums, squares = sums + weight, fma(weight, weight, squares)
        total = lane_sum(sums)
        ess = total * total / lane_sum(squares)
        if ess >= least_ess or power < 1e-9:
            break
        power *= 0.7
    for column in range(0, len(weights), WIDTH):
        store(weights, 0, column, load(weights, 0, column) * (1 / total))
    return weights, ess, top + math.log(total / len(weights))


@kernel
def systematic(weights: Floats, draws: int, offset: float) -> Ints:
    """Ascending indices of `draws` equally weighted draws; `offset` is uniform on [0, 1)."""
    chosen, index, passed = np.empty(draws, np.int64), 0, weights[0]
    for draw in range(draws):
        while passed * draws <= draw + offset and index < len(weights) - 1:
            index += 1
            passed += weights[index]
        chosen[draw] = index
    return chosen


@kernel
def quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """Weighted quantiles of each row of `values`, (rows, levels): the least value with that share at or below it."""
    out = np.empty((len(values), len(levels)))
    buckets, masses = np.empty(len(weights), np.int64), np.empty(_BUCKETS)
    inside, inside_weights = np.empty(len(weights)), np.empty(len(weights))
    for row in range(len(values)):
        # A histogram finds each quantile's bucket, and only that is searched: a full sort would outweigh the fit.
        low, high = math.inf, -math.inf
        for draw in range(len(weights)):
            if weights[draw] > 1e-12:
                low, high = min(low, values[row, draw]), max(high, values[row, draw])
        scale = (_BUCKETS - 1) / max(high - low, 1e-300)
        masses[:] = 0.0
        for draw in range(len(weights)):
            place = (values[row, draw] - low) * scale
            buckets[draw] = int(min(place, _BUCKETS - 1.0)) if place > 0 else 0
            masses[buckets[draw]] += weights[draw]
        for column in range(len(levels)):
            bucket, wanted, found = 0, levels[column], 0
            while bucket < _BUCKETS - 1 and masses[bucket] < wanted:
                wanted -= masses[bucket]
                bucket += 1
            for draw in range(len(weights)):
                if buckets[draw] == bucket and weights[draw] > 0:
                    inside[found], inside_weights[found] = values[row, draw], weights[draw]
                    found += 1
            out[row, column] = _select(inside, inside_weights, found, wanted) if found else high
    return out


@part
def _select(values: Floats, weights: Floats, size: int, wanted: float) -> float:
    """Weighted quickselect among the first `size` entries, which it overwrites."""
    while True:
        pivot, below, at = values[size // 2], 0.0, 0.0
        for index in range(size):
            below += weights[index] if values[index] < pivot else 0.0
            at += weights[index] if values[index] == pivot else 0.0
        downward = wanted <= below
        if not downward:
            wanted -= below + at
        kept = 0
        for index in range(size):
            if values[index] < pivot if downward else values[index] > pivot:
                values[kept], weights[kept] = values[index], weights[index]
                kept += 1
        if kept == 0 or wanted <= 0:
            return pivot
        size = kept


def pareto_k(weights: Floats) -> float:
    """The shape of the weights' upper tail (Vehtari et al. 2024). Above 0.7, their averages cannot be trusted."""
    tail = int(min(len(weights) / 5, 3 * math.sqrt(len(weights))))
    largest = np.sort(np.partition(weights, -tail - 1)[-tail - 1 :])
    return fit_pareto(largest[1:] - largest[0])[0]


@kernel
def fit_pareto(excesses: Floats) -> tuple[float, float]:
    """The shape and scale of a generalised Pareto for ascending values (Zhang and Stephens 2009, with PSIS's prior)."""
    size = len(excesses)
    quartile = excesses[int(size / 4 + 0.5) - 1]
    if not quartile > 0:
        return math.inf, math.nan
    points = 30 + int(math.sqrt(size))
    thetas, shapes = np.zeros(points + WIDTH), np.zeros(points + WIDTH)
    for point in range(points):
        thetas[point] = 1 / excesses[-1] + (1 - math.sqrt(points / (point + 0.5))) / (3 * quartile)
    for column in range(0, points, WIDTH):
        # The mean of log(1 - θ excess), from a product whose powers of two are set aside.
        theta, product, power = load(thetas, 0, column), splat(1.0), splat(0.0)
        for excess in excesses:
            product *= fma(theta, -excess, 1.0)
            shift = exponent(product)
            product, power = product * power_of_two(0.0 - shift), power + shift
        store(shapes, 0, column, fma(power, LN2, log(product)) * (1 / size))
    profile, best = np.empty(points), -math.inf
    for point in range(points):
        profile[point] = size * (math.log(-thetas[point] / shapes[point]) - shapes[point] - 1)
        best = max(best, profile[point])
    total = weighted = shape = 0.0
    for point in range(points):
        weight = math.exp(profile[point] - best)
        total, weighted = total + weight, weighted + weight * thetas[point]
    for excess in excesses:
        shape += math.log1p(-weighted / total * excess) / size
    return (size * shape + 5) / (size + 10), -shape * total / weighted
