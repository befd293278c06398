"""`burstfit diff`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import burstfit
from burstfit.cli import options as shared
from burstfit.cli.options import option
from burstfit.cli.output import Output
from burstfit.commands.diff import DEFAULT_FDR

if TYPE_CHECKING:
    from burstfit.runs.result import Result

ESSENTIAL = ("gene", "call", "frequency_log2fc", "size_log2fc", "status", "mean_log2fc", "frequency_q", "size_q")

_SecondTable = Annotated[
    Path | None,
    typer.Argument(metavar="[TABLE_B]", help="Side B, where each side has a table of its own.", readable=False),
]
_PANEL = "Comparing"
_OWN = (
    *option("groups", str, "A,B", "The two groups of --by or --count. Fold changes are B over A.", _PANEL),
    *option("fdr", float, "P", "The share of each kind of call that may be false.", _PANEL, DEFAULT_FDR),
    *option("permute", bool, None, "Shuffle the cells' labels, to see how many calls chance makes.", _PANEL, False),
    *option("no_centring", bool, None, "Take the size factors as given, with no search for depth.", _PANEL, False),
)
_MEANINGS = {
    "none": "The data do not show a change. The intervals say how large a one they still allow.",
    "frequency": "Burst frequency differs. A change of the mRNA's half-life would look the same.",
    "size": "Burst size differs.",
    "both": "Burst frequency and burst size both differ.",
    "unresolved": "The mean differs, but the data cannot say whether by burst frequency or by size.",
}


@shared.command(
    _OWN,
    shared.READING,
    shared.COPIES,
    shared.PRIOR,
    shared.DRAWS,
    shared.BACKEND,
    shared.SAVING,
    shared.SCHEDULER,
    shared.SEED,
    shared.CI,
)
def diff(table: shared.TableArgument, table_b: _SecondTable = None, **options: Any) -> Output:
    """Say whether two conditions, cell types or alleles differ in burst frequency or in burst size."""
    result = burstfit.diff(table, table_b, **options)
    return Output.of(result, ESSENTIAL, lambda: _explain(result))


def _explain(result: "Result") -> Iterator[str]:
    if len(result.table) == 1 and (call := result.table["call"].item()):
        yield f"\n{result.table['gene'].item()}: {_MEANINGS[call]}"
