"""The conditions that are compared, with their genes matched by name and their cells numbered together."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.commands.diff.replicates import Replicates
from burstfit.data.cells import Cells, FlatBlock
from burstfit.errors import InputError
from burstfit.io import Dataset
from burstfit.io.count_table import CountTable
from burstfit.io.gene_names import select_genes
from burstfit.io.sheet import Sheet
from burstfit.quoting import quote


class _Entries(NamedTuple):
    """The counts of some genes in one dataset. Each field has an entry for each count."""

    genes: Ints
    """The gene's position among those asked for."""
    cells: Ints
    """The cell's number in `Conditions`."""
    record: Cells


@dataclass(frozen=True)
class Conditions:
    """The cells of condition A, and of each condition B that is compared with it. Make one with `from_datasets`.

    A is condition 0. There is one B unless A is a control, and comparison `k` is that of condition `k + 1` with A.
    Cells are numbered through the first dataset and on through the others. Two alleles of one cell are two cells here.
    """

    datasets: tuple[Dataset, ...]
    """The counts of each condition as they were read. Each has one group."""
    names: list[str]
    """What the output calls the conditions."""
    labels: Ints
    """Per cell: the condition that it counts for. That is the dataset it came from, unless they were `permuted`."""
    sizes: Floats
    """Per cell: its size factor. Their mean over all conditions is 1."""
    pairs: Ints | None
    """Per cell, where the conditions are counts of the same cells: a number that it shares with its partners."""
    replicates: Replicates | None = None
    """None unless some condition has several."""
    within: str = ""
    """The cell type, or other value of the column `within`, that all these cells have."""

    @classmethod
    def from_datasets(cls, datasets: Sequence[Dataset], names: list[str], pairs: Ints | None) -> Self:
        """Join datasets, keeping the ratios of their size factors as given. Refuses one that has no count."""
        for dataset, name in zip(datasets, names, strict=True):
            if not dataset.entries:
                raise InputError(
                    f"{dataset.source}: {quote(name)} is empty, as all its counts are missing. Give another."
                )
        labels = np.repeat(np.arange(len(datasets)), [len(dataset.cells) for dataset in datasets])
        sizes = np.concatenate([dataset.cells["raw_size"].to_numpy() for dataset in datasets])
        return cls(tuple(datasets), names, labels, sizes / sizes.mean(), pairs)

    def subset(self, kept: Mask) -> Self:
        """Only these cells, without any condition that they leave empty. It is for conditions as they were read."""
        present = np.unique(self.labels[kept])
        datasets = [self.datasets[own].select_cells(np.flatnonzero(kept[self.labels == own])) for own in present]
        pairs = None if self.pairs is None else self.pairs[kept]
        return self.from_datasets(datasets, [self.names[own] for own in present], pairs)

    @property
    def comparisons(self) -> int:
        """How many conditions are compared with A."""
        return len(self.names) - 1

    @property
    def strata(self) -> Ints:
        """Per cell: its replicate, or its condition where there are none."""
        return self.labels if self.replicates is None else self.replicates.of_cells

    @cached_property
    def _gene_positions(self) -> list[dict[str, int]]:
        """For each dataset, its genes' positions by name."""
        return [{gene: position for position, gene in enumerate(dataset.genes)} for dataset in self.datasets]

    @property
    def genes(self) -> list[str]:
        """The genes of A's dataset, then those that only B's has. Groups of one table have the same."""
        return list(self._gene_positions[0] | self._gene_positions[1])

    @property
    def spike_ins(self) -> frozenset[str]:
        """The names of the rows that are spike-ins in either table."""
        return self.datasets[0].spike_ins | self.datasets[1].spike_ins

    def in_both(self, genes: Sequence[str]) -> list[str]:
        """Those of `genes` that the datasets of both A and B have, in the same order."""
        in_a, in_b = self._gene_positions[:2]
        return [gene for gene in genes if gene in in_a and gene in in_b]

    def genes_named(self, asked: list[str]) -> list[str]:
        """The genes that the user `asked` for, by any name that either table gives them. All, if `asked` is empty."""
        genes = self.genes
        written_names = []
        for dataset in self.datasets[:2]:
            for names in dataset.written_names:
                name_of = dict(zip(dataset.genes, names, strict=True))
                written_names.append([name_of.get(gene, "") for gene in genes])
        # Names are looked up as in a single table, so this makes one that has both tables' names and no counts.
        source = " or ".join(dict.fromkeys(dataset.source for dataset in self.datasets))
        empty = Sheet("", [])
        table = CountTable(source, "", {}, written_names, list(self.datasets[0].cells.index), empty, empty)
        return [genes[position] for position in select_genes(table, genes, asked)]

    @property
    def entries_per_gene(self) -> int:
        """How many cells of all conditions have a count of an average gene, by which work is cut into chunks."""
        return sum(dataset.entries // len(dataset.genes) for dataset in self.datasets)

    @property
    def size_ratios(self) -> list[float]:
        """Each B's mean size factor over A's. They have six digits, so that rounding cannot change a fingerprint."""
        means = np.bincount(self.labels, self.sizes) / np.bincount(self.labels)
        return [float(f"{mean / means[0]:.6g}") for mean in means[1:]]

    @property
    def checksum(self) -> str:
        """A digest of all the counts, and of how the cells are sorted into replicates."""
        identity = [[dataset.checksum for dataset in self.datasets], self.within]
        replicate_names = [] if self.replicates is None else self.replicates.names
        return hashlib.sha256(json.dumps([identity, replicate_names]).encode() + self.strata.tobytes()).hexdigest()

    def rescaled(self, log_factors: Floats) -> Self:
        """These conditions with the size factors in each of `strata` multiplied by exp of its `log_factors`."""
        sizes = self.sizes * np.exp(log_factors)[self.strata]
        return replace(self, sizes=sizes / sizes.mean())

    def permuted(self, rng: np.random.Generator) -> Self:
        """These cells assigned to the conditions at random. Each keeps its counts and its size factor.

        Replicates move whole. Without any, paired cells stay in different conditions: of two, half of the pairs swap.
        """
        if self.replicates is not None:
            replicates = self.replicates.relabelled(rng)
            return replace(self, labels=replicates.conditions[replicates.of_cells], replicates=replicates)
        if self.pairs is None:
            return replace(self, labels=rng.permutation(self.labels))
        distinct_pairs, pair_of_cell = np.unique(self.pairs, return_inverse=True)
        shifts = rng.permutation(len(distinct_pairs))
        return replace(self, labels=(self.labels + shifts[pair_of_cell]) % len(self.names))

    def block(self, genes: Sequence[str]) -> FlatBlock:
        """These genes packed for a worker, with a group for each condition as `labels` has them, and with `sizes`.

        A gene has no cells from a dataset that lacks it. `cell_index` has the cells' numbers in these conditions.
        """
        parts = [self._entries(which, genes) for which in range(len(self.datasets))]
        cells = np.concatenate([part.cells for part in parts])
        units = len(self.names) * np.concatenate([part.genes for part in parts]) + self.labels[cells]
        order = np.argsort(units, kind="stable")  # A gene's cells are in order already.
        cells = cells[order]
        record = Cells.joined([part.record for part in parts]).subset(order)
        replicates = None if self.replicates is None else self.replicates.of_cells[cells]

        counted_cells = np.bincount(units, minlength=len(self.names) * len(genes))
        expected_cells = np.tile(np.bincount(self.labels, minlength=len(self.names)), len(genes))
        return FlatBlock(
            genes=list(genes),
            groups=self.names,
            starts=np.append(0, np.cumsum(counted_cells)),
            missing=1 - counted_cells / expected_cells,
            half_lives=None,
            cell_index=cells,
            entries=replace(record, sizes=self.sizes[cells], replicates=replicates),
            spike_ins=self.spike_ins,
        )

    def _entries(self, which: int, genes: Sequence[str]) -> _Entries:
        """The counts that one of the datasets has of these genes."""
        positions = self._gene_positions[which]
        present = np.array([place for place, gene in enumerate(genes) if gene in positions], np.int64)
        block = self.datasets[which].block(np.array([positions[genes[place]] for place in present], np.int64))
        first_cell = sum(len(dataset.cells) for dataset in self.datasets[:which])
        return _Entries(np.repeat(present, np.diff(block.starts)), block.cell_index + first_cell, block.entries)
