"""Telling columns and rows of counts from those that only stand beside them."""

import numpy as np

from burstfit.errors import InputError
from burstfit.reporting import counted, note
from burstfit.tables import vocabulary
from burstfit.tables.limits import require_within_limit
from burstfit.tables.names import listing, quote
from burstfit.tables.request import Request
from burstfit.tables.sheet import Column, Sheet
from burstfit.tables.stores import to_counts


def counts_up(column: Column) -> bool:
    """Whether the column numbers its rows."""
    if len(column) < 6 or not column.is_numeric:
        return False
    start = column.take(np.arange(6)).numbers(strict=False)
    return bool((np.diff(start) == 1).all() and (np.diff(column.numbers(strict=False)) > 0).all())


def is_measurement(column: Column) -> bool:
    """Whether most values, zeros apart, are fractions. A few among whole numbers are faulty counts instead."""
    values = column.numbers(strict=False)
    return bool(2 * np.count_nonzero(np.abs(values - np.rint(values)) > 0) > np.count_nonzero(np.abs(values) > 0))


def is_empty(column: Column) -> bool:
    return column.is_numeric and bool(np.isnan(column.numbers(strict=False)).all())


def is_sum(total: np.ndarray, parts: np.ndarray) -> bool:
    """Whether `total` adds up the rows of `parts`, with too much in it for that to be chance."""
    enough = np.count_nonzero(parts > 0) >= 8 and np.nansum(total) >= 30 and len(parts) >= 3
    return bool(enough and np.array_equal(np.nansum(parts.clip(0), axis=0), total))


def drop_summary_rows(sheet: Sheet) -> Sheet:
    """Without the totals that people add above or below a table, and the tallies that read counters add."""
    texts = [column for column in sheet if not column.is_parsed][:10]
    ends = np.unique(np.r_[0:5, sheet.height - 8 : sheet.height].clip(0, sheet.height - 1))
    dropped: dict[int, str] = {}
    for column in texts:
        for row, label in zip(ends.tolist(), column.take(ends).labels.tolist(), strict=True):
            if vocabulary.names_summary(label) and column.labels.tolist().count(label) == 1:
                dropped[row] = label
        if column is texts[0] or vocabulary.names_genes(column.name):
            codes, levels = column.labels
            for code, label in enumerate(levels):
                if "_" in label and vocabulary.COUNTER_ROW.fullmatch(label):
                    dropped |= dict.fromkeys(np.flatnonzero(codes == code).tolist(), label)
    if not dropped and _ends_with_sums(sheet):
        dropped[sheet.height - 1] = "the last row, which adds up the others"
    if not dropped or len(dropped) == sheet.height:
        return sheet
    note(f"{sheet.source}: left out {counted(len(dropped), 'row')} of totals: {listing(sorted({*dropped.values()}))}.")
    return sheet.take(np.delete(np.arange(sheet.height), list(dropped)))


def _ends_with_sums(sheet: Sheet) -> bool:
    parsed = [column.numbers() for column in sheet.columns[-20:] if column.is_parsed]
    summed = [values for values in parsed if not np.isnan(values[-1])]
    if not summed or any(values[-1] < np.nanmax(values) for values in summed):
        return False
    values = np.column_stack(summed)
    return is_sum(values[-1], values[:-1])


def expand_histogram(sheet: Sheet, name: str) -> Sheet:
    """Each row as many times as its weight says."""
    column = sheet.get(name, "--weight")
    values = column.numbers()
    column.require(
        (values >= 0) & (values == np.floor(values)), "is not a number of cells. Give whole numbers, not shares."
    )
    require_within_limit(sheet.source, values.sum(), "cells")
    if not values.any():
        raise InputError(f"{sheet.source}: every weight in column {column.title} is zero, so there are no cells.")
    return sheet.take(np.repeat(np.arange(sheet.height), to_counts(values, column.fault)))


def refuse_histogram(sheet: Sheet, request: Request) -> None:
    """Refuse what looks like a histogram, unless the options say how to read it."""
    if request.weight or request.count or request.genes_in:
        return
    numeric = [column for column in sheet if column.is_numeric]
    weights = [column for column in numeric if vocabulary.names_weights(column.name) and not counts_up(column)]
    bins = [c for c in numeric if counts_up(c) and not (sheet.has_header and vocabulary.describes_cells(c.name))]
    bins = [
        c
        for c in bins
        if not vocabulary.names_weights(c.name) and (len(numeric) == 2 or vocabulary.names_counts(c.name))
    ]
    if len(numeric) > 1 and (
        bins or (weights and any(vocabulary.names_counts(c.name) for c in numeric)) or (weights and len(numeric) == 2)
    ):
        weight = quote((weights or [column for column in numeric if column not in bins] or numeric)[0].name)
        raise InputError(
            f"{sheet.source} looks like a histogram. Give --weight {weight} if that column holds numbers of cells; "
            "if each row is one cell, name the column of counts with --count."
        )
