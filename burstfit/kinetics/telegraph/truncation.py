"""Where the tridiagonal solve may cut the master equation, from bounds on the error.

This is JAX code. Arrays broadcast to (draws, levels), rates are per mRNA lifetime, and ksyn is that at each size node.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from burstfit.kinetics.telegraph.tails import count_bounds

_FAR_BELOW = 64
"""Counts are "far below ksyn" if ksyn is at least this many times kon + count - log(tolerance)."""
_LEAST_EXTENSION = 8
"""The search for a cut moves up by a quarter of the way that it has come, and by at least so many counts."""


def reach(kon: Array, koff: Array, ksyn: Array, dropout: Array, log_tolerance: Array) -> Array:
    """A count beyond which lies at most the tolerance's share of the thinning sum Σ θⁿ P(n).

    θ is `dropout`. The whole sum is the P(0) of the size node below, which is being solved at the same time.
    """
    least_log_sum = _least_log_p0(kon, koff, ksyn * (1 - dropout))
    bounds = count_bounds(kon, koff, ksyn, dropout, jnp.log(dropout), least_log_sum, -log_tolerance)
    return jnp.min(jnp.stack(bounds), axis=0)


def _least_log_p0(kon: Array, koff: Array, ksyn: Array) -> Array:
    """A lower bound on log P(0) = log E[exp(-ksyn p)], with p ~ Beta(kon, koff). It is the better of two.

    One is Jensen's, -ksyn E[p]. The other counts only p < t, for a t near the peak of the integrand:

        P(0) ≥ exp(-ksyn t) min((1 - t)^(koff - 1), 1) t^kon / (kon B(kon, koff))
    """
    by_jensen = -ksyn * kon / (kon + koff)
    peak = jnp.minimum(kon / (kon + koff + ksyn), 0.5)
    log_normaliser = gammaln(kon + 1) + gammaln(koff) - gammaln(kon + koff)
    by_peak = -ksyn * peak + jnp.maximum(koff - 1, 0) * jnp.log1p(-peak) + kon * jnp.log(peak) - log_normaliser
    return jnp.maximum(by_jensen, by_peak)


def cut(kon: Array, koff: Array, ksyn: Array, last: Array, log_tolerance: Array) -> Array:
    """An N for which setting P(N + 1) = 0 leaves P(n) / P(0) within the tolerance for every n up to `last`.

    Write r(n) = n P(n) / P(n - 1) and c = kon + n - 1. Each step down from N multiplies the relative error of r by at
    most r(n) r(n + 1) / (ksyn c). A count is Poisson(ksyn p) with p ~ Beta(kon, koff), which bounds r by
    ksyn c / denominator, where the denominator may be:

    - c + koff, always;
    - ksyn + koff - 1, if koff ≥ 1;
    - ksyn / 4, for any koff, at counts far below ksyn.

    N is moved up from `last` until the product of those factors is small enough.
    """
    log_allowed_error = log_tolerance - jnp.log1p(last)  # each of the ratios up to `last` gets its share
    is_far_below = ksyn >= _FAR_BELOW * (kon + last - log_allowed_error)
    least_denominator = jnp.where(koff >= 1, ksyn + koff - 1, jnp.where(is_far_below, ksyn / 4, 0))

    # For koff < 1 the cells that stay ON make a peak at ksyn, and errors can grow on their way down its near side.
    foot = jnp.minimum(ksyn, kon + last)
    log_growth = foot * (1 + jnp.log(ksyn / foot)) + jnp.log1p(ksyn / (kon + koff))
    first_log_error = jnp.where(least_denominator > 0, 1, log_growth)

    def is_too_near(state: tuple[Array, Array]) -> Array:
        """Whether the bound on some draw's error is still too large."""
        _, log_error = state
        return jnp.any(log_error > log_allowed_error)

    def extend(state: tuple[Array, Array]) -> tuple[Array, Array]:
        """Move N up for the draws that need it. Every added step is credited with the weakest factor among them."""
        end, log_error = state
        steps = jnp.where(log_error > log_allowed_error, jnp.maximum((end - last) / 4, _LEAST_EXTENSION), 0)
        worst_c = jnp.clip(least_denominator - koff, kon + end, kon + end + steps)
        denominator = jnp.maximum(worst_c + koff, least_denominator)
        log_factor = jnp.log(ksyn * (worst_c + 1) / denominator**2)
        return end + steps, log_error + steps * log_factor

    end, _ = jax.lax.while_loop(is_too_near, extend, (last, first_log_error))
    return end
