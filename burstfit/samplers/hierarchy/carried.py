"""The update of the population that carries the genes with it, each at a fixed place `u` of a chart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from burstfit.counts import Floats
from burstfit.models.population import Population
from burstfit.samplers.hierarchy.genes import Height

_WANTED_ACCEPTANCE = 0.75
_TURN = 2.1
"""In radians of a Gaussian's orbit. Going past the quarter turn that gives a fresh draw speeds up the whole chain."""
_MOST_STEPS = 4


@dataclass
class Carried:
    """A Hamiltonian move whose steps are exact for a Gaussian, which the target comes close to with many genes."""

    population: Population
    root: Floats
    """The proposal's covariance is `root @ root.T`."""
    step: float = 1.0
    """The angle of one leapfrog step."""
    _gradients: list[Floats] = field(default_factory=list)
    _information: list[Floats] = field(default_factory=list)

    def update(
        self,
        theta: Floats,
        held: Sequence[Height],
        carry: Callable[[Floats], Sequence[Height]],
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
        angles = self.step * rng.uniform(0.7, 1.0, (len(theta), 1))
        for _ in range(1 if climbing else min(round(_TURN / self.step), _MOST_STEPS)):
            momentum = momentum + np.tan(angles / 2) * gradient @ self.root
            move = np.sin(angles) * momentum @ self.root.T
            allowed &= self.population.allows(proposed + move) & (abs(move).max(axis=1) < 5)
            proposed = np.where(allowed[:, None], proposed + move, theta)
            new_value, gradient = self._total(proposed, carry(proposed))
            momentum += np.tan(angles / 2) * gradient @ self.root
        slowing = energy - np.sum(momentum**2, axis=1) / 2
        gain = new_value - value + (np.maximum(slowing, 0) if climbing else slowing)
        gain = np.where(allowed & np.isfinite(gain), gain, -np.inf)
        if tuning:
            surplus = np.exp(np.minimum(gain, 0)).mean() - _WANTED_ACCEPTANCE
            self.step = min(self.step * math.exp(surplus / math.sqrt(len(self._gradients) + 3)), _TURN)
        accepted = gain > np.log(rng.random(len(theta)))
        return np.where(accepted[:, None], proposed, theta), accepted

    def adapt(self, settled: bool) -> None:
        """Set the covariance from the updates since the last call.

        The target's mean curvature is the variance of its gradient, once the chains have `settled`. Before that, and
        as a steadier guide, it is the sum over genes of their squared scores, which assumes that the model is true.
        """
        curvature, gradients = np.mean(self._information, axis=0), np.concatenate(self._gradients)
        if settled:
            trust = len(gradients) / (len(gradients) + 10 * len(curvature))
            curvature += trust * (np.cov(gradients.T) - curvature)
        self.root = covariance_root(self.population, curvature)
        self._gradients, self._information = [], []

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
