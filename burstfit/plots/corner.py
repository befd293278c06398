"""The corner plot: each parameter, and each pair, under the posterior and the prior."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec
from scipy.ndimage import gaussian_filter

from burstfit.arrays import Floats
from burstfit.models.base import Model
from burstfit.plots.page import Page
from burstfit.plots.points import cloud
from burstfit.plots.style import logarithmic
from burstfit.plots.words import with_unit

_PRIOR_DRAWS, _MOST_POINTS = 300_000, 2000
_PRIOR_REGIONS, _PRIOR = (0.89, 0.5), "Prior, with 50% and 89% regions"
_PRIOR_TINTS, _PRIOR_EDGE = ("#FAF5E1", "#F0E6BE"), "#B8A65C"


class Sample(NamedTuple):
    values: Floats
    """(parameters, draws), as the table gives them."""
    colour: str
    label: str


class _Scale(NamedTuple):
    """Densities are those of a rate's logarithm, and of a share itself."""

    name: str

    @property
    def is_share(self) -> bool:
        return self.name.startswith("fraction")

    def forward(self, values: Floats) -> Floats:
        return values if self.is_share else np.log(values)

    def back(self, values: Floats) -> Floats:
        return values if self.is_share else np.exp(values)

    def view(self, samples: Sequence[Floats], prior: Floats) -> Floats:
        """The posteriors, and as much more of the prior as leaves them legible."""
        ends = np.array([np.quantile(self.forward(values), [0.001, 0.999]) for values in samples])
        low, high = ends.min(), ends.max()
        reach, span = np.quantile(self.forward(prior), [0.01, 0.99]), max(high - low, 1e-3)
        view = np.clip(reach, [low - 0.6 * span, high + 0.05 * span], [low - 0.05 * span, high + 0.6 * span])
        return view.clip(0, 1) if self.is_share else view

    def apply(self, axes: Axes, which: Literal["x", "y"], view: Floats, labelled: bool, size: float) -> None:
        if not self.is_share:
            logarithmic(axes, which)
        axes.set(**{f"{which}lim": self.back(view)})
        if labelled:
            getattr(axes, f"set_{which}label")(with_unit(self.name, "\n"), size=size)
        else:
            axes.tick_params(axis=which, labelbottom=False, labelleft=False)


def draw_corner(page: Page, band: SubplotSpec, model: Model, samples: Sequence[Sample], titles: Sequence[str]) -> None:
    """`titles` go over the diagonal."""
    scales, number = [_Scale(name) for name in model.parameter_names], len(model.parameters)
    estimates = np.exp(model.log_estimates(model.prior.sample(_PRIOR_DRAWS, np.random.default_rng(0))))
    prior = estimates[[model.estimate_names.index(name) for name in model.parameter_names]]
    views = [scale.view([sample.values[k] for sample in samples], prior[k]) for k, scale in enumerate(scales)]
    grid, size = band.subgridspec(number, number, wspace=0, hspace=0), 8 if number <= 3 else 6.5
    for column, row in combinations_with_replacement(range(number), 2):
        axes = page.figure.add_subplot(grid[row, column])
        scales[column].apply(axes, "x", views[column], row == number - 1, size)
        if row == column:
            own = [sample._replace(values=sample.values[row]) for sample in samples]
            _marginal(axes, scales[row], views[row], prior[row], own, _PRIOR if number > 1 else "Prior")
            # All but the first stand in the empty half of the grid, and need no room of their own.
            axes.text(0.02, 1.03, titles[row], transform=axes.transAxes, va="bottom", size=size, in_layout=row == 0)
            continue
        scales[row].apply(axes, "y", views[row], column == 0, size)
        _prior_regions(axes, scales[column], scales[row], prior[column], prior[row])
        for values, colour, _ in samples:
            some = values[:, :: -(-values.shape[1] // _MOST_POINTS)]
            cloud(axes, some[column], some[row], 3 * len(samples) * some.shape[1], color=colour)


def _marginal(axes: Axes, scale: _Scale, view: Floats, prior: Floats, samples: Sequence[Sample], key: str) -> None:
    edges = np.linspace(view[0], view[1], 201)
    places = scale.back((edges[1:] + edges[:-1]) / 2)

    def density(values: Floats, smoothing: float) -> Floats:
        return gaussian_filter(np.histogram(scale.forward(values), edges)[0] / len(values), smoothing)

    axes.fill_between(places, density(prior, 4), facecolor=_PRIOR_TINTS[1], edgecolor=_PRIOR_EDGE, lw=0.6, label=key)
    for values, colour, label in samples:
        quartiles = np.quantile(scale.forward(values), [0.25, 0.75])
        width = 0.7 * np.ptp(quartiles) * len(values) ** -0.2  # Silverman's rule
        axes.plot(places, density(values, max(width / (edges[1] - edges[0]), 0.5)), color=colour, label=label)
    axes.set(yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)


def _prior_regions(axes: Axes, across: _Scale, up: _Scale, x: Floats, y: Floats) -> None:
    """Shade the smallest regions that hold `_PRIOR_REGIONS` of the draws."""
    points = across.forward(x), up.forward(y)
    limits = [np.quantile(values, [0.0002, 0.9998]) for values in points]
    numbers, *edges = np.histogram2d(*points, bins=100, range=limits)
    smooth = gaussian_filter(numbers, [10 if scale.is_share else 2 for scale in (across, up)])
    ordered = np.sort(smooth, axis=None)[::-1]
    levels = ordered[np.searchsorted(ordered.cumsum() / ordered.sum(), _PRIOR_REGIONS)]
    places = [scale.back(np.linspace(own[0], own[-1], 100)) for scale, own in zip((across, up), edges, strict=True)]
    axes.contourf(*places, smooth.T, [*levels, 2 * ordered[0]], colors=_PRIOR_TINTS, zorder=0)
