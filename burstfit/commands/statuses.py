"""The column `status`: whether a gene has estimates, and if not, why."""

from collections import Counter

from burstfit.data.cells import Cells
from burstfit.messages import counted, note
from burstfit.runs.folder import SUMMARY
from burstfit.runs.result import Result

OK = "ok"
ALL_ZERO = "all_zero"
TOO_FEW_CELLS = "too_few_cells"
TOO_LARGE = "too_large"
SPIKE_IN = "spike_in"
UNCONVERGED = "unconverged"
NO_COVARIATE = "no_covariate"
"""In `hier`: the gene lacks a value of one of the covariates."""
ONE_TABLE_ONLY = "one_table_only"
"""In `diff`: the gene is in just one of the two tables."""


def reason_not_to_fit(cells: Cells, min_cells: int, max_count: int) -> str | None:
    """The status of a spike-in, or of cells that are too few, have no molecule or have too large a count; else None."""
    if cells.is_spike_in:
        return SPIKE_IN
    if len(cells) < min_cells:
        return TOO_FEW_CELLS
    largest = cells.counts.max()
    if largest == 0:
        return ALL_ZERO
    return TOO_LARGE if largest > max_count else None


def note_statuses(result: Result) -> Result:
    """Tell the user how many rows have each status, and hand the result on."""
    table = result.tables[SUMMARY]
    if len(table):
        noun = "gene" if len(set(table.labels("gene"))) == len(table) else "row"
        tally = ", ".join(f"{rows:,} {status}" for status, rows in Counter(table.labels("status")).most_common())
        note(f"{counted(len(table), noun)}: {tally}")
    return result
