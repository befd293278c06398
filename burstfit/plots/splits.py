"""One gene's cells divided by time, gene copies or active sites, for a histogram of each part."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from burstfit.commands.rates import lifetimes_per_unit
from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.messages import counted
from burstfit.models.base import Model
from burstfit.models.course_parameters import HALF_LIFE
from burstfit.plots.checks import Check
from burstfit.plots.replicas import MOST_BINS_IF_SMALL, Bins
from burstfit.readable.labels import typeset
from burstfit.readable.rows import SummaryRow

_MOST_TIMES = 16
_SPANS = 8
"""More than `_MOST_TIMES` distinct times are gathered into this many spans."""


class Part(NamedTuple):
    """Some of the cells, and the two lines that stand over their histogram."""

    name: str
    caption: str
    check: Check


def shown_unit(given: str | None, model: Model, row: SummaryRow) -> tuple[str, float]:
    """The unit in which times are shown, and its length among the cells' times.

    Those are in lifetimes, or in hours if the half-life is estimated. They stay so where the run names no unit.
    """
    if HALF_LIFE in model.parameters:
        return given or "h", HOURS_PER_UNIT[given or "h"]
    unit = given or "lifetimes"
    return unit, lifetimes_per_unit(unit, None if unit == "lifetimes" else row.number("half_life_h"))


def by_time(check: Check, unit: str, one_unit: float) -> list[Part]:
    """A part for each time, named in the user's `unit`, which is `one_unit` long; none at steady state."""
    times = check.cells.times
    if times is None or not len(times):
        return []
    distinct = np.unique(times)
    parts = []
    for span in np.array_split(distinct, len(distinct) if len(distinct) <= _MOST_TIMES else _SPANS):
        first, last = (typeset(time / one_unit) for time in span[[0, -1]])
        when = first if first == last else f"{first} to {last}"
        cells = check.cells.subset(np.isin(times, span))
        own = replace(check, cells=cells, bins=Bins.of(cells.counts, MOST_BINS_IF_SMALL))
        parts.append(Part(f"{when} {unit}", counted(len(cells), "cell"), own))
    return parts


def by_copies(check: Check) -> list[Part]:
    """A part for each number of gene copies, of which there is one unless the cells have their own."""
    parts = []
    for copies, members in check.cells.by_copies(1):
        cells = check.cells.subset(members)
        own = replace(check, cells=cells, bins=Bins.of(check.cells.counts, MOST_BINS_IF_SMALL))
        parts.append(Part("1 copy" if copies == 1 else f"{copies} copies", counted(len(cells), "cell"), own))
    return parts


def by_sites(check: Check, copies: int) -> list[Part]:
    """A part for each number of active sites, from 0 to the most copies; none where no sites were counted."""
    sites = check.cells.sites
    if sites is None or (sites == NO_SITE_CALL).all():
        return []
    # Every part keeps all the cells with a call, since the model also predicts how many of them fall into it.
    with_call = check.cells.subset(sites != NO_SITE_CALL)
    whole = replace(check, cells=with_call, bins=Bins.of(check.cells.counts, MOST_BINS_IF_SMALL))
    return [
        Part(counted(active, "active site"), counted((sites == active).sum(), "cell"), replace(whole, sites=active))
        for active in range(with_call.most_copies(copies) + 1)
    ]
