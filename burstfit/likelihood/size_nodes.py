"""Size levels: a few solves stand for all the cells' size factors.

The range of log size is cut into equal panels. In each, log probabilities are interpolated through the Gauss nodes of
its cells' sizes, which makes the errors cancel in a total, unless the panel has so few distinct sizes that each can be
a level. The weights depend only on the data.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.kinetics.grid import EXACT, STEADY, Grid
from burstfit.simd.compiler import kernel, part

_NODES = (3, 4, 5, 6, 7, 8, 10, 12)
_NODES_PER_PANEL = 8
_TRUNCATION = 2e-3
"""A bound on what cutting off the distributions' tails may add to the error of a total log-likelihood."""
_FLOOR = -2500.0
_ANCHORS = 16


def finer(resolution: int) -> int:
    """A resolution whose error is small beside that of this one."""
    return resolution + (2 if resolution + 3 < len(_NODES) or resolution + 1 == len(_NODES) else 1)


class SizeNodes:
    """Makes the grids for one gene's cells."""

    def __init__(self, cells: Cells) -> None:
        self._counts, self._log_sizes = cells.counts, np.log(cells.sizes)
        self._sites = np.full(len(cells.counts), NO_SITE_CALL) if cells.sites is None else cells.sites
        self._times = np.full(len(cells.counts), STEADY) if cells.times is None else cells.times
        self._order = np.lexsort((self._sites, self._counts, self._times))

    def grid(self, resolution: int, pointwise: bool = False) -> Grid:
        """For the total log-likelihood, or for each cell's. From 0, `resolution` adds nodes, then halves the panels."""
        if resolution < len(_NODES):
            nodes, panel, order = _NODES[resolution], self._times, self._order
        else:
            above = self._log_sizes - self._log_sizes.min()
            panels = 2.0 ** (resolution + 1 - len(_NODES))
            nodes, panel = _NODES_PER_PANEL, np.floor(above * (panels / (above.max() * (1 + 1e-9) + 1e-12)))
            order = np.lexsort((self._sites, self._counts, panel, self._times))
        arrays = _interpolate(order, panel, self._times, self._log_sizes, self._counts, self._sites, nodes, pointwise)
        # Each level hands its error on to the next, and adds three truncations of its own.
        tolerance = max(_TRUNCATION / (3 * len(order) * (len(arrays[0]) + 1)), EXACT)
        return Grid(*arrays, len(order) if pointwise else 1, tolerance, _FLOOR)


def size_grid(cells: Cells, resolution: int, pointwise: bool = False) -> Grid:
    return SizeNodes(cells).grid(resolution, pointwise)


@kernel
def _interpolate(
    order: Ints, panel: Floats, times: Floats, log_sizes: Floats, counts: Ints, sites: Ints, most: int, pointwise: bool
) -> tuple[Floats, Floats, Ints, Ints, Ints, Floats, Ints]:
    cells = len(order)
    level_sizes, level_times, starts = np.empty(cells), np.empty(cells), np.empty(cells + 1, np.int64)
    out_counts, out_sites = np.empty(cells * most, np.int64), np.empty(cells * most, np.int64)
    weights, rows = np.empty(cells * most), np.empty(cells * most, np.int64)
    nodes, work = np.empty(most + 1), np.empty((5, cells + _ANCHORS))
    levels = entries = first = 0
    while first < cells:
        head, last = order[first], first + 1
        while last < cells and panel[order[last]] == panel[head] and times[order[last]] == times[head]:
            last += 1
        members = order[first:last]
        used = _choose_nodes(members, log_sizes, nodes, work)
        for node in range(used):
            level_sizes[levels], level_times[levels], starts[levels] = math.exp(nodes[node]), times[head], entries
            at_node = _node_polynomial(nodes[node], nodes, used, node)
            for cell in members:
                weight = _node_polynomial(log_sizes[cell], nodes, used, node) / at_node
                if weight == 0:
                    continue
                follows = not pointwise and entries > starts[levels]
                if follows and out_counts[entries - 1] == counts[cell] and out_sites[entries - 1] == sites[cell]:
                    weights[entries - 1] += weight
                else:
                    out_counts[entries], out_sites[entries], weights[entries] = counts[cell], sites[cell], weight
                    rows[entries] = cell if pointwise else 0
                    entries += 1
            levels += 1
        first = last
    starts[levels] = entries
    return (
        level_sizes[:levels],
        level_times[:levels],
        starts[: levels + 1],
        out_counts[:entries],
        out_sites[:entries],
        weights[:entries],
        rows[:entries],
    )


@part
def _choose_nodes(members: Ints, log_sizes: Floats, nodes: Floats, work: Floats) -> int:
    """Fill `nodes`, whose last place is spare, in ascending order. Returns how many there are."""
    most, distinct, low, high = len(nodes) - 1, 0, math.inf, -math.inf
    for cell in members:
        value = log_sizes[cell]
        low, high = min(low, value), max(high, value)
        if distinct <= most:
            place = 0
            while place < distinct and nodes[place] < value - 1e-12:
                place += 1
            if place == distinct or nodes[place] > value + 1e-12:
                for later in range(distinct, place, -1):
                    nodes[later] = nodes[later - 1]
                nodes[place] = value
                distinct += 1
    if distinct <= most:
        return distinct
    middle, half = (low + high) / 2, (high - low) / 2
    for place in range(len(members)):
        work[0, place], work[1, place] = (log_sizes[members[place]] - middle) / half, 1.0
    # Faint points across the range keep the nodes apart where the sizes fall in a few tight clusters.
    for anchor in range(_ANCHORS):
        work[0, len(members) + anchor], work[1, len(members) + anchor] = 2 * anchor / (_ANCHORS - 1) - 1, 0.1
    _gauss_nodes(work, len(members) + _ANCHORS, nodes[:most])
    for node in range(most):
        nodes[node] = middle + half * nodes[node]
    return most


@part
def _gauss_nodes(work: Floats, points: int, nodes: Floats) -> None:
    """The roots of the orthogonal polynomial of the points `work[0]` in [-1, 1], with the root weights `work[1]`."""
    x, current, previous, centres, ratios = work[0], work[1], work[2], work[3], work[4]
    last_norm = math.inf
    for degree in range(len(nodes)):
        norm = moment = 0.0
        for point in range(points):
            norm, moment = norm + current[point] ** 2, moment + x[point] * current[point] ** 2
        centres[degree], ratios[degree], last_norm = moment / norm, norm / last_norm, norm
        for point in range(points):
            lower = ratios[degree] * previous[point] if degree else 0.0
            previous[point], current[point] = current[point], (x[point] - centres[degree]) * current[point] - lower
    # With the roots found so far divided out, Newton's method from the left converges to the next one.
    for node in range(len(nodes)):
        root, step = -1.001, 1.0
        while abs(step) > 1e-7:
            value, slope, last_value, last_slope = 1.0, 0.0, 0.0, 0.0
            for degree in range(len(nodes)):
                offset = root - centres[degree]
                slope, last_slope = value + offset * slope - ratios[degree] * last_slope, slope
                value, last_value = offset * value - ratios[degree] * last_value, value
            for found in range(node):
                slope -= value / (root - nodes[found])
            step = value / slope
            root -= step
        nodes[node] = root


@part
def _node_polynomial(value: float, nodes: Floats, used: int, node: int) -> float:
    product = 1.0
    for other in range(used):
        if other != node:
            product *= value - nodes[other]
    return product
