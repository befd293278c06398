"""From a gene's cells and posterior to the values in its row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.inference.weights import quantiles
from burstfit.runs.table import ESTIMATE_ENDINGS

OK, UNCONVERGED = "ok", "unconverged"


def unfit_status(cells: Cells, min_cells: int, max_count: int) -> str | None:
    """Why these cells are not fitted, if they are not."""
    if len(cells.counts) < min_cells:
        return "too_few_cells"
    largest = cells.counts.max()
    return "all_zero" if largest == 0 else "too_large" if largest > max_count else None


def intervals(names: Sequence[str], logs: Floats, weights: Floats, ci: float) -> dict[str, Any]:
    """`X`, `X_lower` and `X_upper` for each name, from weighted draws of its logarithm, (names, draws)."""
    levels = np.array([0.5, (1 - ci) / 2, (1 + ci) / 2])
    values = np.exp(quantiles(np.ascontiguousarray(logs), weights, levels)).ravel().tolist()
    return dict(zip([name + ending for name in names for ending in ESTIMATE_ENDINGS], values, strict=True))


def observed_moments(cells: Cells) -> dict[str, float]:
    """The plain mean and Fano factor of the counts, with no size factor."""
    number, total = len(cells.counts), int(cells.counts.sum())
    if number < 2 or total == 0:
        return {"observed_mean": total / number} if number else {}
    counts = cells.counts.astype(np.float64)
    variance = (float(np.einsum("i,i", counts, counts)) - total**2 / number) / (number - 1)
    return {"observed_mean": total / number, "observed_fano": max(variance, 0.0) * number / total}
