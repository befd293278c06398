"""AnnData, in memory or as an h5ad file."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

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

_MAIN_LAYER = "X"


class _Layer(NamedTuple):
    """A matrix that may hold the counts: `X`, one of `layers`, or `raw`. Its parts may still be in their file."""

    matrix: Any
    """Shape (cells, genes)."""
    var: Any
    """The table about its genes. `raw` has its own."""


def read_anndata(data: AnnData, source: str, layer: str | None) -> CountTable:
    """The counts in one layer of an AnnData object: `X` by default, a key of its `layers`, or `raw`."""
    if not isinstance(data, AnnData):
        raise TypeError(f"The table must be a path, a DataFrame or an AnnData, not {type(data).__name__}.")
    if data.isbacked:
        data = data.to_memory()
    layers = {}
    for name, matrix in [(_MAIN_LAYER, data.X), *data.layers.items()]:
        if name is not None and matrix is not None:
            layers[name] = _Layer(matrix, data.var)
    if data.raw is not None:
        layers.setdefault("raw", _Layer(data.raw.X, data.raw.var))
    return _read_chosen_layer(source, layers, data.obs, layer or _MAIN_LAYER)


def read_h5ad_file(file: h5py.File, source: str, layer: str | None) -> CountTable:
    """As `read_anndata`, for an open file. Only that layer is loaded, without the embeddings and graphs beside it."""
    with warnings.catch_warnings(action="ignore"):  # They are about old files and repeated names, not about counts.
        if isinstance(file["obs"], h5py.Dataset):  # The form before anndata 0.7, which only the full reader knows.
            stream: Any  # Given a path, the reader would need a lock of its own.
            with Path(file.filename).open("rb") as stream:
                return read_anndata(read_h5ad(stream), source, layer)
        layers = {}
        if _MAIN_LAYER in file:
            layers[_MAIN_LAYER] = _Layer(file[_MAIN_LAYER], file["var"])
        for name in file.get("layers", ()):
            layers[name] = _Layer(file[f"layers/{name}"], file["var"])
        if "raw" not in layers and "raw/X" in file:
            layers["raw"] = _Layer(file["raw/X"], file["raw/var"])
        return _read_chosen_layer(source, layers, read_elem(file["obs"]), layer or _MAIN_LAYER)


def _read_chosen_layer(source: str, layers: dict[str, _Layer], obs: pd.DataFrame, chosen: str) -> CountTable:
    """The `chosen` layer. If it holds no counts, as after normalising, the error names the layers that do."""
    if chosen not in layers:
        hint = suggestion(chosen, layers, "layers")
        raise InputError(f"{source} has no layer {quote(chosen)} for {option('layer')}. {hint}")
    try:
        return _read_layer(source, chosen, layers[chosen], obs)
    except InputError as error:
        problem = str(error)  # The error is let go, since it holds on to the matrix.

    usable = [name for name, layer in layers.items() if name != chosen and _holds_counts(source, name, layer, obs)]
    if not usable:
        raise InputError(f"{problem} No other layer holds counts.")
    raise InputError(f"{problem} Counts are in {listing(usable)}: give {quoted_option('layer', quote(usable[0]))}.")


def _read_layer(source: str, name: str, layer: _Layer, obs: pd.DataFrame) -> CountTable:
    """Load and check one layer. `obs` is the table about the cells."""
    matrix = _load(layer.matrix, source)
    var = _load(layer.var, source)
    part = name if name == _MAIN_LAYER else f"layer {quote(name)}"
    return matrix_table(source, f"AnnData ({part})", matrix.T, var, obs, part)


def _holds_counts(source: str, name: str, layer: _Layer, obs: pd.DataFrame) -> bool:
    """Whether `_read_layer` would accept the layer."""
    try:
        _read_layer(source, name, layer, obs)
    except InputError:
        return False
    return True


def _load(element: Any, source: str) -> Any:
    """A matrix or a table in memory. One that is still in its file is read, unless it is too large."""
    if not isinstance(element, h5py.Group | h5py.Dataset):
        return element
    is_sparse = isinstance(element, h5py.Group) and "indptr" in element
    values = element["data"] if is_sparse else element
    if isinstance(values, h5py.Dataset):
        require_within_limit(source, values.size, "stored counts")
    return read_elem(element)
