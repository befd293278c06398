"""Poisson probabilities averaged over the promoter's activity, by Fejér's second rule.

Let μ be the mean count of a promoter that is always ON, and y the activity as a share of that promoter's. Then

    P(state, n) = μⁿ / n! × ∫ yⁿ e^(-μ y) density(state, y) dy

A *term* is the integrand at one node. From one count to the next it is just multiplied by y.

Each of Fejér's rules contains the one of half its nodes. Their difference is the coarser one's error. As the integrand
is analytic, the finer one's relative error is about the square of that.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.copies import OFF, ON, POWER
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.activity import ACTIVITY, ATOMS, LOG_ACTIVITY, LOG_WEIGHT, expm1, load_course
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, exp, nearest_power_of_two, rescaled
from burstfit.simd.lanes import WIDTH, Lanes, any_lane, fma, load, maximum, splat, store, where

_INTERVALS = tuple(base << doublings for doublings in range(10) for base in (16, 24))
"""16, 24, 32, 48, … 12,288. A rule has one node fewer than intervals."""
_BLOCK = 16
"""So many consecutive counts share one choice of nodes and one scale."""

# These four are natural logs.
_LOG_LARGEST_TERM = 500.0
"""A block's largest term is scaled up to this, which leaves it room to shrink as the count rises."""
_LOG_TERM_RANGE = 450.0
"""A term that starts further than this under the largest is set to 0, since subnormal numbers are slow."""
_LOG_NEGLIGIBLE = 32.0
"""A node whose term stays this far under the largest is left out."""
_LOG_RAREST_STATE = 60.0
"""How much rarer one promoter state may be than the other, and still have its nodes kept."""

_EITHER_STATE = 2
"""The row of the terms that are not yet split between `OFF` and `ON`."""


class Rules(NamedTuple):
    """Ever finer quadrature rules on (0, 1), laid end to end."""

    starts: Ints
    """Rule `i` has the nodes `starts[i]:starts[i + 1]` of the other three arrays."""
    places: Floats
    """Where each node lies."""
    weights: Floats
    """Each node's weight. Those of a rule sum to 1."""
    error_weights: Floats
    """The weights less those of the rule with half the nodes."""


class _Block(NamedTuple):
    """The counts from `first` to `last`, both included."""

    first: int
    last: int


@cache
def fejer_rules() -> Rules:
    """Fejér's second rule in every size that is used. With m intervals, its nodes are sin²(πi / 2m) for 0 < i < m."""
    places = []
    weights = []
    error_weights = []
    for intervals in _INTERVALS:
        fine = _fejer_weights(intervals)
        coarse = np.zeros(intervals - 1)
        coarse[1::2] = _fejer_weights(intervals // 2)
        places.append(np.sin(np.arange(1, intervals) * (math.pi / 2 / intervals)) ** 2)
        weights.append(fine)
        error_weights.append(fine - coarse)
    starts = np.cumsum([0, *map(len, places)])
    return Rules(starts, np.concatenate(places), np.concatenate(weights), np.concatenate(error_weights))


def _fejer_weights(intervals: int) -> Floats:
    """The weights of one rule, (intervals - 1,). With m intervals, that at the angle φ = πi / m is

        sin φ / m × Σ 2 sin(kφ) / k,    over odd k < m

    One Fourier transform sums the series at every angle.
    """
    coefficients = np.zeros(2 * intervals)
    coefficients[1:intervals:2] = 2 / np.arange(1, intervals, 2)
    sine_series = -np.fft.rfft(coefficients).imag[1:-1]
    angles = np.arange(1, intervals) * (math.pi / intervals)
    return sine_series * np.sin(angles) / intervals


@kernel
def fill_joint(
    nodes: Floats, rules: Rules, rule: int, packed_course: Floats, grid: Grid, level: int, copies: int, joint: Floats
) -> Floats:
    """Fill as much of one copy's joint distribution as a level's entries need, for sixteen draws.

    Args:
        nodes: What `activity.weighted_nodes` gives at the rule's places.
        rules: All the quadrature rules.
        rule: Which of them to use.
        packed_course: The rates and the time, as `activity.store_course` writes them.
        grid: The request.
        level: Which of its levels to solve.
        copies: One copy needs only the counts that were seen, and a convolution of several needs them all.
        joint: The result, normalised; see `burstfit.kinetics.copies`. If no entry has a site call, the row `OFF`
            holds both states and the row `ON` is 0.

    Returns:
        (WIDTH,): the largest estimate of a probability's relative error.
    """
    by_state = _has_site_calls(grid, level)
    log_margin = _LOG_NEGLIGIBLE + by_state * _LOG_RAREST_STATE
    kept = np.empty(nodes.shape[1], np.int64)
    terms = np.empty((_EITHER_STATE + 1, nodes.shape[1], WIDTH))
    errors = np.zeros(WIDTH)

    course = load_course(packed_course)
    growth = expm1(course.time)
    always_on_mean = course.ksyn * grid.sizes[level] * growth / (growth + 1.0)
    # μⁿ / n! = factor × 2^factor_power, at n = next_count.
    factor = splat(1.0)
    factor_power = splat(0.0)
    next_count = 0
    entry = grid.starts[level]
    while entry < grid.starts[level + 1]:
        block, entry = _next_block(grid, level, entry, next_count, copies)
        n_kept, term_power = _select_nodes(nodes, always_on_mean, block, log_margin, kept, terms[_EITHER_STATE])
        for state in range(2 if by_state else 1):
            _copy_terms(nodes, kept[:n_kept], state, by_state, terms)
            _integrate_block(nodes, rules, rule, kept[:n_kept], terms[state], block, joint[state], errors)
        for count in range(next_count, block.last + 1):
            if count >= block.first:
                store(joint[OFF], count, 0, load(joint[OFF], count, 0) * factor)
                store(joint[ON], count, 0, load(joint[ON], count, 0) * factor if by_state else splat(0.0))
                store(joint[POWER], count, 0, factor_power + term_power)
            factor *= always_on_mean * (1 / (count + 1))
            factor, factor_power = rescaled(factor, factor_power)
        next_count = block.last + 1
    return errors


@part
def _has_site_calls(grid: Grid, level: int) -> bool:
    """Whether any of the level's entries has a number of active sites."""
    found = False
    for entry in range(grid.starts[level], grid.starts[level + 1]):
        found |= grid.sites[entry] != NO_SITE_CALL
    return found


@part
def _next_block(grid: Grid, level: int, entry: int, next_count: int, copies: int) -> tuple[_Block, int]:
    """The next block of counts to integrate, and the first of the level's entries that lies beyond it.

    `entry` and `next_count` are the first that no block has covered yet. For one copy, a block runs from one count that
    was seen to another. For several, blocks leave no gap.
    """
    end = grid.starts[level + 1]
    first = grid.counts[entry] if copies == 1 else next_count
    while entry < end and grid.counts[entry] < first + _BLOCK:
        entry += 1
    last = grid.counts[entry - 1] if copies == 1 or entry == end else first + _BLOCK - 1
    return _Block(first, last), entry


@part
def _select_nodes(
    nodes: Floats, always_on_mean: Lanes, block: _Block, log_margin: float, kept: Ints, terms: Floats
) -> tuple[int, Lanes]:
    """List in `kept` the nodes that matter to a block, and in `terms`, (nodes, WIDTH), their terms at its first count.

    A node matters if its term comes within `log_margin` of the largest somewhere in the block. Those nodes move up
    with the count, from beyond the range of a double, so each block is scaled afresh.

    Returns how many nodes are kept, and the power of two that was taken out of their terms.
    """
    log_peak = splat(-math.inf)
    log_activity_at_peak = splat(0.0)
    for node in range(nodes.shape[1]):
        log_activity = load(nodes[LOG_ACTIVITY], node, 0)
        mean = always_on_mean * load(nodes[ACTIVITY], node, 0)
        log_term = fma(log_activity, block.first, load(nodes[LOG_WEIGHT], node, 0)) - mean
        store(terms, node, 0, log_term)
        log_activity_at_peak = where(log_term > log_peak, log_activity, log_activity_at_peak)
        log_peak = maximum(log_term, log_peak)

    power = nearest_power_of_two(log_peak - _LOG_LARGEST_TERM)
    n_kept = 0
    for node in range(nodes.shape[1]):
        log_term = load(terms, node, 0)
        log_gain_per_count = maximum(load(nodes[LOG_ACTIVITY], node, 0) - log_activity_at_peak, 0.0)
        log_gain = log_gain_per_count * (block.last - block.first)
        if any_lane(log_term + log_gain > log_peak - log_margin):
            term = exp(fma(power, -LN2, log_term))
            store(terms, n_kept, 0, where(log_term > log_peak - _LOG_TERM_RANGE, term, 0.0))
            kept[n_kept] = node
            n_kept += 1
    return n_kept, power


@part
def _copy_terms(nodes: Floats, kept: Ints, state: int, by_state: bool, terms: Floats) -> None:
    """Fill `terms[state]` from `terms[_EITHER_STATE]`: with that state's share if `by_state`, else with the whole."""
    for place in range(len(kept)):
        term = load(terms[_EITHER_STATE], place, 0)
        if by_state:
            term *= load(nodes[state], kept[place], 0)
        store(terms[state], place, 0, term)


@part
def _integrate_block(
    nodes: Floats, rules: Rules, rule: int, kept: Ints, terms: Floats, block: _Block, integrals: Floats, errors: Floats
) -> None:
    """Write the integral at each count of a block to that row of `integrals`, (counts, WIDTH).

    `terms` holds those of the kept nodes at the block's first count, and is used up. `errors`, (WIDTH,), is raised to
    the largest estimate of a relative error.
    """
    rule_start = rules.starts[rule]
    first_atom = nodes.shape[1] - ATOMS
    for count in range(block.first, block.last + 1):
        integral = splat(0.0)
        coarse_error = splat(0.0)
        atoms = splat(0.0)
        for place in range(len(kept)):
            node = kept[place]
            term = load(terms, place, 0)
            if node < first_atom:
                integral = fma(term, rules.weights[rule_start + node], integral)
                coarse_error = fma(term, rules.error_weights[rule_start + node], coarse_error)
            else:
                atoms += term
            store(terms, place, 0, term * load(nodes[ACTIVITY], node, 0))
        store(integrals, count, 0, integral + atoms)
        # The square of the coarse rule's relative error, diluted by the atoms, which are exact.
        error = (coarse_error / integral) * (coarse_error / (integral + atoms))
        store(errors, 0, 0, maximum(error, load(errors, 0, 0)))
