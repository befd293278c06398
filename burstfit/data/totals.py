"""`Totals`: the sums over a gene's cells that many steps need, from one pass over them."""

from typing import NamedTuple

from burstfit.arrays import Floats, Ints
from burstfit.simd.compiler import kernel


class Totals(NamedTuple):
    molecules: int
    squared_counts: float
    largest: int
    """The largest count, or 0 where there are no cells."""
    exposure: float
    """The sum of `Cells.steady_exposures`."""
    squared_exposure: float
    cells: int


@kernel
def sum_over_cells(counts: Ints, exposures: Floats) -> tuple[int, float, int, float, float, int]:
    """The fields of `Totals`."""
    molecules = largest = 0
    squared_counts = exposure = squared_exposure = 0.0
    for cell in range(len(counts)):
        molecules += counts[cell]
        squared_counts += float(counts[cell]) ** 2
        largest = max(largest, counts[cell])
        exposure += exposures[cell]
        squared_exposure += exposures[cell] ** 2
    return molecules, squared_counts, largest, exposure, squared_exposure, len(counts)
