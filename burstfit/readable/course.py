"""Sentences on a time course: its stimulus, its times on the clock, and what `compare` finds the stimulus to do."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from burstfit.models.base import Model
from burstfit.models.course_parameters import DELAY, DURATION, HALF_LIFE
from burstfit.models.stimulus import EFFECTS, PULSE, TOGETHER, Stimulus
from burstfit.readable.labels import Estimate, interval, listed, probability
from burstfit.readable.rows import SummaryRow

_MOST_HOURS_IN_MINUTES = 2.0
_CONVINCING = 0.9
"""The probability from which one answer is named. Below it, all that are needed to reach it are."""


def start_in_words(model: Model) -> str:
    """`off`, or `basal, then a pulse on kon`."""
    stimulus = model.stimulus
    return f"{model.start}, then a {stimulus.shape} on {stimulus.target}" if stimulus else str(model.start)


def on_the_clock(row: SummaryRow, model: Model) -> Iterator[str]:
    """The delay, the duration and an estimated half-life, in minutes or hours, where the row has them."""
    findings = []
    for parameter in (own for own in (DELAY, DURATION, HALF_LIFE) if own in model.parameters):
        column = parameter.in_hours.name if parameter.in_hours else parameter.name
        if row.has(column):
            hours = row.estimate(column)
            in_minutes = hours.median < _MOST_HOURS_IN_MINUTES
            told = f"{interval(Estimate(*(60 * end for end in hours)))} min" if in_minutes else f"{interval(hours)} h"
            findings.append(f"the {parameter.label} is {told}")
    if findings:
        yield f"On the clock, {listed(findings)}."


def stimulus_verdicts(stimuli: Sequence[Stimulus], probabilities: Sequence[float]) -> Iterator[str]:
    """What the stimulus acts on and whether it ends, from each compared model's stimulus and probability."""
    targets = _plausible(stimuli, probabilities, lambda stimulus: stimulus.target)
    told = [
        f"{target} ({listed([EFFECTS[rate] for rate in target.split(TOGETHER)])}; probability {probability(share)})"
        for target, share in targets.items()
    ]
    if len(told) == 1:
        yield f"Of the rates tried, the stimulus acts on {told[0]}."
    elif told:
        yield f"These data cannot tell whether the stimulus acts on {' or '.join(told)}."

    shapes = _plausible(stimuli, probabilities, lambda stimulus: stimulus.shape)
    if len(shapes) == 1:
        ((shape, share),) = shapes.items()
        yield f"It {'ends' if shape == PULSE else 'does not end'}: a {shape} has the probability {probability(share)}."
    elif shapes:
        yield f"They leave open whether it ends: a pulse has the probability {probability(shapes[PULSE])}."


def _plausible(
    stimuli: Sequence[Stimulus], probabilities: Sequence[float], answer_of: Callable[[Stimulus], str]
) -> dict[str, float]:
    """The fewest answers that are together `_CONVINCING`, with their probabilities. None if only one was tried."""
    totals: dict[str, float] = defaultdict(float)
    for stimulus, share in zip(stimuli, probabilities, strict=True):
        totals[answer_of(stimulus)] += share
    kept: dict[str, float] = {}
    for answer in sorted(totals, key=lambda own: -totals[own]):
        if len(totals) > 1 and sum(kept.values()) < _CONVINCING:
            kept[answer] = totals[answer]
    return kept
