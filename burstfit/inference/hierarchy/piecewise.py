"""A one-dimensional density of any shape, whose distribution function and its inverse both have closed forms.

The log density is given at `NODES` evenly spaced nodes and is linear between them. Beyond the end nodes it falls by 1
for each node's distance, so the mass of each tail equals the density at its end node. A *position* is counted in
nodes: the first is at 0 and the last at NODES - 1. The density need not be normalised.

A *table* is an array (TABLE_ROWS, NODES, WIDTH), and holds a separate density in each lane.
"""

from typing import NamedTuple

from burstfit.arrays import Floats
from burstfit.simd.compiler import part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import Lanes, absolute, fma, load, maximum, splat, store, where

NODES = 16
TABLE_ROWS = 3
LOG_DENSITY, _DENSITY, _MASS_BELOW = range(TABLE_ROWS)
"""The rows of a table. The mass below a node includes the lower tail."""

_DEPTH = 14.0
"""No node's log density is further than this under the highest, so the mass beyond any position keeps its digits."""
_LEAST_SLOPE = 1e-5
"""A flatter piece is tilted to this slope, which spares it a formula of its own: the others divide by the slope."""


class _Piece(NamedTuple):
    """A stretch on which the log density is linear, described at the node that it is anchored to."""

    node: Lanes
    log_density: Lanes
    density: Lanes
    mass_below: Lanes
    slope: Lanes
    """Of the log density, per node."""


@part
def complete_table(table: Floats) -> None:
    """Fill in a table, given only its row `LOG_DENSITY`, up to a constant.

    That row is rewritten too: shifted so that its peak is 0, and held to `_DEPTH` and `_LEAST_SLOPE`. The mass between
    two nodes is the difference of their densities over the slope.
    """
    log_densities = table[LOG_DENSITY]
    peak = load(log_densities, 0, 0)
    for node in range(1, NODES):
        peak = maximum(load(log_densities, node, 0), peak)

    log_density = maximum(load(log_densities, 0, 0) - peak, -_DEPTH)
    density = exp(log_density)
    mass_below = density  # the lower tail
    for node in range(NODES):
        if node > 0:
            slope = maximum(load(log_densities, node, 0) - peak, -_DEPTH) - log_density
            slope = where(absolute(slope) < _LEAST_SLOPE, _LEAST_SLOPE, slope)
            previous_density = density
            log_density += slope
            density = exp(log_density)
            mass_below += (density - previous_density) / slope
        store(log_densities, node, 0, log_density)
        store(table[_DENSITY], node, 0, density)
        store(table[_MASS_BELOW], node, 0, mass_below)


@part
def to_log_odds(table: Floats, position: Lanes) -> tuple[Lanes, Lanes]:
    """log(F / (1 - F)), with F the distribution function at `position`; and log |d position / d log odds|.

    A position drawn from the table's density has log odds with the standard logistic distribution. The derivative is
    F (1 - F) over the normalised density.
    """
    piece = _find_piece(table, position, False)
    log_density = fma(position - piece.node, piece.slope, piece.log_density)
    density = exp(log_density)
    total = _total_mass(table)
    mass_below = where(position < 0.0, density, piece.mass_below + (density - piece.density) / piece.slope)
    mass_above = where(position >= NODES - 1.0, density, total - mass_below)
    log_jacobian = log(mass_below * mass_above / total) - log_density
    return log(mass_below / mass_above), log_jacobian


@part
def from_log_odds(table: Floats, log_odds: Lanes) -> tuple[Lanes, Lanes]:
    """The position that has these log odds, which inverts `to_log_odds`; and log |d position / d log odds|."""
    total = _total_mass(table)
    odds = exp(log_odds)
    mass_above = total / (1.0 + odds)
    mass_below = mass_above * odds
    piece = _find_piece(table, mass_below, True)

    in_lower_tail = mass_below < piece.mass_below
    in_upper_tail = piece.node >= NODES - 1.0
    tail_mass = where(in_lower_tail, mass_below, mass_above)
    # How far the log density rises from the piece's node to the position.
    rise_in_tail = log(tail_mass / piece.density)
    rise_between_nodes = log1p((mass_below - piece.mass_below) * piece.slope / piece.density)
    rise = where(in_lower_tail + in_upper_tail, rise_in_tail, rise_between_nodes)
    log_jacobian = log(mass_below * mass_above / total) - piece.log_density - rise
    return piece.node + rise / piece.slope, log_jacobian


@part
def _total_mass(table: Floats) -> Lanes:
    """The integral of the density: the mass below the last node, and the upper tail."""
    return load(table[_MASS_BELOW], NODES - 1, 0) + load(table[_DENSITY], NODES - 1, 0)


@part
def _find_piece(table: Floats, point: Lanes, by_mass: bool) -> _Piece:
    """The piece that holds a point, which is given as a position or, if `by_mass`, as the mass below it.

    A piece is anchored to the node at its lower end, except that the lower tail is anchored to the first node.
    """
    log_densities = table[LOG_DENSITY]
    # Each lane starts in the lower tail, and moves on to every node that its point has reached.
    anchor = splat(0.0)
    log_density = load(log_densities, 0, 0)
    mass_below = load(table[_MASS_BELOW], 0, 0)
    slope = splat(1.0)
    for node in range(NODES):
        node_log_density = load(log_densities, node, 0)
        node_mass_below = load(table[_MASS_BELOW], node, 0)
        onward_slope = load(log_densities, node + 1, 0) - node_log_density if node < NODES - 1 else splat(-1.0)
        reached = point >= (node_mass_below if by_mass else splat(node))
        anchor = where(reached, node, anchor)
        log_density = where(reached, node_log_density, log_density)
        mass_below = where(reached, node_mass_below, mass_below)
        slope = where(reached, onward_slope, slope)
    return _Piece(anchor, log_density, exp(log_density), mass_below, slope)
