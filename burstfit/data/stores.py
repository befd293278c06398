"""Counts as a matrix of genes by cells, dense or sparse, and the check that numbers are counts."""

from collections.abc import Callable, Iterator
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
MAX_COUNT = 100_000_000
PIECE = 1 << 21
"""Values handled at a time, so that temporaries stay small beside a large matrix."""


def to_counts(values: np.ndarray, fault: Callable[[int, str], InputError]) -> Counts:
    """A vector as counts, with `MISSING` for NaN. `fault(position, problem)` makes the error for any other value."""
    counts = np.empty(len(values), dtype=np.int32)
    for start in range(0, len(values), PIECE):
        piece = values[start : start + PIECE].astype(np.float64, copy=False)
        missing = np.isnan(piece)
        valid = (piece >= 0) & (piece <= MAX_COUNT) & (np.floor(piece) == piece) | missing
        if not valid.all():
            first = int(valid.argmin())
            raise fault(start + first, _problem(float(piece[first])))
        counts[start : start + PIECE] = np.where(missing, MISSING, piece)
    return counts


def _problem(value: float) -> str:
    if value < 0:
        return "is negative, so it is not a count. Give raw counts, not scaled values, and leave unknown ones empty."
    if value > MAX_COUNT:
        return f"is above the limit of {MAX_COUNT:,} for a count. Check that it is a count of molecules."
    problem = (
        "is not a whole number. Give raw counts: normalised or logged values cannot be fitted, and are not rounded."
    )
    could_be_thousands = 1 < value < 1000 and round(value, 3) == value != round(value, 2)
    return problem + " If the mark parts thousands, save the table without it." * could_be_thousands


class Entries(NamedTuple):
    """Values of some genes, gene by gene and in the order of the cells, `MISSING` ones among them."""

    genes: Ints
    cells: Ints
    values: Counts


def _all_entries(values: Counts) -> Entries:
    genes, cells = values.shape
    return Entries(np.repeat(np.arange(genes), cells), np.tile(np.arange(cells), genes), values.ravel())


@dataclass(frozen=True)
class Dense:
    values: Counts

    def select(self, genes: Ints, cells: Ints) -> "Dense":
        values = self.values if _is_all(genes, self.values.shape[0]) else self.values[genes]
        return Dense(values if _is_all(cells, values.shape[1]) else values[:, cells])

    def entries(self, genes: Ints) -> Entries:
        return _all_entries(self.values[genes])

    def too_large(self) -> Mask:
        return self.values.max(axis=1) > MAX_FITTED_COUNT

    def totals(self, genes: Mask) -> Floats:
        values = self.values if genes.all() else self.values[genes]
        return (values.sum(axis=0, dtype=np.int64) + (values == MISSING).sum(axis=0)).astype(np.float64)

    def tally(self) -> tuple[int, int]:
        """The number of entries, and of those that hold a count."""
        return self.values.size, int(np.count_nonzero(self.values != MISSING))

    def arrays(self) -> list[np.ndarray]:
        """The content, compactly and in one form."""
        return [self.values.T.astype(np.int16) if self.values.max() < 2**15 else self.values.T]


@dataclass(frozen=True)
class Sparse:
    matrix: "csr_array | csc_array"
    """By gene, with sorted indices, once `select` has been through it."""
    fill: int | None = 0
    """The value of a pair that is not stored; `None` if it has no entry at all."""

    def select(self, genes: Ints, cells: Ints) -> "Sparse":
        matrix = (self.matrix if _is_all(genes, self.matrix.shape[0]) else self.matrix[genes]).tocsr()
        matrix = matrix if _is_all(cells, matrix.shape[1]) else matrix[:, cells]
        matrix.sort_indices()
        return replace(self, matrix=matrix)

    def entries(self, genes: Ints) -> Entries:
        part = self.matrix[genes]
        rows = np.repeat(np.arange(len(genes)), np.diff(part.indptr))
        if self.fill is None:
            return Entries(rows, part.indices.astype(np.int64), part.data)
        values = np.full(part.shape, self.fill, dtype=np.int32)
        values[rows, part.indices] = part.data
        return _all_entries(values)

    def _pieces(self) -> Iterator[Entries]:
        matrix = self.matrix
        for start in range(0, matrix.nnz, PIECE):
            stop = min(start + PIECE, matrix.nnz)
            lengths = np.diff(matrix.indptr.clip(start, stop))
            outer, inner = np.repeat(np.arange(len(lengths)), lengths), matrix.indices[start:stop]
            genes, cells = (outer, inner) if matrix.format == "csr" else (inner, outer)
            yield Entries(genes, cells, matrix.data[start:stop])

    def too_large(self) -> Mask:
        found = np.zeros(self.matrix.shape[0], dtype=bool)
        if self.matrix.data.max(initial=0) > MAX_FITTED_COUNT:
            for piece in self._pieces():
                found[piece.genes[piece.values > MAX_FITTED_COUNT]] = True
        return found

    def totals(self, genes: Mask) -> Floats:
        totals = np.zeros(self.matrix.shape[1])
        for piece in self._pieces():
            totals += np.bincount(piece.cells, piece.values.clip(0) * genes[piece.genes], len(totals))
        return totals

    def tally(self) -> tuple[int, int]:
        entries = self.matrix.nnz if self.fill is None else self.matrix.shape[0] * self.matrix.shape[1]
        return entries, entries - int(np.count_nonzero(self.matrix.data == MISSING))

    def arrays(self) -> list[np.ndarray]:
        indices = self.matrix.indices.astype(np.int32, copy=False)
        return [self.matrix.indptr.astype(np.int64), indices, self.matrix.data, np.array([self.fill is None])]


type Store = Dense | Sparse


def _is_all(positions: Ints, length: int) -> bool:
    return len(positions) == length and bool((positions == np.arange(length)).all())


def store_rows(genes: Ints, cells: Ints, values: Counts, shape: tuple[int, int], fill: int | None) -> Store:
    """One value for each of some distinct (gene, cell) pairs. `fill` is as in `Sparse`."""
    if len(values) == shape[0] * shape[1]:
        dense = np.empty(shape, dtype=np.int32, order="F")
        dense[genes, cells] = values
        return Dense(dense)
    from scipy.sparse import csr_array

    return Sparse(csr_array((values, (genes, cells)), shape=shape), fill)
