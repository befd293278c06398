"""Rows and columns that add up the others. Read as a gene or a cell, they would double every total."""

import numpy as np

from burstfit.io import vocabulary
from burstfit.io.names import key
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import counted, note
from burstfit.quoting import listing

_END_ROWS = 8


def is_sum(total: np.ndarray, parts: np.ndarray) -> bool:
    """Whether `total` adds up the rows of `parts`, with too much in it for that to be chance."""
    enough = len(parts) >= 2 and np.count_nonzero(parts > 0) >= max(8, len(total) + 4) and np.nansum(total) >= 30
    return bool(enough and np.array_equal(np.nansum(parts.clip(0), axis=0), total))


def drop_summary_rows(sheet: Sheet) -> Sheet:
    """Without the totals that people add above or below a table, and the tallies that read counters add."""
    dropped: dict[int, str] = {}
    for column in sheet:
        if not column.is_parsed and (column is sheet.columns[0] or _names_rows(column.name)):
            dropped |= _labelled_summaries(column) | _counter_rows(column)
    if not dropped and _ends_with_sums(sheet):
        note(f"{sheet.source}: the last row adds up the others, so it is left out.")
        return sheet.take(np.arange(sheet.height - 1))
    if not dropped or len(dropped) == sheet.height:
        return sheet
    labels = listing(dict.fromkeys(dropped.values()))
    note(f"{sheet.source}: left out {counted(len(dropped), 'row')} of totals: {labels}.")
    return sheet.take(np.delete(np.arange(sheet.height), list(dropped)))


def _names_rows(header: str) -> bool:
    return vocabulary.names_genes(header) or vocabulary.names_cells(header) or vocabulary.names_index(header)


def _labelled_summaries(column: Column) -> dict[int, str]:
    codes, levels = column.labels
    ends = np.unique(np.r_[:_END_ROWS, len(codes) - _END_ROWS : len(codes)].clip(0, len(codes) - 1)).tolist()
    labels = {row: levels[codes[row]] for row in ends}
    found = [row for row in ends if vocabulary.names_summary(labels[row]) and (codes == codes[row]).sum() == 1]
    # `Max` and `N` are genes too, so they count only beside a plainer summary at the end.
    if found and found[-1] >= len(codes) - _END_ROWS:
        for row in reversed(ends):
            if row not in found and key(labels[row]) not in vocabulary.STATISTICS:
                break
            found += [row] if row > found[0] else []
    return {row: labels[row] for row in found}


def _counter_rows(column: Column) -> dict[int, str]:
    codes, levels = column.labels
    tallies = [code for code, label in enumerate(levels) if "_" in label and vocabulary.COUNTER_ROW.fullmatch(label)]
    return {row: levels[codes[row]] for code in tallies for row in np.flatnonzero(codes == code).tolist()}


def _ends_with_sums(sheet: Sheet) -> bool:
    summed = []
    for column in sheet.columns[-20:]:
        values = column.numbers(strict=False) if column.is_numeric else np.array([np.nan])
        if values[-1] < np.fmax.reduce(values):
            return False
        if not np.isnan(values[-1]):
            summed.append(values)
    return bool(summed) and is_sum(np.array([values[-1] for values in summed]), np.column_stack(summed)[:-1])
