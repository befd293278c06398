"""Instant bursts of geometric size, which give a negative binomial: the telegraph model as koff goes to infinity."""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.kinetics.closed_forms import nb_log_pmf
from burstfit.kinetics.count_bounds import ORDERS, bound_from_moments
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.models.base import Model, RateValues
from burstfit.models.moments import guess_from_moments
from burstfit.models.nulls import BestFit, Null, never_switching
from burstfit.models.priors import Flat, LogNormal
from burstfit.models.quantities import BURST_FREQUENCY, BURST_RATE, BURST_SIZE, MEAN


class NegativeBinomialModel(Model[LogNormal | Flat]):
    """A count is negative binomial, with the shape copies × kon and the mean copies × kon × burst size × size factor.

    `z` is (log mean, log φ) of one copy, where φ = 1 / kon is the squared coefficient of variation beyond Poisson.
    The flat prior allows no φ below 1 / r_max. Under it, `z` has the log of φ's excess over that, and so no boundary.
    """

    name = "nb"
    parameters = (BURST_FREQUENCY, BURST_SIZE)
    estimates = (BURST_FREQUENCY, BURST_SIZE, MEAN)
    derived = (BURST_RATE,)
    has_flat_prior = True

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return nb_log_pmf(x, grid, self.copies)

    def log_estimates(self, x: Floats) -> Floats:
        log_kon, log_size = x
        return np.array([log_kon, log_size, log_kon + log_size + math.log(self.copies)])

    def log_derived(self, x: Floats) -> Floats:
        """Bursts take no time, so the promoter is always OFF and they begin at the rate kon."""
        return x[:1]

    def constrain(self, z: Floats) -> tuple[Floats, Floats | float]:
        if isinstance(self.prior, Flat):
            log_mean, log_excess = z
            log_phi = np.logaddexp(log_excess, -math.log(self.prior.r_max))
            return np.array([-log_phi, log_mean + log_phi]), log_excess - log_phi
        log_mean, log_phi = z
        return np.array([-log_phi, log_mean + log_phi]), 0.0

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        if not isinstance(self.prior, Flat):
            return guess_from_moments(cells, self.prior, self.copies)
        centre, covariance = guess_from_moments(cells, self.prior.nearest_log_normal, self.copies)
        phi = math.exp(centre[1])
        log_phi_sd = math.sqrt(covariance[1, 1])
        # Data that want a φ below the least one press the posterior against that boundary.
        excess = max(phi - 1 / self.prior.r_max, phi * log_phi_sd / 2)
        stretch = np.array([1, min(phi / excess, 1 / log_phi_sd)])
        return np.array([centre[0], math.log(excess)]), covariance * np.outer(stretch, stretch)

    def nulls(self, fit: BestFit) -> list[Null]:
        """Copies that are each ON or OFF for good."""
        return [never_switching(self.parameter_names, fit, self.copies)]

    def simulate(self, rates: RateValues, sizes: Floats, times: Floats, rng: np.random.Generator) -> tuple[Ints, None]:
        """A negative binomial count is Poisson about a gamma-distributed mean."""
        kon, burst_size = self.matched_nb(rates)
        return rng.poisson(rng.gamma(self.copies * kon, burst_size * sizes)), None

    def count_bound(self, rates: RateValues, tail: float, time: float = STEADY) -> int:
        """With the shape r, the factorial moment of order n is r (r + 1) … (r + n - 1) × burst sizeⁿ."""
        kon, burst_size = self.matched_nb(rates)
        return bound_from_moments(np.log((self.copies * kon + (ORDERS - 1)) * burst_size).cumsum(), tail)

    def matched_nb(self, rates: RateValues, time: float = STEADY) -> tuple[float, float]:
        return rates[BURST_FREQUENCY.name], rates[BURST_SIZE.name]

    def mean_count(self, rates: RateValues) -> float:
        return self.copies * rates[BURST_FREQUENCY.name] * rates[BURST_SIZE.name]
