"""`Grid`: a request for weighted sums of log probabilities, which every distribution answers.

Three words recur wherever a grid is used:

- A *size node* is a size factor at which a distribution is solved. A few of them stand for all the cells' size
  factors; `burstfit.likelihood.size_nodes` chooses them.
- A *level* is a pair of a size node and a time, and so one distribution of counts. At steady state there is one level
  for each size node.
- An *entry* is one log probability that is wanted at a level: that of a count, perhaps with a number of active sites.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.simd.shared import shared

STEADY = math.inf
"""The time of a level at steady state."""
EXACT = 1e-13
"""The smallest tolerance that doubles can meet."""


class Grid(NamedTuple):
    """Which log probabilities are wanted, and how they are to be summed.

    A distribution answers with an array (n_rows, draws), the grid's *sums*. It starts from 0, and for each entry e:

        sums[rows[e], draw] += weights[e] × log P(counts[e], sites[e] | the draw's rates, the level of e)

    One row gives a total log-likelihood, a row per cell the pointwise one, and a row per entry a table of the pmf.
    Levels are sorted by time and then by size, and a level's entries by count.
    """

    sizes: Floats
    """Per level: the size node, which multiplies the synthesis rate."""
    times: Floats
    """Per level: mRNA lifetimes since the start, or `STEADY`."""
    starts: Ints
    """Per level, and one more: level `i` has the entries `starts[i]:starts[i + 1]`, and at least one."""
    counts: Ints
    """Per entry: the number of molecules, summed over the gene's copies."""
    sites: Ints
    """Per entry: how many copies are ON, or `NO_SITE_CALL` for any number."""
    weights: Floats
    """Per entry: the factor on its log probability. Interpolation makes some of them negative."""
    rows: Ints
    """Per entry: the row of the sums that it is added to."""
    n_rows: int
    """How many rows the sums have."""
    tolerance: float
    """A bound on the relative error that each truncation of an infinite sum may cause in a probability."""
    floor: float
    """A draw under which some entry's log probability is below this may get -inf throughout, to save time."""


type Distribution = Callable[[Floats, Grid], Floats]
"""Answers a grid: from parameters (parameters, draws) to the grid's sums (rows, draws)."""


def table_grid(
    max_count: int,
    sizes: Floats | None = None,
    times: Floats | None = None,
    sites: int = NO_SITE_CALL,
    tolerance: float = EXACT,
) -> Grid:
    """The grid whose sums are a table of log probabilities: every count from 0 to `max_count` at every level.

    Row `level * (max_count + 1) + count` holds log P(count) at that level.

    Args:
        max_count: The largest count in the table.
        sizes: Each level's size factor, (levels,), ascending within a time. By default there is one level, of size 1.
        times: Each level's time in mRNA lifetimes, (levels,), ascending. By default all are at steady state.
        sites: How many copies are ON, for a joint probability. By default, any number.
        tolerance: A bound on the relative error of each truncation.

    Example:
        >>> from burstfit.kinetics.closed_forms import poisson_log_pmf
        >>> np.exp(poisson_log_pmf(np.log([[2.0]]), table_grid(2)))[:, 0].round(3)
        array([0.135, 0.271, 0.271])
    """
    if sizes is None:
        sizes = np.ones(1)
    if times is None:
        times = np.full(len(sizes), STEADY)
    return table_at_levels(max_count, sizes, times, sites, tolerance)


@shared
def table_at_levels(max_count: int, sizes: Floats, times: Floats, sites: int, tolerance: float) -> Grid:
    """`table_grid`, with nothing left to a default."""
    per_level = max_count + 1
    n_entries = len(sizes) * per_level
    rows = np.arange(n_entries)
    return Grid(
        sizes=sizes,
        times=times,
        starts=np.arange(0, n_entries + 1, per_level),
        counts=rows % per_level,
        sites=np.full(n_entries, sites),
        weights=np.ones(n_entries),
        rows=rows,
        n_rows=n_entries,
        tolerance=tolerance,
        floor=-math.inf,
    )
