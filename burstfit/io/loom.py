"""Loom, which velocyto writes: an HDF5 file of dense matrices of genes by cells, with attributes of both."""

import html
from functools import partial

import h5py
import pandas as pd
import scipy.sparse

from burstfit.data.stores import PIECE
from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.count_table import CountTable
from burstfit.io.layers import MAIN_LAYER, read_layer
from burstfit.io.limits import require_shape, require_within_limit
from burstfit.io.matrices import Matrix
from burstfit.quoting import listing

_GENE_NAMES = ("Gene", "var_names", "gene_name", "gene_names")
_CELL_NAMES = ("CellID", "obs_names", "cell_names")
"""The attributes that loompy, Scanpy and the Human Cell Atlas keep the names in."""


def read_loom(file: h5py.File, source: str, layer: str | None) -> CountTable:
    """One layer of an open loom file. Its `matrix` is the main one."""
    genes, cells = file["matrix"].shape
    require_shape(source, genes=genes, cells=cells, stored=0)
    var = _attributes(file["row_attrs"], genes).rename(columns={"Accession": "gene_id"})
    obs = _attributes(file["col_attrs"], cells)
    gene_columns = [name for name in _GENE_NAMES if name in var] or list(filter(vocabulary.names_genes, var))
    cell_columns = [name for name in _CELL_NAMES if name in obs] or list(filter(vocabulary.names_cells, obs))
    if not gene_columns:
        raise InputError(f"{source} has no gene names among {listing(var)}. Give it the row attribute 'Gene'.")
    var = var.set_index(gene_columns[0])
    if cell_columns:
        obs = obs.set_index(cell_columns[0])

    def load(dense: h5py.Dataset) -> Matrix:
        """One layer, with the names."""
        return Matrix(_as_sparse(dense, source), var, obs)

    stored = {MAIN_LAYER: file["matrix"], **file.get("layers", {})}
    return read_layer(source, "loom", {name: partial(load, dense) for name, dense in stored.items()}, layer)


def _attributes(group: h5py.Group, length: int) -> pd.DataFrame:
    """The attributes that have one number or text for each gene, or for each cell. Embeddings have several."""
    columns = {}
    for name, stored in group.items():
        if getattr(stored, "shape", None) != (length,):
            continue
        text_type = h5py.check_string_dtype(stored.dtype)
        if text_type is not None:
            texts = stored.asstr("utf-8")[:]
            # Loom 2 has texts of fixed length in ASCII, with any other letter written as `&#181;`.
            columns[name] = texts if text_type.length is None else list(map(html.unescape, texts))
        elif stored.dtype.kind in "biuf":
            columns[name] = stored[:]
    return pd.DataFrame(columns, index=range(length))


def _as_sparse(dense: h5py.Dataset, source: str) -> scipy.sparse.csr_array:
    """The matrix without its zeros. It is read some genes at a time, in whole chunks of the file."""
    genes, cells = dense.shape
    chunk_height = dense.chunks[0] if dense.chunks else 1
    step = chunk_height * max(1, PIECE // (chunk_height * cells))
    pieces = []
    for start in range(0, genes, step):
        values = dense[start : start + step]
        pieces.append(scipy.sparse.csr_array(values.astype("float32") if values.dtype == "float16" else values))
        require_within_limit(source, sum(piece.nnz for piece in pieces), "stored counts")
    return scipy.sparse.vstack(pieces, format="csr")
