"""The coordinates in which a Hamiltonian move sees the population. Its trajectories are straight lines in them.

A *position* is `theta` in such coordinates. Both are (chains, dimension), and have their positive entries in the same
places. A change of coordinates must keep volume, so that a position has the density of its `theta`.
"""

import numpy as np

from burstfit.arrays import Floats
from burstfit.models.population import ATANH_RHO, SD_FREQUENCY, SD_SIZE

_COVARIANCE = slice(SD_FREQUENCY, ATANH_RHO + 1)
"""The entries of `theta` that make up the covariance of log kon and log burst size."""


class Coordinates:
    """The entries of `theta` as they are."""

    def position(self, theta: Floats) -> Floats:
        """The position of each population."""
        return theta

    def theta(self, position: Floats) -> Floats:
        """The population at each position."""
        return position

    def jacobian(self, position: Floats) -> Floats:
        """d theta[i] / d position[j], (chains, i, j)."""
        chains, dimension = position.shape
        return np.tile(np.eye(dimension), (chains, 1, 1))


class MeanAndSize(Coordinates):
    """For instant bursts: the spreads and correlation of (log mean, log burst size), with log mean in log kon's place.

    Counts that are close to Poisson fix the spread of log mean = log kon + log burst size, and little else. In the two
    rates' standard deviations and ρ, that leaves a thin, curved ridge. Here that spread is a coordinate of its own.

    Volume is kept. In either pair of variables, a unit of (sd, sd, atanh ρ) is 4 det Σ units of the entries of the
    covariance Σ; and the shear from one pair to the other changes neither that determinant nor those units.
    """

    def position(self, theta: Floats) -> Floats:
        return _with_size_added(theta, 1)

    def theta(self, position: Floats) -> Floats:
        return _with_size_added(position, -1)

    def jacobian(self, position: Floats) -> Floats:
        sd_mean, sd_size, atanh_correlation = position[:, _COVARIANCE].T
        correlation = np.tanh(atanh_correlation)
        sd_kon = _with_size_added(position, -1)[:, SD_FREQUENCY]
        by_sd_mean = sd_mean - correlation * sd_size
        by_correlation = -sd_mean * sd_size * (1 - correlation**2)
        of_sd_kon = np.array([by_sd_mean, sd_size - correlation * sd_mean, by_correlation]) / sd_kon
        of_atanh_rho = np.array([sd_size / sd_mean, -np.ones_like(sd_kon), by_sd_mean]) / sd_kon
        jacobian = super().jacobian(position)
        jacobian[:, SD_FREQUENCY, _COVARIANCE] = of_sd_kon.T
        jacobian[:, ATANH_RHO, _COVARIANCE] = of_atanh_rho.T
        return jacobian


class MeanAndFrequency(MeanAndSize):
    """`MeanAndSize` with the two rates' roles exchanged.

    Each lets its own rate's spread come down to zero, as a wall. But it squeezes the populations in which the other
    rate has hardly any spread into a funnel, where a chain would stick. So the two take turns.
    """

    def position(self, theta: Floats) -> Floats:
        return super().position(_exchanged(theta))

    def theta(self, position: Floats) -> Floats:
        return _exchanged(super().theta(position))

    def jacobian(self, position: Floats) -> Floats:
        return _exchanged(super().jacobian(position))


def _exchanged(values: Floats) -> Floats:
    """A copy of `values` (chains, dimension, ...) with the entries of the two rates' spreads exchanged."""
    exchanged = values.copy()
    exchanged[:, [SD_FREQUENCY, SD_SIZE]] = values[:, [SD_SIZE, SD_FREQUENCY]]
    return exchanged


def _with_size_added(theta: Floats, times: int) -> Floats:
    """`theta` with the covariance of (a, log burst size) replaced by that of (a + times × log burst size, the same)."""
    sd, sd_size, atanh_rho = theta[:, _COVARIANCE].T
    added = times * sd_size
    changed = theta.copy()
    changed[:, SD_FREQUENCY] = np.hypot(sd + added * np.tanh(atanh_rho), added / np.cosh(atanh_rho))
    # sinh(atanh ρ) is the covariance over the root of the determinant.
    changed[:, ATANH_RHO] = np.arcsinh(np.sinh(atanh_rho) + added / sd * np.cosh(atanh_rho))
    return changed
