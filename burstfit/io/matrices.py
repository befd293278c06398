"""What h5ad and 10x have in common: a matrix of numbers, with a table about its genes and one about its cells.

The two tables are called `var` and `obs`, as in AnnData.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from burstfit.arrays import Mask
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
    """Check that a matrix holds counts, and join it with its names.

    Args:
        source: What messages call the file.
        layout: What they call its format, such as `a 10x folder`.
        matrix: Shape (genes, cells), dense or in any of SciPy's sparse forms.
        var: A row for each gene, indexed by its name.
        obs: A row for each cell, indexed by its name.
        part: Where the matrix is in a file that has several, such as `layer 'counts'`.
    """
    if matrix.shape != (len(var), len(obs)):
        raise InputError(
            f"{source} has a matrix of {matrix.shape[0]:,} by {matrix.shape[1]:,}, but names "
            f"{counted(len(var), 'gene')} and {counted(len(obs), 'cell')}. Check that its parts belong together."
        )
    require_shape(source, genes=len(var), cells=len(obs), stored=matrix.size)
    if scipy.sparse.issparse(matrix):
        matrix = _compressed(matrix)
    is_gene = _gene_features(var)
    if not is_gene.all():
        matrix = matrix[np.flatnonzero(is_gene)]
        var = var[is_gene]

    genes = [tidy(str(name)) for name in var.index]
    cells = [tidy(str(name)) for name in obs.index]
    gene_columns = frame_sheet(var.reset_index(drop=True), source)
    cell_columns = frame_sheet(obs.reset_index(drop=True), source)
    other_names = [column.labels.tolist() for column in gene_columns if names_genes(column.name)]
    return CountTable(
        source=source,
        layout=layout,
        counts={"": _store(matrix, genes, cells, f"{source}, {part}" if part else source)},
        gene_names=[genes, *other_names],
        cell_names=cells,
        cell_columns=cell_columns,
        gene_columns=gene_columns,
    )


def _compressed(matrix: Any) -> Any:
    """A sparse matrix as CSR or CSC, with each pair stored once. The caller's matrix is left as it is."""
    if matrix.format not in ("csr", "csc"):
        return matrix.tocsr()
    matrix.check_format()  # SciPy's loops trust the indices, which a damaged file may have out of range.
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _gene_features(var: pd.DataFrame) -> Mask:
    """Per feature: false for the antibodies, guides and peaks that Cell Ranger lists among the genes.

    Where no feature is marked as a gene, all are kept.
    """
    every_feature = np.ones(len(var), dtype=bool)
    if "feature_types" not in var:
        return every_feature
    is_gene = (var["feature_types"] == "Gene Expression").to_numpy()
    if not 0 < is_gene.sum() < len(var):
        return every_feature
    others = var["feature_types"][~is_gene].astype(str)
    note(f"Left out {counted(len(others), 'feature')} of the type {listing(map(str, others.unique()))}.")
    return is_gene


def _store(matrix: Any, genes: list[str], cells: list[str], where: str) -> Store:
    """The matrix as counts. A value that is no count is refused, by `where` the matrix is and by gene and cell."""
    is_sparse = scipy.sparse.issparse(matrix)
    values = matrix.data if is_sparse else np.asarray(matrix).ravel(order="F")

    def fault(position: int, problem: str) -> InputError:
        """The error for the value at this position among `values`."""
        if is_sparse:
            outer = int(np.searchsorted(matrix.indptr, position, side="right")) - 1
            inner = matrix.indices[position]
            gene, cell = (outer, inner) if matrix.format == "csr" else (inner, outer)
        else:
            cell, gene = divmod(position, len(genes))
        place = f"{where}, gene {quote(genes[gene])}, cell {quote(cells[cell])}"
        return InputError(f"{place}: {values[position]!s} {problem}")

    counts = to_counts(values, fault)
    if not is_sparse:
        return Dense(counts.reshape(matrix.shape, order="F"))
    sparse_array = scipy.sparse.csr_array if matrix.format == "csr" else scipy.sparse.csc_array
    return Sparse(sparse_array((counts, matrix.indices, matrix.indptr), shape=matrix.shape))
