"""Rates and times that the user gives to `pmf`, `simulate` and `design`, checked against the model.

Rates travel as `RateValues`, by parameter name. Where a model has a burst size and koff, ksyn may be given in place of
the burst size, and is always kept beside it.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.models.base import Model, RateValues
from burstfit.models.course_parameters import DELAY
from burstfit.models.nascent import CAPTURE_RATIO, NascentModel
from burstfit.models.quantities import BURST_SIZE, KOFF, KSYN, Transform, parameter_name
from burstfit.settings import probability
from burstfit.settings.rates import RATE_KEYWORDS, Numbers, RateSettings, named_numbers, require_rate

LONGEST_TIME = 1_000_000
"""In lifetimes."""


def rate_option(name: str, value: str = "VALUE") -> str:
    """The option that gives a rate, as the caller would write it."""
    return option(RATE_KEYWORDS[name]) if name in RATE_KEYWORDS else option("rate", f"{name}={value}")


def given_rates(settings: RateSettings) -> dict[str, float]:
    """The rates in the settings, by name, whichever option gave them. One that is given twice is refused."""
    given = {name: getattr(settings, keyword) for name, keyword in RATE_KEYWORDS.items()}
    given = {name: value for name, value in given.items() if value is not None}
    for written, value in named_numbers("rate", settings.rate, "NAME=VALUE, such as mean=5"):
        name = parameter_name(written)
        if name in given:
            raise UsageError(f"The rate {name} is given twice; keep one.")
        given[name] = value
    if KSYN.name in given and BURST_SIZE.name in given:
        raise UsageError(
            f"{option('ksyn')} is {option('burst_size')} times {option('koff')}; "
            f"give only one of {option('ksyn')} and {option('burst_size')}."
        )
    return given


def check_rates(model: Model, given: RateValues) -> None:
    """Refuse a rate that the model lacks, or whose value is out of its range."""
    known = {own.name: own for own in (*model.parameters, *([KSYN] if _has_ksyn(model) else []))}
    for name, value in given.items():
        if name not in known:
            raise UsageError(
                f"The model {model.name} has no rate {name!r}; it takes {_all_options(model)}. "
                f"Leave that out, or choose another {option('model')}."
            )
        if name == DELAY.name and value == 0:
            continue  # A stimulus may act at once.
        check = probability(0.5) if known[name].transform is Transform.LOG_ODDS else require_rate
        check(f"{option('rate')} {name}", value)


def complete_rates(model: Model, given: RateValues, others: RateValues | None = None, remedy: str = "") -> RateValues:
    """A value for each of the model's parameters.

    Args:
        model: The model whose parameters are wanted.
        given: The user's rates, which have passed `check_rates`.
        others: Values for the parameters that the user left out, such as those of a fit. Where only koff is given,
            the burst size is kept and ksyn changes.
        remedy: The end of the message about a missing rate, if there is another way to give it.
    """
    rates = {name: value for name, value in (others or {}).items() if name in model.parameter_names} | dict(given)
    if isinstance(model, NascentModel):
        rates.setdefault(CAPTURE_RATIO.name, 1.0)
    for name in model.parameter_names:
        may_be_ksyn = name == BURST_SIZE.name and _has_ksyn(model)
        if name not in rates and not (may_be_ksyn and KSYN.name in rates):
            missing = rate_option(KSYN.name if may_be_ksyn else name)
            raise UsageError(f"{missing} is missing; give {_all_options(model)}{remedy}.")
    if _has_ksyn(model) and KSYN.name not in rates:
        rates[KSYN.name] = rates[BURST_SIZE.name] * rates[KOFF.name]
    return _with_burst_size(model, rates)


def drawn_rates(model: Model, rng: np.random.Generator) -> RateValues:
    """One draw from the model's prior, with all that the model estimates."""
    (rates,) = rates_at(model, model.prior.sample(1, rng))
    return rates


def rates_at(model: Model, x: Floats) -> list[RateValues]:
    """All that the model estimates, at each draw of `x` (parameters, draws)."""
    by_draw = model.log_estimates(x).T.tolist()
    return [
        _with_burst_size(model, dict(zip(model.estimate_names, map(math.exp, logs), strict=True))) for logs in by_draw
    ]


def scaled_rates(model: Model, rates: RateValues, factor: float) -> RateValues:
    """The rates of a gene that makes `factor` times as many molecules, and switches as before."""
    in_molecules = {own.name for own in model.estimates if own.in_molecules}
    return _with_burst_size(
        model, {name: value * (factor if name in in_molecules else 1) for name, value in rates.items()}
    )


def under_keywords(rates: RateValues) -> dict[str, float]:
    """The rates as `--kon`, `--koff` and `--ksyn` or `--burst-size` name them, and then any others."""
    shown = {keyword: rates[name] for name, keyword in RATE_KEYWORDS.items() if name in rates}
    if KSYN.name in rates:
        shown.pop(BURST_SIZE.name, None)
    return shown | other_rates(rates)


def other_rates(rates: RateValues) -> dict[str, float]:
    """The rates that have no option of their own."""
    return {name: value for name, value in rates.items() if name not in RATE_KEYWORDS}


def _has_ksyn(model: Model) -> bool:
    return {BURST_SIZE.name, KOFF.name} <= set(model.parameter_names)


def _with_burst_size(model: Model, rates: Mapping[str, float]) -> RateValues:
    """Where ksyn may stand for the model's burst size, that follows from it."""
    if not (_has_ksyn(model) and KSYN.name in rates):
        return rates
    return {**rates, BURST_SIZE.name: rates[KSYN.name] / rates[KOFF.name]}


def _all_options(model: Model) -> str:
    """The options that together give all of the model's rates."""
    options = {name: rate_option(name) for name in model.parameter_names}
    if _has_ksyn(model):
        del options[BURST_SIZE.name]
        options[KSYN.name] = f"{option('ksyn')} or {option('burst_size')}"
    *first, last = options.values()
    return f"{', '.join(first)} and {last}" if first else last


def numbers(keyword: str, given: Numbers) -> Floats:
    """The distinct numbers that the option `keyword` lists, in ascending order. Fractions such as `1/8` are taken."""
    parts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = []
    for text in (text for part in parts for text in str(part).split(",")):
        numerator, slash, denominator = text.partition("/")
        try:
            values.append(float(numerator) / float(denominator if slash else 1))
        except (ValueError, ZeroDivisionError):
            raise UsageError(f"{option(keyword)} has {text!r}; give numbers, separated by commas.") from None
    if not values:
        raise UsageError(f"{option(keyword)} is empty; give at least one number.")
    return np.unique(values)


def in_lifetimes(keyword: str, times: Floats, time_unit: str, half_life: float | None) -> Floats:
    """The times that the option `keyword` gave, in mRNA lifetimes. `half_life` is in hours."""
    per_unit = lifetimes_per_unit(time_unit, half_life)
    for time in times:
        if not 0 <= time * per_unit <= LONGEST_TIME:
            raise UsageError(
                f"{option(keyword)} has {time:g}; give the time since the start, 0 to {LONGEST_TIME:,} lifetimes."
            )
    return times * per_unit


def lifetimes_per_unit(time_unit: str, half_life: float | None) -> float:
    """How many mRNA lifetimes one unit of time is. A lifetime is `half_life`, in hours, over ln 2."""
    if time_unit not in HOURS_PER_UNIT:
        if half_life is not None:
            raise UsageError(
                f"{option('half_life')} is for times in minutes or hours; add {option('time_unit', 'min')} or h."
            )
        return 1.0
    if half_life is None:
        raise UsageError(
            f"{option('time_unit', time_unit)} needs {option('half_life')}, to turn times into mRNA lifetimes."
        )
    return HOURS_PER_UNIT[time_unit] * math.log(2) / half_life


def checked_start(keyword: str, timed: bool, start: str | None) -> str:
    """The promoter's state at time 0, where the option `keyword` has given times or has not.

    The steady state is reached from any start, so `stationary` stands for it.
    """
    if timed and start is None:
        raise UsageError(
            f"{option(keyword)} needs {option('start')}, the promoter at time 0: off for induction, stationary for "
            "labelling, or on; or basal, for cells that have mRNA before a stimulus."
        )
    if start is not None and not timed:
        raise UsageError(f"{option('start')} needs {option(keyword)}; leave both out for the steady state.")
    return start or "stationary"
