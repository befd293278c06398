"""One gene's fold changes, and the evidence (marginal likelihood) for each hypothesis about it."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.hypotheses import (
    BURST_CHANGES,
    CAUSES,
    EFFECT_SCALES,
    HYPOTHESES,
    log_moment_prior_bayes_factors,
)
from burstfit.commands.diff.replicate_effects import Errors, Spread
from burstfit.commands.diff.replicate_evidence import allow_for_errors
from burstfit.commands.diff.replicate_values import ReplicateValues, summarise_replicates
from burstfit.commands.diff.targets import FullModel, GaussianApproximation, NestedModel, log_fold_changes
from burstfit.data.cells import Cells
from burstfit.inference import importance
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import systematic
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model

_NESTED_SHARE_OF_DRAWS = 0.2
"""A nested model gives only its evidence, which needs fewer effective draws than the ends of an interval do."""
_NEGLIGIBLE_LOG_BAYES_FACTOR = 20.0
"""A hypothesis this far behind the best cannot change a call, so its sampler need not have converged."""
_APPROXIMATION_DRAWS = 256
"""Enough for a rough covariance in six dimensions."""


class Comparison(NamedTuple):
    """What one gene's own counts say about the difference between the conditions."""

    fold_changes: Posterior
    """Its `x` (3, draws) holds log2 of B over A for burst frequency, burst size and the mean."""
    log_evidence: Floats
    """log p(counts | hypothesis, τ), (hypotheses, effect scales). Differences of these are log Bayes factors."""


class Side:
    """One gene in one condition. Nothing is worked out until it is needed, and then only once."""

    def __init__(self, model: Model, cells: Cells) -> None:
        self.model = model
        self.cells = cells

    @cached_property
    def _summarised(self) -> tuple[Cells, ReplicateValues | None]:
        if self.cells.replicates is None:
            return self.cells, None
        return summarise_replicates(self.cells, self.model.copies)

    @cached_property
    def likelihood(self) -> Likelihood:
        """Of the pooled cells, with any differences between the replicates' means taken into their exposures."""
        return Likelihood(self.model, self._summarised[0])

    @property
    def replicate_values(self) -> ReplicateValues | None:
        return self._summarised[1]

    @property
    def composition_variance(self) -> float:
        """The variance of the log mean that comes from which states the sampled cells happen to be in.

        The extrinsic factors f are scaled to average 1 in these very cells, so the likelihood takes that average as
        known. For size factors s, it has the variance Σ s² (f - 1)² / (Σ s)².
        """
        if self.cells.extrinsic is None:
            return 0.0
        deviations = self.cells.exposures - self.cells.sizes
        return float(deviations @ deviations / self.cells.sizes.sum() ** 2)


def is_sampled_b_first(a: Cells, b: Cells) -> bool:
    """Whether B comes before A in an arbitrary order that depends on the counts alone.

    Sampling in that order uses the same random numbers if the user swaps the conditions, so that only signs change.
    """
    return a.counts.tobytes() > b.counts.tobytes()


def compare_conditions(
    a: Side, b: Side, spread: Spread | None, draws: int, rng: np.random.Generator, same_cells: bool = False
) -> Comparison | None:
    """Estimate one gene's fold changes and each hypothesis's evidence, by importance sampling.

    Args:
        a: The gene in condition A, under the telegraph model with the prior on one condition's rates.
        b: The same in condition B.
        spread: How much replicates differ. None where the cells have none.
        draws: The effective sample size to reach for the difference between the pooled cells.
        rng: The only source of randomness.
        same_cells: Whether the conditions are two counts of the same cells.

    Returns:
        None if the sampler did not converge for the full model, or for a hypothesis that is not negligible.
    """
    b_first = is_sampled_b_first(a.cells, b.cells)
    first, second = (b, a) if b_first else (a, b)
    full = FullModel(first.likelihood, second.likelihood)
    posterior = importance.sample(full, draws, rng)
    if not posterior.converged:
        return None
    log_evidence: Floats | None
    errors = _errors(first, second, spread, same_cells)
    if errors is None:
        log_evidence = _log_evidence(full, posterior, math.ceil(draws * _NESTED_SHARE_OF_DRAWS), rng)
        changes = replace(posterior, x=log_fold_changes(posterior.x))
    else:
        changes, log_evidence = allow_for_errors(posterior, errors, rng)
    if log_evidence is None:
        return None
    sign = -1 if b_first else 1
    return Comparison(replace(changes, x=changes.x * (sign / math.log(2))), log_evidence)


def _errors(a: Side, b: Side, spread: Spread | None, same_cells: bool) -> Errors | None:
    """The error in the pooled difference B - A that the likelihood does not know of. None if there is none.

    The spread between replicates includes their differences in composition, and the same cells have none.
    """
    if spread is not None:
        assert a.replicate_values is not None and b.replicate_values is not None
        return spread.errors(a.replicate_values, b.replicate_values)
    variance = 0.0 if same_cells else a.composition_variance + b.composition_variance
    if not variance:
        return None
    return Errors(np.ones((2, 1)), means=np.zeros((2, 1)), variances=np.array([[variance], [0.0]]), correlation=0.0)


def _log_evidence(full: FullModel, posterior: Posterior, draws: int, rng: np.random.Generator) -> Floats | None:
    """The log evidence for each hypothesis at each effect scale τ, (hypotheses, effect scales).

    `both` reuses the full model's `posterior`, and each other hypothesis is sampled to `draws` effective draws. All are
    sampled under the wide prior, and then reweighted to each τ. `none` has no change, so its row is constant.

    Returns None if a hypothesis that is not negligible did not converge.
    """
    log_evidence = np.empty((len(HYPOTHESES), len(EFFECT_SCALES)))
    log_bayes_factors = log_moment_prior_bayes_factors(posterior.x[BURST_CHANGES], posterior.weights)
    log_evidence[HYPOTHESES.index("both")] = posterior.log_evidence + log_bayes_factors

    resampled = systematic(posterior.weights, _APPROXIMATION_DRAWS, 0.5)  # A fixed offset uses no random number.
    approximation = GaussianApproximation.from_draws(posterior.x.take(resampled, axis=1))
    best_unconverged = -math.inf
    for cause in (None, *CAUSES):
        nested = NestedModel(full, approximation, cause)
        sample = importance.sample(nested, draws, rng)
        row = HYPOTHESES.index(cause or "none")
        log_evidence[row] = sample.log_evidence
        if cause is not None:
            log_evidence[row] += log_moment_prior_bayes_factors(nested.log_fold_change(sample.x), sample.weights)
        if not sample.converged:
            best_unconverged = max(best_unconverged, sample.log_evidence)
    if best_unconverged > log_evidence.max() - _NEGLIGIBLE_LOG_BAYES_FACTOR:
        return None
    return log_evidence
