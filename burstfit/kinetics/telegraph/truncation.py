"""Where the tridiagonal solve may cut the master equation, from bounds on the error. In JAX; arrays are (draws,).

A count is Poisson(k p) with p ~ Beta(kon, koff). Write r(n) = n P(n) / P(n - 1) and c = kon + n - 1.
"""

import jax
import jax.numpy as jnp
from jax import Array

from burstfit.kinetics.telegraph.tails import reaches


def reach(kon: Array, koff: Array, k: Array, theta: Array, log_p0_below: Array, log_tolerance: Array) -> Array:
    """A count beyond which lies at most the tolerance's share of Σ θⁿ P(n). That sum is exp(`log_p0_below`)."""
    return jnp.min(jnp.stack(reaches(kon, koff, k, theta, jnp.log(theta), log_p0_below, -log_tolerance)), axis=0)


def cut(kon: Array, koff: Array, k: Array, last: Array, log_tolerance: Array) -> Array:
    """An N for which setting P(N + 1) = 0 leaves P(n) / P(0) within the tolerance for every n up to `last`.

    Each step down from N multiplies the relative error of r by at most q = r(n) r(n + 1) / (k c). Always
    r ≤ k c / (c + koff); for koff ≥ 1 also r ≤ k c / (k + koff - 1); and for any koff, far below k, r ≤ 4 c.
    """
    target = log_tolerance - jnp.log1p(last)
    far_below = k >= 64 * (kon + last - target)
    flat = jnp.where(koff >= 1, k + koff - 1, jnp.where(far_below, k / 4, 0))
    # For koff < 1 the cells that stay ON make a peak at k, and errors can grow on their way down its near side.
    side = jnp.minimum(k, kon + last)
    growth = jnp.where(flat > 0, 1, side * (1 + jnp.log(k / side)) + jnp.log1p(k / (kon + koff)))

    def extend(state: tuple[Array, Array]) -> tuple[Array, Array]:
        end, log_error = state
        step = jnp.where(log_error > target, jnp.maximum((end - last) / 4, 8), 0)
        worst = jnp.clip(flat - koff, kon + end, kon + end + step)
        return end + step, log_error + step * jnp.log(k * (worst + 1) / jnp.maximum(worst + koff, flat) ** 2)

    return jax.lax.while_loop(lambda state: jnp.any(state[1] > target), extend, (last, growth))[0]
