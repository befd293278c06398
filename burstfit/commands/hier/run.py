"""`hier` from its settings to its result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.commands.driver import GeneAnalysis, Task
from burstfit.commands.hier import population_summary
from burstfit.commands.hier.covariates import covariate_names, parse_baselines, read_covariates
from burstfit.commands.hier.gene import MOSTLY, STARTS, FitAlone, GeneSummary, SampledGene
from burstfit.commands.hier.population_claims import determined
from burstfit.commands.hier.selection import GeneSelection, default_model, select_genes
from burstfit.commands.hier.settings import HierSettings
from burstfit.commands.inputs import dataset_from, note_copies, require_snapshot
from burstfit.commands.saving import SaveOptions
from burstfit.commands.statuses import OK, UNCONVERGED, note_statuses
from burstfit.data.dataset import Dataset
from burstfit.errors import UsageError
from burstfit.inference.hierarchy import CHAINS, Checkpoint, HierarchicalDraws, PooledGenes, gibbs, needed_length_ratio
from burstfit.likelihood.gene_set import POOLED_MODELS
from burstfit.messages import keeping_notes, option
from burstfit.models import make_model
from burstfit.models.population import FREAK_SHARE, Population
from burstfit.noise.learn import learn_noise
from burstfit.quoting import listing
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.chunks import gene_chunks
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Run, open_run
from burstfit.runs.table import ResultTable
from burstfit.runs.workers import available_cpus
from burstfit.settings import python_function

MOST_NUTS_GENES = 1000

_SECONDS_PER_GENE = 0.002
_MOST_SAVED_VALUES = 20_000_000
_MOST_SCORED_DRAWS = 4_000_000
"""Over all genes, for cross-validation. Each gets from 400 to 4,000."""
_CHECKPOINT = "chains"


@keeping_notes()
def run_hier(settings: HierSettings) -> Result:
    """Read the counts and covariates, and sample the population together with its genes."""
    if settings.model is not None and settings.model not in POOLED_MODELS:
        raise UsageError(
            f"hier has no population of the rates of {settings.model}. "
            f"Give {option('model')} one of {', '.join(POOLED_MODELS)}."
        )
    names = covariate_names(settings.gene_info, settings.covariate)
    baselines = parse_baselines(settings.baseline, names)
    dataset = dataset_from(settings)
    note_copies(settings.copies)
    _require_one_group(dataset)
    require_snapshot(dataset, "hier")
    covariates = read_covariates(settings.gene_info, names, dataset)
    model = make_model(settings.model or default_model(dataset), None, settings.copies, settings.backend)
    noise = learn_noise(dataset, settings)
    genes = select_genes(dataset, noise, covariates, baselines, settings, model.max_count)
    if settings.sampler == "nuts" and len(genes.pooled) > MOST_NUTS_GENES:
        raise UsageError(
            f"{option('sampler', 'nuts')} takes up to {MOST_NUTS_GENES:,} genes, not {len(genes.pooled):,}. "
            "Leave it out."
        )

    resolved = noise.describe() | {
        "model": model.name,
        "copies": model.copies,
        "sampler": "gibbs" if settings.sampler == "auto" else settings.sampler,
        "size_factor": dataset.size_factor,
        "covariates": genes.terms.names,
        "pooled": genes.checksum,
    }
    population = Population(model, genes.terms.features)
    if not settings.plain:
        population = replace(population, freak_share=FREAK_SHARE, has_silent=bool(genes.all_zero.any()))
    record = new_record("hier", settings, dataset.source, dataset.checksum, resolved, dataset.other_names)
    with open_run(record, settings) as run:
        result = run.earlier_result() or _compute(run, settings, genes, population)
    population_summary.note_overall(result.tables, settings.draws)
    return note_statuses(result)


hier = python_function("hier", HierSettings, run_hier)


def _require_one_group(dataset: Dataset) -> None:
    if len(dataset.groups) > 1:
        raise UsageError(
            f"hier learns one population, and the counts form {len(dataset.groups)} groups: {listing(dataset.groups)}. "
            f"Run it for each, with one {option('count')} column and {option('where', 'COL=VALUE')} in place of "
            f"{option('by')}; diff compares two."
        )


def _compute(run: Run, settings: HierSettings, genes: GeneSelection, population: Population) -> Result:
    """Fit each gene alone, run the chains from there, and summarise the genes and the population."""
    first_fits = FitAlone(settings=settings.for_workers(), model=replace(population.model, backend="numba"))
    batches = _for_each_gene(run, genes, first_fits, genes.statuses, "starts")
    alone = ResultTable.joined([batch.table for batch in batches]).rows(genes.pooled)
    starts = np.concatenate([batch.variables[STARTS].values for batch in batches])[genes.pooled]
    pooled = PooledGenes(
        population=population,
        cells=genes.cells,
        starts=starts.transpose(1, 2, 0),
        resolutions=alone["resolution"].astype(np.int64),
        log_evidence=np.fmax(alone["log_evidence"], -np.inf),  # a gene without one cannot be a freak
        all_zero=genes.all_zero,
    )
    chains = _sample(run, settings, pooled)

    in_population = np.isfinite(chains.x[:, 0]).mean(axis=(1, 2))
    sampled = [SampledGene(status) for status in genes.statuses]
    for place, gene in enumerate(genes.pooled):
        x = None if population.has_silent and genes.all_zero[place] else chains.x[place]
        own = alone["identified"][place], chains.resolutions[place], x, in_population[place]
        sampled[gene] = SampledGene(genes.statuses[gene], *own)
    summary = _gene_summary(settings, genes.dataset, population, chains)
    batches = _for_each_gene(run, genes, summary, sampled, "genes")

    values = population_summary.in_reported_units(population, genes.terms, chains.theta)
    batches[0].variables.update(
        population_summary.population_variables(population, values, summary.saved_positions * chains.thinning)
    )
    _add_covariates(batches, genes)
    rows = ResultTable.joined([batch.table for batch in batches])
    is_determined = _determined(population, genes, alone, rows, in_population)
    status = OK if summary.population_converged else UNCONVERGED
    tables = {
        population_summary.POPULATION: population_summary.population_table(
            population, genes.terms, values, settings.ci, is_determined
        ),
        population_summary.OVERALL: population_summary.overall_table(population, chains, values, status, rows),
    }
    return run.finish(batches, tables)


def _determined(
    population: Population, genes: GeneSelection, alone: ResultTable, rows: ResultTable, in_population: Floats
) -> Mask:
    """Which rows of the population's table the counts can determine. Only its members have a say in that."""
    is_member = in_population >= MOSTLY
    identified = rows["identified"][genes.pooled[is_member]].tolist()
    return determined(population, genes.terms, np.where(is_member, alone["excess_z"], np.nan), identified)


def _for_each_gene[Given](
    run: Run, genes: GeneSelection, analysis: GeneAnalysis[Given], given: Sequence[Given], stage: str
) -> list[Batch]:
    """The analysis of all the table's genes, pooled or not, each with its own entry of `given`."""
    dataset = genes.dataset
    seconds = _SECONDS_PER_GENE * len(genes.pooled)

    def task(span: slice) -> Task[Given]:
        block = dataset.block(span)
        return Task(block, given[span], genes.noise.for_genes(block.genes))

    chunks = gene_chunks(len(dataset.genes), dataset.entries, task, seconds, stage)
    return list(run.map(analysis, chunks))


def _sample(run: Run, settings: HierSettings, pooled: PooledGenes) -> HierarchicalDraws:
    """Run the chains. Those of the Gibbs sampler are stored as they go, so that an interrupted run can resume."""
    threads = settings.jobs or available_cpus()
    if settings.sampler == "nuts":
        from burstfit.inference.hierarchy import nuts

        return nuts.sample(pooled, settings.draws, settings.seed, threads)
    stored = run.recall(_CHECKPOINT)
    earlier = None if stored is None else {name: variable.values for name, variable in stored.variables.items()}

    def keep(arrays: Checkpoint) -> None:
        run.store(_CHECKPOINT, Batch(variables={name: Variable((), values) for name, values in arrays.items()}))

    return gibbs.sample(pooled, settings.draws, settings.seed, threads, earlier, keep)


def _gene_summary(
    settings: HierSettings, dataset: Dataset, population: Population, chains: HierarchicalDraws
) -> GeneSummary:
    """The analysis that summarises each gene. The more genes there are, the fewer draws it saves and scores."""
    kept = chains.x.shape[3]
    most_saved = max(_MOST_SAVED_VALUES // (CHAINS * len(dataset.genes) * len(population.model.estimates)), 50)
    return GeneSummary(
        settings=settings.for_workers(),
        model=population.model,
        size_factor=dataset.size_factor,
        population_converged=needed_length_ratio(chains.theta, settings.draws) < 1,
        saved_positions=np.linspace(0, kept - 1, min(kept, most_saved)).round().astype(np.int64),
        scored_draws=int(np.clip(_MOST_SCORED_DRAWS // population.genes, 400, 4000)),
        saving=SaveOptions.counts_of(dataset),
    )


def _add_covariates(batches: list[Batch], genes: GeneSelection) -> None:
    """Save each gene's covariates as they were given. One that is not pooled, or may be silent, has NaN."""
    if not genes.terms.names:
        return
    values = np.full((len(genes.statuses), len(genes.terms.names)), np.nan)
    typical = genes.terms.typical
    values[genes.pooled[typical]] = genes.terms.values.T[typical]
    ends = np.cumsum([len(batch.table) for batch in batches])
    for batch, own in zip(batches, np.split(values, ends[:-1]), strict=True):
        batch.variables["constant_data/covariate_value"] = Variable(("gene", "covariate"), own)
        batch.labels["covariate"] = genes.terms.names
