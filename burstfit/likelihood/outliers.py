"""A likelihood in which one cell in a thousand is a stray, whose count has nothing to do with the gene's rates.

Real tables hold doublets and cells of other types. One of them with 200 molecules of a nearly silent gene would
otherwise be overwhelming evidence that its side has rarer and larger bursts.
"""

import math
from itertools import count

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import MAX_FITTED_COUNT, Cells
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.size_nodes import size_grid
from burstfit.models.base import Model

_SHARE = 1e-3
_FEWEST_SUSPECTS, _MOST_SUSPECTS = 2, 12


def log_stray(counts: Floats) -> Floats:
    """The chance that a cell is a stray with this count. A stray's count + 1 is uniform on the log scale."""
    return np.log(np.log1p(1 / (counts + 1)) * (_SHARE / math.log(MAX_FITTED_COUNT + 2)))


class OutlierMixture:
    """The mixture is computed for the few cells that stand far above the rest. For the others it changes little."""

    def __init__(self, model: Model, cells: Cells) -> None:
        self.model, self.cells = model, cells
        suspects = np.array(_suspects(cells), np.int64)
        self.bulk = Likelihood(model, cells.without(suspects))
        self.suspects = cells.subset(suspects)
        if len(suspects):
            grids = (size_grid(self.suspects, resolution, pointwise=True) for resolution in count())
            self._grid = next(grid for grid in grids if len(grid.counts) == len(suspects))  # a level for each
            self._as_strays = log_stray(self.suspects.counts.astype(np.float64))[:, None]

    @property
    def has_suspects(self) -> bool:
        return len(self.suspects.counts) > 0

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood, (draws,)."""
        total = self.bulk.log_likelihood(x)
        if self.has_suspects:
            return total + np.logaddexp(self.model.log_pmf(x, self._grid), self._as_strays).sum(axis=0)
        return total


def _suspects(cells: Cells) -> list[int]:
    """Those of the highest 2% that are likelier as strays than under a negative binomial fitted to the others."""
    number = min(max(len(cells.counts) // 50, _FEWEST_SUSPECTS), _MOST_SUSPECTS, len(cells.counts) // 4)
    order = np.argsort(-cells.counts / (cells.sizes + 1), kind="stable")
    highest, counts, sizes = order[:number], cells.counts[order[number:]], cells.sizes[order[number:]]
    mean = (counts.sum() + 0.5) / sizes.sum()
    shape = 1 / max(float(counts @ (counts - 1) / (mean**2 * (sizes @ sizes))) - 1, 0.01)
    suspects = []
    for cell, as_stray in zip(highest.tolist(), log_stray(cells.counts[highest].astype(np.float64)), strict=True):
        molecules, burst = cells.counts[cell], mean * cells.sizes[cell] / shape
        ways = math.lgamma(molecules + shape) - math.lgamma(shape) - math.lgamma(molecules + 1)
        if ways + molecules * math.log(burst) - (molecules + shape) * math.log1p(burst) < as_stray:
            suspects.append(cell)
    return suspects
