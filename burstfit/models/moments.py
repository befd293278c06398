"""A first guess at a posterior from two moments of the counts."""

import math
from functools import lru_cache

import numpy as np

from burstfit.counts import Cells, Floats
from burstfit.models.priors import LogNormal

# Where bursts are short, (log mean, log φ, log koff) is this matrix times (log kon, log burst size, log koff).
_STRAIGHTENING = np.array([[1.0, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])


def guess_from_moments(cells: Cells, prior: LogNormal, copies: int) -> tuple[Floats, Floats]:
    """A mean and covariance of (log mean, log φ[, log koff]), per copy. φ is the squared CV beyond Poisson."""
    counts, sizes = cells.counts, cells.sizes
    if cells.times is not None:
        sizes = sizes * -np.expm1(-cells.times)
    total, exposure = int(counts.sum()), float(sizes.sum())
    mean = (total + 0.5) / exposure
    excess = (int(counts @ counts) - total) / (mean**2 * float(sizes @ sizes)) - 1
    error = (exposure**-1 * len(counts) / mean + max(excess, 0)) * math.sqrt((2 + 4 * max(excess, 0)) / len(counts))
    phi = max(excess, 0.5 * error)
    observed = np.array([math.log(mean / copies), math.log(phi * copies)])
    precision = 1 / np.array([1 / (total + 0.5) + phi / len(counts), min(error / phi, 1.5) ** 2 * 1.5])

    prior_precision, prior_pull = _straightened(prior)
    combined, pull = prior_precision.copy(), prior_pull.copy()
    combined[0, 0] += precision[0]
    combined[1, 1] += precision[1]
    pull[:2] += precision * observed
    covariance = np.linalg.inv(combined)
    return covariance @ pull, covariance


@lru_cache(maxsize=16)
def _straightened(prior: LogNormal) -> tuple[Floats, Floats]:
    matrix = _STRAIGHTENING[: len(prior.names), : len(prior.names)]
    precision = np.linalg.inv(matrix @ prior.covariance @ matrix.T)
    return precision, precision @ matrix @ prior.means
