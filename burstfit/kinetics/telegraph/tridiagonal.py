"""The telegraph's steady state by a scaled tridiagonal solve, in JAX.

Eliminating the promoter's state from the master equation leaves, for each count m ≥ 1,

    ksyn (m - 1 + kon) P(m - 1) - m (m - 1 + kon + koff + ksyn) P(m) + m (m + 1) P(m + 1) = 0

It is cut by setting P(N + 1) = 0, at an N that `truncation` chooses. The system is solved in blocks from N downward,
each handing its first ratio to the next as a boundary condition. So N, a whole number of blocks, can follow the rates
inside compiled code, and memory does not grow with it.

Thinning normalises each size node from the one below, as `recursion` explains. Rounding adds about 1e-16 × burst size
to a log probability.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import logsumexp
from scipy.sparse import csr_array

from burstfit.arrays import Floats
from burstfit.kinetics.grid import EXACT, Grid
from burstfit.kinetics.telegraph.recursion import LOG_RATE_LIMIT
from burstfit.kinetics.telegraph.stack import Layout, Stack
from burstfit.kinetics.telegraph.tridiagonal_copies import MOST_NUMBERS, sum_of_copies
from burstfit.kinetics.telegraph.truncation import cut, reach

type _LogProbabilities = Callable[[Array, Any], Array]
"""A function of log rates, (3, rows), and of data, that gives an array of log probabilities."""

_MOST_DRAWS = 32
"""In one batch. Its draws all run to the largest N among them, so a larger batch wastes more."""
_STONE_RATIO = 3.0
"""Each stepping stone is this many times the size of the one before."""
_SHORT_BURST_SIZE = 3
_SHORT_KSYN = 32
"""The lowest stone has ksyn / (koff - 1) or ksyn under its limit here, so that its whole tail is short."""
_LEAST_DROPOUT = 1e-100
"""Stands for a dropout of 0, that between two equal size nodes, so that it has a log."""


class _Rates(NamedTuple):
    """One copy's rates per mRNA lifetime, each (draws,)."""

    kon: Array
    koff: Array
    ksyn: Array


class _Levels(NamedTuple):
    """What one copy's distribution depends on, beside the rates. These are fields of a `Stack`."""

    sizes: Any
    last_counts: Any
    n_levels: Any
    tolerance: Any
    floor: Any


class _Climb(NamedTuple):
    """What the loop over size nodes hands from one node up to the next."""

    size: Array
    """(grids,): the size node that was solved last."""
    log_p0: Array
    """(draws,): log P(0) there."""
    tables: Array
    """(draws, levels, width): log P(n) at the levels solved so far."""


class _Descent(NamedTuple):
    """What the loop over blocks hands from a block, which covers the counts from some b on, down to the next."""

    first_ratio: Array
    """(draws,): P(b + 1) / P(b)."""
    log_relative: Array
    """(draws, width): log(P(b + j) / P(b))."""
    log_thinning_sum: Array
    """(draws,): log(Σ θʲ P(b + j) / P(b)), over all j ≥ 0."""


def log_pmf(log_rates: Floats, grid: Grid, copies: int = 1) -> Floats:
    """A grid's sums under the telegraph model at steady state. It takes and returns what `recursion.log_pmf` does.

    Args:
        log_rates: (3, draws): the logs of kon, burst size and koff. Rates are per mRNA lifetime.
        grid: Which log probabilities to sum. Its times are not read.
        copies: The gene's independent copies in a cell.

    Returns:
        A NumPy array (grid.n_rows, draws), computed in double precision whatever JAX's own setting is.
    """
    stack = Stack.of([grid])
    layout = stack.layout
    n_entries = len(grid.counts)
    n_draws = log_rates.shape[1]
    numbers_per_draw = max(stack.sizes.size * layout.width, stack.counts.size)
    batch_size = 1 if n_draws == 1 else max(min(MOST_NUMBERS // numbers_per_draw, _MOST_DRAWS), 1)
    entries_to_rows = csr_array((grid.weights, (grid.rows, np.arange(n_entries))), (grid.n_rows, n_entries))

    # A batch shares the largest N among its draws, so like goes with like.
    _, log_burst_size, log_koff = log_rates
    order = np.lexsort((log_burst_size, log_koff < 0))
    sums = np.empty((grid.n_rows, n_draws))
    with jax.enable_x64():
        on_device = jax.device_put(stack)
        for first in range(0, n_draws, batch_size):
            columns = order[first : first + batch_size]
            full_batch = np.resize(columns, batch_size)  # a shorter one would be compiled anew
            log_probabilities, usable = _entries(log_rates[:, full_batch], on_device, layout, copies)
            batch_sums = entries_to_rows @ np.asarray(log_probabilities)[:, :n_entries].T
            sums[:, columns] = np.where(usable, batch_sums, -np.inf)[:, : len(columns)]
    return sums


@partial(jax.jit, static_argnames=("layout", "copies"))
def entries(log_rates: Array, stack: Stack, layout: Layout, copies: int) -> tuple[Array, Array]:
    """Each entry's log probability at steady state, with its gradient. It needs JAX's 64-bit mode.

    Args:
        log_rates: (grids, 3): for each grid the logs of kon, burst size and koff.
        stack: The grids.
        layout: That of the stack.
        copies: The gene's independent copies in a cell.

    Returns:
        The log probabilities, (grids, entries), and their derivatives by the log rates, (grids, entries, 3).
    """

    def alone(log_rates: Array, stack: Stack) -> Array:
        """The log probabilities alone, for log rates (3, grids)."""
        log_probabilities, usable = _entries(log_rates, stack, layout, copies)
        return jnp.where(usable[:, None], log_probabilities, -jnp.inf)

    return _with_gradient(alone, log_rates, jnp.arange(len(log_rates))[:, None], stack)


@partial(jax.jit, static_argnames="width")
def elementwise(log_rates: Array, rate_rows: Array, counts: Array, floor: float, width: int) -> tuple[Array, Array]:
    """One copy's log P(`counts[i]`) at steady state under `log_rates[rate_rows[i]]`, with its gradient, for each i.

    Args:
        log_rates: (rows, 3): the logs of kon, burst size and koff. Each row is solved once.
        rate_rows: (counts,): which row each count belongs to.
        counts: (counts,), none negative.
        floor: A log probability under this may be given as -inf.
        width: `stack.width_for` the largest count.

    Returns:
        The log probabilities, (counts,), and their derivatives by the log rates of their rows, (counts, 3).
    """

    def log_probabilities(log_rates: Array, data: tuple[Array, Array, float]) -> Array:
        """The log probabilities alone, for log rates (3, rows)."""
        rate_rows, counts, floor = data
        last_counts = jnp.zeros((log_rates.shape[1], 1), int).at[rate_rows, 0].max(counts)
        levels = _Levels(sizes=jnp.ones((1, 1)), last_counts=last_counts, n_levels=1, tolerance=EXACT, floor=floor)
        rates, usable = _usable_rates(log_rates, levels)
        tables = _tables(rates, levels, width)
        return jnp.where(usable[rate_rows], tables[rate_rows, 0, counts], -jnp.inf)

    return _with_gradient(log_probabilities, log_rates, rate_rows, (rate_rows, counts, floor))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_gradient(function: _LogProbabilities, log_rates: Array, rate_rows: Array, data: Any) -> tuple[Array, Array]:
    """`function(log_rates.T, data)`, and each value's gradient by its own row of log rates, along a last axis of 3.

    Value i must depend on row `rate_rows[i]` alone. Three forward passes then give all the gradients, since each pass
    can move one log rate in every row at once.
    """
    point = log_rates.T
    directions = jnp.broadcast_to(jnp.eye(3)[:, :, None], (3, *point.shape))

    def along(direction: Array) -> tuple[Array, Array]:
        """The values, and their derivatives in one direction."""
        return jax.jvp(lambda moved: function(moved, data), (point,), (direction,))

    return jax.vmap(along, out_axes=(None, -1))(directions)


@_with_gradient.defjvp
def _linearised(function: _LogProbabilities, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    """The rule by which JAX differentiates `_with_gradient`. The gradient's own derivative is given as 0.

    Loops of varying length have only forward derivatives. This rule is linear, so `jax.grad` can reverse it.
    """
    log_rates, rate_rows, data = primals
    values, gradients = _with_gradient.fun(function, log_rates, rate_rows, data)
    log_rate_tangents = tangents[0]
    value_tangents = jnp.sum(gradients * log_rate_tangents[rate_rows], axis=-1)
    return (values, gradients), (value_tangents, jnp.zeros_like(gradients))


@partial(jax.jit, static_argnames=("layout", "copies"))
def _entries(log_rates: Array, stack: Stack, layout: Layout, copies: int) -> tuple[Array, Array]:
    """The log probabilities of the stack's entries, (draws, entries), and which draws are usable, (draws,).

    `log_rates` is (3, draws). The stack has one grid that all draws share, or one for each draw.
    """
    levels = _Levels(stack.sizes, stack.last_counts, stack.n_levels, stack.tolerance, stack.floor)
    rates, usable = _usable_rates(log_rates, levels)
    if layout.has_sites:
        tables = _joint_tables(rates, levels, layout.width)
    else:
        tables = _tables(rates, levels, layout.width)[None]
    log_probabilities = sum_of_copies(tables, stack, copies)
    return log_probabilities, usable & jnp.all(jnp.isfinite(log_probabilities), axis=1)


def _usable_rates(log_rates: Array, levels: _Levels) -> tuple[_Rates, Array]:
    """The rates for `log_rates` (3, draws), and which draws are worth solving. The others get rates that are quick.

    A draw is not if it is out of range, or surely under the floor. `recursion._usable_rates` derives the bound.
    """
    log_kon, log_burst_size, log_koff = log_rates
    kon = jnp.exp(log_kon)
    koff = jnp.exp(log_koff)
    ksyn = jnp.exp(log_burst_size + log_koff)
    half_ksyn = ksyn * levels.sizes[:, -1] / 2
    log_ceiling = levels.last_counts.max(axis=1) * math.log(2) - kon * jnp.log1p(half_ksyn / (kon + koff))
    in_range = jnp.all(jnp.abs(log_rates) <= LOG_RATE_LIMIT, axis=0)
    usable = in_range & (log_ceiling >= levels.floor)
    return _Rates(jnp.where(usable, kon, 1), jnp.where(usable, koff, 2), jnp.where(usable, ksyn, 1)), usable


def _joint_tables(rates: _Rates, levels: _Levels, width: int) -> Array:
    """One copy's log P(n), log P(OFF, n) and log P(ON, n): (3, draws, levels, width).

    Given OFF, the count is that of a telegraph with koff + 1. And P(ON, n) = (n + 1) P(n + 1) / ksyn. So neither state
    is found by subtracting the other, which would lose a rare one to rounding.
    """
    kon, koff, ksyn = rates
    both_koffs = jnp.stack([koff, koff + 1])
    either, given_off = lax.map(lambda koff: _tables(_Rates(kon, koff, ksyn), levels, width), both_koffs)
    off = given_off + jnp.log(koff / (kon + koff))[:, None, None]
    at_next_count = jnp.roll(either, -1, axis=2)
    sized_ksyn = ksyn[:, None] * levels.sizes
    on = at_next_count + jnp.log(jnp.arange(1, width + 1) / sized_ksyn[:, :, None])
    return jnp.stack([either, off, on])


def _tables(rates: _Rates, levels: _Levels, width: int) -> Array:
    """One copy's log P(n), (draws, levels, width), accurate up to one count beyond each level's last."""
    sizes = jnp.asarray(levels.sizes)
    last_counts = jnp.asarray(levels.last_counts)
    log_tolerance = jnp.log(levels.tolerance)

    def climb(level: Array, below: _Climb) -> _Climb:
        """Solve one size node. Negative levels are stepping stones, whose tables level 0 then overwrites."""
        place = jnp.maximum(level, 0)
        size = sizes[:, place] * _STONE_RATIO ** (level - place)
        dropout = jnp.maximum(1 - below.size / size, _LEAST_DROPOUT)
        sized = rates._replace(ksyn=rates.ksyn * size)
        last = jnp.where(level < 0, 0, last_counts[:, place] + 1)

        # Where to cut is a whole number, and has no derivative.
        (kon, koff, ksyn), log_p0_below = lax.stop_gradient((sized, below.log_p0))
        farthest = jnp.maximum(last, reach(kon, koff, ksyn, dropout, log_p0_below, log_tolerance))
        end = cut(kon, koff, ksyn, farthest, log_tolerance)
        n_blocks = jnp.ceil(end.max() / width).astype(int)

        descent = _descend(sized, dropout, n_blocks, width)
        log_p0 = below.log_p0 - descent.log_thinning_sum
        return _Climb(size, log_p0, below.tables.at[:, place].set(descent.log_relative + log_p0[:, None]))

    n_grids, n_levels = sizes.shape
    n_draws = len(rates.kon)
    stones = _count_stepping_stones(rates, sizes[:, 0])
    at_size_zero = _Climb(jnp.zeros(n_grids), jnp.zeros(n_draws), jnp.zeros((n_draws, n_levels, width)))
    return lax.fori_loop(-stones, jnp.max(levels.n_levels), climb, at_size_zero).tables


def _count_stepping_stones(rates: _Rates, first_sizes: Array) -> Array:
    """How many stepping stones to put under the first size node, so that the lowest has a short tail in every draw."""
    short_ksyn = jnp.maximum(_SHORT_BURST_SIZE * (rates.koff - 1), _SHORT_KSYN)
    excess = lax.stop_gradient(jnp.max(rates.ksyn * first_sizes / short_ksyn))
    return jnp.ceil(jnp.log(jnp.maximum(excess, 1)) / math.log(_STONE_RATIO)).astype(int)


def _descend(rates: _Rates, dropout: Array, n_blocks: Array, width: int) -> _Descent:
    """Solve the blocks from N = `n_blocks` × `width` downward, and return the state of the one that starts at 0."""
    log_thinning = jnp.log(dropout)[:, None] * jnp.arange(width + 1)

    def solve_block(done: Array, above: _Descent) -> _Descent:
        """The block under the `done` blocks that are already solved."""
        counts = (n_blocks - 1 - done) * width + jnp.arange(1.0, width + 1)
        ratios = _ratios(rates, counts, above.first_ratio)
        log_relative = jnp.pad(jnp.cumsum(jnp.log(ratios), axis=1), ((0, 0), (1, 0)))
        # The last column is the first count of the block above, and stands for all the terms from there on.
        log_terms = (log_relative + log_thinning).at[:, -1].add(above.log_thinning_sum)
        return _Descent(ratios[:, 0], log_relative[:, :-1], logsumexp(log_terms, axis=1))

    n_draws = len(rates.kon)
    at_cut = _Descent(jnp.zeros(n_draws), jnp.zeros((n_draws, width)), jnp.zeros(n_draws))
    return lax.fori_loop(0, n_blocks, solve_block, at_cut)


def _ratios(rates: _Rates, counts: Array, next_ratio: Array) -> Array:
    """P(m) / P(m - 1), (draws, counts), for the consecutive counts m of one block.

    `next_ratio`, (draws,), is that ratio for the count after the last.

    Probabilities can span more than a double's range within a block. So the unknowns are P(m) divided by the product of
    guesses at the ratios up to m, and stay near 1. A guess is the smaller root of the equation at m, as if the ratio
    did not change with m. Each equation is divided by its diagonal coefficient.
    """
    kon, koff, ksyn = (rate[:, None] for rate in rates)
    shifted_kon = counts - 1 + kon
    diagonal = shifted_kon + koff + ksyn
    root = jnp.sqrt((shifted_kon + koff - ksyn) ** 2 + 4 * ksyn * koff)
    guesses = lax.stop_gradient(2 * ksyn * shifted_kon / (counts * (diagonal + root)))
    next_guesses = jnp.concatenate([guesses[:, 1:], next_ratio[:, None]], axis=1)
    from_below = ksyn * shifted_kon / (counts * guesses * diagonal)
    from_above = (counts + 1) * next_guesses / diagonal

    # The unknown under the block is 1, and the one above it equals the last, since its guess is the true ratio.
    is_first = counts == counts[0]
    is_last = counts == counts[-1]
    lower_band = jnp.where(is_first, 0, -from_below)
    middle_band = jnp.where(is_last, 1 - from_above, 1)
    upper_band = jnp.where(is_last, 0, -from_above)
    right_side = jnp.where(is_first, from_below, 0)
    unknowns = lax.linalg.tridiagonal_solve(lower_band, middle_band, upper_band, right_side[:, :, None])[:, :, 0]
    previous_unknowns = jnp.pad(unknowns[:, :-1], ((0, 0), (1, 0)), constant_values=1)
    return guesses * unknowns / previous_unknowns
