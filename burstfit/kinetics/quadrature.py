"""Poisson probabilities averaged over the promoter's activity, by Fejér's second rule.

A rule holds the one of half its nodes, and their difference measures the error.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from burstfit.counts import Floats, Ints
from burstfit.kinetics.activity import ATOMS, LOG_SHARE, LOG_WEIGHT, SHARE
from burstfit.kinetics.compiler import part
from burstfit.kinetics.copies import OFF, ON, POWER
from burstfit.kinetics.elementary import LN2, exp
from burstfit.kinetics.lanes import (
    Lanes,
    absolute,
    any_lane,
    exponent,
    fma,
    load,
    maximum,
    power_of_two,
    splat,
    store,
    where,
)

_INTERVALS = tuple(base << doublings for doublings in range(10) for base in (16, 24))
_BLOCK = 16
SUM_ROWS = 4 * _BLOCK
"""`sums` is scratch space, (SUM_ROWS, WIDTH): for each count of a block, each state's sum and its error."""
_HEADROOM, _ROUNDER = 500.0, 1.5 * 2.0**52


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


@part
def fill_joint(nodes: Floats, rules: Rules, rule: int, most: Lanes, top: int, sums: Floats, joint: Floats) -> Lanes:
    """Fill `joint` up to the count `top`, where `most` is the mean count of a promoter that is always ON.

    Returns the largest relative difference from the rule with half the nodes.
    """
    error, factor, power = splat(0.0), splat(1.0), splat(0.0)  # mostⁿ / n! = factor × 2^power
    for first in range(0, top + 1, _BLOCK):
        length = min(_BLOCK, top + 1 - first)
        whole = _sum_block(nodes, rules, rules.starts[rule], most, first, length, sums)
        for step in range(length):
            count = first + step
            for state in (OFF, ON):
                value = load(sums, 4 * step + state, 0)
                error = maximum(absolute(load(sums, 4 * step + 2 + state, 0)) / value, error)
                store(joint[state], count, 0, value * factor)
            store(joint[POWER], count, 0, power + whole)
            factor *= most * (1 / (count + 1))
            shift = exponent(factor)
            factor, power = factor * power_of_two(0.0 - shift), power + shift
    return error


@part
def _sum_block(nodes: Floats, rules: Rules, offset: int, most: Lanes, first: int, length: int, sums: Floats) -> Lanes:
    """Σ weight × e^(-most × share) × shareⁿ for a few counts n from `first`, over 2 to the power that is returned.

    The nodes that matter move up with n, from beyond the range of a double; so each block is scaled afresh.
    """
    peak = splat(-math.inf)
    for node in range(nodes.shape[1]):
        peak = maximum(_log_term(nodes, node, most, first), peak)
    whole = fma(peak - _HEADROOM, 1 / LN2, _ROUNDER) - _ROUNDER
    for row in range(4 * length):
        store(sums, row, 0, 0.0)
    for node in range(nodes.shape[1]):
        log_term = fma(whole, -LN2, _log_term(nodes, node, most, first))
        if not any_lane(log_term > 50.0):
            continue
        is_atom = node >= nodes.shape[1] - ATOMS
        weight, excess = (1.0, 0.0) if is_atom else (rules.weights[offset + node], rules.excess[offset + node])
        term, share = where(log_term > 50.0, exp(log_term), 0.0), load(nodes[SHARE], node, 0)
        for state in (OFF, ON):
            value = term * load(nodes[state], node, 0)
            for row in range(state, 4 * length, 4):
                store(sums, row, 0, fma(value, weight, load(sums, row, 0)))
                store(sums, row + 2, 0, fma(value, excess, load(sums, row + 2, 0)))
                value *= share
    return whole


@part
def _log_term(nodes: Floats, node: int, most: Lanes, count: int) -> Lanes:
    weighted = fma(load(nodes[LOG_SHARE], node, 0), count, load(nodes[LOG_WEIGHT], node, 0))
    return weighted - most * load(nodes[SHARE], node, 0)
