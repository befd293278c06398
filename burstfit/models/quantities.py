"""Parameters and estimates as data: what each is called, its unit, its transform and its default prior.

Commands, figures and sentences take all that from here, by way of the model. The quantities below are those that
several models share. A model defines any others in its own file.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats

PER_LIFETIME = "per mRNA lifetime"


class Transform(Enum):
    """The map from a quantity's own range to the whole real line, on which priors are stated."""

    LOG = auto()
    """For a positive number."""
    LOG_ODDS = auto()
    """For a share."""

    def forward(self, values: Floats) -> Floats:
        """From values to the real line."""
        if self is Transform.LOG:
            return np.log(values)
        return np.log(values) - np.log(np.maximum(1 - values, 1e-8))  # a share saved as float32 may have rounded to 1

    def backward(self, transformed: Floats) -> Floats:
        """From the real line to values."""
        return np.exp(transformed) if self is Transform.LOG else np.exp(-np.logaddexp(0, -transformed))


class InHours(NamedTuple):
    """The column that restates a rate in real time, where the mRNA's half-life is known."""

    name: str
    wait: str = ""
    """If the column holds the mean wait, 1 / rate, in hours rather than the rate per hour: that wait's label."""
    of_duration: bool = False
    """Whether the quantity is no rate but a time in lifetimes, which the column holds in hours."""


@dataclass(frozen=True, kw_only=True)
class Quantity:
    """Something that a fit estimates."""

    name: str
    """Its column in a table, and its variable in `posterior.nc`."""
    label: str
    """Its name in a sentence or on an axis."""
    unit: str
    meaning: str = ""
    """A few words for a reader to whom the label says little."""
    transform: Transform = Transform.LOG
    in_hours: InHours | None = None
    in_molecules: bool = False
    """Whether it counts molecules, as a rate of synthesis does, and so shrinks with the share that is detected."""


@dataclass(frozen=True, kw_only=True)
class Parameter(Quantity):
    """A quantity that the model is a function of."""

    prior: tuple[float, float] | None
    """The default log-normal prior: its median, and the sd of the natural log. None is a uniform share."""
    is_kinetic: bool = True
    """Whether it describes bursting, so that `identified` says whether the data determine it."""
    other_names: tuple[str, ...] = ()
    """What users may call it besides `name`."""
    sensitivity_priors: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    """The priors that `--sensitivity` tries for it, by the ending of their columns."""
    sensitivity_wording: str = ""
    """What such a prior assumes, with `{}` for its ending. By default, that the parameter is taken to be so."""
    advice: str = ""
    """A sentence on what would measure it, for when the data do not."""


_FREQUENCY_PRIOR = (1.0, 1.5)
_SIZE_PRIOR = (4.0, 1.5)

BURST_FREQUENCY = Parameter(
    name="burst_frequency",
    label="burst frequency",
    unit=PER_LIFETIME,
    meaning="the rate of opening while OFF",
    in_hours=InHours("burst_frequency_per_h"),
    prior=_FREQUENCY_PRIOR,
    other_names=("kon", "frequency"),
)
BURST_SIZE = Parameter(
    name="burst_size",
    label="burst size",
    unit="detected molecules",
    in_molecules=True,
    prior=_SIZE_PRIOR,
    other_names=("size",),
)
KOFF = Parameter(
    name="koff",
    label="koff",
    unit=PER_LIFETIME,
    meaning="how soon a burst ends",
    in_hours=InHours("burst_duration_h", wait="burst duration"),
    prior=(10.0, 2.0),
    sensitivity_priors={"short": (100.0, 0.5), "long": (1.0, 0.5)},
    sensitivity_wording="bursts are taken to be {}",
    advice="Transcription sites or a time course can measure koff; `burstfit design` says with how many cells.",
)
KSYN = Quantity(
    name="ksyn",
    label="ksyn",
    unit=PER_LIFETIME,
    meaning="how fast an open promoter makes mRNA",
    in_hours=InHours("ksyn_per_h"),
    in_molecules=True,
)
MEAN = Parameter(
    name="mean",
    label="mean count",
    unit="molecules per cell",
    in_molecules=True,
    prior=(_FREQUENCY_PRIOR[0] * _SIZE_PRIOR[0], math.hypot(_FREQUENCY_PRIOR[1], _SIZE_PRIOR[1])),
    is_kinetic=False,
)
"""Of the observed count at size factor 1, over all copies. Only for `poisson` is it a parameter.

Its prior is that of frequency × size for one copy. With any other, a faint gene's mean alone would be evidence for or
against bursts.
"""

ON_FRACTION = Quantity(name="on_fraction", label="share of time ON", unit="", transform=Transform.LOG_ODDS)
BURST_RATE = Quantity(
    name="burst_rate",
    label="burst rate",
    unit=PER_LIFETIME,
    meaning="how many bursts begin",
    in_hours=InHours("burst_rate_per_h"),
)
"""Of one copy. A burst can begin only while the promoter is OFF, so this is at most the burst frequency."""
BURST_DURATION = Quantity(name="burst_duration", label="burst duration", unit="mRNA lifetimes")
"""The mean length of a stay ON."""

STANDARD_ESTIMATES: tuple[Quantity, ...] = (
    BURST_FREQUENCY,
    BURST_SIZE,
    KOFF,
    KSYN,
    MEAN,
    ON_FRACTION,
    BURST_RATE,
    BURST_DURATION,
)
"""Every fit's table has these columns, empty where the model lacks one, so that scripts can rely on them."""

_OWN_NAMES = {other: own.name for own in (BURST_FREQUENCY, BURST_SIZE) for other in own.other_names}
_OWN_NAMES["half_life"] = "half_life_h"


def parameter_name(written: str) -> str:
    """A parameter's own name from what a user wrote: `kon` and `Burst-Frequency` both give `burst_frequency`."""
    name = written.strip().lower().replace("-", "_")
    return _OWN_NAMES.get(name, name)
