"""What a posterior predicts for the histogram of counts, and `fit_p`, which holds the data against that."""

import math
from collections.abc import Iterator

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.kinetics.grid import STEADY, table_grid
from burstfit.models.base import Model
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, load, padded, store

CHECK_DRAWS = 32
_LEAST_EXPECTED = 5.0
_MOST_TIMES = 16
_MOST_BINS = 256
_MOST_VALUES = 1 << 22


def expected_histograms(model: Model, cells: Cells, x: Floats, max_count: int, sites: int = NO_SITE_CALL) -> Floats:
    """How many of these cells each draw expects to have each count (and so many sites), (max_count + 1, draws)."""
    sizes, times, weights = _representative_cells(cells)
    draws, x = x.shape[1], padded(x)
    expected = np.zeros((max_count + 1, x.shape[1]))
    step = max(1, _MOST_VALUES // expected.size)
    for start in range(0, len(sizes), step):
        some = slice(start, start + step)
        grid = table_grid(max_count, sizes[some], times[some], sites, tolerance=1e-6)
        _add_levels(np.ascontiguousarray(model.log_pmf(x, grid)), weights[some], expected)
    return expected[:, :draws]


def fit_p(model: Model, cells: Cells, x: Floats) -> float:
    """A posterior predictive p-value from chi-square, over equally weighted draws `x`. NaN where one bin results."""
    statistics, freedom = np.zeros(x.shape[1]), 0
    for stratum in _strata(cells):
        if len(stratum.counts) >= 2 * _LEAST_EXPECTED:
            freedom += _add_chi_square(*_histograms(model, stratum, x), statistics)
    return _mean_tail(statistics, freedom) if freedom else math.nan


def _strata(cells: Cells) -> Iterator[Cells]:
    """Cells by time, and by whether they have a site call. Pooled, a course that ran backwards would look right."""
    if cells.times is None and cells.sites is None:
        yield cells
        return
    labels = np.zeros(len(cells.counts), np.int64)
    if cells.times is not None:
        distinct, labels = np.unique(cells.times, return_inverse=True)
        labels = labels if len(distinct) <= _MOST_TIMES else labels * 4 // len(distinct)
    if cells.sites is not None:
        labels = 2 * labels + (cells.sites == NO_SITE_CALL)
    for label in np.unique(labels):
        yield cells.subset(labels == label)


def _histograms(model: Model, cells: Cells, x: Floats) -> tuple[Ints, Floats]:
    """Observed and expected cells by count, for each number of sites in turn; and last, the rest observed."""
    # The last bin is open and expects five cells, so a lone outlier need not stretch the table.
    ordered = np.partition(cells.counts, (-5, -1))
    top = int(min(ordered[-1], 2 * ordered[-5] + 10))
    if cells.sites is None or cells.sites[0] == NO_SITE_CALL:
        places, expected = cells.counts, np.ascontiguousarray(expected_histograms(model, cells, x, top))
    else:
        places = cells.sites * (top + 1) + cells.counts
        expected = np.concatenate([expected_histograms(model, cells, x, top, on) for on in range(model.copies + 1)])
    return np.bincount(np.where(cells.counts > top, len(expected), places), minlength=len(expected) + 1), expected


def _representative_cells(cells: Cells) -> tuple[Floats, Floats, Floats]:
    """Sizes, times and weights. Cells whose sizes differ by less than their counts' own noise are taken together."""
    counts, sizes = cells.counts, cells.sizes
    mean = counts.sum() / sizes.sum()
    noise = math.sqrt(np.square(counts - mean * sizes).sum() / np.square(mean * sizes).sum()) if mean else 1.0
    if cells.times is None:
        levels, weights = _two_per_bin(sizes, min(noise, 0.7))
        times = np.full(len(levels), STEADY)
    else:
        distinct = np.unique(cells.times)
        parts = [_two_per_bin(sizes[cells.times == time], min(noise, 0.3)) for time in distinct]
        levels, weights = np.concatenate(parts, axis=1)
        times = np.repeat(distinct, [len(own) for own, _ in parts])
    order = np.lexsort((levels, times))
    return levels[order], times[order], weights[order]


@kernel
def _two_per_bin(sizes: Floats, width: float) -> tuple[Floats, Floats]:
    """In each bin of log size, two sizes with its cells' mean and variance, each standing for half of them."""
    low, high = math.inf, -math.inf
    for size in sizes:
        low, high = min(low, size), max(high, size)
    width = max(width, math.log(high / low) / _MOST_BINS, 1e-9)
    sums = np.zeros((int(math.log(high / low) / width) + 1, 3))
    for size in sizes:
        offset = math.log(size / low)
        for power in range(3):
            sums[int(offset / width), power] += offset**power
    levels, weights = np.empty(2 * len(sums)), np.empty(2 * len(sums))
    used = 0
    for index in range(len(sums)):
        number = sums[index, 0]
        if number > 0:
            mean = sums[index, 1] / number
            spread = math.sqrt(max(sums[index, 2] / number - mean * mean, 0.0))
            points = 2 if spread > 1e-6 else 1
            for point in range(points):
                levels[used], weights[used] = low * math.exp(mean + (2 * point - 1) * spread), number / points
                used += 1
    return levels[:used], weights[:used]


@kernel
def _add_levels(log_pmf: Floats, weights: Floats, expected: Floats) -> None:
    for level in range(len(weights)):
        for count in range(len(expected)):
            for column in range(0, expected.shape[1], WIDTH):
                probability = exp(load(log_pmf, level * len(expected) + count, column))
                store(expected, count, column, fma(probability, weights[level], load(expected, count, column)))


@kernel
def _add_chi_square(observed: Ints, expected: Floats, statistics: Floats) -> int:
    """Returns the degrees of freedom. Each bin expects 5 cells and a tenth of all; the last, open one needs only 5."""
    draws, cells = expected.shape[1], 0
    for number in observed:
        cells += number
    in_bin, rest = np.zeros(draws), np.zeros(draws)
    rest[:] = cells
    closed, seen, unseen, mean_in_bin, mean_rest = 0, 0, cells, 0.0, float(cells)
    for count in range(len(expected)):
        seen += observed[count]
        for draw in range(draws):
            in_bin[draw] += expected[count, draw]
            mean_in_bin += expected[count, draw] / draws
        if mean_in_bin >= max(_LEAST_EXPECTED, cells / 10) and mean_rest - mean_in_bin >= _LEAST_EXPECTED:
            for draw in range(draws):
                statistics[draw] += (seen - in_bin[draw]) ** 2 / max(in_bin[draw], 1e-12)
                rest[draw], in_bin[draw] = rest[draw] - in_bin[draw], 0.0
            closed, unseen, seen, mean_rest, mean_in_bin = closed + 1, unseen - seen, 0, mean_rest - mean_in_bin, 0.0
    for draw in range(draws):
        statistics[draw] += (unseen - rest[draw]) ** 2 / max(rest[draw], 1e-12)
    return closed


@kernel
def _mean_tail(statistics: Floats, freedom: int) -> float:
    p = 0.0
    for statistic in statistics:
        p += _chi_square_tail(statistic, freedom) / len(statistics)
    return p


@part
def _chi_square_tail(value: float, freedom: int) -> float:
    half, shape = min(value / 2, 1e4), 0.5 if freedom % 2 else 1.0
    tail = math.erfc(math.sqrt(half)) if freedom % 2 else math.exp(-half)
    term = math.exp(-half) * half**shape / math.gamma(shape + 1)
    while shape < freedom / 2:
        tail, shape = tail + term, shape + 1
        term *= half / shape
    return min(tail, 1.0)
