"""What the page shows of each kind of run. The fields of these classes are the names that its script reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from burstfit.arrays import Floats
from burstfit.commands.statuses import OK
from burstfit.commands.summaries import REAL, reported_estimates
from burstfit.models.quantities import BURST_FREQUENCY, MEAN
from burstfit.plots import diff as diff_figure
from burstfit.plots.many_genes import by_mark, planes_of
from burstfit.plots.style import BLUE, colour_of, marker_of
from burstfit.readable import compare, design, diff, fit
from burstfit.readable.hours import as_shown
from burstfit.readable.labels import heading, reason_in_full, with_unit
from burstfit.readable.rows import SummaryRow
from burstfit.readable.saved import model_labels, model_of
from burstfit.runs.result import Result


class Axis(NamedTuple):
    """One direction of the overview plot."""

    column: str
    label: str
    is_log: bool


class Mark(NamedTuple):
    """How some rows look in the overview plot."""

    label: str
    colour: str
    marker: str
    """As matplotlib names it."""
    rows: pd.Index


class Interval(NamedTuple):
    """An estimate that is listed for the chosen row."""

    column: str
    label: str
    unit: str
    rate: str = ""
    """Its name in the column `identified`, if that speaks of it."""
    is_derived: bool = False
    """Whether it follows from the rates, and so is listed only where all of those are identified."""


@dataclass(frozen=True)
class View:
    """With only its title, it shows a plain table."""

    title: str
    columns: Sequence[str] = ()
    """Those of the table on the page. By default, all."""
    axes: Sequence[Axis] = ()
    """Across and up; none where there is no overview plot."""
    marks: Sequence[Mark] = ()
    intervals: Sequence[Interval] = ()
    has_log_intervals: bool = True
    interest: Floats | None = None
    """Per row: the higher, the earlier its gene stands in a long table."""
    describe: Callable[[SummaryRow, list[SummaryRow]], str] = field(default=lambda row, rows: "")
    """The paragraph on a row, which is given with all the rows of its gene."""


_OBSERVED_MEAN = Axis("observed_mean", f"Observed mean ({MEAN.unit})", True)
_OBSERVED_FANO = Axis("observed_fano", "Observed Fano factor (variance / mean)", True)


def view_of(result: Result) -> View:
    """The view that suits the run's command."""
    match result.record["command"]:
        case "fit":
            return _of_rates(result, "Bursting kinetics")
        case "hier":
            return _of_rates(result, "Bursting across genes")
        case "compare":
            return _of_models(result)
        case "diff":
            return _of_changes(result)
        case "design":
            return View("What each experiment would measure", design.ESSENTIAL)
    return View("Results")


def _of_rates(result: Result, title: str) -> View:
    table = result.table
    model = model_of(result)
    fitted = table[table["status"] == OK]
    axes = [_OBSERVED_MEAN, _OBSERVED_FANO]
    marks = [Mark("Fitted", BLUE, "o", fitted.index)]
    planes = planes_of(model)
    if planes and len(fitted):
        axes = [Axis(own.name, with_unit(own), True) for own in planes[0].as_shown(table)]
        marks = [Mark(*look, rows.index) for look, rows in by_mark(fitted, planes[0])]

    rates = [parameter.name for parameter in model.kinetic_parameters]
    intervals: dict[str, Interval] = {}
    for quantity in (*model.parameters, *reported_estimates(model)):
        rate = quantity.name if quantity.name in rates else ""
        is_derived = quantity not in (*model.parameters, *model.headline)
        shown = as_shown(quantity, table)
        in_real_molecules = Interval(
            quantity.name + REAL, f"{heading(quantity)} in real molecules", "", rate, is_derived
        )
        for interval in (Interval(shown.name, heading(shown), shown.unit, rate, is_derived), in_real_molecules):
            intervals.setdefault(interval.label, interval)

    determined = table["identified"].str.contains(BURST_FREQUENCY.name).to_numpy(float)
    ci = result.record["settings"]["ci"]
    return View(
        title,
        columns=fit.essential_columns(result),
        axes=axes,
        marks=marks,
        intervals=[interval for interval in intervals.values() if f"{interval.column}_lower" in table],
        interest=determined + table["observed_mean"].fillna(0).rank(pct=True).to_numpy(),
        describe=lambda row, _: fit.describe(row, model, ci),
    )


def _of_models(result: Result) -> View:
    table = result.table
    marks = [
        Mark(label, colour_of(place), marker_of(place), table.index[table["model"] == label])
        for place, label in enumerate(model_labels(result))
    ]

    def verdict(row: SummaryRow, rows: list[SummaryRow]) -> str:
        return compare.describe([other for other in rows if other.text("group") == row.text("group")], result)

    return View(
        "Which model describes the counts",
        columns=compare.ESSENTIAL,
        axes=[_OBSERVED_MEAN, Axis("probability", "Probability of the model", False)],
        marks=marks,
        interest=table["observed_mean"].fillna(0).to_numpy(),
        describe=verdict,
    )


def _of_changes(result: Result) -> View:
    table = result.table
    changes = diff_figure.CHANGES
    return View(
        "Changes in bursting",
        columns=diff.essential_columns(result),
        axes=[Axis(change.fold, change.axis_label, False) for change in changes[:2]],
        marks=[Mark(call, *look, table.index[table["call"] == call]) for call, look in diff_figure.CALLS.items()],
        intervals=[Interval(change.fold, heading(change.quantity), "log₂ fold change") for change in changes],
        has_log_intervals=False,
        interest=-np.argsort(diff.strongest_first(table)).astype(float),
        describe=lambda row, _: diff.MEANINGS[row.text("call")] if row.is_ok else reason_in_full(row.status),
    )
