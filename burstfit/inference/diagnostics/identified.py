"""Which of a model's rates the data determine: the column `identified`."""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.inference import importance
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import weighted_variances
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.models.nulls import BestFit
from burstfit.simd.compiler import kernel

_MARGIN = 2.0
"""By how much the model must beat a simpler account of the counts, in log-likelihood or log evidence."""
_NESTED_DRAWS = 1000


class Peak(NamedTuple):
    """Where a posterior lies, and how narrowly."""

    x: Floats
    """The draw with the highest likelihood, (parameters,)."""
    log_likelihood: float
    """At that draw."""
    is_narrow: Mask
    """Per parameter: whether it passes the first test of `identified`."""


def identified(likelihood: Likelihood, posterior: Posterior) -> list[str]:
    """The names of the kinetic parameters that pass three tests.

    1. The posterior sd of the parameter's logarithm is under half that of its default prior.
    2. The best draw beats each of the model's `nulls` in which the parameter no longer matters.
    3. The evidence beats that of the model's `nested` one, if it has one.

    `posterior` must be that under the default prior, since a narrow prior is no reason to list a rate.
    """
    x = np.ascontiguousarray(posterior.x)
    log_likelihood = np.ascontiguousarray(posterior.log_likelihood)
    peak = find_peak(x, np.ascontiguousarray(posterior.weights), log_likelihood, widest_variances(likelihood.model))
    return identified_at(peak, likelihood, observed_means(likelihood), posterior.log_evidence)


def identified_at(
    peak: Peak, likelihood: Likelihood, means: Floats, log_evidence: float, frozen: float | None = None
) -> list[str]:
    """`identified`, from what it needs of the posterior. `means` and `frozen` are those of a `BestFit`."""
    model = likelihood.model
    names = list(compress(model.parameter_names, peak.is_narrow.tolist()))
    if not names:
        return []
    for null in model.nulls(BestFit(peak.x, means, likelihood.log_likelihood_under, frozen)):
        at_stake = any(name in null.parameters for name in names)
        if at_stake and peak.log_likelihood <= null.best_log_likelihood() + _MARGIN:
            names = [name for name in names if name not in null.parameters]
    if names and model.nested is not None:
        nested = Likelihood(model.nested, likelihood.cells)
        rival = importance.sample(nested, _NESTED_DRAWS, np.random.default_rng(0))
        if log_evidence <= rival.log_evidence + _MARGIN:
            return []
    return names


def observed_means(likelihood: Likelihood) -> Floats:
    """The mean count at exposure 1 of all the cells, and of those that do not look like outliers if any do."""
    records = (
        [likelihood.cells] if likelihood.usual_cells is likelihood.cells else [likelihood.cells, likelihood.usual_cells]
    )
    return np.array([max(cells.totals.molecules, 0.5) / cells.totals.exposure for cells in records])


def widest_variances(model: Model) -> Floats:
    """Per parameter: the variance that goes with half its default prior's sd. It is 0 for one that is never listed."""
    return np.array([(own.prior[1] / 2) ** 2 if own.is_kinetic and own.prior else 0.0 for own in model.parameters])


@kernel
def find_peak(x: Floats, weights: Floats, log_likelihood: Floats, widest: Floats) -> Peak:
    """The `Peak` of a posterior with these fields, for a model with these `widest_variances`."""
    best = 0
    highest = -math.inf
    for draw in range(len(log_likelihood)):
        if log_likelihood[draw] > highest:  # which passes over NaN
            best = draw
            highest = log_likelihood[draw]
    variances = weighted_variances(x, weights)
    best_x = np.empty(len(x))
    is_narrow = np.empty(len(x), np.bool_)
    for row in range(len(x)):
        best_x[row] = x[row, best]
        is_narrow[row] = max(variances[row], 0.0) < widest[row]
    return Peak(best_x, highest, is_narrow)
