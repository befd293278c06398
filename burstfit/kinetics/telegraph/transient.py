"""The telegraph at a time after a start with no mRNA, for sixteen parameter draws at a time.

Given the promoter's activity x, the count is Poisson(ksyn x), and x has a known density. So each probability is one
integral of a positive function: it keeps its relative accuracy however far out it lies, fast rates cost no small
steps, and all the sizes at one time share the nodes.

Nodes are added until every probability's estimated error is under the tolerance. What is left out, namely large x and
very old molecules, is bounded by the tolerance too.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.copies import WORK_ROWS, add_level
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.activity import (
    FIRST_OFF,
    FIRST_ON,
    KOFF,
    KON,
    KSYN,
    SPAN,
    TIME,
    axis_to,
    expm1,
    weighted_nodes,
)
from burstfit.kinetics.telegraph.quadrature import Rules, fejer_rules, fill_joint
from burstfit.kinetics.telegraph.rates import STARTS
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import WIDTH, Lanes, any_lane, fma, load, maximum, minimum, padded, splat, sqrt, store, where

LOG_RATE_RANGES = ((-30.0, 15.0), (-30.0, 30.0), (-30.0, 17.0))
"""Of kon, burst size and koff. Beyond them rounding would show, and a draw gets -inf."""
_LOWEST, _HIGHEST = np.array(LOG_RATE_RANGES).T[:, :, None]
_STATIONARY = STARTS.index("stationary")
_SHORTEST, _LONGEST = 1e-50, 45.0
_BEST_TOLERANCE = 1e-11


def log_pmf(log_rates: Floats, grid: Grid, copies: int, start: str) -> Floats:
    """The grid's sums, (rows, draws), for `log_rates` (3, draws): the logs of kon, burst size and koff."""
    usable = np.flatnonzero(((log_rates >= _LOWEST) & (log_rates <= _HIGHEST)).all(axis=0))
    # Lanes wait for the slowest among them, so like draws go together.
    order = usable[np.argsort(log_rates[2, usable])]
    out = np.full((grid.n_rows, log_rates.shape[1]), -math.inf)
    sums = _log_pmf(padded(log_rates[:, order]), grid, copies, STARTS.index(start), fejer_rules())
    out[:, order] = sums[:, : len(order)]
    return out


@kernel
def _log_pmf(log_rates: Floats, grid: Grid, copies: int, start: int, rules: Rules) -> Floats:
    top = 0
    for count in grid.counts:
        top = max(top, count)
    out, setting = np.zeros((grid.n_rows, log_rates.shape[1])), np.empty((7, WIDTH))
    joint, work = np.empty((3, top + 1, WIDTH)), np.empty((WORK_ROWS, top + 1 if copies > 1 else 0, WIDTH))
    tolerance = max(grid.tolerance / copies, _BEST_TOLERANCE)
    for column in range(0, log_rates.shape[1], WIDTH):
        first = 0
        for end in range(1, len(grid.sizes) + 1):
            if end == len(grid.sizes) or grid.times[end] != grid.times[first]:
                _begin(log_rates, column, start, grid.times[first], grid.sizes[end - 1], top, tolerance, setting)
                if grid.times[first] == 0:
                    _add_start(setting, grid, grid.starts[first], grid.starts[end], copies, out, column)
                else:
                    _add_time(setting, rules, tolerance, grid, first, end, copies, joint, work, out, column)
                first = end
    return out


@kernel
def _add_time(
    setting: Floats,
    rules: Rules,
    tolerance: float,
    grid: Grid,
    level: int,
    end: int,
    copies: int,
    joint: Floats,
    work: Floats,
    out: Floats,
    column: int,
) -> None:
    """Add the levels of one time, going on to a finer rule whenever one needs it. A draw that none suits gets -inf."""
    wanted, rule, finest = _cut_axis(setting, grid, level, end, tolerance), 0, len(rules.starts) - 2
    while rule < finest and any_lane(wanted > rules.starts[rule + 1] - rules.starts[rule]):
        rule += 1
    failed = splat(0.0)
    while level < end:
        nodes = weighted_nodes(setting, rules.places[rules.starts[rule] : rules.starts[rule + 1]], tolerance)
        while level < end:
            errors = fill_joint(nodes, rules, rule, setting, grid, level, copies, joint)
            unsettled = load(errors, 0, 0) > tolerance / 4
            if any_lane(unsettled) and rule < finest:
                break
            add_level(joint, splat(0.0), grid, level, copies, work, out, column)
            level, failed = level + 1, failed + unsettled
        rule += 1
    if any_lane(failed):
        for row in range(grid.n_rows):
            store(out, row, column, where(failed, -math.inf, load(out, row, column)))


@part
def _begin(
    log_rates: Floats, column: int, start: int, time: float, size: float, top: int, tolerance: float, setting: Floats
) -> None:
    """Fill a setting but for its span. Before the time from which molecules survive, only the promoter is followed."""
    kon, koff = exp(load(log_rates, 0, column)), exp(load(log_rates, 2, column))
    ksyn = exp(load(log_rates, 1, column)) * koff
    # Old molecules must be rare beside new ones, which a small kon makes rare too.
    memory = log1p(fma(ksyn, size, top) * (1.0 + 1.0 / kon)) - math.log(tolerance)
    kept = minimum(minimum(memory, _LONGEST), max(time, _SHORTEST))
    mixing = expm1(minimum((kon + koff) * maximum(time - kept, 0.0), 200.0))
    mixed, unmixed = (
        (splat(1.0), splat(0.0)) if start == _STATIONARY else (mixing / (mixing + 1.0), 1.0 / (mixing + 1.0))
    )
    store(setting, KON, 0, kon)
    store(setting, KOFF, 0, koff)
    store(setting, KSYN, 0, ksyn)
    store(setting, TIME, 0, kept)
    store(setting, FIRST_OFF, 0, fma(mixed, koff / (kon + koff), unmixed * (1 - start)))
    store(setting, FIRST_ON, 0, fma(mixed, kon / (kon + koff), unmixed * start))


@part
def _cut_axis(setting: Floats, grid: Grid, first: int, end: int, tolerance: float) -> Lanes:
    """Set the span for these levels, and return a first guess at how many nodes it needs.

    Given a count n, the tail of x falls like that of a gamma variable with the shape kon + n + 2 and the rate
    ksyn + koff - 1, or faster.
    """
    kon, koff, ksyn = load(setting, KON, 0), load(setting, KOFF, 0), load(setting, KSYN, 0)
    time, margin, cut, top = load(setting, TIME, 0), -math.log(tolerance), splat(0.0), 0
    for level in range(first, end):
        last = grid.counts[grid.starts[level + 1] - 1]
        shape, top = kon + (last + 2), max(top, last)
        reach = shape + sqrt(shape * (2 * margin)) + margin
        cut = maximum(reach / fma(ksyn, grid.sizes[level], maximum(koff - 1.0, 0.0)), cut)
    grown = expm1(time)
    span = axis_to(setting, minimum(cut * (grown + 1.0), grown))
    cut = minimum(cut, grown / (grown + 1.0))
    store(setting, SPAN, 0, span)
    steepness = fma(cut, fma(ksyn, grid.sizes[end - 1], kon + koff), top)
    return sqrt(steepness * fma(span, 0.2, 1.0) * margin) * 1.3 + fma(span, 3.0, 4.0)


@part
def _add_start(setting: Floats, grid: Grid, first: int, end: int, copies: int, out: Floats, column: int) -> None:
    """At time 0 there is no molecule, and the copies are ON independently."""
    for entry in range(first, end):
        sites, row, value = grid.sites[entry], grid.rows[entry], splat(0.0)
        possible = splat(1.0 if grid.counts[entry] == 0 else 0.0)
        if sites != NO_SITE_CALL:
            for copy in range(copies):
                chance = load(setting, FIRST_ON if copy < sites else FIRST_OFF, 0)
                value += log(chance * ((copies - copy) / (sites - copy) if copy < sites else 1.0))
                possible *= chance > 0.0
        store(out, row, column, where(possible, fma(value, grid.weights[entry], load(out, row, column)), -math.inf))
