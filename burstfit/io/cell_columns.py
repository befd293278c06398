"""A table's columns about its cells as a DataFrame, for commands that look among them."""

from contextlib import suppress

import numpy as np
import pandas as pd

from burstfit.arrays import Ints
from burstfit.errors import InputError
from burstfit.io.cell_metadata import CellMetadata
from burstfit.io.sheet import Column
from burstfit.messages import option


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


def covariate_names(metadata: CellMetadata, asked: list[str], kept: Ints) -> tuple[str, ...]:
    """The table's own names of the columns that the option `adjust` asks for. Each kept cell must have a value."""
    problem = f"gives no value for {option('adjust')}. Fill it in, or leave the cell out with {option('where')}."
    names = []
    for name in asked:
        column = metadata.get(name, "adjust").take(kept)
        if column.is_numeric:
            column.require(np.isfinite(column.numbers()), problem)
        else:
            column.refuse_misspellings()
            codes, levels = column.labels
            column.require(np.array([level != "" for level in levels])[codes], problem)
        names.append(column.name)
    return tuple(sorted(set(names)))
