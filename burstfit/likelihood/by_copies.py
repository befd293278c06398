"""The request for the log-likelihood of cells that may differ in their number of gene copies."""

from typing import NamedTuple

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
        sums = None
        for copies, grid in self.grids.items():
            own_sums = grid.sums(solver(copies, reach), x)
            sums = own_sums if sums is None else sums + own_sums
        assert sums is not None
        return sums


class NodesByCopies:
    """Makes the grids for one gene's cells at any resolution.

    Cells have `copies` unless they have their own number. Each adds its log-likelihood to its own one of `rows`.
    """

    def __init__(self, cells: Cells, copies: int, rows: Ints) -> None:
        self._measurement = cells.measurement
        n_rows = int(rows.max()) + 1
        self._parts = {
            own: SizeNodes(cells.subset(members), rows[members], n_rows) for own, members in cells.by_copies(copies)
        }

    def grids(self, resolution: int, power: float = 1.0) -> GridsByCopies:
        """The grids at this resolution, with row 0 multiplied by `power`."""
        grids = {
            copies: MeasuredGrid.of(nodes.grid(resolution, power), self._measurement)
            for copies, nodes in self._parts.items()
        }
        return GridsByCopies(grids)
