"""What AnnData, 10x, loom and Matrix Market have in common: a matrix, a table about its genes and one about its cells.

The two tables are called `var` and `obs`, as in AnnData.
"""

import re
from typing import Any, NamedTuple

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

_NO_GENES = re.compile(
    r"antibody capture|antigen capture|crispr guide capture|multiplexing capture|protein( expression)?|peaks|adt|hto"
    r"|negative control \w+|genomic control|\w+ codeword",
    re.IGNORECASE,
)
"""The types of feature that pipelines list among the genes."""
_TYPE_COLUMNS = ("feature_types", "feature_type")


class Matrix(NamedTuple):
    """Numbers that may be counts, with their names."""

    values: Any
    """Shape (genes, cells), dense or in any of SciPy's sparse forms."""
    var: pd.DataFrame
    """A row for each gene, indexed by its name."""
    obs: pd.DataFrame
    """A row for each cell, indexed by its name."""


class NotCountsError(InputError):
    """A matrix holds a value that is no count. Another layer of its file may do."""


def matrix_table(source: str, layout: str, named: Matrix, part: str = "") -> CountTable:
    """Check that a matrix holds counts, and join it with its names.

    Args:
        source: What messages call the file.
        layout: What they call its format, such as `a 10x matrix`.
        named: The matrix and its names.
        part: Where the matrix is in a file that has several, such as `layer 'counts'`.
    """
    matrix, var, obs = named
    if matrix.shape != (len(var), len(obs)):
        raise InputError(
            f"{source} has a matrix of {matrix.shape[0]:,} by {matrix.shape[1]:,}, but names "
            f"{counted(len(var), 'gene')} and {counted(len(obs), 'cell')}. Check that its parts belong together."
        )
    require_shape(source, genes=len(var), cells=len(obs), stored=matrix.size)
    if scipy.sparse.issparse(matrix):
        matrix = _compressed(matrix)
    is_gene = _gene_features(var, source)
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


def _gene_features(var: pd.DataFrame, source: str) -> Mask:
    """Per feature: false for the antibodies, guides, peaks and control probes that are listed among the genes."""
    column = next((name for name in _TYPE_COLUMNS if name in var), None)
    if column is None:
        return np.ones(len(var), dtype=bool)
    types = var[column].astype(str).fillna("")
    is_gene = (types == "Gene Expression").to_numpy()
    if not is_gene.any():  # Other programs have other words for genes, such as `protein_coding`.
        is_gene = ~types.isin(list(filter(_NO_GENES.fullmatch, types.unique()))).to_numpy()
    others = types[~is_gene]
    if not is_gene.any():
        raise InputError(
            f"{source} holds only features of the type {listing(others.unique())}, which are not counts of mRNA. "
            "Give the sample's matrix of gene expression."
        )
    if len(others):
        note(f"Left out {counted(len(others), 'feature')} of the type {listing(others.unique())}.")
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
        return NotCountsError(f"{place}: {values[position]!s} {problem}")

    counts = to_counts(values, fault)
    if not is_sparse:
        return Dense(counts.reshape(matrix.shape, order="F"))
    sparse_array = scipy.sparse.csr_array if matrix.format == "csr" else scipy.sparse.csc_array
    return Sparse(sparse_array((counts, matrix.indices, matrix.indptr), shape=matrix.shape))
