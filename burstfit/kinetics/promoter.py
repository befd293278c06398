"""`Promoter`: one gene copy at given rates, as data, and what follows from that for any scheme of states.

The promoter jumps between its states as a Markov chain. In each state it makes mRNA at that state's rate, and each
molecule decays at the rate 1, so all rates are per mRNA lifetime. Given the promoter's history, the count at time t is
Poisson, and its mean is the *activity*

    Λ = ∫ synthesis(state at u) e^(u - t) du.
"""

import math
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.count_bounds import ORDERS, bound_from_moments, moments_of_sum
from burstfit.kinetics.grid import STEADY
from burstfit.simd.compiler import kernel, part

POISSON_SHAPE = 1e15
"""A negative binomial of this shape stands for a count with no variance beyond Poisson."""
LONGEST_AGE = 100.0
"""In lifetimes. No molecule is older, to double precision."""
_MISSING_MOLECULES = 1e-9


class Promoter:
    """A scheme of states with its rates.

    Args:
        synthesis: Each state's rate of making mRNA, by its name. The first is where a time course from `off` starts.
        switches: The rate of each jump, by (from, to). Every state must be reachable from every other.
        sites: The states that show a transcription site. A time course from `on` starts in the one of them that
            comes first in `synthesis`.

    Example:
        >>> switches = {("OFF", "ON"): 1, ("ON", "REST"): 2, ("REST", "OFF"): 2}
        >>> Promoter({"OFF": 0, "ON": 20, "REST": 0}, switches, sites=["ON"]).mean
        5.0
    """

    def __init__(
        self, synthesis: Mapping[str, float], switches: Mapping[tuple[str, str], float], sites: Collection[str]
    ) -> None:
        self.states = tuple(synthesis)
        self.synthesis = np.array(list(synthesis.values()), float)
        """(states,)."""
        self.switching = np.zeros((len(self.states), len(self.states)))
        """`switching[i, j]` is the rate from state j to state i. The diagonal is zero."""
        for (source, target), rate in switches.items():
            self.switching[self.states.index(target), self.states.index(source)] = rate
        self.shows_site = np.array([state in sites for state in self.states])
        """(states,)."""

    @property
    def exit_rates(self) -> Floats:
        """How fast each state is left, (states,)."""
        return self.switching.sum(axis=0)

    @property
    def generator(self) -> Floats:
        """Q in dp/dt = Q p, where p has the probability of each state."""
        return self.switching - np.diag(self.exit_rates)

    @cached_property
    def stationary(self) -> Floats:
        """Each state's probability at steady state.

        States are eliminated from the last one down, with no subtraction (Grassmann, Taksar and Heyman 1985), so a
        rare state's probability keeps its relative accuracy.
        """
        flows = self.switching.copy()
        for last in range(len(flows) - 1, 0, -1):
            flows[last, :last] /= flows[:last, last].sum()
            flows[:last, :last] += np.outer(flows[:last, last], flows[last, :last])
        weights = np.ones(len(flows))
        for state in range(1, len(flows)):
            weights[state] = flows[state, :state] @ weights[:state]
        return weights / weights.sum()

    @property
    def mean(self) -> float:
        """The mean count at steady state."""
        return float(self.synthesis @ self.stationary)

    @property
    def settling_time(self) -> float:
        """From a stationary promoter and no mRNA, the time after which under 1e-9 of a molecule is missing."""
        return math.log1p(self.mean) - math.log(_MISSING_MOLECULES)

    def initial(self, start: str) -> Floats:
        """Each state's probability at time 0 of a time course from `off`, `on` or `stationary`."""
        if start == "stationary":
            return self.stationary
        return np.eye(len(self.states))[self.shows_site.argmax() if start == "on" else 0]

    def matched_nb(self, time: float = STEADY, start: str = "stationary") -> tuple[float, float]:
        """The shape and burst size of the negative binomial with the count's mean and variance, at a positive time.

        The shape is E[Λ]² / var Λ.
        """
        if time == STEADY:
            return nb_of_moments(*np.exp(self.steady_log_moments(2)))
        no_molecules = np.outer([1.0, 0.0, 0.0], self.initial(start))
        return nb_of_moments(*self.moments_after(no_molecules, time).sum(axis=1)[1:])

    def moments_after(self, moments: Floats, time: float) -> Floats:
        """m(n) = E[Λⁿ in each state] for n = 0, 1 and 2, (3, states), so many lifetimes after they were `moments`.

        With K the diagonal matrix of synthesis rates, dm(n)/dt = (Q - n) m(n) + n K m(n - 1).
        """
        from scipy.linalg import expm

        # Until the oldest molecules that survive are made, only the promoter matters.
        recent = min(time, LONGEST_AGE)
        earlier = moments @ expm(self.generator * (time - recent)).T
        flow = (
            np.kron(np.eye(3), self.generator)
            - np.kron(np.diag([0, 1, 2]), np.eye(len(self.states)))
            + np.kron(np.diag([1, 2], -1), np.diag(self.synthesis))
        )
        later = (expm(flow * recent) @ earlier.ravel()).reshape(3, -1)
        return later / later[0].sum()

    def steady_moments_by_state(self) -> Floats:
        """The moments of `moments_after` at steady state."""
        return self.moments_after(np.outer([1.0, 0.0, 0.0], self.stationary), LONGEST_AGE)

    def count_bound(self, tail: float, copies: int = 1, time: float = STEADY, start: str = "stationary") -> int:
        """A count of all copies together that is exceeded with a probability under `tail`.

        A time course has no more molecules than the steady state would, given that it passed through the starting
        state. So its moments are at most the steady ones over that state's probability. They are also at most those
        of a promoter that stays in its most active state.
        """
        if time == 0:
            return 0
        log_moments = self.steady_log_moments(len(ORDERS))
        if time != STEADY:
            log_moments += np.log((self.initial(start) / self.stationary).max())
        always_active = ORDERS * math.log(-self.synthesis.max() * math.expm1(-time))
        return bound_from_moments(moments_of_sum(np.minimum(log_moments, always_active), copies), tail)

    def steady_log_moments(self, orders: int) -> Floats:
        """log E[Λⁿ], which is the count's log factorial moment, for n from 1 to `orders`."""
        generator = self.generator
        by_state = self.stationary
        ratios = []
        for order in range(1, orders + 1):
            by_state = np.linalg.solve(order * np.eye(len(generator)) - generator, order * self.synthesis * by_state)
            ratios.append(by_state.sum())
            by_state /= ratios[-1]
        return np.log(ratios).cumsum()

    def time_in_states(self, times: Floats, start: str) -> Floats:
        """The mean time spent in each state, summed over runs of these finite lengths, (states,).

        It is only an estimate: the steady share, and up to one whole stay in the state that a run is started in.
        """
        spent = self.stationary * times.sum()
        if start != "stationary":
            first = self.initial(start).argmax()
            spent[first] += np.minimum(times, 1 / self.exit_rates[first]).sum()
        return spent

    def expected_switches(self, times: Floats, start: str) -> float:
        """About how many jumps `sample` follows for these cells."""
        return float(self.exit_rates @ self.time_in_states(self.run_lengths(times), start))

    def run_lengths(self, times: Floats) -> Floats:
        """How long each cell must be followed. The steady state is reached in the `settling_time`."""
        return np.where(times == STEADY, self.settling_time, times)

    def first_states(self, cells: int, start: str, rng: np.random.Generator) -> Ints:
        """Each cell's state at time 0, as a position in `states`."""
        at_or_above = self.initial(start)[::-1].cumsum()[::-1]
        return (rng.random((cells, 1)) < at_or_above[1:]).sum(axis=1)

    def sample(self, sizes: Floats, times: Floats, start: str, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Draw each cell's count and last state, by following the promoter and no molecule.

        Args:
            sizes: Each cell's size factor, which multiplies synthesis.
            times: Each cell's time since the start, in lifetimes. All are finite, or all are `STEADY`.
            start: `off`, `on` or `stationary`. For the steady state it is `stationary`.
            rng: The source of randomness.
        """
        states = self.first_states(len(sizes), start, rng)
        return rng.poisson(sizes * self.follow(states, self.run_lengths(times), rng)), states

    def follow(self, states: Ints, lengths: Floats, rng: np.random.Generator) -> Floats:
        """The activity that each cell gains in so many lifetimes. `states` is changed from its first to its last."""
        return _follow(self.switching, self.synthesis, lengths, states, rng)


def nb_of_moments(mean: float, square: float) -> tuple[float, float]:
    """The shape and burst size of the negative binomial whose activity has this mean and mean square."""
    shape = 1 / max(square / mean**2 - 1, 1 / POISSON_SHAPE)
    return float(shape), float(mean / shape)


@kernel
def _follow(switching: Floats, synthesis: Floats, times: Floats, states: Ints, rng: np.random.Generator) -> Floats:
    """Each cell's activity Λ after its time. `states` is changed from each cell's first state to its last."""
    exit_rates = switching.sum(axis=0)
    has_choice = (switching > 0).sum(axis=0) > 1
    activity = np.zeros(len(times))
    for cell in range(len(times)):
        left = times[cell]
        while left > 0:
            state = states[cell]
            stay = min(-math.log1p(-rng.random()) / exit_rates[state], left)
            left -= stay
            if synthesis[state] > 0:
                activity[cell] -= synthesis[state] * math.exp(-left) * math.expm1(-stay)
            if left > 0:
                chosen = rng.random() * exit_rates[state] if has_choice[state] else 0.0
                states[cell] = _next_state(switching, state, chosen)
    return activity


@part
def _next_state(switching: Floats, state: int, chosen: float) -> int:
    """The state jumped to, where `chosen` is uniform between 0 and the rate of leaving `state`."""
    so_far = 0.0
    for target in range(len(switching)):
        so_far += switching[target, state]
        if chosen < so_far:
            return target
    return state
