"""Exact draws with no molecule followed: given the promoter's history, the count is Poisson(ksyn x).

x = ∫ on(u) e^(u - t) du is the promoter's activity, weighted by the share of molecules that survive. At steady state
it is Beta(kon, koff), and is also the probability that the promoter is ON now.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.simd.compiler import kernel


def expected_events(rates: Rates, times: Floats, start: str) -> float:
    """A bound on the mean number of switches that `sample` follows."""
    followed = times[times != STEADY]
    return float(2 * rates.koff * rates.on_share * followed.sum() + (1 + (start == "on")) * len(followed))


def sample(rates: Rates, sizes: Floats, times: Floats, start: str, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """One copy's count and promoter state in each cell. Times are all `STEADY`, or all finite."""
    if times[0] == STEADY:
        activity = rng.beta(rates.kon, rates.koff, len(sizes))
        on = rng.random(len(sizes)) < activity
    else:
        on = rng.random(len(sizes)) < rates.on_at(start)
        activity = _follow_promoters(rates.kon, rates.koff, times, on, rng)
    return rng.poisson(rates.ksyn * sizes * activity), on.astype(np.int64)


@kernel
def _follow_promoters(kon: float, koff: float, times: Floats, on: np.ndarray, rng: np.random.Generator) -> Floats:
    """Each cell's x. `on` goes from the first state to the last."""
    activity = np.zeros(len(times))
    for cell in range(len(times)):
        left = times[cell]
        while left > 0:
            stay = min(-math.log1p(-rng.random()) / (koff if on[cell] else kon), left)
            left -= stay
            if on[cell]:
                activity[cell] -= math.exp(-left) * math.expm1(-stay)
            if left > 0:
                on[cell] = not on[cell]
    return activity
