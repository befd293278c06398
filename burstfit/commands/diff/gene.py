"""What `diff` does with one block of genes, in whichever process gets it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.hypotheses import CAUSES, HYPOTHESES, SCALES, Free, Outline, Restricted, log_scale_factors
from burstfit.commands.summaries import OK, UNCONVERGED, unfit_status
from burstfit.data.cells import Block, Cells
from burstfit.inference import importance, named_rng
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import quantiles, systematic
from burstfit.models.base import Model
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.table import Kind, Table, estimate_columns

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
    statuses = [unfit_status(side, min_cells, max_count) for side in (a, b)]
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


@dataclass(frozen=True)
class Weigher:
    model: Model
    draws: int
    seed: int
    ci: float
    min_cells: int
    paired: bool
    saved_draws: int

    def __call__(self, block: Block) -> Batch:
        """The table lacks all that depends on the other genes."""
        genes = len(block.genes)
        log_evidence = np.full((genes, len(HYPOTHESES), len(SCALES)), np.nan)
        draws = np.full((len(FOLDS), 1, self.saved_draws, genes), np.nan, np.float32)
        levels, rows = np.array([0.5, (1 - self.ci) / 2, (1 + self.ci) / 2]), []
        for place, gene in enumerate(block.genes):
            a, b, rng = block.unit(2 * place).cells, block.unit(2 * place + 1).cells, named_rng(self.seed, gene)
            status = pair_status(a, b, self.min_cells, self.model.max_count)
            weighed = None if status else weigh(self.model, a, b, self.draws, rng)
            row = {"status": status or (OK if weighed else UNCONVERGED), **_facts(a, "a"), **_facts(b, "b")}
            if weighed is not None:
                folds, log_evidence[place] = weighed
                row |= dict(zip(ESTIMATES, quantiles(folds.x, folds.weights, levels).flat, strict=True))
                row |= folds.diagnostics | (_correlations(block, place) if self.paired else {})
                draws[:, 0, :, place] = folds.saved(self.saved_draws, rng)
            rows.append(row)
        variables = {f"posterior/{name}": Variable(("chain", "draw", "gene"), draws[k]) for k, name in enumerate(FOLDS)}
        variables[EVIDENCE] = Variable(("gene", "hypothesis", "scale"), log_evidence)
        labels = {"gene": block.genes, "hypothesis": list(HYPOTHESES), "scale": [f"{scale:g}" for scale in SCALES]}
        columns: dict[str, Kind] = {"status": "text", **ESTIMATES, **FACTS, **(CORRELATIONS if self.paired else {})}
        return Batch(Table.from_rows(columns, rows), variables, labels)


def _facts(cells: Cells, side: str) -> dict[str, Any]:
    number = len(cells.counts)
    return {f"cells_{side}": number, f"mean_{side}": cells.counts.sum() / cells.sizes.sum() if number else None}


def _correlations(block: Block, gene: int) -> dict[str, float]:
    """Pearson's, over the cells with both counts: of the counts, and of what the size factor leaves of them."""
    first, middle, last = block.starts[2 * gene : 2 * gene + 3]
    _, in_a, in_b = np.intersect1d(block.cell_index[first:middle], block.cell_index[middle:last], True, True)
    if len(in_a) < 3:
        return {}
    entries = np.array([first + in_a, middle + in_b])
    counts, sizes = block.entries.counts[entries], block.entries.sizes[entries]
    expected = sizes * counts.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):  # a side that does not vary has no correlation
        values = np.corrcoef(counts)[0, 1], np.corrcoef((counts - expected) / np.sqrt(sizes))[0, 1]
    return dict(zip(CORRELATIONS, values, strict=True))
