"""One gene's hypotheses as targets for the sampler (`burstfit.inference.target.Target`).

`FullModel` lets all three rates differ between the conditions, and each `NestedModel` allows one cause or none. Both
use the `x` that `hypotheses` describes. The sampler moves in `z`, which is built from the telegraph model's own
coordinates (log mean, log φ, log koff), where φ is the squared coefficient of variation beyond Poisson.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.hypotheses import (
    BURST_CHANGES,
    CAUSES,
    DIFFERENCE,
    FREQUENCY_CHANGE,
    KOFF_CHANGE,
    KOFF_CHANGE_SD,
    MIDPOINT,
    SIZE_CHANGE,
    TO_CONDITIONS,
    by_condition,
    log_koff_change_prior,
    log_rate_prior,
    log_wide_prior,
)
from burstfit.data.cells import Cells
from burstfit.likelihood.gene import Likelihood
from burstfit.models.moments import guess_from_moments

_MEAN_CHANGE = 3
"""The row of `z` that holds the log fold change of the mean."""
_DIFFERENCE_PRECISIONS = (0.3, 0.7, KOFF_CHANGE_SD**-2)
"""For the first guess only: a Gaussian stand-in for the priors on the differences in log mean, log φ and log koff."""
_JITTER = 1e-12
"""Added to a covariance's diagonal, so that it has an inverse even where draws coincide."""
_LARGEST_LOG_ODDS_ON = 50.0
"""A cap on log (kon / koff), against overflow far out in a proposal's tails."""


class FullModel:
    """The model in which kon, burst size and koff may all differ between the conditions.

    `z` (6, draws) is the midpoint, then the difference, of the two conditions' own `z`. The posterior gives the
    reported fold changes. With moment priors on the changes of frequency and size, it is also the hypothesis `both`.
    """

    def __init__(self, a: Likelihood, b: Likelihood) -> None:
        self.model = a.model
        self.likelihood_a = a
        self.likelihood_b = b

    def guess(self) -> tuple[Floats, Floats]:
        """Rough means (modes, 6) and covariances (modes, 6, 6) of the posterior of `z`.

        Where some cells may be outliers, there is one mode in which the rates explain them and one in which they don't.
        """
        a, b = self.likelihood_a, self.likelihood_b
        guesses = [self._guess_from(a.cells, b.cells)]
        if len(a.usual_cells) < len(a.cells) or len(b.usual_cells) < len(b.cells):
            guesses.append(self._guess_from(a.usual_cells, b.usual_cells))
        means, covariances = zip(*guesses, strict=True)
        return np.array(means), np.array(covariances)

    def _guess_from(self, a: Cells, b: Cells) -> tuple[Floats, Floats]:
        """A mean (6,) and covariance (6, 6) of `z`, from the moments of these cells' counts.

        It is the product of three Gaussians: a guess for each condition alone, and a prior on their difference.
        Precisions add, and so do precision-weighted means.
        """
        precision = np.zeros((6, 6))
        weighted_mean = np.zeros(6)
        for cells, to_condition in ((a, TO_CONDITIONS[:3]), (b, TO_CONDITIONS[3:])):
            own_mean, own_covariance = guess_from_moments(cells, self.model.prior, self.model.copies)
            weight = to_condition.T @ np.linalg.inv(own_covariance)
            precision += weight @ to_condition
            weighted_mean += weight @ own_mean
        precision[DIFFERENCE, DIFFERENCE] += np.diag(_DIFFERENCE_PRECISIONS)
        covariance = np.linalg.inv(precision)
        return covariance @ weighted_mean, covariance

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """`x` (6, draws) at draws of `z`, and the log prior density of each draw in `z`, Jacobian included."""
        z_a, z_b = by_condition(z)
        x_a, log_jacobian_a = self.model.constrain(z_a)
        x_b, log_jacobian_b = self.model.constrain(z_b)
        x = np.concatenate(((x_a + x_b) / 2, x_b - x_a))
        log_prior = log_rate_prior(self.model, x) + log_wide_prior(x[BURST_CHANGES])
        log_prior += log_koff_change_prior(x[KOFF_CHANGE])
        return x, log_prior + log_jacobian_a + log_jacobian_b

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood of both conditions' counts, (draws,). Given their rates, they are independent."""
        x_a, x_b = by_condition(x)
        return self.likelihood_a.log_likelihood(x_a) + self.likelihood_b.log_likelihood(x_b)

    def refine(self, x: Floats) -> bool:
        """Add size nodes to each condition's likelihood as the draws `x` need. Returns whether either gained any."""
        x_a, x_b = by_condition(x)
        refined_a = self.likelihood_a.refine(x_a)
        refined_b = self.likelihood_b.refine(x_b)
        return refined_a or refined_b


def log_fold_changes(x: Floats) -> Floats:
    """The natural logs of B over A for burst frequency, burst size and the mean, (3, draws), from `x` (6, draws)."""
    return np.array([x[FREQUENCY_CHANGE], x[SIZE_CHANGE], _unconstrain(x)[_MEAN_CHANGE]])


def moment_changes(x: Floats) -> Floats:
    """B - A of log mean and of log φ, (2, draws), from `x` (6, draws)."""
    return _unconstrain(x)[DIFFERENCE][:2]


def moment_jacobian(x: Floats) -> Floats:
    """∂(log mean, log φ) / ∂(log kon, log burst size, log koff) at the midpoint of each draw: (2, 3, draws)."""
    kon, _, koff = np.exp(x[MIDPOINT])
    on_fraction = kon / (kon + koff)
    relaxation_rate = 1 + kon + koff
    return np.array(
        [
            [1 - on_fraction, np.ones_like(kon), on_fraction],
            [-1 - kon / relaxation_rate, np.zeros_like(kon), 1 - koff / relaxation_rate],
        ]
    )


def _unconstrain(x: Floats) -> Floats:
    """The `z` of `FullModel` at `x`, both (6, draws). In each condition,

    mean = kon × burst size × koff / (kon + koff),    φ = koff / (kon (1 + kon + koff)).
    """
    by_rate = (TO_CONDITIONS @ x).reshape(2, 3, -1).transpose(1, 0, 2)  # (rates, conditions, draws)
    log_kon, log_size, log_koff = by_rate
    switching_rate = np.exp(log_kon) + np.exp(log_koff)
    log_mean = log_kon + log_size + log_koff - np.log(switching_rate)
    log_phi = log_koff - log_kon - np.log1p(switching_rate)
    z = np.array([log_mean, log_phi, log_koff])
    return np.concatenate((z.mean(axis=1), z[:, 1] - z[:, 0]))


@dataclass(frozen=True)
class GaussianApproximation:
    """The posterior of `FullModel` as a Gaussian in its `z`. It only shows where to start sampling nested models."""

    mean: Floats
    """(6,)."""
    precision: Floats
    """The inverse covariance, (6, 6)."""
    jacobian: Floats
    """∂(log mean, log φ, log koff) / ∂(log kon, log burst size, log koff) at the posterior's midpoint, (3, 3)."""

    @classmethod
    def from_draws(cls, x: Floats) -> Self:
        """The Gaussian with the mean and covariance, in `z`, of equally weighted posterior draws `x` (6, draws)."""
        z = _unconstrain(x)
        jacobian = np.vstack([moment_jacobian(x.mean(axis=1, keepdims=True))[..., 0], [0, 0, 1]])
        precision = np.linalg.inv(np.cov(z) + _JITTER * np.eye(6))
        return cls(z.mean(axis=1), precision, jacobian)

    def conditional_on(self, cause: str | None) -> tuple[Floats, Floats]:
        """The mean and covariance, in the `z` of `NestedModel`, given that only `cause` differs, or nothing if None.

        To first order a nested model is a subspace of the full one, z_full = M z. Within it, a Gaussian of mean m and
        precision P has the covariance C = (Mᵀ P M)⁻¹ and the mean C Mᵀ P m.
        """
        basis = np.eye(6, 3 if cause is None else 4)
        if cause is not None:
            direction = self.jacobian @ CAUSES[cause]
            basis[DIFFERENCE, _MEAN_CHANGE] = direction / direction[0]  # per unit of change in log mean
        covariance = np.linalg.inv(basis.T @ self.precision @ basis)
        return covariance @ basis.T @ self.precision @ self.mean, covariance


class NestedModel:
    """The model in which the conditions differ by one of `CAUSES`, or not at all if `cause` is None.

    The first three rows of `z` are the telegraph model's `z` at the midpoint. With a cause, a fourth is roughly the log
    fold change of the mean, which the data fix better than that of a rate.
    """

    def __init__(self, full: FullModel, approximation: GaussianApproximation, cause: str | None) -> None:
        self.full = full
        self.approximation = approximation
        self.cause = cause

    def guess(self) -> tuple[Floats, Floats]:
        """A rough mean and covariance of the posterior of `z`, from the full model's posterior."""
        return self.approximation.conditional_on(self.cause)

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """`x` (6, draws) at draws of `z`, and the log prior density of each draw in `z`, Jacobian included."""
        model = self.full.model
        x = np.zeros((6, z.shape[1]))
        x[MIDPOINT], log_jacobian = model.constrain(z[MIDPOINT])
        if self.cause is None:
            return x, model.prior.log_density(x[MIDPOINT]) + log_jacobian
        change = z[_MEAN_CHANGE:]
        if self.cause in ("kon", "koff"):
            # A switching rate moves the log mean only by the fraction of time spent OFF, 1 / (1 + kon / koff).
            log_kon, _, log_koff = x[MIDPOINT]
            stretch = 1 + np.exp(np.minimum(log_kon - log_koff, _LARGEST_LOG_ODDS_ON))
            change = change * stretch
            log_jacobian = log_jacobian + np.log(stretch)
        x[DIFFERENCE] = np.array(CAUSES[self.cause])[:, None] * change
        return x, log_rate_prior(model, x) + log_wide_prior(change) + log_jacobian

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood of both conditions' counts, (draws,), which is the full model's at the same `x`."""
        return self.full.log_likelihood(x)

    def refine(self, x: Floats) -> bool:
        """Never adds size nodes. They were settled on the full posterior, which covers every plausible hypothesis."""
        return False

    def log_fold_change(self, x: Floats) -> Floats:
        """The log fold change of frequency or of size, whichever the cause moves, (1, draws). The other is zero."""
        return (x[FREQUENCY_CHANGE] + x[SIZE_CHANGE])[None]
