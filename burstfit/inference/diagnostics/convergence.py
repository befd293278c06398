"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

They give ArviZ's numbers for many quantities at once, without the seconds that it takes to import. Each takes an
array (..., chains, draws) with at least four draws, and returns one of the shape (...).
"""

import numpy as np
from scipy.special import ndtri

from burstfit.arrays import Floats


def r_hat(chains: Floats) -> Floats:
    """The larger of R-hat for the bulk and for the tails. NaN for a constant."""
    halves = _split(chains)
    folded = np.abs(halves - np.median(halves, axis=(-2, -1), keepdims=True))
    return np.maximum(_plain_r_hat(_normal_scores(halves)), _plain_r_hat(_normal_scores(folded)))


def ess(chains: Floats) -> Floats:
    """The bulk effective sample size. A constant has as many as there are draws."""
    return plain_ess(_normal_scores(_split(chains)))


def plain_ess(chains: Floats) -> Floats:
    """The effective sample size of the mean of the chains as they stand, by Geyer's initial monotone sequence."""
    count, draws = chains.shape[-2:]
    means = chains.mean(axis=-1)
    spectrum = np.fft.rfft(chains - means[..., None], 2 * draws)
    covariance = np.fft.irfft(np.mean(spectrum.real**2 + spectrum.imag**2, axis=-2))[..., :draws] / draws
    pooled = covariance[..., :1] + (means.var(axis=-1, ddof=1, keepdims=True) if count > 1 else 0.0)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = 1 - (covariance[..., :1] * draws / (draws - 1) - covariance) / pooled
    correlation[..., 0] = 1
    lags = 2 * max((draws - 1) // 2, 1)
    even = correlation[..., 0:lags:2]
    pairs = even + correlation[..., 1:lags:2]
    kept = np.logical_and.accumulate(pairs[..., :-1] > 0, axis=-1)
    last_even, last_pair = (np.take_along_axis(a, kept.sum(axis=-1, keepdims=True), -1)[..., 0] for a in (even, pairs))
    time = 2 * np.sum(np.minimum.accumulate(pairs[..., :-1], axis=-1), axis=-1, where=kept) - 1
    time += np.where(last_pair >= 0, last_even, np.maximum(last_even, 0)) + 0 * pooled[..., 0]  # keeps a NaN
    return count * draws / np.where(pooled[..., 0] == 0, 1, np.maximum(time, 1 / np.log10(count * draws)))


def _split(chains: Floats) -> Floats:
    half = chains.shape[-1] // 2
    return np.concatenate((chains[..., :half], chains[..., -half:]), axis=-2, dtype=np.float64)


def _normal_scores(chains: Floats) -> Floats:
    """Ties share their mean rank."""
    size = chains.shape[-2] * chains.shape[-1]
    flat, places = chains.reshape(-1, size), np.arange(size)
    order = flat.argsort(axis=-1)
    ordered = np.take_along_axis(flat, order, -1)
    starts = np.ones((len(flat), size + 1), bool)
    starts[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    first = np.maximum.accumulate(np.where(starts[:, :-1], places, 0), axis=-1)
    last = np.minimum.accumulate(np.where(starts[:, 1:], places, size)[:, ::-1], axis=-1)[:, ::-1]
    by_double_rank, scores = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4)), np.empty(flat.shape)
    np.put_along_axis(scores, order, by_double_rank[first + last], -1)
    scores[np.isnan(ordered[:, -1])] = np.nan
    return scores.reshape(chains.shape)


def _plain_r_hat(chains: Floats) -> Floats:
    draws = chains.shape[-1]
    between, within = chains.mean(axis=-1).var(axis=-1, ddof=1), chains.var(axis=-1, ddof=1).mean(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(between / within + (draws - 1) / draws)
