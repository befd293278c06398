"""The chains of parallel tempering: their moves, their swaps, and how both adapt.

A ladder has one chain at each inverse temperature β, which samples prior × likelihood^β. Temperatures are indexed from
the hottest (β = 0, the prior) to the coldest (β = 1, the posterior).
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.inference import proposal
from burstfit.inference.proposal import BLOCK
from burstfit.inference.proposal_fit import fit_mixture
from burstfit.inference.target import Target
from burstfit.inference.weights import normalise, systematic
from burstfit.simd.compiler import kernel, part

LADDERS = 16
"""How many independent ladders run side by side, so that one call evaluates the likelihood for all their chains."""

# The chains' states are an array (rows, temperatures, ladders). These are its rows.
_LOG_PRIOR = 0
_LOG_LIKELIHOOD = 1
_Z = 2
"""The first row of `z`, which takes all the rest."""

# A step's thresholds are an array (2, temperatures, ladders). These are its rows.
_MOVE = 0
_SWAP = 1

_IMPOSSIBLE = -1e100
"""Stands for a log density of -inf, which β = 0 could not multiply."""
_FIRST_BETAS = np.append(0, np.geomspace(1e-4, 1, 11))
_PRIOR_VARIANCE = 3
"""Roughly that of a coordinate of `z`. It sets only the width of the first proposals."""
_SWAP_REJECTION_RATE = 0.4
"""The share of refused swaps that the number of temperatures is chosen for."""
_LEAST_TEMPERATURES = 4
_MOST_TEMPERATURES = 64
_HISTORY_STEPS = 128
"""About how many of a round's steps are remembered, to adapt to."""
_AUTOCORRELATION_TIME = 4
"""Roughly how many remembered states are worth one independent draw."""
_LOG_JUMP_FACTORS = (-2, 0.2)
"""A jump is scaled by e^u, with u uniform on this range: from small steps to the whole way between two modes."""
_BATCH_STEPS = 32
"""How many steps' random numbers are drawn together, which saves calls."""


class Round(NamedTuple):
    """The record of a run of steps, during which nothing adapted."""

    betas: Floats
    """The inverse temperatures, (temperatures,), ascending from 0 to 1."""
    swap_rates: Floats
    """The share of swaps accepted between each temperature and the next, (temperatures - 1,)."""
    log_likelihood: Floats
    """Of every chain after every step, (steps, temperatures, ladders)."""
    cold_z: Floats
    """The draws at β = 1, (steps, dimensions, ladders)."""
    history: Floats
    """Some of the states that each temperature visited, (temperatures, a state's rows, states)."""

    @property
    def steps(self) -> int:
        """The length of each chain."""
        return len(self.cold_z)

    def followed_by(self, later: "Round") -> "Round":
        """This round and its continuation at the same temperatures, as one. Only the later history is kept."""
        return Round(
            betas=self.betas,
            swap_rates=np.average([self.swap_rates, later.swap_rates], axis=0, weights=[self.steps, later.steps]),
            log_likelihood=np.concatenate((self.log_likelihood, later.log_likelihood)),
            cold_z=np.concatenate((self.cold_z, later.cold_z)),
            history=later.history,
        )


class Ladders:
    """`LADDERS` ladders of chains, with the same temperatures.

    In a step, every chain makes a Metropolis-Hastings move, and then neighbouring temperatures may swap states. Two
    kinds of move take turns:

    - An independence move proposes a draw from a mixture fitted to the temperature's past states. It can cross
      between modes.
    - A differential-evolution move jumps by the difference between two past states (ter Braak and Vrugt 2008). It can
      go where the mixture is thin.
    """

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        """Start the chains around the target's guess, more widely at the hotter temperatures."""
        self._target = target
        self._rng = rng
        self._betas = _FIRST_BETAS
        centres, covariances = target.guess()
        self._mixtures = [proposal.equal_mixture(centres, _tempered(covariances, beta)) for beta in self._betas]
        """Each temperature's proposal for independence moves."""
        self._past_z = self._draw_independent(_BATCH_STEPS)
        """(dimensions, temperatures, states): what the jumps are differences of."""
        self._states = self._states_at(self._past_z[:, :, :LADDERS])

    def run(self, steps: int) -> Round:
        """Advance every chain by `steps` steps. That must be even, so that all pairs are offered equally many swaps."""
        rows, temperatures, _ = self._states.shape
        log_likelihood = np.empty((steps, temperatures, LADDERS))
        cold_z = np.empty((steps, rows - _Z, LADDERS))
        accepted_swaps = np.zeros(temperatures - 1)
        history = []
        history_interval = max(steps // _HISTORY_STEPS, 1)
        for step in range(steps):
            step_in_batch = step % _BATCH_STEPS
            if step_in_batch == 0:
                independent_z = self._draw_independent(_BATCH_STEPS // 2)
                independent_log_densities = self._log_proposal_density(independent_z)
                jumps = self._draw_jumps(_BATCH_STEPS // 2)
                log_uniforms = -self._rng.standard_exponential((_BATCH_STEPS, 2, temperatures, LADDERS))
            move_in_batch = step_in_batch // 2  # Among the moves of its kind.
            columns = slice(move_in_batch * LADDERS, (move_in_batch + 1) * LADDERS)
            thresholds = log_uniforms[step_in_batch]
            z = self._states[_Z:]
            parity = step % 2
            if parity == 0:
                proposed_z = independent_z[:, :, columns]
                # The Hastings correction. Jumps are symmetric, and need none.
                thresholds[_MOVE] += independent_log_densities[:, columns] - self._log_proposal_density(z)
            else:
                proposed_z = z + jumps[:, :, columns]
            _move_and_swap(self._states, self._states_at(proposed_z), self._betas, thresholds, parity, accepted_swaps)

            log_likelihood[step] = self._states[_LOG_LIKELIHOOD]
            cold_z[step] = self._states[_Z:, -1]
            if step % history_interval == 0:
                history.append(self._states.transpose(1, 0, 2).copy())
        offered_swaps = steps / 2 * LADDERS
        swap_rates = accepted_swaps / offered_swaps
        return Round(self._betas, swap_rates, log_likelihood, cold_z, np.concatenate(history, axis=2))

    def refine(self) -> bool:
        """Let the target check its accuracy at the two coldest temperatures. Returns whether it has changed."""
        z = self._states[_Z:]
        coldest_x, _ = self._target.constrain(z[:, -2:].reshape(len(z), -1))
        if not self._target.refine(coldest_x):
            return False
        self._states = self._states_at(z)
        return True

    def adapt(self, latest: Round) -> None:
        """Choose new temperatures from the latest round, and fit each one's moves to the states of that round.

        A new temperature takes over the chains and the history of the nearest old one.
        """
        self._betas, nearest = _respaced_betas(latest.betas, latest.swap_rates)
        self._states = np.ascontiguousarray(self._states[:, nearest])
        self._mixtures = []
        past_z = []
        for beta, old in zip(self._betas, nearest, strict=True):
            states = latest.history[old]
            z = states[_Z:]
            # Weights L^(new β - old β) carry the states to the new temperature. The floor on log L, and tempering to
            # a quarter of the states, keep impossible or rare states from taking all the weight.
            log_weights = (beta - latest.betas[old]) * np.maximum(states[_LOG_LIKELIHOOD], -1e12)
            weights, weights_ess, _ = normalise(log_weights, len(log_weights) / 4)
            ess = weights_ess / _AUTOCORRELATION_TIME
            dimensions = len(z)
            affordable = int(ess / 10 / dimensions)  # Ten effective draws for each dimension of each component.
            components = max(1, min(affordable, dimensions + 1))
            self._mixtures.append(fit_mixture(z, weights, ess, components, steps=3))
            past_z.append(z[:, systematic(weights, len(weights), self._rng.random())])
        self._past_z = np.stack(past_z, axis=1)

    def _draw_independent(self, moves: int) -> Floats:
        """Proposals for `moves` independence moves of every chain, (dimensions, temperatures, moves × ladders).

        The draws within a block are not independent. So each move has a block of its own, and the ladders take
        different draws from it at random.
        """
        places_in_block = self._rng.random((moves, BLOCK)).argsort()[:, :LADDERS]
        block_starts = BLOCK * np.arange(moves)[:, None]
        chosen = (block_starts + places_in_block).ravel()
        return np.stack([proposal.draw(mixture, moves, self._rng)[:, chosen] for mixture in self._mixtures], axis=1)

    def _draw_jumps(self, moves: int) -> Floats:
        """Jumps for `moves` differential-evolution moves of every chain, in the shape of `_draw_independent`."""
        heads, tails = self._rng.integers(self._past_z.shape[2], size=(2, moves * LADDERS))
        factors = np.exp(self._rng.uniform(*_LOG_JUMP_FACTORS, moves * LADDERS))
        return (self._past_z[:, :, heads] - self._past_z[:, :, tails]) * factors

    def _log_proposal_density(self, z: Floats) -> Floats:
        """Of each temperature's mixture at its own points, (temperatures, n), for `z` (dimensions, temperatures, n)."""
        by_temperature = np.ascontiguousarray(z.transpose(1, 0, 2))
        pairs = zip(self._mixtures, by_temperature, strict=True)
        return np.log([proposal.density(mixture, points) for mixture, points in pairs])

    def _states_at(self, z: Floats) -> Floats:
        """Evaluate the target at `z` (dimensions, temperatures, ladders), to give states with all their rows."""
        flat_z = np.ascontiguousarray(z).reshape(len(z), -1)
        x, log_prior = self._target.constrain(flat_z)
        log_densities = np.fmax([log_prior, self._target.log_likelihood(x)], _IMPOSSIBLE)  # Also replaces NaN.
        return np.concatenate((log_densities, flat_z)).reshape(-1, *z.shape[1:])


def _tempered(covariances: Floats, beta: float) -> Floats:
    """A rough covariance at the inverse temperature `beta`, from the posterior's, (..., dimensions, dimensions).

    Along each principal axis, the precision goes linearly from the prior's at β = 0 to the posterior's at β = 1.
    """
    variances, axes = np.linalg.eigh(covariances)
    tempered_variances = 1 / (beta / variances + (1 - beta) / _PRIOR_VARIANCE)
    return (axes * tempered_variances[..., None, :]) @ np.swapaxes(axes, -1, -2)


def _respaced_betas(betas: Floats, swap_rates: Floats) -> tuple[Floats, Ints]:
    """Inverse temperatures between which swaps will be refused equally often, and the index of each one's nearest.

    The cumulative sum of the rejection rates along the old `betas` estimates the communication barrier of Syed et al.
    (2022). The new temperatures divide it into equal parts.
    """
    rejection_rates = 1.001 - swap_rates  # Never quite zero, so that the barrier can be inverted.
    barrier = np.append(0, np.cumsum(rejection_rates))
    temperatures = math.ceil(barrier[-1] / _SWAP_REJECTION_RATE) + 1
    temperatures = min(max(temperatures, _LEAST_TEMPERATURES), _MOST_TEMPERATURES)
    old_indices = np.arange(len(betas))
    fractional_indices = np.interp(np.linspace(0, barrier[-1], temperatures), barrier, old_indices)
    # Good spacing is about geometric, so interpolate log β; with an offset, since the first β is 0.
    offset = betas[1] / 2
    new_betas = np.exp(np.interp(fractional_indices, old_indices, np.log(betas + offset))) - offset
    new_betas[0] = 0
    new_betas[-1] = 1
    return new_betas, fractional_indices.round().astype(int)


@kernel
def _move_and_swap(
    states: Floats, proposed: Floats, betas: Floats, thresholds: Floats, parity: int, accepted_swaps: Floats
) -> None:
    """One step of every chain, in place: accept or refuse its `proposed` state, and then offer swaps.

    Each is accepted if its log Metropolis ratio exceeds its entry of `thresholds`, the log of a uniform number plus
    any Hastings correction. With L the likelihood, the log ratios are

        move:  Δ log prior + β Δ log L
        swap:  (β colder - β hotter) × (log L hotter - log L colder).

    Swaps are offered to the pairs whose hotter index has the given `parity`. Even and odd pairs take turns, so that a
    state keeps its direction along the ladder. `accepted_swaps` (temperatures - 1,) counts those made.
    """
    for temperature in range(len(betas)):
        for ladder in range(LADDERS):
            prior_gain = proposed[_LOG_PRIOR, temperature, ladder] - states[_LOG_PRIOR, temperature, ladder]
            gain = proposed[_LOG_LIKELIHOOD, temperature, ladder] - states[_LOG_LIKELIHOOD, temperature, ladder]
            if prior_gain + betas[temperature] * gain > thresholds[_MOVE, temperature, ladder]:
                for row in range(len(states)):
                    states[row, temperature, ladder] = proposed[row, temperature, ladder]
    for hotter in range(parity, len(betas) - 1, 2):
        colder = hotter + 1
        for ladder in range(LADDERS):
            gain = states[_LOG_LIKELIHOOD, hotter, ladder] - states[_LOG_LIKELIHOOD, colder, ladder]
            if (betas[colder] - betas[hotter]) * gain > thresholds[_SWAP, hotter, ladder]:
                accepted_swaps[hotter] += 1
                _swap(states, hotter, colder, ladder)


@part
def _swap(states: Floats, hotter: int, colder: int, ladder: int) -> None:
    """Exchange the states of two temperatures in one ladder."""
    for row in range(len(states)):
        hotter_value = states[row, hotter, ladder]
        states[row, hotter, ladder] = states[row, colder, ladder]
        states[row, colder, ladder] = hotter_value
