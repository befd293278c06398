"""What `compare` does with one gene in one group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.compare.settings import UNSIZED, CompareSettings
from burstfit.commands.driver import GeneArray, Outcome, SteppedAnalysis, Steps
from burstfit.commands.saving import Pointwise
from burstfit.commands.statuses import OK, UNCONVERGED, reason_not_to_fit
from burstfit.commands.summaries import NOISE_COLUMNS, unit_facts
from burstfit.data.cells import Block, Cells, Unit
from burstfit.inference import named_rng, sample_posterior, sampler_named
from burstfit.inference.diagnostics.loo import Loo, good_k, loo
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.requests import Requests
from burstfit.models.base import Model
from burstfit.runs.table import Columns, Row

_VALUES_AT_ONCE = 1 << 21
"""Of the pointwise log-likelihood, so that memory does not grow with the number of cells."""
_SCORES = ("log_evidence", "log_evidence_se", "probability", "elpd_loo", "elpd_diff", "dse", "p_loo")


def draws_name(label: str, parameter: str) -> str:
    """The variable of `posterior.nc` with the draws of one parameter of the model with this label."""
    return f"{label}_{parameter}"


def cells_for(label: str, cells: Cells) -> Cells:
    """The cells as the model with this label sees them: all of one exposure, if it is unsized."""
    return cells.changed(sizes=np.ones(len(cells)), extrinsic=None) if label.endswith(UNSIZED) else cells


class Scored(NamedTuple):
    """A model that was fitted to a gene, and converged."""

    row: Row
    likelihood: Likelihood
    x: Floats
    """The draws to save, (parameters, chains, draws)."""
    elpd: Floats
    """Each cell's expected log predictive density when it is left out."""


@dataclass(frozen=True, kw_only=True)
class GeneComparison(SteppedAnalysis[None]):
    """Fits each model to a gene, and gives each a row with its evidence and its leave-one-out score."""

    settings: CompareSettings
    models: dict[str, Model]
    """By their labels."""
    sampler: str
    draws_to_save: int

    def columns(self, block: Block) -> Columns:
        columns: Columns = {"gene": "text", "group": "text", "model": "text", "status": "text"}
        columns |= dict.fromkeys(_SCORES, "real")
        columns |= {"high_k": "whole", "cells": "whole", "missing": "real", "observed_mean": "real"}
        columns |= sampler_named(self.sampler).DIAGNOSTICS
        columns |= NOISE_COLUMNS
        if block.half_lives is not None:
            columns["half_life_h"] = "real"
        return columns

    def arrays(self) -> dict[str, GeneArray]:
        draws = GeneArray.of_draws(self.chains, self.draws_to_save // self.chains)
        names = [draws_name(label, name) for label, model in self.models.items() for name in model.parameter_names]
        return {f"posterior/{name}": draws for name in names}

    @cached_property
    def chains(self) -> int:
        return sampler_named(self.sampler).CHAINS

    def steps(self, units: Sequence[Unit], given: None) -> Steps[Outcome]:
        (unit,) = units
        facts = unit_facts(unit)
        rows = {label: facts | {"model": label} for label in self.models}
        scored = {}
        requests = Requests(unit.cells, next(iter(self.models.values())).copies)
        for label in self.models:
            attempt = yield from self._score(label, unit, requests, rows[label])
            if attempt is not None:
                scored[label] = attempt
        if scored:
            _add_elpd_differences(list(scored.values()))
        if len(scored) == len(self.models):  # a model without an evidence might be the one with all the probability
            _add_probabilities(list(rows.values()))

        arrays = {}
        pointwise: dict[str, Pointwise] = {}
        for label, own in scored.items():
            for parameter, draws in zip(self.models[label].parameters, own.x, strict=True):
                arrays[f"posterior/{draws_name(label, parameter.name)}"] = parameter.transform.backward(draws)
            if self.saving.cell_names is not None:
                rng = named_rng(self.settings.seed, unit.gene)
                pointwise |= self.saving.pointwise(label, own.likelihood, own.x, rng)
        return Outcome(list(rows.values()), arrays, pointwise)

    def _score(self, label: str, unit: Unit, requests: Requests, row: Row) -> Steps[Scored | None]:
        """Fit one model and fill in its row. Returns None where the status is not `ok`."""
        model = self.models[label]
        reason = reason_not_to_fit(unit.cells, self.settings.min_cells, model.max_count_in(unit.cells))
        if reason is not None:
            row["status"] = reason
            return None
        # Each model starts the gene's random stream afresh, as in `fit`, so that none depends on the others.
        rng = named_rng(self.settings.seed, unit.gene)
        likelihood = Likelihood(model, cells_for(label, unit.cells), requests)
        yield
        posterior = sample_posterior(self.sampler, likelihood, self.settings.draws, rng)
        yield
        row |= posterior.diagnostics
        if not posterior.converged:
            row["status"] = UNCONVERGED
            return None
        x = posterior.saved(self.settings.draws - self.settings.draws % self.chains, rng)
        scores = cell_scores(likelihood, x)
        row |= {"status": OK, "log_evidence": posterior.log_evidence, "log_evidence_se": posterior.log_evidence_se}
        row |= {"elpd_loo": scores.elpd.sum(), "p_loo": scores.p_loo.sum()}
        if likelihood.outliers is not None:
            row["outliers"] = likelihood.outliers_found(x).expected
        row["high_k"] = np.count_nonzero(scores.pareto_k > good_k(x.shape[1]))
        yield
        by_chain = x.reshape(len(x), self.chains, -1)
        return Scored(row, likelihood, by_chain[:, :, : self.draws_to_save // self.chains].copy(), scores.elpd)


def _add_elpd_differences(scored: Sequence[Scored]) -> None:
    """Give each row its elpd less the best model's, and the standard error of that from the cells' differences."""
    best = max(scored, key=lambda own: own.row["elpd_loo"])
    for own in scored:
        differences = own.elpd - best.elpd
        own.row["elpd_diff"] = differences.sum()
        own.row["dse"] = differences.std() * math.sqrt(len(differences))


def _add_probabilities(rows: Sequence[Row]) -> None:
    """Give each row its model's posterior probability, where all were equally probable beforehand."""
    log_evidences = np.array([row["log_evidence"] for row in rows])
    odds = np.exp(log_evidences - log_evidences.max())
    for row, probability in zip(rows, odds / odds.sum(), strict=True):
        row["probability"] = probability


def cell_scores(likelihood: Likelihood, x: Floats) -> Loo:
    """Each cell's leave-one-out scores, from equally weighted draws `x` (parameters, draws)."""
    step = max(_VALUES_AT_ONCE // x.shape[1], 1)
    distinct, positions = likelihood.requests.distinct  # cells that are alike have the same scores
    if len(distinct) == len(likelihood.cells) <= step:
        return loo(likelihood.pointwise(x))
    spans = [slice(start, start + step) for start in range(0, len(distinct), step)]
    parts = [loo(likelihood.pointwise(x, distinct.subset(span))) for span in spans]
    return Loo(*np.concatenate(parts, axis=1)[:, positions])
