"""Size factors: how much more of every mRNA one cell shows than another, for its volume or its sequencing depth."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import MAX_FITTED_COUNT
from burstfit.errors import InputError
from burstfit.io.cell_metadata import CellMetadata
from burstfit.io.count_table import CountTable
from burstfit.io.names import key
from burstfit.io.sheet import Column
from burstfit.io.time_trend import usual_totals
from burstfit.io.total_columns import fault_of_totals
from burstfit.io.vocabulary import SIZE_COLUMNS, TOTAL_COLUMNS, names_size
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, quoted_option

MIN_GENES_FOR_TOTALS = 100
"""With fewer genes, a cell's total follows the bursts of each, and is not taken as a size factor unasked."""
MAX_FOLD = 1e3
"""How far from the median a size factor may lie. A giant one would set the scale, and so every gene's burst size."""
MAX_TOTAL_FOLD = 1e6
"""How far below the median a total may lie: a failed well has almost no reads, but no cell has almost no volume."""
_ROUNDING = 1e-9
"""A relative margin, so that a value exactly at one of those limits is refused however its ratio rounds."""


class SizeFactors(NamedTuple):
    """The cells' size factors, and where they come from."""

    name: str
    """`none`, `total` or a column's name."""
    kept: Ints
    """The positions of the cells that remain. A cell with a total of zero does not, if totals are the size factors."""
    raw: Floats
    """Per kept cell, in the units of the source."""
    table_mean: float
    """The mean of the raw size factors over all the table's cells, kept or not."""
    is_total: bool = False
    """Whether they are totals of counts, computed here or read from a column."""

    def normalised(self, times: Floats | None) -> Floats:
        """Per kept cell: its size factor over the mean.

        Totals rise with an induction, and dividing by them would erase it. So where the cells have `times`, a total is
        divided by that which is usual at its time.
        """
        if times is None or not self.is_total:
            return self.raw / self.raw.mean()
        return self.raw / usual_totals(self.raw, times)


class _Outlier(NamedTuple):
    """A size factor that lies too far from the median."""

    position: int
    distance: str
    """For a message: `1,000 times or more from the median`."""


def cell_totals(table: CountTable, gene_names: list[str]) -> Floats:
    """Per cell: the sum of its counts over all count columns and genes, but for genes too large to be fitted."""
    too_large = np.any([store.too_large() for store in table.counts.values()], axis=0)
    if too_large.any():
        names = listing(gene_names[gene] for gene in np.flatnonzero(too_large))
        note(f"Left out of the cells' totals, for a count above {MAX_FITTED_COUNT:,}: {names}.")
    is_added = ~too_large
    is_added[table.outside_totals] = False
    return np.sum([store.totals(is_added) for store in table.counts.values()], axis=0)


def size_factors(metadata: CellMetadata, choice: str, kept: Ints, totals: Floats) -> SizeFactors:
    """The size factors of the kept cells.

    Args:
        metadata: The table and its columns about cells.
        choice: `none`, `total`, a column's name, or `auto`. That takes a column with a usual name if there is one, else
            the totals if there are many genes, else none.
        kept: The positions of the cells that the other options keep.
        totals: As `cell_totals` gives them, for all cells.
    """
    table = metadata.table
    if choice == "auto":
        column = _find_size_column(metadata, totals)
        if column is not None:
            return _from_column(table, column, kept, totals)
        if has_many_genes(table):
            return _from_totals(table, kept, totals)
        _suggest_measured_size(metadata, kept)
    if choice in ("auto", "none"):
        return SizeFactors(name="none", kept=kept, raw=np.ones(len(kept)), table_mean=1.0)
    if choice == "total":
        sizes = _from_totals(table, kept, totals)
        if not has_many_genes(table):
            note("A total of so few genes rises with each one's bursts, and dividing by it hides part of them.")
        return sizes
    return _from_column(table, metadata.get(choice, "size_factor"), kept, totals)


def has_many_genes(table: CountTable) -> bool:
    """Whether a cell's total is over enough genes to stand for its size.

    Where each cell was probed for a few of the genes only, its total says little but what those counts are.
    """
    if not table.gene_names or len(table.gene_names[0]) < MIN_GENES_FOR_TOTALS:
        return False
    return genes_per_cell(table) >= MIN_GENES_FOR_TOTALS / 2


def genes_per_cell(table: CountTable) -> float:
    """For how many genes the average cell has an entry."""
    return max(store.entry_count for store in table.counts.values()) / len(table.cell_names)


def _find_size_column(metadata: CellMetadata, totals: Floats) -> Column | None:
    """The first of `SIZE_COLUMNS` that the cells have and that can serve as a size factor."""
    table = metadata.table
    for name in SIZE_COLUMNS:
        column = metadata.find(name)
        if column is None:
            continue
        if name not in TOTAL_COLUMNS:
            return column
        fault = fault_of_totals(column.numbers(strict=False), totals, genes_per_cell(table), has_many_genes(table))
        if fault is None:
            return column
        note(
            f"Column {column.title} {fault}, so it is not taken as a size factor. To take it all the same, give "
            f"{quoted_option('size_factor', column.title)}."
        )
    return None


def _suggest_measured_size(metadata: CellMetadata, kept: Ints) -> None:
    """Point out the columns of areas or volumes that could be the size factor, where there is none."""
    usable = []
    for column in (*(metadata.cell_info or ()), *metadata.table.cell_columns):
        if names_size(column.name) and column.is_numeric:
            with suppress(InputError):
                _size_values(metadata.get(column.name, "size_factor").take(kept))
                usable.append(quoted_option("size_factor", column.title))
    if usable:
        options = " or ".join(dict.fromkeys(usable))
        note(f"Without a size factor, differences in cell size pass for bursts. To allow for them, give {options}.")


def _from_column(table: CountTable, column: Column, kept: Ints, totals: Floats) -> SizeFactors:
    """Size factors from a column with a row for each of the table's cells. Only the kept cells' must be valid.

    Under a column of totals, cells in which nothing was counted are left out, as they are under the totals themselves.
    """
    of_all_cells = column.numbers(strict=False)
    if _is_total(column):
        kept = _without_empty_cells(table, kept, is_empty=(of_all_cells == 0) & (totals == 0))
    values = _size_values(column.take(kept))
    is_valid = (of_all_cells > 0) & (of_all_cells < np.inf)
    table_mean = float(of_all_cells[is_valid].mean())
    return SizeFactors(name=column.name, kept=kept, raw=values, table_mean=table_mean, is_total=_is_total(column))


def _is_total(column: Column) -> bool:
    """Whether the column is headed as each cell's total count."""
    return key(column.name) in map(key, TOTAL_COLUMNS)


def _size_values(column: Column) -> Floats:
    """The column's numbers. One that cannot be a size factor is refused."""
    values = column.numbers()
    remedy = f"Correct it, remove the cell, or choose another {option('size_factor')} (a column, total or none)."
    column.require((values > 0) & (values < np.inf), f"is not a size factor, which must be positive. {remedy}")
    outlier = _first_outlier(values, max_fold_below=MAX_TOTAL_FOLD if _is_total(column) else MAX_FOLD)
    if outlier is not None:
        raise column.fault(outlier.position, f"is {outlier.distance} size factor, {np.median(values):g}. {remedy}")
    return values


def _without_empty_cells(table: CountTable, kept: Ints, is_empty: Mask) -> Ints:
    """The kept cells, less those with a total of zero, which `is_empty` marks among all cells."""
    empty = kept[is_empty[kept]]
    if len(empty) == len(kept):
        raise InputError(
            f"{table.source}: every cell's total is zero, so totals cannot be size factors. Give "
            f"{option('size_factor', 'none')}, or a column."
        )
    if len(empty):
        names = listing((table.cell_names[cell] for cell in empty), 3)
        note(f"Left out {counted(len(empty), 'cell')} with a total of zero: {names}.")
    return kept[~is_empty[kept]]


def _from_totals(table: CountTable, kept: Ints, totals: Floats) -> SizeFactors:
    """The cells' totals as size factors. Cells with a total of zero are left out."""
    remedy = f"Give {option('size_factor', 'none')}, or a column."
    if genes_per_cell(table) <= 1:
        raise InputError(f"{table.source} has one gene in each cell, so a cell's total is only its count. {remedy}")
    kept = _without_empty_cells(table, kept, is_empty=totals == 0)

    outlier = _first_outlier(totals[kept], max_fold_below=MAX_TOTAL_FOLD)
    if outlier is not None:
        cell = kept[outlier.position]
        raise InputError(
            f"{table.source}: the cell {quote(table.cell_names[cell])} totals {totals[cell]:,.0f}, which is "
            f"{outlier.distance}. Remove the cell or any empty droplets, or give another {option('size_factor')}."
        )
    return SizeFactors(name="total", kept=kept, raw=totals[kept], table_mean=float(totals.mean()), is_total=True)


def _first_outlier(values: Floats, max_fold_below: float) -> _Outlier | None:
    """The first value that is `MAX_FOLD` times or more above the median, or `max_fold_below` times or more below it."""
    ratios = values / np.median(values)
    is_near = (ratios * max_fold_below > 1 + _ROUNDING) & (ratios < MAX_FOLD * (1 - _ROUNDING))
    if is_near.all():
        return None
    position = int(is_near.argmin())
    fold = MAX_FOLD if ratios[position] > 1 else max_fold_below
    return _Outlier(position, distance=f"{fold:,.0f} times or more from the median")
