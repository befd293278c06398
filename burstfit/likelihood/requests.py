"""`Requests`: what a likelihood asks of a model for one gene's cells. It is the same whatever the model."""

from functools import cached_property

import numpy as np

from burstfit.arrays import Ints
from burstfit.data.cells import Cells
from burstfit.likelihood.by_copies import GridsByCopies, NodesByCopies
from burstfit.likelihood.outliers import Outliers, find_suspects


class Requests:
    """The grids for these cells, each made when it is first wanted. Cells have `copies` unless they have their own."""

    def __init__(self, cells: Cells, copies: int) -> None:
        self.cells = cells
        self.copies = copies
        self._for_total: dict[int, GridsByCopies] = {}
        self._for_each_cell: dict[int, GridsByCopies] = {}

    @cached_property
    def outliers(self) -> Outliers | None:
        """None where the measurement allows for none."""
        return find_suspects(self.cells, self.copies) if self.cells.measurement.outlier_share else None

    @cached_property
    def rows(self) -> Ints:
        """Per cell: the row of a total's sums that it adds to. That is 0, or a row of its own for a suspect."""
        rows = np.zeros(len(self.cells), np.int64)
        if self.outliers is not None:
            rows[self.outliers.suspects] = 1 + np.arange(len(self.outliers.suspects))
        return rows

    def for_total(self, resolution: int) -> GridsByCopies:
        """The grids for the log-likelihood of all the cells, in their `rows`."""
        if resolution not in self._for_total:
            apportioning = self.cells.measurement.apportioning
            power = 1.0 if apportioning is None else apportioning.power
            self._for_total[resolution] = self._nodes_for_total.grids(resolution, power)
        return self._for_total[resolution]

    def for_each_cell(self, resolution: int) -> GridsByCopies:
        """The grids with a row for each cell."""
        if resolution not in self._for_each_cell:
            self._for_each_cell[resolution] = self._nodes_for_each_cell.grids(resolution)
        return self._for_each_cell[resolution]

    @cached_property
    def distinct(self) -> tuple[Cells, Ints]:
        """`Cells.distinct`."""
        return self.cells.distinct()

    @cached_property
    def _nodes_for_total(self) -> NodesByCopies:
        return NodesByCopies(self.cells, self.copies, self.rows)

    @cached_property
    def _nodes_for_each_cell(self) -> NodesByCopies:
        return NodesByCopies(self.cells, self.copies, np.arange(len(self.cells)))
