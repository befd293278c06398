"""Long tables: a row for each gene in each cell.

    cell,gene,count
    a,Myc,3
    a,Sox2,0

Here `row_genes` and `row_cells` give each row's gene and cell, numbered in order of appearance.
"""

from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.stores import Counts, Entries, Store, store_entries
from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.labels import count_distinct, first_rows, row_numbers
from burstfit.io.layout import Layout, Role
from burstfit.io.limits import require_shape
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.io.sites import site_calls
from burstfit.messages import option
from burstfit.quoting import listing


def read_long(layout: Layout, request: Request) -> CountTable:
    """The counts of a long table. Without a column of cell names, each row is a cell of its own."""
    sheet = layout.sheet
    row_genes = layout.row_genes
    row_cells = layout.row_cells
    assert row_genes is not None and row_cells is not None
    cell_column = next(iter(layout.columns(Role.CELL_NAMES)), None)
    if cell_column is None:
        cell_names = row_numbers(sheet.height)
    else:
        cell_names = cell_column.take(first_rows(row_cells)).labels.tolist()
    gene_count = count_distinct(row_genes)
    cell_count = len(cell_names)
    require_shape(sheet.source, genes=gene_count, cells=cell_count, stored=sheet.height)

    counts = {column.name: column.counts() for column in layout.columns(Role.COUNTS)}
    _check_absent_pairs(sheet, request, cell_column, list(counts.values()), pairs=gene_count * cell_count)

    def as_matrix(values: Counts, if_absent: int) -> Store:
        """A value for each row as genes by cells. Pairs without a row get `if_absent` if they count as zeros."""
        fill = if_absent if request.absent == "zero" else None
        return store_entries(Entries(row_genes, row_cells, values), (gene_count, cell_count), fill)

    site_columns = [column for column in map(sheet.find, request.site) if column is not None]
    has_sites = 0 < len(site_columns) == len(request.site)
    return CountTable(
        source=sheet.source,
        layout=f"a long table with counts in {listing(counts)}",
        counts={name: as_matrix(values, 0) for name, values in counts.items()},
        gene_names=[column.take(first_rows(row_genes)).labels.tolist() for column in layout.columns(Role.GENE_NAMES)],
        cell_names=cell_names,
        cell_columns=sheet,
        gene_columns=sheet,
        row_cells=row_cells,
        row_genes=row_genes,
        shares_cells=cell_column is not None or gene_count == 1,
        sites=as_matrix(site_calls(site_columns, request.site_threshold), NO_SITE_CALL) if has_sites else None,
        set_aside=layout.set_aside,
    )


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
