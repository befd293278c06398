"""What `diff` does with one gene, in whichever process gets it: from its counts to its row and its saved arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from burstfit.commands.diff.evidence import compare_conditions
from burstfit.commands.diff.hypotheses import EFFECT_SCALES, HYPOTHESES
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import GeneAnalysis, GeneArray, Outcome
from burstfit.commands.statuses import ALL_ZERO, OK, SPIKE_IN, TOO_FEW_CELLS, TOO_LARGE, UNCONVERGED, reason_not_to_fit
from burstfit.commands.summaries import interval_probabilities
from burstfit.data.cells import Block, Cells, Unit
from burstfit.inference import named_rng
from burstfit.inference.weights import quantiles
from burstfit.models.base import Model
from burstfit.runs.table import Columns, Row, estimate_columns

FOLD_CHANGES = ("frequency_log2fc", "size_log2fc", "mean_log2fc")
"""The names of the rows of `Comparison.fold_changes`."""
LOG_EVIDENCE = "hypotheses/log_evidence"
"""Where `Comparison.log_evidence` is saved."""

LEADING_COLUMNS: Columns = {"gene": "text", "group_a": "text", "group_b": "text", "status": "text"}
LEADING_COLUMNS |= estimate_columns(*FOLD_CHANGES)
"""Those that come before the calls in the finished table."""
_SAMPLE_COLUMNS: Columns = {"cells_a": "whole", "cells_b": "whole", "mean_a": "real", "mean_b": "real", "ess": "whole"}
_CORRELATION_COLUMNS: Columns = {"correlation": "real", "residual_correlation": "real"}
_FEWEST_CELLS_TO_CORRELATE = 3
"""Two points always lie on a line."""


def reason_not_to_compare(a: Cells, b: Cells, min_cells: int, max_count: int) -> str | None:
    """The status of a gene that cannot be compared between these two sets of cells, or None if it can.

    Each condition needs `min_cells` cells and no count over `max_count`. One of them, but not both, may be all zero.
    """
    reasons = [reason_not_to_fit(cells, min_cells, max_count) for cells in (a, b)]
    if reasons == [ALL_ZERO, ALL_ZERO]:
        return ALL_ZERO
    for reason in (SPIKE_IN, TOO_FEW_CELLS, TOO_LARGE):
        if reason in reasons:
            return reason
    return None


@dataclass(frozen=True, kw_only=True)
class GeneContrast(GeneAnalysis[None]):
    """Gives a gene its fold changes and the evidence for each hypothesis.

    Its row has no probabilities, q-values or call yet, since those depend on the other genes.
    """

    settings: DiffSettings
    model: Model
    paired: bool
    """Whether the conditions are two counts of the same cells, such as alleles. The row then has their correlations."""
    draws_to_save: int

    by_group = False

    def columns(self, block: Block) -> Columns:
        """The columns that one gene's counts can fill."""
        return LEADING_COLUMNS | _SAMPLE_COLUMNS | (_CORRELATION_COLUMNS if self.paired else {})

    def arrays(self) -> dict[str, GeneArray]:
        """The names and shapes of each fold change's draws, and of the log evidence by hypothesis and effect scale."""
        draws = {f"posterior/{name}": GeneArray.of_draws(1, self.draws_to_save) for name in FOLD_CHANGES}
        log_evidence = GeneArray(("gene", "hypothesis", "scale"), (len(HYPOTHESES), len(EFFECT_SCALES)))
        return draws | {LOG_EVIDENCE: log_evidence}

    def labels(self) -> dict[str, list[str]]:
        """The names along the two dimensions of the log evidence."""
        return {"hypothesis": list(HYPOTHESES), "scale": [f"{scale:g}" for scale in EFFECT_SCALES]}

    def analyse(self, units: Sequence[Unit], given: None) -> Outcome:
        """Compare one gene, whose `units` are its cells in A and in B. Only an `ok` gene has estimates and arrays."""
        a, b = units
        row: Row = {"gene": a.gene, "group_a": a.group, "group_b": b.group}
        row |= {"cells_a": len(a.cells), "mean_a": _mean_count(a.cells)}
        row |= {"cells_b": len(b.cells), "mean_b": _mean_count(b.cells)}
        status = reason_not_to_compare(a.cells, b.cells, self.settings.min_cells, self.model.max_count)
        if status is not None:
            return Outcome([row | {"status": status}])

        rng = named_rng(self.settings.seed, a.gene)
        comparison = compare_conditions(self.model, a.cells, b.cells, self.settings.draws, rng)
        if comparison is None:
            return Outcome([row | {"status": UNCONVERGED}])

        posterior = comparison.fold_changes
        estimates = quantiles(posterior.x, posterior.weights, interval_probabilities(self.settings.ci))
        row["status"] = OK
        row |= dict(zip(estimate_columns(*FOLD_CHANGES), estimates.flat, strict=True))
        row |= posterior.diagnostics
        if self.paired:
            row |= _correlations(a, b)
        saved = posterior.saved(self.draws_to_save, rng)
        arrays = {f"posterior/{name}": draws for name, draws in zip(FOLD_CHANGES, saved, strict=True)}
        return Outcome([row], arrays | {LOG_EVIDENCE: comparison.log_evidence})


def _mean_count(cells: Cells) -> float | None:
    """The mean count at size factor 1, Σ counts / Σ size factors. None if there is no cell."""
    return cells.counts.sum() / cells.sizes.sum() if len(cells) else None


def _correlations(a: Unit, b: Unit) -> dict[str, float]:
    """Pearson's correlations between two counts of the same cells, over the cells that have both.

    `correlation` is that of the counts. `residual_correlation` is that of (count - mean × size) / √size, and so leaves
    out what the counts share through the cell's size factor. With too few such cells there is neither.
    """
    _, in_a, in_b = np.intersect1d(a.cell_index, b.cell_index, assume_unique=True, return_indices=True)
    if len(in_a) < _FEWEST_CELLS_TO_CORRELATE:
        return {}
    counts = np.array([a.cells.counts[in_a], b.cells.counts[in_b]])
    sizes = np.array([a.cells.sizes[in_a], b.cells.sizes[in_b]])
    expected = sizes * counts.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):  # Counts that do not vary have the correlation NaN.
        residuals = (counts - expected) / np.sqrt(sizes)
        return {"correlation": np.corrcoef(counts)[0, 1], "residual_correlation": np.corrcoef(residuals)[0, 1]}
