"""Many genes of `fit`: the model's rates against each other, and the counts' own Fano factor against their mean."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from burstfit.arrays import Ints
from burstfit.commands.statuses import OK, POOR_FIT_P
from burstfit.messages import counted
from burstfit.models.base import Model
from burstfit.models.quantities import MEAN, Parameter
from burstfit.plots.groups import first_groups
from burstfit.plots.page import Page
from burstfit.plots.points import MOST_NAMED, Names, cloud, crosses, point_area
from burstfit.plots.style import BLUE, GREY, INK, ORANGE, RED, blank, logarithmic
from burstfit.plots.text import shortened
from burstfit.readable.cautions import CAUTIONS
from burstfit.readable.hours import as_shown
from burstfit.readable.labels import capitalised, with_unit
from burstfit.readable.saved import model_of
from burstfit.readable.selection import Selection

_POOR_FIT = f"Poor fit: fit_p < {POOR_FIT_P}"
_MOST_GROUPS = 6
_SHOWN_INTERVALS = 8
"""Among more than `MOST_NAMED` genes, only this many show their intervals."""


class Plane(NamedTuple):
    """The two estimates that a panel draws against each other."""

    across: Parameter
    up: Parameter

    @property
    def columns(self) -> list[str]:
        return [self.across.name, self.up.name]

    def as_shown(self, rows: pd.DataFrame) -> "Plane":
        """With its rates in hours, if all these genes have a half-life."""
        return Plane(as_shown(self.across, rows), as_shown(self.up, rows))

    def identified(self, rows: pd.DataFrame) -> Ints:
        """How many of the two each gene's data determine. What is not kinetic, such as the mean, always counts."""
        doubtful = {parameter.name for parameter in self if parameter.is_kinetic}
        return np.array([2 - len(doubtful.difference(names.split(","))) for names in rows["identified"]])


class _Mark(NamedTuple):
    label: str
    colour: str
    marker: str


_MARKS = (
    _Mark("Neither identified", GREY, "v"),
    _Mark("One identified", ORANGE, "s"),
    _Mark("Both identified", BLUE, "o"),
)
"""By the number that `Plane.identified` gives."""
_CAUTION_MARKERS = {"extrinsic": "P", "technical": "X"}
"""The caution `poor_fit` needs none, since every poor fit is ringed."""


def by_mark(rows: pd.DataFrame, plane: Plane) -> list[tuple[_Mark, pd.DataFrame]]:
    """Each mark with its genes. A gene has that of its caution, or else that of how many rates are identified."""
    cautions = rows.get("caution", pd.Series("", rows.index))  # runs of format version 1 lack the column
    marks = list(_MARKS)
    places = plane.identified(rows)
    for name, marker in _CAUTION_MARKERS.items():
        places[cautions.str.contains(name).to_numpy(bool)] = len(marks)
        marks.append(_Mark(capitalised(CAUTIONS[name].label), INK, marker))
    return [(mark, rows[places == place]) for place, mark in enumerate(marks)]


def _ring_poor_fits(axes: Axes, rows: pd.DataFrame, x: str, y: str, label: str) -> None:
    """Draw a ring around each gene that fits poorly. An empty `label` adds nothing to the legend."""
    poor = rows[rows["fit_p"] < POOR_FIT_P]
    look = {"s": 3 * point_area(len(rows)), "facecolors": "none", "edgecolors": RED, "linewidths": 0.5}
    cloud(axes, poor[x], poor[y], len(rows), label=label, **look)


def planes_of(model: Model) -> list[Plane]:
    """The model's kinetic parameters, two at a time in its own order. An odd one at the end is not drawn.

    The telegraph thus gets frequency against size. A model with just one gets that against the mean.
    """
    rates = model.kinetic_parameters
    if len(rates) == 1:
        return [Plane(MEAN, rates[0])]
    return [Plane(across, up) for across, up in zip(rates[::2], rates[1::2], strict=False)]


def draw(page: Page, chosen: Selection) -> None:
    """Draw a row of panels for each group, on axes that the groups share."""
    model = model_of(chosen.result)
    planes = planes_of(model)
    page.title = counted(chosen.rows["gene"].nunique(), "gene")
    page.remarks += [f"Model: {model.name}.", chosen.assumptions(), *chosen.left_out()]
    groups = first_groups(page, chosen, _MOST_GROUPS)
    if planes:
        page.remarks.append("Points are medians; those not identified are no measurements.")
    is_narrow = len(planes) > 1
    height = 2.7 if is_narrow or len(groups) > 2 else 3.4
    first_panels: list[Axes] = []
    for band, group in zip(page.bands(*[height] * len(groups)), groups, strict=True):
        panels = page.panels(band, len(planes) + 1)
        panels[0].set_title(shortened(group.label, 2.0))
        fitted = group.rows[group.rows["status"] == OK]
        if fitted.empty:
            for axes in panels:
                blank(axes, "No gene was fitted." if axes is panels[0] else "")
            continue
        # The page has one legend, which can count the genes of only one panel.
        tally = len(groups) == 1 and len(planes) == 1
        for axes, plane in zip(panels[:-1], planes, strict=True):
            draw_rates(
                page,
                axes,
                fitted,
                plane,
                chosen.level,
                shown=plane.as_shown(chosen.rows),
                tally=tally,
                is_narrow=is_narrow,
            )
        _draw_fano(page, panels[-1], fitted, planes, is_narrow)
        for axes, above in zip(panels, first_panels, strict=False):
            axes.sharex(above)
            axes.sharey(above)
            above.autoscale()
        first_panels = first_panels or panels


def draw_rates(
    page: Page,
    axes: Axes,
    rows: pd.DataFrame,
    plane: Plane,
    level: str,
    *,
    shown: Plane | None = None,
    tally: bool = True,
    is_narrow: bool = False,
) -> None:
    """Draw each gene's medians, marked by any caution or by how many of the two are identified, and ringed if poor.

    Args:
        page: Gets the genes' names, to place once the layout is known.
        axes: The panel.
        rows: The genes' rows in the run's table.
        plane: What to draw against what.
        level: The intervals' probability, for the legend.
        shown: The plane in the units of the axes, if those are not the plane's own.
        tally: Whether the legend counts the genes with each mark.
        is_narrow: Whether the label under the panel needs two lines.
    """
    shown = shown or plane
    x, y = shown.columns
    are_few = len(rows) <= MOST_NAMED
    logarithmic(axes)
    for mark, own in by_mark(rows, plane):
        label = f"{mark.label} ({len(own):,})" if tally else mark.label
        cloud(axes, own[x], own[y], len(rows), color=mark.colour, marker=mark.marker, label=label)
        if are_few:
            crosses(axes, own, x, y, color=mark.colour, alpha=0.35)
    poor_fits = (rows["fit_p"] < POOR_FIT_P).sum()
    _ring_poor_fits(axes, rows, x, y, f"{_POOR_FIT} ({poor_fits:,})" if tally else _POOR_FIT)
    if are_few:
        axes.plot([], [], color=GREY, linewidth=0.6, label=f"{level} intervals")
        page.names.append(Names(axes, rows["gene"].tolist(), rows[shown.columns]))
    else:
        some = _far_apart(rows, shown)
        crosses(axes, some, x, y, color=INK, zorder=3, label=f"{level} intervals of {len(some)} genes")
        axes.scatter(some[x], some[y], s=5, color=INK, linewidths=0, zorder=3)
    axes.set(xlabel=with_unit(shown.across, "\n" if is_narrow else " "), ylabel=with_unit(shown.up))


def _far_apart(rows: pd.DataFrame, plane: Plane) -> pd.DataFrame:
    """A few typical genes, each as far as can be from those before it, so that their intervals can be told apart."""
    typical = rows.sample(MOST_NAMED, random_state=0)
    points = np.log(typical[plane.columns].to_numpy())
    picked = [0]
    while len(picked) < _SHOWN_INTERVALS:
        to_nearest_picked = np.linalg.norm(points[:, None] - points[picked], axis=2).min(axis=1)
        picked.append(int(to_nearest_picked.argmax()))
    return typical.iloc[picked]


def _draw_fano(page: Page, axes: Axes, rows: pd.DataFrame, planes: list[Plane], is_narrow: bool) -> None:
    """The plain counts' Fano factor against their mean. Beside a single plane, genes keep the marks they have there."""
    rows = rows[rows["observed_fano"] > 0]
    mean = rows["observed_mean"]
    fano = rows["observed_fano"]
    logarithmic(axes)
    if len(planes) == 1:
        for mark, own in by_mark(rows, planes[0]):
            cloud(axes, own["observed_mean"], own["observed_fano"], len(rows), color=mark.colour, marker=mark.marker)
    else:
        cloud(axes, mean, fano, len(rows), color=INK)
    _ring_poor_fits(axes, rows, "observed_mean", "observed_fano", "" if planes else _POOR_FIT)
    axes.axhline(1, color=INK, linestyle="--", linewidth=0.8, label="Poisson")
    between = "\n" if is_narrow else " "
    axes.set_xlabel(f"Observed mean{between}({MEAN.unit})")
    axes.set_ylabel(f"Observed Fano factor{between}(variance / mean)")
    if len(rows) <= MOST_NAMED:
        axes.margins(0.12)  # room for the outermost names
        page.names.append(Names(axes, rows["gene"].tolist(), np.column_stack([mean, fano])))
