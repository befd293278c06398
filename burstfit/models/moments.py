"""A first guess at a posterior from two moments of the counts."""

import math
from functools import lru_cache

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.models.priors import LogNormal
from burstfit.simd.compiler import kernel

# (log mean, log φ, log koff) is nearly a matrix times (log kon, log burst size, log koff), plus an offset, on each of
# the prior's two branches: short bursts (koff ≫ kon), and a promoter that is mostly ON (koff ≪ kon, near kon = 2).
_BRANCHES = {
    False: (np.array([[1.0, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]), np.zeros(3)),
    True: (np.array([[0.1, 1.0, 0.9], [-1.6, 0.0, 0.9], [0.0, 0.0, 1.0]]), np.array([-0.3, -0.8, 0.0])),
}


def guess_from_moments(cells: Cells, prior: LogNormal, copies: int, mostly_on: bool = False) -> tuple[Floats, Floats]:
    """A mean and covariance of (log mean, log φ[, log koff]), per copy. φ is the squared CV beyond Poisson."""
    sizes = cells.sizes if cells.times is None else cells.sizes * -np.expm1(-cells.times)
    return _update(cells.counts, sizes, copies, *_straightened(prior, mostly_on))


@kernel
def _update(counts: Ints, sizes: Floats, copies: int, centre: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The prior, updated by the two moments as though each were a Gaussian observation."""
    total = pairs = exposure = squares = 0.0
    for cell in range(len(counts)):
        total, pairs = total + counts[cell], pairs + counts[cell] * (counts[cell] - 1.0)
        exposure, squares = exposure + sizes[cell], squares + sizes[cell] ** 2
    mean = (total + 0.5) / exposure
    excess = max(pairs / (mean**2 * squares) - 1, 0.0)
    error = (len(counts) / (total + 0.5) + excess) * math.sqrt((2 + 4 * excess) / len(counts))
    phi = max(excess, 0.5 * error)
    observed = math.log(mean / copies), math.log(phi * copies)
    variances = 1 / (total + 0.5) + phi / len(counts), 1.5 * min(error / phi, 1.5) ** 2

    centre, covariance = centre.copy(), covariance.copy()
    for axis in range(2):
        gain, miss = covariance[axis].copy(), observed[axis] - centre[axis]
        if axis == 1 and excess < error and miss > 0:
            break  # the counts only bound φ from above, and it is below that already
        spread = gain[axis] + variances[axis]
        for row in range(len(centre)):
            centre[row] += gain[row] * miss / spread
            for column in range(len(centre)):
                covariance[row, column] -= gain[row] * gain[column] / spread
    return centre, covariance


@lru_cache(maxsize=16)
def _straightened(prior: LogNormal, mostly_on: bool) -> tuple[Floats, Floats]:
    matrix, offset = _BRANCHES[mostly_on]
    size = len(prior.names)
    matrix = matrix[:size, :size]
    return matrix @ prior.means + offset[:size], matrix @ prior.covariance @ matrix.T
