"""Long tables: a row for each gene in each cell."""

import numpy as np
import pandas as pd

from burstfit.arrays import Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.stores import Counts, store_rows
from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.cell_metadata import site_calls
from burstfit.io.column_roles import (
    cell_name_column,
    coordinates,
    counts_up,
    gene_name_columns,
    is_measurement,
    named_counts,
)
from burstfit.io.count_table import CountTable, combine, first_rows, numbered
from burstfit.io.histogram import refuse_histogram
from burstfit.io.limits import require_shape
from burstfit.io.names import key
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import listing, quote

_COUNT_KEYS = ("count", "counts")


def is_long(sheet: Sheet, request: Request) -> bool:
    names, cell = gene_name_columns(sheet), cell_name_column(sheet)
    if not names or request.count or request.weight:
        return bool(names)
    if cell is not None:  # A `target` beside cells that come once each is a treatment, as in a CRISPR screen.
        is_counted = any(vocabulary.names_counts(column.name) for column in sheet)
        return vocabulary.says_gene(names[0].name) or is_counted or _recurs(cell.labels.codes)
    if request.genes_in:
        return False
    codes, levels = names[0].labels
    genes = combine(*(column.labels.codes for column in names))
    named = genes[codes != levels.index("")] if "" in levels else genes
    return any(key(column.name) in _COUNT_KEYS for column in sheet) or _recurs(named)


def _recurs(codes: Ints) -> bool:
    """Whether most rows share their label with another."""
    return bool(2 * (np.bincount(codes)[codes] > 1).sum() > len(codes))


def read_long(sheet: Sheet, request: Request) -> CountTable:
    names = gene_name_columns(sheet)
    _require_names(names[0], "gene", request)
    genes = combine(*(column.labels.codes for column in names))
    cell = None if request.weight else cell_name_column(sheet) or _unheaded_cells(sheet, request, names, genes)
    if cell is None:
        refuse_histogram(sheet, request)
        cells, cell_names = np.arange(sheet.height), numbered(sheet.height)
    else:
        _require_names(cell, "cell", request)
        cells = _identify_cells(sheet, request, cell, names[0], genes)
        cell_names = cell.take(first_rows(cells)).labels.tolist()
    shape = (int(genes.max()) + 1, len(cell_names))
    require_shape(sheet.source, *shape, sheet.height)

    chosen = named_counts(sheet, request) or _count_columns(sheet, request, sheet.without(*names, cell), genes, cells)
    counts = {column.name: column.counts() for column in chosen}
    fill = _absent_value(sheet, request, cell, list(counts.values()), shape)
    site = sheet.find(request.site) if request.site else None
    site_fill = None if fill is None else NO_SITE_CALL
    return CountTable(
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
        set_aside=sheet.without(*names, cell, *chosen),
    )


def _unheaded_cells(sheet: Sheet, request: Request, names: list[Column], genes: Ints) -> Column | None:
    """A column of cell names under another header: its labels recur, but never with the same gene."""
    for column in sheet.without(*names, *request.cell_columns(sheet)):
        if not column.is_numeric or vocabulary.names_index(column.name) or key(column.name) == "sample":
            codes = column.labels.codes
            if _recurs(codes) and combine(codes, genes).max() + 1 == sheet.height:
                return column
    return None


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
    remedy = "Keep one row for each cell and gene."
    if differing := [column for column in sheet if _could_group(column) and len(column.take(pair).labels.levels) > 1]:
        options = f"{option('by')}, {option('where')} or {option('time')}"
        remedy = f"If {differing[0].title} tells them apart, name it with {options}; else drop one."
    raise cell.fault(row, f"has a second row for the gene {quote(gene.text(row))}. {remedy}")


def _could_group(column: Column) -> bool:
    return not vocabulary.names_index(column.name) and (not column.is_numeric or vocabulary.names_design(column.name))


def _count_columns(sheet: Sheet, request: Request, others: list[Column], genes: Ints, cells: Ints) -> list[Column]:
    reserved = request.cell_columns(sheet) + request.gene_columns(sheet) + coordinates(others)
    free = [column for column in others if column not in reserved]
    chosen = [column for column in free if key(column.name) in _COUNT_KEYS][:1]
    if not chosen:
        numeric = [column for column in free if column.is_numeric and not _is_annotation(column, request)]
        varying = [column for column in numeric if _varies(column, genes) and _varies(column, cells)]
        # With nothing better, fractions are taken, to be refused by value, and so is a lone column that does not vary.
        chosen = [column for column in varying if not is_measurement(column)] or varying or numeric[: len(numeric) == 1]
    if not chosen:
        found = listing(column.name for column in sheet)
        remedy = (
            "If each row is a molecule, count them by cell and gene first; else name" if coordinates(others) else "Name"
        )
        raise InputError(f"{sheet.source} has no column of counts among {found}. {remedy} one with {option('count')}.")
    return [sheet.get(column.name, "count") for column in chosen]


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


def _absent_value(
    sheet: Sheet, request: Request, cell: Column | None, counts: list[Counts], shape: tuple[int, int]
) -> int | None:
    """What a (cell, gene) pair without a row holds, if anything."""
    if cell is None:
        if request.absent == "zero":
            raise InputError(
                f"{sheet.source} has no column of cell names, which {option('absent', 'zero')} needs. Head one 'cell'."
            )
        return None
    absent = shape[0] * shape[1] - sheet.height
    if absent and request.absent is None and not any((values == 0).any() for values in counts):
        raise InputError(
            f"{sheet.source} has no row for {absent:,} of its (cell, gene) pairs, and no count of zero. "
            f"Give {option('absent', 'zero')} if the zeros were left out, or {option('absent', 'missing')} if those "
            f"pairs were not measured."
        )
    return 0 if request.absent == "zero" else None
