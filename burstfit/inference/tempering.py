"""Parallel tempering, in rounds between which the temperatures and the moves adapt (Syed et al. 2022).

A chain at the inverse temperature β samples prior × likelihood^β. A ladder of chains runs from the prior (β = 0),
where a chain moves freely, to the posterior (β = 1), and neighbours swap states. So a state can leave one mode, wander
while it is hot, and cool into another. This is far slower than importance sampling, but finds modes that no guess did.

This module decides how long to run, and judges the result. The chains themselves are in `ladder`.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.diagnostics.convergence import MAX_R_HAT, ess, r_hat
from burstfit.inference.ladder import LADDERS, Ladders, Round
from burstfit.inference.posterior import Posterior
from burstfit.inference.target import Target

if TYPE_CHECKING:
    from burstfit.runs.table import Kind

DIAGNOSTICS: "dict[str, Kind]" = {"ess": "whole", "r_hat": "real", "swap_rate": "real", "temperatures": "whole"}
CHAINS = LADDERS
SECONDS_PER_DRAW = 2e-4

_WARM_UP_STEPS = (16, 16, 32, 64)
"""The lengths of the first rounds, which serve only to adapt."""
_LEAST_STEPS = 256
_STEPS_PER_DRAW = 8
"""The budget: steps in one round for each effective draw asked for, after which a gene is unconverged."""
_BUDGET_FLOOR = 1000
"""The budget counts at least this many draws as asked for: mixing is no quicker when few are wanted."""
_MOST_STEPS = 1 << 17
"""Bounds the memory of a round, which keeps every step's log-likelihood at every temperature."""
_LEAST_SWAP_RATE = 0.1
"""Below this a ladder is as good as broken in two, and its cold chains may agree on the wrong mode."""


def sample(target: Target, draws: int, rng: np.random.Generator) -> Posterior:
    """Sample a posterior by parallel tempering.

    Nothing adapts within a round, and only the last round is kept. A round that has not mixed is replaced by a longer
    one; one that has mixed is extended. The result has converged if R-hat is under 1.01, all neighbouring temperatures
    swap, and the effective sample size is reached. Within the budget, sampling also goes on until the standard error
    of the log evidence is at most 1 / √draws.

    Args:
        target: The prior and the likelihood. `Target` has a complete example.
        draws: The effective sample size to reach, over all chains.
        rng: The only source of randomness.
    """
    most_steps = min(_STEPS_PER_DRAW * max(draws, _BUDGET_FLOOR), _MOST_STEPS)
    ladders = Ladders(target, rng)
    for steps in _WARM_UP_STEPS:
        warm_up = ladders.run(steps)
        ladders.refine()
        ladders.adapt(warm_up)

    latest = ladders.run(_LEAST_STEPS)
    while True:
        posterior = _posterior(target, latest, draws)
        # How many times as long the round must be, for the log evidence and for the effective sample size.
        shortfall = max(posterior.log_evidence_se**2 * draws, draws / posterior.diagnostics["ess"])
        if ladders.refine():  # The round sampled a likelihood that was not accurate enough.
            ladders.adapt(latest)
            latest = ladders.run(latest.steps)
        elif latest.steps >= most_steps or (posterior.converged and shortfall <= 1):
            return posterior
        elif not _has_mixed(posterior.diagnostics):
            ladders.adapt(latest)
            latest = ladders.run(min(2 * latest.steps, most_steps))
        else:
            latest = latest.followed_by(ladders.run(_further_steps(latest.steps, shortfall, most_steps)))


def _further_steps(steps: int, shortfall: float, most_steps: int) -> int:
    """An even number of steps to add to a round of `steps` steps, which should be `shortfall` times as long."""
    growth = 1.1 * shortfall - 1  # With a tenth to spare.
    growth = min(max(growth, 0.25), 2)  # The shortfall is a noisy estimate, so neither creep nor leap.
    further = min(steps * growth, most_steps - steps)
    return 2 * math.ceil(further / 2)


def stepping_stones(betas: Floats, log_likelihood: Floats) -> tuple[float, float]:
    """The log evidence and its standard error, by stepping-stone sampling (Xie et al. 2011).

    Let Z(β) = ∫ prior × L^β, so that Z(0) = 1 and Z(1) is the evidence. For neighbours a < b and h = (b - a) / 2,

        Z(b) / Z(a) = (mean of L^h at a) / (mean of L^-h at b).

    Both step to a stone halfway between them, which halves the distance that either's weights must span. The error is
    by the delta method, from the spread between the independent ladders, so it holds whatever the autocorrelation.

    Args:
        betas: The inverse temperatures, ascending from 0 to 1.
        log_likelihood: log L of each state, (steps, temperatures, ladders).

    >>> stepping_stones(np.array([0.0, 0.5, 1.0]), np.full((10, 3, 4), -2.0))
    (-2.0, 0.0)
    """
    ladders = log_likelihood.shape[2]
    log_evidence = 0.0
    influence = np.zeros(ladders)  # To first order, each ladder's own estimate, less a constant.
    for hotter, gap in enumerate(np.diff(betas)):
        for temperature, sign in ((hotter, 1), (hotter + 1, -1)):
            log_weights = sign * gap / 2 * log_likelihood[:, temperature]
            largest = log_weights.max()
            ladder_means = np.exp(log_weights - largest).mean(axis=0)
            mean = ladder_means.mean()
            log_evidence += sign * (largest + math.log(mean))
            influence += sign * ladder_means / mean
    return float(log_evidence), float(influence.std(ddof=1)) / math.sqrt(ladders)


def _has_mixed(diagnostics: dict[str, float]) -> bool:
    """Whether the cold chains agree with each other, and every pair of neighbouring temperatures swaps."""
    return diagnostics["r_hat"] < MAX_R_HAT and diagnostics["swap_rate"] >= _LEAST_SWAP_RATE


def _posterior(target: Target, latest: Round, draws: int) -> Posterior:
    """A round's chains at β = 1 as a result, which has converged if they have mixed and `draws` are effective.

    Each diagnostic is the worst: over the parameters and the log-likelihood, or over the pairs of temperatures.
    """
    dimensions = latest.cold_z.shape[1]
    z = latest.cold_z.transpose(1, 2, 0).reshape(dimensions, -1)  # One chain after another.
    x, _ = target.constrain(z)
    log_likelihood = latest.log_likelihood[:, -1].T.ravel()
    monitored = np.vstack([x, log_likelihood]).reshape(len(x) + 1, CHAINS, -1)
    diagnostics = {
        "ess": float(ess(monitored).min()),
        "r_hat": float(r_hat(monitored).max()),
        "swap_rate": float(latest.swap_rates.min()),
        "temperatures": len(latest.betas),
    }
    log_evidence, log_evidence_se = stepping_stones(latest.betas, latest.log_likelihood)
    return Posterior(
        x=x,
        weights=np.full(x.shape[1], 1 / x.shape[1]),
        log_likelihood=log_likelihood,
        converged=diagnostics["ess"] >= draws and _has_mixed(diagnostics),
        diagnostics=diagnostics,
        log_evidence=log_evidence,
        log_evidence_se=log_evidence_se,
        chains=CHAINS,
    )
