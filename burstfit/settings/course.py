"""The options that say how a time course starts, and what stimulus it has. Each is an annotation for a field."""

from dataclasses import replace
from typing import Annotated

from burstfit.models.stimulus import BASAL, EFFECTS, SHAPES
from burstfit.settings.base import Option, Panel
from burstfit.settings.reading import Names

STARTS = (BASAL, "off", "on", "stationary")

_START = Option(
    "At time 0: basal is the steady state before a stimulus; the others are the promoter's state, with no mRNA yet.",
    panel=Panel.TIME,
    choices=STARTS,
)
_SHAPE = Option(
    "With `start` basal: whether the rate changes for good, or for a duration. Default: step.",
    panel=Panel.TIME,
    choices=SHAPES,
)
_ACTS_ON = Option(
    "The rate that the stimulus multiplies by a fold: kon (the default), koff or ksyn; or several, as kon+ksyn.",
    "RATE",
    Panel.TIME,
    suggestions=EFFECTS,
    parsed_as=list[str],
)

# For the commands that take rates.
Start = Annotated[str | None, _START]
Shape = Annotated[str | None, _SHAPE]
ActsOn = Annotated[Names | None, _ACTS_ON]

# For those that take counts, whose help has other headings.
ObservedStart = Annotated[str | None, replace(_START, panel=Panel.OBSERVATIONS)]
ObservedShape = Annotated[str | None, replace(_SHAPE, panel=Panel.OBSERVATIONS)]
ObservedActsOn = Annotated[Names | None, replace(_ACTS_ON, panel=Panel.OBSERVATIONS)]
