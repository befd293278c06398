"""Rates as a reader is shown them: in hours where the mRNA's half-life is known, and otherwise per lifetime."""

import math
from dataclasses import replace

import pandas as pd

from burstfit.arrays import Floats
from burstfit.models.quantities import BURST_DURATION, Quantity


def restated[Q: Quantity](quantity: Q) -> Q:
    """The quantity with the name, label and unit of its column in hours. One that has no such column is unchanged."""
    column = quantity.in_hours
    if column is None:
        return quantity
    if column.as_duration:
        return replace(quantity, name=column.name, label=BURST_DURATION.label, unit="hours", meaning="")
    return replace(quantity, name=column.name, unit="hours" if column.of_duration else "per hour")


def as_shown[Q: Quantity](quantity: Q, rows: pd.DataFrame) -> Q:
    """`restated`, if all of a table's rows that have the estimate have it in hours. One axis cannot mix units."""
    in_hours = restated(quantity)
    if in_hours.name not in rows or quantity.name not in rows:
        return quantity
    known = rows[in_hours.name].count()
    return in_hours if 0 < known == rows[quantity.name].count() else quantity


def converted[V: (float, Floats)](values: V, quantity: Quantity, half_life: float) -> V:
    """Values of a quantity in the unit that `restated` gives it. One lifetime is the half-life in hours over ln 2."""
    column = quantity.in_hours
    lifetime = half_life / math.log(2)
    if column is None:
        return values
    if column.as_duration:
        return lifetime / values
    return values * lifetime if column.of_duration else values / lifetime
