"""`diff` from its settings to its result. The package's docstring lays out the steps."""

import hashlib
import json
import math
from collections import Counter
from dataclasses import dataclass, replace

from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.depth import on_one_scale, require_comparable_size_factors, sample_of_genes
from burstfit.commands.diff.design import describe_replicates, with_design
from burstfit.commands.diff.gene import GeneContrast
from burstfit.commands.diff.noise import noise_of
from burstfit.commands.diff.rate_prior import SeparateFits, converged_draws, fit_prior
from burstfit.commands.diff.reading import read_conditions
from burstfit.commands.diff.replicate_effects import Spread
from burstfit.commands.diff.results import Compared, as_batches, comparison_names, further_tables, with_calls
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.diff.spread import ReplicateSummaries, learn_spread, scatters_from
from burstfit.commands.driver import GeneAnalysis, Task
from burstfit.commands.saving import saved_draws
from burstfit.commands.statuses import note_statuses
from burstfit.inference import named_rng
from burstfit.messages import counted, keeping_notes, note, option
from burstfit.models import make_model
from burstfit.models.base import Model
from burstfit.models.priors import parse_priors
from burstfit.noise import Noise
from burstfit.quoting import quote
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import gene_chunks
from burstfit.runs.folder import SUMMARY
from burstfit.runs.record import RunRecord, new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Run, open_run
from burstfit.settings import python_function

_FEWEST_GENES_TO_LEARN = 50
"""With fewer, the prior on a gene's rates stays the default."""
_MOST_GENES_TO_LEARN = 400
"""Enough to fix that prior's seven numbers, at a small part of a transcriptome's cost."""
_LEARNING_ROUNDS = 2
"""The second draws under the first one's prior, and so reaches a population that is far from the default."""
_VALUES_TO_LEARN_SPREAD = 16_000
"""Genes × replicates. It gives the spread of four replicates against four from 2,000 genes."""
_GENES_TO_LEARN_SPREAD = (300, 2000)
"""The fewest and the most, however many replicates there are."""
_MOST_SAVED_DRAWS = 20_000_000
"""Of each fold change, over all rows. Up to 100,000 rows keep 200 draws each."""
_FEWEST_DRAWS_OF_A_ROW = 20
_SECONDS_PER_DRAW = 6e-6
_SECONDS_TO_FIT_SEPARATELY = 1e-3
_SECONDS_TO_SUMMARISE = 3e-4
"""This and the last two are rough costs for one gene, by which work is shared out."""


@dataclass(frozen=True)
class _Part:
    """Conditions that are ready to be compared: all of the run's, or those of one value of the column `within`."""

    conditions: Conditions
    noise: Noise
    stage_suffix: str
    """Tells its chunks from those of the other parts."""

    def map(self, run: Run, analysis: GeneAnalysis[None], genes: list[str], seconds: float, stage: str) -> list[Batch]:
        """The analysis of these genes, which takes about `seconds` for each. `stage` names the chunks."""

        def task(span: slice) -> Task[None]:
            return Task.of(self.conditions.block(genes[span]), self.noise)

        entries = len(genes) * self.conditions.entries_per_gene
        chunks = gene_chunks(len(genes), entries, task, seconds * len(genes), stage + self.stage_suffix)
        return list(run.map(analysis, chunks))


@keeping_notes()
def run_diff(settings: DiffSettings) -> Result:
    """Read the conditions, put them on one scale, compare each gene, and call the changes."""
    model = make_model("telegraph", parse_priors(settings.prior), settings.copies, settings.backend)
    conditions, genes = read_conditions(settings)
    require_comparable_size_factors(conditions, centring=not settings.no_centring)
    parts = [_prepared(own, settings, number) for number, own in enumerate(with_design(conditions, settings), 1)]
    comparisons = len(comparison_names([part.conditions for part in parts]))

    with open_run(_record(settings, model, parts, genes), settings) as run:
        result = run.earlier_result()
        if result is None:
            rows = len(genes) * comparisons
            draws = min(saved_draws(settings.draws, rows), max(_MOST_SAVED_DRAWS // rows, _FEWEST_DRAWS_OF_A_ROW))
            compared = [_compare(run, settings, model, part, genes, draws) for part in parts]
            result = run.finish(as_batches(compared, genes), further_tables(compared))
    note_statuses(result)
    _note_calls(result, settings.fdr, comparisons)
    return result


diff = python_function("diff", DiffSettings, run_diff)


def _prepared(conditions: Conditions, settings: DiffSettings, number: int) -> _Part:
    """The conditions on one scale, permuted if that was asked for, and with their noise. The user is told of each."""
    if conditions.within:
        note(f"Within {quote(conditions.within)}:")
    note(describe_replicates(conditions, settings))
    if not settings.no_centring:
        conditions = on_one_scale(conditions, two_tables=settings.table_b is not None)
    if settings.permute:
        moved = "cells" if conditions.replicates is None else "replicates"
        note(f"The {moved}' labels are shuffled, so every call is a false one.")
        conditions = conditions.permuted(named_rng(settings.seed, "permute"))
    return _Part(conditions, noise_of(conditions, settings), f"-{number}" if conditions.within else "")


def _record(settings: DiffSettings, model: Model, parts: list[_Part], genes: list[str]) -> RunRecord:
    """The run's record. Its noise is described as that of the first part, and the checksum covers the others'."""
    every = [part.conditions for part in parts]
    first = every[0]
    columns = [conditions.replicates.column for conditions in every if conditions.replicates is not None]
    ratios = [ratio for conditions in every for ratio in conditions.size_ratios]
    resolved = model.describe() | parts[0].noise.describe()
    resolved |= {
        "given_priors": sorted(parse_priors(settings.prior)),
        "groups": list(dict.fromkeys(name for conditions in every for name in conditions.names)),
        "replicate": columns[0] if columns else "none",
        "size_factor": first.datasets[0].size_factor,
        "paired": first.pairs is not None,
        "size_ratio": ratios[0] if len(ratios) == 1 else ratios,
    }
    identity = [genes, [own.checksum for own in every], [part.noise.describe() for part in parts[1:]]]
    checksum = hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()
    other_names = first.datasets[1].other_names | first.datasets[0].other_names
    record = new_record("diff", settings, first.datasets[0].source, checksum, resolved, other_names)
    record["input"]["source_b"] = first.datasets[1].source
    return record


def _compare(
    run: Run, settings: DiffSettings, model: Model, part: _Part, genes: list[str], draws_to_save: int
) -> Compared:
    """Learn the priors, compare each of `genes` alone, and call them together."""
    conditions = part.conditions
    model = _with_learned_rate_prior(run, settings, model, part, genes)
    spread = _learned_spread(run, settings, model, part)
    analysis = GeneContrast(
        settings=settings.for_workers(),
        model=model,
        comparisons=conditions.comparisons,
        pairs=conditions.pairs,
        spread=spread,
        draws_to_save=draws_to_save,
    )
    seconds = _SECONDS_PER_DRAW * settings.draws * model.relative_cost * conditions.comparisons
    return with_calls(conditions, part.map(run, analysis, genes, seconds, "genes"), model, spread, settings.fdr)


def _with_learned_rate_prior(run: Run, settings: DiffSettings, model: Model, part: _Part, genes: list[str]) -> Model:
    """`model` with its prior learned from a sample of `genes`, or as it is if too few of them can be fitted.

    A rate that the user gave a prior keeps that one.
    """
    sample = sample_of_genes(part.conditions.in_both(genes), _MOST_GENES_TO_LEARN)
    if len(sample) < _FEWEST_GENES_TO_LEARN:
        return model
    for number in range(1, _LEARNING_ROUNDS + 1):
        analysis = SeparateFits(settings=settings.for_workers(), model=model)
        seconds = _SECONDS_TO_FIT_SEPARATELY * model.relative_cost
        log_rates = converged_draws(part.map(run, analysis, sample, seconds, f"prior-{number}"))
        if len(log_rates) < 2 * _FEWEST_GENES_TO_LEARN:  # A gene has a fit in each condition.
            break
        learned = fit_prior(log_rates, model.prior, model.default_prior())
        model = replace(model, prior=learned.changed(parse_priors(settings.prior)))
    return model


def _learned_spread(run: Run, settings: DiffSettings, model: Model, part: _Part) -> Spread | None:
    """How much replicates differ, from a sample of all the table's genes, whichever were asked for."""
    conditions = part.conditions
    replicates = conditions.replicates
    if replicates is None:
        return None
    fewest, most = _GENES_TO_LEARN_SPREAD
    wanted = min(max(_VALUES_TO_LEARN_SPREAD // len(replicates), fewest), most)
    sample = sample_of_genes(conditions.in_both(conditions.genes), wanted)
    analysis = ReplicateSummaries(settings=settings.for_workers(), model=model, replicate_count=len(replicates))
    batches = part.map(run, analysis, sample, _SECONDS_TO_SUMMARISE * len(conditions.names), "replicates")
    scatters = scatters_from(batches, replicates)
    spread = learn_spread(scatters, replicates.name_codes)
    place = f" in {quote(conditions.within)}" if conditions.within else ""
    note(
        f"At a mean count of 1, replicates{place} differ by about {math.exp(spread.priors[0].intercept):.0%} in their "
        f"means{', within pairs' if replicates.shared_names else ''}, going by {counted(len(scatters), 'gene')}."
    )
    return spread


def _note_calls(result: Result, fdr: float, comparisons: int) -> None:
    """Tell the user how many genes got each call, the commonest first."""
    tally = Counter(call for call in result.tables[SUMMARY].labels("call") if call)
    if tally:
        scope = f", which holds within each of the {comparisons:,} comparisons" if comparisons > 1 else ""
        numbers = ", ".join(f"{number:,} {call}" for call, number in tally.most_common())
        note(f"Calls at {option('fdr', fdr)}{scope}: {numbers}")
