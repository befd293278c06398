"""Panels that hold a gene's counts against what its posterior predicts. Without a posterior they show the counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.messages import counted
from burstfit.plots.points import cloud
from burstfit.plots.replicas import Bins, Prediction
from burstfit.plots.style import BLUE, INK, PALE, SMALL_TYPE, logarithmic, whole_numbers
from burstfit.readable.labels import COUNT, percent

NOT_KEPT = "The table was too large for the run to keep its counts; run this gene alone to see them."
_SIZES_ALONG_BAND = 14


@dataclass(frozen=True)
class Check:
    """A posterior predictive check of some cells, which can be drawn in three ways."""

    cells: Cells
    bins: Bins
    prediction: Prediction | None
    """None where the gene was not fitted."""
    colour: str = BLUE
    sites: int = NO_SITE_CALL
    """Where it is given, the histogram is of the cells that have this many active sites."""

    def histogram(self, axes: Axes) -> None:
        """The number of cells in each bin, with a note of any that lie beyond the last."""
        bins = self.bins
        edges = bins.edges - 0.5
        observed = bins.histogram(bins.below(self._counts))
        axes.stairs(observed, edges, fill=True, facecolor=PALE, edgecolor=INK, linewidth=0.6, label="Observed")
        axes.stairs(observed, edges, color=INK, linewidth=0.6, zorder=3)  # the outline again, over the band
        if self._replicas is not None:
            self._band(axes, edges, bins.histogram(self._replicas))
        axes.set(xlim=edges[[0, -1]], ylim=(0, max(1.06 * axes.dataLim.y1, 1)))
        axes.set(xlabel=COUNT, ylabel="Cells" if bins.width == 1 else f"Cells per bin of {bins.width:,}")
        whole_numbers(axes, "xy")
        beyond = self._counts[self._counts > bins.top]
        if len(beyond):
            text = f"{counted(len(beyond), 'cell')} beyond,\nup to {beyond.max():,} →"
            axes.text(1, 0.98, text, transform=axes.transAxes, ha="right", va="top", size=SMALL_TYPE)

    def ecdf(self, axes: Axes, label: str | None = None) -> None:
        """The share of the cells up to each count. `label` names the observed curve in the legend."""
        # A step's height is the share of cells up to its last count.
        edges = np.append(self.bins.steps[1:] - 1, self.bins.top + 1)
        cells = max(len(self._counts), 1)
        if self._replicas is not None:
            self._band(axes, edges, self._replicas[:, 1:] / cells)
        shares = self.bins.below(self._counts)[1:] / cells
        axes.stairs(shares, edges, baseline=None, color=INK, linewidth=0.9, zorder=4, label=label)
        axes.set(xlim=(-0.5, edges[-1] - 0.5), ylim=(0, 1.03), xlabel=COUNT, ylabel="Share of cells ≤ count")
        whole_numbers(axes, "x")

    def against_size(self, axes: Axes) -> None:
        """Each cell's count against its exposure, over the band that the model gives one cell."""
        sizes = self.cells.exposures
        name = "Size factor" if np.array_equal(sizes, self.cells.sizes) else "Size × extrinsic factor"
        top = self.bins.top
        logarithmic(axes, "x")
        cloud(axes, sizes, self.cells.counts, among=3 * len(sizes), color=INK, zorder=3)
        if self.prediction is not None:
            along = np.geomspace(sizes.min(), sizes.max(), _SIZES_ALONG_BAND)
            lower, median, upper = self.prediction.counts_by_size(self.cells, along, top)
            axes.fill_between(along, lower, upper, color=self.colour, alpha=0.3, linewidth=0)
            axes.plot(along, np.where(median > top, np.nan, median), color=self.colour)
        axes.set(ylim=(-0.03 * top, top), xlabel=f"{name} (1 is the mean)", ylabel=COUNT)
        whole_numbers(axes, "y")

    @cached_property
    def _counts(self) -> Ints:
        return self.cells.counts if self.sites == NO_SITE_CALL else self.cells.counts[self.cells.sites == self.sites]

    @cached_property
    def _replicas(self) -> Ints | None:
        return None if self.prediction is None else self.prediction.replicas(self.cells, self.bins, self.sites)

    def _band(self, axes: Axes, edges: ArrayLike, replicas: Floats | Ints) -> None:
        """The mean and the band of the heights between these edges, from their replicas, (replicas, heights)."""
        assert self.prediction is not None
        lower, mean, upper = self.prediction.band(replicas)
        # Only the first colour has a key: the others are those of groups or models that the panels name.
        label = f"Predicted, with {percent(self.prediction.ci)} band" if self.colour == BLUE else None
        axes.stairs(upper, edges, baseline=lower, fill=True, alpha=0.3, linewidth=0, label=label, color=self.colour)
        axes.stairs(mean, edges, baseline=None, linewidth=0.9, color=self.colour)
