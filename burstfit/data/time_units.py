"""The units of clock time, in which times and half-lives may be given."""

import re

HOURS_PER_UNIT = {"s": 1 / 3600, "min": 1 / 60, "h": 1.0, "d": 24.0}
UNIT_SPELLINGS = {"s": "s|secs?|seconds?", "min": "m|mins?|minutes?", "h": "h|hrs?|hours?", "d": "d|days?"}
"""For each key of `HOURS_PER_UNIT`, a pattern of its spellings."""

_DURATION = re.compile(r"\s*(?P<number>[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*(?P<unit>[a-z]*)\s*")


def duration_in_hours(value: object) -> object:
    """The hours in a text such as `30min`, where a bare number is hours. Any other value is returned as it is.

    >>> [duration_in_hours(value) for value in ("30min", "2", "1.5 days", "half_lives.csv")]
    [0.5, 2.0, 36.0, 'half_lives.csv']
    """
    duration = _DURATION.fullmatch(value.lower()) if isinstance(value, str) else None
    if duration is None:
        return value
    for unit, spellings in UNIT_SPELLINGS.items():
        if re.fullmatch(spellings, duration["unit"] or "h"):
            return float(duration["number"]) * HOURS_PER_UNIT[unit]
    return value
