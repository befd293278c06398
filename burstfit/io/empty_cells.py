"""Barcodes with too few molecules to be cells. As cells, they would set the scale of the size factors."""

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.request import Request, as_number
from burstfit.io.size_factors import MAX_FOLD, genes_per_cell, has_many_genes
from burstfit.messages import counted, note, option

_FEWEST_LARGE_CELLS = 10
"""So that a few giants cannot make all the other cells look empty."""
_LARGEST_EMPTY_TOTAL = 500
"""A barcode with this many molecules may be a small cell, however large the others are."""
_SIGNS_OF_DROPLETS = ((20, 0.5), (50, 0.2))
"""Pairs of a fold and a share: a matrix is unfiltered if that share of its barcodes is that far below a large cell."""
_ROUND_NUMBERS = np.outer(10 ** np.arange(9), [1, 2, 3, 5]).ravel()


def cells_with_molecules(table: CountTable, request: Request, kept: Ints, totals: Floats) -> Ints:
    """Those of the `kept` cells that reach the option `min_total`. Without it, an unfiltered matrix is refused.

    `totals` has a value for each of the table's cells.
    """
    if request.min_total is None:
        # Early in a time course, real cells may hold almost nothing.
        is_time_course = request.time is not None and as_number(request.time) is None
        if has_many_genes(table) and not is_time_course:
            _refuse_empty_droplets(table.source, totals[kept])
        return kept

    if genes_per_cell(table) <= 1:
        raise InputError(
            f"{table.source} has one gene in each cell, so {option('min_total')} would cut off that gene's low counts. "
            "Leave it out."
        )
    remaining = kept[totals[kept] >= request.min_total]
    if not len(remaining):
        raise InputError(
            f"{table.source}: no cell has {request.min_total:,} molecules; the most is {totals[kept].max():,.0f}. "
            f"Lower {option('min_total')}."
        )
    if len(remaining) < len(kept):
        note(f"Left out {counted(len(kept) - len(remaining), 'cell')} with a total below {request.min_total:,}.")
        if not has_many_genes(table):
            note("With so few genes, cells with a low total may be those between bursts, which the fit needs.")
    return remaining


def _refuse_empty_droplets(source: str, totals: Floats) -> None:
    """Refuse totals of which many lie far below those of the cells that hold the molecules."""
    descending = np.sort(totals[totals > 0])[::-1]
    if len(descending) <= _FEWEST_LARGE_CELLS:
        return
    # The large cells are those that hold the first quarter of all molecules, however many droplets there are.
    large_cells = np.searchsorted(descending.cumsum(), descending.sum() / 4) + 1
    large_total = descending[max(int(large_cells), _FEWEST_LARGE_CELLS) - 1]
    if not any(
        (descending < min(large_total / fold, _LARGEST_EMPTY_TOTAL)).mean() > share
        for fold, share in _SIGNS_OF_DROPLETS
    ):
        return
    threshold = _threshold(descending, large_total)
    is_empty = totals < threshold
    could_be_cells = descending[0] < MAX_FOLD * np.median(descending)
    otherwise = f" If they are cells, give {option('min_total', 0)}." if could_be_cells else ""
    raise InputError(
        f"{source} seems to include empty droplets or wells: {is_empty.sum():,} of its {len(totals):,} barcodes have "
        f"fewer than {threshold:,} molecules, and the others have a median of {np.median(totals[~is_empty]):,.0f}. "
        f"Use the filtered matrix, or give {option('min_total', threshold)} to leave them out.{otherwise}"
    )


def _threshold(totals: Floats, large_total: float) -> int:
    """The round number, between a fiftieth and a quarter of a large cell's total, with the fewest totals near it."""
    candidates = _ROUND_NUMBERS[(large_total / 50 <= _ROUND_NUMBERS) & (large_total / 4 >= _ROUND_NUMBERS)]
    nearby = [np.count_nonzero((totals > number / 1.5) & (totals < number * 1.5)) for number in candidates]
    emptiest = candidates[np.equal(nearby, min(nearby))]
    return int(emptiest[len(emptiest) // 2])
