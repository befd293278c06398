"""Tables with a column for each cell, gene or condition."""

import numpy as np

from burstfit.data.stores import Counts, Dense
from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.column_roles import (
    cell_name_column,
    columns_of_cells,
    columns_of_genes,
    gene_name_columns,
    named_counts,
)
from burstfit.io.count_table import CountTable, combine, numbered
from burstfit.io.histogram import refuse_histogram
from burstfit.io.limits import require_shape
from burstfit.io.names import key
from burstfit.io.orientation import genes_in_rows
from burstfit.io.ragged import is_ragged, read_ragged
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.io.summary_rows import is_sum
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, quoted_option


def read_wide(sheet: Sheet, request: Request) -> CountTable:
    if request.has_time_headers and not sheet.has_header:  # Bare numbers look like counts, until they are called times.
        sheet = sheet.headed_by_first_row()
    names = _row_names(sheet)
    if names is None or names.is_numeric:
        refuse_histogram(sheet, request)
    if not sheet.has_header and len(sheet.columns) > 1 and not (request.count or request.weight or request.genes_in):
        first = listing((column.text(0) for column in sheet), 4)
        raise InputError(
            f"{sheet.source} has no header: its first row is {first}. Add a line of names that are not bare numbers, "
            f"or, if that row holds counts, give {option('genes_in', 'rows')}, {option('genes_in', 'columns')} or "
            f"{option('count')} with a column's number."
        )
    if genes_in_rows(sheet, names, request):
        return _read_gene_rows(sheet, names, request)
    return _read_cell_rows(sheet, names, request)


def _row_names(sheet: Sheet) -> Column | None:
    """The column that names the rows: text without a heading, else one headed so, else distinct text, else an index."""
    if len(sheet.columns) == 1:
        return None
    first = sheet.columns[0]
    index = first if vocabulary.names_index(first.name) else None
    if index is not None and not index.is_numeric:
        return index
    if (headed := cell_name_column(sheet) or next(iter(gene_name_columns(sheet)), None)) is not None:
        return headed
    texts = [column for column in sheet if not column.is_numeric]
    return next((c for c in texts if not c.name or 2 * len(c.labels.levels) > sheet.height), index)


def _stack(sheet: Sheet, columns: list[Column]) -> tuple[list[Column], Counts]:
    """The counts with a row for each column, less a last column that adds up the others."""
    if not columns:
        last = sheet.columns[-1]
        raise InputError(
            f"{sheet.source} has no column of counts among {listing(column.name for column in sheet)} (column "
            f"{last.title} starts with {quote(last.text(0))}). Check that it is a table of counts, or give "
            f"{option('count')}."
        )
    values = np.empty((len(columns), sheet.height), dtype=np.int32)
    for row, column in zip(values, columns, strict=True):
        row[:] = column.counts()
    if len(columns) > 3 and (values[-1] >= values[0]).all() and is_sum(values[-1], values[:-1]):
        note(f"{sheet.source}: column {columns[-1].title} adds up the others, so it is not read as counts.")
        return columns[:-1], values[:-1]
    return columns, values


def _read_gene_rows(sheet: Sheet, names: Column | None, request: Request) -> CountTable:
    if names is not None:
        sheet, names = _drop_cell_facts(sheet, names)
    cells = columns_of_cells(sheet.without(names, *request.gene_columns(sheet)))
    require_shape(sheet.source, sheet.height, len(cells) or 1, sheet.height * len(cells))
    cells, values = _stack(sheet, cells)
    second = [column for column in sheet.without(names, *cells) if _is_second_name(column)]
    kinds = [column.labels.tolist() for column in [names, *second] if column is not None]
    return CountTable(
        sheet.source,
        "a matrix with genes in rows",
        {"": Dense(values.T)},
        kinds or [numbered(sheet.height)],
        [column.name for column in cells],
        cell_columns=Sheet(sheet.source, []),
        gene_columns=Sheet(sheet.source, sheet.without(*cells)),
        set_aside=sheet.without(names, *cells, *second),
    )


def _is_second_name(column: Column) -> bool:
    is_loose = key(column.name) in ("name", "id", "description") and not column.is_numeric
    return is_loose or vocabulary.names_genes(column.name)


def _drop_cell_facts(sheet: Sheet, names: Column) -> tuple[Sheet, Column]:
    """Without rows such as `batch` or `size_factor` above or below the genes."""
    codes, levels = names.labels

    def is_gene(row: int) -> bool:
        label = levels[codes[row]]
        return len(key(label)) < 4 or not label.replace("_", "").isalpha() or not vocabulary.describes_cells(label)

    start = next(filter(is_gene, range(sheet.height)), 0)
    stop = next(filter(is_gene, reversed(range(sheet.height))), sheet.height - 1) + 1
    if stop - start == sheet.height:
        return sheet, names
    labels = listing(levels[code] for code in [*codes[:start], *codes[stop:]])
    note(f"{sheet.source}: rows set aside, since they describe cells: {labels}.")
    rest = sheet.take(np.arange(start, stop))
    return rest, rest.columns[sheet.columns.index(names)]


def _read_cell_rows(sheet: Sheet, names: Column | None, request: Request) -> CountTable:
    free = sheet.without(names, *request.cell_columns(sheet))
    columns = named_counts(sheet, request) if request.count else columns_of_genes(sheet, free, request)
    require_shape(sheet.source, len(columns) or 1, sheet.height, sheet.height * len(columns))
    columns, values = _stack(sheet, columns)
    if is_ragged(sheet, names, columns, values, request):
        return read_ragged(sheet, columns, values, request)
    if names is not None and len(columns) == 1 and not (request.count or request.weight):
        _refuse_hidden_genes(sheet, names, request)
    if names is not None and vocabulary.names_cells(names.name):
        _note_repeated_cells(sheet, names, request)
    headers = [column.name for column in columns]
    as_groups = len(request.count) > 1
    is_unnamed = as_groups or (len(columns) == 1 and _lacks_gene_name(sheet, names, columns[0], request))
    layout = "a table with cells in rows" if len(sheet.columns) > 1 else "one column of counts"
    return CountTable(
        sheet.source,
        "a histogram" if request.weight else layout,
        {name: Dense(values[j : j + 1]) for j, name in enumerate(headers)} if as_groups else {"": Dense(values)},
        [] if is_unnamed else [headers, [vocabulary.counted_gene(header) for header in headers]],
        numbered(sheet.height) if names is None else names.labels.tolist(),
        cell_columns=Sheet(sheet.source, sheet.without(*columns)),
        gene_columns=Sheet(sheet.source, []),
        set_aside=sheet.without(names, *columns),
    )


def _note_repeated_cells(sheet: Sheet, names: Column, request: Request) -> None:
    """Names often start again in each image, so this is no fault."""
    cells = combine(names.labels.codes, *(column.labels.codes for column in request.selectors(sheet)))
    if repeats := sheet.height - int(cells.max()) - 1:
        note(f"{sheet.source}: a name in {names.title} recurs in {counted(repeats, 'row')}. Each row is a cell here.")


def _lacks_gene_name(sheet: Sheet, names: Column | None, counts: Column, request: Request) -> bool:
    """`--gene` may name a column headed `count`, unless another column could be telling genes apart."""
    is_alone = not sheet.without(names, counts, *request.cell_columns(sheet))
    return not sheet.has_header or (bool(request.genes) and is_alone and vocabulary.names_counts(counts.name))


def _refuse_hidden_genes(sheet: Sheet, names: Column, request: Request) -> None:
    """A long table whose gene column has an unknown header would have its genes pooled."""
    selectors = request.selectors(sheet)
    cells = combine(names.labels.codes, *(column.labels.codes for column in selectors))
    if 2 * (cells.max() + 1) > sheet.height:
        return
    for column in sheet.without(names, *selectors):
        if not column.is_numeric and combine(cells, column.labels.codes).max() + 1 == sheet.height:
            kinds = listing(column.labels.levels, 3)
            raise InputError(
                f"{sheet.source} has a row for each cell and each {column.title} ({kinds}). "
                f"Give {quoted_option('by', column.title)} to fit these apart, or head the column 'gene'."
            )
