"""Intervals that allow for doubt in the extrinsic factors, which the likelihood takes as known."""

import numpy as np

from burstfit.arrays import Floats
from burstfit.models.base import Model
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, KOFF

_FASTER_SWITCHING = {BURST_FREQUENCY.name: 1.0, KOFF.name: 1.0, BURST_SIZE.name: -1.0}
"""How the log rates move when the promoter switches faster. That keeps the mean, and lowers the excess variance."""


def with_doubt(model: Model, x: Floats, doubt: float, rng: np.random.Generator) -> Floats:
    """Draws `x` (parameters, draws), each with its speed of switching moved by a normal of log sd `doubt`.

    `doubt` is `NoiseFound.doubt`. A model without bursts has no such speed, and keeps its draws.
    """
    names = model.parameter_names
    if not (doubt and BURST_FREQUENCY.name in names and BURST_SIZE.name in names):
        return x
    direction = np.array([_FASTER_SWITCHING.get(name, 0.0) for name in names])
    return x + direction[:, None] * rng.normal(0, doubt, x.shape[1])
