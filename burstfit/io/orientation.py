"""Which way round a matrix is, by its labels and the options. Its shape and values prove nothing, and are not used."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.column_roles import gene_name_columns
from burstfit.io.names import sample, template
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import listing, spelling, suggestion

_GENE_ID = re.compile(
    r"^(ENS[A-Z]*[GT]\d{6}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}|Y[A-P][LR]\d{3}[WC]|[NX][MR]_\d|\w+Rik$|g\d+$|(?i:gene))"
)
_CELL_ID = re.compile(r"[ACGT]{10}|(?i:cell|sample|\.bam$)|^[SED]RR\d{5}|^GSM\d{4}")
_SYMBOL = re.compile(r"^[^\W_][^\s_]{0,14}$")


class _Matrix(NamedTuple):
    sheet: Sheet
    names: Column | None
    down: list[str]
    across: list[str]
    request: Request


def genes_in_rows(sheet: Sheet, names: Column | None, request: Request) -> bool:
    """`names` is the column that labels the rows."""
    if request.genes_in:
        return request.genes_in == "rows"
    across = [column.name for column in sheet.without(names) if column.is_numeric]
    if request.count or request.weight or len(sheet.columns) == 1 or not across:
        return False
    matrix = _Matrix(sheet, names, [] if names is None else names.labels.tolist(), across, request)
    for evidence in (_by_headers, _by_identifiers, _by_names_given, _by_style, _by_columns_given, _by_absent_names):
        if lean := evidence(matrix):
            return lean > 0
    if request.genes and {*matrix.down, *across}.isdisjoint(request.genes):
        hint = suggestion(request.genes[0], matrix.down + across, "labels")
        raise InputError(
            f"{sheet.source} has no row or column {listing(request.genes, 1)} for {option('gene')}. {hint}"
        )
    raise InputError(
        f"{sheet.source}: nothing shows whether the genes are its rows ({listing(matrix.down, 3) or 'unnamed'}) or "
        f"its columns ({listing(across, 3)}). Give {option('genes_in', 'rows')} or {option('genes_in', 'columns')}."
    )


# Each kind of evidence is positive for genes in rows, negative for genes in columns, and otherwise zero.


def _by_headers(matrix: _Matrix) -> int:
    if matrix.names is None:
        return 0
    if vocabulary.names_cells(matrix.names.name):
        return -1
    return any(
        column is matrix.names or vocabulary.says_gene(column.name) for column in gene_name_columns(matrix.sheet)
    )


def _by_identifiers(matrix: _Matrix) -> int:
    genes = _mostly(_GENE_ID, matrix.down) - _mostly(_GENE_ID, matrix.across)
    cells = _mostly(_CELL_ID, matrix.across) - _mostly(_CELL_ID, matrix.down)
    return genes + cells if matrix.down else genes


def _by_names_given(matrix: _Matrix) -> int:
    """By the side on which `--gene`, or else the cells of `--cell-info`, are found."""
    if genes := set(map(spelling, matrix.request.genes)):
        across = [*matrix.across, *map(vocabulary.counted_gene, matrix.across)]
        if lean := genes.isdisjoint(map(spelling, across)) - genes.isdisjoint(map(spelling, matrix.down)):
            return lean
    info = matrix.request.cell_info or ()
    cells = {name for column in info if not column.is_numeric for name in column.labels.levels}
    return (bool(cells) and cells.issuperset(matrix.across)) - (bool(matrix.down) and cells.issuperset(matrix.down))


def _by_style(matrix: _Matrix) -> int:
    """Cells are named in series, and genes one by one."""
    down, across = matrix.down, _candidates(matrix)
    if not down or _are_row_numbers(down):
        return 0
    return (_is_series(across) and _are_symbols(down)) - (_is_series(down) and _are_symbols(across))


def _by_columns_given(matrix: _Matrix) -> int:
    return -bool(matrix.request.cell_columns(matrix.sheet) or matrix.request.has_time_headers)


def _by_absent_names(matrix: _Matrix) -> int:
    """Genes have names, so rows without any are cells, unless the columns look like cells too."""
    if matrix.down and not _are_row_numbers(matrix.down):
        return 0
    across = _candidates(matrix)
    if 2 * sum(map(vocabulary.names_time, across)) > len(across):
        return -1
    is_numbered = (len(across) >= 10 and _is_series(across)) or (len(across) > 1 and all(map(str.isdigit, across)))
    return 0 if is_numbered or _mostly(_CELL_ID, across) else -1


def _candidates(matrix: _Matrix) -> list[str]:
    """Some of the column names that could be genes or cells."""
    names = sample(matrix.across, 30)
    return [n for n in names if not (vocabulary.describes_cells(n) or vocabulary.describes_genes(n))] or matrix.across


def _mostly(pattern: re.Pattern[str], labels: Sequence[str]) -> bool:
    labels = sample(labels, 50)
    return 2 * sum(bool(pattern.search(label)) for label in labels) > len(labels)


def _are_row_numbers(labels: list[str]) -> bool:
    """Entrez IDs are numbers too, but sparse ones."""
    return all(
        label.isdecimal() and len(label) < 10 and int(label) <= 100 + 10 * len(labels) for label in sample(labels)
    )


def _is_series(labels: Sequence[str]) -> bool:
    if len(labels) < 3:
        return False
    forms = [template(label) for label in sample(labels, 60)]
    is_numbered = sum("#" in form for form in forms) >= 0.8 * len(forms) and 3 * len(set(forms)) <= len(forms)
    return is_numbered or 3 * len(set(labels)) <= len(labels)


def _are_symbols(labels: Sequence[str]) -> bool:
    labels = [vocabulary.counted_gene(label) or label for label in sample(labels, 30)]
    return _mostly(_SYMBOL, labels) and not _is_series(labels)
