"""`fit --prior-from`: the population that `hier` learned, as the prior of a new gene."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.hier.report import OVERALL
from burstfit.commands.statuses import OK
from burstfit.errors import InputError, UsageError
from burstfit.messages import note
from burstfit.models.base import Model
from burstfit.models.population import EFFECTS
from burstfit.models.priors import LogNormal, PriorChanges
from burstfit.runs.result import Result, load
from burstfit.settings import FilePath

_RATES = ("frequency", "size", "koff")


def with_learned_prior(model: Model, run: FilePath | Result, changes: PriorChanges) -> Model:
    """`model` with the mean and covariance that `run` predicts for one more gene's log rates. `changes` go on top."""
    result = run if isinstance(run, Result) else load(run)
    _require_fitting(model, result)
    draws, offsets = {str(name): own.values for name, own in result.posterior["population"].dataset.items()}, None
    if result.record["settings"]["covariates"]:
        values = result.posterior["constant_data"]["covariate_value"].dropna("gene").values
        offsets = values - values.mean(axis=0)
    prior = predicted_prior(model, draws, offsets).changed(changes)
    rows = zip(prior.names, np.exp(prior.means), prior.sds, strict=True)
    note(
        "Prior, as median and log sd: " + "; ".join(f"{name} {median:.3g}, {sd:.2f}" for name, median, sd in rows) + "."
    )
    return replace(model, prior=prior)


def _require_fitting(model: Model, result: Result) -> None:
    name, settings = result.folder or "that result", result.record["settings"]
    if result.record["command"] != "hier":
        raise InputError(f"--prior-from needs a run of hier, and {name} is one of {result.record['command']}.")
    if model.name != settings["model"]:
        raise UsageError(
            f"--prior-from: {name} is a population of {settings['model']}, whose rates mean something else in "
            f"{model.name}. Give --model {settings['model']}."
        )
    if not isinstance(model.prior, LogNormal):
        raise UsageError("--flat-prior and --prior-from each set the prior; keep one.")
    if model.copies != settings["copies"]:
        raise UsageError(
            f"--prior-from: the rates in {name} are for --copies {settings['copies']}, and this fit has "
            f"{model.copies}. Give both the same."
        )
    if result.tables[OVERALL].labels("status") != [OK]:
        raise InputError(f"--prior-from: the population in {name} has not converged. Run hier with more --draws.")


def predicted_prior(model: Model, draws: Mapping[str, Floats], offsets: Floats | None) -> LogNormal:
    """For a gene whose centred covariates are any row of `offsets`, with the doubt in the population's `draws`."""
    rates = _RATES[: len(model.parameters)]
    means, sds = (np.array([draws[f"{kind}_log_{rate}"].ravel() for rate in rates]) for kind in ("mu", "sd"))
    covariance = np.diag(np.mean(sds**2, axis=1))
    covariance[[0, 1], [1, 0]] = np.mean(draws["rho"].ravel() * sds[0] * sds[1])
    if offsets is not None:
        offsets = np.atleast_2d(offsets)
        effects = np.array([draws[name].reshape(-1, offsets.shape[1]) for name in EFFECTS])
        means[:2] += effects @ offsets.mean(axis=0)
        around = offsets - offsets.mean(axis=0)
        spread = around.T @ around / len(around)
        covariance[:2, :2] += np.einsum("adi,bdi->ab", effects @ spread, effects) / effects.shape[1]
    covariance += np.cov(means)
    widths = np.sqrt(covariance.diagonal())
    correlation = float(covariance[0, 1] / (widths[0] * widths[1]))
    return LogNormal(model.parameter_names, tuple(means.mean(axis=1).tolist()), tuple(widths.tolist()), correlation)
