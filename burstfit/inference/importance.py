"""Adaptive multiple importance sampling (Cornuet et al. 2012).

Each round draws from a mixture fitted to all the weighted draws so far. Every draw is weighed against the average of
all the rounds' proposals, so none is wasted and the wide early ones guard the tails.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import proposal
from burstfit.inference.pool import Pool, Target
from burstfit.inference.posterior import Posterior
from burstfit.inference.proposal import BLOCK
from burstfit.inference.weights import normalise, pareto_k
from burstfit.simd.lanes import WIDTH

DIAGNOSTICS = {"ess": "whole", "pareto_k": "real"}
CHAINS = 1
SECONDS_PER_DRAW = 1.5e-6
MAX_PARETO_K = 0.7

_LEARNING_BLOCKS = 3
_LEAST_ESS = 10.0
_BUDGET = 60
"""Likelihood evaluations for each effective draw asked for, after which a gene is unconverged."""
_MOST_ROUNDS = 60


def sample(target: Target, draws: int, rng: np.random.Generator) -> Posterior:
    """Go on until the effective sample size reaches `draws` with Pareto k under 0.7, or the budget is spent."""
    first = proposal.equal_mixture(*target.guess())
    pool = Pool(target, first.shape[2])
    pool.add(first, _LEARNING_BLOCKS + (len(first) - 1) * 2 // 3, rng)
    while True:
        weights, ess, log_evidence = normalise(pool.log_weights, 0.0)
        spent = len(weights) >= _BUDGET * max(draws, 1000) or len(pool.rounds) >= _MOST_ROUNDS or ess == 0
        if ess < draws and not spent:
            if len(pool.rounds) % 4 == 1 and pool.refine(16):
                weights, ess, _ = normalise(pool.log_weights, 0.0)
            pool.add(_follow_posterior(pool, weights, ess), _blocks(ess, draws, len(weights)), rng)
        elif not pool.refine(32):
            k = pareto_k(weights)
            if k < MAX_PARETO_K or spent:
                break
            pool.add(_cover_tail(pool, weights), max(len(weights) // (10 * BLOCK), 2), rng)
    converged = ess >= draws and k < MAX_PARETO_K
    diagnostics = {"ess": ess, "pareto_k": k}
    return Posterior(pool.x, weights, pool.log_likelihood, converged, diagnostics, log_evidence, pool.error(weights))


def _follow_posterior(pool: Pool, weights: Floats, ess: float) -> Floats:
    dimensions = pool.dimensions
    if ess < _LEAST_ESS * dimensions:
        # Until the posterior is found, flattened weights keep the next proposal from resting on a few draws.
        weights, ess, _ = normalise(pool.log_weights, _LEAST_ESS * dimensions)
    # As many components as the draws can fit, and more for a posterior that has resisted for many rounds.
    components = max(1, min(int(ess / (4 * dimensions**2)), dimensions + max(len(pool.rounds) - 3, 0), 12))
    mixture = proposal.fit(pool.z, weights, ess, components, 3)
    # The best fit misses a thin arm of the posterior too often; a little wider costs 5% more draws.
    mixture[:, :dimensions] *= 1 + 0.45 / max(dimensions, 3)
    return mixture


def _cover_tail(pool: Pool, weights: Floats) -> Floats:
    """A proposal for where the largest weights are. Fitting the whole posterior again would not thin their tail."""
    tail = WIDTH * math.ceil(3 * math.sqrt(len(weights)) / WIDTH)
    largest = np.argsort(weights, kind="stable")[-tail:]
    excess, ess, _ = normalise(np.log(weights[largest] - weights[largest[0]] + 1e-300), tail / 8)
    mixture = proposal.fit(pool.z.take(largest, axis=1), excess, 10 * ess, min(1 + tail // 32, 8), 5)
    mixture[:, : pool.dimensions] *= 1.5
    return mixture


def _blocks(ess: float, draws: int, drawn: int) -> int:
    """About enough to finish, but few while little is known of the posterior."""
    wanted = max(min((draws - ess) * 1.2, 4 * ess), drawn / 12)
    return max(math.ceil(wanted / BLOCK), _LEARNING_BLOCKS if ess < draws / 2 else 2)
