"""Gillespie's direct method (Gillespie 1977), for any promoter: every switch, synthesis and decay, one at a time.

A cell's state is its count and its *occupancy*: how many of the gene's copies are in each of the promoter's states.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.promoter import Promoter
from burstfit.simd.compiler import kernel, part

_DECAY = -1
_SYNTHESIS = -2
"""An event is one of these two, or else a switch, which is numbered `source × states + target`."""


def expected_events(promoter: Promoter, times: Floats, start: str) -> float:
    """About how many events one copy has in cells with these times. Each molecule is made, and then decays."""
    rates = promoter.exit_rates + 2 * promoter.synthesis
    return float(rates @ promoter.time_in_states(promoter.run_lengths(times), start) + len(times))


def sample(promoter: Promoter, sizes: Floats, times: Floats, start: str, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """One copy's count and last state in each cell. The arguments and the distribution are as in `Promoter.sample`."""
    states = promoter.first_states(len(sizes), start, rng)
    counts = _run_cells(promoter.switching, promoter.synthesis, sizes, promoter.run_lengths(times), states, rng)
    return counts, states


def trajectory(
    promoter: Promoter, states: Ints, count: int, duration: float, rng: np.random.Generator
) -> tuple[Floats, Ints, Ints]:
    """One cell's history.

    Args:
        promoter: That of each copy.
        states: Each copy's state at time 0, as a position in `promoter.states`.
        count: The cell's molecules at time 0.
        duration: How long to follow it, in lifetimes.
        rng: The source of randomness.

    Returns:
        The time, the count and the number of active sites: at time 0, after each event, and at `duration`.
    """
    occupancy = np.bincount(states, minlength=len(promoter.states))
    shows_site = promoter.shows_site.astype(np.int64)
    times, counts, sites = _history(promoter.switching, promoter.synthesis, shows_site, occupancy, count, duration, rng)
    return times, counts.astype(np.int64), sites.astype(np.int64)


@kernel
def _run_cells(
    switching: Floats, synthesis: Floats, sizes: Floats, times: Floats, states: Ints, rng: np.random.Generator
) -> Ints:
    """Each cell's count after its time. `states` is changed from each cell's first state to its last."""
    counts = np.zeros(len(times), np.int64)
    occupancy = np.zeros(len(synthesis), np.int64)
    for cell in range(len(times)):
        occupancy[:] = 0
        occupancy[states[cell]] = 1
        time = 0.0
        while time < times[cell]:
            making = sizes[cell] * _total(synthesis, occupancy)
            wait, event = _next_event(switching, occupancy, making, counts[cell], rng.random(), rng.random())
            time += wait
            if time < times[cell]:
                counts[cell] += _apply(event, occupancy)
        states[cell] = occupancy.argmax()
    return counts


@kernel
def _history(
    switching: Floats,
    synthesis: Floats,
    shows_site: Ints,
    occupancy: Ints,
    count: int,
    duration: float,
    rng: np.random.Generator,
) -> Floats:
    """The three rows that `trajectory` returns."""
    rows = [(0.0, count, _total(shows_site, occupancy))]
    time = 0.0
    while time < duration:
        making = _total(synthesis, occupancy)
        wait, event = _next_event(switching, occupancy, making, count, rng.random(), rng.random())
        time += wait
        if time < duration:
            count += _apply(event, occupancy)
        rows.append((min(time, duration), count, _total(shows_site, occupancy)))
    out = np.empty((3, len(rows)))
    for row in range(len(rows)):
        out[0, row], out[1, row], out[2, row] = rows[row]
    return out


@part
def _total(by_state: Floats | Ints, occupancy: Ints) -> float:
    """The sum over the gene's copies of a value that each state has."""
    total = 0.0
    for state in range(len(occupancy)):
        total += by_state[state] * occupancy[state]
    return total


@part
def _next_event(
    switching: Floats, occupancy: Ints, making: float, count: int, when: float, which: float
) -> tuple[float, int]:
    """The wait for the next event, and that event. `making` is the rate of synthesis; the last two are uniform."""
    states = len(occupancy)
    any_switch = 0.0
    for source in range(states):
        for target in range(states):
            any_switch += switching[target, source] * occupancy[source]
    total = any_switch + making + count
    wait = -math.log1p(-when) / total
    chosen = which * total
    if chosen >= any_switch:
        return wait, _SYNTHESIS if chosen < any_switch + making else _DECAY
    so_far = 0.0
    switch = -1
    while so_far <= chosen:
        switch += 1
        so_far += switching[switch % states, switch // states] * occupancy[switch // states]
    return wait, switch


@part
def _apply(event: int, occupancy: Ints) -> int:
    """Carry out an event. A switch changes `occupancy`. Returns the change in the count."""
    if event == _SYNTHESIS:
        return 1
    if event == _DECAY:
        return -1
    occupancy[event // len(occupancy)] -= 1
    occupancy[event % len(occupancy)] += 1
    return 0
