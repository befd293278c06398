"""Adaptive multiple importance sampling (Cornuet et al. 2012).

Each round draws from a mixture fitted to all the weighted draws so far. Every draw is weighed against the average of
all the rounds' proposals, so none is wasted and the wide early ones guard the tails.
"""

import math
from typing import Protocol

import numpy as np

from burstfit.counts import Floats
from burstfit.samplers import proposal
from burstfit.samplers.posterior import Posterior
from burstfit.samplers.proposal import BLOCK, SHARE
from burstfit.samplers.weights import normalise, pareto_k, systematic

DIAGNOSTICS = {"ess": "whole", "pareto_k": "real"}
CHAINS = 1
SECONDS_PER_DRAW = 1.5e-6
MAX_PARETO_K = 0.7

_LEARNING_BLOCKS = 3
_BUDGET = 60
"""Likelihood evaluations for each effective draw asked for, after which a gene is unconverged."""
_MOST_ROUNDS = 60


class Target(Protocol):
    """What is sampled; `models.likelihood.Likelihood` explains each method.

    `guess` may give several centres and covariances, stacked, where the posterior may have several modes.
    """

    def guess(self) -> tuple[Floats, Floats]: ...
    def unfold(self, z: Floats) -> tuple[Floats, Floats]: ...
    def total(self, x: Floats) -> Floats: ...
    def refine(self, x: Floats) -> bool: ...


def sample(target: Target, draws: int, rng: np.random.Generator) -> Posterior:
    """Go on until the effective sample size reaches `draws` with Pareto k under 0.7, or the budget is spent."""
    pool = _Pool(target, rng)
    least = 10.0 * len(pool.z)
    while True:
        weights, ess, log_evidence = normalise(pool.log_weights, 0.0)
        spent = len(weights) >= _BUDGET * max(draws, 1000) or len(pool.rounds) >= _MOST_ROUNDS or ess == 0
        if ess >= draws or spent:
            if pool.refine(0.85 * len(weights)):
                continue
            k = pareto_k(weights)
            if k < MAX_PARETO_K or spent:
                break
        elif len(pool.rounds) & (len(pool.rounds) - 1) == 0 and pool.refine(least):  # in rounds 1, 2, 4, 8…
            continue
        # Until the posterior is found, flattened weights keep the next proposal from resting on a few draws.
        guide, guide_ess, _ = (weights, ess, 0) if ess >= least else normalise(pool.log_weights, least)
        mixture = proposal.fit(pool.z, guide, guide_ess, _components(guide_ess, len(pool.z), len(pool.rounds)), 3)
        pool.add(mixture, _blocks(ess, draws, len(weights)), rng)
    converged = ess >= draws and k < MAX_PARETO_K
    diagnostics = {"ess": ess, "pareto_k": k}
    return Posterior(pool.x, weights, pool.log_likelihood, converged, diagnostics, log_evidence, pool.error(weights))


def _components(ess: float, dimensions: int, rounds: int) -> int:
    """As many as the draws can fit, and more for a posterior that has resisted for many rounds."""
    return max(1, min(int(ess / (4 * dimensions**2)), dimensions + max(rounds - 3, 0), 12))


def _blocks(ess: float, draws: int, drawn: int) -> int:
    """About enough to finish, but few while little is known of the posterior."""
    wanted = (draws - ess) * 1.15 if ess < draws else drawn / 4
    return max(math.ceil(max(min(wanted, 4 * ess), drawn / 12) / BLOCK), _LEARNING_BLOCKS if ess < draws / 2 else 2)


class _Pool:
    """All draws so far, with their densities under the target and under the proposals."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        first = proposal.equal_mixture(*target.guess())
        blocks = _LEARNING_BLOCKS + len(first) - 1
        self.target = target
        self.rounds = [blocks]
        self.z = proposal.draw(first, blocks, rng)
        self.x, self._log_prior = target.unfold(self.z)
        self.log_likelihood = target.total(self.x)
        first[:, SHARE] *= blocks
        self._mixtures = first
        self._density = proposal.density(first, self.z)
        self._weigh()

    def add(self, mixture: Floats, blocks: int, rng: np.random.Generator) -> None:
        z = proposal.draw(mixture, blocks, rng)
        x, log_prior = self.target.unfold(z)
        mixture[:, SHARE] *= blocks
        self._mixtures = np.concatenate((self._mixtures, mixture))
        self._density += proposal.density(mixture, self.z)
        self._density = np.concatenate((self._density, proposal.density(self._mixtures, z)))
        self.z, self.x = np.concatenate((self.z, z), axis=1), np.concatenate((self.x, x), axis=1)
        self._log_prior = np.concatenate((self._log_prior, log_prior))
        self.log_likelihood = np.concatenate((self.log_likelihood, self.target.total(x)))
        self.rounds.append(blocks)
        self._weigh()

    def refine(self, spread: float) -> bool:
        """Let the target check its accuracy, on draws from a posterior flattened to `spread` effective draws."""
        weights = normalise(self.log_weights, spread)[0]
        if not self.target.refine(self.x.take(systematic(weights, 32, 0.5), axis=1)):
            return False
        self.log_likelihood = self.target.total(self.x)
        self._weigh()
        return True

    def error(self, weights: Floats) -> float:
        """The standard error of the log evidence, from the spread between the blocks of each round."""
        shares = iter(weights.reshape(-1, BLOCK).sum(axis=1).tolist())
        variance = 0.0
        for blocks in self.rounds:
            own = [next(shares) for _ in range(blocks)]
            mean = sum(own) / blocks
            variance += sum((share - mean) ** 2 for share in own) * blocks / (blocks - 1)
        return math.sqrt(variance)

    def _weigh(self) -> None:
        self.log_weights = self._log_prior + self.log_likelihood - np.log(self._density / sum(self.rounds))
