"""The genes and cells that a command works on."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import Cells, FlatBlock
from burstfit.data.stored_block import StoredBlock
from burstfit.data.stores import Counts, Store, Tally
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.messages import Notes


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Checked counts of some genes in some cells, with what is known of both. `burstfit.read_counts` makes one.

    Each gene is fitted in each group. Groups come from two sources: several count columns, such as two alleles, which
    are counts of the same cells; and the values of the column `by`, which part the cells. With both, each count column
    is crossed with each value, and the count column changes slowest: `c57:G1`, `c57:S`, `cast:G1`, `cast:S`.
    """

    source: str
    """The path as given; `stdin`, or `data` for a table in memory."""
    genes: list[str]
    """A name of its own for each gene, as results show it."""
    written_names: list[list[str]]
    """Each kind of name that the table gives these genes, such as symbols and IDs."""
    groups: list[str]
    """`[""]` where the cells are not grouped."""
    size_factor: str
    """Where the size factors come from: `none`, `total` or a column's name."""
    table_mean_size: float
    """The raw size factors' mean over all of the table's cells, kept or not."""
    cells: pd.DataFrame
    """By cell name: `size` (scaled), `raw_size`, `total` (over the file's genes); any `group`, `time` and `copies`."""
    stores: list[Store]
    """A matrix of genes by cells for each count column."""
    cell_groups: Ints
    """Per cell: its position among the values of the column `by`; all 0 without one."""
    shares_cells: bool
    """False where each gene was counted in cells of its own, so that the other cells are not missing for it."""
    sites: Store | Counts | None
    """The numbers of active transcription sites: a matrix of genes by cells, or one vector for all genes."""
    time_unit: str | None
    """Of `cells["time"]`: `lifetimes`, `min` or `h`. None at steady state."""
    half_lives: Floats | None
    """Per gene: the mRNA's half-life in hours, or NaN if it is not known."""
    spike_ins: frozenset[str] = frozenset()
    """The names of all the file's rows that are spike-ins, chosen or not. They are no part of the cells' totals."""
    outside_totals: frozenset[str] = frozenset()
    """The names of the rows that are no genes of the cells: spike-ins, and any antibody tags that were asked for."""
    spike_ins_were_named: bool = False
    """Whether the user said which those are."""
    whole: "Dataset | None" = None
    """The same cells with all of the file's genes, where only some were chosen. `all_genes` is the way to it."""
    read_cell_columns: Callable[[], pd.DataFrame] = pd.DataFrame
    """Makes `cell_columns`, which few runs need."""
    read_gene_columns: Callable[[list[str]], pd.DataFrame] = lambda wanted: pd.DataFrame()
    """Gives the file's columns about its genes, indexed by gene. Only those that it is asked for have values."""
    adjust: tuple[str, ...] = ()
    """The names of the `cell_columns` whose effects on each gene are to be taken out."""
    notes: Notes = field(default_factory=dict)
    """What `read_counts` said of the table, for the runs that are given it to save."""
    nascent: "Dataset | None" = None
    """The same genes' nascent counts in the same cells, with their own size factors. These are then the mature ones."""

    def __repr__(self) -> str:
        return f"Dataset({self.source!r}, genes={len(self.genes)}, cells={len(self.cells)}, groups={self.groups})"

    @property
    def all_genes(self) -> "Dataset":
        """The same cells with all of the file's genes. What is learned across genes comes from this."""
        return self.whole or self

    @property
    def other_names(self) -> dict[str, list[str]]:
        """What else the table calls each gene, such as its ID. Genes with only one name are left out."""
        others = (
            (gene, [name for name in written if name and name != gene])
            for gene, *written in zip(self.genes, *self.written_names, strict=True)
        )
        return {gene: names for gene, names in others if names}

    def best_expressed(self, genes: int) -> list[str]:
        """So many genes with the most molecules."""
        totals = np.sum([store.gene_totals() for store in self.stores], axis=0)
        return [self.genes[gene] for gene in np.argsort(-totals, kind="stable")[:genes]]

    @cached_property
    def cell_columns(self) -> pd.DataFrame:
        """The file's other columns about the cells, in the order of `cells`: floats, or categories of text."""
        return self.read_cell_columns()

    @property
    def is_spike_in(self) -> Mask:
        """Per gene: whether it is a spike-in."""
        return np.array([gene in self.spike_ins for gene in self.genes], bool)

    @property
    def has_sites(self) -> bool:
        """Whether active transcription sites were counted."""
        return self.sites is not None

    @property
    def has_copies(self) -> bool:
        """Whether each cell has its own number of gene copies."""
        return "copies" in self.cells

    @property
    def has_times(self) -> bool:
        """Whether the cells are a time course, rather than a steady state."""
        return self.time_unit is not None

    @property
    def entries(self) -> int:
        """The number of counts over all genes and groups, without the missing ones."""
        return self._tally.counts

    @property
    def missing(self) -> float:
        """The share of counts that are missing."""
        if not self._tally.entries:
            return 0.0
        return 1 - self._tally.counts / self._tally.entries

    @cached_property
    def checksum(self) -> str:
        """A digest of all that was read and affects results, by which a saved run knows its data again."""
        labels = [self.genes, self.groups, self.size_factor, self.shares_cells, self.time_unit]
        labels.extend(sorted(self.spike_ins))
        if self.nascent is not None:
            labels.append(self.nascent.checksum)
        arrays = [self.cells.select_dtypes("number").to_numpy(), self.cell_groups]
        for part in (*self.stores, self.sites, self.half_lives):
            if part is None:
                arrays.append(np.empty(0))
            elif isinstance(part, np.ndarray):
                arrays.append(part)
            else:
                arrays.extend(part.arrays())

        digest = hashlib.sha256(json.dumps(labels).encode())
        for array in arrays:
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def cells_in_group(self, group: str) -> Ints:
        """The rows of `cells` that make up one of `groups`. Groups that differ only in count column share theirs."""
        level = self.groups.index(group) % self._levels
        return np.flatnonzero(self.cell_groups == level)

    def select_group(self, group: str) -> "Dataset":
        """One of `groups` as a data set of its own, with every gene. The size factors are not scaled again.

        For example, `read_counts(table, by="phase").select_group("G1")` holds the cells in G1.
        """
        cells = self.cells_in_group(group)
        store = self.stores[self.groups.index(group) // self._levels]
        alone = replace(self, groups=[group], stores=[store], cell_groups=np.zeros_like(self.cell_groups), whole=None)
        alone = replace(alone, read_cell_columns=lambda: self.cell_columns)  # read once for all the groups
        alone = replace(alone, nascent=None).select_cells(cells)
        whole = self.whole and self.whole.select_group(group)
        return replace(alone, whole=whole, nascent=self.nascent and self.nascent.select_group(group))

    def select_cells(self, cells: Ints) -> "Dataset":
        """The data set of these rows of `cells`, with every gene. The size factors are not scaled again."""
        genes = np.arange(len(self.genes))
        sites = self.sites
        if sites is not None:
            sites = sites[cells] if isinstance(sites, np.ndarray) else sites.select(genes, cells)
        return replace(
            self,
            cells=self.cells.iloc[cells],
            stores=[store.select(genes, cells) for store in self.stores],
            cell_groups=self.cell_groups[cells],
            sites=sites,
            whole=self.whole and self.whole.select_cells(cells),
            nascent=self.nascent and self.nascent.select_cells(cells),
            read_cell_columns=lambda: self.cell_columns.iloc[cells].reset_index(drop=True),
        )

    def stored_block(self, genes: slice | Ints) -> StoredBlock:
        """The genes at these positions, in every group, packed for a worker."""
        positions = np.arange(len(self.genes))[genes]
        all_cells = np.arange(len(self.cells))
        sites = self.sites
        return StoredBlock(
            genes=[self.genes[gene] for gene in positions],
            groups=self.groups,
            half_lives=None if self.half_lives is None else self.half_lives[positions],
            spike_ins=self.spike_ins,
            stores=[store.select(positions, all_cells) for store in self.stores],
            sites=sites if sites is None or isinstance(sites, np.ndarray) else sites.select(positions, all_cells),
            cells=self._without_counts,
            cell_groups=self.cell_groups,
            shares_cells=self.shares_cells,
            hours_per_time_unit=HOURS_PER_UNIT.get(self.time_unit or ""),
        )

    def block(self, genes: slice | Ints) -> FlatBlock:
        """The same genes as flat arrays. Missing counts are left out."""
        stored = self.stored_block(genes)
        no_cells = replace(stored.cells, sites=stored.cells.counts if self.has_sites else None).subset(slice(0))
        return FlatBlock.of(stored, [unit for units in stored.by_gene() for unit in units], no_cells)

    @cached_property
    def _without_counts(self) -> Cells:
        """What is known of the cells whatever the gene. Times are in the `time_unit`."""
        return Cells(
            counts=np.zeros(len(self.cells), np.int64),
            sizes=self.cells["size"].to_numpy(copy=True),
            times=self.cells["time"].to_numpy(copy=True) if self.has_times else None,
            copies=self.cells["copies"].to_numpy(copy=True) if self.has_copies else None,
        )

    @property
    def _levels(self) -> int:
        """The number of values of the column `by`; 1 without one."""
        return len(self.groups) // len(self.stores)

    @cached_property
    def _tally(self) -> Tally:
        """Over all count columns: the entries that there should be, and those that hold a count."""
        tallies = [store.tally() for store in self.stores]
        if self.shares_cells:
            entries = len(self.stores) * len(self.genes) * len(self.cells)
        else:
            entries = sum(tally.entries for tally in tallies)
        return Tally(entries=entries, counts=sum(tally.counts for tally in tallies))
