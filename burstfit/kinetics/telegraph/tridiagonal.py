"""The telegraph's steady state by a tridiagonal solve, in JAX.

Eliminating the promoter's state from the master equation leaves, for each count m ≥ 1,

    ksyn (m - 1 + kon) P(m - 1) - m (m - 1 + kon + koff + ksyn) P(m) + m (m + 1) P(m + 1) = 0

It is cut by setting P(N + 1) = 0, at an N that `truncation` chooses. Gaussian elimination from N downward then gives
each ratio P(m) / P(m - 1) from the one above it. One loop over the counts does that for all draws and size nodes at
once. So N can follow the rates inside compiled code, and memory does not grow with it.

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
_RESCALE_ABOVE = 1e100
"""A thinning sum that has grown past this is divided by it, long before it could overflow."""


class _Rates(NamedTuple):
    """One copy's rates per mRNA lifetime, each (draws,)."""

    kon: Array
    koff: Array
    ksyn: Array


class _Levels(NamedTuple):
    """What one copy's distribution depends on, beside the rates. These are fields of a `Stack`."""

    sizes: Any
    last_counts: Any
    tolerance: Any
    floor: Any


class _Descent(NamedTuple):
    """What the loop over counts knows once it has come down to n. Each field is (draws, levels)."""

    ratio: Array
    """P(n + 1) / P(n)."""
    thinning_sum: Array
    """Σ θʲ P(n + j) / P(n) over all j ≥ 0, times `scale`."""
    scale: Array
    log_scale: Array
    """It stays finite where `scale` underflows."""

    @property
    def log_thinning_sum(self) -> Array:
        """Without the scale."""
        return jnp.log(self.thinning_sum) - self.log_scale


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
        levels = _Levels(sizes=jnp.ones((1, 1)), last_counts=last_counts, tolerance=EXACT, floor=floor)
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
    levels = _Levels(stack.sizes, stack.last_counts, stack.tolerance, stack.floor)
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
    log_tolerance = jnp.reshape(jnp.log(levels.tolerance), (-1, 1))
    stones = _count_stepping_stones(rates, sizes[:, 0])
    kon, koff, ksyn = (rate[:, None] for rate in rates)

    def size_of_stone(stone: Array) -> Array:
        """(grids, 1). The stones are numbered up to -1, and below the lowest is the size 0."""
        return jnp.where(stone < -stones, 0, sizes[:, :1] * _STONE_RATIO**stone)

    def climb(stone: Array, log_p0_below: Array) -> Array:
        """log P(0) at one stone, (draws, 1)."""
        size = size_of_stone(stone)
        dropout = 1 - size_of_stone(stone - 1) / size
        return log_p0_below - _descend(_Rates(kon, koff, ksyn * size), dropout, 0, log_tolerance, 0).log_thinning_sum

    log_p0_of_stones = lax.fori_loop(-stones, 0, climb, jnp.zeros_like(kon))
    sizes_below = jnp.concatenate([size_of_stone(jnp.array(-1)), sizes[:, :-1]], axis=1)
    dropout = jnp.maximum(1 - sizes_below / sizes, _LEAST_DROPOUT)
    sized = _Rates(kon, koff, ksyn * sizes)
    above = _descend(sized, dropout, levels.last_counts + 1, log_tolerance, width)

    def tabulate(state: tuple[_Descent, Array], count: Array) -> tuple[tuple[_Descent, Array], Array]:
        """Come down to `count`, and give log(P(count) / P(width)), which is carried on too."""
        descent, log_relative = state
        descent = _step_down(sized, dropout, count, descent)
        log_relative = log_relative - jnp.log(descent.ratio)
        return (descent, log_relative), log_relative

    at_width = (above, jnp.zeros_like(above.ratio))
    (at_zero, log_relative_p0), log_relative = lax.scan(tabulate, at_width, jnp.arange(float(width)), reverse=True)
    log_p0 = log_p0_of_stones - jnp.cumsum(at_zero.log_thinning_sum, axis=1)
    return jnp.moveaxis(log_relative + (log_p0 - log_relative_p0), 0, -1)


def _count_stepping_stones(rates: _Rates, first_sizes: Array) -> Array:
    """How many stepping stones to put under the first size node, so that the lowest has a short tail in every draw."""
    short_ksyn = jnp.maximum(_SHORT_BURST_SIZE * (rates.koff - 1), _SHORT_KSYN)
    excess = lax.stop_gradient(jnp.max(rates.ksyn * first_sizes / short_ksyn))
    return jnp.ceil(jnp.log(jnp.maximum(excess, 1)) / math.log(_STONE_RATIO)).astype(int)


def _descend(rates: _Rates, dropout: Array, last: Array | int, log_tolerance: Array, lowest: int) -> _Descent:
    """Come down to the count `lowest`, from an N that keeps the thinning sum and the counts up to `last` accurate.

    `rates.ksyn` is (draws, levels), and the other arrays broadcast to that.
    """
    # Where to cut is a whole number, and has no derivative.
    kon, koff, ksyn = lax.stop_gradient(rates)
    farthest = jnp.maximum(last, reach(kon, koff, ksyn, dropout, log_tolerance))
    end = jnp.maximum(jnp.ceil(cut(kon, koff, ksyn, farthest, log_tolerance).max()).astype(int), lowest)

    def step(done: Array, above: _Descent) -> _Descent:
        """The count under the `done` counts that are already solved."""
        return _step_down(rates, dropout, end - 1.0 - done, above)

    zeros = jnp.zeros_like(ksyn)
    return lax.fori_loop(
        0, end - lowest, step, _Descent(zeros, thinning_sum=zeros + 1, scale=zeros + 1, log_scale=zeros)
    )


def _step_down(rates: _Rates, dropout: Array, count: Array, above: _Descent) -> _Descent:
    """The state at `count` from that at m = `count` + 1, by the module's equation at m divided by m P(m)."""
    kon, koff, ksyn = rates
    pivot = count + kon + koff + ksyn - (count + 2) * above.ratio
    ratio = ksyn * (count + kon) / ((count + 1) * pivot)
    thinning_sum = above.scale + dropout * ratio * above.thinning_sum  # Horner's rule
    is_large = thinning_sum > _RESCALE_ABOVE
    factor = jnp.where(is_large, 1 / _RESCALE_ABOVE, 1.0)
    log_scale = above.log_scale - is_large * math.log(_RESCALE_ABOVE)
    return _Descent(ratio, thinning_sum * factor, above.scale * factor, log_scale)
