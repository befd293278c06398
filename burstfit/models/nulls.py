"""Nulls: the limits of a model that the counts must rule out before `identified` lists a parameter."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.grid import Distribution
from burstfit.kinetics.telegraph.frozen import frozen_log_pmf
from burstfit.models.modes import highest

type Solver = Callable[[int, int | None], Distribution]
"""Gives the distribution in cells with some number of gene copies, as `Model.solver` does."""

_STEPS = np.arange(-8.0, 8.0)
"""One vector of draws, as multiples of a spacing about the best point so far."""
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
    means: list[float]
    """The observed mean at exposure 1: of all cells, and without any that look like outliers."""
    log_likelihood: Callable[[Solver, Floats], Floats]
    """The gene's, (draws,), where molecules have another distribution, at draws of that one's parameters."""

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
    return Null(parameters, lambda: max(_best_frozen(fit, copies, mean) for mean in fit.means))


def _best_frozen(fit: BestFit, copies: int, mean: float) -> float:
    """The highest log-likelihood of frozen copies that have about this mean.

    In cells of one size the best point has exactly the observed mean, so the odds of being ON are searched with the
    rate that keeps it. A last search at the rate found allows for unequal cells.
    """
    log_likelihood = partial(fit.log_likelihood, lambda own_copies, _: partial(frozen_log_pmf, copies=own_copies))
    best_log_odds = 0.0
    for spacing in _SPACINGS:
        log_odds = best_log_odds + spacing * _STEPS
        log_rates = math.log(mean / copies) + np.logaddexp(0, -log_odds)
        best = log_likelihood(np.array([log_odds, log_rates])).argmax()
        best_log_odds = log_odds[best]
    at_that_rate = [best_log_odds + _LAST_SPACING * _STEPS, np.full(len(_STEPS), log_rates[best])]
    return float(log_likelihood(np.array(at_that_rate)).max())
