"""What a reader is shown of `diff`: the columns that matter most, and a single gene's call in sentences."""

from collections.abc import Iterator

from burstfit.report.rows import rows_of
from burstfit.runs.result import Result

ESSENTIAL = ("gene", "call", "frequency_log2fc", "size_log2fc", "status", "mean_log2fc", "frequency_q", "size_q")
"""The columns to keep on a narrow terminal, the most important first."""

_MEANINGS = {
    "none": "The data do not show a change. The intervals say how large a one they still allow.",
    "frequency": "Burst frequency differs. A change of the mRNA's half-life would look the same.",
    "size": "Burst size differs.",
    "both": "Burst frequency and burst size both differ.",
    "unresolved": "The mean differs, but the data cannot say whether by burst frequency or by size.",
}
"""Of each value of the column `call`."""


def explain(result: Result) -> Iterator[str]:
    """A paragraph on the call of a run of one gene. A run of several genes gets none."""
    if len(result.table) != 1:
        return
    (row,) = rows_of(result.table)
    if row.text("call"):
        yield f"{row.text('gene')}: {_MEANINGS[row.text('call')]}"
