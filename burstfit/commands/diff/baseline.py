"""The prior on a gene's rates, learned from a sample of the genes.

Where counts are low, the prior decides how much of a gene's noise is bursting, and with that which cause a change
seems to have. The default one, made for deep data, then names the wrong cause.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.gene import is_reversed, pair_status
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import GeneAnalysis, GeneArray, Outcome
from burstfit.data.cells import Unit
from burstfit.inference import importance, named_rng
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.models.priors import LogNormal
from burstfit.runs.batch import Batch

RATES = "baseline/rates"
_DRAWS = 128
_STEPS = 30
_PSEUDO_SIDES = 4.0
"""How many sides' worth of the default prior is mixed in, so that no spread can collapse."""


@dataclass(frozen=True, kw_only=True)
class SeparateFits(GeneAnalysis[None]):
    """Draws each side's own log rates, for a gene that can be compared. A side that does not converge has NaN."""

    settings: DiffSettings
    model: Model

    by_group = False

    def arrays(self) -> dict[str, GeneArray]:
        return {RATES: GeneArray(("gene", "side", "rate", "draw"), (2, 3, _DRAWS))}

    def analyse(self, units: Sequence[Unit], given: None) -> Outcome:
        a, b = (unit.cells for unit in units)
        if pair_status(a, b, self.settings.min_cells, self.model.max_count) is not None:
            return Outcome([])
        rng = named_rng(self.settings.seed, units[0].gene)
        rates = np.full((2, 3, _DRAWS), np.nan)
        for side, cells in enumerate((b, a) if is_reversed(a, b) else (a, b)):
            posterior = importance.sample(Likelihood(self.model, cells), _DRAWS, rng)
            if posterior.converged:
                rates[side] = posterior.resample(_DRAWS, rng)
        return Outcome([], {RATES: rates})


def converged_draws(batches: Iterable[Batch]) -> Floats:
    """From the results of `SeparateFits`, the draws of every side that has them, (sides, 3, draws)."""
    rates = np.concatenate([batch.variables[RATES].values for batch in batches]).reshape(-1, 3, _DRAWS)
    return rates[~np.isnan(rates[:, 0, 0])]


def fit_population(rates: Floats, drawn_under: LogNormal, default: LogNormal) -> LogNormal:
    """Move towards the prior that gives the sides most evidence, by expectation-maximisation on reweighted draws."""
    sides, x = len(rates), np.ascontiguousarray(rates.transpose(1, 0, 2)).reshape(3, -1)
    log_drawn, prior, anchor = drawn_under.log_density(x), drawn_under, np.array(default.means)
    for _ in range(_STEPS):
        log_weights = (prior.log_density(x) - log_drawn).reshape(sides, -1)
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        weighted = x * (weights / weights.sum(axis=1, keepdims=True)).ravel()
        mean = (weighted.sum(axis=1) + _PSEUDO_SIDES * anchor) / (sides + _PSEUDO_SIDES)
        squares = weighted @ x.T + _PSEUDO_SIDES * (default.covariance + np.outer(anchor, anchor))
        covariance = squares / (sides + _PSEUDO_SIDES) - np.outer(mean, mean)
        sds = np.sqrt(covariance.diagonal()).tolist()
        prior = LogNormal(default.names, tuple(mean.tolist()), tuple(sds), float(covariance[0, 1] / (sds[0] * sds[1])))
    return prior
