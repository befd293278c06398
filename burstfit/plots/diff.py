"""`diff`: the change in frequency against the change in size."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, MEAN, Quantity
from burstfit.plots.groups import group_labels
from burstfit.plots.page import Page
from burstfit.plots.points import MOST_NAMED, Names, cloud, crosses, forest
from burstfit.plots.style import BLUE, GREEN, GREY, INK, ORANGE, RED, logarithmic, named_rows
from burstfit.plots.text import shortened
from burstfit.report.labels import heading, interval, p_value, reason, typeset
from burstfit.report.rows import SummaryRow, rows_of
from burstfit.report.selection import Selection


class _Change(NamedTuple):
    """The columns of one quantity's log₂ fold change and of its q-value."""

    quantity: Quantity
    fold: str
    q: str

    @property
    def axis_label(self) -> str:
        return f"{heading(self.quantity)} (log₂ fold change)"


_FREQUENCY = _Change(BURST_FREQUENCY, "frequency_log2fc", "frequency_q")
_SIZE = _Change(BURST_SIZE, "size_log2fc", "size_q")
_MEAN = _Change(MEAN, "mean_log2fc", "change_q")
_CALLS = {
    "none": (GREY, "o"),
    "unresolved": (ORANGE, "v"),
    "frequency": (BLUE, "s"),
    "size": (RED, "^"),
    "both": (GREEN, "D"),
}
"""The colour and marker of each."""
_FEW_GENES = 10
_LEAST_VIEW = 0.2
"""The plane reaches at least this far to each side of no change."""


def draw_many(page: Page, chosen: Selection) -> None:
    """Draw each gene's two changes on the left, and its change in mean against its mean on the right."""
    page.title = counted(len(chosen.rows), "gene")
    page.remarks += [*_preamble(chosen), *chosen.left_out(), "Points are posterior medians."]
    rows = chosen.rows[chosen.rows["status"] == OK]
    if rows.empty:
        page.say_only("No gene could be compared.")
        return
    # The surest changes come first, and so get the first choice of a place for their names.
    rows = rows.assign(average=(rows["mean_a"] + rows["mean_b"]) / 2).sort_values(_MEAN.q)
    called = rows[rows["call"] != "none"]
    singled_out = _singled_out(rows, called)
    (band,) = page.bands(3.5)
    plane, means = page.panels(band, 2)
    logarithmic(means, "x")
    for call, (colour, marker) in _CALLS.items():
        own = rows[rows["call"] == call]
        among = len(rows) if call == "none" else len(called)  # so that a few calls stand out of a large cloud
        label = f"{call} ({len(own):,})"
        cloud(plane, own[_FREQUENCY.fold], own[_SIZE.fold], among, color=colour, marker=marker, label=label)
        cloud(means, own["average"], own[_MEAN.fold], among, color=colour, marker=marker)
        crosses(plane, singled_out[singled_out["call"] == call], _FREQUENCY.fold, _SIZE.fold, color=colour, alpha=0.45)
    if len(singled_out):
        plane.plot([], [], color=GREY, linewidth=0.6, label=f"{chosen.level} intervals")
        page.names.append(Names(plane, singled_out["gene"].tolist(), singled_out[[_FREQUENCY.fold, _SIZE.fold]]))
    named = rows if len(rows) <= MOST_NAMED else singled_out
    page.names.append(Names(means, named["gene"].tolist(), named[["average", _MEAN.fold]]))
    _frame_plane(plane)
    means.axhline(0, color=INK, linewidth=0.5, zorder=0)
    means.set(xlabel=f"Mean of the two sides ({MEAN.unit})", ylabel=_MEAN.axis_label)


def _singled_out(rows: pd.DataFrame, called: pd.DataFrame) -> pd.DataFrame:
    """The genes that get intervals and a name: all if they are few, else those with a call if these are, else none."""
    if len(rows) <= _FEW_GENES:
        return rows
    return called if len(called) <= MOST_NAMED else rows[:0]


def draw_one(page: Page, chosen: Selection) -> None:
    """Draw the joint posterior of the chosen gene's two changes, beside its three fold changes."""
    (row,) = rows_of(chosen.rows)
    page.title = chosen.gene
    page.remarks += _preamble(chosen)
    sides = [_describe_side(chosen, row, side) for side in "ab"]
    if not row.is_ok:
        page.say_only("\n".join([f"Not compared: {reason(row.status)}.", "", *sides]))
        return
    page.remarks += sides
    colour, _ = _CALLS[row.text("call")]
    (band,) = page.bands(3.2)
    plane, folds = page.panels(band, 2, width_ratios=(1.6, 1), wspace=0.06)
    frequency, size = (chosen.saved.draws(change.fold, chosen.gene) for change in (_FREQUENCY, _SIZE))
    cloud(plane, frequency, size, len(frequency), color=colour, label="Posterior draws")
    label = f"{chosen.level} intervals"
    crosses(plane, chosen.rows, _FREQUENCY.fold, _SIZE.fold, color=INK, linewidth=1, zorder=3, label=label)
    _frame_plane(plane)
    _draw_folds(folds, row, colour)


def _draw_folds(axes: Axes, row: SummaryRow, colour: str) -> None:
    """A row for each fold change, with its interval and q-value written beside it."""
    changes = (_FREQUENCY, _SIZE, _MEAN)
    forest(axes, np.transpose([row.estimate(change.fold) for change in changes]), colour)
    texts = []
    for change in changes:
        fold = interval(row.estimate(change.fold), typeset)
        texts.append(f"{heading(change.quantity)}\n{fold}\n{p_value('q', row.number(change.q))}")
    named_rows(axes, [""] * len(changes))
    axes.set_yticklabels(texts)  # `named_rows` would put each on one line
    axes.axvline(0, color=INK, linewidth=0.5)
    axes.set(xlabel="log₂ fold change", title=f"Call: {row.text('call')}")


def _preamble(chosen: Selection) -> list[str]:
    """Sentences on what was compared, and how."""
    a, b = (_side_label(chosen, side) for side in "ab")
    sentences = [f"Changes are {b} over {a}, called at a false-discovery rate of {chosen.settings['fdr']:g}."]
    if chosen.settings["permute"]:
        sentences.append("The cells' labels are shuffled, so every call is false.")
    return sentences


def _side_label(chosen: Selection, side: str) -> str:
    """What the figure calls the condition on side `a` or `b`."""
    return shortened(group_labels(chosen)[chosen.rows[f"group_{side}"].iloc[0]], 1.5)


def _describe_side(chosen: Selection, row: SummaryRow, side: str) -> str:
    """`control: 200 cells, mean 4.1.`"""
    mean = f", mean {typeset(row.number(f'mean_{side}'))}" if row.has(f"mean_{side}") else ""
    return f"{_side_label(chosen, side)}: {counted(row.whole(f'cells_{side}'), 'cell')}{mean}."


def _frame_plane(axes: Axes) -> None:
    """Label the plane of the two changes, and mark where either, or their product, is unchanged."""
    lower_left = np.minimum(axes.dataLim.min, -_LEAST_VIEW)
    upper_right = np.maximum(axes.dataLim.max, _LEAST_VIEW)
    margin = 0.07 * (upper_right - lower_left)
    across, up = np.transpose([lower_left - margin, upper_right + margin])
    axes.axhline(0, color=INK, linewidth=0.5, zorder=0)
    axes.axvline(0, color=INK, linewidth=0.5, zorder=0)
    axes.axline((0, 0), slope=-1, color=INK, linewidth=0.6, linestyle=":", label="Frequency × size unchanged")
    axes.set(xlim=across, ylim=up, xlabel=_FREQUENCY.axis_label, ylabel=_SIZE.axis_label)
