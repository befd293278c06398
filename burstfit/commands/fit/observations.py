"""Transcription sites and times in a table: whether the model can explain them, and which model that takes."""

from collections.abc import Callable

import numpy as np

from burstfit.arrays import Mask
from burstfit.commands.courses import estimates_half_life, refuse_course_priors, started
from burstfit.commands.rates import checked_start
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.data.dataset import Dataset
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import InputError, UsageError
from burstfit.messages import note, option
from burstfit.models.base import Model
from burstfit.models.priors import PriorChanges
from burstfit.models.stimulus import BASAL, Stimulus
from burstfit.quoting import quote
from burstfit.runs.chunks import gene_spans

_PROMOTERS = {"off": "OFF", "on": "ON", "stationary": "at steady state"}


def for_observations(
    model: Model, sampler: str, dataset: Dataset, start: str | None, stimulus: Stimulus, priors: PriorChanges
) -> Model:
    """The model to fit: that of a time course from `start` where the cells have times, and otherwise `model` itself.

    Refuses options that do not go together, and cells that no rates could have given. `stimulus` is that of a
    `basal` start, and `priors` are for the parameters that a course adds.
    """
    start = checked_start("time", dataset.has_times, start)
    if dataset.has_sites:
        model.require_promoter(option("site"))
        check_sites(dataset, model.copies)
    if dataset.has_copies and sampler == "nuts":
        raise UsageError(
            f"{option('sampler', 'nuts')} takes one number of copies for all cells. With a column, leave it out."
        )
    if not dataset.has_times:
        refuse_course_priors(priors)
        return model
    if sampler == "nuts":
        raise UsageError(
            f"{option('sampler', 'nuts')} is for the steady state only. With {option('time')}, leave it out."
        )
    timed = for_times(model, dataset, start, stimulus, priors)
    check_start(dataset, start, model.copies)
    return timed


def for_times(model: Model, dataset: Dataset, start: str, stimulus: Stimulus, priors: PriorChanges) -> Model:
    """The model of the table's time course, as in `for_observations`."""
    model.require_promoter(option("time"))
    times = dataset.cells["time"].nunique()
    timed = started(model, start, stimulus, estimates_half_life(dataset, priors), priors, times)
    if times > timed.most_times:
        raise InputError(
            f"{dataset.source} has {times:,} distinct times; this model is solved for up to {timed.most_times:,}. "
            "Round the times."
        )
    return timed


def check_start(dataset: Dataset, start: str, copies: int) -> None:
    """Refuse cells that cannot have come from this start, and tell the user what it means for the estimates."""
    if dataset.time_unit in HOURS_PER_UNIT and dataset.half_lives is None:
        note(f"Half-life: estimated from the course. If it is known, give it with {option('half_life')}.")
    if start == BASAL:
        if dataset.cells["time"].nunique() < 2:
            raise UsageError(
                f"{option('start', BASAL)} needs two or more distinct times, to tell basal rates from stimulated ones."
            )
        note("Start: the steady state before the stimulus. The rates and `mean` are those basal ones.")
        return
    if (dataset.cells["time"] == 0).any():
        _check_no_molecules_at_start(dataset, start)
        if dataset.has_sites and start != "stationary":
            _check_sites_at_start(dataset, start, copies)
    note(f"Start: no mRNA, and the promoter {_PROMOTERS[start]}. `mean` is that of the steady state to come.")


def check_sites(dataset: Dataset, copies: int) -> None:
    """Refuse a cell with more active sites than its own number of copies, or if it has none, than `copies`."""
    found = _first_cell(dataset, lambda cells: np.asarray(cells.sites) > cells.copies_or(copies))
    if found is not None:
        place, values = found
        raise InputError(
            f"{place} has {values['sites']} active sites, more than the gene's copies "
            f"({values.get('copies', copies)}). Give the true number with {option('copies')}, as a column if some "
            f"cells have replicated the gene; or leave those out, with {option('where')}."
        )


def _check_no_molecules_at_start(dataset: Dataset, start: str) -> None:
    found = _first_cell(dataset, lambda cells: (cells.times == 0) & (cells.counts > 0))
    if found is not None:
        place, values = found
        raise InputError(
            f"{place} has a count of {values['counts']:,} at time 0, but {option('start', start)} "
            "assumes no mRNA at time 0. Molecules from before the start would be booked as new at the later times too, "
            f"so dropping time 0 is no cure. For cells that have mRNA before a stimulus, use {option('start', BASAL)}."
        )


def _check_sites_at_start(dataset: Dataset, start: str, copies: int) -> None:
    def is_wrong(cells: Cells) -> Mask:
        active = cells.copies_or(copies) if start == "on" else 0
        return (cells.times == 0) & (cells.sites != NO_SITE_CALL) & (np.asarray(cells.sites) != active)

    found = _first_cell(dataset, is_wrong)
    if found is not None:
        place, values = found
        most = values.get("copies", copies)
        raise InputError(
            f"{place} has {values['sites']} of {most} sites active at time 0, but {option('start', start)} assumes "
            f"that every copy is {_PROMOTERS[start]} then. Use {option('start', 'stationary')}, or correct the "
            "site call."
        )


def _first_cell(dataset: Dataset, is_wrong: Callable[[Cells], Mask]) -> tuple[str, dict[str, float]] | None:
    """The first gene and cell that `is_wrong`, in words, and its value of each field of `Cells`; or None."""
    for span in gene_spans(len(dataset.genes), dataset.entries):
        block = dataset.block(span)
        wrong = np.flatnonzero(is_wrong(block.entries))
        if len(wrong):
            entry = wrong[0]
            gene = block.unit(int(np.searchsorted(block.starts, entry, "right")) - 1).gene
            cell = str(dataset.cells.index[block.cell_index[entry]])
            values = {name: own[entry].item() for name, own in block.entries.arrays().items()}
            return f"{dataset.source}: gene {quote(gene)} in cell {quote(cell)}", values
    return None
