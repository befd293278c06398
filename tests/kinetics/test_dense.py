import numpy as np

from burstfit.data.cells import Cells
from burstfit.kinetics.dense import dense_grid
from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.telegraph import recursion
from burstfit.likelihood.size_nodes import size_grid
from tests.oracles import log_rates


def test_each_entry_finds_every_smaller_count_at_its_own_size_and_sites():
    cells = Cells(counts=np.array([4, 0, 7, 2, 9]), sizes=np.array([1.0, 1, 2, 2, 2]), sites=np.array([1, 0, -1, 2, 2]))
    grid, x = size_grid(cells, 0, pointwise=True), log_rates(1, 2, 9)
    table, zero_rows = dense_grid(grid)
    found = recursion.log_pmf(x, table, 2)[:, 0]
    for cell, first in zip(grid.rows, zero_rows, strict=True):
        own = table_grid(cells.counts[cell], cells.sizes[[cell]], sites=cells.sites[cell])
        np.testing.assert_allclose(found[first : first + own.n_rows], recursion.log_pmf(x, own, 2)[:, 0], atol=1e-3)
