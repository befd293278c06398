"""`design` from its settings to its result."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.courses import refuse_course_priors, split_priors, started
from burstfit.commands.design import targets as search
from burstfit.commands.design.best_times import best_times, candidate_times
from burstfit.commands.design.fitted_rates import fitted_gene, fitted_rates, model_to_plan_for, stimulus_to_plan_for
from burstfit.commands.design.replicates import Plan, Replicator
from burstfit.commands.design.settings import DESIGNS, DesignSettings
from burstfit.commands.design.targets import FEWEST_CELLS, MOST_CELLS, Shortfalls, Targets
from burstfit.commands.design.trials import Trials
from burstfit.commands.rates import (
    check_rates,
    complete_rates,
    given_rates,
    in_lifetimes,
    lifetimes_per_unit,
    numbers,
    other_rates,
    rate_option,
    scaled_rates,
)
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import UsageError, require_between, require_choice
from burstfit.inference import named_rng
from burstfit.messages import counted, keeping_notes, note, option
from burstfit.models import make_model, model_class
from burstfit.models.any_promoter import SchemeModel
from burstfit.models.base import Model, RateValues
from burstfit.models.course_parameters import COURSE_NAMES, DELAY, HALF_LIFE
from burstfit.models.nascent import NascentModel, model_for_rates
from burstfit.models.priors import LogNormal, parse_priors
from burstfit.models.stimulus import BASAL, Stimulus
from burstfit.runs.batch import Batch
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import open_run
from burstfit.settings import python_function
from burstfit.settings.rates import DEFAULT_MODEL, RATE_KEYWORDS, Numbers, require_rate

DEFAULT_CELLS = (100, 300, 1000)
DEFAULT_TIMES = (0.125, 0.25, 0.5, 1.0)
DEFAULT_STIMULUS_TIMES = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0)
MOST_TIMES = 100
SEARCH = "search.tsv"
"""The table of every plan that the search for a target tried."""


@keeping_notes()
def run_design(settings: DesignSettings) -> Result:
    """Choose the gene and the plans, and simulate and fit each plan many times."""
    model, rates = _model_and_rates(settings)
    targets = search.parse_targets(settings.target, model)
    designs = _designs(settings, model)
    cell_numbers = [] if targets and settings.cells is None else _cell_numbers(settings.cells)
    times = _times(settings, model, rates, designs)
    if settings.best_times is not None:
        candidates = candidate_times(rates) if settings.times is None else times
        times = _best_times(settings, model, rates, candidates, max(cell_numbers, default=DEFAULT_CELLS[-1]))
    plans = [Plan(name, cells) for name in designs for cells in cell_numbers]
    replicator = Replicator(
        settings=settings.for_workers(), model=model, rates=rates, times=_in_unit_of_model(times, rates)
    )
    largest_searched = [Plan(name, MOST_CELLS) for name in designs] if targets else []
    for plan in plans + largest_searched:
        _check_feasible(replicator, plan)

    resolved = model.describe() | {keyword: rates.get(name) for name, keyword in RATE_KEYWORDS.items()}
    resolved |= {"rate": other_rates(rates), "target": targets}
    resolved |= {"designs": designs, "cells": cell_numbers, "times": times.tolist()}
    with open_run(new_record("design", settings, settings.gene or "", "", resolved), settings) as run:
        result = run.earlier_result() or _compute(Trials(run, replicator), plans, designs, targets)
    _note_outcome(result, settings.replicates)
    return result


design = python_function("design", DesignSettings, run_design)


def _model_and_rates(settings: DesignSettings) -> tuple[Model, RateValues]:
    """The model, at steady state or with a stimulus, and the true rates, as they are given or from a saved fit."""
    given = given_rates(settings)
    if settings.from_run is None:
        stimulus = Stimulus.of(settings.stimulus, settings.acts_on)
        model = _checked_model(model_class(settings.model or DEFAULT_MODEL), settings.copies, stimulus, given, settings)
        return model, complete_rates(model, given, remedy=f", or {option('from_run')} a saved fit")
    fitted, own = fitted_gene(settings.from_run, settings.gene, settings.group)
    copies = fitted["copies"] or settings.copies
    of_promoter = {name: value for name, value in given.items() if name not in COURSE_NAMES}
    kind = model_to_plan_for(fitted, own, of_promoter, settings)
    model = _checked_model(
        kind, copies, stimulus_to_plan_for(fitted, settings), given, settings, fitted["with_half_life"]
    )
    return model, fitted_rates(model, fitted, own, given)


def _checked_model(
    kind: type[Model],
    copies: int | None,
    stimulus: Stimulus,
    given: RateValues,
    settings: DesignSettings,
    half_life_was_estimated: bool = False,
) -> Model:
    priors, course_priors = split_priors(kind, parse_priors(settings.prior))
    model = make_model(model_for_rates(kind, given), priors, copies, settings.backend)
    if not isinstance(model.prior, LogNormal):
        raise UsageError(
            f"design measures each rate's posterior against its own log-normal prior, which the parameters of "
            f"{kind.name} lack. Plan for one kind of cell at a time, with {option('model', 'nb')} and its rates."
        )
    if settings.backend != "numba":
        model.require_promoter(option("backend", settings.backend))
    if settings.start is None:
        refuse_course_priors(course_priors)
    else:
        model.require_promoter(option("start", BASAL))
        is_unknown = HALF_LIFE.name in given or HALF_LIFE.name in course_priors
        if is_unknown and settings.half_life is not None:
            raise UsageError(
                f"{option('half_life')} is one that the fits are told. For one that they must estimate, give "
                f"{rate_option(HALF_LIFE.name, 'HOURS')} in its place."
            )
        with_half_life = is_unknown or (half_life_was_estimated and settings.half_life is None)
        model = started(model, BASAL, stimulus, with_half_life, course_priors)
        if DELAY.name in given:  # A fit's delay is never 0, so no interval could hold that.
            require_rate(f"{option('rate')} {DELAY.name}", given[DELAY.name])
    check_rates(model, given)
    return model


def _designs(settings: DesignSettings, model: Model) -> list[str]:
    """The designs that were asked for, or else all that the model can explain."""
    texts = [settings.designs] if isinstance(settings.designs, str) else settings.designs
    if texts:
        names = list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))
    else:
        names = [name for name, own in DESIGNS.items() if model.has_promoter or not own.needs_promoter]
        names = [name for name in names if (DESIGNS[name].start == BASAL) == (settings.start == BASAL)]
        if isinstance(model, SchemeModel):  # whose time courses take seconds a fit, and so must be asked for
            names = [name for name in names if not DESIGNS[name].start]
    for name in names:
        require_choice(option("designs"), name, DESIGNS)
        if (DESIGNS[name].start == BASAL) != (settings.start == BASAL):
            raise UsageError(
                f"The designs stimulus and stimulus-site need {option('start', BASAL)}, and take no others beside them."
            )
        if DESIGNS[name].needs_promoter:
            model.require_promoter(option("designs", name))
        if DESIGNS[name].start and settings.backend != "numba":
            raise UsageError(
                f"Time courses are solved by numba only. With {option('backend', settings.backend)}, "
                f"give {option('designs', 'snapshot,site')}."
            )
    return names


def _times(settings: DesignSettings, model: Model, rates: RateValues, designs: Sequence[str]) -> Floats:
    """The times at which the designs with a start count cells, in lifetimes."""
    if settings.times is None:
        return np.array(DEFAULT_STIMULUS_TIMES if model.stimulus else DEFAULT_TIMES)
    model.require_promoter(option("times"))
    if not any(DESIGNS[name].start for name in designs):
        raise UsageError(
            f"{option('times')} is for the designs time-course and labelling; add one to {option('designs')}."
        )
    times = in_lifetimes("times", numbers("times", settings.times), settings.time_unit, _half_life(settings, rates))
    require_between(f"The number of {option('times')}", len(times), 2 if model.stimulus else 1, MOST_TIMES)
    if times[0] == 0 and not model.stimulus:
        raise UsageError(f"{option('times')} has 0, when no cell has a molecule yet. Give times after the start.")
    return times


def _best_times(settings: DesignSettings, model: Model, rates: RateValues, candidates: Floats, cells: int) -> Floats:
    """The `best_times` among the candidates, in lifetimes. The user is told them in their own unit."""
    assert settings.best_times is not None
    require_between(option("best_times"), settings.best_times, 2, len(candidates))
    per_unit = lifetimes_per_unit(settings.time_unit, _half_life(settings, rates))
    times = candidates[best_times(model, rates, _in_unit_of_model(candidates, rates), settings.best_times, cells)]
    note(f"Best times to sample: {', '.join(f'{time / per_unit:.3g}' for time in times)} {settings.time_unit}.")
    return times


def _half_life(settings: DesignSettings, rates: RateValues) -> float | None:
    """The true half-life in hours, where the user's times need it, whether or not the fits are told it."""
    return rates.get(HALF_LIFE.name, settings.half_life) if settings.time_unit in HOURS_PER_UNIT else settings.half_life


def _in_unit_of_model(lifetimes: Floats, rates: RateValues) -> Floats:
    """Times as the model takes them, which is in hours where the half-life is one of its `rates`."""
    return lifetimes * (rates[HALF_LIFE.name] / math.log(2)) if HALF_LIFE.name in rates else lifetimes


def _cell_numbers(given: Numbers | None) -> list[int]:
    values = numbers("cells", DEFAULT_CELLS if given is None else given).tolist()
    for value in values:
        if not (FEWEST_CELLS <= value <= MOST_CELLS and value.is_integer()):
            raise UsageError(
                f"{option('cells')} has {value:.10g}; give whole numbers from {FEWEST_CELLS} to {MOST_CELLS:,}, "
                "typed without a thousands separator."
            )
    return [int(value) for value in values]


def _check_feasible(replicator: Replicator, plan: Plan) -> None:
    """Refuse a plan that takes too long to simulate, or of which one replicate in 100 might be too large to fit."""
    experiment = replicator.experiment(plan, named_rng(replicator.settings.seed, "feasible"))
    model = experiment.model
    in_largest_cell = scaled_rates(model, replicator.rates, experiment.sizes.max())
    top = model.count_bound(in_largest_cell, 0.01 / plan.cells)
    if isinstance(model, NascentModel):
        nascent_top = model.nascent_bound(in_largest_cell, 0.01 / plan.cells)
        if top > model.max_count_beside(nascent_top):
            raise UsageError(
                f"At these rates counts reach about {nascent_top:,} nascent and {top:,} mature, which is more than "
                "two counts are solved for. Give rates in detected molecules."
            )
    if top > model.max_count:
        raise UsageError(
            f"At these rates counts reach about {top:,}; the limit for {plan.design} is {model.max_count:,}. "
            "Give rates in detected molecules."
        )
    experiment.check([replicator.rates])


def _compute(trials: Trials, plans: Sequence[Plan], designs: Sequence[str], targets: Targets) -> Result:
    """Try the plans that were asked for, search for any targets, and finish the run."""
    if plans:
        trials.add(plans, "replicates")
    if not targets:
        return trials.run.finish([Batch(trials.table(plans))])
    _search(trials, designs, targets)
    verdicts: dict[Plan, str] = {}
    for name in designs:
        tried = _shortfalls(trials, name, targets)
        verdicts |= {Plan(name, cells): search.verdict(tried, cells) for cells in sorted(tried)}
    shown = [plan for plan, verdict in verdicts.items() if plan in plans or verdict in ("fewest", "out_of_reach")]
    return trials.run.finish([Batch(trials.table(shown, verdicts))], {SEARCH: trials.table(verdicts, verdicts)})


def _search(trials: Trials, designs: Sequence[str], targets: Targets) -> None:
    """Try numbers of cells until each design's answer is known. The designs take their steps together."""
    for step in count(1):
        plans = []
        for name in designs:
            one_at_each_time = len(trials.replicator.times) if DESIGNS[name].start else 0
            cells = search.next_to_try(_shortfalls(trials, name, targets), max(FEWEST_CELLS, one_at_each_time))
            if cells is not None:
                plans.append(Plan(name, cells))
        if not plans:
            return
        trials.add(plans, f"search-{step}")


def _shortfalls(trials: Trials, name: str, targets: Targets) -> Shortfalls:
    own = (plan for plan in trials.rows if plan.design == name)
    return {plan.cells: search.shortfall(trials.fold_widths(plan), targets) for plan in own}


def _note_outcome(result: Result, replicates: int) -> None:
    plans = result.table.drop_duplicates(["design", "cells"])
    failed = int((replicates - plans["replicates"]).sum())
    if failed:
        note(f"Left out {counted(failed, 'fit')} that did not converge; the column replicates counts the others.")
    for row in plans.to_dict("records"):
        if row.get("target") == "fewest":
            note(f"{row['design']}: about {row['cells']:,} cells reach the target.")
        elif row.get("target") == "out_of_reach":
            note(f"{row['design']}: more cells will not do it; even {row['cells']:,} miss the target.")
