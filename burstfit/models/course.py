"""A time course with unknowns of its own, built around any promoter's model: a stimulus, the half-life, or both."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, ClassVar

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.kinetics.grid import STEADY, Distribution, Grid
from burstfit.kinetics.promoter import Promoter
from burstfit.kinetics.time_course import solver
from burstfit.kinetics.time_course.promoter import StimulatedPromoter
from burstfit.kinetics.time_course.solver import Schedule
from burstfit.messages import option
from burstfit.models.base import CopySampler, Model, RateValues
from burstfit.models.course_parameters import DELAY, DURATION, HALF_LIFE, course_parameters, fold_parameters
from burstfit.models.course_starts import starting_points
from burstfit.models.hours import converted, restated
from burstfit.models.nulls import BestFit, Null
from burstfit.models.priors import LogNormal, PriorChanges, prior_from
from burstfit.models.quantities import BURST_SIZE, KOFF, KSYN, Quantity, parameter_name
from burstfit.models.scoring import rough_modes
from burstfit.models.stimulus import BASAL, Stimulus

_PROFILE_STEP = math.log(20)
"""`identified` asks whether the counts rule out a parameter that is this many times larger or smaller."""


def course_model(
    promoter: Model,
    start: str,
    stimulus: Stimulus | None = None,
    with_half_life: bool = False,
    priors: PriorChanges | None = None,
    distinct_times: int = 1,
) -> "CourseModel":
    """The model of a time course around a promoter's.

    Args:
        promoter: The steady-state model, with its prior and copies. Its rates are the basal ones.
        start: `basal` where there is a stimulus, and otherwise `off`, `on` or `stationary`.
        stimulus: What is done at time 0, if anything.
        with_half_life: Whether the half-life is a parameter. Times are then in hours, and otherwise in lifetimes.
        priors: Changes to the priors of the parameters that the course adds.
        distinct_times: How many times there are, for `relative_cost`.

    Example:
        course_model(make_model("telegraph"), "basal", Stimulus("pulse", ("kon",)), priors={"delay": (0.1, 0.5)})
    """
    promoter.starting("stationary")  # which refuses a model, or a backend, that has no time courses
    kind = course_class(type(promoter), stimulus, with_half_life)
    basal = promoter.prior
    added = LogNormal.default(*course_parameters(stimulus, with_half_life))
    prior = LogNormal(basal.names + added.names, basal.means + added.means, basal.sds + added.sds, basal.correlation)
    return kind(prior.changed(priors or {}), promoter.copies, promoter.backend, start, distinct_times)


def course_from(promoter: Model, described: Mapping[str, Any]) -> "CourseModel":
    """The model that `CourseModel.describe` described, around this one of its promoter."""
    stimulus = Stimulus.of(described["stimulus"], described["acts_on"]) if described["start"] == BASAL else None
    model = course_model(promoter, described["start"], stimulus, described["with_half_life"])
    prior = prior_from(described["prior"], model.prior.names)
    assert isinstance(prior, LogNormal)
    return type(model)(prior, model.copies, model.backend, model.start)


@cache
def course_class(kind: type[Model], stimulus: Stimulus | None, with_half_life: bool) -> "type[CourseModel]":
    """The class of `course_model`."""
    added = course_parameters(stimulus, with_half_life)
    for parameter in added:
        if parameter.name in kind.default_prior().names:
            raise UsageError(f"{kind.name} has a rate called {parameter.name}, and so has the time course. Rename it.")
    estimates = (*kind.estimates, *added)
    in_hours = [restated(own) for own in (*estimates, *kind.derived) if own.in_hours and with_half_life]
    members = {
        "kind": kind,
        "stimulus": stimulus,
        "with_half_life": with_half_life,
        "name": kind.name,
        "parameters": (*kind.parameters, *added),
        "estimates": estimates,
        "derived": (*kind.derived, *(Quantity(name=own.name, label=own.label, unit=own.unit) for own in in_hours)),
        "headline": (*added, *kind.headline),
        "effects": [_effect(kind, rate) for rate in stimulus.acts_on] if stimulus else [],
    }
    if stimulus:
        members["interpretation"] = f"That and the rates are basal, before a {stimulus.shape} on {stimulus.target}."
    return type("CourseModel", (CourseModel,), members)


def _effect(kind: type[Model], rate: str) -> Floats:
    """How each of the promoter's log parameters moves with the log of this rate, while the other rates stay."""
    names = kind.default_prior().names
    has_burst_size = BURST_SIZE.name in names and KSYN.name not in names
    name = BURST_SIZE.name if rate == KSYN.name and has_burst_size else parameter_name(rate)
    if name not in names:
        raise UsageError(f"{option('acts_on', rate)} needs a rate of that name, which {kind.name} lacks.")
    moves = {name: 1.0} | ({BURST_SIZE.name: -1.0} if name == KOFF.name and has_burst_size else {})
    return np.array([moves.get(own, 0.0) for own in names])


class CourseModel(Model[LogNormal]):
    """`x` and `z` are those of the promoter's model, and then the logs of the course's own parameters.

    `course_class` makes subclasses, and `course_model` their instances.
    """

    kind: ClassVar[type[Model]]
    with_half_life: ClassVar[bool]
    effects: ClassVar[list[Floats]]
    """For each fold, the `_effect` of its rate."""
    has_promoter = True
    multimodal = True
    guess_allows_outliers = True
    most_times = solver.MOST_TIMES

    @cached_property
    def basal(self) -> Model:
        """The promoter's model at steady state."""
        own = slice(len(self.kind.parameters))
        prior = LogNormal(self.prior.names[own], self.prior.means[own], self.prior.sds[own], self.prior.correlation)
        return self.kind.with_prior(prior, self.copies, self.backend)

    @cached_property
    def under_default_prior(self) -> "CourseModel":
        """The half-life keeps its prior, which stands for a measurement made elsewhere."""
        default = self.default_prior()
        if self.with_half_life:
            default = replace(default, means=(*default.means[:-1], self.prior.means[-1]))
            default = replace(default, sds=(*default.sds[:-1], self.prior.sds[-1]))
        return type(self)(default, self.copies, self.backend, self.start, self.distinct_times)

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers cannot import a class that was made for one run, so they make it again."""
        return _rebuilt, (self.basal, self.stimulus, self.with_half_life, self.prior, self.start)

    def describe(self) -> dict[str, Any]:
        described = self.basal.describe() | super().describe() | {"with_half_life": self.with_half_life}
        if self.stimulus is None:
            return described
        return described | {"stimulus": self.stimulus.shape, "acts_on": list(self.stimulus.acts_on)}

    def starting(self, start: str, distinct_times: int = 1) -> "CourseModel":
        return replace(self, start=start, distinct_times=distinct_times)

    @property
    def max_count(self) -> int:
        return solver.MAX_COUNT

    @property
    def relative_cost(self) -> float:
        return 200 * self.distinct_times

    def log_pmf(self, x: Floats, grid: Grid, reach: int | None = None) -> Floats:
        return solver.log_pmf(self._schedule(x), self.basal.shows_site, self.first_state, grid, self.copies, reach)

    def cut_short(self, reach: int) -> Distribution | None:
        return partial(self.log_pmf, reach=reach)

    def _split(self, x: Floats) -> tuple[Floats, Floats]:
        """The promoter's rows, and the course's own."""
        return x[: len(self.kind.parameters)], x[len(self.kind.parameters) :]

    def _stimulated(self, x: Floats) -> Floats:
        """The promoter's `x` under the stimulus."""
        basal, added = self._split(x)
        return basal + sum(np.outer(effect, log_fold) for effect, log_fold in zip(self.effects, added, strict=False))

    def _schedule(self, x: Floats) -> Schedule:
        values = dict(zip(self.parameter_names, np.exp(x.clip(-300, 300)), strict=True))
        basal = self.basal.rate_arrays(self._split(x)[0])
        schedule = Schedule.constant(*basal)
        if self.with_half_life:
            schedule = schedule._replace(lifetimes_per_unit=math.log(2) / values[HALF_LIFE.name])
        if self.stimulus is None:
            return schedule
        switching, synthesis = map(np.array, zip(basal, self.basal.rate_arrays(self._stimulated(x)), strict=True))
        onset = values[DELAY.name]
        end = onset + values.get(DURATION.name, math.inf)
        return Schedule(switching, synthesis, onset, end, schedule.lifetimes_per_unit)

    def log_estimates(self, x: Floats) -> Floats:
        basal, added = self._split(x)
        return np.vstack([self.basal.log_estimates(basal), added])

    def log_derived(self, x: Floats) -> Floats:
        """Where the half-life is a parameter, each draw's rates are restated in hours by its own."""
        derived = self.basal.log_derived(self._split(x)[0])
        if not self.with_half_life:
            return derived
        half_lives = np.exp(x[-1].clip(-300, 300))
        values = np.exp(np.vstack([self.log_estimates(x), derived]).clip(-300, 300))
        quantities = zip((*self.estimates, *self.kind.derived), values, strict=True)
        in_hours = [np.log(converted(own, quantity, half_lives)) for quantity, own in quantities if quantity.in_hours]
        return np.vstack([derived, *in_hours])

    def constrain(self, z: Floats) -> tuple[Floats, Floats | float]:
        basal, added = self._split(z)
        x, log_jacobian = self.basal.constrain(np.ascontiguousarray(basal))
        return np.vstack([x, added]), log_jacobian

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        starts = starting_points(self.basal, self.stimulus, self.prior, cells)
        return rough_modes(self, cells, starts)

    def nulls(self, fit: BestFit) -> list[Null]:
        """A fold of 1; and for any other parameter, the best fit in which it is far larger or far smaller."""
        folds = [own.name for own in fold_parameters(self.stimulus)] if self.stimulus else []
        nulls = []
        for row, name in enumerate(self.parameter_names):
            for held in [0.0] if name in folds else [fit.x[row] + _PROFILE_STEP, fit.x[row] - _PROFILE_STEP]:
                nulls.append(Null((name,), partial(fit.highest_with, self.solver, {row: held})))
        return nulls

    def promoter(self, rates: RateValues) -> Promoter:
        basal = self.basal.promoter(rates)
        if self.stimulus is None:
            return basal
        logs = self.basal.log_estimates(self._stimulated(self.x_from(rates)))[:, 0]
        stimulated = self.basal.promoter(dict(zip(self.basal.estimate_names, np.exp(logs).tolist(), strict=True)))
        onset = rates[DELAY.name]
        return StimulatedPromoter(basal, stimulated, onset, onset + rates.get(DURATION.name, math.inf))

    def _lifetimes_per_unit(self, rates: RateValues) -> float:
        return math.log(2) / rates[HALF_LIFE.name] if self.with_half_life else 1.0

    def simulate_copies(
        self, sample: CopySampler, rates: RateValues, sizes: Floats, times: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Ints | None]:
        return super().simulate_copies(sample, rates, sizes, times * self._lifetimes_per_unit(rates), rng)

    def count_bound(self, rates: RateValues, tail: float, time: float = STEADY) -> int:
        return super().count_bound(rates, tail, time * self._lifetimes_per_unit(rates))

    def matched_nb(self, rates: RateValues, time: float = STEADY) -> tuple[float, float]:
        return super().matched_nb(rates, time * self._lifetimes_per_unit(rates))


def _rebuilt(
    basal: Model, stimulus: Stimulus | None, with_half_life: bool, prior: LogNormal, start: str
) -> CourseModel:
    return course_class(type(basal), stimulus, with_half_life)(prior, basal.copies, basal.backend, start)
