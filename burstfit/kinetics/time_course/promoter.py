"""`StimulatedPromoter`: one gene copy at given rates, which a stimulus changes for good or for a while."""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.count_bounds import ORDERS, bound_from_moments, moments_of_sum
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.promoter import Promoter, nb_of_moments


class StimulatedPromoter(Promoter):
    """Cells begin at the steady state of `basal`. From `onset` to `end`, in lifetimes, they follow `stimulated`.

    Its attributes are those of `basal`. Its methods take the start to be `basal`, whatever they are told.

    Example:
        >>> basal = Promoter({"OFF": 0, "ON": 20}, {("OFF", "ON"): 1, ("ON", "OFF"): 9}, sites=["ON"])
        >>> stimulated = Promoter({"OFF": 0, "ON": 20}, {("OFF", "ON"): 9, ("ON", "OFF"): 9}, sites=["ON"])
        >>> pulse = StimulatedPromoter(basal, stimulated, onset=0.5, end=20)
        >>> [round(math.prod(pulse.matched_nb(time)), 3) for time in (0, 20, 40)]  # the mean count
        [2.0, 10.0, 2.0]
    """

    def __init__(self, basal: Promoter, stimulated: Promoter, onset: float, end: float) -> None:
        self.states = basal.states
        self.synthesis = basal.synthesis
        self.switching = basal.switching
        self.shows_site = basal.shows_site
        self.basal = basal
        self.stimulated = stimulated
        self.onset = onset
        self.end = end

    def _stretches(self, times: Floats) -> list[tuple[Promoter, Floats]]:
        """The rates that hold after the onset, in their order, and how long each has held by these times."""
        under_stimulus = np.clip(times, self.onset, self.end) - self.onset
        return [(self.stimulated, under_stimulus), (self.basal, np.maximum(times - self.end, 0))]

    def matched_nb(self, time: float = STEADY, start: str = "basal") -> tuple[float, float]:
        """At `STEADY`, that of whichever steady state has the larger counts."""
        if time == STEADY:
            return max(self.basal, self.stimulated, key=lambda own: own.mean).matched_nb()
        moments = self.basal.steady_moments_by_state()
        for promoter, (length,) in self._stretches(np.array([time])):
            if length:
                moments = promoter.moments_after(moments, length)
        return nb_of_moments(*moments.sum(axis=1)[1:])

    def count_bound(self, tail: float, copies: int = 1, time: float = STEADY, start: str = "basal") -> int:
        """The n-th roots of the activity's moments are at most those of what each stretch leaves, summed (Minkowski).

        What a stretch adds is bounded as in `Promoter.count_bound`, from the least probable state. At `STEADY`, it is
        the larger of the two steady states' bounds.
        """
        if time == STEADY:
            return max(own.count_bound(tail, copies) for own in (self.basal, self.stimulated))
        roots = np.exp(self.basal.steady_log_moments(len(ORDERS)) / ORDERS)
        for promoter, (length,) in self._stretches(np.array([time])):
            from_any_state = promoter.steady_log_moments(len(ORDERS)) - math.log(promoter.stationary.min())
            added = np.minimum(np.exp(from_any_state / ORDERS), -promoter.synthesis.max() * math.expm1(-length))
            roots = roots * math.exp(-length) + added
        return bound_from_moments(moments_of_sum(ORDERS * np.log(roots), copies), tail)

    def expected_switches(self, times: Floats, start: str) -> float:
        settling = self.basal.expected_switches(np.full(len(times), STEADY), "stationary")
        return settling + sum(own.expected_switches(lengths, "stationary") for own, lengths in self._stretches(times))

    def sample(self, sizes: Floats, times: Floats, start: str, rng: np.random.Generator) -> tuple[Ints, Ints]:
        states = self.basal.first_states(len(sizes), "stationary", rng)
        activity = self.basal.follow(states, np.full(len(sizes), self.basal.settling_time), rng)
        for promoter, lengths in self._stretches(times):
            activity = activity * np.exp(-lengths) + promoter.follow(states, lengths, rng)
        return rng.poisson(sizes * activity), states
