"""`read_counts`: open a table, apply the options, and say how it was read."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from burstfit.counts import Floats, Ints
from burstfit.errors import InputError, UsageError
from burstfit.options import FilePath, ReadOptions
from burstfit.reporting import counted, note
from burstfit.tables.cells import (
    CellFacts,
    cell_groups,
    cell_times,
    join_cell_info,
    kept_cells,
    pooled_phases,
    site_calls,
)
from burstfit.tables.columns import drop_summary_rows, expand_histogram
from burstfit.tables.dataset import Dataset
from burstfit.tables.files import STDIN, is_hdf5, opening, read_sheet
from burstfit.tables.gene_info import half_lives
from burstfit.tables.genes import select_genes, unique_names
from burstfit.tables.long import is_long, read_long
from burstfit.tables.names import key, listing, quote
from burstfit.tables.request import Request, make_request
from burstfit.tables.sizes import cell_totals, size_factors
from burstfit.tables.stores import Counts, Store
from burstfit.tables.table import Table
from burstfit.tables.wide import read_wide

if TYPE_CHECKING:
    from anndata import AnnData

type Source = FilePath | pd.DataFrame | AnnData


def read_counts(table: Source, **options: Unpack[ReadOptions]) -> Dataset:
    """Read counts from a path, from stdin (`"-"`), or from a DataFrame or an AnnData.

    The options are those of the command line. Raises `InputError` or `UsageError` for what cannot be read as asked.
    """
    request = make_request(options)
    whole = _open(table, request)
    names = unique_names(whole, request.genes)
    genes = select_genes(whole, names, request.genes)
    facts = join_cell_info(whole, request.cell_info)
    totals = cell_totals(whole, names)
    sizes = size_factors(facts, request.size_factor, kept_cells(facts, request), totals, len(names))
    kept = sizes.kept
    groups, times = cell_groups(facts, request, kept), cell_times(facts, request, kept)
    cells = pd.DataFrame(
        {"size": sizes.normalised(times), "raw_size": sizes.raw, "total": totals[kept]},
        index=pd.Index(whole.cell_names, name="cell")[kept],
    )
    if request.by is not None:
        cells["group"] = groups.tolist()
    if times is not None:
        cells["time"] = times
    dataset = Dataset(
        source=whole.source,
        genes=[names[gene] for gene in genes.tolist()],
        groups=_group_names(list(whole.counts), groups.levels),
        size_factor=sizes.name,
        cells=cells,
        stores=[store.select(genes, kept) for store in whole.counts.values()],
        cell_groups=groups.codes,
        shares_cells=whole.shares_cells,
        sites=_sites(facts, request, genes, kept),
        time_unit=request.time_unit,
        half_lives=_half_lives(whole, request, names, genes),
    )
    _describe(dataset, whole, request, len(names))
    if phases := pooled_phases(facts, request, kept):
        note(f"Cell-cycle phases are pooled ({listing(phases)}), though gene copies double in S; see --where and --by.")
    return dataset


def _open(table: Source, request: Request) -> Table:
    """Only the formats that need them import anndata, h5py and scipy.sparse."""
    if isinstance(table, pd.DataFrame) or (isinstance(table, str) and table == STDIN):
        return _open_sheet(table, request)
    if isinstance(table, str | PathLike):
        with opening(str(table)):
            is_matrix = Path(table).is_dir() or is_hdf5(Path(table))
        if not is_matrix:
            return _open_sheet(table, request)
    from burstfit.tables.matrices import read_matrix

    return read_matrix(table, request)


def _open_sheet(table: FilePath | pd.DataFrame, request: Request) -> Table:
    sheet = read_sheet(table, request.sheet)
    if request.layer is not None:
        raise UsageError(f"--layer is for h5ad files, and {sheet.source} is not one. Leave it out.")
    if not sheet.height:
        raise InputError(f"{sheet.source} is empty. Check the step that wrote it.")
    sheet = drop_summary_rows(sheet)
    if request.weight is not None:
        sheet = expand_histogram(sheet, request.weight)
    if is_long(sheet, request):
        return read_long(sheet, request)
    if request.absent == "zero":
        note("--absent concerns long tables only; an empty count here is still missing.")
    return read_wide(sheet, request)


def _group_names(columns: list[str], levels: list[str]) -> list[str]:
    if len(columns) == 1:
        return levels
    return [f"{column}:{level}" if level else column for column in columns for level in levels]


def _sites(facts: CellFacts, request: Request, genes: Ints, kept: Ints) -> Store | Counts | None:
    if facts.table.sites is not None:
        return facts.table.sites.select(genes, kept)
    return None if request.site is None else site_calls(facts.get(request.site, "--site").take(kept))


def _half_lives(table: Table, request: Request, names: list[str], genes: Ints) -> Floats | None:
    if request.half_life is None:
        return None
    hours = half_lives(table, request.half_life, names, genes)
    if request.time_unit in ("min", "h") and (lacking := [names[gene] for gene in genes[np.isnan(hours)]]):
        raise InputError(
            f"--half-life {request.half_life} gives none for {listing(lacking, 3)}, so times in {request.time_unit} "
            "cannot be turned into lifetimes. Add the half-lives, or choose other genes with --gene or --genes-file."
        )
    return hours


def _describe(dataset: Dataset, table: Table, request: Request, all_genes: int) -> None:
    def part(number: int, whole: int, noun: str) -> str:
        return counted(whole, noun) if number == whole else f"{number:,} of {counted(whole, noun)}"

    genes = part(len(dataset.genes), all_genes, "gene")
    if len(dataset.genes) <= 6:
        genes += f" ({listing(dataset.genes)})"
    cells = part(len(dataset.cells), len(table.cell_names), "cell")
    if len(dataset.groups) > 1:
        cells += f", {len(dataset.groups):,} groups ({listing(dataset.groups, 4)})"
    missing = f"{max(dataset.missing, 0.001):.1%} of counts" if dataset.missing else "no counts"
    size = {"none": "none", "total": "each cell's total"}.get(
        dataset.size_factor, f"column {quote(dataset.size_factor)}"
    )
    note(f"Read {table.source} as {table.layout}: {genes}, {cells}, {missing} missing. Size factor: {size}.")
    used = [
        dataset.size_factor,
        *request.where,
        request.by,
        request.site,
        request.time,
        request.weight,
        request.half_life,
    ]
    used_keys = {key(str(name)) for name in used if name is not None}
    if unused := [column.name for column in table.set_aside if column.name and key(column.name) not in used_keys]:
        note(f"Columns set aside: {listing(unused, 12)}.")
