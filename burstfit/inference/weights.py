"""Arithmetic on weighted draws: normalising their weights, resampling them, and their quantiles."""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, splat, store
from burstfit.simd.lowest import fill_lowest

UNTEMPERED = 0.0
"""The `least_ess` with which `normalise` leaves the weights' ratios as they are."""

_LEAST_RELATIVE_WEIGHT = 1e-100
"""A weight below this part of the largest becomes zero, so that later products do not underflow."""
_TEMPERING_STEP = 0.7
_LEAST_POWER = 1e-9
"""Tempering stops here, for there may be fewer possible draws than the effective size asked for."""
_BINS = 256
_RANGE_DRAWS = 64
"""The range of the histogram of `quantiles` is that of about so many draws. Others fall into its end bins."""
_LEAST_WEIGHT_IN_RANGE = 1e-12
"""A lighter draw does not widen that range."""
_NO_DRAW = -1


class _Histogram(NamedTuple):
    """The weight in each bin, and its draws as a chain that runs backwards to `_NO_DRAW`."""

    weights: Floats
    """Per bin."""
    last_draws: Ints
    """Per bin."""
    earlier_draws: Ints
    """Per draw: the one before it in its bin."""


@kernel
def normalise(log_weights: Floats, least_ess: float) -> tuple[Floats, float, float]:
    """Turn log weights into weights that sum to 1.

    Args:
        log_weights: log w, (draws,), where the number of draws is a multiple of `WIDTH`. NaN counts as no weight.
        least_ess: If the effective sample size is less, the weights are tempered until it is reached: raised to the
            power 0.7, 0.7², and so on. They then suit fitting a proposal, but not inference. `UNTEMPERED` forbids it.

    Returns:
        The weights, (draws,); their effective sample size (Σ w)² / Σ w² (Kong 1992); and the log of the mean of w,
        which for untempered importance weights is the log evidence. If no draw is possible: zeros, 0 and -inf.

    >>> weights, ess, log_mean = normalise(np.zeros(64), UNTEMPERED)
    >>> float(weights[0]), ess, log_mean
    (0.015625, 64.0, 0.0)
    """
    weights = np.zeros(len(log_weights))
    largest = -math.inf
    for log_weight in log_weights:
        largest = log_weight if log_weight > largest else largest  # Passes over NaN.
    if not math.isfinite(largest):
        return weights, 0.0, -math.inf

    power = 1.0
    while True:
        sums = splat(0.0)
        sums_of_squares = splat(0.0)
        for column in range(0, len(weights), WIDTH):
            weight = exp((load(log_weights, 0, column) - largest) * power)
            weight *= weight > _LEAST_RELATIVE_WEIGHT
            store(weights, 0, column, weight)
            sums = sums + weight
            sums_of_squares = fma(weight, weight, sums_of_squares)
        total = lane_sum(sums)
        ess = total * total / lane_sum(sums_of_squares)
        if ess >= least_ess or power < _LEAST_POWER:
            break
        power *= _TEMPERING_STEP

    for column in range(0, len(weights), WIDTH):
        store(weights, 0, column, load(weights, 0, column) * (1 / total))
    return weights, ess, largest + math.log(total / len(weights))


@kernel
def systematic(weights: Floats, draws: int, offset: float) -> Ints:
    """Systematic resampling (Kitagawa 1996): the indices of equally weighted draws, (draws,), in ascending order.

    The i-th is where the cumulative weight passes (i + offset) / draws. An index of weight w thus appears
    draws × w times, rounded up or down.

    Args:
        weights: They sum to 1.
        draws: How many indices to return.
        offset: A uniform random number in [0, 1), or 0.5 for a choice that is not random.

    >>> systematic(np.array([0.5, 0.0, 0.25, 0.25]), 4, 0.5)
    array([0, 0, 2, 3])
    """
    # Each index is written where it would first appear, and then carried forward. So no branch depends on a weight.
    chosen = np.zeros(draws + 1, np.int64)
    cumulative_weight = 0.0
    for index in range(1, len(weights)):
        cumulative_weight += weights[index - 1]
        first_place = math.ceil(cumulative_weight * draws - offset)
        chosen[min(max(first_place, 0), draws)] = index
    latest = 0
    for place in range(draws):
        latest = max(latest, chosen[place])
        chosen[place] = latest
    return chosen[:draws]


@kernel
def resampled(x: Floats, weights: Floats, uniforms: Floats) -> Floats:
    """Equally weighted columns of `x` (rows, draws), by `systematic` resampling, in random order.

    `uniforms` are random numbers in [0, 1), one for each column that is wanted. The first is the offset, and the rest
    shuffle the columns (Durstenfeld 1964).
    """
    chosen = systematic(weights, len(uniforms), uniforms[0] if len(uniforms) else 0.0)
    for place in range(1, len(chosen)):
        other = int(uniforms[place] * (place + 1))
        chosen[place], chosen[other] = chosen[other], chosen[place]
    out = np.empty((len(x), len(chosen)))
    for row in range(len(x)):
        for place in range(len(chosen)):
            out[row, place] = x[row, chosen[place]]
    return out


@kernel
def heaviest(weights: Floats, number: int) -> Floats:
    """This many of the largest weights, descending.

    >>> heaviest(np.array([0.4, 0.1, 0.2, 0.3]), 2)
    array([0.4, 0.3])
    """
    negated = np.full(len(weights) + WIDTH, math.inf)
    for draw in range(len(weights)):
        negated[draw] = -weights[draw]
    found = np.empty(number)
    fill_lowest(negated, len(weights), found, np.empty(len(negated)))
    for place in range(number):
        found[place] = -found[place]
    return found


@kernel
def weighted_variances(values: Floats, weights: Floats) -> Floats:
    """The variance of each row of `values`, (quantities, draws), under `weights` that sum to 1."""
    variances = np.empty(len(values))
    for row in range(len(values)):
        in_whole_vectors = len(weights) - len(weights) % WIDTH
        means = mean_squares = splat(0.0)
        for column in range(0, in_whole_vectors, WIDTH):
            weighted = load(weights, 0, column) * load(values, row, column)
            means += weighted
            mean_squares = fma(weighted, load(values, row, column), mean_squares)
        mean = lane_sum(means)
        mean_square = lane_sum(mean_squares)
        for draw in range(in_whole_vectors, len(weights)):
            mean += weights[draw] * values[row, draw]
            mean_square += weights[draw] * values[row, draw] * values[row, draw]
        variances[row] = mean_square - mean * mean
    return variances


@kernel
def quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """Weighted quantiles, (quantities, levels): the least value with at least that much weight at or below it.

    They are those of `numpy.quantile(method="inverted_cdf")`. Sorting would take longer than fitting the gene, so a
    histogram finds the bin that holds each quantile, and only that bin is searched.

    Args:
        values: (quantities, draws).
        weights: (draws,). They sum to 1.
        levels: The probabilities, each between 0 and 1.

    >>> quantiles(np.array([[3.0, 1.0, 2.0]]), np.array([0.6, 0.2, 0.2]), np.array([0.1, 0.5]))
    array([[1., 3.]])
    """
    draws = len(weights)
    out = np.empty((len(values), len(levels)))
    histogram = _Histogram(np.empty(_BINS), np.empty(_BINS, np.int64), np.empty(draws, np.int64))
    candidates = np.empty(draws)
    candidate_weights = np.empty(draws)
    for row in range(len(values)):
        _fill_histogram(values[row], weights, histogram)
        for column in range(len(levels)):
            wanted_bin, weight_to_go = _find_bin(histogram.weights, levels[column])
            found = 0
            draw = histogram.last_draws[wanted_bin]
            while draw != _NO_DRAW:
                if weights[draw] > 0:
                    candidates[found] = values[row, draw]
                    candidate_weights[found] = weights[draw]
                    found += 1
                draw = histogram.earlier_draws[draw]
            out[row, column] = _quickselect(candidates, candidate_weights, found, weight_to_go) if found else math.nan
    return out


@part
def _fill_histogram(values: Floats, weights: Floats, histogram: _Histogram) -> None:
    """Put weighted values into equal bins."""
    lowest = math.inf
    highest = -math.inf
    for draw in range(0, len(weights), 1 + len(weights) // _RANGE_DRAWS):
        if weights[draw] > _LEAST_WEIGHT_IN_RANGE:
            lowest = min(lowest, values[draw])
            highest = max(highest, values[draw])
    bins_per_unit = (_BINS - 1) / max(highest - lowest, 1e-300)
    bin_weights, last_draws, earlier_draws = histogram
    for index in range(_BINS):
        bin_weights[index] = 0.0
        last_draws[index] = _NO_DRAW
    for draw in range(len(weights)):
        position = (values[draw] - lowest) * bins_per_unit
        own_bin = np.uint64(min(position, _BINS - 1.0) if position > 0 else 0.0)
        bin_weights[own_bin] += weights[draw]
        earlier_draws[draw] = last_draws[own_bin]
        last_draws[own_bin] = draw


@part
def _find_bin(bin_weights: Floats, level: float) -> tuple[int, float]:
    """The bin in which the cumulative weight reaches `level`, or else the last with any; and what is left for it."""
    last = _BINS - 1
    while last > 0 and bin_weights[last] == 0:
        last -= 1
    index = 0
    weight_to_go = level
    while index < last and (bin_weights[index] < weight_to_go or bin_weights[index] == 0):
        weight_to_go -= bin_weights[index]
        index += 1
    return index, weight_to_go


@part
def _quickselect(values: Floats, weights: Floats, size: int, weight_to_go: float) -> float:
    """The least of the first `size` values with `weight_to_go` at or below it. Both arrays are overwritten."""
    while True:
        pivot = values[size // 2]
        weight_below = 0.0
        weight_at_pivot = 0.0
        for index in range(size):
            weight_below += weights[index] if values[index] < pivot else 0.0
            weight_at_pivot += weights[index] if values[index] == pivot else 0.0
        lies_below = weight_to_go <= weight_below
        if not lies_below:
            weight_to_go -= weight_below + weight_at_pivot
        kept = 0
        for index in range(size):
            on_wanted_side = values[index] < pivot if lies_below else values[index] > pivot
            if on_wanted_side:
                values[kept] = values[index]
                weights[kept] = weights[index]
                kept += 1
        if kept == 0 or weight_to_go <= 0:
            return pivot
        size = kept
