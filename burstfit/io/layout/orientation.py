"""Which way round a matrix is, by its labels and the options. Its shape and values prove nothing, and are not used."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.layout.columns import gene_name_columns
from burstfit.io.names import sample, template
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import listing, spelling, suggestion

GENE_ID = re.compile(
    r"^(ENS[A-Z]*[GT]\d{6}"  # Ensembl
    r"|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}|Y[A-P][LR]\d{3}[WC]"  # fly, worm, Arabidopsis, yeast
    r"|[NX][MR]_\d|\w+Rik$"  # RefSeq, RIKEN
    r"|g\d+$|(?i:gene))"
)
_BARCODE = re.compile(r"[ACGT]{10}")
_CELL_ID = re.compile(
    rf"{_BARCODE.pattern}"
    r"|(?i:cell|sample|\.bam$)"
    r"|^[SED]RR\d{5}|^GSM\d{4}"  # a run in the sequence archives, a sample in GEO
)
_SYMBOL = re.compile(r"^[^\W_][^\s_]{0,14}$")
"""The form of a gene symbol: one short word, without underscores."""

# How many labels are looked at. The dearer the test, the fewer.
_SAMPLE_FOR_VOCABULARY = 30
_SAMPLE_FOR_PATTERNS = 50
_SAMPLE_FOR_TEMPLATES = 60

_LABELS_PER_TEMPLATE = 3
"""The fewest labels, on average, that share a template in a series."""
_SHARE_NUMBERED = 0.8
"""Of the labels in a series."""
_LONGEST_GENE_FAMILY = 9
"""Columns. A longer series than `Hoxa1` to `Hoxa9` may well be cells."""


class _GenesIn(Enum):
    """What a piece of evidence says. `None` stands for evidence that says nothing."""

    ROWS = "rows"
    COLUMNS = "columns"


class _Matrix(NamedTuple):
    """All that the evidence is drawn from."""

    sheet: Sheet
    name_column: Column | None
    row_labels: list[str]
    """Empty if the rows have no names."""
    headers: list[str]
    """Of the columns of numbers."""
    request: Request


class Orientation(NamedTuple):
    """Which way round a matrix is, and what that was told by."""

    genes_in_rows: bool
    evidence: str


def find_orientation(sheet: Sheet, name_column: Column | None, request: Request) -> Orientation:
    """Whether each row of a wide table is a gene, rather than a cell. `name_column` names the rows, if any does.

    The kinds of evidence are asked from the strongest to the weakest, and the first that says anything decides. If none
    does, the table is refused.
    """
    if request.genes_in:
        return Orientation(request.genes_in == "rows", option("genes_in"))
    headers = [column.name for column in sheet.without(name_column) if column.is_numeric]
    if request.count or request.weight or len(sheet.columns) == 1 or not headers:
        return Orientation(genes_in_rows=False, evidence="the columns of counts")

    row_labels = [] if name_column is None else name_column.labels.tolist()
    matrix = _Matrix(sheet, name_column, row_labels, headers, request)
    kinds_of_evidence = {
        _by_name_header: "the header over the names",
        _by_identifiers: "the form of the names",
        _by_genes_asked_for: "the genes asked for",
        _by_cell_info: "the table about cells",
        _by_naming_style: "the names that run in a series",
        _by_columns_asked_for: "the columns asked for",
        _by_unnamed_rows: "the rows having no names",
    }
    is_contradicted = _contradicts_name_header(matrix)
    if is_contradicted:  # Then only what the user gave can settle it.
        kinds_of_evidence = {
            by: kinds_of_evidence[by] for by in (_by_genes_asked_for, _by_cell_info, _by_columns_asked_for)
        }
    for by, evidence in kinds_of_evidence.items():
        verdict = by(matrix)
        if verdict is not None:
            return Orientation(verdict is _GenesIn.ROWS, evidence)

    if request.genes and {*row_labels, *headers}.isdisjoint(request.genes):
        hint = suggestion(request.genes[0], row_labels + headers, "labels")
        raise InputError(
            f"{sheet.source} has no row or column {listing(request.genes, 1)} for {option('gene')}. {hint}"
        )
    doubt = "the header and the names disagree on" if is_contradicted else "nothing shows"
    raise InputError(
        f"{sheet.source}: {doubt} whether the genes are its rows ({listing(row_labels, 3) or 'unnamed'}) or "
        f"its columns ({listing(headers, 3)}). Give {option('genes_in', 'rows')} or {option('genes_in', 'columns')}."
    )


# The kinds of evidence


def _by_name_header(matrix: _Matrix) -> _GenesIn | None:
    """By a header such as `cell` or `gene` over the rows' names."""
    if matrix.name_column is None:
        return None
    if vocabulary.names_cells(matrix.name_column.name):
        return _GenesIn.COLUMNS
    for column in gene_name_columns(matrix.sheet):
        if column is matrix.name_column or vocabulary.names_only_genes(column.name):
            return _GenesIn.ROWS
    return None


def _contradicts_name_header(matrix: _Matrix) -> bool:
    """Whether the labels speak against a header such as `cell`, which may name its own row, not the column."""
    verdict = _by_name_header(matrix)
    if verdict is None or not _has_row_names(matrix):
        return False
    if verdict is _GenesIn.ROWS:
        return mostly_match(_CELL_ID, matrix.row_labels) and _by_identifiers(matrix) is _GenesIn.COLUMNS
    if mostly_match(GENE_ID, matrix.row_labels):
        return _by_identifiers(matrix) is _GenesIn.ROWS
    has_many_columns = len(matrix.headers) > _LONGEST_GENE_FAMILY or mostly_match(_BARCODE, matrix.headers)
    if not has_many_columns or not _are_symbols(matrix.row_labels):
        return False
    return (_by_identifiers(matrix) or _by_naming_style(matrix)) is _GenesIn.ROWS


def _by_identifiers(matrix: _Matrix) -> _GenesIn | None:
    """By the side that has the likes of Ensembl IDs, and the side that has the likes of barcodes."""
    for_rows = int(mostly_match(GENE_ID, matrix.row_labels))
    for_columns = int(mostly_match(GENE_ID, matrix.headers))
    if matrix.row_labels:  # Cells in the columns do not make genes of rows that have no names.
        for_rows += mostly_match(_CELL_ID, matrix.headers)
        for_columns += mostly_match(_CELL_ID, matrix.row_labels)
    return _weigh(for_rows, for_columns)


def _by_genes_asked_for(matrix: _Matrix) -> _GenesIn | None:
    """By the side on which the genes that the user asked for are found."""
    genes = set(map(spelling, matrix.request.genes))
    if not genes:
        return None
    headers = [*matrix.headers, *map(vocabulary.counted_gene, matrix.headers)]
    return _weigh(
        for_rows=not genes.isdisjoint(map(spelling, matrix.row_labels)),
        for_columns=not genes.isdisjoint(map(spelling, headers)),
    )


def _by_cell_info(matrix: _Matrix) -> _GenesIn | None:
    """By the side whose labels are all in the user's table about cells."""
    info = matrix.request.cell_info
    if info is None:
        return None
    cells = {name for column in info if not column.is_numeric for name in column.labels.levels}
    return _weigh(
        for_rows=cells.issuperset(matrix.headers),
        for_columns=bool(matrix.row_labels) and cells.issuperset(matrix.row_labels),
    )


def _by_naming_style(matrix: _Matrix) -> _GenesIn | None:
    """By one side being named in a series, as cells are, while the other has symbols, as genes do."""
    if not _has_row_names(matrix):
        return None
    headers = _sample_of_count_headers(matrix)
    return _weigh(
        for_rows=_is_series(headers) and _are_symbols(matrix.row_labels),
        for_columns=_is_series(matrix.row_labels) and _are_symbols(headers),
    )


def _by_columns_asked_for(matrix: _Matrix) -> _GenesIn | None:
    """By an option that names a column as a fact about cells, or the headers as times: the rows are then cells."""
    if matrix.request.cell_columns(matrix.sheet) or matrix.request.has_time_headers:
        return _GenesIn.COLUMNS
    return None


def _by_unnamed_rows(matrix: _Matrix) -> _GenesIn | None:
    """By the rows having no names. Genes have names, so such rows are cells, unless the columns look like cells too."""
    if _has_row_names(matrix):
        return None
    headers = _sample_of_count_headers(matrix)
    if sum(map(vocabulary.is_time, headers)) > len(headers) / 2:
        return _GenesIn.COLUMNS
    is_long_series = len(headers) > _LONGEST_GENE_FAMILY and _is_series(headers)
    are_bare_numbers = len(headers) > 1 and all(map(str.isdigit, headers))
    if is_long_series or are_bare_numbers or mostly_match(_CELL_ID, headers):
        return None
    return _GenesIn.COLUMNS


def _weigh(for_rows: int, for_columns: int) -> _GenesIn | None:
    """The side with more signs of being the genes; None in a tie."""
    if for_rows == for_columns:
        return None
    return _GenesIn.ROWS if for_rows > for_columns else _GenesIn.COLUMNS


# What labels look like


def _sample_of_count_headers(matrix: _Matrix) -> list[str]:
    """Some headers that could be genes or cells, since they describe neither. All headers, if there are none such."""
    headers = [
        header
        for header in sample(matrix.headers, _SAMPLE_FOR_VOCABULARY)
        if not (vocabulary.describes_cells(header) or vocabulary.describes_genes(header))
    ]
    return headers or matrix.headers


def mostly_match(pattern: re.Pattern[str], labels: Sequence[str]) -> bool:
    """Whether the pattern is found in more than half of the labels."""
    labels = sample(labels, _SAMPLE_FOR_PATTERNS)
    return sum(bool(pattern.search(label)) for label in labels) > len(labels) / 2


def _has_row_names(matrix: _Matrix) -> bool:
    """Whether the rows have labels that are more than their numbers.

    Entrez IDs are numbers too, but far larger ones than a table has rows, even after nine in ten were filtered out.
    """
    largest_row_number = 100 + 10 * len(matrix.row_labels)
    return not all(
        label.isdecimal() and len(label) < 10 and int(label) <= largest_row_number
        for label in sample(matrix.row_labels)
    )


def _is_series(labels: Sequence[str]) -> bool:
    """Whether the labels are a few names that are numbered (`wt_1`, `wt_2`, `ko_1`) or repeated (`wt`, `wt`, `ko`)."""
    if len(labels) < _LABELS_PER_TEMPLATE:
        return False
    templates = [template(label) for label in sample(labels, _SAMPLE_FOR_TEMPLATES)]
    are_numbered = sum("#" in form for form in templates) >= _SHARE_NUMBERED * len(templates)
    if are_numbered and len(templates) >= _LABELS_PER_TEMPLATE * len(set(templates)):
        return True
    return len(labels) >= _LABELS_PER_TEMPLATE * len(set(labels))


def _are_symbols(labels: Sequence[str]) -> bool:
    """Whether the labels look like gene symbols, each a short word of its own."""
    labels = [vocabulary.counted_gene(label) or label for label in sample(labels, _SAMPLE_FOR_VOCABULARY)]
    return mostly_match(_SYMBOL, labels) and not _is_series(labels)
