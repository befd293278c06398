"""The total log-likelihoods of many genes in one compiled call, sixteen draws of each."""

from collections.abc import Sequence

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.closed_forms import nb_kernel
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.recursion import log_pmf_kernel
from burstfit.models.base import Model
from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import WIDTH


class GeneSet:
    """For `telegraph` or `nb`. Each gene's grid has one row."""

    def __init__(self, model: Model, grids: Sequence[Grid]) -> None:
        self.model, self._grids = model, None
        if model.backend == "jax" and "koff" in model.parameters:
            self._grids = grids
        arrays = (np.concatenate(parts) for parts in zip(*(grid[:7] for grid in grids), strict=True))
        self._joined = Grid._make((*arrays, 1, 0.0, grids[0].floor))
        self._tolerances = np.array([grid.tolerance for grid in grids])
        self._ends = np.cumsum([(0, 0), *((len(grid.sizes), len(grid.counts)) for grid in grids)], axis=0)

    def totals(self, x: Floats) -> Floats:
        """(WIDTH, columns) for `x` (parameters, WIDTH, columns). A column is a gene; those beyond the last get 0."""
        if self._grids is None:
            return _totals(x, self._joined, self._ends, self._tolerances, self.model.copies)
        out = np.zeros(x.shape[1:])
        for gene, grid in enumerate(self._grids):
            out[:, gene] = self.model.log_pmf(x[:, :, gene], grid)[0]
        return out


@kernel
def _totals(x: Floats, joined: Grid, ends: Ints, tolerances: Floats, copies: int) -> Floats:
    out, own = np.zeros(x.shape[1:]), np.empty((len(x), WIDTH))
    for gene in range(len(tolerances)):
        levels, entries = slice(ends[gene, 0], ends[gene + 1, 0]), slice(ends[gene, 1], ends[gene + 1, 1])
        grid = Grid(
            joined.sizes[levels],
            joined.times[levels],
            joined.starts[levels.start + gene : levels.stop + gene + 1],
            joined.counts[entries],
            joined.sites[entries],
            joined.weights[entries],
            joined.rows[entries],
            joined.n_rows,
            tolerances[gene],
            joined.floor,
        )
        for row in range(len(x)):
            for lane in range(WIDTH):
                own[row, lane] = x[row, lane, gene]
        totals = log_pmf_kernel(own, grid, copies) if len(x) == 3 else nb_kernel(own, grid, copies)
        for lane in range(WIDTH):
            out[lane, gene] = totals[0, lane]
    return out
