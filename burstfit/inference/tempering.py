"""Parallel tempering, in rounds that adapt the ladder between them (Syed et al. 2022).

Independent ladders of chains run from the prior (β = 0) to the posterior (β = 1). Nothing adapts within a round, and
only the last round is kept, which is made as long as it needs to be.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.inference.ladder import WALKERS, Ladder, Round
from burstfit.inference.pool import Target
from burstfit.inference.posterior import Posterior

DIAGNOSTICS = {"ess": "whole", "r_hat": "real", "swap_rate": "real", "temperatures": "whole"}
CHAINS = WALKERS
SECONDS_PER_DRAW = 2e-4
MAX_R_HAT = 1.01

_WARM_UP = (16, 16, 32, 64)
_LEAST_STEPS = 256
_BUDGET = 8
"""Steps in one round for each effective draw asked for, after which a gene is unconverged."""
_MOST_STEPS = 1 << 17
_LEAST_SWAP_RATE = 0.1
"""Below this a ladder is as good as broken in two, and its cold chains may agree on the wrong mode."""


def sample(target: Target, draws: int, rng: np.random.Generator) -> Posterior:
    """Go on until the effective sample size reaches `draws` with R-hat under 1.01, or the budget is spent.

    Within the budget, also until the log evidence is as precise as the mean of that many standard normal draws.
    """
    ladder, most = Ladder(target, rng), min(_BUDGET * max(draws, 1000), _MOST_STEPS)
    for steps in _WARM_UP:
        warm = ladder.run(steps)
        ladder.refine()
        ladder.adapt(warm)
    last = ladder.run(_LEAST_STEPS)
    while True:
        posterior, steps = _posterior(target, last, draws), len(last.cold)
        shortfall = max(posterior.log_evidence_se**2 * draws, draws / posterior.diagnostics["ess"])
        refined = ladder.refine()
        if not refined and (steps >= most or (posterior.converged and shortfall <= 1)):
            return posterior
        if refined or not _mixed(posterior.diagnostics):
            ladder.adapt(last)
            last = ladder.run(steps if refined else min(2 * steps, most))
        else:
            more = min(steps * min(max(1.1 * shortfall - 1, 0.25), 2), most - steps)
            last = last.followed_by(ladder.run(2 * math.ceil(more / 2)))


def stepping_stones(betas: Floats, log_likelihood: Floats) -> tuple[float, float]:
    """The log evidence and its standard error, from log-likelihoods (steps, temperatures, ladders).

    Neighbouring temperatures both step to a stone halfway between them, which halves the distance that either's
    weights must span. The ladders are independent, so their spread gives the error whatever the autocorrelation.
    """
    total, influence = 0.0, np.zeros(log_likelihood.shape[2])
    for lower, gap in enumerate(np.diff(betas)):
        for rung, sign in ((lower, 1), (lower + 1, -1)):
            exponents = sign * gap / 2 * log_likelihood[:, rung]
            means = np.exp(exponents - exponents.max()).mean(axis=0)
            total += sign * (exponents.max() + math.log(means.mean()))
            influence += sign * means / means.mean()
    return float(total), float(influence.std(ddof=1)) / math.sqrt(len(influence))


def _mixed(diagnostics: dict[str, float]) -> bool:
    return diagnostics["r_hat"] < MAX_R_HAT and diagnostics["swap_rate"] >= _LEAST_SWAP_RATE


def _posterior(target: Target, last: Round, draws: int) -> Posterior:
    x = target.constrain(last.cold.transpose(1, 2, 0).reshape(last.cold.shape[1], -1))[0]
    log_likelihood = last.log_likelihood[:, -1].T.ravel()
    watched = np.vstack([x, log_likelihood]).reshape(len(x) + 1, CHAINS, -1)
    size, worst, swaps = float(ess(watched).min()), float(r_hat(watched).max()), float(last.swap_rates.min())
    diagnostics = {"ess": size, "r_hat": worst, "swap_rate": swaps, "temperatures": len(last.betas)}
    converged = size >= draws and _mixed(diagnostics)
    weights = np.full(x.shape[1], 1 / x.shape[1])
    evidence = stepping_stones(last.betas, last.log_likelihood)
    return Posterior(x, weights, log_likelihood, converged, diagnostics, *evidence, CHAINS)
