"""The sum over a gene's copies, in JAX. `burstfit.kinetics.copies` gives the equation.

JAX cannot trace that module's compiled loops, so this convolution is written apart, on whole arrays of log
probabilities whose shapes are fixed.
"""

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln, logsumexp

from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.telegraph.stack import Stack

MOST_NUMBERS = 2**20
"""About the size of the largest array. Work that would need more is done in batches."""


def sum_of_copies(tables: Array, stack: Stack, copies: int) -> Array:
    """The log probabilities of a stack's entries, (draws, entries), for a cell with several copies, or one.

    Args:
        tables: One copy's log probabilities, (states, draws, levels, width). The first state is log P(n). If sites
            were counted, log P(OFF, n) and log P(ON, n) follow. So the index is the number of sites plus 1.
        stack: One grid that all draws share, or one for each draw.
        copies: The gene's copies in a cell.
    """
    n_states, n_draws, _, width = tables.shape
    draws = jnp.arange(n_draws)
    if copies == 1:
        return tables[stack.sites + 1, draws[:, None], stack.levels, stack.counts]

    most_sites = copies if n_states > 1 else NO_SITE_CALL
    site_calls = jnp.arange(NO_SITE_CALL, most_sites + 1)

    def table_of(copy: Array | int) -> Array:
        """One copy's table for each site call, (site calls, draws, levels, width), if the first copies are ON."""
        is_on = copy < site_calls
        return tables[jnp.where(site_calls == NO_SITE_CALL, 0, 1 + is_on)]

    def add_copy(copy: Array, so_far: Array) -> Array:
        """The tables of the summed count with one more copy."""
        this_copy = table_of(copy)
        by_count = lax.map(lambda count: _convolve_at(so_far, this_copy, count), jnp.arange(width))
        return jnp.moveaxis(by_count, 0, -1)

    all_but_last = table_of(0)
    if copies > 2:
        all_but_last = lax.fori_loop(1, copies - 1, add_copy, all_but_last)
    last_copy = table_of(copies - 1)

    def add_last_copy(entry: tuple[Array, Array, Array]) -> Array:
        """One entry's log probability, (draws,). The last convolution is needed at the entries' counts alone."""
        sites, level, count = entry
        place = (sites + 1, draws, level)
        return _convolve_at(all_but_last[place], last_copy[place], count[:, None])

    batch_size = max(min(MOST_NUMBERS // (n_draws * width), stack.counts.shape[1]), 1)
    entries = (stack.sites.T, stack.levels.T, stack.counts.T)
    one_arrangement = lax.map(add_last_copy, entries, batch_size=batch_size).T
    n_on = jnp.maximum(stack.sites, 0)
    return one_arrangement + gammaln(copies + 1.0) - gammaln(n_on + 1.0) - gammaln(copies - n_on + 1.0)


def _convolve_at(left: Array, right: Array, count: Array) -> Array:
    """log Σ exp(left[n] + right[count - n]) over n from 0 to `count`, along the last axis of two like arrays."""
    right_counts = jnp.broadcast_to(count - jnp.arange(left.shape[-1]), left.shape)
    log_terms = left + jnp.take_along_axis(right, jnp.maximum(right_counts, 0), axis=-1)
    return logsumexp(jnp.where(right_counts >= 0, log_terms, -jnp.inf), axis=-1)
