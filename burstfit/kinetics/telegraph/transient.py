"""The telegraph at a time after a start with no mRNA, for sixteen parameter draws at a time.

Given the promoter's activity x, the count is Poisson(ksyn x), and `activity` has the density of x. So each probability
is one integral of a positive function, which `quadrature` takes. It keeps its relative accuracy however far out it
lies, fast rates cost no small steps, and all the size nodes at one time share the quadrature's nodes.

Nodes are added until every probability's estimated error is under the tolerance. What is left out, namely large x and
very old molecules, is bounded by the tolerance too.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.copies import JOINT_ROWS, WORK_ROWS, add_level
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import add_entry, largest_count, last_count, rule_out
from burstfit.kinetics.telegraph.activity import (
    COURSE_ROWS,
    Course,
    axis_length,
    expm1,
    load_course,
    store_course,
    weighted_nodes,
)
from burstfit.kinetics.telegraph.quadrature import Rules, fejer_rules, fill_joint
from burstfit.kinetics.telegraph.rates import STARTS
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import WIDTH, Lanes, any_lane, fma, load, maximum, minimum, padded, splat, sqrt, store, where

LOG_RATE_RANGES = ((-30.0, 15.0), (-30.0, 30.0), (-30.0, 17.0))
"""The lowest and highest log of kon, burst size and koff. Beyond them rounding would show, and a draw gets -inf."""
_LOWEST, _HIGHEST = np.array(LOG_RATE_RANGES).T[:, :, None]

_STARTS_ON = STARTS.index("on")
_STARTS_STATIONARY = STARTS.index("stationary")

_SHORTEST_TIME = 1e-50
"""In mRNA lifetimes. A shorter time is taken as this one, so that products of times cannot underflow."""
_LONGEST_MEMORY = 45.0
"""In mRNA lifetimes. Older molecules are never followed: one in 10¹⁹ of them survives."""
_MOST_RELAXATIONS = 200.0
"""After so many of its relaxation times, a promoter has forgotten its start."""
_BEST_TOLERANCE = 1e-11
"""The accuracy of the hypergeometric function, which no finer rule can improve on."""
_ERROR_SAFETY = 4
"""The quadrature's error is only estimated, so it must be this many times smaller than the tolerance."""


def log_pmf(log_rates: Floats, grid: Grid, copies: int, start: str) -> Floats:
    """A grid's sums under the telegraph model, at finite times after a start with no mRNA.

    Args:
        log_rates: (3, draws): the logs of kon, burst size and koff. Rates are per mRNA lifetime.
        grid: Which log probabilities to sum. Its times are in mRNA lifetimes.
        copies: The gene's independent copies in a cell.
        start: The promoter at time 0: "off", "on" or "stationary".

    Returns:
        (grid.n_rows, draws). A draw gets -inf if it is outside `LOG_RATE_RANGES`, or if even the finest quadrature
        cannot meet the tolerance.

    Example:
        P(0), P(1) and P(2), half a lifetime after induction, for kon = 1, koff = 1 and ksyn = 2:

        >>> from burstfit.kinetics.grid import table_grid
        >>> grid = table_grid(2, times=np.array([0.5]))
        >>> np.exp(log_pmf(np.log([[1.0], [2.0], [1.0]]), grid, 1, "off"))[:, 0].round(3)
        array([0.879, 0.093, 0.023])
    """
    in_range = (log_rates >= _LOWEST) & (log_rates <= _HIGHEST)
    usable = np.flatnonzero(in_range.all(axis=0))
    # Lanes wait for the slowest among them, so like draws go together.
    log_koff = log_rates[2, usable]
    order = usable[np.argsort(log_koff)]
    ordered_sums = _log_pmf_kernel(padded(log_rates[:, order]), grid, copies, STARTS.index(start), fejer_rules())
    sums = np.full((grid.n_rows, log_rates.shape[1]), -math.inf)
    sums[:, order] = ordered_sums[:, : len(order)]
    return sums


@kernel
def _log_pmf_kernel(log_rates: Floats, grid: Grid, copies: int, start: int, rules: Rules) -> Floats:
    """`log_pmf` for padded draws that are all in range. `start` is a position in `STARTS`."""
    max_count = largest_count(grid)
    tolerance = max(grid.tolerance / copies, _BEST_TOLERANCE)
    sums = np.zeros((grid.n_rows, log_rates.shape[1]))
    packed_course = np.empty((COURSE_ROWS, WIDTH))
    joint = np.empty((JOINT_ROWS, max_count + 1, WIDTH))
    work = np.empty((WORK_ROWS, max_count + 1 if copies > 1 else 0, WIDTH))
    for column in range(0, log_rates.shape[1], WIDTH):
        first = 0
        while first < len(grid.sizes):
            time = grid.times[first]
            end = first + 1
            while end < len(grid.sizes) and grid.times[end] == time:
                end += 1
            course = _recent_course(log_rates, column, start, time, grid.sizes[end - 1], max_count, tolerance)
            if time == 0:
                _add_time_zero(course, grid, first, end, copies, sums, column)
            else:
                store_course(packed_course, course)
                _add_time(packed_course, rules, tolerance, grid, first, end, copies, joint, work, sums, column)
            first = end
    return sums


@kernel
def _add_time(
    packed_course: Floats,
    rules: Rules,
    tolerance: float,
    grid: Grid,
    first: int,
    end: int,
    copies: int,
    joint: Floats,
    work: Floats,
    sums: Floats,
    column: int,
) -> None:
    """Add the levels `first:end`, which share one time, to the sums of the sixteen draws from `column` on.

    It goes on to a finer quadrature rule whenever a level needs one. A draw that no rule suits gets -inf. `joint` and
    `work` are scratch space; see `burstfit.kinetics.copies`.
    """
    span, wanted_nodes = _cut_axis(load_course(packed_course), grid, first, end, tolerance)
    spans = np.empty(WIDTH)
    store(spans, 0, 0, span)
    finest_rule = len(rules.starts) - 2
    rule = 0
    while rule < finest_rule and any_lane(wanted_nodes > rules.starts[rule + 1] - rules.starts[rule]):
        rule += 1

    failed = splat(0.0)
    level = first
    while level < end:
        places = rules.places[rules.starts[rule] : rules.starts[rule + 1]]
        nodes = weighted_nodes(packed_course, spans, places, tolerance)
        while level < end:
            errors = fill_joint(nodes, rules, rule, packed_course, grid, level, copies, joint)
            too_coarse = load(errors, 0, 0) > tolerance / _ERROR_SAFETY
            if any_lane(too_coarse) and rule < finest_rule:
                break
            add_level(joint, splat(0.0), grid, level, copies, work, sums, column)
            failed += too_coarse
            level += 1
        rule += 1
    rule_out(failed, sums, column)


@part
def _recent_course(
    log_rates: Floats, column: int, start: int, time: float, size: float, max_count: int, tolerance: float
) -> Course:
    """The last stretch of a time course, from which molecules survive, for the sixteen draws from `column` on.

    Before that stretch only the promoter is followed. It relaxes from its `start`, a position in `STARTS`, towards its
    steady state at the rate kon + koff. `size` and `max_count` are the largest that the course must serve.
    """
    kon = exp(load(log_rates, 0, column))
    koff = exp(load(log_rates, 2, column))
    ksyn = exp(load(log_rates, 1, column)) * koff
    # Old molecules must be rare beside new ones, which a small kon makes rare too.
    memory = log1p(fma(ksyn, size, max_count) * (1.0 + 1.0 / kon)) - math.log(tolerance)
    stretch = minimum(minimum(memory, _LONGEST_MEMORY), max(time, _SHORTEST_TIME))

    if start == _STARTS_STATIONARY:
        relaxed = splat(1.0)
        unrelaxed = splat(0.0)
    else:
        relaxations = (kon + koff) * maximum(time - stretch, 0.0)
        odds_relaxed = expm1(minimum(relaxations, _MOST_RELAXATIONS))
        relaxed = odds_relaxed / (odds_relaxed + 1.0)
        unrelaxed = 1.0 / (odds_relaxed + 1.0)
    started_on = 1.0 if start == _STARTS_ON else 0.0
    first_off = fma(relaxed, koff / (kon + koff), unrelaxed * (1.0 - started_on))
    first_on = fma(relaxed, kon / (kon + koff), unrelaxed * started_on)
    return Course(kon, koff, ksyn, stretch, first_off, first_on)


@part
def _cut_axis(course: Course, grid: Grid, first: int, end: int, tolerance: float) -> tuple[Lanes, Lanes]:
    """The span of the activity's axis that the levels `first:end` need, and a first guess at its number of nodes.

    Given a count n, the tail of the activity falls like that of a gamma variable with the shape kon + n + 2 and the
    rate ksyn + koff - 1, or faster. The axis is cut where that tail is under the tolerance.
    """
    margin = -math.log(tolerance)
    activity_cut = splat(0.0)
    max_count = 0
    for level in range(first, end):
        last = last_count(grid, level)
        max_count = max(max_count, last)
        shape = course.kon + (last + 2)
        rate = fma(course.ksyn, grid.sizes[level], maximum(course.koff - 1.0, 0.0))
        standard_cut = shape + sqrt(shape * (2 * margin)) + margin
        activity_cut = maximum(standard_cut / rate, activity_cut)

    growth = expm1(course.time)  # also the largest ξ
    span = axis_length(course, minimum(activity_cut * (growth + 1.0), growth))
    activity_cut = minimum(activity_cut, growth / (growth + 1.0))
    all_rates = fma(course.ksyn, grid.sizes[end - 1], course.kon + course.koff)
    steepness = fma(activity_cut, all_rates, max_count)
    return span, _guess_nodes(steepness, span, margin)


@part
def _guess_nodes(steepness: Lanes, span: Lanes, margin: float) -> Lanes:
    """About how many nodes give a relative error of e^-margin, where the integrand's log varies by `steepness`.

    This is a rule of thumb. Its constants only decide which rule is tried first; the error estimate decides the rest.
    """
    for_the_peak = sqrt(steepness * fma(span, 0.2, 1.0) * margin) * 1.3
    for_the_span = fma(span, 3.0, 4.0)
    return for_the_peak + for_the_span


@part
def _add_time_zero(course: Course, grid: Grid, first: int, end: int, copies: int, sums: Floats, column: int) -> None:
    """Add the levels `first:end`, at time 0. There is no molecule yet, and the number of copies ON is binomial."""
    for entry in range(grid.starts[first], grid.starts[end]):
        sites = grid.sites[entry]
        possible = splat(1.0 if grid.counts[entry] == 0 else 0.0)
        log_probability = splat(0.0)
        if sites != NO_SITE_CALL:
            for copy in range(copies):
                is_on = copy < sites
                chance = course.first_on if is_on else course.first_off
                arrangements = (copies - copy) / (sites - copy) if is_on else 1.0  # these multiply to C(copies, sites)
                log_probability += log(chance * arrangements)
                possible *= chance > 0.0
        add_entry(log_probability, grid, entry, sums, column)
        row = grid.rows[entry]
        store(sums, row, column, where(possible, load(sums, row, column), -math.inf))
