"""Tables with a column for each cell, gene or condition."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from burstfit.errors import InputError
from burstfit.reporting import note
from burstfit.tables import vocabulary
from burstfit.tables.columns import counts_up, is_empty, is_measurement, is_sum, refuse_histogram
from burstfit.tables.limits import require_shape
from burstfit.tables.long import gene_columns, named_counts
from burstfit.tables.names import listing, quote
from burstfit.tables.orientation import genes_in_rows, template
from burstfit.tables.ragged import is_ragged, read_ragged
from burstfit.tables.request import Request
from burstfit.tables.sheet import Column, Sheet
from burstfit.tables.stores import Counts, Dense, to_counts
from burstfit.tables.table import Table, combine, numbered

_FEW_COLUMNS = 50


def read_wide(sheet: Sheet, request: Request) -> Table:
    names = _row_names(sheet)
    if names is None or names.is_numeric:
        refuse_histogram(sheet, request)
    if not sheet.has_header and len(sheet.columns) > 1 and not (request.count or request.weight or request.genes_in):
        raise InputError(
            f"{sheet.source} has no header: its first row is {listing(column.text(0) for column in sheet.columns[:4])}. "
            "Add a line of column names, or give --genes-in rows, --genes-in columns or --count with a number."
        )
    if genes_in_rows(sheet, names, request):
        return _read_gene_rows(sheet, names, request)
    return _read_cell_rows(sheet, names, request)


def _row_names(sheet: Sheet) -> Column | None:
    """The column that names the rows: one headed so, else distinct text at either side, else an index."""
    headed = gene_columns(sheet) or [column for column in sheet if vocabulary.names_cells(column.name)]
    first = sheet.columns[0]
    is_index = not first.name or (len(sheet.columns) > 1 and vocabulary.names_index(first.name))
    if headed and (not is_index or first.is_numeric):
        return headed[0]
    sides = dict.fromkeys([*sheet.columns[:2], sheet.columns[-1]])
    texts = [c for c in sides if not c.is_numeric and (not c.name or 2 * len(c.labels.levels) > sheet.height)]
    if len(sheet.columns) > 1 and texts:
        return texts[0]
    return first if is_index and len(sheet.columns) > 1 else None


def _inner(columns: list[Column], is_other: Callable[[Column], bool]) -> list[Column]:
    """The columns without the others at either side. Amid many counts, an odd column is a fault and not a remark."""
    start = next((j for j, column in enumerate(columns) if not is_other(column)), len(columns))
    stop = next((j for j in range(len(columns), start, -1) if not is_other(columns[j - 1])), start)
    return columns[start:stop]


def _stack(sheet: Sheet, columns: list[Column]) -> tuple[list[Column], Counts]:
    """The counts with a row for each column, less a last column that adds up the others."""
    values = np.empty((len(columns), sheet.height), dtype=np.int32)
    for row, column in zip(values, columns, strict=True):
        row[:] = to_counts(column.numbers(), column.fault)
    if (values[-1] >= values[0]).all() and is_sum(values[-1], values[:-1]):
        note(f"{sheet.source}: column {columns[-1].title} adds up the others, so it is not read as counts.")
        return columns[:-1], values[:-1]
    return columns, values


def _require_columns(sheet: Sheet, columns: list[Column]) -> None:
    if not columns:
        last = sheet.columns[-1]
        raise InputError(
            f"{sheet.source} has no column of counts among {listing(column.name for column in sheet)} (column "
            f"{last.title} starts with {quote(last.text(0))}). Check that it is a table of counts, or give --count."
        )


def _others(sheet: Sheet, *used: Column | None) -> list[Column]:
    taken = set(used)
    return [column for column in sheet if column not in taken]


def _read_gene_rows(sheet: Sheet, names: Column | None, request: Request) -> Table:
    free = _others(sheet, names, *request.gene_columns(sheet))
    numeric = [column for column in free if column.is_numeric]
    templates = Counter(template(column.name) for column in numeric)
    in_series = len(numeric) >= 6 and sum(n for text, n in templates.items() if "#" in text) >= 0.75 * len(numeric)

    def is_annotation(column: Column) -> bool:
        form = template(column.name)
        if "#" in form and templates[form] > (column in numeric[:1] + numeric[-1:]):
            return False
        if vocabulary.describes_genes(column.name) or not column.is_numeric:
            return True
        return templates[form] == 1 and "#" not in form and (in_series or is_measurement(column))

    inner = _inner(free, is_annotation) or [c for c in numeric if not vocabulary.describes_genes(c.name)]
    cells = [column for column in inner if not (column.name and vocabulary.describes_genes(column.name))]
    _require_columns(sheet, cells)
    require_shape(sheet.source, sheet.height, len(cells), sheet.height * len(cells))
    cells, values = _stack(sheet, cells)
    second = [
        c
        for c in _others(sheet, names, *cells)
        if vocabulary.names_genes(c.name) or c.name.lower() in ("name", "id", "description")
    ]
    kinds = [column.labels.tolist() for column in [names, *second] if column is not None] or [numbered(sheet.height)]
    if names is not None and not any(kinds[0]):
        names.require(np.zeros(1, dtype=bool), "stands where the gene's name belongs. Name the genes.")
    return Table(
        sheet.source,
        "a matrix with genes in rows",
        {"": Dense(values.T)},
        kinds,
        [column.name for column in cells],
        cell_columns=Sheet(sheet.source, []),
        gene_columns=Sheet(sheet.source, _others(sheet, *cells)),
        set_aside=_others(sheet, names, *cells, *second),
    )


def _gene_columns(sheet: Sheet, names: Column | None, request: Request) -> list[Column]:
    """The columns of counts in a table with a row per cell."""
    free = _others(sheet, names, *request.cell_columns(sheet))

    def is_known(column: Column) -> bool:
        is_index = not request.weight and len(free) > 1 and counts_up(column)
        return not column.is_numeric or (sheet.has_header and vocabulary.describes_cells(column.name)) or is_index

    if len(free) > _FEW_COLUMNS:
        # Among thousands of genes, a few have names such as `y` or `Dip-B`; a column's place then counts too.
        inner = _inner(free, lambda column: is_known(column) or is_measurement(column))
        dropped = [column for column in _others(sheet, *inner) if column in free and not is_known(column)]
        inner = [column for column in inner if column.name not in vocabulary.SIZE_COLUMNS]
        return inner if len(dropped) < min(len(inner), 20) else [column for column in free if not is_known(column)]
    unknown = [
        column for column in free if not is_known(column) and not (is_empty(column) and column.name.startswith("NaN"))
    ]
    labelled = [column for column in unknown if vocabulary.counted_gene(column.name)]
    if len(labelled) > 1:
        return labelled
    whole = [column for column in unknown if not is_measurement(column)]
    # If fractions are the rule, the table is normalised, and its columns of zeros are no counts either.
    is_normalised = len(unknown) - len(whole) > sum(bool(np.nansum(c.numbers(strict=False))) for c in whole)
    if is_normalised and not any(vocabulary.names_counts(c.name) or c in labelled for c in whole):
        return unknown
    return whole or (free if len(sheet.columns) == 1 else [])


def _read_cell_rows(sheet: Sheet, names: Column | None, request: Request) -> Table:
    columns = named_counts(sheet, request) if request.count else _gene_columns(sheet, names, request)
    _require_columns(sheet, columns)
    require_shape(sheet.source, len(columns), sheet.height, sheet.height * len(columns))
    columns, values = _stack(sheet, columns)
    if is_ragged(sheet, names, columns, values, request):
        return read_ragged(sheet, columns, values, request)
    if names is not None and len(columns) == 1 and not (request.count or request.weight):
        _refuse_hidden_genes(sheet, names, request)
    headers = [column.name for column in columns]
    as_groups = len(request.count) > 1
    is_unnamed = as_groups or (len(columns) == 1 and not sheet.has_header)
    layout = "a table with cells in rows" if len(sheet.columns) > 1 else "one column of counts"
    return Table(
        sheet.source,
        "a histogram" if request.weight else layout,
        {name: Dense(values[j : j + 1]) for j, name in enumerate(headers)} if as_groups else {"": Dense(values)},
        [] if is_unnamed else [headers, [vocabulary.counted_gene(header) for header in headers]],
        numbered(sheet.height) if names is None else names.labels.tolist(),
        cell_columns=Sheet(sheet.source, _others(sheet, *columns)),
        gene_columns=Sheet(sheet.source, []),
        set_aside=_others(sheet, names, *columns),
    )


def _refuse_hidden_genes(sheet: Sheet, names: Column, request: Request) -> None:
    """A long table whose gene column has an unknown header would have its genes pooled."""
    selectors = request.selectors(sheet)
    cells = combine(names.labels.codes, *(column.labels.codes for column in selectors))
    if 2 * (cells.max() + 1) > sheet.height:
        return
    for column in _others(sheet, names, *selectors):
        if not column.is_numeric and combine(cells, column.labels.codes).max() + 1 == sheet.height:
            raise InputError(
                f"{sheet.source} has a row for each cell and each {column.title} ({listing(column.labels.levels, 3)}). "
                f"Give --by {column.title} to fit these apart, or head the column 'gene'."
            )
