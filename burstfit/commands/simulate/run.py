"""`simulate`: counts from known rates, as a table that `fit` reads."""

from pathlib import Path

import numpy as np
import pandas as pd

from burstfit.arrays import Floats
from burstfit.commands.rates import GivenRates, checked_start, in_lifetimes, numbers
from burstfit.commands.simulate.experiment import Experiment
from burstfit.commands.simulate.settings import SimulateSettings
from burstfit.errors import UsageError, require_positive
from burstfit.inference import named_rng
from burstfit.kinetics import gillespie
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.messages import progress
from burstfit.models.telegraph import TelegraphModel
from burstfit.settings import python_function

MOST_TRAJECTORY_EVENTS = 2_000_000


def run_simulate(settings: SimulateSettings) -> pd.DataFrame:
    """`simulate` from its settings to its result."""
    copies = settings.copies or 1
    rates = true_rates(GivenRates.of(settings), settings.genes, settings.capture, settings.seed)
    rng = named_rng(settings.seed, "simulated cells")
    if settings.trajectory is not None:
        if settings.genes is not None or settings.times is not None or settings.size_cv:
            raise UsageError("--trajectory follows one gene in one cell; leave out --genes, --times and --size-cv.")
        require_positive("--trajectory", settings.trajectory)
        duration = in_lifetimes(
            "--trajectory", np.array([settings.trajectory], float), settings.time_unit, settings.half_life
        )[0]
        table = _one_cell(next(iter(rates.values())), copies, duration, settings.start, rng)
        table["time"] = table["time"] / duration * settings.trajectory
    else:
        start = checked_start("times", settings.times is not None, settings.start)
        given = np.empty(0) if settings.times is None else numbers("--times", settings.times)
        lifetimes = in_lifetimes("--times", given, settings.time_unit, settings.half_life)
        setup = Experiment.of(
            settings.cells,
            settings.size_cv,
            None if settings.times is None else lifetimes,
            start,
            copies,
            settings.sites,
            rng,
            settings.method,
        )
        shown = None if setup.times is None else given[np.searchsorted(lifetimes, setup.times)]
        table = _many_cells(setup, rates, shown, settings.seed)
    if settings.truth is not None:
        _save_truth(Path(settings.truth), rates, copies)
    return table


simulate = python_function("simulate", SimulateSettings, run_simulate)


def true_rates(given: GivenRates, genes: int | None, capture: float, seed: int) -> dict[str, Rates]:
    """By gene name, in detected molecules. With `genes`, rates that are not given are drawn from the default prior."""
    if genes is None:
        made = {"gene1": given.complete(", or --genes N to draw them from the prior")}
    else:
        prior, given = TelegraphModel.default_prior(), given.checked()
        names = (f"gene{number}" for number in range(1, genes + 1))
        draws = {name: prior.sample(1, named_rng(seed, f"rates of {name}"))[:, 0] for name in names}
        made = {name: given.filled_from(Rates.from_logs(x)) for name, x in draws.items()}
    # Keeping each molecule with one probability is the same as making fewer.
    return {name: rates._replace(ksyn=rates.ksyn * capture) for name, rates in made.items()}


def _many_cells(setup: Experiment, genes: dict[str, Rates], times: Floats | None, seed: int) -> pd.DataFrame:
    setup.check(list(genes.values()))
    observed = []
    with progress("genes", len(genes)) as advance:
        for name, rates in genes.items():
            observed.append(setup.observe(rates, named_rng(seed, f"counts of {name}")))
            advance(1)
    gene, cell = np.divmod(np.arange(len(genes) * len(setup.sizes)), len(setup.sizes))
    columns = {
        "cell": pd.array([f"cell{number + 1}" for number in range(len(setup.sizes))], "str").take(cell),
        "gene": pd.array(list(genes), "str").take(gene),
        "count": np.concatenate([cells.counts for cells in observed]),
        "size_factor": setup.sizes[cell],
    }
    if setup.sites:
        columns["site"] = np.ravel([cells.sites for cells in observed])
    if times is not None:
        columns["time"] = times[cell]
    return pd.DataFrame(columns)


def _one_cell(rates: Rates, copies: int, duration: float, start: str | None, rng: np.random.Generator) -> pd.DataFrame:
    """Without a start, the cell is at steady state from time 0."""
    first = Experiment(np.ones(1), np.zeros(1) if start else None, checked_start("", bool(start), start), copies)
    events = copies * gillespie.expected_events(rates, np.array([duration]), first.start)
    if events > MOST_TRAJECTORY_EVENTS:
        raise UsageError(
            f"--trajectory would have about {events:.2g} events; the limit is {MOST_TRAJECTORY_EVENTS:,}. "
            "Follow the cell for a shorter time."
        )
    first.check([rates])
    count, on = first.states(rates, rng)
    history = gillespie.trajectory(rates, copies, int(on[0]), int(count[0]), duration, rng)
    return pd.DataFrame(dict(zip(("time", "count", "site"), history, strict=True)))


def _save_truth(path: Path, genes: dict[str, Rates], copies: int) -> None:
    """Under the names that `fit` gives its estimates."""
    rows = [(name, r.kon, r.koff, r.ksyn, r.kon, r.ksyn / r.koff, copies * r.mean) for name, r in genes.items()]
    table = pd.DataFrame(rows, columns=["gene", "kon", "koff", "ksyn", "burst_frequency", "burst_size", "mean"])
    text = table.to_csv(sep="," if path.suffix.lower() == ".csv" else "\t", index=False, lineterminator="\n")
    path.write_bytes(text.encode())
