"""The parameters that a time course adds to a promoter's: those of a stimulus, and an unknown half-life."""

from dataclasses import replace

from burstfit.models.quantities import InHours, Parameter
from burstfit.models.stimulus import EFFECTS, PULSE, Stimulus

FOLD = Parameter(name="fold", label="fold change", unit="", prior=(1.0, 2.5))
DELAY = Parameter(
    name="delay",
    label="delay",
    unit="mRNA lifetimes",
    meaning="from time 0 until the rate changes",
    in_hours=InHours("delay_h", of_duration=True),
    prior=(0.2, 1.5),
    advice="Earlier times can measure the delay.",
)
DURATION = Parameter(
    name="duration",
    label="pulse duration",
    unit="mRNA lifetimes",
    meaning="how long the pulse lasts",
    in_hours=InHours("duration_h", of_duration=True),
    prior=(2.0, 1.5),
    advice="Times after the response has ended can measure its duration.",
)
HALF_LIFE = Parameter(name="half_life_h", label="half-life", unit="hours", prior=(1.0, 2.0))


def fold_parameters(stimulus: Stimulus) -> tuple[Parameter, ...]:
    """One for each rate that is acted on: `fold` where there is one, and otherwise `fold_kon` and so on."""
    if len(stimulus.acts_on) == 1:
        return (replace(FOLD, meaning=f"the factor on {stimulus.target}"),)
    return tuple(replace(FOLD, name=f"fold_{rate}", label=f"fold change of {rate}") for rate in stimulus.acts_on)


def course_parameters(stimulus: Stimulus | None, with_half_life: bool) -> tuple[Parameter, ...]:
    """All that such a course adds, in the order of the rows of `x`."""
    added = [] if stimulus is None else [*fold_parameters(stimulus), DELAY]
    if stimulus is not None and stimulus.shape == PULSE:
        added.append(DURATION)
    return (*added, HALF_LIFE) if with_half_life else tuple(added)


COURSE_NAMES = {FOLD.name, *(own.name for own in course_parameters(Stimulus(PULSE, tuple(EFFECTS)), True))}
"""Of every parameter that some course has."""
