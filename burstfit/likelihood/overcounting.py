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
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log
from burstfit.simd.lanes import WIDTH, fma, load, splat, store, where

_NEGLIGIBLE = 1e-140
"""A smaller P(n | m) or P(m) is left out of the sum, so that no product is subnormal."""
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


def overcounting(grid: Grid, technical_fano: float) -> Overcounting:
    """The map that answers `grid` where overcounting adds `technical_fano`, which is positive, to the Fano factor."""
    counts_per_molecule = 1 + technical_fano / 2
    molecules, zero_rows = dense_grid(grid._replace(sizes=grid.sizes / counts_per_molecule))
    fewest, offsets, chances = _chances(grid, 1 / counts_per_molecule)
    return Overcounting(molecules, zero_rows, fewest, offsets, chances, np.full(len(fewest), LEAST_PROBABILITY))


@kernel
def _chances(grid: Grid, p: float) -> tuple[Ints, Ints, Floats]:
    """`fewest`, `offsets` and `chances` of an `Overcounting`, for the counts that the grid has."""
    top = largest_count(grid)
    is_wanted = np.zeros(top + 1, np.bool_)
    for count in grid.counts:
        is_wanted[count] = True
    fewest = np.zeros(top + 1, np.int64)
    offsets = np.zeros(top + 2, np.int64)
    for count in range(top + 1):
        most = -1
        if is_wanted[count]:
            # P(n | m) is p times a binomial in m - 1, so by Hoeffding's inequality it is negligible beyond this reach.
            reach = math.sqrt(-math.log(_NEGLIGIBLE) * count / 2)
            fewest[count] = max(int(p * count - reach), min(count, 1))
            most = min(int(p * count + reach) + 2, count)
        offsets[count + 1] = offsets[count] + most + 1 - fewest[count]

    chances = np.ones(offsets[-1])  # which is right for n = 0
    for count in range(1, top + 1):
        for place in range(offsets[count], offsets[count + 1]):
            molecules = fewest[count] + place - offsets[count]
            repeats = count - molecules
            log_ways = math.lgamma(count) - math.lgamma(molecules) - math.lgamma(repeats + 1)
            chance = math.exp(log_ways + molecules * math.log(p) + repeats * math.log1p(-p))
            chances[place] = chance if chance > _NEGLIGIBLE else 0.0
    return fewest, offsets, chances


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
                first_row = zero_rows[entry] + fewest[count] - offsets[count]
                total = splat(constants[count])
                for place in range(offsets[count], offsets[count + 1]):
                    total = fma(load(pmf, first_row + place, 0), chances[place], total)
                log_total = log(total)
            add_entry(log_total, grid, entry, sums, column)
    return sums
