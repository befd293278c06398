"""The counts that a repeat of the experiment might give, which ArviZ's predictive plots show beside the real ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.rates import rates_at
from burstfit.data.cells import NO_SITE_CALL, Cells
from burstfit.kinetics.grid import STEADY
from burstfit.messages import note
from burstfit.models.base import Model, RateValues

_MOST_SWITCHES = 5e8
"""Following this many takes several seconds."""
_DRAWS_FOR_COST = 8


class Replicates(NamedTuple):
    """What is observed of each cell in each repeat of the experiment. Both are (cells, draws)."""

    counts: Ints
    sites: Ints | None
    """The number of active sites, wherever the real cell's were counted."""


def draw_replicates(model: Model, cells: Cells, x: Floats, rng: np.random.Generator) -> Replicates | None:
    """A repeat of the experiment at each posterior draw `x` (parameters, draws).

    Each cell keeps its exposure and time, and is overcounted as its real count was; see `likelihood.overcounting`. No
    cell is made an outlier. Returns None where the promoter switches too often to be followed in a few seconds.
    """
    counts = np.empty((len(cells), x.shape[1]), np.int64)
    sites = None if cells.sites is None else np.empty_like(counts)
    for copies, members in cells.by_copies(model.copies):
        own = _draw_with_like_copies(*model.for_copies(copies, x), cells.subset(members), rng)
        if own is None:
            return None
        counts[members] = own.counts
        if sites is not None and own.sites is not None:
            sites[members] = own.sites
    return Replicates(counts, sites)


def _draw_with_like_copies(model: Model, x: Floats, cells: Cells, rng: np.random.Generator) -> Replicates | None:
    """`draw_replicates` for cells that all have the model's number of copies."""
    draws = rates_at(model, x)
    times = np.full(len(cells), STEADY) if cells.times is None else cells.times
    if _switches(model, draws, times) > _MOST_SWITCHES:
        note(f"No replicate counts of {model.name} are saved for ArviZ, since simulating them would take too long.")
        return None
    counts_per_molecule = 1 + cells.measurement.technical_fano / 2
    exposures = cells.exposures / counts_per_molecule
    simulated = [model.simulate(rates, exposures, times, rng) for rates in draws]
    counts = np.array([own for own, _ in simulated])
    if counts_per_molecule > 1:
        detected = counts > 0
        counts[detected] += rng.negative_binomial(counts[detected], 1 / counts_per_molecule)
    if cells.sites is None:
        return Replicates(counts.T, None)
    sites = np.where(cells.sites == NO_SITE_CALL, NO_SITE_CALL, np.array([own for _, own in simulated]))
    return Replicates(counts.T, sites.T)


def _switches(model: Model, draws: Sequence[RateValues], times: Floats) -> float:
    """Roughly how many jumps of the promoter it takes to simulate cells with these times at all the draws."""
    if not model.has_promoter:
        return 0.0
    some = [model.promoter(rates).expected_switches(times, model.first_state) for rates in draws[:_DRAWS_FOR_COST]]
    return float(np.mean(some)) * len(draws) * model.copies
