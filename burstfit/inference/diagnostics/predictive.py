"""What a posterior predicts for the histogram of counts, and how far the data lie from that."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.inference.diagnostics.representatives import representative_cells
from burstfit.kinetics.grid import Grid, table_at_levels
from burstfit.likelihood.measured import measured_log_pmf
from burstfit.models.base import Model
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, load, padded, store
from burstfit.simd.shared import shared

CHECK_DRAWS = 512
"""How many posterior draws to give `check_fit`."""
ROUGH_DRAWS = 32
"""Enough for a mean over the posterior that need not be precise."""

_NEEDS_ALL_DRAWS = (1e-10, 0.05)
"""A small `fit_p` rests on the few draws that fit best. Outside this range, `ROUGH_DRAWS` settle the verdict."""
_FEWEST_IN_BIN = 5
"""The fewest cells in a bin of counts, by the usual rule for a chi-square test."""
FEWEST_CHECKED = 2 * _FEWEST_IN_BIN
"""A stratum with fewer cells cannot fill two bins."""
_MOST_COUNT_BINS = 10
"""A bin must hold a tenth of the cells, since many small bins would blunt the test."""
_MOST_TIMES = 16
"""With more distinct times than this, too few cells share one, and they are tested in `_TIME_SPANS` spans."""
_TIME_SPANS = 4
_MOST_PROBABILITIES = 1 << 22
"""How many are held at once, which is 32 MB."""
_PROBABILITY_TOLERANCE = 1e-6
"""The relative error allowed in a probability, far below what a histogram can show."""


class FitCheck(NamedTuple):
    """How well a fitted model describes a gene's histogram. The fields are named as the table's columns are."""

    fit_p: float
    """The chance that counts from the model lie this far from its prediction. It shrinks as cells are added."""
    fit_gap: float
    """The largest difference between the observed and the predicted cumulative share of cells: the misfit's size."""


class Stratum(Protocol):
    """Cells that are tested together, with the model that was fitted to them."""

    def size(self) -> int:
        """How many cells there are."""

    def histograms(self, x: Floats) -> tuple[Ints, Floats]:
        """The observed cells in each class, (classes,), and those that each draw expects, (classes, draws).

        A class is a count; with site calls, the counts run once for each number of sites. A few cells may lie above
        all the classes.
        """

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        """The `measured_log_pmf` of such cells."""


class _SomeCells(NamedTuple):
    """A `Stratum` under any model."""

    model: Model
    cells: Cells

    def size(self) -> int:
        return len(self.cells)

    def histograms(self, x: Floats) -> tuple[Ints, Floats]:
        model, cells = self
        max_count = last_count_checked(cells.counts)
        if cells.sites is None or cells.sites[0] == NO_SITE_CALL:
            counts_by_sites = {NO_SITE_CALL: cells.counts}
        else:
            most_sites = cells.most_copies(model.copies)
            counts_by_sites = {sites: cells.counts[cells.sites == sites] for sites in range(most_sites + 1)}
        observed = [observed_counts(counts, max_count) for counts in counts_by_sites.values()]
        expected = [expected_histograms(model, cells, x, max_count, sites) for sites in counts_by_sites]
        return np.concatenate(observed), np.concatenate(expected)

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return np.ascontiguousarray(measured_log_pmf(self.model, x, grid, self.cells.measurement))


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
    padded_x = padded(x)
    expected = np.zeros((max_count + 1, padded_x.shape[1]))
    for copies, members in cells.by_copies(model.copies):
        if sites <= copies:
            own_model, own_x = model.for_copies(copies, padded_x)
            own = _SomeCells(own_model, cells.subset(members))
            expected += expected_counts(own, representative_cells(own.cells), own_x, max_count, sites)
    return expected[:, : x.shape[1]]


@shared
def expected_counts(
    stratum: Stratum, representatives: tuple[Floats, Floats, Floats], x: Floats, max_count: int, sites: int
) -> Floats:
    """`expected_histograms` of cells with one number of copies, from their `representative_cells`.

    The draws must fill their lanes.
    """
    sizes, times, weights = representatives
    expected = np.zeros((max_count + 1, x.shape[1]))
    batch_size = max(1, _MOST_PROBABILITIES // expected.size)
    for start in range(0, len(sizes), batch_size):
        end = start + batch_size
        grid = table_at_levels(max_count, sizes[start:end], times[start:end], sites, _PROBABILITY_TOLERANCE)
        _add_expected(stratum.log_pmf(x, grid), weights[start:end], expected)
    return expected


def check_fit(model: Model, cells: Cells, x: Floats) -> FitCheck:
    """Hold a gene's histogram against those that the posterior predicts.

    `fit_p` is a posterior predictive p-value (Gelman, Meng and Stern 1996). Counts are binned, and each draw gets the
    deviance G = 2 Σ observed × log(observed / expected). Data simulated from that draw would give a chi-square variable
    with one degree of freedom fewer than there are bins. The result is the chance that this exceeds G, averaged over
    the draws. The bins follow from the counts alone, so they do not move with the seed.

    `fit_gap` is the Kolmogorov-Smirnov distance from the mean of the draws' histograms.

    Each of the `_strata` is checked apart. Their G and degrees of freedom add up, and their gaps are averaged by cells.

    Args:
        model: The model that was fitted.
        cells: The cells that it was fitted to.
        x: Equally weighted posterior draws in random order, (parameters, draws). `CHECK_DRAWS` are enough.

    Returns:
        Both numbers, which are NaN if no stratum has cells enough for two bins.

    Example:
        check_fit(model, cells, posterior.resample(CHECK_DRAWS, rng)).fit_gap
    """
    strata = [_SomeCells(model, own) for own in _strata(cells) if len(own) >= FEWEST_CHECKED]
    return check_strata(strata, x) if strata else FitCheck(math.nan, math.nan)


@shared
def check_strata(strata: Sequence[Stratum], x: Floats) -> FitCheck:
    """`check_fit` of these strata, of which there is at least one."""
    rough = _check_at(strata, np.ascontiguousarray(x[:, :ROUGH_DRAWS]))
    lowest, highest = _NEEDS_ALL_DRAWS
    return _check_at(strata, x) if lowest < rough.fit_p < highest else rough


@shared
def _check_at(strata: Sequence[Stratum], x: Floats) -> FitCheck:
    """`check_strata` with every one of these draws."""
    deviances = np.zeros(x.shape[1])
    degrees_of_freedom = 0
    gaps_in_cells = 0.0
    cells = 0
    for stratum in strata:
        observed, expected = stratum.histograms(x)
        degrees_of_freedom += _add_deviance(observed, expected, stratum.size(), deviances)
        gaps_in_cells += _largest_gap(observed, expected)
        cells += stratum.size()
    return FitCheck(mean_chi_square_tail(deviances, degrees_of_freedom), gaps_in_cells / cells)


def _strata(cells: Cells) -> Iterator[Cells]:
    """The groups of cells that are tested apart: by time, by gene copies, and by whether they have a site call.

    If times were pooled, a course that ran backwards would look right.
    """
    if cells.times is None and cells.sites is None and cells.copies is None:
        yield cells
        return
    labels = np.zeros(len(cells.counts), np.int64)
    if cells.times is not None:
        distinct_times, labels = np.unique(cells.times, return_inverse=True)
        if len(distinct_times) > _MOST_TIMES:
            labels = labels * _TIME_SPANS // len(distinct_times)
    if cells.copies is not None:
        labels = labels * cells.copies.max() + cells.copies
    if cells.sites is not None:
        labels = 2 * labels + (cells.sites == NO_SITE_CALL)
    for label in np.unique(labels):
        yield cells.subset(labels == label)


@kernel
def observed_counts(counts: Ints, max_count: int) -> Ints:
    """How many cells have each count from 0 to `max_count`."""
    observed = np.zeros(max_count + 1, np.int64)
    zeros = 0  # Most cells of a large table have 0, and adding to one place in memory again and again is slow.
    for count in counts:
        if count == 0:
            zeros += 1
        elif count <= max_count:
            observed[count] += 1
    observed[0] = zeros
    return observed


@kernel
def last_count_checked(counts: Ints) -> int:
    """The largest count, unless it lies far past the fifth largest: a lone outlier must not stretch the table."""
    largest = np.zeros(_FEWEST_IN_BIN, np.int64)  # Ascending.
    for count in counts:
        place = 0
        while place < _FEWEST_IN_BIN and count > largest[place]:
            if place > 0:
                largest[place - 1] = largest[place]
            largest[place] = count
            place += 1
    return int(min(largest[-1], 2 * largest[0] + 10))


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
def _add_deviance(observed: Ints, expected: Floats, cells: int, deviances: Floats) -> int:
    """Add a stratum's G to each draw's entry of `deviances`. Returns its degrees of freedom, bins - 1.

    `observed` and `expected` are a `Stratum`'s histograms, for this many `cells`. Neighbouring classes are merged into
    bins. A bin is closed once it holds five cells and a tenth of all, provided that five are left or that it is the
    first. The last bin takes all that remains.
    """
    draws = expected.shape[1]
    fewest_in_bin = max(_FEWEST_IN_BIN, cells / _MOST_COUNT_BINS)
    closed_bins = 0
    observed_in_bin = 0
    expected_in_bin = np.zeros(draws)
    observed_left = cells  # In no closed bin.
    expected_left = np.full(draws, float(cells))
    for index in range(len(expected)):
        observed_in_bin += observed[index]
        for draw in range(draws):
            expected_in_bin[draw] += expected[index, draw]
        may_close = closed_bins == 0 or observed_left - observed_in_bin >= _FEWEST_IN_BIN
        if observed_in_bin >= fewest_in_bin and may_close:
            for draw in range(draws):
                deviances[draw] += _deviance_term(observed_in_bin, expected_in_bin[draw])
                expected_left[draw] -= expected_in_bin[draw]
                expected_in_bin[draw] = 0.0
            observed_left -= observed_in_bin
            observed_in_bin = 0
            closed_bins += 1
    for draw in range(draws):
        deviances[draw] += _deviance_term(observed_left, expected_left[draw])
    return closed_bins


@kernel
def _largest_gap(observed: Ints, expected: Floats) -> float:
    """The largest difference between the cumulative `Stratum.histograms`: the observed and the draws' mean."""
    gap = 0.0
    largest = 0.0
    for index in range(len(expected)):
        total = 0.0
        for draw in range(expected.shape[1]):
            total += expected[index, draw]
        gap += observed[index] - total / expected.shape[1]
        if not abs(gap) <= largest:  # which keeps a NaN
            largest = abs(gap)
    return largest


@part
def _deviance_term(observed: int, expected: float) -> float:
    """2 × observed × log(observed / expected), which stays finite for a draw that expects no cells."""
    return 2 * observed * math.log(observed / max(expected, 1e-12)) if observed else 0.0


@kernel
def mean_chi_square_tail(statistics: Floats, degrees_of_freedom: int) -> float:
    """The mean over `statistics` of the chance that a chi-square variable is greater."""
    mean = 0.0
    for statistic in statistics:
        mean += _chi_square_tail(max(statistic, 0.0), degrees_of_freedom) / len(statistics)  # Rounding can pass 0.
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
