"""`read_counts`: open a table, apply the options, and say how it was read."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.dataset import Dataset
from burstfit.data.stores import Counts, Store
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import InputError, UsageError
from burstfit.io.cell_columns import covariate_names, usable_cell_columns
from burstfit.io.cell_metadata import CellMetadata, cell_copies, cell_groups, cell_times, join_cell_info, kept_cells
from burstfit.io.count_table import CountTable
from burstfit.io.empty_cells import cells_with_molecules
from burstfit.io.formats import open_table
from burstfit.io.gene_info import half_lives, own_gene_info
from burstfit.io.gene_names import select_genes, unique_names
from burstfit.io.genomes import one_genome
from burstfit.io.nascent import apart, nascent_dataset, sizes_of_both
from burstfit.io.other_features import without_other_features
from burstfit.io.reading_notes import describe
from burstfit.io.request import Request, make_request
from burstfit.io.sites import site_calls
from burstfit.io.size_factors import cell_totals, size_factors
from burstfit.io.spike_ins import find_spike_ins, refuse_assumed_spike_ins
from burstfit.messages import keep, keeping_notes, kept_notes, option
from burstfit.quoting import listing
from burstfit.settings import python_function
from burstfit.settings.reading import ONLY_NAMED_SPIKE_INS, ReadSettings


def read_dataset(
    settings: ReadSettings,
    every_gene: bool = False,
    design: tuple[str, ...] = (),
    may_use: Callable[[str], bool] | None = None,
) -> Dataset:
    """Open the table, keep the genes and cells that the settings ask for, and tell the user how it was read.

    With `every_gene`, the genes asked for still show the orientation and name a bare column, but select nothing.
    `design` names columns about the cells that the command will use, and that are thus never counts. `may_use`
    tells the headers of those that it chooses among by itself, and so reports on by itself.
    """
    if isinstance(settings.table, Dataset):
        for name in settings.reading_options():
            if name == "spike_ins" and settings.spike_ins == ONLY_NAMED_SPIKE_INS:
                refuse_assumed_spike_ins(settings.table)
            elif not (every_gene and name in ("gene", "genes_file")):
                raise UsageError(f"The table has been read already; give {option(name)} to read_counts.")
        keep(settings.table.notes)
        return settings.table
    request = replace(make_request(settings), design=design, may_use=may_use)
    whole = _open(settings, request)
    whole = without_other_features(one_genome(whole, request.genome), request.genes)
    names = unique_names(whole, request.genes)
    genes = select_genes(whole, names, [] if every_gene else request.genes)
    spike_ins = find_spike_ins(whole, names, request.spike_ins)
    whole = replace(whole, outside_totals=sorted({*whole.outside_totals, *spike_ins}))
    whole, nascent = (whole, None) if request.nascent is None else apart(whole)
    metadata = join_cell_info(whole, request.cell_info)
    totals = cell_totals(whole, names)
    candidates = cells_with_molecules(whole, request, kept_cells(metadata, request), totals)
    sizes = size_factors(metadata, request.size_factor, candidates, totals)
    if nascent is not None:
        nascent_totals = cell_totals(nascent, names)
        sizes, nascent_sizes = sizes_of_both(metadata, request.nascent_size_factor, sizes, nascent_totals)
    kept = sizes.kept
    groups = cell_groups(metadata, request, kept)
    times = cell_times(metadata, request, kept)
    cells = pd.DataFrame(
        {"size": sizes.normalised(times), "raw_size": sizes.raw, "total": totals[kept]},
        index=pd.Index(whole.cell_names, name="cell")[kept],
    )
    if request.by:
        cells["group"] = groups.tolist()
    if times is not None:
        cells["time"] = times
    if request.copies is not None:
        cells["copies"] = cell_copies(metadata.get(request.copies, "copies").take(kept))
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
        sites=_sites(metadata, request, genes, kept),
        time_unit=request.time_unit,
        half_lives=_half_lives(whole, request, names, genes),
        spike_ins=frozenset(names[gene] for gene in spike_ins),
        outside_totals=frozenset(names[gene] for gene in whole.outside_totals),
        spike_ins_were_named=request.spike_ins is not None,
        read_gene_columns=partial(own_gene_info, whole, names),
        read_cell_columns=partial(usable_cell_columns, metadata, kept),
        adjust=covariate_names(metadata, request.adjust, kept),
    )
    if not np.array_equal(genes, np.arange(len(names))):
        stores = [store.select(np.arange(len(names)), kept) for store in whole.counts.values()]
        every = replace(
            dataset, genes=names, written_names=whole.gene_names, stores=stores, sites=None, half_lives=None
        )
        dataset = replace(dataset, whole=every)
    if nascent is not None:
        dataset = replace(dataset, nascent=nascent_dataset(dataset, nascent, genes, nascent_sizes, nascent_totals))
    describe(dataset, metadata, request, kept, len(names))
    return dataset


@keeping_notes()
def _read_with_notes(settings: ReadSettings) -> Dataset:
    dataset = read_dataset(settings)
    return replace(dataset, notes=kept_notes())


read_counts = python_function("read_counts", ReadSettings, _read_with_notes)


def _open(settings: ReadSettings, request: Request) -> CountTable:
    """All genes and cells of the table, or of the samples that stand in its place."""
    if settings.samples is None:
        return open_table(settings.table, request)
    from burstfit.io.samples import open_samples  # It needs SciPy, which is slow to import.

    return open_samples(settings.samples, request)


def _group_names(columns: list[str], levels: list[str]) -> list[str]:
    """Each count column crossed with each value of the column `by`, as `c57:G1`."""
    if len(columns) == 1:
        return levels
    return [f"{column}:{level}" if level else column for column in columns for level in levels]


def _sites(metadata: CellMetadata, request: Request, genes: Ints, kept: Ints) -> Store | Counts | None:
    """The kept cells' site calls: for each gene where the table is long, and otherwise one for each cell."""
    if metadata.table.sites is not None:
        return metadata.table.sites.select(genes, kept)
    columns = [metadata.get(name, "site").take(kept) for name in request.site]
    return site_calls(columns, request.site_threshold) if columns else None


def _half_lives(table: CountTable, request: Request, names: list[str], genes: Ints) -> Floats | None:
    """The chosen genes' half-lives in hours, if any are given. Times in real units need one for every gene."""
    if request.half_life is None:
        return None
    hours = half_lives(table, request.half_life, names, genes)
    lacking = [names[gene] for gene in genes[np.isnan(hours)]]
    if lacking and request.time_unit in HOURS_PER_UNIT:
        known = listing((names[gene] for gene in genes[~np.isnan(hours)]), 3)
        choice = f", or choose among {known} with {option('gene')} or {option('genes_file')}" if known else ""
        raise InputError(
            f"{option('half_life', str(request.half_life))} gives none for {listing(lacking, 3)}, so times in "
            f"{request.time_unit} cannot be turned into lifetimes. Add the half-lives{choice}."
        )
    return hours
