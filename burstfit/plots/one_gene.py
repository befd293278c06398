"""One gene of `fit` or `hier`: its counts against the posterior predictive, and its posterior against the prior."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.gridspec import SubplotSpec

from burstfit.arrays import Floats
from burstfit.commands.statuses import UNCONVERGED
from burstfit.messages import counted
from burstfit.models.base import Model
from burstfit.models.hours import restated
from burstfit.models.nascent import NascentModel
from burstfit.models.quantities import Parameter
from burstfit.plots import splits
from burstfit.plots.checks import NOT_KEPT, Check
from burstfit.plots.corner import Sample, draw_corner
from burstfit.plots.course import draw_moments
from burstfit.plots.groups import first_groups
from burstfit.plots.page import WIDTH, Page
from burstfit.plots.pairs import draw_pair_check
from burstfit.plots.points import forest
from burstfit.plots.replicas import MOST_BINS, MOST_BINS_IF_SMALL, Bins, Prediction
from burstfit.plots.splits import Part
from burstfit.plots.style import BLUE, COLOURS, GREY, TICK_TYPE, logarithmic, named_rows, type_size_for
from burstfit.plots.text import shortened
from burstfit.readable.course import start_in_words
from burstfit.readable.hier import gene_model
from burstfit.readable.labels import heading, interval, listed, p_value, reason, typeset, with_unit
from burstfit.readable.rows import SummaryRow, rows_of
from burstfit.readable.saved import model_of
from burstfit.readable.selection import Selection

_FEW_GROUPS = 3
"""Up to this many groups get every panel, and a colour each. More get only a histogram and intervals."""
_MOST_GROUPS = 24
_MOST_COLUMNS = 4


class _Section(NamedTuple):
    """A band of the page. The page is divided once, so all heights must be known before anything is drawn."""

    height: float
    draw: Callable[[SubplotSpec], None]


@dataclass(frozen=True)
class _GroupFit:
    """The gene's fit in one group of cells."""

    label: str
    row: SummaryRow
    draws: dict[str, Floats]
    """By parameter. Empty where it was not fitted."""
    check: Check | None
    """None where the run did not keep its counts."""
    colour: str

    @property
    def outcome(self) -> str:
        """`200 cells, fit_p = 0.4`, under a line for a poor fit; or why there is no fit."""
        if not self.draws:
            return reason(self.row.status)
        facts = [counted(self.row.whole("cells"), "cell")]
        if not self.row.is_ok:  # `hier` estimates a gene even if all its counts are zero
            facts.append(self.row.status)
        if self.row.has("fit_p"):
            facts.append(p_value("fit_p", self.row.number("fit_p")))
        return ("Poor fit\n" if self.row.fits_poorly else "") + ", ".join(facts)

    @property
    def caption(self) -> str:
        return self.outcome if self.draws else f"Not fitted: {self.outcome}"

    def summary(self, parameter: Parameter, shown: Parameter) -> str:
        """A parameter's name, its estimate as it is `shown`, and any doubts about that, a line each."""
        lines = [heading(shown), interval(self.row.estimate(shown.name), typeset)]
        if self.row.leaves_open(parameter):
            lines.append("not identified")
            lines += [f"({caution.label})" for caution in self.row.cautions[:1]]
        if parameter.name in self.row.names("misleading_medians"):
            lines.append("the median misleads")
        return "\n".join(lines)


def draw(page: Page, chosen: Selection) -> None:
    """Draw the chosen gene, in each of its groups."""
    model = gene_model(chosen.result, chosen.gene) if chosen.command == "hier" else model_of(chosen.result)
    page.title = chosen.gene
    page.remarks += [f"Model: {model.name}.", chosen.assumptions()]
    if chosen.command == "hier":
        page.remarks.append("The prior is the population.")
    if isinstance(model, NascentModel):
        page.remarks.append("With nascent counts; a plain count is the mature one.")
    if model.start:
        page.remarks.append(f"Start: {start_in_words(model)}.")
    groups = _group_fits(page, chosen, model)
    page.remarks += _doubts(groups)
    sections = _count_sections(page, chosen, model, groups) + _posterior_sections(page, chosen, model, groups)
    if not sections:
        page.say_only(groups[0].caption)
        return
    bands = page.bands(*(section.height for section in sections))
    for section, band in zip(sections, bands, strict=True):
        section.draw(band)


def _doubts(groups: list[_GroupFit]) -> list[str]:
    """A sentence for a poor fit and one for each caution, which name the groups that they concern."""
    concerned: dict[str, list[str]] = defaultdict(list)
    for group in groups:
        if group.row.fits_poorly:
            concerned["The model describes the counts poorly"].append(group.label)
        for caution in group.row.cautions:
            concerned[f"No rate is identified, since {caution.reason}"].append(group.label)
    sentences = []
    for doubt, labels in concerned.items():
        named = listed([shortened(label, 1.3) for label in labels])
        where = named if len(labels) <= _FEW_GROUPS else counted(len(labels), "group")
        sentences.append(f"{doubt} ({where})." if where else f"{doubt}.")
    return sentences


def _group_fits(page: Page, chosen: Selection, model: Model) -> list[_GroupFit]:
    """Read each group's draws and cells. Each gets bins of its own, since groups can differ a hundredfold."""
    groups = first_groups(page, chosen, _MOST_GROUPS)
    are_few = len(groups) <= _FEW_GROUPS
    cells = [chosen.saved.cells(chosen.gene, group.name) for group in groups]
    most_bins = MOST_BINS if are_few else MOST_BINS_IF_SMALL
    fits = []
    for place, (group, own_cells) in enumerate(zip(groups, cells, strict=True)):
        (row,) = rows_of(group.rows)
        colour = COLOURS[place] if are_few else BLUE
        draws = {name: chosen.saved.draws(name, chosen.gene, group.name) for name in model.parameter_names}
        if row.status == UNCONVERGED or not np.isfinite(list(draws.values())).all():
            draws = {}
        prediction = Prediction(model, model.x_from(draws), chosen.settings["ci"]) if draws else None
        check = (
            None if own_cells is None else Check(own_cells, Bins.of(own_cells.counts, most_bins), prediction, colour)
        )
        fits.append(_GroupFit(group.label, row, draws, check, colour))
    return fits


def _count_sections(page: Page, chosen: Selection, model: Model, groups: list[_GroupFit]) -> list[_Section]:
    """The counts against their prediction: overall, and then by time, copies and number of sites."""
    checked = [(group, group.check) for group in groups if group.check is not None]
    if not checked:
        page.remarks.append(NOT_KEPT)
        return []
    if len(groups) > _FEW_GROUPS:
        return [_histograms(page, [Part(shortened(own.label, 1.3), own.outcome, check) for own, check in checked])]
    sections = []
    for group, check in checked:
        unit, one_unit = splits.shown_unit(chosen.reading_options.get("time_unit"), model, group.row)
        times = splits.by_time(check, unit, one_unit)
        sites = splits.by_sites(check, model.copies)
        in_group = f"{shortened(group.label, 2.5)}: " if group.label else ""
        at_time = f", at {times[0].name}" if len(times) == 1 else ""
        sections.append(_overall(page, check, in_group + group.caption + at_time))
        if isinstance(model, NascentModel) and group.draws:
            x = model.x_from(group.draws)
            sections.append(_Section(2.2, partial(draw_pair_check, page, model, check.cells, x, group.row)))
        if len(times) > 1:
            sections.append(_against_time(page, check, model, unit, one_unit))
        sections += [_histograms(page, parts) for parts in (times, splits.by_copies(check), sites) if len(parts) > 1]
    return sections


def _posterior_sections(page: Page, chosen: Selection, model: Model, groups: list[_GroupFit]) -> list[_Section]:
    """The groups' intervals side by side, and the corner plot."""
    fitted = [group for group in groups if group.draws]
    if not fitted:
        return []
    page.remarks.append(f"Estimates are medians with {chosen.level} intervals.")
    sections = []
    if len(groups) > 1:
        sections.append(_intervals(page, model, fitted))
    if len(groups) <= _FEW_GROUPS:
        sections.append(_corner(page, model, fitted, with_estimates=len(groups) == 1))
    return sections


def _overall(page: Page, check: Check, title: str) -> _Section:
    """A histogram, an ECDF and, where the cells differ in size, the count against that."""
    has_sizes = len(np.unique(check.cells.exposures)) > 1

    def draw_in(band: SubplotSpec) -> None:
        panels = page.panels(band, 3 if has_sizes else 2)
        panels[0].set_title(title)
        check.histogram(panels[0])
        check.ecdf(panels[1])
        if has_sizes:
            check.against_size(panels[2])

    return _Section(2.0, draw_in)


def _against_time(page: Page, check: Check, model: Model, unit: str, one_unit: float) -> _Section:
    """The mean and the spread of a time course."""
    return _Section(1.9, lambda band: draw_moments(page.panels(band, 2), check, model.copies, unit, one_unit))


def _histograms(page: Page, parts: list[Part]) -> _Section:
    """A small histogram of each part, in rows of about equal length."""
    rows = math.ceil(len(parts) / _MOST_COLUMNS)
    columns = math.ceil(len(parts) / rows)

    def draw_in(band: SubplotSpec) -> None:
        for axes, part in zip(page.panels(band, len(parts), columns), parts, strict=True):
            part.check.histogram(axes)
            axes.set_title(f"{part.name}\n{part.caption}", size=TICK_TYPE)
            axes.xaxis.label.set_fontsize(TICK_TYPE)
            axes.yaxis.label.set_fontsize(TICK_TYPE)

    return _Section(1.7 * rows, draw_in)


def _intervals(page: Page, model: Model, groups: list[_GroupFit]) -> _Section:
    """A panel for each parameter, with a row for each group. Estimates that are not identified are grey."""

    def draw_in(band: SubplotSpec) -> None:
        panels = page.panels(band, len(model.parameters))
        for axes, parameter in zip(panels, model.parameters, strict=True):
            shown = groups[0].row.shown(parameter)
            estimates = [group.row.estimate(shown.name) for group in groups]
            colours = [GREY if group.row.leaves_open(parameter) else group.colour for group in groups]
            logarithmic(axes, "x")
            forest(axes, np.transpose(estimates), colours)
            named_rows(axes, [group.label if axes is panels[0] else "" for group in groups], 1.0)
            axes.set_xlabel(with_unit(shown, "\n"), size=type_size_for(len(panels)))
            if GREY in colours:
                axes.plot([], [], "o-", color=GREY, label="Not identified")

    return _Section(0.75 + 0.18 * len(groups), draw_in)


def _corner(page: Page, model: Model, groups: list[_GroupFit], with_estimates: bool) -> _Section:
    """The groups' posteriors over the prior. `with_estimates` writes the first group's over the diagonal."""
    samples = [
        Sample(group.draws, group.colour, f"Posterior, {shortened(group.label, 1.5)}" if group.label else "Posterior")
        for group in groups
    ]
    row = groups[0].row
    half_life = row.number("half_life_h") if row.has("half_life_h") else None
    titles = []
    for parameter in model.parameters:
        shown = parameter if half_life is None else restated(parameter)
        titles.append(groups[0].summary(parameter, shown) if with_estimates else heading(shown))
    height = min(1.0 + 1.15 * len(model.parameters), 0.9 * WIDTH)
    return _Section(height, lambda band: draw_corner(page, band, model, samples, titles, half_life))
