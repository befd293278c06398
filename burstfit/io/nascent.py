"""Nascent counts beside the mature ones: a second layer of a matrix, or a second column of a long table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.dataset import Dataset
from burstfit.data.stores import Dense, Store, side_by_side
from burstfit.errors import InputError, UsageError
from burstfit.io.cell_metadata import CellMetadata
from burstfit.io.count_table import CountTable
from burstfit.io.names import key
from burstfit.io.request import Request
from burstfit.io.sheet import Sheet
from burstfit.io.size_factors import SizeFactors, has_many_genes, size_factors
from burstfit.messages import counted, note, option
from burstfit.quoting import quote

_GENES_COMPARED = 200


def with_both_columns(sheet: Sheet, request: Request) -> Request:
    """The request for a sheet's mature column, by default that headed `count`, and then its nascent one."""
    nascent = sheet.get(str(request.nascent), "nascent")
    if len(request.count) > 1 or not (request.count or sheet.find("count")):
        raise UsageError(f"With {option('nascent')}, give {option('count')} the one column of mature counts.")
    mature = sheet.get(request.count[0] if request.count else "count", "count")
    if mature is nascent:
        raise UsageError(f"{option('nascent')} names the column of mature counts, {mature.title}. Give another.")
    return replace(request, count=[mature.name, nascent.name])


def with_nascent_counts(open_layer: Callable[[Request], CountTable], request: Request) -> CountTable:
    """What `open_layer` gives, with two `counts` if nascent ones are asked for: the mature and then the nascent.

    A sheet has both already, and otherwise a second layer is read. Samples get theirs before they are joined, since
    their cells may have the same names.
    """
    table = open_layer(request)
    if request.nascent is None:
        return table
    if len(table.counts) == 2:
        named = str(request.nascent)
        nascent_last = sorted(table.counts, key=lambda name: (name == named, key(name) == key(named)))
        return replace(table, counts={name: table.counts[name] for name in nascent_last})
    wanted = option("nascent", request.nascent)
    try:
        other = open_layer(replace(request, layer=request.nascent, nascent=None))
    except UsageError:
        raise UsageError(f"{wanted} needs a second layer or column of counts, which {table.source} lacks.") from None
    except InputError as error:
        raise InputError(f"{wanted}: {str(error).replace(f' for {option("layer")}', '')}") from None
    (mature,) = table.counts.values()
    nascent = _matched(other, table)
    genes = np.unique(np.linspace(0, len(table.gene_names[0]) - 1, _GENES_COMPARED).astype(np.int64))
    cells = np.arange(len(table.cell_names))
    mature_rows, nascent_rows = (store.select(genes, cells).rows(np.arange(len(genes))) for store in (mature, nascent))
    if np.array_equal(mature_rows, nascent_rows):
        raise InputError(f"{table.source}: {wanted} gives the same counts as the mature ones. Give two layers.")
    if request.layer is None and (mature_rows >= nascent_rows).all():
        raise InputError(
            f"{table.source}: the main matrix is nowhere below {quote(str(request.nascent))}, so it seems to include "
            f"those molecules. Name the layer of mature ones with {option('layer')}."
        )
    return replace(table, counts={**table.counts, f"nascent {request.nascent}": nascent})


def _matched(other: CountTable, table: CountTable) -> Store:
    """The other layer's counts, in the table's genes and cells. kallisto leaves out the cells that have none there."""
    (store,) = other.counts.values()
    genes = np.arange(len(table.gene_names[0]))
    if other.gene_names[0] != table.gene_names[0]:
        raise InputError(f"{table.source}: the two layers list different genes, or list them in another order.")
    if other.cell_names == table.cell_names:
        return store
    names = pd.Index(other.cell_names)
    if not (names.is_unique and names.isin(table.cell_names).any()):
        raise InputError(f"{table.source}: the cells of the two layers cannot be matched by their names.")
    cells = names.get_indexer(pd.Index(table.cell_names))
    if (cells < 0).any():
        note(f"The nascent layer lacks {counted(int((cells < 0).sum()), 'cell')}, whose counts there are taken as 0.")
    with_empty_cell = side_by_side([store, Dense(np.zeros((len(genes), 1), np.int32))])
    return with_empty_cell.select(genes, np.where(cells < 0, len(names), cells))


def apart(table: CountTable) -> tuple[CountTable, CountTable]:
    """The mature and the nascent counts of `with_nascent_counts`, as a table each."""
    mature, nascent = (replace(table, counts={name: store}) for name, store in table.counts.items())
    return mature, nascent


def sizes_of_both(
    metadata: CellMetadata, choice: str | None, mature: SizeFactors, totals: Floats
) -> tuple[SizeFactors, SizeFactors]:
    """The mature and the nascent size factors, of the cells that have both. `totals` are those of the nascent layer.

    Unless the user has made a `choice`, a layer has its own totals where the mature one has totals and there are genes
    enough, and otherwise the same size factor.
    """
    if choice in (None, "auto"):
        has_own_totals = mature.name == "total" or (mature.is_total and has_many_genes(metadata.table))
        choice = "total" if has_own_totals else mature.name
    nascent = size_factors(metadata, str(choice), mature.kept, totals)
    return mature._replace(kept=nascent.kept, raw=mature.raw[np.isin(mature.kept, nascent.kept)]), nascent


def nascent_dataset(mature: Dataset, table: CountTable, genes: Ints, sizes: SizeFactors, totals: Floats) -> Dataset:
    """The data set of the nascent `table`'s `genes`, in the same cells as the mature one."""
    (store,) = table.counts.values()
    cells = mature.cells.assign(size=sizes.normalised(None), raw_size=sizes.raw, total=totals[sizes.kept])
    whole = None
    if mature.whole is not None:
        whole = nascent_dataset(mature.whole, table, np.arange(len(mature.whole.genes)), sizes, totals)
    stores = [store.select(genes, sizes.kept)]
    return replace(
        mature, stores=stores, cells=cells, size_factor=sizes.name, table_mean_size=sizes.table_mean, whole=whole
    )
