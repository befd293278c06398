"""Finding the modes of a density by Newton's method, from many starts at once."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats

type LogDensity = Callable[[Floats], Floats]
"""From points (d, n) to the log density at each, (n,)."""

_DIFFERENCE_STEP = 1e-3
_STEP_LENGTHS = np.array([2.0, 1.0, 0.35, 0.1])
"""Each of these multiples of a Newton step is tried, and the best is taken."""
_LONGEST_MOVE = 1.5
_LEAST_CURVATURE = 0.25
_SETTLED = 0.02
"""A climb ends with a step that gains less log density than this."""
_MOST_STEPS = 40
_NEGLIGIBLE = 12.0
"""A mode is dropped whose log mass is this far below the largest."""


class Summits(NamedTuple):
    """Where each of n climbs ended."""

    points: Floats
    """(n, d)."""
    log_densities: Floats
    precisions: Floats
    """(n, d, d): minus the Hessian of the log density, made positive definite."""


def climb(log_density: LogDensity, starts: Floats) -> Summits:
    """Go uphill from each of `starts`, (n, d), until the log density no longer rises."""
    points = starts.copy()
    values = np.empty(len(starts))
    precisions = np.empty((*starts.shape, starts.shape[1]))
    climbing = np.arange(len(starts))
    for _ in range(_MOST_STEPS):
        values[climbing], gradients, precisions[climbing] = _local_shape(log_density, points[climbing])
        moves = np.linalg.solve(precisions[climbing], gradients[..., None])[..., 0]
        moves *= _LONGEST_MOVE / np.maximum(np.abs(moves).max(axis=1, keepdims=True), _LONGEST_MOVE)
        tried = points[climbing, None] + moves[:, None] * _STEP_LENGTHS[:, None]
        tried_values = _evaluate(log_density, tried)
        gains = tried_values.max(axis=1) - values[climbing]
        better = gains > 0
        points[climbing[better]] = tried[better, tried_values[better].argmax(axis=1)]
        values[climbing[better]] += gains[better]
        climbing = climbing[gains > _SETTLED]
        if not len(climbing):
            break
    return Summits(points, values, precisions)


def highest(log_density: LogDensity, starts: Floats) -> float:
    """The highest log density that a climb from any of `starts`, (n, d), reaches."""
    return float(climb(log_density, starts).log_densities.max())


def find_modes(log_density: LogDensity, starts: Floats) -> tuple[Floats, Floats]:
    """The centres (modes, d) and covariances (modes, d, d) of the distinct modes that matter, the heaviest first.

    A mode's mass is taken from Laplace's approximation. Summits within about one standard deviation are one mode.
    """
    points, log_densities, precisions = climb(log_density, starts)
    log_masses = log_densities - np.linalg.slogdet(precisions)[1] / 2
    kept: list[int] = []
    for mode in np.argsort(-log_masses):
        offsets = points[kept] - points[mode]
        distances = np.einsum("ki,kij,kj->k", offsets, precisions[kept] + precisions[mode], offsets)
        if log_masses[mode] >= log_masses.max() - _NEGLIGIBLE and (distances > 1).all():
            kept.append(mode)
    return points[kept], np.linalg.inv(precisions[kept])


def _evaluate(log_density: LogDensity, points: Floats) -> Floats:
    """The log density at points (..., d). Impossible points get a finite value, so that differences stay numbers."""
    values = log_density(np.ascontiguousarray(points.reshape(-1, points.shape[-1]).T))
    return np.fmax(values, -1e100).reshape(points.shape[:-1])


def _local_shape(log_density: LogDensity, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Log densities, gradients, and minus the Hessians made positive definite, so that a Newton step leads uphill."""
    offsets, to_gradient, to_hessian = _stencil(points.shape[1])
    values = _evaluate(log_density, points[:, None] + offsets)
    rises = values - values[:, :1]
    hessians = np.einsum("ijs,ns->nij", to_hessian, rises).clip(-1e12, 1e12)
    curvatures, axes = np.linalg.eigh(hessians)
    precisions = axes * np.maximum(np.abs(curvatures), _LEAST_CURVATURE)[:, None] @ axes.transpose(0, 2, 1)
    return values[:, 0], rises @ to_gradient.T, precisions


@cache
def _stencil(dimensions: int) -> tuple[Floats, Floats, Floats]:
    """Central differences: s offsets (s, d), and their values' weights in a gradient (d, s) and a Hessian (d, d, s)."""
    axes = np.eye(dimensions)
    forward = np.vstack([axes, *(first + second for first, second in combinations(axes, 2))])
    offsets = _DIFFERENCE_STEP * np.vstack([np.zeros(dimensions), forward, -forward])
    forward_weights = np.vstack([np.zeros(dimensions), axes, 0 * forward[dimensions:]]).T / (2 * _DIFFERENCE_STEP)
    to_gradient = np.hstack([forward_weights, -forward_weights[:, 1:]])
    # The even part of a rise is offsetᵀ H offset / 2, which least squares solves for H.
    squares = np.einsum("si,sj->sij", offsets, offsets).reshape(len(offsets), -1)
    return offsets, to_gradient, np.linalg.pinv(squares / 2).reshape(dimensions, dimensions, -1)
