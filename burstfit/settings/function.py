"""A function of the Python API, made from a settings class and the function that runs it."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import MISSING
from typing import cast

from burstfit.settings.base import Declared, Settings, declarations

_INDENT = " " * 4


def python_function[**P, S: Settings, R](name: str, settings: Callable[P, S], run: Callable[[S], R]) -> Callable[P, R]:
    """A function that takes the fields of the class `settings` as its arguments, checks them, and calls `run`.

    Type checkers and `help` see each argument. `name` is the function's name in the module of `run`.
    """

    def function(*arguments: P.args, **keywords: P.kwargs) -> R:
        return run(settings(*arguments, **keywords))

    declared = declarations(cast(type[Settings], settings))
    function.__name__ = function.__qualname__ = name
    function.__module__ = run.__module__
    function.__doc__ = _docstring(inspect.getdoc(settings) or "", declared)
    function.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [_parameter(own) for own in declared], return_annotation=run.__annotations__["return"]
    )
    return function


def _parameter(declared: Declared) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if declared.positional else inspect.Parameter.KEYWORD_ONLY
    default = inspect.Parameter.empty if declared.default is MISSING else declared.default
    return inspect.Parameter(declared.name, kind, default=default, annotation=declared.annotation)


def _docstring(described: str, declared: list[Declared]) -> str:
    """The class's docstring, with an entry for each argument after its first paragraph."""
    summary, _, rest = described.partition("\n\n")
    return "\n\n".join([summary, "\n".join(["Args:", *map(_entry, declared)]), rest])


def _entry(declared: Declared) -> str:
    sentences = [f"{declared.name}:", declared.option.help, declared.option.python_help]
    if declared.option.choices:
        sentences.append(f"One of {', '.join(map(repr, declared.option.choices))}.")
    if declared.default not in (None, MISSING):
        sentences.append(f"Default: {declared.default!r}.")
    text = " ".join(filter(None, sentences))
    return textwrap.fill(text, 100, initial_indent=_INDENT, subsequent_indent=2 * _INDENT)
