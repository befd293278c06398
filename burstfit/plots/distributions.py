"""`pmf`: a distribution with its negative binomial, and the map of how far apart the two are."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstfit.commands.pmf.nb_map import CLOSE
from burstfit.commands.pmf.run import model_and_rates, run_pmf
from burstfit.commands.pmf.settings import PmfSettings
from burstfit.commands.rates import under_keywords
from burstfit.kinetics.telegraph.promoter import TelegraphPromoter
from burstfit.models.base import Model, RateValues
from burstfit.models.nascent import NascentModel
from burstfit.models.quantities import MEAN, PER_LIFETIME
from burstfit.plots.page import Page, drawn
from burstfit.plots.pairs import draw_pair_pmf
from burstfit.plots.style import BLUE, INK, ORANGE, PALE, RED, logarithmic, whole_numbers
from burstfit.readable.course import start_in_words
from burstfit.readable.labels import COUNT, capitalised, typeset
from burstfit.settings import FilePath

_SHOWN_MASS = 0.999
"""The linear panel reaches a little past this share of the probability."""
_LEAST_SHOWN = 1e-8
"""The logarithmic panel reaches down to this share of the highest probability."""


def plot_pmf(out: FilePath | None = None, **options: Any) -> Figure:
    """Draw a distribution and the negative binomial of the same mean and variance, on a linear and a log scale.

    Args:
        out: A .png, .svg or .pdf file to save the figure in.
        options: The keywords of `burstfit.pmf`.

    Example:
        plot_pmf("slow.pdf", kon=0.3, koff=0.3, ksyn=10)
    """
    return pmf_figure(PmfSettings(**options), out)


def pmf_figure(settings: PmfSettings, out: FilePath | None) -> Figure:
    """`plot_pmf`, from the settings of the distribution."""
    with drawn(out) as page:
        model, rates = model_and_rates(settings)
        page.remarks += [rates_in_words(model, rates), _when(settings, model)]
        if isinstance(model, NascentModel):
            page.title = "The distribution of the nascent and the mature count"
            draw_pair_pmf(page, run_pmf(settings))
            return page.figure
        table = run_pmf(replace(settings, vs_nb=True))
        page.title = "The distribution of the count"
        linear, tail = page.panels(page.bands(2.7)[0], 2)
        edges = np.arange(len(table) + 1) - 0.5
        if model.has_promoter:
            linear.stairs(table["probability"], edges, fill=True, color=ORANGE, alpha=0.7, label="With a promoter ON")
            linear.stairs(table["p_off"], edges, fill=True, color=PALE, label="With none ON")
        logarithmic(tail, "y")
        outlines = (
            ("probability", INK, capitalised(model.name)),
            ("nb_probability", BLUE, "Negative binomial of the same mean and variance"),
        )
        for axes in (linear, tail):
            for column, colour, label in outlines:
                axes.stairs(table[column], edges, baseline=None, color=colour, linewidth=1.1, label=label)
            axes.set(xlabel=COUNT, ylabel="Probability")
            whole_numbers(axes, "x")
        _set_limits(linear, tail, table)
    return page.figure


def _set_limits(linear: Axes, tail: Axes, table: pd.DataFrame) -> None:
    probability = table["probability"].to_numpy()
    highest = max(probability.max(), table["nb_probability"].max(), 1e-200)
    end_of_bulk = np.searchsorted(probability.cumsum(), _SHOWN_MASS * probability.sum())
    last_visible = np.flatnonzero(probability >= _LEAST_SHOWN * probability.max())[-1]
    linear.set(xlim=(-0.5, min(1.15 * end_of_bulk + 2, len(table)) - 0.5), ylim=(0, 1.05 * highest))
    tail.set(xlim=(-0.5, last_visible + 0.5), ylim=(_LEAST_SHOWN * highest, 2 * highest))


def rates_in_words(model: Model, rates: RateValues) -> str:
    """A sentence that lists the rates as their options name them."""
    values = ", ".join(f"{name} {typeset(value)}" for name, value in under_keywords(rates).items())
    if model.parameters == (MEAN,):
        return f"In {MEAN.unit}: {values}."
    each = f", for each of {model.copies} copies" if model.copies > 1 else ""
    return f"Rates {PER_LIFETIME}{each}: {values}."


def _when(settings: PmfSettings, model: Model) -> str:
    if settings.time is None:
        return "At steady state."
    return f"Time: {typeset(settings.time)} {settings.time_unit}. Start: {start_in_words(model)}."


def plot_nb_map(table: pd.DataFrame, out: FilePath | None = None) -> Figure:
    """Draw, over kon and koff, how far the negative binomial is from the telegraph model.

    Args:
        table: What `burstfit.nb_map` returned.
        out: A .png, .svg or .pdf file to save the figure in.

    Example:
        plot_nb_map(burstfit.nb_map(grid=21), "map.png")
    """
    with drawn(out) as page:
        mean = TelegraphPromoter(*table[["kon", "koff", "ksyn"]].iloc[0]).mean
        page.title = "Where a negative binomial can stand for the telegraph model"
        share = (table["tv_distance"] < CLOSE).mean()
        page.remarks.append(f"At a mean of {typeset(mean)}, they are within {CLOSE} on {share:.0%} of this grid.")
        distance, shape = page.panels(page.bands(3.0)[0], 2)
        _draw_map(page, distance, table, "tv_distance", colors.Normalize(vmin=0))
        distance.set_title("Total-variation distance")
        _draw_map(page, shape, table, "shape_over_kon", colors.LogNorm(vmin=1))
        shape.set_title("Its shape over the true kon (fold)")
    return page.figure


def _draw_map(page: Page, axes: Axes, table: pd.DataFrame, column: str, norm: colors.Normalize) -> None:
    """One column as colours, with the contour within which the two distributions are close."""
    grid = table.pivot(index="koff", columns="kon", values=column)
    distances = table.pivot(index="koff", columns="kon", values="tv_distance")
    # Both rates take the same values. Each cell reaches halfway to the next on the log scale.
    rates = grid.index.to_numpy()
    half = np.sqrt(rates[1] / rates[0])
    edges = np.append(rates / half, rates[-1] * half)
    logarithmic(axes)
    mesh = axes.pcolormesh(edges, edges, grid, norm=norm, cmap="cividis", rasterized=True)
    if distances.min(axis=None) < CLOSE < distances.max(axis=None):
        axes.contour(rates, rates, distances, [CLOSE], colors=RED, linewidths=1.4)
        axes.plot([], [], color=RED, label=f"A distance of {CLOSE}")
    bar = page.figure.colorbar(mesh, ax=axes, pad=0.02)
    if isinstance(norm, colors.LogNorm):
        logarithmic(bar.ax, "y")
    axes.set(xlabel=f"kon ({PER_LIFETIME})", ylabel=f"koff ({PER_LIFETIME})")
