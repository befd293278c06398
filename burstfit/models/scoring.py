"""A cheap search for a posterior's modes from many starts, by Fisher's method of scoring.

Newton's method takes about d² likelihoods for each step in d dimensions. Scoring takes d + 1, since the covariance of
the cells' own gradients stands in for the Hessian. The likelihood here is a rough one: sizes are rounded, a small share
of cells are outliers, and nothing is overcounted. So the result is only a model's `guess`.
"""

import math
from dataclasses import replace

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.kinetics.grid import Grid
from burstfit.models.base import Model

_SIZE_STEP = 0.3
"""Log sizes are rounded to this."""
_LOG_OUTLIER_SCALE = math.log(1e-5)
"""A count n has at least this probability over n + 1."""
_TOLERANCE = 1e-8
_DIFFERENCE_STEP = 0.01
_LONGEST_MOVE = 1.5
_STEP_LENGTHS = np.array([1.0, 0.45, 0.15, 0.03])
_DAMPINGS = np.append(0.0, np.geomspace(0.01, 1e9, 60))
_SETTLED = 0.03
"""A climb ends with a step that gains less log density than this."""
_ROUNDS = ((5, 24), (5, 12), (25, 5))
"""So many steps, for so many of the highest distinct points."""
_NEGLIGIBLE = 20.0
"""A summit this far below the highest is dropped."""
_SAME_MODE = 4.0
"""Points within this squared distance, in standard deviations, are on their way to one mode."""


class _RoughPosterior:
    """The posterior of a model's `z`, with one log probability for each kind of cell in a time course."""

    def __init__(self, model: Model, cells: Cells) -> None:
        self._model = model
        self._reach = 5 * int(cells.counts.max()) + 100
        log_sizes = np.log(cells.exposures)
        rounded = log_sizes.mean() + _SIZE_STEP * np.round((log_sizes - log_sizes.mean()) / _SIZE_STEP)
        cells = replace(cells, sizes=np.exp(rounded), extrinsic=None)
        self._grids: dict[int, Grid] = {}
        weights = []
        for copies, members in cells.by_copies(model.copies):
            self._grids[copies], own_weights = _kinds_of_cell(cells.subset(members))
            weights.append(own_weights)
        self._weights = np.concatenate(weights)
        grids = self._grids.values()
        self._log_floors = _LOG_OUTLIER_SCALE - np.log1p(np.concatenate([grid.counts for grid in grids]))
        _, time_of_kind = np.unique(
            np.concatenate([grid.times.repeat(np.diff(grid.starts)) for grid in grids]), return_inverse=True
        )
        self._cells_at_time = np.eye(time_of_kind.max() + 1)[:, time_of_kind] * self._weights

    def _terms(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """At points (..., d): each kind's log probability (..., kinds), the log prior (...), and `x` (..., d)."""
        model = self._model
        x, log_jacobian = model.constrain(np.ascontiguousarray(z.reshape(-1, z.shape[-1]).T))
        log_pmf = np.vstack([model.solver(copies, self._reach)(x, grid) for copies, grid in self._grids.items()])
        floored = np.logaddexp(np.fmax(log_pmf.T, -1e100), self._log_floors)
        log_prior = np.fmax(model.prior.log_density(x) + log_jacobian, -1e100)
        return floored.reshape(*z.shape[:-1], -1), log_prior.reshape(z.shape[:-1]), x.T.reshape(z.shape)

    def log_density(self, z: Floats) -> Floats:
        """At points (..., d)."""
        log_pmf, log_prior, _ = self._terms(z)
        return log_pmf @ self._weights + log_prior

    def local_shape(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """At points (n, d): the log density, its gradient, and the information (n, d, d) with the prior's precision."""
        dimensions = points.shape[1]
        terms = self._terms(points[:, None] + _DIFFERENCE_STEP * np.eye(dimensions + 1, dimensions, -1))
        scores, prior_slopes, x_slopes = ((own[:, 1:] - own[:, :1]) / _DIFFERENCE_STEP for own in terms)
        # Each time's scores are centred. Far from a mode their mean is large, and would make the steps tiny.
        totals = scores @ self._cells_at_time.T
        information = (scores * self._weights) @ scores.mT - (totals / self._cells_at_time.sum(axis=1)) @ totals.mT
        information += x_slopes @ np.linalg.inv(self._model.prior.covariance) @ x_slopes.mT
        # A forward difference is off by half a step times the curvature.
        gradients = totals.sum(axis=2) + prior_slopes + _DIFFERENCE_STEP / 2 * information.diagonal(axis1=1, axis2=2)
        return terms[0][:, 0] @ self._weights + terms[1][:, 0], gradients, information


def _kinds_of_cell(cells: Cells) -> tuple[Grid, Floats]:
    """The grid with a row for each distinct time, size, count and number of sites, and how many cells each has."""
    sites = np.full(len(cells), NO_SITE_CALL) if cells.sites is None else cells.sites
    kinds, weights = np.unique(
        np.transpose([cells.times, cells.sizes, cells.counts, sites]), axis=0, return_counts=True
    )
    levels, starts = np.unique(kinds[:, :2], axis=0, return_index=True)
    times, sizes = np.ascontiguousarray(levels.T)
    counts, sites = np.ascontiguousarray(kinds[:, 2:].T, np.int64)
    rows = len(kinds)
    starts = np.append(starts, rows)
    grid = Grid(sizes, times, starts, counts, sites, np.ones(rows), np.arange(rows), rows, _TOLERANCE, -math.inf)
    return grid, weights.astype(float)


def rough_modes(model: Model, cells: Cells, starts: Floats) -> tuple[Floats, Floats]:
    """The centres (modes, d) and covariances (modes, d, d) in `z` of the highest summits that `starts` (n, d) lead to.

    All starts take a few steps, and only the best go on to the top.
    """
    posterior = _RoughPosterior(model, cells)
    points = starts
    for steps, survivors in _ROUNDS:
        points, values, information = _climb(posterior, points[:survivors].copy(), steps)
        kept: list[int] = []
        for point in np.argsort(-values):
            offsets = points[kept] - points[point]
            if (np.einsum("ki,kij,kj->k", offsets, information[kept], offsets) > _SAME_MODE).all():
                kept.append(point)
        points = points[kept]
    matters = values[kept] >= values.max() - _NEGLIGIBLE
    return points[matters], np.linalg.inv(information[kept][matters] + 1e-3 * np.eye(starts.shape[1]))


def _climb(posterior: _RoughPosterior, points: Floats, steps: int) -> tuple[Floats, Floats, Floats]:
    """Move `points` uphill. Returns them, their log densities, and the information where each last stood."""
    values = np.empty(len(points))
    information = np.empty((*points.shape, points.shape[1]))
    climbing = np.arange(len(points))
    for _ in range(steps):
        values[climbing], gradients, information[climbing] = posterior.local_shape(points[climbing])
        tried = points[climbing, None] + _damped_moves(gradients, information[climbing])
        tried_values = posterior.log_density(tried)
        gains = tried_values.max(axis=1) - values[climbing]
        better = gains > 0
        points[climbing[better]] = tried[better, tried_values[better].argmax(axis=1)]
        values[climbing[better]] += gains[better]
        climbing = climbing[gains > _SETTLED]
        if not len(climbing):
            break
    return points, values, information


def _damped_moves(gradients: Floats, information: Floats) -> Floats:
    """Levenberg-Marquardt moves, (n, `_STEP_LENGTHS`, d), each damped just enough to keep within its length."""
    curvatures, axes = np.linalg.eigh(information)
    along_axes = (gradients[:, None] @ axes) / (np.maximum(curvatures, 1e-3)[:, None] + _DAMPINGS[:, None])
    lengths = np.linalg.norm(along_axes, axis=2)
    allowed = np.minimum(lengths[:, :1], _LONGEST_MOVE) * _STEP_LENGTHS
    chosen = np.minimum((lengths[:, None] > allowed[..., None]).sum(axis=2), len(_DAMPINGS) - 1)
    return (np.take_along_axis(along_axes, chosen[..., None], axis=1) @ axes.mT).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
