"""The lowest of many values, in order. Counting by lanes finds them sooner than partitioning does."""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.simd.compiler import part
from burstfit.simd.lanes import WIDTH, lane_sum, load, maximum, minimum, splat, store, where

_SPARE = 1.25
"""The bound is low enough once it leaves no more than this many times the values that are wanted."""
_MOST_HALVINGS = 60


@part
def fill_lowest(values: Floats, size: int, lowest: Floats, work: Floats) -> None:
    """Fill `lowest`, ascending, from the first `size` of `values`.

    After those, `values` has a vector of inf. `work` is scratch space of the same length.
    """
    bound = _bound(values, size, len(lowest), work)
    end = np.uint64(0)  # An index that cannot be negative is quicker.
    for index in range(size):  # with no branch, which would be mispredicted
        work[end] = values[index]
        end += np.uint64(values[index] < bound)
    below = int(np.int64(end))

    # A value's place is the number of those below it. Equal values share one, and leave the next ones empty.
    for place in range(len(lowest)):
        lowest[place] = -math.inf if place < below else bound
    for column in range(0, below, WIDTH):
        own = load(work, 0, column)
        places = splat(0.0)
        for index in range(below):
            places += own > work[index]
        store(work, 0, size, places)
        for lane in range(min(WIDTH, below - column)):
            if work[size + lane] < len(lowest):
                lowest[int(work[size + lane])] = work[column + lane]
    for place in range(1, len(lowest)):
        lowest[place] = max(lowest[place], lowest[place - 1])


@part
def _bound(values: Floats, size: int, wanted: int, work: Floats) -> float:
    """A number with `wanted` of the values at or below it and, unless many are equal, not many more. It bisects."""
    least = splat(math.inf)
    greatest = splat(-math.inf)
    for column in range(0, size, WIDTH):
        own = load(values, 0, column)
        least = minimum(own, least)
        greatest = maximum(where(own < math.inf, own, -math.inf), greatest)
    low = math.inf
    high = -math.inf
    store(work, 0, 0, least)
    for lane in range(WIDTH):
        low = min(low, work[lane])
    store(work, 0, 0, greatest)
    for lane in range(WIDTH):
        high = max(high, work[lane])

    for _ in range(_MOST_HALVINGS):
        middle = (low + high) / 2
        below = _count_below(values, size, middle)
        if below < wanted:
            low = middle
            continue
        high = middle
        if below <= _SPARE * wanted:
            break
    return high


@part
def _count_below(values: Floats, size: int, bound: float) -> int:
    """How many of the first `size` values, after which there is a vector of inf, are below `bound`."""
    below = splat(0.0)
    for column in range(0, size, WIDTH):
        below += load(values, 0, column) < bound
    return int(lane_sum(below))
