"""Where the solver keeps its numbers. Moving them takes more of its time than the arithmetic does.

A recurrence over counts carries a value `ByState`, which stays in the processor's registers. Whole distributions are
`aligned_zeros`, so that no vector straddles two lines of the cache. Together they make a step twice as fast.
"""

from typing import Any

import numpy as np
from numba import types

from burstfit.arrays import Floats
from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import WIDTH, Lanes, intrinsic

type ByState = tuple[Lanes, ...]
"""One `Lanes` for each of a promoter's states. Such a value exists only inside compiled code."""

_BYTES_IN_CACHE_LINE = 64


@intrinsic
def in_every_state(typing: Any, value: Any, states: Any) -> Any:
    """`in_every_state(value, states)`: a `ByState` with these lanes for each of the `states`."""
    by_state = types.UniTuple(value, len(states))

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, by_state, [arguments[0]] * len(states))

    return by_state(value, states), lower


@kernel
def aligned_zeros(rows: int) -> Floats:
    """An array (rows, WIDTH) that begins where a line of the cache does."""
    spare = np.zeros((rows + 1) * WIDTH)
    address = np.int64(spare.ctypes.data)
    first = (-address % _BYTES_IN_CACHE_LINE) // spare.itemsize
    return spare[first : first + rows * WIDTH].reshape((rows, WIDTH))
