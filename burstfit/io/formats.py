"""From any source to a table. Each format's library is imported only when that format comes."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from burstfit.errors import InputError, UsageError
from burstfit.io.count_table import CountTable
from burstfit.io.files import IN_MEMORY, is_hdf5, is_stdin, opening, read_sheet
from burstfit.io.histogram import expand_histogram
from burstfit.io.long import is_long, read_long
from burstfit.io.request import Request
from burstfit.io.summary_rows import drop_summary_rows
from burstfit.io.wide import read_wide
from burstfit.messages import note, option
from burstfit.options import FilePath

if TYPE_CHECKING:
    from anndata import AnnData

type Source = FilePath | pd.DataFrame | AnnData

_FOR_COLUMNS = ("count", "weight", "sheet", "genes_in")


def open_table(table: Source, request: Request) -> CountTable:
    if isinstance(table, pd.DataFrame) or (isinstance(table, str | PathLike) and is_stdin(table)):
        return _open_columns(table, request)
    if not isinstance(table, str | PathLike):
        from burstfit.io.h5ad import read_anndata

        _refuse_options(IN_MEMORY, "an AnnData", request, *_FOR_COLUMNS)
        return read_anndata(table, IN_MEMORY, request.layer)
    path, source = Path(table), str(table)
    with opening(source):
        if is_hdf5(path):
            return _open_hdf5(path, source, request)
        if path.is_dir():
            from burstfit.io.tenx import read_tenx_folder

            _refuse_options(source, "a folder", request, "layer", *_FOR_COLUMNS)
            return read_tenx_folder(path, source)
    return _open_columns(table, request)


def _refuse_options(source: str, kind: str, request: Request, *keywords: str) -> None:
    for keyword in keywords:
        if getattr(request, keyword):
            raise UsageError(f"{option(keyword)} does not apply to {source}, which is {kind}. Leave it out.")


def _open_hdf5(path: Path, source: str, request: Request) -> CountTable:
    import h5py

    with h5py.File(path, "r") as file:
        if "obs" in file and "var" in file:
            from burstfit.io.h5ad import read_h5ad_file

            _refuse_options(source, "an h5ad file", request, *_FOR_COLUMNS)
            return read_h5ad_file(file, source, request.layer)
        from burstfit.io.tenx import read_tenx_file

        _refuse_options(source, "a 10x file", request, "layer", *_FOR_COLUMNS)
        return read_tenx_file(file, source)


def _open_columns(table: FilePath | pd.DataFrame, request: Request) -> CountTable:
    sheet = read_sheet(table, request.sheet)
    _refuse_options(sheet.source, "not an h5ad file", request, "layer")
    if not sheet.height:
        raise InputError(f"{sheet.source} is empty. Check the step that wrote it.")
    sheet = drop_summary_rows(sheet)
    if request.weight is not None:
        sheet = expand_histogram(sheet, request.weight)
    if is_long(sheet, request):
        return read_long(sheet, request)
    if request.absent == "zero":
        note(f"{option('absent')} concerns long tables only; an empty count here is still missing.")
    return read_wide(sheet, request)
