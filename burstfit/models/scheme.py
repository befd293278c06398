"""`Scheme`: a promoter's states and the names of its rates, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.kinetics.elimination import stationary_moments
from burstfit.kinetics.promoter import Promoter
from burstfit.models.quantities import Parameter
from burstfit.simd.lanes import padded


class Switch(NamedTuple):
    """A jump of the promoter between two states."""

    source: str
    target: str
    rate: str
    """The name of the parameter that is its rate."""


class Synthesis(NamedTuple):
    """A state that makes mRNA."""

    state: str
    factors: tuple[str, ...]
    """The parameters whose product is its rate. The first counts molecules; any other is a rate of switching."""


class Moments(NamedTuple):
    """One copy's steady state at each draw."""

    shares: Floats
    """Of time in each state, (states, draws)."""
    mean: Floats
    phi: Floats
    """The squared coefficient of variation beyond Poisson."""


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """A promoter whose rates are yet to be found. Rates are per mRNA lifetime, and one may serve several jumps.

    In its methods, `x` has the logarithm of each of `parameters`, (parameters, draws).
    """

    states: tuple[str, ...]
    """The first is the one that a time course from `off` starts in."""
    switches: tuple[Switch, ...]
    synthesis: tuple[Synthesis, ...]
    sites: tuple[str, ...]
    """The states that show a transcription site."""
    parameters: tuple[Parameter, ...]

    def row(self, name: str) -> int:
        """A parameter's row in `x`."""
        return [parameter.name for parameter in self.parameters].index(name)

    @cached_property
    def shows_site(self) -> Mask:
        """By state."""
        return np.isin(self.states, self.sites)

    @cached_property
    def is_on(self) -> Mask:
        """By state: whether it is part of a burst, which is to show a site and to make mRNA."""
        return self.shows_site & np.isin(self.states, [own.state for own in self.synthesis])

    @cached_property
    def molecule_rows(self) -> list[int]:
        """The rows of `x` that count molecules. Adding one number to them all scales every count's mean alike."""
        return sorted({self.row(own.factors[0]) for own in self.synthesis})

    @cached_property
    def switching_rows(self) -> list[int]:
        """The rows of `x` that are rates of switching."""
        return sorted({self.row(switch.rate) for switch in self.switches})

    @cached_property
    def silence_rows(self) -> list[int]:
        """The rows of `x` that together set how fast the silent periods pass, and nothing else.

        There are such rows where one state alone makes mRNA, and no rate serves both it and a silent state.
        """
        if len(self.synthesis) > 1:
            return []
        closing = {switch.rate for switch in self.switches if switch.source == self.synthesis[0].state}
        silent = {switch.rate for switch in self.switches if switch.source != self.synthesis[0].state}
        return [] if closing & silent else sorted(map(self.row, silent))

    def rate_arrays(self, x: Floats) -> tuple[Floats, Floats]:
        """The switching rates (to, from, draws) and the synthesis rates (states, draws)."""
        rates = np.exp(x.clip(-300, 300))
        switching = np.zeros((len(self.states), len(self.states), x.shape[1]))
        for source, target, rate in self.switches:
            switching[self.states.index(target), self.states.index(source)] = rates[self.row(rate)]
        synthesis = np.zeros((len(self.states), x.shape[1]))
        for state, factors in self.synthesis:
            synthesis[self.states.index(state)] = rates[list(map(self.row, factors))].prod(axis=0)
        return switching, synthesis

    def moments(self, x: Floats) -> Moments:
        """The steady state's shares of time, mean and φ."""
        found = stationary_moments(*self.rate_arrays(padded(x)), tuple(range(len(self.states))))
        return Moments(*(values[..., : x.shape[1]] for values in found))

    def promoter(self, rates: Mapping[str, float]) -> Promoter:
        """The promoter at these values of the parameters."""
        synthesis = dict.fromkeys(self.states, 0.0)
        for state, factors in self.synthesis:
            synthesis[state] = float(np.prod([rates[name] for name in factors]))
        switches = {(source, target): rates[rate] for source, target, rate in self.switches}
        return Promoter(synthesis, switches, self.sites)
