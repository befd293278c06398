"""Outlying cells, such as doublets and cells of another type, whose counts have nothing to do with the gene's rates.

A share ε of the cells draw their count from a wide distribution f, under which log(n + 1) is uniform:

    P′(n) = (1 - ε) P(n) + ε f(n)

Without that, one cell with three times the largest count would be overwhelming evidence for rare, large bursts. But a
fixed ε would take a large table's real, rare bursts for outliers. So the user's share is an upper bound, and the
likelihood is averaged over it and a few smaller ones, down to less than one cell in the table.

The mixture is computed at every draw only for the *suspects*: the few cells that stand furthest from the rest. For the
others ε f is small beside P, and what it adds hardly depends on the rates, so it is worked out once.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import MAX_FITTED_COUNT, NO_SITE_CALL, Cells
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log1p, log_add_exp, log_scaled, rescaled
from burstfit.simd.lanes import WIDTH, Lanes, fma, lane_sum, load, maximum, minimum, padded, splat, store

_LOG_RANGE = math.log(MAX_FITTED_COUNT + 2)
_SHARE_STEP = 4.0
"""Each share that is tried is this many times smaller than the last."""
_FEWEST_EXPECTED = 0.4
"""Shares are tried until one expects no more outliers than this in the whole table."""
_SUSPICIOUS = 0.1
"""A cell is a suspect if ε f exceeds this share of its probability under a negative binomial fitted to the others."""
_LEAST_DISPERSION = 0.01
"""Of that negative binomial: its squared coefficient of variation beyond Poisson."""
_LARGEST_LOG_RATIO = 30.0
"""Of P to f. No true probability comes near, but an interpolated one may at a draw that is far off."""
_LOG_OF_LARGE = 600.0
"""A product whose logarithm stays within ± this neither overflows nor underflows."""
_IMPOSSIBLE = -1e300
"""Stands for a log probability of -inf, of which no difference can be taken."""


class Outliers(NamedTuple):
    """What turns the log probabilities of a gene's suspects into its log-likelihood under the mixture."""

    suspects: Ints
    """Their positions among the gene's cells."""
    log_wide: Floats
    """Per suspect: log f of its count."""
    shares: Floats
    """The values of ε, which are equally probable beforehand."""
    log_constants: Floats
    """Per share: the log of its prior probability, plus what the mixture adds to the other cells' log-likelihood."""
    likely: Ints
    """The positions of the suspects that look more like outliers than not, before any model is fitted."""


def log_wide_pmf(counts: Ints, sites: Ints | None, copies: int | Ints) -> Floats:
    """log f(n) for each count. An outlier's number of active sites, where it was counted, is uniform."""
    log_f = log_wide_counts(counts)
    return log_f if sites is None else log_f - (sites != NO_SITE_CALL) * np.log(copies + 1)


@kernel
def log_wide_counts(counts: Ints) -> Floats:
    """`log_wide_pmf` of cells that have no site calls."""
    log_f = np.ones(len(counts) + WIDTH)
    for cell in range(len(counts)):
        log_f[cell] = counts[cell]
    for cell in range(0, len(counts), WIDTH):
        store(log_f, 0, cell, log(log1p(1.0 / (load(log_f, 0, cell) + 1.0)) * (1 / _LOG_RANGE)))
    return log_f[: len(counts)]


def find_suspects(cells: Cells, copies: int) -> Outliers:
    """Choose the suspects among cells whose `measurement` allows for outliers. The choice depends on no model."""
    outliers = _find_suspects(cells.counts, cells.usual_exposures, cells.measurement.outlier_share)
    if cells.sites is None:
        return outliers
    suspected = cells.subset(outliers.suspects)
    return outliers._replace(log_wide=log_wide_pmf(suspected.counts, suspected.sites, suspected.copies_or(copies)))


@kernel
def _find_suspects(counts: Ints, exposures: Floats, largest_share: float) -> Outliers:
    """`find_suspects` for cells that have no site calls."""
    # These many of the highest cells are always suspects. A model's tail may be far lighter than the screen's.
    highest = min(2 + int(3 * largest_share * len(counts)), len(counts) // 4)
    log_odds, is_highest = _screen(counts, exposures, highest)
    for cell in range(len(counts)):
        log_odds[cell] += math.log(largest_share)
    is_suspect = _choose_suspects(log_odds, is_highest, 4 * highest + 8)

    suspects = [cell for cell in range(len(counts)) if is_suspect[cell]]
    likely = [cell for cell in suspects if log_odds[cell] > 0]
    log_wide = log_wide_counts(np.array([counts[cell] for cell in suspects]))
    for cell in suspects:
        log_odds[cell] = -math.inf
    odds_of_others = _sum_of_capped_odds(log_odds)

    shares = [largest_share]
    while shares[-1] * len(counts) > _FEWEST_EXPECTED:
        shares.append(shares[-1] / _SHARE_STEP)
    others = len(counts) - len(suspects)
    log_constants = [
        others * math.log1p(-share) + odds_of_others * share / largest_share - math.log(len(shares)) for share in shares
    ]
    return Outliers(np.array(suspects), log_wide, np.array(shares), np.array(log_constants), np.array(likely))


@kernel
def _choose_suspects(log_odds: Floats, is_highest: Mask, most: int) -> Mask:
    """The highest cells and all that look suspicious; but only the `most` suspicious, where the screen fits badly."""
    suspicion = np.empty(len(log_odds))
    is_suspect = np.empty(len(log_odds), np.bool_)
    suspects = 0
    for cell in range(len(log_odds)):
        suspicion[cell] = math.inf if is_highest[cell] else log_odds[cell]
        is_suspect[cell] = suspicion[cell] > math.log(_SUSPICIOUS)
        suspects += is_suspect[cell]
    if suspects > most:
        is_suspect[:] = False
        for cell in _highest(suspicion, most):
            is_suspect[cell] = True
    return is_suspect


@part
def _sum_of_capped_odds(log_odds: Floats) -> float:
    """Σ min(odds, `_SUSPICIOUS`)."""
    whole_vectors = len(log_odds) - len(log_odds) % WIDTH
    totals = splat(0.0)
    for cell in range(0, whole_vectors, WIDTH):
        totals += minimum(exp(load(log_odds, 0, cell)), _SUSPICIOUS)
    total = lane_sum(totals)
    for cell in range(whole_vectors, len(log_odds)):
        total += min(math.exp(log_odds[cell]), _SUSPICIOUS)
    return total


@kernel
def _screen(counts: Ints, exposures: Floats, highest: int) -> tuple[Floats, Mask]:
    """Each cell's log(f / P) under a negative binomial, and whether it is among the `highest` that this leaves out.

    The negative binomial has the first two moments of the other cells, with a mean in proportion to the exposure.
    """
    rough_mean = (counts.sum() + 0.5) / exposures.sum()
    heights = np.empty(len(counts))  # about the Pearson residual
    for cell in range(len(counts)):
        expected = rough_mean * exposures[cell]
        heights[cell] = (counts[cell] - expected) / math.sqrt(expected * (1 + expected) + 0.1)
    is_highest = np.zeros(len(counts), np.bool_)
    for cell in _highest(heights, highest):
        is_highest[cell] = True

    molecules = pairs = exposure = squared_exposure = 0.0
    for cell in range(len(counts)):
        if not is_highest[cell]:
            molecules += counts[cell]
            pairs += counts[cell] * (counts[cell] - 1.0)
            exposure += exposures[cell]
            squared_exposure += exposures[cell] ** 2
    mean = (molecules + 0.5) / exposure
    shape = 1 / max(pairs / (mean**2 * squared_exposure) - 1, _LEAST_DISPERSION)

    by_count = np.full(counts.max() + 1, math.nan)  # log f less the negative binomial's log coefficient
    columns = np.ones((3, len(counts) + WIDTH))  # each cell's count, burst size, and entry in `by_count`
    for cell in range(len(counts)):
        count = counts[cell]
        if math.isnan(by_count[count]):
            log_coefficient = math.lgamma(count + shape) - math.lgamma(shape) - math.lgamma(count + 1)
            by_count[count] = math.log(math.log1p(1 / (count + 1)) / _LOG_RANGE) - log_coefficient
        columns[0, cell] = count
        columns[1, cell] = exposures[cell] * (mean / shape)
        columns[2, cell] = by_count[count]
    log_ratios = np.empty(len(counts) + WIDTH)
    for cell in range(0, len(counts), WIDTH):
        own_counts = load(columns, 0, cell)
        burst = load(columns, 1, cell)
        log_ratio = load(columns, 2, cell) + (own_counts + shape) * log1p(burst) - own_counts * log(burst)
        store(log_ratios, 0, cell, log_ratio)
    return log_ratios[: len(counts)], is_highest


@kernel
def _highest(heights: Floats, number: int) -> Ints:
    """The positions of this many of the greatest heights. Of equal ones, the earlier come first."""
    positions = np.zeros(number, np.int64)
    greatest = np.full(number, -math.inf)  # descending
    for position in range(len(heights) if number else 0):
        if heights[position] > greatest[number - 1]:
            place = number - 1
            while place > 0 and heights[position] > greatest[place - 1]:
                greatest[place] = greatest[place - 1]
                positions[place] = positions[place - 1]
                place -= 1
            greatest[place] = heights[position]
            positions[place] = position
    return positions


@kernel
def mixture_total(sums: Floats, log_wide: Floats, shares: Floats, log_constants: Floats) -> Floats:
    """The gene's log-likelihood under the mixture, (draws,), averaged over the shares.

    Row 0 of `sums` is the plain log-likelihood of the cells that are no suspects, and row 1 + i that of suspect i. The
    draws must fill their lanes. The other arguments are fields of `Outliers`.
    """
    totals = np.empty(sums.shape[1])
    ratios = np.empty((len(log_wide), WIDTH))  # P / f
    all_wide = 0.0
    for log_f in log_wide:
        all_wide += log_f
    steps_per_rescaling = max(int(_LOG_OF_LARGE / max(-math.log(shares[-1]), _LARGEST_LOG_RATIO)), 1)
    for column in range(0, len(totals), WIDTH):
        for suspect in range(len(ratios)):
            log_ratio = load(sums, 1 + suspect, column) - log_wide[suspect]
            store(ratios, suspect, 0, exp(minimum(_LARGEST_LOG_RATIO, log_ratio)))
        suspects = _at_share(ratios, shares[0], steps_per_rescaling) + log_constants[0]
        for step in range(1, len(shares)):
            suspects = log_add_exp(suspects, _at_share(ratios, shares[step], steps_per_rescaling) + log_constants[step])
        store(totals, 0, column, load(sums, 0, column) + suspects + all_wide)
    return totals


@part
def _at_share(ratios: Floats, share: float, steps_per_rescaling: int) -> Lanes:
    """Σ log((1 - ε) P / f + ε) over the suspects, at one ε. It takes a single logarithm, of the product."""
    product = splat(1.0)
    power = splat(0.0)
    for first in range(0, len(ratios), steps_per_rescaling):
        for suspect in range(first, min(first + steps_per_rescaling, len(ratios))):
            product *= fma(load(ratios, suspect, 0), 1 - share, share)
        product, power = rescaled(product, power)
    return log_scaled(product, power)


@part
def _mixed(log_p: Lanes, log_f: float, log_share: float, log_rest: float) -> Lanes:
    """log((1 - ε) P + ε f), given the logs of ε and of 1 - ε."""
    return log_add_exp(maximum(log_p, _IMPOSSIBLE) + log_rest, splat(log_f + log_share))


def with_outliers(log_pmf: Floats, log_wide: Floats, share: float) -> Floats:
    """log((1 - ε) P + ε f) at ε = `share`, (cells, draws), from log P (cells, draws) and log f (cells,)."""
    if not share:
        return log_pmf
    return mixed_with_outliers(padded(log_pmf), log_wide, share)[:, : log_pmf.shape[1]]


@kernel
def mixed_with_outliers(log_pmf: Floats, log_wide: Floats, share: float) -> Floats:
    """`with_outliers` at a positive share, for draws that fill their lanes."""
    log_share = math.log(share)
    log_rest = math.log1p(-share)
    mixed = np.empty(log_pmf.shape)
    for cell in range(len(log_pmf)):
        for column in range(0, log_pmf.shape[1], WIDTH):
            store(mixed, cell, column, _mixed(load(log_pmf, cell, column), log_wide[cell], log_share, log_rest))
    return mixed


@kernel
def outlier_posterior(outliers: Outliers, log_pmf: Floats) -> tuple[float, float, Floats]:
    """The posterior means of ε and of the number of outliers, and each suspect's probability of being one.

    `log_pmf` is log P of each suspect at equally weighted posterior draws, (suspects, draws).
    """
    shares = outliers.shares
    suspects, draws = log_pmf.shape
    ratios = np.empty((suspects, WIDTH))  # P / f
    weights = np.empty((len(shares), WIDTH))  # the log weight of each share
    counted = np.empty(WIDTH)  # 1 / draws for a draw, and 0 for a spare lane
    mean_share = 0.0
    probabilities = np.zeros(suspects)
    for column in range(0, draws, WIDTH):
        for lane in range(WIDTH):
            counted[lane] = (column + lane < draws) / draws
            for suspect in range(suspects):
                ratios[suspect, lane] = log_pmf[suspect, min(column + lane, draws - 1)] - outliers.log_wide[suspect]
        for suspect in range(suspects):
            store(ratios, suspect, 0, exp(minimum(_LARGEST_LOG_RATIO, load(ratios, suspect, 0))))
        log_total = splat(_IMPOSSIBLE)
        for step, share in enumerate(shares):
            store(weights, step, 0, _at_share(ratios, share, 1) + outliers.log_constants[step])
            log_total = log_add_exp(log_total, load(weights, step, 0))
        for step, share in enumerate(shares):
            weighted_share = exp(load(weights, step, 0) - log_total) * load(counted, 0, 0) * share
            mean_share += lane_sum(weighted_share)
            for suspect in range(suspects):
                probabilities[suspect] += lane_sum(weighted_share / fma(load(ratios, suspect, 0), 1 - share, share))
    return mean_share, probabilities.sum(), probabilities
