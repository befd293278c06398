"""A telegraph promoter whose transcription site stays visible for a while after it has closed."""

from burstfit.models.any_promoter import SchemeModel
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, KOFF, PER_LIFETIME, InHours, Parameter
from burstfit.models.scheme import Scheme, Switch, Synthesis

KFADE = Parameter(
    name="kfade",
    label="kfade",
    unit=PER_LIFETIME,
    meaning="how soon a site fades once the promoter has closed",
    in_hours=InHours("kfade_per_h"),
    prior=(10.0, 1.5),
)


class LingeringModel(SchemeModel):
    """ON → FADING by koff, and FADING → OFF by kfade. FADING shows a site, makes nothing, and opens by kon as OFF does.

    So the counts are exactly those of the telegraph model, and only the sites differ.
    """

    name = "lingering"
    scheme = Scheme(
        states=("OFF", "ON", "FADING"),
        switches=(
            Switch("OFF", "ON", BURST_FREQUENCY.name),
            Switch("FADING", "ON", BURST_FREQUENCY.name),
            Switch("ON", "FADING", KOFF.name),
            Switch("FADING", "OFF", KFADE.name),
        ),
        synthesis=(Synthesis("ON", (BURST_SIZE.name, KOFF.name)),),
        sites=("ON", "FADING"),
        parameters=(BURST_FREQUENCY, BURST_SIZE, KOFF, KFADE),
    )
