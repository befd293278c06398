"""What `fit` does with one block of genes, in whichever process gets it."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from burstfit.commands import saved
from burstfit.commands.summaries import OK, UNCONVERGED, intervals, observed_moments, unfit_status
from burstfit.data.cells import Block, Cells
from burstfit.inference import named_rng, sample_posterior, sampler_module
from burstfit.inference.diagnostics.identified import RATES, identified
from burstfit.inference.diagnostics.misleading import misleading_medians
from burstfit.inference.diagnostics.predictive import CHECK_DRAWS, fit_p
from burstfit.inference.posterior import Posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.models.telegraph import Telegraph
from burstfit.runs.batch import Batch
from burstfit.runs.table import ESTIMATE_ENDINGS, Kind, Table, estimate_columns

SENSITIVITY_PRIORS = {"short": {"koff": (100.0, 0.5)}, "long": {"koff": (1.0, 0.5)}}


class GeneFit(NamedTuple):
    row: dict[str, Any]
    fitted: saved.Fitted | None = None
    """Where the status is `ok`."""


@dataclass(frozen=True)
class Fitter:
    model: Model
    sampler: str
    draws: int
    seed: int
    ci: float
    min_cells: int
    sensitivity: bool
    size_factor: str
    keeping: saved.Keeping

    def __call__(self, block: Block) -> Batch:
        fits = [self.fit(block.unit(unit).gene, block.unit(unit).cells) for unit in range(len(block))]
        draws = np.full((len(block), len(self.model.estimates), self._kept), np.nan, np.float32)
        for unit, (row, fitted) in enumerate(fits):
            row["gene"], row["group"] = block.unit(unit)[:2]
            row["missing"] = block.missing[unit]
            if block.half_lives is not None:
                row |= in_hours(row, block.half_lives[unit // len(block.groups)])
            if fitted is not None:
                draws[unit] = self.model.log_estimates(fitted[1])
        table = Table.from_rows(self.columns(block.half_lives is not None), (fit.row for fit in fits))
        variables = saved.draw_variables(block, self.model.estimates, np.exp(draws), self._chains)
        by_name = [{} if fitted is None else {"count": fitted} for _, fitted in fits]
        return self.keeping.batch(block, table, variables, by_name, self._chains)

    def columns(self, hours: bool) -> dict[str, Kind]:
        columns: dict[str, Kind] = {"gene": "text", "group": "text", "model": "text", "cells": "whole"}
        columns |= {"missing": "real", "status": "text"}
        columns |= estimate_columns(*Telegraph.estimates, *self.model.estimates)
        if self.model.multimodal:
            columns["misleading_medians"] = "text"
        columns |= {"identified": "text", "fit_p": "real", "log_evidence": "real", "log_evidence_se": "real"}
        columns |= sampler_module(self.sampler).DIAGNOSTICS
        columns |= {"copies": "whole", "size_factor": "text", "observed_mean": "real", "observed_fano": "real"}
        if hours:
            columns |= HOUR_COLUMNS | estimate_columns(*(f"{name}_per_h" for name in _frequencies(columns)))
        if self.sensitivity:
            columns |= estimate_columns(*(f"{rate}_{bursts}" for bursts in SENSITIVITY_PRIORS for rate in RATES))
        return columns

    def fit(self, gene: str, cells: Cells) -> GeneFit:
        model = self.model
        row: dict[str, Any] = {"model": model.name, "cells": len(cells.counts), "copies": model.copies}
        row |= {"size_factor": self.size_factor, **observed_moments(cells)}
        if status := unfit_status(cells, self.min_cells, model.max_count):
            return GeneFit(row | {"status": status})
        rng, likelihood = named_rng(self.seed, gene), Likelihood(model, cells)
        posterior = sample_posterior(self.sampler, likelihood, self.draws, rng)
        row |= posterior.diagnostics
        if not posterior.converged:
            return GeneFit(row | {"status": UNCONVERGED})
        row |= intervals(model.estimates, model.log_estimates(posterior.x), posterior.weights, self.ci)
        row |= {"status": OK, "log_evidence": posterior.log_evidence, "log_evidence_se": posterior.log_evidence_se}
        row["fit_p"] = fit_p(model, cells, posterior.resample(CHECK_DRAWS, rng))
        row["identified"] = ",".join(self._identified(likelihood, posterior, rng))
        if model.multimodal:
            row["misleading_medians"] = ",".join(misleading_medians(model, posterior))
        if self.sensitivity:
            row |= self._under_other_priors(cells, rng)
        # Last, since how many draws are saved depends on the other genes, and the row must not.
        return GeneFit(row, (likelihood, posterior.saved(self._kept, rng)))

    @cached_property
    def _chains(self) -> int:
        return sampler_module(self.sampler).CHAINS

    @cached_property
    def _kept(self) -> int:
        return self.keeping.draws - self.keeping.draws % self._chains

    @cached_property
    def _default_model(self) -> Model:
        return replace(self.model, prior=self.model.with_prior(self.model.default_prior()).prior)

    def _identified(self, likelihood: Likelihood, posterior: Posterior, rng: np.random.Generator) -> list[str]:
        if self.model != self._default_model:
            likelihood = Likelihood(self._default_model, likelihood.cells)
            posterior = sample_posterior("importance", likelihood, self.draws, rng)
        return identified(likelihood, posterior) if posterior.converged else []

    def _under_other_priors(self, cells: Cells, rng: np.random.Generator) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for bursts, change in SENSITIVITY_PRIORS.items():
            model = replace(self.model, prior=self.model.prior.changed(change))
            posterior = sample_posterior(self.sampler, Likelihood(model, cells), self.draws, rng)
            if posterior.converged:
                values |= intervals([f"{rate}_{bursts}" for rate in RATES], posterior.x, posterior.weights, self.ci)
        return values


HOUR_COLUMNS: dict[str, Kind] = {
    "half_life_h": "real",
    **estimate_columns("burst_frequency_per_h", "burst_duration_h", "ksyn_per_h"),
}


def _frequencies(names: Container[str]) -> list[str]:
    """A mixture's, where it is one that `names` are from."""
    return [name for name in ("burst_frequency_1", "burst_frequency_2") if name in names]


def in_hours(row: dict[str, Any], half_life: float) -> dict[str, float]:
    """The values of `HOUR_COLUMNS`. One lifetime is the half-life over ln 2."""
    lifetime, values = half_life / math.log(2), {"half_life_h": half_life}
    for ending, opposite in zip(ESTIMATE_ENDINGS, ("", "_upper", "_lower"), strict=True):
        for name in ("burst_frequency", *_frequencies(row)):
            values[f"{name}_per_h{ending}"] = row.get(name + ending, math.nan) / lifetime
        values[f"ksyn_per_h{ending}"] = row.get(f"ksyn{ending}", math.nan) / lifetime
        values[f"burst_duration_h{ending}"] = lifetime / row.get(f"koff{opposite}", math.nan)
    return values
