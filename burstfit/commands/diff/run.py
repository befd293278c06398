"""`diff` from its settings to its result. The package's docstring lays out the steps."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from burstfit.commands.diff.calls import CALL_COLUMNS, Mixture, call_genes, learn_mixture
from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.depth import on_one_scale, require_comparable_size_factors, sample_of_genes
from burstfit.commands.diff.gene import LEADING_COLUMNS, LOG_EVIDENCE, GeneContrast
from burstfit.commands.diff.hypotheses import EFFECT_SCALES, HYPOTHESES
from burstfit.commands.diff.rate_prior import SeparateFits, converged_draws, fit_prior
from burstfit.commands.diff.reading import read_conditions
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import Task
from burstfit.commands.saving import saved_draws
from burstfit.commands.statuses import OK, ONE_TABLE_ONLY, note_statuses
from burstfit.inference import named_rng
from burstfit.messages import note, option
from burstfit.models import make_model
from burstfit.models.base import Model
from burstfit.models.priors import parse_priors
from burstfit.noise import Noise
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import Chunks, gene_chunks
from burstfit.runs.folder import SUMMARY
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Run, open_run
from burstfit.runs.table import ResultTable
from burstfit.settings import python_function

LEARNED = "learned.tsv"

_FEWEST_GENES_TO_LEARN = 50
"""With fewer, the prior on a gene's rates stays the default."""
_MOST_GENES_TO_LEARN = 400
"""Enough to fix that prior's seven numbers, at a small part of a transcriptome's cost."""
_LEARNING_ROUNDS = 2
"""The second draws under the first one's prior, and so reaches a population that is far from the default."""
_SECONDS_PER_DRAW = 6e-6
_SECONDS_TO_FIT_SEPARATELY = 1e-3
"""This and the last are rough costs for one gene, by which work is shared out."""


def run_diff(settings: DiffSettings) -> Result:
    """Read the two conditions, put them on one scale, compare each gene, and call the changes."""
    priors = parse_priors(settings.prior)
    model = make_model("telegraph", priors, settings.copies, settings.backend)
    conditions, genes = read_conditions(settings)
    require_comparable_size_factors(conditions, centring=not settings.no_centring)
    if not settings.no_centring:
        conditions = on_one_scale(conditions, two_tables=settings.table_b is not None)
    if settings.permute:
        note("The cells' labels are shuffled, so every call is a false one.")
        conditions = conditions.permuted(named_rng(settings.seed, "permute"))

    noise = Noise(outlier_share=settings.outlier_share)
    a, b = conditions.datasets
    resolved = (
        model.describe()
        | noise.describe()
        | {
            "given_priors": sorted(priors),
            "groups": conditions.names,
            "size_factor": a.size_factor,
            "paired": conditions.pairs is not None,
            "size_ratio": conditions.size_ratio,
        }
    )
    record = new_record("diff", settings, a.source, conditions.checksum(genes), resolved)
    record["input"]["source_b"] = b.source
    with open_run(record, settings) as run:
        result = run.earlier_result() or _compute(run, settings, model, conditions, noise, genes)
    note_statuses(result)
    _note_calls(result, settings.fdr)
    return result


diff = python_function("diff", DiffSettings, run_diff)


def _compute(
    run: Run, settings: DiffSettings, model: Model, conditions: Conditions, noise: Noise, genes: list[str]
) -> Result:
    """Learn the prior on the rates, compare each of `genes` alone, call them together, and finish the run."""
    model = _with_learned_rate_prior(run, settings, model, conditions, noise, genes)
    analysis = GeneContrast(
        settings=settings.for_workers(),
        model=model,
        paired=conditions.pairs is not None,
        draws_to_save=saved_draws(settings.draws, len(genes)),
    )
    seconds_per_gene = _SECONDS_PER_DRAW * settings.draws * model.relative_cost
    batches = list(run.map(analysis, _chunks(conditions, noise, genes, seconds_per_gene, "genes")))

    table = ResultTable.joined([batch.table for batch in batches])
    compared = table["status"] == OK
    log_evidence = np.concatenate([batch.variables[LOG_EVIDENCE].values for batch in batches])
    mixture = learn_mixture(log_evidence[compared])
    silent_in_one = (table["mean_a"] == 0) | (table["mean_b"] == 0)
    calls = call_genes(mixture.probabilities, silent_in_one[compared], settings.fdr)
    table = _with_unmatched_genes_marked(_with_calls(table, calls), conditions)
    return run.finish(_with_rows_from(table, batches), {LEARNED: _learned_table(model, mixture)})


def _chunks(
    conditions: Conditions, noise: Noise, genes: list[str], seconds_per_gene: float, stage: str
) -> Chunks[Task[None]]:
    """`genes` cut into tasks for the workers. `stage` names the chunks in the run folder."""
    entries = len(genes) * conditions.entries_per_gene
    seconds = seconds_per_gene * len(genes)
    return gene_chunks(len(genes), entries, lambda span: Task.of(conditions.block(genes[span]), noise), seconds, stage)


def _with_learned_rate_prior(
    run: Run, settings: DiffSettings, model: Model, conditions: Conditions, noise: Noise, genes: list[str]
) -> Model:
    """`model` with its prior learned from a sample of `genes`, or as it is if too few of them can be fitted.

    A rate that the user gave a prior keeps that one.
    """
    sample = sample_of_genes(conditions.in_both(genes), _MOST_GENES_TO_LEARN)
    if len(sample) < _FEWEST_GENES_TO_LEARN:
        return model
    for number in range(1, _LEARNING_ROUNDS + 1):
        analysis = SeparateFits(settings=settings.for_workers(), model=model)
        chunks = _chunks(conditions, noise, sample, _SECONDS_TO_FIT_SEPARATELY * model.relative_cost, f"prior-{number}")
        log_rates = converged_draws(run.map(analysis, chunks))
        if len(log_rates) < 2 * _FEWEST_GENES_TO_LEARN:  # A gene has a fit in each condition.
            break
        learned = fit_prior(log_rates, model.prior, model.default_prior())
        model = replace(model, prior=learned.changed(parse_priors(settings.prior)))
    return model


def _with_calls(table: ResultTable, calls: dict[str, np.ndarray]) -> ResultTable:
    """`table` with `CALL_COLUMNS` after its fold changes. `calls` fill the `ok` rows, and the others stay empty."""
    compared = table["status"] == OK
    values = dict(table.arrays)
    for name, kind in CALL_COLUMNS.items():
        values[name] = np.full(len(table), "", object) if kind == "text" else np.full(len(table), np.nan)
        values[name][compared] = calls[name]
    return ResultTable.from_arrays(LEADING_COLUMNS | CALL_COLUMNS | table.columns, values)


def _with_unmatched_genes_marked(table: ResultTable, conditions: Conditions) -> ResultTable:
    """`table` with the status `one_table_only` for each gene that one table lacks. Workers saw only too few cells."""
    matched = set(conditions.in_both(table["gene"].tolist()))
    statuses = np.where([gene in matched for gene in table["gene"]], table["status"], ONE_TABLE_ONLY)
    return ResultTable.from_arrays(table.columns, table.arrays | {"status": statuses})


def _with_rows_from(table: ResultTable, batches: list[Batch]) -> Iterator[Batch]:
    """The batches, each with its rows replaced by the same genes' rows of the whole `table`."""
    first = 0
    for batch in batches:
        end = first + len(batch.table)
        yield replace(batch, table=table.rows(slice(first, end)))
        first = end


def _learned_table(model: Model, mixture: Mixture) -> ResultTable:
    """`learned.tsv`: the shares of the hypotheses and effect scales, and the prior on the rates that was used."""
    estimates = {}
    for name, share in zip(HYPOTHESES, mixture.hypothesis_shares, strict=True):
        estimates[f"share_{name}"] = share
    for scale, share in zip(EFFECT_SCALES, mixture.scale_shares, strict=True):
        estimates[f"share_tau_{scale:g}"] = share
    for name, mean, sd in zip(model.parameter_names, model.prior.means, model.prior.sds, strict=True):
        estimates[f"{name}_median"] = math.exp(mean)
        estimates[f"{name}_log_sd"] = sd
    estimates["frequency_size_correlation"] = model.prior.correlation
    rows = [{"parameter": name, "estimate": value} for name, value in estimates.items()]
    return ResultTable.from_rows({"parameter": "text", "estimate": "real"}, rows)


def _note_calls(result: Result, fdr: float) -> None:
    """Tell the user how many genes got each call, the commonest first."""
    tally = Counter(call for call in result.tables[SUMMARY].labels("call") if call)
    if tally:
        numbers = ", ".join(f"{number:,} {call}" for call, number in tally.most_common())
        note(f"Calls at {option('fdr', fdr)}: {numbers}")
