"""The distribution of a promoter's activity at a time t, as weighted quadrature nodes.

The *activity* x = ∫ on(u) e^(u - t) du, from 0 to t, is the time spent ON, with each moment weighted by the share of
its molecules that survive until t. Given x, the count is Poisson(ksyn x).

Write ξ = x e^t for the weighted time spent ON, and ζ = e^t - 1 - ξ for that spent OFF. A promoter moves along ξ while
it is ON and along ζ while it is OFF. Riemann's method for such hyperbolic equations then gives the density of ξ by
first and last state, with F = 2F1(kon, koff; 1; w), w = ξζ / ((1 + ξ)(1 + ζ)), and the common factor
(1 + ζ)^-kon (1 + ξ)^-koff:

    OFF to OFF:  w F' / ξ                       ON to OFF:  (koff F + w F') / (1 + ξ)
    OFF to ON:   (kon F + w F') / (1 + ζ)       ON to ON:   w F' / ζ

A promoter that never switches adds an atom of probability at either end.

Nodes lie on the *axis* log((a + ξ) / (b + ζ)), measured from ξ = 0. It is linear in x for short times and logistic for
long ones. The offsets a and b are the lengths of a few stays ON and OFF, or 1 if that is less: the finest scales that
the density has at either end.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.telegraph.hypergeometric import LOG_SCALE, SLOPE, VALUE, evaluate
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, splat, store, where

COURSE_ROWS = 6
_KON, _KOFF, _KSYN, _TIME, _FIRST_OFF, _FIRST_ON = range(COURSE_ROWS)
"""Kernels cannot take `Lanes`, so a `Course` passes between them as an array (COURSE_ROWS, WIDTH)."""

_NODE_ROWS = 5
OFF_SHARE, ON_SHARE, LOG_WEIGHT, ACTIVITY, LOG_ACTIVITY = range(_NODE_ROWS)
"""The rows of what `weighted_nodes` returns. The first two are in the order of a joint's states."""
ATOMS = 2
"""The nodes for a promoter that stays OFF throughout, and for one that stays ON."""

_STAYS = 16.0
"""How many mean stays in a state make the axis's offset at that end."""
_LEAST_DENSITY = 1e-300
"""A node with less than this counts as having none."""
# Finite stand-ins for log 0, as -inf would give NaN when it is multiplied by a count of 0 or subtracted from itself.
_LOG_NO_WEIGHT = -1e300
_LOG_NO_ACTIVITY = -1e100
_EXPM1_SERIES = tuple(1 / math.factorial(power) for power in range(9, 0, -1))
_EXPM1_SERIES_LIMIT = 0.1
"""Under this, nine terms of the Taylor series are more accurate than e^x - 1."""


class Course(NamedTuple):
    """Sixteen draws of a time course that begins with no mRNA. Rates are per mRNA lifetime."""

    kon: Lanes
    koff: Lanes
    ksyn: Lanes
    """At size factor 1."""
    time: Lanes
    """How long it has run, in mRNA lifetimes."""
    first_off: Lanes
    """The probability that the promoter was OFF at its beginning."""
    first_on: Lanes
    """The probability that it was ON."""


@part
def store_course(packed: Floats, course: Course) -> None:
    """Write a course to an array (COURSE_ROWS, WIDTH)."""
    store(packed, _KON, 0, course.kon)
    store(packed, _KOFF, 0, course.koff)
    store(packed, _KSYN, 0, course.ksyn)
    store(packed, _TIME, 0, course.time)
    store(packed, _FIRST_OFF, 0, course.first_off)
    store(packed, _FIRST_ON, 0, course.first_on)


@part
def load_course(packed: Floats) -> Course:
    """The course that `store_course` wrote to this array."""
    return Course(
        kon=load(packed, _KON, 0),
        koff=load(packed, _KOFF, 0),
        ksyn=load(packed, _KSYN, 0),
        time=load(packed, _TIME, 0),
        first_off=load(packed, _FIRST_OFF, 0),
        first_on=load(packed, _FIRST_ON, 0),
    )


@kernel
def weighted_nodes(packed_course: Floats, spans: Floats, places: Floats, tolerance: float) -> Floats:
    """The activity's distribution at some places along the axis, for sixteen draws.

    Args:
        packed_course: A `Course`, as `store_course` writes it.
        spans: (WIDTH,): the length of the part of the axis that is covered, from its start.
        places: (places,): where the nodes lie, as shares of the span, between 0 and 1.
        tolerance: The relative error allowed in the density.

    Returns:
        (5, places + ATOMS, WIDTH), with the atoms last. exp(row `LOG_WEIGHT`) is the density per unit of place, or an
        atom's mass. The rows `OFF_SHARE` and `ON_SHARE` split it by the promoter's last state. `ACTIVITY` is x as a
        share of its largest value, 1 - e^-t, and `LOG_ACTIVITY` is the log of that.
    """
    course = load_course(packed_course)
    span = load(spans, 0, 0)
    xis = np.empty((len(places), WIDTH))
    zetas = np.empty((len(places), WIDTH))
    odds = np.empty((len(places), WIDTH))
    _place_nodes(course, span, places, xis, zetas, odds)
    series = evaluate(packed_course[_KON], packed_course[_KOFF], odds, tolerance)

    nodes = np.empty((_NODE_ROWS, len(places) + ATOMS, WIDTH))
    _weigh_nodes(course, span, xis, zetas, series, nodes)
    zero = splat(0.0)
    _store_node(nodes, len(places), course.first_off, zero, -(course.kon * course.time), zero)
    _store_node(nodes, len(places) + 1, zero, course.first_on, -(course.koff * course.time), splat(1.0))
    return nodes


@part
def axis_length(course: Course, xi: Lanes) -> Lanes:
    """The length of the axis from 0 to this ξ, which is at most e^t - 1."""
    zeta = expm1(course.time) - xi
    return log1p(xi / _offset(course.koff)) + log1p(xi / (_offset(course.kon) + zeta))


@part
def expm1(x: Lanes) -> Lanes:
    """e^x - 1 for x ≥ 0, accurate for tiny x too."""
    series = splat(0.0)
    for coefficient in _EXPM1_SERIES:
        series = fma(series, x, coefficient)
    return where(x < _EXPM1_SERIES_LIMIT, series * x, exp(x) - 1.0)


@part
def _offset(leaving_rate: Lanes) -> Lanes:
    """The axis's offset for a state that is left at this rate: about `_STAYS` mean stays in it, and under 1."""
    return _STAYS / (leaving_rate + _STAYS)


@part
def _place_nodes(course: Course, span: Lanes, places: Floats, xis: Floats, zetas: Floats, odds: Floats) -> None:
    """Fill the last three arrays, each (places, WIDTH), with ξ, ζ and w / (1 - w) at each place along the span.

    ξ and ζ are each measured from their own end of the axis, so that neither is a difference of large numbers.
    """
    on_offset = _offset(course.koff)
    off_offset = _offset(course.kon)
    largest_xi = expm1(course.time)
    survival = exp(-course.time)
    whole_axis = axis_length(course, largest_xi)
    first_ratio = on_offset / (off_offset + largest_xi)
    for node in range(len(places)):
        position = span * places[node]
        rise = expm1(position)
        ratio = (rise + 1.0) * first_ratio  # (a + ξ) / (b + ζ)
        xi = on_offset * rise / (ratio + 1.0)
        zeta = off_offset * expm1(whole_axis - position) * ratio / (ratio + 1.0)
        store(xis, node, 0, xi)
        store(zetas, node, 0, zeta)
        store(odds, node, 0, xi * zeta * survival)


@part
def _weigh_nodes(course: Course, span: Lanes, xis: Floats, zetas: Floats, series: Floats, nodes: Floats) -> None:
    """Write the module's four densities to `nodes`, summed over the first state. `series` holds F and F' at each."""
    on_offset = _offset(course.koff)
    off_offset = _offset(course.kon)
    largest_xi = expm1(course.time)
    for node in range(len(xis)):
        xi = load(xis, node, 0)
        zeta = load(zetas, node, 0)
        # F, F' and w F' are all taken times dξ / dplace, and over (1 + ξ)(1 + ζ).
        denominator = (on_offset + off_offset + largest_xi) * (xi + 1.0) * (zeta + 1.0)
        measure = span * (on_offset + xi) * (off_offset + zeta) / denominator
        value = load(series[VALUE], node, 0) * measure
        slope = load(series[SLOPE], node, 0) * measure
        w_slope = slope * xi * zeta / ((xi + 1.0) * (zeta + 1.0))

        on_to_off = course.first_on * fma(course.koff, value, w_slope) * (zeta + 1.0)
        off_to_on = course.first_off * fma(course.kon, value, w_slope) * (xi + 1.0)
        off = fma(course.first_off, slope * zeta, on_to_off)
        on = fma(course.first_on, slope * xi, off_to_on)
        log_factor = load(series[LOG_SCALE], node, 0) - course.kon * log1p(zeta) - course.koff * log1p(xi)
        _store_node(nodes, node, off, on, log_factor, xi / largest_xi)


@part
def _store_node(nodes: Floats, node: int, off: Lanes, on: Lanes, log_factor: Lanes, activity: Lanes) -> None:
    """Write a node whose densities in the two last states are `off` and `on` times exp(`log_factor`).

    The states' rows are made to sum to 1, so that `LOG_WEIGHT` alone says which nodes matter.
    """
    has_weight = off + on > _LEAST_DENSITY
    total = where(has_weight, off + on, 1.0)
    store(nodes[OFF_SHARE], node, 0, off / total)
    store(nodes[ON_SHARE], node, 0, on / total)
    store(nodes[LOG_WEIGHT], node, 0, where(has_weight, log_factor + log(total), _LOG_NO_WEIGHT))
    store(nodes[ACTIVITY], node, 0, activity)
    store(nodes[LOG_ACTIVITY], node, 0, where(activity > 0.0, log(activity), _LOG_NO_ACTIVITY))
