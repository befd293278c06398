"""`Stack`: grids padded to one shape, for array code that is compiled once for each shape."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import Grid

_LEAST_WIDTH, _LEAST_LEVELS, _LEAST_ENTRIES = 64, 8, 256


class Layout(NamedTuple):
    """What compiled code must know of a stack beside its arrays' shapes."""

    width: int
    """Every count is below `width - 1`."""
    has_sites: bool


class Stack(NamedTuple):
    """The first axis is that of the grids. Spare levels repeat the last, and spare entries have no weight."""

    sizes: Floats
    lasts: Ints
    """Per level: the largest count."""
    n_levels: Ints
    levels: Ints
    """Per entry, as are the next three."""
    counts: Ints
    sites: Ints
    weights: Floats
    tolerance: Floats
    floor: Floats

    @classmethod
    def of(cls, grids: Sequence[Grid]) -> Self:
        levels = bucket(max(len(grid.sizes) for grid in grids), _LEAST_LEVELS)
        entries = bucket(max(len(grid.counts) for grid in grids), _LEAST_ENTRIES)
        return cls._make(map(np.array, zip(*(_padded(grid, levels, entries) for grid in grids), strict=True)))

    @property
    def layout(self) -> Layout:
        return Layout(width_for(int(self.counts.max())), bool(np.any(self.sites != NO_SITE_CALL)))


def width_for(top: int) -> int:
    """The `Layout.width` for counts up to `top`."""
    return bucket(top + 2, _LEAST_WIDTH)


def bucket(needed: int, least: int) -> int:
    """The next power of two, so that few shapes are ever compiled."""
    return max(1 << (needed - 1).bit_length(), least)


def _padded(grid: Grid, levels: int, entries: int) -> tuple[object, ...]:
    spare_levels, spare_entries = (0, levels - len(grid.sizes)), (0, entries - len(grid.counts))
    return (
        np.pad(grid.sizes, spare_levels, "edge"),
        np.pad(grid.counts[grid.starts[1:] - 1], spare_levels),
        len(grid.sizes),
        np.pad(np.repeat(np.arange(len(grid.sizes)), np.diff(grid.starts)), spare_entries, "edge"),
        np.pad(grid.counts, spare_entries, "edge"),
        np.pad(grid.sites, spare_entries, "edge"),
        np.pad(grid.weights, spare_entries),
        grid.tolerance,
        grid.floor,
    )
