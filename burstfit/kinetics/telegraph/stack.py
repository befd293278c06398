"""`Stack`: steady-state grids padded to one shape, for array code that is compiled once for each shape."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import Grid

# Small genes all share the shape that these make, and so one compilation.
_LEAST_WIDTH = 64
_LEAST_LEVELS = 8
_LEAST_ENTRIES = 256


class Layout(NamedTuple):
    """What compiled code must know of a stack beside its arrays' shapes."""

    width: int
    """The length of a table of counts. Every count is below `width - 1`."""
    has_sites: bool
    """Whether any entry has a number of active sites."""


class Stack(NamedTuple):
    """Several grids, padded alike. Spare levels repeat the last one, and spare entries have no weight."""

    sizes: Floats
    """(grids, levels): the size nodes."""
    last_counts: Ints
    """(grids, levels): each level's largest count, and 0 for a spare level."""
    n_levels: Ints
    """(grids,): how many levels are not spare."""
    levels: Ints
    """(grids, entries): each entry's level, ascending."""
    counts: Ints
    """(grids, entries), as in `Grid`."""
    sites: Ints
    """(grids, entries), as in `Grid`."""
    weights: Floats
    """(grids, entries), as in `Grid`."""
    tolerance: Floats
    """(grids,), as in `Grid`."""
    floor: Floats
    """(grids,), as in `Grid`."""

    @classmethod
    def of(cls, grids: Sequence[Grid]) -> Self:
        """The stack of these grids, in their order. Their times and rows are not kept."""
        n_levels = bucket(max(len(grid.sizes) for grid in grids), _LEAST_LEVELS)
        n_entries = bucket(max(len(grid.counts) for grid in grids), _LEAST_ENTRIES)
        padded = [_padded_fields(grid, n_levels, n_entries) for grid in grids]
        return cls(**{name: np.array([fields[name] for fields in padded]) for name in cls._fields})

    @property
    def layout(self) -> Layout:
        """The layout that fits every grid of the stack."""
        return Layout(width=width_for(int(self.counts.max())), has_sites=bool(np.any(self.sites != NO_SITE_CALL)))


def width_for(max_count: int) -> int:
    """The `Layout.width` for counts from 0 to `max_count`. It has room for one more: P(ON, n) comes from P(n + 1)."""
    return bucket(max_count + 2, _LEAST_WIDTH)


def bucket(needed: int, least: int) -> int:
    """A length for an array: the first power of two that holds `needed` items, or `least` if that is more.

    Rounding lengths up like this means that few shapes are ever compiled.
    """
    return max(1 << (needed - 1).bit_length(), least)


def _padded_fields(grid: Grid, n_levels: int, n_entries: int) -> dict[str, Any]:
    """One grid's share of each field of a `Stack`, by name, padded at the end to so many levels and entries."""
    spare_levels = (0, n_levels - len(grid.sizes))
    spare_entries = (0, n_entries - len(grid.counts))
    last_entries = grid.starts[1:] - 1
    entry_levels = np.repeat(np.arange(len(grid.sizes)), np.diff(grid.starts))
    return {
        "sizes": np.pad(grid.sizes, spare_levels, "edge"),
        "last_counts": np.pad(grid.counts[last_entries], spare_levels),
        "n_levels": len(grid.sizes),
        "levels": np.pad(entry_levels, spare_entries, "edge"),
        "counts": np.pad(grid.counts, spare_entries, "edge"),
        "sites": np.pad(grid.sites, spare_entries, "edge"),
        "weights": np.pad(grid.weights, spare_entries),
        "tolerance": grid.tolerance,
        "floor": grid.floor,
    }
