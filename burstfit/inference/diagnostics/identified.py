"""Which of a model's rates the data determine: the column `identified`."""

import numpy as np

from burstfit.inference import importance
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import weighted_variances
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.models.nulls import BestFit

_MARGIN = 2.0
"""By how much the model must beat a simpler account of the counts, in log-likelihood or log evidence."""
_NESTED_DRAWS = 1000


def identified(likelihood: Likelihood, posterior: Posterior) -> list[str]:
    """The names of the kinetic parameters that pass three tests.

    1. The posterior sd of the parameter's logarithm is under half that of its default prior.
    2. The best draw beats each of the model's `nulls` in which the parameter no longer matters.
    3. The evidence beats that of the model's `nested` one, if it has one.

    `posterior` must be that under the default prior, since a narrow prior is no reason to list a rate.
    """
    model = likelihood.model
    names = _narrowed(model, posterior)
    if not names:
        return []
    best = np.fmax(posterior.log_likelihood, -np.inf).argmax()  # passing over NaN
    fit = BestFit(posterior.x[:, best], observed_means(likelihood), likelihood.log_likelihood_under)
    for null in model.nulls(fit):
        at_stake = any(name in null.parameters for name in names)
        if at_stake and posterior.log_likelihood[best] <= null.best_log_likelihood() + _MARGIN:
            names = [name for name in names if name not in null.parameters]
    if names and model.nested is not None:
        nested = Likelihood(model.nested, likelihood.cells)
        rival = importance.sample(nested, _NESTED_DRAWS, np.random.default_rng(0))
        if posterior.log_evidence <= rival.log_evidence + _MARGIN:
            return []
    return names


def observed_means(likelihood: Likelihood) -> list[float]:
    """The mean count at exposure 1 of all the cells, and of those that do not look like outliers if any do."""
    records = (
        [likelihood.cells] if likelihood.usual_cells is likelihood.cells else [likelihood.cells, likelihood.usual_cells]
    )
    return [max(float(cells.counts.sum()), 0.5) / cells.steady_exposures.sum() for cells in records]


def _narrowed(model: Model, posterior: Posterior) -> list[str]:
    """The kinetic parameters whose posterior has under half the default prior's standard deviation."""
    variances = weighted_variances(np.ascontiguousarray(posterior.x), posterior.weights)
    names = []
    for parameter, variance in zip(model.parameters, variances.tolist(), strict=True):
        if parameter.is_kinetic and parameter.prior is not None and variance < (parameter.prior[1] / 2) ** 2:
            names.append(parameter.name)
    return names
