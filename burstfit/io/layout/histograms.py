"""The signs that a table's rows are the bins of a histogram, and not cells."""

import numpy as np

from burstfit.arrays import Floats
from burstfit.errors import InputError
from burstfit.io.histogram import single_column
from burstfit.io.layout.values import counts_up, holds_counts
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.io.vocabulary import describes_cells, names_counts, names_index, names_weights
from burstfit.messages import option
from burstfit.quoting import quoted_option

_MOST_COLUMNS = 30
"""A wider table is a matrix, and is not searched for the signs of a histogram."""
_FEWEST_BINS = 3
_MOST_BINS_OF_ONE_PEAK = 40
_FEWEST_CELLS = 50
_HIGHEST_TAIL = 0.3
"""The mean of a histogram's last tenth, as a share of the mean of all its bins."""
_LOWEST_CORRELATION = 0.2
"""Between neighbouring bins. That of cells is 0, with a standard error of 1 / sqrt(cells)."""
_STANDARD_ERRORS = 3


def refuse_histogram(sheet: Sheet, request: Request) -> None:
    """Refuse what looks like a histogram, unless the options say how to read it."""
    if request.weight or request.histogram or request.count or request.genes_in:
        return
    column = single_column(sheet) if len(sheet.columns) == 1 or names_index(sheet.columns[0].name) else None
    if column is not None and _is_single_histogram(column):
        raise InputError(
            f"{sheet.source} looks like a histogram. Give {option('histogram', True)} if it holds the numbers of cells "
            f"with 0, 1, 2… molecules, or {quoted_option('count', column.title)} if each row is one cell."
        )
    weight = _likely_weight(sheet)
    if weight is not None and weight.name not in request.genes:
        others = [column for column in sheet.without(weight) if holds_counts(column) and not counts_up(column)]
        counts = next((column for column in others if not describes_cells(column.name)), weight)
        raise InputError(
            f"{sheet.source} looks like a histogram. Give {quoted_option('weight', weight.title)} if that column holds "
            f"numbers of cells; if each row is one cell, give {quoted_option('count', counts.title)}."
        )


def _likely_weight(sheet: Sheet) -> Column | None:
    """The column that would hold the numbers of cells, if the sheet looks like a histogram.

    The signs are a header such as `frequency`, or bins that run 0, 1, 2. With more than two columns of numbers, a
    header such as `count` is needed as well.
    """
    if len(sheet.columns) > _MOST_COLUMNS:
        return None
    numeric = [column for column in sheet if column.is_numeric and not describes_cells(column.name)]
    weights = [column for column in numeric if names_weights(column.name) and not counts_up(column)]
    bins = [column for column in numeric if counts_up(column) and not names_weights(column.name)]
    if len(numeric) < 2 or not (weights or bins):
        return None
    possible_counts = numeric if weights else bins
    if len(numeric) > 2 and not any(names_counts(column.name) for column in possible_counts):
        return None
    if weights:
        return weights[0]
    return next((column for column in numeric if column not in bins), numeric[0])


def _is_single_histogram(column: Column) -> bool:
    """Whether a lone column is headed as numbers of cells, or runs smoothly down to a tail as they do."""
    if not holds_counts(column):
        return False
    values = column.numbers()
    if np.isnan(values).any():
        return False
    if names_weights(column.name):
        return True
    if len(values) < _FEWEST_BINS or values.sum() < _FEWEST_CELLS:
        return False
    tail = values[-max(1, len(values) // 10) :]
    if tail.mean() > _HIGHEST_TAIL * values.mean():
        return False
    if _is_sorted(values):  # Sorted counts of cells have many ties, which bins have only in their tail.
        above_tail = values[values > 1]
        return len(set(above_tail.tolist())) > 0.9 * len(above_tail) and len(above_tail) > len(values) / 2
    return _is_smooth(values) or (len(values) <= _MOST_BINS_OF_ONE_PEAK and _has_one_peak(values))


def _is_sorted(values: Floats) -> bool:
    """Whether no value is above the one before it."""
    return bool((np.diff(values) <= 0).all())


def _is_smooth(values: Floats) -> bool:
    """Whether neighbours are far more alike than chance would make them, by von Neumann's ratio of their logs."""
    logs = np.log1p(values)
    correlation = 1 - np.mean(np.diff(logs) ** 2) / (2 * logs.var())
    return bool(correlation > max(_LOWEST_CORRELATION, _STANDARD_ERRORS / np.sqrt(len(values))))


def _has_one_peak(values: Floats) -> bool:
    """Whether the values rise to a peak in their first half and fall from it, but for the noise of counting.

    That tells a histogram that is too short for `_is_smooth`. A slope has several values, unlike a lone burst.
    """
    peak = int(values.argmax())
    steps = np.diff(values)
    wrong_way = np.concatenate([-steps[:peak], steps[peak:]])
    noise = np.sqrt(values[:-1] + values[1:])
    has_slope = len(set(values[peak:].tolist())) > _FEWEST_BINS
    return bool(peak <= len(values) / 2 and has_slope and (wrong_way <= 2 * noise).all())
