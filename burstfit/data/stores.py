"""Counts as a matrix of genes by cells, dense or sparse, and the check that numbers are counts.

`Dense` and `Sparse` have the same methods, so that nothing above them needs to know which it holds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import MAX_FITTED_COUNT
from burstfit.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

type Counts = NDArray[np.int32]

MISSING = -1
"""Stands for a count that was left empty."""
MAX_COUNT = 100_000_000
"""The largest count that is read. No cell has so many molecules, and it fits in 32 bits."""
PIECE = 1 << 21
"""Values handled at a time, so that temporaries stay small beside a large matrix."""


def to_counts(values: np.ndarray, fault: Callable[[int, str], InputError]) -> Counts:
    """A vector of numbers as counts, with `MISSING` for NaN.

    The first value that is not a whole number from 0 to `MAX_COUNT` is refused. The caller knows where the values came
    from, so it supplies `fault(position, problem)`, which makes the error.
    """
    counts = np.empty(len(values), dtype=np.int32)
    for start in range(0, len(values), PIECE):
        piece = values[start : start + PIECE].astype(np.float64, copy=False)
        is_missing = np.isnan(piece)
        is_count = (piece >= 0) & (piece <= MAX_COUNT) & (np.floor(piece) == piece)
        valid = is_count | is_missing
        if not valid.all():
            first = int(valid.argmin())
            raise fault(start + first, _why_not_a_count(float(piece[first])))
        counts[start : start + PIECE] = np.where(is_missing, MISSING, piece)
    return counts


def _why_not_a_count(value: float) -> str:
    """The rest of a message that has just shown the value: what is wrong with it, and the remedy."""
    if value < 0:
        return "is negative, so it is not a count. Give raw counts, not scaled values, and leave unknown ones empty."
    if value > MAX_COUNT:
        return f"is above the limit of {MAX_COUNT:,} for a count. Check that it is a count of molecules."
    problem = (
        "is not a whole number. Give raw counts: normalised or logged values cannot be fitted, and are not rounded."
    )
    has_three_decimals = round(value, 3) == value and round(value, 2) != value
    if has_three_decimals and 1 < value < 1000:  # 1.234 is how much of Europe writes 1234.
        problem += " If the mark parts thousands, save the table without it."
    return problem


class Entries(NamedTuple):
    """Part of a matrix as three vectors: entry `i` says that gene `genes[i]` has `values[i]` in cell `cells[i]`."""

    genes: Ints
    cells: Ints
    values: Counts
    """May be `MISSING`."""


class Tally(NamedTuple):
    """How full a matrix is."""

    entries: int
    """The (gene, cell) pairs that have an entry, even if it is `MISSING`."""
    counts: int
    """The entries that hold a count."""


@dataclass(frozen=True)
class Dense:
    """A matrix with an entry for every gene in every cell."""

    values: Counts
    """Shape (genes, cells)."""

    def select(self, genes: Ints, cells: Ints) -> "Dense":
        """The genes and cells at these positions. Nothing is copied if they are all of them, in order."""
        values = self.values
        if not _is_all(genes, values.shape[0]):
            values = values[genes]
        if not _is_all(cells, values.shape[1]):
            values = values[:, cells]
        return Dense(values)

    def row(self, gene: int) -> tuple[Ints | None, Ints]:
        """The cells that have an entry for the gene at this position, or None for all; and those entries."""
        return None, self.values[gene].astype(np.int64)

    def rows(self, genes: Ints) -> Counts:
        """The counts of the genes at these positions, (genes, cells)."""
        return self.values[genes]

    def too_large(self) -> Mask:
        """Per gene: whether it has a count above `MAX_FITTED_COUNT`."""
        return self.values.max(axis=1) > MAX_FITTED_COUNT

    def totals(self, genes: Mask) -> Floats:
        """Per cell: the sum of its counts over the marked genes."""
        values = self.values if genes.all() else self.values[genes]
        sums = values.sum(axis=0, dtype=np.int64)
        missing = (values == MISSING).sum(axis=0)
        return (sums - MISSING * missing).astype(np.float64)

    def gene_totals(self) -> Floats:
        """Per gene: the sum of its counts."""
        return self.values.sum(axis=1, dtype=np.float64, where=self.values != MISSING)

    @property
    def entry_count(self) -> int:
        """The (gene, cell) pairs that have an entry, even if it is `MISSING`."""
        return self.values.size

    def tally(self) -> Tally:
        """The number of entries, and of those that hold a count."""
        return Tally(entries=self.entry_count, counts=int(np.count_nonzero(self.values != MISSING)))

    def arrays(self) -> list[np.ndarray]:
        """The content for a checksum: in 16 bits where it fits, since that halves the bytes to digest."""
        by_cell = self.values.T
        if by_cell.max() <= np.iinfo(np.int16).max:
            return [by_cell.astype(np.int16)]
        return [by_cell]


@dataclass(frozen=True)
class Sparse:
    """A matrix that stores only some (gene, cell) pairs: the counts above zero, or the pairs that were measured."""

    matrix: "csr_array | csc_array"
    """Shape (genes, cells). `select` makes it CSR with sorted indices, which `row` and `arrays` rely on."""
    fill: int | None = 0
    """The value of a pair that is not stored; `None` if such a pair has no entry at all."""

    def select(self, genes: Ints, cells: Ints) -> "Sparse":
        """The genes and cells at these positions, stored gene by gene."""
        matrix = self.matrix
        if not _is_all(genes, matrix.shape[0]):
            matrix = matrix[genes]
        matrix = matrix.tocsr()
        if not _is_all(cells, matrix.shape[1]):
            matrix = matrix[:, cells]
        matrix.sort_indices()
        return replace(self, matrix=matrix)

    def row(self, gene: int) -> tuple[Ints | None, Ints]:
        """The cells that have an entry for the gene at this position, or None for all; and those entries."""
        stored = slice(self.matrix.indptr[gene], self.matrix.indptr[gene + 1])
        cells = self.matrix.indices[stored].astype(np.int64)
        if self.fill is None:
            return cells, self.matrix.data[stored].astype(np.int64)
        values = np.full(self.matrix.shape[1], self.fill, np.int64)
        values[cells] = self.matrix.data[stored]
        return None, values

    def rows(self, genes: Ints) -> Counts:
        """The counts of the genes at these positions, (genes, cells), with `MISSING` where a pair has no entry."""
        part = self.matrix[genes]
        values = np.full(part.shape, MISSING if self.fill is None else self.fill, dtype=np.int32)
        values[np.repeat(np.arange(len(genes)), np.diff(part.indptr)), part.indices] = part.data
        return values

    def too_large(self) -> Mask:
        """Per gene: whether it has a count above `MAX_FITTED_COUNT`."""
        found = np.zeros(self.matrix.shape[0], dtype=bool)
        if self.matrix.data.max(initial=0) > MAX_FITTED_COUNT:
            for piece in self._pieces():
                found[piece.genes[piece.values > MAX_FITTED_COUNT]] = True
        return found

    def totals(self, genes: Mask) -> Floats:
        """Per cell: the sum of its counts over the marked genes."""
        totals = np.zeros(self.matrix.shape[1])
        for piece in self._pieces():
            counts = piece.values.clip(min=0) * genes[piece.genes]
            totals += np.bincount(piece.cells, weights=counts, minlength=len(totals))
        return totals

    def gene_totals(self) -> Floats:
        """Per gene: the sum of its counts."""
        totals = np.zeros(self.matrix.shape[0])
        for piece in self._pieces():
            totals += np.bincount(piece.genes, weights=piece.values.clip(min=0), minlength=len(totals))
        return totals

    @property
    def entry_count(self) -> int:
        """The (gene, cell) pairs that have an entry, even if it is `MISSING`."""
        genes, cells = self.matrix.shape
        return self.matrix.nnz if self.fill is None else genes * cells

    def tally(self) -> Tally:
        """The number of entries, and of those that hold a count."""
        missing = int(np.count_nonzero(self.matrix.data == MISSING))
        return Tally(entries=self.entry_count, counts=self.entry_count - missing)

    def arrays(self) -> list[np.ndarray]:
        """The content for a checksum, in the same types whichever SciPy chose for the indices."""
        return [
            self.matrix.indptr.astype(np.int64),
            self.matrix.indices.astype(np.int32, copy=False),
            self.matrix.data,
            np.array([self.fill is None]),
        ]

    def _pieces(self) -> Iterator[Entries]:
        """The stored entries, `PIECE` at a time, whether the matrix is kept by gene (CSR) or by cell (CSC)."""
        matrix = self.matrix
        for start in range(0, matrix.nnz, PIECE):
            stop = min(start + PIECE, matrix.nnz)
            lengths = np.diff(matrix.indptr.clip(start, stop))
            outer = np.repeat(np.arange(len(lengths)), lengths)
            inner = matrix.indices[start:stop]
            values = matrix.data[start:stop]
            if matrix.format == "csr":
                yield Entries(genes=outer, cells=inner, values=values)
            else:
                yield Entries(genes=inner, cells=outer, values=values)


type Store = Dense | Sparse


def store_entries(entries: Entries, shape: tuple[int, int], fill: int | None) -> Store:
    """A matrix of `shape` (genes, cells) from entries for distinct pairs: dense if every pair has one.

    `fill` is the value of the other pairs, or `None` if they are to have no entry.
    """
    if len(entries.values) == shape[0] * shape[1]:
        dense = np.empty(shape, dtype=np.int32, order="F")
        dense[entries.genes, entries.cells] = entries.values
        return Dense(dense)

    from scipy.sparse import csr_array  # Slow to import, and most tables do without it.

    return Sparse(csr_array((entries.values, (entries.genes, entries.cells)), shape=shape), fill)


def side_by_side(stores: Sequence[Store]) -> Store:
    """One matrix of the cells of several that have the same genes. It is sparse if any is and their fills allow it."""
    fills = {store.fill if isinstance(store, Sparse) else 0 for store in stores}
    if len(fills) > 1 or all(isinstance(store, Dense) for store in stores):
        first = stores[0].values if isinstance(stores[0], Dense) else stores[0].matrix
        return Dense(np.hstack([store.rows(np.arange(first.shape[0])) for store in stores]))

    from scipy.sparse import csr_array, hstack

    matrices = [store.matrix if isinstance(store, Sparse) else csr_array(store.values) for store in stores]
    return Sparse(csr_array(hstack(matrices, format="csr")), fills.pop())


def _is_all(positions: Ints, length: int) -> bool:
    """Whether the positions are 0, 1, ..., `length - 1`, so that selecting them would change nothing."""
    return len(positions) == length and bool((positions == np.arange(length)).all())
