"""From the workers' rows and arrays to the run's files: the calls, and all the comparisons as one table."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from burstfit.commands.diff.calls import CALL_COLUMNS, Mixture, OwnEvidence, call_genes, learn_mixture
from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.gene import FOR_CALLS, LEADING_COLUMNS, LOG_EVIDENCE
from burstfit.commands.diff.hypotheses import EFFECT_SCALES, HYPOTHESES
from burstfit.commands.diff.replicate_effects import Spread
from burstfit.commands.diff.replicate_values import MOMENTS
from burstfit.commands.statuses import OK, ONE_TABLE_ONLY
from burstfit.models.base import Model
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.chunks import gene_spans
from burstfit.runs.table import Columns, ResultTable, Row

LEARNED = "learned.tsv"
REPLICATES = "replicates.tsv"
"""A row for each place along the dimension `replicate` of `posterior.nc`."""


class Compared(NamedTuple):
    """All the genes in all the comparisons of one `Conditions`, with their calls."""

    conditions: Conditions
    batch: Batch
    """Its table has each gene's comparisons one after another."""
    learned: list[Row]
    """For `learned.tsv`."""


def with_calls(
    conditions: Conditions, batches: Sequence[Batch], model: Model, spread: Spread | None, fdr: float
) -> Compared:
    """Join the batches that `GeneContrast` returned, and call the genes of each comparison on their own."""
    table = ResultTable.joined([batch.table for batch in batches])
    variables = {key: _joined([batch.variables[key] for batch in batches], "gene") for key in batches[0].variables}
    values = dict(table.arrays)
    for name, kind in CALL_COLUMNS.items():
        values[name] = np.full(len(table), "", object) if kind == "text" else np.full(len(table), np.nan)

    learned = []
    for place, group_b in enumerate(conditions.names[1:]):
        genes = np.flatnonzero(table["status"][place :: conditions.comparisons] == OK)
        rows = genes * conditions.comparisons + place
        mixture = learn_mixture(variables[LOG_EVIDENCE].values[genes, :, :, place])
        for name, column in call_genes(mixture.probabilities, _own_evidence(table.rows(rows), mixture), fdr).items():
            values[name][rows] = column
        learned += _learned_rows(_shares(mixture), conditions.within, group_b)
    learned += _learned_rows(_priors(model, spread), conditions.within, "")

    # Workers saw only too few cells of a gene that one table lacks.
    matched = set(conditions.in_both(table["gene"].tolist()))
    values["status"] = np.where([gene in matched for gene in table["gene"]], table["status"], ONE_TABLE_ONLY)
    values["within"] = np.full(len(table), conditions.within, object)
    first_columns: Columns = {"gene": "text", "within": "text"} if conditions.within else {}
    last_columns = {name: kind for name, kind in table.columns.items() if name not in FOR_CALLS}
    columns = first_columns | LEADING_COLUMNS | CALL_COLUMNS | last_columns
    return Compared(conditions, Batch(ResultTable.from_arrays(columns, values), variables, batches[0].labels), learned)


def _own_evidence(rows: ResultTable, mixture: Mixture) -> OwnEvidence:
    """From the `ok` rows of one comparison."""
    return OwnEvidence(
        bayes_factors=mixture.bayes_factors,
        molecules=rows["molecules"],
        silent_in_one=(rows["mean_a"] == 0) | (rows["mean_b"] == 0),
        shows_frequency=rows["shows_frequency"] == 1,
        shows_size=rows["shows_size"] == 1,
        shows_mean=rows["shows_mean"] == 1,
    )


def _joined(variables: Sequence[Variable], dim: str) -> Variable:
    dims = variables[0].dims
    return Variable(dims, np.concatenate([variable.values for variable in variables], axis=dims.index(dim)))


def _shares(mixture: Mixture) -> dict[str, float]:
    """Of the hypotheses and of the effect scales."""
    names = [*(f"share_{name}" for name in HYPOTHESES), *(f"share_tau_{scale:g}" for scale in EFFECT_SCALES)]
    return dict(zip(names, [*mixture.hypothesis_shares, *mixture.scale_shares], strict=True))


def _priors(model: Model, spread: Spread | None) -> dict[str, float]:
    """The prior on the rates that was used, and that on how much replicates differ."""
    estimates = {}
    for name, mean, sd in zip(model.parameter_names, model.prior.means, model.prior.sds, strict=True):
        estimates[f"{name}_median"] = math.exp(mean)
        estimates[f"{name}_log_sd"] = sd
    estimates["frequency_size_correlation"] = model.prior.correlation
    if spread is not None:
        for moment, prior in zip(MOMENTS, spread.priors, strict=True):
            estimates[f"replicate_sd_{moment}"] = math.exp(prior.intercept)
            estimates[f"replicate_sd_{moment}_slope"] = prior.slope
            estimates[f"replicate_sd_{moment}_log_scale"] = prior.scale
        estimates["replicate_correlation"] = spread.correlation
    return estimates


def _learned_rows(estimates: dict[str, float], within: str, group_b: str) -> list[Row]:
    return [
        {"parameter": name, "estimate": value, "within": within, "group_b": group_b}
        for name, value in estimates.items()
    ]


def comparison_names(parts: Sequence[Conditions]) -> list[str]:
    """What each comparison is called, in the order of a gene's rows: its `group_b`, after any `within` and a colon."""
    return [f"{part.within}:{name}" if part.within else name for part in parts for name in part.names[1:]]


def as_batches(parts: Sequence[Compared], genes: list[str]) -> Iterator[Batch]:
    """The whole result, some genes at a time. A run of one comparison has no dimension `comparison`."""
    names = comparison_names([part.conditions for part in parts])
    labels = {dim: parts[0].batch.labels[dim] for dim in ("hypothesis", "scale")} | {"comparison": names}
    for span in gene_spans(len(genes), len(genes)):
        tables = []
        gene_of_row = []
        pieces: dict[str, list[Variable]] = {}
        for conditions, batch, _ in parts:
            rows = np.arange(span.start * conditions.comparisons, span.stop * conditions.comparisons)
            tables.append(batch.table.rows(rows))
            gene_of_row.append(rows // conditions.comparisons)
            for key, (dims, values) in batch.variables.items():
                piece = values.take(np.arange(span.start, span.stop), axis=dims.index("gene"))
                pieces.setdefault(key, []).append(Variable(dims, piece))

        # Each variable ends in the dimension `comparison` or `replicate`.
        variables = {key: _joined(own, own[0].dims[-1]) for key, own in pieces.items()}
        for key, (dims, values) in variables.items():
            if dims[-1] == "comparison" and len(names) == 1:
                variables[key] = Variable(dims[:-1], values[..., 0])
        table = ResultTable.joined(tables).rows(np.argsort(np.concatenate(gene_of_row), kind="stable"))
        yield Batch(table, variables, labels | {"gene": genes[span]})


def further_tables(parts: Sequence[Compared]) -> dict[str, ResultTable]:
    """`learned.tsv` and, where there are replicates, `replicates.tsv`."""
    within: Columns = {"within": "text"} if parts[0].conditions.within else {}
    has_control = any(part.conditions.comparisons > 1 for part in parts)
    columns: Columns = {"parameter": "text", "estimate": "real"}
    columns |= within | ({"group_b": "text"} if has_control else {})
    tables = {LEARNED: ResultTable.from_rows(columns, [row for part in parts for row in part.learned])}

    rows = [row for part in parts for row in _replicate_rows(part.conditions)]
    if rows:
        tables[REPLICATES] = ResultTable.from_rows(within | {"group": "text", "name": "text", "cells": "whole"}, rows)
    return tables


def _replicate_rows(conditions: Conditions) -> list[Row]:
    replicates = conditions.replicates
    if replicates is None:
        return []
    return [
        {"within": conditions.within, "group": conditions.names[condition], "name": name, "cells": cells}
        for condition, name, cells in zip(
            replicates.conditions, replicates.names, np.bincount(replicates.of_cells), strict=True
        )
    ]
