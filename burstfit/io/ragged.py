"""Ragged tables: a column for each condition or time, each with cells of its own and padded to the longest.

    0min,10min
    3,12
    0,25
    ,9

Here `counts` has the shape (columns, rows), with `MISSING` for padding and for gaps.
"""

import numpy as np

from burstfit.arrays import Ints
from burstfit.data.stores import MISSING, Entries, Store, store_entries
from burstfit.errors import InputError, UsageError
from burstfit.io.cell_metadata import convert_time
from burstfit.io.count_table import CountTable
from burstfit.io.layout import Layout, Role
from burstfit.io.layout.values import unpadded_lengths
from burstfit.io.limits import require_shape
from burstfit.io.request import TIME_IN_HEADERS, Request, as_number
from burstfit.io.sheet import Sheet
from burstfit.io.wide import stack_counts
from burstfit.messages import option
from burstfit.quoting import listing, quote


def read_ragged(layout: Layout, request: Request) -> CountTable:
    """The counts of ragged columns, with a cell for each field above the padding.

    The columns are separate genes, unless the options make them the times of one gene, or its groups.
    """
    sheet = layout.sheet
    count_columns = layout.columns(Role.COUNTS)
    require_shape(sheet.source, genes=len(count_columns), cells=sheet.height, stored=sheet.height * len(count_columns))
    counts = stack_counts(count_columns)
    headers = [column.name for column in count_columns]
    is_cell = np.arange(sheet.height) < unpadded_lengths(counts != MISSING)[:, None]
    column_of_cell, row_of_cell = np.nonzero(is_cell)
    cell_counts = counts[is_cell]
    cells = np.arange(len(cell_counts))
    if not len(cells):
        raise InputError(f"{sheet.source} has no count in {listing(headers)}. Check the step that wrote it.")
    _refuse_time_column(sheet, headers, request)

    def one_gene(own_cells: Ints) -> Store:
        """A matrix of one gene by all cells, in which only these have an entry."""
        entries = Entries(genes=np.zeros_like(own_cells), cells=own_cells, values=cell_counts[own_cells])
        return store_entries(entries, (1, len(cells)), fill=None)

    times = None
    gene_names = []
    if request.has_time_headers:
        times = np.array([_header_time(sheet, header, headers, request) for header in headers])[column_of_cell]
        stores = {"": one_gene(cells)}
    elif len(request.count) > 1:
        stores = {header: one_gene(cells[column_of_cell == position]) for position, header in enumerate(headers)}
    else:
        entries = Entries(genes=column_of_cell, cells=cells, values=cell_counts)
        stores = {"": store_entries(entries, (len(headers), len(cells)), fill=None)}
        gene_names = [headers]

    places = zip(column_of_cell.tolist(), row_of_cell.tolist(), strict=True)
    return CountTable(
        source=sheet.source,
        layout="ragged columns, " + ("each with cells of its own" if times is None else "one for each time"),
        counts=stores,
        gene_names=gene_names,
        cell_names=[f"{headers[column]}:{row + 1}" for column, row in places],
        cell_columns=Sheet(sheet.source, []),
        gene_columns=Sheet(sheet.source, []),
        shares_cells=False,
        times=times,
        set_aside=layout.set_aside,
    )


def _refuse_time_column(sheet: Sheet, headers: list[str], request: Request) -> None:
    """Refuse the name of a column for the option `time`, since a ragged table has no columns about cells."""
    if request.time is None or request.has_time_headers or as_number(request.time) is not None:
        return
    raise UsageError(
        f"{sheet.source} has no column {quote(str(request.time))} for {option('time')}. "
        f"If its headers ({listing(headers, 3)}) are the times of one gene, give {option('time', TIME_IN_HEADERS)}."
    )


def _header_time(sheet: Sheet, header: str, headers: list[str], request: Request) -> float:
    """The time that a header such as `10min` gives, in the unit that was asked for."""
    time = convert_time(header, request)
    if time is None:
        example = "0.5" if request.time_unit == "lifetimes" else "10min"
        times = [other for other in headers if convert_time(other, request) is not None]
        choice = f", or choose among {listing(times, 3)} with {option('count')}" if times else ""
        raise InputError(
            f"{sheet.source}: the header {quote(header)} is not a time in {request.time_unit}, such as {example}. "
            f"Check {option('time_unit')}{choice}."
        )
    return time
