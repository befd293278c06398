"""Arguments of the Python API in plain types, so that equal values give the same result and the same run folder."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any, cast

from burstfit.errors import UsageError

_WHOLE, _REAL = (int, int | None), (float, float | None)


def plain_arguments[F: Callable[..., Any]](function: F) -> F:
    """NumPy's and pandas' scalars and vectors become Python's, and numbers take the type of their annotation."""
    kinds = function.__annotations__ | {"jobs": int}

    @functools.wraps(function)
    def call(*tables: Any, **given: Any) -> Any:
        return function(*tables, **{name: _plain(name, value, kinds.get(name)) for name, value in given.items()})

    return cast(F, call)


def _plain(name: str, value: Any, kind: Any) -> Any:
    if kind is not Any and getattr(value, "ndim", None) in (0, 1):
        value = value.tolist()
    if value is None or kind not in _WHOLE + _REAL:
        return value
    if not isinstance(value, Real) or (kind in _WHOLE and value % 1 != 0):
        raise UsageError(f"{name} is {value!r:.60}; give a {'whole ' if kind in _WHOLE else ''}number.")
    return int(cast(int, value)) if kind in _WHOLE else float(value)
