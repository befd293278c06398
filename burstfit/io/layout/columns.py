"""Telling the columns that hold counts from those that only stand beside them, by their headers and their values.

"Free" columns are those that have no role yet: they name no rows, and no option names them.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.layout.roles import Reasons
from burstfit.io.layout.values import counts_up, is_measurement, sign_of_design
from burstfit.io.names import key, template, words
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import spelling

type _Evidence = Callable[[Column], str | None]
"""From a column to what shows that it holds no counts, if anything does."""

BY_HEADER = "by name"
TEXT = "text"
FRACTIONS = "fractions"
ROW_NUMBERS = "row numbers"

SHORTEST_TELLING_NAME = 4
"""Letters. Among thousands of genes, some have names such as `y` or `run`, so a shorter word proves nothing."""
LARGEST_PANEL = 50
"""Columns. Up to here each is judged by itself. More make a matrix, whose other columns are looked for at its sides."""

# A matrix numbers its cells if this many of its columns of numbers, and this share, have a number in their header.
_FEWEST_NUMBERED_CELLS = 5
_SHARE_NUMBERED_CELLS = 0.75


def gene_name_columns(sheet: Sheet) -> list[Column]:
    """The columns headed as gene names. One headed `gene` comes first, and rules out the likes of `target`."""
    possible = [column for column in sheet if vocabulary.names_genes(column.name)]
    certain = [column for column in possible if vocabulary.names_only_genes(column.name)]
    # A number of `genes` detected is no name, so numbers count as names only under `gene` or an ID.
    columns = [
        column for column in certain or possible if not column.is_numeric or key(column.name).endswith(("gene", "id"))
    ]
    return sorted(columns, key=lambda column: key(column.name) != "gene")


def cell_name_column(sheet: Sheet, counts: Sequence[str] = ()) -> Column | None:
    """The first column that is headed as cell names, unless the user named it among the `counts`, as `nucleus`."""
    others = sheet.without(*(column for column in map(sheet.find, counts) if column is not None))
    return next((column for column in others if vocabulary.names_cells(column.name)), None)


def requested_count_columns(sheet: Sheet, request: Request) -> list[Column]:
    """The columns that the option `count` names, each once. None of them may have a role from another option."""
    columns = list(dict.fromkeys(sheet.get(name, "count") for name in request.count))
    for column in columns:
        if column in request.cell_columns(sheet):
            raise InputError(
                f"{sheet.source}: {option('count')} and another option both name {column.title}. Change one."
            )
    return columns


def coordinate_columns(columns: list[Column]) -> list[Column]:
    """The columns of positions, if there are some along both x and y. R heads any lone vector `x`."""
    axes = {column: vocabulary.axis(column.name) for column in columns}
    return [column for column, axis in axes.items() if axis] if {"x", "y"} <= set(axes.values()) else []


def not_cells(free: list[Column]) -> Reasons:
    """Of the free columns of a table with a row for each gene, those that do not hold a cell's counts.

    Cells are mostly named in series, such as `cell_1`, `cell_2`, and a column in a series is always a cell. Any other
    is none if its header describes genes, or if it stands at a side of the matrix and does not look like counts.
    """
    templates = {column: template(column.name) for column in free}
    numeric_by_template = Counter(templates[column] for column in free if column.is_numeric)
    numbered = sum(columns for form, columns in numeric_by_template.items() if "#" in form)
    cells_are_numbered = numbered >= max(_FEWEST_NUMBERED_CELLS, _SHARE_NUMBERED_CELLS * numeric_by_template.total())

    def is_in_series(column: Column) -> bool:
        """Whether another column of numbers has a header of the same template."""
        itself = 1 if column.is_numeric else 0
        return numeric_by_template[templates[column]] > itself

    def text_or_index(column: Column) -> str | None:
        """Outside any series: the evidence of text, or of a first column without a header."""
        if is_in_series(column):
            return None
        if column.position == 0 and not column.name:
            return "no header"
        return None if column.is_numeric else TEXT

    def unlike_cells(column: Column) -> str | None:
        """Outside any series: the evidence of text, of a word among numbered headers, or of fractions."""
        if is_in_series(column):
            return None
        if not column.is_numeric:
            return TEXT
        if cells_are_numbered and column.name and "#" not in templates[column]:
            return "not named as the cells are"
        return FRACTIONS if is_measurement(column) else None

    reasons = {
        column: BY_HEADER
        for column in free
        if column.name and not is_in_series(column) and vocabulary.describes_genes(column.name)
    }
    reasons |= _at_sides(_others(free, reasons), text_or_index)
    candidates = _others(free, reasons)
    return reasons | _unless_normalised(_at_sides(candidates, unlike_cells), candidates)


def not_genes(sheet: Sheet, free: list[Column], request: Request) -> Reasons:
    """Of the free columns of a table with a row for each cell, those that do not hold a gene's counts.

    They hold text, row numbers, fractions or a factor of the design, or have a header that describes cells.
    """
    if len(free) == 1 and free[0].is_numeric and (request.weight or len(sheet.columns) == 1):
        return {}
    reasons = dict.fromkeys(_coordinates_beside_genes(free), "a position")
    free = _others(free, reasons)
    has_control = any(vocabulary.names_control(column.name) for column in free)

    def metadata(column: Column) -> str | None:
        """The evidence of text or row numbers, or of a header that describes cells."""
        if not column.is_numeric:
            return TEXT
        if len(free) > 1 and not request.weight and counts_up(column):
            return ROW_NUMBERS
        if has_control and key(column.name) in ("treatment", "experiment", "sample"):
            return None  # Beside `control`, it holds the counts of the other condition.
        return BY_HEADER if vocabulary.describes_cells(column.name) else None

    asked = set(map(spelling, request.genes))

    def design(column: Column) -> str | None:
        """The evidence of a dose, a time or the like. A histogram's rows were repeated, and so all come in blocks."""
        if request.weight or request.has_time_headers or spelling(column.name) in asked or _is_headed_as_counts(column):
            return None
        return sign_of_design(column)

    if len(free) > LARGEST_PANEL:
        return reasons | _not_genes_of_matrix(free, metadata, design)
    return reasons | _not_genes_of_panel(free, metadata, design)


def _not_genes_of_matrix(free: list[Column], metadata: _Evidence, design: _Evidence) -> Reasons:
    """Among many columns, metadata is looked for at the sides, and between genes only by a telling header."""
    reasons = _at_sides(free, metadata)
    for column in _others(free, reasons):
        if len(key(column.name)) >= SHORTEST_TELLING_NAME and vocabulary.describes_cells(column.name):
            reasons[column] = BY_HEADER
    candidates = _others(free, reasons)

    def unlike_genes(column: Column) -> str | None:
        return metadata(column) or (FRACTIONS if is_measurement(column) else design(column))

    return reasons | _unless_normalised(_at_sides(candidates, unlike_genes), candidates)


def _not_genes_of_panel(free: list[Column], metadata: _Evidence, design: _Evidence) -> Reasons:
    """Among a few columns, as smFISH gives them, metadata is looked for wherever it stands."""
    reasons = _wherever(free, lambda column: "empty" if _is_padding(column) else metadata(column))
    plain_headers = [words(column.name) for column in _others(free, reasons)]
    for column in list(reasons):
        if column.is_numeric and _is_gene_total(column, plain_headers):
            del reasons[column]
    if any(vocabulary.names_control_probes(column.name) for column in free):
        # An imager wrote the table, and its bare `transcript_counts` is the panel's sum.
        reasons |= {column: "a total" for column in free if vocabulary.names_counts(column.name)}

    candidates = _others(free, reasons)
    factors = _wherever(candidates, design)
    if len(factors) < len(candidates):  # Some column must hold the counts.
        reasons |= factors
    candidates = _others(free, reasons)
    measurements = {
        column: FRACTIONS
        for column in candidates
        if not vocabulary.counted_gene(column.name) and is_measurement(column)
    }
    return reasons | _unless_normalised(measurements, candidates)


def _others(columns: list[Column], reasons: Reasons) -> list[Column]:
    """The columns against which there is no evidence so far."""
    return [column for column in columns if column not in reasons]


def _wherever(columns: list[Column], evidence: _Evidence) -> Reasons:
    """Every column against which there is such evidence."""
    verdicts = {column: evidence(column) for column in columns}
    return {column: reason for column, reason in verdicts.items() if reason is not None}


def _at_sides(columns: list[Column], evidence: _Evidence) -> Reasons:
    """The columns at either side against which there is such evidence. Amid counts, an odd one is a fault instead."""
    reasons = {}
    for side in (columns, columns[::-1]):
        for column in side:
            reason = evidence(column)
            if reason is None:
                break
            reasons[column] = reason
    return reasons


def _unless_normalised(reasons: Reasons, candidates: list[Column]) -> Reasons:
    """The `reasons` against some of the `candidates`, unless the table is normalised: then none, and it is refused.

    In a normalised table, the columns of zeros alone look like counts, and must not be read as all that it holds. The
    sign is that more candidates would be dropped than there are columns left with something in them.
    """
    if not reasons:
        return reasons
    counts = _others(candidates, reasons)
    if any(map(_is_headed_as_counts, counts)):
        return reasons
    not_all_zero = sum(bool(np.nansum(column.numbers(strict=False))) for column in counts[:LARGEST_PANEL])
    return {} if len(reasons) > not_all_zero else reasons


def _is_headed_as_counts(column: Column) -> bool:
    """Whether the header is such as `spots` or `Counts Myc`."""
    return vocabulary.names_counts(column.name) or bool(vocabulary.counted_gene(column.name))


def _is_gene_total(column: Column, count_headers: list[str]) -> bool:
    """Whether the column is a total of one gene, as `Myc_total` is beside `Myc_nuclear`. Other totals describe cells.

    `count_headers` are the `words` of the headers that are known to be over counts.
    """
    gene = words(column.name).removesuffix("total")
    return gene.endswith(" ") and any(header.startswith(gene) for header in count_headers)


def _coordinates_beside_genes(free: list[Column]) -> list[Column]:
    """The columns `x`, `y` and `z`, which are a position if there is a gene beside them, and else are genes."""
    axes = coordinate_columns(free)
    others = (column for column in free if column not in axes)
    has_gene = any(column.is_numeric and not vocabulary.describes_cells(column.name) for column in others)
    return axes if has_gene else []


def _is_padding(column: Column) -> bool:
    """Whether the column is empty and its header was made from a missing value, such as `NaNmin`."""
    return column.name.startswith("NaN") and bool(np.isnan(column.numbers(strict=False)).all())
