"""From the distribution of molecules in a cell to that of the counts in the table."""

from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Measurement
from burstfit.kinetics.grid import Distribution, Grid
from burstfit.likelihood.apportioning import apportioned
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
    def of(cls, grid: Grid, measurement: Measurement) -> Self:
        """For this measurement, but for its outliers. The result's grid has the sums of `grid`, if more entries."""
        if measurement.apportioning is not None:
            return cls(*apportioned(grid, measurement.apportioning))
        return cls(grid, overcounting(grid, measurement.technical_fano) if measurement.technical_fano else None)

    def sums(self, distribution: Distribution, x: Floats) -> Floats:
        """The grid's sums, (its rows, draws), where molecules have this distribution at the parameters `x`."""
        if self.overcounting is None:
            return distribution(x, self.grid)
        log_pmf = np.ascontiguousarray(distribution(padded(x), self.overcounting.molecules))
        return overcounted_sums(log_pmf, self.grid, self.overcounting)[:, : x.shape[1]]


def measured_log_pmf(model: Model, x: Floats, grid: Grid, measurement: Measurement) -> Floats:
    """log P′ of each entry of a grid that has a row for each, such as `table_grid`'s: (entries, draws).

    Exactly `measurement.outlier_share` of the cells are taken to be outliers. For predictions, that should be the share
    that the gene's counts show, which `Likelihood.outliers_found` gives.
    """
    log_pmf = MeasuredGrid.of(grid, measurement).sums(model.log_pmf, x)
    if not measurement.outlier_share:
        return log_pmf
    return with_outliers(log_pmf, log_wide_pmf(grid.counts, grid.sites, model.copies), measurement.outlier_share)
