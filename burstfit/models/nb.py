"""Instant bursts of geometric size: the negative binomial."""

import math

import numpy as np

from burstfit.counts import Cells, Floats
from burstfit.kinetics.closed_forms import nb_log_pmf
from burstfit.kinetics.grid import Grid
from burstfit.models.base import Model
from burstfit.models.moments import guess_from_moments


class NegativeBinomial(Model):
    """`z` is (log mean, log φ) of one copy, with φ = 1 / kon."""

    name = "nb"
    parameters = ("burst_frequency", "burst_size")
    estimates = ("burst_frequency", "burst_size", "mean")

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return nb_log_pmf(x, grid, self.copies)

    def log_estimates(self, x: Floats) -> Floats:
        return np.array([x[0], x[1], x[0] + x[1] + math.log(self.copies)])

    def unfold(self, z: Floats) -> tuple[Floats, float]:
        return np.array([-z[1], z[0] + z[1]]), 0.0

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        return guess_from_moments(cells, self.prior, self.copies)
