"""`simulate` from its settings to its result."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from burstfit.commands.courses import started
from burstfit.commands.rates import (
    check_rates,
    checked_start,
    complete_rates,
    drawn_rates,
    given_rates,
    in_lifetimes,
    numbers,
    scaled_rates,
    under_keywords,
)
from burstfit.commands.simulate.experiment import Experiment
from burstfit.commands.simulate.noise import NoisyExperiment
from burstfit.commands.simulate.settings import SimulateSettings
from burstfit.errors import UsageError
from burstfit.inference import named_rng
from burstfit.kinetics import gillespie
from burstfit.kinetics.grid import STEADY
from burstfit.messages import option, progress
from burstfit.models import make_model, model_class
from burstfit.models.base import Model, RateValues
from burstfit.models.nascent import NascentModel, model_for_rates
from burstfit.models.quantities import MEAN
from burstfit.models.stimulus import Stimulus
from burstfit.settings import python_function

MOST_TRAJECTORY_EVENTS = 2_000_000
_CELLS_STREAM = "simulated cells"


def run_simulate(settings: SimulateSettings) -> pd.DataFrame:
    """Choose each gene's rates, and simulate many cells once or one cell through time."""
    model = simulated_model(settings)
    genes = true_rates(model, settings)
    if settings.trajectory is None:
        table = _many_cells(model, genes, settings)
    else:
        (rates,) = genes.values()
        table = _one_cell(model, rates, settings.trajectory, settings)
    if settings.truth is not None:
        _save_truth(Path(settings.truth), model, genes)
    return table


simulate = python_function("simulate", SimulateSettings, run_simulate)


def simulated_model(settings: SimulateSettings) -> Model:
    """The model, with any start of a time course. Options that it cannot serve are refused."""
    model = make_model(model_for_rates(model_class(settings.model), given_rates(settings)), copies=settings.copies)
    for keyword in ("overcounting", "spike_ins"):
        if isinstance(model, NascentModel) and getattr(settings, keyword):
            raise UsageError(f"{option(keyword)} is for one count, since fit allows for no overcounting of two.")
    for keyword in ("times", "start", "trajectory"):
        if getattr(settings, keyword) is not None:
            model.require_promoter(option(keyword))
    if settings.sites:
        model.require_promoter(option("sites", True))
    if settings.method == "ssa":
        model.require_promoter(option("method", "ssa"))
    if settings.trajectory is None:
        checked_start("times", settings.times is not None, settings.start)
    if settings.start is None:
        return model
    return started(model, settings.start, Stimulus.of(settings.stimulus, settings.acts_on))


def true_rates(model: Model, settings: SimulateSettings) -> dict[str, RateValues]:
    """Each gene's rates by its name, in detected molecules. With `genes`, those not given come from the prior."""
    given = given_rates(settings)
    check_rates(model, given)
    remedy = f", or {option('genes')} to draw them from the prior"
    genes = {}
    for number in range(1, (settings.genes or 1) + 1):
        name = f"gene{number}"
        drawn = drawn_rates(model, named_rng(settings.seed, f"rates of {name}")) if settings.genes else None
        # Keeping each molecule with one probability is the same as making fewer.
        genes[name] = scaled_rates(model, complete_rates(model, given, drawn, remedy), settings.capture)
    return genes


def _many_cells(model: Model, genes: Mapping[str, RateValues], settings: SimulateSettings) -> pd.DataFrame:
    """A row for each gene and cell."""
    given_times = np.empty(0) if settings.times is None else numbers("times", settings.times)
    lifetimes = in_lifetimes("times", given_times, settings.time_unit, settings.half_life)
    experiment = Experiment.of(
        model,
        settings.cells,
        named_rng(settings.seed, _CELLS_STREAM),
        size_cv=settings.size_cv,
        times=lifetimes if model.start else None,
        sites=settings.sites,
        ssa=settings.method == "ssa",
    )
    experiment.check(genes.values())
    noisy = NoisyExperiment(experiment, settings)
    observed = {}
    with progress("genes", len(genes)) as advance:
        for name, rates in genes.items():
            observed[name] = noisy.observe(name, rates)
            advance(1)
    observed |= noisy.spike_ins()

    gene, cell = np.divmod(np.arange(len(observed) * settings.cells), settings.cells)
    columns = {
        "cell": pd.array([f"cell{number + 1}" for number in range(settings.cells)], "str").take(cell),
        "gene": pd.array(list(observed), "str").take(gene),
        "count": np.concatenate([cells.counts for cells in observed.values()]),
        "size_factor": experiment.sizes[cell],
    }
    if isinstance(model, NascentModel):
        columns["nascent"] = np.concatenate([cells.nascent_layer.counts for cells in observed.values()])
    if settings.sites:
        columns["site"] = np.ravel([cells.sites for cells in observed.values()])
    if model.start:
        columns["time"] = given_times[np.searchsorted(lifetimes, experiment.times)][cell]
    return pd.DataFrame(columns)


def _one_cell(model: Model, rates: RateValues, duration: float, settings: SimulateSettings) -> pd.DataFrame:
    """A row for each event in one cell, for a `duration` in the user's unit. With no start it is at steady state."""
    lifetimes = in_lifetimes("trajectory", np.array([duration]), settings.time_unit, settings.half_life)
    promoter = model.promoter(rates)
    events = model.copies * gillespie.expected_events(promoter, lifetimes, model.first_state)
    if events > MOST_TRAJECTORY_EVENTS:
        raise UsageError(
            f"{option('trajectory')} would have about {events:.2g} events; the limit is {MOST_TRAJECTORY_EVENTS:,}. "
            "Follow the cell for a shorter time."
        )
    at_first = Experiment(model, sizes=np.ones(1), times=np.array([0.0 if model.start else STEADY]))
    at_first.check([rates])
    rng = named_rng(settings.seed, _CELLS_STREAM)
    copies = [promoter.sample(at_first.sizes, at_first.times, model.first_state, rng) for _ in range(model.copies)]
    first_counts, first_states = np.hstack(copies)
    times, counts, sites = gillespie.trajectory(promoter, first_states, int(first_counts.sum()), lifetimes[0], rng)
    return pd.DataFrame({"time": times / lifetimes[0] * duration, "count": counts, "site": sites})


def _save_truth(path: Path, model: Model, genes: Mapping[str, RateValues]) -> None:
    """Write each gene's rates and mean, under the names of their options and of `fit`'s columns."""
    rows = []
    for gene, given in genes.items():
        rates = model.as_fitted(given)
        parameters = {name: rates[name] for name in model.parameter_names}
        rows.append({"gene": gene} | under_keywords(rates) | parameters | {MEAN.name: model.mean_count(rates)})
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    path.write_bytes(pd.DataFrame(rows).to_csv(sep=separator, index=False, lineterminator="\n").encode())
