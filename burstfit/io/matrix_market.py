"""Matrix Market files, with the lists that name their genes and cells. `matrix_files` finds which belong together."""

import io
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.io import mminfo, mmread

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.count_table import CountTable
from burstfit.io.delimited import as_utf8
from burstfit.io.files import opening, plain_name, read_bytes
from burstfit.io.layers import MAIN_LAYER, read_layer
from burstfit.io.limits import require_shape
from burstfit.io.matrices import Matrix, matrix_table
from burstfit.io.matrix_files import files_of
from burstfit.io.names import sample
from burstfit.messages import note, option

_KIND = "Matrix Market"
_FEATURE_COLUMNS = ("gene_id", "symbol", "feature_types")
"""Of `features.tsv`, which has no header. Older versions and other programs write only the first one or two."""
_SYMBOL_COLUMNS = ("symbol", "gene_name")
_BARCODE = re.compile(r"[ACGT]{8}")
_FIRST_ENTRY = re.compile(rb"(?:%[^\n]*\n|\s*\n)*[^\n]*\n([^\n]*)")
"""The line after the comments and the shape."""
_SPLICING_STATES = {"spliced": "", "unspliced": "-U", "ambiguous": "-A"}
"""alevin-fry lists all genes three times, with these endings."""


def read_matrix_market(matrices: dict[str, Path], source: str, layer: str | None, genes_in: str | None) -> CountTable:
    """One of a sample's matrices, which are given by the names of their layers."""
    if len(matrices) > 1:
        return read_layer(
            source, _KIND, {name: partial(_load, path, genes_in) for name, path in matrices.items()}, layer
        )
    ((name, path),) = matrices.items()
    matrix = _load(path, genes_in)
    if _has_splicing_states(matrix):
        return _read_splicing_states(matrix, source, layer)
    if layer is None:
        return matrix_table(source, _KIND, matrix)
    return read_layer(source, _KIND, {name: lambda: matrix}, layer)


def _load(path: Path, genes_in: str | None) -> Matrix:
    """The matrix as genes by cells, whichever way round it is written, with its names."""
    files = files_of(path)
    values = _read_values(path)
    genes = _read_list(files.genes)
    cells = _read_list(files.cells)
    cells_in_rows = files.cells_in_rows
    if files.is_by_position and _holds_barcodes(genes) and not _holds_barcodes(cells):
        genes, cells = cells, genes
        cells_in_rows = not cells_in_rows

    def misfit(gene_count: int, cell_count: int) -> float:
        """How many lines of the lists are left over, as headers are; infinite if they do not fit."""
        left_over = (len(genes) - gene_count, len(cells) - cell_count)
        return sum(left_over) if set(left_over) <= {0, 1} else np.inf

    as_written = misfit(*values.shape)
    turned = misfit(*values.shape[::-1])
    if genes_in is not None:
        cells_in_rows = genes_in == "columns"
    elif turned != as_written:
        cells_in_rows = turned < as_written
    elif cells_in_rows is None and turned < np.inf:
        raise InputError(
            f"{path} has as many genes as cells, so its shape does not show which are its rows. "
            f"Give {option('genes_in', 'rows')} or {option('genes_in', 'columns')}."
        )
    if cells_in_rows:
        values = values.T
    var = _gene_table(genes, values.shape[0])
    if files.symbols is not None:
        symbols = _read_list(files.symbols)[0]
        var = var.reset_index().set_index(symbols.to_numpy()) if len(symbols) == len(var) else var
    return Matrix(values, var, _cell_table(cells, values.shape[1]))


def _read_list(path: Path) -> pd.DataFrame:
    """A list of genes or cells, as columns of text numbered from 0. Any header is still its first row."""
    text = as_utf8(read_bytes(path), str(path))
    lines = text.split(b"\n", 2)[:2]
    separator = "\t"
    if b"\t" not in lines[-1] and plain_name(path).lower().endswith(".csv"):
        separator = ","
    elif b"\t" not in lines[-1] and b'" "' in lines[-1]:  # as R's `write.table` has it
        separator = " "
    if lines[0].count(separator.encode()) == lines[-1].count(separator.encode()) - 1:
        text = separator.encode() + text  # R gives the row names no heading.
    with opening(str(path)):
        return pd.read_csv(io.BytesIO(text), sep=separator, header=None, dtype=str, na_filter=False)


def _holds_barcodes(names: pd.DataFrame) -> bool:
    """Whether most of a list's names have a run of bases in them."""
    return bool(np.mean([bool(_BARCODE.search(name)) for name in sample(names[0].tolist())]) > 1 / 2)


def _under_header(names: pd.DataFrame, length: int) -> pd.DataFrame | None:
    """The list with its first row as the header, if it has one row more than the matrix needs, and that is no name."""
    header = names.iloc[0].tolist()
    tests = (vocabulary.names_genes, vocabulary.names_cells, vocabulary.names_index)
    is_header = any(test(name) for name in header for test in tests) or header[0] in ("x", "V1", "0", "bc_wells")
    if len(names) != length + 1 or not is_header:
        return None
    headed = names.iloc[1:].set_axis(header, axis="columns")
    is_numbered = len(header) > 1 and not header[0] and headed.iloc[:, 0].str.isdigit().all()  # by R or pandas
    return headed.iloc[:, 1:] if is_numbered else headed


def _gene_table(genes: pd.DataFrame, length: int) -> pd.DataFrame:
    """The list of genes as `var`, indexed by symbol if it has symbols."""
    var = _under_header(genes, length)
    if var is None:
        var = genes.iloc[:, : len(_FEATURE_COLUMNS)].rename(columns=dict(enumerate(_FEATURE_COLUMNS)))
    return var.set_index(next((name for name in _SYMBOL_COLUMNS if name in var), var.columns[0]))


def _cell_table(cells: pd.DataFrame, length: int) -> pd.DataFrame:
    """The list of cells as `obs`. Under a header, its further columns describe the cells."""
    obs = _under_header(cells, length)
    return pd.DataFrame(index=cells[0]) if obs is None else obs.set_index(obs.columns[0])


def _read_values(path: Path) -> scipy.sparse.csr_array:
    """A file's values as they are written. An entry that is listed twice is refused, not added up."""
    data = read_bytes(path)
    first_entry = _FIRST_ENTRY.match(data)
    if first_entry and len(first_entry[1].split()) > 3:  # The parser would take the first value in silence.
        raise InputError(f"{path} has several values in each entry. Save each as a matrix of its own.")
    with opening(str(path), OverflowError):
        rows, columns, stored, *_ = mminfo(io.BytesIO(data))
        # Which are the genes is not known yet, and the limit on cells is the wider.
        require_shape(str(path), genes=min(rows, columns), cells=max(rows, columns), stored=stored)
        # Under the banner `integer`, the parser would cut normalised values down to whole numbers.
        listed = mmread(io.BytesIO(data.replace(b" integer ", b" real ", 1)), spmatrix=False)
    matrix = scipy.sparse.csr_array(listed)
    if scipy.sparse.issparse(listed) and matrix.nnz < listed.nnz:
        pairs = pd.DataFrame(np.transpose(listed.coords))
        row, column = pairs[pairs.duplicated()].iloc[0] + 1
        raise InputError(f"{path} lists row {row}, column {column} twice. Keep one entry for each gene and cell.")
    return matrix


def _has_splicing_states(matrix: Matrix) -> bool:
    """Whether the matrix lists its genes once for each of `_SPLICING_STATES`."""
    names = matrix.var.index.tolist()
    if len(names) != matrix.values.shape[0] or not names[-1].endswith(_SPLICING_STATES["ambiguous"]):
        return False
    genes = names[: len(names) // len(_SPLICING_STATES)]
    return names == [gene + ending for ending in _SPLICING_STATES.values() for gene in genes]


def _read_splicing_states(matrix: Matrix, source: str, layer: str | None) -> CountTable:
    """A layer of a matrix that `_has_splicing_states`. As alevin-fry advises, `X` is spliced plus ambiguous."""
    genes = len(matrix.var) // len(_SPLICING_STATES)
    by_gene = matrix.values.tocsr()
    states = {name: by_gene[start * genes : (start + 1) * genes] for start, name in enumerate(_SPLICING_STATES)}
    states[MAIN_LAYER] = states["spliced"] + states["ambiguous"]
    if layer is None:
        note(f"{source}: each count is the sum of the layers 'spliced' and 'ambiguous'.")
    layers = {name: partial(Matrix, values, matrix.var.iloc[:genes], matrix.obs) for name, values in states.items()}
    return read_layer(source, _KIND, layers, layer)
