"""Which of a mixture's medians would mislead.

A median misleads where the posterior is much thinner at it than somewhere else, or has a second mode beyond a valley.
Densities are read from the distances between quantiles, so there is no bandwidth to choose.
"""

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import quantiles
from burstfit.models.base import Model

_LEVELS = np.append(np.insert(np.arange(1, 20) / 20, 0, 0.005), 0.995)
_THIN = 0.6
"""The density over the middle fifth of the posterior, beside that over its densest fifth."""
_VALLEY = 0.45
"""The density over some tenth, beside that over the densest tenth on either side of it."""


def misleading_medians(model: Model, posterior: Posterior) -> list[str]:
    """Rates and means are judged on the log scale, and shares as they are."""
    values = model.log_estimates(posterior.x)
    shares = [name.startswith("fraction") for name in model.estimates]
    values[shares] = np.exp(values[shares])
    marks = quantiles(values, posterior.weights, _LEVELS)
    return [name for name, own in zip(model.estimates, marks, strict=True) if _misleads(own)]


def _misleads(marks: Floats) -> bool:
    fifths, tenths = marks[4:] - marks[:-4], marks[2:] - marks[:-2]
    sides = np.maximum(np.minimum.accumulate(tenths), np.minimum.accumulate(tenths[::-1])[::-1])
    return bool(fifths.min() < _THIN * fifths[len(fifths) // 2] or (sides < _VALLEY * tenths).any())
