"""`fit`: a posterior for each gene."""

from collections.abc import Sequence
from typing import Any, Unpack

from burstfit.arguments import plain_arguments
from burstfit.commands.fit.gene import Fitter
from burstfit.commands.inputs import check_sampling, dataset_from, note_statuses, read_options
from burstfit.commands.saved import Keeping, saved_draws
from burstfit.errors import UsageError
from burstfit.inference import choose_sampler, sampler_module
from burstfit.models import make_model
from burstfit.models.priors import PriorChanges, parse_priors
from burstfit.options import DEFAULT_CI, DEFAULT_DRAWS, DEFAULT_MIN_CELLS, DEFAULT_SEED, FilePath, Options
from burstfit.runs.chunks import gene_chunks
from burstfit.runs.folder import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Placement, run_chunks


@plain_arguments
def fit(
    table: Any,
    *,
    model: str = "telegraph",
    sampler: str = "auto",
    draws: int = DEFAULT_DRAWS,
    prior: PriorChanges | str | Sequence[str] | None = None,
    prior_from: FilePath | Result | None = None,
    flat_prior: bool = False,
    r_max: float | None = None,
    sensitivity: bool = False,
    start: str | None = None,
    copies: int | None = None,
    backend: str = "numba",
    min_cells: int = DEFAULT_MIN_CELLS,
    ci: float = DEFAULT_CI,
    seed: int = DEFAULT_SEED,
    **options: Unpack[Options],
) -> Result:
    """Fit each gene of `table`: a path, a DataFrame, an AnnData, or what `read_counts` returned.

    Arguments are the options of `burstfit fit`. Nothing is written unless `out` or `save=True` is given.
    """
    placement = Placement.of(options, prior_from)
    check_sampling(draws, ci, min_cells)
    changes = parse_priors(prior)
    chosen = make_model(model, changes, 1 if copies is None else copies, backend, flat_prior, r_max)
    if prior_from is not None:
        from burstfit.commands.fit.learned_prior import with_learned_prior

        chosen = with_learned_prior(chosen, prior_from, changes)
    sampler = choose_sampler(sampler, chosen)
    if sensitivity and "koff" not in chosen.parameters:
        raise UsageError(f"--sensitivity varies the prior of koff, which {model} lacks. Use --model telegraph.")
    dataset = dataset_from(table, options, copies)
    if dataset.has_sites or dataset.has_times or start is not None:
        from burstfit.commands.fit.observations import for_observations

        chosen = for_observations(chosen, sampler, dataset, start)

    keeping = Keeping.of(dataset, saved_draws(draws, len(dataset.genes)))
    fitter = Fitter(chosen, sampler, draws, seed, ci, min_cells, sensitivity, dataset.size_factor, keeping)
    settings = chosen.describe() | {"sampler": sampler, "draws": draws, "seed": seed, "ci": ci, "min_cells": min_cells}
    settings |= {"sensitivity": sensitivity, "size_factor": dataset.size_factor}
    record = new_record("fit", dataset.source, dataset.checksum, settings, read_options(options))
    chunks = gene_chunks(dataset, sampler_module(sampler).SECONDS_PER_DRAW * draws * chosen.relative_cost)
    return note_statuses(run_chunks(record, placement, fitter, chunks))
