"""What `hier` does with one gene: a fit by itself before the chains run, and a summary of its draws after."""

import math
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.commands.cautions import claims_that_stand
from burstfit.commands.driver import GeneAnalysis, GeneArray, Outcome
from burstfit.commands.hier.settings import HierSettings
from burstfit.commands.statuses import ALL_ZERO, OK, UNCONVERGED
from burstfit.commands.summaries import (
    NOISE_COLUMNS,
    capture_columns,
    estimate_intervals,
    hour_columns,
    in_hours,
    in_real_molecules,
    reported_estimates,
    unit_facts,
)
from burstfit.data.cells import Block, Unit
from burstfit.inference import importance, named_rng
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.inference.diagnostics.excess_variance import excess_variance_z
from burstfit.inference.diagnostics.identified import identified
from burstfit.inference.diagnostics.loo import good_k, loo
from burstfit.inference.diagnostics.predictive import CHECK_DRAWS, ROUGH_DRAWS, check_fit
from burstfit.inference.hierarchy import CHAINS
from burstfit.inference.posterior import Posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.runs.table import Columns, Row, estimate_columns
from burstfit.settings.sampling import DEFAULT_DRAWS

POOLED = (OK, ALL_ZERO)
"""The statuses, from the counts alone, of the genes that are sampled."""
GENE_R_HAT = 1.05
MOSTLY = 0.5
"""A gene with molecules whose `in_population` is under this is called a freak."""
STARTS = "alone/x"
"""The key of the draws that the chains start from, (genes, rates, draws)."""

_STARTING_DRAWS = 48
_FEWEST_DRAWS = 200
"""For a fit of which only a few draws are used."""
_MOST_NODE_ERROR = 0.2
"""The largest sd, over a gene's draws, of the error that the chains' size nodes leave in its log-likelihood."""
_MOST_POINTWISE = 1 << 24


@dataclass(frozen=True, kw_only=True)
class FitAlone(GeneAnalysis[str]):
    """Fits a pooled gene by itself, for a place to start from, its evidence and what its own counts determine.

    It is given the gene's status.
    """

    settings: HierSettings
    model: Model

    by_group = False

    def columns(self, block: Block) -> Columns:
        return {"identified": "text", "resolution": "whole", "log_evidence": "real", "excess_z": "real"}

    def arrays(self) -> dict[str, GeneArray]:
        return {STARTS: GeneArray(("gene", "rate", "draw"), (len(self.model.parameters), _STARTING_DRAWS))}

    def analyse(self, units: Sequence[Unit], status: str) -> Outcome:
        if status not in POOLED:
            return Outcome([{}])
        (unit,) = units
        rng = named_rng(self.settings.seed, unit.gene)
        if status == OK:
            likelihood = Likelihood(self.model, unit.cells)
            posterior = importance.sample(likelihood, DEFAULT_DRAWS, rng)
        else:
            likelihood, posterior = _fit_of_zeros(self.model, pickle.dumps(unit.cells), self.settings.seed)
        rates = identified(likelihood, posterior) if posterior.converged and status == OK else []
        excess_z = excess_variance_z(unit.cells)
        if unit.noise.cautions and excess_z > 0:  # That variance may be no bursting.
            excess_z = 0.0
        row = {"identified": ",".join(rates), "resolution": likelihood.resolution}
        row |= {"log_evidence": posterior.log_evidence, "excess_z": excess_z}
        return Outcome([row], {STARTS: posterior.resample(_STARTING_DRAWS, rng)})


@lru_cache(maxsize=1)
def _fit_of_zeros(model: Model, pickled_cells: bytes, seed: int) -> tuple[Likelihood, Posterior]:
    """The fit of a gene with no molecule. Most such genes have the very same cells, and so share one fit."""
    likelihood = Likelihood(model, pickle.loads(pickled_cells))
    return likelihood, importance.sample(likelihood, _FEWEST_DRAWS, named_rng(seed, ""))


class SampledGene(NamedTuple):
    """What is known of a gene once the chains have run. One that is not pooled has only its status."""

    status: str
    identified: str = ""
    """From its fit alone."""
    resolution: int = 0
    """Of the size nodes that the chains used."""
    x: NDArray[np.float32] | None = None
    """Its log rates, (rates, CHAINS, draws), with NaN where it was no member. None if it may be silent."""
    in_population: float = math.nan
    """The posterior probability that it is a member."""


@dataclass(frozen=True, kw_only=True)
class GeneSummary(GeneAnalysis[SampledGene]):
    """Turns the chains' draws of a gene into its row and its part of `posterior.nc`."""

    settings: HierSettings
    model: Model
    size_factor: str
    """Its name, for the table."""
    population_converged: bool
    """If the population's parameters have not converged, no gene counts as converged."""
    saved_positions: Ints
    """Which draws of each chain to save."""
    scored_draws: int
    """How many draws cross-validation may use."""

    def columns(self, block: Block) -> Columns:
        estimates = reported_estimates(self.model)
        columns: Columns = {"gene": "text", "group": "text", "model": "text", "cells": "whole", "missing": "real"}
        columns |= {"status": "text", **estimate_columns(*(quantity.name for quantity in estimates))}
        columns |= {"identified": "text", "fit_p": "real", "fit_gap": "real"}
        columns |= {"log_evidence": "real", "ess": "whole", "r_hat": "real"}
        columns |= {"elpd_loo": "real", "elpd_loo_se": "real", "p_loo": "real", "high_k": "whole"}
        columns |= {"copies": "whole", "size_factor": "text", "observed_mean": "real", "observed_fano": "real"}
        columns |= {"caution": "text", **NOISE_COLUMNS, "in_population": "real"}
        if block.half_lives is not None:
            columns |= hour_columns(estimates)
        if self.settings.capture is not None:
            columns |= capture_columns(estimates)
        return columns

    def arrays(self) -> dict[str, GeneArray]:
        draws = GeneArray.of_draws(CHAINS, len(self.saved_positions))
        return {f"posterior/{name}": draws for name in self.model.estimate_names}

    def analyse(self, units: Sequence[Unit], gene: SampledGene) -> Outcome:
        (unit,) = units
        model = self.model
        row: Row = unit_facts(unit) | {"group": "", "status": gene.status, "identified": gene.identified}
        row |= {"model": model.name, "copies": model.copies, "size_factor": self.size_factor}
        row["in_population"] = gene.in_population
        if gene.x is None:
            return Outcome([row])

        chains, resolution = self._with_draws_as_a_freak(unit, gene.x, gene.resolution)
        likelihood = Likelihood(model, unit.cells)
        likelihood.resolution = resolution if gene.in_population < MOSTLY else gene.resolution
        x = chains.reshape(len(chains), -1)
        draws = x.shape[1]
        row |= estimate_intervals(model, x, np.full(draws, 1 / draws), self.settings.ci)
        row |= {"ess": ess(chains).min(), "r_hat": r_hat(chains).max()}
        scores, node_error = self._scores(likelihood, x[:, named_rng(self.settings.seed, "").permutation(draws)])
        row |= scores
        row |= claims_that_stand(row, unit)
        if not (self.population_converged and row["r_hat"] < GENE_R_HAT and node_error < _MOST_NODE_ERROR):
            row["status"] = UNCONVERGED
        if unit.half_life is not None:
            row |= in_hours(row, model, unit.half_life)
        if self.settings.capture is not None:
            row |= in_real_molecules(row, model, self.settings.capture)

        by_chain = model.log_estimates(x).reshape(len(model.estimates), CHAINS, -1)
        saved = np.exp(by_chain[:, :, self.saved_positions].astype(np.float32))
        return Outcome([row], {f"posterior/{name}": own for name, own in zip(model.estimate_names, saved, strict=True)})

    def _with_draws_as_a_freak(self, unit: Unit, x: NDArray[np.float32], resolution: int) -> tuple[Floats, int]:
        """`x` with draws from the gene's fit alone wherever it was no member, and the resolution that those need."""
        chains = x.astype(np.float64)
        is_freak = np.isnan(chains[0])
        if not is_freak.any():
            return chains, resolution
        rng = named_rng(self.settings.seed, unit.gene)
        needed = int(is_freak.sum())
        alone = Likelihood(replace(self.model, backend="numba"), unit.cells)
        posterior = importance.sample(alone, max(needed, _FEWEST_DRAWS), rng)
        chains[:, is_freak] = rng.permutation(posterior.resample(needed, rng), axis=1)
        return chains, max(alone.resolution, resolution)

    def _scores(self, likelihood: Likelihood, shuffled: Floats) -> tuple[Row, float]:
        """Cross-validation and `check_fit` from shuffled draws; and the sd over them of the size nodes' error."""
        fitting_in_memory = _MOST_POINTWISE // len(likelihood.cells)
        x = shuffled[:, : max(min(self.scored_draws, fitting_in_memory), 100)]
        pointwise = likelihood.pointwise(x)
        checked = x[:, :ROUGH_DRAWS]
        node_error = np.std(likelihood.node_errors(checked))
        outliers = likelihood.outliers_found(checked)
        cells = replace(likelihood.cells, measurement=outliers.measurement)
        by_cell = loo(pointwise)
        scores = {
            "elpd_loo": by_cell.elpd.sum(),
            "elpd_loo_se": math.sqrt(len(by_cell.elpd) * by_cell.elpd.var()),
            "p_loo": by_cell.p_loo.sum(),
            "high_k": np.count_nonzero(by_cell.pareto_k > good_k(x.shape[1])),
            "outliers": None if likelihood.outliers is None else outliers.expected,
            **check_fit(self.model, cells, shuffled[:, :CHECK_DRAWS])._asdict(),
        }
        return scores, float(node_error)
