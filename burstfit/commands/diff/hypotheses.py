"""One gene on two sides, A and B: what may differ between them, and the priors on that.

Draws `x` have six rows: the logs of kon, burst size and koff at the midpoint of the sides, then B's less A's.
Either side is as likely to be the one at baseline, and every prior on a difference is even, so neither is special.
"""

import math
from dataclasses import dataclass

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.likelihood.outliers import OutlierMixture
from burstfit.models.base import Model
from burstfit.models.moments import guess_from_moments

CAUSES = {"kon": (1.0, 0.0, 0.0), "all_rates": (1.0, 0.0, 1.0), "ksyn": (0.0, 1.0, 0.0), "koff": (0.0, 1.0, -1.0)}
"""The differences that one unit of each single cause makes: two of frequency, then two of size.

`all_rates` is also what a change of half-life does. Without it, a gene that is mostly ON could double only by size.
"""
HYPOTHESES = ("none", *CAUSES, "both")
SCALES = np.array([0.35, 0.5, 0.7, 1.0, 2.0, 5.0])
"""The values of τ in a change's prior, d² N(d; 0, τ) / τ², which keeps changes apart from no change."""

_FREEDOM = 4
_KOFF_SD = 0.7
_SIDES = np.block([[np.eye(3), -np.eye(3) / 2], [np.eye(3), np.eye(3) / 2]])
"""From midpoint and difference to A and B. Its determinant is 1."""


def _log_wide_prior(changes: Floats) -> Floats:
    """A spherical Student-t of scale 1 on log fold changes, (changes, draws). Draws are made under it."""
    power = (_FREEDOM + len(changes)) / 2
    constant = math.lgamma(power) - math.lgamma(_FREEDOM / 2) - len(changes) / 2 * math.log(_FREEDOM * math.pi)
    return constant - power * np.log1p(np.einsum("ij,ij->j", changes, changes) / _FREEDOM)


def _log_baseline(model: Model, x: Floats) -> Floats:
    """The model's prior on one side or the other. On the midpoint, it would spread a large change over both causes."""
    own = _SIDES @ x
    return np.logaddexp(model.prior.log_density(own[:3]), model.prior.log_density(own[3:])) - math.log(2)


def log_scale_factors(changes: Floats, weights: Floats) -> Floats:
    """What the log evidence gains when each of `SCALES` replaces the wide prior, from weighted draws of the changes."""
    squares = np.square(changes)
    common = weights * squares.prod(axis=0) * np.exp(-_log_wide_prior(changes))
    falls = np.exp(np.maximum(np.outer(-0.5 / SCALES**2, squares.sum(axis=0)), -300.0))
    return np.log(falls @ common + 1e-300) - len(changes) * np.log(SCALES**3 * math.sqrt(2 * math.pi))


class Free:
    """All three rates may differ. `z` is the midpoint and the difference of the sides' own `z`.

    Its posterior gives the fold changes, and with the priors of `SCALES` on two of them it is the hypothesis `both`.
    """

    def __init__(self, model: Model, a: Cells, b: Cells) -> None:
        self.model, self.sides = model, (OutlierMixture(model, a), OutlierMixture(model, b))

    def guess(self) -> tuple[Floats, Floats]:
        """With cells that may be strays, there is a mode with them and one without."""
        guesses = [self._guess([side.cells for side in self.sides])]
        if any(side.has_suspects for side in self.sides):
            guesses.append(self._guess([side.bulk.cells for side in self.sides]))
        return np.array([centre for centre, _ in guesses]), np.array([covariance for _, covariance in guesses])

    def _guess(self, sides: list[Cells]) -> tuple[Floats, Floats]:
        precision, pull = np.zeros((6, 6)), np.zeros(6)
        for cells, rows in zip(sides, (_SIDES[:3], _SIDES[3:]), strict=True):
            centre, covariance = guess_from_moments(cells, self.model.prior, self.model.copies)
            own = rows.T @ np.linalg.inv(covariance)
            precision += own @ rows
            pull += own @ centre
        precision[3:, 3:] += np.diag([0.3, 0.7, _KOFF_SD**-2])
        covariance = np.linalg.inv(precision)
        return covariance @ pull, covariance

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        own = _SIDES @ z
        (a, a_jacobian), (b, b_jacobian) = self.model.constrain(own[:3]), self.model.constrain(own[3:])
        x = np.concatenate(((a + b) / 2, b - a))
        log_koff_prior = -0.5 * np.square(x[5] / _KOFF_SD) - math.log(_KOFF_SD * math.sqrt(2 * math.pi))
        log_prior = _log_baseline(self.model, x) + _log_wide_prior(x[3:5]) + log_koff_prior
        return x, log_prior + a_jacobian + b_jacobian

    def log_likelihood(self, x: Floats) -> Floats:
        own = _SIDES @ x
        return self.sides[0].log_likelihood(own[:3]) + self.sides[1].log_likelihood(own[3:])

    def refine(self, x: Floats) -> bool:
        own = _SIDES @ x
        return self.sides[0].bulk.refine(own[:3]) | self.sides[1].bulk.refine(own[3:])

    def log_folds(self, x: Floats) -> Floats:
        """The logs of B over A for frequency, size and mean, (3, draws)."""
        return np.array([x[3], x[4], _straightened(x)[3]])


def _straightened(x: Floats) -> Floats:
    """The reverse of `Free.constrain`."""
    log_kon, log_size, log_koff = (_SIDES @ x).reshape(2, 3, -1).transpose(1, 0, 2)
    switching = np.exp(log_kon) + np.exp(log_koff)
    log_mean, log_phi = log_kon + log_size + log_koff - np.log(switching), log_koff - log_kon - np.log1p(switching)
    own = np.array([log_mean, log_phi, log_koff])
    return np.concatenate((own.mean(axis=1), own[:, 1] - own[:, 0]))


@dataclass(frozen=True)
class Outline:
    """The free posterior as a Gaussian in its `z`, whose slices show where each narrower hypothesis lies."""

    centre: Floats
    precision: Floats
    slopes: Floats
    """Of one side's `z` against its log rates."""

    @classmethod
    def of(cls, x: Floats) -> "Outline":
        """From equally weighted draws."""
        z = _straightened(x)
        kon, _, koff = np.exp(x[:3].mean(axis=1)).tolist()
        on, relaxing = kon / (kon + koff), 1 + kon + koff
        slopes = np.array([[1 - on, 1, on], [-1 - kon / relaxing, 0, 1 - koff / relaxing], [0, 0, 1]])
        return cls(z.mean(axis=1), np.linalg.inv(np.cov(z) + 1e-12 * np.eye(6)), slopes)

    def slice(self, cause: str | None) -> tuple[Floats, Floats]:
        """A mean and covariance in the `z` of `Restricted`."""
        basis = np.eye(6, 3 if cause is None else 4)
        if cause is not None:
            direction = self.slopes @ CAUSES[cause]
            basis[3:, 3] = direction / direction[0]
        covariance = np.linalg.inv(basis.T @ self.precision @ basis)
        return covariance @ basis.T @ self.precision @ self.centre, covariance


class Restricted:
    """The sides differ by one of `CAUSES`, or not at all.

    `z` is the midpoint's own, then roughly the change of log mean, which the data fix better than the change of a rate.
    """

    def __init__(self, free: Free, outline: Outline, cause: str | None) -> None:
        self.model, self.log_likelihood, self.outline, self.cause = free.model, free.log_likelihood, outline, cause

    def guess(self) -> tuple[Floats, Floats]:
        return self.outline.slice(self.cause)

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        x = np.zeros((6, z.shape[1]))
        x[:3], log_jacobian = self.model.constrain(z[:3])
        if self.cause is None:
            return x, self.model.prior.log_density(x[:3]) + log_jacobian
        change = z[3:]
        if self.cause in ("kon", "koff"):
            # Switching moves the mean only by the share of time spent OFF.
            stretch = 1 + np.exp(np.minimum(x[0] - x[2], 50.0))
            change, log_jacobian = change * stretch, log_jacobian + np.log(stretch)
        x[3:] = np.array(CAUSES[self.cause])[:, None] * change
        return x, _log_baseline(self.model, x) + _log_wide_prior(change) + log_jacobian

    def refine(self, x: Floats) -> bool:
        """The size levels were settled on the free posterior, which covers every hypothesis that stands a chance."""
        return False

    def changes(self, x: Floats) -> Floats:
        """Of frequency or of size, whichever the cause moves, (1, draws)."""
        return x[3:4] + x[4:5]
