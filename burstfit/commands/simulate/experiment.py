"""A simulated experiment: its cells, and the counts that a gene gives in them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.kinetics import gillespie
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.telegraph import beta_poisson
from burstfit.kinetics.telegraph.rates import Rates

MOST_EVENTS = 2_000_000_000
LARGEST_COUNT = 10_000_000


@dataclass(frozen=True)
class Experiment:
    sizes: Floats
    times: Floats | None = None
    """Per cell, in lifetimes."""
    start: str = "stationary"
    copies: int = 1
    sites: bool = False
    method: str = "exact"

    @classmethod
    def of(
        cls,
        cells: int,
        size_cv: float,
        times: Floats | None,
        start: str,
        copies: int,
        sites: bool,
        rng: np.random.Generator,
        method: str = "exact",
    ) -> Self:
        """The cells are split evenly among the times. Sizes are log-normal, with a mean of 1 at each time."""
        shares = np.array_split(np.arange(cells), 1 if times is None else len(times))
        if not len(shares[-1]):
            raise UsageError(
                f"--cells is {cells}, too few to split among {len(shares):,} times; give at least as many."
            )
        sizes = rng.lognormal(0.0, math.sqrt(math.log1p(size_cv**2)), cells)
        for share in shares:
            sizes[share] /= sizes[share].mean()
        each = None if times is None else np.repeat(times, [len(share) for share in shares])
        return cls(sizes, each, start, copies, sites, method)

    def check(self, genes: list[Rates]) -> None:
        """Refuse what would take too long, or give counts that no cell holds."""
        largest = max(rates.mean + rates.ksyn / (1 + rates.koff) for rates in genes) * self.copies * self.sizes.max()
        if largest > LARGEST_COUNT:
            raise UsageError(
                f"Counts would reach about {largest:.2g}; the limit is {LARGEST_COUNT:,}. Lower the rates."
            )
        sampler = gillespie if self.method == "ssa" else beta_poisson
        events = self.copies * sum(sampler.expected_events(rates, self._run(rates), self.start) for rates in genes)
        if events > MOST_EVENTS:
            remedy = "--method exact, or fewer cells" if self.method == "ssa" else "fewer cells or shorter times"
            raise UsageError(f"This would take about {events:.2g} events; the limit is {MOST_EVENTS:,}. Use {remedy}.")

    def observe(self, rates: Rates, rng: np.random.Generator) -> Cells:
        counts, on = self.states(rates, rng)
        return Cells(counts=counts, sizes=self.sizes, sites=on if self.sites else None, times=self.times)

    def states(self, rates: Rates, rng: np.random.Generator) -> Ints:
        """(2, cells): the count, and the copies that are ON."""
        sampler, run = gillespie if self.method == "ssa" else beta_poisson, self._run(rates)
        return np.sum([sampler.sample(rates, self.sizes, run, self.start, rng) for _ in range(self.copies)], axis=0)

    def _run(self, rates: Rates) -> Floats:
        if self.times is not None:
            return self.times
        return np.full(len(self.sizes), gillespie.settling_time(rates) if self.method == "ssa" else STEADY)
