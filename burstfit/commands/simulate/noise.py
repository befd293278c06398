"""What a simulation can add besides bursting and cell size: extrinsic factors, overcounting and outlying cells.

Each has a random stream of its own, so one that is off changes no count.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.simulate.experiment import LARGEST_COUNT, Experiment
from burstfit.commands.simulate.settings import DEFAULT_EXTRINSIC_SD, DEFAULT_OUTLIER_FOLD, SimulateSettings
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.inference import named_rng
from burstfit.messages import option
from burstfit.models.base import RateValues

_SPIKE_IN_MEANS = (0.5, 50.0)
"""The least and the greatest. Those between are evenly spaced on a log scale."""


@dataclass(frozen=True)
class NoisyExperiment:
    """An experiment with the noise that the settings ask for. A gene's mean count stays that of its rates."""

    experiment: Experiment
    settings: SimulateSettings

    def observe(self, gene: str, rates: RateValues) -> Cells:
        """What is measured of the gene with this name and these rates."""
        experiment = replace(self.experiment, sizes=self._exposures(gene) / self._counts_per_molecule)
        if self.settings.extrinsic:  # which may raise counts beyond those that the sizes were checked for
            experiment.check([rates])
        cells = experiment.observe(rates, self._rng("counts", gene))
        counts = self._with_outliers(gene, self._overcounted(gene, cells.counts))
        return replace(cells, counts=counts, sizes=self.experiment.sizes)

    def spike_ins(self) -> dict[str, Cells]:
        """By name. Every cell gets the same amounts, whatever its size, and they are overcounted as genes are."""
        sizes = self.experiment.sizes
        found = {}
        for number, mean in enumerate(np.geomspace(*_SPIKE_IN_MEANS, self.settings.spike_ins), 1):
            name = f"ERCC-{number:05}"
            molecules = self._rng("counts", name).poisson(mean / self._counts_per_molecule, len(sizes))
            sites = np.zeros(len(sizes), np.int64)
            found[name] = Cells(counts=self._overcounted(name, molecules), sizes=sizes, sites=sites)
        return found

    @property
    def _counts_per_molecule(self) -> float:
        return 1 + self.settings.overcounting / 2

    @cached_property
    def _scores(self) -> Floats:
        """The cells' scores on the extrinsic factors, (factors, cells): independent standard normals."""
        return self._rng("scores", "cells").standard_normal((self.settings.extrinsic, len(self.experiment.sizes)))

    def _exposures(self, gene: str) -> Floats:
        """Each cell's size factor times exp(scores · loadings), scaled to the sizes' own sum at each time."""
        sizes = self.experiment.sizes
        factors = self.settings.extrinsic
        if not factors:
            return sizes
        sd = self.settings.extrinsic_sd or DEFAULT_EXTRINSIC_SD
        loadings = self._rng("loadings", gene).normal(0.0, sd / factors**0.5, factors)
        exposures = sizes * np.exp(np.einsum("f,fc->c", loadings, self._scores))
        _, times = np.unique(self.experiment.times, return_inverse=True)
        return exposures * (np.bincount(times, sizes) / np.bincount(times, exposures))[times]

    def _overcounted(self, gene: str, molecules: Ints) -> Ints:
        """Each molecule counted a geometric number of times, at least once."""
        if not self.settings.overcounting:
            return molecules
        rng = self._rng("overcounting", gene)
        repeats = rng.negative_binomial(np.maximum(molecules, 1), 1 / self._counts_per_molecule)
        return np.where(molecules > 0, molecules + repeats, 0)

    def _with_outliers(self, gene: str, counts: Ints) -> Ints:
        """The counts, with some cells' replaced by a multiple of the largest."""
        if not self.settings.outliers:
            return counts
        stray = round((self.settings.outlier_fold or DEFAULT_OUTLIER_FOLD) * max(int(counts.max()), 1))
        if stray > LARGEST_COUNT:
            raise UsageError(
                f"Outliers would reach {stray:.2g}; the limit is {LARGEST_COUNT:,}. Lower {option('outlier_fold')}."
            )
        return np.where(self._rng("outliers", gene).random(len(counts)) < self.settings.outliers, stray, counts)

    def _rng(self, stream: str, owner: str) -> np.random.Generator:
        return named_rng(self.settings.seed, f"{stream} of {owner}")
