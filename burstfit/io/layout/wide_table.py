"""Which column is which in a sheet that is not a long table: a matrix either way round, or ragged columns.

Here `name_column` is the column that names the rows, whichever they are, or None if they have no names.
"""

import numpy as np

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.labels import combine_codes, count_distinct
from burstfit.io.layout.columns import (
    BY_HEADER,
    cell_name_column,
    gene_name_columns,
    not_cells,
    not_genes,
    requested_count_columns,
)
from burstfit.io.layout.header_rows import Split, columns_about_cells, split_header_rows, split_labelled_rows
from burstfit.io.layout.histograms import refuse_histogram
from burstfit.io.layout.molecules import refuse_molecules
from burstfit.io.layout.orientation import find_orientation
from burstfit.io.layout.roles import (
    BY_OPTION,
    NOT_ASKED_FOR,
    NOTHING_AGAINST,
    Kind,
    Layout,
    Reasons,
    Role,
    facts,
    found,
)
from burstfit.io.layout.summary_rows import is_sum
from burstfit.io.layout.values import holds_counts, recurs, unpadded_lengths
from burstfit.io.names import key
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.io.size_factors import MIN_GENES_FOR_TOTALS
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, quoted_option

_FEWEST_SUMMED_COLUMNS = 3
"""The sum of only two columns is itself a count of interest, as of nuclear and cytoplasmic mRNA."""
_PADDING_PER_GAP = 4
"""Counts that are merely missing lie anywhere. Ragged columns have many times more empty fields at their ends."""
_NAMES_ROWS = "the best column to name the rows"


def infer_wide(sheet: Sheet, request: Request) -> Layout:
    """The layout of a sheet that is not a long table."""
    if request.has_time_headers and not sheet.has_header:  # Bare numbers look like counts, until they are called times.
        sheet = sheet.headed_by_first_row()
    if not (request.count or request.weight or request.genes_in):
        refuse_molecules(sheet)
    split = split_header_rows(sheet)
    if split is not None:
        orientation = find_orientation(split.body, _find_name_column(split.body), request)
        if orientation.genes_in_rows:
            return _genes_in_rows(split, orientation.evidence, request)

    name_column = _find_name_column(sheet)
    if name_column is None or name_column.is_numeric:
        refuse_histogram(sheet, request)
    _require_header(sheet, request)
    orientation = find_orientation(sheet, name_column, request)
    if orientation.genes_in_rows:
        return _genes_in_rows(Split(sheet, rows={}), orientation.evidence, request)
    return _cells_in_rows(sheet, name_column, orientation.evidence, request)


def _genes_in_rows(split: Split, evidence: str, request: Request) -> Layout:
    """The layout of a sheet with a row for each gene."""
    name_column = _find_name_column(split.body)
    if name_column is not None:
        position = split.body.columns.index(name_column)
        split = split_labelled_rows(split, name_column)
        name_column = split.body.columns[position]
    sheet = split.body

    reasons = {column: BY_OPTION for column in request.gene_columns(sheet) if column is not name_column}
    label_columns = [column for column in sheet.without(name_column) if column.position == split.label_position]
    reasons |= dict.fromkeys(label_columns, "below the header rows' labels")
    reasons |= not_cells(sheet.without(name_column, *reasons))
    reasons |= _sum_of_the_others(sheet.without(name_column, *reasons))
    count_columns = sheet.without(name_column, *reasons)
    if not count_columns:
        raise _no_counts(sheet, possible=[])

    other_names = [column for column in sheet if column in reasons and _holds_other_names(column)]
    other_names += [column for column in label_columns if not column.is_numeric]
    findings = found([name_column] if name_column is not None else [], Role.GENE_NAMES, _NAMES_ROWS)
    findings |= found(other_names, Role.GENE_NAMES, BY_HEADER)
    findings |= found(count_columns, Role.COUNTS, NOTHING_AGAINST)
    findings |= facts({column: reason for column, reason in reasons.items() if column not in other_names})
    return Layout(Kind.GENES_IN_ROWS, evidence, sheet, findings, header_rows=columns_about_cells(split, count_columns))


def _cells_in_rows(sheet: Sheet, name_column: Column | None, evidence: str, request: Request) -> Layout:
    """The layout of a sheet with a column for each gene, or for each group or time of one gene."""
    count_columns = requested_count_columns(sheet, request)
    if name_column in count_columns:
        name_column = None
    if count_columns:
        findings = found(count_columns, Role.COUNTS, BY_OPTION)
        reasons = dict.fromkeys(sheet.without(name_column, *count_columns), NOT_ASKED_FOR)
    else:
        reasons = {column: BY_OPTION for column in request.cell_columns(sheet) if column is not name_column}
        free = sheet.without(name_column, *reasons)
        reasons |= not_genes(sheet, free, request)
        reasons |= _sum_of_the_others(sheet.without(name_column, *reasons))
        count_columns = sheet.without(name_column, *reasons)
        if not count_columns:
            raise _no_counts(sheet, possible=free)
        findings = found(count_columns, Role.COUNTS, NOTHING_AGAINST)
    findings |= facts(reasons)

    if _is_ragged(sheet, name_column, count_columns, request):
        findings |= facts({} if name_column is None else {name_column: "no cell names, as the columns are ragged"})
        return Layout(Kind.RAGGED, "the columns' headers or ends", sheet, findings)
    if name_column is not None:
        findings |= found([name_column], Role.CELL_NAMES, _NAMES_ROWS)
        if len(count_columns) == 1 and not (request.count or request.weight):
            _refuse_hidden_genes(sheet, name_column, request)
        if vocabulary.names_cells(name_column.name):
            _note_repeated_cells(sheet, name_column, request)
    return Layout(Kind.CELLS_IN_ROWS, evidence, sheet, findings)


# The columns' roles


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


def _sum_of_the_others(columns: list[Column]) -> Reasons:
    """The last of the columns, if it adds up the others."""
    if len(columns) <= _FEWEST_SUMMED_COLUMNS:
        return {}
    *others, last = columns
    totals = last.numbers(strict=False)
    remainder = totals.copy()
    for column in others:  # In nearly every matrix, this ends within a few columns.
        remainder -= np.nan_to_num(column.numbers(strict=False), posinf=0, neginf=0)
        if not (remainder >= 0).all():
            return {}
    if remainder.any() or not is_sum(totals, np.array([column.numbers(strict=False) for column in others])):
        return {}
    return {last: "adds up the others"}


def _is_ragged(sheet: Sheet, name_column: Column | None, count_columns: list[Column], request: Request) -> bool:
    """Whether the counts in a row belong to different cells.

    They do if nothing says that a row is a cell, and either the headers are times or the columns end unevenly.
    """
    if request.has_time_headers:
        return True
    if len(sheet.columns) == 1 or _describes_rows(sheet, name_column, count_columns, request):
        return False
    if all(vocabulary.is_time(column.name) for column in count_columns):
        return True
    if request.size_factor == "total" or len(count_columns) >= MIN_GENES_FOR_TOTALS:
        return False
    has_count = np.array([~np.isnan(column.numbers(strict=False)) for column in count_columns])
    lengths = unpadded_lengths(has_count)
    padding = (sheet.height - lengths[lengths > 0]).sum()
    gaps = lengths.sum() - has_count.sum()
    return bool(padding > max(1, _PADDING_PER_GAP * gaps))


def _describes_rows(sheet: Sheet, name_column: Column | None, count_columns: list[Column], request: Request) -> bool:
    """Whether an option or a column names or describes the rows, which makes each of them one cell."""
    if request.weight or request.nascent or request.cell_columns(sheet) or request.cell_info is not None:
        return True
    if name_column is not None and (vocabulary.names_cells(name_column.name) or not name_column.is_numeric):
        return True
    return any(vocabulary.describes_cells(column.name) for column in sheet.without(name_column, *count_columns))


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


def _no_counts(sheet: Sheet, possible: list[Column]) -> InputError:
    """The error for a sheet in which no column of counts was found. The option `count` could name a `possible` one."""
    last = sheet.columns[-1]
    remedy = "Check that it is a table of counts."
    column = next(filter(holds_counts, reversed(possible)), None)
    if column is not None:
        remedy = f"If {column.title} does hold counts, give {quoted_option('count', column.title)}."
    return InputError(
        f"{sheet.source} has no column of counts among {listing(column.name for column in sheet)} (column {last.title} "
        f"starts with {quote(last.text(0))}). {remedy}"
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
        if column.is_numeric or not column.name or not recurs(column.labels.codes):
            continue
        if count_distinct(combine_codes(cells, column.labels.codes)) == sheet.height:
            remedy = f"{quoted_option('by', column.title)} to fit these apart"
            if len(request.genes) == 1 and request.genes[0] in column.labels.levels:
                condition = quote(f"{column.name}={request.genes[0]}")
                remedy = f"{quoted_option('where', condition)} in place of {option('gene')}"
            raise InputError(
                f"{sheet.source} has a row for each cell and each {column.title} ({listing(column.labels.levels, 3)}). "
                f"Give {remedy}, or head the column 'gene'."
            )
