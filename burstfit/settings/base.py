"""`Option`, which describes one setting, and `Settings`, the base of every command's settings class."""

import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from enum import Enum, StrEnum, auto
from numbers import Real
from os import PathLike
from typing import Any, ClassVar, NamedTuple, Self, get_args

from burstfit.errors import UsageError, require_between, require_choice
from burstfit.messages import option

type FilePath = str | PathLike[str]
type Check = Callable[[str, Any], None]
"""Takes an option's name, as the caller writes it, and its value. Raises `UsageError` if the value cannot be used."""


class Role(Enum):
    """How an option bears on the result, and so on the fingerprint by which a saved run is recognised."""

    RESULT = auto()
    """Its value is part of the fingerprint. This is the default, so that no new option can reuse a stale run."""
    INPUT = auto()
    """It names or selects something to read. What is read goes into the fingerprint, under whatever name."""
    RUN = auto()
    """It says where work is done, saved or shown, and cannot change the result."""


class Panel(StrEnum):
    """The headings of `--help`, in their order."""

    MOST_USED = "Most used"
    COMPARING = "Comparing"
    READING = "Reading the table"
    MODEL = "Model"
    NOISE = "What else makes counts vary"
    RATES = "Rates, per mRNA lifetime"
    CELLS = "Cells"
    DISTRIBUTION = "The distribution"
    TIME = "Time"
    OBSERVATIONS = "Transcription sites and time courses"
    MAP = "The map of the negative binomial"
    RUNNING = "Running and saving"
    FIGURE = "The figure"
    OUTPUT = "Output"


@dataclass(frozen=True)
class Option:
    """All that is declared of a setting besides its name, type and default."""

    help: str
    """For both `--help` and the docstring. Another option is named by its keyword, in backticks."""
    metavar: str | None = None
    """What stands for the value in `--help`."""
    panel: Panel = Panel.MODEL
    role: Role = Role.RESULT
    choices: Collection[str] = ()
    suggestions: Collection[str] = ()
    """What Tab offers, where other values are allowed too."""
    check: Check | None = None
    parsed_as: Any = None
    """The type that the command line parses, where Python takes more than one: `list[str]`, `Path`."""
    python_help: str = ""
    """What Python callers need to know besides."""
    hidden: bool = False
    """Whether `--help` leaves it out, as it does another command's option that is here only to be refused."""
    convert: Callable[[Any], Any] | None = None
    """From a value as users may write it, such as `30min`, to the one that the setting holds."""


class Declared(NamedTuple):
    """One field of a settings class."""

    name: str
    annotation: Any
    default: Any
    """`dataclasses.MISSING` where it must be given."""
    positional: bool
    option: Option


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A command's options, checked. Each field is annotated as `Annotated[type, Option(...)]`.

    The first paragraph of a subclass's docstring is the command's help, and the whole is the Python function's.
    """

    most_used: ClassVar[tuple[str, ...]] = ()
    """The keywords of the few options that `--help` leads with."""

    def __post_init__(self) -> None:
        for declared in declarations(type(self)):
            value = _plain(declared, getattr(self, declared.name))
            object.__setattr__(self, declared.name, value)
            if value is not None and declared.option.check is not None:
                declared.option.check(option(declared.name), value)
            if value is not None and declared.option.choices:
                require_choice(option(declared.name), value, declared.option.choices)
        self.check()

    def check(self) -> None:
        """Refuse options that do not go together. A subclass that extends this calls `super().check()`."""

    def with_role(self, role: Role) -> dict[str, Any]:
        """The values of the options that have this role, by keyword."""
        return {own.name: getattr(self, own.name) for own in declarations(type(self)) if own.option.role is role}

    def for_workers(self) -> Self:
        """A copy with None for every option outside the fingerprint.

        It is cheap to send to another process, since it holds no table, and no result can depend on what it lacks.
        """
        sent = copy.copy(self)
        for name in self.with_role(Role.INPUT) | self.with_role(Role.RUN):
            object.__setattr__(sent, name, None)
        return sent


def declarations(settings: type[Settings]) -> list[Declared]:
    """The fields of a settings class in the order of its help: the arguments, and then the options by panel."""
    found = []
    for field in fields(settings):
        annotation, described = get_args(field.type)
        found.append(Declared(field.name, annotation, field.default, not field.kw_only, described))
    return sorted(found, key=lambda own: -1 if own.positional else list(Panel).index(own.option.panel))


def _plain(declared: Declared, value: Any) -> Any:
    """The value in Python's own types, so that equal values give the same result and the same run folder."""
    is_array = getattr(value, "ndim", None) in (0, 1)  # a scalar or vector of NumPy or pandas
    if is_array and not declared.positional:
        value = value.tolist()
    if declared.option.convert is not None:
        value = declared.option.convert(value)
    whole = declared.annotation in (int, int | None)
    real = declared.annotation in (float, float | None)
    if not (whole or real) or (value is None and declared.default is None):
        return value
    if not isinstance(value, Real) or (whole and value % 1 != 0):
        raise UsageError(f"{option(declared.name)} is {value!r:.60}; give a {'whole ' if whole else ''}number.")
    number: Any = value
    return int(number) if whole else float(number)


def between(low: float, high: float) -> Check:
    """The check that a number lies within these limits, which are themselves allowed."""
    return lambda subject, value: require_between(subject, value, low, high)


def probability(example: float) -> Check:
    """The check that a number lies strictly between 0 and 1. Its message suggests `example`."""

    def check(subject: str, value: float) -> None:
        if not 0 < value < 1:
            raise UsageError(f"{subject} is {value:g}; give a probability between 0 and 1, such as {example:g}.")

    return check
