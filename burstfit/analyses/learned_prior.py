"""`fit --prior-from`: the population that `hier` learned, as the prior of a new gene."""

from dataclasses import replace

import numpy as np

from burstfit.analyses.pooled.report import OVERALL
from burstfit.analyses.summaries import OK
from burstfit.counts import Floats
from burstfit.errors import InputError, UsageError
from burstfit.models.base import Model
from burstfit.models.population import EFFECTS
from burstfit.models.priors import LogNormal, PriorChanges
from burstfit.options import FilePath
from burstfit.reporting import note
from burstfit.runs.result import Result, load

_RATES = ("frequency", "size", "koff")


def with_learned_prior(model: Model, run: FilePath | Result, changes: PriorChanges) -> Model:
    """`model` with the mean and covariance that `run` predicts for one more gene's log rates. `changes` go on top."""
    result = run if isinstance(run, Result) else load(run)
    _require_fitting(model, result)
    mean, covariance = _predicted(result, _RATES[: len(model.parameters)])
    sds = np.sqrt(covariance.diagonal())
    correlation = float(covariance[0, 1] / (sds[0] * sds[1]))
    prior = LogNormal(model.parameters, tuple(mean.tolist()), tuple(sds.tolist()), correlation).changed(changes)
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
    if result.tables[OVERALL].column("status") != [OK]:
        raise InputError(f"--prior-from: the population in {name} has not converged. Run hier with more --draws.")


def _predicted(result: Result, rates: tuple[str, ...]) -> tuple[Floats, Floats]:
    """The spread between genes, the doubt about the means, and what covariates add, a new gene's being unknown."""
    draws = result.posterior["population"].dataset
    means, sds = (np.array([draws[f"{kind}_log_{rate}"].to_numpy().ravel() for rate in rates]) for kind in ("mu", "sd"))
    covariance = np.cov(means) + np.diag(np.mean(sds**2, axis=1))
    covariance[[0, 1], [1, 0]] += np.mean(draws["rho"].to_numpy().ravel() * sds[0] * sds[1])
    if result.record["settings"]["covariates"]:
        values = result.posterior["constant_data"]["covariate_value"].dropna("gene").values
        spread = np.atleast_2d(np.cov(values.T, ddof=0))
        effects = np.array([draws[name].to_numpy().reshape(-1, len(spread)) for name in EFFECTS])
        covariance[:2, :2] += np.einsum("adi,bdi->ab", effects @ spread, effects) / effects.shape[1]
    return means.mean(axis=1), covariance
