"""The telegraph model for cells that were fixed at known times after a start with no mRNA."""

from dataclasses import dataclass, field
from typing import Any, Self

from burstfit.arrays import Floats
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph import transient
from burstfit.models.base import Model
from burstfit.models.telegraph import Telegraph


@dataclass(frozen=True)
class TimeCourse(Telegraph):
    """The estimate `mean` stays that of the steady state, which the course tends to."""

    start: str = "off"
    distinct_times: int = field(default=1, compare=False)
    """Only for `relative_cost`."""

    @classmethod
    def like(cls, model: Model, start: str, distinct_times: int = 1) -> Self:
        return cls(model.prior, model.copies, model.backend, start, distinct_times)

    @property
    def max_count(self) -> int:
        # The cost grows as the largest count to the power 1.5.
        return min(super().max_count, 10_000)

    @property
    def relative_cost(self) -> float:
        return super().relative_cost * 3 * self.distinct_times

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"start": self.start}

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return transient.log_pmf(x, grid, self.copies, self.start)
