"""How far the thinning sum Σ θⁿ P(n) must run. Only arithmetic is used, so that both numba and JAX can compile it."""

from typing import Any


def reaches(kon: Any, koff: Any, k: Any, theta: Any, log_theta: Any, log_sum: Any, t: Any) -> tuple[Any, Any, Any]:
    """Three counts, beyond each of which lies at most the share exp(-t) of the sum. One that does not apply is inf.

    The terms are below θⁿ. They have a lighter tail than Poisson(θ k) and, if koff > 1, than a negative binomial of
    shape kon; Bernstein's inequality bounds those two.
    """
    scale = theta * k / (abs((1 - theta) * k + koff - 1) * (koff > 1))
    return (
        (t - log_sum) / abs(log_theta),
        theta * k + (2 * theta * k * t) ** 0.5 + t / 3,
        kon * scale + (2 * kon * scale * (1 + scale) * t) ** 0.5 + (1 + scale) * t,
    )
