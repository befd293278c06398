"""Which medians of a multimodal posterior would mislead: the column `misleading_medians`.

A median misleads where the posterior is much thinner at it than somewhere else, or has a second mode beyond a valley.
Densities are read from the distances between quantiles, so there is no bandwidth to choose.
"""

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import quantiles
from burstfit.models.base import Model
from burstfit.models.quantities import Transform

_PROBABILITIES = np.array([0.005, *(np.arange(1, 20) / 20), 0.995])
"""Every twentieth, with the two ends drawn in."""
_THIN = 0.6
"""The least density over the middle fifth of the posterior, as a share of that over its densest fifth."""
_VALLEY = 0.45
"""The least density over any tenth, as a share of that over the densest tenth on either side of it."""


def misleading_medians(model: Model, posterior: Posterior) -> list[str]:
    """The names of those estimates. Rates and means are judged on the log scale, and shares as they are."""
    values = model.log_estimates(posterior.x)
    is_share = [quantity.transform is Transform.LOG_ODDS for quantity in model.estimates]
    values[is_share] = np.exp(values[is_share])
    by_estimate = quantiles(values, posterior.weights, _PROBABILITIES)
    return [name for name, own in zip(model.estimate_names, by_estimate, strict=True) if _misleads(own)]


def _misleads(marks: Floats) -> bool:
    """From one estimate's quantiles at `_PROBABILITIES`. The narrower a span between them, the denser it is."""
    fifths = marks[4:] - marks[:-4]
    thin_middle = fifths.min() < _THIN * fifths[len(fifths) // 2]
    tenths = marks[2:] - marks[:-2]
    narrowest_below = np.minimum.accumulate(tenths)
    narrowest_above = np.minimum.accumulate(tenths[::-1])[::-1]
    valley = np.maximum(narrowest_below, narrowest_above) < _VALLEY * tenths
    return bool(thin_middle or valley.any())
