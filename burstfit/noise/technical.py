"""Technical noise: variance that the protocol or the pipeline adds to the counts, as spike-ins and blanks show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import MAX_FITTED_COUNT, Cells, Unit
from burstfit.noise.alleles import measurement_with_blanks

CAUTION = "technical"


class SpikeInNoise(NamedTuple):
    """What overcounting adds to the spike-ins' Fano factors, in each set of cells that `by` parts."""

    typical: Floats
    """Per set: for the typical spike-in. Every gene is taken to be overcounted as much."""
    limits: Floats
    """Per set: what few spike-ins exceed. A gene with less excess variance may just be noisier than most."""
    cell_groups: Ints
    """Per cell: its set."""


@dataclass(frozen=True, kw_only=True)
class Technical:
    """What a table shows of its technical noise."""

    spike_ins: SpikeInNoise | None
    is_apportioned: bool
    """Whether its counts were shared out between two alleles, and a blank is a cell where that could not be done."""
    description: Mapping[str, Any]
    """For `Noise.describe`."""

    def applied(self, unit: Unit) -> Unit:
        """The unit with its technical noise in its cells' measurement, and any caution. It must have its exposures."""
        cells = unit.cells
        if cells.is_spike_in or not 0 < cells.counts.max(initial=0) <= MAX_FITTED_COUNT:
            return unit
        overcounting = limit = 0.0
        if self.spike_ins is not None:
            # The cells are of one set, unless `diff` has shuffled them.
            sets = self.spike_ins.cell_groups[unit.cell_index]
            shares = np.bincount(sets, minlength=len(self.spike_ins.typical)) / len(cells)
            overcounting = float(shares @ self.spike_ins.typical)
            limit = float(shares @ self.spike_ins.limits)

        measurement = cells.measurement._replace(technical_fano=overcounting)
        if self.is_apportioned and unit.missing > 0:
            measurement = measurement_with_blanks(cells, unit.missing, overcounting)
        unit = unit._replace(cells=cells.changed(measurement=measurement))
        from_blanks = measurement.technical_fano - overcounting
        if limit and _excess_fano(cells) - from_blanks < limit:
            return unit._replace(noise=unit.noise._replace(cautions=(*unit.noise.cautions, CAUTION)))
        return unit

    def applied_together(self, units: Sequence[Unit]) -> list[Unit]:
        """One gene in groups that are to be compared. Its blanks give one measurement for them all.

        How often a molecule can be assigned to an allele belongs to the gene. Were it estimated in each group, and then
        taken as known, chance differences in the number of blanks would pass for changes.
        """
        counted = [unit for unit in units if len(unit.cells)]
        if not (self.is_apportioned and len(counted) > 1):
            return [self.applied(unit) for unit in units]
        all_cells = [len(unit.cells) / (1 - unit.missing) for unit in counted]
        pooled = counted[0]._replace(
            cells=Cells.joined([unit.cells for unit in counted]),
            cell_index=np.concatenate([unit.cell_index for unit in counted]),
            missing=float(np.average([unit.missing for unit in counted], weights=all_cells)),
        )
        measurement = self.applied(pooled).cells.measurement
        return [unit._replace(cells=unit.cells.changed(measurement=measurement)) for unit in units]


def _excess_fano(cells: Cells) -> float:
    """The Fano factor of the counts about what their exposures lead one to expect, less the 1 of Poisson noise."""
    exposures = cells.usual_exposures
    expected = exposures * (cells.counts.sum() / exposures.sum())
    return float(((cells.counts - expected) ** 2).sum() / expected.sum()) - 1
