"""Rates as a reader is shown them: in hours where the mRNA's half-life is known, and otherwise per lifetime."""

import pandas as pd

from burstfit.models.hours import restated
from burstfit.models.quantities import Quantity


def as_shown[Q: Quantity](quantity: Q, rows: pd.DataFrame) -> Q:
    """`restated`, if all of a table's rows that have the estimate have it in hours. One axis cannot mix units."""
    in_hours = restated(quantity)
    if in_hours.name not in rows or quantity.name not in rows:
        return quantity
    known = rows[in_hours.name].count()
    return in_hours if 0 < known == rows[quantity.name].count() else quantity
