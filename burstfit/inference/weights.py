"""Arithmetic on weighted draws: normalising their weights, resampling them, and their quantiles."""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, splat, store

UNTEMPERED = 0.0
"""The `least_ess` with which `normalise` leaves the weights' ratios as they are."""

_LEAST_RELATIVE_WEIGHT = 1e-100
"""A weight below this part of the largest becomes zero, so that later products do not underflow."""
_TEMPERING_STEP = 0.7
_LEAST_POWER = 1e-9
"""Tempering stops here, for there may be fewer possible draws than the effective size asked for."""
_BINS = 512
_LEAST_WEIGHT_IN_RANGE = 1e-12
"""A lighter draw does not widen the histogram of `quantiles`, and falls into its first or last bin."""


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
    chosen = np.empty(draws, np.int64)
    index = 0
    cumulative_weight = weights[0]
    for draw in range(draws):
        while cumulative_weight * draws <= draw + offset and index < len(weights) - 1:
            index += 1
            cumulative_weight += weights[index]
        chosen[draw] = index
    return chosen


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
    bin_of_draw = np.empty(draws, np.int64)
    bin_weights = np.empty(_BINS)
    candidates = np.empty(draws)
    candidate_weights = np.empty(draws)
    for row in range(len(values)):
        highest = _fill_histogram(values[row], weights, bin_of_draw, bin_weights)
        for column in range(len(levels)):
            wanted_bin = 0
            weight_to_go = levels[column]
            while wanted_bin < _BINS - 1 and bin_weights[wanted_bin] < weight_to_go:
                weight_to_go -= bin_weights[wanted_bin]
                wanted_bin += 1
            found = 0
            for draw in range(draws):
                if bin_of_draw[draw] == wanted_bin and weights[draw] > 0:
                    candidates[found] = values[row, draw]
                    candidate_weights[found] = weights[draw]
                    found += 1
            out[row, column] = _quickselect(candidates, candidate_weights, found, weight_to_go) if found else highest
    return out


@part
def _fill_histogram(values: Floats, weights: Floats, bin_of_draw: Ints, bin_weights: Floats) -> float:
    """Put weighted values into equal bins, filling `bin_of_draw` and `bin_weights`. Returns the top of the range."""
    lowest = math.inf
    highest = -math.inf
    for draw in range(len(weights)):
        if weights[draw] > _LEAST_WEIGHT_IN_RANGE:
            lowest = min(lowest, values[draw])
            highest = max(highest, values[draw])
    bins_per_unit = (_BINS - 1) / max(highest - lowest, 1e-300)
    for index in range(_BINS):
        bin_weights[index] = 0.0
    for draw in range(len(weights)):
        position = (values[draw] - lowest) * bins_per_unit
        bin_of_draw[draw] = int(min(position, _BINS - 1.0)) if position > 0 else 0
        bin_weights[bin_of_draw[draw]] += weights[draw]
    return highest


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
