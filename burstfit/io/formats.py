"""From any source to a `CountTable`. Each format's library is imported only when that format comes."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from burstfit.errors import InputError, UsageError
from burstfit.hdf5 import open_hdf5
from burstfit.io.count_table import CountTable
from burstfit.io.files import IN_MEMORY, is_hdf5, is_parquet_folder, is_stdin, is_zarr, opening, plain_name, read_sheet
from burstfit.io.genomes import choose_genome
from burstfit.io.layout import Kind, infer_layout
from burstfit.io.long import read_long
from burstfit.io.nascent import with_both_columns, with_nascent_counts
from burstfit.io.ragged import read_ragged
from burstfit.io.request import Request
from burstfit.io.sheet import frame_sheet
from burstfit.io.wide import read_cells_in_rows, read_genes_in_rows
from burstfit.messages import note, option
from burstfit.quoting import listing
from burstfit.settings import FilePath

if TYPE_CHECKING:
    from anndata import AnnData

type Source = FilePath | pd.DataFrame | AnnData

_SHEET_OPTIONS = ("count", "weight", "histogram", "sheet", "genes_in")
"""The options that say how to read a sheet. A format that fixes its own layout has no use for them."""


def open_table(table: Source, request: Request) -> CountTable:
    """All genes and cells of a file, a folder, stdin, a DataFrame or an AnnData, with any nascent counts."""
    return with_nascent_counts(partial(_open_by_format, table), request)


def _open_by_format(table: Source, request: Request) -> CountTable:
    """As `open_table`, but only one layer of a matrix."""
    if isinstance(table, pd.DataFrame):
        return _open_sheet(table, request)
    if not isinstance(table, str | PathLike):
        from burstfit.io.h5ad import read_anndata

        _refuse_options(IN_MEMORY, "an AnnData", request, *_SHEET_OPTIONS)
        return read_anndata(table, IN_MEMORY, request.layer)
    if is_stdin(table):
        return _open_sheet(table, request)

    path = Path(table)
    source = str(table)
    with opening(source):
        if is_hdf5(path):
            return _open_hdf5(path, source, request)
        if is_zarr(path):
            from burstfit.io.h5ad import read_zarr

            _refuse_options(source, "a zarr store", request, *_SHEET_OPTIONS)
            return read_zarr(path, source, request.layer)
        if path.is_dir() and not is_parquet_folder(path):
            return _open_folder(path, source, request)
        if path.is_file() and plain_name(path).lower().endswith(".mtx"):
            return _open_matrix_market(path, source, request, was_chosen=True)
    return _open_sheet(table, request)


def _open_hdf5(path: Path, source: str, request: Request) -> CountTable:
    """An HDF5 file: h5ad or loom if it has their tables of cells and genes, and otherwise 10x."""
    with open_hdf5(path, source) as file:
        if "obs" in file and "var" in file:
            from burstfit.io.h5ad import read_h5ad_file

            _refuse_options(source, "an h5ad file", request, *_SHEET_OPTIONS)
            return read_h5ad_file(file, source, request.layer)
        if "row_attrs" in file and "col_attrs" in file:
            from burstfit.io.loom import read_loom

            _refuse_options(source, "a loom file", request, *_SHEET_OPTIONS)
            return read_loom(file, source, request.layer)

        from burstfit.io.tenx import read_tenx_file

        _refuse_options(source, "a 10x file", request, "layer", *_SHEET_OPTIONS)
        return read_tenx_file(file, source, request.genome)


def _open_folder(folder: Path, source: str, request: Request) -> CountTable:
    """A pipeline's folder. If it holds several samples, they are joined, and the column `sample` tells them apart."""
    from burstfit.io.folders import counts_in
    from burstfit.io.joining import join_samples

    def open_found(path: Path, name: str) -> CountTable:
        """One sample, which messages call `name` if its files lie in the folder itself."""
        if plain_name(path).lower().endswith(".mtx"):
            return with_nascent_counts(partial(_open_matrix_market, path, name, was_chosen=False), request)
        return open_table(path, request)

    found = counts_in(folder)
    if not found:
        raise InputError(
            f"{source} is a folder without matrix.mtx or any pipeline's output. Give the file of counts, or list "
            f"several for {option('samples')}."
        )
    if folder.name.endswith("_gene_bc_matrices") and all(path.is_dir() for path in found.values()):
        genome = choose_genome(source, list(found), request.genome)  # Cell Ranger 2 had a folder for each.
        table = open_table(found[genome], request)
        genomes = pd.DataFrame({"genome": [genome] * len(table.gene_names[0])})
        return replace(table, gene_columns=frame_sheet(genomes, source))
    if len(found) == 1:
        return open_found(next(iter(found.values())), source)
    note(f"{source} holds the samples {listing(found)}, which {option('by', 'sample')} keeps apart.")
    tables = [open_found(path, str(path)) for path in found.values()]
    return join_samples(tables, frame_sheet(pd.DataFrame({"sample": list(found)}), source), request)


def _open_matrix_market(path: Path, source: str, request: Request, was_chosen: bool) -> CountTable:
    """A layer of the sample that this matrix is of. If the user chose the file, it is the default layer."""
    from burstfit.io.matrix_files import layers_beside
    from burstfit.io.matrix_market import read_matrix_market

    _refuse_options(source, "in Matrix Market", request, *(name for name in _SHEET_OPTIONS if name != "genes_in"))
    matrices = layers_beside(path)
    if was_chosen and request.layer is None:
        matrices = {name: own for name, own in matrices.items() if own == path}
    return read_matrix_market(matrices, source, request.layer, request.genes_in)


def _open_sheet(table: FilePath | pd.DataFrame, request: Request) -> CountTable:
    """A table of rows and columns, whose layout has to be inferred."""
    sheet = read_sheet(table, request.sheet)
    _refuse_options(sheet.source, "a table without layers", request, "layer")
    if not sheet.height:
        raise InputError(f"{sheet.source} is empty. Check the step that wrote it.")
    if request.nascent is not None:
        request = with_both_columns(sheet, request)
    layout = infer_layout(sheet, request)
    if layout.kind is Kind.LONG:
        return read_long(layout, request)
    if request.absent == "zero":
        note(f"An empty count in {sheet.source} is still missing; {option('absent')} concerns pairs without a row.")
    if layout.kind is Kind.GENES_IN_ROWS:
        return read_genes_in_rows(layout)
    return read_ragged(layout, request) if layout.kind is Kind.RAGGED else read_cells_in_rows(layout, request)


def _refuse_options(source: str, kind: str, request: Request, *keywords: str) -> None:
    """Refuse any of these options that was given, since it means nothing for this `kind` of source: `a folder`."""
    for keyword in keywords:
        if getattr(request, keyword):
            raise UsageError(f"{option(keyword)} does not apply to {source}, which is {kind}. Leave it out.")
