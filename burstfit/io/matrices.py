"""What h5ad and 10x have in common: a matrix of numbers, with a table about its genes and one about its cells."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from burstfit.data.stores import Dense, Sparse, Store, to_counts
from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.limits import require_shape
from burstfit.io.names import tidy
from burstfit.io.sheet import frame_sheet
from burstfit.io.vocabulary import names_genes
from burstfit.messages import counted, note
from burstfit.quoting import listing, quote


def matrix_table(
    source: str, layout: str, matrix: Any, var: pd.DataFrame, obs: pd.DataFrame, part: str = ""
) -> CountTable:
    """`matrix` is genes by cells, which the indices of `var` and `obs` name. `part` says where in the file it is."""
    if matrix.shape != (len(var), len(obs)):
        raise InputError(
            f"{source} has a matrix of {matrix.shape[0]:,} by {matrix.shape[1]:,}, but names "
            f"{counted(len(var), 'gene')} and {counted(len(obs), 'cell')}. Check that its parts belong together."
        )
    require_shape(source, len(var), len(obs), matrix.size)
    if scipy.sparse.issparse(matrix):
        matrix = _compressed(matrix)
    matrix, var = _only_genes(matrix, var)
    genes, cells = ([tidy(str(name)) for name in frame.index] for frame in (var, obs))
    about_genes, about_cells = (frame_sheet(frame.reset_index(drop=True), source) for frame in (var, obs))
    second = [column.labels.tolist() for column in about_genes if names_genes(column.name)]
    store = _store(matrix, genes, cells, f"{source}, {part}" if part else source)
    return CountTable(source, layout, {"": store}, [genes, *second], cells, about_cells, about_genes)


def _compressed(matrix: Any) -> Any:
    """By rows or by columns, with each pair stored once. The caller's matrix is left as it is."""
    if matrix.format not in ("csr", "csc"):
        return matrix.tocsr()
    matrix.check_format()  # SciPy's loops trust the indices, which a damaged file may have out of range.
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _only_genes(matrix: Any, var: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """Without the antibodies, guides and peaks that Cell Ranger lists among the genes."""
    kinds = var.get("feature_types")
    if kinds is None or not 0 < (is_gene := (kinds == "Gene Expression").to_numpy()).sum() < len(var):
        return matrix, var
    others = kinds[~is_gene].astype(str)
    note(f"Left out {counted(len(others), 'feature')} of the type {listing(map(str, others.unique()))}.")
    return matrix[np.flatnonzero(is_gene)], var[is_gene]


def _store(matrix: Any, genes: list[str], cells: list[str], where: str) -> Store:
    is_sparse = scipy.sparse.issparse(matrix)
    values = matrix.data if is_sparse else np.asarray(matrix).ravel(order="F")

    def fault(at: int, problem: str) -> InputError:
        cell, gene = divmod(at, len(genes))
        if is_sparse:
            outer, inner = int(np.searchsorted(matrix.indptr, at, side="right")) - 1, matrix.indices[at]
            gene, cell = (outer, inner) if matrix.format == "csr" else (inner, outer)
        return InputError(f"{where}, gene {quote(genes[gene])}, cell {quote(cells[cell])}: {values[at]!s} {problem}")

    counts = to_counts(values, fault)
    if not is_sparse:
        return Dense(counts.reshape(matrix.shape, order="F"))
    kind = scipy.sparse.csr_array if matrix.format == "csr" else scipy.sparse.csc_array
    return Sparse(kind((counts, matrix.indices, matrix.indptr), shape=matrix.shape))
