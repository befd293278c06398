"""The two decorators that all compiled code uses: `kernel` for what Python calls, and `part` for its pieces."""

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
"""The modules that hold compiled code. The decorators add to it as modules are imported."""
_STAMP_LENGTH = 16
"""In hexadecimal digits."""


@cache
def source_stamp(module: str) -> str:
    """A digest of the source of the module with this name, and of all compiled code that it imports functions from.

    It names the folder of the module's machine code. numba itself checks only the file that a function stands in, and
    would go on running an old callee from another file.
    """
    namespace = vars(sys.modules[module])
    digest = hashlib.sha256(Path(namespace["__file__"]).read_bytes())
    imported = {getattr(value, "__module__", None) for value in namespace.values()}
    for other in sorted(_compiled_modules & imported - {module}):
        digest.update(source_stamp(other).encode())
    return digest.hexdigest()[:_STAMP_LENGTH]


def ready_mark(job: str) -> Path:
    """The path of a file whose existence says that a job's machine code is already on disk.

    `job` is any text that tells apart work which needs different kernels. The caller creates the file once the job
    has run. The path changes with the compiled source, numba's version and the processor.
    """
    stamps = [source_stamp(module) for module in sorted(_compiled_modules)]
    digest = hashlib.sha256(repr([job, stamps, numba.__version__, get_host_cpu_name()]).encode())
    return cache_folder() / f"ready-{digest.hexdigest()[:_STAMP_LENGTH]}"


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Decorate a function that is compiled on its first call, and whose machine code is kept on disk.

    Python and other kernels can call it. It may allocate arrays, but can neither take nor return `Lanes`. It releases
    the interpreter lock, and division by zero gives inf or NaN, as in NumPy.
    """
    _compiled_modules.add(function.__module__)
    # numba reads its cache folder as it decorates. The setting is global, so it is put back for other packages.
    previous_folder = _numba.config.CACHE_DIR
    _numba.config.CACHE_DIR = str(cache_folder() / "numba" / source_stamp(function.__module__))
    try:
        return _numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    finally:
        _numba.config.CACHE_DIR = previous_folder


def part[F: Callable[..., Any]](function: F) -> F:
    """Decorate a piece of a kernel. It is inlined into its callers, so splitting a kernel into parts costs no speed.

    It may take and return `Lanes`, and Python cannot call it. Arrays are not reference-counted inside, so it can
    neither allocate nor return one.
    """
    _compiled_modules.add(function.__module__)
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return _numba.njit(error_model="numpy", **options)(function)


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
