"""Wide tables: a matrix with a row for each gene and a column for each cell, or the other way round.

    gene,c1,c2        cell,Myc,Sox2
    Myc,3,7           c1,3,0
    Sox2,0,4          c2,7,4

Here `name_column` is the column that names the rows, whichever they are, or None if they have no names.
"""

import numpy as np

from burstfit.data.stores import Counts, Dense, Store
from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.column_roles import (
    SHORTEST_TELLING_NAME,
    cell_name_column,
    columns_of_cells,
    columns_of_genes,
    gene_name_columns,
    requested_count_columns,
)
from burstfit.io.count_table import CountTable
from burstfit.io.histogram import refuse_histogram
from burstfit.io.labels import combine_codes, count_distinct, row_numbers
from burstfit.io.limits import require_shape
from burstfit.io.names import key
from burstfit.io.orientation import genes_in_rows
from burstfit.io.ragged import is_ragged, read_ragged
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.io.summary_rows import is_sum
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, quoted_option

_FEWEST_SUMMED_COLUMNS = 3
"""The sum of only two columns is itself a count of interest, as of nuclear and cytoplasmic mRNA."""


def read_wide(sheet: Sheet, request: Request) -> CountTable:
    """The counts of a sheet that is not a long table."""
    if request.has_time_headers and not sheet.has_header:  # Bare numbers look like counts, until they are called times.
        sheet = sheet.headed_by_first_row()
    name_column = _find_name_column(sheet)
    if name_column is None or name_column.is_numeric:
        refuse_histogram(sheet, request)
    _require_header(sheet, request)
    if genes_in_rows(sheet, name_column, request):
        return _read_genes_in_rows(sheet, name_column, request)
    return _read_cells_in_rows(sheet, name_column, request)


def _read_genes_in_rows(sheet: Sheet, name_column: Column | None, request: Request) -> CountTable:
    """The counts of a sheet with a row for each gene."""
    if name_column is not None:
        position = sheet.columns.index(name_column)
        sheet = _drop_rows_about_cells(sheet, name_column)
        name_column = sheet.columns[position]
    count_columns = columns_of_cells(sheet.without(name_column, *request.gene_columns(sheet)))
    _require_count_columns(sheet, count_columns)
    require_shape(sheet.source, genes=sheet.height, cells=len(count_columns), stored=sheet.height * len(count_columns))
    count_columns, counts = _stack_counts(sheet, count_columns)

    name_columns = [column for column in sheet.without(name_column, *count_columns) if _holds_other_names(column)]
    if name_column is not None:
        name_columns.insert(0, name_column)
    return CountTable(
        source=sheet.source,
        layout="a matrix with genes in rows",
        counts={"": Dense(counts.T)},
        gene_names=[column.labels.tolist() for column in name_columns] or [row_numbers(sheet.height)],
        cell_names=[column.name for column in count_columns],
        cell_columns=Sheet(sheet.source, []),
        gene_columns=Sheet(sheet.source, sheet.without(*count_columns)),
        set_aside=sheet.without(*name_columns, *count_columns),
    )


def _read_cells_in_rows(sheet: Sheet, name_column: Column | None, request: Request) -> CountTable:
    """The counts of a sheet with a row for each cell.

    Its columns of counts are genes, unless the option `count` names several: those are groups of one gene.
    """
    free = sheet.without(name_column, *request.cell_columns(sheet))
    count_columns = requested_count_columns(sheet, request) or columns_of_genes(sheet, free, request)
    _require_count_columns(sheet, count_columns)
    require_shape(sheet.source, genes=len(count_columns), cells=sheet.height, stored=sheet.height * len(count_columns))
    count_columns, counts = _stack_counts(sheet, count_columns)
    if is_ragged(sheet, name_column, count_columns, counts, request):
        return read_ragged(sheet, count_columns, counts, request)

    if name_column is not None:
        if len(count_columns) == 1 and not (request.count or request.weight):
            _refuse_hidden_genes(sheet, name_column, request)
        if vocabulary.names_cells(name_column.name):
            _note_repeated_cells(sheet, name_column, request)

    headers = [column.name for column in count_columns]
    stores: dict[str, Store] = {"": Dense(counts)}
    gene_names = [headers, [vocabulary.counted_gene(header) for header in headers]]
    if len(request.count) > 1:
        stores = {header: Dense(counts[row : row + 1]) for row, header in enumerate(headers)}
        gene_names = []
    elif len(count_columns) == 1 and _lacks_gene_name(sheet, name_column, count_columns[0], request):
        gene_names = []
    layout = "a table with cells in rows" if len(sheet.columns) > 1 else "one column of counts"
    return CountTable(
        source=sheet.source,
        layout="a histogram" if request.weight else layout,
        counts=stores,
        gene_names=gene_names,
        cell_names=row_numbers(sheet.height) if name_column is None else name_column.labels.tolist(),
        cell_columns=Sheet(sheet.source, sheet.without(*count_columns)),
        gene_columns=Sheet(sheet.source, []),
        set_aside=sheet.without(name_column, *count_columns),
    )


def _stack_counts(sheet: Sheet, columns: list[Column]) -> tuple[list[Column], Counts]:
    """The columns, less a last one that adds up the others, and their counts, of shape (columns, rows)."""
    counts = np.empty((len(columns), sheet.height), dtype=np.int32)
    for position, column in enumerate(columns):
        counts[position] = column.counts()
    last = counts[-1]
    others = counts[:-1]
    # Comparing with one column first spares nearly every matrix the sum of them all.
    if len(others) >= _FEWEST_SUMMED_COLUMNS and (last >= others[0]).all() and is_sum(last, others):
        note(f"{sheet.source}: column {columns[-1].title} adds up the others, so it is not read as counts.")
        return columns[:-1], others
    return columns, counts


# Inferring the roles of columns and rows


def _find_name_column(sheet: Sheet) -> Column | None:
    """The column that names the rows. The first of these that there is:

    1. a first column of text, headed as an index or not at all;
    2. a column headed as cell names, or else as gene names;
    3. a column of text that has no header, or that differs in most rows;
    4. a first column of numbers, headed as an index or not at all.
    """
    if len(sheet.columns) == 1:
        return None
    first = sheet.columns[0]
    index = first if vocabulary.names_index(first.name) else None
    if index is not None and not index.is_numeric:
        return index
    cell_column = cell_name_column(sheet)
    if cell_column is not None:
        return cell_column
    gene_columns = gene_name_columns(sheet)
    if gene_columns:
        return gene_columns[0]
    for column in sheet:
        if not column.is_numeric and (not column.name or len(column.labels.levels) > sheet.height / 2):
            return column
    return index


def _holds_other_names(column: Column) -> bool:
    """Whether a column beside the genes' names gives them further ones, such as symbols beside IDs."""
    if key(column.name) in ("name", "id", "description") and not column.is_numeric:
        return True
    return vocabulary.names_genes(column.name)


def _drop_rows_about_cells(sheet: Sheet, name_column: Column) -> Sheet:
    """The sheet without rows such as `batch` or `size_factor` above or below the genes."""
    codes, levels = name_column.labels

    def is_gene(row: int) -> bool:
        """Whether the row's label is anything but a telling word that describes cells."""
        label = levels[codes[row]]
        is_telling_word = len(key(label)) >= SHORTEST_TELLING_NAME and label.replace("_", "").isalpha()
        return not (is_telling_word and vocabulary.describes_cells(label))

    rows = range(sheet.height)
    first_gene = next(filter(is_gene, rows), rows[0])
    last_gene = next(filter(is_gene, reversed(rows)), rows[-1])
    dropped = [*codes[:first_gene], *codes[last_gene + 1 :]]
    if not dropped:
        return sheet
    note(f"{sheet.source}: rows set aside, since they describe cells: {listing(levels[code] for code in dropped)}.")
    return sheet.take(np.arange(first_gene, last_gene + 1))


def _lacks_gene_name(sheet: Sheet, name_column: Column | None, count_column: Column, request: Request) -> bool:
    """Whether the one column of counts has no gene for a header, so that the option `gene` may give it a name.

    That holds for a header such as `count`, unless another column could be telling genes apart.
    """
    if not sheet.has_header:
        return True
    other_columns = sheet.without(name_column, count_column, *request.cell_columns(sheet))
    return bool(request.genes) and not other_columns and vocabulary.names_counts(count_column.name)


# Checking what was inferred


def _require_header(sheet: Sheet, request: Request) -> None:
    """Refuse several columns without a header, unless the options say how to read them."""
    if sheet.has_header or len(sheet.columns) == 1 or request.count or request.weight or request.genes_in:
        return
    first_row = listing((column.text(0) for column in sheet), 4)
    raise InputError(
        f"{sheet.source} has no header: its first row is {first_row}. Add a line of names that are not bare numbers, "
        f"or, if that row holds counts, give {option('genes_in', 'rows')}, {option('genes_in', 'columns')} or "
        f"{option('count')} with a column's number."
    )


def _require_count_columns(sheet: Sheet, count_columns: list[Column]) -> None:
    """Refuse a sheet in which no column of counts was found."""
    if count_columns:
        return
    last = sheet.columns[-1]
    raise InputError(
        f"{sheet.source} has no column of counts among {listing(column.name for column in sheet)} (column {last.title} "
        f"starts with {quote(last.text(0))}). Check that it is a table of counts, or give {option('count')}."
    )


def _note_repeated_cells(sheet: Sheet, name_column: Column, request: Request) -> None:
    """Say so if cells of one group share a name. Names often start again in each image, so this is no fault."""
    cells = combine_codes(name_column.labels.codes, *(column.labels.codes for column in request.selectors(sheet)))
    repeats = sheet.height - count_distinct(cells)
    if repeats:
        rows = counted(repeats, "row")
        note(f"{sheet.source}: a name in {name_column.title} recurs in {rows}. Each row is a cell here.")


def _refuse_hidden_genes(sheet: Sheet, name_column: Column, request: Request) -> None:
    """Refuse a long table whose gene column has an unknown header, since its genes would be pooled.

    The sign is that cells have two rows or more on average, which a column of text tells apart.
    """
    selectors = request.selectors(sheet)
    cells = combine_codes(name_column.labels.codes, *(column.labels.codes for column in selectors))
    if count_distinct(cells) > sheet.height / 2:
        return
    for column in sheet.without(name_column, *selectors):
        if not column.is_numeric and count_distinct(combine_codes(cells, column.labels.codes)) == sheet.height:
            raise InputError(
                f"{sheet.source} has a row for each cell and each {column.title} ({listing(column.labels.levels, 3)}). "
                f"Give {quoted_option('by', column.title)} to fit these apart, or head the column 'gene'."
            )
