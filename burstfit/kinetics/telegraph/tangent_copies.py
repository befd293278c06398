"""The sum over a gene's copies, with derivatives. `burstfit.kinetics.copies` gives the equation.

That module multiplies the probabilities of sixteen draws. This one adds log probabilities of one draw, as jets, which
is why the two convolutions are written apart.

One copy's distribution arrives as a *table*: an array (states, counts, JET_SIZE). Its first state, `EITHER_STATE`,
holds the jets of log P(n). If sites were counted, `OFF_STATE` and `ON_STATE` follow, with those of log P(OFF, n) and
log P(ON, n). So a copy's number of active sites, or `NO_SITE_CALL`, is 1 less than its state's place in the table.
"""

import math

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.copies import log_arrangements, state_of_copy
from burstfit.kinetics.telegraph.jets import ZERO, Jet, add, add_constant, log, read, times, with_value, write
from burstfit.simd.compiler import part

ALL_STATES = 3
EITHER_STATE, OFF_STATE, ON_STATE = range(ALL_STATES)


@part
def write_entries(
    table: Floats, counts: Ints, sites: Ints, weights: Floats, copies: int, work: Floats, jets: Floats
) -> None:
    """Write log P(count, sites) of each of one level's entries, for a cell with several copies, or one.

    Args:
        table: One copy's distribution, filled up to the largest count.
        counts: (entries,), ascending.
        sites: (entries,): how many copies are ON, or `NO_SITE_CALL`.
        weights: (entries,). An entry without weight is skipped.
        copies: The gene's copies in a cell.
        work: Scratch space, (counts in the table, JET_SIZE). One copy needs none.
        jets: Receives the log probabilities, (entries, JET_SIZE).
    """
    if copies == 1:
        for entry in range(len(counts)):
            if weights[entry] != 0:
                write(jets, entry, read(table[sites[entry] + 1], counts[entry]))
        return
    most_sites = copies if len(table) == ALL_STATES else NO_SITE_CALL
    for n_sites in range(NO_SITE_CALL, most_sites + 1):
        log_coefficient = log_arrangements(n_sites, copies)
        last_copy = table[state_of_copy(copies - 1, n_sites) + 1]
        is_convolved = False
        for entry in range(len(counts) - 1, -1, -1):  # the largest count comes first, and says how far to convolve
            if sites[entry] != n_sites or weights[entry] == 0:
                continue
            if not is_convolved:
                _convolve_all_but_last(table, n_sites, copies, counts[entry], work)
                is_convolved = True
            write(jets, entry, add_constant(_convolve_at(work, last_copy, counts[entry]), log_coefficient))


@part
def _convolve_all_but_last(table: Floats, sites: int, copies: int, max_count: int, work: Floats) -> None:
    """Leave in `work` the log probabilities, up to `max_count`, of the summed count of all copies but the last."""
    for copy in range(copies - 1):
        this_copy = table[state_of_copy(copy, sites) + 1]
        for count in range(max_count, -1, -1):  # downward, so that it can be done in place
            if copy == 0:
                write(work, count, read(this_copy, count))
            else:
                write(work, count, _convolve_at(work, this_copy, count))


@part
def _convolve_at(left: Floats, right: Floats, count: int) -> Jet:
    """log Σ exp(left[n] + right[count - n]) over n from 0 to `count`, for two arrays of jets of log probabilities."""
    log_largest = -math.inf
    for n in range(count + 1):
        log_largest = max(log_largest, read(left, n).value + read(right, count - n).value)
    total = ZERO
    for n in range(count + 1):
        log_term = add(read(left, n), read(right, count - n))
        term = math.exp(log_term.value - log_largest)
        total = add(total, times(term, with_value(1.0, log_term)))  # d term = term × d log term
    return add_constant(log(total), log_largest)
