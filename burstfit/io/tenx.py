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


def read_tenx_folder(folder: Path, source: str) -> CountTable:
    matrix = _read_matrix(_find_part(folder, "matrix.mtx"))
    features = _read_names(_find_part(folder, "features.tsv", "genes.tsv"))
    barcodes = _read_names(_find_part(folder, "barcodes.tsv"))
    var = features.iloc[:, :3].rename(columns={0: "gene_id", 1: "symbol", 2: "feature_types"})
    var = var.set_index("symbol" if "symbol" in var else "gene_id")
    return matrix_table(source, "a 10x folder", matrix, var, pd.DataFrame(index=barcodes[0]))


def _find_part(folder: Path, *names: str) -> Path:
    """The file that ends with one of the names, since GEO puts the sample's name first."""
    by_sample = {
        path.name.removesuffix(".gz").removesuffix(name): path
        for path in sorted(folder.iterdir())
        for name in names
        if path.name.removesuffix(".gz").endswith(name) and not path.name.startswith(".")
    }
    if not by_sample:
        raise InputError(f"{folder} is a folder without {' or '.join(names)}. Give a 10x matrix folder, or a file.")
    if len(by_sample) > 1:
        found = listing(path.name for path in by_sample.values())
        raise InputError(f"{folder} holds several samples: {found}. Give each its own folder.")
    return next(iter(by_sample.values()))


def _read_names(path: Path) -> pd.DataFrame:
    with opening(str(path)):
        return pd.read_csv(io.BytesIO(read_bytes(path)), sep="\t", header=None, dtype=str, na_filter=False)


def _read_matrix(path: Path) -> scipy.sparse.csr_array:
    data = read_bytes(path)
    with opening(str(path), OverflowError):
        require_shape(str(path), *mminfo(io.BytesIO(data))[:3])
        # Under the banner `integer`, the parser would cut normalised values down to whole numbers.
        listed = mmread(io.BytesIO(data.replace(b" integer ", b" real ", 1)), spmatrix=False)
    matrix = scipy.sparse.csr_array(listed)
    if scipy.sparse.issparse(listed) and matrix.nnz < listed.nnz:
        pairs = pd.DataFrame(np.transpose(listed.coords))
        gene, cell = pairs[pairs.duplicated()].iloc[0] + 1
        raise InputError(f"{path} lists row {gene}, column {cell} twice. Keep one entry for each gene and cell.")
    return matrix


def read_tenx_file(file: h5py.File, source: str) -> CountTable:
    """Cell Ranger 3 and later write the group `matrix`; version 2 wrote one for each genome."""
    groups = [name for name, item in file.items() if isinstance(item, h5py.Group) and {"barcodes", "indptr"} <= {*item}]
    if not groups:
        raise InputError(f"{source} is an HDF5 file, but neither h5ad nor a 10x matrix. Save the counts as h5ad.")
    if len(groups) > 1:
        raise InputError(f"{source} holds the genomes {listing(groups)}. Give the matrix folder of one of them.")
    group = file[groups[0]]
    genes, cells = group["shape"][:].tolist()
    require_shape(source, genes, cells, group["data"].size)
    fields = {"symbol": "gene_names", "gene_id": "genes"}
    if "features" in group:
        fields = {"symbol": "features/name", "gene_id": "features/id", "feature_types": "features/feature_type"}
    var = pd.DataFrame({name: group[path].asstr("utf-8")[:] for name, path in fields.items() if path in group})
    obs = pd.DataFrame(index=group["barcodes"].asstr("utf-8")[:])
    matrix = scipy.sparse.csc_array((group["data"][:], group["indices"][:], group["indptr"][:]), shape=(genes, cells))
    return matrix_table(source, "a 10x matrix", matrix, var.set_index("symbol"), obs)
