"""Finding the modes of a density, from many starts at once."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from burstfit.arrays import Floats

type LogDensity = Callable[[Floats], Floats]
"""From points (d, n) to (n,)."""

_STEP = 1e-3
_LENGTHS = np.array([2.0, 1.0, 0.35, 0.1])
_LONGEST_MOVE = 1.5
_LEAST_CURVATURE = 0.25
_SETTLED = 0.02
_MOST_STEPS = 40
_NEGLIGIBLE = 12.0
"""A mode is dropped whose log mass is this far below the largest."""


def climb(log_density: LogDensity, starts: Floats) -> tuple[Floats, Floats, Floats]:
    """Newton's method from each of `starts` (n, d). Returns the summits, their heights, and precisions (n, d, d)."""
    points, heights = starts.copy(), np.empty(len(starts))
    precisions, moving = np.empty((*starts.shape, starts.shape[1])), np.arange(len(starts))
    for _ in range(_MOST_STEPS):
        heights[moving], slopes, precisions[moving] = _local_shape(log_density, points[moving])
        moves = np.linalg.solve(precisions[moving], slopes[..., None])[..., 0]
        moves *= _LONGEST_MOVE / np.maximum(np.abs(moves).max(axis=1, keepdims=True), _LONGEST_MOVE)
        tried = points[moving, None] + moves[:, None] * _LENGTHS[:, None]
        values = _at(log_density, tried)
        gains = values.max(axis=1) - heights[moving]
        better = gains > 0
        points[moving[better]] = tried[better, values[better].argmax(axis=1)]
        heights[moving[better]] += gains[better]
        moving = moving[gains > _SETTLED]
        if not len(moving):
            break
    return points, heights, precisions


def find_modes(log_density: LogDensity, starts: Floats) -> tuple[Floats, Floats]:
    """The centres and covariances of the distinct modes that matter, the heaviest first."""
    points, heights, precisions = climb(log_density, starts)
    masses = heights - np.linalg.slogdet(precisions)[1] / 2
    kept: list[int] = []
    for mode in np.argsort(-masses):
        offsets = points[kept] - points[mode]
        distances = np.einsum("ki,kij,kj->k", offsets, precisions[kept] + precisions[mode], offsets)
        if masses[mode] >= masses.max() - _NEGLIGIBLE and (distances > 1).all():
            kept.append(mode)
    return points[kept], np.linalg.inv(precisions[kept])


def _at(log_density: LogDensity, points: Floats) -> Floats:
    values = log_density(np.ascontiguousarray(points.reshape(-1, points.shape[-1]).T))
    return np.fmax(values, -1e100).reshape(points.shape[:-1])


def _local_shape(log_density: LogDensity, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Heights, gradients, and minus the Hessians made positive definite, so that a Newton step leads uphill."""
    offsets, to_slopes, to_curvatures = _stencil(points.shape[1])
    values = _at(log_density, points[:, None] + offsets)
    rises = values - values[:, :1]
    curvatures, axes = np.linalg.eigh(np.einsum("ijs,ns->nij", to_curvatures, rises).clip(-1e12, 1e12))
    precisions = axes * np.maximum(np.abs(curvatures), _LEAST_CURVATURE)[:, None] @ axes.transpose(0, 2, 1)
    return values[:, 0], rises @ to_slopes.T, precisions


@cache
def _stencil(dimensions: int) -> tuple[Floats, Floats, Floats]:
    """Central differences: offsets (s, d), and the weights of their values in a gradient (d, s) and a Hessian."""
    axes = np.eye(dimensions)
    forward = np.vstack([axes, *(first + second for first, second in combinations(axes, 2))])
    offsets = _STEP * np.vstack([np.zeros(dimensions), forward, -forward])
    squares = np.einsum("si,sj->sij", offsets, offsets).reshape(len(offsets), -1)
    to_slopes = np.vstack([np.zeros(dimensions), axes, 0 * forward[dimensions:]]).T / (2 * _STEP)
    to_slopes = np.hstack([to_slopes, -to_slopes[:, 1:]])
    return offsets, to_slopes, np.linalg.pinv(squares / 2).reshape(dimensions, dimensions, -1)
