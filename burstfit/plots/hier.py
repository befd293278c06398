"""`hier`: the population's ellipse over its genes, and the effects of covariates."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from burstfit.arrays import Floats
from burstfit.commands.fit.learned_prior import predicted_prior
from burstfit.commands.hier.covariates import Terms
from burstfit.commands.hier.report import OVERALL, POPULATION
from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.models import make_model
from burstfit.models.base import Model
from burstfit.models.population import EFFECTS, HYPERPARAMETERS
from burstfit.plots.many_genes import draw_rates
from burstfit.plots.page import Page
from burstfit.plots.points import forest
from burstfit.plots.selection import Selection
from burstfit.plots.style import INK, RED, logarithmic, named_rows
from burstfit.plots.words import number, shortened, told_apart

_ELLIPSES = 30


def draw(page: Page, chosen: Selection) -> None:
    overall, terms = chosen.result.tables[OVERALL].frame().iloc[0], chosen.settings["covariates"]
    page.title = f"A population of {counted(overall['genes'], 'gene')}"
    page.remarks += [f"Model: {chosen.settings['model']}.", chosen.assumptions()]
    rows = chosen.rows.dropna(subset="burst_frequency")
    if overall["status"] == OK:
        rows = rows[rows["status"] == OK]
        page.remarks += chosen.left_out()
    else:
        page.title += ": NOT converged, so not to be trusted"
    page.remarks.append("Points are posterior medians, which the population pulls towards its centre.")
    if terms:
        page.remarks.append("The ellipse is for genes with average covariates.")
    bands = page.bands(3.8, *([0.75 + 0.2 * len(terms)] if terms else []))
    genes, correlation = page.panels(bands[0], 2, width_ratios=(2.2, 1))
    draw_rates(page, genes, rows, chosen.level)
    _draw_population(genes, correlation, chosen)
    if terms:
        _draw_effects(page.panels(bands[1], 2), chosen)


def gene_model(chosen: Selection) -> Model:
    """The run's model, with what the population predicts at this gene's covariates as its prior."""
    settings, offsets = chosen.settings, None
    model = make_model(settings["model"], None, settings["copies"], settings["backend"])
    if settings["covariates"]:
        values = chosen.array("constant_data/covariate_value")
        offsets = np.nan_to_num(values[chosen.place()] - np.nanmean(values, axis=0))
    draws = {name: chosen.array(f"population/{name}") for name in HYPERPARAMETERS[: 2 * len(model.parameters) + 1]}
    draws |= {name: chosen.array(f"population/{name}") for name in EFFECTS if offsets is not None}
    return replace(model, prior=predicted_prior(model, draws, offsets))


def ellipse(population: Floats, share: float) -> Floats:
    """Frequencies and sizes (2, points) around this share of the genes. `population` is the first five parameters."""
    *means, sd_frequency, sd_size, rho = population
    angles, radius = np.linspace(0, 2 * math.pi, 121), math.sqrt(-2 * math.log1p(-share))
    offsets = [sd_frequency * np.cos(angles), sd_size * np.cos(angles - math.acos(rho))]
    return np.exp(np.array(means)[:, None] + radius * np.array(offsets))


def _draw_population(genes: Axes, correlation: Axes, chosen: Selection) -> None:
    draws = np.array([chosen.array(f"population/{name}").ravel() for name in HYPERPARAMETERS[:5]])
    found, share = _population(chosen), chosen.settings["ci"]
    middle = ellipse(found["estimate"][list(HYPERPARAMETERS[:5])].to_numpy(), share)
    genes.plot(*middle, color=RED, linewidth=1.6, zorder=5, label=f"Ellipse of {chosen.level} of genes")
    for place in np.linspace(0, draws.shape[1] - 1, _ELLIPSES).astype(int):
        outline = ellipse(draws[:, place], share)
        genes.plot(*outline, color=RED, zorder=4, linewidth=0.4, alpha=0.35, label="Its posterior draws")
    rho = found.loc["rho"]
    correlation.hist(draws[4], 25, density=True, histtype="stepfilled", color=RED, alpha=0.6)
    correlation.axvline(0, color=INK, linewidth=0.6)
    correlation.set(xlim=(-1, 1), xlabel="Correlation of log frequency\nand log size", ylabel="Posterior density")
    correlation.set_title(f"ρ = {number(rho['estimate'], 2)} ({number(rho['lower'], 2)} to {number(rho['upper'], 2)})")


def _draw_effects(panels: list[Axes], chosen: Selection) -> None:
    """Per standard deviation of a number, so that effects in different units can share an axis."""
    values = chosen.array("constant_data/covariate_value")
    terms = Terms(chosen.settings["covariates"], values[~np.isnan(values).any(axis=1)].T)
    names = [
        shortened(name, 1.4, 7) + ("" if scale == 1 else f", per sd of {number(scale)}")
        for name, scale in zip(told_apart(terms.names), terms.scales, strict=True)
    ]
    for axes, effect, rate in zip(panels, EFFECTS, ("frequency", "size"), strict=True):
        found = _population(chosen).loc[_effects(chosen, effect)]
        logarithmic(axes, "x")
        forest(axes, np.exp(found[["estimate", "lower", "upper"]].to_numpy().T * terms.scales), INK)
        axes.axvline(1, color=INK, linewidth=0.6, linestyle="--")
        named_rows(axes, names if axes is panels[0] else [""] * len(names), 2.6)
        axes.set_xlabel(f"Fold change in burst {rate}\n(median, {chosen.level} interval)")


def _population(chosen: Selection) -> pd.DataFrame:
    return chosen.result.tables[POPULATION].frame().set_index("parameter")


def _effects(chosen: Selection, effect: str) -> list[str]:
    """Its rows in the population's table."""
    return [name for name in _population(chosen).index if name.startswith(effect + "[")]
