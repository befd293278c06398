"""From settings classes to a command's flags, and back from the flags' values to settings."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import MISSING, dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args

import typer
from typer.core import TyperCommand, TyperOption

from burstfit.cli.messages import listening
from burstfit.cli.output import Output, show
from burstfit.errors import UsageError
from burstfit.messages import flag
from burstfit.settings import Option, Panel, Role, Settings
from burstfit.settings.base import Declared, declarations


@dataclass(frozen=True, kw_only=True)
class QuietSettings(Settings):
    """What every command takes."""

    quiet: Annotated[bool, Option("No notes or progress on stderr.", panel=Panel.OUTPUT, role=Role.RUN)] = False


@dataclass(frozen=True, kw_only=True)
class PrintSettings(QuietSettings):
    """What every command that prints a table takes."""

    format: Annotated[
        str | None,
        Option(
            "Default: table on a terminal, otherwise tsv.",
            panel=Panel.OUTPUT,
            role=Role.RUN,
            choices=("table", "tsv", "csv", "json"),
        ),
    ] = None


class TypedOptions(frozenset[str]):
    """The keywords of the options that the user typed, even those typed with their default value."""


class StrictCommand(TyperCommand):
    """A command that refuses a second value for an option that takes one. Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, typed = self.make_parser(ctx).parse_args(list(args))
        others = super().parse_args(ctx, args)
        for parameter, times in Counter(typed).items():
            takes_one_value = isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag)
            if takes_one_value and times > 1 and not ctx.resilient_parsing:  # which is set during Tab completion
                raise UsageError(f"{parameter.opts[0]} is given {times} times, but takes one value. Give it once.")
        return others


def command(function: Callable[..., Output | None]) -> Callable[..., None]:
    """The function that Typer calls, for a function whose every parameter is annotated with a settings class.

    The command has a flag for each field of those classes, and takes its help from the first. Unless `function`
    returns None, its `Output` is printed. One parameter may be annotated `TypedOptions` instead.
    """
    wanted = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    own_settings = wanted[0]
    declared = _most_used_first(options_of(function), own_settings.most_used)

    def run(context: typer.Context, **values: Any) -> None:
        if "save" in values:
            values["save"] = not values["save"]  # its flag is the negative
        typed = TypedOptions(name for name in values if _was_typed(context, name))
        arguments = [
            typed if kind is TypedOptions else kind(**{own.name: values[own.name] for own in declarations(kind)})
            for kind in wanted
        ]
        with listening(values["quiet"]):
            output = function(*arguments)
        if output is not None:
            show(output, values["format"], values["quiet"])

    keywords = [own.name for own in declared]
    parameters = [_parameter(own, keywords) for own in declared]
    parameters.append(inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context))
    run.__name__ = function.__name__
    run.__doc__ = (inspect.getdoc(own_settings) or "").partition("\n\n")[0]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def options_of(function: Callable[..., Output | None]) -> list[Declared]:
    """The arguments and options of the `command` that is made from this function."""
    signature = inspect.signature(function)
    classes = [own.annotation for own in signature.parameters.values() if own.annotation is not TypedOptions]
    showing = QuietSettings if signature.return_annotation is None else PrintSettings
    return [own for kind in (*classes, showing) for own in declarations(kind)]


def _most_used_first(declared: list[Declared], most_used: Sequence[str]) -> list[Declared]:
    """With the options of these keywords under a heading of their own. Typer shows headings as it meets them."""
    by_name = {own.name: own for own in declared}
    leading = [by_name.pop(name) for name in most_used]
    return [*(own._replace(option=replace(own.option, panel=Panel.MOST_USED)) for own in leading), *by_name.values()]


def help_and_default(declared: Declared, keywords: Collection[str]) -> tuple[str, Any]:
    """A setting's help and its default as the command line has them. The help may name the command's `keywords`."""
    if declared.name == "save":
        return "Write no run folder.", False
    text = re.sub(r"`(\w+)`", lambda name: flag(name[1]) if name[1] in keywords else name[0], declared.option.help)
    return text, declared.default


def _was_typed(context: typer.Context, keyword: str) -> bool:
    source = context.get_parameter_source(keyword)
    return source is not None and source.name == "COMMANDLINE"


def _parameter(declared: Declared, keywords: Collection[str]) -> inspect.Parameter:
    """One setting as Typer takes it. `keywords` are the command's, which its help may name."""
    described = declared.option
    text, default = help_and_default(declared, keywords)
    if default is MISSING:
        default = inspect.Parameter.empty
    if declared.positional:
        details = typer.Argument(metavar=described.metavar, help=text, readable=False)
    else:
        details = typer.Option(
            flag(declared.name),
            metavar=described.metavar,
            help=text,
            rich_help_panel=described.panel,
            autocompletion=(lambda: list(described.suggestions)) if described.suggestions else None,
            hidden=described.hidden,
            readable=False,
        )
    parsed = _parsed_type(declared)
    annotation: Any = Annotated[parsed | None if default is None else parsed, details]
    return inspect.Parameter(declared.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _parsed_type(declared: Declared) -> Any:
    """The type that the command line reads a setting's text as."""
    if declared.option.choices:
        return Literal[tuple(declared.option.choices)]
    if declared.option.parsed_as is not None:
        return declared.option.parsed_as
    if isinstance(declared.annotation, UnionType):
        (only,) = set(get_args(declared.annotation)) - {NoneType}
        return only
    return declared.annotation
