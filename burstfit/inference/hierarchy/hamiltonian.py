"""Hamiltonian Monte Carlo (Neal 2011) for the hyperparameters, on any log density that is a sum over genes.

With many genes such a target is close to Gaussian, and the integrator is built for that. In coordinates where the
target is a standard normal, the exact dynamics rotate position and momentum into each other. A leapfrog step that kicks
by tan(angle / 2) and drifts by sin(angle) is exactly that rotation. So the step size is an *angle*, in radians, and a
few long steps suffice. On any other target it is still a leapfrog step, which the Metropolis test corrects.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.inference.hierarchy.coordinates import Coordinates
from burstfit.models.population import Population

_TRAJECTORY_ANGLE = 2.9
"""A quarter turn (π/2) would give an independent draw. Going further overshoots, which speeds up the whole sweep."""
_LARGEST_STEP_ANGLE = 2.7
"""The kick, tan(angle / 2), grows without bound towards π."""
_JITTER = 0.6
_JITTER_POWER = 4
"""Each angle is cut by the share _JITTER × uniform^_JITTER_POWER: mostly by little, and at times enough to unstick."""
_LONGEST_DRIFT = 5.0
"""A trajectory is rejected if one step changes a hyperparameter by this much. The rates there could be absurd."""
_MOST_BOUNCES = 4
"""In one step. A trajectory that still has a negative standard deviation is rejected."""

_TUNING_DELAY = 3
"""The step's n-th adjustment is scaled by 1 / √(n + this), so that the first few do not swing it far."""
_GRADIENTS_PER_DIMENSION = 10
"""With this many gradients for each hyperparameter, their covariance counts as much as the genes' information."""
_SECANTS_PER_DIMENSION = 4
"""The curvature is fitted to leapfrog steps only if there are more than this many for each hyperparameter."""
_MOST_UNEXPLAINED = 0.1
"""That fit is used only if it leaves less than this share of the gradient's changes unexplained, in squares."""
_LEAST_CURVATURE = 0.1
"""Nor is it used unless it finds, in every direction, over this share of the curvature that was expected."""


class Phase(Enum):
    """The stage of a run that an update belongs to. Only `SAMPLING` leaves the posterior exactly invariant."""

    CLIMBING = auto()
    """Early warm-up. As `TUNING`, but a trajectory is one step, and is accepted whenever it gains density."""
    TUNING = auto()
    """Warm-up. Each update adjusts the step size, and records what `adapt_scale` needs."""
    SAMPLING = auto()


class Stepping(NamedTuple):
    """How a move takes its leapfrog steps."""

    coordinates: Coordinates
    target_acceptance: float
    """The share of trajectories that the step size is tuned to have accepted."""
    most_steps: int
    """In one trajectory."""


class LogDensity(NamedTuple):
    """One block of genes' part in the log density of `theta`, in each chain. The prior is not included."""

    value: Floats
    """(CHAINS,): summed over the block's genes."""
    scores: Floats
    """(CHAINS, dimension, genes): each gene's part in the gradient with respect to `theta`."""


class _Point(NamedTuple):
    """Where each chain is on its trajectory, with the whole log density there, prior included, and its gradient."""

    position: Floats
    log_density: Floats
    gradient: Floats


@dataclass
class _History:
    """What warm-up has seen of the target since the scale was last adapted."""

    gradients: list[Floats] = field(default_factory=list)
    """For each update: the gradient at its start, (chains, dimension)."""
    information: list[Floats] = field(default_factory=list)
    """For each update: `fisher_information` at its start."""
    displacements: list[Floats] = field(default_factory=list)
    """For each leapfrog step: the change in position, (valid chains, dimension)."""
    gradient_changes: list[Floats] = field(default_factory=list)
    """For each leapfrog step: the change in the gradient, likewise."""


@dataclass
class HamiltonianMove:
    """A Hamiltonian update of `theta` (chains, dimension), with a step size and a scale that all chains share."""

    population: Population
    stepping: Stepping
    scale: Floats
    """(dimension, dimension): `scale @ scale.T` estimates the position's covariance: the inverse mass matrix."""
    step_angle: float = 1.0
    """The largest angle of one leapfrog step."""
    _history: _History = field(default_factory=_History)

    @property
    def coordinates(self) -> Coordinates:
        """Those in which the move sees `theta`."""
        return self.stepping.coordinates

    def update(
        self,
        theta: Floats,
        current: Sequence[LogDensity],
        evaluate: Callable[[Floats], Sequence[LogDensity]],
        rng: np.random.Generator,
        phase: Phase,
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Run one trajectory in each chain, and accept or reject its end.

        Args:
            theta: Where the chains are, (chains, dimension).
            current: Each block's log density at `theta`.
            evaluate: Gives each block's log density at another `theta`. Its last call is at the trajectories' ends.
            rng: The population's random stream.
            phase: The stage of the run.

        Returns:
            The new `theta`, and whether each chain accepted, (chains,).
        """
        start = self._point(self.coordinates.position(theta), current)
        momentum = rng.standard_normal(theta.shape)
        most_steps = 1 if phase is Phase.CLIMBING else self.stepping.most_steps
        steps = min(math.ceil(_TRAJECTORY_ANGLE / self.step_angle - 0.5), most_steps)
        jitter = 1 - _JITTER * rng.random((len(theta), 1)) ** _JITTER_POWER
        angles = min(self.step_angle, _TRAJECTORY_ANGLE / steps) * jitter
        end, end_momentum, valid = self._leapfrog(start, momentum, angles, steps, evaluate, phase)

        kinetic_loss = np.sum(momentum**2, axis=1) / 2 - np.sum(end_momentum**2, axis=1) / 2
        if phase is Phase.CLIMBING:
            kinetic_loss = np.maximum(kinetic_loss, 0)
        log_ratio = end.log_density - start.log_density + kinetic_loss
        log_ratio = np.where(valid & np.isfinite(log_ratio), log_ratio, -np.inf)
        if phase is not Phase.SAMPLING:
            self._history.gradients.append(start.gradient)
            self._history.information.append(fisher_information(current, self.coordinates.jacobian(start.position)))
            self._adapt_step(log_ratio)
        accepted = log_ratio > np.log(rng.random(len(theta)))
        return np.where(accepted[:, None], self.coordinates.theta(end.position), theta), accepted

    def _point(self, position: Floats, blocks: Sequence[LogDensity]) -> _Point:
        """Add the prior at `position` to the blocks' log densities there, and change to the move's coordinates."""
        log_density, gradient = self.population.log_prior(self.coordinates.theta(position))
        for block in blocks:
            log_density = log_density + block.value
            gradient = gradient + block.scores.sum(axis=2)
        return _Point(position, log_density, np.einsum("ci,cij->cj", gradient, self.coordinates.jacobian(position)))

    def _leapfrog(
        self,
        start: _Point,
        momentum: Floats,
        angles: Floats,
        steps: int,
        evaluate: Callable[[Floats], Sequence[LogDensity]],
        phase: Phase,
    ) -> tuple[_Point, Floats, NDArray[np.bool_]]:
        """Take `steps` leapfrog steps, each chain with its own angle of `angles` (chains, 1).

        Returns:
            The end point, the momentum there, and whether each chain's trajectory stayed valid. One that did not must
            be rejected. It waits at its start meanwhile, so that `evaluate` never sees an impossible population.
        """
        kick = np.tan(angles / 2)
        valid = np.ones(len(momentum), bool)
        point = start
        for _ in range(steps):
            previous = point
            momentum = momentum + (kick * previous.gradient) @ self.scale
            position, momentum = self._drift(previous.position, momentum, np.sin(angles))
            valid &= self.population.allows(position)
            valid &= self.population.allows(self.coordinates.theta(position))
            valid &= abs(position - previous.position).max(axis=1) < _LONGEST_DRIFT
            position = np.where(valid[:, None], position, start.position)
            point = self._point(position, evaluate(self.coordinates.theta(position)))
            momentum = momentum + (kick * point.gradient) @ self.scale
            if phase is not Phase.SAMPLING:
                usable = valid & np.isfinite(point.log_density)
                self._history.displacements.append((point.position - previous.position)[usable])
                self._history.gradient_changes.append((point.gradient - previous.gradient)[usable])
        return point, momentum, valid

    def _drift(self, position: Floats, momentum: Floats, times: Floats) -> tuple[Floats, Floats]:
        """Move in a straight line for `times` (chains, 1), but bounce wherever a positive parameter reaches zero.

        A bounce reflects the momentum in that wall, as a mirror would. Returns the new position and momentum.
        """
        positive_indices = self.population.positive_indices
        normals = self.scale[positive_indices]  # of the walls, in the coordinates of the momentum
        moved = position + (times * momentum) @ self.scale.T
        for _ in range(_MOST_BOUNCES):
            heights = moved[:, positive_indices]
            if not (heights < 0).any():
                break
            times_past_walls = np.where(heights < 0, heights / (momentum @ normals.T), 0)
            # The wall that a chain has been past for longest is the one that it met first.
            normal = normals[times_past_walls.argmax(axis=1)]
            time_past = times_past_walls.max(axis=1, keepdims=True)
            along_normal = np.vecdot(momentum, normal) / np.vecdot(normal, normal)
            impulse = -2 * (time_past > 0) * normal * along_normal[:, None]
            moved = moved + (time_past * impulse) @ self.scale.T
            momentum = momentum + impulse
        return moved, momentum

    def _adapt_step(self, log_ratios: Floats) -> None:
        """Lengthen the step if the chains' log Metropolis ratios beat the target acceptance, and else shorten it."""
        surplus = np.exp(np.minimum(log_ratios, 0)).mean() - self.stepping.target_acceptance
        updates = len(self._history.gradients)
        factor = math.exp(surplus / math.sqrt(updates + _TUNING_DELAY))
        self.step_angle = min(self.step_angle * factor, _LARGEST_STEP_ANGLE)

    def adapt_scale(self, stationary: bool) -> None:
        """Set the scale from the target's curvature, as the warm-up updates since the last call have shown it.

        There are three estimates of the curvature. The genes' Fisher information is steady and always at hand, but
        assumes that the model is true. The covariance of the gradient assumes only that the chains are `stationary`,
        and is blended in if they are. Where the target is nearly quadratic, `_refine_scale` is by far the most precise.
        """
        curvature = np.mean(self._history.information, axis=0)
        if stationary:
            gradients = np.concatenate(self._history.gradients)
            weight = len(gradients) / (len(gradients) + _GRADIENTS_PER_DIMENSION * len(curvature))
            curvature += weight * (np.cov(gradients.T) - curvature)
        self.scale = scale_from_curvature(self.population, curvature)
        self._refine_scale()
        self._history = _History()

    def _refine_scale(self) -> None:
        """Correct the scale by how the gradient changed along the leapfrog steps, if one curvature explains that well.

        On a quadratic target, gradient change = -curvature × displacement. This is fitted by least squares, in the
        coordinates of the present scale, where the curvature would be the identity if that scale were right.
        """
        displacements = np.linalg.solve(self.scale, np.concatenate(self._history.displacements).T).T
        changes = np.concatenate(self._history.gradient_changes) @ self.scale
        if len(displacements) <= _SECANTS_PER_DIMENSION * len(self.scale) or not np.isfinite(changes).all():
            return
        curvature = np.linalg.lstsq(displacements, -changes)[0]
        eigenvalues, eigenvectors = np.linalg.eigh((curvature + curvature.T) / 2)
        unexplained = np.sum((changes + displacements @ curvature) ** 2)
        if eigenvalues.min() > _LEAST_CURVATURE and unexplained < _MOST_UNEXPLAINED * np.sum(changes**2):
            self.scale = self.scale @ eigenvectors / np.sqrt(eigenvalues)


def largest_ratio(scale: Floats, other: Floats) -> float:
    """How many times one move's scale exceeds the other's, in the direction where that is most."""
    return float(np.linalg.norm(np.linalg.solve(other, scale), 2))


def fisher_information(blocks: Sequence[LogDensity], jacobian: Floats) -> Floats:
    """The empirical Fisher information about the position, (dimension, dimension).

    It is the sum over genes of score × scoreᵀ, averaged over the chains. `jacobian` is that of `Coordinates`.
    """
    by_chain = sum(block.scores @ block.scores.mT for block in blocks)
    return np.nan_to_num(np.mean(jacobian.mT @ by_chain @ jacobian, axis=0))


def scale_from_curvature(population: Population, curvature: Floats) -> Floats:
    """A matrix S with S Sᵀ = (curvature + the prior's precision)⁻¹. Both matrices are (dimension, dimension)."""
    precision = curvature + np.diag(population.prior_sds**-2)
    return np.linalg.inv(np.linalg.cholesky(precision)).T
