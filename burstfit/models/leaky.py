"""A telegraph promoter that is never quite silent: it makes mRNA at `leak` always, and at ksyn more while it is ON."""

import math
from functools import cached_property

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.kinetics.dense import dense_grid
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.promoter import Promoter
from burstfit.kinetics.sums import add_entry, last_count
from burstfit.models.base import RateValues
from burstfit.models.modes import highest
from burstfit.models.nulls import BestFit, Null
from burstfit.models.priors import LogNormal
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, KOFF, KSYN, MEAN, PER_LIFETIME, InHours, Parameter
from burstfit.models.telegraph import TelegraphModel
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log
from burstfit.simd.lanes import WIDTH, load, maximum, padded, splat, store, where

LEAK = Parameter(
    name="leak",
    label="leak",
    unit=PER_LIFETIME,
    meaning="how fast a closed promoter makes mRNA",
    in_molecules=True,
    in_hours=InHours("leak_per_h"),
    prior=(0.5, 2.0),
)

_LOG_FROZEN = math.log(1e-6)
"""With kon + koff this small, as good as no promoter switches within a molecule's life."""
_IMPOSSIBLE = -1e15
"""Stands for the log of a probability of zero."""
_LARGE_SHARE = 0.5
"""The second guess is that the leak makes this share of the molecules."""


class LeakyModel(TelegraphModel):
    """A count is that of the telegraph model plus an independent Poisson count, whose mean is copies × leak × size.

    `z` has the telegraph's three coordinates, but for the whole count: its log mean, its log φ, and log koff. The
    fourth is the log odds of the leak's share of that mean, which can then change while the two moments stay.
    """

    name = "leaky"
    parameters = (BURST_FREQUENCY, BURST_SIZE, KOFF, LEAK)
    estimates = (BURST_FREQUENCY, BURST_SIZE, KOFF, KSYN, LEAK, MEAN)

    @cached_property
    def without_leak(self) -> TelegraphModel:
        """The model of the molecules that bursts make."""
        prior = LogNormal(self.prior.names[:3], self.prior.means[:3], self.prior.sds[:3])
        return TelegraphModel(prior, self.copies, self.backend, self.start)

    @property
    def max_count(self) -> int:
        return min(super().max_count, 2_000)  # the cost of adding the leak is quadratic in the count

    @property
    def relative_cost(self) -> float:
        return 10 * super().relative_cost

    def promoter(self, rates: RateValues) -> Promoter:
        synthesis = {"OFF": rates[LEAK.name], "ON": rates[LEAK.name] + rates[KSYN.name]}
        switches = {("OFF", "ON"): rates[BURST_FREQUENCY.name], ("ON", "OFF"): rates[KOFF.name]}
        return Promoter(synthesis, switches, sites=["ON"])

    def rate_arrays(self, x: Floats) -> tuple[Floats, Floats]:
        switching, synthesis = super().rate_arrays(x)
        return switching, synthesis + np.exp(x[3].clip(-300, 300))

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        draws = x.shape[1]
        x = padded(x)
        table, zero_rows = dense_grid(grid)
        from_bursts = np.ascontiguousarray(self.without_leak.log_pmf(x[:3], table))
        return _add_leak(from_bursts, zero_rows, x[3] + math.log(self.copies), grid)[:, :draws]

    def log_estimates(self, x: Floats) -> Floats:
        *rates, log_burst_mean = self.without_leak.log_estimates(x[:3])
        log_leak = x[3]
        return np.array([*rates, log_leak, np.logaddexp(log_burst_mean, log_leak + math.log(self.copies))])

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        log_mean, log_phi, log_koff, log_odds = z
        log_burst_share = -np.logaddexp(0, log_odds)
        # All the variance beyond Poisson comes from the bursts. This step's own Jacobian is 1.
        of_bursts = np.array([log_mean + log_burst_share, log_phi - 2 * log_burst_share, log_koff])
        x, log_jacobian = self.without_leak.constrain(of_bursts)
        return np.vstack([x, log_mean + log_burst_share + log_odds]), log_jacobian

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """Each of the telegraph's guesses twice: with a leak like the prior's, and with one of half the mean."""
        centres, covariances = self.without_leak.guess(cells)
        prior_log_odds = np.minimum(self.prior.means[3] - centres[:, 0] - 1, 0.0)
        log_odds = np.append(prior_log_odds, np.full(len(centres), math.log(_LARGE_SHARE / (1 - _LARGE_SHARE))))
        all_covariances = np.zeros((len(log_odds), 4, 4))
        all_covariances[:, :3, :3] = np.tile(covariances, (2, 1, 1))
        all_covariances[:, 3, 3] = np.repeat([self.prior.sds[3] ** 2, 1.0], len(centres))
        return np.column_stack([np.tile(centres, (2, 1)), log_odds]), all_covariances

    def nulls(self, fit: BestFit) -> list[Null]:
        """Copies that are ON or OFF for good, which for one is a mixture of two Poissons; instant bursts; no leak."""

        def frozen(free: Floats) -> Floats:
            log_odds_on, log_ksyn, log_leak = free
            log_koff = _LOG_FROZEN - np.logaddexp(0, log_odds_on)
            x = np.array([log_koff + log_odds_on, log_ksyn - log_koff, log_koff, log_leak])
            return fit.log_likelihood(self.solver, x)

        log_kon, log_size, log_koff, log_leak = fit.x
        log_mean = math.log(fit.means[-1] / self.copies)
        same_rates = [log_kon - log_koff, log_size + log_koff, log_leak]
        even_halves = [0.0, log_mean, log_mean - math.log(2)]
        tight = fit._replace(x=fit.x[:3])
        return [
            Null(self.parameter_names[:3], lambda: highest(frozen, np.array([same_rates, even_halves]))),
            self.instant_bursts(fit),
            Null((LEAK.name,), lambda: tight.highest_with(self.without_leak.solver, {})),
        ]


@kernel
def _add_leak(from_bursts: Floats, zero_rows: Ints, log_leak: Floats, grid: Grid) -> Floats:
    """The grid's sums, (rows, draws), of P(n) = Σ P_bursts(m) Poisson(n - m; leak × size × (1 - e^-t)).

    `from_bursts` and `zero_rows` are the table of log P_bursts that `dense_grid` lays out. `log_leak`, (draws,), is
    that of all copies together. Each sum is taken about its largest term, so it keeps its relative accuracy.
    """
    sums = np.zeros((grid.n_rows, len(log_leak)))
    log_poisson = np.empty((grid.counts.max() + 1, WIDTH))
    for column in range(0, len(log_leak), WIDTH):
        for level in range(len(grid.sizes)):
            exposure = -grid.sizes[level] * math.expm1(-grid.times[level])
            log_mean = load(log_leak, 0, column) + (math.log(exposure) if exposure > 0 else _IMPOSSIBLE)
            mean = exp(log_mean)
            for count in range(last_count(grid, level) + 1):
                store(log_poisson, count, 0, log_mean * count - mean - math.lgamma(count + 1))
            for entry in range(grid.starts[level], grid.starts[level + 1]):
                count = grid.counts[entry]
                largest = splat(-math.inf)
                for leaked in range(count + 1):
                    term = load(from_bursts, zero_rows[entry] + count - leaked, column) + load(log_poisson, leaked, 0)
                    largest = maximum(term, largest)
                total = splat(0.0)
                for leaked in range(count + 1):
                    term = load(from_bursts, zero_rows[entry] + count - leaked, column) + load(log_poisson, leaked, 0)
                    total += exp(term - largest)
                add_entry(where(total > 0.0, largest + log(total), _IMPOSSIBLE), grid, entry, sums, column)
    return sums
