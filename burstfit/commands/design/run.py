"""`design`: which experiment would measure a gene's rates, and with how many cells."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.design import targets as search
from burstfit.commands.design.fitted_rates import fitted_rates
from burstfit.commands.design.replicates import STARTS, Plan, Replicator
from burstfit.commands.design.settings import DesignSettings
from burstfit.commands.design.targets import FEWEST_CELLS, MOST_CELLS, RATES, Targets
from burstfit.commands.rates import GivenRates, in_lifetimes, numbers
from burstfit.errors import UsageError, require_between, require_choice
from burstfit.inference import importance, named_rng
from burstfit.kinetics.telegraph.rates import count_bound
from burstfit.messages import counted, note
from burstfit.models import make_model
from burstfit.models.priors import parse_priors
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import Chunks
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import Run, open_run
from burstfit.runs.table import Kind, ResultTable
from burstfit.settings import python_function
from burstfit.settings.rates import Numbers

DEFAULT_CELLS, DEFAULT_TIMES = (100, 300, 1000), (0.125, 0.25, 0.5, 1.0)
MOST_TIMES = 100
SEARCH = "search.tsv"
_PER_CHUNK = 20
_COLUMNS: dict[str, Kind] = {"design": "text", "cells": "whole", "parameter": "text"}
_COLUMNS |= dict.fromkeys(("truth", "estimate", "fold_width", "coverage", "information_bits"), "real")
_COLUMNS |= {"replicates": "whole"}

type Rows = dict[Plan, list[dict[str, Any]]]


def run_design(settings: DesignSettings) -> Result:
    """`design` from its settings to its result."""
    targets = search.parse_targets(settings.target)
    names = _designs(settings.designs)
    given = GivenRates.of(settings)
    if settings.from_run is not None:
        rates, assumed = fitted_rates(settings.from_run, settings.gene, settings.group, given)
        if settings.copies not in (None, assumed):
            raise UsageError(
                f"--from has rates for --copies {assumed}; with {settings.copies} they would describe another gene. "
                "Leave --copies out, or repeat that fit with it."
            )
    elif settings.gene is not None or settings.group is not None:
        raise UsageError("--gene and --group choose from a saved run; give that with --from.")
    else:
        rates, assumed = given.complete(", or --from a saved fit"), 1
    lifetimes = _times(settings.times, settings.time_unit, settings.half_life, names)
    steady = make_model(
        "telegraph",
        parse_priors(settings.prior),
        assumed if settings.copies is None else settings.copies,
        settings.backend,
    )
    if settings.backend != "numba" and any(STARTS[name] for name in names):
        raise UsageError(
            f"Time courses are solved by numba only. With --backend {settings.backend}, give --designs snapshot,site."
        )
    models = {name: steady.starting(s, len(lifetimes)) if (s := STARTS[name]) else steady for name in names}
    replicator = Replicator(rates, models, lifetimes, settings.size_cv, settings.draws, settings.ci, settings.seed)
    sizes = _cell_numbers(settings.cells) if settings.cells is not None else [] if targets else list(DEFAULT_CELLS)
    plans = [Plan(name, number) for name in names for number in sizes]
    for plan in [*plans, *(Plan(name, MOST_CELLS) for name in names if targets)]:
        _check_feasible(replicator, plan)

    resolved = steady.describe() | rates._asdict() | {"burst_size": rates.ksyn / rates.koff, "target": targets}
    resolved |= {"designs": names, "cells": sizes, "times": lifetimes.tolist()}
    with open_run(new_record("design", settings, settings.gene or "", "", resolved), settings) as run:
        result = run.earlier_result() or _compute(run, replicator, plans, settings.replicates, targets)
    _note_outcome(result, settings.replicates)
    return result


design = python_function("design", DesignSettings, run_design)


def _designs(given: str | Sequence[str] | None) -> list[str]:
    texts = [given] if isinstance(given, str) else given or STARTS
    names = list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))
    for name in names:
        require_choice("--designs", name, STARTS)
    return names


def _times(given: Numbers | None, time_unit: str, half_life: float | None, designs: list[str]) -> Floats:
    if given is None:
        if time_unit != "lifetimes" or half_life is not None:
            raise UsageError("--time-unit and --half-life describe --times; give those too.")
        return np.array(DEFAULT_TIMES)
    if not any(STARTS[name] for name in designs):
        raise UsageError("--times is for the designs time-course and labelling; add one to --designs.")
    times = in_lifetimes("--times", numbers("--times", given), time_unit, half_life)
    require_between("The number of --times", len(times), 1, MOST_TIMES)
    if times[0] == 0:
        raise UsageError("--times has 0, when no cell has a molecule yet. Give times after the start.")
    return times


def _cell_numbers(given: Numbers) -> list[int]:
    values = numbers("--cells", given).tolist()
    for value in values:
        if not (FEWEST_CELLS <= value <= MOST_CELLS and value.is_integer()):
            limits = f"from {FEWEST_CELLS} to {MOST_CELLS:,}, typed without a thousands separator"
            raise UsageError(f"--cells has {value:.10g}; give whole numbers {limits}.")
    return [int(value) for value in values]


def _check_feasible(replicator: Replicator, plan: Plan) -> None:
    rates, model = replicator.rates, replicator.models[plan.design]
    experiment = replicator.experiment(plan, named_rng(replicator.seed, "feasible"))
    largest = rates._replace(ksyn=rates.ksyn * experiment.sizes.max())
    top = count_bound(largest, 0.01 / plan.cells, model.copies)
    if top > model.max_count:
        raise UsageError(
            f"At these rates counts reach about {top:,}; the limit for {plan.design} is {model.max_count:,}. "
            "Give rates in detected molecules."
        )
    experiment.check([rates])


def _compute(run: Run, replicator: Replicator, plans: list[Plan], replicates: int, targets: Targets) -> Result:
    rows = _evaluate(run, replicator, plans, replicates, "replicates") if plans else {}
    if not targets:
        return run.finish([Batch(_table(rows, plans, _COLUMNS))])
    least = {name: max(FEWEST_CELLS, len(replicator.times) if STARTS[name] else 0) for name in replicator.models}
    step = 0
    while wanted := [
        Plan(name, cells) for name in least if (cells := search.next_to_try(_tried(rows, name, targets), least[name]))
    ]:
        step += 1
        rows |= _evaluate(run, replicator, wanted, replicates, f"search-{step}")
    shown, everything = [], []
    for name in replicator.models:
        tried = _tried(rows, name, targets)
        answer = search.fewest(tried)
        for cells in sorted(tried):
            if cells == (answer or MOST_CELLS):
                verdict = "fewest" if answer else "out_of_reach"
            else:
                verdict = "met" if tried[cells] <= 1 else "missed"
            everything.append(plan := Plan(name, cells))
            rows[plan] = [row | {"target": verdict} for row in rows[plan]]
            shown += [plan] if plan in plans or cells == (answer or MOST_CELLS) else []
    columns: dict[str, Kind] = _COLUMNS | {"target": "text"}
    return run.finish([Batch(_table(rows, shown, columns))], {SEARCH: _table(rows, everything, columns)})


def _tried(rows: Rows, name: str, targets: Targets) -> dict[int, float]:
    """One design's shortfalls, by number of cells."""
    return {
        plan.cells: search.shortfall({row["parameter"]: row.get("fold_width", math.nan) for row in own}, targets)
        for plan, own in rows.items()
        if plan.design == name
    }


def _evaluate(run: Run, replicator: Replicator, plans: list[Plan], replicates: int, stage: str) -> Rows:
    # The plans take turns, so that the progress bar moves evenly.
    spans = [range(first, min(first + _PER_CHUNK, replicates)) for first in range(0, replicates, _PER_CHUNK)]
    tasks = [(plan, span) for span in spans for plan in plans]
    cost = sum(replicator.models[plan.design].relative_cost + plan.cells / 5000 for plan in plans) * replicates
    seconds = cost * replicator.draws * importance.SECONDS_PER_DRAW
    batches = run.map(replicator, Chunks([len(span) for _, span in tasks], tasks.__getitem__, seconds, stage))
    found = [batch.variables["measures"].values for batch in batches]
    truths = replicator.rates.logs[:, 0]
    return {plan: _rows(plan, np.concatenate(found[k :: len(plans)]), truths) for k, plan in enumerate(plans)}


def _rows(plan: Plan, measures: Floats, log_truths: Floats) -> list[dict[str, Any]]:
    measures, rows = measures[~np.isnan(measures).any(axis=(1, 2))], []
    for name, truth, (estimate, lower, upper, bits) in zip(RATES, log_truths, measures.T, strict=True):
        row = plan._asdict() | {"parameter": name, "truth": math.exp(truth), "replicates": len(measures)}
        if len(measures):
            row |= {"estimate": math.exp(np.median(estimate)), "fold_width": math.exp(np.median(upper - lower))}
            row |= {"coverage": np.mean((lower <= truth) & (truth <= upper)), "information_bits": bits.mean()}
        rows.append(row)
    return rows


def _table(rows: Rows, plans: Iterable[Plan], columns: dict[str, Kind]) -> ResultTable:
    return ResultTable.from_rows(columns, [row for plan in plans for row in rows[plan]])


def _note_outcome(result: Result, replicates: int) -> None:
    plans = result.table.drop_duplicates(["design", "cells"])
    if failed := int((replicates - plans["replicates"]).sum()):
        note(f"Left out {counted(failed, 'fit')} that did not converge; the column replicates counts the others.")
    for row in plans.to_dict("records"):
        if row.get("target") == "fewest":
            note(f"{row['design']}: about {row['cells']:,} cells reach the target.")
        elif row.get("target") == "out_of_reach":
            note(f"{row['design']}: more cells will not do it; even {row['cells']:,} miss the target.")
