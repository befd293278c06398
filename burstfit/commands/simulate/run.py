"""`simulate`: counts from known rates, as a table that `fit` reads."""

from pathlib import Path

import numpy as np
import pandas as pd

from burstfit.arguments import plain_arguments
from burstfit.arrays import Floats
from burstfit.commands.rates import GivenRates, Numbers, checked_start, in_lifetimes, numbers
from burstfit.commands.simulate.experiment import LARGEST_SIZE_CV, Experiment
from burstfit.errors import UsageError, require_between, require_choice, require_positive
from burstfit.inference import named_rng
from burstfit.kinetics import gillespie
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.messages import progress
from burstfit.models.base import MAX_COPIES
from burstfit.models.telegraph import Telegraph
from burstfit.options import DEFAULT_SEED, FilePath

DEFAULT_CELLS = 1000
MOST_GENES, MOST_CELLS, MOST_ROWS = 200_000, 5_000_000, 20_000_000
MOST_TRAJECTORY_EVENTS = 2_000_000


@plain_arguments
def simulate(
    *,
    kon: float | None = None,
    koff: float | None = None,
    ksyn: float | None = None,
    burst_size: float | None = None,
    cells: int = DEFAULT_CELLS,
    genes: int | None = None,
    truth: FilePath | None = None,
    method: str = "exact",
    times: Numbers | None = None,
    start: str | None = None,
    time_unit: str = "lifetimes",
    half_life: float | None = None,
    copies: int | None = None,
    size_cv: float = 0.0,
    capture: float = 1.0,
    sites: bool = False,
    trajectory: float | None = None,
    seed: int = DEFAULT_SEED,
) -> pd.DataFrame:
    """A row for each gene and cell: `cell gene count size_factor`, and as asked `site` and `time`.

    With `trajectory`, one cell's history instead: `time count site` at time 0, after each event and at the end.
    Arguments are the options of `burstfit simulate`. Times come back in the unit that they were given in.
    """
    copies = 1 if copies is None else copies
    _check(cells, genes, method, copies, size_cv, capture)
    rates = true_rates(GivenRates(kon, koff, ksyn, burst_size), genes, capture, seed)
    rng = named_rng(seed, "simulated cells")
    if trajectory is not None:
        if genes is not None or times is not None or size_cv:
            raise UsageError("--trajectory follows one gene in one cell; leave out --genes, --times and --size-cv.")
        require_positive("--trajectory", trajectory)
        duration = in_lifetimes("--trajectory", np.array([trajectory], float), time_unit, half_life)[0]
        table = _one_cell(next(iter(rates.values())), copies, duration, start, rng)
        table["time"] = table["time"] / duration * trajectory
    else:
        start = checked_start("--times", times is not None, start)
        given = np.empty(0) if times is None else numbers("--times", times)
        lifetimes = in_lifetimes("--times", given, time_unit, half_life)
        setup = Experiment.of(cells, size_cv, None if times is None else lifetimes, start, copies, sites, rng, method)
        shown = None if setup.times is None else given[np.searchsorted(lifetimes, setup.times)]
        table = _many_cells(setup, rates, shown, seed)
    if truth is not None:
        _save_truth(Path(truth), rates, copies)
    return table


def true_rates(given: GivenRates, genes: int | None, capture: float, seed: int) -> dict[str, Rates]:
    """By gene name, in detected molecules. With `genes`, rates that are not given are drawn from the default prior."""
    if genes is None:
        made = {"gene1": given.complete(", or --genes N to draw them from the prior")}
    else:
        prior, given = Telegraph.default_prior(), given.checked()
        names = (f"gene{number}" for number in range(1, genes + 1))
        draws = {name: prior.sample(1, named_rng(seed, f"rates of {name}"))[:, 0] for name in names}
        made = {name: given.filled_from(Rates.from_logs(x)) for name, x in draws.items()}
    # Keeping each molecule with one probability is the same as making fewer.
    return {name: rates._replace(ksyn=rates.ksyn * capture) for name, rates in made.items()}


def _check(cells: int, genes: int | None, method: str, copies: int, size_cv: float, capture: float) -> None:
    require_choice("--method", method, ("exact", "ssa"))
    require_between("--cells", cells, 1, MOST_CELLS)
    require_between("--copies", copies, 1, MAX_COPIES)
    require_between("--size-cv", size_cv, 0, LARGEST_SIZE_CV)
    if not 0 < capture <= 1:
        raise UsageError(f"--capture is {capture:g}; give the share of molecules detected, above 0 and at most 1.")
    if genes is not None:
        require_between("--genes", genes, 1, MOST_GENES)
        if genes * cells > MOST_ROWS:
            raise UsageError(f"--genes times --cells is {genes * cells:,} rows; the limit is {MOST_ROWS:,}.")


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
