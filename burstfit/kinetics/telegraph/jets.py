"""Arithmetic on values that carry their derivatives, for compiled code.

A *jet* is a value followed by its derivatives by the logs of kon, burst size and koff. A *table* is an array
(states, counts, 4) of one copy's jets of log P(n) and, if there are three states, of log P(OFF, n) and log P(ON, n).
"""

import math

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.simd.compiler import part

type Jet = tuple[float, float, float, float]

ZERO, ONE = (0.0, 0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)


@part
def add(a: Jet, factor: float, b: Jet) -> Jet:
    """a + factor × b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]


@part
def times(factor: float, a: Jet) -> Jet:
    return factor * a[0], factor * a[1], factor * a[2], factor * a[3]


@part
def valued(value: float, a: Jet) -> Jet:
    """The derivatives of `a` with another value."""
    return value, a[1], a[2], a[3]


@part
def log(a: Jet) -> Jet:
    return valued(math.log(a[0]), times(1 / a[0], a))


@part
def get(jets: Floats, row: int) -> Jet:
    return jets[row, 0], jets[row, 1], jets[row, 2], jets[row, 3]


@part
def put(jets: Floats, row: int, a: Jet) -> None:
    jets[row, 0], jets[row, 1], jets[row, 2], jets[row, 3] = a


@part
def weighted_sum(table: Floats, counts: Ints, sites: Ints, weights: Floats, copies: int, work: Floats) -> Jet:
    """Σ weight × log P(count, sites) for the sum of several copies. `work` is (counts, 4), unless there is one."""
    total = ZERO
    if copies == 1:
        for entry in range(len(counts)):
            total = add(total, weights[entry], get(table[sites[entry] + 1], counts[entry]))
        return total
    for on in range(NO_SITE_CALL, copies + 1 if len(table) > 1 else 0):
        ready = False
        orderings = math.lgamma(copies + 1) - math.lgamma(max(on, 0) + 1) - math.lgamma(copies - max(on, 0) + 1)
        for entry in range(len(counts) - 1, -1, -1):  # the largest count comes first
            if sites[entry] == on and weights[entry] != 0:
                if not ready:
                    _convolve_all_but_last(table, on, copies, counts[entry], work)
                    ready = True
                value = _convolve_at(work, table[_state(on, copies - 1)], counts[entry])
                total = add(total, weights[entry], add(value, orderings, ONE))
    return total


@part
def _state(on: int, copy: int) -> int:
    """Which part of the table describes this copy, where the first `on` copies are ON."""
    return 0 if on == NO_SITE_CALL else 1 + (copy < on)


@part
def _convolve_all_but_last(table: Floats, on: int, copies: int, top: int, work: Floats) -> None:
    for copy in range(copies - 1):
        factor = table[_state(on, copy)]
        for count in range(top, -1, -1):  # downward, so that it can be done in place
            put(work, count, _convolve_at(work, factor, count) if copy else get(factor, count))


@part
def _convolve_at(left: Floats, right: Floats, count: int) -> Jet:
    """log Σ exp(left[n] + right[count - n])."""
    largest, total = -math.inf, ZERO
    for n in range(count + 1):
        largest = max(largest, left[n, 0] + right[count - n, 0])
    for n in range(count + 1):
        term = add(get(left, n), 1.0, get(right, count - n))
        total = add(total, math.exp(term[0] - largest), valued(1.0, term))
    return add(log(total), largest, ONE)
