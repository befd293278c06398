"""What a posterior predicts for the histogram of counts, and `fit_p`, which holds the data against that."""

import math
from collections.abc import Iterator

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.kinetics.grid import STEADY, table_grid
from burstfit.likelihood.measured import measured_log_pmf
from burstfit.models.base import Model
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, load, padded, store

CHECK_DRAWS = 32
"""How many posterior draws to give `fit_p`."""

_LEAST_EXPECTED = 5
"""The fewest cells that a bin may expect, by the usual rule for a chi-square test."""
_MOST_COUNT_BINS = 10
"""A bin must expect a tenth of the cells, since many small bins would blunt the test."""
_MOST_TIMES = 16
"""With more distinct times than this, too few cells share one, and they are tested in `_TIME_SPANS` spans."""
_TIME_SPANS = 4
_WIDEST_SIZE_BIN = 0.7
"""In log size factor: a twofold range."""
_WIDEST_SIZE_BIN_IN_TIME_COURSE = 0.3
_MOST_SIZE_BINS = 256
_MOST_PROBABILITIES = 1 << 22
"""How many are held at once, which is 32 MB."""
_PROBABILITY_TOLERANCE = 1e-6
"""The relative error allowed in a probability, far below what a histogram can show."""


def expected_histograms(model: Model, cells: Cells, x: Floats, max_count: int, sites: int = NO_SITE_CALL) -> Floats:
    """How many cells each draw expects to have each count, (max_count + 1, draws).

    Entry [n, s] is Σ P(n | x_s, the cell's size factor and time) over the cells. A few representative sizes stand in
    for the cells' own.

    Args:
        model: The model that was fitted.
        cells: The cells to predict. Their counts decide only how finely sizes are told apart.
        x: Draws of the model's log parameters, (parameters, draws).
        max_count: The last count in the histogram. Cells expected above it are left out.
        sites: If given, only cells with this many active transcription sites are counted.
    """
    sizes, times, weights = _representative_cells(cells)
    draws = x.shape[1]
    padded_x = padded(x)
    expected = np.zeros((max_count + 1, padded_x.shape[1]))
    batch_size = max(1, _MOST_PROBABILITIES // expected.size)
    for start in range(0, len(sizes), batch_size):
        batch = slice(start, start + batch_size)
        grid = table_grid(max_count, sizes[batch], times[batch], sites, tolerance=_PROBABILITY_TOLERANCE)
        log_pmf = np.ascontiguousarray(measured_log_pmf(model, padded_x, grid, cells.measurement))
        _add_expected(log_pmf, weights[batch], expected)
    return expected[:, :draws]


def fit_p(model: Model, cells: Cells, x: Floats) -> float:
    """A posterior predictive p-value (Gelman, Meng and Stern 1996). It is near 0 if the model misses the histogram.

    Counts are binned, and each draw gets Pearson's statistic X² = Σ (observed - expected)² / expected. Data simulated
    from that draw would give a chi-square variable with one degree of freedom fewer than there are bins. The result is
    the chance that this exceeds X², averaged over the draws. Strata of cells have bins of their own, and add up.

    Args:
        model: The model that was fitted.
        cells: The cells that it was fitted to.
        x: Equally weighted posterior draws of its log parameters, (parameters, draws). `CHECK_DRAWS` are enough.

    Returns:
        The p-value, or NaN if no stratum has cells enough for two bins.
    """
    statistics = np.zeros(x.shape[1])
    degrees_of_freedom = 0
    for stratum in _strata(cells):
        if len(stratum.counts) >= 2 * _LEAST_EXPECTED:
            observed, expected = _histograms(model, stratum, x)
            degrees_of_freedom += _add_chi_square(observed, expected, statistics)
    return _mean_chi_square_tail(statistics, degrees_of_freedom) if degrees_of_freedom else math.nan


def _strata(cells: Cells) -> Iterator[Cells]:
    """The groups of cells that are tested apart: by time, and by whether they have a site call.

    If times were pooled, a course that ran backwards would look right.
    """
    if cells.times is None and cells.sites is None:
        yield cells
        return
    labels = np.zeros(len(cells.counts), np.int64)
    if cells.times is not None:
        distinct_times, labels = np.unique(cells.times, return_inverse=True)
        if len(distinct_times) > _MOST_TIMES:
            labels = labels * _TIME_SPANS // len(distinct_times)
    if cells.sites is not None:
        labels = 2 * labels + (cells.sites == NO_SITE_CALL)
    for label in np.unique(labels):
        yield cells.subset(labels == label)


def _histograms(model: Model, cells: Cells, x: Floats) -> tuple[Ints, Floats]:
    """One stratum's observed cells in each class, (classes + 1,), and those that each draw expects, (classes, draws).

    A class is a count; with site calls, the counts run once for each number of sites. The extra observed class holds
    the cells whose counts lie above them all.
    """
    # The last bin is open and expects five cells, so classes need not reach far past the fifth largest count.
    # Otherwise a lone outlier would stretch the table.
    partitioned = np.partition(cells.counts, (-_LEAST_EXPECTED, -1))
    max_count = int(min(partitioned[-1], 2 * partitioned[-_LEAST_EXPECTED] + 10))
    if cells.sites is None or cells.sites[0] == NO_SITE_CALL:
        classes = cells.counts
        expected = np.ascontiguousarray(expected_histograms(model, cells, x, max_count))
    else:
        classes = cells.sites * (max_count + 1) + cells.counts
        by_sites = [expected_histograms(model, cells, x, max_count, sites) for sites in range(model.copies + 1)]
        expected = np.concatenate(by_sites)
    extra_class = len(expected)
    classes = np.where(cells.counts > max_count, extra_class, classes)
    return np.bincount(classes, minlength=extra_class + 1), expected


def _representative_cells(cells: Cells) -> tuple[Floats, Floats, Floats]:
    """A few cells that stand for all: their size factors, their times, and how many cells each stands for.

    Cells of one time are taken together if their sizes differ by less than the counts' own noise, which hides the
    difference. The result is sorted by time and then by size, as a `Grid` requires.
    """
    noise = _coefficient_of_variation(cells)
    if cells.times is None:
        sizes, weights = _representative_sizes(cells.exposures, min(noise, _WIDEST_SIZE_BIN))
        times = np.full(len(sizes), STEADY)
    else:
        bin_width = min(noise, _WIDEST_SIZE_BIN_IN_TIME_COURSE)
        distinct_times = np.unique(cells.times)
        by_time = [_representative_sizes(cells.exposures[cells.times == time], bin_width) for time in distinct_times]
        sizes, weights = np.concatenate(by_time, axis=1)
        times = np.repeat(distinct_times, [len(own_sizes) for own_sizes, _ in by_time])
    order = np.lexsort((sizes, times))
    return sizes[order], times[order], weights[order]


def _coefficient_of_variation(cells: Cells) -> float:
    """√(Σ (n - m)² / Σ m²), where a cell's count n has a mean m in proportion to its size. 1 if all counts are zero."""
    mean_at_unit_size = cells.counts.sum() / cells.exposures.sum()
    if not mean_at_unit_size:
        return 1.0
    means = mean_at_unit_size * cells.exposures
    return math.sqrt(np.square(cells.counts - means).sum() / np.square(means).sum())


@kernel
def _representative_sizes(sizes: Floats, bin_width: float) -> tuple[Floats, Floats]:
    """A few size factors that stand for all `sizes`, and how many cells each stands for.

    Log sizes are put in bins of `bin_width`. A bin's cells are replaced by two halves, at their mean plus and minus
    their SD, which keeps both; or by one size, if they are all alike.
    """
    smallest = math.inf
    largest = -math.inf
    for size in sizes:
        smallest = min(smallest, size)
        largest = max(largest, size)
    log_range = math.log(largest / smallest)
    bin_width = max(bin_width, log_range / _MOST_SIZE_BINS, 1e-9)  # Never zero, even for equal sizes and counts.
    bins = int(log_range / bin_width) + 1

    power_sums = np.zeros((bins, 3))  # Of each bin's log sizes, to the powers 0, 1 and 2.
    for size in sizes:
        log_size = math.log(size / smallest)
        for power in range(3):
            power_sums[int(log_size / bin_width), power] += log_size**power

    representatives = np.empty(2 * bins)
    weights = np.empty(2 * bins)
    used = 0
    for index in range(bins):
        cells = power_sums[index, 0]
        if cells > 0:
            mean = power_sums[index, 1] / cells
            sd = math.sqrt(max(power_sums[index, 2] / cells - mean * mean, 0.0))
            points = 2 if sd > 1e-6 else 1  # A smaller SD is only rounding.
            for point in range(points):
                side = 1 if point else -1
                representatives[used] = smallest * math.exp(mean + side * sd)
                weights[used] = cells / points
                used += 1
    return representatives[:used], weights[:used]


@kernel
def _add_expected(log_pmf: Floats, weights: Floats, expected: Floats) -> None:
    """Add each representative cell's probabilities, times its weight, to `expected` (counts, padded draws).

    `log_pmf` is (representative cells × counts, padded draws), one cell after another.
    """
    counts = len(expected)
    for cell in range(len(weights)):
        for count in range(counts):
            for column in range(0, expected.shape[1], WIDTH):
                probability = exp(load(log_pmf, cell * counts + count, column))
                store(expected, count, column, fma(probability, weights[cell], load(expected, count, column)))


@kernel
def _add_chi_square(observed: Ints, expected: Floats, statistics: Floats) -> int:
    """Add a stratum's Pearson X² to each draw's entry of `statistics`. Returns its degrees of freedom, bins - 1.

    `observed` and `expected` are those of `_histograms`. Neighbouring classes are merged into bins, the same for all
    draws. A bin is closed once it expects, on average over the draws, five cells and a tenth of all, provided that
    five are left. The last bin takes all that remains.
    """
    draws = expected.shape[1]
    cells = 0
    for number in observed:
        cells += number
    least_in_bin = max(_LEAST_EXPECTED, cells / _MOST_COUNT_BINS)

    # For the bin being filled, and for all that is in no closed bin: the cells that are observed, that each draw
    # expects, and that the draws expect on average.
    observed_in_bin = 0
    expected_in_bin = np.zeros(draws)
    mean_in_bin = 0.0
    observed_left = cells
    expected_left = np.full(draws, float(cells))
    mean_left = float(cells)
    closed_bins = 0
    for index in range(len(expected)):
        observed_in_bin += observed[index]
        for draw in range(draws):
            expected_in_bin[draw] += expected[index, draw]
            mean_in_bin += expected[index, draw] / draws
        if mean_in_bin >= least_in_bin and mean_left - mean_in_bin >= _LEAST_EXPECTED:
            for draw in range(draws):
                statistics[draw] += _pearson_term(observed_in_bin, expected_in_bin[draw])
                expected_left[draw] -= expected_in_bin[draw]
                expected_in_bin[draw] = 0.0
            observed_left -= observed_in_bin
            observed_in_bin = 0
            mean_left -= mean_in_bin
            mean_in_bin = 0.0
            closed_bins += 1
    for draw in range(draws):
        statistics[draw] += _pearson_term(observed_left, expected_left[draw])
    return closed_bins


@part
def _pearson_term(observed: int, expected: float) -> float:
    """(observed - expected)² / expected, which stays finite for a draw that expects no cells."""
    return (observed - expected) ** 2 / max(expected, 1e-12)


@kernel
def _mean_chi_square_tail(statistics: Floats, degrees_of_freedom: int) -> float:
    """The mean over `statistics` of the chance that a chi-square variable is greater."""
    mean = 0.0
    for statistic in statistics:
        mean += _chi_square_tail(statistic, degrees_of_freedom) / len(statistics)
    return mean


@part
def _chi_square_tail(value: float, degrees_of_freedom: int) -> float:
    """P(χ² > value), which is the regularised upper incomplete gamma function Q(degrees of freedom / 2, value / 2).

    It climbs from Q(1/2, y) = erfc(√y) or Q(1, y) = exp(-y), by Q(a + 1, y) = Q(a, y) + y^a exp(-y) / Γ(a + 1).
    """
    y = min(value / 2, 1e4)  # exp(-y) is zero long before this, and an infinite y would give NaN.
    if degrees_of_freedom % 2:
        shape = 0.5
        tail = math.erfc(math.sqrt(y))
    else:
        shape = 1.0
        tail = math.exp(-y)
    term = math.exp(-y) * y**shape / math.gamma(shape + 1)
    while shape < degrees_of_freedom / 2:
        tail += term
        shape += 1
        term *= y / shape
    return min(tail, 1.0)
