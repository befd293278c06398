"""The steady state of any promoter, by a recursion that never subtracts, for sixteen parameter draws at a time.

A promoter has the switching rates W, with W[i, j] from state j to state i, and the diagonal matrix K of synthesis
rates. With P(n) the vector of probabilities of the count n in each state, P(n) = R(n) P(n - 1). Downward from a count N
at which no more is made:

    A = W + U, off the diagonal        R(n) = (diag(n + column sums of A) - A)⁻¹ K        U = n R(n)

U[i, j] is the rate at which the count leaves n - 1 upward in state j, next to come back in state i. P(0) is the
stationary vector of the last A. Only the columns of R of states that transcribe are not zero.

**The error bound.** The cut at N turns away molecules at the rate F = Σ K P(N), and changes nothing else. Each would
have lived for one lifetime on average, so the count differs from the true one with a probability of at most F. N is
raised until F is within the grid's tolerance of the smallest probability that is used.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.copies import JOINT_ROWS, OFF, ON, POWER, WORK_ROWS, add_level
from burstfit.kinetics.elimination import States, factorise, fill_stationary, set_system, solve, stationary_moments
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import largest_count, last_count, rule_out
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, log_scaled, scale_by
from burstfit.simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    exponent,
    fma,
    load,
    maximum,
    minimum,
    padded,
    power_of_two,
    splat,
    store,
    where,
)

MOST_STATES = 6
LARGEST_CUT = 100_000
"""A draw that needs N beyond this gets -inf. Its counts would reach twenty times the largest that is fitted."""
_LARGEST_RATE = math.exp(30)
"""Within this factor of 1, no step overflows between rescalings."""
_LEAST_MARGIN = 8
"""N is at least this far above the largest count."""
_TINY = 1e-300


class _Work(NamedTuple):
    """Scratch space for sixteen draws."""

    flows: Floats
    """(states, states, WIDTH): A."""
    losses: Floats
    """(states, WIDTH), like the next three."""
    inverse_pivots: Floats
    vector: Floats
    following: Floats


def log_pmf(
    switching: Floats, synthesis: Floats, shows_site: Mask, grid: Grid, copies: int = 1, reach: int | None = None
) -> Floats:
    """The grid's sums, (rows, draws), at steady state.

    Args:
        switching: W, (states, states, draws), per mRNA lifetime. Every state must be reachable from every other.
        synthesis: The diagonal of K at size factor 1, (states, draws). A state transcribes in all draws or in none.
        shows_site: Whether each state counts as an active transcription site, (states,).
        grid: The request. Its times are not read.
        copies: The number of independent copies of the promoter in a cell.
        reach: If given, N stops at this, times any size above 1, although the bound may not be met. The caller must
            then check that a larger one gives the same.

    Example:
        The telegraph model with kon = 1, koff = 1 and ksyn = 2 has P(0) = (1 - e⁻²) / 2:

        >>> from burstfit.kinetics.grid import table_grid
        >>> switching = np.array([[[0.0], [1.0]], [[1.0], [0.0]]])
        >>> log_p = log_pmf(switching, np.array([[0.0], [2.0]]), np.array([False, True]), table_grid(0))
        >>> round(math.exp(log_p.item()), 6)
        0.432332
    """
    states = tuple(range(len(synthesis)))
    transcribing = tuple(np.flatnonzero(synthesis.any(axis=1)).tolist())
    rates = np.vstack([switching.reshape(-1, synthesis.shape[1]), synthesis])
    used = rates[rates.any(axis=1)]
    usable = np.flatnonzero(((used > 1 / _LARGEST_RATE) & (used < _LARGEST_RATE)).all(axis=0))
    sums = np.full((grid.n_rows, synthesis.shape[1]), -math.inf)
    if not len(usable):
        return sums

    def arrays(draws: np.ndarray) -> tuple[Floats, Floats]:
        chosen = padded(rates[:, draws])
        return chosen[: -len(states)].reshape(len(states), len(states), -1), chosen[-len(states) :]

    # Lanes wait for the one with the longest tail, so like draws go together.
    order = usable[np.argsort(_tail_lengths(*arrays(usable), states)[: len(usable)])]
    highest_cuts = np.fmin(np.maximum(grid.sizes, 1) * (reach or math.inf), LARGEST_CUT).astype(np.int64)
    solved = _log_pmf(*arrays(order), shows_site, grid, copies, highest_cuts, states, transcribing)
    sums[:, order] = solved[:, : len(order)]
    return sums


def _tail_lengths(switching: Floats, synthesis: Floats, states: States) -> Floats:
    """Roughly the N that each draw needs: many times what a burst makes, but no more than steady synthesis keeps up."""
    _, means, phis = stationary_moments(switching, synthesis, states)
    made_in_one_stay = (synthesis / (1 + switching.sum(axis=0))).max(axis=0)
    return np.minimum(means + 20 * np.maximum(means * phis, made_in_one_stay), synthesis.max(axis=0))


@kernel
def _log_pmf(
    switching: Floats,
    synthesis: Floats,
    shows_site: Mask,
    grid: Grid,
    copies: int,
    highest_cuts: Ints,
    states: States,
    transcribing: States,
) -> Floats:
    """`log_pmf` for draws that fill their lanes.

    `highest_cuts` has the limit on N for each level, and `transcribing` the states whose synthesis rate is not zero.
    """
    top = largest_count(grid)
    sums = np.zeros((grid.n_rows, synthesis.shape[1]))
    joint = np.empty((JOINT_ROWS, top + 1, WIDTH))
    convolution = np.empty((WORK_ROWS, top + 1 if copies > 1 else 0, WIDTH))
    vectors = np.empty((4, len(states), WIDTH))
    work = _Work(np.empty((len(states), len(states), WIDTH)), vectors[0], vectors[1], vectors[2], vectors[3])
    ratios = np.empty((0, len(transcribing), len(states), WIDTH))  # R(n)[state, a state that transcribes], transposed
    rates = np.empty((len(transcribing), WIDTH))
    # Neighbouring draws are alike, so each level first tries the N that the last sixteen turned out to need.
    cuts = np.array([2 * last_count(grid, level) + _LEAST_MARGIN for level in range(len(grid.sizes))])

    for column in range(0, synthesis.shape[1], WIDTH):
        impossible = splat(0.0)
        raised_to = 0  # A larger size needs no less than a smaller one was found to.
        for level in range(len(grid.sizes)):
            for place in range(len(transcribing)):
                rate = load(synthesis, transcribing[place], column) * grid.sizes[level]
                store(rates, place, 0, where(impossible, 1.0, rate))
            last = last_count(grid, level)
            highest_cut = max(highest_cuts[level], last + _LEAST_MARGIN)
            cut = min(max(cuts[level], raised_to), highest_cut)
            while True:
                if len(ratios) <= cut:
                    ratios = np.empty((2 * cut, len(transcribing), len(states), WIDTH))
                _descend(switching, column, rates, cut, ratios, work, states, transcribing)
                log_total, log_turned_away = _ascend(
                    rates, cut, last, shows_site, ratios, joint, work, states, transcribing
                )
                log_allowed = _log_allowed_error(joint, log_total, grid, level, copies) + log_total
                cut_too_soon = log_turned_away > log_allowed
                if not any_lane(cut_too_soon) or cut == highest_cut:
                    break
                cut = min(cut + max(cut // 2, _LEAST_MARGIN), highest_cut)
                raised_to = cut
            if cut >= LARGEST_CUT:
                impossible = maximum(impossible, cut_too_soon)
            has_room = not any_lane(log_turned_away > log_allowed + math.log(grid.tolerance) / 2)
            cuts[level] = max(cut - cut // 6, last + _LEAST_MARGIN) if has_room else cut
            add_level(joint, log_total, grid, level, copies, convolution, sums, column)
        rule_out(impossible, sums, column)
    return sums


@part
def _descend(
    switching: Floats,
    column: int,
    rates: Floats,
    cut: int,
    ratios: Floats,
    work: _Work,
    states: States,
    transcribing: States,
) -> None:
    """Fill `ratios[1 : cut + 1]` with R(n), and leave P(0), up to a factor, in `work.vector`."""
    flows, losses, inverse_pivots, vector, _ = work
    for count in range(cut, -1, -1):
        set_system(switching, column, float(count), flows, losses, states)
        if count < cut:
            for place in range(len(transcribing)):
                source = transcribing[place]
                for target in range(len(states)):
                    returning = load(ratios[count + 1, place], target, 0) * (count + 1.0)
                    store(flows[target], source, 0, load(flows[target], source, 0) + returning)
        factorise(flows, losses, inverse_pivots, states)
        if count > 0:
            for place in range(len(transcribing)):
                ratio = ratios[count, place]
                for state in range(len(states)):
                    store(ratio, state, 0, 0.0)
                store(ratio, transcribing[place], 0, load(rates, place, 0))
                solve(flows, inverse_pivots, ratio, states)
    fill_stationary(flows, inverse_pivots, vector, states)


@part
def _ascend(
    rates: Floats,
    cut: int,
    last: int,
    shows_site: Mask,
    ratios: Floats,
    joint: Floats,
    work: _Work,
    states: States,
    transcribing: States,
) -> tuple[Lanes, Lanes]:
    """From P(0) in `work.vector`, fill `joint` up to the count `last`. Returns log Σ P and log F, in its units."""
    vector = work.vector
    following = work.following
    power = splat(0.0)
    total = splat(0.0)
    total_power = splat(0.0)
    for count in range(cut + 1):
        off = splat(0.0)
        on = splat(0.0)
        for state in range(len(states)):
            if shows_site[state]:
                on += load(vector, state, 0)
            else:
                off += load(vector, state, 0)
        if count <= last:
            store(joint[OFF], count, 0, off)
            store(joint[ON], count, 0, on)
            store(joint[POWER], count, 0, power)
        larger_power = maximum(total_power, power)
        total = fma(total, scale_by(total_power - larger_power), (on + off) * scale_by(power - larger_power))
        total_power = larger_power
        if count < cut:
            shift = exponent(on + off)
            power += shift
            for state in range(len(states)):
                arriving = splat(0.0)
                for place in range(len(transcribing)):
                    arriving = fma(
                        load(ratios[count + 1, place], state, 0), load(vector, transcribing[place], 0), arriving
                    )
                store(following, state, 0, arriving * power_of_two(-shift))
            for state in range(len(states)):
                store(vector, state, 0, load(following, state, 0))
    turned_away = splat(_TINY)
    for place in range(len(transcribing)):
        turned_away = fma(load(rates, place, 0), load(vector, transcribing[place], 0), turned_away)
    return log_scaled(total, total_power), log_scaled(turned_away, power)


@part
def _log_allowed_error(joint: Floats, log_total: Lanes, grid: Grid, level: int, copies: int) -> Lanes:
    """The log of the largest F that leaves each probability that this level uses within the tolerance.

    One copy is used at its entries' counts and sites, and several at every count up to the largest. A probability
    under the grid's floor need not be accurate.
    """
    entries = range(grid.starts[level], grid.starts[level + 1])
    has_sites = False
    for entry in entries:
        has_sites |= grid.sites[entry] != NO_SITE_CALL
    first = grid.counts[grid.starts[level]] if copies == 1 else 0
    least_power = splat(math.inf)
    for count in range(first, last_count(grid, level) + 1):
        off = load(joint[OFF], count, 0)
        on = load(joint[ON], count, 0)
        smallest = minimum(off, on) if has_sites else off + on
        least_power = minimum(least_power, exponent(smallest + _TINY) + load(joint[POWER], count, 0))
    return maximum(least_power * LN2 - log_total, grid.floor) + math.log(grid.tolerance / copies)
