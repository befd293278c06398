"""What makes counts vary besides bursting and cell size, and would otherwise pass for bursting.

`learn.learn_noise` looks at the whole table once, in the main process. The `Noise` that it returns goes to the workers,
where `Noise.applied` gives each gene's cells their exposures and their measurement. The likelihood does the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from burstfit.data.cells import Measurement, Unit
from burstfit.noise.extrinsic import Extrinsic
from burstfit.noise.technical import Technical


@dataclass(frozen=True, kw_only=True)
class Noise:
    """What was learned of a table's noise. By default there is none, which is the textbook model."""

    outlier_share: float = 0.0
    """The most that the share of outlying cells is expected to be."""
    extrinsic: Extrinsic | None = None
    """None where no factor was sought and no covariate named."""
    technical: Technical | None = None
    """None where neither spike-ins nor blanks show any, or none was sought."""

    def for_genes(self, genes: Sequence[str]) -> Self:
        """As much of it as a worker needs for these genes."""
        return replace(self, extrinsic=self.extrinsic and self.extrinsic.for_genes(genes))

    def applied(self, unit: Unit) -> Unit:
        """One gene in one group, with all that the likelihood and its row need to know of the noise."""
        if self.extrinsic is not None:
            unit = self.extrinsic.applied(unit)
        measurement = Measurement(outlier_share=self.outlier_share)
        if unit.cells.measurement != measurement:
            unit = unit._replace(cells=unit.cells.changed(measurement=measurement))
        return unit if self.technical is None else self.technical.applied(unit)

    def applied_together(self, units: Sequence[Unit]) -> list[Unit]:
        """As `applied`, for one gene in groups that are analysed together."""
        without_technical = replace(self, technical=None)
        units = [without_technical.applied(unit) for unit in units]
        return units if self.technical is None else self.technical.applied_together(units)

    def describe(self) -> dict[str, Any]:
        """The settings as they were resolved, for `run.json` and the run's fingerprint."""
        extrinsic = {"extrinsic": None} if self.extrinsic is None else self.extrinsic.description
        technical = {"technical": []} if self.technical is None else self.technical.description
        return {"outliers": self.outlier_share, **extrinsic, **technical}
