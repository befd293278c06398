"""The joint distribution of a gene's nascent and mature counts, where bursts are instant (Singh and Bokes 2012).

Bursts come at the rate a, and are geometric with a mean of B detected mature molecules. A molecule is nascent until it
matures, at the rate β, and then decays at the rate 1. A nascent one is detected c times as often as a mature one. In a
cell whose exposures are r and s, a burst of age t leaves on average

    X = r B c e^(-βt) nascent molecules        Y = s B β (e^(-t) - e^(-βt)) / (β - 1) mature ones.

With D = 1 + X + Y, x = X / D and y = Y / D, the generating function of the two counts is

    G(u, v) = exp(a ∫ [1 / (D (1 - x u - y v)) - 1] dt).

The integral becomes a sum over some ages with weights w. For each age, let H and J be the coefficients of G divided
once and twice by 1 - x u - y v. Differentiating G then gives a recursion in which every term is positive:

    log P(0, 0) = -a Σ w (X + Y) / D
    H(n, m) = P(n, m) + x H(n - 1, m) + y H(n, m - 1)        (n + 1) P(n + 1, m) = a Σ w x J(n, m) / D
    J(n, m) = H(n, m) + x J(n - 1, m) + y J(n, m - 1)        (m + 1) P(0, m + 1) = a Σ w y J(0, m) / D
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.simd.aligned import aligned_zeros
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import LN2, exp, log, log1p
from burstfit.simd.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    exponent,
    fma,
    load,
    maximum,
    minimum,
    padded,
    power_of_two,
    splat,
    sqrt,
    store,
    where,
)

EXACT_AGES = 256
"""So many ages leave a relative error under 1e-9 in a probability."""
MAX_COUNT = 1000
MAX_PAIRS = 250_000
"""The limits on either count, and on the pairs up to the largest of each, within which doubles hold the recursion."""

_LEAST_SHARE = 1e-100
"""The floor of x and y, which keeps products from becoming subnormal and slow."""
_RESCALE_BEYOND = 1e20
_LARGEST = 1e300

# The rows that each age has in the work arrays.
_NASCENT, _MATURE, _WEIGHT = range(3)
_X, _Y, _X_WEIGHT, _Y_WEIGHT = range(4)


class PairGrid(NamedTuple):
    """A `Grid` for two counts. A level is a pair of exposures, and its entries are sorted by nascent and then mature.

    sums[rows[e], draw] += weights[e] × log P(nascent[e], mature[e] | the draw's rates, the level of e)
    """

    nascent_exposures: Floats
    """Per level. An exposure of 0 hides that layer, and so gives the other count's own distribution."""
    mature_exposures: Floats
    starts: Ints
    """Per level, and one more: level `i` has the entries `starts[i]:starts[i + 1]`, and at least one."""
    nascent: Ints
    mature: Ints
    weights: Floats
    rows: Ints
    n_rows: int


class _Rows(NamedTuple):
    """Scratch space for the recursion at one nascent count n. Each array has `WIDTH` columns."""

    present: Floats
    """P(n, m), by m."""
    following: Floats
    """The sum over ages that becomes P(n + 1, m)."""
    divided: Floats
    """H and J at n - 1. The ages go in twos, and for each two there are four rows for each m."""


def pair_table(
    shape: tuple[int, int], nascent_exposures: Floats, mature_exposures: Floats, weights: Floats
) -> PairGrid:
    """The grid with a row for each pair of counts below `shape`, nascent first. It adds up its levels by `weights`."""
    pairs = shape[0] * shape[1]
    rows = np.tile(np.arange(pairs), len(weights))
    nascent, mature = np.divmod(rows, shape[1])
    starts = np.arange(0, len(rows) + 1, pairs)
    return PairGrid(nascent_exposures, mature_exposures, starts, nascent, mature, weights.repeat(pairs), rows, pairs)


def pair_sums(log_rates: Floats, grid: PairGrid, copies: int = 1, ages: int = EXACT_AGES, logs: bool = True) -> Floats:
    """A grid's sums, (its rows, draws). A row with a probability beyond the range of doubles is -inf.

    Args:
        log_rates: (4, draws): the logs of a, B, β and c. The rates a and β are per lifetime of a mature molecule.
        grid: Which log probabilities to sum.
        copies: The gene's independent copies in a cell, each of which bursts at the rate a.
        ages: How many stand for the integral, an even number. The time taken is in proportion.
        logs: If false, the probabilities themselves are summed.

    Example:
        >>> grid = pair_table((2, 2), np.ones(1), np.ones(1), np.ones(1))
        >>> pair_sums(np.zeros((4, 1)), grid, logs=False).reshape(2, 2).round(3)
        array([[0.278, 0.139],
               [0.099, 0.079]])
    """
    if ages % 2:
        raise ValueError(f"the number of ages must be even, not {ages}")
    sums = _pair_sums(padded(log_rates), grid, copies, *_gauss_legendre(ages), logs)
    return np.where(np.isfinite(sums), sums, -np.inf)[:, : log_rates.shape[1]]


@cache
def _gauss_legendre(ages: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(ages)
    return (nodes + 1) / 2, weights / 2


@kernel
def _pair_sums(log_rates: Floats, grid: PairGrid, copies: int, nodes: Floats, weights: Floats, logs: bool) -> Floats:
    """`pair_sums` for padded draws."""
    ages = len(nodes)
    width = int(grid.mature.max()) + 1
    bursts = aligned_zeros(ages * 3).reshape((ages, 3, WIDTH))
    shares = aligned_zeros(ages * 4).reshape((ages, 4, WIDTH))
    rows = _Rows(aligned_zeros(width), aligned_zeros(width), aligned_zeros(2 * ages * width))
    widths = np.empty(grid.nascent.max() + 1, np.int64)
    sums = np.zeros((grid.n_rows, log_rates.shape[1]))
    for column in range(0, log_rates.shape[1], WIDTH):
        _fill_bursts(log_rates, column, copies, nodes, weights, bursts)
        for level in range(len(grid.starts) - 1):
            height = _fill_widths(grid, level, widths)
            log_p0, log_tilt = _fill_shares(bursts, grid, level, height, widths[0], shares)
            _add_level(grid, level, shares, height, widths, rows, log_p0, log_tilt, logs, sums, column)
    return sums


@part
def _fill_bursts(log_rates: Floats, column: int, copies: int, nodes: Floats, weights: Floats, bursts: Floats) -> None:
    """Write each age's X and Y at exposure 1, and its a w.

    The ages are t = t₀ (e^τ - 1), at Gauss-Legendre nodes in τ. So they are dense while young bursts change quickly,
    and go on until hardly a molecule is left: the further, the more ages there are.
    """
    frequency = exp(load(log_rates, 0, column)) * copies
    size = exp(load(log_rates, 1, column))
    maturation = exp(load(log_rates, 2, column))
    capture_ratio = exp(load(log_rates, 3, column))
    slower_rate = minimum(maturation, 1.0)
    first_age = sqrt(minimum(capture_ratio, 1.0)) / (2.0 * maximum(maturation, 1.0))
    last_age = (log1p(size * maximum(capture_ratio, 1.0)) + min(9 + len(nodes) / 4, 36.0)) / slower_rate
    span = log1p(last_age / first_age)
    for node in range(len(nodes)):
        shifted_age = first_age * exp(span * nodes[node])
        age = shifted_age - first_age
        gap = absolute(maturation - 1.0) * age
        # (1 - e^-gap) / gap, by its series where the difference would cancel.
        near_one = fma(gap, fma(gap, fma(gap, -1 / 24, 1 / 6), -0.5), 1.0)
        lag = where(gap < 1e-3, near_one, (1.0 - exp(-gap)) / gap)
        store(bursts, 3 * node + _NASCENT, 0, size * capture_ratio * exp(-(maturation * age)))
        store(bursts, 3 * node + _MATURE, 0, size * maturation * age * exp(-(slower_rate * age)) * lag)
        store(bursts, 3 * node + _WEIGHT, 0, frequency * span * shifted_age * weights[node])


@part
def _fill_widths(grid: PairGrid, level: int, widths: Ints) -> int:
    """Write how many mature counts the level's entries need at each nascent count. Returns how many nascent ones."""
    entry = grid.starts[level + 1] - 1
    height = grid.nascent[entry] + 1
    width = 0
    for nascent in range(height - 1, -1, -1):
        while entry >= grid.starts[level] and grid.nascent[entry] == nascent:
            width = max(width, grid.mature[entry] + 1)
            entry -= 1
        widths[nascent] = width
    return height


@part
def _fill_shares(
    bursts: Floats, grid: PairGrid, level: int, height: int, width: int, shares: Floats
) -> tuple[Lanes, Lanes]:
    """Write each age's x, y, a w x / D and a w y / D. Returns log P(0, 0), and the log of the tilt.

    Every y is multiplied by the tilt, which multiplies P(n, m) by its m-th power. It about undoes
    the typical step from m to m + 1, so that a long row of probabilities stays within the range of doubles.
    """
    log_p0 = splat(0.0)
    largest_y = splat(0.0)
    first_step = splat(0.0)
    for age in range(len(bursts)):
        nascent = load(bursts, 3 * age + _NASCENT, 0) * grid.nascent_exposures[level]
        mature = load(bursts, 3 * age + _MATURE, 0) * grid.mature_exposures[level]
        weight = load(bursts, 3 * age + _WEIGHT, 0)
        none_left = 1.0 / (nascent + mature + 1.0)
        x = maximum(nascent * none_left, _LEAST_SHARE)
        y = maximum(mature * none_left, _LEAST_SHARE)
        log_p0 -= weight * (x + y)
        largest_y = maximum(y, largest_y)
        first_step += weight * none_left * y
        store(shares, 4 * age + _X, 0, x)
        store(shares, 4 * age + _Y, 0, y)
        store(shares, 4 * age + _X_WEIGHT, 0, weight * none_left * x)
        store(shares, 4 * age + _Y_WEIGHT, 0, weight * none_left * y)
    if width <= 8:
        return log_p0, splat(0.0)
    tilt = 1.0 / (largest_y * (1 + height / (2 * width)) + first_step * (math.e / width))
    for age in range(len(bursts)):
        store(shares, 4 * age + _Y, 0, load(shares, 4 * age + _Y, 0) * tilt)
        store(shares, 4 * age + _Y_WEIGHT, 0, load(shares, 4 * age + _Y_WEIGHT, 0) * tilt)
    return log_p0, log(tilt)


@part
def _add_level(
    grid: PairGrid,
    level: int,
    shares: Floats,
    height: int,
    widths: Ints,
    rows: _Rows,
    log_p0: Lanes,
    log_tilt: Lanes,
    logs: bool,
    sums: Floats,
    column: int,
) -> None:
    """Run the recursion, a row for each nascent count, and add the level's entries to `sums`.

    The `rows` are kept in units of exp(`log_unit`).
    """
    _fill_first_row(shares, widths[0], rows)
    if height > 1:
        for place in range(2 * len(shares) * widths[1]):
            store(rows.divided, place, 0, 0.0)
    entry = grid.starts[level]
    log_unit = log_p0
    for nascent in range(height):
        while entry < grid.starts[level + 1] and grid.nascent[entry] == nascent:
            mature = grid.mature[entry]
            probability = load(rows.present, mature, 0)
            in_range = (probability < _LARGEST) * (probability > 1 / _LARGEST)
            value = where(in_range, log(probability) + fma(log_tilt, -mature, log_unit), -math.inf)
            add_pair(value if logs else exp(value), grid, entry, sums, column)
            entry += 1
        if nascent + 1 < height:
            _next_row(shares, nascent, widths[nascent + 1], widths[1], rows)
            log_unit += _rescale(len(shares), widths[nascent + 1], widths[1], rows)


@part
def add_pair(value: Lanes, grid: PairGrid, entry: int, sums: Floats, column: int) -> None:
    """Add an entry's value, times its weight, to its row of the `sums` of the sixteen draws from `column` on."""
    row = grid.rows[entry]
    store(sums, row, column, fma(value, grid.weights[entry], load(sums, row, column)))


@part
def _fill_first_row(shares: Floats, width: int, rows: _Rows) -> None:
    """Fill `rows.present` with P(0, m) / P(0, 0). `rows.divided` serves for each age's H and J at the last m."""
    divided = rows.divided
    for place in range(2 * len(shares)):
        store(divided, place, 0, 0.0)
    probability = splat(1.0)
    store(rows.present, 0, 0, probability)
    for mature in range(1, width):
        total = splat(0.0)
        for age in range(len(shares)):
            y = load(shares, 4 * age + _Y, 0)
            once = fma(y, load(divided, 2 * age, 0), probability)
            twice = fma(y, load(divided, 2 * age + 1, 0), once)
            store(divided, 2 * age, 0, once)
            store(divided, 2 * age + 1, 0, twice)
            total = fma(load(shares, 4 * age + _Y_WEIGHT, 0), twice, total)
        probability = total * (1 / mature)
        store(rows.present, mature, 0, probability)


@part
def _next_row(shares: Floats, nascent: int, width: int, stride: int, rows: _Rows) -> None:
    """Take the `rows` from this nascent count to the next, for `width` mature counts of the `stride` that they hold.

    Two ages at a time is as many as the processor's registers hold.
    """
    present, following, divided = rows
    for age in range(0, len(shares), 2):
        x = load(shares, 4 * age + _X, 0)
        y = load(shares, 4 * age + _Y, 0)
        weight = load(shares, 4 * age + _X_WEIGHT, 0)
        older_x = load(shares, 4 * (age + 1) + _X, 0)
        older_y = load(shares, 4 * (age + 1) + _Y, 0)
        older_weight = load(shares, 4 * (age + 1) + _X_WEIGHT, 0)
        once = twice = older_once = older_twice = splat(0.0)
        for mature in range(width):
            place = 2 * age * stride + 4 * mature
            probability = load(present, mature, 0)
            once, twice = _divide(probability, x, y, once, twice, divided, place)
            older_once, older_twice = _divide(
                probability, older_x, older_y, older_once, older_twice, divided, place + 2
            )
            store(following, mature, 0, fma(weight, twice, fma(older_weight, older_twice, load(following, mature, 0))))
    for mature in range(width):
        store(present, mature, 0, load(following, mature, 0) * (1 / (nascent + 1)))
        store(following, mature, 0, 0.0)


@part
def _divide(
    probability: Lanes, x: Lanes, y: Lanes, once: Lanes, twice: Lanes, divided: Floats, place: int
) -> tuple[Lanes, Lanes]:
    """One age's H and J at (n, m), from those at m - 1. They replace those at n - 1, in `divided` from `place` on."""
    once = fma(y, once, fma(x, load(divided, place, 0), probability))
    twice = fma(y, twice, fma(x, load(divided, place + 1, 0), once))
    store(divided, place, 0, once)
    store(divided, place + 1, 0, twice)
    return once, twice


@part
def _rescale(ages: int, width: int, stride: int, rows: _Rows) -> Lanes:
    """If P(n, 0) has strayed far from 1, divide the `rows` by about that. Returns the log of the divisor."""
    first = load(rows.present, 0, 0)
    if not any_lane((first > _RESCALE_BEYOND) + (first < 1 / _RESCALE_BEYOND)):
        return splat(0.0)
    power = exponent(first)
    scale = power_of_two(-power)
    for mature in range(width):
        store(rows.present, mature, 0, load(rows.present, mature, 0) * scale)
    for age in range(0, ages, 2):
        for place in range(2 * age * stride, 2 * age * stride + 4 * width):
            store(rows.divided, place, 0, load(rows.divided, place, 0) * scale)
    return power * LN2
