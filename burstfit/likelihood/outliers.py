"""A likelihood in which one cell in a thousand is an outlier, whose count has nothing to do with the gene's rates.

Real tables hold doublets and cells of other types. One of them with 200 molecules of a nearly silent gene would
otherwise be overwhelming evidence for rare and large bursts.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import MAX_FITTED_COUNT, Cells
from burstfit.kinetics.grid import Grid
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.size_nodes import size_grid
from burstfit.models.base import Model

OUTLIER_SHARE = 1e-3
"""ε, the prior probability that a cell is an outlier."""

_CELLS_PER_EXAMINED = 50
"""The highest 2% of cells are examined as possible outliers, within the next three limits."""
_FEWEST_EXAMINED = 2
_MOST_EXAMINED = 12
"""Each candidate costs a solution of the model at its own size factor."""
_LEAST_CELLS_PER_EXAMINED = 4
"""At most a quarter are examined, so that enough remain to judge them by."""
_LEAST_DISPERSION = 0.01
"""Keeps the screening distribution a negative binomial where counts vary no more than Poisson ones."""


def log_outlier_probability(counts: Floats) -> Floats:
    """The log probability that a cell is an outlier and has the count n, log ε q(n), for each of `counts`.

    An outlier's n + 1 is uniform on the log scale, up to the largest count N that is fitted:

        q(n) = log((n + 2) / (n + 1)) / log(N + 2).
    """
    return np.log(np.log1p(1 / (counts + 1)) * (OUTLIER_SHARE / math.log(MAX_FITTED_COUNT + 2)))


class OutlierMixture:
    """The likelihood of one gene's counts, where a cell has the probability p(n | rates) + ε q(n).

    p is the model's distribution, and ε q(n) is the outliers' (`log_outlier_probability`). The factor 1 - ε on p is
    left out, being within a thousandth of 1. The sum is computed only for the `candidates`, a few cells that stand far
    above the rest. For the others, the `bulk`, ε q(n) adds little and p is used alone.

    Example:
        mixture = OutlierMixture(make_model("telegraph"), Cells(counts=counts, sizes=sizes))
        mixture.log_likelihood(np.log([[0.5], [10.0], [20.0]]))  # at this kon, burst size and koff
    """

    def __init__(self, model: Model, cells: Cells) -> None:
        self.model = model
        self.cells = cells
        positions = _candidate_positions(cells)
        self.candidates = cells.subset(positions)
        self.bulk = Likelihood(model, cells.without(positions))
        if self.has_candidates:
            self._candidate_grid = _grid_without_interpolation(self.candidates)
            self._log_as_outliers = log_outlier_probability(self.candidates.counts.astype(np.float64))[:, None]

    @property
    def has_candidates(self) -> bool:
        """Whether any cell may be an outlier. If none may, this is the plain likelihood."""
        return len(self.candidates) > 0

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood of all the cells, (draws,), at the model's `x` (parameters, draws)."""
        of_bulk = self.bulk.log_likelihood(x)
        if not self.has_candidates:
            return of_bulk
        log_as_ordinary = self.model.log_pmf(x, self._candidate_grid)  # (candidates, draws)
        return of_bulk + np.logaddexp(log_as_ordinary, self._log_as_outliers).sum(axis=0)

    def refine(self, x: Floats) -> bool:
        """Add size nodes for the bulk as the draws `x` need, and return whether any were. Candidates need none."""
        return self.bulk.refine(x)


def _grid_without_interpolation(cells: Cells) -> Grid:
    """The coarsest request for each cell's own log-likelihood in which every cell lies on a size node."""
    resolution = 0
    while True:
        grid = size_grid(cells, resolution, pointwise=True)
        if len(grid.counts) == len(cells):
            return grid
        resolution += 1


def _candidate_positions(cells: Cells) -> Ints:
    """The positions of the cells that may be outliers, highest first.

    Up to twelve cells with the highest count / (size + 1) are examined. One is a candidate if it is likelier as an
    outlier than under a negative binomial that has the moments of the cells that are not examined.
    """
    number = max(len(cells) // _CELLS_PER_EXAMINED, _FEWEST_EXAMINED)
    number = min(number, _MOST_EXAMINED, len(cells) // _LEAST_CELLS_PER_EXAMINED)
    # The 1 stops a tiny cell with a molecule or two from coming first.
    descending = np.argsort(-cells.counts / (cells.sizes + 1), kind="stable")
    examined = descending[:number]
    mean, shape = _fit_negative_binomial(cells.subset(descending[number:]))

    log_as_outliers = log_outlier_probability(cells.counts[examined].astype(np.float64))
    log_as_ordinary = [
        _negative_binomial_log_pmf(cells.counts[cell], mean * cells.sizes[cell], shape) for cell in examined.tolist()
    ]
    return examined[np.array(log_as_ordinary) < log_as_outliers]


def _fit_negative_binomial(cells: Cells) -> tuple[float, float]:
    """A negative binomial's mean m at size factor 1 and its shape r, by the method of moments.

    At size factor s, E[n] = m s and E[n (n - 1)] = m² s² (1 + 1 / r). Half a molecule is added to keep m positive.
    """
    counts, sizes = cells.counts, cells.sizes
    mean = (counts.sum() + 0.5) / sizes.sum()
    dispersion = float(counts @ (counts - 1) / (mean**2 * (sizes @ sizes))) - 1
    return mean, 1 / max(dispersion, _LEAST_DISPERSION)


def _negative_binomial_log_pmf(count: int, mean: float, shape: float) -> float:
    """log [Γ(n + r) / (Γ(r) n!) bⁿ / (1 + b)^(n + r)], for the count n, the shape r and the scale b = mean / r."""
    scale = mean / shape
    log_coefficient = math.lgamma(count + shape) - math.lgamma(shape) - math.lgamma(count + 1)
    return log_coefficient + count * math.log(scale) - (count + shape) * math.log1p(scale)
