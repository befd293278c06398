"""What every layout and format is read into, before the options choose among its genes and cells."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.stores import Store
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import quote


@dataclass(frozen=True)
class CountTable:
    source: str
    layout: str
    """For the user, as in `a long table`."""
    counts: dict[str, Store]
    """By the name of the count column; a matrix has the one name `""`."""
    gene_names: list[list[str]]
    """Each kind of name that the genes have, the one for results first. Empty for the one gene of a bare column."""
    cell_names: list[str]
    cell_columns: Sheet
    gene_columns: Sheet
    row_cells: Ints | None = None
    """In a long table, both sheets have a row per count, and this is the cell of each."""
    row_genes: Ints | None = None
    shares_cells: bool = True
    """False where each gene was counted in cells of its own, so that the other cells are not missing for it."""
    sites: Store | None = None
    """Site calls that differ between a cell's genes, laid out as the counts are."""
    times: Floats | None = None
    """Per cell, in the unit of `--time-unit`, where the layout itself gives them."""
    set_aside: list[Column] = field(default_factory=list)

    def per_cell(self, column: Column) -> Column:
        """One of `cell_columns`, with a row per cell."""
        if self.row_cells is None:
            return column
        firsts = first_rows(self.row_cells)
        earlier = firsts[self.row_cells]
        values = column.numbers() if column.is_parsed else column.labels.codes
        if not column.is_parsed and column.is_numeric and (values != values[earlier]).any():
            values = column.numbers()
        codes = pd.factorize(values)[0]  # NaN gets a code like any other value.
        if (differs := codes != codes[earlier]).any():
            row = int(differs.argmax())
            raise column.fault(
                row,
                f"differs from {column.show(earlier[row])} on {column.place(earlier[row])}, in the same cell "
                f"{quote(self.cell_names[self.row_cells[row]])}. Give a cell one value, and different cells different "
                f"names; genes are chosen with {option('gene')}.",
            )
        return column.take(firsts)


def first_rows(codes: Ints) -> Ints:
    """The first row of each code, for codes numbered in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def combine(*codes: Ints) -> Ints:
    """Codes for the distinct combinations of several, in order of appearance."""
    combined = codes[0]
    for more in codes[1:]:
        combined = pd.factorize(combined * (more.max() + 1) + more)[0]
    return combined


def numbered(length: int) -> list[str]:
    return [str(number) for number in range(1, length + 1)]
