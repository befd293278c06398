"""`diff`: the change in frequency against the change in size."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec

from burstfit.arrays import Floats
from burstfit.commands.diff.gene import REPLICATE_ARRAYS
from burstfit.commands.diff.results import REPLICATES
from burstfit.commands.statuses import OK
from burstfit.messages import counted, option
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, MEAN, Quantity
from burstfit.plots.groups import group_labels
from burstfit.plots.page import Page
from burstfit.plots.points import MOST_NAMED, Names, cloud, crosses, forest
from burstfit.plots.style import BLUE, GREEN, GREY, INK, ORANGE, RED, blank, logarithmic, named_rows, whole_numbers
from burstfit.plots.text import shortened, told_apart
from burstfit.readable.diff import comparison_of, is_called, preamble, strongest_first
from burstfit.readable.labels import heading, interval, p_value, reason, typeset
from burstfit.readable.rows import SummaryRow, rows_of
from burstfit.readable.selection import Selection
from burstfit.runs.table import ESTIMATE_ENDINGS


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
CHANGES = (_FREQUENCY, _SIZE, _MEAN)
CALLS = {
    "none": (GREY, "o"),
    "unresolved": (ORANGE, "v"),
    "frequency": (BLUE, "s"),
    "size": (RED, "^"),
    "both": (GREEN, "D"),
}
"""The colour and marker of each."""
_FEW_GENES = 10
_STRONGEST = 12
"""So many calls are listed by name."""
_MOST_COMPARISONS = 40
_ROW_HEIGHT = 0.16
"""In inches."""
_LARGEST_LOG_ERROR = 1.5
"""A replicate's CV² is not drawn if its log has a larger sampling error."""
_LEAST_VIEW = 0.2
"""The plane reaches at least this far to each side of no change."""


def draw_many(page: Page, chosen: Selection) -> None:
    """List the strongest calls. Below them, draw every gene of a single comparison, or count the calls of several."""
    page.title = counted(chosen.rows["gene"].nunique(), "gene")
    page.remarks += [*_preamble(chosen), *chosen.left_out(), "Points are posterior medians."]
    rows = chosen.rows[chosen.rows["status"] == OK]
    if rows.empty:
        page.say_only("No gene could be compared.")
        return
    rows = rows.iloc[strongest_first(rows)]  # These get the first choice of a place for their names, too.
    strongest = rows[is_called(rows)][:_STRONGEST]
    comparisons = comparison_of(chosen.rows).unique().tolist()
    is_single = len(comparisons) == 1
    height = 3.5 if is_single else _list_height(min(len(comparisons), _MOST_COMPARISONS))
    is_listed = len(strongest) > 0 and (len(rows) > _FEW_GENES or not is_single)
    *upper, lower = page.bands(*[_list_height(len(strongest))] * is_listed, height)
    if is_listed:
        names = strongest["gene"] if is_single else strongest["gene"] + ", " + comparison_of(strongest)
        _draw_list(page, upper[0], strongest, names.tolist(), f"The strongest calls, with {chosen.level} intervals")
    if is_single:
        _draw_clouds(page, lower, chosen, rows)
    else:
        _draw_tallies(page.panel(lower), rows, _first_comparisons(page, comparisons))


def _list_height(rows: int) -> float:
    return 0.7 + _ROW_HEIGHT * rows


def _first_comparisons(page: Page, comparisons: list[str]) -> list[str]:
    """Those that there is room for. The page gets a remark on how to see one alone."""
    first = f"These are the first {_MOST_COMPARISONS} comparisons. " if len(comparisons) > _MOST_COMPARISONS else ""
    page.remarks.append(f"{first}{option('group')} draws any one comparison.")
    return comparisons[:_MOST_COMPARISONS]


def _draw_list(page: Page, band: SubplotSpec, rows: pd.DataFrame, names: list[str], title: str) -> None:
    """A line for each row, with its three fold changes side by side, and its call."""
    colours = [CALLS[call][0] for call in rows["call"]]
    panels = page.panels(band, 3)
    for axes, change in zip(panels, CHANGES, strict=True):
        forest(axes, rows[[change.fold + ending for ending in ESTIMATE_ENDINGS]].to_numpy().T, colours)
        named_rows(axes, names if axes is panels[0] else [""] * len(rows))
        axes.axvline(0, color=INK, linewidth=0.5)
        axes.set(xlabel=f"{heading(change.quantity)} (log₂)")
    panels[0].set_title(title)
    panels[-1].set_yticklabels(rows["call"])
    panels[-1].tick_params(axis="y", labelleft=False, labelright=True)


def _draw_tallies(axes: Axes, rows: pd.DataFrame, comparisons: list[str]) -> None:
    """A bar for each comparison, made of its calls of each kind."""
    tallies = pd.crosstab(comparison_of(rows), rows["call"]).reindex(comparisons, columns=list(CALLS), fill_value=0)
    left = np.zeros(len(comparisons))
    for call, (colour, _) in CALLS.items():
        if call != "none":
            axes.barh(range(len(comparisons)), tallies[call], left=left, color=colour, label=call)
            left = left + tallies[call].to_numpy()
    named_rows(axes, told_apart(comparisons))
    whole_numbers(axes, "x")
    axes.set(xlabel="Genes called", xlim=(0, 1.05 * max(left.max(), 1)))


def _draw_clouds(page: Page, band: SubplotSpec, chosen: Selection, rows: pd.DataFrame) -> None:
    """Each gene's two changes on the left, and its change in mean against its mean on the right."""
    rows = rows.assign(average=(rows["mean_a"] + rows["mean_b"]) / 2)
    called = rows[is_called(rows)]
    singled_out = _singled_out(rows, called)
    plane, means = page.panels(band, 2)
    logarithmic(means, "x")
    for call, (colour, marker) in CALLS.items():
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
    """The genes that get intervals and a name: all if they are few, else the calls, or the strongest of many."""
    if len(rows) <= _FEW_GENES:
        return rows
    return called if len(called) <= MOST_NAMED else called[:_STRONGEST]


def draw_one(page: Page, chosen: Selection) -> None:
    """Draw the joint posterior of the chosen gene's two changes, beside its three fold changes and its replicates.

    A gene with several comparisons gets a list of their fold changes.
    """
    page.title = chosen.gene
    page.remarks += _preamble(chosen)
    if len(chosen.rows) > 1:
        _draw_comparisons(page, chosen)
        return
    (row,) = rows_of(chosen.rows)
    sides = [_describe_side(chosen, row, side) for side in "ab"]
    if not row.is_ok:
        page.say_only("\n".join([f"Not compared: {reason(row.status)}.", "", *sides]))
        return
    page.remarks += sides
    colour, _ = CALLS[row.text("call")]
    replicates = _replicates_of(chosen, row)
    band, *lower = page.bands(3.2, *([2.0] if len(replicates) else []))
    plane, folds = page.panels(band, 2, width_ratios=(1.6, 1), wspace=0.06)
    frequency, size = (_draws(chosen, change) for change in (_FREQUENCY, _SIZE))
    cloud(plane, frequency, size, len(frequency), color=colour, label="Posterior draws")
    label = f"{chosen.level} intervals"
    crosses(plane, chosen.rows, _FREQUENCY.fold, _SIZE.fold, color=INK, linewidth=1, zorder=3, label=label)
    _frame_plane(plane)
    _draw_folds(folds, row, colour)
    if lower:
        _draw_replicates(page.panels(lower[0], 2), chosen, replicates)


def _draw_comparisons(page: Page, chosen: Selection) -> None:
    """One gene's fold changes in each of its comparisons."""
    page.remarks += chosen.left_out()
    rows = chosen.rows[chosen.rows["status"] == OK]
    if rows.empty:
        page.say_only("No comparison could be made.")
        return
    names = _first_comparisons(page, comparison_of(rows).tolist())
    (band,) = page.bands(_list_height(len(names)))
    _draw_list(page, band, rows[: len(names)], told_apart(names), f"Medians and {chosen.level} intervals")


def _draws(chosen: Selection, change: _Change) -> Floats:
    """Of one fold change, in the one row that is chosen."""
    comparisons = comparison_of(chosen.result.table).unique().tolist()
    by_comparison = chosen.saved.draws(change.fold, chosen.gene).reshape(-1, len(comparisons))
    return by_comparison[:, comparisons.index(comparison_of(chosen.rows).iloc[0])]


def _replicates_of(chosen: Selection, row: SummaryRow) -> pd.DataFrame:
    """The rows of `replicates.tsv` that a row compared, with its gene's values and a column `side` of 0 or 1."""
    if REPLICATES not in chosen.result.tables:
        return pd.DataFrame()
    table = chosen.result.tables[REPLICATES].frame()
    (gene,) = chosen.saved.position(chosen.gene)
    values = {key.removeprefix("replicates/"): chosen.saved.variable(key)[gene] for key in REPLICATE_ARRAYS}
    table = table.assign(side=table["group"].map({row.text("group_a"): 0, row.text("group_b"): 1}), **values)
    if "within" in table:
        table = table[table["within"] == row.text("within")]
    return table.dropna()


def _draw_replicates(panels: list[Axes], chosen: Selection, replicates: pd.DataFrame) -> None:
    """Each replicate's mean and its excess variation, with lines that join pairs."""
    labels = {"mean": f"Mean ({MEAN.unit})", "cv2": "CV² beyond Poisson"}
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        known = replicates[replicates[f"{name}_log_se"] < _LARGEST_LOG_ERROR] if name == "cv2" else replicates
        if known.empty:
            blank(axes, "The counts are too low to show\neach replicate's variation.")
            continue
        logarithmic(axes, "y")
        for _, pair in known.groupby("name"):
            axes.plot(pair["side"], pair[name], color=GREY, linewidth=0.6, zorder=1)
        cloud(axes, known["side"], known[name], len(known), color=INK, label="Replicates")
        axes.set_xticks([0, 1], [_side_label(chosen, side) for side in "ab"])
        axes.set(xlim=(-0.5, 1.5), ylabel=label)


def _draw_folds(axes: Axes, row: SummaryRow, colour: str) -> None:
    """A row for each fold change, with its interval and q-value written beside it."""
    forest(axes, np.transpose([row.estimate(change.fold) for change in CHANGES]), colour)
    texts = []
    for change in CHANGES:
        fold = interval(row.estimate(change.fold), typeset)
        texts.append(f"{heading(change.quantity)}\n{fold}\n{p_value('q', row.number(change.q))}")
    named_rows(axes, [""] * len(CHANGES))
    axes.set_yticklabels(texts)  # `named_rows` would put each on one line
    axes.axvline(0, color=INK, linewidth=0.5)
    axes.set(xlabel="log₂ fold change", title=f"Call: {row.text('call')}")


def _preamble(chosen: Selection) -> list[str]:
    return preamble(chosen.rows, chosen.settings, lambda name: shortened(name, 1.5), group_labels(chosen))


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
