"""`burstfit simulate`."""

from pathlib import Path
from typing import Any, Literal

import burstfit
from burstfit.cli.options import SEED, command, option
from burstfit.cli.output import Output
from burstfit.cli.plot import PLOT, figures
from burstfit.cli.rate_options import CELL_PANEL, RATE_PANEL, RATES, SIZE_CV, START, TIME_PANEL, TIME_UNIT
from burstfit.runs.table import Table

_ROWS_AT_ONCE = 100_000
_OWN = (
    *option("genes", int, "N", "So many genes; rates that are not given come from the prior.", RATE_PANEL),
    *option(
        "truth", Path, "FILE", "Save each gene's rates, in detected molecules: TSV, or CSV if so named.", RATE_PANEL
    ),
    *option("cells", int, "N", "Cells in all, split evenly among any --times.", CELL_PANEL, 1000),
    *option("capture", float, "P", "The share of molecules that is detected.", CELL_PANEL, 1.0),
    *option("sites", bool, None, "Add the column site: the copies that are ON.", CELL_PANEL, False),
    *option("method", Literal["exact", "ssa"], None, "ssa is Gillespie's: the same law, slowly.", CELL_PANEL, "exact"),
    *option("times", list[str], "T,T,…", "Times since --start. Default: the steady state.", TIME_PANEL),
    *option("trajectory", float, "T", "Print one cell's every event up to this time instead.", TIME_PANEL),
)


@command(RATES, _OWN, SIZE_CV, START, TIME_UNIT, SEED, PLOT)
def simulate(**options: Any) -> Output:
    """Simulate counts from known rates, as a table that `fit` reads."""
    out = options.pop("plot")
    plots = out and figures(out)
    frame = burstfit.simulate(**options)
    if plots:
        plots.plot_simulation(frame, out, **options)
    # In pieces, since each value is a Python object on its way to text.
    pieces = (frame[first : first + _ROWS_AT_ONCE] for first in range(0, len(frame), _ROWS_AT_ONCE))
    return Output(Table.joined([Table.from_frame(piece, "exact") for piece in pieces]))
