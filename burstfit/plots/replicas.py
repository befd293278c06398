"""Experiments like the one that was done, drawn from the posterior: the same cells, with new counts."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.inference.diagnostics.predictive import expected_histograms
from burstfit.models.base import Model

MOST_BINS, MOST_BINS_IF_SMALL = 36, 24
_REPLICAS, _SIZE_CLASSES, _MOST_STEPS = 1000, 10, 150
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_PROBABILITIES = 256, 32, 500_000


class Bins(NamedTuple):
    """Counts 0 to `top`. An edge is the first count of a bin, and the last one is `top` + 1."""

    edges: Ints
    steps: Ints
    """Finer edges for an ECDF, which include the others."""

    @classmethod
    def of(cls, counts: Ints, most: int = MOST_BINS) -> Self:
        """A few stray cells are left beyond the last bin, rather than squeeze the rest into the first."""
        ordered = np.sort(counts) if len(counts) else np.zeros(1)
        return cls.up_to(min(ordered[-1], 2 * ordered[int(0.99 * (len(ordered) - 1))] + 10), len(counts), most)

    @classmethod
    def up_to(cls, count: float, cells: int, most: int = MOST_BINS) -> Self:
        top = max(math.ceil(1.05 * count), 4)
        width = math.ceil((top + 1) / min(most, max(15, 2.5 * math.sqrt(cells))))
        edges = np.arange(0, top + width + 1, width)
        return cls(edges, np.union1d(edges, np.linspace(0, edges[-1], _MOST_STEPS).astype(np.int64)))

    @property
    def top(self) -> int:
        return int(self.edges[-1]) - 1

    def below(self, counts: Ints) -> Ints:
        """How many of the counts are under each step."""
        return np.searchsorted(np.sort(counts), self.steps)

    def histogram(self, below: Ints) -> Ints:
        """From numbers under each step, along the last axis."""
        return np.diff(below[..., np.isin(self.steps, self.edges)])


@dataclass(frozen=True)
class Prediction:
    model: Model
    x: Floats
    """Equally weighted draws, (parameters, draws)."""
    ci: float

    def replicas(self, cells: Cells, bins: Bins, sites: int = NO_SITE_CALL) -> Ints:
        """How many cells are under each step (and have these sites), (replicas, steps).

        Cells are drawn by class of size. Drawn all together, their sizes would vary between replicas too, and widen
        the bands.
        """
        rng, found = np.random.default_rng(0), np.zeros((_REPLICAS, len(bins.steps)), np.int64)
        limits = np.quantile(cells.sizes, np.linspace(0, 1, _SIZE_CLASSES + 1)[1:-1])
        classes = np.searchsorted(limits, cells.sizes)
        for members in (classes == value for value in np.unique(classes)):
            shares = np.add.reduceat(self._shares(cells.subset(members), bins.top, sites), bins.steps[:-1]).T
            # The last outcome is that of all other cells, and gets what probability is left.
            shares = np.pad(shares / np.maximum(shares.sum(axis=1, keepdims=True) * (1 + 1e-12), 1), ((0, 0), (0, 1)))
            found[:, 1:] += rng.multinomial(members.sum(), shares[np.arange(_REPLICAS) % len(shares)])[:, :-1]
        return found.cumsum(axis=1)

    def band(self, replicas: np.ndarray) -> Floats:
        """The lower end, the mean and the upper end."""
        lower, upper = np.quantile(replicas, self._tails, axis=0)
        return np.array([lower, replicas.mean(axis=0), upper])

    def counts_by_size(self, cells: Cells, sizes: Floats, top: int) -> Floats:
        """The lower end, median and upper end of one cell's count, (3, sizes). Past `top`, they are `top` + 1."""
        ends = []
        for size in sizes:
            shares = self._shares(replace(cells, sizes=np.full(len(cells.sizes), size)), top).mean(axis=1)
            ends.append(np.searchsorted(shares.cumsum(), [self._tails[0], 0.5, self._tails[1]]))
        return np.array(ends, float).T

    @property
    def _tails(self) -> tuple[float, float]:
        return (1 - self.ci) / 2, (1 + self.ci) / 2

    def _shares(self, cells: Cells, top: int, sites: int = NO_SITE_CALL) -> Floats:
        """Of the cells, with each count up to `top`, (counts, draws)."""
        draws = min(int(np.clip(_MOST_PROBABILITIES // (top + 1), _FEWEST_DRAWS, _MOST_DRAWS)), self.x.shape[1])
        x = self.x.take(np.linspace(0, self.x.shape[1] - 1, draws).astype(int), axis=1)
        return expected_histograms(self.model, cells, x, top, sites) / len(cells.counts)
