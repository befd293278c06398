"""The command, or the Python call, that repeats a run."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from burstfit.messages import on_command_line, option
from burstfit.settings import Role, Settings
from burstfit.settings.base import Declared, declarations


def invocation(command: str, settings: Settings) -> str:
    """The run as its caller would write it, with each option that bears on the result and is not at its default.

    Example:
        invocation("fit", FitSettings("counts.csv", gene="Myc"))  # burstfit.fit('counts.csv', gene='Myc')
    """
    given = [(own, getattr(settings, own.name)) for own in declarations(type(settings))]
    given = [(own, value) for own, value in given if own.option.role is not Role.RUN and not _is_default(own, value)]
    if on_command_line.get():
        return " ".join(["burstfit", command, *(_as_flags(own, value) for own, value in given)])
    arguments = [("" if own.positional else f"{own.name}=") + _as_python(value) for own, value in given]
    return f"burstfit.{command}({', '.join(arguments)})"


def _is_default(declared: Declared, value: Any) -> bool:
    return value is None or (isinstance(value, str | int | float) and value == declared.default)


def _as_flags(declared: Declared, value: Any) -> str:
    if declared.positional:
        return shlex.quote(str(value))
    values = value if isinstance(value, list) else [value]
    return " ".join(option(declared.name, own) for own in values)


def _as_python(value: Any) -> str:
    """What is only in memory, such as a table, is named by its type: `<DataFrame>`."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_python, value))}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_as_python(own)}" for key, own in value.items()) + "}"
    return repr(value) if isinstance(value, str | int | float) else f"<{type(value).__name__}>"
