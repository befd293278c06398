"""The master equation's resolvent: where a cell is after an exponential wait, for sixteen draws at a time.

A is the generator of the count and the promoter's state together, with no molecule made past a count N, the *cut*.
For a wait of rate σ, the distribution v becomes y = σ (σ - A)⁻¹ v. That system is block tridiagonal in the count. With
the switching rates W and the diagonal matrix K of synthesis rates, eliminating from the cut downward gives

    U(n) = (n + 1) G(n + 1) K                 what leaves the count n upward, by the state in which it comes back
    ℓ(n) = σ + ℓ(n + 1) G(n + 1) K            by state, the rate at which the wait ends at n or during a stay above it
    G(n) = (diag(n + ℓ(n) + column sums of W + U(n)) - W - U(n))⁻¹

    g(n) = G(n) (σ v(n) + (n + 1) g(n + 1))        y(n) = g(n) + G(n) K y(n - 1)

Nothing is subtracted, so small probabilities keep their relative accuracy however fast the rates are.

Where the counts are wide `CountBins`, their rates of falling take the place of n and n + 1, and their `rises` scale K.

A distribution is an array ((N + 1) × states, WIDTH), whose row `count × states + state` is one probability.
"""

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.elimination import States, factorise, set_system, solve
from burstfit.kinetics.time_course.bins import CountBins
from burstfit.kinetics.time_course.by_state import ByState, in_every_state, with_state
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH, fma, load, splat, store

_TINY = 1e-200
"""Added to every source, which keeps far tails clear of slow, subnormal numbers."""


@kernel
def fill_inverses(
    switching: Floats, synthesis: Floats, wait_rate: Floats, bins: CountBins, inverses: Floats, states: States
) -> None:
    """Fill `inverses`, (N + 1, from, to, WIDTH), with each G(n) transposed.

    `switching` is (to, from, WIDTH), `synthesis` is (states, WIDTH), and `wait_rate` is σ, (WIDTH,).
    """
    flows = np.empty((len(states), len(states), WIDTH))
    losses = np.empty((len(states), WIDTH))
    inverse_pivots = np.empty((len(states), WIDTH))
    ending = np.zeros((len(states), WIDTH))
    for count in range(len(inverses) - 1, -1, -1):
        set_system(switching, 0, 0.0, flows, losses, states)
        for source in range(len(states)):
            loss = load(wait_rate, 0, 0)
            if count < len(inverses) - 1:
                rise = load(synthesis, source, 0) * bins.rises[count]
                for target in range(len(states)):
                    stay = load(inverses[count + 1, source], target, 0) * rise
                    store(flows[target], source, 0, fma(stay, bins.falls[count], load(flows[target], source, 0)))
                    loss = fma(stay, load(ending, target, 0), loss)
            store(losses, source, 0, loss)
        for state in range(len(states)):
            store(ending, state, 0, load(losses, state, 0))
            store(losses, state, 0, load(losses, state, 0) + (bins.falls[count - 1] if count else 0.0))
        factorise(flows, losses, inverse_pivots, states)
        for source in range(len(states)):
            column = inverses[count, source]
            for state in range(len(states)):
                store(column, state, 0, 1.0 if state == source else 0.0)
            solve(flows, inverse_pivots, column, states)


@kernel
def resolve(
    inverses: Floats, synthesis: Floats, wait_rate: Floats, bins: CountBins, distribution: Floats, states: States
) -> None:
    """Replace the `distribution` v by y."""
    sweep_down(inverses, wait_rate, bins, distribution, distribution, states)
    y = in_every_state(splat(0.0), states)
    for count in range(len(inverses)):
        y = resolved_at(count, y, inverses, synthesis, bins, distribution)
        for state in range(len(states)):
            store(distribution, count * len(states) + state, 0, y[state])


@part
def sweep_down(
    inverses: Floats, wait_rate: Floats, bins: CountBins, before: Floats, swept: Floats, states: States
) -> None:
    """Fill `swept` with g, where `before` is v. They may be one array."""
    rate = load(wait_rate, 0, 0)
    g = in_every_state(splat(0.0), states)
    for count in range(len(inverses) - 1, -1, -1):
        for state in range(len(states)):
            waiting = fma(load(before, count * len(states) + state, 0), rate, _TINY)
            g = with_state(g, state, fma(g[state], bins.falls[count], waiting))
        g = _times_inverse(inverses, count, g)
        for state in range(len(states)):
            store(swept, count * len(states) + state, 0, g[state])


@part
def resolved_at(
    count: int, below: ByState, inverses: Floats, synthesis: Floats, bins: CountBins, swept: Floats
) -> ByState:
    """y at this count, from y at the count `below`, and g as `sweep_down` left it."""
    size = len(below)
    rise = bins.rises[max(count - 1, 0)]
    made = below
    for state in range(size):
        made = with_state(made, state, below[state] * (load(synthesis, state, 0) * rise))
    y = _times_inverse(inverses, count, made)
    for state in range(size):
        y = with_state(y, state, y[state] + load(swept, count * size + state, 0))
    return y


@part
def _times_inverse(inverses: Floats, count: int, vector: ByState) -> ByState:
    """G(count) times the vector."""
    size = len(vector)
    first = count * size * size
    product = vector
    for target in range(size):
        total = load(inverses, first + target, 0) * vector[0]
        for source in range(1, size):
            total = fma(load(inverses, first + source * size + target, 0), vector[source], total)
        product = with_state(product, target, total)
    return product
