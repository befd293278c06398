"""AnnData: in memory, as an h5ad file, or as a zarr store."""

import warnings
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
from anndata import AnnData, read_h5ad
from anndata._io.specs.registry import IORegistryError
from anndata.io import read_elem

from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.files import opening
from burstfit.io.layers import MAIN_LAYER, read_layer
from burstfit.io.limits import require_within_limit
from burstfit.io.matrices import Matrix
from burstfit.messages import note
from burstfit.quoting import quote

type Stored = Any
"""A group or an array, of h5py's or of zarr's."""


def read_anndata(data: AnnData, source: str, layer: str | None) -> CountTable:
    """The counts in one layer of an AnnData object: `X` by default, a key of its `layers`, or `raw`."""
    if not isinstance(data, AnnData):
        raise TypeError(f"The table must be a path, a DataFrame or an AnnData, not {type(data).__name__}.")
    if data.isbacked:
        data = data.to_memory()

    def load(values: Any, var: Any) -> Matrix:
        """A matrix of cells by genes, with the table about its genes."""
        return Matrix(values.T, var, data.obs)

    layers = {}
    for name, values in [(MAIN_LAYER, data.X), *data.layers.items()]:
        if name is not None and values is not None:
            layers[name] = partial(load, values, data.var)
    if data.raw is not None:
        layers.setdefault("raw", partial(load, data.raw.X, data.raw.var))
    return read_layer(source, "AnnData", layers, layer)


def read_h5ad_file(file: h5py.File, source: str, layer: str | None) -> CountTable:
    """As `read_anndata`, for an open file."""
    if isinstance(file["obs"], h5py.Dataset):  # The form before anndata 0.7, which only the full reader knows.
        stream: Any  # Given a path, the reader would need a lock of its own.
        with warnings.catch_warnings(action="ignore"), Path(file.filename).open("rb") as stream:
            return read_anndata(read_h5ad(stream), source, layer)
    return _read_stored(file, source, layer)


def read_zarr(path: Path, source: str, layer: str | None) -> CountTable:
    """As `read_anndata`, for a zarr store, which is a folder or a zip archive of one."""
    import zarr

    opened = zarr.storage.LocalStore(path, read_only=True) if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
    with opening(source, RuntimeError), opened as store:  # That is what a codec raises on a damaged chunk.
        root = zarr.open_group(store, mode="r", path="" if path.is_dir() else _root_in_archive(path))
        if "obs" not in root or "var" not in root:
            raise InputError(f"{source} is a zarr store, but not AnnData. Give the AnnData within it, or save as h5ad.")
        return _read_stored(root, source, layer)


def _root_in_archive(path: Path) -> str:
    """The folder that all of a zip archive lies in, if the store was packed with its own folder; else `""`."""
    with zipfile.ZipFile(path) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()} - {"__MACOSX"}
    return tops.pop() if len(tops) == 1 else ""


def _read_stored(root: Stored, source: str, layer: str | None) -> CountTable:
    """One layer of a stored AnnData. Only that is loaded, without the embeddings and graphs beside it."""

    def load(matrix_path: str, var_path: str) -> Matrix:
        """The matrix at one path, with the table about its genes at another."""
        return Matrix(_read_values(root[matrix_path], source).T, _read_frame(root[var_path], source), obs)

    layers = {}
    if MAIN_LAYER in root:
        layers[MAIN_LAYER] = partial(load, MAIN_LAYER, "var")
    for name in root.get("layers", ()):
        layers[name] = partial(load, f"layers/{name}", "var")
    if "raw" not in layers and "raw/X" in root:
        layers["raw"] = partial(load, "raw/X", "raw/var")
    with warnings.catch_warnings(action="ignore"):  # They are about old files and repeated names, not about counts.
        obs = _read_frame(root["obs"], source)
        return read_layer(source, "AnnData", layers, layer)


def _read_values(matrix: Stored, source: str) -> Any:
    """A dense or sparse matrix in memory, unless it is too large."""
    is_dense = hasattr(matrix, "size")
    require_within_limit(source, (matrix if is_dense else matrix["data"]).size, "stored counts")
    try:
        return read_elem(matrix)
    except IORegistryError:
        raise InputError(f"{source} has a matrix in a form that anndata does not know. Save it again.") from None


def _read_frame(group: Stored, source: str) -> pd.DataFrame:
    """The table `obs` or `var`, without any column that anndata cannot read.

    SeuratDisk does not mark its tables as such, and other writers use encodings that anndata has yet to learn.
    """
    columns = {}
    index_name = group.attrs.get("_index", "_index")
    for name in dict.fromkeys([index_name, *group.attrs.get("column-order", group)]):
        try:
            columns[name] = _read_column(group, name)
        except IORegistryError:
            if name == index_name:
                raise InputError(f"{source} has names in a form that anndata does not know. Save it again.") from None
            note(f"{source}: skipped the column {quote(name)}, whose encoding anndata does not know.")
    index = pd.Index(columns.pop(index_name))
    return pd.DataFrame({name: values for name, values in columns.items() if _is_vector(values)}, index=index)


def _read_column(group: Stored, name: str) -> Any:
    """One column of a table. Before anndata 0.8, a categorical one held codes, and its levels stood apart."""
    values = read_elem(group[name])
    if "categories" in group[name].attrs:
        return pd.Categorical.from_codes(values, read_elem(group[f"__categories/{name}"]))
    return values


def _is_vector(values: Any) -> bool:
    """Whether they can be a column. R can store a matrix or a list as one."""
    return getattr(values, "ndim", None) == 1
