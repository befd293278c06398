"""Several samples' tables as one: their cells side by side, and their genes matched by name.

Here `rows` holds the positions of one sample's genes among those of all samples.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from burstfit.arrays import Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.stores import MISSING, Dense, Sparse, Store
from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.labels import first_rows
from burstfit.io.limits import require_shape, require_within_limit
from burstfit.io.names import key
from burstfit.io.request import Request
from burstfit.io.sheet import ArrowValues, Column, Origin, Sheet
from burstfit.messages import counted, note, option
from burstfit.quoting import listing


def join_samples(tables: list[CountTable], samples: Sheet, request: Request) -> CountTable:
    """One table of all the samples' cells, in order, with the columns of `samples` as columns about them.

    `samples` has a row for each of `tables`. A gene that a sample lacks is missing in its cells, unless the option
    `absent` says that it is zero.
    """
    source = samples.source
    rows, gene_names = _match_genes(tables)
    gene_count = len(gene_names[0]) if gene_names else 1
    cell_names = [name for table in tables for name in table.cell_names]
    require_shape(source, genes=gene_count, cells=len(cell_names), stored=0)
    _note_lacking_genes(tables, rows, gene_names, request)

    if_absent = 0 if request.absent == "zero" else MISSING
    counts = {
        name: _side_by_side(stores, rows, gene_count, if_absent, source)
        for name, stores in _stores_by_count_column(tables).items()
    }
    sites = [table.sites for table in tables if table.sites is not None]
    if 0 < len(sites) < len(tables):
        raise InputError(f"{source}: only some samples give sites for each gene. Leave out {option('site')}.")
    times = [table.times for table in tables if table.times is not None]

    row_cells = _row_cells(tables)
    row_genes = [
        own if table.row_genes is None else own[table.row_genes] for table, own in zip(tables, rows, strict=True)
    ]
    own_columns = _stacked([table.cell_columns for table in tables], row_cells, source)
    of_cells = samples.take(np.repeat(np.arange(len(tables)), [len(own) for own in row_cells]))
    set_aside = {column.name: (column, evidence) for table in tables for column, evidence in table.set_aside.items()}
    is_long = any(table.row_cells is not None for table in tables)
    return CountTable(
        source=source,
        layout=f"{counted(len(tables), 'sample')}, in {' or '.join(dict.fromkeys(table.layout for table in tables))}",
        counts=counts,
        gene_names=gene_names,
        cell_names=cell_names,
        cell_columns=Sheet(source, of_cells.columns + _not_replaced(own_columns, samples)),
        gene_columns=_stacked([table.gene_columns for table in tables], row_genes, source),
        row_cells=np.concatenate(row_cells) if is_long else None,
        row_genes=np.concatenate(row_genes),
        shares_cells=all(table.shares_cells for table in tables),
        sites=_side_by_side(sites, rows, gene_count, NO_SITE_CALL, source) if sites else None,
        times=np.concatenate(times) if times else None,
        set_aside=dict(set_aside.values()),
    )


# Genes


def _match_genes(tables: list[CountTable]) -> tuple[list[Ints], list[list[str]]]:
    """Each sample's `rows`, and each kind of name of all the genes, in order of appearance.

    Genes are matched by the kind of name that matches most, such as IDs where symbols have changed.
    """
    named = [table for table in tables if table.gene_names]
    if not named:
        return [np.zeros(1, dtype=np.int64)] * len(tables), []
    if len(named) < len(tables) and len({name for table in named for name in table.gene_names[0]}) > 1:
        unnamed = next(table for table in tables if not table.gene_names)
        raise InputError(f"{unnamed.source} does not name its gene, and other samples have several. Give it a header.")
    kinds_by_table = [table.gene_names or named[0].gene_names for table in tables]
    kinds = [list(kind) for kind in zip(*kinds_by_table, strict=False)]  # Only those that every sample has.
    telling = [kind for kind in kinds if all(all(names) and len(set(names)) == len(names) for names in kind)]
    codes = min(map(_gene_codes, telling or kinds[:1]), key=np.max)

    rows = np.split(codes, np.cumsum([len(names) for names in kinds[0]])[:-1])
    for table, own in zip(tables[1:], rows[1:], strict=True):
        if own.min() >= len(rows[0]) and len(own) > 1:
            raise InputError(
                f"{tables[0].source} and {table.source} have no gene in common: the first has "
                f"{listing(kinds[0][0], 3)}, the second {listing(table.gene_names[0], 3)}. "
                "Give the genes the same names in both."
            )
    first = first_rows(codes)
    return rows, [np.concatenate(kind, dtype=object)[first].tolist() for kind in kinds]


def _gene_codes(names_by_table: list[list[str]]) -> Ints:
    """For all the samples' genes in turn, a code that is equal for the same name. Namesakes are matched in order."""
    keys: list[tuple[str, int]] = []
    for names in map(pd.Series, names_by_table):
        keys += zip(names, names.groupby(names).cumcount(), strict=True)
    return pd.factorize(pd.Series(keys))[0]


def _note_lacking_genes(tables: list[CountTable], rows: list[Ints], names: list[list[str]], request: Request) -> None:
    """Say which genes some samples lack, and what is made of that."""
    lacking = np.flatnonzero(np.bincount(np.concatenate(rows)) < len(tables))
    if not len(lacking):
        return
    genes = f"{counted(len(lacking), 'gene')} ({listing((names[0][gene] for gene in lacking), 3)})"
    if request.absent == "zero":
        note(f"Some samples lack {genes}, whose counts there are taken as zero.")
    else:
        remedy = f"If they were left out for having no molecules, give {option('absent', 'zero')}."
        note(f"Some samples lack {genes}, whose counts there are missing. {remedy}")


# Counts


def _stores_by_count_column(tables: list[CountTable]) -> dict[str, list[Store]]:
    """Each sample's counts, for each count column. Where there is only one, its name may differ."""
    first = tables[0]
    if all(len(table.counts) == 1 for table in tables):
        return {next(iter(first.counts)): [store for table in tables for store in table.counts.values()]}
    for table in tables:
        if table.counts.keys() != first.counts.keys():
            raise InputError(
                f"{first.source} has counts in {listing(first.counts)}, but {table.source} in {listing(table.counts)}. "
                f"Head them alike, or choose with {option('count')}."
            )
    return {name: [table.counts[name] for table in tables] for name in first.counts}


def _side_by_side(stores: list[Store], rows: list[Ints], gene_count: int, if_absent: int, source: str) -> Store:
    """One matrix of all genes by all cells, with the value `if_absent` where a sample lacks a gene."""
    dense = [store.values for store in stores if isinstance(store, Dense)]
    if len(dense) == len(stores):
        ends = np.cumsum([values.shape[1] for values in dense])
        require_within_limit(source, gene_count * ends[-1], "stored counts")
        joined = np.full((gene_count, ends[-1]), if_absent, dtype=np.int32, order="F")
        for values, own, end in zip(dense, rows, ends, strict=True):
            joined[own, end - values.shape[1] : end] = values
        return Dense(joined)

    fill = next((store.fill for store in stores if isinstance(store, Sparse) and store.fill is not None), None)
    parts = []
    for store, own in zip(stores, rows, strict=True):
        matrix = _as_sparse(store, fill)
        lacking = np.setdiff1d(np.arange(gene_count), own)
        shape = (len(lacking), matrix.shape[1])
        if fill in (None, if_absent):
            padding = scipy.sparse.csr_array(shape, dtype=np.int32)
        else:
            require_within_limit(source, shape[0] * shape[1], "stored counts")
            padding = _as_sparse(Dense(np.full(shape, if_absent, dtype=np.int32)), fill)
        parts.append(scipy.sparse.vstack([matrix, padding], format="csr")[np.argsort(np.concatenate([own, lacking]))])
    require_within_limit(source, sum(part.nnz for part in parts), "stored counts")
    return Sparse(scipy.sparse.hstack(parts, format="csr"), fill)


def _as_sparse(store: Store, fill: int | None) -> scipy.sparse.csr_array:
    """The matrix of a `Sparse` with this `fill` that holds what the store does."""
    if isinstance(store, Dense):
        values = store.values
    elif store.fill == fill:
        return store.matrix.tocsr()
    else:  # A pair without an entry would now pass for `fill`.
        listed = store.matrix.tocoo()
        values = np.full(listed.shape, MISSING, dtype=np.int32)
        values[listed.coords] = listed.data
    stored = np.nonzero(values != fill)
    return scipy.sparse.csr_array((values[stored], stored), shape=values.shape)


# Columns about cells and genes


def _row_cells(tables: list[CountTable]) -> list[Ints]:
    """For each sample: the cell of each row of its `cell_columns`, among all the samples' cells."""
    row_cells = []
    earlier_cells = 0
    for table in tables:
        own = np.arange(len(table.cell_names)) if table.row_cells is None else table.row_cells
        row_cells.append(earlier_cells + own)
        earlier_cells += len(table.cell_names)
    return row_cells


def _stacked(sheets: list[Sheet], row_owners: list[Ints], source: str) -> Sheet:
    """The sheets one below another, with columns matched by name. One that a sheet lacks is empty in its rows.

    `row_owners` has the cell or gene of each row of each sheet, and so gives the height of one without columns.
    """
    heights = [len(owners) for owners in row_owners]
    names = {key(column.name) or column.name: column.name for sheet in sheets for column in sheet if column.name}
    columns = []
    for position, name in enumerate(names.values()):
        parts = [sheet.find(name) for sheet in sheets]
        columns.append(replace(_stacked_column(parts, heights, source), position=position))
    return Sheet(source, columns)


def _stacked_column(parts: list[Column | None], heights: list[int], source: str) -> Column:
    """One column from each sample's part of it. Messages about a value still name its own file and line."""
    present = [part for part in parts if part is not None]
    ends = np.cumsum(heights)

    def place(row: int) -> str:
        """What a message calls one row."""
        sample = int(np.searchsorted(ends, row, side="right"))
        part = parts[sample]
        if part is None:
            return f"sample {sample + 1}"
        return f"sample {sample + 1} ({part.origin.source}, {part.place(row - ends[sample] + heights[sample])})"

    def texts(position: int) -> ArrowValues:
        """All rows as they were written."""
        chunks = []
        for part, height in zip(parts, heights, strict=True):
            codes, levels = (np.zeros(height, dtype=np.int64), [""]) if part is None else part.labels
            chunks.append(pa.array(levels, pa.string()).take(codes))
        return pa.chunked_array(chunks)

    separators = {part.origin.separator for part in present if not part.is_parsed}
    if separators:
        stored = texts(0)
    else:
        pairs = zip(parts, heights, strict=True)
        numbers = [np.full(height, np.nan) if part is None else part.numbers() for part, height in pairs]
        stored = pa.array(np.concatenate(numbers), from_pandas=True)
    separator = ";" if ";" in separators else min(separators, default="")
    return Column(present[0].name, 0, stored, Origin(source, place, separator, verbatim=texts))


def _not_replaced(own_columns: Sheet, samples: Sheet) -> list[Column]:
    """The files' columns about cells, but for those whose name the sample sheet has too."""
    replaced = [column for column in own_columns if samples.find(column.name) is not None]
    if replaced:
        note(f"{samples.source} replaces the files' own {listing(column.name for column in replaced)}.")
    return own_columns.without(*replaced)
