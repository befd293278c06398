"""The two decorators that all compiled code uses: `kernel` for what Python calls, and `part` for its pieces."""

import sys
from collections.abc import Callable
from enum import Enum
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import event

from burstfit.messages import note
from burstfit.simd.cache import cache_folder
from burstfit.simd.inner import InnerCompiler
from burstfit.simd.machine_code import MachineCodeCache, digest, machine_stamp

_numba: Any = numba  # its annotations lack the settings and options used here
_MACHINERY = (__name__, InnerCompiler.__module__, MachineCodeCache.__module__)
"""The modules that decide how all code is compiled and kept."""
_compiled_modules = {"burstfit.simd.lanes"}
"""The modules that hold compiled code. The decorators add to it as modules are imported."""


@cache
def source_stamp(module: str) -> str:
    """A digest of all that goes into the machine code of the module with this name.

    That is its source, the values of its constants wherever they were defined, and the same of all compiled code that
    it imports. numba itself checks only the file that a function stands in, and would go on running an old callee or
    an old constant from another file. The module must have been imported to its end.
    """
    named = {name: value for name, value in vars(sys.modules[module]).items() if not name.startswith("__")}
    constants = {name: frozen for name, value in named.items() if (frozen := _as_compiled(value)) is not None}
    imported = _compiled_modules & {getattr(value, "__module__", None) for value in named.values()}
    imported |= {value.__name__ for value in named.values() if _is_own_module(value)}
    others = [source_stamp(other) for other in sorted(imported - {module})]
    return digest([*map(_source_digest, _MACHINERY), _source_digest(module), constants, others])


def _code_stamp(module: str, signature: Any) -> str:
    """The `source_stamp` of a kernel's module, and of those of its arguments' classes, whose methods it may call."""
    classes = [getattr(numba_type, "instance_class", None) for numba_type in signature]
    others = _compiled_modules & {getattr(cls, "__module__", None) for cls in classes}
    return digest([source_stamp(own) for own in (module, *sorted(others))])


def _as_compiled(value: object) -> object:
    """What numba would freeze into machine code of a global value, as plain data. None if it would freeze nothing."""
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, digest(value.tobytes())]
    if isinstance(value, int | float | complex | str | bytes | np.generic | Enum):
        return repr(value)
    if isinstance(value, tuple):
        return [_as_compiled(type(value)), *map(_as_compiled, value)]
    if isinstance(value, type) and issubclass(value, Enum):
        return list(map(repr, value))
    if isinstance(value, type) and hasattr(value, "_field_defaults"):  # a NamedTuple, whose fields are read by place
        record: Any = value
        return [record._fields, _as_compiled(tuple(record._field_defaults.values()))]
    return None


def _is_own_module(value: object) -> bool:
    """Whether the value is a module of this package, other than a folder's, whose names vary with what is imported."""
    return isinstance(value, ModuleType) and value.__name__.startswith("burstfit.") and not hasattr(value, "__path__")


@cache
def _source_digest(module: str) -> str:
    return digest(Path(vars(sys.modules[module])["__file__"]).read_bytes())


def register_module(module: str) -> None:
    """Note that a module holds compiled code. Its source is read now, since an upgrade may replace it later."""
    _compiled_modules.add(module)
    for other in (*_MACHINERY, *_compiled_modules):
        if other in sys.modules:
            _source_digest(other)


def ready_mark(job: str) -> Path:
    """The path of a file whose existence says that a job's machine code is already on disk.

    `job` is any text that tells apart work which needs different kernels. The caller creates the file once the job
    has run. The path changes with the compiled source, numba's version and the processor.
    """
    stamps = [source_stamp(module) for module in sorted(_compiled_modules)]
    return cache_folder() / f"ready-{digest([job, stamps, machine_stamp()])}"


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Decorate a function that is compiled on its first call, and whose machine code is kept on disk.

    Python and other kernels can call it. It may allocate arrays, but can neither take nor return `Lanes`. It releases
    the interpreter lock, and division by zero gives inf or NaN, as in NumPy.
    """
    register_module(function.__module__)
    compiled = _numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    compiled._cache = MachineCodeCache(function, _code_stamp)
    return compiled


def part[F: Callable[..., Any]](function: F) -> F:
    """Decorate a piece of a kernel. It is inlined into its callers, so splitting a kernel into parts costs no speed.

    It may take and return `Lanes`, and Python cannot call it. Arrays are not reference-counted inside, so it can
    neither allocate nor return one.
    """
    register_module(function.__module__)
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return _numba.njit(error_model="numpy", pipeline_class=InnerCompiler, **options)(function)


class _FirstRunNotice(event.Listener):
    """Tells the user, once, why a first run waits. numba sends the event only where its cache has no machine code."""

    given = False

    def on_start(self, started: event.Event) -> None:
        """Give the notice if the function that numba begins to compile is one of this package's."""
        module = started.data["dispatcher"].py_func.__module__
        if not self.given and module in _compiled_modules:
            self.given = True
            note("Compiling for this machine, which takes up to a minute. Later runs start at once.")

    def on_end(self, ended: event.Event) -> None:
        """Nothing is said when compiling ends."""


event.register("numba:compile", _FirstRunNotice())
