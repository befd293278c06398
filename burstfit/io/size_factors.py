"""Size factors: how much more of every mRNA one cell shows than another, for its volume or its sequencing depth."""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import MAX_FITTED_COUNT
from burstfit.errors import InputError
from burstfit.io.cell_metadata import CellMetadata
from burstfit.io.count_table import CountTable
from burstfit.io.names import key
from burstfit.io.sheet import Column
from burstfit.io.vocabulary import SIZE_COLUMNS, TOTAL_COLUMNS
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote

MIN_GENES_FOR_TOTALS = 100
"""With fewer genes, a cell's total follows the bursts of each, and is not taken as a size factor unasked."""
MAX_FOLD = 1e3
"""How far from the median a size factor may lie. A giant one would set the scale, and so every gene's burst size."""
MAX_TOTAL_FOLD = 1e6
"""How far below the median a total may lie: a failed well has almost no reads, but no cell has almost no volume."""
_ROUNDING = 1e-9
"""A relative margin, so that a value exactly at one of those limits is refused however its ratio rounds."""
_LARGEST_GENE_SHARE = 0.15
"""A column of totals is no size factor if the table's average gene makes up this share of it."""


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
        divided by the mean of the cells of the same time.
        """
        if times is None or not self.is_total:
            return self.raw / self.raw.mean()
        _, time_points = np.unique(times, return_inverse=True)
        means = np.bincount(time_points, weights=self.raw) / np.bincount(time_points)
        return self.raw / means[time_points]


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
    return np.sum([store.totals(~too_large) for store in table.counts.values()], axis=0)


def size_factors(metadata: CellMetadata, choice: str, kept: Ints, totals: Floats, gene_count: int) -> SizeFactors:
    """The size factors of the kept cells.

    Args:
        metadata: The table and its columns about cells.
        choice: `none`, `total`, a column's name, or `auto`. That takes a column with a usual name if there is one, else
            the totals if there are many genes, else none.
        kept: The positions of the cells that the other options keep.
        totals: As `cell_totals` gives them, for all cells.
        gene_count: The number of genes in the whole table.
    """
    table = metadata.table
    # Where each cell was probed for a few of the genes only, its total says little but what those counts are.
    has_many_genes = gene_count >= MIN_GENES_FOR_TOTALS and _genes_per_cell(table) >= MIN_GENES_FOR_TOTALS / 2
    if choice == "auto":
        column = _find_size_column(metadata, totals)
        if column is not None:
            return _from_column(column, kept)
        choice = "total" if has_many_genes else "none"

    if choice == "none":
        return SizeFactors(name="none", kept=kept, raw=np.ones(len(kept)), table_mean=1.0)
    if choice == "total":
        sizes = _from_totals(table, kept, totals)
        if not has_many_genes:
            note("A total of so few genes rises with each one's bursts, and dividing by it hides part of them.")
        return sizes
    return _from_column(metadata.get(choice, "size_factor"), kept)


def _find_size_column(metadata: CellMetadata, totals: Floats) -> Column | None:
    """The first of `SIZE_COLUMNS` that the cells have and that can serve as a size factor."""
    for name in SIZE_COLUMNS:
        column = metadata.find(name)
        if column is None:
            continue
        if name not in TOTAL_COLUMNS or not _restates_counts(column, metadata.table, totals):
            return column
        note(
            f"Column {column.title} is largely the counts themselves, so it is not taken as a size factor. "
            f"{option('size_factor')} names it, or another."
        )
    return None


def _restates_counts(column: Column, table: CountTable, totals: Floats) -> bool:
    """Whether the column is a total that each gene is much of. As a size factor it would explain their bursts away."""
    values = column.numbers(strict=False)
    known = np.isfinite(values)
    includes_counts = (totals <= values)[known].all()
    column_sum = values[known].sum()
    if not (includes_counts and column_sum > 0):
        return False
    return bool(totals[known].sum() >= _LARGEST_GENE_SHARE * _genes_per_cell(table) * column_sum)


def _genes_per_cell(table: CountTable) -> float:
    """For how many genes the average cell has an entry."""
    entries = max(store.tally().entries for store in table.counts.values())
    return entries / len(table.cell_names)


def _from_column(column: Column, kept: Ints) -> SizeFactors:
    """Size factors from a column with a row for each of the table's cells. Only the kept cells' must be valid."""
    of_all_cells = column.numbers(strict=False)
    column = column.take(kept)
    values = column.numbers()
    remedy = f"Correct it, remove the cell, or choose another {option('size_factor')} (a column, total or none)."
    column.require((values > 0) & (values < np.inf), f"is not a size factor, which must be positive. {remedy}")

    is_total = key(column.name) in map(key, TOTAL_COLUMNS)
    outlier = _first_outlier(values, max_fold_below=MAX_TOTAL_FOLD if is_total else MAX_FOLD)
    if outlier is not None:
        raise column.fault(outlier.position, f"is {outlier.distance} size factor, {np.median(values):g}. {remedy}")
    is_valid = (of_all_cells > 0) & (of_all_cells < np.inf)
    table_mean = float(of_all_cells[is_valid].mean())
    return SizeFactors(name=column.name, kept=kept, raw=values, table_mean=table_mean, is_total=is_total)


def _from_totals(table: CountTable, kept: Ints, totals: Floats) -> SizeFactors:
    """The cells' totals as size factors. Cells with a total of zero are left out."""
    remedy = f"Give {option('size_factor', 'none')}, or a column."
    if _genes_per_cell(table) <= 1:
        raise InputError(f"{table.source} has one gene in each cell, so a cell's total is only its count. {remedy}")
    empty = kept[totals[kept] == 0]
    kept = kept[totals[kept] > 0]
    if not len(kept):
        raise InputError(f"{table.source}: every cell's total is zero, so totals cannot be size factors. {remedy}")
    if len(empty):
        names = listing((table.cell_names[cell] for cell in empty), 3)
        note(f"Left out {counted(len(empty), 'cell')} with a total of zero: {names}.")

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
