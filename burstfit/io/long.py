"""Long tables: a row for each gene in each cell.

    cell,gene,count
    a,Myc,3
    a,Sox2,0

Here `row_genes` and `row_cells` give each row's gene and cell, numbered in order of appearance.
"""

import numpy as np
import pandas as pd

from burstfit.arrays import Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.stores import Counts, Entries, Store, store_entries
from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.cell_metadata import site_calls
from burstfit.io.column_roles import (
    cell_name_column,
    coordinate_columns,
    counts_up,
    gene_name_columns,
    is_measurement,
    requested_count_columns,
)
from burstfit.io.count_table import CountTable
from burstfit.io.histogram import refuse_histogram
from burstfit.io.labels import combine_codes, count_distinct, first_rows, row_numbers
from burstfit.io.limits import require_shape
from burstfit.io.names import key
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import listing, quote


def is_long(sheet: Sheet, request: Request) -> bool:
    """Whether the sheet is a long table.

    It must have a column of gene names. So has a matrix with genes in rows, which is told apart by having no column of
    cell names, none headed `count`, and each gene only once.
    """
    gene_columns = gene_name_columns(sheet)
    if not gene_columns:
        return False
    if request.count or request.weight:
        return True

    cell_column = cell_name_column(sheet)
    if cell_column is not None:
        # A `target` beside cells that come once each is a treatment, as in a CRISPR screen.
        has_counts = any(vocabulary.names_counts(column.name) for column in sheet)
        return has_counts or vocabulary.names_only_genes(gene_columns[0].name) or _recurs(cell_column.labels.codes)
    if request.genes_in:
        return False
    if any(_is_headed_count(column) for column in sheet):
        return True

    row_genes = combine_codes(*(column.labels.codes for column in gene_columns))
    codes, levels = gene_columns[0].labels
    if "" in levels:  # Many rows of a matrix may lack a symbol, which does not make them one gene.
        row_genes = row_genes[codes != levels.index("")]
    return _recurs(row_genes)


def read_long(sheet: Sheet, request: Request) -> CountTable:
    """The counts of a sheet that `is_long`. Without a column of cell names, each row is a cell of its own."""
    gene_columns = gene_name_columns(sheet)
    _require_names(gene_columns[0], "gene", request)
    row_genes = combine_codes(*(column.labels.codes for column in gene_columns))

    cell_column = _find_cell_column(sheet, request, gene_columns, row_genes)
    if cell_column is None:
        refuse_histogram(sheet, request)
        row_cells = np.arange(sheet.height)
        cell_names = row_numbers(sheet.height)
    else:
        _require_names(cell_column, "cell", request)
        row_cells = _identify_cells(sheet, request, cell_column, gene_columns[0], row_genes)
        cell_names = cell_column.take(first_rows(row_cells)).labels.tolist()
    gene_count = count_distinct(row_genes)
    cell_count = len(cell_names)
    require_shape(sheet.source, genes=gene_count, cells=cell_count, stored=sheet.height)

    count_columns = requested_count_columns(sheet, request)
    if not count_columns:
        others = sheet.without(*gene_columns, cell_column)
        count_columns = _find_count_columns(sheet, request, others, row_genes, row_cells)
    counts = {column.name: column.counts() for column in count_columns}
    _check_absent_pairs(sheet, request, cell_column, list(counts.values()), pairs=gene_count * cell_count)

    def as_matrix(values: Counts, if_absent: int) -> Store:
        """A value for each row as genes by cells. Pairs without a row get `if_absent` if they count as zeros."""
        fill = if_absent if request.absent == "zero" else None
        return store_entries(Entries(row_genes, row_cells, values), (gene_count, cell_count), fill)

    site_column = sheet.find(request.site) if request.site else None
    return CountTable(
        source=sheet.source,
        layout=f"a long table with counts in {listing(counts)}",
        counts={name: as_matrix(values, 0) for name, values in counts.items()},
        gene_names=[column.take(first_rows(row_genes)).labels.tolist() for column in gene_columns],
        cell_names=cell_names,
        cell_columns=sheet,
        gene_columns=sheet,
        row_cells=row_cells,
        row_genes=row_genes,
        shares_cells=cell_column is not None or gene_count == 1,
        sites=None if site_column is None else as_matrix(site_calls(site_column), NO_SITE_CALL),
        set_aside=sheet.without(*gene_columns, cell_column, *count_columns),
    )


# Inferring the columns' roles


def _find_cell_column(sheet: Sheet, request: Request, gene_columns: list[Column], row_genes: Ints) -> Column | None:
    """The column of cell names: one headed so, or else one whose labels recur, but never with the same gene."""
    if request.weight:  # The rows of a histogram are no particular cells.
        return None
    headed = cell_name_column(sheet)
    if headed is not None:
        return headed
    for column in sheet.without(*gene_columns, *request.cell_columns(sheet)):
        could_be_names = not column.is_numeric or vocabulary.names_index(column.name) or key(column.name) == "sample"
        if could_be_names and _recurs(column.labels.codes):
            pairs = combine_codes(column.labels.codes, row_genes)
            if count_distinct(pairs) == sheet.height:
                return column
    return None


def _find_count_columns(
    sheet: Sheet, request: Request, others: list[Column], row_genes: Ints, row_cells: Ints
) -> list[Column]:
    """The columns of counts among the `others`, which name neither genes nor cells.

    A column headed `count` is the only one. Without it, counts are the whole numbers that vary both within a gene and
    within a cell, since a fact about genes or about cells is constant within one of them.
    """
    coordinates = coordinate_columns(others)
    reserved = request.cell_columns(sheet) + request.gene_columns(sheet) + coordinates
    free = [column for column in others if column not in reserved]
    chosen = [column for column in free if _is_headed_count(column)][:1]
    if not chosen:
        numeric = [column for column in free if column.is_numeric and not _is_metadata(column, request)]
        varying = [column for column in numeric if _varies(column, row_genes) and _varies(column, row_cells)]
        whole = [column for column in varying if not is_measurement(column)]
        chosen = whole or varying  # With nothing better, fractions are taken, to be refused by value.
        if not chosen and len(numeric) == 1:
            chosen = numeric
    if not chosen:
        found = listing(column.name for column in sheet)
        remedy = "If each row is a molecule, count them by cell and gene first; else name" if coordinates else "Name"
        raise InputError(f"{sheet.source} has no column of counts among {found}. {remedy} one with {option('count')}.")
    return [sheet.get(column.name, "count") for column in chosen]  # This refuses two columns of one name.


def _is_headed_count(column: Column) -> bool:
    """Whether the header is just `count` or `counts`, which leaves no doubt."""
    return key(column.name) in ("count", "counts")


def _is_metadata(column: Column, request: Request) -> bool:
    """Whether a column of numbers has a header that describes cells or genes, or numbers the rows."""
    if vocabulary.describes_cells(column.name) or vocabulary.describes_genes(column.name):
        return True
    return not request.weight and counts_up(column)


def _recurs(codes: Ints) -> bool:
    """Whether most rows share their code with another row."""
    is_shared = np.bincount(codes)[codes] > 1
    return bool(is_shared.sum() > len(codes) / 2)


def _varies(column: Column, codes: Ints) -> bool:
    """Whether the column differs between two rows of the same code. True if no code has two rows to tell by."""
    if count_distinct(codes) == len(codes):
        return True
    values = column.numbers(strict=False)
    known = ~np.isnan(values)
    one_value_by_code = np.zeros(count_distinct(codes))
    one_value_by_code[codes[known]] = values[known]
    return bool((values[known] != one_value_by_code[codes[known]]).any())


# Checking the rows


def _require_names(column: Column, noun: str, request: Request) -> None:
    """Refuse an empty or misspelt name in the column that names each row's `noun`, which is `gene` or `cell`."""
    codes, levels = column.labels
    if "" in levels:
        column.require(codes != levels.index(""), f"stands where the {noun}'s name belongs. Fill it in on every row.")
    if request.absent != "zero":  # With zeros left out, a real name can be rare, and the fly has both `dl` and `Dl`.
        column.refuse_misspellings()


def _identify_cells(sheet: Sheet, request: Request, cell_column: Column, gene_column: Column, row_genes: Ints) -> Ints:
    """Each row's cell. Two rows for one gene in one cell are refused.

    Cells are told apart by name if that is enough. Otherwise names are taken to start again in each group or time that
    the options tell apart.
    """
    for selectors in ([], request.selectors(sheet)):
        row_cells = combine_codes(cell_column.labels.codes, *(column.labels.codes for column in selectors))
        pairs = row_cells * count_distinct(row_genes) + row_genes
        is_repeat = pd.Index(pairs).duplicated()
        if not is_repeat.any():
            return row_cells

    second = int(is_repeat.argmax())
    first = int(np.argmax(pairs == pairs[second]))
    differing = [column for column in sheet if _could_group(column) and column.text(first) != column.text(second)]
    remedy = "Keep one row for each cell and gene."
    if differing:
        options = f"{option('by')}, {option('where')} or {option('time')}"
        remedy = f"If {differing[0].title} tells them apart, name it with {options}; else drop one."
    raise cell_column.fault(second, f"has a second row for the gene {quote(gene_column.text(second))}. {remedy}")


def _could_group(column: Column) -> bool:
    """Whether the column could sort cells into groups: it holds text, or has a header such as `day`."""
    if vocabulary.names_index(column.name):
        return False
    return not column.is_numeric or vocabulary.names_design(column.name)


def _check_absent_pairs(
    sheet: Sheet, request: Request, cell_column: Column | None, counts: list[Counts], pairs: int
) -> None:
    """Refuse a table that leaves open what it means when one of its (cell, gene) `pairs` has no row.

    Where zeros are written, such a pair was not measured. Where none is, they may have been left out, and the option
    `absent` has to say.
    """
    if cell_column is None:
        if request.absent == "zero":
            raise InputError(
                f"{sheet.source} has no column of cell names, which {option('absent', 'zero')} needs. Head one 'cell'."
            )
        return
    absent_pairs = pairs - sheet.height
    if absent_pairs and request.absent is None and not any((values == 0).any() for values in counts):
        raise InputError(
            f"{sheet.source} has no row for {absent_pairs:,} of its (cell, gene) pairs, and no count of zero. "
            f"Give {option('absent', 'zero')} if the zeros were left out, or {option('absent', 'missing')} if those "
            "pairs were not measured."
        )
