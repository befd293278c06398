"""From the distribution of molecules in a cell to that of the counts in the table."""

from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Measurement
from burstfit.kinetics.grid import Distribution, Grid
from burstfit.likelihood.outliers import log_wide_pmf, with_outliers
from burstfit.likelihood.overcounting import Overcounting, overcounted_sums, overcounting
from burstfit.models.base import Model
from burstfit.simd.lanes import padded


class MeasuredGrid(NamedTuple):
    """A grid of counts as they were measured, and what it takes to answer that from a distribution of molecules."""

    grid: Grid
    overcounting: Overcounting | None
    """None where every molecule is counted once."""

    @classmethod
    def of(cls, grid: Grid, technical_fano: float) -> Self:
        """For a measurement in which overcounting adds this much to the Fano factor."""
        return cls(grid, overcounting(grid, technical_fano) if technical_fano else None)

    def sums(self, distribution: Distribution, x: Floats) -> Floats:
        """The grid's sums, (its rows, draws), where molecules have this distribution at the parameters `x`."""
        if self.overcounting is None:
            return distribution(x, self.grid)
        molecules, zero_rows, fewest, offsets, chances = self.overcounting
        log_pmf = np.ascontiguousarray(distribution(padded(x), molecules))
        return overcounted_sums(log_pmf, self.grid, zero_rows, fewest, offsets, chances)[:, : x.shape[1]]


def measured_log_pmf(model: Model, x: Floats, grid: Grid, measurement: Measurement) -> Floats:
    """log P′ of each entry of a grid that has a row for each, such as `table_grid`'s: (entries, draws).

    Exactly `measurement.outlier_share` of the cells are taken to be outliers. For predictions, that should be the share
    that the gene's counts show, which `Likelihood.outliers_found` gives.
    """
    log_pmf = MeasuredGrid.of(grid, measurement.technical_fano).sums(model.log_pmf, x)
    return with_outliers(log_pmf, log_wide_pmf(grid.counts, grid.sites, model.copies), measurement.outlier_share)
