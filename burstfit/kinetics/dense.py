"""The grid of every count up to those of another grid, for a distribution that is a sum over smaller counts."""

import numpy as np

from burstfit.arrays import Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import Grid
from burstfit.simd.compiler import kernel


@kernel
def dense_grid(grid: Grid) -> tuple[Grid, Ints]:
    """A table of log probabilities with the same levels as `grid`, and where each of its entries finds its own part.

    Returns the table's grid and `zero_rows`, (entries,). For the level and sites of entry e, the log probability of
    any count m up to the entry's own is in row `zero_rows[e] + m` of the table.
    """
    levels = len(grid.sizes)
    # For each level and number of sites: how many counts, from 0, are wanted.
    wanted = np.zeros((levels, grid.sites.max() - NO_SITE_CALL + 1), np.int64)
    for level in range(levels):
        for entry in range(grid.starts[level], grid.starts[level + 1]):
            wanted[level, grid.sites[entry] - NO_SITE_CALL] = grid.counts[entry] + 1  # counts ascend

    n_rows = int(wanted.sum())
    starts = np.zeros(levels + 1, np.int64)
    counts = np.empty(n_rows, np.int64)
    sites = np.empty(n_rows, np.int64)
    rows = np.empty(n_rows, np.int64)
    zero_rows = np.empty(len(grid.counts), np.int64)
    first_rows = np.empty(wanted.shape[1], np.int64)
    for level in range(levels):
        end = starts[level]
        for kind in range(wanted.shape[1]):
            first_rows[kind] = end
            end += wanted[level, kind]
        starts[level + 1] = end
        for entry in range(grid.starts[level], grid.starts[level + 1]):
            zero_rows[entry] = first_rows[grid.sites[entry] - NO_SITE_CALL]
        place = starts[level]
        for count in range(grid.counts[grid.starts[level + 1] - 1] + 1):
            for kind in range(wanted.shape[1]):
                if count < wanted[level, kind]:
                    counts[place] = count
                    sites[place] = kind + NO_SITE_CALL
                    rows[place] = first_rows[kind] + count
                    place += 1
    table = Grid(
        grid.sizes.copy(), grid.times, starts, counts, sites, np.ones(n_rows), rows, n_rows, grid.tolerance, grid.floor
    )
    return table, zero_rows
