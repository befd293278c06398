"""Poisson probabilities averaged over the promoter's activity, by Fejér's second rule.

A rule holds the one of half its nodes. Their difference is the coarser one's error; as the integrand is analytic,
the finer one's relative error is about the square of that.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.copies import OFF, ON, POWER
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.activity import ATOMS, KSYN, LOG_SHARE, LOG_WEIGHT, SHARE, TIME, expm1
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, exp
from burstfit.simd.lanes import WIDTH, Lanes, any_lane, exponent, fma, load, maximum, power_of_two, splat, store, where

_INTERVALS = tuple(base << doublings for doublings in range(10) for base in (16, 24))
_BLOCK = 16
_HEADROOM, _RANGE, _ROUNDER = 500.0, 450.0, 1.5 * 2.0**52
_NEGLIGIBLE, _RAREST_STATE = 32.0, 60.0
"""Logs: of how far under the largest a term may be left out, and of how much rarer one state may be than the other."""


class Rules(NamedTuple):
    """Ever finer rules on (0, 1), end to end. Rule `i` has the entries `starts[i]:starts[i + 1]`."""

    starts: Ints
    places: Floats
    weights: Floats
    excess: Floats
    """The weights less those of the rule with half the nodes."""


@cache
def fejer_rules() -> Rules:
    parts = []
    for intervals in _INTERVALS:
        weights, half = _weights(intervals), np.zeros(intervals - 1)
        half[1::2] = _weights(intervals // 2)
        parts.append([np.sin(np.arange(1, intervals) * (math.pi / 2 / intervals)) ** 2, weights, weights - half])
    return Rules(np.cumsum([0, *(intervals - 1 for intervals in _INTERVALS)]), *np.concatenate(parts, axis=1))


def _weights(intervals: int) -> Floats:
    """A sine series in the angle, summed by one transform."""
    series = np.zeros(2 * intervals)
    series[1:intervals:2] = 2 / np.arange(1, intervals, 2)
    return -np.fft.rfft(series).imag[1:-1] * np.sin(np.arange(1, intervals) * (math.pi / intervals)) / intervals


@kernel
def fill_joint(
    nodes: Floats, rules: Rules, rule: int, setting: Floats, grid: Grid, level: int, copies: int, joint: Floats
) -> Floats:
    """Fill as much of `joint` as the level's entries need.

    Returns the largest estimate of a relative error, (WIDTH,).
    """
    entry, end, by_state = grid.starts[level], grid.starts[level + 1], False
    for other in range(entry, end):
        by_state |= grid.sites[other] != NO_SITE_CALL
    kept, terms, errors = np.empty(nodes.shape[1], np.int64), np.empty((3, nodes.shape[1], WIDTH)), np.zeros(WIDTH)
    grown, offset = expm1(load(setting, TIME, 0)), rules.starts[rule]
    mean = load(setting, KSYN, 0) * grid.sizes[level] * grown / (grown + 1.0)  # of a promoter that is always ON
    factor, power, reached = splat(1.0), splat(0.0), 0  # meanⁿ / n! = factor × 2^power, at n = reached
    while entry < end:
        # One copy needs only the counts that were seen; a convolution needs them all.
        first = grid.counts[entry] if copies == 1 else reached
        while entry < end and grid.counts[entry] < first + _BLOCK:
            entry += 1
        last = grid.counts[entry - 1] if copies == 1 or entry == end else first + _BLOCK - 1
        used, whole = _select(nodes, mean, first, last, _NEGLIGIBLE + by_state * _RAREST_STATE, kept, terms[2])
        for state in range(1 + by_state):
            for place in range(used):
                term = load(terms[2], place, 0)
                store(terms[state], place, 0, term * load(nodes[state], kept[place], 0) if by_state else term)
            _sum_block(nodes, rules, offset, kept[:used], terms[state], first, last, joint[state], errors)
        for count in range(reached, last + 1):
            if count >= first:
                store(joint[OFF], count, 0, load(joint[OFF], count, 0) * factor)
                store(joint[ON], count, 0, load(joint[ON], count, 0) * factor if by_state else splat(0.0))
                store(joint[POWER], count, 0, power + whole)
            factor *= mean * (1 / (count + 1))
            shift = exponent(factor)
            factor, power = factor * power_of_two(0.0 - shift), power + shift
        reached = last + 1
    return errors


@part
def _select(
    nodes: Floats, mean: Lanes, first: int, last: int, margin: float, kept: Ints, terms: Floats
) -> tuple[int, Lanes]:
    """List the nodes that matter to a block of counts, with their weight × e^(-mean × share) × share^first.

    Those move up with the count, from beyond the range of a double, so each block is scaled afresh. Returns how many
    there are, and the power of two that was taken out.
    """
    peak, peak_log_share = splat(-math.inf), splat(0.0)
    for node in range(nodes.shape[1]):
        log_share = load(nodes[LOG_SHARE], node, 0)
        log_term = fma(log_share, first, load(nodes[LOG_WEIGHT], node, 0)) - mean * load(nodes[SHARE], node, 0)
        store(terms, node, 0, log_term)
        peak, peak_log_share = maximum(log_term, peak), where(log_term > peak, log_share, peak_log_share)
    whole, used = fma(peak - _HEADROOM, 1 / LN2, _ROUNDER) - _ROUNDER, 0
    for node in range(nodes.shape[1]):
        log_term = load(terms, node, 0)
        gain = maximum(load(nodes[LOG_SHARE], node, 0) - peak_log_share, 0.0) * (last - first)
        if any_lane(log_term + gain > peak - margin):
            store(terms, used, 0, where(log_term > peak - _RANGE, exp(fma(whole, -LN2, log_term)), 0.0))
            kept[used], used = node, used + 1
    return used, whole


@part
def _sum_block(
    nodes: Floats,
    rules: Rules,
    offset: int,
    kept: Ints,
    terms: Floats,
    first: int,
    last: int,
    out: Floats,
    errors: Floats,
) -> None:
    """Sum the terms at each count of a block, raising the power of the share as it goes."""
    inner = nodes.shape[1] - ATOMS
    for count in range(first, last + 1):
        total, excess, atoms = splat(0.0), splat(0.0), splat(0.0)
        for place in range(len(kept)):
            node, term = kept[place], load(terms, place, 0)
            if node < inner:
                total = fma(term, rules.weights[offset + node], total)
                excess = fma(term, rules.excess[offset + node], excess)
            else:
                atoms += term
            store(terms, place, 0, term * load(nodes[SHARE], node, 0))
        store(out, count, 0, total + atoms)
        store(errors, 0, 0, maximum((excess / total) * (excess / (total + atoms)), load(errors, 0, 0)))
