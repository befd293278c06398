"""Whether a column such as `total_counts` holds what its name promises: each cell's total of raw counts."""

import numpy as np

from burstfit.arrays import Floats

_LARGEST_GENE_SHARE = 0.15
"""A column of totals is no size factor if the table's average gene makes up this share of it."""
_SMALLEST_SPREAD = 0.01
"""Of the logs of real totals. Sampling alone gives a cell of 10,000 molecules this much."""
_POWERS = (0.8, 1.25)
"""Counts that follow a column grow as a power of it within these limits. In exact proportion, the power is 1."""
_STANDARD_ERRORS = 3
_FEWEST_CELLS = 10
"""With fewer, neither a spread nor a power means anything."""


def fault_of_totals(values: Floats, totals: Floats, genes_per_cell: float, has_many_genes: bool) -> str | None:
    """Why a column of totals cannot be the size factor, in words that follow its name; None if it can.

    Args:
        values: The column, with a value or NaN for each cell.
        totals: Each cell's sum over the table's own genes, which may be few of those that the column adds up.
        genes_per_cell: For how many genes the average cell has an entry.
        has_many_genes: Whether `totals` could themselves be the size factors.
    """
    is_known = (values > 0) & (values < np.inf)
    values = values[is_known]
    totals = totals[is_known]
    if not len(values):
        return None
    if (totals <= values).all() and totals.sum() >= _LARGEST_GENE_SHARE * genes_per_cell * values.sum():
        return "is largely the counts themselves"  # As a size factor it would explain their bursts away.
    if len(values) < _FEWEST_CELLS:
        return None
    if np.log(values).std() < _SMALLEST_SPREAD:
        return "is nearly the same in every cell, as totals are after normalising"
    # A few genes need not follow the cell's size, so they speak only against fractions, which no raw total has.
    can_be_judged = has_many_genes or (values != np.rint(values)).any()
    if can_be_judged and not _are_proportional(totals, values):
        return "does not follow the counts, as when it was computed after normalising"
    return None


def _are_proportional(totals: Floats, values: Floats) -> bool:
    """Whether `totals` could be in proportion to `values`, within noise.

    The cells are halved by their values. If totals grow as a power of the values, that power is
    ln(ratio of the halves' mean totals) / ln(ratio of their mean values).
    """
    lower, upper = np.array_split(np.argsort(values, kind="stable"), 2)
    if not (totals[lower].any() and totals[upper].any()):
        return True
    step = np.log(values[upper].mean() / values[lower].mean())
    power = np.log(totals[upper].mean() / totals[lower].mean()) / step

    def variance_of_log_mean(cells: np.ndarray) -> float:
        """What the totals' scatter about their half's own proportion adds to the log of their mean."""
        expected = values[cells] * totals[cells].mean() / values[cells].mean()
        return float(np.var(totals[cells] - expected, ddof=1) / len(cells) / totals[cells].mean() ** 2)

    margin = _STANDARD_ERRORS * np.sqrt(variance_of_log_mean(lower) + variance_of_log_mean(upper)) / step
    return bool(_POWERS[0] - margin <= power <= _POWERS[1] + margin)
