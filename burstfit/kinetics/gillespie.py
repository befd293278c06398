"""Gillespie's direct method: every switch, synthesis and decay, one at a time."""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.simd.compiler import kernel, part

_BIAS = 1e-9


def settling_time(rates: Rates) -> float:
    """From a stationary promoter and no mRNA, the time after which under 1e-9 of a molecule is missing."""
    return math.log1p(rates.mean) - math.log(_BIAS)


def expected_events(rates: Rates, times: Floats, start: str) -> float:
    """A bound on the mean number of events, summed over runs of these lengths of one copy."""
    time_on = rates.on_share * times + (start == "on") * np.minimum(times, 1 / (rates.kon + rates.koff))
    return float(2 * (rates.koff + rates.ksyn) * time_on.sum() + len(times))


def sample(rates: Rates, sizes: Floats, times: Floats, start: str, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """One copy's count and promoter state in each cell, after the cell's finite time."""
    on = (rng.random(len(sizes)) < rates.on_at(start)).astype(np.int64)
    return _run_cells(rates.kon, rates.koff, rates.ksyn * sizes, times, on, rng), on


def trajectory(
    rates: Rates, copies: int, on: int, count: int, duration: float, rng: np.random.Generator
) -> tuple[Floats, Ints, Ints]:
    """Times, counts and copies that are ON: at time 0, after each event, and at `duration`."""
    times, counts, sites = _history(*rates, copies, on, count, duration, rng).T
    return times, counts.astype(np.int64), sites.astype(np.int64)


@kernel
def _run_cells(kon: float, koff: float, ksyn: Floats, times: Floats, on: Ints, rng: np.random.Generator) -> Ints:
    counts = np.zeros(len(times), np.int64)
    for cell in range(len(times)):
        time, state, count = 0.0, on[cell], 0
        while time < times[cell]:
            on[cell], counts[cell] = state, count
            wait, state, count = _event(kon, koff, ksyn[cell], 1, state, count, rng.random(), rng.random())
            time += wait
    return counts


@kernel
def _history(
    kon: float, koff: float, ksyn: float, copies: int, on: int, count: int, duration: float, rng: np.random.Generator
) -> Floats:
    rows, time = [(0.0, count, on)], 0.0
    while time < duration:
        wait, next_on, next_count = _event(kon, koff, ksyn, copies, on, count, rng.random(), rng.random())
        time += wait
        if time < duration:
            on, count = next_on, next_count
        rows.append((min(time, duration), count, on))
    out = np.empty((len(rows), 3))
    for row in range(len(rows)):
        out[row, 0], out[row, 1], out[row, 2] = rows[row]
    return out


@part
def _event(
    kon: float, koff: float, ksyn: float, copies: int, on: int, count: int, when: float, which: float
) -> tuple[float, int, int]:
    """The wait for the next event and the state after it, from two uniform numbers."""
    opening = kon * (copies - on)
    switching = opening + koff * on
    not_decaying = switching + ksyn * on
    total = not_decaying + count
    wait, chosen = -math.log1p(-when) / total, which * total
    if chosen < switching:
        return wait, on + 1 if chosen < opening else on - 1, count
    return wait, on, count + 1 if chosen < not_decaying else count - 1
