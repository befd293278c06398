"""`StoredBlock`: some genes as a data set stores them, which is the cheapest form to send to a worker."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from burstfit.arrays import Ints
from burstfit.data.cells import Block, Cells, Unit
from burstfit.data.stores import MISSING, Counts, Store


@dataclass(frozen=True, kw_only=True)
class StoredBlock(Block):
    """Sparse counts stay sparse, and what genes share is held once. A gene's units are made when they are asked for."""

    stores: list[Store]
    """For each count column, a matrix of these genes by all cells."""
    sites: Store | Counts | None
    """Another such matrix, or one vector for all genes."""
    cells: Cells
    """What is known of every cell whatever the gene. Its counts are not used."""
    cell_groups: Ints
    """As in `Dataset`, and so is `shares_cells`."""
    shares_cells: bool
    hours_per_time_unit: float | None
    """None where the cells' times are in lifetimes already, or there are none."""

    def units_of(self, gene: int) -> list[Unit]:
        units: list[Unit] = []
        for store in self.stores:
            cell_index, counts = store.row(gene)
            cells = self._record(gene, cell_index, counts)
            if cell_index is None:
                cell_index = self._all_cells
            for level, cells_in_level in enumerate(self._cells_by_level):
                is_member = None if len(self._cells_by_level) == 1 else self.cell_groups[cell_index] == level
                own = cells if is_member is None else cells.subset(is_member)
                own_index = cell_index if is_member is None else cell_index[is_member]
                expected = cells_in_level if self.shares_cells else len(own)
                if own.counts.min(initial=0) == MISSING:
                    has_count = own.counts != MISSING
                    own = own.subset(has_count)
                    own_index = own_index[has_count]
                missing = (expected - len(own)) / max(expected, 1)
                half_life = None if self.half_lives is None else self.half_lives[gene]
                units.append(Unit(self.genes[gene], self.groups[len(units)], own, own_index, missing, half_life))
        return units

    def _record(self, gene: int, cell_index: Ints | None, counts: Ints) -> Cells:
        """The record of the cells in one of `Store.row`'s answers, those with a `MISSING` count included."""
        cells = self.cells if cell_index is None else self.cells.subset(cell_index)
        sites = None
        if isinstance(self.sites, np.ndarray):
            sites = (self.sites if cell_index is None else self.sites[cell_index]).astype(np.int64)
        elif self.sites is not None:
            _, sites = self.sites.row(gene)
        times = cells.times
        if times is not None and self.hours_per_time_unit is not None:
            times = times * self.hours_per_time_unit
            if self.half_lives is not None:
                times = times * (math.log(2) / self.half_lives[gene])
        return cells.changed(counts=counts, sites=sites, times=times, is_spike_in=self.genes[gene] in self.spike_ins)

    @cached_property
    def _all_cells(self) -> Ints:
        return np.arange(len(self.cell_groups))

    @cached_property
    def _cells_by_level(self) -> list[int]:
        """How many cells have each value of the column that parts them into groups."""
        return np.bincount(self.cell_groups, minlength=len(self.groups) // len(self.stores)).tolist()
