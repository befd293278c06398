"""The matrices that 10x Genomics' Cell Ranger writes, as a folder or as one HDF5 file."""

import io
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.sparse
from scipy.io import mminfo, mmread

from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.files import opening, read_bytes
from burstfit.io.limits import require_shape
from burstfit.io.matrices import matrix_table
from burstfit.quoting import listing

_FEATURE_COLUMNS = ("gene_id", "symbol", "feature_types")
"""Of `features.tsv`, which has no header. Older versions and other programs write only the first one or two."""
_FEATURE_PATHS = {"symbol": "features/name", "gene_id": "features/id", "feature_types": "features/feature_type"}
"""Where an HDF5 file of Cell Ranger 3 or later keeps the same columns."""
_FEATURE_PATHS_IN_VERSION_2 = {"symbol": "gene_names", "gene_id": "genes"}


def read_tenx_folder(folder: Path, source: str) -> CountTable:
    """A folder with a Matrix Market file of genes by cells, a list of its features and one of its barcodes."""
    matrix = _read_matrix_market(_find_part(folder, "matrix.mtx"))
    features = _read_names(_find_part(folder, "features.tsv", "genes.tsv"))
    barcodes = _read_names(_find_part(folder, "barcodes.tsv"))

    var = features.iloc[:, : len(_FEATURE_COLUMNS)]
    var = var.rename(columns=dict(enumerate(_FEATURE_COLUMNS)))
    var = var.set_index("symbol" if "symbol" in var else "gene_id")
    obs = pd.DataFrame(index=barcodes[0])
    return matrix_table(source, "a 10x folder", matrix, var, obs)


def read_tenx_file(file: h5py.File, source: str) -> CountTable:
    """An open HDF5 file of Cell Ranger's, which holds the three arrays of a CSC matrix of genes by cells."""
    group = _matrix_group(file, source)
    genes, cells = group["shape"][:].tolist()
    require_shape(source, genes=genes, cells=cells, stored=group["data"].size)

    paths = _FEATURE_PATHS if "features" in group else _FEATURE_PATHS_IN_VERSION_2
    var = pd.DataFrame({name: group[path].asstr("utf-8")[:] for name, path in paths.items() if path in group})
    obs = pd.DataFrame(index=group["barcodes"].asstr("utf-8")[:])
    matrix = scipy.sparse.csc_array((group["data"][:], group["indices"][:], group["indptr"][:]), shape=(genes, cells))
    return matrix_table(source, "a 10x matrix", matrix, var.set_index("symbol"), obs)


def _matrix_group(file: h5py.File, source: str) -> h5py.Group:
    """The one group that holds a matrix. Cell Ranger 3 and later call it `matrix`; version 2 had one per genome."""
    names = [name for name, item in file.items() if isinstance(item, h5py.Group) and {"barcodes", "indptr"} <= {*item}]
    if not names:
        raise InputError(f"{source} is an HDF5 file, but neither h5ad nor a 10x matrix. Save the counts as h5ad.")
    if len(names) > 1:
        raise InputError(f"{source} holds the genomes {listing(names)}. Give the matrix folder of one of them.")
    return file[names[0]]


def _find_part(folder: Path, *endings: str) -> Path:
    """The one file, gzipped or not, whose name has one of the endings. GEO puts the sample's name before them."""
    by_sample = {}
    for path in sorted(folder.iterdir()):
        name = path.name.removesuffix(".gz")
        for ending in endings:
            if name.endswith(ending) and not name.startswith("."):
                by_sample[name.removesuffix(ending)] = path
    paths = list(by_sample.values())
    if not paths:
        raise InputError(f"{folder} is a folder without {' or '.join(endings)}. Give a 10x matrix folder, or a file.")
    if len(paths) > 1:
        found = listing(path.name for path in paths)
        raise InputError(f"{folder} holds several samples: {found}. Give each its own folder.")
    return paths[0]


def _read_names(path: Path) -> pd.DataFrame:
    """A list of features or barcodes, as columns of text numbered from 0."""
    with opening(str(path)):
        return pd.read_csv(io.BytesIO(read_bytes(path)), sep="\t", header=None, dtype=str, na_filter=False)


def _read_matrix_market(path: Path) -> scipy.sparse.csr_array:
    """A Matrix Market file's values as they are written. An entry that is listed twice is refused, not added up."""
    data = read_bytes(path)
    with opening(str(path), OverflowError):
        genes, cells, stored, *_ = mminfo(io.BytesIO(data))
        require_shape(str(path), genes=genes, cells=cells, stored=stored)
        # Under the banner `integer`, the parser would cut normalised values down to whole numbers.
        listed = mmread(io.BytesIO(data.replace(b" integer ", b" real ", 1)), spmatrix=False)
    matrix = scipy.sparse.csr_array(listed)
    if scipy.sparse.issparse(listed) and matrix.nnz < listed.nnz:
        pairs = pd.DataFrame(np.transpose(listed.coords))
        row, column = pairs[pairs.duplicated()].iloc[0] + 1
        raise InputError(f"{path} lists row {row}, column {column} twice. Keep one entry for each gene and cell.")
    return matrix
