"""The units of clock time, in which times and half-lives may be given."""

HOURS_PER_UNIT = {"s": 1 / 3600, "min": 1 / 60, "h": 1.0, "d": 24.0}
