"""A model joined to one gene's cells: what the samplers take."""

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import Grid
from burstfit.likelihood.size_nodes import SizeNodes, finer
from burstfit.models.base import Model

TOLERANCE = 0.007
"""The largest estimated error in the total log-likelihood that `refine` accepts."""
_FINEST = 44


class Likelihood:
    """Size levels start coarse. A sampler calls `refine` with draws from where the posterior lies."""

    def __init__(self, model: Model, cells: Cells) -> None:
        self.model, self.cells = model, cells
        self.resolution = 0
        self._levels = SizeNodes(cells)
        self._grids: dict[int, Grid] = {}

    @property
    def grid(self) -> Grid:
        """For the total log-likelihood, at the present resolution."""
        return self._grid(self.resolution)

    def guess(self) -> tuple[Floats, Floats]:
        return self.model.guess(self.cells)

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """`x`, and the log prior density of `z`."""
        x, log_jacobian = self.model.constrain(z)
        return x, self.model.prior.log_density(x) + log_jacobian

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood, (draws,)."""
        return self.model.log_pmf(x, self.grid)[0]

    def pointwise(self, x: Floats) -> Floats:
        """Each cell's log-likelihood, (cells, draws). Errors cancel less here than in a total, so it is finer."""
        return self.model.log_pmf(x, self._levels.grid(finer(self.resolution), pointwise=True))

    def refine(self, x: Floats) -> bool:
        """Add size levels until finer ones no longer move the total at these draws. Returns whether any were added."""
        totals: dict[int, Floats] = {}

        def error(resolution: int) -> float:
            for wanted in (resolution, finer(resolution)):
                if wanted not in totals:
                    # Draws that are impossible on both grids have no error.
                    totals[wanted] = np.maximum(self.model.log_pmf(x, self._grid(wanted))[0], -1e300)
            return float(abs(totals[resolution] - totals[finer(resolution)]).max())

        if len(self.grid.sizes) == 1 or self.resolution == _FINEST or not error(self.resolution) > TOLERANCE:
            return False
        # With a margin, since whoever calls this must now evaluate all their draws again.
        while self.resolution < _FINEST and (excess := error(self.resolution) / TOLERANCE) > 0.7:
            self.resolution = finer(self.resolution) if excess > 6 else self.resolution + 1
        return True

    def _grid(self, resolution: int) -> Grid:
        if resolution not in self._grids:
            self._grids[resolution] = self._levels.grid(resolution)
        return self._grids[resolution]
