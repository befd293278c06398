"""Takes the distribution of one gene copy through time, for sixteen draws at a time.

A step of length h needs exp(hA). With the resolvent R = (1 - hA / p)⁻¹, the generating function of the Laguerre
polynomials L gives, for any p > 0 and whole j,

    exp(hA) = Rʲ Σ L(k, j - 1; p) (1 - R)ᵏ,        summed over k from 0.

Cut short, this is a rational approximation with a single real pole, so one elimination serves all its terms. The factor
Rʲ damps whatever is far faster than the step, so a fast promoter needs no short steps. The last term estimates the
error, and sets the next step's length. Each time carries on from the one before.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.kinetics.copies import OFF, ON
from burstfit.kinetics.elimination import States
from burstfit.kinetics.time_course.bins import CountBins
from burstfit.kinetics.time_course.by_state import in_every_state
from burstfit.kinetics.time_course.resolvent import fill_inverses, resolve, resolved_at, sweep_down
from burstfit.simd.aligned import aligned_zeros
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH, absolute, fma, load, maximum, splat, store

BASAL, STIMULATED = range(2)
"""The two sets of rates."""
SMALL_PROBABILITY = 1e-8
"""A step's error is held within the tolerance of each probability plus this."""

_POLE = 14.0
_DAMPINGS = 8
_LAST_TERM = 16
"""p, j and the last k. With these, no mode of the master equation grows in a step."""
_ENDLESS_WAIT = 1e-30
"""After a wait of this rate, a cell is at steady state."""
_SHORTEST_STEP = 1e-30


def _laguerre_coefficients() -> Floats:
    """L(k, j - 1; p) for k up to `_LAST_TERM`, by the polynomials' three-term recurrence."""
    order = _DAMPINGS - 1
    values = [1.0, 1 + order - _POLE]
    for k in range(1, _LAST_TERM):
        values.append(((2 * k + 1 + order - _POLE) * values[k] - (k + order) * values[k - 1]) / (k + 1))
    return np.array(values)


_COEFFICIENTS = _laguerre_coefficients()
_ERROR_COEFFICIENT = float(np.abs(_COEFFICIENTS[-4:]).max())
"""The coefficients oscillate, so the last one alone may be small by chance."""


class _Work(NamedTuple):
    """Two arguments of `evolve`, and scratch space. The last three are distributions; see `resolvent`."""

    bins: CountBins
    each_state: bool
    inverses: Floats
    wait_rate: Floats
    term: Floats
    swept: Floats
    stepped: Floats


@kernel
def evolve(
    switching: Floats,
    synthesis: Floats,
    shows_site: Mask,
    first_states: Floats,
    from_steady_state: bool,
    lengths: Floats,
    bins: CountBins,
    tolerance: float,
    each_state: bool,
    states: States,
) -> tuple[Floats, float]:
    """One copy's distribution at each of a course's times.

    Args:
        switching: (2, to, from, WIDTH): the `BASAL` and the `STIMULATED` rates, per mRNA lifetime.
        synthesis: (2, states, WIDTH), likewise.
        shows_site: Whether each state counts as an active transcription site, (states,).
        first_states: Each state's probability at time 0, when there is no mRNA, (states, WIDTH).
        from_steady_state: Whether to start from the basal steady state instead.
        lengths: (times, 2, WIDTH): the lifetimes spent at each set of rates since the time before. The stimulated
            stretch comes first.
        bins: The counts to follow. No molecule is made past the last bin, the cut.
        tolerance: Of each step; see `SMALL_PROBABILITY`.
        each_state: Whether each state's probability must meet the tolerance, or only their sum at each count. A brief
            state needs many short steps after a change of rates.
        states: The tuple (0, 1, …).

    Returns:
        The probabilities (times, `OFF` and `ON`, bins, WIDTH), and the highest rate at which the cut was seen to
        turn molecules away. Each would have lived for one lifetime, so that is about the error which the cut causes.
    """
    cut = len(bins.rises) - 1
    rows = (cut + 1) * len(states)
    inverses = aligned_zeros(rows * len(states)).reshape((cut + 1, len(states), len(states), WIDTH))
    work = _Work(
        bins, each_state, inverses, np.empty(WIDTH), aligned_zeros(rows), aligned_zeros(rows), aligned_zeros(rows)
    )
    now = aligned_zeros(rows)
    turned_away = 0.0
    # The steady state is approached from the cut, since the probability of no molecule may underflow.
    for state in range(len(states)):
        store(now, state + (rows - len(states) if from_steady_state else 0), 0, load(first_states, state, 0))
    if from_steady_state:
        store(work.wait_rate, 0, 0, _ENDLESS_WAIT)
        fill_inverses(switching[BASAL], synthesis[BASAL], work.wait_rate, bins, inverses, states)
        resolve(inverses, synthesis[BASAL], work.wait_rate, bins, now, states)
        turned_away = _flow_at_cut(now, synthesis[BASAL])

    tables = np.zeros((len(lengths), 2, cut + 1, WIDTH))
    step = math.inf
    for time in range(len(lengths)):
        for rates in (STIMULATED, BASAL):
            length = lengths[time, rates]
            step, flow = _advance(now, switching[rates], synthesis[rates], length, step, tolerance, work, states)
            turned_away = max(turned_away, flow)
        for state in range(len(states)):
            table = tables[time, ON if shows_site[state] else OFF]
            for count in range(cut + 1):
                store(table, count, 0, load(table, count, 0) + load(now, count * len(states) + state, 0))
    return tables, turned_away


@kernel
def _advance(
    now: Floats,
    switching: Floats,
    synthesis: Floats,
    length: Floats,
    step: float,
    tolerance: float,
    work: _Work,
    states: States,
) -> tuple[float, float]:
    """Move `now` on by each draw's `length`. All draws take the same shares of their lengths as steps.

    `step` is the longest to try first. Returns the next one, and the highest `_flow_at_cut` after any step.
    """
    longest = _largest(length)
    # Below this, the series has converged and only rounding is left to estimate.
    safe_step = 1 / (len(work.inverses) + _largest(synthesis.ravel()) + len(states) * _largest(switching.ravel()))
    turned_away = 0.0
    share_left = 1.0 if longest > 0 else 0.0
    while share_left > 0:
        share = share_left / max(np.ceil(share_left * longest / step), 1.0)
        store(work.wait_rate, 0, 0, _POLE / maximum(load(length, 0, 0) * share, _SHORTEST_STEP))
        fill_inverses(switching, synthesis, work.wait_rate, work.bins, work.inverses, states)
        error = _try_step(now, synthesis, work, states) / tolerance
        tried = share * longest
        if error > 1 and tried > safe_step:
            step = tried * min(max(0.7 * error ** (-1 / 8), 0.1), 0.5)
            continue
        _copy(work.stepped, now, len(now))
        turned_away = max(turned_away, _flow_at_cut(now, synthesis))
        share_left -= share
        growth = min(0.9 * (error + 1e-30) ** (-1 / 12), 4.0)
        step = max(tried * growth, step if growth > 1 else safe_step)
    return step, turned_away


@kernel
def _try_step(now: Floats, synthesis: Floats, work: _Work, states: States) -> float:
    """Fill `work.stepped` with the series applied to `now`. Returns the largest estimate of a relative error."""
    bins, _, inverses, wait_rate, term, _, stepped = work
    _copy(now, term, len(now))
    for _ in range(_DAMPINGS):
        resolve(inverses, synthesis, wait_rate, bins, term, states)
    _copy(term, stepped, len(now))
    for k in range(1, _LAST_TERM + 1):
        _add_next_term(_COEFFICIENTS[k], synthesis, work, states)
    errors = splat(0.0)
    together = 1 if work.each_state else len(states)
    for first in range(0, len(now), together):
        error = splat(0.0)
        scale = splat(SMALL_PROBABILITY)
        for row in range(first, first + together):
            error += absolute(load(term, row, 0))
            scale += absolute(load(stepped, row, 0))
        errors = maximum(error / scale, errors)
    store(term, 0, 0, errors)
    return _ERROR_COEFFICIENT * _largest(term[0])


@part
def _add_next_term(coefficient: float, synthesis: Floats, work: _Work, states: States) -> None:
    """Multiply `work.term` by 1 - R, and add it to `work.stepped` with this coefficient."""
    bins, _, inverses, wait_rate, term, swept, stepped = work
    sweep_down(inverses, wait_rate, bins, term, swept, states)
    resolved = in_every_state(splat(0.0), states)
    for count in range(len(inverses)):
        resolved = resolved_at(count, resolved, inverses, synthesis, bins, swept)
        for state in range(len(states)):
            row = count * len(states) + state
            following = load(term, row, 0) - resolved[state]
            store(term, row, 0, following)
            store(stepped, row, 0, fma(following, coefficient, load(stepped, row, 0)))


@part
def _flow_at_cut(now: Floats, synthesis: Floats) -> float:
    """The rate at which the cut turns molecules away, in the draw where that is highest."""
    highest = 0.0
    for lane in range(WIDTH):
        flow = 0.0
        for state in range(len(synthesis)):
            flow += synthesis[state, lane] * now[len(now) - len(synthesis) + state, lane]
        highest = max(highest, flow)
    return highest


@part
def _copy(source: Floats, target: Floats, rows: int) -> None:
    for row in range(rows):
        store(target, row, 0, load(source, row, 0))


@part
def _largest(values: Floats) -> float:
    """Of some numbers that are not negative."""
    largest = 0.0
    for index in range(len(values)):
        largest = max(largest, values[index])
    return largest
