"""The request for the log-likelihood of cells that may differ in their number of gene copies."""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.likelihood.measured import MeasuredGrid
from burstfit.likelihood.size_nodes import SizeNodes
from burstfit.models.nulls import Solver


class GridsByCopies(NamedTuple):
    """A grid for each number of copies that some cell has. They have the same rows, and their sums add up."""

    grids: dict[int, MeasuredGrid]

    def sums(self, solver: Solver, x: Floats, reach: int | None = None) -> Floats:
        """The sums, (rows, draws), at the parameters `x`. `solver` and `reach` are as in `Model.solver`."""
        first, *others = (grid.sums(solver(copies, reach), x) for copies, grid in self.grids.items())
        return sum(others, first)


class NodesByCopies:
    """Makes the grids for one gene's cells at any resolution. Cells have `copies` unless they have their own number."""

    def __init__(self, cells: Cells, copies: int) -> None:
        self._measurement = cells.measurement
        self._parts = {own: (members, SizeNodes(cells.subset(members))) for own, members in cells.by_copies(copies)}

    def grids(self, resolution: int, cell_rows: Ints, power: float = 1.0) -> GridsByCopies:
        """The grids that add each cell's log-likelihood to its own one of `cell_rows`, and row 0's times `power`."""
        rows = int(cell_rows.max()) + 1
        grids = {}
        for copies, (members, nodes) in self._parts.items():
            grid = nodes.grid(resolution, cell_rows[members])._replace(n_rows=rows)
            if power != 1:
                grid = grid._replace(weights=grid.weights * np.where(grid.rows == 0, power, 1.0))
            grids[copies] = MeasuredGrid.of(grid, self._measurement)
        return GridsByCopies(grids)
