"""Answers a grid at finite times, for any promoter and any stimulus."""

import math
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.elimination import stationary_moments
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.time_course.bins import count_bins
from burstfit.kinetics.time_course.stepping import BASAL, evolve
from burstfit.kinetics.time_course.thinning import thinned_sums
from burstfit.simd.lanes import WIDTH, padded

MAX_COUNT = 3_000
MOST_TIMES = 100
"""Each time costs at least one step, and a table in memory."""
_LARGEST_CUT = 40_000
_CUT_OVER_SEEN = 1.25
_LARGEST_RATE = math.exp(30)
_GRID_TOLERANCES = (1e-13, 1e-8)
_STEP_TOLERANCES = (1e-8, 3e-3)
_LEAST_PROBABILITIES = (1e-17, 1e-12)
"""What goes with each of `_GRID_TOLERANCES`. A step's estimated error may be far above the grid's tolerance. It is that
of the worst probability, by a series with one term fewer, and mostly lies in fast modes that the next step damps.
`benchmarks/stimulus_solver.py` measures the true errors."""


class Schedule(NamedTuple):
    """Which rates hold when, for each draw. Rates are per mRNA lifetime."""

    switching: Floats
    """(2, to, from, draws): the basal rates, and the stimulated ones."""
    synthesis: Floats
    """(2, states, draws), at size factor 1."""
    onset: Floats
    """(draws,): the lifetimes after which the stimulated rates hold. It is 0 unless the start is `basal`."""
    end: Floats
    """(draws,): when the basal rates return, which may be never."""
    lifetimes_per_unit: Floats
    """(draws,): how many lifetimes one unit of the grid's times is."""

    @classmethod
    def constant(cls, switching: Floats, synthesis: Floats) -> Self:
        """That of rates (to, from, draws) and (states, draws) that never change, for times in lifetimes."""
        ones = np.ones(synthesis.shape[1])
        return cls(np.array([switching] * 2), np.array([synthesis] * 2), 0 * ones, math.inf * ones, ones)

    def lengths(self, times: Floats) -> Floats:
        """(times, 2, draws): since the time before, the lifetimes after the stimulus has ended, and those under it."""
        lifetimes = times[:, None] * self.lifetimes_per_unit
        since_end = np.maximum(lifetimes - self.end, 0)
        stimulated = np.clip(lifetimes, self.onset, self.end) - self.onset
        return np.diff(np.stack([since_end, stimulated], axis=1), axis=0, prepend=0)


def log_pmf(
    schedule: Schedule, shows_site: Mask, start: str, grid: Grid, copies: int = 1, reach: int | None = None
) -> Floats:
    """The grid's sums, (rows, draws), in a time course.

    One copy's probabilities keep their relative accuracy down to 1e-8, and below it their absolute accuracy. None is
    given as less than 1e-17 in an exact grid, or 1e-12 in a likelihood's.

    Args:
        schedule: The rates. A draw with one beyond e^±30 gets -inf.
        shows_site: Whether each state counts as an active transcription site, (states,).
        start: `basal` is the steady state of the basal rates. `off`, `on` and `stationary` have no mRNA.
        grid: The request, whose times are finite.
        copies: The number of independent copies of the promoter in a cell.
        reach: If given, the counts past the grid's are followed in wide bins, whose number grows with it. The caller
            must then check that a larger one gives the same. Otherwise they are followed one by one, to a cut that is
            raised until its error is within the grid's tolerance.

    Example:
        P(0), half a lifetime after induction, for kon = 1, koff = 1 and ksyn = 2:

        >>> from burstfit.kinetics.grid import table_grid
        >>> schedule = Schedule.constant(np.array([[[0.0], [1.0]], [[1.0], [0.0]]]), np.array([[0.0], [2.0]]))
        >>> log_p = log_pmf(schedule, np.array([False, True]), "off", table_grid(0, times=np.array([0.5])))
        >>> round(math.exp(log_p.item()), 3)
        0.879
    """
    times, time_of_level = np.unique(grid.times, return_inverse=True)
    largest_size = grid.sizes.max()
    shares = grid.sizes / largest_size
    tolerance = _for_tolerance(grid, _STEP_TOLERANCES)
    least = _for_tolerance(grid, _LEAST_PROBABILITIES)
    cut = _first_cut(grid, reach)
    lengths = schedule.lengths(times)
    first_states = _first_states(schedule, shows_site, start)
    states = tuple(range(len(shows_site)))
    has_sites = bool((grid.sites != NO_SITE_CALL).any())

    sums = np.full((grid.n_rows, len(schedule.onset)), -math.inf)
    order = _like_draws_together(schedule, lengths)
    for first in range(0, len(order), WIDTH):
        draws = order[first : first + WIDTH]
        lanes = draws.take(np.arange(WIDTH), mode="clip")
        switching = schedule.switching.take(lanes, axis=-1)
        synthesis = schedule.synthesis.take(lanes, axis=-1) * largest_size
        course = (switching, synthesis, shows_site, first_states.take(lanes, axis=-1), start == "basal")
        while cut <= _LARGEST_CUT:
            bins = count_bins(cut if reach is None else _largest_seen(grid), cut)
            tables, turned_away = evolve(*course, lengths.take(lanes, axis=-1), bins, tolerance, has_sites, states)
            if reach is not None or turned_away <= grid.tolerance / 10:
                solved = thinned_sums(tables, bins.firsts, time_of_level, shares, grid, copies, least)
                sums[:, draws] = solved[:, : len(draws)]
                break
            cut += cut // 2
        else:
            cut = _first_cut(grid, reach)
    return sums


def _for_tolerance(grid: Grid, values: tuple[float, float]) -> float:
    """The value that goes with the grid's tolerance, between those that go with `_GRID_TOLERANCES`."""
    return math.exp(np.interp(math.log(grid.tolerance), np.log(_GRID_TOLERANCES), np.log(values)))


def _largest_seen(grid: Grid) -> int:
    """The grid's largest count, taken from its typical size to its largest."""
    return min(int(grid.counts.max() * grid.sizes.max() / grid.sizes.mean()), int(_LARGEST_CUT / _CUT_OVER_SEEN))


def _first_cut(grid: Grid, reach: int | None) -> int:
    """The number of the last bin at the grid's largest size, for counts that are those of its typical size.

    A likelihood's reach starts far out and grows fast, since a tail costs little at steady state. Here every step pays
    for it, so the cut grows as its square root.
    """
    top = int(grid.counts.max())
    least = _CUT_OVER_SEEN * top + 32
    cut = max(least, math.sqrt(least * (reach or 0)) / 2)
    return min(int(cut * grid.sizes.max() / grid.sizes.mean()), _LARGEST_CUT)


def _first_states(schedule: Schedule, shows_site: Mask, start: str) -> Floats:
    """Each state's probability at time 0, (states, draws). A `basal` start may set out from any."""
    states, draws = schedule.synthesis[BASAL].shape
    if start != "stationary":
        return np.eye(states)[:, np.full(draws, shows_site.argmax() if start == "on" else 0)]
    switching = padded(schedule.switching[BASAL].reshape(-1, draws)).reshape(states, states, -1)
    return stationary_moments(switching, padded(schedule.synthesis[BASAL]), tuple(range(states)))[0]


def _like_draws_together(schedule: Schedule, lengths: Floats) -> np.ndarray:
    """The positions of the draws that can be solved, in an order that gives neighbours the same steps."""
    draws = lengths.shape[-1]
    rates = np.vstack([schedule.switching.reshape(-1, draws), schedule.synthesis.reshape(-1, draws)])
    used = rates[rates.any(axis=1)]
    in_range = ((used > 1 / _LARGEST_RATE) & (used < _LARGEST_RATE)).all(axis=0)
    is_usable = in_range & (lengths.sum(axis=(0, 1)) < _LARGEST_RATE)
    order = np.lexsort((used.max(axis=0), *np.count_nonzero(lengths, axis=0)))
    return order[is_usable[order]]
