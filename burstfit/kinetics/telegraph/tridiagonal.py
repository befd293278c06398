"""The telegraph's steady state by a scaled tridiagonal solve, in JAX.

With k the synthesis rate, for m ≥ 1:

    k (m - 1 + kon) P(m - 1) - m (m - 1 + kon + koff + k) P(m) + m (m + 1) P(m + 1) = 0,        P(N + 1) = 0

The system is solved in blocks from N downward, each handing its first ratio to the next as a boundary condition. So N,
a whole number of blocks, can follow the rates inside compiled code, and memory does not grow with it. Thinning
normalises each size level from the one below, as in `recursion`. Rounding adds about 1e-16 × burst size to a log
probability.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import gammaln, logsumexp
from scipy.sparse import csr_array

from burstfit.arrays import Floats
from burstfit.kinetics.grid import EXACT, Grid
from burstfit.kinetics.telegraph.recursion import LOG_RATE_LIMIT
from burstfit.kinetics.telegraph.stack import Layout, Stack
from burstfit.kinetics.telegraph.truncation import cut, reach

type Function = Callable[[Array, Any], Array]

_MOST_DRAWS = 32
_MOST_NUMBERS = 2**20
"""About the size of the largest array."""


def log_pmf(log_rates: Floats, grid: Grid, copies: int = 1) -> Floats:
    """The grid's sums, (rows, draws), for `log_rates` (3, draws): the logs of kon, burst size and koff."""
    stack, entries, draws = Stack.of([grid]), len(grid.counts), log_rates.shape[1]
    layout = stack.layout
    per_draw = max(stack.sizes.size * layout.width, stack.counts.size)
    batch = 1 if draws == 1 else max(min(_MOST_NUMBERS // per_draw, _MOST_DRAWS), 1)
    summing = csr_array((grid.weights, (grid.rows, np.arange(entries))), (grid.n_rows, entries))
    # A batch shares the largest N among its draws, so like goes with like.
    order = np.lexsort((log_rates[1], log_rates[2] < 0))
    out = np.empty((grid.n_rows, draws))
    with jax.enable_x64():
        on_device = jax.device_put(stack)
        for first in range(0, draws, batch):
            columns = order[first : first + batch]
            values, usable = _entries(log_rates[:, np.resize(columns, batch)], on_device, layout, copies)
            sums = np.where(usable, summing @ np.asarray(values)[:, :entries].T, -np.inf)
            out[:, columns] = sums[:, : len(columns)]
    return out


@partial(jax.jit, static_argnames=("layout", "copies"))
def totals(log_rates: Array, stack: Stack, layout: Layout, copies: int) -> tuple[Array, Array]:
    """Each grid's total, (grids,), and its gradient, for `log_rates` (grids, 3). It needs JAX's 64-bit mode."""

    def total(x: Array, stack: Stack) -> Array:
        values, usable = _entries(x, stack, layout, copies)
        return jnp.where(usable, jnp.sum(values * stack.weights, axis=1), -jnp.inf)

    return _with_gradient(total, log_rates, jnp.arange(len(log_rates)), stack)


@partial(jax.jit, static_argnames="width")
def elementwise(log_rates: Array, which: Array, counts: Array, floor: float, width: int) -> tuple[Array, Array]:
    """log P(`counts[i]`) under `log_rates[which[i]]`, and its gradient by that row. Counts are below `width - 1`."""

    def each(x: Array, data: tuple[Array, Array, float]) -> Array:
        which, counts, floor = data
        lasts = jnp.zeros((x.shape[1], 1), int).at[which, 0].max(counts)
        fields = {"sizes": jnp.ones((1, 1)), "lasts": lasts, "n_levels": 1, "tolerance": EXACT, "floor": floor}
        stack = Stack._make(map(fields.get, Stack._fields))
        kon, koff, ksyn, usable = _rates(x, stack)
        return jnp.where(usable[which], _tables(kon, koff, ksyn, stack, width)[which, 0, counts], -jnp.inf)

    return _with_gradient(each, log_rates, which, (which, counts, floor))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_gradient(function: Function, log_rates: Array, which: Array, data: Any) -> tuple[Array, Array]:
    """`function(log_rates.T, data)`, whose value i depends on row `which[i]` alone, and its gradient by that row."""
    x = log_rates.T
    directions = jnp.broadcast_to(jnp.eye(3)[:, :, None], (3, *x.shape))
    return jax.vmap(lambda way: jax.jvp(lambda x: function(x, data), (x,), (way,)), out_axes=(None, 1))(directions)


@_with_gradient.defjvp
def _linearised(function: Function, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    """Loops of varying length have only forward derivatives. This rule is linear, so `jax.grad` can reverse it."""
    value, gradient = _with_gradient.fun(function, *primals)
    return (value, gradient), (jnp.sum(gradient * tangents[0][primals[1]], axis=1), jnp.zeros_like(gradient))


@partial(jax.jit, static_argnames=("layout", "copies"))
def _entries(log_rates: Array, stack: Stack, layout: Layout, copies: int) -> tuple[Array, Array]:
    """Log probabilities, (draws, entries), and which draws are usable. The stack has one grid, or one for each draw."""
    kon, koff, ksyn, usable = _rates(log_rates, stack)
    if layout.has_sites:
        tables = _joint_tables(kon, koff, ksyn, stack, layout.width)
    else:
        tables = _tables(kon, koff, ksyn, stack, layout.width)[None]
    values = _sum_of_copies(tables, stack, copies)
    return values, usable & jnp.all(jnp.isfinite(values), axis=1)


def _rates(log_rates: Array, stack: Stack) -> tuple[Array, Array, Array, Array]:
    """kon, koff and ksyn, and which draws are usable, by the rule of `recursion`; the others get harmless rates."""
    kon, koff, ksyn = jnp.exp(log_rates[0]), jnp.exp(log_rates[2]), jnp.exp(log_rates[1] + log_rates[2])
    ceiling = stack.lasts.max(axis=1) * math.log(2) - kon * jnp.log1p(ksyn * stack.sizes[:, -1] / 2 / (kon + koff))
    usable = jnp.all(jnp.abs(log_rates) <= LOG_RATE_LIMIT, axis=0) & (ceiling >= stack.floor)
    return jnp.where(usable, kon, 1), jnp.where(usable, koff, 2), jnp.where(usable, ksyn, 1), usable


def _joint_tables(kon: Array, koff: Array, ksyn: Array, stack: Stack, width: int) -> Array:
    """log P(n), log P(OFF, n) and log P(ON, n): (3, draws, levels, width)."""
    # Given OFF, the count is that of a telegraph with koff + 1, which spares subtracting P(ON, n) from P(n).
    either, given_off = lax.map(lambda rate: _tables(kon, rate, ksyn, stack, width), jnp.stack([koff, koff + 1]))
    off = given_off + jnp.log(koff / (kon + koff))[:, None, None]
    on = jnp.roll(either, -1, axis=2) + jnp.log(jnp.arange(1, width + 1) / (ksyn[:, None] * stack.sizes)[:, :, None])
    return jnp.stack([either, off, on])


def _tables(kon: Array, koff: Array, ksyn: Array, stack: Stack, width: int) -> Array:
    """One copy's log P(n), (draws, levels, width), accurate up to one count beyond each level's last."""
    sizes, lasts, log_tolerance = jnp.asarray(stack.sizes), jnp.asarray(stack.lasts), jnp.log(stack.tolerance)
    # SizeNodes below 0 are stepping stones, each a third of the next, that spare the first level a long tail.
    excess = lax.stop_gradient(jnp.max(ksyn * sizes[:, 0] / jnp.maximum(3 * (koff - 1), 32)))
    stones = jnp.ceil(jnp.log(jnp.maximum(excess, 1)) / math.log(3)).astype(int)

    def climb(level: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        lower, log_p0, tables = state
        place = jnp.maximum(level, 0)
        size = sizes[:, place] * 3.0 ** (level - place)
        theta, k = jnp.maximum(1 - lower / size, 1e-100), ksyn * size
        last = jnp.where(level < 0, 0, lasts[:, place] + 1)
        *rates, known = lax.stop_gradient((kon, koff, k, log_p0))
        last = jnp.maximum(last, reach(rates[0], rates[1], rates[2], theta, known, log_tolerance))
        end = cut(rates[0], rates[1], rates[2], last, log_tolerance)
        relative, log_sum = _descend(kon, koff, k, theta, jnp.ceil(end.max() / width).astype(int), width)
        log_p0 -= log_sum
        return size, log_p0, tables.at[:, place].set(relative + log_p0[:, None])

    start = jnp.zeros(len(sizes)), jnp.zeros(len(kon)), jnp.zeros((len(kon), sizes.shape[1], width))
    return lax.fori_loop(-stones, jnp.max(stack.n_levels), climb, start)[2]


def _descend(kon: Array, koff: Array, k: Array, theta: Array, blocks: Array, width: int) -> tuple[Array, Array]:
    """log P(n) / P(0) for n below `width`, and log Σ θⁿ P(n) / P(0), with N = `blocks` × `width`."""
    thinning = jnp.log(theta)[:, None] * jnp.arange(width + 1)

    def block(done: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        beyond, _, log_sum = state
        counts = (blocks - 1 - done) * width + jnp.arange(1.0, width + 1)
        ratios = _ratios(kon[:, None], koff[:, None], k[:, None], counts, beyond)
        relative = jnp.pad(jnp.cumsum(jnp.log(ratios), axis=1), ((0, 0), (1, 0)))
        return ratios[:, 0], relative[:, :-1], logsumexp((relative + thinning).at[:, -1].add(log_sum), axis=1)

    nothing = jnp.zeros(len(kon))
    return lax.fori_loop(0, blocks, block, (nothing, jnp.zeros((len(kon), width)), nothing))[1:]


def _ratios(kon: Array, koff: Array, k: Array, m: Array, beyond: Array) -> Array:
    """P(m) / P(m - 1), (draws, counts), for consecutive counts `m`, given that ratio for the next count."""
    c = m - 1 + kon
    diagonal = c + koff + k
    # The unknowns are P(m) / (ρ₁ … ρₘ), with ρ the smaller root of the local equation, so that they stay near 1.
    rho = lax.stop_gradient(2 * k * c / (m * (diagonal + jnp.sqrt((c + koff - k) ** 2 + 4 * k * koff))))
    below = k * c / (m * rho * diagonal)
    above = (m + 1) * jnp.concatenate([rho[:, 1:], beyond[:, None]], axis=1) / diagonal
    first, last = m == m[0], m == m[-1]
    scaled = lax.linalg.tridiagonal_solve(
        jnp.where(first, 0, -below),
        jnp.where(last, 1 - above, 1),
        jnp.where(last, 0, -above),
        jnp.where(first, below, 0)[:, :, None],
    )[:, :, 0]
    return rho * scaled / jnp.pad(scaled[:, :-1], ((0, 0), (1, 0)), constant_values=1)


def _sum_of_copies(tables: Array, stack: Stack, copies: int) -> Array:
    """The stack's entries, (draws, entries), from one copy's tables, whose first axis is indexed by sites + 1."""
    draws, width = jnp.arange(tables.shape[1]), tables.shape[3]
    if copies == 1:
        return tables[stack.sites + 1, draws[:, None], stack.levels, stack.counts]
    kinds = jnp.arange(-1, copies + 1 if len(tables) > 1 else 0)

    def factor(copy: Array | int) -> Array:
        return tables[jnp.where(kinds < 0, 0, 1 + (copy < kinds))]

    def convolve(copy: Array, product: Array) -> Array:
        other = factor(copy)
        return jnp.moveaxis(lax.map(lambda count: _convolve_at(product, other, count), jnp.arange(width)), 0, -1)

    def entry(columns: tuple[Array, ...]) -> Array:
        sites, level, count = columns
        return _convolve_at(all_but_last[sites + 1, draws, level], last[sites + 1, draws, level], count[:, None])

    all_but_last = lax.fori_loop(1, copies - 1, convolve, factor(0)) if copies > 2 else factor(0)
    last, on = factor(copies - 1), jnp.maximum(stack.sites, 0)
    at_once = max(min(_MOST_NUMBERS // (len(draws) * width), stack.counts.shape[1]), 1)
    values = lax.map(entry, (stack.sites.T, stack.levels.T, stack.counts.T), batch_size=at_once).T
    return values + gammaln(copies + 1.0) - gammaln(on + 1.0) - gammaln(copies - on + 1.0)


def _convolve_at(left: Array, right: Array, count: Array) -> Array:
    """log Σ exp(left[n] + right[count - n]) along the last axis."""
    rest = jnp.broadcast_to(count - jnp.arange(left.shape[-1]), left.shape)
    terms = left + jnp.take_along_axis(right, jnp.maximum(rest, 0), axis=-1)
    return logsumexp(jnp.where(rest >= 0, terms, -jnp.inf), axis=-1)
