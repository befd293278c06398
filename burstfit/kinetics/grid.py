"""`Grid`: a request for weighted sums of log probabilities, which every distribution answers."""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL

STEADY = math.inf
"""The time of a level at steady state."""
EXACT = 1e-13
"""The smallest tolerance that doubles can meet."""


class Grid(NamedTuple):
    """For each draw: `result[rows[e]] += weights[e] * log P(counts[e], sites[e] | level of e)`, over the entries e.

    One row gives a total log-likelihood, a row per cell the pointwise one, and a row per entry a table of the pmf.
    Levels are sorted by time and then size; a level's entries by count.
    """

    sizes: Floats
    """Per level: the size factor."""
    times: Floats
    """Per level: lifetimes since the start, or `STEADY`."""
    starts: Ints
    """Level `i` has the entries `starts[i]:starts[i + 1]`, and at least one."""
    counts: Ints
    sites: Ints
    """How many copies are ON, or `NO_SITE_CALL` for any number."""
    weights: Floats
    rows: Ints
    n_rows: int
    tolerance: float
    """A bound on the relative error of each truncation."""
    floor: float
    """A draw under which some entry's log probability is below this may get -inf throughout, to save time."""


def table_grid(
    max_count: int,
    sizes: Floats | None = None,
    times: Floats | None = None,
    sites: int = NO_SITE_CALL,
    tolerance: float = EXACT,
) -> Grid:
    """Every count from 0 to `max_count` at every level: row `level * (max_count + 1) + count`."""
    sizes = np.ones(1) if sizes is None else sizes
    entries = len(sizes) * (max_count + 1)
    rows = np.arange(entries)
    return Grid(
        sizes,
        np.full(len(sizes), STEADY) if times is None else times,
        np.arange(0, entries + 1, max_count + 1),
        rows % (max_count + 1),
        np.full(entries, sites),
        np.ones(entries),
        rows,
        entries,
        tolerance,
        -math.inf,
    )
