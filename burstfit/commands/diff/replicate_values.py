"""One gene in each replicate of one condition, summarised by two moments in the negative-binomial limit.

A cell of exposure s has the mean count μ = s e^m and the variance μ + φ μ². The moments are m, and p = log φ, where φ
is the squared coefficient of variation beyond Poisson. A log fold change d of burst frequency moves (m, p) by (d, -d),
and one of burst size by (d, 0).
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.likelihood.outliers import find_suspects

MOMENTS = ("log_mean", "log_cv2")
"""The names of m and p."""
PHI_RANGE = (0.005, 200.0)
"""Estimates of φ are kept within it."""

_PSEUDOCOUNT = 0.5
"""Molecules added to a total, so that a silent replicate has a finite log mean."""
_SCORING_STEPS = 2
"""From the moments' estimate of φ. The replicates' own step is one more."""
_LEVELLING_SD = 0.3
"""Of the prior on a replicate's log mean about its condition's, unless the replicates show a larger one."""
_LEVELLING_ROUNDS = 2
_LEAST_INFORMATION = 1e-6
"""Keeps a sampling variance finite where the counts say nothing."""


class ReplicateValues(NamedTuple):
    """A gene's `MOMENTS` in those replicates that have a count of it."""

    replicates: Ints
    """Their numbers, as in `Cells.replicates`."""
    values: Floats
    """(moments, replicates)."""
    variances: Floats
    """The values' sampling variances, (moments, replicates)."""


def summarise_replicates(cells: Cells, copies: int) -> tuple[Cells, ReplicateValues]:
    """Estimate each replicate's moments, and take the differences between their means into the cells' exposures.

    Pooled as they are, cells of replicates with different means would show that difference as bursting. Each
    replicate's p is one Fisher-scoring step from the φ that they share, which is steadier than a fit of its own.

    Args:
        cells: The gene's cells in one condition, with their `replicates`. Likely outliers enter no estimate.
        copies: The number of gene copies behind each count.

    Returns:
        The same cells with levelled exposures, whose rates are those of the average replicate; and the values.
    """
    assert cells.replicates is not None
    usual = cells.without(find_suspects(cells, copies).likely) if cells.measurement.outlier_share else cells
    assert usual.replicates is not None
    replicates = np.flatnonzero(np.bincount(usual.replicates))
    places = np.searchsorted(replicates, usual.replicates)
    counts = usual.counts
    mean = (counts.sum() + _PSEUDOCOUNT) / usual.exposures.sum()
    expected = mean * usual.exposures

    levels = _levels(counts, expected, places)
    levelled = expected * np.exp(levels)[places]
    phi = _fitted_phi(counts, levelled)
    log_ratios, mean_information = _log_mean_ratios(counts, levelled, places, phi)
    scores, phi_information = _scores_by_replicate(counts, levelled, places, phi)
    values = np.array([math.log(mean) + levels + log_ratios, math.log(phi) + scores / phi_information])

    # The pooled fit weighs replicates by their information, so the levels must average 0 under those weights.
    factors = np.ones(cells.replicates.max() + 1)
    factors[replicates] = np.exp(levels - np.average(levels, weights=mean_information))
    extrinsic = factors[cells.replicates] * (1.0 if cells.extrinsic is None else cells.extrinsic)
    variances = 1 / np.array([mean_information, phi_information])
    return replace(cells, extrinsic=extrinsic), ReplicateValues(replicates, values, variances)


def _levels(counts: Ints, expected: Floats, places: Ints) -> Floats:
    """Per replicate: the log of its mean over the condition's, drawn towards 0 as far as sampling could explain it.

    The first round takes φ from cells that are not levelled yet, and so overrates the sampling error.
    """
    levels = np.zeros(places.max() + 1)
    for _ in range(_LEVELLING_ROUNDS):
        levelled = expected * np.exp(levels)[places]
        log_ratios, information = _log_mean_ratios(counts, levelled, places, _phi_from_moments(counts, levelled))
        log_ratios += levels
        variance = max(float(np.mean(np.square(log_ratios) - 1 / information)), _LEVELLING_SD**2)
        levels = log_ratios * information / (information + 1 / variance)
    return levels


def _log_mean_ratios(counts: Ints, expected: Floats, places: Ints, phi: float) -> tuple[Floats, Floats]:
    """Per replicate: the log of its mean over that `expected`, and the Fisher information of that log.

    With the weights w = 1 / (1 + φ μ), they are log(Σ w n / Σ w μ) and Σ w μ. `places` has each cell's replicate.
    """
    weights = 1 / (1 + phi * expected)
    information = np.bincount(places, weights * expected) + _LEAST_INFORMATION
    pseudocount = _PSEUDOCOUNT * weights.mean()
    return np.log((np.bincount(places, weights * counts) + pseudocount) / (information + pseudocount)), information


def _phi_from_moments(counts: Ints, expected: Floats) -> float:
    """φ from E[(n - μ)² - n] = φ μ², with each cell's term divided by (1 + μ)² so that no few cells decide."""
    weights = 1 / np.square(1 + expected)
    excess = (np.square(counts - expected) - counts) @ weights
    return _within_range(float(excess / (np.square(expected) @ weights)))


def _within_range(phi: float) -> float:
    lowest, highest = PHI_RANGE
    return min(max(phi, lowest), highest)


def _fitted_phi(counts: Ints, expected: Floats) -> float:
    """Nearly the maximum-likelihood φ, given each cell's `expected` count."""
    phi = _phi_from_moments(counts, expected)
    for _ in range(_SCORING_STEPS):
        scores = _scores(counts, expected, phi)
        step = float(scores.sum() / (scores @ scores + _LEAST_INFORMATION))
        phi = _within_range(phi * math.exp(min(max(step, -1), 1)))
    return phi


def _scores(counts: Ints, expected: Floats, phi: float) -> Floats:
    """Per cell: the derivative of its negative-binomial log probability with respect to log φ, which is

    Σ_{j < n} j φ / (1 + j φ) + log(1 + φ μ) / φ - (1 + n φ) μ / (1 + φ μ).
    """
    steps = phi * np.arange(counts.max())
    sums = np.concatenate([[0.0], np.cumsum(steps / (1 + steps))])
    excess = phi * expected
    return sums[counts] + np.log1p(excess) / phi - (1 + counts * phi) * expected / (1 + excess)


def _scores_by_replicate(counts: Ints, expected: Floats, places: Ints, phi: float) -> tuple[Floats, Floats]:
    """Per replicate: the score of log φ, and its information.

    The information of all the cells is the sum of their squared scores, which holds for counts that are not negative
    binomial too. It is shared out among the replicates in proportion to Σ (μ / (1 + φ μ))².
    """
    scores = _scores(counts, expected, phi)
    shares = np.bincount(places, np.square(expected / (1 + phi * expected)))
    return np.bincount(places, scores), (scores @ scores) * shares / shares.sum() + _LEAST_INFORMATION
