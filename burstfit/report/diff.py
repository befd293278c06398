"""A single gene's call, in plain sentences."""

from collections.abc import Iterator

from burstfit.runs.result import Result

ESSENTIAL = ("gene", "call", "frequency_log2fc", "size_log2fc", "status", "mean_log2fc", "frequency_q", "size_q")
_MEANINGS = {
    "none": "The data do not show a change. The intervals say how large a one they still allow.",
    "frequency": "Burst frequency differs. A change of the mRNA's half-life would look the same.",
    "size": "Burst size differs.",
    "both": "Burst frequency and burst size both differ.",
    "unresolved": "The mean differs, but the data cannot say whether by burst frequency or by size.",
}


def explain(result: Result) -> Iterator[str]:
    if len(result.table) == 1 and (call := result.table["call"].item()):
        yield f"\n{result.table['gene'].item()}: {_MEANINGS[call]}"
