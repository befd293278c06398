"""What the page draws of a gene's cells: their histogram with the model's prediction, and each replicate's mean."""

from collections import defaultdict
from typing import Any, TypedDict

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.compare.gene import cells_for, draws_name
from burstfit.commands.diff.results import REPLICATES
from burstfit.data.cells import Cells
from burstfit.inference.diagnostics.predictive import ROUGH_DRAWS, expected_histograms
from burstfit.messages import counted
from burstfit.models.base import Model
from burstfit.plots.checks import NOT_KEPT, Check
from burstfit.plots.replicas import Bins
from burstfit.plots.splits import by_time, shown_unit
from burstfit.readable.rows import SummaryRow
from burstfit.readable.saved import SavedArrays, model_labels, model_of
from burstfit.runs.result import Result

MOST_HISTOGRAMS = 3000
"""Only so many rows get their counts drawn, since each needs the model solved."""
MOST_REPLICATE_VALUES = 500_000
"""Over all genes. The genes that stand last in the report go without."""
_NOT_DRAWN = f"This report draws the counts of its first {MOST_HISTOGRAMS:,} rows; run this gene alone to see them."


class Histogram(TypedDict):
    """Some cells in bins of equal width, which start at a count of 0."""

    caption: str
    width: int
    observed: list[int]
    predicted: list[float]
    """The posterior mean of the cells in each bin. Empty where the gene was not fitted."""


def histograms(result: Result, rows: list[SummaryRow]) -> list[list[Histogram] | str]:
    """For each row, its histograms; or else a sentence on why it has none, which is empty where that is plain."""
    drawn: list[list[Histogram] | str] = [""] * len(rows)
    with_molecules = [
        place for place, row in enumerate(rows) if row.has("observed_mean") and row.number("observed_mean")
    ]
    if not with_molecules:
        return drawn
    for place in with_molecules[MOST_HISTOGRAMS:]:
        drawn[place] = _NOT_DRAWN
    places_by_unit = defaultdict(list)
    for place in with_molecules[:MOST_HISTOGRAMS]:
        places_by_unit[rows[place].text("gene"), rows[place].text("group")].append(place)

    saved = SavedArrays(result)
    posteriors = _posteriors(result)
    time_unit = result.record["input"]["options"].get("time_unit")
    units = sorted(places_by_unit, key=lambda unit: saved.position(*unit))  # the file's order, which is quickest
    cells_by_unit = saved.cells_of([rows[place] for place in places_by_unit[unit]] for unit in units)
    for unit, cells in zip(units, cells_by_unit, strict=True):
        gene, group = saved.position(*unit)
        for place in places_by_unit[unit]:
            if cells is None:
                drawn[place] = NOT_KEPT
                continue
            row = rows[place]
            label = row.text("model") if result.record["command"] == "compare" else ""
            model, x = posteriors[label]
            own_x = np.ascontiguousarray(x[:, :, gene, group])
            is_fitted = row.is_ok and np.isfinite(own_x).all()
            whole = Check(cells_for(label, cells), Bins.of(cells.counts), None)
            times = by_time(whole, *shown_unit(time_unit, model, row))
            parts = [(f"{part.name}: ", part.check) for part in times] or [("", whole)]
            drawn[place] = [
                _histogram(name, check.cells, check.bins, model, own_x if is_fitted else None) for name, check in parts
            ]
    return drawn


def _posteriors(result: Result) -> dict[str, tuple[Model, Floats]]:
    """Each model with a few draws of every gene's `x`, (parameters, draws, genes, groups).

    They are by the label that `compare` gives the model; the one model of any other run has the label "".
    """
    saved = SavedArrays(result)
    posteriors = {}
    for label in model_labels(result) if result.record["command"] == "compare" else [""]:
        model = model_of(result, label or None)
        draws = {
            name: saved.few_draws(draws_name(label, name) if label else name, ROUGH_DRAWS)
            for name in model.parameter_names
        }
        shape = draws[model.parameter_names[0]].shape
        with np.errstate(divide="ignore"):
            posteriors[label] = model, model.x_from(draws).reshape(-1, *shape)
    return posteriors


def _histogram(name: str, cells: Cells, bins: Bins, model: Model, x: Floats | None) -> Histogram:
    beyond = cells.counts[cells.counts > bins.top]
    caption = name + counted(len(cells), "cell") + ("" if cells.nascent is None else ", mature counts")
    if len(beyond):
        caption += f"; {len(beyond):,} beyond the axis, up to {beyond.max():,}"
    predicted = []
    if x is not None:
        by_count = expected_histograms(model, cells, x, bins.top).mean(axis=1)
        predicted = np.add.reduceat(by_count, bins.edges[:-1]).round(2).tolist()
    observed = bins.histogram(bins.below(cells.counts)).tolist()
    return Histogram(caption=caption, width=bins.width, observed=observed, predicted=predicted)


def replicates(result: Result, rows: list[SummaryRow]) -> dict[str, Any] | None:
    """The rows of `replicates.tsv`, and for each gene its mean in each of them. None without that table."""
    if REPLICATES not in result.tables:
        return None
    saved = SavedArrays(result)
    means = saved.variable("replicates/mean")
    genes = list(dict.fromkeys(row.text("gene") for row in rows if row.is_ok))
    by_gene = [
        (gene, [float(f"{mean:.4g}") if np.isfinite(mean) else None for mean in means[saved.position(gene)].tolist()])
        for gene in genes[: MOST_REPLICATE_VALUES // means.shape[1]]
    ]
    return {"rows": result.tables[REPLICATES].frame().astype(str).to_dict("records"), "means": by_gene}
