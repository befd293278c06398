"""Rows that add up the others. Read as a gene or a cell, they would double every total."""

import numpy as np

from burstfit.io import vocabulary
from burstfit.io.names import key
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import counted, note
from burstfit.quoting import listing

_END_ROWS = 8
"""How far from the top or the bottom a labelled summary is looked for."""
_CHECKED_COLUMNS = 20
"""How many of the last columns must add up, for a last row without a label to be a total."""

# Small counts add up by chance. A sum is believed if it has so many terms above zero, so many more of those than it
# has totals, and so large a grand total.
_FEWEST_TERMS = 8
_FEWEST_EXTRA_TERMS = 4
_SMALLEST_GRAND_TOTAL = 30


def drop_summary_rows(sheet: Sheet) -> Sheet:
    """The sheet without the totals that people add above or below a table, or the tallies that read counters add."""
    labels_by_row: dict[int, str] = {}
    for column in sheet:
        if not column.is_parsed and (column is sheet.columns[0] or _names_rows(column.name)):
            labels_by_row |= _labelled_summaries(column)
            labels_by_row |= _read_counter_tallies(column)

    if not labels_by_row and _last_row_is_sum(sheet):
        note(f"{sheet.source}: the last row adds up the others, so it is left out.")
        return sheet.take(np.arange(sheet.height - 1))
    if not labels_by_row or len(labels_by_row) == sheet.height:
        return sheet
    labels = listing(dict.fromkeys(labels_by_row.values()))
    note(f"{sheet.source}: left out {counted(len(labels_by_row), 'row')} of totals: {labels}.")
    return sheet.take(np.delete(np.arange(sheet.height), list(labels_by_row)))


def is_sum(totals: np.ndarray, parts: np.ndarray) -> bool:
    """Whether `totals`, of shape (n,), adds up the rows of `parts`, of shape (m, n), and not just by chance.

    Missing parts, whether NaN or negative, count as zero.
    """
    if len(parts) < 2 or np.count_nonzero(parts > 0) < max(_FEWEST_TERMS, len(totals) + _FEWEST_EXTRA_TERMS):
        return False
    sums = np.nansum(parts.clip(min=0), axis=0)
    return bool(np.nansum(totals) >= _SMALLEST_GRAND_TOTAL and np.array_equal(sums, totals))


def _names_rows(header: str) -> bool:
    """Whether the header is that of a column of the rows' names, where a label such as `Total` would stand."""
    return vocabulary.names_genes(header) or vocabulary.names_cells(header) or vocabulary.names_index(header)


def _labelled_summaries(column: Column) -> dict[int, str]:
    """The rows near either end that have a label such as `Total`, found nowhere else; each with its label."""
    codes, levels = column.labels
    rows = range(len(codes))
    end_rows = sorted({*rows[:_END_ROWS], *rows[-_END_ROWS:]})
    labels = {row: levels[codes[row]] for row in end_rows}
    found = [row for row in end_rows if vocabulary.names_summary(labels[row]) and (codes == codes[row]).sum() == 1]

    # `Max` and `N` are genes too, so they count only below a plainer summary, in a run of such rows at the end.
    if found and found[-1] in rows[-_END_ROWS:]:
        for row in reversed(end_rows):
            if row not in found and key(labels[row]) not in vocabulary.STATISTICS:
                break
            if row > found[0]:
                found.append(row)
    return {row: labels[row] for row in found}


def _read_counter_tallies(column: Column) -> dict[int, str]:
    """The rows such as `__no_feature` that HTSeq and STAR write among the genes; each with its label."""
    codes, levels = column.labels
    tallies: dict[int, str] = {}
    text = "\n".join(levels)
    if "__" not in text and "N_" not in text:  # This spares most tables a look at each label.
        return tallies
    for code, label in enumerate(levels):
        if vocabulary.COUNTER_ROW.fullmatch(label):
            tallies |= dict.fromkeys(np.flatnonzero(codes == code).tolist(), label)
    return tallies


def _last_row_is_sum(sheet: Sheet) -> bool:
    """Whether the last row's numbers add up those above them."""
    summed = []
    for column in sheet.columns[-_CHECKED_COLUMNS:]:
        if not column.is_numeric:
            continue
        values = column.numbers(strict=False)
        if np.isnan(values[-1]):
            continue
        if values[-1] < np.nanmax(values):
            return False
        summed.append(values)
    if not summed:
        return False
    table = np.column_stack(summed)
    return is_sum(table[-1], table[:-1])
