"""The positive recursion with its exact derivatives, for one draw at a time: what gradient-based samplers need.

It runs on w(n) = P(OFF | n), which needs no rescaling. With c = kon + n and u = koff + k w(n + 1):

    w(n) = u / (c + u)        P(n + 1) / P(n) = k c / ((n + 1) (c + u))

`jets` explains the words *jet* and *table*.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import EXACT
from burstfit.kinetics.telegraph.jets import ONE, ZERO, Jet, add, get, log, put, times, valued, weighted_sum
from burstfit.kinetics.telegraph.recursion import LOG_RATE_LIMIT
from burstfit.kinetics.telegraph.tails import reaches
from burstfit.simd.compiler import kernel, part

LOWEST = -10_000.0
"""`elementwise` may give -inf for a log probability below this, since the work grows with its size."""
_BY_KON, _BY_K, _BY_KOFF = (0.0, 1.0, 0.0, 0.0), (0.0, 0.0, 1.0, 1.0), (0.0, 0.0, 0.0, 1.0)
_HUGE = 1e100
_reaches = part(reaches)


@kernel
def totals(
    log_rates: Floats,
    sizes: Floats,
    lasts: Ints,
    n_levels: Ints,
    levels: Ints,
    counts: Ints,
    sites: Ints,
    weights: Floats,
    tolerance: Floats,
    floor: Floats,
    copies: int,
) -> Floats:
    """The jet of each grid's total, (grids, 4), for `log_rates` (grids, 3) and the fields of a `Stack`."""
    out = np.zeros((len(log_rates), 4))
    for unit in range(len(log_rates)):
        top, has_sites = 0, False
        for entry in range(counts.shape[1]):
            top, has_sites = max(top, counts[unit, entry]), has_sites or sites[unit, entry] != NO_SITE_CALL
        kon, koff, ksyn, usable = _rates(log_rates, unit, sizes[unit, -1], top, floor[unit])
        if not usable:
            out[unit, 0] = -math.inf
            continue
        table = np.empty((3 if has_sites else 1, top + 1, 4))
        work = np.empty((top + 1 if copies > 1 else 0, 4))
        lower, log_p0 = _stepping_stones(kon, koff, ksyn * sizes[unit, 0], tolerance[unit], table)
        total, first = ZERO, 0
        for level in range(n_levels[unit]):
            k, end = ksyn * sizes[unit, level], first
            lower, log_p0 = k, _solve(kon, koff, k, lower, log_p0, lasts[unit, level], tolerance[unit], table)
            while end < counts.shape[1] and levels[unit, end] == level:
                end += 1
            entries = counts[unit, first:end], sites[unit, first:end], weights[unit, first:end]
            total, first = add(total, 1.0, weighted_sum(table, *entries, copies, work)), end
        put(out, unit, total)
    return out


@kernel
def elementwise(log_rates: Floats, which: Ints, counts: Ints) -> Floats:
    """The jet of log P(`counts[i]`) under `log_rates[which[i]]`, (counts, 4). Each row of rates is solved once."""
    out = np.zeros((len(counts), 4))
    # The counts of each row of rates form a linked list.
    heads, following = np.empty(len(log_rates), np.int64), np.empty(len(counts), np.int64)
    tops = np.zeros(len(log_rates), np.int64)
    for row in range(len(heads)):
        heads[row] = -1
    for entry in range(len(counts)):
        row = which[entry]
        following[entry], heads[row], tops[row] = heads[row], entry, max(tops[row], counts[entry])
    for row in range(len(heads)):
        kon, koff, ksyn, usable = _rates(log_rates, row, 1.0, tops[row], LOWEST)
        table, entry = np.empty((1, tops[row] + 1, 4)), heads[row]
        if usable:
            lower, log_p0 = _stepping_stones(kon, koff, ksyn, EXACT, table)
            _solve(kon, koff, ksyn, lower, log_p0, tops[row], EXACT, table)
        while entry >= 0:
            put(out, entry, get(table[0], counts[entry]) if usable else (-math.inf, 0.0, 0.0, 0.0))
            entry = following[entry]
    return out


@part
def _rates(log_rates: Floats, row: int, size: float, top: int, floor: float) -> tuple[float, float, float, bool]:
    """kon, koff, ksyn, and whether they are usable by the rule of `recursion`."""
    log_kon, log_size, log_koff = log_rates[row, 0], log_rates[row, 1], log_rates[row, 2]
    kon, koff, ksyn = math.exp(log_kon), math.exp(log_koff), math.exp(log_size + log_koff)
    ceiling = top * math.log(2) - kon * math.log1p(ksyn * size / 2 / (kon + koff))
    return kon, koff, ksyn, ceiling >= floor and max(abs(log_kon), abs(log_size), abs(log_koff)) <= LOG_RATE_LIMIT


@part
def _stepping_stones(kon: float, koff: float, k: float, tolerance: float, table: Floats) -> tuple[float, Jet]:
    """A synthesis rate from which `k` is cheaply normalised, and log P(0) there. Each stone is a third of the next."""
    stone, lower, log_p0 = k, 0.0, ZERO
    while stone > max(4 * (koff - 1), 64.0):
        stone /= 3
    while 2 * stone < k:
        lower, log_p0 = stone, _solve(kon, koff, stone, lower, log_p0, 0, tolerance, table)
        stone *= 3
    return lower, log_p0


@part
def _solve(
    kon: float, koff: float, k: float, lower: float, log_p0_lower: Jet, last: int, tolerance: float, table: Floats
) -> Jet:
    """Fill the table up to `last` and return log P(0), given that at the synthesis rate `lower`."""
    theta = max(1 - lower / k, 1e-100)
    far = max(
        last, math.ceil(min(_reaches(kon, koff, k, theta, math.log(theta), log_p0_lower[0], -math.log(tolerance))))
    )
    # `total` is Σ θ^j P(n + j) / P(n) in multiples of `1 / one`, and `here` is log P(n) / P(last + 1).
    w, total, one, log_unit, here = ONE, ONE, 1.0, 0.0, ZERO
    for n in range(_cut(kon, koff, k, far, tolerance / (far + 1)), -1, -1):
        c, u = kon + n, koff + k * w[0]
        inverse = 1 / (c + u)
        by_c, by_u = times(kon / c, _BY_KON), add(add(times(koff, _BY_KOFF), k * w[0], _BY_K), k, w)
        # These are derivatives alone: of log P(ON | n), of the log of the ratio, and of w.
        by_on = add(times(u * inverse, by_c), -inverse, by_u)
        ratio, by_ratio = k * c * inverse / (n + 1), add(by_on, 1.0, _BY_K)
        w = valued(u * inverse, times(-c * inverse, by_on))
        total = add(times(theta * ratio, total), theta * ratio * total[0], valued(0.0, by_ratio))
        total = add(total, one, ONE)
        if total[0] > _HUGE:
            total, one, log_unit = times(1 / _HUGE, total), one / _HUGE, log_unit + math.log(_HUGE)
        if n <= last:
            here = add(here, -1.0, valued(math.log(ratio), by_ratio))
            put(table[0], n, here)
            if len(table) > 1:
                put(table[1], n, add(here, 1.0, log(w)))
                put(table[2], n, add(here, 1.0, valued(math.log(c * inverse), by_on)))
    log_p0 = add(add(log_p0_lower, -1.0, log(total)), -log_unit, ONE)
    shift = add(log_p0, -1.0, here)
    for state in range(len(table)):
        for n in range(last + 1):
            put(table[state], n, add(get(table[state], n), 1.0, shift))
    return log_p0


@part
def _cut(kon: float, koff: float, k: float, far: int, tolerance: float) -> int:
    """An N from which any start gives w within the tolerance at `far`. Below, its relative error only shrinks.

    Each step is increasing in w, so the starts 0 and 1 enclose the truth.
    """
    margin = 12
    while True:
        low, high = 0.0, 1.0
        for n in range(far + margin, far - 1, -1):
            low, high = koff + k * low, koff + k * high
            low, high = low / (kon + n + low), high / (kon + n + high)
        if not high - low > low * tolerance:
            return far + margin
        margin *= 2
