"""One gene of `fit` or `hier`: its counts against the posterior predictive, and its posterior against the prior."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.gridspec import SubplotSpec

from burstfit.arrays import Floats
from burstfit.commands.rates import in_lifetimes
from burstfit.commands.statuses import OK, UNCONVERGED
from burstfit.data.cells import NO_SITE_CALL
from burstfit.messages import counted
from burstfit.models import Model, model_from
from burstfit.plots.checks import NOT_KEPT, Check
from burstfit.plots.corner import Sample, draw_corner
from burstfit.plots.hier import gene_model
from burstfit.plots.page import WIDTH, Page
from burstfit.plots.points import forest
from burstfit.plots.replicas import MOST_BINS, MOST_BINS_IF_SMALL, Bins, Prediction
from burstfit.plots.selection import REASONS, Selection
from burstfit.plots.style import BLUE, COLOURS, GREY, blank, logarithmic, named_rows
from burstfit.plots.words import chance, estimate, number, quantity, shortened, with_unit
from burstfit.runs.table import ESTIMATE_ENDINGS

_FEW_GROUPS, _MOST_GROUPS, _MOST_TIMES, _COLUMNS = 3, 24, 16, 4

type _Section = tuple[float, Callable[[SubplotSpec], None]]
"""A height, and what draws there."""


class _Group(NamedTuple):
    name: str
    row: Any
    values: Floats | None
    """The parameters' draws, where it was fitted."""
    check: Check | None
    colour: str

    @property
    def caption(self) -> str:
        if self.values is None:
            return f"Not fitted: {REASONS[self.row['status']]}"
        status = "" if self.row["status"] == OK else f", {self.row['status']}"
        verdict = "" if math.isnan(self.row["fit_p"]) else f", fit_p {chance(self.row['fit_p'])}"
        return counted(self.row["cells"], "cell") + status + verdict

    def summary(self, parameter: str) -> str:
        doubt = "\nnot identified" if self.lacks(parameter) else ""
        if parameter in self.row.get("misleading_medians", "").split(","):
            doubt += "\nthe median misleads"
        return f"{quantity(parameter)}\n{estimate(self.row, parameter)}{doubt}"

    def lacks(self, parameter: str) -> bool:
        """Whether it is a rate that the data leave open."""
        return parameter.startswith(("burst", "koff")) and parameter not in self.row["identified"].split(",")


def draw(page: Page, chosen: Selection) -> None:
    model = _model(chosen)
    page.title = str(chosen.gene)
    page.remarks += [f"Model: {model.name}.", chosen.assumptions()]
    if chosen.command == "hier":
        page.remarks.append("The prior is the population.")
    if "start" in chosen.settings:
        page.remarks.append(f"Start: {chosen.settings['start']}.")
    groups = _groups(page, chosen, model)
    fitted, few = [group for group in groups if group.values is not None], len(groups) <= _FEW_GROUPS
    sections: list[_Section] = []
    if groups[0].check is None:
        page.remarks.append(NOT_KEPT)
    elif few:
        sections += [section for group in groups for section in _checks(page, chosen, group)]
    else:
        titles = [f"{shortened(group.name, 1.3)}\n{group.caption.removeprefix('Not fitted: ')}" for group in groups]
        sections.append(_histograms(page, [(title, group.check) for title, group in zip(titles, groups, strict=True)]))
    if fitted:
        page.remarks.append(f"Estimates are medians with {chosen.level} intervals.")
        sections += [_intervals(page, model, fitted)] if len(groups) > 1 else []
        sections += [_corner(page, model, fitted, titled=len(groups) == 1)] if few else []
    sections = sections or [(1.0, lambda band: blank(page.panels(band, 1)[0], groups[0].caption))]
    for (_, paint), band in zip(sections, page.bands(*(height for height, _ in sections)), strict=True):
        paint(band)


def _model(chosen: Selection) -> Model:
    if chosen.command == "hier":
        return gene_model(chosen)
    return model_from(chosen.settings)


def _groups(page: Page, chosen: Selection, model: Model) -> list[_Group]:
    rows = chosen.groups(_MOST_GROUPS, page.remarks)
    cells = {name: own for name in rows if (own := chosen.cells(name)) is not None}
    counts = np.concatenate([np.zeros(0, np.int64), *(own.counts for own in cells.values())])
    bins, groups = Bins.of(counts, MOST_BINS if len(rows) <= _FEW_GROUPS else MOST_BINS_IF_SMALL), []
    for place, (name, own) in enumerate(rows.items()):
        row, colour = own.iloc[0], COLOURS[place] if len(rows) <= _FEW_GROUPS else BLUE
        draws = {parameter: chosen.draws(parameter, name) for parameter in model.parameter_names}
        values, prediction = None, None
        if row["status"] != UNCONVERGED and np.isfinite(list(draws.values())).all():
            values = np.array(list(draws.values()))
            prediction = Prediction(model, model.x_from(draws), chosen.settings["ci"])
        check = Check(cells[name], bins, prediction, colour) if cells else None
        groups.append(_Group(chosen.called(name), row, values, check, colour))
    return groups


def _checks(page: Page, chosen: Selection, group: _Group) -> list[_Section]:
    """All of a group's cells, and then those of each time and of each number of sites."""
    check = group.check
    assert check is not None
    sized = len(np.unique(check.cells.sizes)) > 1
    times, sites = _by_time(chosen, group.row, check), _by_sites(check, chosen.settings["copies"])
    when = ", at " + times[0][0].partition("\n")[0] if len(times) == 1 else ""

    def overall(band: SubplotSpec) -> None:
        panels = page.panels(band, 2 + sized)
        check.histogram(panels[0])
        check.ecdf(panels[1])
        if sized:
            check.against_size(panels[2])
        name = f"{shortened(group.name, 2.5)}: " if group.name else ""
        panels[0].set_title(name + group.caption + when)

    return [(2.0, overall), *(_histograms(page, split) for split in (times, sites) if len(split) > 1)]


def _by_time(chosen: Selection, row: Any, check: Check) -> list[tuple[str, Check]]:
    """Many distinct times are gathered into spans."""
    times = check.cells.times
    if times is None or not len(times):
        return []
    unit, per_unit = "lifetimes", 1.0
    if (given := chosen.result.record["input"]["options"].get("time_unit", unit)) != unit:
        unit, per_unit = given, in_lifetimes("time", np.ones(1), given, row["half_life_h"])[0]
    distinct, panels = np.unique(times), []
    for span in np.array_split(distinct, len(distinct) if len(distinct) <= _MOST_TIMES else 2 * _COLUMNS):
        cells = check.cells.subset(np.isin(times, span))
        when = " to ".join(dict.fromkeys(number(time / per_unit) for time in span[[0, -1]]))
        own = replace(check, cells=cells, bins=Bins.of(cells.counts, MOST_BINS_IF_SMALL))
        panels.append((f"{when} {unit}\n{counted(len(cells.counts), 'cell')}", own))
    return panels


def _by_sites(check: Check, copies: int) -> list[tuple[str, Check]]:
    sites = check.cells.sites
    if sites is None or (sites == NO_SITE_CALL).all():
        return []
    called = replace(
        check, cells=check.cells.subset(sites != NO_SITE_CALL), bins=Bins.of(check.cells.counts, MOST_BINS_IF_SMALL)
    )
    return [
        (f"{counted(active, 'active site')}\n{counted((sites == active).sum(), 'cell')}", replace(called, sites=active))
        for active in range(copies + 1)
    ]


def _histograms(page: Page, checks: list[tuple[str, Any]]) -> _Section:
    rows = math.ceil(len(checks) / _COLUMNS)
    columns = math.ceil(len(checks) / rows)

    def paint(band: SubplotSpec) -> None:
        for axes, (title, check) in zip(page.panels(band, len(checks), columns), checks, strict=True):
            check.histogram(axes)
            axes.set_title(title, size=7)
            for label in (axes.xaxis.label, axes.yaxis.label):
                label.set_fontsize(7)

    return 1.7 * rows, paint


def _intervals(page: Page, model: Model, groups: list[_Group]) -> _Section:
    def paint(band: SubplotSpec) -> None:
        panels = page.panels(band, len(model.parameters))
        for axes, name in zip(panels, model.parameter_names, strict=True):
            ends = [[group.row[name + ending] for group in groups] for ending in ESTIMATE_ENDINGS]
            logarithmic(axes, "x")
            forest(axes, ends, [GREY if group.lacks(name) else group.colour for group in groups])
            named_rows(axes, [group.name if axes is panels[0] else "" for group in groups], 1.0)
            axes.set_xlabel(with_unit(name, "\n"), size=8 if len(panels) <= 3 else 6.5)
        if any(group.lacks(name) for group in groups for name in model.parameter_names):
            panels[-1].plot([], [], "o-", color=GREY, label="Not identified")

    return 0.75 + 0.18 * len(groups), paint


def _corner(page: Page, model: Model, groups: list[_Group], titled: bool) -> _Section:
    samples = [
        Sample(group.values, group.colour, f"Posterior, {shortened(group.name, 1.5)}" if group.name else "Posterior")
        for group in groups
        if group.values is not None
    ]
    titles = [groups[0].summary(name) if titled else quantity(name) for name in model.parameter_names]
    height = min(1.0 + 1.15 * len(titles), 0.8 * WIDTH)
    return height, partial(draw_corner, page, model=model, samples=samples, titles=titles)
