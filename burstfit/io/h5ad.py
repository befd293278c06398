"""AnnData, in memory or as an h5ad file."""

import warnings
from typing import Any

import h5py
import pandas as pd
from anndata import AnnData, read_h5ad
from anndata.io import read_elem

from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.limits import require_within_limit
from burstfit.io.matrices import matrix_table
from burstfit.messages import option
from burstfit.quoting import listing, quote, quoted_option, suggestion

type Layers = dict[str, tuple[Any, Any]]
"""The matrix and the gene table of `X`, of each layer and of `raw`, in memory or still in their file."""


def read_anndata(data: AnnData, source: str, layer: str | None) -> CountTable:
    if not isinstance(data, AnnData):
        raise TypeError(f"The table must be a path, a DataFrame or an AnnData, not {type(data).__name__}.")
    data = data.to_memory() if data.isbacked else data
    matrices = {"X": data.X, **{name: matrix for name, matrix in data.layers.items() if name is not None}}
    layers: Layers = {name: (matrix, data.var) for name, matrix in matrices.items() if matrix is not None}
    if data.raw is not None:
        layers.setdefault("raw", (data.raw.X, data.raw.var))
    return _read_layer(source, layers, data.obs, layer or "X")


def read_h5ad_file(file: h5py.File, source: str, layer: str | None) -> CountTable:
    """Only the layer asked for is loaded, without the embeddings and graphs beside it."""
    with warnings.catch_warnings(action="ignore"):  # They are about old files and repeated names, not about counts.
        if isinstance(file["obs"], h5py.Dataset):  # The form before anndata 0.7, which only the full reader knows.
            return read_anndata(read_h5ad(file.filename), source, layer)
        paths = {"X": ("X", "var"), **{name: (f"layers/{name}", "var") for name in file.get("layers", ())}}
        paths.setdefault("raw", ("raw/X", "raw/var"))
        layers = {name: (file[matrix], file[var]) for name, (matrix, var) in paths.items() if matrix in file}
        return _read_layer(source, layers, read_elem(file["obs"]), layer or "X")


def _load(element: Any, source: str) -> Any:
    if not isinstance(element, h5py.Group | h5py.Dataset):
        return element
    values = element["data"] if isinstance(element, h5py.Group) and "indptr" in element else element
    if isinstance(values, h5py.Dataset):
        require_within_limit(source, values.size, "stored counts")
    return read_elem(element)


def _read_layer(source: str, layers: Layers, obs: pd.DataFrame, chosen: str) -> CountTable:
    def read(name: str) -> CountTable:
        matrix, var = (_load(element, source) for element in layers[name])
        part = "X" if name == "X" else f"layer {quote(name)}"
        return matrix_table(source, f"AnnData ({part})", matrix.T, var, obs, part)

    def holds_counts(name: str) -> bool:
        try:
            read(name)
        except InputError:
            return False
        return True

    if chosen not in layers:
        raise InputError(
            f"{source} has no layer {quote(chosen)} for {option('layer')}. {suggestion(chosen, layers, 'layers')}"
        )
    try:
        return read(chosen)
    except InputError as error:
        message = str(error)  # The error is let go, since it holds on to the matrix.
    if usable := [name for name in layers if name != chosen and holds_counts(name)]:
        raise InputError(f"{message} Counts are in {listing(usable)}: give {quoted_option('layer', quote(usable[0]))}.")
    raise InputError(f"{message} No other layer holds counts.")
