"""Rates and times that the user gives to `pmf`, `simulate` and `design`, checked."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.errors import UsageError, require_choice, require_positive
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.messages import option
from burstfit.settings.rates import Numbers, RateSettings

LONGEST_TIME = 1_000_000
"""In lifetimes."""
_HOURS = {"min": 1 / 60, "h": 1.0}


class GivenRates(NamedTuple):
    kon: float | None
    koff: float | None
    ksyn: float | None
    burst_size: float | None

    @classmethod
    def of(cls, settings: RateSettings) -> Self:
        return cls(settings.kon, settings.koff, settings.ksyn, settings.burst_size)

    def checked(self) -> Self:
        if self.ksyn is not None and self.burst_size is not None:
            raise UsageError("--ksyn is --burst-size times --koff; give only one of --ksyn and --burst-size.")
        return self

    def complete(self, otherwise: str = "") -> Rates:
        """All three rates. `otherwise` names another remedy where one is missing."""
        kon, koff, ksyn, burst_size = self.checked()
        if koff is not None and burst_size is not None:
            ksyn = burst_size * koff
        if kon is None or koff is None or ksyn is None:
            missing = "--kon" if kon is None else "--koff" if koff is None else "--ksyn"
            raise UsageError(f"{missing} is missing; give --kon, --koff and --ksyn or --burst-size{otherwise}.")
        return Rates(float(kon), float(koff), float(ksyn))

    def filled_from(self, other: Rates) -> Rates:
        """The given rates, with the kon, koff and burst size of `other` for the rest."""
        koff = self.koff or other.koff
        ksyn = self.ksyn or koff * (self.burst_size or other.ksyn / other.koff)
        return Rates(float(self.kon or other.kon), float(koff), float(ksyn))


def numbers(option: str, given: Numbers) -> Floats:
    """The distinct numbers, in ascending order. Fractions such as `1/8` are taken too."""
    parts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = []
    for text in (text for part in parts for text in str(part).split(",")):
        top, slash, bottom = text.partition("/")
        try:
            values.append(float(top) / float(bottom if slash else 1))
        except (ValueError, ZeroDivisionError):
            raise UsageError(f"{option} has {text!r}; give numbers, separated by commas.") from None
    if not values:
        raise UsageError(f"{option} is empty; give at least one number.")
    return np.unique(values)


def in_lifetimes(option: str, times: Floats, time_unit: str, half_life: float | None) -> Floats:
    """`half_life` is in hours."""
    require_choice("--time-unit", time_unit, ("lifetimes", *_HOURS))
    per_unit = 1.0
    if time_unit in _HOURS:
        if half_life is None:
            raise UsageError(f"--time-unit {time_unit} needs --half-life, to turn times into mRNA lifetimes.")
        require_positive("--half-life", half_life)
        per_unit = _HOURS[time_unit] * math.log(2) / half_life
    elif half_life is not None:
        raise UsageError("--half-life is for times in minutes or hours; add --time-unit min or h.")
    for time in times:
        if not 0 <= time * per_unit <= LONGEST_TIME:
            raise UsageError(f"{option} has {time:g}; give the time since the start, 0 to {LONGEST_TIME:,} lifetimes.")
    return times * per_unit


def checked_start(keyword: str, timed: bool, start: str | None) -> str:
    """The promoter's state at time 0, where the option `keyword` has given times or has not.

    The steady state is reached from any start, so `stationary` stands for it.
    """
    if timed and start is None:
        raise UsageError(
            f"{option(keyword)} needs {option('start')}, the promoter at time 0: off for induction, stationary for "
            "labelling, or on."
        )
    if start is not None and not timed:
        raise UsageError(f"{option('start')} needs {option(keyword)}; leave both out for the steady state.")
    return start or "stationary"
