"""The two conditions of a comparison, A and B, with their genes matched by name and their cells numbered together."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Block, Cells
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
    """The cells of conditions A and B. Make one with `from_datasets`.

    Cells are numbered through the first dataset and on through the second. Two alleles of one cell are two cells here.
    """

    datasets: tuple[Dataset, Dataset]
    """The counts of A and of B as they were read. Each has one group."""
    names: list[str]
    """What the output calls A and B."""
    labels: Ints
    """Per cell: 0 if it counts for A, 1 for B. That is the dataset it came from, unless the labels were `permuted`."""
    sizes: Floats
    """Per cell: its size factor. Their mean over both conditions is 1."""
    pairs: Ints | None
    """Per cell, where A and B are two counts of the same cells: a number that it shares with its partner."""

    @classmethod
    def from_datasets(cls, a: Dataset, b: Dataset, names: list[str], pairs: Ints | None) -> Self:
        """Join two datasets, keeping the ratio of their size factors as given. Refuses one that has no count."""
        for dataset, name in zip((a, b), names, strict=True):
            if not dataset.entries:
                raise InputError(
                    f"{dataset.source}: {quote(name)} is empty, as all its counts are missing. Give another."
                )
        labels = np.repeat([0, 1], [len(a.cells), len(b.cells)])
        sizes = np.concatenate([dataset.cells["raw_size"].to_numpy() for dataset in (a, b)])
        return cls((a, b), names, labels, sizes / sizes.mean(), pairs)

    @cached_property
    def _gene_positions(self) -> list[dict[str, int]]:
        """For each dataset, its genes' positions by name."""
        return [{gene: position for position, gene in enumerate(dataset.genes)} for dataset in self.datasets]

    @property
    def genes(self) -> list[str]:
        """The genes of A's dataset, then those that only B's has."""
        in_a, in_b = self._gene_positions
        return list(in_a | in_b)

    @property
    def spike_ins(self) -> frozenset[str]:
        """The names of the rows that are spike-ins in either dataset."""
        return self.datasets[0].spike_ins | self.datasets[1].spike_ins

    def in_both(self, genes: Sequence[str]) -> list[str]:
        """Those of `genes` that both datasets have, in the same order."""
        in_a, in_b = self._gene_positions
        return [gene for gene in genes if gene in in_a and gene in in_b]

    def genes_named(self, asked: list[str]) -> list[str]:
        """The genes that the user `asked` for, by any name that either table gives them. All, if `asked` is empty."""
        genes = self.genes
        written_names = []
        for dataset in self.datasets:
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
        """How many cells of A and B together have a count of an average gene, by which work is cut into chunks."""
        return sum(dataset.entries // len(dataset.genes) for dataset in self.datasets)

    @property
    def size_ratio(self) -> float:
        """B's mean size factor over A's. It has six digits, so that rounding errors cannot change a fingerprint."""
        mean_a, mean_b = np.bincount(self.labels, self.sizes) / np.bincount(self.labels)
        return float(f"{mean_b / mean_a:.6g}")

    def checksum(self, genes: list[str]) -> str:
        """A digest of all the counts, and of which `genes` are compared."""
        identity = json.dumps([[dataset.checksum for dataset in self.datasets], genes])
        return hashlib.sha256(identity.encode()).hexdigest()

    def rescaled(self, log_ratio: float) -> Self:
        """These conditions with B's size factors multiplied by exp(`log_ratio`) relative to A's."""
        sizes = self.sizes * np.exp((self.labels - 0.5) * log_ratio)
        return replace(self, sizes=sizes / sizes.mean())

    def permuted(self, rng: np.random.Generator) -> Self:
        """These cells assigned to A and B at random. Each keeps its counts and its size factor.

        Paired cells stay in opposite conditions: half of the pairs swap.
        """
        if self.pairs is None:
            return replace(self, labels=rng.permutation(self.labels))
        is_swapped = rng.permutation(self.pairs.max() + 1) % 2
        return replace(self, labels=self.labels ^ is_swapped[self.pairs])

    def block(self, genes: Sequence[str]) -> Block:
        """These genes packed for a worker, with the groups A and B as `labels` has them, and with `sizes`.

        A gene has no cells from a dataset that lacks it. Paired cells have the same `cell_index`.
        """
        first, second = self._entries(0, genes), self._entries(1, genes)
        cells = np.concatenate([first.cells, second.cells])
        units = 2 * np.concatenate([first.genes, second.genes]) + self.labels[cells]
        cell_index = cells if self.pairs is None else self.pairs[cells]
        order = np.argsort(units * len(self.labels) + cell_index, kind="stable")  # by unit, and then by cell
        record = replace(Cells.joined([first.record, second.record]), sizes=self.sizes[cells])

        counted_cells = np.bincount(units, minlength=2 * len(genes))
        expected_cells = np.tile(np.bincount(self.labels, minlength=2), len(genes))
        return Block(
            genes=list(genes),
            groups=self.names,
            starts=np.append(0, np.cumsum(counted_cells)),
            missing=1 - counted_cells / expected_cells,
            half_lives=None,
            cell_index=cell_index[order],
            entries=record.subset(order),
            spike_ins=self.spike_ins,
        )

    def _entries(self, which: int, genes: Sequence[str]) -> _Entries:
        """The counts that dataset `which`, 0 or 1, has of these genes."""
        positions = self._gene_positions[which]
        present = np.array([place for place, gene in enumerate(genes) if gene in positions], np.int64)
        block = self.datasets[which].block(np.array([positions[genes[place]] for place in present], np.int64))
        first_cell = len(self.datasets[0].cells) if which else 0
        return _Entries(np.repeat(present, np.diff(block.starts)), block.cell_index + first_cell, block.entries)
