"""What a posterior predicts for the joint histogram of nascent and mature counts, and how far the data lie from it."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.inference.diagnostics.predictive import ROUGH_DRAWS, mean_chi_square_tail
from burstfit.kinetics.nascent import pair_sums, pair_table
from burstfit.likelihood.outliers import log_wide_pmf
from burstfit.models.nascent import NascentModel

_FEWEST_IN_BIN = 5
_CUTS = (0.2, 0.5, 0.8, 0.95)
"""The quantiles at which bins end. The highest counts have a bin of their own, since bursts show most there."""
_NEEDS_MORE_DRAWS = (1e-4, 0.05)
_MORE_DRAWS = 128
_MOST_ENTRIES = 1 << 20
"""In one grid."""
_SIGMA_POINTS = math.sqrt(2) * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
"""Four points of equal weight with the mean 0 and the covariance of the identity."""


class PairCheck(NamedTuple):
    """As `FitCheck`, for both counts. The fields are named as the table's columns are."""

    fit_p: float
    fit_gap: float
    observed_correlation: float
    """Between the two counts' residuals, (count - its mean at the cell's exposure) / √exposure."""
    predicted_correlation: float


def check_pairs(model: NascentModel, cells: Cells, x: Floats, outliers: Ints, ages: int) -> PairCheck:
    """Hold a gene's joint histogram against those that the posterior predicts.

    There are two tests, and `fit_p` is twice the smaller p-value (Bonferroni's bound). One is that of `check_fit`,
    where cells are binned by their mature count and, within each such bin, by their nascent count. The other holds the
    counts' correlation against each draw's, since that is how real genes most often fail, and bins hardly see it.

    `fit_gap` is the largest difference in the share of cells that are at or below some pair of counts.

    Args:
        model: The model that was fitted.
        cells: The cells that it was fitted to, with the share of outliers that was found.
        x: Equally weighted posterior draws in random order, (parameters, draws).
        outliers: The positions of the outlying cells, which are left out of the correlations.
        ages: As in `pair_sums`.
    """
    usual = cells.without(outliers)
    observed, error = _observed_correlation(usual)
    predicted = model.correlation(x, usual)
    if len(cells) < 2 * _FEWEST_IN_BIN:
        return PairCheck(math.nan, math.nan, observed, float(predicted.mean()))
    fit_p, fit_gap = _test(model, cells, x[:, :ROUGH_DRAWS], ages)
    if _NEEDS_MORE_DRAWS[0] < fit_p < _NEEDS_MORE_DRAWS[1]:
        fit_p, fit_gap = _test(model, cells, x[:, :_MORE_DRAWS], ages)
    if not math.isnan(observed):
        of_correlation = mean_chi_square_tail(((observed - predicted) / error) ** 2, 1)
        fit_p = min(2 * float(np.fmin(fit_p, of_correlation)), 1.0)
    return PairCheck(fit_p, fit_gap, observed, float(predicted.mean()))


def expected_pairs(model: NascentModel, cells: Cells, x: Floats, shape: tuple[int, int], ages: int) -> Floats:
    """How many cells each draw expects to have each pair of counts below `shape`, (nascent + 1, mature + 1, draws).

    The last row is for any nascent count, and the last column for any mature one.
    """
    exposures, weights = _representatives(cells)

    def table(own_shape: tuple[int, int], is_seen: tuple[int, int]) -> Floats:
        seen = exposures * np.array(is_seen)[:, None]
        sums = np.zeros((own_shape[0] * own_shape[1], x.shape[1]))
        step = max(1, _MOST_ENTRIES // len(sums))
        for first in range(0, len(weights), step):
            batch = slice(first, first + step)
            grid = pair_table(own_shape, seen[0, batch], seen[1, batch], weights[batch])
            sums += pair_sums(x, grid, model.copies, ages, logs=False)
        return sums.reshape(*own_shape, -1)

    expected = np.full((shape[0] + 1, shape[1] + 1, x.shape[1]), float(len(cells)))
    expected[:-1, :-1] = table(shape, (1, 1))
    expected[:-1, -1:] = table((shape[0], 1), (1, 0))
    expected[-1:, :-1] = table((1, shape[1]), (0, 1))
    wide = np.outer(*(np.append(np.exp(log_wide_pmf(np.arange(length), None, 1)), 1.0) for length in shape))
    share = cells.measurement.outlier_share
    return (1 - share) * expected + share * len(cells) * wide[:, :, None]


def _test(model: NascentModel, cells: Cells, x: Floats, ages: int) -> tuple[float, float]:
    """The bins' p-value and `fit_gap`, with every one of these draws."""
    nascent = cells.nascent_layer.counts
    mature = cells.counts
    mature_ends = _bin_ends(mature)
    mature_bins = np.searchsorted(mature_ends, mature)
    nascent_ends = [_bin_ends(nascent[mature_bins == own]) for own in range(len(mature_ends) + 1)]
    last_nascent = max(int(np.quantile(nascent, _CUTS[-1])), *(max(ends, default=0) for ends in nascent_ends))
    shape = last_nascent + 1, max(int(np.quantile(mature, _CUTS[-1])), *mature_ends, 0) + 1

    # Both tables become cumulative: the cells at or below each pair, after a row and a column of zeros.
    expected = expected_pairs(model, cells, x, shape, ages)
    expected[:-1] = expected[:-1].cumsum(axis=0)
    expected[:, :-1] = expected[:, :-1].cumsum(axis=1)
    expected = np.pad(expected, ((1, 0), (1, 0), (0, 0)))
    observed = np.zeros(expected.shape[:2])
    np.add.at(observed, (np.minimum(nascent, shape[0]) + 1, np.minimum(mature, shape[1]) + 1), 1)
    observed = observed.cumsum(axis=0).cumsum(axis=1)

    deviances = np.zeros(x.shape[1])
    bins = 0
    for (low, high), ends in zip(pairwise([-1, *mature_ends, shape[1]]), nascent_ends, strict=True):
        edges = np.array([-1, *ends, shape[0]]) + 1
        in_bins = np.diff(observed[edges, high + 1] - observed[edges, low + 1])[:, None]
        predicted = np.diff(expected[edges, high + 1] - expected[edges, low + 1], axis=0)
        deviances += 2 * (in_bins * np.log(in_bins / np.maximum(predicted, 1e-12))).sum(axis=0)
        bins += len(in_bins)
    fit_p = mean_chi_square_tail(deviances, bins - 1) if bins > 1 else math.nan
    return fit_p, float(np.abs(observed - expected.mean(axis=2)).max()) / len(cells)


def _bin_ends(counts: Ints) -> list[int]:
    """The last count of each bin but the highest, so that each holds enough of these cells."""
    ordered = np.sort(counts)
    ends = []
    binned = 0
    for share in _CUTS:
        place = min(max(int(share * len(ordered)), binned + _FEWEST_IN_BIN - 1), len(ordered) - 1)
        reached = int(np.searchsorted(ordered, ordered[place], "right"))
        if share * len(ordered) >= binned and len(ordered) - reached >= _FEWEST_IN_BIN:
            ends.append(int(ordered[place]))
            binned = reached
    return ends


def _representatives(cells: Cells) -> tuple[Floats, Floats]:
    """Pairs of a nascent and a mature exposure, (2, pairs), that stand for all the cells', and for how many each.

    Exposures are binned so finely that, within a bin, the mean count moves by no more than about its Poisson noise.
    Four points then stand for a bin's cells, with the mean and covariance of their log exposures.
    """
    layers = cells.nascent_layer, cells
    logs = np.log([layer.exposures for layer in layers])
    means = np.array([[layer.counts.sum() / layer.exposures.sum()] for layer in layers])
    steps = np.floor(np.sqrt(means * np.exp(logs)) + 0.7 * logs)
    _, bins, members = np.unique(steps[0] + 1j * steps[1], return_inverse=True, return_counts=True)
    centres = np.array([np.bincount(bins, own) for own in logs]) / members
    offsets = logs - centres[:, bins]
    covariances = np.array([[np.bincount(bins, first * second) for first in offsets] for second in offsets]) / members
    variances, axes = np.linalg.eigh(covariances.T)
    points = centres[:, :, None] + np.einsum("bij,bj,pj->ibp", axes, np.sqrt(variances.clip(0)), _SIGMA_POINTS)

    is_crowded = members > len(_SIGMA_POINTS)
    alone = logs[:, ~is_crowded[bins]]
    weights = np.repeat(members[is_crowded] / len(_SIGMA_POINTS), len(_SIGMA_POINTS))
    return np.exp(np.hstack([points[:, is_crowded].reshape(2, -1), alone])), np.append(weights, np.ones(alone.shape[1]))


def _observed_correlation(cells: Cells) -> tuple[float, float]:
    """The correlation of `PairCheck` and its standard error. Both are NaN where either count does not vary.

    The error comes from each cell's influence, since bursts give heavy tails. It is never below 1 / √cells.
    """
    residuals = np.array(
        [
            (layer.counts - layer.exposures * layer.counts.sum() / layer.exposures.sum()) / np.sqrt(layer.exposures)
            for layer in (cells.nascent_layer, cells)
        ]
    )
    spreads = np.sqrt((residuals**2).mean(axis=1, keepdims=True))
    if not spreads.all():
        return math.nan, math.nan
    nascent, mature = residuals / spreads
    correlation = float((nascent * mature).mean())
    influences = nascent * mature - correlation * (nascent**2 + mature**2) / 2
    return correlation, max(float(influences.std()), 1.0) / math.sqrt(len(cells))
