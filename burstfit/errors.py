"""Expected errors. Each message names the file, the place, the value and the remedy, and is shown as it stands."""

import math
from collections.abc import Collection


class BurstfitError(ValueError):
    """Something that the user can put right."""

    exit_status = 1


class InputError(BurstfitError):
    """A file, or a name looked up in one, cannot be used."""


class UsageError(BurstfitError):
    """An option's value, or a combination of options, does not exist."""

    exit_status = 2


def require_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} is {value!r}; choose from {', '.join(choices)}.")


def require_positive(option: str, value: float) -> None:
    if not (math.isfinite(value) and value > 0):
        raise UsageError(f"{option} is {value:g}; give a positive number.")


def require_between(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise UsageError(f"{option} is {value:,}; give a number from {low:,} to {high:,}.")
