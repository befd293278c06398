"""What `diff` does with one gene, in whichever process gets it: from its counts to its rows and its saved arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.diff.evidence import Comparison, Side, compare_conditions
from burstfit.commands.diff.hypotheses import EFFECT_SCALES, HYPOTHESES
from burstfit.commands.diff.replicate_effects import Spread
from burstfit.commands.diff.replicate_values import PHI_RANGE
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import GeneAnalysis, GeneArray, Outcome
from burstfit.commands.statuses import ALL_ZERO, OK, SPIKE_IN, TOO_FEW_CELLS, TOO_LARGE, UNCONVERGED, reason_not_to_fit
from burstfit.commands.summaries import interval_probabilities
from burstfit.data.cells import Block, Cells, Unit
from burstfit.inference import named_rng
from burstfit.inference.weights import quantiles
from burstfit.models.base import Model
from burstfit.runs.table import Columns, Row, estimate_columns
from burstfit.settings.sampling import DEFAULT_CI

FOLD_CHANGES = ("frequency_log2fc", "size_log2fc", "mean_log2fc")
"""The names of the rows of `Comparison.fold_changes`."""
LOG_EVIDENCE = "hypotheses/log_evidence"
"""Where `Comparison.log_evidence` is saved."""
REPLICATE_ARRAYS = ("replicates/mean", "replicates/mean_log_se", "replicates/cv2", "replicates/cv2_log_se")
"""Where each replicate's mean at size factor 1 and its φ are saved, each with the sampling error of its log."""
FOR_CALLS: Columns = {"molecules": "whole", "shows_frequency": "whole", "shows_size": "whole", "shows_mean": "whole"}
"""Columns of the workers' rows that only the calls need. They are as in `calls.OwnEvidence`."""

LEADING_COLUMNS: Columns = {"gene": "text", "group_a": "text", "group_b": "text", "status": "text"}
LEADING_COLUMNS |= estimate_columns(*FOLD_CHANGES)
"""Those that come before the calls in the finished table."""
_SAMPLE_COLUMNS: Columns = {"cells_a": "whole", "cells_b": "whole", "mean_a": "real", "mean_b": "real", "ess": "whole"}
_REPLICATE_COLUMNS: Columns = {"replicates_a": "whole", "replicates_b": "whole"}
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
    """Gives a gene its fold changes and the evidence for each hypothesis, in each comparison.

    Its rows have no probabilities, q-values or call yet, since those depend on the other genes.
    """

    settings: DiffSettings
    model: Model
    comparisons: int
    pairs: Ints | None
    """As in `Conditions`. Where the conditions are counts of the same cells, the row has their correlations."""
    spread: Spread | None
    """None where there are no replicates."""
    draws_to_save: int

    by_group = False

    def columns(self, block: Block) -> Columns:
        """The columns that one gene's counts can fill."""
        return (
            LEADING_COLUMNS
            | _SAMPLE_COLUMNS
            | _REPLICATE_COLUMNS
            | ({} if self.pairs is None else _CORRELATION_COLUMNS)
            | FOR_CALLS
        )

    def arrays(self) -> dict[str, GeneArray]:
        """Each fold change's draws, the log evidence by hypothesis and effect scale, and the replicates' values."""
        return self._arrays

    @cached_property
    def _arrays(self) -> dict[str, GeneArray]:
        draws = GeneArray(
            ("chain", "draw", "gene", "comparison"), (1, self.draws_to_save, self.comparisons), np.float32
        )
        arrays = {f"posterior/{name}": draws for name in FOLD_CHANGES}
        arrays[LOG_EVIDENCE] = GeneArray(
            ("gene", "hypothesis", "scale", "comparison"), (len(HYPOTHESES), len(EFFECT_SCALES), self.comparisons)
        )
        if self.spread is not None:
            by_replicate = GeneArray(("gene", "replicate"), (len(self.spread.name_codes),), np.float32)
            arrays |= dict.fromkeys(REPLICATE_ARRAYS, by_replicate)
        return arrays

    def labels(self) -> dict[str, list[str]]:
        """The names along the two dimensions of the log evidence."""
        return {"hypothesis": list(HYPOTHESES), "scale": [f"{scale:g}" for scale in EFFECT_SCALES]}

    def analyse(self, units: Sequence[Unit], given: None) -> Outcome:
        """Compare one gene, whose `units` are its cells in A and in each B. Only `ok` rows have estimates."""
        a, *others = units
        side_a = Side(self.model, a.cells)  # What is worked out for it serves every comparison.
        rows = []
        arrays = {key: np.full(array.shape, np.nan, array.dtype) for key, array in self.arrays().items()}
        for place, b in enumerate(others):
            row = _description(a, b)
            rows.append(row)
            row["status"] = reason_not_to_compare(a.cells, b.cells, self.settings.min_cells, self.model.max_count)
            if row["status"] is not None:
                continue
            side_b = Side(self.model, b.cells)
            rng = named_rng(self.settings.seed, a.gene)
            comparison = compare_conditions(
                side_a, side_b, self.spread, self.settings.draws, rng, self.pairs is not None
            )
            if comparison is None:
                row["status"] = UNCONVERGED
                continue
            row |= self._estimates(comparison) | ({} if self.pairs is None else _correlations(a, b, self.pairs))
            saved = comparison.fold_changes.saved(self.draws_to_save, rng)
            for name, draws in zip(FOLD_CHANGES, saved, strict=True):
                arrays[f"posterior/{name}"][..., place] = draws
            arrays[LOG_EVIDENCE][..., place] = comparison.log_evidence
            if self.spread is not None:
                _add_replicates(arrays, side_a)
                _add_replicates(arrays, side_b)
        return Outcome(rows, arrays)

    def _estimates(self, comparison: Comparison) -> Row:
        """The part of a row that a converged comparison fills."""
        posterior = comparison.fold_changes
        estimates = quantiles(posterior.x, posterior.weights, interval_probabilities(self.settings.ci))
        by_column = dict(zip(estimate_columns(*FOLD_CHANGES), estimates.flat, strict=True))
        # At the default level, so that asking for other intervals changes no call.
        _, lower, upper = quantiles(posterior.x, posterior.weights, interval_probabilities(DEFAULT_CI)).T
        shows = dict(zip(("shows_frequency", "shows_size", "shows_mean"), (lower > 0) | (upper < 0), strict=True))
        return {"status": OK} | by_column | shows | posterior.diagnostics


def _description(a: Unit, b: Unit) -> Row:
    """The part of a row that every gene has."""
    row: Row = {"gene": a.gene, "group_a": a.group, "group_b": b.group}
    for side, cells in (("a", a.cells), ("b", b.cells)):
        row[f"cells_{side}"] = len(cells)
        row[f"mean_{side}"] = cells.counts.sum() / cells.sizes.sum() if len(cells) else None
        replicates = min(len(cells), 1) if cells.replicates is None else np.count_nonzero(np.bincount(cells.replicates))
        row[f"replicates_{side}"] = replicates
    return row | {"molecules": a.cells.counts.sum() + b.cells.counts.sum()}


def _add_replicates(arrays: dict[str, Floats], side: Side) -> None:
    """Fill in `REPLICATE_ARRAYS` for the replicates of one condition."""
    own = side.replicate_values
    assert own is not None
    mean = np.exp(own.values[0])
    cv2 = np.exp(own.values[1].clip(*np.log(PHI_RANGE)))  # A step that has no information can go anywhere.
    mean_log_se, cv2_log_se = np.sqrt(own.variances)
    for key, values in zip(REPLICATE_ARRAYS, (mean, mean_log_se, cv2, cv2_log_se), strict=True):
        arrays[key][own.replicates] = values


def _correlations(a: Unit, b: Unit, pairs: Ints) -> dict[str, float]:
    """Pearson's correlations between two counts of the same cells, over the cells that have both.

    `correlation` is that of the counts. `residual_correlation` is that of (count - mean × size) / √size, and so leaves
    out what the counts share through the cell's size factor. With too few such cells there is neither.
    """
    _, in_a, in_b = np.intersect1d(pairs[a.cell_index], pairs[b.cell_index], assume_unique=True, return_indices=True)
    if len(in_a) < _FEWEST_CELLS_TO_CORRELATE:
        return {}
    counts = np.array([a.cells.counts[in_a], b.cells.counts[in_b]])
    sizes = np.array([a.cells.sizes[in_a], b.cells.sizes[in_b]])
    expected = sizes * counts.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):  # Counts that do not vary have the correlation NaN.
        residuals = (counts - expected) / np.sqrt(sizes)
        return {"correlation": np.corrcoef(counts)[0, 1], "residual_correlation": np.corrcoef(residuals)[0, 1]}
