"""`diff`: the change in frequency against the change in size."""

import numpy as np
from matplotlib.axes import Axes

from burstfit.commands.diff.gene import FOLDS
from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.plots.page import Page
from burstfit.plots.points import MOST_NAMED, Names, cloud, crosses, forest
from burstfit.plots.selection import REASONS, Selection
from burstfit.plots.style import BLUE, GREEN, GREY, INK, ORANGE, RED, blank, logarithmic, named_rows
from burstfit.plots.words import chance, estimate, number, shortened
from burstfit.runs.table import ESTIMATE_ENDINGS

_CALLS = {
    "none": (GREY, "o"),
    "unresolved": (ORANGE, "v"),
    "frequency": (BLUE, "s"),
    "size": (RED, "^"),
    "both": (GREEN, "D"),
}
_X, _Y, _MEAN = FOLDS
_FEW_GENES = 10


def draw_many(page: Page, chosen: Selection) -> None:
    rows = chosen.rows[chosen.rows["status"] == OK]
    page.title = counted(len(chosen.rows), "gene")
    page.remarks += [*_preamble(chosen), *chosen.left_out(), "Points are posterior medians."]
    if rows.empty:
        blank(page.panels(page.bands(1.0)[0], 1)[0], "No gene could be compared.")
        return
    rows = rows.assign(level=(rows["mean_a"] + rows["mean_b"]) / 2).sort_values("change_q")
    plane, means = page.panels(page.bands(3.5)[0], 2)
    logarithmic(means, "x")
    called = rows[rows["call"] != "none"]
    marked = rows if len(rows) <= _FEW_GENES else called if len(called) <= MOST_NAMED else rows[:0]
    named = rows if len(rows) <= MOST_NAMED else marked
    for call, (colour, marker) in _CALLS.items():
        own, among = rows[rows["call"] == call], len(rows if call == "none" else called)
        cloud(plane, own[_X], own[_Y], among, color=colour, marker=marker, label=f"{call} ({len(own):,})")
        cloud(means, own["level"], own[_MEAN], among, color=colour, marker=marker)
        crosses(plane, marked[marked["call"] == call], _X, _Y, color=colour, alpha=0.45)
    if len(marked):
        plane.plot([], [], color=GREY, linewidth=0.6, label=f"{chosen.level} intervals")
        page.names.append(Names(plane, marked["gene"].tolist(), marked[[_X, _Y]]))
    page.names.append(Names(means, named["gene"].tolist(), named[["level", _MEAN]]))
    _frame_plane(plane)
    means.axhline(0, color=INK, linewidth=0.5, zorder=0)
    means.set(xlabel="Mean of the two sides (molecules per cell)", ylabel="Mean count (log₂ fold change)")


def draw_one(page: Page, chosen: Selection) -> None:
    row = chosen.rows.iloc[0]
    page.title = str(chosen.gene)
    page.remarks += _preamble(chosen)
    if row["status"] != OK:
        facts = "\n".join(_side(chosen, side) for side in "ab")
        blank(page.panels(page.bands(1.0)[0], 1)[0], f"Not compared: {REASONS[row['status']]}.\n\n{facts}")
        return
    page.remarks += [_side(chosen, side) for side in "ab"]
    plane, folds = page.panels(page.bands(3.2)[0], 2, width_ratios=(1.6, 1), wspace=0.06)
    colour, draws = _CALLS[row["call"]][0], [chosen.draws(name) for name in (_X, _Y)]
    cloud(plane, draws[0], draws[1], len(draws[0]), color=colour, label="Posterior draws")
    crosses(plane, chosen.rows, _X, _Y, color=INK, linewidth=1, zorder=3, label=f"{chosen.level} intervals")
    _frame_plane(plane)
    forest(folds, [[row[name + ending] for name in FOLDS] for ending in ESTIMATE_ENDINGS], colour)
    doubts = (row[name] for name in ("frequency_q", "size_q", "change_q"))
    names = zip(("Burst frequency", "Burst size", "Mean count"), FOLDS, doubts, strict=True)
    named_rows(folds, [""] * len(FOLDS))
    texts = [f"{words}\n{estimate(row, name)}\nq {chance(q)}" for words, name, q in names]
    folds.set_yticklabels(texts)
    folds.axvline(0, color=INK, linewidth=0.5)
    folds.set(xlabel="log₂ fold change", title=f"Call: {row['call']}")


def _preamble(chosen: Selection) -> list[str]:
    a, b = (_name(chosen, side) for side in "ab")
    shuffled = ["The cells' labels are shuffled, so every call is false."] if chosen.settings["permute"] else []
    return [f"Changes are {b} over {a}, called at a false-discovery rate of {chosen.settings['fdr']:g}.", *shuffled]


def _name(chosen: Selection, side: str) -> str:
    return shortened(chosen.called(chosen.rows[f"group_{side}"].iloc[0]), 1.5)


def _side(chosen: Selection, side: str) -> str:
    row = chosen.rows.iloc[0]
    mean = "" if np.isnan(row[f"mean_{side}"]) else f", mean {number(row[f'mean_{side}'])}"
    return f"{_name(chosen, side)}: {counted(row[f'cells_{side}'], 'cell')}{mean}."


def _frame_plane(axes: Axes) -> None:
    """The view always includes no change."""
    low, high = np.minimum(axes.dataLim.min, -0.2), np.maximum(axes.dataLim.max, 0.2)
    across, up = np.transpose([low - 0.07 * (high - low), high + 0.07 * (high - low)])
    axes.axhline(0, color=INK, linewidth=0.5, zorder=0)
    axes.axvline(0, color=INK, linewidth=0.5, zorder=0)
    axes.axline((0, 0), slope=-1, color=INK, linewidth=0.6, linestyle=":", label="Frequency × size unchanged")
    axes.set(xlim=across, ylim=up)
    axes.set(xlabel="Burst frequency (log₂ fold change)", ylabel="Burst size (log₂ fold change)")
