"""Telling the columns that hold counts from those that only stand beside them."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.names import key, template, words
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option

_FEW_COLUMNS = 50


def gene_name_columns(sheet: Sheet) -> list[Column]:
    """The columns headed as gene names. One headed `gene` comes first, and rules out the likes of `target`."""
    found = [column for column in sheet if vocabulary.names_genes(column.name)]
    plain = [column for column in found if vocabulary.says_gene(column.name)]
    # A number of `genes` detected is no name, so numbers count as names only under `gene` or an ID.
    named = [column for column in plain or found if not column.is_numeric or key(column.name).endswith(("gene", "id"))]
    return sorted(named, key=lambda column: key(column.name) != "gene")


def cell_name_column(sheet: Sheet) -> Column | None:
    return next((column for column in sheet if vocabulary.names_cells(column.name)), None)


def named_counts(sheet: Sheet, request: Request) -> list[Column]:
    """The columns of `--count`."""
    columns = list(dict.fromkeys(sheet.get(name, "count") for name in request.count))
    for column in columns:
        if column in request.cell_columns(sheet):
            raise InputError(
                f"{sheet.source}: {option('count')} and another option both name {column.title}. Change one."
            )
    return columns


def counts_up(column: Column) -> bool:
    """Whether the column numbers its rows, if with gaps or fresh starts. Sorted counts would have ties."""
    if len(column) < 6 or not column.is_numeric:
        return False
    steps = np.diff(np.nan_to_num(column.numbers(strict=False), posinf=0, neginf=0))
    return bool((steps == 1).sum() >= max(5, 0.6 * len(steps)) and (steps > 0).mean() >= 0.85 and (steps != 0).all())


def is_measurement(column: Column) -> bool:
    """Whether most values, zeros apart, are fractions. A few among whole numbers are faulty counts instead."""
    values = column.numbers(strict=False)
    values = values[np.isfinite(values) & (values != 0)]
    fractions = values[values != np.rint(values)]
    could_be_thousands = (fractions >= 1).all() and np.array_equal(fractions.round(3), fractions)
    if could_be_thousands and not np.array_equal(fractions.round(2), fractions):
        return False
    return 2 * len(fractions) > len(values)


def _inner(columns: list[Column], is_other: Callable[[Column], bool]) -> list[Column]:
    """The columns without the others at either side. Amid many counts, an odd column is a fault and not a remark."""
    start = next((j for j, column in enumerate(columns) if not is_other(column)), len(columns))
    stop = next((j for j in range(len(columns), start, -1) if not is_other(columns[j - 1])), start)
    return columns[start:stop]


def _unless_normalised(whole: list[Column], candidates: list[Column]) -> list[Column]:
    """Where fractions are the rule, the columns of zeros are no counts either: all are then read, to be refused."""
    odd = len(candidates) - len(whole)
    if not odd or any(vocabulary.names_counts(c.name) or vocabulary.counted_gene(c.name) for c in whole):
        return whole
    filled = sum(bool(np.nansum(column.numbers(strict=False))) for column in whole[:_FEW_COLUMNS])
    return candidates if odd > filled else whole


def columns_of_cells(free: list[Column]) -> list[Column]:
    """The columns of counts in a table with a row per gene."""
    forms = {column: template(column.name) for column in free}
    series = Counter(forms[column] for column in free if column.is_numeric)
    numbered = sum(length for form, length in series.items() if "#" in form)
    are_numbered = numbered >= max(5, 0.75 * series.total())

    def in_series(column: Column) -> bool:
        return series[forms[column]] > column.is_numeric

    def is_odd(column: Column) -> bool:
        is_word = are_numbered and "#" not in forms[column] and bool(column.name)
        return not in_series(column) and (is_word or not column.is_numeric or is_measurement(column))

    unknown = [c for c in free if in_series(c) or not c.name or not vocabulary.describes_genes(c.name)]
    unknown = _inner(unknown, lambda c: not in_series(c) and (not c.is_numeric or not (c.name or c.position)))
    return _unless_normalised(_inner(unknown, is_odd), unknown)


def columns_of_genes(sheet: Sheet, free: list[Column], request: Request) -> list[Column]:
    """The columns of counts in a table with a row per cell."""
    if len(free) == 1 and free[0].is_numeric and (request.weight or len(sheet.columns) == 1):
        return free
    free = _without_coordinates(free)
    has_control = any(vocabulary.names_control(column.name) for column in free)

    def is_known(column: Column) -> bool:
        if not column.is_numeric or (len(free) > 1 and not request.weight and counts_up(column)):
            return True
        is_condition = has_control and key(column.name) in ("treatment", "experiment", "sample")
        return vocabulary.describes_cells(column.name) and not is_condition

    if len(free) > _FEW_COLUMNS:
        # Among thousands of genes, some have names such as `y` or `run`; for those a column's place decides.
        unknown = [c for c in _inner(free, is_known) if len(key(c.name)) < 4 or not vocabulary.describes_cells(c.name)]
        return _unless_normalised(_inner(unknown, lambda c: is_known(c) or is_measurement(c)), unknown)
    unknown = [column for column in free if not is_known(column) and not _is_padding(column)]
    stems = [words(column.name) for column in unknown]
    unknown = [c for c in free if c in unknown or (c.is_numeric and _is_whole_of_a_part(c, stems))]
    if any(vocabulary.names_control_probes(column.name) for column in free):  # then a bare count is the panel's sum
        unknown = [column for column in unknown if not vocabulary.names_counts(column.name)]
    counts = [column for column in unknown if vocabulary.counted_gene(column.name) or not is_measurement(column)]
    return _unless_normalised(counts, unknown)


def _is_whole_of_a_part(column: Column, counted: list[str]) -> bool:
    """`Myc_total` beside `Myc_nuclear` is a count, though other totals describe cells."""
    stem = words(column.name).removesuffix("total")
    return stem.endswith(" ") and any(other.startswith(stem) for other in counted)


def _without_coordinates(free: list[Column]) -> list[Column]:
    """`x` and `y` together are a position if there is a gene beside them. R heads any lone vector `x`."""
    axes = coordinates(free)
    rest = [column for column in free if column not in axes]
    has_gene = any(column.is_numeric and not vocabulary.describes_cells(column.name) for column in rest)
    return rest if has_gene else free


def coordinates(columns: list[Column]) -> list[Column]:
    axes = [column for column in columns if column.name.lower() in ("x", "y", "z")]
    return axes if {"x", "y"} <= {column.name.lower() for column in axes} else []


def _is_padding(column: Column) -> bool:
    """An empty column under a missing name, such as `NaNmin`."""
    return column.name.startswith("NaN") and bool(np.isnan(column.numbers(strict=False)).all())
