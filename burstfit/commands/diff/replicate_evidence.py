"""From the difference between two conditions' pooled cells to that between the conditions themselves.

The pooled cells differ in the two moments by δ = the conditions' own difference + an error from the replicates'
effects, whose distribution `replicate_effects` gives. So a hypothesis has a prior on δ that is its own prior convolved
with the error's. That is wide enough for the full model's draws to be reweighted to it, and no nested model is sampled.

Without replicates, the same serves for the error from the cells' composition (`evidence.Side`).

The hypotheses are judged by the two moments alone. Given those, koff may differ under each, as in the full model.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.hypotheses import (
    BURST_CHANGES,
    CAUSES,
    EFFECT_SCALES,
    HYPOTHESES,
    LOG_FLOOR,
    log_moment_prior_bayes_factors,
    log_wide_prior,
)
from burstfit.commands.diff.replicate_effects import Errors
from burstfit.commands.diff.targets import moment_changes, moment_jacobian
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import systematic

_LEAST_ERROR = 0.2
"""In posterior standard deviations of δ. Under a narrower error, too few draws would carry a hypothesis's evidence."""
_TEMPERING = 0.6
"""The power of their probabilities with which grid points are drawn for the evidence, where rare, large σ matter."""
_LEAST_WEIGHT = 1e-100


class _Draws(NamedTuple):
    """The full model's draws. Each array ends in the dimension of draws."""

    changes: Floats
    """The log fold changes of frequency and size, (2, draws)."""
    moments: Floats
    """δ, (moments, draws)."""
    jacobian: Floats
    """∂ moments / ∂(log kon, log burst size, log koff) at the midpoint, (moments, 3, draws)."""
    log_weights: Floats
    """The log of the draw's weight over the wide prior's density of `changes`."""


def allow_for_errors(posterior: Posterior, errors: Errors, rng: np.random.Generator) -> tuple[Posterior, Floats]:
    """The conditions' fold changes and each hypothesis's evidence, given the pooled cells' posterior.

    Args:
        posterior: Of `FullModel`.
        errors: What the replicates' effects, or the cells' composition, add to the pooled difference.
        rng: For drawing those errors.

    Returns:
        Draws of the natural log fold changes of frequency, size and the mean, (3, draws), with their weights; and the
        log evidence, (hypotheses, effect scales).
    """
    kept = posterior.weights > _LEAST_WEIGHT
    x = posterior.x[:, kept]
    log_weights = np.log(posterior.weights[kept]) - log_wide_prior(x[BURST_CHANGES])
    draws = _Draws(x[BURST_CHANGES], moment_changes(x), moment_jacobian(x), log_weights)

    log_changes = _without_errors(draws, errors, rng)
    weights = np.exp(log_weights + log_wide_prior(log_changes[:2]))
    log_bayes_factors = np.empty((len(HYPOTHESES), len(EFFECT_SCALES)))
    log_bayes_factors[HYPOTHESES.index("both")] = log_moment_prior_bayes_factors(log_changes[:2], weights)
    for name, values in _nested_log_bayes_factors(draws, errors, posterior.weights[kept], rng).items():
        log_bayes_factors[HYPOTHESES.index(name)] = values

    weights /= weights.sum()
    fold_changes = replace(
        posterior,
        x=log_changes,
        weights=weights,
        log_likelihood=posterior.log_likelihood[kept],
        diagnostics=posterior.diagnostics | {"ess": 1 / (weights @ weights)},
    )
    return fold_changes, posterior.log_evidence + log_bayes_factors


def _grid_points(errors: Errors, draws: int, power: float, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """A grid point of each moment for each draw, chosen in proportion to its probability raised to `power`.

    Returns the points' means and variances, each (moments, draws), and the log weights (draws,) that undo the power.
    """
    chances = errors.probabilities**power
    chances /= chances.sum(axis=1, keepdims=True)
    points = np.array([rng.permutation(systematic(own, draws, rng.random())) for own in chances])
    chosen = (np.arange(len(chances))[:, None], points)
    log_weights = np.log(errors.probabilities[chosen] / chances[chosen]).sum(axis=0)
    return errors.means[chosen], errors.variances[chosen], log_weights


def _without_errors(draws: _Draws, errors: Errors, rng: np.random.Generator) -> Floats:
    """The log fold changes of frequency, size and the mean, (3, draws), each draw less an error of its own."""
    means, variances, _ = _grid_points(errors, draws.changes.shape[1], 1.0, rng)
    normals = rng.standard_normal(means.shape)
    normals[1] = errors.correlation * normals[0] + math.sqrt(1 - errors.correlation**2) * normals[1]
    of_mean, of_phi = means + np.sqrt(variances) * normals
    # At one koff, only the frequency moves φ, and the size makes up the rest of the mean.
    of_frequency = of_phi / draws.jacobian[1, 0]
    of_size = of_mean - draws.jacobian[0, 0] * of_frequency
    return np.array([draws.changes[0] - of_frequency, draws.changes[1] - of_size, draws.moments[0] - of_mean])


def _nested_log_bayes_factors(
    draws: _Draws, errors: Errors, weights: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """The log Bayes factors against the full model, (effect scales,), of `none` and of each of `CAUSES`.

    Each is the posterior mean of the hypothesis's prior density of δ over the full model's. Under `none` that density
    is the error's, N(δ; V). A cause moves δ along u by a log fold change d, of which δ gives the estimate
    d̂ = s² uᵀ V⁻¹ δ, with the variance s² = 1 / uᵀ V⁻¹ u. Integrating over the moment prior of scale τ gives

        N(δ; V) exp(d̂² / 2s²) × s / t × exp(-d̂² / 2t²) × (d̂² τ² / t² + s²) / t²,        t² = τ² + s².

    `weights` are the draws' posterior weights.
    """
    means, variances, log_point_weights = _grid_points(errors, len(weights), _TEMPERING, rng)
    covariance = errors.correlation * np.sqrt(variances[0] * variances[1])
    deviations = draws.moments - (draws.moments @ weights)[:, None]
    variances = np.maximum(variances, (_LEAST_ERROR**2 * (np.square(deviations) @ weights))[:, None])
    determinant = variances[0] * variances[1] - covariance**2

    def solved(vector: Floats) -> Floats:
        """V⁻¹ times each draw's vector, (moments, draws)."""
        return (variances[::-1] * vector - covariance * vector[::-1]) / determinant

    difference = draws.moments - means
    weighted_difference = solved(difference)
    log_jacobian = np.log(-draws.jacobian[1, 0])  # from the changes of frequency and size to δ
    log_terms = draws.log_weights + log_point_weights + log_jacobian - 0.5 * np.log(4 * math.pi**2 * determinant)
    log_terms -= 0.5 * (difference * weighted_difference).sum(axis=0)
    log_bayes_factors = {"none": np.full(len(EFFECT_SCALES), _log_sum(log_terms, 1.0))}

    prior_variances = EFFECT_SCALES[:, None] ** 2
    for name, cause in CAUSES.items():
        direction = np.array(cause) @ draws.jacobian
        variance = 1 / (direction * solved(direction)).sum(axis=0)
        squared_estimate = np.square(variance * (direction * weighted_difference).sum(axis=0))
        precisions = 1 / (prior_variances + variance)  # 1 / t², (scales, draws)
        factors = np.sqrt(variance * precisions) * (squared_estimate * prior_variances * precisions + variance)
        exponents = log_terms + 0.5 * squared_estimate * (1 / variance - precisions)
        log_bayes_factors[name] = _log_sum(exponents, factors * precisions)
    return log_bayes_factors


def _log_sum(exponents: Floats, factors: Floats | float) -> Floats:
    """log Σ factor × exp(exponent), over the last axis."""
    largest = exponents.max(axis=-1)
    return largest + np.log((factors * np.exp(np.maximum(exponents - largest[..., None], LOG_FLOOR))).sum(axis=-1))
