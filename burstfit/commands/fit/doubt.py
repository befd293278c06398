"""Intervals that allow for doubt in the extrinsic factors, which the likelihood takes as known."""

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.proposal import even_normals
from burstfit.models.base import Model
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, KOFF
from burstfit.simd.compiler import kernel
from burstfit.simd.shared import shared

_FASTER_SWITCHING = {BURST_FREQUENCY.name: 1.0, KOFF.name: 1.0, BURST_SIZE.name: -1.0}
"""How the log rates move when the promoter switches faster. That keeps the mean, and lowers the excess variance."""


def doubt_direction(model: Model) -> Floats:
    """How each of the model's log parameters moves with the speed of switching. Without bursts, none does."""
    names = model.parameter_names
    has_bursts = BURST_FREQUENCY.name in names and BURST_SIZE.name in names
    return np.array([_FASTER_SWITCHING.get(name, 0.0) * has_bursts for name in names])


@shared
def with_doubt(x: Floats, direction: Floats, doubt: float, rng: np.random.Generator) -> Floats:
    """Draws `x` (parameters, draws), each with its speed of switching moved by a normal of log sd `doubt`.

    `direction` is the model's `doubt_direction`, and `doubt` is `NoiseFound.doubt`.
    """
    if doubt == 0 or not direction.any():
        return x
    return _moved(np.ascontiguousarray(x), direction, doubt, even_normals(x.shape[1], rng.random(1)[0]))


@kernel
def _moved(x: Floats, direction: Floats, doubt: float, normals: Floats) -> Floats:
    moved = np.empty(x.shape)
    for row in range(len(x)):
        for draw in range(len(normals)):
            moved[row, draw] = x[row, draw] + direction[row] * doubt * normals[draw]
    return moved
