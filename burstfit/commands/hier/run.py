"""`hier`: the population that the genes come from, and each gene in its light."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from burstfit.arguments import plain_arguments
from burstfit.arrays import Ints
from burstfit.commands.hier import report
from burstfit.commands.hier.covariates import Terms, covariate_names, make_terms, read_covariates
from burstfit.commands.hier.gene import POOLED, Share, Starter, Summariser
from burstfit.commands.inputs import check_sampling, dataset_from, note_statuses, read_options
from burstfit.commands.saved import MOST_SAVED_ENTRIES
from burstfit.commands.summaries import OK, UNCONVERGED, unfit_status
from burstfit.data.cells import Cells
from burstfit.errors import InputError, UsageError, require_choice
from burstfit.inference.hierarchy import CHAINS, Checkpoint, HierarchicalDraws, PooledGenes, gibbs, length_shortfall
from burstfit.io import Dataset
from burstfit.likelihood.gene_set import POOLED_MODELS
from burstfit.messages import counted, note
from burstfit.models import make_model
from burstfit.models.base import Model
from burstfit.models.population import LEAST_GENES, Population
from burstfit.options import DEFAULT_CI, DEFAULT_MIN_CELLS, DEFAULT_SEED, FilePath, Options
from burstfit.quoting import listing
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.chunks import Chunks, gene_spans
from burstfit.runs.folder import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Placement, Run, open_run
from burstfit.runs.table import Table
from burstfit.runs.workers import available_cpus

DEFAULT_POPULATION_DRAWS = 400
MOST_NUTS_GENES = 1000
NO_COVARIATE = "no_covariate"

_SAMPLERS = ("auto", "gibbs", "nuts")
_SECONDS_PER_GENE = 0.002
_MOST_SAVED_VALUES = 20_000_000
_CHECKPOINT = "chains"


@plain_arguments
def hier(
    table: Any,
    *,
    model: str = "telegraph",
    gene_info: FilePath | pd.DataFrame | None = None,
    covariate: str | Sequence[str] | None = None,
    sampler: str = "auto",
    draws: int = DEFAULT_POPULATION_DRAWS,
    copies: int | None = None,
    backend: str = "numba",
    min_cells: int = DEFAULT_MIN_CELLS,
    ci: float = DEFAULT_CI,
    seed: int = DEFAULT_SEED,
    **options: Unpack[Options],
) -> Result:
    """Fit the genes of `table` together: a path, a DataFrame, an AnnData, or what `read_counts` returned.

    Arguments are the options of `burstfit hier`. Nothing is written unless `out` or `save=True` is given. The
    population's table is `result.tables["population.tsv"].frame()`.
    """
    placement = Placement.of(options)
    if placement.shard or placement.scheduler:
        raise UsageError("hier updates all genes together, on one machine, so it takes no --shard or --scheduler.")
    check_sampling(draws, ci, min_cells)
    require_choice("--model", model, POOLED_MODELS)
    require_choice("--sampler", sampler, _SAMPLERS)
    chosen, names = (
        make_model(model, None, 1 if copies is None else copies, backend),
        covariate_names(gene_info, covariate),
    )
    dataset = dataset_from(table, options, copies)
    _require_one_snapshot(dataset)
    genes = _choose_genes(dataset, chosen, min_cells, read_covariates(gene_info, names, dataset.genes))
    if sampler == "nuts" and len(genes.pooled) > MOST_NUTS_GENES:
        raise UsageError(
            f"--sampler nuts takes up to {MOST_NUTS_GENES:,} genes, not {len(genes.pooled):,}. Leave it out."
        )

    settings = {"model": model, "copies": chosen.copies, "backend": backend, "draws": draws, "seed": seed, "ci": ci}
    settings |= {"sampler": "gibbs" if sampler == "auto" else sampler, "min_cells": min_cells}
    settings |= {"size_factor": dataset.size_factor, "covariates": genes.terms.names, "pooled": genes.checksum}
    record = new_record("hier", dataset.source, dataset.checksum, settings, read_options(options))
    with open_run(record, placement) as run:
        result = run.earlier_result() or _compute(run, genes, Population(chosen, genes.terms.features))
    report.note_overall(result.tables, draws)
    return note_statuses(result)


@dataclass(frozen=True)
class _Genes:
    dataset: Dataset
    statuses: list[str]
    pooled: Ints
    """The positions of the genes that make up the population."""
    terms: Terms

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.pooled.tobytes() + self.terms.values.tobytes()).hexdigest()

    @cached_property
    def spans(self) -> list[tuple[slice, slice]]:
        """Each chunk's genes: among all of them, and among the pooled ones."""
        spans = gene_spans(len(self.dataset.genes), self.dataset.entries)
        return [(span, slice(*np.searchsorted(self.pooled, [span.start, span.stop]))) for span in spans]

    def chunks(self, stage: str, make: Callable[[slice, slice], Any]) -> Chunks:
        sizes = [span.stop - span.start for span, _ in self.spans]
        return Chunks(sizes, lambda index: make(*self.spans[index]), _SECONDS_PER_GENE * len(self.pooled), stage)

    def cells(self, span: slice) -> list[Cells]:
        block = self.dataset.block(self.pooled[span])
        return [block.unit(unit).cells for unit in range(len(block))]


def _require_one_snapshot(dataset: Dataset) -> None:
    if len(dataset.groups) > 1:
        raise UsageError(
            f"hier learns one population, and the counts form {len(dataset.groups)} groups: {listing(dataset.groups)}. "
            "Run it for each, with one --count column and --where COL=VALUE in place of --by; diff compares two."
        )
    if dataset.has_sites or dataset.has_times:
        raise UsageError("hier takes counts at steady state; --site and --time belong to fit.")


def _choose_genes(dataset: Dataset, model: Model, min_cells: int, covariates: pd.DataFrame) -> _Genes:
    blocks = map(dataset.block, gene_spans(len(dataset.genes), dataset.entries))
    statuses = [
        unfit_status(b.unit(unit).cells, min_cells, model.max_count) or OK for b in blocks for unit in range(len(b))
    ]
    for gene in np.flatnonzero(covariates.isna().any(axis=1)):
        statuses[gene] = NO_COVARIATE
    tally, pooled = Counter(statuses), np.flatnonzero(np.isin(statuses, POOLED))
    if tally[OK] < LEAST_GENES:
        others = ", ".join(f"{number:,} {status}" for status, number in tally.items() if status != OK)
        raise InputError(
            f"hier needs at least {LEAST_GENES} genes with molecules to learn a population from, and {dataset.source} "
            f"gives {tally[OK]}{f' (besides {others})' if others else ''}. Give more genes, or use burstfit fit."
        )
    if silent := tally["all_zero"]:
        note(f"The population includes {counted(silent, 'gene')} with no molecule, as its most weakly expressed.")
    return _Genes(dataset, statuses, pooled, make_terms(covariates.iloc[pooled]))


def _compute(run: Run, genes: _Genes, population: Population) -> Result:
    dataset, settings = genes.dataset, run.record["settings"]
    chunks = genes.chunks("starts", lambda span, _: (dataset.block(span), genes.statuses[span]))
    batches = list(run.map(Starter(replace(population.model, backend="numba"), settings["seed"]), chunks))
    alone = Table.joined([batch.table for batch in batches])
    starts = np.concatenate([batch.variables["x"].values for batch in batches]).transpose(1, 2, 0)
    chains = _sample(run, PooledGenes(population, genes.cells, starts, np.array(alone.column("resolution"), np.int64)))

    converged, kept = length_shortfall(chains.theta, settings["draws"]) < 1, chains.x.shape[3]
    most_saved = max(_MOST_SAVED_VALUES // (CHAINS * len(dataset.genes) * len(population.model.estimates)), 50)
    saved = np.linspace(0, kept - 1, min(kept, most_saved)).round().astype(np.int64)
    scored = int(np.clip(4_000_000 // population.genes, 400, 4000))
    save_counts, identified = dataset.entries <= MOST_SAVED_ENTRIES, alone.column("identified")
    summariser = Summariser(
        population.model, settings["seed"], settings["ci"], dataset.size_factor, converged, saved, scored, save_counts
    )

    def share(span: slice, own: slice) -> Share:
        return Share(dataset.block(span), genes.statuses[span], identified[own], chains.resolutions[own], chains.x[own])

    batches = list(run.map(summariser, genes.chunks("genes", share)))
    values = report.reported(population, genes.terms, chains.theta)
    batches[0].variables.update(report.population_variables(population, values, saved * chains.thinning))
    _add_covariates(batches, genes)
    rows = Table.joined([batch.table for batch in batches])
    tables = {
        report.POPULATION: report.population_table(population, genes.terms, values, settings["ci"]),
        report.OVERALL: report.overall_table(population, chains, values, OK if converged else UNCONVERGED, rows),
    }
    return run.finish(batches, tables)


def _sample(run: Run, pooled: PooledGenes) -> HierarchicalDraws:
    settings, threads = run.record["settings"], run.placement.jobs or available_cpus()
    if settings["sampler"] == "nuts":
        from burstfit.inference.hierarchy import nuts

        return nuts.sample(pooled, settings["draws"], settings["seed"], threads)
    stored = run.recall(_CHECKPOINT)
    earlier = None if stored is None else {name: variable.values for name, variable in stored.variables.items()}

    def keep(arrays: Checkpoint) -> None:
        run.store(_CHECKPOINT, Batch(variables={name: Variable((), values) for name, values in arrays.items()}))

    return gibbs.sample(pooled, settings["draws"], settings["seed"], threads, earlier, keep)


def _add_covariates(batches: list[Batch], genes: _Genes) -> None:
    """Each gene's terms, as given. One that is not pooled has NaN."""
    if genes.terms.names:
        values = np.full((len(genes.statuses), len(genes.terms.names)), np.nan)
        values[genes.pooled] = genes.terms.values.T
        for batch, (span, _) in zip(batches, genes.spans, strict=True):
            batch.variables["constant_data/covariate_value"] = Variable(("gene", "covariate"), values[span])
            batch.labels["covariate"] = genes.terms.names
