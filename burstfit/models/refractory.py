"""A promoter that must rest after each burst before it can open again (Suter et al. 2011)."""

from burstfit.models.any_promoter import SchemeModel
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, KOFF, PER_LIFETIME, InHours, Parameter
from burstfit.models.scheme import Scheme, Switch, Synthesis

KREC = Parameter(
    name="krec",
    label="krec",
    unit=PER_LIFETIME,
    meaning="how soon the rest after a burst ends",
    in_hours=InHours("krec_per_h"),
    prior=(3.0, 1.5),
)


class RefractoryModel(SchemeModel):
    """OFF → ON by kon, ON → REST by koff, and REST → OFF by krec. At steady state, kon and krec can swap."""

    name = "refractory"
    scheme = Scheme(
        states=("OFF", "ON", "REST"),
        switches=(
            Switch("OFF", "ON", BURST_FREQUENCY.name),
            Switch("ON", "REST", KOFF.name),
            Switch("REST", "OFF", KREC.name),
        ),
        synthesis=(Synthesis("ON", (BURST_SIZE.name, KOFF.name)),),
        sites=("ON",),
        parameters=(BURST_FREQUENCY, BURST_SIZE, KOFF, KREC),
    )
