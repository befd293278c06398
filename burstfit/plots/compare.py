"""`compare`: each model's predictive ECDF over the data, and the scores with their errors."""

import math

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec

from burstfit.commands.compare.gene import cells_for, draws_name
from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.models import model_from
from burstfit.plots.checks import NOT_KEPT, Check
from burstfit.plots.page import Page
from burstfit.plots.points import cloud, forest
from burstfit.plots.replicas import Bins, Prediction
from burstfit.plots.selection import REASONS, Selection
from burstfit.plots.style import COLOURS, INK, MARKERS, blank, named_rows, whole_numbers
from burstfit.plots.words import number, shortened, told_apart
from burstfit.settings.sampling import DEFAULT_CI

_MOST_GROUPS, _MOST_NAMED, _MOST_STRIPES, _COLUMNS = 4, 50, 1000, 4


def draw_one(page: Page, chosen: Selection) -> None:
    page.title, models = str(chosen.gene), len(chosen.settings["models"])
    page.remarks += [
        chosen.assumptions(),
        "Scores have one standard error, on a scale that is linear near 0.",
    ]
    groups = chosen.groups(_MOST_GROUPS, page.remarks)
    bands = page.bands(*[2.1 * math.ceil(models / _COLUMNS), 0.7 + 0.17 * models] * len(groups))
    for (group, rows), upper, lower in zip(groups.items(), bands[::2], bands[1::2], strict=True):
        _draw_ecdfs(page, upper, chosen, group, rows)
        if (rows["status"] == OK).any():
            _draw_scores(page.panels(lower, 2), rows)
        else:
            blank(page.panels(lower, 1)[0], f"No model was fitted: {REASONS[rows['status'].iloc[0]]}.")


def _draw_ecdfs(page: Page, band: SubplotSpec, chosen: Selection, group: str, rows: pd.DataFrame) -> None:
    if (cells := chosen.cells(group)) is None:
        blank(page.panels(band, 1)[0], NOT_KEPT)
        return
    panels, bins = page.panels(band, len(rows), min(len(rows), _COLUMNS)), Bins.of(cells.counts)
    for place, (settings, status) in enumerate(zip(chosen.settings["models"], rows["status"], strict=True)):
        axes, label, model, prediction = panels[place], settings["label"], model_from(settings), None
        if status == OK:
            draws = {name: chosen.draws(draws_name(label, name), group) for name in model.parameter_names}
            prediction = Prediction(model, model.x_from(draws), DEFAULT_CI)
        Check(cells_for(label, cells), bins, prediction, COLOURS[place]).ecdf(axes, "Observed")
        heading = f"{shortened(chosen.called(group), 1.3)}\n" if group else ""
        axes.set_title(heading + label + ("" if status == OK else f"\n{status}"))
        axes.xaxis.label.set_fontsize(7)
        if place % _COLUMNS:
            axes.set(ylabel="", yticklabels=[])


def _draw_scores(panels: list[Axes], rows: pd.DataFrame) -> None:
    evidence = rows["log_evidence"] - rows["log_evidence"].max()
    scores = ((rows["elpd_diff"], rows["dse"]), (evidence, rows["log_evidence_se"]))
    for axes, (gaps, errors) in zip(panels, scores, strict=True):
        forest(axes, [gaps, gaps - errors, gaps + errors], COLOURS[: len(rows)])
        named_rows(axes, rows["model"].tolist() if axes is panels[0] else [""] * len(rows))
        _gap_scale(axes, (gaps - errors).min(), (gaps + errors).max())
        for place, (gap, error, chance) in enumerate(zip(gaps, errors, rows["probability"], strict=True)):
            text = "" if math.isnan(gap) else "best" if gap == 0 else f"{number(gap)} ± {number(error, 2)}"
            text += f", probability {_rounded(chance)}" if axes is panels[1] and not math.isnan(chance) else ""
            axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", size=7)
    panels[0].set_xlabel("elpd_loo minus the best (nats)")
    panels[1].set_xlabel("Log evidence minus the best (nats)")


def _rounded(chance: float) -> str:
    return "< 0.01" if chance < 0.01 else "> 0.99" if chance > 0.99 else f"{chance:.2f}"


def _gap_scale(axes: Axes, low: float, high: float) -> None:
    """One model may trail by 1 and another by 10,000."""
    axes.set_xscale("symlog", linthresh=1, linscale=0.6)
    axes.set_xlim(min(1.6 * low, -1.2), max(1.3 * high, 0.3))
    powers = 10.0 ** np.arange(0, 10, 1 if low > -2000 else 2)
    axes.xaxis.set_major_locator(ticker.FixedLocator([*-powers[::-1], 0, *powers]))
    axes.xaxis.set_major_formatter(lambda value, _: number(value))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.axvline(0, color=INK, linewidth=0.6, zorder=0)


def draw_many(page: Page, chosen: Selection) -> None:
    rows, labels = chosen.rows, [model["label"] for model in chosen.settings["models"]]
    page.title = counted(rows["gene"].nunique(), "gene")
    page.remarks += [chosen.assumptions(), *chosen.left_out()]
    chances, gaps, errors = (
        rows[column].to_numpy().reshape(-1, len(labels)) for column in ("probability", "elpd_diff", "dse")
    )
    scored = np.flatnonzero(~np.isnan(chances).any(axis=1))
    if not len(scored):
        blank(page.panels(page.bands(1.0)[0], 1)[0], "No gene was fitted by every model.")
        return
    order, few = scored[np.argsort(chances[scored] @ np.arange(len(labels)))], len(scored) <= _MOST_NAMED
    left, right = page.panels(page.bands(0.9 + 0.17 * max(len(order), 4) if few else 3.4)[0], 2)
    _draw_chances(left, chances[order], labels, few)
    for place in range(len(labels)):
        gap, error = gaps[order, place], errors[order, place]
        if few:
            forest(right, [gap, gap - error, gap + error], COLOURS[place], 0.6 * ((place + 0.5) / len(labels) - 0.5))
        else:
            cloud(right, gap[gap < 0], error[gap < 0], len(order), color=COLOURS[place], marker=MARKERS[place])
    if few:
        units = rows.iloc[order * len(labels)]
        genes = dict(zip(distinct := units["gene"].unique().tolist(), told_apart(distinct), strict=True))
        pairs = zip(units["gene"].map(genes), units["group"].map(chosen.called), strict=True)
        named_rows(left, [", ".join(shortened(name, 1.0, 7) for name in pair if name) for pair in pairs], 2.2)
        named_rows(right, [""] * len(order))
        right.set_xlabel("elpd_loo minus the best (nats),\nwith one standard error")
    else:
        left.set_ylabel("Genes, once for each group" if rows["group"].nunique() > 1 else "Genes")
        whole_numbers(left, "y")
        _mark_two_errors(right, errors[order].max())
    _gap_scale(right, (gaps - few * errors)[order].min(), (gaps + few * errors)[order].max())


def _draw_chances(axes: Axes, chances: np.ndarray, labels: list[str], few: bool) -> None:
    """Where genes outnumber what can be seen, a stripe is the mean of several."""
    edges = np.linspace(0, len(chances), min(len(chances), _MOST_STRIPES) + 1).astype(int)
    stripes = np.add.reduceat(chances, edges[:-1]) / np.diff(edges)[:, None]
    wins = np.bincount(chances.argmax(axis=1), minlength=len(labels))
    for place, (label, ends) in enumerate(zip(labels, stripes.cumsum(axis=1).T, strict=True)):
        key, colour = f"{label} (likeliest for {wins[place]:,})", COLOURS[place]
        if few:
            axes.barh(edges[:-1], stripes[:, place], left=ends - stripes[:, place], color=colour, label=key)
        else:
            axes.stairs(ends, edges, orientation="horizontal", fill=True, zorder=-place, color=colour, label=key)
    axes.set(xlim=(0, 1), ylim=(len(chances), 0), xlabel="Posterior probability of each model")


def _mark_two_errors(axes: Axes, largest: float) -> None:
    errors = np.geomspace(0.01, top := max(1.5 * largest, 2), 100)
    axes.plot(-2 * errors, errors, "--", color=INK, linewidth=0.8, label="Two standard errors behind")
    axes.set_yscale("symlog", linthresh=1, linscale=0.6)
    axes.yaxis.set_major_formatter(lambda value, _: number(value))
    axes.set(ylim=(0, top), xlabel="elpd_loo minus the best (nats)", ylabel="Its standard error (nats)")
