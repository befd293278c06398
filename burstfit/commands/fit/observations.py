"""Transcription sites and times in a table: whether the model can explain them, and which model that is."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from burstfit.commands.rates import checked_start
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.errors import InputError, UsageError
from burstfit.io import Dataset
from burstfit.kinetics.telegraph.transient import LOG_RATE_RANGES
from burstfit.messages import note
from burstfit.models.base import Model
from burstfit.models.telegraph import Telegraph
from burstfit.models.time_course import TimeCourse
from burstfit.quoting import quote
from burstfit.runs.chunks import gene_spans

_PROMOTERS = {"off": "OFF", "on": "ON", "stationary": "at steady state"}
_PRIOR_REACH = 4.0


def for_observations(model: Model, sampler: str, dataset: Dataset, start: str | None) -> Model:
    """The model to fit. Refuses options that do not go together, and cells that no rates could have given."""
    start = checked_start("--time", dataset.has_times, start)
    if not isinstance(model, Telegraph):
        option = "--time" if dataset.has_times else "--site"
        raise UsageError(f"{option} needs a promoter that switches, which {model.name} lacks. Use --model telegraph.")
    if dataset.has_times and (model.backend == "jax" or sampler == "nuts"):
        option = "--backend jax" if model.backend == "jax" else "--sampler nuts"
        raise UsageError(f"{option} is for the steady state only. With --time, leave it out.")
    if dataset.has_sites:
        _check_sites(dataset, model.copies)
    if not dataset.has_times:
        return model
    timed = time_course(model, start, dataset.cells["time"].nunique())
    if (dataset.cells["time"] == 0).any():
        _check_time_zero(dataset, start, model.copies)
    note(f"Start: no mRNA, and the promoter {_PROMOTERS[start]}. `mean` is that of the steady state to come.")
    return timed


def time_course(model: Model, start: str, distinct_times: int) -> TimeCourse:
    """Refuses a prior that the solver's range would cut short."""
    prior = model.prior
    for name, mean, sd, (_, high) in zip(prior.names, prior.means, prior.sds, LOG_RATE_RANGES, strict=True):
        if mean + _PRIOR_REACH * sd > high:
            raise UsageError(
                f"The prior of {name} reaches {math.exp(mean + _PRIOR_REACH * sd):.2g}, but time courses are solved "
                f"up to {math.exp(high):.2g}. Give --prior a smaller median or log sd."
            )
    return TimeCourse.like(model, start, distinct_times)


def _check_sites(dataset: Dataset, copies: int) -> None:
    if found := _first(dataset, lambda cells: cells.sites, lambda cells, sites: sites > copies):
        place, sites = found
        raise InputError(
            f"{place} has {sites} active sites, more than the gene's copies ({copies}). Give the true number with "
            "--copies; leave out cells that have replicated the gene, with --where."
        )


def _check_time_zero(dataset: Dataset, start: str, copies: int) -> None:
    if found := _first(dataset, lambda cells: cells.counts, lambda cells, counts: (cells.times == 0) & (counts > 0)):
        place, count = found
        raise InputError(
            f"{place} has a count of {count:,} at time 0, but --start {start}, like every start, assumes no mRNA at "
            "time 0. Molecules from before the start would be booked as new at the later times too, so dropping "
            "time 0 is no cure. Count only new RNA, or fit one steady condition without --time."
        )
    if start == "stationary" or not dataset.has_sites:
        return
    possible = (NO_SITE_CALL, copies if start == "on" else 0)
    if found := _first(dataset, lambda cells: cells.sites, lambda c, sites: (c.times == 0) & ~np.isin(sites, possible)):
        place, sites = found
        raise InputError(
            f"{place} has {sites} of {copies} sites active at time 0, but --start {start} assumes that every copy is "
            f"{_PROMOTERS[start]} then. Use --start stationary, or correct the site call."
        )


def _first(
    dataset: Dataset,
    read: Callable[[Cells], NDArray[np.int64] | None],
    is_wrong: Callable[[Cells, NDArray[np.int64]], NDArray[np.bool_]],
) -> tuple[str, int] | None:
    """Where the first wrong value is, in words, and the value."""
    for span in gene_spans(len(dataset.genes), dataset.entries):
        block = dataset.block(span)
        values = read(block.entries)
        if values is not None and (wrong := np.flatnonzero(is_wrong(block.entries, values))).size:
            gene, _ = block.unit(int(np.searchsorted(block.starts, wrong[0], "right")) - 1)[:2]
            cell = str(dataset.cells.index[block.cell_index[wrong[0]]])
            return f"{dataset.source}: gene {quote(gene)} in cell {quote(cell)}", int(values[wrong[0]])
    return None
