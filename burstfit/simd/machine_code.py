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
from llvmlite import binding
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import compile_result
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
        source_stamp: From that module's name and the arguments' types, to a digest of all the source of its code.
    """

    def __init__(self, function: Callable[..., Any], source_stamp: Callable[[str, Any], str]) -> None:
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
        return _rebuilt(context, *code) if stored_signature == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep a function that has just been compiled. Where that fails, the run goes on without."""
        if compiled.library.has_dynamic_globals:  # Its code holds addresses that only this process has.
            return
        library, description, environment, typed, *_, callees = compiled._reduce()
        # An environment holds a function's Python constants. Loading an empty one would import its module.
        callees = [own for own in callees if own.consts]
        content = dumps((signature, (library, description, environment, typed, callees)))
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
        stamp = self._source_stamp(module, signature)
        name = f"{module}.{self._function.__name__}-{digest([stamp, str(signature)])}.code"
        return cache_folder() / "kernels" / machine_stamp() / name


def _rebuilt(context: Any, stored: Any, description: Any, environment: Any, signature: Any, callees: Any) -> Any:
    """A compiled function from what `save_overload` keeps of it, as numba's `CompileResult._rebuild` makes one."""
    name, _, (machine_code, bitcode) = stored
    library = _LoadedLibrary(context.codegen(), name, machine_code, bitcode)
    entry_point = context.get_executable(library, description, environment)
    for callee in callees:
        library.codegen.set_env(callee.env_name, callee)
    return compile_result(
        target_context=context,
        typing_context=context.typing_context,
        library=library,
        environment=environment,
        entry_point=entry_point,
        fndesc=description,
        signature=signature,
        objectmode=False,
        reload_init=[],
    )


class _LoadedLibrary(JITCodeLibrary):
    """Machine code from disk. Its LLVM bitcode is slow to read, so that waits until a caller is compiled."""

    def __init__(self, codegen: Any, name: str, machine_code: bytes, bitcode: bytes) -> None:
        super().__init__(codegen, name)
        self._bitcode = bitcode
        self.enable_object_caching()
        self._set_compiled_object(machine_code)
        self._finalize_final_module()

    def get_pointer_to_function(self, name: str) -> int:
        return self._codegen._engine.get_function_address(name)

    def _get_module_for_linking(self) -> Any:
        return binding.parse_bitcode(self._bitcode)


@cache
def _note_once(reason: str) -> None:
    note(
        f"Compiled code cannot be kept in {cache_folder()}: {reason}. Every run will compile it again, until you make "
        "room there or set BURSTFIT_CACHE_DIR to another folder."
    )
