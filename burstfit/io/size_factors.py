"""Size factors: how much more of every mRNA one cell shows than another."""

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
MAX_FOLD = 1e3
"""How far from the median a size factor may lie. A giant one would set the scale, and so every gene's burst size."""
MAX_TOTAL_FOLD = 1e6
"""How far below the median a total may lie: a failed well has almost no reads, but no cell has almost no volume."""
_OWN_SHARE = 0.15


class Sizes(NamedTuple):
    name: str
    kept: Ints
    """The cells that remain."""
    raw: Floats
    table_mean: float
    """Over all cells."""
    is_total: bool = False

    def normalised(self, times: Floats | None) -> Floats:
        """Of mean 1. Totals rise with an induction, so they are scaled within each time, or they would erase it."""
        if times is None or not self.is_total:
            return self.raw / self.raw.mean()
        moments = np.unique(times, return_inverse=True)[1]
        return self.raw / (np.bincount(moments, self.raw) / np.bincount(moments))[moments]


def cell_totals(table: CountTable, genes: list[str]) -> Floats:
    """Each cell's sum over the count columns and all genes that can be fitted."""
    too_large = np.any([store.too_large() for store in table.counts.values()], axis=0)
    if too_large.any():
        names = listing(genes[gene] for gene in np.flatnonzero(too_large))
        note(f"Left out of the cells' totals, for a count above {MAX_FITTED_COUNT:,}: {names}.")
    return np.sum([store.totals(~too_large) for store in table.counts.values()], axis=0)


def size_factors(facts: CellMetadata, choice: str, kept: Ints, totals: Floats, genes: int) -> Sizes:
    # Where each cell was probed for a few of the genes only, its total says little but what those counts are.
    has_many = genes >= MIN_GENES_FOR_TOTALS and _genes_per_cell(facts.table) >= MIN_GENES_FOR_TOTALS / 2
    if choice == "auto":
        for name in SIZE_COLUMNS:
            column = facts.find(name)
            if column is not None and not (name in TOTAL_COLUMNS and _restates_counts(column, facts.table, totals)):
                return _from_column(column, kept)
        choice = "total" if has_many else "none"
    if choice == "none":
        return Sizes("none", kept, np.ones(len(kept)), 1.0)
    if choice == "total":
        sizes = _from_totals(facts.table, kept, totals)
        if not has_many:
            note("A total of so few genes rises with each one's bursts, and dividing by it hides part of them.")
        return sizes
    return _from_column(facts.get(choice, "size_factor"), kept)


def _restates_counts(column: Column, table: CountTable, totals: Floats) -> bool:
    """Whether the column is a total that each gene is much of. As a size factor it would explain their bursts away."""
    values = column.numbers(strict=False)
    known = np.isfinite(values)
    if not ((totals <= values)[known].all() and values[known].sum() > 0):
        return False
    if totals[known].sum() < _OWN_SHARE * _genes_per_cell(table) * values[known].sum():
        return False
    note(
        f"Column {column.title} is largely the counts themselves, so it is not taken as a size factor. "
        f"{option('size_factor')} names it, or another."
    )
    return True


def _genes_per_cell(table: CountTable) -> float:
    return max(store.tally()[0] for store in table.counts.values()) / len(table.cell_names)


def _near_median(values: Floats, fold_below: float) -> tuple[np.ndarray, str]:
    """Which values are near enough, and how far the first of the others is."""
    ratios = values / np.median(values)
    near = (ratios * fold_below > 1 + 1e-9) & (ratios < MAX_FOLD * (1 - 1e-9))
    fold = MAX_FOLD if ratios[near.argmin()] > 1 else fold_below
    return near, f"{fold:,.0f} times or more from the median"


def _from_column(column: Column, kept: Ints) -> Sizes:
    whole, column = column.numbers(strict=False), column.take(kept)
    values = column.numbers()
    remedy = f"Correct it, remove the cell, or choose another {option('size_factor')} (a column, total or none)."
    column.require((values > 0) & (values < np.inf), f"is not a size factor, which must be positive. {remedy}")
    is_total = key(column.name) in map(key, TOTAL_COLUMNS)
    near, distance = _near_median(values, MAX_TOTAL_FOLD if is_total else MAX_FOLD)
    column.require(near, f"is {distance} size factor, {np.median(values):g}. {remedy}")
    return Sizes(column.name, kept, values, float(whole[(whole > 0) & (whole < np.inf)].mean()), is_total)


def _from_totals(table: CountTable, kept: Ints, totals: Floats) -> Sizes:
    remedy = f"Give {option('size_factor', 'none')}, or a column."
    if _genes_per_cell(table) <= 1:
        raise InputError(f"{table.source} has one gene in each cell, so a cell's total is only its count. {remedy}")
    filled = kept[totals[kept] > 0]
    if not len(filled):
        raise InputError(f"{table.source}: every cell's total is zero, so totals cannot be size factors. {remedy}")
    if len(filled) < len(kept):
        empty = listing((table.cell_names[cell] for cell in kept[totals[kept] == 0]), 3)
        note(f"Left out {counted(len(kept) - len(filled), 'cell')} with a total of zero: {empty}.")
    near, distance = _near_median(totals[filled], MAX_TOTAL_FOLD)
    if not near.all():
        cell = filled[near.argmin()]
        raise InputError(
            f"{table.source}: the cell {quote(table.cell_names[cell])} totals {totals[cell]:,.0f}, which is "
            f"{distance}. Remove the cell or any empty droplets, or give another {option('size_factor')}."
        )
    return Sizes("total", filled, totals[filled], float(totals.mean()), is_total=True)
