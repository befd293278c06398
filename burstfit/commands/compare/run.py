"""`compare`: the odds between models, and how well each predicts, for each gene."""

from collections.abc import Sequence
from typing import Any, Unpack

from burstfit.arguments import plain_arguments
from burstfit.commands.compare.gene import UNSIZED, Comparer
from burstfit.commands.inputs import check_sampling, dataset_from, note_statuses, read_options
from burstfit.commands.saved import Keeping, saved_draws
from burstfit.commands.summaries import OK
from burstfit.errors import UsageError
from burstfit.inference import choose_sampler, sampler_module
from burstfit.io import Dataset
from burstfit.messages import counted, note
from burstfit.models import MODELS, Model, make_model
from burstfit.models.priors import PriorChanges, parse_priors
from burstfit.options import DEFAULT_CI, DEFAULT_DRAWS, DEFAULT_MIN_CELLS, DEFAULT_SEED, Options
from burstfit.runs.chunks import gene_chunks
from burstfit.runs.folder import SUMMARY, new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Placement, run_chunks
from burstfit.runs.table import Table

_DRAWS_FOR_FIGURES = 48
"""What a transcriptome's run keeps of each model: enough for a predictive distribution."""
FAINT_MEAN = 0.1
_LOO_SECONDS = 1e-8
"""Roughly, for one cell and one draw."""


@plain_arguments
def compare(
    table: Any,
    *,
    models: str | Sequence[str] = "poisson,nb,telegraph",
    sampler: str = "auto",
    draws: int = DEFAULT_DRAWS,
    prior: PriorChanges | str | Sequence[str] | None = None,
    flat_prior: bool = False,
    r_max: float | None = None,
    copies: int | None = None,
    backend: str = "numba",
    min_cells: int = DEFAULT_MIN_CELLS,
    seed: int = DEFAULT_SEED,
    **options: Unpack[Options],
) -> Result:
    """Score each model on each gene of `table`: a path, a DataFrame, an AnnData, or what `read_counts` returned.

    Arguments are the options of `burstfit compare`. Nothing is written unless `out` or `save=True` is given.
    """
    placement = Placement.of(options)
    check_sampling(draws, DEFAULT_CI, min_cells)
    kinds = _kinds(models)
    changes = _share_out(parse_priors(prior), kinds)
    chosen = {
        label: make_model(kind.name, changes[label], 1 if copies is None else copies, backend, flat_prior, r_max)
        for label, kind in kinds.items()
    }
    if sampler == "nuts":
        raise UsageError("--sampler nuts gives no evidence, which compare needs; choose auto, importance or tempering.")
    (sampler,) = {choose_sampler(sampler, model) for model in chosen.values()}
    dataset = dataset_from(table, options, copies)
    _check_dataset(dataset, list(chosen))

    kept = draws if saved_draws(draws, len(dataset.genes)) == draws else _DRAWS_FOR_FIGURES
    comparer = Comparer(chosen, sampler, draws, seed, min_cells, Keeping.of(dataset, kept))
    # A list, because the order of the models is that of the rows.
    settings: dict[str, Any] = {"models": [{"label": label} | model.describe() for label, model in chosen.items()]}
    settings |= {"sampler": sampler, "draws": draws, "seed": seed, "min_cells": min_cells}
    settings |= {"size_factor": dataset.size_factor}
    record = new_record("compare", dataset.source, dataset.checksum, settings, read_options(options))
    sampling = sampler_module(sampler).SECONDS_PER_DRAW * sum(model.relative_cost for model in chosen.values())
    scoring = _LOO_SECONDS * len(chosen) * dataset.entries / (len(dataset.genes) * len(dataset.groups))
    result = run_chunks(record, placement, comparer, gene_chunks(dataset, draws * (sampling + scoring)))
    if len(chosen) > 1 and "poisson" in chosen and not changes["poisson"]:
        _note_faint(result.tables[SUMMARY])
    return note_statuses(result)


def _note_faint(table: Table) -> None:
    rows = zip(*map(table.column, ("model", "status", "observed_mean")), strict=True)
    if faint := sum(model == "poisson" and status == OK and float(mean) < FAINT_MEAN for model, status, mean in rows):
        note(
            f"The mean count is under {FAINT_MEAN:g} in {counted(faint, 'comparison')}. There poisson loses odds by "
            "its narrower prior on the mean alone; --prior mean=4,2.1 gives it that of nb."
        )


def _kinds(models: str | Sequence[str]) -> dict[str, type[Model]]:
    """By their names in the table."""
    kinds = {}
    for label in map(str.strip, (models if isinstance(models, str) else ",".join(models)).split(",")):
        if (name := label.removesuffix(UNSIZED)) not in MODELS:
            raise UsageError(
                f"--models names {label!r}; choose from {', '.join(MODELS)}. "
                f"Add {UNSIZED} to one, as in nb{UNSIZED}, to leave out the size factor."
            )
        if label in kinds:
            raise UsageError(f"--models names {label} twice; keep one.")
        kinds[label] = MODELS[name]
    return kinds


def _share_out(changes: PriorChanges, kinds: dict[str, type[Model]]) -> dict[str, PriorChanges]:
    """Each model takes the priors of the parameters that it has."""
    names = {label: kind.default_prior().names for label, kind in kinds.items()}
    choices = dict.fromkeys(name for own in names.values() for name in own)
    if unknown := [name for name in changes if name not in choices]:
        raise UsageError(f"--prior names {unknown[0]!r}, which these models lack; choose from {', '.join(choices)}.")
    return {label: {name: changes[name] for name in own if name in changes} for label, own in names.items()}


def _check_dataset(dataset: Dataset, labels: list[str]) -> None:
    if dataset.has_sites or dataset.has_times:
        raise UsageError("compare takes snapshots of counts. Sites and times belong to fit; leave them out.")
    twins = [label for label in labels if label + UNSIZED in labels]
    if twins and dataset.size_factor == "none":
        raise UsageError(
            f"There is no size factor, so {twins[0]} and {twins[0]}{UNSIZED} are one model, which would be counted "
            "twice. Give --size-factor a column or total, or drop one from --models."
        )
