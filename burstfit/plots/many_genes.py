"""Many genes of `fit`: frequency against size, and the counts' own Fano factor against their mean."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from burstfit.commands.statuses import OK
from burstfit.messages import counted
from burstfit.plots.page import Page
from burstfit.plots.points import MOST_NAMED, Names, cloud, crosses
from burstfit.plots.selection import Selection
from burstfit.plots.style import BLUE, GREY, INK, ORANGE, blank, logarithmic
from burstfit.plots.words import shortened, with_unit

_MOST_GROUPS, _SHOWN_INTERVALS = 6, 8
_KINDS = {"nb-mixture": ("_1", "_2"), "poisson": ()}
# By how many of frequency and size are identified.
_CLASSES = (("Neither identified", GREY, "v"), ("One identified", ORANGE, "s"), ("Both identified", BLUE, "o"))


def draw(page: Page, chosen: Selection) -> None:
    page.title = counted(chosen.rows["gene"].nunique(), "gene")
    page.remarks += [f"Model: {chosen.settings['model']}.", chosen.assumptions(), *chosen.left_out()]
    kinds, groups = _KINDS.get(chosen.settings["model"], ("",)), chosen.groups(_MOST_GROUPS, page.remarks)
    if kinds:
        page.remarks.append("Points are medians; those not identified lean on the prior.")
    bands = page.bands(*[2.7 if len(kinds) > 1 or len(groups) > 2 else 3.4] * len(groups))
    first: list[Axes] = []
    for band, (group, rows) in zip(bands, groups.items(), strict=True):
        panels, rows = page.panels(band, len(kinds) + 1), rows[rows["status"] == OK]
        panels[0].set_title(shortened(chosen.called(group), 2.0))
        if rows.empty:
            for axes in panels:
                blank(axes, "No gene was fitted." if axes is panels[0] else "")
            continue
        for axes, kind in zip(panels, kinds, strict=False):
            draw_rates(page, axes, rows, chosen.level, kind, tally=len(groups) == len(kinds) == 1)
        _draw_fano(page, panels[-1], rows, kinds)
        for axes, above in zip(panels, first, strict=False):
            axes.sharex(above)
            axes.sharey(above)
            above.autoscale()
        first = first or panels


def draw_rates(page: Page, axes: Axes, rows: pd.DataFrame, level: str, kind: str = "", tally: bool = True) -> None:
    """`kind` is the ending of a mixture's columns. With `tally`, the legend counts the genes."""
    x, y, classes = f"burst_frequency{kind}", f"burst_size{kind}", _identified(rows, kind)
    logarithmic(axes)
    for known, (label, colour, marker) in enumerate(_CLASSES):
        own = rows[classes == known]
        label += f" ({len(own):,})" if tally else ""
        cloud(axes, own[x], own[y], len(rows), color=colour, marker=marker, label=label)
        if len(rows) <= MOST_NAMED:
            crosses(axes, own, x, y, color=colour, alpha=0.35)
    if len(rows) <= MOST_NAMED:
        axes.plot([], [], color=GREY, linewidth=0.6, label=f"{level} intervals")
        page.names.append(Names(axes, rows["gene"].tolist(), rows[[x, y]]))
    else:
        some = _scattered(rows, [x, y])
        crosses(axes, some, x, y, color=INK, zorder=3, label=f"{level} intervals of {len(some)} genes")
        axes.scatter(some[x], some[y], s=5, color=INK, linewidths=0, zorder=3)
    axes.set(xlabel=with_unit(x, "\n" if kind else " "), ylabel=with_unit(y))


def _scattered(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """A few typical genes, each as far as can be from those before it, so that their intervals can be told apart."""
    typical = rows.sample(MOST_NAMED, random_state=0)
    points, picked = np.log(typical[columns].to_numpy()), [0]
    while len(picked) < _SHOWN_INTERVALS:
        picked.append(int(np.linalg.norm(points[:, None] - points[picked], axis=2).min(axis=1).argmax()))
    return typical.iloc[picked]


def _draw_fano(page: Page, axes: Axes, rows: pd.DataFrame, kinds: tuple[str, ...]) -> None:
    rows = rows[rows["observed_fano"] > 0]
    x, y = rows["observed_mean"], rows["observed_fano"]
    logarithmic(axes)
    if len(kinds) == 1:
        classes = _identified(rows, kinds[0])
        for known, (_, colour, marker) in enumerate(_CLASSES):
            cloud(axes, x[classes == known], y[classes == known], len(rows), color=colour, marker=marker)
    else:
        cloud(axes, x, y, len(rows), color=INK)
    between = "\n" if len(kinds) > 1 else " "
    axes.axhline(1, color=INK, linestyle="--", linewidth=0.8, label="Poisson")
    axes.set(xlabel=f"Observed mean{between}(molecules per cell)")
    axes.set(ylabel=f"Observed Fano factor{between}(variance / mean)")
    if len(rows) <= MOST_NAMED:
        axes.margins(0.12)  # room for the outermost names
        page.names.append(Names(axes, rows["gene"].tolist(), np.column_stack([x, y])))


def _identified(rows: pd.DataFrame, kind: str) -> np.ndarray:
    wanted = {f"burst_frequency{kind}", f"burst_size{kind}"}
    return np.array([len(wanted.intersection(names.split(","))) for names in rows["identified"]])
