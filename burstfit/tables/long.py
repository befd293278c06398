"""Long tables: a row for each gene in each cell."""

import numpy as np
import pandas as pd

from burstfit.counts import NO_SITE_CALL, Ints
from burstfit.errors import InputError
from burstfit.tables import vocabulary
from burstfit.tables.cells import site_calls
from burstfit.tables.columns import counts_up, is_measurement, refuse_histogram
from burstfit.tables.limits import require_shape
from burstfit.tables.names import key, listing, quote
from burstfit.tables.request import Request
from burstfit.tables.sheet import Column, Sheet
from burstfit.tables.stores import Counts, store_rows, to_counts
from burstfit.tables.table import Table, combine, first_rows, numbered


def gene_columns(sheet: Sheet) -> list[Column]:
    """The columns headed as gene names. One headed `gene` comes first, and rules out the likes of `target`."""
    found = [column for column in sheet if vocabulary.names_genes(column.name)]
    plain = [column for column in found if any(word in key(column.name) for word in ("gene", "symbol", "ensembl"))]
    # A matrix may have genes or cells called `Gene` or `genes`, so numbers count as names only under `gene` or an ID.
    named = [c for c in plain or found if not c.is_numeric or key(c.name).endswith(("gene", "id"))]
    return sorted(named, key=lambda column: key(column.name) != "gene")


def is_long(sheet: Sheet, request: Request) -> bool:
    genes = gene_columns(sheet)
    if not genes:
        return False
    if request.count or request.weight or _cell_column(sheet) is not None:
        return True
    if request.genes_in:
        return False
    codes = combine(*(column.labels.codes for column in genes))
    recurs = (np.bincount(codes)[codes] > 1) & np.array([bool(name) for name in genes[0].labels.levels])[
        genes[0].labels.codes
    ]
    return any(vocabulary.names_counts(column.name) for column in sheet) or recurs.mean() > 0.5


def _cell_column(sheet: Sheet) -> Column | None:
    return next((column for column in sheet if vocabulary.names_cells(column.name)), None)


def read_long(sheet: Sheet, request: Request) -> Table:
    names = gene_columns(sheet)
    _require_names(names[0], "gene", request)
    genes = combine(*(column.labels.codes for column in names))
    cell = None if request.weight else _cell_column(sheet)
    if cell is None:
        refuse_histogram(sheet, request)
        cells, cell_names = np.arange(sheet.height), numbered(sheet.height)
    else:
        _require_names(cell, "cell", request)
        cells = _identify_cells(sheet, request, cell, names[0], genes)
        cell_names = cell.take(first_rows(cells)).labels.tolist()
    shape = (int(genes.max()) + 1, len(cell_names))
    require_shape(sheet.source, *shape, sheet.height)

    others = [column for column in sheet if column not in (*names, cell)]
    chosen = _count_columns(sheet, request, others, genes, None if cell is None else cells)
    counts = {column.name: to_counts(column.numbers(), column.fault) for column in chosen}
    fill = None if cell is None else _absent_value(sheet, request, list(counts.values()), shape)
    site = sheet.find(request.site) if request.site else None
    site_fill = None if fill is None else NO_SITE_CALL
    return Table(
        sheet.source,
        f"a long table with counts in {listing(counts)}",
        {name: store_rows(genes, cells, values, shape, fill) for name, values in counts.items()},
        [column.take(first_rows(genes)).labels.tolist() for column in names],
        cell_names,
        cell_columns=sheet,
        gene_columns=sheet,
        row_cells=cells,
        row_genes=genes,
        shares_cells=cell is not None or shape[0] == 1,
        sites=None if site is None else store_rows(genes, cells, site_calls(site), shape, site_fill),
        set_aside=[column for column in others if column not in chosen],
    )


def _require_names(column: Column, noun: str, request: Request) -> None:
    codes, levels = column.labels
    if "" in levels:
        column.require(codes != levels.index(""), f"stands where the {noun}'s name belongs. Fill it in on every row.")
    if request.absent != "zero":  # With zeros left out, a real name can be rare, and the fly has both `dl` and `Dl`.
        column.refuse_misspellings()


def _identify_cells(sheet: Sheet, request: Request, cell: Column, gene: Column, genes: Ints) -> Ints:
    """Each row's cell. Names may start again in each group or time that the options tell apart."""
    for selectors in ([], request.selectors(sheet)):
        cells = combine(cell.labels.codes, *(column.labels.codes for column in selectors))
        repeated = pd.Index(cells * (genes.max() + 1) + genes).duplicated()
        if not repeated.any():
            return cells
    row = int(repeated.argmax())
    pair = np.array([np.argmax((cells == cells[row]) & (genes == genes[row])), row])
    differing = [c.name for c in sheet if len(c.take(pair).labels.levels) > 1 and _could_group(c)]
    remedy = (
        f"If {quote(differing[0])} tells them apart, name it with --by, --where or --time; else keep"
        if differing
        else "Keep"
    )
    raise cell.fault(
        row, f"has a second row for the gene {quote(gene.text(row))}. {remedy} one row for each cell and gene."
    )


def _could_group(column: Column) -> bool:
    return bool(column.name) and (not column.is_numeric or vocabulary.describes_cells(column.name))


def _count_columns(
    sheet: Sheet, request: Request, others: list[Column], genes: Ints, cells: Ints | None
) -> list[Column]:
    if request.count:
        return named_counts(sheet, request)
    reserved = request.cell_columns(sheet) + request.gene_columns(sheet)
    free = [column for column in others if column not in reserved]
    if named := [column for column in free if key(column.name) in ("count", "counts")]:
        return [sheet.get(named[0].name, "--count")]
    numeric = [column for column in free if column.is_numeric and not _is_annotation(column, request)]
    varying = [column for column in numeric if _varies(column, genes) and (cells is None or _varies(column, cells))]
    # With nothing better, fractions are taken, to be refused by value, and so is a lone column that does not vary.
    chosen = [column for column in varying if not is_measurement(column)] or varying or numeric[: len(numeric) == 1]
    if not chosen:
        found = listing(column.name for column in sheet)
        raise InputError(f"{sheet.source} has no column of counts among {found}. Name one with --count.")
    return [sheet.get(column.name, "--count") for column in chosen]


def named_counts(sheet: Sheet, request: Request) -> list[Column]:
    """The columns of `--count`."""
    columns = list(dict.fromkeys(sheet.get(name, "--count") for name in request.count))
    for column in columns:
        if column in request.cell_columns(sheet):
            raise InputError(
                f"{sheet.source}: --count and another option both name {column.title}. Change one of them."
            )
    return columns


def _is_annotation(column: Column, request: Request) -> bool:
    known = vocabulary.describes_cells(column.name) or vocabulary.describes_genes(column.name)
    return known or (not request.weight and counts_up(column))


def _varies(column: Column, within: Ints) -> bool:
    """Whether the column varies among the rows of some gene or cell, as far as there are several to tell by."""
    if within.max() + 1 == len(within):
        return True
    values = column.numbers(strict=False)
    known = ~np.isnan(values)
    one_of_each = np.zeros(within.max() + 1)
    one_of_each[within[known]] = values[known]
    return bool((values[known] != one_of_each[within[known]]).any())


def _absent_value(sheet: Sheet, request: Request, counts: list[Counts], shape: tuple[int, int]) -> int | None:
    absent = shape[0] * shape[1] - sheet.height
    if absent and request.absent is None and not any((values == 0).any() for values in counts):
        raise InputError(
            f"{sheet.source} has no row for {absent:,} of its (cell, gene) pairs, and no count of zero. "
            "Give --absent zero if the zeros were left out, or --absent missing if those pairs were not measured."
        )
    return 0 if request.absent == "zero" else None
