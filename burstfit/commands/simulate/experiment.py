"""A simulated experiment: its cells, and the counts that a gene gives in them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.kinetics import gillespie
from burstfit.kinetics.grid import STEADY
from burstfit.messages import option
from burstfit.models.base import Model, RateValues
from burstfit.models.nascent import NascentModel

MOST_EVENTS = 2_000_000_000
LARGEST_COUNT = 10_000_000


@dataclass(frozen=True)
class Experiment:
    """The cells in which genes of one model are counted. The model has the copies, and a time course's start."""

    model: Model
    sizes: Floats
    """Each cell's size factor."""
    times: Floats
    """Each cell's time since the start, in lifetimes; or `STEADY` for all."""
    sites: bool = False
    """Whether active transcription sites are counted too."""
    ssa: bool = False
    """Whether to simulate event by event, rather than by the model's own quicker way."""

    @classmethod
    def of(
        cls,
        model: Model,
        cells: int,
        rng: np.random.Generator,
        *,
        size_cv: float = 0.0,
        times: Floats | None = None,
        sites: bool = False,
        ssa: bool = False,
    ) -> Self:
        """An experiment with so many cells, split evenly among any `times`, which are in lifetimes.

        Size factors are log-normal, with the coefficient of variation `size_cv` and a mean of 1 at each time.
        """
        if times is None:
            times = np.array([STEADY])
        if cells < len(times):
            raise UsageError(
                f"{option('cells')} is {cells}, too few to split among {len(times):,} times; give at least as many."
            )
        sizes = rng.lognormal(0.0, math.sqrt(math.log1p(size_cv**2)), cells)
        by_time = np.array_split(sizes, len(times))
        scaled = np.concatenate([own / own.mean() for own in by_time])
        return cls(model, scaled, np.repeat(times, [len(own) for own in by_time]), sites, ssa)

    def check(self, genes: Collection[RateValues]) -> None:
        """Refuse genes that would give counts that no cell holds, or take too long."""
        matched = [self.model.matched_nb(rates) for rates in genes]
        if isinstance(self.model, NascentModel):
            matched += map(self.model.nascent_nb, genes)
        mean_and_a_burst = max((shape + 1) * burst_size for shape, burst_size in matched)
        largest = mean_and_a_burst * self.model.copies * self.sizes.max()
        if largest > LARGEST_COUNT:
            raise UsageError(
                f"Counts would reach about {largest:.2g}; the limit is {LARGEST_COUNT:,}. Lower the rates."
            )
        events = self.model.copies * sum(map(self._events_per_copy, genes))
        if events > MOST_EVENTS:
            remedy = f"{option('method', 'exact')}, or fewer cells" if self.ssa else "fewer cells or shorter times"
            raise UsageError(f"This would take about {events:.2g} events; the limit is {MOST_EVENTS:,}. Use {remedy}.")

    def observe(self, rates: RateValues, rng: np.random.Generator) -> Cells:
        """What the experiment measures of a gene with these rates."""
        if isinstance(self.model, NascentModel):
            nascent, counts = self.model.simulate_pairs(rates, self.sizes, self.sizes, rng)
            return Cells(counts=counts, sizes=self.sizes, nascent=nascent, nascent_exposures=self.sizes)
        if self.ssa:
            counts, sites = self.model.simulate_copies(gillespie.sample, rates, self.sizes, self.times, rng)
        else:
            counts, sites = self.model.simulate(rates, self.sizes, self.times, rng)
        times = self.times if self.model.start else None
        return Cells(counts=counts, sizes=self.sizes, sites=sites if self.sites else None, times=times)

    def _events_per_copy(self, rates: RateValues) -> float:
        if isinstance(self.model, NascentModel):  # which draws an age for each molecule that it expects
            return (
                math.prod(self.model.matched_nb(rates)) + math.prod(self.model.nascent_nb(rates))
            ) * self.sizes.sum()
        if not self.model.has_promoter:
            return 0.0
        promoter = self.model.promoter(rates)
        if self.ssa:
            return gillespie.expected_events(promoter, self.times, self.model.first_state)
        return promoter.expected_switches(self.times, self.model.first_state)
