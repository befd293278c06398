"""A model joined to one gene's cells, which is what the samplers take."""

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import Grid
from burstfit.likelihood.size_nodes import SizeNodes, finer
from burstfit.models.base import Model
from burstfit.models.modes import find_modes

TOLERANCE = 0.007
"""The largest estimated error in the total log-likelihood that `refine` accepts."""
_FINEST = 44
"""The highest resolution of the size nodes."""
_SEARCH_RESOLUTION = 8
"""For the search for modes, which has no posterior yet to check a coarser one on."""
_MODE_WIDENING = 1.5
"""The factor on a mode's covariance, since Laplace's approximation is often too narrow."""


class Likelihood:
    """The likelihood of one gene's counts under a model, with the model's prior: a sampler's `Target`.

    The distribution is solved at a few size nodes and interpolated to each cell's own size factor. The nodes start
    coarse, and a sampler calls `refine` once it knows where the posterior lies.

    Example:
        likelihood = Likelihood(make_model("telegraph"), Cells(counts=counts, sizes=sizes))
        likelihood.log_likelihood(np.log([[0.5], [10.0], [20.0]]))  # at this kon, burst size and koff
    """

    def __init__(self, model: Model, cells: Cells) -> None:
        self.model = model
        self.cells = cells
        self.resolution = 0
        """How fine the size nodes are, from 0."""
        self._nodes = SizeNodes(cells)
        self._grids: dict[int, Grid] = {}

    @property
    def grid(self) -> Grid:
        """The request for the total log-likelihood, at the present resolution."""
        return self._grid_at(self.resolution)

    def guess(self) -> tuple[Floats, Floats]:
        """Rough means and covariances of the posterior in `z`: the model's guesses, or the modes that they lead to."""
        centres, covariances = self.model.guess(self.cells)
        if not self.model.multimodal:
            return centres, covariances
        grid = self._grid_at(_SEARCH_RESOLUTION)

        def log_posterior(z: Floats) -> Floats:
            x, log_jacobian = self.model.constrain(z)
            return self.model.log_pmf(x, grid)[0] + self.model.prior.log_density(x) + log_jacobian

        centres, covariances = find_modes(log_posterior, centres)
        return centres, covariances * _MODE_WIDENING

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """The model's `x` at draws of `z`, and the log prior density of each draw in `z`, Jacobian included."""
        x, log_jacobian = self.model.constrain(z)
        return x, self.model.prior.log_density(x) + log_jacobian

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood of all the cells, (draws,), at `x` (parameters, draws)."""
        return self.model.log_pmf(x, self.grid)[0]

    def pointwise(self, x: Floats) -> Floats:
        """Each cell's log-likelihood, (cells, draws). It uses finer nodes, since errors cancel only in a total."""
        return self.model.log_pmf(x, self._nodes.grid(finer(self.resolution), pointwise=True))

    def refine(self, x: Floats) -> bool:
        """Add size nodes until finer ones no longer move the log-likelihood at the draws `x`.

        Returns whether any were added, in which case the caller's earlier log-likelihoods are out of date.
        """
        totals: dict[int, Floats] = {}

        def total(resolution: int) -> Floats:
            if resolution not in totals:
                # The floor gives no error to a draw that is impossible at both resolutions.
                totals[resolution] = np.maximum(self.model.log_pmf(x, self._grid_at(resolution))[0], -1e300)
            return totals[resolution]

        def error_over_tolerance() -> float:
            return float(abs(total(self.resolution) - total(finer(self.resolution))).max()) / TOLERANCE

        if len(self.grid.sizes) == 1 or self.resolution == _FINEST or not error_over_tolerance() > 1:
            return False
        # Go on to well within the tolerance, since each refinement makes the caller evaluate all its draws again.
        while self.resolution < _FINEST and error_over_tolerance() > 0.7:
            far_off = error_over_tolerance() > 6
            self.resolution = finer(self.resolution) if far_off else self.resolution + 1
        return True

    def _grid_at(self, resolution: int) -> Grid:
        if resolution not in self._grids:
            self._grids[resolution] = self._nodes.grid(resolution)
        return self._grids[resolution]
