"""The steps that every kernel takes to answer a `Grid`.

`sums` is the answer, an array (grid.n_rows, draws). `column` is the first of the sixteen draws that are being solved.
"""

import math

from burstfit.arrays import Floats
from burstfit.kinetics.grid import Grid
from burstfit.simd.compiler import part
from burstfit.simd.lanes import Lanes, any_lane, fma, load, store, where


@part
def last_count(grid: Grid, level: int) -> int:
    """The largest count among one level's entries."""
    return grid.counts[grid.starts[level + 1] - 1]


@part
def largest_count(grid: Grid) -> int:
    """The largest count among all the grid's entries."""
    largest = 0
    for entry in range(len(grid.counts)):
        largest = max(largest, grid.counts[entry])
    return largest


@part
def add_entry(log_probability: Lanes, grid: Grid, entry: int, sums: Floats, column: int) -> None:
    """Add an entry's log probability, times its weight, to its row of the sums."""
    row = grid.rows[entry]
    store(sums, row, column, fma(log_probability, grid.weights[entry], load(sums, row, column)))


@part
def rule_out(impossible: Lanes, sums: Floats, column: int) -> None:
    """Set every row of the sums to -inf for the draws where the condition `impossible` holds."""
    if any_lane(impossible):
        for row in range(len(sums)):
            store(sums, row, column, where(impossible, -math.inf, load(sums, row, column)))
