"""Size levels: a few solves stand for all the cells' size factors.

The range of log size is cut into equal panels. In each, log probabilities are interpolated through Chebyshev nodes,
unless the panel has so few distinct sizes that each can be a level. The weights depend only on the data.
"""

import math

import numpy as np

from burstfit.counts import NO_SITE_CALL, Cells, Floats, Ints
from burstfit.kinetics.compiler import kernel, part
from burstfit.kinetics.grid import STEADY, Grid

_NODES = (3, 4, 5, 6, 8)
_TRUNCATION = 1e-3
"""A bound on what cutting off the distributions' tails may add to the error of a total log-likelihood."""
_FLOOR = -2500.0


def finer(resolution: int) -> int:
    """A resolution whose error is small beside that of this one."""
    return resolution + (2 if resolution + 2 < len(_NODES) else 1)


def level_grid(cells: Cells, resolution: int, pointwise: bool = False) -> Grid:
    """The grid for the total log-likelihood, or for each cell's. `resolution` adds nodes from 0, then halves panels."""
    counts = cells.counts
    log_sizes = np.log(cells.sizes)
    sites = np.full(len(counts), NO_SITE_CALL) if cells.sites is None else cells.sites
    times = np.full(len(counts), STEADY) if cells.times is None else cells.times
    panel = np.zeros(len(counts))
    if (halvings := resolution + 1 - len(_NODES)) > 0:
        above = log_sizes - log_sizes.min()
        panel = np.floor(above * (2.0**halvings / (above.max() * (1 + 1e-9) + 1e-300)))
    order = np.lexsort((sites, counts, panel, times))
    nodes = _NODES[min(resolution, len(_NODES) - 1)]
    sizes, *arrays = _interpolate(order, panel, times, log_sizes, counts, sites, nodes, pointwise)
    # Each level hands its error on to the next, and adds three truncations of its own.
    tolerance = max(_TRUNCATION / (3 * len(counts) * (len(sizes) + 1)), 1e-13)
    return Grid._make((sizes, *arrays, len(counts) if pointwise else 1, tolerance, _FLOOR))


@kernel
def _interpolate(
    order: Ints, panel: Floats, times: Floats, log_sizes: Floats, counts: Ints, sites: Ints, most: int, pointwise: bool
) -> tuple[Floats, Floats, Ints, Ints, Ints, Floats, Ints]:
    cells = len(order)
    level_sizes, level_times, starts = np.empty(cells), np.empty(cells), np.empty(cells + 1, np.int64)
    out_counts, out_sites = np.empty(cells * most, np.int64), np.empty(cells * most, np.int64)
    weights, rows = np.empty(cells * most), np.empty(cells * most, np.int64)
    nodes = np.empty(most + 1)
    levels = entries = first = 0
    while first < cells:
        head, last = order[first], first + 1
        while last < cells and panel[order[last]] == panel[head] and times[order[last]] == times[head]:
            last += 1
        members = order[first:last]
        used = _choose_nodes(members, log_sizes, nodes)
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
def _choose_nodes(members: Ints, log_sizes: Floats, nodes: Floats) -> int:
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
    for node in range(most):
        nodes[node] = (low + high) / 2 - (high - low) / 2 * math.cos(math.pi * (node + 0.5) / most)
    return most


@part
def _node_polynomial(value: float, nodes: Floats, used: int, node: int) -> float:
    product = 1.0
    for other in range(used):
        if other != node:
            product *= value - nodes[other]
    return product
