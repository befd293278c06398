"""`Posterior`: what every sampler returns."""

import math
from dataclasses import dataclass

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.weights import resampled


@dataclass(frozen=True)
class Posterior:
    """Weighted draws from a posterior. A sampler reports numerical trouble as `converged=False`, and never raises.

    The posterior mean of any function f of the parameters is `f(x) @ weights`.

    >>> posterior = Posterior(np.array([[0.0, 1.0]]), np.array([0.25, 0.75]), np.zeros(2), True, {"ess": 1.6})
    >>> posterior.x @ posterior.weights
    array([0.75])
    >>> np.sort(posterior.resample(4, np.random.default_rng(0)))
    array([[0., 1., 1., 1.]])
    """

    x: Floats
    """The draws, (parameters, draws), in the target's `x` coordinates: for a model, the logarithms of its rates."""
    weights: Floats
    """The draws' weights, (draws,). They sum to 1, unless every draw was impossible."""
    log_likelihood: Floats
    """The log probability of all the data at each draw, (draws,)."""
    converged: bool
    """Whether the sampler reached the effective sample size asked for, and passed its other checks."""
    diagnostics: dict[str, float]
    """A number for each column in the sampler's `DIAGNOSTICS`. `ess`, the effective sample size, is always one."""
    log_evidence: float = math.nan
    """The log marginal likelihood, log ∫ prior × likelihood. NaN from a sampler that does not estimate it."""
    log_evidence_se: float = math.nan
    """The Monte Carlo standard error of `log_evidence`."""
    chains: int = 0
    """How many Markov chains lie one after another in `x`, with equal lengths and weights. 0 for importance draws."""

    def resample(self, draws: int, rng: np.random.Generator) -> Floats:
        """Equally weighted draws in random order, (parameters, draws). A draw of large weight may appear often.

        Args:
            draws: How many to return.
            rng: Chooses the draws and their order.
        """
        return resampled(np.ascontiguousarray(self.x), self.weights, rng.random(draws))

    def saved(self, draws: int, rng: np.random.Generator) -> Floats:
        """Equally weighted draws for `posterior.nc`, (parameters, draws).

        Importance draws are resampled. Markov chains are thinned evenly and stay in order, so that their convergence
        can still be checked from the file.

        Args:
            draws: How many to return in all. It must be a multiple of the number of chains.
            rng: For resampling. Thinning does not use it.
        """
        if not self.chains:
            return self.resample(draws, rng)
        parameters = len(self.x)
        by_chain = self.x.reshape(parameters, self.chains, -1)
        last_step = by_chain.shape[2] - 1
        kept_steps = np.linspace(0, last_step, draws // self.chains).round().astype(int)
        return np.ascontiguousarray(by_chain[:, :, kept_steps]).reshape(parameters, draws)
