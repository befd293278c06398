"""The option `prior_from` of `fit`: the population that `hier` learned, as the prior of a new gene."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.hier.population_summary import OVERALL, POPULATION, unidentified
from burstfit.commands.statuses import OK
from burstfit.errors import InputError, UsageError
from burstfit.messages import note, option
from burstfit.models.base import Model
from burstfit.models.population import EFFECTS
from burstfit.models.priors import LogNormal, PriorChanges
from burstfit.quoting import listing
from burstfit.runs.result import Result, load
from burstfit.settings import FilePath

_RATES = ("frequency", "size", "koff")
"""As the population's saved draws name them, in the order of a model's parameters. `nb` has the first two."""


def with_learned_prior(model: Model, run: FilePath | Result, changes: PriorChanges) -> Model:
    """`model` with the prior that a run of `hier` predicts for one more member, whose covariates are not known.

    Args:
        model: The model to be fitted. It must be the run's, with the same number of copies.
        run: The result of `hier`, or its folder.
        changes: Priors that the user gave for single parameters, which replace the learned ones.
    """
    result = run if isinstance(run, Result) else load(run)
    _require_usable_population(model, result)
    draws = {str(name): variable.values for name, variable in result.posterior["population"].dataset.items()}
    offsets = None
    if result.record["settings"]["covariates"]:
        of_pooled_genes = result.posterior["constant_data"]["covariate_value"].dropna("gene").values
        offsets = of_pooled_genes - of_pooled_genes.mean(axis=0)
    prior = predicted_prior(model, draws, offsets).changed(changes)

    rows = zip(prior.names, np.exp(prior.means), prior.sds, strict=True)
    described = "; ".join(f"{name} {median:.3g}, {sd:.2f}" for name, median, sd in rows)
    note(f"Prior, as median and log sd: {described}.")
    doubtful = [name for name in unidentified(result.tables[POPULATION]) if name.startswith("mu_")]
    if doubtful:
        note(f"That population's counts did not determine {listing(doubtful)}, so there the prior is an assumption.")
    return replace(model, prior=prior)


def _require_usable_population(model: Model, result: Result) -> None:
    """Refuse a result that is not a converged population of `model`'s own rates, and a model with a flat prior."""
    name = result.folder or "that result"
    settings = result.record["settings"]
    prior_from = option("prior_from")
    if result.record["command"] != "hier":
        raise InputError(f"{prior_from} needs a run of hier, and {name} is one of {result.record['command']}.")
    if model.name != settings["model"]:
        raise UsageError(
            f"{prior_from}: {name} is a population of {settings['model']}, whose rates mean something else in "
            f"{model.name}. Give {option('model', settings['model'])}."
        )
    if not isinstance(model.prior, LogNormal):
        raise UsageError(f"{option('flat_prior')} and {prior_from} each set the prior; keep one.")
    if model.copies != settings["copies"]:
        raise UsageError(
            f"{prior_from}: the rates in {name} are for {option('copies', settings['copies'])}, and this fit has "
            f"{model.copies}. Give both the same."
        )
    if result.tables[OVERALL].labels("status") != [OK]:
        raise InputError(
            f"{prior_from}: the population in {name} has not converged. Run hier with more {option('draws')}."
        )


def predicted_prior(model: Model, draws: Mapping[str, Floats], offsets: Floats | None) -> LogNormal:
    """The log-normal with the mean and covariance of a new gene's log rates under the population's posterior.

    Given the population, log rates are normal with mean μ + β c and covariance Σ, for covariates c. Where c has the
    mean c̄ and the covariance C, the law of total covariance gives, over the posterior,

        mean = E[μ + β c̄],    covariance = E[Σ] + E[β C βᵀ] + Cov[μ + β c̄].

    Args:
        model: Says which rates there are.
        draws: The population's draws by name, each (chains, draws), or (chains, draws, terms) for the effects β.
        offsets: The new gene's covariates less the pooled genes' mean, (terms,). With several rows, (genes, terms), it
            is equally likely to have any of them. None if there are no covariates.
    """
    rates = _RATES[: len(model.parameters)]
    means = np.array([draws[f"mu_log_{rate}"].ravel() for rate in rates])  # (rates, draws)
    sds = np.array([draws[f"sd_log_{rate}"].ravel() for rate in rates])
    covariance = np.diag(np.mean(sds**2, axis=1))
    covariance[0, 1] = covariance[1, 0] = np.mean(draws["rho"].ravel() * sds[0] * sds[1])
    if offsets is not None:  # Covariates act on the first two rates, frequency and size.
        offsets = np.atleast_2d(offsets)
        genes, terms = offsets.shape
        effects = np.array([draws[name].reshape(-1, terms) for name in EFFECTS])  # (2, draws, terms)
        mean_offset = offsets.mean(axis=0)
        means[:2] += effects @ mean_offset
        deviations = offsets - mean_offset
        offset_covariance = deviations.T @ deviations / genes
        covariance[:2, :2] += np.einsum("adi,bdi->ab", effects @ offset_covariance, effects) / effects.shape[1]
    covariance += np.cov(means)
    return LogNormal.from_moments(model.parameter_names, means.mean(axis=1), covariance)
