"""A model joined to one gene's cells: what the samplers take."""

import numpy as np

from burstfit.counts import Cells, Floats
from burstfit.kinetics.grid import Grid
from burstfit.models.base import Model
from burstfit.models.levels import finer, level_grid

INTERPOLATION_TOLERANCE = 0.004
"""The largest estimated error in the total log-likelihood that `refine` accepts."""
_FINEST = 44


class Likelihood:
    """Size levels start coarse. A sampler calls `refine` with draws from where the posterior lies."""

    def __init__(self, model: Model, cells: Cells) -> None:
        self.model, self.cells = model, cells
        self.resolution = 0
        self._grids: dict[int, Grid] = {}

    @property
    def grid(self) -> Grid:
        """For the total log-likelihood, at the present resolution."""
        return self._grid(self.resolution)

    def guess(self) -> tuple[Floats, Floats]:
        return self.model.guess(self.cells)

    def unfold(self, z: Floats) -> tuple[Floats, Floats]:
        """`x`, and the log prior density of `z`."""
        x, log_jacobian = self.model.unfold(z)
        return x, self.model.prior.log_density(x) + log_jacobian

    def total(self, x: Floats) -> Floats:
        """The log-likelihood, (draws,)."""
        return self.model.log_pmf(x, self.grid)[0]

    def pointwise(self, x: Floats) -> Floats:
        """Each cell's log-likelihood, (cells, draws). Errors cancel less here than in a total, so it is finer."""
        return self.model.log_pmf(x, level_grid(self.cells, finer(self.resolution), pointwise=True))

    def refine(self, x: Floats) -> bool:
        """Add size levels until finer ones no longer move the total at these draws. Returns whether any were added."""
        before = self.resolution
        while self.resolution < _FINEST and not self._accurate(x):
            self.resolution += 1
        return self.resolution > before

    def _accurate(self, x: Floats) -> bool:
        if len(self.grid.sizes) == 1:
            return True
        coarse, fine = self.total(x), self.model.log_pmf(x, self._grid(finer(self.resolution)))[0]
        # Draws that are impossible on both grids have no error.
        return not np.any((coarse > fine + INTERPOLATION_TOLERANCE) | (coarse < fine - INTERPOLATION_TOLERANCE))

    def _grid(self, resolution: int) -> Grid:
        if resolution not in self._grids:
            self._grids[resolution] = level_grid(self.cells, resolution)
        return self._grids[resolution]
