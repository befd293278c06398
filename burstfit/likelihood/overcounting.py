"""Technical overcounting: each detected molecule is counted a geometric number of times, at least once.

With c counts to a molecule on average and p = 1 / c, m molecules give the count n with the probability

    P(n | m) = C(n - 1, m - 1) p^m (1 - p)^(n - m),    so that    P′(n) = Σ P(n | m) P(m).

That adds d = 2 (c - 1) to the Fano factor at every mean; d is the column `technical_fano`. The model gives P(m) at the
size factor s / c, so burst size and mean stay on the scale of the table's counts.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.dense import dense_grid
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import add_entry, largest_count
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, splat, store, where

_NEGLIGIBLE = 1e-140
"""A smaller P(n | m) or P(m) is left out of the sum, so that no product is subnormal."""
_TOLERANCE_POWER = 4
"""A P(n | m) below this power of the grid's tolerance is left out too. It could matter only to a cell as improbable."""
LEAST_PROBABILITY = 1e-130
"""Added to every P′(n), since what was left out could matter below it. A useful model makes no cell so unlikely."""


class Overcounting(NamedTuple):
    """The linear map from a table of P(m) to the entries of a grid of counts."""

    molecules: Grid
    """The table of log P(m) to ask the model for."""
    zero_rows: Ints
    """Per entry of the grid of counts: the table's row for m = 0 at its level and sites."""
    fewest: Ints
    """Per count n, from 0: the smallest m that is summed over."""
    offsets: Ints
    """Per count n, and one more: P(n | m) for m from `fewest[n]` on is `chances[offsets[n]:offsets[n + 1]]`."""
    chances: Floats
    constants: Floats
    """Per count: what the sum starts from. That is `LEAST_PROBABILITY`, unless the chances are to be taken from 1."""


@kernel
def overcounting(grid: Grid, technical_fano: float) -> Overcounting:
    """The map that answers `grid` where overcounting adds `technical_fano`, which is positive, to the Fano factor."""
    counts_per_molecule = 1 + technical_fano / 2
    molecules, zero_rows = dense_grid(grid)
    for level in range(len(grid.sizes)):
        molecules.sizes[level] /= counts_per_molecule
    fewest, offsets, chances = _chances(grid, 1 / counts_per_molecule)
    return Overcounting(molecules, zero_rows, fewest, offsets, chances, np.full(len(fewest), LEAST_PROBABILITY))


@kernel
def _chances(grid: Grid, p: float) -> tuple[Ints, Ints, Floats]:
    """`fewest`, `offsets` and `chances` of an `Overcounting`, for the counts that the grid has."""
    top = largest_count(grid)
    is_wanted = np.zeros(top + 1, np.bool_)
    for count in grid.counts:
        is_wanted[count] = True
    least_chance = max(grid.tolerance**_TOLERANCE_POWER, _NEGLIGIBLE)
    fewest = np.zeros(top + 1, np.int64)
    offsets = np.zeros(top + 2, np.int64)
    first_chances = np.ones(top + 1)  # which is right for n = 0
    for count in range(top + 1):
        length = 0
        if is_wanted[count]:
            length = 1
            if count > 0:
                fewest[count], length, first_chances[count] = _band(count, p, least_chance)
        offsets[count + 1] = offsets[count] + length

    chances = np.empty(offsets[-1])
    for count in range(top + 1):
        chance = first_chances[count]
        for place in range(offsets[count], offsets[count + 1]):
            chances[place] = chance
            chance *= _step(count, fewest[count] + place - offsets[count], p)
    return fewest, offsets, chances


@part
def _band(count: int, p: float, least_chance: float) -> tuple[int, int, float]:
    """The first m whose P(n | m) exceeds `least_chance`, how many do, and its P(n | m). n is `count`, at least 1."""
    mode = min(int(p * count) + 1, count)
    repeats = count - mode
    log_ways = math.lgamma(count) - math.lgamma(mode) - math.lgamma(repeats + 1)
    at_mode = math.exp(log_ways + mode * math.log(p) + repeats * math.log1p(-p))
    last = mode
    chance = at_mode
    while chance * _step(count, last, p) > least_chance:
        chance *= _step(count, last, p)
        last += 1
    first = mode
    chance = at_mode
    while first > 1 and chance / _step(count, first - 1, p) > least_chance:
        chance /= _step(count, first - 1, p)
        first -= 1
    return first, last + 1 - first, chance


@part
def _step(count: int, molecules: int, p: float) -> float:
    """P(n | m + 1) / P(n | m)."""
    return (count - molecules) * p / (max(molecules, 1) * (1 - p))


@kernel
def overcounted_sums(log_pmf: Floats, grid: Grid, overcounting: Overcounting) -> Floats:
    """The sums of `grid`, (its rows, draws), from the model's answer `log_pmf` to `overcounting.molecules`.

    The draws must fill their lanes.
    """
    _, zero_rows, fewest, offsets, chances, constants = overcounting
    sums = np.zeros((grid.n_rows, log_pmf.shape[1]))
    pmf = np.empty((len(log_pmf), WIDTH))
    for column in range(0, log_pmf.shape[1], WIDTH):
        for row in range(len(log_pmf)):
            probability = exp(load(log_pmf, row, column))
            store(pmf, row, 0, where(probability > _NEGLIGIBLE, probability, 0.0))
        log_total = splat(0.0)
        for entry in range(len(grid.counts)):
            count = grid.counts[entry]
            is_repeat = entry > 0 and count == grid.counts[entry - 1] and zero_rows[entry] == zero_rows[entry - 1]
            if not is_repeat:
                band = chances[offsets[count] : offsets[count + 1]]
                log_total = log(_weighted_sum(pmf, zero_rows[entry] + fewest[count], band) + constants[count])
            add_entry(log_total, grid, entry, sums, column)
    return sums


@part
def _weighted_sum(pmf: Floats, first_row: int, weights: Floats) -> Lanes:
    """Σ weights[i] × pmf[first_row + i]. Two sums keep the processor busy while each waits for its last addition."""
    even = odd = splat(0.0)
    for place in range(0, len(weights) - 1, 2):
        even = fma(load(pmf, first_row + place, 0), weights[place], even)
        odd = fma(load(pmf, first_row + place + 1, 0), weights[place + 1], odd)
    if len(weights) % 2:
        even = fma(load(pmf, first_row + len(weights) - 1, 0), weights[-1], even)
    return even + odd
