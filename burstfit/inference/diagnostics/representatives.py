"""A few weighted cells whose predicted histogram is that of all a gene's cells, to within its sampling error."""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import STEADY
from burstfit.simd.compiler import kernel

_SIZE_BIN_FOR_ONE_CELL = 1.5
"""The width of a bin of sizes in √count, in which Poisson noise has an sd of 1/2. More cells get narrower bins."""


def representative_cells(cells: Cells) -> tuple[Floats, Floats, Floats]:
    """A few cells that stand for all: their sizes, their times, and how many cells each stands for.

    They are sorted by time and then by size, as a `Grid` requires.
    """
    exposures = cells.exposures
    if cells.times is None:
        sizes, weights = representative_sizes(exposures, cells.counts)
        return sizes, np.full(len(sizes), STEADY), weights
    distinct_times = np.unique(cells.times)
    members = (cells.times == time for time in distinct_times)
    by_time = [representative_sizes(exposures[own], cells.counts[own]) for own in members]
    sizes, weights = np.concatenate(by_time, axis=1)
    return sizes, np.repeat(distinct_times, [len(own_sizes) for own_sizes, _ in by_time]), weights


@kernel
def representative_sizes(sizes: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """A few sizes, ascending, that stand for all the cells' `sizes`, and how many cells each stands for.

    The cells of each of the `_size_bins` are replaced by two sizes that keep their number, mean, variance and skew:
    the Gauss rule of their distribution. Cells that are all alike are replaced by one.
    """
    bin_of_cell, bins = _size_bins(sizes, counts)
    origins = np.zeros(bins)  # The size of each bin's first cell. Sums about it do not cancel.
    power_sums = np.zeros((bins, 4))  # Of size less origin, to the powers 0 to 3.
    for cell in range(len(sizes)):
        index = bin_of_cell[cell]
        if origins[index] == 0:
            origins[index] = sizes[cell]
        offset = sizes[cell] - origins[index]
        for power, term in enumerate((1.0, offset, offset * offset, offset * offset * offset)):
            power_sums[index, power] += term

    representatives = np.empty(2 * bins)
    weights = np.empty(2 * bins)
    used = 0
    for index in range(bins):
        cells = power_sums[index, 0]
        if cells == 0:
            continue
        shift = power_sums[index, 1] / cells
        mean = origins[index] + shift
        variance = power_sums[index, 2] / cells - shift**2
        if variance <= (1e-6 * mean) ** 2:  # No more than rounding.
            representatives[used] = mean
            weights[used] = cells
            used += 1
            continue
        third_moment = power_sums[index, 3] / cells - 3 * shift * variance - shift**3
        lean = third_moment / (2 * variance)
        reach = math.sqrt(lean**2 + variance)
        for side in (-1, 1):
            # The lower size may be a minute part of the mean, and rounding must not take it to zero.
            representatives[used] = max(mean + lean + side * reach, 1e-12 * mean)
            weights[used] = cells * (1 - side * lean / reach) / 2
            used += 1
    return representatives[:used], weights[:used]


@kernel
def _size_bins(sizes: Floats, counts: Ints) -> tuple[Ints, int]:
    """Each cell's bin of sizes, numbered from 0 upwards, and the number of bins. Some may be empty.

    No model has a feature sharper than Poisson noise, so bins are even in the root of the count that a cell of that
    size has while its gene is active. The Gauss rule's error goes as the fourth power of their width, and must stay
    under the sampling error of 1 / √cells; so the width goes as cells^(-1/8).

    Large counts would then need very many bins. So each is widened by a share of its size, such that about 5 √cells at
    most span the range. Finer ones would hold too few cells to matter.
    """
    smallest = math.inf
    largest = 0.0
    squared_counts = 0.0
    sized_counts = 0.0
    for cell in range(len(sizes)):
        smallest = min(smallest, sizes[cell])
        largest = max(largest, sizes[cell])
        squared_counts += float(counts[cell]) ** 2
        sized_counts += counts[cell] * sizes[cell]
    # The count per unit of size, in the cell that the average molecule is in.
    active_level = squared_counts / sized_counts if sized_counts else 1 / largest
    width = _SIZE_BIN_FOR_ONE_CELL * len(sizes) ** -0.125 / math.sqrt(active_level)  # In √size.
    widening = math.log(largest / smallest) / (10 * math.sqrt(len(sizes)))

    # A table from even steps in √size to bins saves a logarithm for each cell. No bin is narrower than a step.
    least_root = math.sqrt(smallest)
    step = width + widening * least_root
    bin_of_step = np.empty(int((math.sqrt(largest) - least_root) / step) + 1, np.int64)
    for index in range(len(bin_of_step)):
        bin_of_step[index] = int(math.log1p(widening * index) / math.log1p(widening)) if index else 0

    bin_of_cell = np.empty(len(sizes), np.int64)
    for cell in range(len(sizes)):
        bin_of_cell[cell] = bin_of_step[int((math.sqrt(sizes[cell]) - least_root) / step)]
    return bin_of_cell, int(bin_of_step[-1]) + 1
