"""Slow, independent answers that the fast code is tested against."""

import mpmath
import numpy as np

HARD_RATES = [
    (0.5, 10, 105),
    (0.001, 0.001, 300),
    (0.01, 1e4, 1e6),
    (500, 0.01, 900),
    (1000, 1, 2000),
    (2, 1, 400),
    (300, 300, 5000),
    (0.2, 5, 2000),
    (5, 1e-4, 100),
]
TEACHING_RATES = [(20, 2, 5.5), (0.5, 10, 105), (0.3, 0.3, 10)]


def log_rates(kon, koff, ksyn):
    """The (3, 1) array that the kernels take."""
    return np.log([[kon], [ksyn / koff], [koff]])


def exact_log_pmf(count, kon, koff, ksyn):
    """The confluent hypergeometric form, at 50 digits."""
    with mpmath.workdps(50):
        a, k, n = mpmath.mpf(kon), mpmath.mpf(ksyn), int(count)
        b = a + mpmath.mpf(koff)
        series = mpmath.hyp1f1(a + n, b + n, -k, maxterms=10**7, maxprec=10**6)
        return float(mpmath.log(k**n / mpmath.factorial(n) * mpmath.rf(a, n) / mpmath.rf(b, n) * series))
