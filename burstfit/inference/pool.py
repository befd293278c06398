"""The draws that importance sampling has made so far, with their densities under the target and the proposals."""

import math
from typing import Protocol

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import proposal
from burstfit.inference.proposal import BLOCK, SHARE, add_density
from burstfit.inference.weights import normalise, systematic
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import log
from burstfit.simd.lanes import WIDTH, load, store

# The pool is one array, with a column for each draw: these rows, then z, then x.
_LOG_PRIOR, _LOG_LIKELIHOOD, _DENSITY, _LOG_WEIGHT, _Z = range(5)


class Target(Protocol):
    """What is sampled; `models.likelihood.Likelihood` explains each method.

    `guess` may give several centres and covariances, stacked, where the posterior may have several modes.
    """

    def guess(self) -> tuple[Floats, Floats]: ...
    def constrain(self, z: Floats) -> tuple[Floats, Floats]: ...
    def log_likelihood(self, x: Floats) -> Floats: ...
    def refine(self, x: Floats) -> bool: ...


class Pool:
    """Every draw is weighed against the average of all the rounds' proposals."""

    def __init__(self, target: Target, dimensions: int) -> None:
        self.target, self.dimensions = target, dimensions
        self.rounds: list[int] = []
        """How many blocks each round drew."""
        self._pool, self._mixtures = np.empty((0, 0)), np.empty((0, dimensions + 2, dimensions))

    @property
    def z(self) -> Floats:
        return self._pool[_Z : _Z + self.dimensions]

    @property
    def x(self) -> Floats:
        return self._pool[_Z + self.dimensions :]

    @property
    def log_likelihood(self) -> Floats:
        return self._pool[_LOG_LIKELIHOOD]

    @property
    def log_weights(self) -> Floats:
        return self._pool[_LOG_WEIGHT]

    def add(self, mixture: Floats, blocks: int, rng: np.random.Generator) -> None:
        z = proposal.draw(mixture, blocks, rng)
        x, log_prior = self.target.constrain(z)
        new = np.concatenate((log_prior[None], self.target.log_likelihood(x)[None], z, x))
        self._pool, self._mixtures = _join(self._pool, self._mixtures, new, mixture)
        self.rounds.append(blocks)

    def refine(self, draws: int) -> bool:
        """Let the target check its accuracy on so many draws. Returns whether the weights have changed."""
        if not self.target.refine(_landmarks(self.x, self.log_weights, draws)):
            return False
        log_likelihood = self.target.log_likelihood(self.x)
        self._pool[_LOG_LIKELIHOOD] = log_likelihood
        self._pool[_LOG_WEIGHT] = (
            self._pool[_LOG_PRIOR] + log_likelihood - np.log(self._pool[_DENSITY] / sum(self.rounds))
        )
        return True

    def error(self, weights: Floats) -> float:
        """The standard error of the log evidence, from the spread between the blocks of each round."""
        shares, variance, first = weights.reshape(-1, BLOCK).sum(axis=1).tolist(), 0.0, 0
        for blocks in self.rounds:
            own, first = shares[first : first + blocks], first + blocks
            variance += (math.sumprod(own, own) * blocks - sum(own) ** 2) / (blocks - 1)
        return math.sqrt(max(variance, 0.0))


@kernel
def _join(old: Floats, mixtures: Floats, new: Floats, mixture: Floats) -> tuple[Floats, Floats]:
    """`new` has the rows log prior, log-likelihood, z and x. A component's share becomes its number of blocks."""
    dimensions, before, draws = mixture.shape[2], old.shape[1], old.shape[1] + new.shape[1]
    joined = np.empty((len(mixtures) + len(mixture), dimensions + 2, dimensions))
    for component in range(len(joined)):
        source = mixtures[component] if component < len(mixtures) else mixture[component - len(mixtures)]
        for row in range(dimensions + 2):
            for axis in range(dimensions):
                joined[component, row, axis] = source[row, axis]
        if component >= len(mixtures):
            joined[component, SHARE, 0] *= new.shape[1] / BLOCK
    pool, work = np.empty((len(new) + 2, draws)), np.empty((dimensions, WIDTH))
    for row in range(len(pool)):
        for column in range(0, before, WIDTH):
            store(pool, row, column, load(old, row, column))
        for column in range(before, draws, WIDTH):
            if row in (_DENSITY, _LOG_WEIGHT):
                store(pool, row, column, 0.0)
            else:
                store(pool, row, column, load(new, row if row < _Z else row - 2, column - before))
    for component in range(len(joined)):
        first = before if component < len(mixtures) else 0
        add_density(joined[component], pool[_Z : _Z + dimensions], first, pool[_DENSITY], work)
    for column in range(0, draws, WIDTH):
        log_proposal = log(load(pool, _DENSITY, column) * (BLOCK / draws))
        log_target = load(pool, _LOG_PRIOR, column) + load(pool, _LOG_LIKELIHOOD, column)
        store(pool, _LOG_WEIGHT, column, log_target - log_proposal)
    return pool, joined


@kernel
def _landmarks(x: Floats, log_weights: Floats, draws: int) -> Floats:
    """Draws spread over the posterior, and each parameter's extremes among several hundred, where errors are worst."""
    chosen = systematic(normalise(log_weights, 8.0)[0], 512, 0.5)
    out = np.empty((len(x), draws))
    for place in range(draws):
        pick = chosen[(2 * place + 1) * len(chosen) // (2 * draws)]
        if place < 2 * len(x):
            values, sign = x[place // 2], 1 if place % 2 else -1
            for other in chosen:
                pick = other if sign * values[other] > sign * values[pick] else pick
        for row in range(len(x)):
            out[row, place] = x[row, pick]
    return out
