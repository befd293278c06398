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
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.kinetics.grid import EXACT, STEADY, Grid
from burstfit.simd.compiler import kernel, part

_NODES_IN_ONE_PANEL = (3, 4, 5, 6, 7, 8, 10, 12)
"""By resolution, from 0. Each resolution after these doubles the number of panels."""
_NODES_IN_EACH_OF_MANY_PANELS = 8

_TRUNCATION_BUDGET = 2e-3
"""A bound on what cutting off the distributions' tails may add to the error of a total log-likelihood."""
_TRUNCATIONS_PER_LEVEL = 3
_FLOOR = -2500.0
"""A draw that gives one cell a lower log probability than this has no weight in any posterior, and is not solved."""

_SAME_LOG_SIZE = 1e-12
"""Log sizes that are closer than this count as one."""
_RANGE_STRETCH = 1 + 1e-9
"""Widens the range of log size a little, so that the largest cell falls in the last panel and not beyond it."""
_ANCHORS = 16
_ANCHOR_ROOT_WEIGHT = 0.1
"""Anchors are faint points across a panel, each weighing the square of this where a cell weighs 1. They keep the
nodes apart where the sizes fall in a few tight clusters."""
_LEFT_OF_ALL_ROOTS = -1.001
_LAST_NEWTON_STEP = 1e-7
"""Newton's method squares its error, so after a step this small a root is good to about 1e-14."""


class _CellArrays(NamedTuple):
    """One gene's cells as compiled code takes them. Each array is (cells,)."""

    counts: Ints
    sites: Ints
    log_sizes: Floats
    times: Floats


class _Entries(NamedTuple):
    """Room for the fields that a `Grid` has for each entry."""

    counts: Ints
    sites: Ints
    weights: Floats
    rows: Ints


class _GaussWork(NamedTuple):
    """Scratch space for finding Gauss nodes, through the polynomials p₀, p₁, … that are orthogonal on some points.

    They follow the recurrence pⱼ₊₁(x) = (x - centreⱼ) pⱼ(x) - ratioⱼ pⱼ₋₁(x).
    """

    points: Floats
    """Per point: its place in [-1, 1]."""
    current: Floats
    """Per point: the latest polynomial's value, times the square root of the point's weight."""
    previous: Floats
    """Per point: the same for the polynomial before."""
    centres: Floats
    """Per degree."""
    ratios: Floats
    """Per degree."""


def finer(resolution: int) -> int:
    """The next resolution whose error is small beside that of this one, so that their difference estimates it.

    That takes two more nodes, or twice the panels. Two panels are hardly better than the finest single one.
    """
    finest_single_panel = len(_NODES_IN_ONE_PANEL) - 1
    if resolution > finest_single_panel:
        return resolution + 1
    if resolution == finest_single_panel:
        return resolution + 2
    added_nodes = _NODES_IN_ONE_PANEL[resolution + 1] - _NODES_IN_ONE_PANEL[resolution]
    return resolution + (1 if added_nodes >= 2 else 2)


class SizeNodes:
    """Makes the grids for one gene's cells, at any resolution. It sorts the cells once for all of them."""

    def __init__(self, cells: Cells) -> None:
        self._cells = _CellArrays(
            counts=cells.counts,
            sites=np.full(len(cells.counts), NO_SITE_CALL) if cells.sites is None else cells.sites,
            log_sizes=np.log(cells.exposures),
            times=np.full(len(cells.counts), STEADY) if cells.times is None else cells.times,
        )
        self._order = np.lexsort((self._cells.sites, self._cells.counts, self._cells.times))

    def grid(self, resolution: int, cell_rows: Ints) -> Grid:
        """The grid that adds each cell's log-likelihood to its own one of `cell_rows`, at `size_grid`'s resolution."""
        cells = self._cells
        if resolution < len(_NODES_IN_ONE_PANEL):
            max_nodes = _NODES_IN_ONE_PANEL[resolution]
            panels = cells.times  # one panel for each time
            order = self._order
        else:
            max_nodes = _NODES_IN_EACH_OF_MANY_PANELS
            doublings = resolution + 1 - len(_NODES_IN_ONE_PANEL)
            panels = _equal_panels(cells.log_sizes, 2.0**doublings)
            order = np.lexsort((cells.sites, cells.counts, panels, cells.times))
        sizes, times, starts, counts, sites, weights, rows = _grid_arrays(*cells, order, panels, max_nodes, cell_rows)

        # Each level hands its error on to the next and adds truncations of its own, and every cell bears that error.
        n_cells = len(order)
        truncations = _TRUNCATIONS_PER_LEVEL * n_cells * (len(sizes) + 1)
        tolerance = max(_TRUNCATION_BUDGET / truncations, EXACT)
        n_rows = int(cell_rows.max()) + 1
        return Grid(sizes, times, starts, counts, sites, weights, rows, n_rows, tolerance, _FLOOR)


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
    return SizeNodes(cells).grid(resolution, np.arange(len(cells)) if pointwise else np.zeros(len(cells), np.int64))


def _equal_panels(log_sizes: Floats, n_panels: float) -> Floats:
    """Each cell's panel, numbered from 0, when the range of log size is cut into equal parts."""
    above_least = log_sizes - log_sizes.min()
    width = above_least.max() * _RANGE_STRETCH + _SAME_LOG_SIZE
    return np.floor(above_least * (n_panels / width))


@kernel
def _grid_arrays(
    counts: Ints,
    sites: Ints,
    log_sizes: Floats,
    times: Floats,
    order: Ints,
    panels: Floats,
    max_nodes: int,
    cell_rows: Ints,
) -> tuple[Floats, Floats, Ints, Ints, Ints, Floats, Ints]:
    """The arrays of a `Grid`, in the order of its fields, with up to `max_nodes` size nodes in each panel.

    The first four arguments are the fields of `_CellArrays`. `panels` labels each cell's panel within its time, and
    `order` sorts the cells by time, panel, count and sites.
    """
    cells = _CellArrays(counts, sites, log_sizes, times)
    n_cells = len(order)
    level_sizes = np.empty(n_cells)
    level_times = np.empty(n_cells)
    starts = np.empty(n_cells + 1, np.int64)
    room = n_cells * max_nodes
    entries = _Entries(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64))
    nodes = np.empty(max_nodes + 1)
    scratch = np.empty((5, n_cells + _ANCHORS))
    work = _GaussWork(scratch[0], scratch[1], scratch[2], scratch[3], scratch[4])

    n_levels = 0
    n_entries = 0
    first = 0
    while first < n_cells:
        end = _end_of_panel(order, first, panels, times)
        members = order[first:end]
        n_nodes = _choose_nodes(members, log_sizes, nodes, work)
        for node in range(n_nodes):
            level_sizes[n_levels] = math.exp(nodes[node])
            level_times[n_levels] = times[members[0]]
            starts[n_levels] = n_entries
            n_entries = _append_entries(cells, members, nodes[:n_nodes], node, cell_rows, entries, n_entries)
            n_levels += 1
        first = end
    starts[n_levels] = n_entries
    return (
        level_sizes[:n_levels],
        level_times[:n_levels],
        starts[: n_levels + 1],
        entries.counts[:n_entries],
        entries.sites[:n_entries],
        entries.weights[:n_entries],
        entries.rows[:n_entries],
    )


@part
def _end_of_panel(order: Ints, first: int, panels: Floats, times: Floats) -> int:
    """The first place in `order` after `first` whose cell has another panel or time, or else the length of `order`."""
    first_cell = order[first]
    end = first + 1
    while end < len(order) and panels[order[end]] == panels[first_cell] and times[order[end]] == times[first_cell]:
        end += 1
    return end


@part
def _append_entries(
    cells: _CellArrays, members: Ints, nodes: Floats, node: int, cell_rows: Ints, entries: _Entries, start: int
) -> int:
    """Write the entries of a panel's size node number `node`, from the place `start` on. Returns where they end.

    Each of the panel's `members` gets that node's Lagrange weight. Like cells of one row share an entry.
    """
    at_own_node = _lagrange_numerator(nodes[node], nodes, node)
    end = start
    for cell in members:
        weight = _lagrange_numerator(cells.log_sizes[cell], nodes, node) / at_own_node
        if weight == 0:
            continue
        count = cells.counts[cell]
        sites = cells.sites[cell]
        may_share = end > start and entries.rows[end - 1] == cell_rows[cell]
        if may_share and entries.counts[end - 1] == count and entries.sites[end - 1] == sites:
            entries.weights[end - 1] += weight
        else:
            entries.counts[end] = count
            entries.sites[end] = sites
            entries.weights[end] = weight
            entries.rows[end] = cell_rows[cell]
            end += 1
    return end


@part
def _lagrange_numerator(log_size: float, nodes: Floats, node: int) -> float:
    """The product of `log_size` - z over all the nodes z but number `node`: Lagrange's polynomial, up to a factor."""
    product = 1.0
    for other in range(len(nodes)):
        if other != node:
            product *= log_size - nodes[other]
    return product


@part
def _choose_nodes(members: Ints, log_sizes: Floats, nodes: Floats, work: _GaussWork) -> int:
    """Fill `nodes`, whose last place is spare, with the log size nodes of a panel, ascending. Returns their number."""
    max_nodes = len(nodes) - 1
    n_distinct = _list_distinct(members, log_sizes, nodes)
    if n_distinct <= max_nodes:
        return n_distinct

    lowest = math.inf
    highest = -math.inf
    for cell in members:
        lowest = min(lowest, log_sizes[cell])
        highest = max(highest, log_sizes[cell])
    middle = (lowest + highest) / 2
    half_range = (highest - lowest) / 2
    for point in range(len(members)):
        work.points[point] = (log_sizes[members[point]] - middle) / half_range
        work.current[point] = 1.0
    for anchor in range(_ANCHORS):
        work.points[len(members) + anchor] = 2 * anchor / (_ANCHORS - 1) - 1
        work.current[len(members) + anchor] = _ANCHOR_ROOT_WEIGHT

    _find_recurrence(work, len(members) + _ANCHORS, max_nodes)
    _find_roots(work, nodes[:max_nodes])
    for node in range(max_nodes):
        nodes[node] = middle + half_range * nodes[node]
    return max_nodes


@part
def _list_distinct(members: Ints, log_sizes: Floats, distinct: Floats) -> int:
    """Write the members' distinct log sizes to `distinct`, ascending, until it is full. Returns how many it holds."""
    n_distinct = 0
    for cell in members:
        if n_distinct == len(distinct):
            break
        log_size = log_sizes[cell]
        place = 0
        while place < n_distinct and distinct[place] < log_size - _SAME_LOG_SIZE:
            place += 1
        if place == n_distinct or distinct[place] > log_size + _SAME_LOG_SIZE:
            for later in range(n_distinct, place, -1):
                distinct[later] = distinct[later - 1]
            distinct[place] = log_size
            n_distinct += 1
    return n_distinct


@part
def _find_recurrence(work: _GaussWork, n_points: int, n_degrees: int) -> None:
    """Fill the centres and ratios of the orthogonal polynomials, by Stieltjes's procedure (Gautschi 2004).

    On entry, `work.current` holds the square roots of the points' weights, since p₀ = 1.
    """
    points, current, previous, centres, ratios = work
    previous_norm = math.inf
    for degree in range(n_degrees):
        norm = 0.0
        moment = 0.0
        for point in range(n_points):
            norm += current[point] ** 2
            moment += points[point] * current[point] ** 2
        centres[degree] = moment / norm
        ratios[degree] = norm / previous_norm
        previous_norm = norm
        for point in range(n_points):
            from_previous = ratios[degree] * previous[point] if degree > 0 else 0.0
            previous[point] = current[point]
            current[point] = (points[point] - centres[degree]) * current[point] - from_previous


@part
def _find_roots(work: _GaussWork, roots: Floats) -> None:
    """Fill `roots`, ascending, with those of the orthogonal polynomial of degree `len(roots)`: the Gauss nodes.

    With the roots found so far divided out, Newton's method from the left converges to the next one.
    """
    for n_found in range(len(roots)):
        root = _LEFT_OF_ALL_ROOTS
        step = 1.0
        while abs(step) > _LAST_NEWTON_STEP:
            value, slope = _value_and_slope(work, len(roots), root)
            for found in range(n_found):
                slope -= value / (root - roots[found])
            step = value / slope
            root -= step
        roots[n_found] = root


@part
def _value_and_slope(work: _GaussWork, degree: int, x: float) -> tuple[float, float]:
    """The orthogonal polynomial of this degree at x, and its derivative, by the recurrence."""
    value = 1.0
    slope = 0.0
    previous_value = 0.0
    previous_slope = 0.0
    for lower in range(degree):
        offset = x - work.centres[lower]
        next_slope = value + offset * slope - work.ratios[lower] * previous_slope
        next_value = offset * value - work.ratios[lower] * previous_value
        previous_slope = slope
        previous_value = value
        slope = next_slope
        value = next_value
    return value, slope
