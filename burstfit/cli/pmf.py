"""`burstfit pmf`."""

from typing import Any, Literal

import burstfit
from burstfit.cli.options import command, option
from burstfit.cli.output import Output
from burstfit.cli.plot import PLOT, figures
from burstfit.cli.rate_options import RATES, START, TIME_PANEL, TIME_UNIT
from burstfit.errors import UsageError
from burstfit.runs.table import Table

_TABLE, _MAP_PANEL = "The distribution", "The map of the negative binomial"
_METHODS = Literal["recurrence", "tridiagonal", "fsp"]
_DISTRIBUTION = (
    *RATES,
    *option("max_count", int, "N", "The last row. Default: where under 1e-12 is left.", _TABLE),
    *option("method", _METHODS, None, "The solver. Default: recurrence.", _TABLE),
    *option("backend", Literal["numba", "jax"], None, "As in fit: jax is --method tridiagonal.", _TABLE),
    *option("vs_nb", bool, None, "Add the negative binomial of the same mean and variance.", _TABLE, False),
    *option("time", float, "T", "The time since --start. Default: the steady state.", TIME_PANEL),
    *START,
    *TIME_UNIT,
)
_NB_MAP = option("nb_map", bool, None, "Print its distance from the telegraph over kon and koff.", _MAP_PANEL, False)
_MAP = (
    *option("mean", float, "M", "The mean count. Default: 5.", _MAP_PANEL),
    *option("grid", int, "N", "Values of kon, and of koff. Default: 41.", _MAP_PANEL),
    *option("rate_min", float, "RATE", "The smallest of them. Default: 0.05.", _MAP_PANEL),
    *option("rate_max", float, "RATE", "The largest. Default: 50.", _MAP_PANEL),
)


@command(_DISTRIBUTION, _NB_MAP, _MAP, PLOT)
def pmf(**options: Any) -> Output:
    """Print the distribution of the count at given rates."""
    mapped, out = options.pop("nb_map"), options.pop("plot")
    own, others = (_MAP, _DISTRIBUTION) if mapped else (_DISTRIBUTION, _MAP)
    for other in others:
        if options[other.name] != other.default:
            fault = "does not go with --nb-map; leave it out" if mapped else "needs --nb-map"
            raise UsageError(f"--{other.name.replace('_', '-')} {fault}.")
    given = {option.name: options[option.name] for option in own if options[option.name] is not None}
    plots = out and figures(out)
    if not mapped:
        frame = burstfit.pmf(**given)
        if plots:
            plots.plot_pmf(out, **given)
        return Output(Table.from_frame(frame, "exact"))

    from burstfit.commands.pmf.nb_map import CLOSE

    frame = burstfit.nb_map(**given)
    if plots:
        plots.plot_nb_map(frame, out)
    share = (frame["tv_distance"] < CLOSE).mean()
    remark = f"\nThe negative binomial is within {CLOSE} of the telegraph on {share:.0%} of this grid."
    return Output(Table.from_frame(frame, "exact"), remarks=lambda: [remark])
