"""Trying plans: their replicates are run, and summarised as rows of the table."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.design.replicates import Plan, Replicator
from burstfit.inference import importance
from burstfit.runs.chunks import Chunks
from burstfit.runs.run import Run
from burstfit.runs.table import Columns, ResultTable, Row

_REPLICATES_PER_CHUNK = 20
_CELLS_PER_FIT = 5000
"""So many cells add about as much time as a fit of few cells takes."""
_COLUMNS: Columns = {
    "design": "text",
    "cells": "whole",
    "parameter": "text",
    "truth": "real",
    "estimate": "real",
    "fold_width": "real",
    "coverage": "real",
    "information_bits": "real",
    "replicates": "whole",
}


@dataclass
class Trials:
    """The plans that a run has tried so far."""

    run: Run
    replicator: Replicator
    rows: dict[Plan, list[Row]] = field(default_factory=dict)
    """For each plan, a row for each parameter."""

    def add(self, plans: Sequence[Plan], stage: str) -> None:
        """Try these plans too. `stage` names their chunks in the run's folder."""
        settings = self.replicator.settings
        numbers = range(settings.replicates)
        spans = [numbers[first : first + _REPLICATES_PER_CHUNK] for first in numbers[::_REPLICATES_PER_CHUNK]]
        # The plans take turns, so that the progress bar moves evenly.
        tasks = [(plan, span) for span in spans for plan in plans]
        cost = sum(self.replicator.model_for(plan.design).relative_cost + plan.cells / _CELLS_PER_FIT for plan in plans)
        seconds = cost * settings.replicates * settings.draws * importance.SECONDS_PER_DRAW
        chunks = Chunks([len(span) for _, span in tasks], tasks.__getitem__, seconds, stage)
        measures = [batch.variables["measures"].values for batch in self.run.map(self.replicator, chunks)]
        for turn, plan in enumerate(plans):
            self.rows[plan] = self._summarise(plan, np.concatenate(measures[turn :: len(plans)]))

    def fold_widths(self, plan: Plan) -> dict[str, float]:
        """By parameter; NaN where no fit converged."""
        return {row["parameter"]: row.get("fold_width", math.nan) for row in self.rows[plan]}

    def table(self, plans: Iterable[Plan], verdicts: dict[Plan, str] | None = None) -> ResultTable:
        """The rows of these plans. Any `verdicts` go in the column `target`."""
        if verdicts is None:
            return ResultTable.from_rows(_COLUMNS, [row for plan in plans for row in self.rows[plan]])
        rows = [row | {"target": verdicts[plan]} for plan in plans for row in self.rows[plan]]
        return ResultTable.from_rows({**_COLUMNS, "target": "text"}, rows)

    def _summarise(self, plan: Plan, measures: Floats) -> list[Row]:
        """From (replicates, `MEASURES`, parameters) to a row for each parameter."""
        converged = measures[~np.isnan(measures).any(axis=(1, 2))]
        rows = []
        for name, (estimate, lower, upper, bits) in zip(
            self.replicator.model.parameter_names, converged.T, strict=True
        ):
            truth = self.replicator.rates[name]
            row = plan._asdict() | {"parameter": name, "truth": truth, "replicates": len(converged)}
            if len(converged):
                row["estimate"] = math.exp(np.median(estimate))
                row["fold_width"] = math.exp(np.median(upper - lower))
                row["coverage"] = np.mean((lower <= math.log(truth)) & (math.log(truth) <= upper))
                row["information_bits"] = bits.mean()
            rows.append(row)
        return rows
