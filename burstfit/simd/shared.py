"""Code that runs in two ways: as the Python that it is, or compiled into a kernel that calls it.

That is how an algorithm is written once for every model. Python runs it on any objects that have the methods which it
calls. A kernel runs it on objects of a `shared_class`, and spends no time in the interpreter.

Both ways must give the same bits. So shared code leaves arithmetic on arrays to kernels, since NumPy rounds its
logarithms and sums in its own way, and keeps to the statements that numba compiles.
"""

from collections.abc import Callable
from functools import wraps
from inspect import get_annotations, isfunction
from typing import Any

from numba import types
from numba.experimental import structref
from numba.extending import overload, overload_attribute, overload_method

from burstfit.simd.compiler import register_module
from burstfit.simd.inner import InnerCompiler

register_module(__name__)

_OPTIONS: dict[str, Any] = {"jit_options": {"error_model": "numpy", "pipeline_class": InnerCompiler}, "strict": False}


def shared[F: Callable[..., Any]](function: F) -> F:
    """Decorate a function that kernels may call too. It is compiled for each kind of argument that they give it."""
    register_module(function.__module__)
    overload(function, **_OPTIONS)(_always(function))
    return function


def shared_class[C: type](cls: C) -> C:
    """Decorate a class whose objects kernels may make, and whose methods they may call.

    - A `NamedTuple` cannot change, and can be handed from Python to a kernel.
    - A dataclass can change, and has properties too. One that a kernel makes must stay inside it. Its fields
      cannot be private.
    """
    register_module(cls.__module__)
    members = {name: member for name, member in vars(cls).items() if not name.startswith("__")}
    methods = {name: member for name, member in members.items() if isfunction(member)}
    if issubclass(cls, tuple):
        for name, method in methods.items():
            if not name.startswith("_"):  # as those do that every named tuple has
                overload_method(types.BaseNamedTuple, name, **_OPTIONS)(_in_own_class(method))
        return cls

    name_in_module = f"_{cls.__name__}Type"
    numba_type = structref.register(type(name_in_module, (_ObjectType,), {"__module__": __name__}))
    globals()[name_in_module] = numba_type  # where pickle looks for it
    structref.define_constructor(cls, numba_type, list(get_annotations(cls)))
    for name, method in methods.items():
        overload_method(numba_type, name, **_OPTIONS)(_always(method))
    for name, member in members.items():
        if isinstance(member, property):
            overload_attribute(numba_type, name, **_OPTIONS)(_always(member.fget))
    return cls


class _ObjectType(types.StructRef):
    """The base of the types by which numba knows a shared dataclass's objects."""

    def preprocess_fields(self, fields: Any) -> Any:
        """A field that starts as a constant may take other values of its type."""
        return tuple((name, types.unliteral(numba_type)) for name, numba_type in fields)


def _always(function: Any) -> Callable[..., Any]:
    """What numba asks for a function's code, given the types of its arguments. It must have the same signature."""
    return wraps(function)(lambda *argument_types: function)


def _in_own_class(method: Any) -> Callable[..., Any]:
    """As `_always`, for a named tuple. numba finds their methods by name alone, so any class's may be meant."""
    return wraps(method)(lambda record, *argument_types: getattr(record.instance_class, method.__name__))
