"""Instant bursts of geometric size: the negative binomial."""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.kinetics.closed_forms import nb_log_pmf
from burstfit.kinetics.grid import Grid
from burstfit.models.base import Model
from burstfit.models.moments import guess_from_moments
from burstfit.models.priors import Flat, LogNormal


class NegativeBinomial(Model[LogNormal | Flat]):
    """`z` is (log mean, log φ) of one copy, with φ = 1 / kon.

    Under the flat prior φ is counted from its least value, 1 / r_max, so that `z` has no boundary.
    """

    name = "nb"
    parameters = ("burst_frequency", "burst_size")
    estimates = ("burst_frequency", "burst_size", "mean")

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return nb_log_pmf(x, grid, self.copies)

    def log_estimates(self, x: Floats) -> Floats:
        return np.array([x[0], x[1], x[0] + x[1] + math.log(self.copies)])

    def constrain(self, z: Floats) -> tuple[Floats, Floats | float]:
        if not isinstance(self.prior, Flat):
            return np.array([-z[1], z[0] + z[1]]), 0.0
        log_phi = np.logaddexp(z[1], -math.log(self.prior.r_max))
        return np.array([-log_phi, z[0] + log_phi]), z[1] - log_phi

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        if not isinstance(self.prior, Flat):
            return guess_from_moments(cells, self.prior, self.copies)
        centre, covariance = guess_from_moments(cells, self.prior.nearest_log_normal, self.copies)
        phi, spread = math.exp(centre[1]), math.sqrt(covariance[1, 1])
        # Data that want a φ below the least press the posterior against it.
        excess = max(phi - 1 / self.prior.r_max, phi * spread / 2)
        stretch = np.array([1, min(phi / excess, 1 / spread)])
        return np.array([centre[0], math.log(excess)]), covariance * np.outer(stretch, stretch)
