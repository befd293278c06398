"""The two sides of a comparison, from two tables or from two groups of one, with their genes matched by name."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Block, Cells
from burstfit.errors import InputError, UsageError
from burstfit.io import Dataset
from burstfit.io.count_table import CountTable
from burstfit.io.gene_names import select_genes
from burstfit.io.names import tidy
from burstfit.io.sheet import Sheet
from burstfit.messages import note
from burstfit.quoting import listing, quote, suggestion

_NUMBERED = re.compile(r"(cell|[a-p]|v|x)?[ _.-]?\d+", re.IGNORECASE)
"""Plate wells too."""


@dataclass(frozen=True)
class Sides:
    """Cells are numbered through A and on through B. Two alleles of one cell are two cells here."""

    datasets: tuple[Dataset, Dataset]
    """Each has one group."""
    names: list[str]
    labels: Ints
    """Per cell: 0 if it counts for A, 1 for B."""
    sizes: Floats
    """Per cell."""
    pairs: Ints | None
    """Per cell, where the sides are two counts of the same cells: a number that it shares with its partner."""

    @classmethod
    def of(cls, a: Dataset, b: Dataset, names: list[str], pairs: Ints | None) -> "Sides":
        for side, name in zip((a, b), names, strict=True):
            if not side.entries:
                raise InputError(f"{side.source}: {quote(name)} is empty, as all its counts are missing. Give another.")
        sizes = np.concatenate([side.cells["raw_size"].to_numpy() for side in (a, b)])
        return cls((a, b), names, np.repeat([0, 1], [len(a.cells), len(b.cells)]), sizes / sizes.mean(), pairs)

    @cached_property
    def _places(self) -> list[dict[str, int]]:
        return [dict(zip(side.genes, count())) for side in self.datasets]

    @property
    def genes(self) -> list[str]:
        """A's, then those that only B has."""
        return list(self._places[0] | self._places[1])

    def shared(self, genes: Sequence[str]) -> list[str]:
        return [gene for gene in genes if gene in self._places[0] and gene in self._places[1]]

    @property
    def entries_per_gene(self) -> int:
        return sum(side.entries // len(side.genes) for side in self.datasets)

    @property
    def size_ratio(self) -> float:
        """B's mean size factor over A's, to six digits."""
        a, b = np.bincount(self.labels, self.sizes) / np.bincount(self.labels)
        return float(f"{b / a:.6g}")

    def checksum(self, genes: list[str]) -> str:
        """A digest of the counts, and of which genes are compared."""
        return hashlib.sha256(json.dumps([[side.checksum for side in self.datasets], genes]).encode()).hexdigest()

    def rescaled(self, log_ratio: float) -> "Sides":
        """With B's size factors raised against A's."""
        sizes = self.sizes * np.exp((self.labels - 0.5) * log_ratio)
        return replace(self, sizes=sizes / sizes.mean())

    def permuted(self, rng: np.random.Generator) -> "Sides":
        """Each cell keeps its counts and size factor. Paired counts stay on opposite sides."""
        if self.pairs is None:
            return replace(self, labels=rng.permutation(self.labels))
        swapped = rng.permutation(self.pairs.max() + 1) % 2
        return replace(self, labels=self.labels ^ swapped[self.pairs])

    def block(self, genes: Sequence[str]) -> Block:
        """With the groups A and B. Where they are paired, `cell_index` is the same for a cell's two counts."""
        parts = []
        for side, places, first in zip(self.datasets, self._places, (0, len(self.datasets[0].cells)), strict=True):
            present = np.array([place for place, gene in enumerate(genes) if gene in places], np.int64)
            own = side.block(np.array([places[genes[place]] for place in present], np.int64))
            parts.append([np.repeat(present, np.diff(own.starts)), own.cell_index + first, own.entries.counts])
        owners, cells, counts = np.concatenate(parts, axis=1)
        units = 2 * owners + self.labels[cells]
        index = cells if self.pairs is None else self.pairs[cells]
        order = np.argsort(units * len(self.labels) + index, kind="stable")
        lengths = np.bincount(units, minlength=2 * len(genes))
        missing = 1 - lengths / np.tile(np.bincount(self.labels, minlength=2), len(genes))
        entries = Cells(counts=counts[order], sizes=self.sizes[cells[order]])
        return Block(list(genes), self.names, np.append(0, np.cumsum(lengths)), missing, None, index[order], entries)

    def select(self, asked: list[str]) -> list[str]:
        """The genes that `--gene` and `--genes-file` name, which may be in either table."""
        genes, nothing = self.genes, Sheet("", [])
        source = " or ".join(dict.fromkeys(side.source for side in self.datasets))
        written = [dict(zip(side.genes, kind, strict=True)) for side in self.datasets for kind in side.written_names]
        kinds = [[kind.get(gene, "") for gene in genes] for kind in written]
        table = CountTable(source, "", {}, kinds, list(self.datasets[0].cells.index), nothing, nothing)
        return [genes[place] for place in select_genes(table, genes, asked)]


def from_tables(a: Dataset, b: Dataset) -> Sides:
    for side in (a, b):
        if len(side.groups) > 1:
            raise UsageError(
                f"{side.source} has the groups {listing(side.groups)}, but each of two tables is one side. Choose "
                "one with --count or --where, or give one table and compare its groups."
            )
    sides = Sides.of(a, b, _table_names(a.source, b.source), _pairs_by_name(a, b))
    if not sides.shared(a.genes):
        raise InputError(
            f"{a.source} and {b.source} have no gene in common: the first has {listing(a.genes, 3)}, the second "
            f"{listing(b.genes, 3)}. Give the genes the same names in both."
        )
    return sides


def _pairs_by_name(a: Dataset, b: Dataset) -> Ints | None:
    """Two alleles often come as two tables. Cells that are merely numbered alike are not taken for the same."""
    first, second = a.cells.index, b.cells.index
    pairs, names = first.append(second).factorize()
    mostly_shared = len(names) <= 1.1 * min(len(first), len(second))
    if not (mostly_shared and first.is_unique and second.is_unique) or all(map(_NUMBERED.fullmatch, names)):
        return None
    note("The tables' cells have the same names, so they are taken as two counts of the same cells.")
    return pairs


def _table_names(*sources: str) -> list[str]:
    """The shortest of these that tell the tables apart: the files' stems, their paths, and A and B."""
    stems = [Path(source).name.partition(".")[0] for source in sources]
    return next(names for names in (stems, list(sources), ["A", "B"]) if all(names) and names[0] != names[1])


def from_groups(dataset: Dataset, groups: str | Sequence[str] | None) -> Sides:
    names = _chosen_groups(dataset, groups)
    levels = len(dataset.groups) // len(dataset.stores)
    (a_column, a_level), (b_column, b_level) = (divmod(dataset.groups.index(name), levels) for name in names)
    a, b = _one_group(dataset, a_column, a_level, names[0]), _one_group(dataset, b_column, b_level, names[1])
    return Sides.of(a, b, names, np.tile(np.arange(len(a.cells)), 2) if a_level == b_level else None)


def _chosen_groups(dataset: Dataset, groups: str | Sequence[str] | None) -> list[str]:
    known = dataset.groups
    if len(known) == 1:
        found = f"only the group {quote(known[0])}" if known[0] else "no groups"
        raise UsageError(
            f"diff needs two sides, and {dataset.source} has {found}. Give a second table, two --count columns, "
            "or --by a column with two values."
        )
    if groups is None:
        if len(known) > 2:
            raise UsageError(
                f"{dataset.source} has {len(known):,} groups: {listing(known, 12)}. Choose two with --groups A,B."
            )
        return known
    if isinstance(groups, str):
        # A group's name may itself hold a comma.
        cuts = [[tidy(groups[:at]), tidy(groups[at + 1 :])] for at, mark in enumerate(groups) if mark == ","]
        names = next((cut for cut in cuts if set(cut) <= set(known)), list(map(tidy, groups.split(","))))
    else:
        names = [tidy(str(name)) for name in groups]
    if len(names) != 2 or names[0] == names[1]:
        raise UsageError(f"--groups is {quote(','.join(names))}; name two different groups, as A,B.")
    for name in names:
        if name not in known:
            hint = suggestion(name, known, "groups")
            if len(dataset.stores) > 1 and any(group.endswith(f":{name}") for group in known):
                hint = f"With several count columns, the groups are {listing(known)}. Name those, or give one --count."
            raise InputError(f"{dataset.source}: no cell is in group {quote(name)}. {hint}")
    return names


def _one_group(dataset: Dataset, column: int, level: int, name: str) -> Dataset:
    kept = np.flatnonzero(dataset.cell_groups == level)
    store = dataset.stores[column].select(np.arange(len(dataset.genes)), kept)
    return replace(dataset, groups=[name], cells=dataset.cells.iloc[kept], stores=[store], cell_groups=kept * 0)
