"""A table's columns about its cells as a DataFrame, for commands that look among them."""

from contextlib import suppress

import pandas as pd

from burstfit.arrays import Ints
from burstfit.errors import InputError
from burstfit.io.cell_metadata import CellMetadata
from burstfit.io.sheet import Column


def cell_column_values(column: Column) -> pd.Series:
    """A column with a row for each cell: floats with NaN if it holds numbers, and otherwise its labels as text."""
    if column.is_numeric:
        return pd.Series(column.numbers())
    codes, levels = column.labels
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels)))


def usable_cell_columns(metadata: CellMetadata, kept: Ints) -> pd.DataFrame:
    """Every named column that has one readable value for each of the `kept` cells. Nothing asked for the others."""
    sheets = [metadata.table.cell_columns, *([] if metadata.cell_info is None else [metadata.cell_info])]
    columns = {}
    for name in dict.fromkeys(column.name for sheet in sheets for column in sheet if column.name):
        with suppress(InputError):
            column = metadata.find(name)
            if column is not None:
                columns[name] = cell_column_values(column.take(kept))
    return pd.DataFrame(columns, index=range(len(kept)))
