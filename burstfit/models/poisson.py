"""A gene that never switches off, whose counts are Poisson."""

import math
from dataclasses import replace

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.kinetics.closed_forms import poisson_log_pmf
from burstfit.kinetics.count_bounds import ORDERS, bound_from_moments
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.kinetics.promoter import POISSON_SHAPE
from burstfit.models.base import Model, RateValues
from burstfit.models.nulls import BestFit, Null
from burstfit.models.priors import LogNormal
from burstfit.models.quantities import MEAN


class PoissonModel(Model[LogNormal]):
    """A count is Poisson(mean × size factor). `x` and `z` are both the log mean.

    The mean is that of the observed count, so the number of copies changes only its prior.
    """

    name = "poisson"
    parameters = (MEAN,)
    estimates = (MEAN,)

    @classmethod
    def default_prior(cls, copies: int = 1) -> LogNormal:
        """That of copies × burst frequency × burst size under `nb`."""
        one_copy = LogNormal.default(MEAN)
        return replace(one_copy, means=(one_copy.means[0] + math.log(copies),))

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return poisson_log_pmf(x, grid)

    def for_copies(self, copies: int, x: Floats) -> tuple[Model, Floats]:
        return super().for_copies(copies, x + math.log(copies / self.copies))

    def log_estimates(self, x: Floats) -> Floats:
        return x

    def constrain(self, z: Floats) -> tuple[Floats, float]:
        return z, 0.0

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """The observed log mean, whose precision is the number of molecules, averaged with the prior's."""
        molecules = cells.counts.sum() + 0.5
        prior_precision = self.prior.sds[0] ** -2
        weighted_sum = (
            molecules * math.log(molecules / cells.steady_exposures.sum()) + prior_precision * self.prior.means[0]
        )
        variance = 1 / (molecules + prior_precision)
        return np.array([weighted_sum * variance]), np.array([[variance]])

    def nulls(self, fit: BestFit) -> list[Null]:
        """None, since no parameter describes bursting."""
        return []

    def simulate(self, rates: RateValues, sizes: Floats, times: Floats, rng: np.random.Generator) -> tuple[Ints, None]:
        return rng.poisson(rates[MEAN.name] * sizes), None

    def count_bound(self, rates: RateValues, tail: float, time: float = STEADY) -> int:
        """The factorial moment of order n is meanⁿ."""
        return bound_from_moments(ORDERS * math.log(rates[MEAN.name]), tail)

    def matched_nb(self, rates: RateValues, time: float = STEADY) -> tuple[float, float]:
        return POISSON_SHAPE / self.copies, rates[MEAN.name] / POISSON_SHAPE

    def mean_count(self, rates: RateValues) -> float:
        return rates[MEAN.name]
