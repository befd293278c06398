"""The options of the commands that take rates and times rather than counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from burstfit.data.time_units import duration_in_hours
from burstfit.errors import UsageError, require_between, require_positive
from burstfit.messages import option
from burstfit.settings.base import Option, Panel, Settings, between
from burstfit.settings.reading import TIME_UNITS
from burstfit.settings.sampling import Copies

type Numbers = float | str | Iterable[float | str]
"""One number, several, or text such as `0.5,1,2`."""
type NamedNumbers = Mapping[str, float] | str | Sequence[str]
"""A mapping, or texts such as `koff=2`."""

DEFAULT_MODEL = "telegraph"
RATE_KEYWORDS = {"burst_frequency": "kon", "koff": "koff", "ksyn": "ksyn", "burst_size": "burst_size"}
"""The rates that have an option of their own: its keyword, by the rate's name. `rate` gives any other."""
SMALLEST_RATE = 1e-6
LARGEST_RATE = 1_000_000


def require_rate(subject: str, value: float) -> None:
    """Refuse a rate that the solvers are not made for."""
    require_positive(subject, value)
    require_between(subject, value, SMALLEST_RATE, LARGEST_RATE)


def named_numbers(keyword: str, given: NamedNumbers | None, form: str) -> list[tuple[str, float]]:
    """The pairs of a name and a number in the option `keyword`. `form` tells the user how to write one."""
    if isinstance(given, Mapping):
        given = [f"{name}={number}" for name, number in given.items()]
    pairs = []
    for text in [given] if isinstance(given, str) else given or ():
        name, _, number = str(text).partition("=")
        try:
            pairs.append((name, float(number)))
        except ValueError:
            raise UsageError(f"{option(keyword)} is {text!r}; write {form}.") from None
    return pairs


_rate = partial(Option, panel=Panel.RATES, check=require_rate)


@dataclass(frozen=True, kw_only=True)
class RateSettings(Settings):
    """One gene's rates, and the unit of any times."""

    kon: Annotated[float | None, _rate("How fast a closed promoter opens: the burst frequency.", "RATE")] = None
    koff: Annotated[float | None, _rate("How soon it closes: 1 over the burst duration.", "RATE")] = None
    ksyn: Annotated[float | None, _rate("Molecules made while it is open.", "RATE")] = None
    burst_size: Annotated[float | None, _rate("ksyn / koff, in place of `ksyn`.", "B")] = None
    rate: Annotated[
        NamedNumbers | None,
        Option(
            "Any other parameter of the model, such as mean=5 for poisson; repeatable.",
            "NAME=VALUE",
            Panel.RATES,
            parsed_as=list[str],
            python_help="Also a mapping, such as {'mean': 5}.",
        ),
    ] = None
    copies: Copies = None
    time_unit: Annotated[str, Option("The unit of times.", panel=Panel.TIME, choices=TIME_UNITS)] = "lifetimes"
    half_life: Annotated[
        float | None,
        Option(
            "The mRNA's half-life, for times in s, min or h: hours, or such as 30min.",
            "HOURS",
            Panel.TIME,
            check=require_positive,
            parsed_as=str,
            convert=duration_in_hours,
        ),
    ] = None


SizeCv = Annotated[
    float,
    Option("The size factors' standard deviation over their mean.", "CV", Panel.CELLS, check=between(0, 3)),
]
