"""The telegraph's promoter, with closed forms in place of what `Promoter` computes for any scheme.

They rest on one fact. At steady state the activity over ksyn is Beta(kon, koff), and is also the probability that the
promoter is ON now.
"""

import math
from functools import cached_property

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.promoter import LONGEST_AGE, POISSON_SHAPE, Promoter
from burstfit.kinetics.telegraph.rates import Rates


class TelegraphPromoter(Promoter):
    """OFF ⇄ ON by `kon` and `koff`. It makes mRNA at `ksyn` while ON, and none while OFF."""

    def __init__(self, kon: float, koff: float, ksyn: float) -> None:
        super().__init__({"OFF": 0.0, "ON": ksyn}, {("OFF", "ON"): kon, ("ON", "OFF"): koff}, sites=["ON"])
        self.rates = Rates(kon, koff, ksyn)

    @cached_property
    def stationary(self) -> Floats:
        return np.array([1 - self.rates.on_share, self.rates.on_share])

    def matched_nb(self, time: float = STEADY, start: str = "stationary") -> tuple[float, float]:
        kon, koff, ksyn = self.rates
        if time == STEADY:
            shape = kon * (1 + kon + koff) / koff
            return shape, self.mean / shape
        from scipy.linalg import expm

        # The activity is ksyn x, where dx/dt = on - x. These are the equations of E[1, on, x, on x, x²].
        flow = np.diag([0.0, -kon - koff, -1, -1 - kon - koff, -2])
        flow[[1, 2, 3, 3, 4], [0, 1, 1, 2, 3]] = kon, 1, 1, kon, 2
        settled = LONGEST_AGE / min(1, kon + koff)
        _, _, mean, _, square = expm(flow * min(time, settled)) @ [1, self.initial(start)[1], 0, 0, 0]
        shape = 1 / max(square / mean**2 - 1, 1 / POISSON_SHAPE)
        return shape, ksyn * mean / shape

    def count_bound(self, tail: float, copies: int = 1, time: float = STEADY, start: str = "stationary") -> int:
        """By Chernoff's bound, P(N > n) ≤ G(1 + u) / (1 + u)ⁿ⁺¹ for every u > 0, where G is the generating function.

        G is at most that of a promoter which is always ON, and at most that of a negative binomial. A start that is ON
        is covered by the steady state given ON, which is that with kon + 1.
        """
        kon, koff, ksyn = self.rates
        if start == "on":
            kon += 1
        size = ksyn / (kon + koff)
        near_the_pole = -np.expm1(-np.geomspace(1e-3, 20, 100)) / size
        u = np.concatenate([np.geomspace(1e-7, 1e30, 1000), near_the_pole])
        always_on = -ksyn * math.expm1(-time) * u
        negative_binomial = np.where(size * u < 1, -kon * np.log1p(-np.minimum(size * u, 1 - 1e-15)), math.inf)
        log_generating = copies * np.minimum(always_on, negative_binomial)
        return int(((log_generating - math.log(tail)) / np.log1p(u)).min())

    def expected_switches(self, times: Floats, start: str) -> float:
        return 0.0 if times[0] == STEADY else super().expected_switches(times, start)

    def sample(self, sizes: Floats, times: Floats, start: str, rng: np.random.Generator) -> tuple[Ints, Ints]:
        if times[0] != STEADY:
            return super().sample(sizes, times, start, rng)
        kon, koff, ksyn = self.rates
        chance_of_on = rng.beta(kon, koff, len(sizes))
        is_on = rng.random(len(sizes)) < chance_of_on
        return rng.poisson(ksyn * sizes * chance_of_on), is_on.astype(np.int64)
