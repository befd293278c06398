"""What `hier` does with one block of genes, in whichever process gets it: before the chains run, and after."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.commands import saved
from burstfit.commands.fit.gene import HOUR_COLUMNS, in_hours
from burstfit.commands.summaries import OK, UNCONVERGED, intervals, observed_moments
from burstfit.data.cells import Block, Cells
from burstfit.inference import importance, named_rng
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.inference.diagnostics.identified import identified
from burstfit.inference.diagnostics.loo import good_k, loo
from burstfit.inference.diagnostics.predictive import CHECK_DRAWS, fit_p
from burstfit.inference.hierarchy import CHAINS
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.models.telegraph import Telegraph
from burstfit.options import DEFAULT_DRAWS
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.table import Kind, Table, estimate_columns

POOLED = (OK, "all_zero")
"""The statuses, from the counts alone, of the genes that make up the population."""
GENE_R_HAT = 1.05
STARTS = 48

_MOST_LEVEL_ERROR = 0.2
_MOST_POINTWISE = 1 << 24


class Share(NamedTuple):
    """A block's part of what is known so far. The last three have an entry for each gene that is pooled."""

    block: Block
    statuses: list[str]
    identified: list[str]
    resolutions: Ints
    x: NDArray[np.float32]
    """(genes, rates, CHAINS, draws)."""


@dataclass(frozen=True)
class Starter:
    """Fits each gene alone, for a place to start from and for what its own counts determine."""

    model: Model
    seed: int

    def __call__(self, given: tuple[Block, list[str]]) -> Batch:
        block, statuses = given
        rows, starts = [], []
        for unit in (unit for unit, status in enumerate(statuses) if status in POOLED):
            rng, likelihood = named_rng(self.seed, block.genes[unit]), Likelihood(self.model, block.unit(unit).cells)
            posterior = importance.sample(likelihood, DEFAULT_DRAWS, rng)
            rates = identified(likelihood, posterior) if posterior.converged and statuses[unit] == OK else []
            rows.append({"identified": ",".join(rates), "resolution": likelihood.resolution})
            starts.append(posterior.resample(STARTS, rng))
        draws = np.reshape(starts, (len(rows), len(self.model.parameters), STARTS))
        return Batch(Table.from_rows({"identified": "text", "resolution": "whole"}, rows), {"x": Variable((), draws)})


@dataclass(frozen=True)
class Summariser:
    """Turns the chains' draws of each gene into its row and its part of `posterior.nc`."""

    model: Model
    seed: int
    ci: float
    size_factor: str
    converged: bool
    """Whether the population has."""
    saved_draws: Ints
    """Which draws of each chain to save."""
    scored_draws: int
    save_counts: bool

    def __call__(self, share: Share) -> Batch:
        block, estimates = share.block, self.model.estimates
        rows = [self._plain_row(block, unit, status) for unit, status in enumerate(share.statuses)]
        draws = np.full((len(block), len(estimates), CHAINS, len(self.saved_draws)), np.nan, np.float32)
        for place, unit in enumerate(unit for unit, status in enumerate(share.statuses) if status in POOLED):
            row, likelihood = rows[unit], Likelihood(self.model, block.unit(unit).cells)
            likelihood.resolution, chains = share.resolutions[place], share.x[place].astype(np.float64)
            x = chains.reshape(len(chains), -1)
            logs = self.model.log_estimates(x)
            row |= intervals(estimates, logs, np.full(x.shape[1], 1 / x.shape[1]), self.ci)
            row |= {"identified": share.identified[place], "ess": ess(chains).min(), "r_hat": r_hat(chains).max()}
            scores, level_error = self._scores(likelihood, x[:, named_rng(self.seed, "").permutation(x.shape[1])])
            row |= scores
            if not (self.converged and row["r_hat"] < GENE_R_HAT and level_error < _MOST_LEVEL_ERROR):
                row["status"] = UNCONVERGED
            draws[unit] = logs.reshape(len(estimates), CHAINS, -1)[:, :, self.saved_draws]
        if block.half_lives is not None:
            rows = [row | in_hours(row, half_life) for row, half_life in zip(rows, block.half_lives, strict=True)]
        variables = saved.draw_variables(block, estimates, np.exp(draws).reshape(*draws.shape[:2], -1), CHAINS)
        variables |= saved.count_variables(block) if self.save_counts else {}
        return Batch(Table.from_rows(_columns(block.half_lives is not None), rows), variables, saved.labels(block))

    def _plain_row(self, block: Block, unit: int, status: str) -> dict[str, Any]:
        cells = block.unit(unit).cells
        row = {"gene": block.genes[unit], "model": self.model.name, "cells": len(cells.counts), "status": status}
        row |= {"missing": block.missing[unit], "copies": self.model.copies, "size_factor": self.size_factor}
        return row | observed_moments(cells)

    def _scores(self, likelihood: Likelihood, x: Floats) -> tuple[dict[str, Any], float]:
        """From shuffled draws. Also how much the error of the chains' size levels varies over them, as an sd."""
        cells: Cells = likelihood.cells
        x = x[:, : max(min(self.scored_draws, _MOST_POINTWISE // len(cells.counts)), 100)]
        pointwise = likelihood.pointwise(x)
        level_error = np.std(pointwise[:, :CHECK_DRAWS].sum(axis=0) - likelihood.log_likelihood(x[:, :CHECK_DRAWS]))
        each = loo(pointwise)
        scores: dict[str, Any] = {
            "elpd_loo": each.elpd.sum(),
            "elpd_loo_se": math.sqrt(len(each.elpd) * each.elpd.var()),
        }
        scores |= {"p_loo": each.p_loo.sum(), "high_k": np.count_nonzero(each.pareto_k > good_k(x.shape[1]))}
        return scores | {"fit_p": fit_p(self.model, cells, x[:, :CHECK_DRAWS])}, float(level_error)


def _columns(hours: bool) -> dict[str, Kind]:
    columns: dict[str, Kind] = {"gene": "text", "group": "text", "model": "text", "cells": "whole", "missing": "real"}
    columns |= {"status": "text", **estimate_columns(*Telegraph.estimates), "identified": "text", "fit_p": "real"}
    columns |= {"log_evidence": "real", "ess": "whole", "r_hat": "real"}
    columns |= {"elpd_loo": "real", "elpd_loo_se": "real", "p_loo": "real", "high_k": "whole"}
    columns |= {"copies": "whole", "size_factor": "text", "observed_mean": "real", "observed_fano": "real"}
    return columns | (HOUR_COLUMNS if hours else {})
