"""The HDF5 files of 10x Genomics' Cell Ranger, Space Ranger and Xenium."""

import h5py
import numpy as np
import pandas as pd
import scipy.sparse

from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.genomes import choose_genome
from burstfit.io.limits import require_shape
from burstfit.io.matrices import Matrix, matrix_table

_FEATURE_PATHS = {
    "symbol": "features/name",
    "gene_id": "features/id",
    "feature_types": "features/feature_type",
    "genome": "features/genome",
}
"""Where Cell Ranger 3 and later keep the columns about features."""
_FEATURE_PATHS_IN_VERSION_2 = {"symbol": "gene_names", "gene_id": "genes"}


def read_tenx_file(file: h5py.File, source: str, genome: str | None) -> CountTable:
    """An open file, which holds the three arrays of a CSC matrix of genes by cells.

    Cell Ranger 3 and later have them in the group `matrix`. Version 2 had a group for each genome.
    """
    names = [name for name, item in file.items() if isinstance(item, h5py.Group) and {"barcodes", "indptr"} <= {*item}]
    if not names:
        raise InputError(f"{source} is an HDF5 file, but not h5ad, loom or a 10x matrix. Save the counts as h5ad.")
    name = choose_genome(source, names, genome) if len(names) > 1 else names[0]
    group = file[name]
    genes, cells = _whole_numbers(group["shape"]).tolist()
    require_shape(source, genes=genes, cells=cells, stored=group["data"].size)

    paths = _FEATURE_PATHS if "features" in group else _FEATURE_PATHS_IN_VERSION_2
    var = pd.DataFrame({column: group[path].asstr("utf-8")[:] for column, path in paths.items() if path in group})
    if "features" not in group:
        var["genome"] = name
    obs = pd.DataFrame(index=group["barcodes"].asstr("utf-8")[:])
    arrays = (group["data"][:], _whole_numbers(group["indices"]), _whole_numbers(group["indptr"]))
    values = scipy.sparse.csc_array(arrays, shape=(genes, cells))
    return matrix_table(source, "a 10x matrix", Matrix(values, var.set_index("symbol"), obs))


def _whole_numbers(stored: h5py.Dataset) -> np.ndarray:
    """Positions or lengths, which R writes as floats. A fraction is a ValueError, as any other damage is."""
    values = stored[:]
    if values.dtype.kind != "f":
        return values
    if not (np.isfinite(values) & (values == np.floor(values))).all():
        raise ValueError(f"{stored.name} holds numbers that are not whole")
    return values.astype(np.int64)
