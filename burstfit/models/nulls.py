"""Nulls: the limits of a model that the counts must rule out before `identified` lists a parameter."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.grid import Distribution
from burstfit.kinetics.telegraph.frozen import frozen_log_pmf
from burstfit.models.modes import highest
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import log_add_exp
from burstfit.simd.lanes import WIDTH, load, splat, store
from burstfit.simd.shared import shared

type Solver = Callable[[int, int | None], Distribution]
"""Gives the distribution in cells with some number of gene copies, as `Model.solver` does."""

_SPACINGS = (1.5, 0.19, 0.023)
"""Of the log odds that a copy is ON. Each search spans one step of the last either way."""
_LAST_SPACING = 0.05


class Null(NamedTuple):
    """A limit of a model in which some parameters no longer matter, such as a promoter that never switches.

    Counts that the limit describes as well as the model does set no bound on those parameters in that direction,
    however narrow the prior's tails make their posterior.
    """

    parameters: tuple[str, ...]
    """The names of those parameters."""
    best_log_likelihood: Callable[[], float]
    """Finds the highest log-likelihood in the limit. It is called only where the answer is needed."""


class BestFit(NamedTuple):
    """A gene's fit, from which the search for each null's best point sets out."""

    x: Floats
    """The draw with the highest likelihood, (parameters,)."""
    means: Floats
    """The observed mean at exposure 1: of all cells, and without any that look like outliers."""
    log_likelihood: Callable[[Solver, Floats], Floats]
    """The gene's, (draws,), where molecules have another distribution, at draws of that one's parameters."""
    frozen: float | None = None
    """What `best_frozen` gives, where that is known already."""

    def frozen_log_likelihood(self, x: Floats) -> Floats:
        """The gene's log-likelihood where its copies are frozen, at draws `x` as `frozen_log_pmf` takes them."""
        return self.log_likelihood(lambda copies, _: partial(frozen_log_pmf, copies=copies), x)

    def highest_with(self, solver: Solver, fixed: Mapping[int, float]) -> float:
        """The highest log-likelihood near `x`, where some of its rows are held at these values."""
        free = [row for row in range(len(self.x)) if row not in fixed]

        def log_likelihood(values: Floats) -> Floats:
            x = np.empty((len(self.x), values.shape[1]))
            x[free] = values
            x[list(fixed)] = np.array(list(fixed.values()))[:, None]
            return self.log_likelihood(solver, x)

        return highest(log_likelihood, self.x[None, free])


def never_switching(parameters: tuple[str, ...], fit: BestFit, copies: int) -> Null:
    """The null of gene copies that are each ON or OFF for good: for one copy, the zero-inflated Poisson."""
    return Null(parameters, lambda: best_frozen(fit, copies, fit.means) if fit.frozen is None else fit.frozen)


class _CanFreeze(Protocol):
    def frozen_log_likelihood(self, x: Floats) -> Floats: ...


@shared
def best_frozen(gene: _CanFreeze, copies: int, means: Floats) -> float:
    """The highest log-likelihood of frozen copies that have about one of these means.

    In cells of one size the best point has exactly the observed mean, so the odds of being ON are searched with the
    rate that keeps it. A last search at the rate found allows for unequal cells.
    """
    highest_found = -math.inf
    for mean in means:
        x = np.zeros((2, WIDTH))
        best = 0
        for spacing in _SPACINGS:
            x = _along_odds(x[0, best], spacing, mean / copies)
            best = int(gene.frozen_log_likelihood(x).argmax())
        at_that_rate = _along_odds(x[0, best], _LAST_SPACING, mean / copies)
        at_that_rate[1] = x[1, best]
        highest_found = max(highest_found, gene.frozen_log_likelihood(at_that_rate).max())
    return highest_found


@kernel
def _along_odds(centre: float, spacing: float, mean: float) -> Floats:
    """One vector of draws of a frozen copy with this mean, (2, WIDTH), whose log odds are spaced about `centre`."""
    x = np.empty((2, WIDTH))
    for lane in range(WIDTH):
        x[0, lane] = centre + spacing * (lane - WIDTH // 2)
    store(x, 1, 0, math.log(mean) + log_add_exp(splat(0.0), -load(x, 0, 0)))
    return x
