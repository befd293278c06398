"""`CountBins`: the counts that the solver follows, one by one up to those seen and ever more coarsely beyond.

A cell that passes the largest count seen matters only by when it comes back. Stopping synthesis at some count brings it
back too soon, and flatters rates with rare, huge bursts unless that count is huge too. So a few wide bins stand for all
the larger counts. From a bin at the count c, a cell moves to the next one, Δ away, at these rates:

    up, at ksyn / Δ        down, at c / Δ

That is the master equation itself where Δ = 1. Elsewhere it keeps the mean exact, and adds a little to the variance.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints


class CountBins(NamedTuple):
    """Each array has an entry for each bin."""

    firsts: Ints
    """The least count that it stands for; and one more entry, where the last bin ends."""
    rises: Floats
    """What multiplies the synthesis rate, to give the rate of moving up. It is 0 in the last bin, the *cut*."""
    falls: Floats
    """The rate of moving down into it, from the bin above."""


@lru_cache(maxsize=16)
def count_bins(exact: int, cut: int) -> CountBins:
    """Bins numbered from 0 to `cut`, of which those up to `exact` are single counts.

    The others lie on a tangent, so k of them reach about 0.7 k² counts further. At a given count, twice as many add
    about a quarter of the variance.

    >>> count_bins(3, 9).firsts.tolist()
    [0, 1, 2, 3, 4, 5, 6, 9, 13, 25, 45]
    """
    angles = np.linspace(0, math.pi / 2, cut - exact + 2)[1:-1]
    gaps = np.append(np.ones(exact), np.round(np.cos(angles) ** -2))
    counts = np.append(0, gaps.cumsum())
    firsts = np.concatenate([[0], counts[1:] - gaps // 2, [counts[-1] + (gaps[-1] + 1) // 2]])
    return CountBins(firsts.astype(np.int64), np.append(1 / gaps, 0), np.append(counts[1:] / gaps, 0))
