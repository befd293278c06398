"""The column `status`: whether a gene has estimates, and if not, why."""

from collections import Counter
from collections.abc import Iterator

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

POOR_FIT_P = 0.01
"""A row whose `fit_p` is under this is shown as a poor fit, though its status is `ok`."""


def reason_not_to_fit(cells: Cells, min_cells: int, max_count: int) -> str | None:
    """The status of a spike-in, or of cells that are too few, have no molecule or have too large a count; else None."""
    if cells.is_spike_in:
        return SPIKE_IN
    if len(cells) < min_cells:
        return TOO_FEW_CELLS
    largest = cells.totals.largest
    if largest == 0:
        return ALL_ZERO
    return TOO_LARGE if largest > max_count else None


def note_statuses(result: Result) -> Result:
    """Tell the user how many rows have each status, a poor fit and each caution, and hand the result on."""
    table = result.tables[SUMMARY]
    if len(table):
        texts = table.texts("gene", "status", "fit_p", "caution")
        noun = "gene" if len(set(texts["gene"])) == len(table) else "row"
        findings = [_tally(texts["status"]), *_doubts(texts)]
        note(f"{counted(len(table), noun)}: {'; '.join(findings)}")
    return result


def _doubts(texts: dict[str, list[str]]) -> Iterator[str]:
    """How many rows fit poorly, and how many have each caution, if any do. A table may have neither column."""
    poor_fits = sum(float(fit_p) < POOR_FIT_P for fit_p in texts.get("fit_p", ()) if fit_p)
    if poor_fits:
        yield f"{counted(poor_fits, 'poor fit')} (fit_p under {POOR_FIT_P})"
    cautions = [caution for own in texts.get("caution", ()) if own for caution in own.split(",")]
    if cautions:
        yield f"no rate identified, with a caution: {_tally(cautions)}"


def _tally(names: list[str]) -> str:
    """`12 ok, 3 all_zero`."""
    return ", ".join(f"{rows:,} {name}" for name, rows in Counter(names).most_common())
