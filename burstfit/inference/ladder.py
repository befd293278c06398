"""The chains of parallel tempering: their moves, their swaps, and how both adapt."""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import proposal
from burstfit.inference.pool import Target
from burstfit.inference.proposal import BLOCK
from burstfit.inference.weights import normalise, systematic
from burstfit.simd.compiler import kernel, part

WALKERS = 16
"""Independent ladders, moved together."""

# States are arrays (rows, temperatures, walkers), with these rows and then z.
_LOG_PRIOR, _LOG_LIKELIHOOD, _Z = range(3)
_IMPOSSIBLE = -1e100
"""Stands for a log density of -inf, which β = 0 could not multiply."""
_FIRST_BETAS = np.append(0, np.geomspace(1e-4, 1, 11))
_REJECTION = 0.4
"""The share of refused swaps that the number of temperatures is chosen for."""
_MOST_TEMPERATURES = 64
_REMEMBERED_STEPS = 128
_BATCH = 32
"""Steps whose random numbers are drawn together."""


class Round(NamedTuple):
    betas: Floats
    swap_rates: Floats
    """Between each temperature and the next."""
    log_likelihood: Floats
    """(steps, temperatures, walkers)."""
    cold: Floats
    """(steps, d, walkers): `z` at β = 1."""
    history: Floats
    """(temperatures, rows, states): some of the states visited."""

    def followed_by(self, more: "Round") -> "Round":
        rates = np.average([self.swap_rates, more.swap_rates], axis=0, weights=[len(self.cold), len(more.cold)])
        log_likelihood = np.concatenate((self.log_likelihood, more.log_likelihood))
        return Round(self.betas, rates, log_likelihood, np.concatenate((self.cold, more.cold)), more.history)


class Ladder:
    """Moves take turns: a fresh draw from a mixture fitted to the temperature's past states, which can cross between
    modes, and a jump by the difference of two past states (ter Braak and Vrugt 2008), which can go where that is thin.
    """

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng, self._betas = target, rng, _FIRST_BETAS
        centres, covariances = target.guess()
        variances, axes = np.linalg.eigh(covariances)
        # Heat widens a posterior by 1 / β, until it is about as wide as a prior.
        widths = [1 / (beta / variances + (1 - beta) / 3) for beta in self._betas]
        scales = [axes * width[..., None, :] @ np.swapaxes(axes, -1, -2) for width in widths]
        self._mixtures = [proposal.equal_mixture(centres, scale) for scale in scales]
        self._past = self._fresh(_BATCH)
        self._state = self._evaluated(self._past[:, :, :WALKERS])

    def run(self, steps: int) -> Round:
        """`steps` must be even."""
        rows, temperatures, _ = self._state.shape
        log_likelihood, cold = np.empty((steps, temperatures, WALKERS)), np.empty((steps, rows - _Z, WALKERS))
        swaps, history = np.zeros(temperatures - 1), []
        for step in range(steps):
            turn = step % _BATCH
            if turn == 0:
                fresh, jumps = self._fresh(_BATCH // 2), self._jumps(_BATCH // 2)
                thresholds = -self._rng.standard_exponential((_BATCH, 2, temperatures, WALKERS))
                fresh_densities = self._log_densities(fresh)
            walkers, z = slice(turn // 2 * WALKERS, (turn // 2 + 1) * WALKERS), self._state[_Z:]
            if step % 2:
                proposed = z + jumps[:, :, walkers]
            else:
                proposed = fresh[:, :, walkers]
                thresholds[turn, 0] += fresh_densities[:, walkers] - self._log_densities(z)
            _step(self._state, self._evaluated(proposed), self._betas, thresholds[turn], step % 2, swaps)
            log_likelihood[step], cold[step] = self._state[_LOG_LIKELIHOOD], self._state[_Z:, -1]
            if step % max(steps // _REMEMBERED_STEPS, 1) == 0:
                history.append(self._state.transpose(1, 0, 2).copy())
        return Round(self._betas, swaps / (steps / 2 * WALKERS), log_likelihood, cold, np.concatenate(history, axis=2))

    def refine(self) -> bool:
        """Let the target check its accuracy at the two coldest temperatures. Returns whether it has changed."""
        z = self._state[_Z:]
        if not self._target.refine(self._target.constrain(z[:, -2:].reshape(len(z), -1))[0]):
            return False
        self._state = self._evaluated(z)
        return True

    def adapt(self, last: Round) -> None:
        """Space the temperatures so that swaps are refused equally often, and fit each one's moves to its states."""
        barrier = np.append(0, np.cumsum(1.001 - last.swap_rates))
        temperatures = min(max(math.ceil(barrier[-1] / _REJECTION) + 1, 4), _MOST_TEMPERATURES)
        places = np.interp(np.linspace(0, barrier[-1], temperatures), barrier, np.arange(len(barrier)))
        offset = last.betas[1] / 2  # Spacing is about geometric, except next to 0.
        self._betas = np.exp(np.interp(places, np.arange(len(barrier)), np.log(last.betas + offset))) - offset
        self._betas[[0, -1]] = 0, 1
        nearest = places.round().astype(int)
        self._state = np.ascontiguousarray(self._state[:, nearest])
        self._mixtures, past = [], []
        for beta, old in zip(self._betas, nearest, strict=True):
            states = last.history[old]
            log_weights = (beta - last.betas[old]) * np.maximum(states[_LOG_LIKELIHOOD], -1e12)
            weights, size, _ = normalise(log_weights, len(log_weights) / 4)
            z, size = states[_Z:], size / 4  # Successive states are alike.
            self._mixtures.append(proposal.fit(z, weights, size, max(1, min(int(size / 10 / len(z)), len(z) + 1)), 3))
            past.append(z[:, systematic(weights, len(weights), self._rng.random())])
        self._past = np.stack(past, axis=1)

    def _fresh(self, each: int) -> Floats:
        """(d, temperatures, each × walkers). The draws of one block are related, so a walker gets only one of them."""
        chosen = (BLOCK * np.arange(each)[:, None] + self._rng.random((each, BLOCK)).argsort()[:, :WALKERS]).ravel()
        return np.stack([proposal.draw(own, each, self._rng)[:, chosen] for own in self._mixtures], axis=1)

    def _jumps(self, each: int) -> Floats:
        ends = self._rng.integers(self._past.shape[2], size=(2, each * WALKERS))
        lengths = np.exp(self._rng.uniform(-2, 0.2, each * WALKERS))
        return (self._past[:, :, ends[0]] - self._past[:, :, ends[1]]) * lengths

    def _log_densities(self, z: Floats) -> Floats:
        rungs = np.ascontiguousarray(z.transpose(1, 0, 2))
        return np.log([proposal.density(own, rung) for own, rung in zip(self._mixtures, rungs, strict=True)])

    def _evaluated(self, z: Floats) -> Floats:
        flat = np.ascontiguousarray(z).reshape(len(z), -1)
        x, log_prior = self._target.constrain(flat)
        densities = np.fmax([log_prior, self._target.log_likelihood(x)], _IMPOSSIBLE)
        return np.concatenate((densities, flat)).reshape(-1, *z.shape[1:])


@kernel
def _step(state: Floats, proposed: Floats, betas: Floats, thresholds: Floats, parity: int, swaps: Floats) -> None:
    """Accept moves, then offer swaps to every other pair. `thresholds` has the log ratios that each must exceed."""
    for rung in range(len(betas)):
        for walker in range(WALKERS):
            gain = proposed[_LOG_PRIOR, rung, walker] - state[_LOG_PRIOR, rung, walker]
            gain += betas[rung] * (proposed[_LOG_LIKELIHOOD, rung, walker] - state[_LOG_LIKELIHOOD, rung, walker])
            if gain > thresholds[0, rung, walker]:
                for row in range(len(state)):
                    state[row, rung, walker] = proposed[row, rung, walker]
    for rung in range(parity, len(betas) - 1, 2):
        for walker in range(WALKERS):
            lead = state[_LOG_LIKELIHOOD, rung, walker] - state[_LOG_LIKELIHOOD, rung + 1, walker]
            if (betas[rung + 1] - betas[rung]) * lead > thresholds[1, rung, walker]:
                swaps[rung] += 1
                _swap(state, rung, walker)


@part
def _swap(state: Floats, rung: int, walker: int) -> None:
    for row in range(len(state)):
        hotter = state[row, rung, walker]
        state[row, rung, walker], state[row, rung + 1, walker] = state[row, rung + 1, walker], hotter
