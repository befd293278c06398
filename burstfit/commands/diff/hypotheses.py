"""What may differ in one gene between conditions A and B, and the priors on that.

Throughout `diff`, draws `x` have shape (6, draws) and hold natural logs:

    rows 0 to 2, the midpoint:    (A + B) / 2 of log kon, log burst size and log koff
    rows 3 to 5, the difference:  B - A of the same, which are log fold changes

Every prior here is unchanged by swapping A and B, so neither condition is special.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.models.base import Model

MIDPOINT = slice(0, 3)
DIFFERENCE = slice(3, 6)
FREQUENCY_CHANGE = 3
SIZE_CHANGE = 4
KOFF_CHANGE = 5
BURST_CHANGES = slice(FREQUENCY_CHANGE, SIZE_CHANGE + 1)
"""The rows of the two changes that `diff` tests."""

TO_CONDITIONS = np.block([[np.eye(3), -np.eye(3) / 2], [np.eye(3), np.eye(3) / 2]])
"""Maps (midpoint, difference) to (A, B). Its determinant is 1, so densities need no Jacobian for it."""

CAUSES = {
    "kon": (1.0, 0.0, 0.0),
    "all_rates": (1.0, 0.0, 1.0),
    "ksyn": (0.0, 1.0, 0.0),
    "koff": (0.0, 1.0, -1.0),
}
"""For each single cause, the difference in (log kon, log burst size, log koff) per unit of its log fold change.

The first two change burst frequency, and the others burst size, which is ksyn / koff. `all_rates` is also what a change
of half-life does. Without it, a gene that is mostly ON could double its mean only through burst size.
"""
HYPOTHESES = ("none", *CAUSES, "both")
EFFECT_SCALES = np.array([0.35, 0.5, 0.7, 1.0, 2.0, 5.0])
"""The values of τ in the moment prior on a log fold change d (Johnson and Rossell 2010):

    p(d | τ) = d² N(d; 0, τ²) / τ².

It vanishes at d = 0, which keeps a change apart from no change. Its modes are at ±√2 τ, so these values run from
changes of 1.6-fold to a gene that is switched off. How common each is, `calls.learn_mixture` learns from the genes.
"""
KOFF_CHANGE_SD = 0.7
"""Of the normal prior on the log fold change of koff where every rate may differ: about twofold."""

LOG_FLOOR = -300.0
"""Exponents are raised to this, so that a negligible term stays a positive number with a finite logarithm."""
_WIDE_DEGREES_OF_FREEDOM = 4
"""Few, so that the wide prior's tails reach as far as the largest of `EFFECT_SCALES`."""


def by_condition(draws: Floats) -> tuple[Floats, Floats]:
    """A's and B's own coordinates, each (3, draws), from their midpoint and difference, (6, draws)."""
    stacked = TO_CONDITIONS @ draws
    return stacked[:3], stacked[3:]


def log_rate_prior(model: Model, x: Floats) -> Floats:
    """The log prior density of a changed gene's overall rates, (draws,): log[(p(A) + p(B)) / 2].

    p is the model's prior on one condition's log rates. So one condition, either with equal odds, is an ordinary gene,
    and the other has moved away from it. With p on the midpoint, a large change would be spread over both causes.
    """
    a, b = by_condition(x)
    return np.logaddexp(model.prior.log_density(a), model.prior.log_density(b)) - math.log(2)


def log_koff_change_prior(change: Floats) -> Floats:
    """The log density of N(0, `KOFF_CHANGE_SD`²) at log fold changes of koff, (draws,)."""
    return -0.5 * np.square(change / KOFF_CHANGE_SD) - math.log(KOFF_CHANGE_SD * math.sqrt(2 * math.pi))


def log_wide_prior(changes: Floats) -> Floats:
    """The log density, (draws,), of the prior under which log fold changes (k, draws) are sampled and reported.

    It is a spherical Student-t of scale 1 with df degrees of freedom, which unlike the moment prior allows d = 0:

        p(d) = Γ((df + k) / 2) / (Γ(df / 2) (df π)^(k / 2)) (1 + |d|² / df)^(-(df + k) / 2).
    """
    df = _WIDE_DEGREES_OF_FREEDOM
    k = len(changes)
    power = (df + k) / 2
    log_normaliser = math.lgamma(power) - math.lgamma(df / 2) - k / 2 * math.log(df * math.pi)
    squared_lengths = np.einsum("ij,ij->j", changes, changes)
    return log_normaliser - power * np.log1p(squared_lengths / df)


def log_moment_prior_bayes_factors(changes: Floats, weights: Floats) -> Floats:
    """The log Bayes factor of the moment prior against the wide prior, for each τ in `EFFECT_SCALES`, (scales,).

    Two models that differ only in their priors have a ratio of evidences that is a posterior mean under either:

        evidence(τ) / evidence(wide) = E[ Π_i p(d_i | τ) / p_wide(d) ].

    So one sample under the wide prior serves every τ.

    Args:
        changes: Posterior draws of the log fold changes d under the wide prior, (changes, draws).
        weights: The draws' weights, (draws,), which sum to 1.
    """
    squares = np.square(changes)
    factors_without_scale = weights * squares.prod(axis=0) * np.exp(-log_wide_prior(changes))
    exponents = np.outer(-0.5 / EFFECT_SCALES**2, squares.sum(axis=0))
    gaussians = np.exp(np.maximum(exponents, LOG_FLOOR))
    log_means = np.log(gaussians @ factors_without_scale + 1e-300)  # The 1e-300 avoids log 0.
    log_normalisers = np.log(EFFECT_SCALES**3 * math.sqrt(2 * math.pi))
    return log_means - len(changes) * log_normalisers
