"""From any source to a `CountTable`. Each format's library is imported only when that format comes."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from burstfit.errors import InputError, UsageError
from burstfit.hdf5 import open_hdf5
from burstfit.io.count_table import CountTable
from burstfit.io.files import IN_MEMORY, is_hdf5, is_stdin, opening, read_sheet
from burstfit.io.layout import Kind, infer_layout
from burstfit.io.long import read_long
from burstfit.io.ragged import read_ragged
from burstfit.io.request import Request
from burstfit.io.wide import read_cells_in_rows, read_genes_in_rows
from burstfit.messages import note, option
from burstfit.settings import FilePath

if TYPE_CHECKING:
    from anndata import AnnData

type Source = FilePath | pd.DataFrame | AnnData

_SHEET_OPTIONS = ("count", "weight", "histogram", "sheet", "genes_in")
"""The options that say how to read a sheet. A format that fixes its own layout has no use for them."""


def open_table(table: Source, request: Request) -> CountTable:
    """All genes and cells of a file, a folder, stdin, a DataFrame or an AnnData, by the reader of its format."""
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
        if path.is_dir():
            from burstfit.io.tenx import read_tenx_folder

            _refuse_options(source, "a folder", request, "layer", *_SHEET_OPTIONS)
            return read_tenx_folder(path, source)
    return _open_sheet(table, request)


def _open_hdf5(path: Path, source: str, request: Request) -> CountTable:
    """An HDF5 file: h5ad if it has AnnData's tables of cells and genes, and otherwise 10x."""
    with open_hdf5(path, source) as file:
        if "obs" in file and "var" in file:
            from burstfit.io.h5ad import read_h5ad_file

            _refuse_options(source, "an h5ad file", request, *_SHEET_OPTIONS)
            return read_h5ad_file(file, source, request.layer)

        from burstfit.io.tenx import read_tenx_file

        _refuse_options(source, "a 10x file", request, "layer", *_SHEET_OPTIONS)
        return read_tenx_file(file, source)


def _open_sheet(table: FilePath | pd.DataFrame, request: Request) -> CountTable:
    """A table of rows and columns, whose layout has to be inferred."""
    sheet = read_sheet(table, request.sheet)
    _refuse_options(sheet.source, "not an h5ad file", request, "layer")
    if not sheet.height:
        raise InputError(f"{sheet.source} is empty. Check the step that wrote it.")
    layout = infer_layout(sheet, request)
    if layout.kind is Kind.LONG:
        return read_long(layout, request)
    if request.absent == "zero":
        note(f"{option('absent')} concerns long tables only; an empty count here is still missing.")
    if layout.kind is Kind.GENES_IN_ROWS:
        return read_genes_in_rows(layout)
    return read_ragged(layout, request) if layout.kind is Kind.RAGGED else read_cells_in_rows(layout, request)


def _refuse_options(source: str, kind: str, request: Request, *keywords: str) -> None:
    """Refuse any of these options that was given, since it means nothing for this `kind` of source: `a folder`."""
    for keyword in keywords:
        if getattr(request, keyword):
            raise UsageError(f"{option(keyword)} does not apply to {source}, which is {kind}. Leave it out.")
