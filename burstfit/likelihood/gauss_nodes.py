"""Gauss nodes of some points in [-1, 1], and the interpolation between those nodes.

Both come from the monic polynomials p₀, p₁, … that are orthogonal on the points (Gautschi 2004). With the norm
hⱼ = Σ pⱼ(x)² over the points, they follow the recurrence

    pⱼ₊₁(x) = (x - centreⱼ) pⱼ(x) - (hⱼ / hⱼ₋₁) pⱼ₋₁(x).

The n Gauss nodes x₁, …, xₙ are the roots of pₙ, and Lagrange's polynomial for the node xᵢ is

    Lᵢ(x) = Σⱼ pⱼ(xᵢ) pⱼ(x) / hⱼ  /  Σⱼ pⱼ(xᵢ)² / hⱼ,        with j from 0 to n - 1.

So the sum of Lᵢ over some of the points needs only their sums of each pⱼ. Those are found once, for every n.

A *recurrence* is an array (2, `MOST_NODES`), with the rows `CENTRES` and `NORMS`.
"""

import math

from burstfit.arrays import Floats, Ints
from burstfit.simd.compiler import part
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, splat, store

MOST_NODES = 12
CENTRES, NORMS = range(2)

WORK_ROWS = 3
POINTS, _CURRENT, _PREVIOUS = range(WORK_ROWS)
"""The rows of scratch space: each point, and there the latest two polynomials times the root of the point's weight."""

_ANCHORS = 16
_ANCHOR_ROOT_WEIGHT = 0.1
"""Anchors are faint points across [-1, 1], each weighing the square of this where the others weigh 1. They keep the
nodes apart where the points fall in a few tight clusters."""
SPARE_COLUMNS = _ANCHORS + WIDTH
"""Scratch space needs this many columns after the points."""

_LEFT_OF_ALL_ROOTS = -1.001
_LAST_NEWTON_STEP = 1e-7
"""Newton's method squares its error, so after a step this small a root is good to about 1e-14."""


@part
def find_recurrence(work: Floats, bounds: Ints, recurrence: Floats, sums: Floats) -> None:
    """Fill `recurrence` by Stieltjes's procedure, and `sums` with the sum of each polynomial over each set of points.

    Args:
        work: Scratch space, whose row `POINTS` holds the points, one set after another.
        bounds: (sets + 1,): where each set begins, and where the last ends. They are counted from the first of them.
        recurrence: To be filled.
        sums: To be filled, (sets, `MOST_NODES`).
    """
    n_points = bounds[-1] - bounds[0]
    for point in range(n_points + SPARE_COLUMNS):
        work[_CURRENT, point] = 1.0 if point < n_points else 0.0
        work[_PREVIOUS, point] = 0.0
    for spare in range(SPARE_COLUMNS):
        work[POINTS, n_points + spare] = 2 * spare / (_ANCHORS - 1) - 1
        work[_CURRENT, n_points + spare] = _ANCHOR_ROOT_WEIGHT if spare < _ANCHORS else 0.0

    centre = ratio = 0.0
    for degree in range(MOST_NODES):
        norms = splat(0.0)
        moments = splat(0.0)
        for column in range(0, n_points + _ANCHORS, WIDTH):
            points = load(work, POINTS, column)
            current = load(work, _CURRENT, column)
            if degree > 0:
                previous = current
                current = (points - centre) * previous - load(work, _PREVIOUS, column) * ratio
                store(work, _PREVIOUS, column, previous)
                store(work, _CURRENT, column, current)
            norms += current * current
            moments = fma(points, current * current, moments)
        recurrence[NORMS, degree] = lane_sum(norms)
        recurrence[CENTRES, degree] = lane_sum(moments) / recurrence[NORMS, degree]
        centre = recurrence[CENTRES, degree]
        ratio = _norm_ratio(recurrence, degree)
        for index in range(len(sums)):
            sums[index, degree] = _sum_current(work, bounds[index] - bounds[0], bounds[index + 1] - bounds[0])


@part
def _sum_current(work: Floats, first: int, end: int) -> float:
    """The sum of the latest polynomial over the points from `first` up to `end`."""
    total = 0.0
    end_of_vectors = end - (end - first) % WIDTH
    if end_of_vectors > first:
        totals = splat(0.0)
        for column in range(first, end_of_vectors, WIDTH):
            totals += load(work, _CURRENT, column)
        total = lane_sum(totals)
    for point in range(end_of_vectors, end):
        total += work[_CURRENT, point]
    return total


@part
def _norm_ratio(recurrence: Floats, degree: int) -> float:
    """hⱼ / hⱼ₋₁ for j = `degree`. There is no polynomial before p₀."""
    return recurrence[NORMS, degree] / (recurrence[NORMS, degree - 1] if degree else math.inf)


@part
def find_nodes(recurrence: Floats, nodes: Floats) -> None:
    """Fill `nodes`, ascending, with the Gauss nodes of that number.

    With the roots found so far divided out, Newton's method from the left converges to the next one.
    """
    for n_found in range(len(nodes)):
        root = _LEFT_OF_ALL_ROOTS
        step = 1.0
        while abs(step) > _LAST_NEWTON_STEP:
            value, slope = _value_and_slope(recurrence, len(nodes), root)
            for found in range(n_found):
                slope -= value / (root - nodes[found])
            step = value / slope
            root -= step
        nodes[n_found] = root


@part
def _value_and_slope(recurrence: Floats, degree: int, x: float) -> tuple[float, float]:
    """The polynomial of this degree at x, and its derivative."""
    value = 1.0
    slope = 0.0
    previous_value = 0.0
    previous_slope = 0.0
    for lower in range(degree):
        offset = x - recurrence[CENTRES, lower]
        ratio = _norm_ratio(recurrence, lower)
        next_slope = value + offset * slope - ratio * previous_slope
        next_value = offset * value - ratio * previous_value
        previous_slope = slope
        previous_value = value
        slope = next_slope
        value = next_value
    return value, slope


@part
def expand_lagrange(recurrence: Floats, node: float, coefficients: Floats) -> None:
    """Fill `coefficients`, one for each Gauss node, so that Lagrange's polynomial for `node` is Σ coefficientⱼ pⱼ."""
    value = 1.0
    previous_value = 0.0
    at_own_node = 0.0
    for degree in range(len(coefficients)):
        coefficients[degree] = value / recurrence[NORMS, degree]
        at_own_node += coefficients[degree] * value
        next_value = (node - recurrence[CENTRES, degree]) * value - _norm_ratio(recurrence, degree) * previous_value
        previous_value = value
        value = next_value
    for degree in range(len(coefficients)):
        coefficients[degree] /= at_own_node
