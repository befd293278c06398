"""What `fit` does with one gene in one group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.cautions import claims_that_stand
from burstfit.commands.driver import GeneArray, Outcome, SteppedAnalysis, Steps
from burstfit.commands.fit.doubt import doubt_direction, with_doubt
from burstfit.commands.fit.settings import FitSettings
from burstfit.commands.saving import Pointwise
from burstfit.commands.statuses import OK, UNCONVERGED, reason_not_to_fit
from burstfit.commands.summaries import (
    NOISE_COLUMNS,
    capture_columns,
    estimate_intervals,
    hour_columns,
    in_hours,
    in_real_molecules,
    intervals,
    reported_estimates,
    unit_facts,
)
from burstfit.data.cells import Block, Cells, Unit
from burstfit.inference import named_rng, sample_posterior, sampler_named
from burstfit.inference.diagnostics.identified import identified
from burstfit.inference.diagnostics.misleading import misleading_medians
from burstfit.inference.diagnostics.pairs import check_pairs
from burstfit.inference.diagnostics.predictive import CHECK_DRAWS, ROUGH_DRAWS, check_fit
from burstfit.inference.posterior import Posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.pairs import PairLikelihood, likelihood_of
from burstfit.models.base import Model
from burstfit.models.nascent import NascentModel
from burstfit.models.priors import PriorChanges
from burstfit.runs.table import Columns, Row, estimate_columns


def sensitivity_priors(model: Model) -> Mapping[str, PriorChanges]:
    """The changes of prior that `--sensitivity` tries, by the ending of their columns, such as `short`."""
    changes: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for parameter in model.parameters:
        for ending, prior in parameter.sensitivity_priors.items():
            changes[ending][parameter.name] = prior
    return changes


class Fitted(NamedTuple):
    """What comes of fitting one gene."""

    row: Row
    log_estimates: Floats | None = None
    """The draws to save, (estimates, draws). None where the fit did not converge."""
    pointwise: Mapping[str, Pointwise] = {}


@dataclass(frozen=True, kw_only=True)
class GeneFit(SteppedAnalysis[None]):
    """Samples a gene's posterior, summarises it in a row, and checks it against the counts."""

    settings: FitSettings
    model: Model
    sampler: str
    size_factor: str
    """Its name, for the table."""
    draws_to_save: int

    def columns(self, block: Block) -> Columns:
        estimates = reported_estimates(self.model)
        columns: Columns = {"gene": "text", "group": "text", "model": "text", "cells": "whole", "missing": "real"}
        columns |= {"status": "text", **estimate_columns(*(quantity.name for quantity in estimates))}
        if self.model.multimodal:
            columns["misleading_medians"] = "text"
        columns |= {"identified": "text", "fit_p": "real", "fit_gap": "real"}
        if isinstance(self.model, NascentModel):
            columns |= {"observed_correlation": "real", "predicted_correlation": "real"}
        columns |= {"log_evidence": "real", "log_evidence_se": "real"}
        columns |= sampler_named(self.sampler).DIAGNOSTICS
        columns |= {"copies": "whole", "size_factor": "text", "observed_mean": "real", "observed_fano": "real"}
        columns |= {"caution": "text", **NOISE_COLUMNS}
        if block.half_lives is not None:
            columns |= hour_columns(estimates)
        if self.settings.capture is not None:
            columns |= capture_columns(estimates)
        if self.settings.sensitivity:
            for ending in sensitivity_priors(self.model):
                columns |= estimate_columns(*self._names_under(ending))
        return columns

    def arrays(self) -> dict[str, GeneArray]:
        draws = GeneArray.of_draws(self.chains, self.draws_to_save // self.chains)
        return dict.fromkeys(self._array_keys, draws)

    @cached_property
    def _array_keys(self) -> list[str]:
        return [f"posterior/{name}" for name in self.model.estimate_names]

    @cached_property
    def _doubt_direction(self) -> Floats:
        return doubt_direction(self.model)

    @cached_property
    def chains(self) -> int:
        return sampler_named(self.sampler).CHAINS

    def steps(self, units: Sequence[Unit], given: None) -> Steps[Outcome]:
        (unit,) = units
        row = unit_facts(unit) | {
            "model": self.model.name,
            "copies": self.model.copies if unit.cells.copies is None else None,
            "size_factor": self.size_factor,
        }
        reason = reason_not_to_fit(unit.cells, self.settings.min_cells, self.model.max_count_in(unit.cells))
        if reason is not None:
            return Outcome([row | {"status": reason}])

        fitted = yield from self.fit(unit, likelihood_of(self.model, unit.cells))
        row |= fitted.row
        if fitted.log_estimates is None:
            return Outcome([row])
        row |= claims_that_stand(row, unit)
        if unit.half_life is not None:
            row |= in_hours(row, self.model, unit.half_life)
        if self.settings.capture is not None:
            row |= in_real_molecules(row, self.model, self.settings.capture)
        estimates = np.exp(fitted.log_estimates.astype(np.float32)).reshape(len(self._array_keys), self.chains, -1)
        return Outcome([row], dict(zip(self._array_keys, estimates, strict=True)), fitted.pointwise)

    def fit(self, unit: Unit, likelihood: Likelihood) -> Steps[Fitted]:
        """Sample the unit's posterior, summarise and check it, and choose the draws to save."""
        rng = named_rng(self.settings.seed, unit.gene)
        yield
        posterior = sample_posterior(self.sampler, likelihood, self.settings.draws, rng)
        yield
        if not posterior.converged:
            return Fitted(posterior.diagnostics | {"status": UNCONVERGED})
        summary = yield from self._summary(likelihood, posterior, unit.noise.doubt, rng)

        # This comes last, since how many draws are saved depends on the other genes, and the row must not.
        x = posterior.saved(self.draws_to_save - self.draws_to_save % self.chains, rng)
        log_estimates = self.model.log_estimates(with_doubt(x, self._doubt_direction, unit.noise.doubt, rng))
        pointwise = self.saving.pointwise("count", likelihood, x.reshape(len(x), self.chains, -1), rng)
        return Fitted(posterior.diagnostics | summary, log_estimates, pointwise)

    def _summary(
        self, likelihood: Likelihood, posterior: Posterior, doubt: float, rng: np.random.Generator
    ) -> Steps[Row]:
        """The estimates and checks of a posterior that has converged. `doubt` widens the estimates' intervals."""
        model = self.model
        widened = with_doubt(posterior.x, self._doubt_direction, doubt, rng)
        row = estimate_intervals(model, widened, posterior.weights, self.settings.ci)
        row |= {"status": OK, "log_evidence": posterior.log_evidence, "log_evidence_se": posterior.log_evidence_se}
        yield
        x = posterior.resample(CHECK_DRAWS, rng)
        outliers = likelihood.outliers_found(x[:, :ROUGH_DRAWS])
        row["outliers"] = None if likelihood.outliers is None else outliers.expected
        cells = likelihood.cells.changed(measurement=outliers.measurement)
        if isinstance(likelihood, PairLikelihood):
            row |= check_pairs(likelihood.model, cells, x, outliers.cells, likelihood.ages)._asdict()
        else:
            row |= check_fit(model, cells, x)._asdict()
        yield
        row["identified"] = ",".join(self._identified(likelihood, posterior, rng))
        if model.multimodal:
            row["misleading_medians"] = ",".join(misleading_medians(model, posterior))
        if self.settings.sensitivity:
            row |= self._under_other_priors(likelihood.cells, doubt, rng)
        yield
        return row

    def _identified(self, likelihood: Likelihood, posterior: Posterior, rng: np.random.Generator) -> list[str]:
        """The rates that the data determine. Under a prior of the user's, that takes a second fit under the default."""
        if self.model != self.model.under_default_prior:
            likelihood = likelihood_of(self.model.under_default_prior, likelihood.cells)
            posterior = sample_posterior("importance", likelihood, self.settings.draws, rng)
        return identified(likelihood, posterior) if posterior.converged else []

    def _under_other_priors(self, cells: Cells, doubt: float, rng: np.random.Generator) -> Row:
        """The columns of `--sensitivity`."""
        row: Row = {}
        for ending, changes in sensitivity_priors(self.model).items():
            model = replace(self.model, prior=self.model.prior.changed(changes))
            posterior = sample_posterior(self.sampler, Likelihood(model, cells), self.settings.draws, rng)
            if posterior.converged:
                x = with_doubt(posterior.x, self._doubt_direction, doubt, rng)
                row |= intervals(self._names_under(ending), x, posterior.weights, self.settings.ci)
        return row

    def _names_under(self, ending: str) -> list[str]:
        return [f"{name}_{ending}" for name in self.model.parameter_names]
