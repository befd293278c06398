"""`hier`: the population's ellipse over its genes, and the effects of covariates."""

import math

import numpy as np
from matplotlib.axes import Axes

from burstfit.arrays import Floats
from burstfit.commands.hier.covariates import term_scales
from burstfit.commands.hier.gene import MOSTLY
from burstfit.commands.hier.population_summary import ALL_EFFECTS, OVERALL, POPULATION, unidentified
from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.models.population import SILENT_SHARE
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, MEAN
from burstfit.plots.many_genes import Plane, draw_rates
from burstfit.plots.page import Page
from burstfit.plots.points import forest
from burstfit.plots.style import GREY, INK, RED, TICK_TYPE, logarithmic, named_rows
from burstfit.plots.text import shortened, told_apart
from burstfit.readable.hier import COVARIATE_VALUES, baselines, population
from burstfit.readable.labels import Estimate, interval, typeset
from burstfit.readable.rows import rows_of
from burstfit.readable.selection import Selection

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
    page.remarks += _about_classes(chosen)
    heights = [3.8]
    if terms:
        page.remarks.append("The ellipse is for genes with average covariates.")
        page.remarks.append(f"Effects are medians with {chosen.level} intervals, in grey if not identified.")
        heights.append(0.75 + 0.2 * len(terms))
    bands = page.bands(*heights)
    genes, correlation = page.panels(bands[0], 2, width_ratios=(2.2, 1))
    draw_rates(page, genes, rows, _PLANE, chosen.level)
    _draw_ellipses(genes, chosen)
    _draw_correlation(correlation, chosen)
    if terms:
        _draw_effects(page.panels(bands[1], len(ALL_EFFECTS)), chosen)


def _about_classes(chosen: Selection) -> list[str]:
    """Sentences on the silent genes and the freaks, if the run has any."""
    sentences = []
    estimates = population(chosen.result)["estimate"]
    if SILENT_SHARE in estimates:
        sentences.append(f"About {estimates[SILENT_SHARE]:.0%} of the genes are silent, and no part of the ellipse.")
    if "in_population" in chosen.rows:
        freaks = (chosen.rows.dropna(subset=_PLANE.columns)["in_population"] < MOSTLY).sum()
        if freaks:
            sentences.append(f"The ellipse leaves out {counted(freaks, 'gene')} unlike the rest.")
    return sentences


def _unidentified(chosen: Selection) -> list[str]:
    return unidentified(chosen.result.tables[POPULATION])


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
    is_identified = "mu_log_size" not in _unidentified(chosen)
    label = f"Ellipse of {chosen.level} of genes" + ("" if is_identified else ", not identified")
    style = "-" if is_identified else "--"
    axes.plot(*ellipse(medians, share), color=RED, linewidth=1.6, linestyle=style, zorder=5, label=label)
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
    doubt = "\nnot identified" if "rho" in _unidentified(chosen) else ""
    axes.set_title(f"ρ = {interval(rho, lambda value: typeset(value, 2))}{doubt}")


def _draw_effects(panels: list[Axes], chosen: Selection) -> None:
    """Each covariate's fold change in each rate and in the mean. A number's is per sd, so that all share an axis."""
    values = chosen.saved.variable(COVARIATE_VALUES)
    scales = term_scales(values[~np.isnan(values).any(axis=1)].T)
    terms = chosen.settings["covariates"]
    against = baselines(chosen.result)
    names = []
    for term, name, scale in zip(terms, told_apart(terms), scales, strict=True):
        step = "" if scale == 1 else f", per sd of {typeset(scale)}"
        baseline = f" vs {shortened(against[term], 0.7, TICK_TYPE)}" if term in against else ""
        names.append(shortened(name, 1.4, TICK_TYPE) + step + baseline)
    table = population(chosen.result)
    for axes, effect, quantity in zip(panels, ALL_EFFECTS, (*_PLANE, MEAN), strict=True):
        rows = table[table.index.str.startswith(f"{effect}[")]
        if rows.empty:  # Version 1 has no effects on the mean.
            axes.set_axis_off()
            continue
        folds = np.exp(rows[_ESTIMATE_COLUMNS].to_numpy().T * scales)
        is_doubtful = rows.index.isin(_unidentified(chosen))
        logarithmic(axes, "x")
        forest(axes, folds, [GREY if doubtful else INK for doubtful in is_doubtful])
        axes.axvline(1, color=INK, linewidth=0.6, linestyle="--")
        named_rows(axes, names if axes is panels[0] else [""] * len(names), 2.6)
        axes.set_xlabel(f"Fold change in\n{quantity.label}")
