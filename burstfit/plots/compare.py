"""`compare`: each model's predictive ECDF over the data, and the scores with their errors."""

import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec

from burstfit.arrays import Floats, Ints
from burstfit.commands.compare.gene import cells_for, draws_name
from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.plots.checks import NOT_KEPT, Check
from burstfit.plots.groups import Group, first_groups, group_labels
from burstfit.plots.page import Page
from burstfit.plots.points import cloud, forest
from burstfit.plots.replicas import Bins, Prediction
from burstfit.plots.style import INK, TICK_TYPE, blank, colour_of, marker_of, named_rows, whole_numbers
from burstfit.plots.text import shortened, told_apart
from burstfit.readable.labels import probability, reason, typeset
from burstfit.readable.rows import rows_of
from burstfit.readable.saved import model_labels, model_of
from burstfit.readable.selection import Selection
from burstfit.settings.sampling import DEFAULT_CI

_MOST_GROUPS = 4
_MOST_COLUMNS = 4
_MOST_NAMED = 50
"""Up to this many genes get a named row each."""
_MOST_STRIPES = 1000
_ROW_HEIGHT = 0.17
_ELPD_GAP = "elpd_loo minus the best (nats)"


def draw_one(page: Page, chosen: Selection) -> None:
    """Draw two bands for each group of the chosen gene: the models' ECDFs, and their scores."""
    page.title = chosen.gene
    page.remarks += [chosen.assumptions(), "Scores have one standard error, on a scale that is linear near 0."]
    groups = first_groups(page, chosen, _MOST_GROUPS)
    models = len(model_labels(chosen.result))
    heights = [2.1 * math.ceil(models / _MOST_COLUMNS), 0.7 + _ROW_HEIGHT * models]
    bands = page.bands(*heights * len(groups))
    for group, upper, lower in zip(groups, bands[::2], bands[1::2], strict=True):
        _draw_ecdfs(page, upper, chosen, group)
        statuses = group.rows["status"].tolist()
        if OK in statuses:
            _draw_scores(page, lower, group.rows)
        else:
            blank(page.panel(lower), f"No model was fitted: {reason(statuses[0])}.")


def _draw_ecdfs(page: Page, band: SubplotSpec, chosen: Selection, group: Group) -> None:
    """A panel for each model."""
    cells = chosen.saved.cells(chosen.gene, group.name)
    if cells is None:
        blank(page.panel(band), NOT_KEPT)
        return
    bins = Bins.of(cells.counts)
    rows = rows_of(group.rows)
    panels = page.panels(band, len(rows), min(len(rows), _MOST_COLUMNS))
    for place, (axes, row) in enumerate(zip(panels, rows, strict=True)):
        label = row.text("model")
        prediction = _prediction(chosen, group, label) if row.is_ok else None
        Check(cells_for(label, cells), bins, prediction, colour_of(place)).ecdf(axes, "Observed")
        lines = [shortened(group.label, 1.3), label, "" if row.is_ok else row.status]
        axes.set_title("\n".join(line for line in lines if line))
        axes.xaxis.label.set_fontsize(TICK_TYPE)
        if place % _MOST_COLUMNS:
            axes.set(ylabel="", yticklabels=[])


def _prediction(chosen: Selection, group: Group, label: str) -> Prediction:
    """What the model with this label predicts for the chosen gene."""
    model = model_of(chosen.result, label)
    draws = {
        name: chosen.saved.draws(draws_name(label, name), chosen.gene, group.name) for name in model.parameter_names
    }
    return Prediction(model, model.x_from(draws), DEFAULT_CI)


def _draw_scores(page: Page, band: SubplotSpec, rows: pd.DataFrame) -> None:
    """How far each model trails the best, in elpd and in log evidence."""
    elpd, evidence = page.panels(band, 2)
    _draw_gaps(elpd, rows["elpd_diff"], rows["dse"], [""] * len(rows))
    named_rows(elpd, rows["model"].tolist())
    elpd.set_xlabel(_ELPD_GAP)

    endings = ["" if math.isnan(value) else f", probability {probability(value)}" for value in rows["probability"]]
    _draw_gaps(evidence, rows["log_evidence"] - rows["log_evidence"].max(), rows["log_evidence_se"], endings)
    named_rows(evidence, [""] * len(rows))
    evidence.set_xlabel("Log evidence minus the best (nats)")


def _draw_gaps(axes: Axes, gaps: pd.Series, errors: pd.Series, endings: list[str]) -> None:
    """A row for each model, with its gap and standard error written to the right, and then its ending."""
    forest(axes, [gaps, gaps - errors, gaps + errors], [colour_of(place) for place in range(len(gaps))])
    _gap_scale(axes, (gaps - errors).min(), (gaps + errors).max())
    for place, (gap, error, ending) in enumerate(zip(gaps, errors, endings, strict=True)):
        if not math.isnan(gap):
            text = "best" if gap == 0 else f"{typeset(gap)} ± {typeset(error, 2)}"
            axes.text(1.02, place, text + ending, transform=axes.get_yaxis_transform(), va="center", size=TICK_TYPE)


def _gap_scale(axes: Axes, low: float, high: float) -> None:
    """An x axis that is linear near 0 and logarithmic beyond, as one model may trail by 1 and another by 10,000."""
    axes.set_xscale("symlog", linthresh=1, linscale=0.6)
    axes.set_xlim(min(1.6 * low, -1.2), max(1.3 * high, 0.3))
    decades_between_marks = 1 if low > -2000 else 2
    powers = 10.0 ** np.arange(0, 10, decades_between_marks)
    axes.xaxis.set_major_locator(ticker.FixedLocator([*-powers[::-1], 0, *powers]))
    axes.xaxis.set_major_formatter(lambda value, _: typeset(value))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.axvline(0, color=INK, linewidth=0.6, zorder=0)


class _Scores(NamedTuple):
    """Of the genes that every model could fit, once for each group. Those that favour the first model come first."""

    first_rows: Ints
    """Where each gene's rows start in the selection."""
    probabilities: Floats
    """(genes, models), like the two below."""
    gaps: Floats
    """elpd minus the best model's."""
    errors: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame, models: int) -> Self:
        probabilities, gaps, errors = (
            rows[column].to_numpy().reshape(-1, models) for column in ("probability", "elpd_diff", "dse")
        )
        scored = np.flatnonzero(~np.isnan(probabilities).any(axis=1))
        order = scored[np.argsort(probabilities[scored] @ np.arange(models))]
        return cls(order * models, probabilities[order], gaps[order], errors[order])


def draw_many(page: Page, chosen: Selection) -> None:
    """Draw each gene's model probabilities on the left, and how far each model trails in elpd on the right."""
    page.title = counted(chosen.rows["gene"].nunique(), "gene")
    page.remarks += [chosen.assumptions(), *chosen.left_out()]
    scores = _Scores.of(chosen.rows, len(model_labels(chosen.result)))
    if not len(scores.first_rows):
        page.say_only("No gene was fitted by every model.")
    elif len(scores.first_rows) <= _MOST_NAMED:
        _draw_named_genes(page, chosen, scores)
    else:
        _draw_crowd(page, chosen, scores)


def _draw_named_genes(page: Page, chosen: Selection, scores: _Scores) -> None:
    """A row for each gene."""
    genes, models = scores.probabilities.shape
    (band,) = page.bands(0.9 + _ROW_HEIGHT * max(genes, 4))
    left, right = page.panels(band, 2)
    starts = scores.probabilities.cumsum(axis=1) - scores.probabilities
    ends = np.array([scores.gaps, scores.gaps - scores.errors, scores.gaps + scores.errors])
    for place, key in enumerate(_keys(chosen, scores)):
        colour = colour_of(place)
        left.barh(range(genes), scores.probabilities[:, place], left=starts[:, place], color=colour, label=key)
        forest(right, ends[:, :, place], colour, shift=0.6 * ((place + 0.5) / models - 0.5))
    _frame_probabilities(left)
    named_rows(left, _row_names(chosen, scores), 2.2)
    named_rows(right, [""] * genes)
    right.set_xlabel(f"{_ELPD_GAP},\nwith one standard error")
    _gap_scale(right, ends.min(), ends.max())


def _row_names(chosen: Selection, scores: _Scores) -> list[str]:
    """`gene` or `gene, group` for each row of the scores."""
    rows = chosen.rows.iloc[scores.first_rows]
    distinct = rows["gene"].unique().tolist()
    gene_labels = dict(zip(distinct, told_apart(distinct), strict=True))
    pairs = zip(rows["gene"].map(gene_labels), rows["group"].map(group_labels(chosen)), strict=True)
    return [", ".join(shortened(name, 1.0, TICK_TYPE) for name in pair if name) for pair in pairs]


def _draw_crowd(page: Page, chosen: Selection, scores: _Scores) -> None:
    """Stripes of probability, each the mean of several genes if there are very many; and a cloud of gaps."""
    genes = len(scores.first_rows)
    (band,) = page.bands(3.4)
    left, right = page.panels(band, 2)
    edges = np.linspace(0, genes, min(genes, _MOST_STRIPES) + 1).astype(int)
    stripes = np.add.reduceat(scores.probabilities, edges[:-1]) / np.diff(edges)[:, None]
    stacked = stripes.cumsum(axis=1)
    for place, key in enumerate(_keys(chosen, scores)):
        colour = colour_of(place)
        left.stairs(
            stacked[:, place], edges, orientation="horizontal", fill=True, zorder=-place, color=colour, label=key
        )
        trails = scores.gaps[:, place] < 0
        cloud(
            right,
            scores.gaps[trails, place],
            scores.errors[trails, place],
            genes,
            color=colour,
            marker=marker_of(place),
        )
    _frame_probabilities(left)
    left.set(ylim=(genes, 0), ylabel="Genes, once for each group" if chosen.rows["group"].nunique() > 1 else "Genes")
    whole_numbers(left, "y")
    _mark_two_errors(right, scores.errors.max())
    _gap_scale(right, scores.gaps.min(), scores.gaps.max())


def _keys(chosen: Selection, scores: _Scores) -> list[str]:
    """Each model's entry in the legend."""
    labels = model_labels(chosen.result)
    wins = np.bincount(scores.probabilities.argmax(axis=1), minlength=len(labels))
    return [f"{label} (likeliest for {genes:,})" for label, genes in zip(labels, wins, strict=True)]


def _frame_probabilities(axes: Axes) -> None:
    axes.set(xlim=(0, 1), xlabel="Posterior probability of each model")


def _mark_two_errors(axes: Axes, largest_error: float) -> None:
    """Set up the panel of errors against gaps, with the line to the left of which a model is clearly behind."""
    top = max(1.5 * largest_error, 2)
    errors = np.geomspace(0.01, top, 100)
    axes.plot(-2 * errors, errors, "--", color=INK, linewidth=0.8, label="Two standard errors behind")
    axes.set_yscale("symlog", linthresh=1, linscale=0.6)
    axes.yaxis.set_major_formatter(lambda value, _: typeset(value))
    axes.set(ylim=(0, top), xlabel=_ELPD_GAP, ylabel="Its standard error (nats)")
