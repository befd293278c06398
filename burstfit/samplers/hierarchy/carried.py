"""The update of the population that carries the genes with it, each at a fixed place `u` of a chart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from burstfit.counts import Floats
from burstfit.models.population import Population
from burstfit.samplers.hierarchy.genes import Height

_WANTED_ACCEPTANCE = 0.7
_LONGEST_STEP = 1.6
"""1 is a Newton step, and a fresh draw for a Gaussian. Beyond, the move overshoots, which speeds up the whole chain."""


@dataclass
class Carried:
    """A Langevin move that is exact for a Gaussian, which the target comes close to with many genes."""

    population: Population
    root: Floats
    """The proposal's covariance is `root @ root.T`."""
    step: float = 1.0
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
        noise, spread = rng.standard_normal(theta.shape), math.sqrt(self.step * (2 - self.step))
        move = self.step * gradient @ self.root + spread * noise
        proposed = theta + move @ self.root.T
        allowed = self.population.allows(proposed) & (abs(proposed - theta).max(axis=1) < 5)
        proposed = np.where(allowed[:, None], proposed, theta)
        new_value, new_gradient = self._total(proposed, carry(proposed))
        back = (move + self.step * new_gradient @ self.root) / spread
        correction = np.sum(noise**2 - back**2, axis=1) / 2
        gain = new_value - value + (np.maximum(correction, 0) if climbing else correction)
        gain = np.where(allowed & np.isfinite(gain), gain, -np.inf)
        if tuning:
            surplus = np.exp(np.minimum(gain, 0)).mean() - _WANTED_ACCEPTANCE
            self.step = min(self.step * math.exp(surplus * 1.5 / math.sqrt(len(self._gradients) + 3)), _LONGEST_STEP)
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
        self.forget()

    def forget(self) -> None:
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
