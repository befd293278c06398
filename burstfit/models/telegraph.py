"""A promoter that opens at rate kon, closes at koff, and while open makes mRNA at ksyn = burst size × koff."""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph import recursion
from burstfit.models.base import Model
from burstfit.models.moments import guess_from_moments
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log, log_add_exp
from burstfit.simd.lanes import WIDTH, load, padded, sqrt, store


class Telegraph(Model):
    """`z` is (log mean, log φ, log koff) of one copy, with φ = koff / (kon (1 + kon + koff))."""

    name = "telegraph"
    parameters = ("burst_frequency", "burst_size", "koff")
    estimates = ("burst_frequency", "burst_size", "koff", "ksyn", "mean")

    @property
    def max_count(self) -> int:
        # Two copies cost one sum for each observed count; more need whole convolutions, whose cost is quadratic.
        return {1: super().max_count, 2: 20_000}.get(self.copies, 2_000)

    @property
    def relative_cost(self) -> float:
        return self.copies**2 * (100 if self.backend == "jax" else 1)

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        if self.backend == "jax":
            from burstfit.kinetics.telegraph import tridiagonal

            return tridiagonal.log_pmf(x, grid, self.copies)
        return recursion.log_pmf(x, grid, self.copies)

    def log_estimates(self, x: Floats) -> Floats:
        return _log_estimates(padded(x), math.log(self.copies))[:, : x.shape[1]]

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        constrained = _constrain(padded(z))[:, : z.shape[1]]
        return constrained[:3], constrained[3]

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """Few molecules come from rare bursts, or from a promoter that is mostly ON and slow. Both need covering."""
        centre, covariance = guess_from_moments(cells, self.prior, self.copies)
        other_centre, other_covariance = guess_from_moments(cells, self.prior, self.copies, mostly_on=True)
        return np.array([centre, centre, other_centre]), np.array([covariance, covariance, other_covariance])


@kernel
def _constrain(z: Floats) -> Floats:
    out = np.empty((4, z.shape[1]))
    for column in range(0, z.shape[1], WIDTH):
        log_mean, log_phi, log_koff = load(z, 0, column), load(z, 1, column), load(z, 2, column)
        koff, product = exp(log_koff), exp(log_koff - log_phi)
        # The positive root of kon² + (1 + koff) kon = koff / φ, in the form that does not cancel.
        kon = 2.0 * product / (1.0 + koff + sqrt((1.0 + koff) * (1.0 + koff) + 4.0 * product))
        log_kon = log(kon)
        store(out, 0, column, log_kon)
        store(out, 1, column, log_mean + log(kon + koff) - log_kon - log_koff)
        store(out, 2, column, log_koff)
        store(out, 3, column, 0.0 - log(1.0 + kon / (1.0 + kon + koff)))
    return out


@kernel
def _log_estimates(x: Floats, log_copies: float) -> Floats:
    out = np.empty((5, x.shape[1]))
    for column in range(0, x.shape[1], WIDTH):
        log_kon, log_size, log_koff = load(x, 0, column), load(x, 1, column), load(x, 2, column)
        store(out, 0, column, log_kon)
        store(out, 1, column, log_size)
        store(out, 2, column, log_koff)
        store(out, 3, column, log_size + log_koff)
        store(out, 4, column, log_size + log_koff + log_kon - log_add_exp(log_kon, log_koff) + log_copies)
    return out
