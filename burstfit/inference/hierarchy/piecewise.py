"""A density whose logarithm is linear between evenly spaced nodes, one in each lane, with exponential tails.

A *place* is counted in nodes from the first. A table is (3, NODES, WIDTH), with the rows below.
"""

from burstfit.arrays import Floats
from burstfit.simd.compiler import part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import Lanes, absolute, fma, load, maximum, splat, store, where

NODES = 16
_LOG_DENSITY, _DENSITY, _BELOW = range(3)
_DEPTH = 14.0
"""No node is lower than this under the highest, so that the mass on either side of any place keeps its digits."""
_FLAT = 1e-5


@part
def tabulate(table: Floats) -> None:
    """Complete a table whose first row holds log densities, up to a constant."""
    logs, top = table[_LOG_DENSITY], load(table[_LOG_DENSITY], 0, 0)
    for node in range(1, NODES):
        top = maximum(load(logs, node, 0), top)
    last = maximum(load(logs, 0, 0) - top, -_DEPTH)
    last_density = below = exp(last)
    for node in range(NODES):
        if node:
            # Tilting a flat piece by next to nothing spares it a formula of its own.
            rise = maximum(load(logs, node, 0) - top, -_DEPTH) - last
            rise = where(absolute(rise) < _FLAT, _FLAT, rise)
            last += rise
            density = exp(last)
            below, last_density = below + (density - last_density) / rise, density
        store(logs, node, 0, last)
        store(table[_DENSITY], node, 0, last_density)
        store(table[_BELOW], node, 0, below)


@part
def to_logit(table: Floats, place: Lanes) -> tuple[Lanes, Lanes]:
    """The log odds of lying below `place`, and log |d place / d log odds|."""
    start, log_density, density, below, rise = _piece(table, place, False)
    log_density = fma(place - start, rise, log_density)
    total, here = _total(table), exp(log_density)
    below = where(place < 0.0, here, below + (here - density) / rise)
    above = where(place >= NODES - 1.0, here, total - below)
    return log(below / above), log(below * above / total) - log_density


@part
def from_logit(table: Floats, log_odds: Lanes) -> tuple[Lanes, Lanes]:
    """The reverse of `to_logit`, with the same log derivative."""
    total, odds = _total(table), exp(log_odds)
    above = total / (1.0 + odds)
    wanted = above * odds
    start, log_density, density, below, rise = _piece(table, wanted, True)
    tail = where(wanted < below, wanted, above)
    in_tail = (wanted < below) + (start >= NODES - 1.0)
    risen = where(in_tail, log(tail / density), log1p((wanted - below) * rise / density))
    return start + risen / rise, log(wanted * above / total) - log_density - risen


@part
def _total(table: Floats) -> Lanes:
    return load(table[_BELOW], NODES - 1, 0) + load(table[_DENSITY], NODES - 1, 0)


@part
def _piece(table: Floats, value: Lanes, by_mass: bool) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The last node at or before a place or mass (else the first), its three rows, and the slope at `value`."""
    logs = table[_LOG_DENSITY]
    start, log_density, below, rise = splat(0.0), load(logs, 0, 0), load(table[_BELOW], 0, 0), splat(1.0)
    for node in range(NODES):
        reached = value >= (load(table[_BELOW], node, 0) if by_mass else splat(node))
        onward = load(logs, node + 1, 0) - load(logs, node, 0) if node < NODES - 1 else splat(-1.0)
        start, log_density = where(reached, node, start), where(reached, load(logs, node, 0), log_density)
        below, rise = where(reached, load(table[_BELOW], node, 0), below), where(reached, onward, rise)
    return start, log_density, exp(log_density), below, rise
