"""A column for each condition or time, each with cells of its own and padded to the longest."""

import numpy as np

from burstfit.data.stores import MISSING, Counts, Store, store_rows
from burstfit.errors import InputError, UsageError
from burstfit.io import vocabulary
from burstfit.io.cell_metadata import convert_time
from burstfit.io.count_table import CountTable
from burstfit.io.request import TIME_IN_HEADERS, Request, as_number
from burstfit.io.sheet import Column, Sheet
from burstfit.io.size_factors import MIN_GENES_FOR_TOTALS
from burstfit.messages import option
from burstfit.quoting import listing, quote


def _lengths(values: Counts) -> np.ndarray:
    """Each column's length without its padding."""
    present = values != MISSING
    return np.where(present.any(axis=1), values.shape[1] - present[:, ::-1].argmax(axis=1), 0)


def is_ragged(sheet: Sheet, names: Column | None, columns: list[Column], values: Counts, request: Request) -> bool:
    """Whether a row's counts belong to different cells."""
    if request.has_time_headers:
        return True
    if request.weight or request.cell_columns(sheet) or request.cell_info is not None or len(sheet.columns) == 1:
        return False
    if names is not None and (vocabulary.names_cells(names.name) or not names.is_numeric):
        return False
    if any(vocabulary.describes_cells(column.name) for column in sheet.without(names, *columns)):
        return False
    if all(vocabulary.names_time(column.name) for column in columns):
        return True
    if request.size_factor == "total" or len(columns) >= MIN_GENES_FOR_TOTALS:
        return False
    lengths = _lengths(values)
    padding, gaps = (sheet.height - lengths[lengths > 0]).sum(), lengths.sum() - (values != MISSING).sum()
    return bool(padding > max(1, 4 * gaps))


def read_ragged(sheet: Sheet, columns: list[Column], values: Counts, request: Request) -> CountTable:
    """The columns as separate genes, as groups if `--count` names several, or as the times of one gene."""
    headers = [column.name for column in columns]
    owners, rows = np.nonzero(np.arange(sheet.height) < _lengths(values)[:, None])
    cells, counts = np.arange(len(rows)), values[owners, rows]
    if not len(cells):
        raise InputError(f"{sheet.source} has no count in {listing(headers)}. Check the step that wrote it.")
    one_gene, times = np.zeros_like(cells), None
    stores: dict[str, Store]
    gene_names: list[list[str]]
    if request.has_time_headers:
        times = np.array([_header_time(sheet, header, request) for header in headers])[owners]
        stores, gene_names = {"": store_rows(one_gene, cells, counts, (1, len(cells)), None)}, []
    elif request.time is not None and as_number(request.time) is None:
        raise UsageError(
            f"{sheet.source} has no column {quote(str(request.time))} for {option('time')}. "
            f"If its headers ({listing(headers, 3)}) are the times of one gene, give {option('time', TIME_IN_HEADERS)}."
        )
    elif len(request.count) > 1:
        own = {header: owners == j for j, header in enumerate(headers)}
        stores = {h: store_rows(one_gene[m], cells[m], counts[m], (1, len(cells)), None) for h, m in own.items()}
        gene_names = []
    else:
        stores, gene_names = {"": store_rows(owners, cells, counts, (len(columns), len(cells)), None)}, [headers]
    return CountTable(
        sheet.source,
        "ragged columns, " + ("each with cells of its own" if times is None else "one for each time"),
        stores,
        gene_names,
        [f"{headers[owner]}:{row + 1}" for owner, row in zip(owners.tolist(), rows.tolist(), strict=True)],
        cell_columns=Sheet(sheet.source, []),
        gene_columns=Sheet(sheet.source, []),
        shares_cells=False,
        times=times,
        set_aside=sheet.without(*columns),
    )


def _header_time(sheet: Sheet, header: str, request: Request) -> float:
    time = convert_time(header, request)
    if time is None:
        raise InputError(
            f"{sheet.source}: the header {quote(header)} is not a time in {request.time_unit}, such as "
            f"{'0.5' if request.time_unit == 'lifetimes' else '10min'}. Check {option('time_unit')}, or choose with "
            f"{option('count')}."
        )
    return time
