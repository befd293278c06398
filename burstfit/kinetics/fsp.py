"""Finite state projection (Munsky and Khammash 2006): any promoter's master equation as a dense matrix.

It is slow and plain, and is there to check the other solvers.
"""

import numpy as np
from scipy.linalg import expm

from burstfit.arrays import Floats
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.promoter import Promoter

RESOLUTION = 1e-15
"""Dense linear algebra rounds relative to the largest probability, so smaller ones than this mean nothing."""
_TAIL = 1e-24


def cut(promoter: Promoter, time: float = STEADY, start: str = "stationary") -> int:
    """The largest count kept: so far out that cutting there does not move a probability above `RESOLUTION`."""
    return promoter.count_bound(_TAIL, 1, time, start) + 1


def generator(promoter: Promoter, top: int) -> Floats:
    """Q in dp/dt = Q p, where entry `state × (top + 1) + count` of p is P(state, count). Nothing is made at `top`."""
    switching = np.kron(promoter.switching, np.eye(top + 1))
    synthesis = np.kron(np.diag(promoter.synthesis), np.eye(top + 1, k=-1))
    decay = np.kron(np.eye(len(promoter.states)), np.diag(np.arange(1.0, top + 1), 1))
    flows = switching + synthesis + decay
    return flows - np.diag(flows.sum(axis=0))


def joint(promoter: Promoter, time: float = STEADY, start: str = "stationary") -> Floats:
    """P(state, count) of one copy, (states, `cut` + 1), at `time` lifetimes after a start with no mRNA."""
    top = cut(promoter, time, start)
    matrix = generator(promoter, top)
    given = np.zeros((len(promoter.states), top + 1))
    if time == STEADY:
        # One balance is redundant and gives way to Σp = 1. Rounding collects there, so it is that of a likely pair.
        is_seldom_quiet = promoter.exit_rates[0] > 1
        likely_count = int(promoter.mean if is_seldom_quiet else promoter.synthesis.min())
        row = promoter.stationary.argmax() * (top + 1) + likely_count
        matrix[row] = 1.0
        given.flat[row] = 1.0
        solved = np.linalg.solve(matrix, given.ravel())
    else:
        given[:, 0] = promoter.initial(start)
        solved = expm(matrix * time) @ given.ravel()
    return np.maximum(solved, 0.0).reshape(given.shape)


def by_sites(promoter: Promoter, copies: int, time: float = STEADY, start: str = "stationary") -> Floats:
    """P(active sites, total count) of independent copies, (copies + 1, copies × `cut` + 1)."""
    one = joint(promoter, time, start)
    without_site = one[~promoter.shows_site].sum(axis=0)
    with_site = one[promoter.shows_site].sum(axis=0)
    total = np.array([without_site, with_site])
    for _ in range(copies - 1):
        as_many_sites = np.array([np.convolve(row, without_site) for row in total])
        one_more_site = np.array([np.convolve(row, with_site) for row in total])
        total = np.pad(as_many_sites, ((0, 1), (0, 0))) + np.pad(one_more_site, ((1, 0), (0, 0)))
    return total
