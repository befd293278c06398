"""Whether a sheet is a long table, with a row for each gene in each cell, and which of its columns is which.

Here `row_genes` and `row_cells` give each row's gene and cell, numbered in order of appearance.
"""

import numpy as np
import pandas as pd

from burstfit.arrays import Ints
from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.labels import combine_codes, count_distinct
from burstfit.io.layout.columns import (
    BY_HEADER,
    FRACTIONS,
    ROW_NUMBERS,
    TEXT,
    cell_name_column,
    coordinate_columns,
    gene_name_columns,
    requested_count_columns,
)
from burstfit.io.layout.histograms import refuse_histogram
from burstfit.io.layout.molecules import refuse_molecules
from burstfit.io.layout.roles import (
    BY_OPTION,
    NOT_ASKED_FOR,
    NOTHING_AGAINST,
    Finding,
    Kind,
    Layout,
    Reasons,
    Role,
    facts,
    found,
)
from burstfit.io.layout.values import counts_up, holds_counts, is_measurement, recurs, sign_of_design
from burstfit.io.names import key
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import listing, quote, quoted_option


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
        return has_counts or vocabulary.names_only_genes(gene_columns[0].name) or recurs(cell_column.labels.codes)
    if request.genes_in:
        return False
    if any(_is_headed_count(column) for column in sheet):
        return True

    row_genes = combine_codes(*(column.labels.codes for column in gene_columns))
    codes, levels = gene_columns[0].labels
    if "" in levels:  # Many rows of a matrix may lack a symbol, which does not make them one gene.
        row_genes = row_genes[codes != levels.index("")]
    return recurs(row_genes)


def infer_long(sheet: Sheet, request: Request) -> Layout:
    """The layout of a sheet that `is_long`. Without a column of cell names, each row is a cell of its own."""
    if not (request.count or request.weight):
        refuse_molecules(sheet)
    gene_columns = gene_name_columns(sheet)
    _require_names(gene_columns[0], "gene", request)
    row_genes = combine_codes(*(column.labels.codes for column in gene_columns))
    findings = found(gene_columns, Role.GENE_NAMES, BY_HEADER)

    cell_column = _find_cell_column(sheet, request, gene_columns, row_genes)
    if cell_column is None:
        refuse_histogram(sheet, request)
        row_cells = np.arange(sheet.height)
    else:
        _require_names(cell_column, "cell", request)
        row_cells = _identify_cells(sheet, request, cell_column, gene_columns[0], row_genes)
        findings[cell_column] = Finding(Role.CELL_NAMES, "names that come once with each gene")

    others = sheet.without(*findings)
    count_columns = requested_count_columns(sheet, request)
    if count_columns:
        reasons = {column: NOT_ASKED_FOR for column in others if column not in count_columns}
        findings |= found(count_columns, Role.COUNTS, BY_OPTION) | facts(reasons)
    else:
        reasons = _not_counts(sheet, request, others, row_genes, row_cells)
        # `get` refuses two columns of one name.
        count_columns = [sheet.get(column.name, "count") for column in others if column not in reasons]
        _require_count_columns(sheet, count_columns, others)
        findings |= found(count_columns, Role.COUNTS, NOTHING_AGAINST) | facts(reasons)
    return Layout(Kind.LONG, "the column of genes", sheet, findings, row_genes=row_genes, row_cells=row_cells)


# The columns' roles


def _find_cell_column(sheet: Sheet, request: Request, gene_columns: list[Column], row_genes: Ints) -> Column | None:
    """The column of cell names: one headed so, or else one whose labels recur, but never with the same gene."""
    if request.weight:  # The rows of a histogram are no particular cells.
        return None
    headed = cell_name_column(sheet, request.count)
    if headed is not None:
        return headed
    for column in sheet.without(*gene_columns, *request.cell_columns(sheet)):
        could_be_names = not column.is_numeric or vocabulary.names_index(column.name) or key(column.name) == "sample"
        if could_be_names and recurs(column.labels.codes):
            pairs = combine_codes(column.labels.codes, row_genes)
            if count_distinct(pairs) == sheet.height:
                return column
    return None


def _not_counts(sheet: Sheet, request: Request, others: list[Column], row_genes: Ints, row_cells: Ints) -> Reasons:
    """Of the `others`, which name neither genes nor cells, the columns that hold no counts.

    A column headed `count` is the only one that does. Without it, counts are the whole numbers that vary both within a
    gene and within a cell, since a fact about genes or about cells is constant within one of them.
    """
    reasons = dict.fromkeys(coordinate_columns(others), "a position")
    named = request.cell_columns(sheet) + request.gene_columns(sheet)
    reasons |= {column: BY_OPTION for column in others if column in named}
    free = [column for column in others if column not in reasons]
    headed = next(filter(_is_headed_count, free), None)
    if headed is not None:
        return reasons | {column: f"beside {headed.title}" for column in free if column is not headed}

    for column in free:
        if not column.is_numeric:
            reasons[column] = TEXT
        elif vocabulary.describes_cells(column.name) or vocabulary.describes_genes(column.name):
            reasons[column] = BY_HEADER
        elif not request.weight and counts_up(column):
            reasons[column] = ROW_NUMBERS
    numeric = [column for column in free if column not in reasons]
    if len(numeric) == 1:
        return reasons
    for column in numeric:
        if not _varies(column, row_genes):
            reasons[column] = "one value for each gene"
        elif not _varies(column, row_cells):
            reasons[column] = "one value for each cell"

    varying = [column for column in numeric if column not in reasons]
    unlike_counts = {column: FRACTIONS for column in varying if is_measurement(column)}
    if not request.weight and count_distinct(row_cells) == sheet.height:  # No cell has two rows to show its facts.
        signs = {column: sign_of_design(column) for column in varying}
        unlike_counts |= {column: sign for column, sign in signs.items() if sign is not None}
    # With nothing better, fractions are taken, to be refused by value.
    return reasons | unlike_counts if len(unlike_counts) < len(varying) else reasons


def _require_count_columns(sheet: Sheet, count_columns: list[Column], others: list[Column]) -> None:
    """Refuse a sheet in which none of the `others`, which name neither genes nor cells, was found to hold counts."""
    if count_columns:
        return
    positions = coordinate_columns(others)
    possible = [column for column in others if column not in positions and holds_counts(column)]
    remedy = "If each row is a molecule, count the rows for each cell and gene first."
    if possible:
        remedy += f" If {possible[-1].title} holds counts, give {quoted_option('count', possible[-1].title)}."
    raise InputError(
        f"{sheet.source} has no column of counts among {listing(column.name for column in sheet)}. {remedy}"
    )


def _is_headed_count(column: Column) -> bool:
    """Whether the header is just `count` or `counts`, which leaves no doubt."""
    return key(column.name) in ("count", "counts")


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
