"""Wide tables: a matrix with a row for each gene and a column for each cell, or the other way round.

    gene,c1,c2        cell,Myc,Sox2
    Myc,3,7           c1,3,0
    Sox2,0,4          c2,7,4

Here `name_column` is the column that names the rows, whichever they are, or None if they have no names.
"""

import numpy as np

from burstfit.data.stores import Counts, Dense, Store
from burstfit.io import vocabulary
from burstfit.io.count_table import CountTable
from burstfit.io.labels import row_numbers
from burstfit.io.layout import Layout, Role
from burstfit.io.limits import require_shape
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option


def read_genes_in_rows(layout: Layout) -> CountTable:
    """The counts of a sheet with a row for each gene."""
    sheet = layout.sheet
    count_columns = layout.columns(Role.COUNTS)
    require_shape(sheet.source, genes=sheet.height, cells=len(count_columns), stored=sheet.height * len(count_columns))
    gene_names = [column.labels.tolist() for column in layout.columns(Role.GENE_NAMES)]
    return CountTable(
        source=sheet.source,
        layout="a matrix with genes in rows",
        counts={"": Dense(stack_counts(count_columns).T)},
        gene_names=gene_names or [row_numbers(sheet.height)],
        cell_names=[column.name for column in count_columns],
        cell_columns=layout.header_rows or Sheet(sheet.source, []),
        gene_columns=Sheet(sheet.source, sheet.without(*count_columns)),
        set_aside=layout.set_aside,
        if_turned_round=_if_turned_round(layout, "columns"),
    )


def read_cells_in_rows(layout: Layout, request: Request) -> CountTable:
    """The counts of a sheet with a row for each cell.

    Its columns of counts are genes, unless the option `count` names several: those are groups of one gene.
    """
    sheet = layout.sheet
    count_columns = layout.columns(Role.COUNTS)
    name_column = next(iter(layout.columns(Role.CELL_NAMES)), None)
    require_shape(sheet.source, genes=len(count_columns), cells=sheet.height, stored=sheet.height * len(count_columns))
    counts = stack_counts(count_columns)

    headers = [column.name for column in count_columns]
    stores: dict[str, Store] = {"": Dense(counts)}
    gene_names = [headers, [vocabulary.counted_gene(header) for header in headers]]
    if len(request.count) > 1:
        stores = {header: Dense(counts[row : row + 1]) for row, header in enumerate(headers)}
        gene_names = []
    elif len(count_columns) == 1 and _lacks_gene_name(sheet, name_column, count_columns[0], request):
        gene_names = []
    description = "a table with cells in rows" if len(sheet.columns) > 1 else "one column of counts"
    return CountTable(
        source=sheet.source,
        layout="a histogram" if request.weight or request.histogram else description,
        counts=stores,
        gene_names=gene_names,
        cell_names=row_numbers(sheet.height) if name_column is None else name_column.labels.tolist(),
        cell_columns=Sheet(sheet.source, sheet.without(*count_columns)),
        gene_columns=Sheet(sheet.source, []),
        set_aside=layout.set_aside,
        if_turned_round="" if request.count or request.weight else _if_turned_round(layout, "rows"),
    )


def stack_counts(columns: list[Column]) -> Counts:
    """The columns' counts, of shape (columns, rows)."""
    counts = np.empty((len(columns), len(columns[0])), dtype=np.int32)
    for position, column in enumerate(columns):
        counts[position] = column.counts()
    return counts


def _if_turned_round(layout: Layout, other_side: str) -> str:
    """A sentence for a user who asks for a gene by a cell's name."""
    return (
        f"That was taken for a cell, going by {layout.evidence}. If the matrix is the other way round, give "
        f"{option('genes_in', other_side)}."
    )


def _lacks_gene_name(sheet: Sheet, name_column: Column | None, count_column: Column, request: Request) -> bool:
    """Whether the one column of counts has no gene for a header, so that the option `gene` may give it a name.

    That holds for a header such as `count`, unless another column could be telling genes apart.
    """
    if not sheet.has_header:
        return True
    other_columns = sheet.without(name_column, count_column, *request.cell_columns(sheet))
    return bool(request.genes) and not other_columns and vocabulary.names_counts(count_column.name)
