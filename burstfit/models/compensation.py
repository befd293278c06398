"""Dosage compensation: once a gene has been replicated, each copy opens at another rate (Skinner et al. 2016)."""

from functools import cache, cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.kinetics.grid import Distribution, Grid
from burstfit.kinetics.promoter import Promoter
from burstfit.messages import option
from burstfit.models.base import Model, RateValues
from burstfit.models.nulls import BestFit, Null, Solver
from burstfit.models.priors import LogNormal
from burstfit.models.quantities import BURST_FREQUENCY, Parameter

REPLICATION_FOLD = Parameter(
    name="replication_fold",
    label="replication fold",
    unit="",
    meaning="the factor on each copy's burst frequency after replication",
    prior=(1.0, 1.0),
    is_kinetic=False,
)
_GUESS_VARIANCE = 0.2
_FOLD_RANGE = 2.0
"""A null's best log fold is sought this far either side of the fit's."""


def can_compensate(kind: type[Model]) -> bool:
    """Whether the model has one rate of opening for the fold to act on."""
    return BURST_FREQUENCY.name in (parameter.name for parameter in kind.parameters)


@cache
def compensated(kind: type[Model], unreplicated: int) -> "type[Compensated]":
    """The model `kind`, in which cells with more than `unreplicated` copies open at `replication_fold` times kon."""
    kept = ("name", "derived", "has_promoter", "multimodal", "interpretation")
    members = {name: getattr(kind, name) for name in kept} | {"kind": kind, "unreplicated": unreplicated}
    members |= {name: (*getattr(kind, name), REPLICATION_FOLD) for name in ("parameters", "estimates", "headline")}
    return type("Compensated", (Compensated,), members)


class Compensated(Model[LogNormal]):
    """`x` and `z` are those of the model before replication, and then the log fold. `compensated` makes subclasses."""

    kind: ClassVar[type[Model]]
    unreplicated: ClassVar[int]

    @cached_property
    def before(self) -> Model:
        """The model of cells that have not replicated the gene."""
        prior = LogNormal(self.prior.names[:-1], self.prior.means[:-1], self.prior.sds[:-1])
        return self.kind.with_prior(prior, self.copies, self.backend)

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers cannot import a class that was made for one run, so they make it again."""
        return _rebuilt, (self.before, self.unreplicated, self.prior)

    def describe(self) -> dict[str, Any]:
        return self.before.describe() | super().describe() | {"unreplicated_copies": self.unreplicated}

    def starting(self, start: str, distinct_times: int = 1) -> Self:
        raise UsageError(f"{option('compensation', True)} is for the steady state only. With times, leave it out.")

    @property
    def relative_cost(self) -> float:
        return 4 * self.before.relative_cost

    def for_copies(self, copies: int, x: Floats) -> tuple[Model, Floats]:
        own = x[:-1].copy()
        if copies > self.unreplicated:
            own[self._opening_row] += x[-1]
        return self.before.for_copies(copies, own)

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return self.solver(self.copies)(x, grid)

    def cut_short(self, reach: int) -> Distribution | None:
        return self.before.cut_short(reach) and self.solver(self.copies, reach)

    def log_estimates(self, x: Floats) -> Floats:
        return np.vstack([self.before.log_estimates(x[:-1]), x[-1]])

    def log_derived(self, x: Floats) -> Floats:
        return self.before.log_derived(x[:-1])

    def constrain(self, z: Floats) -> tuple[Floats, Floats | float]:
        x, log_jacobian = self.before.constrain(z[:-1])
        return np.vstack([x, z[-1]]), log_jacobian

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """From the cells before replication, where there are enough; the fold starts at the ratio of means per copy."""
        assert cells.copies is not None
        is_before = cells.copies <= self.unreplicated
        parts = cells.subset(is_before), cells.subset(~is_before)
        log_fold = self.prior.means[-1]
        if min(map(len, parts)) >= 10:
            before, after = ((part.counts.sum() + 0.5) / part.steady_exposures.sum() for part in parts)
            log_fold = np.log(after / before)
            cells = parts[0]
        centres, covariances = self.before.guess(cells)
        centres = np.atleast_2d(centres)
        covariances = np.pad(covariances.reshape(*centres.shape, -1), ((0, 0), (0, 1), (0, 1)))
        covariances[:, -1, -1] = min(_GUESS_VARIANCE, self.prior.sds[-1] ** 2)
        return np.pad(centres, ((0, 0), (0, 1)), constant_values=log_fold), covariances

    def nulls(self, fit: BestFit) -> list[Null]:
        """Those of the model before replication, each at the fold that suits it best."""
        return [
            Null(null.parameters, partial(self._best_over_folds, fit, position))
            for position, null in enumerate(self._nulls_at(fit, fit.x[-1]))
        ]

    def promoter(self, rates: RateValues) -> Promoter:
        return self.before.promoter(rates)

    @cached_property
    def _opening_row(self) -> int:
        return self.parameter_names.index(BURST_FREQUENCY.name)

    def _best_over_folds(self, fit: BestFit, position: int) -> float:
        from scipy.optimize import minimize_scalar  # It is slow to import.

        found = minimize_scalar(
            lambda log_fold: -self._nulls_at(fit, log_fold)[position].best_log_likelihood(),
            bounds=(fit.x[-1] - _FOLD_RANGE, fit.x[-1] + _FOLD_RANGE),
            options={"xatol": 0.02},
        )
        return -float(found.fun)

    def _nulls_at(self, fit: BestFit, log_fold: float) -> list[Null]:
        """Frozen copies have their log odds of being ON in the row of kon, so the fold acts alike in every null."""

        def log_likelihood(solver: Solver, x: Floats) -> Floats:
            shift = np.zeros((len(x), 1))
            shift[self._opening_row] = log_fold

            def folded(copies: int, reach: int | None) -> Distribution:
                return lambda x, grid: solver(copies, reach)(x + shift * (copies > self.unreplicated), grid)

            return fit.log_likelihood(folded, x)

        return self.before.nulls(BestFit(fit.x[:-1], fit.means, log_likelihood))


def _rebuilt(before: Model, unreplicated: int, prior: LogNormal) -> Compensated:
    return compensated(type(before), unreplicated)(prior, before.copies, before.backend)
