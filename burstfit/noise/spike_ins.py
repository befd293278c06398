"""Overcounting, measured on spike-ins.

A spike-in cannot burst, so whatever its Fano factor has above 1 is technical. That excess d differs between spike-ins,
and is taken to be log-normal among them. The median and the log sd are fitted on a grid, allowing for the error with
which each spike-in shows its own d.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.stores import MISSING, Counts

FEWEST_SPIKE_INS = 5
"""With fewer that are detected, neither a spike-in's exposure nor their spread is known."""
FEWEST_CELLS = 10

_FEWEST_MOLECULES = 10
"""Of one spike-in, over all cells."""
_MEDIANS = np.geomspace(0.005, 500, 121)
_LOG_SDS = np.arange(0.1, 1.25, 0.1)
_NORMAL_NODES = np.linspace(-3.5, 3.5, 57)
_FAULTY_SHARE = 0.01
"""The chance that a spike-in's Fano factor is anything at all, as one stray well can make it."""
_FAULTY_DENSITY = 0.1
"""Of the logarithm of such a Fano factor."""
_PLATE_SCALE = 0.7
"""About how far, on a log scale, the median of one set of cells is expected to lie from that of all."""
_EVIDENCE = 3.0
"""By how much, in log-likelihood, overcounting must beat none."""
_NEGLIGIBLE = 0.02
"""A smaller d moves no estimate, and would only cost time."""
_LIMIT_SDS = 2.0
"""How many log sds above the median d is still within the spike-ins' spread."""


class Spread(NamedTuple):
    """The distribution of d among spike-ins."""

    typical: float
    """Its median; 0 if the spike-ins show no overcounting."""
    limit: float
    """What about one spike-in in forty exceeds."""


def spike_in_spreads(plates: Sequence[Counts]) -> list[Spread] | None:
    """The spread in each set of cells, from its spike-ins' counts, (spike-ins, cells), which may be `MISSING`.

    The sets share the log sd. Each has its own median, which is near that of all where its cells are too few to tell.
    Returns None if no set has enough spike-ins.
    """
    measured = [_fano_factors(counts) for counts in plates]
    if max(len(fanos) for fanos, _ in measured) < FEWEST_SPIKE_INS:
        return None
    weights = np.exp(-(_NORMAL_NODES**2) / 2)
    weights /= weights.sum()
    excess = _MEDIANS[:, None] * np.exp(_LOG_SDS[:, None, None] * _NORMAL_NODES)
    on_grid = np.array([[_log_likelihoods(*own, at_sd, weights) for at_sd in excess] for own in measured])
    pooled = on_grid.sum(axis=0)  # (log sds, medians)
    without = sum(_log_likelihoods(*own, np.zeros(1), np.ones(1)) for own in measured)
    if pooled.max() < without + _EVIDENCE:
        return [Spread(0.0, 0.0)] * len(plates)

    log_medians = np.log(_MEDIANS)
    centre = log_medians[pooled.max(axis=0).argmax()]
    prior = 1 / (1 + ((log_medians - centre) / _PLATE_SCALE) ** 2) ** 2
    joint = prior * np.exp(on_grid - on_grid.max(axis=2, keepdims=True))  # (sets, log sds, medians)
    log_of_sds = (on_grid.max(axis=2) + np.log(joint.sum(axis=2))).sum(axis=0)
    of_sds = np.exp(log_of_sds - log_of_sds.max())
    of_sds /= of_sds.sum()
    medians = np.exp((joint @ log_medians / joint.sum(axis=2)) @ of_sds)
    reach = math.exp(_LIMIT_SDS * of_sds @ _LOG_SDS)
    return [Spread(median if median >= _NEGLIGIBLE else 0.0, median * reach) for median in medians.tolist()]


def _log_likelihoods(fanos: Floats, errors: Floats, excess: Floats, weights: Floats) -> Floats:
    """Of these spike-ins together, where d takes the values along the last axis of `excess` with these weights."""
    residuals = (np.log(fanos) - np.log1p(excess)[..., None]) / errors
    densities = weights @ np.exp(-(residuals**2) / 2) / (errors * math.sqrt(2 * math.pi))
    return np.log((1 - _FAULTY_SHARE) * densities + _FAULTY_SHARE * _FAULTY_DENSITY).sum(axis=-1)


def _fano_factors(counts: Counts) -> tuple[Floats, Floats]:
    """Each detected spike-in's Fano factor, and the standard error of its logarithm.

    The amount added varies between cells, and not with their size. So a spike-in is held against the total of the other
    spike-ins: given the total T of all, its count would be binomial, of variance T p (1 - p), if nothing were added.
    """
    has_count = counts != MISSING
    counts = counts.clip(min=0)
    totals = counts.sum(axis=0, dtype=float)
    shares = counts.sum(axis=1) / max(totals.sum(), 1.0)
    fanos = []
    errors = []
    for own, is_counted in zip(counts, has_count, strict=True):
        usable = is_counted & (totals > 0)
        molecules = own.sum()
        if usable.sum() < FEWEST_CELLS or min(molecules, totals[usable].sum() - molecules) < _FEWEST_MOLECULES:
            continue
        exposures = totals[usable] / (shares @ has_count[:, usable])  # which makes up for the cell's missing counts
        share = molecules / totals[usable].sum()
        expected = molecules * exposures / exposures.sum()
        leverages = exposures / exposures.sum()
        fano = ((own[usable] - expected) ** 2).sum() / ((1 - share) * expected @ (1 - leverages))
        fanos.append(max(fano, 0.1))
        # The second term is for a faint spike-in, whose excess rests on the few molecules that were counted twice.
        errors.append(math.sqrt(2 * leverages @ leverages + 2 * max(fano - 1, 0) / molecules))
    return np.array(fanos), np.array(errors)
