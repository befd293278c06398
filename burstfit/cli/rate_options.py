"""Options of the commands that take rates and times, not counts."""

from typing import Literal

from burstfit.cli.options import option

RATE_PANEL, TIME_PANEL = "Rates, per mRNA lifetime", "Time"

RATES = (
    *option("kon", float, "RATE", "How often the promoter opens: the burst frequency.", RATE_PANEL),
    *option("koff", float, "RATE", "How soon it closes: 1 over the burst duration.", RATE_PANEL),
    *option("ksyn", float, "RATE", "Molecules made while it is open.", RATE_PANEL),
    *option("burst_size", float, "B", "ksyn / koff, in place of --ksyn.", RATE_PANEL),
    *option("copies", int, "N", "Independent gene copies behind each count. Default: 1.", RATE_PANEL),
)
START = option("start", Literal["off", "on", "stationary"], None, "The promoter at time 0, with no mRNA.", TIME_PANEL)
TIME_UNIT = (
    *option("time_unit", Literal["lifetimes", "min", "h"], None, "The unit of times.", TIME_PANEL, "lifetimes"),
    *option("half_life", float, "HOURS", "The mRNA's half-life, for times in min or h.", TIME_PANEL),
)
CELL_PANEL = "Cells"
SIZE_CV = option("size_cv", float, "CV", "The size factors' standard deviation over their mean.", CELL_PANEL, 0.0)
