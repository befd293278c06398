"""From the user's options to the model of a time course, for every command that takes one."""

from burstfit.data.dataset import Dataset
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.models.base import Model
from burstfit.models.course_parameters import COURSE_NAMES, HALF_LIFE
from burstfit.models.priors import PriorChanges
from burstfit.models.stimulus import BASAL, Stimulus

FEWEST_TIMES_FOR_HALF_LIFE = 3


def split_priors(kind: type[Model], priors: PriorChanges) -> tuple[PriorChanges, PriorChanges]:
    """The user's priors for the promoter's parameters, and those for parameters that a time course may add."""
    of_course = COURSE_NAMES - set(kind.default_prior().names)
    return (
        {name: prior for name, prior in priors.items() if name not in of_course},
        {name: prior for name, prior in priors.items() if name in of_course},
    )


def refuse_course_priors(priors: PriorChanges) -> None:
    """For a model to which no time course adds a parameter."""
    for name in priors:
        needed = f"{option('time')} in s, min or h" if name == HALF_LIFE.name else option("start", BASAL)
        raise UsageError(
            f"{option('prior')} names {name!r}, which this model lacks. That is a parameter with {needed}."
        )


def estimates_half_life(dataset: Dataset, priors: PriorChanges) -> bool:
    """Whether the half-life is a parameter, as it is for times in real units where none is given."""
    has_prior = HALF_LIFE.name in priors
    if dataset.time_unit not in HOURS_PER_UNIT or dataset.half_lives is not None:
        if has_prior:
            raise UsageError(
                f"A {option('prior')} on the half-life is for a time course in s, min or h, and takes the place of "
                f"{option('half_life')}."
            )
        return False
    if not has_prior and dataset.cells["time"].nunique() < FEWEST_TIMES_FOR_HALF_LIFE:
        raise UsageError(
            f"{option('time_unit', dataset.time_unit)} needs {option('half_life')}, to turn times into mRNA lifetimes. "
            f"It takes {FEWEST_TIMES_FOR_HALF_LIFE} or more distinct times to estimate it. To give it with its doubt, "
            f"in hours, write {option('prior', 'half_life=0.5,0.2')}."
        )
    return True


def started(
    model: Model,
    start: str,
    stimulus: Stimulus,
    with_half_life: bool = False,
    priors: PriorChanges | None = None,
    distinct_times: int = 1,
) -> Model:
    """The model of a time course from `start`. The arguments are as in `course_model`; only `basal` has a stimulus."""
    if start != BASAL and not with_half_life:
        refuse_course_priors(priors or {})
        return model.starting(start, distinct_times)
    from burstfit.models.course import course_model

    return course_model(model, start, stimulus if start == BASAL else None, with_half_life, priors, distinct_times)
