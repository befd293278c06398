"""Which way round a matrix is, by its labels and the options. Its shape and values prove nothing, and are not used."""

import re
from collections.abc import Sequence

from burstfit.errors import InputError
from burstfit.tables import vocabulary
from burstfit.tables.names import listing, sample, spelling, suggestion
from burstfit.tables.request import Request
from burstfit.tables.sheet import Column, Sheet

_GENE_ID = re.compile(
    r"ENS[A-Z]*[GT]\d{6}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}|Y[A-P][LR]\d{3}[WC]|[NX][MR]_\d|\w+Rik$|g\d+$|(?i:gene)"
)
_CELL_ID = re.compile(r"[ACGT]{10}|(?i:cell|sample|\.bam$)|^[SED]RR\d{5}|^GSM\d{4}")
_SYMBOL = re.compile(r"[^\W_][^\s_]{0,14}")


def genes_in_rows(sheet: Sheet, names: Column | None, request: Request) -> bool:
    """`names` is the column that labels the rows."""
    if request.genes_in:
        return request.genes_in == "rows"
    if request.count or request.weight or request.cell_columns(sheet):
        return False
    if names is not None and (vocabulary.names_genes(names.name) or vocabulary.names_cells(names.name)):
        return vocabulary.names_genes(names.name)
    across = [column.name for column in sheet if column is not names and column.is_numeric]
    down = [] if names is None else names.labels.tolist()
    for evidence in (_by_identifiers, _by_options, _by_style):
        if lean := evidence(down, across, request):
            return lean > 0
    if names is None and not _mostly(_CELL_ID, across):
        return False
    if request.genes:
        hint = suggestion(request.genes[0], down + across, "labels")
        if not {*down, *across} & set(request.genes):
            raise InputError(f"{sheet.source} has no row or column {listing(request.genes, 1)} for --gene. {hint}")
    raise InputError(
        f"{sheet.source}: nothing shows whether genes are its rows ({listing(down, 3) or 'unnamed'}) or its columns "
        f"({listing(across, 3)}). Give --genes-in rows or --genes-in columns."
    )


# Each kind of evidence is positive for genes in rows, negative for genes in columns, and otherwise zero.


def _by_identifiers(down: list[str], across: list[str], request: Request) -> int:
    if not down:
        return 0
    genes = _mostly(_GENE_ID, down) - _mostly(_GENE_ID, across)
    return genes + _mostly(_CELL_ID, across) - _mostly(_CELL_ID, down)


def _by_options(down: list[str], across: list[str], request: Request) -> int:
    genes = set(map(spelling, request.genes))
    if genes and (lean := genes.isdisjoint(map(spelling, across)) - genes.isdisjoint(map(spelling, down))):
        return lean
    if request.cell_info is None:
        return 0
    cells = {name for column in request.cell_info if not column.is_numeric for name in column.labels.levels}
    return cells.issuperset(across) - (bool(down) and cells.issuperset(down))


def _by_style(down: list[str], across: list[str], request: Request) -> int:
    """Cells are named in series, and genes one by one."""
    if not down:
        return 0
    if all(name.isdigit() for name in sample(down)) and not is_series(across):
        return -1
    across = [name for name in across if not vocabulary.describes_cells(name)] or across
    return (is_series(across) and _are_symbols(down)) - (is_series(down) and _are_symbols(across))


def _mostly(pattern: re.Pattern[str], labels: Sequence[str]) -> bool:
    labels = sample(labels, 50)
    find = pattern.match if pattern is _GENE_ID else pattern.search
    return 2 * sum(bool(find(label)) for label in labels) > len(labels)


def template(label: str) -> str:
    """A label without what changes along a series: `p1_A12` and `p2_B3` are both `p#_#`."""
    return re.sub(r"[ACGT]{8,}|(?<![A-Za-z])[A-P]\d+|\d+", "#", label)


def is_series(labels: Sequence[str]) -> bool:
    templates = [template(label) for label in sample(labels, 100)]
    numbered = sum("#" in text for text in templates)
    repeated = len(set(labels)) <= len(labels) / 3
    return len(labels) >= 3 and (
        repeated or (numbered >= 0.8 * len(templates) and len(set(templates)) <= max(1, len(templates) / 3))
    )


def _are_symbols(labels: Sequence[str]) -> bool:
    labels = sample(labels, 100)
    symbols = sum(bool(_SYMBOL.fullmatch(vocabulary.counted_gene(label) or label)) for label in labels)
    return symbols >= 0.7 * len(labels) and not is_series(labels)
