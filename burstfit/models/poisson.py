"""A gene that never switches off."""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.kinetics.closed_forms import poisson_log_pmf
from burstfit.kinetics.grid import Grid
from burstfit.models.base import Model
from burstfit.models.priors import LogNormal


class Poisson(Model[LogNormal]):
    """The one parameter is the mean of the observed count, so the number of copies changes nothing."""

    name = "poisson"
    parameters = ("mean",)
    estimates = ("mean",)

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return poisson_log_pmf(x, grid)

    def log_estimates(self, x: Floats) -> Floats:
        return x

    def constrain(self, z: Floats) -> tuple[Floats, float]:
        return z, 0.0

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        molecules, prior_precision = cells.counts.sum() + 0.5, self.prior.sds[0] ** -2
        pull = molecules * math.log(molecules / cells.sizes.sum()) + prior_precision * self.prior.means[0]
        variance = 1 / (molecules + prior_precision)
        return np.array([pull * variance]), np.array([[variance]])
