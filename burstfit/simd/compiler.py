"""The two decorators that all compiled code uses."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core import event

from burstfit.messages import note
from burstfit.simd.cache import cache_folder

_numba: Any = numba  # its annotations lack the settings and options used here
_compiled_modules = {"burstfit.simd.lanes"}


@cache
def source_stamp(module: str) -> str:
    """A digest of a module's source and that of all compiled code that it imports names from.

    numba checks only the file that a function stands in, and would go on running an old callee from another file.
    """
    namespace = vars(sys.modules[module])
    digest = hashlib.sha256(Path(namespace["__file__"]).read_bytes())
    imported = {getattr(value, "__module__", None) for value in namespace.values()}
    for other in sorted(_compiled_modules & imported - {module}):
        digest.update(source_stamp(other).encode())
    return digest.hexdigest()[:16]


def ready_mark(job: str) -> Path:
    """A file to create once `job` has run, and so has left its machine code for this source and processor on disk."""
    stamps = [source_stamp(module) for module in sorted(_compiled_modules)]
    digest = hashlib.sha256(repr([job, stamps, numba.__version__, get_host_cpu_name()]).encode())
    return cache_folder() / f"ready-{digest.hexdigest()[:16]}"


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, and keep the machine code on disk. Division by zero gives inf or NaN, as in NumPy."""
    _compiled_modules.add(function.__module__)
    others = _numba.config.CACHE_DIR
    _numba.config.CACHE_DIR = str(cache_folder() / "numba" / source_stamp(function.__module__))
    try:
        return _numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    finally:
        _numba.config.CACHE_DIR = others


def part[F: Callable[..., Any]](function: F) -> F:
    """A piece of a kernel, inlined into it. It may take and return `Lanes`, and Python cannot call it.

    Arrays are not reference-counted inside, so it can neither allocate nor return one.
    """
    _compiled_modules.add(function.__module__)
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return _numba.njit(error_model="numpy", **options)(function)


class _FirstRunNotice(event.Listener):
    """Explains the wait, once. numba sends this event only where its cache has no machine code."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__ in _compiled_modules:
            self.given = True
            note("Compiling for this machine, which takes up to a minute. Later runs start at once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
