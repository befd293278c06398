"""What every sampler returns."""

import math
from dataclasses import dataclass

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.weights import systematic


@dataclass(frozen=True)
class Posterior:
    """Weighted draws. Numerical trouble is `converged=False`, never an exception."""

    x: Floats
    """(parameters, draws), in the model's `x` coordinates."""
    weights: Floats
    """They sum to 1."""
    log_likelihood: Floats
    converged: bool
    diagnostics: dict[str, float]
    """`ess`, and the sampler's other `DIAGNOSTICS`."""
    log_evidence: float = math.nan
    log_evidence_se: float = math.nan
    chains: int = 0
    """Markov chains lie one after another, with equal weights. 0 means independent draws."""

    def resample(self, draws: int, rng: np.random.Generator) -> Floats:
        """Equally weighted draws in random order, (parameters, draws)."""
        return self.x.take(rng.permutation(systematic(self.weights, draws, rng.random())), axis=1)

    def saved(self, draws: int, rng: np.random.Generator) -> Floats:
        """Draws for `posterior.nc`. Chains are thinned evenly and stay in order, so `draws` must divide among them."""
        if not self.chains:
            return self.resample(draws, rng)
        chains = self.x.reshape(len(self.x), self.chains, -1)
        kept = np.linspace(0, chains.shape[2] - 1, draws // self.chains).round().astype(int)
        return np.ascontiguousarray(chains[:, :, kept]).reshape(len(self.x), draws)
