"""`diff`: whether a gene's bursts differ between two sides in frequency or in size."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from burstfit.arguments import plain_arguments
from burstfit.commands.diff import DEFAULT_FDR, baseline, calls
from burstfit.commands.diff.conditions import Sides, from_groups, from_tables
from burstfit.commands.diff.depth import evenly, on_one_scale, require_one_kind
from burstfit.commands.diff.gene import ESTIMATES, EVIDENCE, Weigher
from burstfit.commands.diff.hypotheses import HYPOTHESES, SCALES
from burstfit.commands.inputs import as_dataset, check_sampling, dataset_from, note_statuses, read_options
from burstfit.commands.saved import saved_draws
from burstfit.errors import UsageError
from burstfit.inference import named_rng
from burstfit.io.request import make_request
from burstfit.messages import note
from burstfit.models import make_model
from burstfit.models.base import Model
from burstfit.models.priors import PriorChanges, parse_priors
from burstfit.options import DEFAULT_CI, DEFAULT_DRAWS, DEFAULT_MIN_CELLS, DEFAULT_SEED, Options, ReadOptions
from burstfit.quoting import quote
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import Chunks, gene_spans
from burstfit.runs.folder import SUMMARY, new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Placement, Run, open_run
from burstfit.runs.table import Kind, Table

LEARNED = "learned.tsv"
ONE_TABLE_ONLY = "one_table_only"
_NOT_TAKEN = ("half_life", "site", "time", "time_unit", "shard")
_FEWEST_TO_LEARN, _MOST_TO_LEARN = 50, 400
_LEARNING_ROUNDS = 2
_SECONDS_PER_DRAW = 6e-6


@plain_arguments
def diff(
    table: Any,
    table_b: Any = None,
    *,
    groups: str | Sequence[str] | None = None,
    fdr: float = DEFAULT_FDR,
    permute: bool = False,
    no_centring: bool = False,
    draws: int = DEFAULT_DRAWS,
    prior: PriorChanges | str | Sequence[str] | None = None,
    copies: int | None = None,
    backend: str = "numba",
    min_cells: int = DEFAULT_MIN_CELLS,
    ci: float = DEFAULT_CI,
    seed: int = DEFAULT_SEED,
    **options: Unpack[Options],
) -> Result:
    """Compare two tables, or two groups of one: count columns, or values of `by`. Fold changes are B over A.

    Arguments are the options of `burstfit diff`. Nothing is written unless `out` or `save=True` is given.
    """
    if refused := [name for name in _NOT_TAKEN if options.get(name) is not None]:
        raise UsageError(f"diff takes no --{refused[0].replace('_', '-')}. Leave it out.")
    placement = Placement.of(options)
    check_sampling(draws, ci, min_cells)
    if not 0 < fdr < 1:
        raise UsageError(f"--fdr is {fdr:g}; give a share between 0 and 1, such as 0.05.")
    changes = parse_priors(prior)
    model = make_model("telegraph", changes, 1 if copies is None else copies, backend)
    sides, genes = _read_sides(table, table_b, groups, options, copies)
    require_one_kind(sides, centring=not no_centring)
    if not no_centring:
        sides = on_one_scale(sides, two_tables=table_b is not None)
    if permute:
        note("The cells' labels are shuffled, so every call is a false one.")
        sides = sides.permuted(named_rng(seed, "permute"))

    paired = sides.pairs is not None
    settings = model.describe() | {"draws": draws, "seed": seed, "ci": ci, "min_cells": min_cells, "fdr": fdr}
    settings |= {"groups": sides.names, "permute": permute, "given_priors": sorted(changes)}
    settings |= {"size_factor": sides.datasets[0].size_factor, "paired": paired, "size_ratio": sides.size_ratio}
    record = new_record("diff", sides.datasets[0].source, sides.checksum(genes), settings, read_options(options))
    record["input"]["source_b"] = sides.datasets[1].source
    with open_run(record, placement) as run:
        if (result := run.earlier_result()) is None:
            sampler = baseline.SideSampler(model, seed, min_cells)
            model = _with_baseline(run, sampler, sides, evenly(sides.shared(genes), _MOST_TO_LEARN), changes)
            weigher = Weigher(model, draws, seed, ci, min_cells, paired, saved_draws(draws, len(genes)))
            chunks = _chunks(sides, genes, _SECONDS_PER_DRAW * draws * model.relative_cost, "genes")
            result = _finish(run, list(run.map(weigher, chunks)), sides, model, fdr)
    made = Counter(filter(None, note_statuses(result).tables[SUMMARY].column("call"))).most_common()
    if made:
        note(f"Calls at --fdr {fdr:g}: " + ", ".join(f"{number:,} {call}" for call, number in made))
    return result


def _read_sides(
    table: Any, table_b: Any, groups: str | Sequence[str] | None, options: Options, copies: int | None
) -> tuple[Sides, list[str]]:
    """The sides with all their genes, which depth is judged from, and the genes asked for."""
    if table_b is not None and (groups is not None or options.get("by") is not None):
        raise UsageError("Two tables are the two sides already. Leave out --by and --groups, or give one table.")
    # The list of genes is read here, once, since it may be a pipe.
    asked = make_request(ReadOptions(gene=options.get("gene"), genes_file=options.get("genes_file"))).genes
    options = options | Options(gene=asked or None, genes_file=None)
    a = dataset_from(table, options, copies, every_gene=True)
    b = None if table_b is None else as_dataset(table_b, options, every_gene=True)
    sides = from_groups(a, groups) if b is None else from_tables(a, b)
    if any(side.has_sites or side.has_times for side in sides.datasets):
        raise UsageError("diff takes counts at steady state; --site and --time belong to fit.")
    note(f"Fold changes are {quote(sides.names[1])} over {quote(sides.names[0])}.")
    return sides, sides.select(asked)


def _chunks(sides: Sides, genes: list[str], seconds_each: float, stage: str) -> Chunks:
    spans = gene_spans(len(genes), len(genes) * sides.entries_per_gene)
    sizes = [span.stop - span.start for span in spans]
    return Chunks(sizes, lambda index: sides.block(genes[spans[index]]), seconds_each * len(genes), stage)


def _with_baseline(
    run: Run, sampler: baseline.SideSampler, sides: Sides, genes: list[str], changes: PriorChanges
) -> Model:
    """The model with its prior learned from these genes, if they are many, except where the user gave one."""
    for attempt in range(_LEARNING_ROUNDS if len(genes) >= _FEWEST_TO_LEARN else 0):
        model = sampler.model
        batches = run.map(sampler, _chunks(sides, genes, 1e-3 * model.relative_cost, f"prior-{attempt + 1}"))
        rates = np.concatenate([batch.variables[baseline.RATES].values for batch in batches])
        if len(rates) < 2 * _FEWEST_TO_LEARN:
            break
        learned = baseline.fit_population(rates, model.prior, model.default_prior()).changed(changes)
        sampler = replace(sampler, model=replace(model, prior=learned))
    return sampler.model


def _finish(run: Run, batches: list[Batch], sides: Sides, model: Model, fdr: float) -> Result:
    log_evidence = np.concatenate([batch.variables[EVIDENCE].values for batch in batches])
    compared = ~np.isnan(log_evidence[:, 0, 0])
    mixture = calls.learn_mixture(log_evidence[compared])
    means = [[mean for batch in batches for mean in batch.table.column(name)] for name in ("mean_a", "mean_b")]
    decided = calls.decide(mixture.probabilities, (np.array(means) == "0").any(axis=0)[compared], fdr)
    decisions = (dict(zip(decided, values, strict=True)) for values in zip(*decided.values(), strict=True))
    return run.finish((_completed(batch, sides, decisions) for batch in batches), {LEARNED: _learned(model, mixture)})


def _completed(batch: Batch, sides: Sides, decisions: Iterator[dict[str, Any]]) -> Batch:
    """The batch with its full table. Each of its `ok` rows takes the next decision."""
    own, shared = batch.table.columns, set(sides.shared(batch.labels["gene"]))
    columns: dict[str, Kind] = {"gene": "text", "group_a": "text", "group_b": "text", "status": "text"}
    rows = []
    for gene, fields in zip(batch.labels["gene"], batch.table.fields(), strict=True):
        row: dict[str, Any] = {"gene": gene, "group_a": sides.names[0], "group_b": sides.names[1]}
        row |= {
            name: text if own[name] == "text" else float(text or "nan") for name, text in zip(own, fields, strict=True)
        }
        if row["status"] == "ok":
            row |= next(decisions)
        elif gene not in shared:
            row["status"] = ONE_TABLE_ONLY
        rows.append(row)
    return replace(batch, table=Table.from_rows(columns | ESTIMATES | calls.COLUMNS | own, rows))


def _learned(model: Model, mixture: calls.Mixture) -> Table:
    values = {f"share_{name}": share for name, share in zip(HYPOTHESES, mixture.shares, strict=True)}
    values |= {f"share_tau_{scale:g}": share for scale, share in zip(SCALES, mixture.scales, strict=True)}
    for name, mean, sd in zip(model.parameters, model.prior.means, model.prior.sds, strict=True):
        values |= {f"{name}_median": math.exp(mean), f"{name}_log_sd": sd}
    values["frequency_size_correlation"] = model.prior.correlation
    rows = ({"parameter": name, "estimate": value} for name, value in values.items())
    return Table.from_rows({"parameter": "text", "estimate": "real"}, rows)
