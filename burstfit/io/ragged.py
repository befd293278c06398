"""Ragged tables: a column for each condition or time, each with cells of its own and padded to the longest.

    0min,10min
    3,12
    0,25
    ,9

Here `counts` has the shape (columns, rows), with `MISSING` for padding and for gaps.
"""

import numpy as np

from burstfit.arrays import Ints
from burstfit.data.stores import MISSING, Counts, Entries, Store, store_entries
from burstfit.errors import InputError, UsageError
from burstfit.io import vocabulary
from burstfit.io.cell_metadata import convert_time
from burstfit.io.count_table import CountTable
from burstfit.io.request import TIME_IN_HEADERS, Request, as_number
from burstfit.io.sheet import Column, Sheet
from burstfit.io.size_factors import MIN_GENES_FOR_TOTALS
from burstfit.messages import option
from burstfit.quoting import listing, quote

_PADDING_PER_GAP = 4
"""Counts that are merely missing lie anywhere. Ragged columns have many times more empty fields at their ends."""


def is_ragged(
    sheet: Sheet, name_column: Column | None, count_columns: list[Column], counts: Counts, request: Request
) -> bool:
    """Whether the counts in a row belong to different cells.

    They do if nothing says that a row is a cell, and either the headers are times or the columns end unevenly.
    """
    if request.has_time_headers:
        return True
    if len(sheet.columns) == 1 or _describes_rows(sheet, name_column, count_columns, request):
        return False
    if all(vocabulary.is_time(column.name) for column in count_columns):
        return True
    if request.size_factor == "total" or len(count_columns) >= MIN_GENES_FOR_TOTALS:
        return False
    lengths = _unpadded_lengths(counts)
    padding = (sheet.height - lengths[lengths > 0]).sum()
    gaps = lengths.sum() - (counts != MISSING).sum()
    return bool(padding > max(1, _PADDING_PER_GAP * gaps))


def read_ragged(sheet: Sheet, count_columns: list[Column], counts: Counts, request: Request) -> CountTable:
    """The counts of a sheet that `is_ragged`, with a cell for each field above the padding.

    The columns are separate genes, unless the options make them the times of one gene, or its groups.
    """
    headers = [column.name for column in count_columns]
    is_cell = np.arange(sheet.height) < _unpadded_lengths(counts)[:, None]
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
        times = np.array([_header_time(sheet, header, request) for header in headers])[column_of_cell]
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
        set_aside=sheet.without(*count_columns),
    )


def _describes_rows(sheet: Sheet, name_column: Column | None, count_columns: list[Column], request: Request) -> bool:
    """Whether an option or a column names or describes the rows, which makes each of them one cell."""
    if request.weight or request.cell_columns(sheet) or request.cell_info is not None:
        return True
    if name_column is not None and (vocabulary.names_cells(name_column.name) or not name_column.is_numeric):
        return True
    return any(vocabulary.describes_cells(column.name) for column in sheet.without(name_column, *count_columns))


def _unpadded_lengths(counts: Counts) -> Ints:
    """Per column: the number of rows down to its last count."""
    has_count = counts != MISSING
    padding = has_count[:, ::-1].argmax(axis=1)
    return np.where(has_count.any(axis=1), counts.shape[1] - padding, 0)


def _refuse_time_column(sheet: Sheet, headers: list[str], request: Request) -> None:
    """Refuse the name of a column for the option `time`, since a ragged table has no columns about cells."""
    if request.time is None or request.has_time_headers or as_number(request.time) is not None:
        return
    raise UsageError(
        f"{sheet.source} has no column {quote(str(request.time))} for {option('time')}. "
        f"If its headers ({listing(headers, 3)}) are the times of one gene, give {option('time', TIME_IN_HEADERS)}."
    )


def _header_time(sheet: Sheet, header: str, request: Request) -> float:
    """The time that a header such as `10min` gives, in the unit that was asked for."""
    time = convert_time(header, request)
    if time is None:
        example = "0.5" if request.time_unit == "lifetimes" else "10min"
        raise InputError(
            f"{sheet.source}: the header {quote(header)} is not a time in {request.time_unit}, such as {example}. "
            f"Check {option('time_unit')}, or choose with {option('count')}."
        )
    return time
