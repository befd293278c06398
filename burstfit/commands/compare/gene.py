"""What `compare` does with one block of genes, in whichever process gets it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands import saved
from burstfit.commands.summaries import OK, UNCONVERGED, observed_moments, unfit_status
from burstfit.data.cells import Block, Cells
from burstfit.inference import named_rng, sample_posterior, sampler_module
from burstfit.inference.diagnostics.loo import Loo, good_k, loo
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.table import Kind, Table

UNSIZED = ":unsized"
_VALUES_AT_ONCE = 1 << 21
"""Of the pointwise log-likelihood, so that memory does not grow with the number of cells."""
_SCORES = ("log_evidence", "log_evidence_se", "probability", "elpd_loo", "elpd_diff", "dse", "p_loo")


def draws_name(label: str, parameter: str) -> str:
    """In `posterior.nc`. `label` is the model's name in the table."""
    return f"{label}_{parameter}"


def cells_for(label: str, cells: Cells) -> Cells:
    """The cells as this model sees them."""
    return replace(cells, sizes=np.ones(len(cells.sizes))) if label.endswith(UNSIZED) else cells


class Score(NamedTuple):
    """One model on one gene. Only where the status is `ok` is there more than the row."""

    row: dict[str, Any]
    fitted: saved.Fitted | None = None
    elpd: Floats | None = None
    """Per cell."""


@dataclass(frozen=True)
class Comparer:
    models: dict[str, Model]
    """By their names in the table."""
    sampler: str
    draws: int
    seed: int
    min_cells: int
    keeping: saved.Keeping

    def __call__(self, block: Block) -> Batch:
        units = [self.compare(block.unit(unit).gene, block.unit(unit).cells) for unit in range(len(block))]
        rows = [score.row | _identity(block, unit) for unit, scores in enumerate(units) for score in scores.values()]
        fits = [{label: score.fitted for label, score in scores.items() if score.fitted} for scores in units]
        variables: dict[str, Variable] = {}
        for label in self.models:
            variables |= self._draw_variables(block, label, [own[label][1] if label in own else None for own in fits])
        table = Table.from_rows(self.columns(block.half_lives is not None), rows)
        return self.keeping.batch(block, table, variables, fits, self._chains)

    def columns(self, hours: bool) -> dict[str, Kind]:
        columns: dict[str, Kind] = {"gene": "text", "group": "text", "model": "text", "status": "text"}
        columns |= dict.fromkeys(_SCORES, "real")
        columns |= {"high_k": "whole", "cells": "whole", "missing": "real", "observed_mean": "real"}
        columns |= sampler_module(self.sampler).DIAGNOSTICS
        return columns | {"half_life_h": "real"} if hours else columns

    def compare(self, gene: str, cells: Cells) -> dict[str, Score]:
        scores = {label: self._score(label, gene, cells_for(label, cells)) for label in self.models}
        scored = [(row, elpd) for row, _, elpd in scores.values() if elpd is not None]
        if scored:
            best = max(scored, key=lambda pair: pair[0]["elpd_loo"])[1]
            for row, elpd in scored:
                gaps = elpd - best
                row["elpd_diff"], row["dse"] = gaps.sum(), gaps.std() * math.sqrt(len(gaps))
        # The model without an evidence might be the one with all the probability.
        if len(scored) == len(scores):
            evidences = np.array([row["log_evidence"] for row, _ in scored])
            odds = np.exp(evidences - evidences.max())
            for (row, _), probability in zip(scored, odds / odds.sum(), strict=True):
                row["probability"] = probability
        return scores

    def _score(self, label: str, gene: str, cells: Cells) -> Score:
        model = self.models[label]
        row: dict[str, Any] = {"model": label, "cells": len(cells.counts)} | observed_moments(cells)
        if status := unfit_status(cells, self.min_cells, model.max_count):
            return Score(row | {"status": status})
        # Each model starts the gene's stream afresh, as in `fit`, so that none depends on the others.
        rng, likelihood = named_rng(self.seed, gene), Likelihood(model, cells)
        posterior = sample_posterior(self.sampler, likelihood, self.draws, rng)
        row |= posterior.diagnostics
        if not posterior.converged:
            return Score(row | {"status": UNCONVERGED})
        x = posterior.saved(self.draws - self.draws % self._chains, rng)
        scores = cell_scores(likelihood, x)
        row |= {"status": OK, "log_evidence": posterior.log_evidence, "log_evidence_se": posterior.log_evidence_se}
        row |= {"elpd_loo": scores.elpd.sum(), "p_loo": scores.p_loo.sum()}
        row["high_k"] = np.count_nonzero(scores.pareto_k > good_k(x.shape[1]))
        kept = x.reshape(len(x), self._chains, -1)[:, :, : self._kept_per_chain]
        return Score(row, (likelihood, kept.copy().reshape(len(x), -1)), scores.elpd)

    @cached_property
    def _chains(self) -> int:
        return sampler_module(self.sampler).CHAINS

    @property
    def _kept_per_chain(self) -> int:
        return self.keeping.draws // self._chains

    def _draw_variables(self, block: Block, label: str, xs: list[Floats | None]) -> dict[str, Variable]:
        model = self.models[label]
        rows = [model.estimates.index(name) for name in model.parameters]
        draws = np.full((len(block), len(rows), self._chains * self._kept_per_chain), np.nan, np.float32)
        for unit, x in enumerate(xs):
            if x is not None:
                draws[unit] = np.exp(model.log_estimates(x)[rows])
        return saved.draw_variables(block, [draws_name(label, name) for name in model.parameters], draws, self._chains)


def cell_scores(likelihood: Likelihood, x: Floats) -> Loo:
    """PSIS-LOO from equally weighted draws, with the likelihood's own accuracy."""
    step = max(_VALUES_AT_ONCE // x.shape[1], 1)
    # Cells with the same count and size have the same scores.
    distinct, inverse = likelihood.cells.distinct()
    if len(distinct) == len(likelihood.cells) <= step:
        return loo(likelihood.pointwise(x))
    parts = []
    for start in range(0, len(distinct), step):
        part = Likelihood(likelihood.model, distinct.subset(slice(start, start + step)))
        part.resolution = likelihood.resolution
        parts.append(loo(part.pointwise(x)))
    return Loo(*np.concatenate(parts, axis=1)[:, inverse])


def _identity(block: Block, unit: int) -> dict[str, Any]:
    gene, group = block.unit(unit)[:2]
    half_life = None if block.half_lives is None else block.half_lives[unit // len(block.groups)]
    return {"gene": gene, "group": group, "missing": block.missing[unit], "half_life_h": half_life}
