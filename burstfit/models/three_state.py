"""A telegraph promoter with a second, deeper silent state, so that bursts come in clusters."""

from burstfit.models.any_promoter import SchemeModel
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, KOFF, PER_LIFETIME, InHours, Parameter
from burstfit.models.scheme import Scheme, Switch, Synthesis

KDEEP = Parameter(
    name="kdeep",
    label="kdeep",
    unit=PER_LIFETIME,
    meaning="how soon a closed promoter falls into the deep state",
    in_hours=InHours("kdeep_per_h"),
    prior=(0.3, 1.5),
)
KWAKE = Parameter(
    name="kwake",
    label="kwake",
    unit=PER_LIFETIME,
    meaning="how soon it leaves the deep state",
    in_hours=InHours("kwake_per_h"),
    prior=(0.3, 1.5),
)


class ThreeStateModel(SchemeModel):
    """OFF ⇄ ON by kon and koff; OFF → DEEP by kdeep, and DEEP → OFF by kwake."""

    name = "three-state"
    scheme = Scheme(
        states=("OFF", "ON", "DEEP"),
        switches=(
            Switch("OFF", "ON", BURST_FREQUENCY.name),
            Switch("ON", "OFF", KOFF.name),
            Switch("OFF", "DEEP", KDEEP.name),
            Switch("DEEP", "OFF", KWAKE.name),
        ),
        synthesis=(Synthesis("ON", (BURST_SIZE.name, KOFF.name)),),
        sites=("ON",),
        parameters=(BURST_FREQUENCY, BURST_SIZE, KOFF, KDEEP, KWAKE),
    )
