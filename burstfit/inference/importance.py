"""Adaptive importance sampling, the default sampler.

Draws z come from a proposal q, a mixture of Student-t distributions, and each gets the weight

    w = prior(z) × likelihood(z) / q(z).

Weighted averages estimate posterior expectations, and the mean of w estimates the evidence. Sampling goes in rounds,
between which q is fitted to the weighted draws so far. There are two schedules of rounds:

- `sample` keeps the draws of every round, which is quickest where a simple proposal fits the posterior.
- `sample_multimodal` first learns a rich proposal, and keeps only the draws made after that.

Both collect their draws in a `Pool`, and `_judged` holds both to one rule.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.pareto import MAX_PARETO_K, pareto_k
from burstfit.inference.pool import Pool, empty_pool
from burstfit.inference.posterior import Posterior
from burstfit.inference.proposal import BLOCK, SHARE, equal_mixture, widen
from burstfit.inference.proposal_fit import fit_mixture
from burstfit.inference.target import Target
from burstfit.inference.weights import UNTEMPERED, heaviest, normalise, systematic
from burstfit.messages import Advance, progress
from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import WIDTH
from burstfit.simd.shared import shared

if TYPE_CHECKING:
    from burstfit.runs.table import Kind

DIAGNOSTICS: "dict[str, Kind]" = {"ess": "whole", "pareto_k": "real"}
CHAINS = 1
SECONDS_PER_DRAW = 1e-6

_BUDGET_FLOOR = 1000
"""Budgets count at least this many draws as asked for: finding a posterior is no cheaper when few are wanted."""
_ACCURACY_DRAWS = 32
"""At how many draws the target checks the accuracy of its likelihood."""


class Sample(NamedTuple):
    """What a schedule ends with. It becomes a `Posterior`, which explains the fields."""

    x: Floats
    weights: Floats
    log_likelihood: Floats
    converged: bool
    ess: float
    pareto_k: float
    log_evidence: float
    log_evidence_se: float

    def as_posterior(self) -> Posterior:
        diagnostics = {"ess": self.ess, "pareto_k": self.pareto_k}
        evidence = self.log_evidence, self.log_evidence_se
        return Posterior(self.x, self.weights, self.log_likelihood, self.converged, diagnostics, *evidence)


@shared
def _judged(pool: Pool, weights: Floats, ess: float, log_evidence: float, draws: int) -> Sample:
    """The pool's draws as a result. `weights`, `ess` and `log_evidence` are what `normalise` gives for them.

    They have converged if their effective sample size is at least `draws`, and the tail of their weights is thin
    enough for that size to be believed: Pareto k under 0.7.
    """
    k = pareto_k(weights)
    converged = ess >= draws and k < MAX_PARETO_K
    return Sample(pool.x, weights, pool.log_likelihood, converged, ess, k, log_evidence, pool.log_evidence_se(weights))


# The schedule that keeps every round.

_EVALUATIONS_PER_DRAW = 60
"""The budget: likelihood evaluations for each effective draw asked for, after which a gene is unconverged."""
_MOST_ROUNDS = 60
_LEARNING_BLOCKS = 3
"""The fewest blocks in a round while the posterior is still being learned."""
_LEAST_BLOCKS = 2
"""The fewest in any round. The error of the evidence comes from the spread between a round's blocks."""
_CLOSE_ESS_PER_DRAW = 0.6
"""Once this share of the draws is effective, the next round is trusted to finish."""
_EARLY_CHECK_INTERVAL = 4
"""Rounds between quick checks of the likelihood's accuracy. The sooner it is refined, the fewer draws are redone."""
_EARLY_CHECK_DRAWS = 16
_LEAST_ESS_PER_DIMENSION = 10.0
"""No proposal is fitted to fewer effective draws, or it would collapse onto them."""
_FITTING_STEPS = 3
_TAIL_FITTING_STEPS = 5
_MOST_COMPONENTS = 12
_MOST_TAIL_COMPONENTS = 8
_TAIL_DRAWS_PER_COMPONENT = 32
_TAIL_WIDENING = 1.5
"""The largest weights mark only the near edge of a region that has been missed."""


def sample(target: Target, draws: int, rng: np.random.Generator) -> Posterior:
    """Sample a posterior by adaptive multiple importance sampling (Cornuet et al. 2012).

    Every draw is weighed against the average of all the rounds' proposals, so none is wasted, and the wide early
    proposals guard the tails. Rounds follow the posterior until the effective sample size is reached, and then aim at
    the largest weights until Pareto k is under 0.7. If the budget runs out first, the result is unconverged.

    Args:
        target: The prior and the likelihood. `Target` has a complete example.
        draws: The effective sample size to reach. The result holds more draws than this, with weights.
        rng: The only source of randomness.
    """
    return run_rounds(target, draws, rng).as_posterior()


@shared
def run_rounds(target: Target, draws: int, rng: np.random.Generator) -> Sample:
    """`sample`, with a result that a kernel can take."""
    centres, covariances = target.guess()
    first_proposal = equal_mixture(centres, covariances)
    guesses, _, dimensions = first_proposal.shape
    pool = empty_pool(target, dimensions)
    pool.add(first_proposal, _LEARNING_BLOCKS + (guesses - 1) * 2 // 3, rng)  # Two more blocks per three more guesses.
    budget = _EVALUATIONS_PER_DRAW * max(draws, _BUDGET_FLOOR)
    while True:
        weights, ess, log_evidence = normalise(pool.log_weights, UNTEMPERED)
        rounds = len(pool.blocks_by_round)
        give_up = len(weights) >= budget or rounds >= _MOST_ROUNDS or ess == 0
        if ess < draws and not give_up:
            if rounds % _EARLY_CHECK_INTERVAL == 1 and pool.refine(_EARLY_CHECK_DRAWS):
                weights, ess, _ = normalise(pool.log_weights, UNTEMPERED)
            pool.add(_posterior_proposal(pool, weights, ess), _next_blocks(ess, draws, len(weights)), rng)
            continue
        if pool.refine(_ACCURACY_DRAWS):
            continue  # The weights have changed.
        result = _judged(pool, weights, ess, log_evidence, draws)
        if result.converged or give_up:
            return result
        a_tenth_more = len(weights) // (10 * BLOCK)
        pool.add(_tail_proposal(pool.z, weights), max(a_tenth_more, _LEAST_BLOCKS), rng)


@shared
def _posterior_proposal(pool: Pool, weights: Floats, ess: float) -> Floats:
    """A mixture fitted to the pool's draws, whose normalised `weights` have the effective sample size `ess`."""
    dimensions = pool.dimensions
    least_ess = _LEAST_ESS_PER_DIMENSION * dimensions
    if ess < least_ess:
        weights, ess, _ = normalise(pool.log_weights, least_ess)
    # A component has of the order of d² parameters, and needs a few effective draws for each.
    affordable = int(ess / (4 * dimensions**2))
    # One for each dimension serves most posteriors. One that takes over three rounds gains another with each round.
    useful = dimensions + max(len(pool.blocks_by_round) - 3, 0)
    components = max(1, min(affordable, useful, _MOST_COMPONENTS))
    mixture = fit_mixture(pool.z, weights, ess, components, _FITTING_STEPS)
    # The best fit misses a thin arm of the posterior too often. Up to 15% more width costs 5% more draws.
    widen(mixture, 1 + 0.45 / max(dimensions, 3))
    return mixture


@kernel
def _tail_proposal(z: Floats, weights: Floats) -> Floats:
    """A mixture fitted to the draws `z` with the largest `weights`, which lie where the proposals so far are too thin.

    Fitting the whole posterior again would not lower Pareto k, since those draws are a small part of its mass.
    """
    # The 3 √n draws from which Pareto k is estimated, rounded up to whole SIMD vectors.
    tail = WIDTH * math.ceil(3 * math.sqrt(len(weights)) / WIDTH)
    threshold = heaviest(weights, tail)[-1]
    tail_z = np.zeros((len(z), tail))
    log_excesses = np.full(tail, -math.inf)
    place = 0
    for draw in range(len(weights)):
        if weights[draw] > threshold:
            log_excesses[place] = math.log(weights[draw] - threshold)
            for row in range(len(z)):
                tail_z[row, place] = z[row, draw]
            place += 1
    # Tempered, so that an eighth of the tail counts and not just its top draw.
    tail_weights, ess, _ = normalise(log_excesses, tail / 8)
    components = min(1 + tail // _TAIL_DRAWS_PER_COMPONENT, _MOST_TAIL_COMPONENTS)
    # The tail may lie in clusters far apart. An overstated sample size stops each being shrunk to the width of all.
    mixture = fit_mixture(tail_z, tail_weights, 10 * ess, components, _TAIL_FITTING_STEPS)
    widen(mixture, _TAIL_WIDENING)
    return mixture


@shared
def _next_blocks(ess: float, draws: int, drawn: int) -> int:
    """How many blocks to draw next, when `drawn` draws have the effective size `ess` and `draws` is wanted."""
    to_finish = (draws - ess) * 1.2  # A good proposal takes about 1.2 draws for each effective one.
    # A proposal fitted to few effective draws is not worth many evaluations, unless the last was already close.
    trusted = math.inf if ess > _CLOSE_ESS_PER_DRAW * drawn else 4 * ess
    noticeable = drawn / 12  # Fewer would hardly change the average proposal.
    wanted = max(min(to_finish, trusted), noticeable)
    least_blocks = _LEARNING_BLOCKS if ess < draws / 2 else _LEAST_BLOCKS
    return max(math.ceil(wanted / BLOCK), least_blocks)


# The schedule that learns first, and keeps only fresh draws.

_ATTEMPTS = 5
_FIRST_LEARNING_ESS = 1500
"""The effective draws to learn from before the first attempt. Each failed attempt doubles them."""
_MOST_LEARNING_ROUNDS = 10
"""Before each attempt."""
_FRESH_EVALUATIONS_PER_DRAW = 8
"""The first attempt's budget, in likelihood evaluations for each effective draw. Each later one has as many more."""
_MULTIMODAL_LEAST_BLOCKS = 16
"""The fewest blocks in a round, enough to give every mode some draws."""
_MULTIMODAL_LEAST_ESS_PER_DIMENSION = 20.0
_MULTIMODAL_MOST_COMPONENTS = 16
_MOST_FITTED_DRAWS = 8000
_DEFENSIVE_COPIES = ((1.0, 0.55), (1.5, 0.35), (3.0, 0.1))
"""The relative width and the share of each copy of a fitted mixture."""


def sample_multimodal(target: Target, draws: int, rng: np.random.Generator) -> Posterior:
    """Sample a posterior that may have several modes: learn a proposal, and then keep only fresh draws from it.

    A proposal is too dense at the draws that it was fitted to. Several modes need a proposal with hundreds of
    parameters, and reusing its draws as `sample` does would lower the log evidence by many times its standard error.
    If the fresh draws do not converge, they are dropped and learning goes on, for up to five attempts.

    Args:
        target: The prior and the likelihood, with a guess near each mode. `Target` has a complete example.
        draws: The effective sample size to reach. The result holds more draws than this, with weights.
        rng: The only source of randomness.
    """
    first_proposal = _defensive(equal_mixture(*target.guess()))
    learning_pool = empty_pool(target, dimensions=first_proposal.shape[2])
    learning_pool.add(first_proposal, _MULTIMODAL_LEAST_BLOCKS, rng)
    for attempt in range(_ATTEMPTS):
        budget = _FRESH_EVALUATIONS_PER_DRAW * max(draws * (attempt + 1), _BUDGET_FLOOR)
        # The last step on the bar is that of the fresh draws.
        with progress(f"sampling, attempt {attempt + 1}", _MOST_LEARNING_ROUNDS + 1) as advance:
            mixture = _learn_proposal(learning_pool, _FIRST_LEARNING_ESS * 2**attempt, rng, advance)
            posterior = _sample_fixed_proposal(target, mixture, draws, budget, rng)
        if posterior.converged:
            break
    return posterior


def _learn_proposal(pool: Pool, wanted_ess: float, rng: np.random.Generator, advance: Advance) -> Floats:
    """Add rounds to `pool` until it has `wanted_ess` effective draws or the rounds run out. Returns the last fit."""
    for rounds_added in range(_MOST_LEARNING_ROUNDS + 1):
        pool.refine(_ACCURACY_DRAWS)
        weights, ess, _ = normalise(pool.log_weights, _MULTIMODAL_LEAST_ESS_PER_DIMENSION * pool.dimensions)
        # Two resampled draws for each effective one say as much as the whole pool, and are quicker to fit.
        fitted_draws = BLOCK * math.ceil(min(2 * ess + 1, _MOST_FITTED_DRAWS) / BLOCK)
        z = pool.z.take(systematic(weights, fitted_draws, rng.random()), axis=1)
        equal_weights = np.full(fitted_draws, 1 / fitted_draws)
        affordable = int(ess / (2 * pool.dimensions**2))  # A component has of the order of d² parameters.
        components = max(1, min(affordable, _MULTIMODAL_MOST_COMPONENTS))
        mixture = _defensive(fit_mixture(z, equal_weights, ess, components, _FITTING_STEPS))
        if ess >= wanted_ess or rounds_added == _MOST_LEARNING_ROUNDS:
            break
        blocks = math.ceil(1.5 * wanted_ess / BLOCK)  # Enough to finish, if two draws in three are effective.
        pool.add(mixture, max(blocks, _MULTIMODAL_LEAST_BLOCKS), rng)
        advance(1)
    advance(_MOST_LEARNING_ROUNDS - rounds_added)  # The rounds that were not needed.
    return mixture


def _defensive(mixture: Floats) -> Floats:
    """A mixture blended with wider copies of itself, which find what it has missed (Hesterberg 1995)."""
    copies = []
    for width, share in _DEFENSIVE_COPIES:
        copy = mixture.copy()
        widen(copy, width)
        copy[:, SHARE] *= share
        copies.append(copy)
    return np.concatenate(copies)


def _sample_fixed_proposal(
    target: Target, mixture: Floats, draws: int, budget: int, rng: np.random.Generator
) -> Posterior:
    """Draw from `mixture` alone until `draws` are effective, or it is plain that `budget` evaluations will not do."""
    pool = empty_pool(target, dimensions=mixture.shape[2])
    evaluations_needed = 2.0 * max(draws, _BUDGET_FLOOR)  # At first, suppose that half of the draws are effective.
    while True:
        missing_blocks = math.ceil(evaluations_needed / BLOCK) - sum(pool.blocks_by_round)
        pool.add(mixture, max(missing_blocks, _MULTIMODAL_LEAST_BLOCKS), rng)
        pool.refine(_ACCURACY_DRAWS)
        weights, ess, log_evidence = normalise(pool.log_weights, UNTEMPERED)
        posterior = _judged(pool, weights, ess, log_evidence, draws).as_posterior()
        # Grow in proportion to the shortfall, with a tenth to spare; or by half, if only Pareto k is at fault.
        growth = 1.1 * draws / max(ess, 1) if ess < draws else 1.5
        evaluations_needed = len(weights) * growth
        if posterior.converged or evaluations_needed > budget:
            return posterior
