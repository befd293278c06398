"""Size nodes for two counts, each of which has its own exposure in a cell.

A solve gives every pair of counts up to the largest that is wanted, at a cost in proportion to their number. So the
many cells with small counts share a few solves, between which they are interpolated as in `size_nodes`: along the mean
of their two log exposures, and along the difference. A cell with large counts would make each of those solves dear, and
gets one of its own, at its own exposures.
"""

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import Cells
from burstfit.kinetics.nascent import PairGrid
from burstfit.likelihood.size_nodes import size_grid

RESOLUTIONS = ((1, 0), (2, 0), (2, 1), (3, 1), (4, 2), (5, 3), (6, 4), (7, 5))
"""Ever finer: the resolutions of `size_nodes` along the mean and the difference. Past them, all is exact."""
EXACT = len(RESOLUTIONS)
_LEVEL_COST = 5
"""Preparing a solve takes about as long as this many pairs of counts."""


def pair_grid(cells: Cells, rows: Ints, resolution: int) -> PairGrid:
    """The grid that adds each cell's log-likelihood to its own one of `rows`. Only those of row 0 are interpolated."""
    is_shared = np.zeros(len(cells), bool)
    if resolution < EXACT:
        is_shared = _worth_sharing(cells, rows == 0, RESOLUTIONS[resolution])
    parts = []
    if is_shared.any():
        parts.append(_interpolated(cells.subset(is_shared), RESOLUTIONS[resolution]))
    if not is_shared.all():
        parts.append(_exact(cells.subset(~is_shared), rows[~is_shared]))
    nascent_exposures, mature_exposures, lengths, nascent, mature, weights, entry_rows = map(
        np.concatenate, zip(*parts, strict=True)
    )
    starts = np.concatenate([[0], lengths.cumsum()])
    n_rows = int(rows.max()) + 1
    return PairGrid(nascent_exposures, mature_exposures, starts, nascent, mature, weights, entry_rows, n_rows)


type _Levels = tuple[Floats, Floats, Ints, Ints, Ints, Floats, Ints]
"""The arrays of a `PairGrid`, with each level's number of entries in place of `starts`."""


def _exact(cells: Cells, rows: Ints) -> _Levels:
    """A level for each distinct pair of exposures."""
    nascent = cells.nascent_layer
    order = np.lexsort((cells.counts, nascent.counts, cells.exposures, nascent.exposures))
    exposures = np.array([nascent.exposures, cells.exposures])[:, order]
    firsts = np.flatnonzero(np.diff(exposures, prepend=-1.0).any(axis=0))
    lengths = np.diff(firsts, append=len(cells))
    levels = exposures[:, firsts]
    return levels[0], levels[1], lengths, nascent.counts[order], cells.counts[order], np.ones(len(cells)), rows[order]


def _interpolated(cells: Cells, resolutions: tuple[int, int]) -> _Levels:
    """A level for each pair of a node along the mean and one along the difference. Like cells share their entries."""
    nascent = cells.nascent_layer
    means, mean_weights = _nodes(np.sqrt(nascent.exposures * cells.exposures), resolutions[0])
    ratios, ratio_weights = _nodes(np.sqrt(nascent.exposures / cells.exposures), resolutions[1])
    cell_weights = (mean_weights[:, None] * ratio_weights).reshape(-1, len(cells))
    width = cells.counts.max() + 1
    codes = nascent.counts * width + cells.counts
    order = np.argsort(codes, kind="stable")
    pairs, firsts = np.unique(codes[order], return_index=True)
    weights = np.add.reduceat(cell_weights[:, order], firsts, axis=1)
    nascent_counts, mature_counts = np.divmod(np.tile(pairs, len(weights)), width)
    exposures = np.outer(means, ratios).ravel(), np.outer(means, 1 / ratios).ravel()
    lengths = np.full(len(weights), len(pairs))
    return *exposures, lengths, nascent_counts, mature_counts, weights.ravel(), np.zeros(weights.size, np.int64)


def _nodes(values: Floats, resolution: int) -> tuple[Floats, Floats]:
    """The size nodes of some cells' values, and each node's weight in each cell, (nodes, cells)."""
    grid = size_grid(Cells(counts=np.zeros(len(values), np.int64), sizes=values), resolution, pointwise=True)
    weights = np.zeros((len(grid.sizes), len(values)))
    weights[np.repeat(np.arange(len(grid.sizes)), np.diff(grid.starts)), grid.rows] = grid.weights
    return grid.sizes, weights


def _worth_sharing(cells: Cells, may_share: Mask, resolutions: tuple[int, int]) -> Mask:
    """Which cells to interpolate: those up to the number of pairs of counts at which the total cost is least."""
    nascent = cells.nascent_layer
    levels = len(_nodes(np.sqrt(nascent.exposures * cells.exposures), resolutions[0])[0])
    levels *= len(_nodes(np.sqrt(nascent.exposures / cells.exposures), resolutions[1])[0])
    pairs = (nascent.counts + 1) * (cells.counts + 1)
    best = np.zeros(len(cells), bool)
    greatest_saving = 0
    widths = np.zeros(nascent.counts.max() + 1, np.int64)
    for doublings in range(int(pairs.max()).bit_length() + 1):
        is_shared = may_share & (pairs <= 2**doublings)
        np.maximum.at(widths, nascent.counts[is_shared], cells.counts[is_shared] + 1)
        shared_pairs = np.maximum.accumulate(widths[::-1]).sum()
        saving = (pairs[is_shared] + _LEVEL_COST).sum() - levels * (shared_pairs + _LEVEL_COST)
        if saving > greatest_saving:
            greatest_saving = saving
            best = is_shared
    return best
