"""Importance sampling for posteriors with several modes: learn a proposal, then keep only fresh draws from it.

A proposal is too dense at the draws that it was fitted to. With the hundreds of parameters that such a posterior needs,
reusing those draws would lower the log evidence by many times its standard error.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import proposal
from burstfit.inference.importance import MAX_PARETO_K
from burstfit.inference.pool import Pool, Target
from burstfit.inference.posterior import Posterior
from burstfit.inference.proposal import BLOCK, CENTRE, SHARE
from burstfit.inference.weights import normalise, pareto_k, systematic

_FIRST_BLOCKS = 16
_LEARNED = 1500
"""The effective draws to learn from before the first attempt; each failed one doubles them."""
_ATTEMPTS = 5
_ROUNDS = 10
"""The most for learning before each attempt."""
_GUARDS = ((1.0, 0.55), (1.5, 0.35), (3.0, 0.1))
"""Widths and shares of the fitted proposal's copies. The wide ones find what it has missed."""
_PATIENCE = 8


def sample(target: Target, draws: int, rng: np.random.Generator) -> Posterior:
    """As `importance.sample`."""
    first = _guarded(proposal.equal_mixture(*target.guess()))
    learning = Pool(target, first.shape[2])
    learning.add(first, _FIRST_BLOCKS, rng)
    for attempt in range(_ATTEMPTS):
        mixture = _learn(learning, _LEARNED << attempt, rng)
        posterior = _draw_from(target, mixture, draws, draws * _PATIENCE * (attempt + 1), rng)
        if posterior.converged:
            break
    return posterior


def _learn(pool: Pool, wanted: float, rng: np.random.Generator) -> Floats:
    for turn in range(_ROUNDS + 1):
        pool.refine(32)
        weights, ess, _ = normalise(pool.log_weights, 20.0 * pool.dimensions)
        # A few draws for each effective one say as much as all of them, and are quicker to fit.
        size = BLOCK * math.ceil(min(2 * ess + 1, 8000) / BLOCK)
        z = pool.z.take(systematic(weights, size, rng.random()), axis=1)
        components = max(1, min(int(ess / (2 * pool.dimensions**2)), 16))
        mixture = _guarded(proposal.fit(z, np.full(size, 1 / size), ess, components, 3))
        if ess >= wanted or turn == _ROUNDS:
            break
        pool.add(mixture, max(_FIRST_BLOCKS, math.ceil(1.5 * wanted / BLOCK)), rng)
    return mixture


def _guarded(mixture: Floats) -> Floats:
    copies = np.stack([mixture] * len(_GUARDS))
    for copy, (width, share) in zip(copies, _GUARDS, strict=True):
        copy[:, :CENTRE] *= width
        copy[:, SHARE] *= share
    return np.concatenate(copies)


def _draw_from(target: Target, mixture: Floats, draws: int, budget: int, rng: np.random.Generator) -> Posterior:
    """Give up as soon as it is plain that `budget` likelihood evaluations will not do."""
    pool, needed = Pool(target, mixture.shape[2]), 2.0 * max(draws, 1000)
    while True:
        pool.add(mixture, max(math.ceil(needed / BLOCK) - sum(pool.rounds), _FIRST_BLOCKS), rng)
        pool.refine(32)
        weights, ess, log_evidence = normalise(pool.log_weights, 0.0)
        k = pareto_k(weights)
        converged = ess >= draws and k < MAX_PARETO_K
        needed = len(weights) * (1.1 * draws / max(ess, 1) if ess < draws else 1.5)
        if converged or needed > max(budget, 1000 * _PATIENCE):
            diagnostics = {"ess": ess, "pareto_k": k}
            error = pool.error(weights)
            return Posterior(pool.x, weights, pool.log_likelihood, converged, diagnostics, log_evidence, error)
