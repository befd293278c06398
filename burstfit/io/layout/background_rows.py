"""Rows in which imagers gather the molecules that lie outside every cell, such as CosMx's cell 0 of each field."""

import numpy as np

from burstfit.io import vocabulary
from burstfit.io.layout.columns import cell_name_column
from burstfit.io.layout.values import is_measurement
from burstfit.io.names import sample
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import counted, note
from burstfit.quoting import listing

_NO_CELL = ("-1", "unassigned", "Unassigned", "UNASSIGNED", "background", "Background")

# Cells may also be numbered from 0. So a cell 0 must stand far above the others, and in many genes.
_FEWEST_COUNTS = 20
_FOLD_ABOVE_MEDIAN = 5
_SHARE_OF_CELLS_BELOW = 0.99
_SAMPLED_COLUMNS = 50


def drop_background_rows(sheet: Sheet, counts: list[str]) -> Sheet:
    """The sheet without the rows whose cell name stands for no cell. `counts` names columns that hold no names."""
    name_column = cell_name_column(sheet, counts)
    if name_column is None:
        return sheet
    codes, levels = name_column.labels
    labels = [label for label in _NO_CELL if label in levels]
    if "0" in levels and _dwarfs_the_cells(sheet, name_column, levels.index("0")):
        labels.append("0")
    if len(labels) in (0, len(levels)):
        return sheet
    is_background = np.isin(codes, [levels.index(label) for label in labels])
    note(
        f"{sheet.source}: left out {counted(int(is_background.sum()), 'row')} with {listing(labels)} in column "
        f"{name_column.title}, as the molecules outside the cells."
    )
    return sheet.take(np.flatnonzero(~is_background))


def _dwarfs_the_cells(sheet: Sheet, name_column: Column, code: int) -> bool:
    """Whether the rows of the name with this `code` hold far more than those of the other names."""
    codes, levels = name_column.labels
    columns = [
        column
        for column in sample(sheet.without(name_column), _SAMPLED_COLUMNS)
        if column.is_numeric and not vocabulary.describes_cells(column.name)
    ]
    rows_by_name = np.bincount(codes)
    if len(levels) == 1 or rows_by_name[code] * len(columns) < _FEWEST_COUNTS:
        return False
    sums = np.zeros(sheet.height)
    for column in columns:
        if not is_measurement(column):
            sums += np.nan_to_num(column.numbers(strict=False), posinf=0, neginf=0)
    means = np.bincount(codes, weights=sums) / rows_by_name
    median, highest = np.quantile(np.delete(means, code), [0.5, _SHARE_OF_CELLS_BELOW])
    return bool(means[code] > max(_FOLD_ABOVE_MEDIAN * median, highest))
