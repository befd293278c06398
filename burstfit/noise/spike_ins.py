"""Overcounting, measured on spike-ins.

A spike-in cannot burst, so whatever its Fano factor has above 1 is technical. That excess d differs between spike-ins,
and is taken to be log-normal among them. The median and the log sd are fitted on a grid, allowing for the error with
which each spike-in shows its own d.
"""

import math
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


def spike_in_spread(counts: Counts) -> Spread | None:
    """From the counts of spike-ins, (spike-ins, cells), which may be `MISSING`. None if they are too few to tell."""
    fanos, errors = _fano_factors(counts)
    if len(fanos) < FEWEST_SPIKE_INS:
        return None

    def log_likelihoods(excess: Floats, weights: Floats) -> Floats:
        """Of all the spike-ins, where d takes the values along the last axis of `excess` with these weights."""
        residuals = (np.log(fanos) - np.log1p(excess)[..., None]) / errors
        densities = weights @ np.exp(-(residuals**2) / 2) / (errors * math.sqrt(2 * math.pi))
        return np.log((1 - _FAULTY_SHARE) * densities + _FAULTY_SHARE / 10).sum(axis=-1)

    weights = np.exp(-(_NORMAL_NODES**2) / 2)
    weights /= weights.sum()
    on_grid = np.array([log_likelihoods(np.outer(_MEDIANS, np.exp(sd * _NORMAL_NODES)), weights) for sd in _LOG_SDS])
    if on_grid.max() < log_likelihoods(np.zeros(1), np.ones(1)) + _EVIDENCE:
        return Spread(0.0, 0.0)
    posterior = np.exp(on_grid - on_grid.max())
    posterior /= posterior.sum()
    median = math.exp(posterior.sum(axis=0) @ np.log(_MEDIANS))
    log_sd = posterior.sum(axis=1) @ _LOG_SDS
    return Spread(median if median >= _NEGLIGIBLE else 0.0, median * math.exp(_LIMIT_SDS * log_sd))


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
