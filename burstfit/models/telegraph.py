"""The telegraph model (Peccoud and Ycart 1995).

A promoter opens at rate kon and closes at koff. While it is open it makes mRNA at ksyn = burst size × koff, and each
molecule decays at rate 1.
"""

import math
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.promoter import Promoter
from burstfit.kinetics.telegraph import recursion
from burstfit.kinetics.telegraph.promoter import TelegraphPromoter
from burstfit.messages import option
from burstfit.models.base import CompiledModel, Model, RateValues
from burstfit.models.moments import each_updated_by_moments, prior_of_moments
from burstfit.models.nulls import BestFit, Null, never_switching
from burstfit.models.priors import LogNormal, normal_log_density
from burstfit.models.quantities import (
    BURST_DURATION,
    BURST_FREQUENCY,
    BURST_RATE,
    BURST_SIZE,
    KOFF,
    KSYN,
    MEAN,
    ON_FRACTION,
    Parameter,
    Quantity,
)
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log, log_add_exp
from burstfit.simd.lanes import WIDTH, load, padded, splat, sqrt, store
from burstfit.simd.shared import shared_class

_ESTIMATES = 5
"""How many the model has, besides what it derives."""
_LOG_INSTANT_KOFF = 14.0
"""Bursts that end this fast are as good as instant."""
_PRIOR_REACH = 4.0
"""A time course's solver must cover a prior out to this many standard deviations."""


class TelegraphModel(Model[LogNormal]):
    """`z` is (log mean, log φ, log koff) of one copy.

    φ = koff / (kon (1 + kon + koff)) is the squared coefficient of variation beyond Poisson. A snapshot fixes the mean
    and φ well and koff poorly, so these coordinates straighten the ridge that the posterior has in the rates.
    """

    name = "telegraph"
    parameters: ClassVar[tuple[Parameter, ...]] = (BURST_FREQUENCY, BURST_SIZE, KOFF)
    estimates: ClassVar[tuple[Quantity, ...]] = (BURST_FREQUENCY, BURST_SIZE, KOFF, KSYN, MEAN)
    derived: ClassVar[tuple[Quantity, ...]] = (ON_FRACTION, BURST_RATE, BURST_DURATION)
    has_promoter = True

    def starting(self, start: str, distinct_times: int = 1) -> Self:
        """Refuses what the solver of time courses cannot do: JAX, and a prior that its range would cut short."""
        from burstfit.kinetics.telegraph.transient import LOG_RATE_RANGES

        if self.backend != "numba":
            raise UsageError(
                f"{option('backend', self.backend)} is for the steady state only. With a time course, leave it out."
            )
        for row, (_, highest) in enumerate(LOG_RATE_RANGES):
            reach = self.prior.means[row] + _PRIOR_REACH * self.prior.sds[row]
            if reach > highest:
                raise UsageError(
                    f"The prior of {self.prior.names[row]} reaches {math.exp(reach):.2g}, but time courses are solved "
                    f"up to {math.exp(highest):.2g}. Give {option('prior')} a smaller median or log sd."
                )
        return super().starting(start, distinct_times)

    @property
    def max_count(self) -> int:
        # Two copies cost one sum for each observed count; more need whole convolutions, whose cost is quadratic.
        steady = {1: super().max_count, 2: 20_000}.get(self.copies, 2_000)
        # The cost of a time course grows as the largest count to the power 1.5.
        return min(steady, 10_000) if self.start else steady

    @property
    def relative_cost(self) -> float:
        steady = self.copies**2 * (100 if self.backend == "jax" else 1)
        return steady * 3 * self.distinct_times if self.start else steady

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        # Only the usual solver is imported at start-up.
        if self.start:
            from burstfit.kinetics.telegraph import transient

            return transient.log_pmf(x, grid, self.copies, self.start)
        if self.backend == "jax":
            from burstfit.kinetics.telegraph import tridiagonal

            return tridiagonal.log_pmf(x, grid, self.copies)
        return recursion.log_pmf(x, grid, self.copies)

    def log_estimates(self, x: Floats) -> Floats:
        return _log_reported(padded(x[:3]), self.copies)[:_ESTIMATES, : x.shape[1]]

    def log_derived(self, x: Floats) -> Floats:
        return _log_reported(padded(x[:3]), self.copies)[_ESTIMATES:, : x.shape[1]]

    @cached_property
    def compiled(self) -> CompiledModel | None:
        """A subclass is another model, and has none."""
        if type(self) is not TelegraphModel or self.start or self.backend != "numba":
            return None
        return _CompiledTelegraph(self.copies, *self.prior.density_terms)

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        x_and_jacobian = _constrain(padded(z))[:, : z.shape[1]]
        return x_and_jacobian[:3], x_and_jacobian[3]

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """Few molecules come from rare bursts, or from a slow promoter that is mostly ON. The first counts double."""
        return each_updated_by_moments(cells, self.copies, *self._priors_of_guesses)

    @cached_property
    def _priors_of_guesses(self) -> tuple[Floats, Floats]:
        branches = [prior_of_moments(self.prior, mostly_on) for mostly_on in (False, False, True)]
        return np.array([centre for centre, _ in branches]), np.array([covariance for _, covariance in branches])

    def nulls(self, fit: BestFit) -> list[Null]:
        """Copies that are each ON or OFF for good; and instant bursts, so that koff must be bounded on both sides."""
        return [never_switching(self.parameter_names, fit, self.copies), self.instant_bursts(fit)]

    def instant_bursts(self, fit: BestFit) -> Null:
        """The null of an infinite koff."""
        return Null((KOFF.name,), lambda: self._best_with_instant_bursts(fit))

    def _best_with_instant_bursts(self, fit: BestFit) -> float:
        """The search sets out from the bursts that have the fit's mean and variance."""
        log_kon, log_size, log_koff = fit.x[:3]
        log_switching = np.logaddexp(log_kon, log_koff)
        log_mean = log_kon + log_size + log_koff - log_switching
        log_shape = log_kon + np.logaddexp(0, log_switching) - log_koff
        matched = fit._replace(x=np.array([log_shape, log_mean - log_shape, *fit.x[2:]]))
        return matched.highest_with(self.solver, {2: _LOG_INSTANT_KOFF})

    def promoter(self, rates: RateValues) -> Promoter:
        return TelegraphPromoter(rates[BURST_FREQUENCY.name], rates[KOFF.name], rates[KSYN.name])

    def rate_arrays(self, x: Floats) -> tuple[Floats, Floats]:
        kon, burst_size, koff = np.exp(x[:3].clip(-300, 300))
        never = np.zeros(x.shape[1])
        return np.array([[never, koff], [kon, never]]), np.array([never, burst_size * koff])


@shared_class
class _CompiledTelegraph(NamedTuple):
    """The fields after `copies` are the prior's `density_terms`."""

    copies: int
    centre: Floats
    whitening: Floats
    constant: float

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        x_and_jacobian = _constrain(z)
        x = x_and_jacobian[:3]
        return x, normal_log_density(x, self.centre, self.whitening, self.constant) + x_and_jacobian[3]

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return recursion.log_pmf_kernel(x, grid, self.copies)

    def log_reported(self, x: Floats) -> Floats:
        return _log_reported(x, self.copies)


@kernel
def _constrain(z: Floats) -> Floats:
    """From `z` (3, draws) to the three rows of `x`, and a fourth with the log Jacobian."""
    out = np.empty((4, z.shape[1]))
    for column in range(0, z.shape[1], WIDTH):
        log_mean = load(z, 0, column)
        log_phi = load(z, 1, column)
        log_koff = load(z, 2, column)
        koff = exp(log_koff)
        koff_over_phi = exp(log_koff - log_phi)
        # The positive root of kon² + (1 + koff) kon = koff / φ, in the form that does not cancel.
        kon = 2.0 * koff_over_phi / (1.0 + koff + sqrt((1.0 + koff) * (1.0 + koff) + 4.0 * koff_over_phi))
        log_kon = log(kon)
        log_size = log_mean + log(kon + koff) - log_kon - log_koff
        store(out, 0, column, log_kon)
        store(out, 1, column, log_size)
        store(out, 2, column, log_koff)
        store(out, 3, column, 0.0 - log(1.0 + kon / (1.0 + kon + koff)))
    return out


@kernel
def _log_reported(x: Floats, copies: int) -> Floats:
    """From `x` (3, draws) to the logs of the model's five `estimates`, and then of the three that it derives.

    The promoter is ON for kon / (kon + koff) of the time. The mean is copies × ksyn times that. As many bursts begin as
    end, which is koff times that.
    """
    out = np.empty((_ESTIMATES + 3, x.shape[1]))
    for column in range(0, x.shape[1], WIDTH):
        log_kon = load(x, 0, column)
        log_size = load(x, 1, column)
        log_koff = load(x, 2, column)
        log_ksyn = log_size + log_koff
        log_on_fraction = -log_add_exp(splat(0.0), log_koff - log_kon)
        store(out, 0, column, log_kon)
        store(out, 1, column, log_size)
        store(out, 2, column, log_koff)
        store(out, 3, column, log_ksyn)
        store(out, 4, column, log_ksyn + log_on_fraction + math.log(copies))
        store(out, 5, column, log_on_fraction)
        store(out, 6, column, log_on_fraction + log_koff)
        store(out, 7, column, -log_koff)
    return out
