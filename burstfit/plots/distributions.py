"""`pmf`: a distribution with its negative binomial, and the map of how far apart the two are."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstfit.commands.pmf.nb_map import CLOSE
from burstfit.commands.pmf.run import pmf
from burstfit.commands.rates import GivenRates
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.plots.page import Page, drawn
from burstfit.plots.style import BLUE, INK, ORANGE, PALE, RED, logarithmic, whole_numbers
from burstfit.plots.words import COUNT, number
from burstfit.settings import FilePath

_SHOWN_MASS, _LEAST_SHOWN = 0.999, 1e-8


def plot_pmf(out: FilePath | None = None, **options: Any) -> Figure:
    """The figure of `burstfit.pmf(**options)`, on a linear and a log scale."""
    with drawn(out) as page:
        options["vs_nb"] = True
        table = pmf(**options)
        rates = given_rates(options).complete()
        page.title = "The distribution of the count"
        page.remarks += [in_words(rates, options.get("copies")), _when(options)]
        linear, tail = page.panels(page.bands(2.7)[0], 2)
        edges = np.arange(len(table) + 1) - 0.5
        linear.stairs(table["probability"], edges, fill=True, color=ORANGE, alpha=0.7, label="With a promoter ON")
        linear.stairs(table["p_off"], edges, fill=True, color=PALE, label="With none ON")
        logarithmic(tail, "y")
        for axes in (linear, tail):
            axes.stairs(table["probability"], edges, baseline=None, color=INK, linewidth=1.1, label="Telegraph")
            nb = "Negative binomial of the same mean and variance"
            axes.stairs(table["nb_probability"], edges, baseline=None, color=BLUE, linewidth=1.1, label=nb)
            axes.set(xlabel=COUNT, ylabel="Probability")
            whole_numbers(axes, "x")
        _frame(linear, tail, table)
    return page.figure


def _frame(linear: Axes, tail: Axes, table: pd.DataFrame) -> None:
    probability = table["probability"].to_numpy()
    highest = max(probability.max(), table["nb_probability"].max(), 1e-200)
    bulk = np.searchsorted(probability.cumsum(), _SHOWN_MASS * probability.sum())
    visible = np.flatnonzero(probability >= _LEAST_SHOWN * probability.max())[-1]
    linear.set(xlim=(-0.5, min(1.15 * bulk + 2, len(table)) - 0.5), ylim=(0, 1.05 * highest))
    tail.set(xlim=(-0.5, visible + 0.5), ylim=(_LEAST_SHOWN * highest, 2 * highest))


def given_rates(options: dict[str, Any]) -> GivenRates:
    return GivenRates._make(options.get(name) for name in GivenRates._fields)


def in_words(rates: Rates, copies: int | None) -> str:
    each = f", for each of {copies} copies" if (copies or 1) > 1 else ""
    listed = ", ".join(f"{name} {number(value)}" for name, value in rates._asdict().items())
    return f"Rates per mRNA lifetime{each}: {listed}."


def _when(options: dict[str, Any]) -> str:
    if options.get("time") is None:
        return "At steady state."
    return f"Time: {number(options['time'])} {options.get('time_unit', 'lifetimes')}. Start: {options['start']}."


def plot_nb_map(table: pd.DataFrame, out: FilePath | None = None) -> Figure:
    """The figure of what `burstfit.nb_map` returned."""
    with drawn(out) as page:
        mean = Rates(*table[list(Rates._fields)].iloc[0]).mean
        page.title = "Where a negative binomial can stand for the telegraph model"
        share = (table["tv_distance"] < CLOSE).mean()
        page.remarks.append(f"At a mean of {number(mean)}, they are within {CLOSE} on {share:.0%} of this grid.")
        distance, shape = page.panels(page.bands(3.0)[0], 2)
        _draw_map(page, distance, table, "tv_distance", colors.Normalize(vmin=0))
        distance.set_title("Total-variation distance")
        _draw_map(page, shape, table, "shape_over_kon", colors.LogNorm(vmin=1))
        shape.set_title("Its shape over the true kon (fold)")
    return page.figure


def _draw_map(page: Page, axes: Axes, table: pd.DataFrame, column: str, norm: colors.Normalize) -> None:
    grid, distances = (table.pivot(index="koff", columns="kon", values=name) for name in (column, "tv_distance"))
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
    axes.set(xlabel="kon (per mRNA lifetime)", ylabel="koff (per mRNA lifetime)")
