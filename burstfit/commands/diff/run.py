"""`diff` from its settings to its result."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from burstfit.commands.diff import baseline, calls
from burstfit.commands.diff.conditions import Sides, from_groups, from_tables
from burstfit.commands.diff.depth import evenly, on_one_scale, require_one_kind
from burstfit.commands.diff.gene import ESTIMATES, EVIDENCE, GeneContrast
from burstfit.commands.diff.hypotheses import HYPOTHESES, SCALES
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import Task
from burstfit.commands.inputs import note_copies, require_snapshot
from burstfit.commands.saving import saved_draws
from burstfit.commands.statuses import OK, ONE_TABLE_ONLY, note_statuses
from burstfit.inference import named_rng
from burstfit.io import read_dataset
from burstfit.io.request import genes_asked_for
from burstfit.messages import note, option
from burstfit.models import make_model
from burstfit.models.base import Model
from burstfit.models.priors import parse_priors
from burstfit.quoting import quote
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import Chunks, gene_chunks
from burstfit.runs.folder import SUMMARY
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Run, open_run
from burstfit.runs.table import Columns, ResultTable
from burstfit.settings import python_function
from burstfit.settings.reading import ReadSettings

LEARNED = "learned.tsv"
_FEWEST_TO_LEARN, _MOST_TO_LEARN = 50, 400
_LEARNING_ROUNDS = 2
_SECONDS_PER_DRAW = 6e-6


def run_diff(settings: DiffSettings) -> Result:
    """Read the two sides, put them on one scale, weigh each gene's hypotheses, and call the changes."""
    priors = parse_priors(settings.prior)
    model = make_model("telegraph", priors, settings.copies, settings.backend)
    sides, genes = _read_sides(settings)
    require_one_kind(sides, centring=not settings.no_centring)
    if not settings.no_centring:
        sides = on_one_scale(sides, two_tables=settings.table_b is not None)
    if settings.permute:
        note("The cells' labels are shuffled, so every call is a false one.")
        sides = sides.permuted(named_rng(settings.seed, "permute"))

    resolved = model.describe() | {
        "given_priors": sorted(priors),
        "groups": sides.names,
        "size_factor": sides.datasets[0].size_factor,
        "paired": sides.pairs is not None,
        "size_ratio": sides.size_ratio,
    }
    record = new_record("diff", settings, sides.datasets[0].source, sides.checksum(genes), resolved)
    record["input"]["source_b"] = sides.datasets[1].source
    with open_run(record, settings) as run:
        result = run.earlier_result() or _compute(run, settings, model, sides, genes)
    note_statuses(result)
    made = Counter(filter(None, result.tables[SUMMARY].labels("call"))).most_common()
    if made:
        note(f"Calls at {option('fdr', settings.fdr)}: " + ", ".join(f"{number:,} {call}" for call, number in made))
    return result


diff = python_function("diff", DiffSettings, run_diff)


def _read_sides(settings: DiffSettings) -> tuple[Sides, list[str]]:
    """The sides with all their genes, which depth is judged from, and the genes asked for."""
    asked = genes_asked_for(settings)  # here, and once, since the list may be a pipe
    reading: dict[str, Any] = settings.reading_options() | {"gene": asked or None, "genes_file": None}
    a = read_dataset(ReadSettings(settings.table, **reading), every_gene=True)
    note_copies(settings.copies)
    if settings.table_b is None:
        sides = from_groups(a, settings.groups)
    else:
        sides = from_tables(a, read_dataset(ReadSettings(settings.table_b, **reading), every_gene=True))
    for dataset in sides.datasets:
        require_snapshot(dataset, "diff")
    note(f"Fold changes are {quote(sides.names[1])} over {quote(sides.names[0])}.")
    return sides, sides.select(asked)


def _compute(run: Run, settings: DiffSettings, model: Model, sides: Sides, genes: list[str]) -> Result:
    model = _with_baseline(run, settings, model, sides, evenly(sides.shared(genes), _MOST_TO_LEARN))
    analysis = GeneContrast(
        settings=settings.for_workers(),
        model=model,
        paired=sides.pairs is not None,
        draws_to_save=saved_draws(settings.draws, len(genes)),
    )
    chunks = _chunks(sides, genes, _SECONDS_PER_DRAW * settings.draws * model.relative_cost, "genes")
    batches = list(run.map(analysis, chunks))

    weighed = ResultTable.joined([batch.table for batch in batches])
    compared = weighed["status"] == OK
    log_evidence = np.concatenate([batch.variables[EVIDENCE].values for batch in batches])
    mixture = calls.learn_mixture(log_evidence[compared])
    has_silent_side = (weighed["mean_a"] == 0) | (weighed["mean_b"] == 0)
    decided = calls.decide(mixture.probabilities, has_silent_side[compared], settings.fdr)
    table = _whole_table(weighed, decided, sides)
    return run.finish(_with_rows(batches, table), {LEARNED: _learned(model, mixture)})


def _chunks(sides: Sides, genes: list[str], seconds_each: float, stage: str) -> Chunks[Task[None]]:
    entries = len(genes) * sides.entries_per_gene
    return gene_chunks(
        len(genes), entries, lambda span: Task(sides.block(genes[span])), seconds_each * len(genes), stage
    )


def _with_baseline(run: Run, settings: DiffSettings, model: Model, sides: Sides, genes: list[str]) -> Model:
    """The model with its prior learned from these genes, if they are many, except where the user gave one."""
    if len(genes) < _FEWEST_TO_LEARN:
        return model
    for attempt in range(_LEARNING_ROUNDS):
        analysis = baseline.SeparateFits(settings=settings.for_workers(), model=model)
        batches = run.map(analysis, _chunks(sides, genes, 1e-3 * model.relative_cost, f"prior-{attempt + 1}"))
        rates = baseline.converged_draws(batches)
        if len(rates) < 2 * _FEWEST_TO_LEARN:
            break
        learned = baseline.fit_population(rates, model.prior, model.default_prior())
        model = replace(model, prior=learned.changed(parse_priors(settings.prior)))
    return model


def _whole_table(weighed: ResultTable, decided: dict[str, np.ndarray], sides: Sides) -> ResultTable:
    """The genes' own columns, joined to those that were `decided` for the `ok` ones from all genes together."""
    compared = weighed["status"] == OK
    values = dict(weighed.arrays)
    for name, kind in calls.COLUMNS.items():
        values[name] = np.full(len(weighed), "", object) if kind == "text" else np.full(len(weighed), np.nan)
        values[name][compared] = decided[name]
    in_both = set(sides.shared(weighed["gene"].tolist()))
    values["status"] = np.where([gene in in_both for gene in weighed["gene"]], weighed["status"], ONE_TABLE_ONLY)
    first: Columns = dict.fromkeys(("gene", "group_a", "group_b", "status"), "text")
    return ResultTable.from_arrays(first | ESTIMATES | calls.COLUMNS | weighed.columns, values)


def _with_rows(batches: list[Batch], table: ResultTable) -> Iterator[Batch]:
    """The batches, each with its own rows of the whole table."""
    first = 0
    for batch in batches:
        yield replace(batch, table=table.rows(slice(first, first + len(batch.table))))
        first += len(batch.table)


def _learned(model: Model, mixture: calls.Mixture) -> ResultTable:
    values = {f"share_{name}": share for name, share in zip(HYPOTHESES, mixture.shares, strict=True)}
    values |= {f"share_tau_{scale:g}": share for scale, share in zip(SCALES, mixture.scales, strict=True)}
    for name, mean, sd in zip(model.parameter_names, model.prior.means, model.prior.sds, strict=True):
        values |= {f"{name}_median": math.exp(mean), f"{name}_log_sd": sd}
    values["frequency_size_correlation"] = model.prior.correlation
    rows = [{"parameter": name, "estimate": value} for name, value in values.items()]
    return ResultTable.from_rows({"parameter": "text", "estimate": "real"}, rows)
