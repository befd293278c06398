"""One gene copy's rates, the ways a time course can start, and what follows from them in closed form."""

import math
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.grid import STEADY

STARTS = ("off", "on", "stationary")
"""The promoter at time 0. Every start has no mRNA."""


class Rates(NamedTuple):
    """Per mRNA lifetime."""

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

    @property
    def mean(self) -> float:
        """At steady state."""
        return self.ksyn * self.on_share

    def on_at(self, start: str) -> float:
        """P(ON) at time 0."""
        return {"off": 0.0, "on": 1.0, "stationary": self.on_share}[start]


def matched_nb(rates: Rates, time: float = STEADY, start: str = "stationary") -> tuple[float, float]:
    """The shape and burst size of the negative binomial with the count's mean and variance. `time` is positive."""
    kon, koff, ksyn = rates
    if time == STEADY:
        shape = kon * (1 + kon + koff) / koff
        return shape, rates.mean / shape
    from scipy.linalg import expm

    # The count is Poisson(ksyn x), with x' = on - x. These are the equations of E[1, on, x, on x, x²].
    flow = np.diag([0.0, -kon - koff, -1, -1 - kon - koff, -2])
    flow[[1, 2, 3, 3, 4], [0, 1, 1, 2, 3]] = kon, 1, 1, kon, 2
    _, _, mean, _, square = expm(flow * min(time, 100.0)) @ [1, rates.on_at(start), 0, 0, 0]
    shape = 1 / max(square / mean**2 - 1, 1e-15)
    return shape, ksyn * mean / shape


def count_bound(rates: Rates, tail: float, copies: int = 1, time: float = STEADY, start: str = "stationary") -> int:
    """A count that is exceeded with a probability under `tail`, by Chernoff's bound.

    The generating function at 1 + u is at most that of a promoter which is always ON, and at most that of a negative
    binomial. A start that is ON is covered by the steady state given ON, which is that with kon + 1.
    """
    kon, koff, ksyn = rates
    kon += start == "on"
    size = ksyn / (kon + koff)
    u = np.concatenate([np.geomspace(1e-7, 1e30, 1000), -np.expm1(-np.geomspace(1e-3, 20, 100)) / size])
    bursty = np.where(size * u < 1, -kon * np.log1p(-np.minimum(size * u, 1 - 1e-15)), math.inf)
    log_generating = copies * np.minimum(-ksyn * math.expm1(-time) * u, bursty)
    return int(((log_generating - math.log(tail)) / np.log1p(u)).min())
