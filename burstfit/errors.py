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


def require_choice(subject: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is none of the choices. `subject` begins the message, and is usually `option(keyword)`."""
    if value not in choices:
        raise UsageError(f"{subject} is {value!r}; choose from {', '.join(choices)}.")


def require_positive(subject: str, value: float) -> None:
    """Refuse a number that is not finite and above zero."""
    if not (math.isfinite(value) and value > 0):
        raise UsageError(f"{subject} is {value:g}; give a positive number.")


def require_between(subject: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside these limits, which are themselves allowed."""
    if not low <= value <= high:
        raise UsageError(f"{subject} is {value:,}; give a number from {low:,} to {high:,}.")
