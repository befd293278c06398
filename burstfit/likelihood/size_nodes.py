"""Size nodes: solves at a few size factors stand for those at every cell's own.

A count's log probability is a smooth function of the log size factor z. So for a cell at z it is interpolated from the
size nodes z₁, z₂, …, with Lagrange's polynomials L:

    log P(n | z) ≈ Σ Lᵢ(z) log P(n | zᵢ)

The weights Lᵢ(z) depend only on the data, so they are put in a `Grid` once, and serve every draw of the rates.

Cells are interpolated in *panels*: those of one time and, at high resolutions, of one stretch of the range of z. A
panel's size nodes are the Gauss nodes of its cells' z, which makes the errors cancel in a total. If it has so few
distinct sizes that each can be a node, there is no error at all.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import EXACT, Grid
from burstfit.likelihood.gauss_nodes import MOST_NODES, expand_lagrange, find_nodes
from burstfit.likelihood.panels import COUNT, HALF_WIDTH, MIDDLE, ROW, SITES, Panels, find_panels
from burstfit.simd.compiler import kernel, part
from burstfit.simd.shared import shared

_NODES_IN_ONE_PANEL = (3, 4, 5, 6, 7, 8, 10, MOST_NODES)
"""By resolution, from 0. Each resolution after these doubles the number of panels."""
FINEST_SINGLE_PANEL = len(_NODES_IN_ONE_PANEL) - 1
_NODES_IN_EACH_OF_MANY_PANELS = 8

_TRUNCATION_BUDGET = 2e-3
"""A bound on what cutting off the distributions' tails may add to the error of a total log-likelihood."""
_TRUNCATIONS_PER_LEVEL = 3
_FLOOR = -2500.0
"""A draw that gives one cell a lower log probability than this has no weight in any posterior, and is not solved."""


@shared
def finer(resolution: int) -> int:
    """The next resolution whose error is small beside that of this one, so that their difference estimates it.

    That takes two more nodes, or twice the panels. Two panels are hardly better than the finest single one.
    """
    if resolution > FINEST_SINGLE_PANEL:
        return resolution + 1
    if resolution == FINEST_SINGLE_PANEL:
        return resolution + 2
    added_nodes = _NODES_IN_ONE_PANEL[resolution + 1] - _NODES_IN_ONE_PANEL[resolution]
    return resolution + (1 if added_nodes >= 2 else 2)


def likely_resolution(cells: Cells) -> int:
    """The resolution that such cells usually need. Starting there saves time, and does not replace the check.

    The need grows with the number of molecules, and with the count of the cell that the average molecule is in. The
    coefficients were fitted to five data sets, in which the exposures' coefficient of variation is near 0.4.
    """
    totals = cells.totals
    if not totals.molecules:
        return 0
    exposure_cv = math.sqrt(max(totals.cells * totals.squared_exposure / totals.exposure**2 - 1, 0.0))
    need = 0.3 + 0.38 * math.log(totals.molecules) + math.log(totals.squared_counts / totals.molecules)
    return min(round(need * min(exposure_cv / 0.35, 1.0)), FINEST_SINGLE_PANEL)


class SizeNodes:
    """Makes the grids for one gene's cells, at any resolution. Those with the same panels share one pass over them.

    Args:
        cells: The counts, with their size factors, and any sites and times.
        rows: For each cell, the row of the grids' sums that its log-likelihood is added to.
        n_rows: How many rows the sums have.
    """

    def __init__(self, cells: Cells, rows: Ints, n_rows: int) -> None:
        self._cells = cells
        self._rows = rows
        self._n_rows = n_rows
        self._panels: dict[int, Panels] = {}
        """By how often their number was doubled."""

    def grid(self, resolution: int, power: float = 1.0) -> Grid:
        """The grid at this resolution, which is that of `size_grid`, with row 0 multiplied by `power`."""
        doublings = max(resolution - FINEST_SINGLE_PANEL, 0)
        if doublings not in self._panels:
            self._panels[doublings] = find_panels(self._cells, self._rows, 2.0**doublings)
        return grid_on_panels(self._panels[doublings], resolution, len(self._rows), self._n_rows, power)


def size_grid(cells: Cells, resolution: int, pointwise: bool = False) -> Grid:
    """The grid whose sums are the log-likelihood of one gene's cells. For several grids, keep a `SizeNodes`.

    Args:
        cells: The counts, with their size factors, and any sites and times.
        resolution: From 0, the coarsest. Up to 7 it adds size nodes, from 3 to 12, and then it doubles the panels.
        pointwise: Whether the sums have a row for each cell, in the cells' order, or one row for their total.

    Example:
        Three size nodes stand for a hundred sizes:

        >>> cells = Cells(counts=np.arange(100), sizes=np.geomspace(0.5, 2, 100))
        >>> size_grid(cells, resolution=0).sizes.round(2)
        array([0.58, 1.  , 1.72])
    """
    rows = np.arange(len(cells)) if pointwise else np.zeros(len(cells), np.int64)
    return SizeNodes(cells, rows, int(rows[-1]) + 1).grid(resolution)


@kernel
def grid_on_panels(panels: Panels, resolution: int, n_cells: int, n_rows: int, power: float) -> Grid:
    """The grid at this resolution, from panels that are as many as it calls for.

    Its sums have `n_rows` rows, and row 0 is multiplied by `power`.
    """
    max_nodes = _NODES_IN_ONE_PANEL[resolution] if resolution <= FINEST_SINGLE_PANEL else _NODES_IN_EACH_OF_MANY_PANELS
    most_levels = len(panels.times) * max_nodes
    sizes = np.empty(most_levels)
    times = np.empty(most_levels)
    starts = np.empty(most_levels + 1, np.int64)
    entry_kinds = np.empty(len(panels.kinds) * max_nodes, np.int64)
    weights = np.empty(len(entry_kinds))
    log_sizes = np.empty(max_nodes)
    kind_weights = np.empty((len(panels.kinds), max_nodes))
    coefficients = np.empty(max_nodes)

    n_levels = 0
    n_entries = 0
    for panel in range(len(panels.times)):
        if panels.distinct[panel, max_nodes] == math.inf:
            n_nodes = _exact_nodes(panels, panel, log_sizes, kind_weights)
        else:
            n_nodes = _gauss_nodes(panels, panel, log_sizes, kind_weights, coefficients)
        for node in range(n_nodes):
            sizes[n_levels] = math.exp(log_sizes[node])
            times[n_levels] = panels.times[panel]
            starts[n_levels] = n_entries
            n_levels += 1
            for kind in range(panels.starts[panel], panels.starts[panel + 1]):
                if kind_weights[kind, node] != 0:
                    entry_kinds[n_entries] = kind
                    weights[n_entries] = kind_weights[kind, node] * (power if panels.kinds[kind, ROW] == 0 else 1.0)
                    n_entries += 1
    starts[n_levels] = n_entries

    labels = np.empty((3, n_entries), np.int64)
    for column in range(3):
        for entry in range(n_entries):
            labels[column, entry] = panels.kinds[entry_kinds[entry], column]
    # Each level hands its error on to the next and adds truncations of its own, and every cell bears that error.
    truncations = _TRUNCATIONS_PER_LEVEL * n_cells * (n_levels + 1)
    return Grid(
        sizes=sizes[:n_levels],
        times=times[:n_levels],
        starts=starts[: n_levels + 1],
        counts=labels[COUNT],
        sites=labels[SITES],
        weights=weights[:n_entries],
        rows=labels[ROW],
        n_rows=n_rows,
        tolerance=max(_TRUNCATION_BUDGET / truncations, EXACT),
        floor=_FLOOR,
    )


@part
def _exact_nodes(panels: Panels, panel: int, log_sizes: Floats, kind_weights: Floats) -> int:
    """Make a node of each of a panel's distinct sizes, and return their number.

    It fills `log_sizes`, (nodes,), and the panel's part of `kind_weights`, (kinds, nodes).
    """
    n_nodes = 0
    while panels.distinct[panel, n_nodes] < math.inf:
        log_sizes[n_nodes] = panels.distinct[panel, n_nodes]
        for kind in range(panels.starts[panel], panels.starts[panel + 1]):
            kind_weights[kind, n_nodes] = panels.tallies[kind, n_nodes]
        n_nodes += 1
    return n_nodes


@part
def _gauss_nodes(panels: Panels, panel: int, log_sizes: Floats, kind_weights: Floats, coefficients: Floats) -> int:
    """As `_exact_nodes`, with Gauss nodes. A kind's weight is its cells' Σ Lᵢ(z). `coefficients` is scratch."""
    n_nodes = len(log_sizes)
    find_nodes(panels.recurrences[panel], log_sizes)  # on the scale from -1 to 1, until they are mapped back
    for node in range(n_nodes):
        expand_lagrange(panels.recurrences[panel], log_sizes[node], coefficients)
        log_sizes[node] = panels.ranges[panel, MIDDLE] + panels.ranges[panel, HALF_WIDTH] * log_sizes[node]
        for kind in range(panels.starts[panel], panels.starts[panel + 1]):
            weight = 0.0
            for degree in range(n_nodes):
                weight += coefficients[degree] * panels.sums[kind, degree]
            kind_weights[kind, node] = weight
    return n_nodes
