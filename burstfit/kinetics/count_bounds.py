"""How far a distribution of counts reaches, from its factorial moments F(n) = E[N (N - 1) … (N - n + 1)].

Moments are passed as log F(n) for each n of `ORDERS`.
"""

import numpy as np

from burstfit.arrays import Floats

ORDERS: Floats = np.arange(1, 501, dtype=np.float64)
"""Every order gives a true bound. More of them would tighten it only for counts in the tens of thousands."""


def bound_from_moments(log_moments: Floats, tail: float) -> int:
    """A count that is exceeded with a probability under `tail`.

    By Markov's inequality, P(N ≥ m) ≤ F(n) / (m - n + 1)ⁿ at every order n up to m. The best order is taken.

    Example:
        >>> bound_from_moments(ORDERS * np.log(10), 1e-6)  # of a Poisson count with a mean of 10
        38
    """
    return int((ORDERS - 1 + np.exp((log_moments - np.log(tail)) / ORDERS)).min())


def moments_of_sum(log_moments: Floats, copies: int) -> Floats:
    """The log factorial moments of the sum of independent copies of a count.

    The binomial moments F(n) / n! of a sum are the convolution of those of its terms (Vandermonde's identity).
    """
    log_factorials = np.log(ORDERS).cumsum()
    one = np.append(0.0, log_moments - log_factorials)
    total = one
    for _ in range(copies - 1):
        total = np.array([np.logaddexp.reduce(total[: order + 1] + one[order::-1]) for order in range(len(one))])
    return total[1:] + log_factorials
