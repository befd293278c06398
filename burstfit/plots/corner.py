"""The corner plot: each parameter, and each pair, under the posterior and the prior."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec
from scipy.ndimage import gaussian_filter

from burstfit.arrays import Floats
from burstfit.models.base import Model
from burstfit.models.course_parameters import HALF_LIFE
from burstfit.models.hours import converted, restated
from burstfit.models.quantities import Parameter, Transform
from burstfit.plots.page import Page
from burstfit.plots.points import cloud
from burstfit.plots.style import logarithmic, type_size_for
from burstfit.readable.labels import percent, with_unit

_PRIOR_DRAWS = 300_000
_MOST_POINTS = 2000
_MOST_WIDE_PANELS = 5
_NARROW_LINE = 12
_CURVE_BINS = 200
_REGION_BINS = 100
_PRIOR_REGIONS = (0.89, 0.5)
"""The shares of the prior that are shaded, each in one of `_PRIOR_TINTS`."""
_PRIOR_TINTS = ("#FAF5E1", "#F0E6BE")
_PRIOR_EDGE = "#B8A65C"


class Sample(NamedTuple):
    """One posterior."""

    draws: Mapping[str, Floats]
    """Of each parameter by its name, in the table's units."""
    colour: str
    label: str


@dataclass(frozen=True)
class _Axis:
    """One parameter as an axis. A rate has a log scale, and a share a linear one; densities are on that scale."""

    parameter: Parameter
    prior: Floats
    posteriors: Sequence[Floats]

    @property
    def is_share(self) -> bool:
        return self.parameter.transform is Transform.LOG_ODDS

    def in_hours(self, half_lives: Sequence[float | Floats]) -> "_Axis":
        """`half_lives` are those of the prior's draws, and then of each posterior's."""
        pairs = zip((self.prior, *self.posteriors), half_lives, strict=True)
        prior, *posteriors = (converted(draws, self.parameter, half_life) for draws, half_life in pairs)
        return _Axis(restated(self.parameter), prior, posteriors)

    def to_scale(self, values: Floats) -> Floats:
        return values if self.is_share else np.log(values)

    def from_scale(self, positions: Floats) -> Floats:
        return positions if self.is_share else np.exp(positions)

    @cached_property
    def view(self) -> Floats:
        """The two ends on the scale. They take in the posteriors, and as much of the prior as leaves those legible."""
        ends = np.array([np.quantile(self.to_scale(draws), [0.001, 0.999]) for draws in self.posteriors])
        low = ends.min()
        high = ends.max()
        span = max(high - low, 1e-3)
        prior_low, prior_high = np.quantile(self.to_scale(self.prior), [0.01, 0.99])
        left = np.clip(prior_low, low - 0.6 * span, low - 0.05 * span)
        right = np.clip(prior_high, high + 0.05 * span, high + 0.6 * span)
        return np.clip([left, right], 0, 1) if self.is_share else np.array([left, right])

    def apply(self, axes: Axes, which: Literal["x", "y"], labelled: bool, side: int) -> None:
        """Make it this panel's x or y axis, in a grid with `side` panels each way."""
        if not self.is_share:
            logarithmic(axes, which)
        axes.set(**{f"{which}lim": self.from_scale(self.view)})
        if labelled:
            set_label = axes.set_xlabel if which == "x" else axes.set_ylabel
            set_label(_narrowed(with_unit(self.parameter, "\n"), side), size=type_size_for(side))
        else:
            axes.tick_params(axis=which, labelbottom=False, labelleft=False)


def _narrowed(label: str, side: int) -> str:
    """An axis's label, on more lines where the panels are many."""
    if side <= _MOST_WIDE_PANELS:
        return label
    return "\n".join(textwrap.fill(line, _NARROW_LINE) for line in label.splitlines())


def draw_corner(
    page: Page,
    band: SubplotSpec,
    model: Model,
    samples: Sequence[Sample],
    titles: Sequence[str],
    half_life: float | None,
) -> None:
    """Fill the lower left of `band` with a panel for each pair of parameters, and its diagonal with each alone.

    `titles` go over the diagonal, one for each parameter. With a `half_life`, rates are drawn in hours. Where that is
    a parameter, each draw is restated by its own.
    """
    prior_x = model.prior.sample(_PRIOR_DRAWS, np.random.default_rng(0))
    parameter_axes = [
        _Axis(parameter, parameter.transform.backward(x), [sample.draws[parameter.name] for sample in samples])
        for parameter, x in zip(model.parameters, prior_x, strict=True)
    ]
    if HALF_LIFE in model.parameters:
        drawn = parameter_axes[model.parameters.index(HALF_LIFE)]
        parameter_axes = [axis.in_hours([drawn.prior, *drawn.posteriors]) for axis in parameter_axes]
    elif half_life is not None:
        parameter_axes = [axis.in_hours([half_life] * (1 + len(samples))) for axis in parameter_axes]
    side = len(parameter_axes)
    grid = band.subgridspec(side, side, wspace=0, hspace=0)
    size = type_size_for(side)
    regions = " and ".join(percent(share) for share in sorted(_PRIOR_REGIONS))
    prior_label = f"Prior, with {regions} regions" if side > 1 else "Prior"
    for column, row in combinations_with_replacement(range(side), 2):
        axes = page.figure.add_subplot(grid[row, column])
        across = parameter_axes[column]
        across.apply(axes, "x", labelled=row == side - 1, side=side)
        if row == column:
            _draw_marginal(axes, across, samples, prior_label)
            # All but the first stand in the empty half of the grid, and need no room of their own.
            title = titles[row].replace(" (", "\n(") if side > _MOST_WIDE_PANELS else titles[row]
            axes.text(0.02, 1.03, title, transform=axes.transAxes, va="bottom", size=size, in_layout=row == 0)
        else:
            up = parameter_axes[row]
            up.apply(axes, "y", labelled=column == 0, side=side)
            _draw_prior_regions(axes, across, up)
            _draw_pairs(axes, across, up, samples)


def _draw_marginal(axes: Axes, axis: _Axis, samples: Sequence[Sample], prior_label: str) -> None:
    """One parameter's density under the prior, filled, and under each posterior, as a line."""
    edges, bin_width = np.linspace(axis.view[0], axis.view[1], _CURVE_BINS + 1, retstep=True)
    centres = axis.from_scale((edges[1:] + edges[:-1]) / 2)

    def density(draws: Floats, smoothing_bins: float) -> Floats:
        in_bins, _ = np.histogram(axis.to_scale(draws), edges)
        return gaussian_filter(in_bins / len(draws), smoothing_bins)

    prior = density(axis.prior, smoothing_bins=4)
    axes.fill_between(centres, prior, facecolor=_PRIOR_TINTS[1], edgecolor=_PRIOR_EDGE, lw=0.6, label=prior_label)
    for draws, sample in zip(axis.posteriors, samples, strict=True):
        quartiles = np.quantile(axis.to_scale(draws), [0.25, 0.75])
        bandwidth = 0.7 * np.ptp(quartiles) * len(draws) ** -0.2  # Silverman's rule
        axes.plot(centres, density(draws, max(bandwidth / bin_width, 0.5)), color=sample.colour, label=sample.label)
    axes.set(yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)


def _draw_pairs(axes: Axes, across: _Axis, up: _Axis, samples: Sequence[Sample]) -> None:
    """Each posterior's draws of two parameters, thinned to `_MOST_POINTS`."""
    for x, y, sample in zip(across.posteriors, up.posteriors, samples, strict=True):
        thinned = slice(None, None, math.ceil(len(x) / _MOST_POINTS))
        cloud(axes, x[thinned], y[thinned], among=3 * len(samples) * len(x[thinned]), color=sample.colour)


def _draw_prior_regions(axes: Axes, across: _Axis, up: _Axis) -> None:
    """Shade the smallest regions that hold `_PRIOR_REGIONS` of the prior's draws."""
    x = across.to_scale(across.prior)
    y = up.to_scale(up.prior)
    limits = [np.quantile(positions, [0.0002, 0.9998]) for positions in (x, y)]
    in_bins, x_edges, y_edges = np.histogram2d(x, y, bins=_REGION_BINS, range=limits)
    # A share's prior is flat, so noise would decide its contours unless it were smoothed hard.
    density = gaussian_filter(in_bins, [10 if axis.is_share else 2 for axis in (across, up)])
    densest_first = np.sort(density, axis=None)[::-1]
    levels = densest_first[np.searchsorted(densest_first.cumsum() / densest_first.sum(), _PRIOR_REGIONS)]
    axes.contourf(
        across.from_scale(np.linspace(x_edges[0], x_edges[-1], _REGION_BINS)),
        up.from_scale(np.linspace(y_edges[0], y_edges[-1], _REGION_BINS)),
        density.T,
        [*levels, 2 * densest_first[0]],
        colors=_PRIOR_TINTS,
        zorder=0,
    )
