"""The genes and cells that a command works on."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Block, Cells
from burstfit.data.stores import MISSING, Counts, Store
from burstfit.data.time_units import HOURS_PER_UNIT


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    source: str
    """The path as given; `stdin`, or `data` for a table in memory."""
    genes: list[str]
    written_names: list[list[str]]
    """Each kind of name that the table gives these genes, such as symbols and IDs."""
    groups: list[str]
    """`[""]` where the cells are not grouped. Count columns and `--by` combine as `c57:G1`."""
    size_factor: str
    """`none`, `total` or a column's name."""
    table_mean_size: float
    """The raw size factors' mean over all of the table's cells, kept or not."""
    cells: pd.DataFrame
    """By cell name: `size` (normalised), `raw_size`, `total` (over the file's genes); `group` and `time` if any."""
    stores: list[Store]
    """Genes by cells, for each count column."""
    cell_groups: Ints
    """Per cell: its place among the values of `--by`."""
    shares_cells: bool
    sites: Store | Counts | None
    """Per gene and cell, or per cell."""
    time_unit: str | None
    half_lives: Floats | None
    """Per gene, in hours."""

    def __repr__(self) -> str:
        return f"Dataset({self.source!r}, genes={len(self.genes)}, cells={len(self.cells)}, groups={self.groups})"

    @property
    def has_sites(self) -> bool:
        return self.sites is not None

    @property
    def has_times(self) -> bool:
        return self.time_unit is not None

    @cached_property
    def _tally(self) -> tuple[int, int]:
        stored, present = np.sum([store.tally() for store in self.stores], axis=0).tolist()
        return len(self.stores) * len(self.genes) * len(self.cells) if self.shares_cells else stored, present

    @property
    def entries(self) -> int:
        """The number of counts over all genes and groups."""
        return self._tally[1]

    @property
    def missing(self) -> float:
        """The share of counts that are missing."""
        return 1 - self.entries / self._tally[0] if self._tally[0] else 0.0

    @cached_property
    def checksum(self) -> str:
        """A digest of all that was read and affects results."""
        labels = [self.genes, self.groups, self.size_factor, self.shares_cells, self.time_unit]
        digest = hashlib.sha256(json.dumps(labels).encode())
        arrays = [self.cells.select_dtypes("number").to_numpy(), self.cell_groups]
        for part in (*self.stores, self.sites, self.half_lives):
            arrays += [np.empty(0)] if part is None else [part] if isinstance(part, np.ndarray) else part.arrays()
        for array in arrays:
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def block(self, genes: slice | Ints) -> Block:
        """Some of the genes, by position, in every group."""
        positions = np.arange(len(self.genes))[genes]
        units, cells, counts, sites = self._entries(positions)
        length = len(positions) * len(self.groups)
        present = counts != MISSING
        lengths = np.bincount(units[present], minlength=length)
        if self.shares_cells:
            possible = np.tile(np.bincount(self.cell_groups), len(positions) * len(self.stores))
        else:
            possible = np.bincount(units, minlength=length)
        order = np.flatnonzero(present)
        if len(self.groups) > 1:
            order = order[np.argsort(units[order], kind="stable")]
        cells = cells[order]
        entries = Cells(
            counts=counts[order].astype(np.int64),
            sizes=self.cells["size"].to_numpy()[cells],
            sites=None if sites is None else sites[order].astype(np.int64),
            times=self._lifetimes(positions, units[order], cells) if self.has_times else None,
        )
        return Block(
            genes=[self.genes[gene] for gene in positions],
            groups=self.groups,
            starts=np.concatenate([[0], np.cumsum(lengths)]),
            missing=(possible - lengths) / np.maximum(possible, 1),
            half_lives=None if self.half_lives is None else self.half_lives[positions],
            cell_index=cells,
            entries=entries,
        )

    def _entries(self, genes: Ints) -> tuple[Ints, Ints, Counts, Counts | None]:
        """The unit, cell, count and site call of each entry, one count column after another."""
        parts = [store.entries(genes) for store in self.stores]
        levels = len(self.groups) // len(parts)
        units = [
            part.genes * len(self.groups) + k * levels + self.cell_groups[part.cells] for k, part in enumerate(parts)
        ]
        cells = np.concatenate([part.cells for part in parts])
        if self.sites is None:
            sites = None
        elif isinstance(self.sites, np.ndarray):
            sites = self.sites[cells]
        else:
            sites = np.tile(self.sites.entries(genes).values, len(parts))
        return np.concatenate(units), cells, np.concatenate([part.values for part in parts]), sites

    def _lifetimes(self, genes: Ints, units: Ints, cells: Ints) -> Floats:
        times = self.cells["time"].to_numpy()[cells]
        if self.time_unit not in HOURS_PER_UNIT or self.half_lives is None:
            return times
        per_hour = math.log(2) / self.half_lives[genes]
        return times * HOURS_PER_UNIT[self.time_unit] * per_hour[units // len(self.groups)]
