"""`Pool`: the draws that importance sampling has made so far, and their weights."""

import math
from dataclasses import dataclass

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.inference.proposal import BLOCK, SHARE, add_density, draw
from burstfit.inference.target import Target
from burstfit.inference.weights import normalise, systematic
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import log
from burstfit.simd.lanes import WIDTH, lane_sum, load, splat, store
from burstfit.simd.shared import shared, shared_class

# A pool's draws are the columns of one array, so that a round takes one compiled call. These are its rows.
_LOG_PRIOR = 0
_LOG_LIKELIHOOD = 1
_PROPOSAL_SUM = 2
"""Σ_r n_r q_r(z), in the notation of `Pool`."""
_LOG_WEIGHT = 3
_Z = 4
"""The first row of `z`. The rows of `x` follow those of `z`."""

_CHECK_CANDIDATES = 512
"""How many resampled draws those for a check of accuracy are chosen from."""
_CHECK_LEAST_ESS = 8.0
"""So that an early check does not look at one heavy draw alone."""


@shared_class
@dataclass
class Pool:
    """Draws from several proposals, weighted as though all came from the average of those proposals.

    If round r drew n_r blocks from the proposal q_r, then a draw z of any round has the weight

        w(z) = prior(z) × likelihood(z) / q(z),    q(z) = Σ_r n_r q_r(z) / Σ_r n_r.

    These are deterministic mixture weights (Owen and Zhou 2000). A draw that was unlikely under its own proposal has
    no great weight if another round covers its place. Each new round therefore changes the weights of the old draws.

    `empty_pool` makes one.
    """

    target: Target
    dimensions: int
    """How many rows the target's `z` has."""
    blocks_by_round: list[int]
    """n_r: how many blocks of `BLOCK` draws each round has added."""
    draws: Floats
    """A column for each draw, with the rows that are named at the top of this module."""
    all_proposals: Floats
    """Σ_r n_r q_r as one mixture, whose shares sum to the number of blocks."""

    @property
    def z(self) -> Floats:
        """The draws in the sampler's coordinates, (dimensions, draws)."""
        return self.draws[_Z : _Z + self.dimensions]

    @property
    def x(self) -> Floats:
        """The draws in the likelihood's coordinates, (parameters, draws)."""
        return self.draws[_Z + self.dimensions :]

    @property
    def log_likelihood(self) -> Floats:
        """The target's log-likelihood at each draw, (draws,)."""
        return self.draws[_LOG_LIKELIHOOD]

    @property
    def log_weights(self) -> Floats:
        """log w at each draw, (draws,), not normalised: the mean of w estimates the evidence."""
        return self.draws[_LOG_WEIGHT]

    def add(self, mixture: Floats, blocks: int, rng: np.random.Generator) -> None:
        """Run a round: draw `blocks` blocks (at least 2) from `mixture`, evaluate them, and update every weight."""
        z = draw(mixture, blocks, rng)
        x, log_prior = self.target.constrain(z)
        x = np.ascontiguousarray(x)
        log_likelihood = np.ascontiguousarray(self.target.log_likelihood(x))
        self.draws = _joined_draws(self.draws, np.ascontiguousarray(log_prior), log_likelihood, z, x)
        self.all_proposals = _add_proposal(self.draws, self.all_proposals, mixture, blocks)
        self.blocks_by_round.append(blocks)

    def refine(self, checked: int) -> bool:
        """Let the target check its accuracy at so many of the draws. Returns whether the weights have changed."""
        if not self.target.refine(_draws_to_check(self.x, self.log_weights, checked)):
            return False
        _replace_log_likelihood(self.draws, np.ascontiguousarray(self.target.log_likelihood(self.x)))
        return True

    def log_evidence_se(self, weights: Floats) -> float:
        """The standard error of the log evidence, from the draws' normalised `weights`, (draws,).

        The draws within a block are not independent, but the blocks of a round are. If a round has n blocks, and
        block b has the share s_b of all the weight, then the round adds n times the sample variance of s,

            (n Σ s_b² - (Σ s_b)²) / (n - 1),

        to the squared relative error of the evidence, which is the squared error of its logarithm.
        """
        return math.sqrt(max(_evidence_variance(weights, np.array(self.blocks_by_round)), 0.0))


@shared
def empty_pool(target: Target, dimensions: int) -> Pool:
    """A pool with no draws yet, for a target whose `z` has `dimensions` rows."""
    no_rounds = [0][:0]  # numba needs to see an item to know a list's type
    return Pool(target, dimensions, no_rounds, np.empty((0, 0)), np.empty((0, dimensions + 2, dimensions)))


@kernel
def _evidence_variance(weights: Floats, blocks_by_round: Ints) -> float:
    """The square of `Pool.log_evidence_se`."""
    variance = 0.0
    column = 0
    for blocks in blocks_by_round:
        shares = 0.0
        squared_shares = 0.0
        for _ in range(blocks):
            in_block = splat(0.0)
            for _ in range(BLOCK // WIDTH):
                in_block += load(weights, 0, column)
                column += WIDTH
            share = lane_sum(in_block)
            shares += share
            squared_shares += share * share
        variance += (squared_shares * blocks - shares * shares) / (blocks - 1)
    return variance


@kernel
def _joined_draws(old: Floats, log_prior: Floats, log_likelihood: Floats, z: Floats, x: Floats) -> Floats:
    """A pool's array of draws, followed by a round's new ones. Those have no proposal sum and no weight yet."""
    old_count = old.shape[1]
    joined = np.empty((_Z + len(z) + len(x), old_count + len(log_prior)))
    for row in range(len(old)):
        for column in range(0, old_count, WIDTH):
            store(joined, row, column, load(old, row, column))
    for column in range(0, len(log_prior), WIDTH):
        place = old_count + column
        store(joined, _LOG_PRIOR, place, load(log_prior, 0, column))
        store(joined, _LOG_LIKELIHOOD, place, load(log_likelihood, 0, column))
        store(joined, _PROPOSAL_SUM, place, 0.0)
        for row in range(len(z)):
            store(joined, _Z + row, place, load(z, row, column))
        for row in range(len(x)):
            store(joined, _Z + len(z) + row, place, load(x, row, column))
    return joined


@kernel
def _add_proposal(draws: Floats, old_proposals: Floats, mixture: Floats, blocks: int) -> Floats:
    """Weigh a pool's `draws` anew, whose last `blocks` came from `mixture`. Returns the new sum of proposals."""
    dimensions = mixture.shape[2]
    proposals = np.empty((len(old_proposals) + len(mixture), dimensions + 2, dimensions))
    _join_proposals(old_proposals, mixture, blocks, proposals)

    z = draws[_Z : _Z + dimensions]
    first_new_draw = draws.shape[1] - blocks * BLOCK
    work = np.empty((dimensions, WIDTH))
    for component in range(len(proposals)):
        # The old components' densities at the old draws are in the sum already.
        first_draw = first_new_draw if component < len(old_proposals) else 0
        add_density(proposals[component], z, first_draw, draws[_PROPOSAL_SUM], work)
    _weigh(draws)
    return proposals


@kernel
def _replace_log_likelihood(draws: Floats, log_likelihood: Floats) -> None:
    """Give a pool's `draws` this log-likelihood, and the weights that follow from it."""
    for column in range(0, len(log_likelihood), WIDTH):
        store(draws, _LOG_LIKELIHOOD, column, load(log_likelihood, 0, column))
    _weigh(draws)


@part
def _weigh(draws: Floats) -> None:
    """Fill the row of log weights in a pool's `draws`, from its other rows."""
    count = draws.shape[1]
    for column in range(0, count, WIDTH):
        log_proposal = log(load(draws, _PROPOSAL_SUM, column) * (BLOCK / count))
        log_target = load(draws, _LOG_PRIOR, column) + load(draws, _LOG_LIKELIHOOD, column)
        store(draws, _LOG_WEIGHT, column, log_target - log_proposal)


@part
def _join_proposals(old: Floats, new: Floats, blocks: int, joined: Floats) -> None:
    """Fill `joined` with the components of `old` and then those of `new`, whose shares are multiplied by `blocks`."""
    for component in range(len(joined)):
        is_new = component >= len(old)
        source = new[component - len(old)] if is_new else old[component]
        for row in range(joined.shape[1]):
            for axis in range(joined.shape[2]):
                joined[component, row, axis] = source[row, axis]
        if is_new:
            joined[component, SHARE, 0] *= blocks


@kernel
def _draws_to_check(x: Floats, log_weights: Floats, draws: int) -> Floats:
    """Choose `draws` of the columns of `x` at which to check a likelihood's accuracy, (parameters, draws).

    The candidates are resampled from the posterior. First come those with the least and the greatest value of each
    parameter, where errors are worst. The rest are evenly spaced among the candidates.
    """
    weights = normalise(log_weights, _CHECK_LEAST_ESS)[0]
    candidates = systematic(weights, _CHECK_CANDIDATES, 0.5)
    parameters = len(x)
    out = np.empty((parameters, draws))
    for place in range(draws):
        chosen = candidates[(2 * place + 1) * len(candidates) // (2 * draws)]
        if place < 2 * parameters:
            chosen = _most_extreme(x[place // 2], candidates, 1.0 if place % 2 else -1.0)
        for row in range(parameters):
            out[row, place] = x[row, chosen]
    return out


@part
def _most_extreme(values: Floats, candidates: Ints, direction: float) -> int:
    """The candidate with the greatest value if `direction` is 1, and that with the least if it is -1."""
    chosen = candidates[0]
    furthest = -math.inf
    for candidate in candidates:
        if direction * values[candidate] > furthest:
            furthest = direction * values[candidate]
            chosen = candidate
    return chosen
