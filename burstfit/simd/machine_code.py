"""Kernels' machine code on disk, in a folder that many machines may share.

numba's own cache numbers its files through an index. Two processes that save at once can take the same number, and
one kind of processor is then given the other's code. Here there is no index: a file is named after all that its code
depends on, appears whole or not at all, and carries a checksum. Whatever cannot be read is compiled again.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from burstfit.messages import note
from burstfit.simd.cache import cache_folder

_DIGEST_LENGTH = 16
"""In hexadecimal digits."""


def digest(content: object) -> str:
    """A short checksum of bytes, or of plain data as Python writes them."""
    data = content if isinstance(content, bytes) else repr(content).encode()
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]


@cache
def machine_stamp() -> str:
    """A digest of what compiles and runs the code: Python, numba, the system, the processor and its instructions."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    return digest([sys.implementation.cache_tag, getattr(sys, "abiflags", ""), numba.__version__, processor])


class MachineCodeCache(NullCache):
    """What numba asks for one kernel's machine code before it compiles, and hands that code to afterwards.

    Args:
        function: The kernel's Python function, which must stand at the top level of its module.
        source_stamp: From the name of that module to a digest of all the source that goes into its code.
    """

    def __init__(self, function: Callable[..., Any], source_stamp: Callable[[str], str]) -> None:
        if "<locals>" in function.__qualname__:
            raise TypeError(f"The kernel {function.__qualname__} is a closure, whose name does not identify its code.")
        self._function = function
        self._source_stamp = source_stamp

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function for these types of argument, or None if there is no sound copy on disk."""
        # numba's own cache would import all that compiling needs, SciPy included. Running needs only its allocator.
        rtsys.initialize(context)
        try:
            stored = self._path(signature).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_DIGEST_LENGTH], stored[_DIGEST_LENGTH:]
        if checksum != digest(content).encode():
            return None
        stored_signature, code = pickle.loads(content)
        # Two types can have one name, and so one path.
        return CompileResult._rebuild(context, *code) if stored_signature == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep a function that has just been compiled. Where that fails, the run goes on without."""
        if compiled.library.has_dynamic_globals:  # Its code holds addresses that only this process has.
            return
        *code, environments = compiled._reduce()
        # These are the Python constants of the functions that it calls. Loading an empty one would import its module.
        content = dumps((signature, (*code, [own for own in environments if own.consts])))
        path = self._path(signature)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(digest(content).encode() + content)
            partial.replace(path)
        except OSError as error:
            _note_once(error.strerror)
            with suppress(OSError):
                partial.unlink()

    def _path(self, signature: Any) -> Path:
        module = self._function.__module__
        name = f"{module}.{self._function.__name__}-{digest([self._source_stamp(module), str(signature)])}.code"
        return cache_folder() / "kernels" / machine_stamp() / name


@cache
def _note_once(reason: str) -> None:
    note(
        f"Compiled code cannot be kept in {cache_folder()}: {reason}. Every run will compile it again, until you make "
        "room there or set BURSTFIT_CACHE_DIR to another folder."
    )
