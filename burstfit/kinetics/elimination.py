"""Linear systems of a promoter's states, solved with no subtraction (Grassmann, Taksar and Heyman 1985).

`flows[i, j]` is the rate from state j to state i, and `losses[j]` the rate at which state j is lost altogether. The
matrix is

    M = diag(losses + column sums of flows) - flows,        with the diagonal of `flows` ignored.

Gaussian elimination would find each pivot as a difference. Carrying the losses instead makes it a sum of positive
terms, so every entry of a solution keeps its relative accuracy, however rare a state is.

Each array has a last axis of `WIDTH` draws. `states` is the tuple (0, 1, …), whose length is part of its type: the
loops are compiled for that number of states, and unrolled.
"""

import numpy as np

from burstfit.arrays import Floats
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH, fma, load, splat, store

type States = tuple[int, ...]


@part
def factorise(flows: Floats, losses: Floats, inverse_pivots: Floats, states: States) -> None:
    """Eliminate the states from the last one down. This overwrites `flows` and `losses`, and fills `inverse_pivots`.

    With no losses M is singular, and the inverse pivot of state 0 is infinite. `fill_stationary` does not use it.
    """
    for last in range(len(states) - 1, -1, -1):
        pivot = load(losses, last, 0)
        for target in range(last):
            pivot += load(flows[target], last, 0)
        inverse_pivot = 1.0 / pivot
        store(inverse_pivots, last, 0, inverse_pivot)
        for source in range(last):
            # What flowed from `source` to `last` now goes straight on to wherever `last` sends it.
            passing = load(flows[last], source, 0) * inverse_pivot
            store(losses, source, 0, fma(passing, load(losses, last, 0), load(losses, source, 0)))
            for target in range(last):
                if target != source:
                    direct = load(flows[target], source, 0)
                    store(flows[target], source, 0, fma(passing, load(flows[target], last, 0), direct))


@part
def solve(flows: Floats, inverse_pivots: Floats, vector: Floats, states: States) -> None:
    """Replace `vector`, (states, WIDTH), by M⁻¹ `vector`. The other arrays are as `factorise` left them."""
    for last in range(len(states) - 1, 0, -1):
        passing = load(vector, last, 0) * load(inverse_pivots, last, 0)
        for target in range(last):
            store(vector, target, 0, fma(passing, load(flows[target], last, 0), load(vector, target, 0)))
    store(vector, 0, 0, load(vector, 0, 0) * load(inverse_pivots, 0, 0))
    _substitute(flows, inverse_pivots, vector, states)


@part
def fill_stationary(flows: Floats, inverse_pivots: Floats, vector: Floats, states: States) -> None:
    """Fill `vector` with the shares of time in each state, from a factorisation with no losses."""
    for state in range(len(states)):
        store(vector, state, 0, 1.0 if state == 0 else 0.0)
    _substitute(flows, inverse_pivots, vector, states)
    total = splat(0.0)
    for state in range(len(states)):
        total += load(vector, state, 0)
    for state in range(len(states)):
        store(vector, state, 0, load(vector, state, 0) / total)


@part
def _substitute(flows: Floats, inverse_pivots: Floats, vector: Floats, states: States) -> None:
    """Given the solution in state 0, find it in each later state from what flows in from the earlier ones."""
    for state in range(1, len(states)):
        inflow = load(vector, state, 0)
        for source in range(state):
            inflow = fma(load(flows[state], source, 0), load(vector, source, 0), inflow)
        store(vector, state, 0, inflow * load(inverse_pivots, state, 0))


@part
def set_system(switching: Floats, column: int, loss: float, flows: Floats, losses: Floats, states: States) -> None:
    """Take as the flows sixteen draws of `switching`, (states, states, draws), and give every state the same loss."""
    for target in range(len(states)):
        store(losses, target, 0, loss)
        for source in range(len(states)):
            store(flows[target], source, 0, load(switching[target], source, column))


@kernel
def stationary_moments(switching: Floats, synthesis: Floats, states: States) -> tuple[Floats, Floats, Floats]:
    """A promoter's shares of time π (states, draws), and one copy's mean count μ and φ at steady state, each (draws,).

    φ is the squared coefficient of variation beyond Poisson. With Q the promoter's generator and K its synthesis rates,
    μ = Σ K π, and E[n (n - 1)] = μ² (1 + φ) = Σ K m, where (I - Q) m = K π. The draws must fill their lanes.
    """
    draws = synthesis.shape[1]
    shares = np.empty((len(states), draws))
    means = np.empty(draws)
    phis = np.empty(draws)
    flows = np.empty((len(states), len(states), WIDTH))
    losses = np.empty((len(states), WIDTH))
    inverse_pivots = np.empty((len(states), WIDTH))
    vector = np.empty((len(states), WIDTH))
    for column in range(0, draws, WIDTH):
        set_system(switching, column, 0.0, flows, losses, states)
        factorise(flows, losses, inverse_pivots, states)
        fill_stationary(flows, inverse_pivots, vector, states)
        mean = splat(0.0)
        for state in range(len(states)):
            store(shares, state, column, load(vector, state, 0))
            made = load(vector, state, 0) * load(synthesis, state, column)
            store(vector, state, 0, made)
            mean += made
        set_system(switching, column, 1.0, flows, losses, states)
        factorise(flows, losses, inverse_pivots, states)
        solve(flows, inverse_pivots, vector, states)
        pairs = splat(0.0)
        for state in range(len(states)):
            pairs = fma(load(vector, state, 0), load(synthesis, state, column), pairs)
        store(means, 0, column, mean)
        store(phis, 0, column, pairs / (mean * mean) - 1.0)
    return shares, means, phis
