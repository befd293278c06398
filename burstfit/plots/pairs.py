"""Nascent against mature counts: the joint histogram, and what a model predicts for it."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.gridspec import SubplotSpec

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.inference.diagnostics.pairs import expected_pairs
from burstfit.models.nascent import NascentModel
from burstfit.plots.page import Page
from burstfit.plots.style import whole_numbers
from burstfit.readable.rows import SummaryRow

_SHOWN_SHARE = 0.995
_MOST_BINS = 16
_DRAWS = 16
_AGES = 64
_LARGEST_RESIDUAL = 4.0
_FEWEST_CELLS_SHOWN = 0.1
_LEAST_PROBABILITY_SHOWN = 1e-5
"""As a share of the highest."""


def draw_pair_check(
    page: Page, model: NascentModel, cells: Cells, x: Floats, row: SummaryRow, band: SubplotSpec
) -> None:
    """Three panels: the cells at each pair of counts, as many as the draws `x` predict, and the difference."""
    layers = cells.nascent_layer.counts, cells.counts
    tops = [max(int(np.quantile(counts, _SHOWN_SHARE)), 2) + 1 for counts in layers]
    edges = [np.unique([*range(0, top, math.ceil(top / _MOST_BINS)), top]) for top in tops]
    observed = np.histogram2d(*layers, [own - 0.5 for own in edges])[0]
    some_draws = x[:, :: math.ceil(x.shape[1] / _DRAWS)]
    expected = expected_pairs(model, cells, some_draws, (tops[0], tops[1]), _AGES)[:-1, :-1].mean(axis=2)
    expected = np.add.reduceat(np.add.reduceat(expected, edges[0][:-1], axis=0), edges[1][:-1], axis=1)

    panels = page.panels(band, 3)
    scale = LogNorm(_FEWEST_CELLS_SHOWN, max(observed.max(), expected.max(), 1.0))
    for axes, name, values in zip(panels, ("observed", "predicted"), (observed, expected), strict=False):
        shown = np.ma.masked_less(values, _FEWEST_CELLS_SHOWN)
        mesh = axes.pcolormesh(edges[1] - 0.5, edges[0] - 0.5, shown, norm=scale, cmap="Blues")
        column = f"{name}_correlation"
        axes.set_title(name.capitalize() + (f": correlation {row.number(column):.2f}" if row.has(column) else ""))
    page.figure.colorbar(mesh, ax=panels[1], label="Cells", format="{x:g}")
    # The Freeman-Tukey residual is about standard normal, and stays small where hardly a cell is expected.
    residuals = np.sqrt(observed) + np.sqrt(observed + 1) - np.sqrt(4 * expected + 1)
    limit = _LARGEST_RESIDUAL
    mesh = panels[2].pcolormesh(edges[1] - 0.5, edges[0] - 0.5, residuals, vmin=-limit, vmax=limit, cmap="RdBu_r")
    page.figure.colorbar(mesh, ax=panels[2], label="Standard deviations")
    panels[2].set_title("Observed less predicted")
    for axes in panels:
        _label(axes)


def draw_pair_pmf(page: Page, table: pd.DataFrame) -> None:
    """The table of `pmf` for two counts, as far as its probabilities can be seen."""
    highest = max(table["probability"].max(), 1e-200)
    least = _LEAST_PROBABILITY_SHOWN * highest
    last = table.loc[(table["probability"] >= least) | (table.index == 0), ["nascent", "count"]].max()
    by_pair = table.pivot(index="nascent", columns="count", values="probability")
    shown = np.ma.masked_less(by_pair.to_numpy()[: last["nascent"] + 1, : last["count"] + 1], least)
    axes = page.panel(page.bands(4.0)[0])
    image = axes.imshow(shown, origin="lower", aspect="auto", norm=LogNorm(least, highest), cmap="Blues")
    page.figure.colorbar(image, ax=axes, label="Probability", format="{x:g}")
    _label(axes)


def _label(axes: Axes) -> None:
    axes.set(xlabel="Mature count", ylabel="Nascent count")
    whole_numbers(axes, "xy")
