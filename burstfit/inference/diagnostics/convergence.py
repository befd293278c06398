"""Whether Markov chains have converged: rank-normalised split R-hat and effective sample size (Vehtari et al. 2021).

These give ArviZ's numbers for many quantities at once, without the seconds that it takes to import.

>>> chains = np.random.default_rng(0).normal(size=(4, 1000))
>>> bool(r_hat(chains) < MAX_R_HAT), bool(ess(chains) > 3000)
(True, True)
>>> chains[0] += 1
>>> bool(r_hat(chains) < MAX_R_HAT)
False
"""

import numpy as np
from scipy.special import ndtri

from burstfit.arrays import Floats

MAX_R_HAT = 1.01
"""The limit that Vehtari et al. recommend."""


def r_hat(chains: Floats) -> Floats:
    """Rank-normalised split R-hat, (...). It is near 1 if the chains agree, and NaN for a constant.

    It is the larger of two: that of the draws, which finds chains in different places, and that of their distances
    from the median, which finds chains of different widths.

    Args:
        chains: The draws of any number of quantities, (..., chains, draws), with at least four in each chain.
    """
    halves = _split(chains)
    distances = np.abs(halves - np.median(halves, axis=(-2, -1), keepdims=True))
    return np.maximum(_plain_r_hat(_normal_scores(halves)), _plain_r_hat(_normal_scores(distances)))


def ess(chains: Floats) -> Floats:
    """The bulk effective sample size, (...): how many independent draws would place the centre as precisely.

    A constant has as many as there are draws.

    Args:
        chains: The draws of any number of quantities, (..., chains, draws), with at least four in each chain.
    """
    return plain_ess(_normal_scores(_split(chains)))


def plain_ess(chains: Floats) -> Floats:
    """The effective sample size for the mean, (...), of chains that are neither split nor ranked.

    It is S / τ, where S counts the draws of all the chains and τ is their autocorrelation time. As in Stan, it is at
    most S log10(S).

    Args:
        chains: The draws of any number of quantities, (..., chains, draws), with at least four in each chain.
    """
    total_draws = chains.shape[-2] * chains.shape[-1]
    autocorrelation, variance = _autocorrelation(chains)
    time = np.maximum(_autocorrelation_time(autocorrelation), 1 / np.log10(total_draws))
    time = np.where(np.isfinite(variance), time, np.nan)
    return total_draws / np.where(variance == 0, 1, time)


def _autocorrelation(chains: Floats) -> tuple[Floats, Floats]:
    """The chains' joint autocorrelation at each lag, (..., draws), and their overall variance V, (...).

    At lag t it is 1 - (W - c_t) / V. Here W is the mean variance within a chain, and c_t the chains' mean
    autocovariance. V includes the variance between the chains' means, so chains that disagree seem correlated.
    """
    chain_count, draws = chains.shape[-2:]
    means = chains.mean(axis=-1)
    spectrum = np.fft.rfft(chains - means[..., None], 2 * draws)  # Padded, so that lags do not wrap round.
    mean_power = np.mean(spectrum.real**2 + spectrum.imag**2, axis=-2)
    autocovariance = np.fft.irfft(mean_power)[..., :draws] / draws
    within = autocovariance[..., :1] * draws / (draws - 1)
    between = means.var(axis=-1, ddof=1, keepdims=True) if chain_count > 1 else 0.0
    variance = autocovariance[..., :1] + between
    with np.errstate(invalid="ignore", divide="ignore"):
        autocorrelation = 1 - (within - autocovariance) / variance
    autocorrelation[..., 0] = 1
    return autocorrelation, variance[..., 0]


def _autocorrelation_time(autocorrelation: Floats) -> Floats:
    """τ = 1 + 2 Σ ρ_t over the lags t ≥ 1, (...), by Geyer's (1992) initial monotone sequence, from ρ (..., lags).

    Far lags are mostly noise. The true sums of pairs, ρ_2k + ρ_2k+1, are positive and decreasing. So the sum stops
    before the first pair that is not positive, and no pair counts for more than the one before it. The next even lag
    is then added once, as in Stan, which steadies the estimate for chains with negative autocorrelation.
    """
    lags = 2 * max((autocorrelation.shape[-1] - 1) // 2, 1)
    even = autocorrelation[..., 0:lags:2]
    pairs = even + autocorrelation[..., 1:lags:2]
    kept = np.logical_and.accumulate(pairs[..., :-1] > 0, axis=-1)
    decreasing_pairs = np.minimum.accumulate(pairs[..., :-1], axis=-1)
    time = 2 * np.sum(decreasing_pairs, axis=-1, where=kept) - 1

    first_dropped = kept.sum(axis=-1, keepdims=True)
    next_even = np.take_along_axis(even, first_dropped, -1)[..., 0]
    next_pair = np.take_along_axis(pairs, first_dropped, -1)[..., 0]
    return time + np.where(next_pair >= 0, next_even, np.maximum(next_even, 0))


def _split(chains: Floats) -> Floats:
    """Each chain's halves as two chains, (..., 2 × chains, draws // 2), so that a drifting chain disagrees."""
    half = chains.shape[-1] // 2
    return np.concatenate((chains[..., :half], chains[..., -half:]), axis=-2, dtype=np.float64)


def _normal_scores(chains: Floats) -> Floats:
    """Replace each draw by Φ⁻¹((rank - 3/8) / (S + 1/4)), for its rank from 1 to S among those of all the chains.

    The scores have a finite variance whatever the tails of the draws. Ties share their mean rank, and a quantity with
    any NaN gets NaN throughout.
    """
    size = chains.shape[-2] * chains.shape[-1]
    values = chains.reshape(-1, size)
    order = values.argsort(axis=-1)
    ascending = np.take_along_axis(values, order, -1)

    # For each place in ascending order, find the first and the last place with the same value.
    is_boundary = np.ones((len(values), size + 1), bool)
    is_boundary[:, 1:-1] = ascending[:, 1:] != ascending[:, :-1]
    places = np.arange(size)
    tie_starts = np.where(is_boundary[:, :-1], places, 0)
    tie_ends = np.where(is_boundary[:, 1:], places, size)
    first = np.maximum.accumulate(tie_starts, axis=-1)
    last = np.minimum.accumulate(tie_ends[:, ::-1], axis=-1)[:, ::-1]

    # The mean rank is (first + last) / 2 + 1, so one table of scores, by first + last, serves every quantity.
    score_table = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty(values.shape)
    np.put_along_axis(scores, order, score_table[first + last], -1)
    scores[np.isnan(ascending[:, -1])] = np.nan
    return scores.reshape(chains.shape)


def _plain_r_hat(chains: Floats) -> Floats:
    """√(B / W + (n - 1) / n), for chains of n draws whose means have the variance B, and whose mean variance is W."""
    draws = chains.shape[-1]
    between = chains.mean(axis=-1).var(axis=-1, ddof=1)
    within = chains.var(axis=-1, ddof=1).mean(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(between / within + (draws - 1) / draws)
