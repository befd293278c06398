"""Finite state projection (Munsky and Khammash 2006): the master equation as a dense matrix. Slow and plain."""

import numpy as np
from scipy.linalg import expm

from burstfit.arrays import Floats
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.telegraph.rates import Rates, count_bound

RESOLUTION = 1e-15
"""Dense linear algebra rounds relative to the largest probability, so smaller ones than this mean nothing."""
_TAIL = 1e-24


def cut(rates: Rates, time: float = STEADY, start: str = "stationary") -> int:
    """The largest count kept: so far out that cutting there does not move a probability above `RESOLUTION`."""
    return count_bound(rates, _TAIL, 1, time, start) + 1


def generator(rates: Rates, top: int) -> Floats:
    """Q in dp/dt = Q p. State `on * (top + 1) + count`; nothing is made at the count `top`."""
    kon, koff, ksyn = rates
    decay, synthesis, same = np.diag(np.arange(1.0, top + 1), 1), np.eye(top + 1, k=-1), np.eye(top + 1)
    flows = np.block([[decay, koff * same], [kon * same, decay + ksyn * synthesis]])
    return flows - np.diag(flows.sum(axis=0))


def joint(rates: Rates, time: float = STEADY, start: str = "stationary") -> Floats:
    """P(state, count) of one copy, (2, cut + 1), with OFF first."""
    top = cut(rates, time, start)
    matrix, given = generator(rates, top), np.zeros((2, top + 1))
    if time == STEADY:
        # One balance is redundant and gives way to Σp = 1. Rounding collects there, so it is that of a likely state.
        row = (rates.on_share > 0.5) * (top + 1) + int(rates.mean if rates.kon > 1 else 0)
        matrix[row], given.flat[row] = 1.0, 1.0
        solved = np.linalg.solve(matrix, given.ravel())
    else:
        given[:, 0] = 1 - rates.on_at(start), rates.on_at(start)
        solved = expm(matrix * time) @ given.ravel()
    return np.maximum(solved, 0.0).reshape(2, -1)


def by_sites(one: Floats, copies: int) -> Floats:
    """From one copy's `joint` to P(copies that are ON, total count), (copies + 1, counts)."""
    total = one
    for _ in range(copies - 1):
        off, on = (np.array([np.convolve(row, state) for row in total]) for state in one)
        total = np.pad(off, ((0, 1), (0, 0))) + np.pad(on, ((1, 0), (0, 0)))
    return total
