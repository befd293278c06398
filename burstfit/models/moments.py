"""A first guess at a bursting model's posterior, from the mean and variance of the counts."""

import math
from functools import lru_cache

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.data.totals import Totals
from burstfit.models.priors import LogNormal
from burstfit.simd.compiler import kernel

# The prior has two branches, on each of which (log mean, log φ, log koff) is nearly a matrix times
# (log kon, log burst size, log koff), plus an offset.
_SHORT_BURSTS = np.array([[1.0, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]), np.zeros(3)
"""Where koff ≫ kon."""
_MOSTLY_ON = np.array([[0.1, 1.0, 0.9], [-1.6, 0.0, 0.9], [0.0, 0.0, 1.0]]), np.array([-0.3, -0.8, 0.0])
"""Where koff ≪ kon, near kon = 2."""


def guess_from_moments(cells: Cells, prior: LogNormal, copies: int, mostly_on: bool = False) -> tuple[Floats, Floats]:
    """A rough posterior mean and covariance of one copy's (log mean, log φ), and log koff if the prior has it.

    φ is the squared coefficient of variation beyond Poisson.

    Args:
        cells: The gene's counts. In a time course, a cell at time t is taken to hold 1 - e^-t of the steady mean.
        prior: Over burst frequency, burst size and perhaps koff.
        copies: The number of gene copies behind each count.
        mostly_on: Whether to guess for a promoter that is mostly ON, rather than for short bursts.
    """
    return updated_by_moments(cells, copies, *prior_of_moments(prior, mostly_on))


def updated_by_moments(cells: Cells, copies: int, centre: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """As `guess_from_moments`, from a Gaussian prior whose first two coordinates are one copy's log mean and log φ."""
    centres, covariances = each_updated_by_moments(cells, copies, centre[None], covariance[None])
    return centres[0], covariances[0]


def each_updated_by_moments(cells: Cells, copies: int, centres: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """`updated_by_moments` for a stack of priors, (n, d) and (n, d, d)."""
    centres = np.array(centres, order="C")
    covariances = np.array(covariances, order="C")
    _update(cells.totals, copies, centres, covariances)
    return centres, covariances


@kernel
def _update(totals: Totals, copies: int, centres: Floats, covariances: Floats) -> None:
    """A Kalman update of each prior's centre and covariance, in place, by the observed log mean and then log φ."""
    molecules, squared_counts, _, exposure, squared_exposure, cells = totals
    pairs = squared_counts - molecules
    mean = (molecules + 0.5) / exposure
    # The factorial moment is E[n (n - 1)] = (mean × exposure)² (1 + φ).
    observed_phi = max(pairs / (mean**2 * squared_exposure) - 1, 0.0)
    phi_error = (cells / (molecules + 0.5) + observed_phi) * math.sqrt((2 + 4 * observed_phi) / cells)
    phi = max(observed_phi, 0.5 * phi_error)
    observed = math.log(mean / copies), math.log(phi * copies)
    variances = 1 / (molecules + 0.5) + phi / cells, 1.5 * min(phi_error / phi, 1.5) ** 2

    shared = np.empty(centres.shape[1])  # the covariance of each coordinate with the one that is observed
    for centre, covariance in zip(centres, covariances):  # noqa: B905 (numba's has no `strict`)
        for axis in range(2):
            surprise = observed[axis] - centre[axis]
            if axis == 1 and observed_phi < phi_error and surprise > 0:
                break  # the counts only bound φ from above, and it is below that already
            for row in range(len(centre)):
                shared[row] = covariance[axis, row]
            spread = shared[axis] + variances[axis]
            for row in range(len(centre)):
                centre[row] += shared[row] * surprise / spread
                for column in range(len(centre)):
                    covariance[row, column] -= shared[row] * shared[column] / spread


@lru_cache(maxsize=16)
def prior_of_moments(prior: LogNormal, mostly_on: bool) -> tuple[Floats, Floats]:
    """The prior's mean and covariance in (log mean, log φ[, log koff]), on one of its two branches."""
    matrix, offset = _MOSTLY_ON if mostly_on else _SHORT_BURSTS
    size = len(prior.names)
    matrix = matrix[:size, :size]
    return matrix @ prior.means + offset[:size], matrix @ prior.covariance @ matrix.T
