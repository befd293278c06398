"""`Panels`: all that size nodes need to know of a gene's cells, in a form whose length does not grow with theirs.

A *panel* is the cells of one time and one stretch of the range of log size. Within it, a *kind* is the cells with one
count, number of sites and row of the grid. They differ only in size, and share their entries in a grid.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.kinetics.grid import STEADY
from burstfit.likelihood.gauss_nodes import MOST_NODES, POINTS, SPARE_COLUMNS, WORK_ROWS, find_recurrence
from burstfit.simd.compiler import kernel, part

COUNT, SITES, ROW = range(3)
"""The columns of `Panels.kinds`."""
MIDDLE, HALF_WIDTH = range(2)
"""The columns of `Panels.ranges`."""

_SAME_LOG_SIZE = 1e-12
"""Log sizes that are closer than this count as one."""
_RANGE_STRETCH = 1 + 1e-9
"""Widens the range of log size a little, so that the largest cell falls in the last panel and not beyond it."""


class Panels(NamedTuple):
    """Panels are sorted by time and then by size, and a panel's kinds by count."""

    times: Floats
    """Per panel."""
    starts: Ints
    """Per panel, and one more: panel `i` has the kinds `starts[i]:starts[i + 1]`."""
    kinds: Ints
    """(kinds, 3)."""
    distinct: Floats
    """(panels, `MOST_NODES` + 1): a panel's distinct log sizes, ascending, as many as there is room for; then inf."""
    tallies: Floats
    """(kinds, `MOST_NODES`): how many of a kind's cells have each of those, if there are no more than `MOST_NODES`."""
    ranges: Floats
    """(panels, 2): what maps a panel's log sizes to the points in [-1, 1] of `gauss_nodes`."""
    recurrences: Floats
    """(panels, 2, `MOST_NODES`): of the polynomials that are orthogonal on those points."""
    sums: Floats
    """(kinds, `MOST_NODES`): the sum of each of those polynomials over a kind's cells."""


def find_panels(cells: Cells, rows: Ints, stretches: float) -> Panels:
    """Part the cells by time, and into this many equal stretches of log size. `rows` has each one's row in a grid."""
    log_sizes = np.log(cells.exposures)
    sites = np.full(len(rows), NO_SITE_CALL) if cells.sites is None else cells.sites
    labels = _label_panels(log_sizes, cells.times, stretches)
    times = np.full(1, STEADY) if cells.times is None else cells.times
    return describe_panels(cells.counts, sites, rows, labels, log_sizes, times)


def _label_panels(log_sizes: Floats, times: Floats | None, stretches: float) -> Ints:
    """A number for each cell's panel. They rise with time and then with size, and are under the number of cells."""
    labels = np.zeros(len(log_sizes), np.int64)
    if stretches > 1:
        above_least = log_sizes - log_sizes.min()
        labels = (above_least * (stretches / (above_least.max() * _RANGE_STRETCH + _SAME_LOG_SIZE))).astype(np.int64)
    if stretches > len(labels):
        _, labels = np.unique(labels, return_inverse=True)
    if times is not None:
        _, time_labels = np.unique(times, return_inverse=True)
        _, labels = np.unique(time_labels * len(labels) + labels, return_inverse=True)
    return labels


@kernel
def _sorted_cells(counts: Ints, sites: Ints, rows: Ints, labels: Ints) -> Ints:
    """The cells' positions, sorted by panel, count, sites and then row. It counts, so its time is linear."""
    order = np.empty(len(counts), np.int64)
    for cell in range(len(order)):
        order[cell] = cell
    order = _sorted_by(rows, order)
    order = _sorted_by(sites, order)
    order = _sorted_by(counts, order)
    return _sorted_by(labels, order)


@kernel
def _sorted_by(keys: Ints, order: Ints) -> Ints:
    """The cells' positions, sorted by their `keys`. Cells with equal keys stay as they are in `order`."""
    least = most = keys[0]
    for key in keys:
        least = min(least, key)
        most = max(most, key)
    if least == most:
        return order
    places = np.zeros(most - least + 2, np.int64)  # where the next cell with each key goes
    for key in keys:
        places[key - least + 1] += 1
    for index in range(1, len(places)):
        places[index] += places[index - 1]
    reordered = np.empty(len(order), np.int64)
    for member in order:
        reordered[places[keys[member] - least]] = member
        places[keys[member] - least] += 1
    return reordered


@kernel
def describe_panels(counts: Ints, sites: Ints, rows: Ints, labels: Ints, log_sizes: Floats, times: Floats) -> Panels:
    """The panels of cells that `labels` assigns to them. Each array is per cell, but one time may stand for all."""
    order = _sorted_cells(counts, sites, rows, labels)
    starts = np.empty(len(order) + 1, np.int64)
    kind_bounds = np.empty(len(order) + 1, np.int64)
    n_panels, n_kinds = _find_kinds(counts, sites, rows, labels, order, starts, kind_bounds)
    panel_times = np.empty(n_panels)
    kinds = np.empty((n_kinds, 3), np.int64)
    for kind in range(n_kinds):
        cell = order[kind_bounds[kind]]
        kinds[kind, COUNT] = counts[cell]
        kinds[kind, SITES] = sites[cell]
        kinds[kind, ROW] = rows[cell]

    distinct = np.empty((n_panels, MOST_NODES + 1))
    tallies = np.zeros((n_kinds, MOST_NODES))
    ranges = np.empty((n_panels, 2))
    recurrences = np.empty((n_panels, 2, MOST_NODES))
    sums = np.empty((n_kinds, MOST_NODES))
    work = np.empty((WORK_ROWS, len(order) + SPARE_COLUMNS))
    for panel in range(n_panels):
        first_kind = starts[panel]
        end_kind = starts[panel + 1]
        members = order[kind_bounds[first_kind] : kind_bounds[end_kind]]
        panel_times[panel] = times[members[0] % len(times)]
        n_distinct = _list_distinct(members, log_sizes, distinct[panel])
        if n_distinct <= MOST_NODES:
            for kind in range(first_kind, end_kind):
                _tally(order[kind_bounds[kind] : kind_bounds[kind + 1]], log_sizes, distinct[panel], tallies[kind])
        if n_distinct > 1:
            _map_to_points(members, log_sizes, ranges[panel], work[POINTS])
            find_recurrence(work, kind_bounds[first_kind : end_kind + 1], recurrences[panel], sums[first_kind:end_kind])
    return Panels(panel_times, starts[: n_panels + 1], kinds, distinct, tallies, ranges, recurrences, sums)


@part
def _find_kinds(
    counts: Ints, sites: Ints, rows: Ints, labels: Ints, order: Ints, starts: Ints, kind_bounds: Ints
) -> tuple[int, int]:
    """Fill `starts`, and `kind_bounds` with where in `order` each kind begins and the last ends.

    Returns the numbers of panels and of kinds.
    """
    n_panels = 0
    n_kinds = 0
    previous = (-1, 0, 0, 0)
    for place in range(len(order)):
        cell = order[place]
        kind = (labels[cell], counts[cell], sites[cell], rows[cell])
        if kind != previous:
            if labels[cell] != previous[0]:
                starts[n_panels] = n_kinds
                n_panels += 1
            kind_bounds[n_kinds] = place
            n_kinds += 1
            previous = kind
    starts[n_panels] = n_kinds
    kind_bounds[n_kinds] = len(order)
    return n_panels, n_kinds


@part
def _list_distinct(members: Ints, log_sizes: Floats, distinct: Floats) -> int:
    """Write the members' distinct log sizes to `distinct`, ascending, until it is full. Returns how many it holds."""
    for place in range(len(distinct)):
        distinct[place] = math.inf
    n_distinct = 0
    for cell in members:
        if n_distinct == len(distinct):
            break
        place = _place_among(distinct, log_sizes[cell])
        if distinct[place] > log_sizes[cell] + _SAME_LOG_SIZE:
            for later in range(n_distinct, place, -1):
                distinct[later] = distinct[later - 1]
            distinct[place] = log_sizes[cell]
            n_distinct += 1
    return n_distinct


@part
def _tally(members: Ints, log_sizes: Floats, distinct: Floats, tallies: Floats) -> None:
    """Add to `tallies` how many of the members have each of the `distinct` log sizes."""
    for cell in members:
        tallies[_place_among(distinct, log_sizes[cell])] += 1


@part
def _place_among(distinct: Floats, log_size: float) -> int:
    """The first place in `distinct`, which ends with inf, whose log size is this one or larger."""
    place = 0
    while distinct[place] < log_size - _SAME_LOG_SIZE:
        place += 1
    return place


@part
def _map_to_points(members: Ints, log_sizes: Floats, own_range: Floats, points: Floats) -> None:
    """Fill a panel's row of `Panels.ranges`, and `points` with its members' log sizes on a scale from -1 to 1."""
    lowest = math.inf
    highest = -math.inf
    for point in range(len(members)):
        points[point] = log_sizes[members[point]]
        lowest = min(lowest, points[point])
        highest = max(highest, points[point])
    middle = (lowest + highest) / 2
    half_width = (highest - lowest) / 2
    for point in range(len(members)):
        points[point] = (points[point] - middle) * (1 / half_width)
    own_range[MIDDLE] = middle
    own_range[HALF_WIDTH] = half_width
