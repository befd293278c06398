"""`hier`: the population's ellipse over its genes, and the effects of covariates."""

import math

import numpy as np
from matplotlib.axes import Axes

from burstfit.arrays import Floats
from burstfit.commands.hier.covariates import Terms
from burstfit.commands.hier.population_summary import OVERALL
from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.models.population import EFFECTS
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE
from burstfit.plots.many_genes import Plane, draw_rates
from burstfit.plots.page import Page
from burstfit.plots.points import forest
from burstfit.plots.style import INK, RED, TICK_TYPE, logarithmic, named_rows
from burstfit.plots.text import shortened, told_apart
from burstfit.report.hier import COVARIATE_VALUES, population
from burstfit.report.labels import Estimate, interval, typeset
from burstfit.report.rows import rows_of
from burstfit.report.selection import Selection

_PLANE = Plane(BURST_FREQUENCY, BURST_SIZE)
"""The two rates that the population correlates, and that covariates act on, in the order of `EFFECTS`."""
_ELLIPSE_PARAMETERS = ["mu_log_frequency", "mu_log_size", "sd_log_frequency", "sd_log_size", "rho"]
_ESTIMATE_COLUMNS = ["estimate", "lower", "upper"]
_DRAWN_ELLIPSES = 30
_ELLIPSE_POINTS = 121


def draw(page: Page, chosen: Selection) -> None:
    """Draw the genes under the population's ellipse, the correlation, and below them any covariates' effects."""
    (overall,) = rows_of(chosen.result.tables[OVERALL].frame())
    terms = chosen.settings["covariates"]
    page.title = f"A population of {counted(overall.whole('genes'), 'gene')}"
    page.remarks += [f"Model: {chosen.settings['model']}.", chosen.assumptions()]
    rows = chosen.rows.dropna(subset=_PLANE.columns)
    if overall.is_ok:
        rows = rows[rows["status"] == OK]
        page.remarks += chosen.left_out()
    else:
        page.title += ": NOT converged, so not to be trusted"
    page.remarks.append("Points are posterior medians, which the population pulls towards its centre.")
    heights = [3.8]
    if terms:
        page.remarks.append("The ellipse is for genes with average covariates.")
        heights.append(0.75 + 0.2 * len(terms))
    bands = page.bands(*heights)
    genes, correlation = page.panels(bands[0], 2, width_ratios=(2.2, 1))
    draw_rates(page, genes, rows, _PLANE, chosen.level)
    _draw_ellipses(genes, chosen)
    _draw_correlation(correlation, chosen)
    if terms:
        _draw_effects(page.panels(bands[1], len(EFFECTS)), chosen)


def ellipse(parameters: Floats, share: float) -> Floats:
    """The outline around this share of a bivariate log-normal population, as frequencies and sizes, (2, points).

    `parameters` are the two means and the two sds of the logarithms, and their correlation. A normal pair lies within
    the Mahalanobis distance r with probability 1 - exp(-r² / 2).
    """
    mean_frequency, mean_size, sd_frequency, sd_size, rho = parameters
    radius = math.sqrt(-2 * math.log1p(-share))
    angles = np.linspace(0, 2 * math.pi, _ELLIPSE_POINTS)
    log_frequencies = mean_frequency + radius * sd_frequency * np.cos(angles)
    log_sizes = mean_size + radius * sd_size * np.cos(angles - math.acos(rho))
    return np.exp([log_frequencies, log_sizes])


def _draw_ellipses(axes: Axes, chosen: Selection) -> None:
    """The ellipse at the posterior medians and, faintly, at some posterior draws."""
    share = chosen.settings["ci"]
    medians = population(chosen.result)["estimate"][_ELLIPSE_PARAMETERS].to_numpy()
    axes.plot(*ellipse(medians, share), color=RED, linewidth=1.6, zorder=5, label=f"Ellipse of {chosen.level} of genes")
    draws = np.array([chosen.saved.variable(f"population/{name}").ravel() for name in _ELLIPSE_PARAMETERS])
    for place in np.linspace(0, draws.shape[1] - 1, _DRAWN_ELLIPSES).astype(int):
        outline = ellipse(draws[:, place], share)
        axes.plot(*outline, color=RED, zorder=4, linewidth=0.4, alpha=0.35, label="Its posterior draws")


def _draw_correlation(axes: Axes, chosen: Selection) -> None:
    """The posterior of ρ."""
    draws = chosen.saved.variable("population/rho").ravel()
    axes.hist(draws, 25, density=True, histtype="stepfilled", color=RED, alpha=0.6)
    axes.axvline(0, color=INK, linewidth=0.6)
    axes.set(xlim=(-1, 1), xlabel="Correlation of log frequency\nand log size", ylabel="Posterior density")
    rho = Estimate(*(population(chosen.result)[column]["rho"] for column in _ESTIMATE_COLUMNS))
    axes.set_title(f"ρ = {interval(rho, lambda value: typeset(value, 2))}")


def _draw_effects(panels: list[Axes], chosen: Selection) -> None:
    """Each covariate's fold change in each rate. That of a number is per sd, so that all units can share an axis."""
    values = chosen.saved.variable(COVARIATE_VALUES)
    complete = values[~np.isnan(values).any(axis=1)]
    terms = Terms(chosen.settings["covariates"], complete.T)
    names = [
        shortened(name, 1.4, TICK_TYPE) + ("" if scale == 1 else f", per sd of {typeset(scale)}")
        for name, scale in zip(told_apart(terms.names), terms.scales, strict=True)
    ]
    table = population(chosen.result)
    for axes, effect, rate in zip(panels, EFFECTS, _PLANE, strict=True):
        per_unit = table.loc[table.index.str.startswith(f"{effect}["), _ESTIMATE_COLUMNS].to_numpy().T
        logarithmic(axes, "x")
        forest(axes, np.exp(per_unit * terms.scales), INK)
        axes.axvline(1, color=INK, linewidth=0.6, linestyle="--")
        named_rows(axes, names if axes is panels[0] else [""] * len(names), 2.6)
        axes.set_xlabel(f"Fold change in {rate.label}\n(median, {chosen.level} interval)")
