"""`burstfit design`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import burstfit
from burstfit.cli import options as shared
from burstfit.cli.options import option
from burstfit.cli.output import Output
from burstfit.cli.rate_options import CELL_PANEL, RATE_PANEL, RATES, SIZE_CV, TIME_PANEL, TIME_UNIT

_ESSENTIAL = ("design", "cells", "parameter", "fold_width", "target", "coverage", "information_bits")
_FROM = typer.Option(
    "--from", metavar="RUN", help="Take the rates from a saved fit.", rich_help_panel=RATE_PANEL, readable=False
)
_OWN = (
    *option("gene", str, "NAME", "The gene of --from.", RATE_PANEL),
    *option("group", str, "NAME", "Its group, if the fit had several.", RATE_PANEL),
    *option("designs", list[str], "A,B,…", "Of snapshot, site, time-course and labelling. Default: all.", CELL_PANEL),
    *option("cells", list[str], "N", "Cells in an experiment; repeatable. Default: 100, 300 and 1000.", CELL_PANEL),
    *option("target", list[str], "NAME=FOLD", "Find the fewest cells for this fold width; repeatable.", CELL_PANEL),
    *option("replicates", int, "N", "Simulated experiments behind each row.", CELL_PANEL, 200),
    *option("times", list[str], "T,T,…", "The cells are split among these. Default: 1/8,1/4,1/2,1.", TIME_PANEL),
)


@shared.command(
    RATES,
    _OWN,
    SIZE_CV,
    TIME_UNIT,
    shared.PRIOR,
    shared.DRAWS,
    shared.BACKEND,
    shared.SAVING,
    shared.SCHEDULER,
    shared.SEED,
    shared.CI,
)
def design(from_run: Annotated[Path | None, _FROM] = None, **options: Any) -> Output:
    """Say which experiment would measure the rates, and with how many cells."""
    from burstfit.report.design import recommend

    result = burstfit.design(from_run=from_run, **options)
    return Output.of(result, _ESSENTIAL, lambda: recommend(result))
