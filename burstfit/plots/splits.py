"""One gene's cells divided by time, gene copies or active sites, for a histogram of each part."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from burstfit.commands.rates import lifetimes_per_unit
from burstfit.data.cells import NO_SITE_CALL
from burstfit.messages import counted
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


def by_time(check: Check, unit: str, row: SummaryRow) -> list[Part]:
    """A part for each time, named in the user's `unit`; none at steady state. `row` has the gene's half-life."""
    times = check.cells.times
    if times is None or not len(times):
        return []
    half_life = None if unit == "lifetimes" else row.number("half_life_h")
    one_unit = lifetimes_per_unit(unit, half_life)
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
