"""`ByState`: a value for each of a promoter's states, which stays in the processor's registers.

A recurrence over counts carries one from each count to the next, which is far quicker than reading back an array.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.cpython.unsafe.tuple import tuple_setitem

from burstfit.simd.lanes import Lanes, intrinsic

type ByState = tuple[Lanes, ...]
"""Such a value exists only inside compiled code."""

with_state: Callable[..., ByState] = tuple_setitem
"""`with_state(by_state, state, value)`: a copy in which this state has this value."""


@intrinsic
def in_every_state(typing: Any, value: Any, states: Any) -> Any:
    """`in_every_state(value, states)`: a `ByState` with these lanes for each of the `states`."""
    by_state = types.UniTuple(value, len(states))

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, by_state, [arguments[0]] * len(states))

    return by_state(value, states), lower
