"""Compiling a function that only other compiled code calls.

numba would optimise it, with all that it calls, and turn that into machine code which is never run. Each caller would
then do the same again, so deep code would take minutes. Here that work is left to the kernel at the top.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class InnerCompiler(Compiler):
    """numba's own, but with an `_Unbuilt` library for the function's code."""

    def __init__(self, typing_context: Any, target_context: Any, _library: None, *rest: Any) -> None:
        super().__init__(typing_context, target_context, _Unbuilt(target_context.codegen(), "inner"), *rest)


class _Unbuilt(JITCodeLibrary):
    """LLVM instructions that can be linked into another library, but not run."""

    @property
    def codegen(self) -> "_Unbuilt":
        """numba calls its `set_env` to finish a function."""
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """There is no machine code to hand the function's Python constants to."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """The kernel's library is optimised as a whole."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
