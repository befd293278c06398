"""The telegraph's three rates, and the ways in which a time course can start."""

import math
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats

STARTS = ("off", "on", "stationary")
"""The promoter at time 0. Every start has no mRNA."""


class Rates(NamedTuple):
    """Of one gene copy, per mRNA lifetime."""

    kon: float
    koff: float
    ksyn: float

    @classmethod
    def from_logs(cls, x: Floats) -> Self:
        """From the logs of kon, burst size and koff."""
        return cls(math.exp(x[0]), math.exp(x[2]), math.exp(x[1] + x[2]))

    @property
    def logs(self) -> Floats:
        """(3, 1): the logs of kon, burst size and koff, as the kernels take them."""
        return np.log([[self.kon], [self.ksyn / self.koff], [self.koff]])

    @property
    def on_share(self) -> float:
        """P(ON) at steady state."""
        return self.kon / (self.kon + self.koff)
