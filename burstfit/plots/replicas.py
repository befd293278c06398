"""Experiments like the one that was done, drawn from the posterior: the same cells, with new counts."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.inference.diagnostics.predictive import expected_histograms
from burstfit.models.base import Model

MOST_BINS = 36
MOST_BINS_IF_SMALL = 24
"""For a panel that shares its row with three others."""
_BINS_FOR_FEW_CELLS = 15
_ECDF_STEPS = 150
_REPLICAS = 1000
_SIZE_CLASSES = 10
_MOST_PROBABILITIES = 500_000
_FEWEST_DRAWS = 32
_MOST_DRAWS = 256
"""Distributions are solved for this many posterior draws, or for fewer where the counts are large."""


class Bins(NamedTuple):
    """A histogram's bins, of equal width, over the counts 0 to `top`."""

    edges: Ints
    """The first count of each bin, and at the end `top` + 1."""
    steps: Ints
    """Finer edges for an ECDF, which include the others."""

    @classmethod
    def of(cls, counts: Ints, most: int = MOST_BINS) -> Self:
        """For these counts. Outliers are left beyond the last bin, rather than squeeze the rest into the first."""
        if not len(counts):
            return cls.up_to(0, 0, most)
        far_above_the_rest = 2 * int(np.quantile(counts, 0.99, method="lower")) + 10
        return cls.up_to(min(int(counts.max()), far_above_the_rest), len(counts), most)

    @classmethod
    def up_to(cls, count: float, cells: int, most: int = MOST_BINS) -> Self:
        """Bins that reach a little beyond this count. The more cells there are, the more bins, up to `most`."""
        top = max(math.ceil(1.05 * count), 4)
        bins = min(most, max(_BINS_FOR_FEW_CELLS, 2.5 * math.sqrt(cells)))
        width = math.ceil((top + 1) / bins)
        edges = np.arange(0, top + width + 1, width)
        return cls(edges, np.union1d(edges, np.linspace(0, edges[-1], _ECDF_STEPS).astype(np.int64)))

    @property
    def top(self) -> int:
        return int(self.edges[-1]) - 1

    @property
    def width(self) -> int:
        return int(self.edges[1])

    def below(self, counts: Ints) -> Ints:
        """How many of the counts are under each step, (steps,)."""
        return np.searchsorted(np.sort(counts), self.steps)

    def histogram(self, below: Ints) -> Ints:
        """The cells in each bin, (..., bins), from those under each step, (..., steps)."""
        return np.diff(below[..., np.isin(self.steps, self.edges)])


@dataclass(frozen=True)
class Prediction:
    """The posterior predictive distribution of one gene's counts."""

    model: Model
    x: Floats
    """Equally weighted posterior draws, (parameters, draws)."""
    ci: float
    """The probability that a band holds."""

    def replicas(self, cells: Cells, bins: Bins, sites: int = NO_SITE_CALL) -> Ints:
        """In each repeat of the experiment, how many cells are under each step, (replicas, steps).

        With `sites`, only the cells that come out with that many active sites are counted.

        Cells are drawn by class of exposure and copies. Drawn all together, those would vary between replicas too, and
        widen the bands.
        """
        rng = np.random.default_rng(0)
        limits = np.quantile(cells.exposures, np.linspace(0, 1, _SIZE_CLASSES + 1)[1:-1])
        size_classes = np.searchsorted(limits, cells.exposures) + _SIZE_CLASSES * cells.copies_or(1)
        between_steps = np.zeros((_REPLICAS, len(bins.steps)), np.int64)
        for size_class in np.unique(size_classes):
            members = cells.subset(size_classes == size_class)
            shares = np.add.reduceat(self._shares(members, bins.top, sites), bins.steps[:-1]).T
            shares /= np.maximum(shares.sum(axis=1, keepdims=True) * (1 + 1e-12), 1)  # rounding must not pass 1
            # One more outcome stands for all other cells. NumPy gives the last one whatever probability is left.
            shares = np.pad(shares, ((0, 0), (0, 1)))
            draw_of_replica = np.arange(_REPLICAS) % len(shares)
            between_steps[:, 1:] += rng.multinomial(len(members), shares[draw_of_replica])[:, :-1]
        return between_steps.cumsum(axis=1)

    def band(self, replicas: Floats | Ints) -> Floats:
        """The lower end, the mean and the upper end of some statistic, (3, n), from its replicas, (replicas, n)."""
        lower, upper = np.quantile(replicas, self._tails, axis=0)
        return np.array([lower, replicas.mean(axis=0), upper])

    def counts_by_size(self, cells: Cells, sizes: Floats, top: int) -> Floats:
        """The lower end, median and upper end of one cell's count, (3, sizes). Past `top`, they are `top` + 1."""
        lower, upper = self._tails
        ends = []
        for size in sizes:
            resized = replace(cells, sizes=np.full(len(cells), size), extrinsic=None)
            cumulative = self._shares(resized, top).mean(axis=1).cumsum()
            ends.append(np.searchsorted(cumulative, [lower, 0.5, upper]))
        return np.array(ends, float).T

    @property
    def _tails(self) -> tuple[float, float]:
        return (1 - self.ci) / 2, (1 + self.ci) / 2

    def _shares(self, cells: Cells, top: int, sites: int = NO_SITE_CALL) -> Floats:
        """The expected share of the cells with each count up to `top`, under some of the draws, (counts, draws)."""
        available = self.x.shape[1]
        affordable = int(np.clip(_MOST_PROBABILITIES // (top + 1), _FEWEST_DRAWS, _MOST_DRAWS))
        evenly_spaced = np.linspace(0, available - 1, min(affordable, available)).astype(int)
        return expected_histograms(self.model, cells, self.x.take(evenly_spaced, axis=1), top, sites) / len(cells)
