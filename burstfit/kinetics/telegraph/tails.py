"""How far the thinning sum Σ θⁿ P(n) must run; `recursion` explains that sum.

Only arithmetic is used, so that both numba and JAX can compile it.
"""

from typing import Any


def count_bounds(
    kon: Any, koff: Any, ksyn: Any, dropout: Any, log_dropout: Any, log_sum: Any, margin: Any
) -> tuple[Any, Any, Any]:
    """Three counts, beyond each of which lies at most the share e^-margin of the thinning sum. Callers take the least.

    The terms are below θⁿ, which gives the first. They have a lighter tail than Poisson(θ ksyn) and, if koff > 1, than
    a negative binomial of shape kon. Bernstein's inequality for those gives the other two, each of the form
    mean + √(2 × variance × margin) + a multiple of the margin. A bound that does not apply is inf.

    The arguments are all numbers, or all arrays of one shape.

    Args:
        kon: Per mRNA lifetime, as are the next two.
        koff: The rate of turning OFF.
        ksyn: The synthesis rate at this size node.
        dropout: θ, above 0 and at most 1.
        log_dropout: log θ.
        log_sum: The log of the whole sum, which is log P(0) at the size node below.
        margin: Minus the log of the tolerance.
    """
    geometric = (margin - log_sum) / abs(log_dropout)

    poisson_mean = dropout * ksyn
    poisson = poisson_mean + (2 * dropout * ksyn * margin) ** 0.5 + margin / 3

    burst_size = poisson_mean / (abs((1 - dropout) * ksyn + koff - 1) * (koff > 1))  # inf unless koff > 1
    fano = 1 + burst_size
    negative_binomial = kon * burst_size + (2 * kon * burst_size * fano * margin) ** 0.5 + fano * margin
    return geometric, poisson, negative_binomial
