"""`read_counts`: open a table, apply the options, and say how it was read."""

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.dataset import Dataset
from burstfit.data.stores import Counts, Store
from burstfit.errors import InputError, UsageError
from burstfit.io.cell_metadata import CellMetadata, cell_groups, cell_times, join_cell_info, kept_cells, site_calls
from burstfit.io.count_table import CountTable
from burstfit.io.formats import open_table
from burstfit.io.gene_info import half_lives
from burstfit.io.gene_names import select_genes, unique_names
from burstfit.io.reading_notes import describe
from burstfit.io.request import Request, make_request
from burstfit.io.size_factors import cell_totals, size_factors
from burstfit.messages import option
from burstfit.quoting import listing
from burstfit.settings import python_function
from burstfit.settings.reading import ReadSettings


def read_dataset(settings: ReadSettings, every_gene: bool = False) -> Dataset:
    """Open the table, keep the genes and cells that the settings ask for, and tell the user how it was read.

    With `every_gene`, the genes asked for still show the orientation and name a bare column, but select nothing.
    """
    if isinstance(settings.table, Dataset):
        for name in settings.reading_options():
            if not (every_gene and name in ("gene", "genes_file")):
                raise UsageError(f"The table has been read already; give {option(name)} to read_counts.")
        return settings.table
    request = make_request(settings)
    whole = open_table(settings.table, request)
    names = unique_names(whole, request.genes)
    genes = select_genes(whole, names, [] if every_gene else request.genes)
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
        written_names=[[kind[gene] for gene in genes.tolist()] for kind in whole.gene_names],
        groups=_group_names(list(whole.counts), groups.levels),
        size_factor=sizes.name,
        table_mean_size=sizes.table_mean,
        cells=cells,
        stores=[store.select(genes, kept) for store in whole.counts.values()],
        cell_groups=groups.codes,
        shares_cells=whole.shares_cells,
        sites=_sites(facts, request, genes, kept),
        time_unit=request.time_unit,
        half_lives=_half_lives(whole, request, names, genes),
    )
    describe(dataset, facts, request, kept, len(names))
    return dataset


read_counts = python_function("read_counts", ReadSettings, read_dataset)


def _group_names(columns: list[str], levels: list[str]) -> list[str]:
    if len(columns) == 1:
        return levels
    return [f"{column}:{level}" if level else column for column in columns for level in levels]


def _sites(facts: CellMetadata, request: Request, genes: Ints, kept: Ints) -> Store | Counts | None:
    if facts.table.sites is not None:
        return facts.table.sites.select(genes, kept)
    return None if request.site is None else site_calls(facts.get(request.site, "site").take(kept))


def _half_lives(table: CountTable, request: Request, names: list[str], genes: Ints) -> Floats | None:
    if request.half_life is None:
        return None
    hours = half_lives(table, request.half_life, names, genes)
    if request.time_unit in ("min", "h") and (lacking := [names[gene] for gene in genes[np.isnan(hours)]]):
        raise InputError(
            f"--half-life {request.half_life} gives none for {listing(lacking, 3)}, so times in {request.time_unit} "
            "cannot be turned into lifetimes. Add the half-lives, or choose other genes with --gene or --genes-file."
        )
    return hours
