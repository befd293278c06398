"""What every layout and format is read into, before the options choose among its genes and cells."""

from dataclasses import dataclass, field

import pandas as pd

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.stores import Store
from burstfit.io.labels import first_rows
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import quote


@dataclass(frozen=True)
class CountTable:
    """All of a file's counts as genes by cells, with the names and the other columns that came with them."""

    source: str
    """What messages call the file."""
    layout: str
    """How the file was understood, for the user: `a long table`."""
    counts: dict[str, Store]
    """A matrix of genes by cells for each count column, by its name. A file that is a matrix has the one name `""`."""
    gene_names: list[list[str]]
    """Each kind of name that the genes have, the one for results first. Empty for the one gene of a bare column."""
    cell_names: list[str]
    cell_columns: Sheet
    """The columns that may describe cells, with a row for each cell, or for each count in a long table."""
    gene_columns: Sheet
    """The columns that may describe genes, with a row for each gene, or for each count in a long table."""
    row_cells: Ints | None = None
    """In a long table: the cell of each row."""
    row_genes: Ints | None = None
    """In a long table: the gene of each row."""
    shares_cells: bool = True
    """False where each gene was counted in cells of its own, so that the other cells are not missing for it."""
    sites: Store | None = None
    """Numbers of active sites that differ between a cell's genes, laid out as the counts are."""
    times: Floats | None = None
    """Per cell, in the unit that was asked for, where the layout itself gives times."""
    set_aside: dict[Column, str] = field(default_factory=dict)
    """The columns that were read neither as counts nor as names, each with the evidence for that."""
    if_turned_round: str = ""
    """Where the side of the genes was inferred: a sentence with the evidence and the option that overrides it."""
    outside_totals: list[int] = field(default_factory=list)
    """The positions of the genes that are no part of the cells' totals."""
    is_foreign: Mask | None = None
    """Per cell, in a mixture of species: whether it is of another than the genes are."""

    def per_cell(self, column: Column) -> Column:
        """One of `cell_columns`, with a row for each cell. In a long table, all rows of a cell must agree in it."""
        if self.row_cells is None:
            return column
        first_row_of_cell = first_rows(self.row_cells)
        earlier_rows = first_row_of_cell[self.row_cells]

        values = column.numbers() if column.is_parsed else column.labels.codes
        if not column.is_parsed and column.is_numeric and (values != values[earlier_rows]).any():
            values = column.numbers()  # The texts differ, but `2` and `2,0` are one number.
        codes, _ = pd.factorize(values)  # Unlike NaN itself, its code equals another NaN's.
        differs = codes != codes[earlier_rows]
        if differs.any():
            row = int(differs.argmax())
            earlier = earlier_rows[row]
            cell = self.cell_names[self.row_cells[row]]
            raise column.fault(
                row,
                f"differs from {column.show(earlier)} on {column.place(earlier)}, in the same cell {quote(cell)}. Give "
                f"a cell one value, and different cells different names; genes are chosen with {option('gene')}.",
            )
        return column.take(first_row_of_cell)
