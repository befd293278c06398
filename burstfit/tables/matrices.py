"""The single-cell formats, whose matrices come with their genes and cells named: h5ad, and 10x's folders and files."""

import io
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.sparse

from burstfit.errors import InputError, UsageError
from burstfit.reporting import counted, note
from burstfit.tables.files import opening, read_bytes
from burstfit.tables.limits import require_shape
from burstfit.tables.names import listing, quote, suggestion, tidy
from burstfit.tables.request import Request
from burstfit.tables.sheet import Sheet, frame_sheet
from burstfit.tables.stores import Dense, Sparse, Store, to_counts
from burstfit.tables.table import Table
from burstfit.tables.vocabulary import names_genes

_GENE_FEATURES = "Gene Expression"


def read_matrix(table: Any, request: Request) -> Table:
    is_path = isinstance(table, str | PathLike)
    source = str(table) if is_path else "data"
    for option in ("count", "weight", "sheet", "genes_in"):
        if getattr(request, option):
            name = option.replace("_", "-")
            raise UsageError(
                f"--{name} is for tables of columns, and {source} says itself where its counts are. Leave it out."
            )
    if not is_path:
        return _read_in_memory(table, request.layer)
    with opening(source):
        if Path(table).is_dir():
            _refuse_layer(source, request)
            return _read_tenx_folder(Path(table), source)
        with h5py.File(table, "r") as file:
            if "obs" in file and "var" in file:
                return _read_h5ad(file, source, request.layer)
            _refuse_layer(source, request)
            return _read_tenx_file(file, source)


def _refuse_layer(source: str, request: Request) -> None:
    if request.layer is not None:
        raise UsageError(f"--layer is for h5ad files, and {source} is not one. Leave it out.")


def _store(matrix: Any, genes: list[str], cells: list[str], where: str) -> Store:
    """A matrix of genes by cells as counts."""

    def fault(gene: int, cell: int, value: float, problem: str) -> InputError:
        return InputError(f"{where}, gene {quote(genes[gene])}, cell {quote(cells[cell])}: {value:g} {problem}")

    if not scipy.sparse.issparse(matrix):
        flat = np.asarray(matrix).ravel(order="F")
        counts = to_counts(flat, lambda at, problem: fault(at % len(genes), at // len(genes), flat[at], problem))
        return Dense(counts.reshape(matrix.shape, order="F"))
    if matrix.format not in ("csr", "csc") or not matrix.has_canonical_format:
        matrix = matrix.tocoo().tocsr()

    def sparse_fault(at: int, problem: str) -> InputError:
        outer, inner = int(np.searchsorted(matrix.indptr, at, side="right")) - 1, matrix.indices[at]
        gene, cell = (outer, inner) if matrix.format == "csr" else (inner, outer)
        return fault(gene, cell, matrix.data[at], problem)

    kind = scipy.sparse.csr_array if matrix.format == "csr" else scipy.sparse.csc_array
    return Sparse(kind((to_counts(matrix.data, sparse_fault), matrix.indices, matrix.indptr), shape=matrix.shape))


def _table(source: str, layout: str, matrix: Any, var: pd.DataFrame, obs: pd.DataFrame, part: str = "") -> Table:
    """`matrix` is genes by cells; the names are the indices of `var` and `obs`."""
    if matrix.shape != (len(var), len(obs)):
        raise InputError(
            f"{source} has a matrix of {matrix.shape[0]:,} by {matrix.shape[1]:,}, but names {counted(len(var), 'gene')} "
            f"and {counted(len(obs), 'cell')}. Check that its parts belong together."
        )
    require_shape(source, len(var), len(obs), matrix.size)
    kinds = var.get("feature_types")
    if kinds is not None and 0 < (is_gene := (kinds == _GENE_FEATURES).to_numpy()).sum() < len(var):
        note(f"Left out {counted(int((~is_gene).sum()), 'feature')} of the type {listing(kinds[~is_gene].unique())}.")
        matrix, var = matrix[np.flatnonzero(is_gene)], var[is_gene]
    genes, cells = ([tidy(str(name)) for name in frame.index] for frame in (var, obs))
    about_genes = frame_sheet(var.reset_index(drop=True), source)
    second = [column.labels.tolist() for column in about_genes if names_genes(column.name)]
    store = _store(matrix, genes, cells, source + part)
    return Table(source, layout, {"": store}, [genes, *second], cells, _about_cells(obs, source), about_genes)


def _about_cells(obs: pd.DataFrame, source: str) -> Sheet:
    return frame_sheet(obs.reset_index(drop=True), source)


# AnnData


def _read_in_memory(data: Any, layer: str | None) -> Table:
    from anndata import AnnData

    if not isinstance(data, AnnData):
        raise TypeError(f"The table must be a path, a DataFrame or an AnnData, not {type(data).__name__}.")
    data = data.to_memory() if data.isbacked else data
    layers = {"X": data.X, **{name: matrix for name, matrix in data.layers.items() if name is not None}}
    parts = {name: (matrix, data.var) for name, matrix in layers.items() if matrix is not None}
    if data.raw is not None:
        parts.setdefault("raw", (data.raw.X, data.raw.var))
    return _read_layer("data", parts, data.obs, layer, lambda part: part)


def _read_h5ad(file: h5py.File, source: str, layer: str | None) -> Table:
    """Only the layer asked for is loaded."""
    import warnings

    from anndata.io import read_elem

    paths = {"X": ("X", "var"), **{name: (f"layers/{name}", "var") for name in file.get("layers", ())}}
    paths.setdefault("raw", ("raw/X", "raw/var") if "raw" in file else ("raw.X", "raw.var"))
    parts = {name: (file[matrix], file[var]) for name, (matrix, var) in paths.items() if matrix in file}

    def load(element: Any) -> Any:
        if isinstance(element, h5py.Group) and "data" in element and "indptr" in element:
            require_shape(source, 1, 1, element["data"].size)
        elif isinstance(element, h5py.Dataset):
            require_shape(source, 1, 1, element.size)
        return read_elem(element)

    with warnings.catch_warnings(action="ignore"):
        if isinstance(file["obs"], h5py.Dataset):  # Before 0.7, anndata wrote a form that only its full reader knows.
            from anndata import read_h5ad

            old = read_h5ad(file.filename)
            parts = {"X": (old.X, old.var), **{k: (v, old.var) for k, v in old.layers.items() if k is not None}}
            if old.raw is not None:
                parts.setdefault("raw", (old.raw.X, old.raw.var))
            return _read_layer(source, parts, old.obs, layer, lambda part: part)
        return _read_layer(source, parts, load(file["obs"]), layer, load)


def _read_layer(
    source: str, parts: Mapping[str, tuple[Any, Any]], obs: pd.DataFrame, layer: str | None, load: Callable[[Any], Any]
) -> Table:
    """`parts` has the matrix and the gene table of `X`, of each layer and of `raw`, as `load` takes them."""

    def read(name: str) -> Table:
        matrix, var = map(load, parts[name])
        part = "X" if name == "X" else f"layer {quote(name)}"
        return _table(source, f"AnnData ({part})", matrix.T, var, obs, f", {part}")

    def holds_counts(name: str) -> bool:
        try:
            read(name)
        except InputError:
            return False
        return True

    chosen = layer or "X"
    if chosen not in parts:
        raise InputError(
            f"{source} has no layer {quote(chosen)}; choose one with --layer. {suggestion(chosen, parts, 'layers')}"
        )
    try:
        return read(chosen)
    except InputError as error:
        message = str(error)
    usable = [name for name in parts if name != chosen and holds_counts(name)]
    if usable:
        raise InputError(f"{message} Counts are in {listing(usable)}: give --layer {quote(usable[0])}.")
    raise InputError(f"{message} No other layer of it holds counts.")


# 10x Genomics


def _find_part(folder: Path, source: str, *names: str) -> Path:
    """GEO puts the sample's name before each file's."""
    endings = tuple(name + suffix for name in names for suffix in ("", ".gz"))
    found = sorted(path for path in folder.iterdir() if path.name.endswith(endings) and not path.name.startswith("."))
    if not found:
        raise InputError(
            f"{source} is a folder without {' or '.join(names)}. Give a 10x matrix folder, or a table's file."
        )
    if len({path.name.rpartition(name)[0] for path in found for name in names if name in path.name}) > 1:
        raise InputError(
            f"{source} holds several samples: {listing(path.name for path in found)}. Give each its own folder."
        )
    return found[0]


def _read_names(path: Path) -> pd.DataFrame:
    with opening(str(path)):
        return pd.read_csv(io.BytesIO(read_bytes(path)), sep="\t", header=None, dtype=str, na_filter=False)


def _read_tenx_folder(folder: Path, source: str) -> Table:
    from scipy.io import mminfo, mmread

    path = _find_part(folder, source, "matrix.mtx")
    features = _read_names(_find_part(folder, source, "features.tsv", "genes.tsv"))
    barcodes = _read_names(_find_part(folder, source, "barcodes.tsv"))
    data = read_bytes(path)
    with opening(str(path), OverflowError):
        require_shape(source, *mminfo(io.BytesIO(data))[:3])
        listed = mmread(io.BytesIO(data), spmatrix=False)
    matrix = scipy.sparse.csr_array(listed)
    if scipy.sparse.issparse(listed) and matrix.nnz < listed.nnz:
        gene, cell = pd.DataFrame(np.transpose(listed.coords)).pipe(lambda pairs: pairs[pairs.duplicated()]).iloc[0] + 1
        raise InputError(
            f"{path} lists row {gene}, column {cell} more than once. Keep one entry for each gene and cell."
        )
    var = features.iloc[:, :3].rename(columns={0: "gene_id", 1: "symbol", 2: "feature_types"})
    var = var.set_index("symbol" if "symbol" in var else "gene_id")
    return _table(source, "a 10x folder", matrix, var, pd.DataFrame(index=barcodes[0]))


def _read_tenx_file(file: h5py.File, source: str) -> Table:
    """Cell Ranger 3 and later write the group `matrix`; version 2 wrote one for each genome."""
    groups = [
        name for name, group in file.items() if isinstance(group, h5py.Group) and {"barcodes", "indptr"} <= set(group)
    ]
    if not groups:
        raise InputError(f"{source} is an HDF5 file, but neither h5ad nor a 10x matrix. Save the counts as h5ad.")
    if len(groups) > 1:
        raise InputError(f"{source} holds the genomes {listing(groups)}. Give the matrix folder of one of them.")
    group = file[groups[0]]
    shape = tuple(group["shape"][:].tolist())
    require_shape(source, shape[0], shape[1], group["data"].size)
    fields = {"symbol": "gene_names", "gene_id": "genes"}
    if "features" in group:
        fields = {"symbol": "features/name", "gene_id": "features/id", "feature_types": "features/feature_type"}
    var = pd.DataFrame({name: group[path].asstr("utf-8")[:] for name, path in fields.items() if path in group})
    matrix = scipy.sparse.csc_array((group["data"][:], group["indices"][:], group["indptr"][:]), shape=shape)
    return _table(
        source, "a 10x matrix", matrix, var.set_index("symbol"), pd.DataFrame(index=group["barcodes"].asstr("utf-8")[:])
    )
