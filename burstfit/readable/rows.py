"""One row of a result's table, read with its types."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from burstfit.commands.statuses import OK, POOR_FIT_P
from burstfit.models.hours import restated
from burstfit.models.quantities import Parameter, Quantity
from burstfit.readable.cautions import CAUTIONS, Caution
from burstfit.readable.labels import Estimate
from burstfit.runs.table import ESTIMATE_ENDINGS


@dataclass(frozen=True)
class SummaryRow:
    """What a table says of one gene in one group; in `compare`, under one model."""

    values: Mapping[Hashable, Any]
    """By column."""

    def text(self, column: str) -> str:
        """Empty where the value, or the whole column, is missing."""
        return self.values.get(column, "")

    def names(self, column: str) -> list[str]:
        """The names in a column that lists some, such as `identified`."""
        return [name for name in self.text(column).split(",") if name]

    def has(self, column: str) -> bool:
        """Whether there is a number in this column."""
        return not pd.isna(self.values.get(column))

    def number(self, column: str) -> float:
        """NaN where the value is missing."""
        value = self.values[column]
        return float("nan") if pd.isna(value) else float(value)

    def whole(self, column: str) -> int:
        """A number of things, such as `cells`. It must not be missing."""
        return int(self.values[column])

    def estimate(self, name: str) -> Estimate:
        """From the columns `name`, `name_lower` and `name_upper`."""
        return Estimate(*(self.number(name + ending) for ending in ESTIMATE_ENDINGS))

    @property
    def status(self) -> str:
        return self.text("status")

    @property
    def is_ok(self) -> bool:
        return self.status == OK

    @property
    def fits_poorly(self) -> bool:
        return self.has("fit_p") and self.number("fit_p") < POOR_FIT_P

    @property
    def cautions(self) -> list[Caution]:
        """Why no rate is identified although intervals are narrow. Runs of format version 1 have none."""
        return [CAUTIONS[name] for name in self.names("caution")]

    @property
    def title(self) -> str:
        """`Myc`, or `Myc in treated` where the cells are grouped."""
        return f"{self.text('gene')} in {self.text('group')}" if self.text("group") else self.text("gene")

    def shown[Q: Quantity](self, quantity: Q) -> Q:
        """The quantity in hours if the row has it so, and otherwise as it is."""
        in_hours = restated(quantity)
        return in_hours if self.has(in_hours.name) else quantity

    def leaves_open(self, parameter: Parameter) -> bool:
        """Whether it is a kinetic parameter that these data do not determine."""
        return parameter.is_kinetic and parameter.name not in self.names("identified")


def rows_of(table: pd.DataFrame) -> list[SummaryRow]:
    """The rows of `Result.table`, or of a part of it."""
    return [SummaryRow(values) for values in table.to_dict("records")]
