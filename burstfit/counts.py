"""Validated counts, as `tables` hands them to the analyses. Workers import this, so it needs only NumPy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]

NO_SITE_CALL = -1
MAX_FITTED_COUNT = 100_000
"""A gene with a larger count has the status `too_large`, and is left out of the cells' totals."""


class Cells(NamedTuple):
    """One gene in one group: an entry for each cell that has a count."""

    counts: Ints
    sizes: Floats
    sites: Ints | None = None
    """Active transcription sites, or `NO_SITE_CALL`."""
    times: Floats | None = None
    """In mRNA lifetimes."""

    def subset(self, kept: slice | NDArray[np.bool_]) -> "Cells":
        return Cells._make([None if values is None else values[kept] for values in self])


@dataclass(frozen=True)
class Block:
    """Some genes in every group, packed for a worker.

    A *unit* is one gene in one group; unit `g * len(groups) + k` is gene `g` in group `k`. Its cells are entries
    `starts[unit]:starts[unit + 1]` of the per-entry arrays. Cells with a missing count have no entry.
    """

    genes: list[str]
    groups: list[str]
    """`[""]` where the cells are not grouped."""
    starts: Ints
    missing: Floats
    """Per unit: the share of the group's cells left out for want of a count."""
    half_lives: Floats | None
    """Per gene, in hours; NaN where the source lacks the gene."""
    cell_index: Ints
    """Per entry: the cell's row in `Dataset.cells`, ascending within a unit."""
    entries: Cells

    def __len__(self) -> int:
        return len(self.starts) - 1

    def names(self, unit: int) -> tuple[str, str]:
        """The unit's gene and group."""
        gene, group = divmod(unit, len(self.groups))
        return self.genes[gene], self.groups[group]

    def cells(self, unit: int) -> Cells:
        return self.entries.subset(slice(self.starts[unit], self.starts[unit + 1]))
