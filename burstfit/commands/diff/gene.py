"""What `diff` does with one block of genes, in whichever process gets it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.hypotheses import CAUSES, HYPOTHESES, SCALES, Free, Outline, Restricted, log_scale_factors
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import GeneAnalysis, GeneArray, Outcome
from burstfit.commands.statuses import OK, UNCONVERGED, reason_not_to_fit
from burstfit.commands.summaries import interval_probabilities
from burstfit.data.cells import Block, Cells, Unit
from burstfit.inference import importance, named_rng
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import quantiles, systematic
from burstfit.models.base import Model
from burstfit.runs.table import Columns, Kind, estimate_columns

FOLDS = ("frequency_log2fc", "size_log2fc", "mean_log2fc")
ESTIMATES = estimate_columns(*FOLDS)
FACTS: dict[str, Kind] = {"cells_a": "whole", "cells_b": "whole", "mean_a": "real", "mean_b": "real", "ess": "whole"}
CORRELATIONS: dict[str, Kind] = {"correlation": "real", "residual_correlation": "real"}
EVIDENCE = "hypotheses/log_evidence"

_EVIDENCE_SHARE = 0.2
"""Of the effective draws: an evidence needs fewer than the ends of an interval do."""
_NEGLIGIBLE = 20.0
_OUTLINE_DRAWS = 256


class Weighed(NamedTuple):
    folds: Posterior
    """Its `x` holds the `FOLDS`."""
    log_evidence: Floats
    """(hypotheses, scales)."""


def pair_status(a: Cells, b: Cells, min_cells: int, max_count: int) -> str | None:
    """Why these sides are not compared, if they are not. One silent side is no reason."""
    statuses = [reason_not_to_fit(side, min_cells, max_count) for side in (a, b)]
    if statuses == ["all_zero", "all_zero"]:
        return "all_zero"
    return next((status for status in ("too_few_cells", "too_large") if status in statuses), None)


def is_reversed(a: Cells, b: Cells) -> bool:
    """Sides are sampled in an order that their counts set, so that swapping them changes nothing but signs."""
    return a.counts.tobytes() > b.counts.tobytes()


def weigh(model: Model, a: Cells, b: Cells, draws: int, rng: np.random.Generator) -> Weighed | None:
    """None where a posterior that matters did not converge."""
    flip = is_reversed(a, b)
    free = Free(model, *((b, a) if flip else (a, b)))
    wide = importance.sample(free, draws, rng)
    if not wide.converged:
        return None
    outline = Outline.of(wide.x.take(systematic(wide.weights, _OUTLINE_DRAWS, 0.5), axis=1))
    log_evidence, doubtful = np.empty((len(HYPOTHESES), len(SCALES))), -math.inf
    log_evidence[-1] = wide.log_evidence + log_scale_factors(wide.x[3:5], wide.weights)
    for row, cause in enumerate((None, *CAUSES)):
        target = Restricted(free, outline, cause)
        narrow = importance.sample(target, math.ceil(draws * _EVIDENCE_SHARE), rng)
        log_evidence[row] = narrow.log_evidence
        if cause is not None:
            log_evidence[row] += log_scale_factors(target.changes(narrow.x), narrow.weights)
        if not narrow.converged:
            doubtful = max(doubtful, narrow.log_evidence)
    if doubtful > log_evidence.max() - _NEGLIGIBLE:
        return None
    folds = free.log_folds(wide.x) * ((-1 if flip else 1) / math.log(2))
    return Weighed(Posterior(folds, wide.weights, wide.log_likelihood, True, wide.diagnostics), log_evidence)


@dataclass(frozen=True, kw_only=True)
class GeneContrast(GeneAnalysis[None]):
    """Gives a gene its fold changes and the evidence for each hypothesis. Its row lacks all that depends on others."""

    settings: DiffSettings
    model: Model
    paired: bool
    draws_to_save: int

    by_group = False

    def columns(self, block: Block) -> Columns:
        names: Columns = dict.fromkeys(("gene", "group_a", "group_b", "status"), "text")
        return names | ESTIMATES | FACTS | (CORRELATIONS if self.paired else {})

    def arrays(self) -> dict[str, GeneArray]:
        draws = {f"posterior/{name}": GeneArray.of_draws(1, self.draws_to_save) for name in FOLDS}
        return draws | {EVIDENCE: GeneArray(("gene", "hypothesis", "scale"), (len(HYPOTHESES), len(SCALES)))}

    def labels(self) -> dict[str, list[str]]:
        return {"hypothesis": list(HYPOTHESES), "scale": [f"{scale:g}" for scale in SCALES]}

    def analyse(self, units: Sequence[Unit], given: None) -> Outcome:
        a, b = units
        row = {"gene": a.gene, "group_a": a.group, "group_b": b.group} | _facts(a.cells, "a") | _facts(b.cells, "b")
        status = pair_status(a.cells, b.cells, self.settings.min_cells, self.model.max_count)
        if status is not None:
            return Outcome([row | {"status": status}])
        rng = named_rng(self.settings.seed, a.gene)
        weighed = weigh(self.model, a.cells, b.cells, self.settings.draws, rng)
        if weighed is None:
            return Outcome([row | {"status": UNCONVERGED}])
        folds, log_evidence = weighed
        ends = quantiles(folds.x, folds.weights, interval_probabilities(self.settings.ci))
        row |= {"status": OK} | dict(zip(ESTIMATES, ends.flat, strict=True)) | folds.diagnostics
        if self.paired:
            row |= _correlations(a, b)
        draws = folds.saved(self.draws_to_save, rng)
        arrays = {f"posterior/{name}": own for name, own in zip(FOLDS, draws, strict=True)}
        return Outcome([row], arrays | {EVIDENCE: log_evidence})


def _facts(cells: Cells, side: str) -> dict[str, Any]:
    number = len(cells.counts)
    return {f"cells_{side}": number, f"mean_{side}": cells.counts.sum() / cells.sizes.sum() if number else None}


def _correlations(a: Unit, b: Unit) -> dict[str, float]:
    """Pearson's, over the cells with both counts: of the counts, and of what the size factor leaves of them."""
    _, in_a, in_b = np.intersect1d(a.cell_index, b.cell_index, assume_unique=True, return_indices=True)
    if len(in_a) < 3:
        return {}
    counts = np.array([a.cells.counts[in_a], b.cells.counts[in_b]])
    sizes = np.array([a.cells.sizes[in_a], b.cells.sizes[in_b]])
    expected = sizes * counts.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):  # a side that does not vary has no correlation
        values = np.corrcoef(counts)[0, 1], np.corrcoef((counts - expected) / np.sqrt(sizes))[0, 1]
    return dict(zip(CORRELATIONS, values, strict=True))
