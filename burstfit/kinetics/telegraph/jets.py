"""Forward differentiation for compiled code: arithmetic on values that carry their derivatives."""

import math
from typing import NamedTuple

from burstfit.arrays import Floats
from burstfit.simd.compiler import part


class Jet(NamedTuple):
    """A value, and its derivatives by the three log rates. In an array, a jet is a row of these four numbers."""

    value: float
    by_log_kon: float
    by_log_burst_size: float
    by_log_koff: float


JET_SIZE = len(Jet._fields)
ZERO = Jet(0.0, 0.0, 0.0, 0.0)
ONE = Jet(1.0, 0.0, 0.0, 0.0)


@part
def add(a: Jet, b: Jet) -> Jet:
    """a + b."""
    return Jet(
        a.value + b.value,
        a.by_log_kon + b.by_log_kon,
        a.by_log_burst_size + b.by_log_burst_size,
        a.by_log_koff + b.by_log_koff,
    )


@part
def times(factor: float, a: Jet) -> Jet:
    """factor × a, where the factor does not depend on the rates."""
    return Jet(factor * a.value, factor * a.by_log_kon, factor * a.by_log_burst_size, factor * a.by_log_koff)


@part
def subtract(a: Jet, b: Jet) -> Jet:
    """a - b."""
    return add(a, times(-1.0, b))


@part
def add_constant(a: Jet, constant: float) -> Jet:
    """a + constant, where the constant does not depend on the rates."""
    return add(a, times(constant, ONE))


@part
def with_value(value: float, derivatives: Jet) -> Jet:
    """The jet that has this value, and the derivatives of another jet."""
    return Jet(value, derivatives.by_log_kon, derivatives.by_log_burst_size, derivatives.by_log_koff)


@part
def log(a: Jet) -> Jet:
    """The natural logarithm of a."""
    return with_value(math.log(a.value), times(1 / a.value, a))


@part
def read(jets: Floats, row: int) -> Jet:
    """The jet in one row of an array (rows, JET_SIZE)."""
    return Jet(jets[row, 0], jets[row, 1], jets[row, 2], jets[row, 3])


@part
def write(jets: Floats, row: int, a: Jet) -> None:
    """Put a jet in one row of an array (rows, JET_SIZE)."""
    jets[row, 0], jets[row, 1], jets[row, 2], jets[row, 3] = a
