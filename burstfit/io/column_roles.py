"""Telling the columns that hold counts from those that only stand beside them, by their headers and their values.

"Free" columns are those that have no role yet: they name no rows, and no option names them.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.names import key, template, words
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option

SHORTEST_TELLING_NAME = 4
"""Letters. Among thousands of genes, some have names such as `y` or `run`, so a shorter word proves nothing."""
_LARGEST_PANEL = 50
"""Columns. Up to here each is judged by itself. More make a matrix, whose other columns are looked for at its sides."""

# A column numbers its rows if enough of its steps are of one, and nearly all are upward.
_FEWEST_STEPS_OF_ONE = 5
_SHARE_STEPS_OF_ONE = 0.6
_SHARE_STEPS_UP = 0.85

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


def cell_name_column(sheet: Sheet) -> Column | None:
    """The first column that is headed as cell names."""
    return next((column for column in sheet if vocabulary.names_cells(column.name)), None)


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
    """The columns `x`, `y` and perhaps `z`, if both of the first two are there. R heads any lone vector `x`."""
    axes = [column for column in columns if column.name.lower() in ("x", "y", "z")]
    return axes if {"x", "y"} <= {column.name.lower() for column in axes} else []


def counts_up(column: Column) -> bool:
    """Whether the column numbers its rows, if with gaps or fresh starts. Sorted counts would have ties."""
    if len(column) <= _FEWEST_STEPS_OF_ONE or not column.is_numeric:
        return False
    steps = np.diff(np.nan_to_num(column.numbers(strict=False), posinf=0, neginf=0))
    if (steps == 1).sum() < max(_FEWEST_STEPS_OF_ONE, _SHARE_STEPS_OF_ONE * len(steps)):
        return False
    has_ties = (steps == 0).any()
    return bool((steps > 0).mean() >= _SHARE_STEPS_UP and not has_ties)


def is_measurement(column: Column) -> bool:
    """Whether most values, zeros apart, are fractions. A few among whole numbers are faulty counts instead."""
    values = column.numbers(strict=False)
    values = values[np.isfinite(values) & (values != 0)]
    fractions = values[values != np.rint(values)]
    if (fractions >= 1).all() and _has_decimals(fractions, 3) and not _has_decimals(fractions, 2):
        return False  # They could be counts with a mark between the thousands, as in 1.234.
    return len(fractions) > len(values) / 2


def columns_of_cells(free: list[Column]) -> list[Column]:
    """Of the free columns of a table with a row for each gene, those that hold a cell's counts.

    Cells are mostly named in series, such as `cell_1`, `cell_2`, and a column in a series is always kept. Any other is
    dropped if its header describes genes, or if it stands at a side of the matrix and does not look like counts.
    """
    templates = {column: template(column.name) for column in free}
    numeric_by_template = Counter(templates[column] for column in free if column.is_numeric)
    numbered = sum(columns for form, columns in numeric_by_template.items() if "#" in form)
    cells_are_numbered = numbered >= max(_FEWEST_NUMBERED_CELLS, _SHARE_NUMBERED_CELLS * numeric_by_template.total())

    def is_in_series(column: Column) -> bool:
        """Whether another column of numbers has a header of the same template."""
        itself = 1 if column.is_numeric else 0
        return numeric_by_template[templates[column]] > itself

    def is_text_or_index(column: Column) -> bool:
        """Whether a column outside any series holds text, or is a first column without a header."""
        is_index = column.position == 0 and not column.name
        return not is_in_series(column) and (is_index or not column.is_numeric)

    def is_unlike_cells(column: Column) -> bool:
        """Whether a column outside any series has a word among numbered headers, or holds text or fractions."""
        if is_in_series(column):
            return False
        lacks_number = cells_are_numbered and bool(column.name) and "#" not in templates[column]
        return lacks_number or not column.is_numeric or is_measurement(column)

    candidates = [
        column
        for column in free
        if is_in_series(column) or not column.name or not vocabulary.describes_genes(column.name)
    ]
    candidates = _trim_sides(candidates, is_text_or_index)
    return _unless_normalised(_trim_sides(candidates, is_unlike_cells), candidates)


def columns_of_genes(sheet: Sheet, free: list[Column], request: Request) -> list[Column]:
    """Of the free columns of a table with a row for each cell, those that hold a gene's counts.

    A column is dropped if it holds text, row numbers or fractions, or if its header describes cells.
    """
    if len(free) == 1 and free[0].is_numeric and (request.weight or len(sheet.columns) == 1):
        return free
    free = _without_coordinates(free)
    has_control = any(vocabulary.names_control(column.name) for column in free)

    def is_metadata(column: Column) -> bool:
        """Whether the column holds text or row numbers, or has a header that describes cells."""
        if not column.is_numeric:
            return True
        if len(free) > 1 and not request.weight and counts_up(column):
            return True
        if has_control and key(column.name) in ("treatment", "experiment", "sample"):
            return False  # Beside `control`, it holds the counts of the other condition.
        return vocabulary.describes_cells(column.name)

    if len(free) > _LARGEST_PANEL:
        return _genes_of_matrix(free, is_metadata)
    return _genes_of_panel(free, is_metadata)


def _genes_of_matrix(free: list[Column], is_metadata: Callable[[Column], bool]) -> list[Column]:
    """The genes among many columns. Metadata is dropped at the sides, and between genes only for a telling header."""
    candidates = [
        column
        for column in _trim_sides(free, is_metadata)
        if len(key(column.name)) < SHORTEST_TELLING_NAME or not vocabulary.describes_cells(column.name)
    ]
    genes = _trim_sides(candidates, lambda column: is_metadata(column) or is_measurement(column))
    return _unless_normalised(genes, candidates)


def _genes_of_panel(free: list[Column], is_metadata: Callable[[Column], bool]) -> list[Column]:
    """The genes among a few columns, as smFISH gives them. Metadata is dropped wherever it stands."""
    plain = [column for column in free if not is_metadata(column) and not _is_padding(column)]
    plain_headers = [words(column.name) for column in plain]
    candidates = [
        column for column in free if column in plain or (column.is_numeric and _is_gene_total(column, plain_headers))
    ]
    if any(vocabulary.names_control_probes(column.name) for column in free):
        # An imager wrote the table, and its bare `transcript_counts` is the panel's sum.
        candidates = [column for column in candidates if not vocabulary.names_counts(column.name)]
    genes = [column for column in candidates if vocabulary.counted_gene(column.name) or not is_measurement(column)]
    return _unless_normalised(genes, candidates)


def _trim_sides(columns: list[Column], is_other: Callable[[Column], bool]) -> list[Column]:
    """The columns without those at either side that are `is_other`. Amid counts, an odd column is a fault instead."""
    start = 0
    while start < len(columns) and is_other(columns[start]):
        start += 1
    stop = len(columns)
    while stop > start and is_other(columns[stop - 1]):
        stop -= 1
    return columns[start:stop]


def _unless_normalised(counts: list[Column], candidates: list[Column]) -> list[Column]:
    """The columns that look like `counts`, unless the table is normalised: then all `candidates`, to be refused.

    In a normalised table, the columns of zeros alone look like counts, and must not be read as all that it holds. The
    sign is that more candidates were dropped than there are columns left with something in them.
    """
    dropped = len(candidates) - len(counts)
    if not dropped:
        return counts
    if any(vocabulary.names_counts(column.name) or vocabulary.counted_gene(column.name) for column in counts):
        return counts
    not_all_zero = sum(bool(np.nansum(column.numbers(strict=False))) for column in counts[:_LARGEST_PANEL])
    return candidates if dropped > not_all_zero else counts


def _has_decimals(values: np.ndarray, decimals: int) -> bool:
    """Whether so many decimals are enough to write all the values."""
    return np.array_equal(values.round(decimals), values)


def _is_gene_total(column: Column, count_headers: list[str]) -> bool:
    """Whether the column is a total of one gene, as `Myc_total` is beside `Myc_nuclear`. Other totals describe cells.

    `count_headers` are the `words` of the headers that are known to be over counts.
    """
    gene = words(column.name).removesuffix("total")
    return gene.endswith(" ") and any(header.startswith(gene) for header in count_headers)


def _without_coordinates(free: list[Column]) -> list[Column]:
    """The columns without `x`, `y` and `z`, which are a position if there is a gene beside them, and else are genes."""
    axes = coordinate_columns(free)
    others = [column for column in free if column not in axes]
    has_gene = any(column.is_numeric and not vocabulary.describes_cells(column.name) for column in others)
    return others if has_gene else free


def _is_padding(column: Column) -> bool:
    """Whether the column is empty and its header was made from a missing value, such as `NaNmin`."""
    return column.name.startswith("NaN") and bool(np.isnan(column.numbers(strict=False)).all())
