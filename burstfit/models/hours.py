"""From mRNA lifetimes to hours: what a quantity is then called, and what its values become."""

import math
from dataclasses import replace

from burstfit.arrays import Floats
from burstfit.models.quantities import Quantity


def restated[Q: Quantity](quantity: Q) -> Q:
    """The quantity with the name, label and unit of its column in hours. One that has no such column is unchanged."""
    column = quantity.in_hours
    if column is None:
        return quantity
    if column.wait:
        return replace(quantity, name=column.name, label=column.wait, unit="hours", meaning="")
    return replace(quantity, name=column.name, unit="hours" if column.of_duration else "per hour")


def converted[V: (float, Floats)](values: V, quantity: Quantity, half_life: float | V) -> V:
    """Values of a quantity in the unit that `restated` gives it. One lifetime is the half-life in hours over ln 2."""
    column = quantity.in_hours
    lifetime = half_life / math.log(2)
    if column is None:
        return values
    if column.wait:
        return lifetime / values
    return values * lifetime if column.of_duration else values / lifetime
