"""The prior on a gene's rates, learned from a sample of the genes by empirical Bayes.

Where counts are low, the prior decides how much of a gene's noise is bursting, and with that which cause a change
seems to have. The default one, made for deep data, then names the wrong cause.

Each sampled gene is fitted in each condition alone (`SeparateFits`), and a log-normal is fitted to those posteriors
(`fit_prior`). A "fit" below is one gene in one condition.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.evidence import Side, is_sampled_b_first
from burstfit.commands.diff.gene import reason_not_to_compare
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import GeneAnalysis, GeneArray, Outcome
from burstfit.data.cells import Unit
from burstfit.inference import importance, named_rng
from burstfit.models.base import Model
from burstfit.models.priors import LogNormal
from burstfit.runs.batch import Batch

_LOG_RATES = "baseline/rates"
_DRAWS = 128
"""For each fit. Few will do, since the prior averages over hundreds of fits."""
_SHAPE = (2, 3, _DRAWS)
"""Of one gene's draws: (conditions, rates, draws)."""
_EM_STEPS = 30
"""Fixed, since draws can be reweighted only so far. The caller draws afresh under the new prior to go further."""
_PSEUDO_FITS = 4.0
"""How many fits' worth of the default prior is mixed in, so that no spread can collapse to zero."""


@dataclass(frozen=True, kw_only=True)
class SeparateFits(GeneAnalysis[None]):
    """Draws a gene's log rates from its posterior in each condition alone. It makes no row."""

    settings: DiffSettings
    model: Model

    by_group = False

    def arrays(self) -> dict[str, GeneArray]:
        """The name and shape of the array of draws of log kon, log burst size and log koff."""
        return {_LOG_RATES: GeneArray(("gene", "side", "rate", "draw"), _SHAPE)}

    def analyse(self, units: Sequence[Unit], given: None) -> Outcome:
        """Fit a gene in A and B, in either order. Draws are NaN if it cannot be compared, or they did not converge.

        Where several conditions are compared with A, the gene's name picks one of them.
        """
        a = units[0].cells
        b = units[1 + zlib.crc32(units[0].gene.encode()) % (len(units) - 1)].cells
        if reason_not_to_compare(a, b, self.settings.min_cells, self.model.max_count) is not None:
            return Outcome([])
        rng = named_rng(self.settings.seed, units[0].gene)
        log_rates = np.full(_SHAPE, np.nan)
        in_sampling_order = (b, a) if is_sampled_b_first(a, b) else (a, b)
        for position, cells in enumerate(in_sampling_order):
            posterior = importance.sample(Side(self.model, cells).likelihood, _DRAWS, rng)
            if posterior.converged:
                log_rates[position] = posterior.resample(_DRAWS, rng)
        return Outcome([], {_LOG_RATES: log_rates})


def converged_draws(batches: Iterable[Batch]) -> Floats:
    """The log rates of every fit that converged, (fits, 3, draws), from the batches that `SeparateFits` returned."""
    by_gene = np.concatenate([batch.variables[_LOG_RATES].values for batch in batches])
    by_fit = by_gene.reshape(-1, 3, _DRAWS)
    return by_fit[~np.isnan(by_fit[:, 0, 0])]


def fit_prior(log_rates: Floats, drawn_under: LogNormal, default: LogNormal) -> LogNormal:
    """Move towards the prior that maximises the fits' joint evidence, by Monte Carlo expectation-maximisation.

    The E step turns each fit's draws into its posterior under the current prior, with weights proportional to
    prior(x) / drawn_under(x). The M step gives the prior the mean and covariance of all those posteriors together. Of
    the correlations, it keeps only that between frequency and size.

    Args:
        log_rates: Equally weighted posterior draws of log kon, log burst size and log koff, (fits, 3, draws).
        drawn_under: The prior under which they were drawn, and the first step's.
        default: The prior towards which the result is shrunk, by `_PSEUDO_FITS`.
    """
    fits = len(log_rates)
    x = np.ascontiguousarray(log_rates.transpose(1, 0, 2)).reshape(3, -1)  # (rates, fits × draws)
    log_density_as_drawn = drawn_under.log_density(x)
    default_mean = np.array(default.means)
    default_second_moment = default.covariance + np.outer(default_mean, default_mean)
    prior = drawn_under
    for _ in range(_EM_STEPS):
        log_weights = (prior.log_density(x) - log_density_as_drawn).reshape(fits, -1)
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)

        weighted_x = x * weights.ravel()
        mean = (weighted_x.sum(axis=1) + _PSEUDO_FITS * default_mean) / (fits + _PSEUDO_FITS)
        second_moment = (weighted_x @ x.T + _PSEUDO_FITS * default_second_moment) / (fits + _PSEUDO_FITS)
        prior = LogNormal.from_moments(default.names, mean, second_moment - np.outer(mean, mean))
    return prior
