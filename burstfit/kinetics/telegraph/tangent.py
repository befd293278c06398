"""The positive recursion with its exact derivatives, for one draw at a time: what gradient-based samplers need.

`recursion` explains the equations, thinning and the stepping stones. Here they are divided through by P(n), so that
they run on w(n) = P(OFF | n), which needs no rescaling. Write c = kon + n for the rate of leaving the state (OFF, n),
and u = koff + ksyn w(n + 1) for the flow into it, per unit of P(ON, n). Then

    w(n) = u / (c + u)
    P(n + 1) / P(n) = ksyn c / ((n + 1) (c + u))

Derivatives are carried forward as `jets`. One copy's distribution is kept in a *table*; see `tangent_copies`.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import EXACT
from burstfit.kinetics.telegraph.jets import (
    JET_SIZE,
    ONE,
    ZERO,
    Jet,
    add,
    add_constant,
    log,
    read,
    subtract,
    times,
    with_value,
    write,
)
from burstfit.kinetics.telegraph.recursion import LOG_RATE_LIMIT
from burstfit.kinetics.telegraph.stack import Stack
from burstfit.kinetics.telegraph.tails import count_bounds
from burstfit.kinetics.telegraph.tangent_copies import ALL_STATES, EITHER_STATE, OFF_STATE, ON_STATE, write_entries
from burstfit.simd.compiler import kernel, part

ELEMENTWISE_FLOOR = -10_000.0
"""`elementwise` may give -inf for a log probability below this, since the work grows with its size."""

# A name that starts with `d_` is a jet of which only the derivatives are meant.
_D_LOG_KON = Jet(0.0, 1.0, 0.0, 0.0)
_D_LOG_KOFF = Jet(0.0, 0.0, 0.0, 1.0)
_D_LOG_KSYN = Jet(0.0, 0.0, 1.0, 1.0)  # ksyn = burst size × koff
_IMPOSSIBLE = Jet(-math.inf, 0.0, 0.0, 0.0)

_STONE_RATIO = 3
"""Each stepping stone has this many times the synthesis rate of the one before."""
_SHORT_BURST_SIZE = 4
_SHORT_KSYN = 64.0
"""The lowest stone has ksyn / (koff - 1) or ksyn under its limit here, so that its whole tail is short."""
_LEAST_DROPOUT = 1e-100
"""Stands for a dropout of 0, that between two equal size nodes, so that it has a log."""
_RESCALE_ABOVE = 1e100
"""A thinning sum that has grown past this is divided by it, long before it could overflow."""
_FIRST_RUN_IN = 12
"""The number of counts over which `_starting_count` first tries to forget the start."""
_END_OF_LIST = -1

_count_bounds = part(count_bounds)


class _Rates(NamedTuple):
    """One copy's rates, per mRNA lifetime."""

    kon: float
    koff: float
    ksyn: float


class _Solved(NamedTuple):
    """What thinning needs of a size node that has been solved, in order to normalise the next."""

    ksyn: float
    log_p0: Jet


class _Step(NamedTuple):
    """What one step of the recursion finds at a count n."""

    off_share: Jet
    """P(OFF | n)."""
    on_share: float
    """P(ON | n)."""
    d_log_on_share: Jet
    ratio: float
    """P(n + 1) / P(n)."""
    d_log_ratio: Jet


@kernel
def entries(
    log_rates: Floats,
    sizes: Floats,
    last_counts: Ints,
    n_levels: Ints,
    levels: Ints,
    counts: Ints,
    sites: Ints,
    weights: Floats,
    tolerance: Floats,
    floor: Floats,
    copies: int,
) -> Floats:
    """Each entry's log probability at steady state, with its gradient. Call it as `entries(x, *stack, copies)`.

    `log_rates` is (grids, 3): for each grid the logs of kon, burst size and koff. The fields of a `Stack` follow one
    by one, as PyTensor passes them. `copies` is the number of gene copies in a cell.

    Returns (grids, entries, JET_SIZE): log P, then its derivatives by the log rates. Unusable rates give -inf and
    zeros. Otherwise an entry without weight, such as a spare one, is left at 0.
    """
    stack = Stack(sizes, last_counts, n_levels, levels, counts, sites, weights, tolerance, floor)
    jets = np.zeros((len(log_rates), counts.shape[1], JET_SIZE))
    for grid in range(len(log_rates)):
        max_count = 0
        has_sites = False
        for entry in range(counts.shape[1]):
            max_count = max(max_count, counts[grid, entry])
            has_sites |= sites[grid, entry] != NO_SITE_CALL
        rates, usable = _usable_rates(log_rates, grid, sizes[grid, -1], max_count, floor[grid])
        if not usable:
            for entry in range(counts.shape[1]):
                write(jets[grid], entry, _IMPOSSIBLE)
            continue
        table = np.empty((ALL_STATES if has_sites else 1, max_count + 1, JET_SIZE))
        work = np.empty((max_count + 1 if copies > 1 else 0, JET_SIZE))
        _solve_grid(rates, stack, grid, copies, table, work, jets[grid])
    return jets


@kernel
def elementwise(log_rates: Floats, rate_rows: Ints, counts: Ints) -> Floats:
    """One copy's log P(`counts[i]`) at steady state under `log_rates[rate_rows[i]]`, with its gradient, for each i.

    Args:
        log_rates: (rows, 3): the logs of kon, burst size and koff. Each row is solved once.
        rate_rows: (counts,): which row each count belongs to.
        counts: (counts,), none negative.

    Returns:
        (counts, JET_SIZE): the log probability, then its derivatives by the log rates of its row.
    """
    # The counts of each row of rates form a linked list.
    first_entry = np.empty(len(log_rates), np.int64)
    next_entry = np.empty(len(counts), np.int64)
    max_counts = np.zeros(len(log_rates), np.int64)
    for row in range(len(log_rates)):
        first_entry[row] = _END_OF_LIST
    for entry in range(len(counts)):
        row = rate_rows[entry]
        next_entry[entry] = first_entry[row]
        first_entry[row] = entry
        max_counts[row] = max(max_counts[row], counts[entry])

    jets = np.empty((len(counts), JET_SIZE))
    for row in range(len(log_rates)):
        rates, usable = _usable_rates(log_rates, row, 1.0, max_counts[row], ELEMENTWISE_FLOOR)
        table = np.empty((1, max_counts[row] + 1, JET_SIZE))
        if usable:
            below = _climb_stepping_stones(rates, EXACT, table)
            _solve(rates, below, max_counts[row], EXACT, table)
        entry = first_entry[row]
        while entry != _END_OF_LIST:
            write(jets, entry, read(table[EITHER_STATE], counts[entry]) if usable else _IMPOSSIBLE)
            entry = next_entry[entry]
    return jets


@part
def _solve_grid(rates: _Rates, stack: Stack, grid: int, copies: int, table: Floats, work: Floats, jets: Floats) -> None:
    """Write the entries of the stack's grid number `grid` to `jets`. `table` and `work` are scratch space."""
    tolerance = stack.tolerance[grid]
    below = _climb_stepping_stones(_at_size(rates, stack.sizes[grid, 0]), tolerance, table)
    end = 0
    for level in range(stack.n_levels[grid]):
        sized = _at_size(rates, stack.sizes[grid, level])
        below = _solve(sized, below, stack.last_counts[grid, level], tolerance, table)
        first = end
        while end < stack.levels.shape[1] and stack.levels[grid, end] == level:
            end += 1
        counts = stack.counts[grid, first:end]
        sites = stack.sites[grid, first:end]
        weights = stack.weights[grid, first:end]
        write_entries(table, counts, sites, weights, copies, work, jets[first:end])


@part
def _at_size(rates: _Rates, size: float) -> _Rates:
    """The rates in a cell with this size factor."""
    return _Rates(rates.kon, rates.koff, rates.ksyn * size)


@part
def _usable_rates(log_rates: Floats, row: int, size: float, max_count: int, floor: float) -> tuple[_Rates, bool]:
    """The rates in one row of `log_rates`, and whether they are worth solving.

    They are not if they are out of range, or if at this size they surely give every count up to `max_count` a log
    probability under `floor`. `recursion._usable_rates` derives the bound.
    """
    log_kon = log_rates[row, 0]
    log_burst_size = log_rates[row, 1]
    log_koff = log_rates[row, 2]
    kon = math.exp(log_kon)
    koff = math.exp(log_koff)
    ksyn = math.exp(log_burst_size + log_koff)
    log_ceiling = max_count * math.log(2) - kon * math.log1p(ksyn * size / 2 / (kon + koff))
    in_range = max(abs(log_kon), abs(log_burst_size), abs(log_koff)) <= LOG_RATE_LIMIT
    return _Rates(kon, koff, ksyn), log_ceiling >= floor and in_range


@part
def _climb_stepping_stones(rates: _Rates, tolerance: float, table: Floats) -> _Solved:
    """Solve ever larger synthesis rates, up to one from which `rates` is cheaply normalised. `table` is scratch."""
    stone_ksyn = rates.ksyn
    while stone_ksyn > max(_SHORT_BURST_SIZE * (rates.koff - 1), _SHORT_KSYN):
        stone_ksyn /= _STONE_RATIO
    below = _Solved(0.0, ZERO)
    while 2 * stone_ksyn < rates.ksyn:  # the 2 keeps rounding from making a stone of `rates.ksyn` itself
        below = _solve(_Rates(rates.kon, rates.koff, stone_ksyn), below, 0, tolerance, table)
        stone_ksyn *= _STONE_RATIO
    return below


@part
def _solve(rates: _Rates, below: _Solved, last: int, tolerance: float, table: Floats) -> _Solved:
    """Fill the table with one copy's log probabilities up to the count `last`, normalised by thinning to `below`."""
    dropout = max(1 - below.ksyn / rates.ksyn, _LEAST_DROPOUT)
    margin = -math.log(tolerance)
    bounds = _count_bounds(rates.kon, rates.koff, rates.ksyn, dropout, math.log(dropout), below.log_p0.value, margin)
    farthest = max(last, math.ceil(min(bounds)))

    off_share = ONE  # any start will do
    thinning_sum = ONE  # Σ θʲ P(n + j) / P(n), times `sum_scale`
    sum_scale = 1.0
    log_sum_unit = 0.0  # -log(sum_scale), which stays finite where the scale underflows
    log_relative = ZERO  # log(P(n) / P(last + 1))
    for count in range(_starting_count(rates, farthest, tolerance / (farthest + 1)), -1, -1):
        step = _step_down(rates, count, off_share)
        off_share = step.off_share
        thinning_sum = add_constant(_next_terms(thinning_sum, dropout, step), sum_scale)
        if thinning_sum.value > _RESCALE_ABOVE:
            thinning_sum = times(1 / _RESCALE_ABOVE, thinning_sum)
            sum_scale /= _RESCALE_ABOVE
            log_sum_unit += math.log(_RESCALE_ABOVE)
        if count <= last:
            log_relative = subtract(log_relative, with_value(math.log(step.ratio), step.d_log_ratio))
            _write_count(table, count, log_relative, step)

    log_p0 = add_constant(subtract(below.log_p0, log(thinning_sum)), -log_sum_unit)
    log_reference = subtract(log_p0, log_relative)  # log P(last + 1)
    for state in range(len(table)):
        for count in range(last + 1):
            write(table[state], count, add(read(table[state], count), log_reference))
    return _Solved(rates.ksyn, log_p0)


@part
def _step_down(rates: _Rates, count: int, off_share_above: Jet) -> _Step:
    """The module's two equations at n = `count`, and their derivatives, given P(OFF | n + 1)."""
    kon, koff, ksyn = rates
    outflow = kon + count  # c
    inflow = koff + ksyn * off_share_above.value  # u
    inverse_flows = 1 / (outflow + inflow)
    off_share = inflow * inverse_flows
    on_share = outflow * inverse_flows
    ratio = ksyn * outflow * inverse_flows / (count + 1)

    d_log_outflow = times(kon / outflow, _D_LOG_KON)
    d_inflow = add(times(koff, _D_LOG_KOFF), times(ksyn * off_share_above.value, _D_LOG_KSYN))
    d_inflow = add(d_inflow, times(ksyn, off_share_above))
    d_log_on_share = add(times(off_share, d_log_outflow), times(-inverse_flows, d_inflow))
    d_off_share = times(-on_share, d_log_on_share)
    d_log_ratio = add(d_log_on_share, _D_LOG_KSYN)
    return _Step(with_value(off_share, d_off_share), on_share, d_log_on_share, ratio, d_log_ratio)


@part
def _next_terms(sum_above: Jet, dropout: float, step: _Step) -> Jet:
    """Σ θʲ P(n + j) / P(n) over j ≥ 1, by the product rule: it is θ P(n + 1) / P(n) times the whole sum at n + 1."""
    factor = dropout * step.ratio
    through_ratio = times(factor * sum_above.value, with_value(0.0, step.d_log_ratio))
    return add(times(factor, sum_above), through_ratio)


@part
def _write_count(table: Floats, count: int, log_probability: Jet, step: _Step) -> None:
    """Put log P(count) in the table and, if the table has the promoter's states, the joint log probabilities too."""
    write(table[EITHER_STATE], count, log_probability)
    if len(table) == ALL_STATES:
        log_on_share = with_value(math.log(step.on_share), step.d_log_on_share)
        write(table[OFF_STATE], count, add(log_probability, log(step.off_share)))
        write(table[ON_STATE], count, add(log_probability, log_on_share))


@part
def _starting_count(rates: _Rates, farthest: int, tolerance: float) -> int:
    """A count from which any start gives P(OFF | `farthest`) within the relative tolerance.

    Each step is increasing in w, so the starts 0 and 1 enclose the truth. The run-in is doubled until they agree. At
    lower counts the relative error only shrinks.
    """
    run_in = _FIRST_RUN_IN
    while True:
        low = 0.0
        high = 1.0
        for count in range(farthest + run_in, farthest - 1, -1):
            low = _off_share_below(rates, count, low)
            high = _off_share_below(rates, count, high)
        if not high - low > low * tolerance:  # written so that a NaN ends the loop too
            return farthest + run_in
        run_in *= 2


@part
def _off_share_below(rates: _Rates, count: int, off_share_above: float) -> float:
    """P(OFF | count) from P(OFF | count + 1), without derivatives."""
    inflow = rates.koff + rates.ksyn * off_share_above
    return inflow / (rates.kon + count + inflow)
