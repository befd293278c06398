"""An update of the population, for any log density that is a sum over blocks of genes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.inference.hierarchy.genes import Height
from burstfit.models.population import Population

_TURN = 2.9
"""In radians of a Gaussian's orbit. Going past the quarter turn that gives a fresh draw speeds up the whole chain."""
_MOST_STEPS, _LONGEST_STEP = 4, 2.7
_FARTHEST, _CLEARLY = 5.0, 1.5
_QUADRATIC = 0.1
"""The share of the gradient's changes that a constant curvature may leave unexplained."""


@dataclass
class Hamiltonian:
    """Its steps are exact for a Gaussian, which the target comes close to with many genes."""

    population: Population
    acceptance: float
    """The share of moves to accept. More takes shorter steps, which pays where the target is cheap."""
    root: Floats
    """The proposal's covariance is `root @ root.T`."""
    step: float = 1.0
    """The largest angle of one leapfrog step."""
    _gradients: list[Floats] = field(default_factory=list)
    _information: list[Floats] = field(default_factory=list)
    _secants: list[Floats] = field(default_factory=list)

    def update(
        self,
        theta: Floats,
        held: Sequence[Height],
        heights: Callable[[Floats], Sequence[Height]],
        rng: np.random.Generator,
        tuning: bool,
        climbing: bool,
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """`theta`, and which chains moved. While `climbing` towards the posterior, any gain in density is accepted."""
        value, gradient = self._total(theta, held)
        if tuning:
            self._gradients.append(gradient)
            self._information.append(information(held))
        momentum = rng.standard_normal(theta.shape)
        proposed, allowed, energy = theta, np.ones(len(theta), bool), np.sum(momentum**2, axis=1) / 2
        steps = 1 if climbing else min(math.ceil(_TURN / self.step - 0.5), _MOST_STEPS)
        angles = min(self.step, _TURN / steps) * (1 - 0.6 * rng.random((len(theta), 1)) ** 4)
        for _ in range(steps):
            momentum = momentum + np.tan(angles / 2) * gradient @ self.root
            moved, momentum = self._drift(proposed, momentum, np.sin(angles))
            allowed &= self.population.allows(moved) & (abs(moved - proposed).max(axis=1) < _FARTHEST)
            before, proposed = np.array([proposed, gradient]), np.where(allowed[:, None], moved, theta)
            new_value, gradient = self._total(proposed, heights(proposed))
            if tuning:
                self._secants.append((np.array([proposed, gradient]) - before)[:, allowed & np.isfinite(new_value)])
            momentum += np.tan(angles / 2) * gradient @ self.root
        slowing = energy - np.sum(momentum**2, axis=1) / 2
        gain = new_value - value + (np.maximum(slowing, 0) if climbing else slowing)
        gain = np.where(allowed & np.isfinite(gain), gain, -np.inf)
        if tuning:
            surplus = np.exp(np.minimum(gain, 0)).mean() - self.acceptance
            self.step = min(self.step * math.exp(surplus / math.sqrt(len(self._gradients) + 3)), _LONGEST_STEP)
        accepted = gain > np.log(rng.random(len(theta)))
        return np.where(accepted[:, None], proposed, theta), accepted

    def _drift(self, theta: Floats, momentum: Floats, times: Floats) -> tuple[Floats, Floats]:
        """Move in a straight line, but bounce where a standard deviation reaches zero."""
        walls, moved = self.root[self.population.sds], theta + times * momentum @ self.root.T
        for _ in range(_MOST_STEPS):
            depths = moved[:, self.population.sds]
            if not (depths < 0).any():
                break
            since = np.where(depths < 0, depths / (momentum @ walls.T), 0)
            wall, since = walls[since.argmax(axis=1)], since.max(axis=1, keepdims=True)
            push = -2 * (since > 0) * wall * (np.vecdot(momentum, wall) / np.vecdot(wall, wall))[:, None]
            moved, momentum = moved + since * push @ self.root.T, momentum + push
        return moved, momentum

    def adapt(self, settled: bool) -> None:
        """Set the covariance from the updates since the last call.

        The target's mean curvature is the variance of its gradient, once the chains have `settled`. Before that, and
        as a steadier guide, it is the sum over genes of their squared scores, which assumes that the model is true.
        Where the target is nearly quadratic, the gradient's changes along the moves give it far more precisely.
        """
        curvature, gradients = np.mean(self._information, axis=0), np.concatenate(self._gradients)
        if settled:
            trust = len(gradients) / (len(gradients) + 10 * len(curvature))
            curvature += trust * (np.cov(gradients.T) - curvature)
        self.root = covariance_root(self.population, curvature)
        moves, changes = np.concatenate(self._secants, axis=1)
        moves, changes = np.linalg.solve(self.root, moves.T).T, changes @ self.root
        if len(moves) > 4 * len(curvature) and np.isfinite(changes).all():
            slope = np.linalg.lstsq(moves, -changes)[0]
            values, vectors = np.linalg.eigh((slope + slope.T) / 2)
            if values.min() > 0.1 and np.sum((changes + moves @ slope) ** 2) < _QUADRATIC * np.sum(changes**2):
                self.root = self.root @ vectors / np.sqrt(values)
        self._gradients, self._information, self._secants = [], [], []

    def outreaches(self, other: "Hamiltonian") -> bool:
        """Whether there is a direction in which this goes clearly further."""
        return bool(np.linalg.norm(np.linalg.solve(other.root, self.root), 2) > _CLEARLY)

    def _total(self, theta: Floats, heights: Sequence[Height]) -> tuple[Floats, Floats]:
        value, gradient = self.population.log_prior(theta)
        for height in heights:
            value, gradient = value + height.value, gradient + height.scores.sum(axis=2)
        return value, gradient


def information(heights: Sequence[Height]) -> Floats:
    """The sum over genes of their scores' outer products, averaged over the chains."""
    return np.nan_to_num(np.mean(sum(height.scores @ height.scores.mT for height in heights), axis=0))


def covariance_root(population: Population, curvature: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(curvature + np.diag(population.prior_sds**-2))).T
