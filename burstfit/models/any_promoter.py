"""The model of any promoter that a `Scheme` describes."""

import math
from functools import lru_cache, partial
from typing import ClassVar, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.kinetics import steady_state
from burstfit.kinetics.grid import Distribution, Grid
from burstfit.kinetics.promoter import Promoter
from burstfit.kinetics.time_course import solver
from burstfit.messages import option
from burstfit.models.base import Model, RateValues
from burstfit.models.modes import highest
from burstfit.models.moments import updated_by_moments
from burstfit.models.nulls import BestFit, Null
from burstfit.models.priors import LogNormal
from burstfit.models.quantities import BURST_DURATION, BURST_RATE, BURST_SIZE, KSYN, MEAN, ON_FRACTION, Quantity
from burstfit.models.scheme import Scheme
from burstfit.models.scheme_coordinates import constrained, unconstrained, with_mean

_PRIOR_DRAWS = 2048
"""From which the prior's mean and covariance in `z` are found."""
_MODE_STARTS = 24
_PROFILE_STEP = math.log(20)
"""`identified` asks whether the counts rule out a rate that is this many times larger or smaller."""


def scheme_estimates(scheme: Scheme) -> tuple[Quantity, ...]:
    """A scheme's parameters, and then its ksyn or else its burst size, and its mean."""
    names = {parameter.name for parameter in scheme.parameters}
    return (*scheme.parameters, KSYN if BURST_SIZE.name in names else BURST_SIZE, MEAN)


class SchemeModel(Model[LogNormal]):
    """A subclass gives its `name` and `scheme`, and the rest follows. `models.scheme_coordinates` explains `z`.

    A *burst* is a stay in the states that are ON: those that show a site and make mRNA.
    """

    scheme: ClassVar[Scheme]
    derived = (ON_FRACTION, BURST_RATE, BURST_DURATION)
    has_promoter = True
    most_times = solver.MOST_TIMES

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "scheme" not in vars(cls):
            return
        cls.parameters = cls.scheme.parameters
        cls.estimates = scheme_estimates(cls.scheme)
        cls.multimodal = not cls.scheme.silence_rows  # several levels of synthesis can share the counts in several ways

    @classmethod
    def with_prior(cls, prior: LogNormal, copies: int = 1, backend: str = "numba") -> Self:
        if backend != "numba":
            raise UsageError(
                f"{option('backend', backend)} solves only promoters of two states. For {cls.name}, leave it out."
            )
        return cls(prior, copies, backend)

    @property
    def max_count(self) -> int:
        steady = 5_000 if self.copies <= 2 else 2_000
        return min(steady, solver.MAX_COUNT) if self.start else steady

    @property
    def relative_cost(self) -> float:
        steady = self.copies * len(self.scheme.states) ** 2 * (10 if self.multimodal else 1.5)
        return steady * 10 * self.distinct_times if self.start else steady

    def promoter(self, rates: RateValues) -> Promoter:
        return self.scheme.promoter(rates)

    def rate_arrays(self, x: Floats) -> tuple[Floats, Floats]:
        return self.scheme.rate_arrays(x)

    def log_pmf(self, x: Floats, grid: Grid, reach: int | None = None) -> Floats:
        if self.start:
            schedule = solver.Schedule.constant(*self.rate_arrays(x))
            return solver.log_pmf(schedule, self.shows_site, self.start, grid, self.copies, reach)
        return steady_state.log_pmf(*self.scheme.rate_arrays(x), self.scheme.shows_site, grid, self.copies, reach)

    def cut_short(self, reach: int) -> Distribution | None:
        return partial(self.log_pmf, reach=reach)

    def log_estimates(self, x: Floats) -> Floats:
        _, synthesis = self.scheme.rate_arrays(x)
        shares, mean, _ = self.scheme.moments(x)
        if self.estimates[-2] is KSYN:
            log_synthesis = np.log(synthesis.max(axis=0))
        else:
            made_in_bursts = (synthesis * shares)[self.scheme.is_on].sum(axis=0)
            log_synthesis = np.log(made_in_bursts) - self.log_derived(x)[1]
        return np.vstack([x, log_synthesis, np.log(self.copies * mean)])

    def log_derived(self, x: Floats) -> Floats:
        """Bursts begin at the rate of all jumps from other states into those that are ON."""
        switching, _ = self.scheme.rate_arrays(x)
        shares = self.scheme.moments(x).shares
        is_on = self.scheme.is_on
        on_fraction = shares[is_on].sum(axis=0)
        burst_rate = (switching[is_on][:, ~is_on] * shares[~is_on]).sum(axis=(0, 1))
        return np.log([on_fraction, burst_rate, on_fraction / burst_rate])

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        return constrained(self.scheme, z)

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """The prior, updated by the counts' moments; or where modes are searched for, its draws at the counts' mean."""
        z = _prior_draws(self.scheme, self.prior)
        if not self.multimodal:
            return updated_by_moments(cells, self.copies, z.mean(axis=1), np.cov(z))
        centres = z[:, :_MODE_STARTS].T.copy()
        centres[:, 0] = math.log((cells.counts.sum() + 0.5) / cells.steady_exposures.sum() / self.copies)
        return centres, np.tile(np.eye(len(z)), (len(centres), 1, 1))

    def nulls(self, fit: BestFit) -> list[Null]:
        """For each rate, the best fit in which it is far larger or far smaller.

        That covers a promoter that never switches, a state that is never entered or left at once, and instant bursts.
        """
        return [Null((name,), partial(self._best_far_off, fit, row)) for row, name in enumerate(self.parameter_names)]

    def _best_far_off(self, fit: BestFit, row: int) -> float:
        """The higher of the two profile log-likelihoods at `_PROFILE_STEP` either side of one rate's best value."""
        log_mean = math.log(self.scheme.moments(fit.x[:, None]).mean[0])
        # One search moves the rate alone. Another first moves all switching with it, and keeps what is made.
        rows = np.arange(len(fit.x))
        all_switching = np.isin(rows, self.scheme.switching_rows)
        # Counts cannot tell the order of silent steps, so in further searches another of those takes this one's rate.
        silent = self.scheme.silence_rows
        stand_ins = [other for other in silent if other != row and row in silent]
        profiles = []
        for step in (-_PROFILE_STEP, _PROFILE_STEP):
            held = fit.x[row] + step
            alone = fit.x.copy()
            alone[row] = held
            together = fit.x + step * all_switching * (1 if all_switching[row] else -1)
            swapped = [np.where(rows == other, fit.x[row], alone) for other in stand_ins]
            starts = with_mean(self.scheme, np.column_stack([alone, together, *swapped]), log_mean)

            def log_likelihood(free: Floats, held: float = held) -> Floats:
                return fit.log_likelihood(self.solver, np.insert(free, row, held, axis=0))

            profiles.append(highest(log_likelihood, np.delete(starts, row, axis=0).T))
        return max(profiles)


@lru_cache(maxsize=16)
def _prior_draws(scheme: Scheme, prior: LogNormal) -> Floats:
    """Draws of `z` from the prior, the same ones every time."""
    return unconstrained(scheme, prior.sample(_PRIOR_DRAWS, np.random.default_rng(0)))
