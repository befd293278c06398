"""Four chains over the population and its genes, one sweep at a time.

A sweep updates each gene given the population; the population with the genes carried along, which is quick where the
data say little; and the population given the genes' rates, which is quick where the data fix them (Yu and Meng 2011).
Many `telegraph` genes get a further move, over ensembles. Warm-up shows whether that, carrying, or both are worthwhile.
Few get plain non-centred moves as well, which free a chain from where its charts mislead.
"""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.inference import named_rng
from burstfit.inference.hierarchy import CHAINS, Checkpoint, PooledGenes
from burstfit.inference.hierarchy.centred import Centred
from burstfit.inference.hierarchy.chart import Chart
from burstfit.inference.hierarchy.ensemble import Ensemble
from burstfit.inference.hierarchy.genes import GeneBlock, Height, Point
from burstfit.inference.hierarchy.hamiltonian import Hamiltonian, covariance_root, information
from burstfit.models.population import MU_KOFF, SD_KOFF
from burstfit.simd.lanes import WIDTH

FEW_GENES = 200
_GENES_IN_BLOCK, _MOST_BLOCKS = 256, 32
_CARRIED, _AVERAGED, _PLAIN = "carried", "averaged", "plain"
_ACCEPTANCE = {_CARRIED: 0.75, _AVERAGED: 0.92, _PLAIN: 0.75}
_SELDOM = 12
"""Sweeps between carried moves where ensembles lead. Its short steps reach what a chart's draws may miss."""


class Sweeper:
    """Blocks and their random streams do not depend on the threads, and sums over blocks go in order."""

    theta: Floats
    charted: Floats
    """The population that the charts were fitted to."""

    def __init__(self, problem: PooledGenes, seed: int, mapper: Callable[..., Iterable[Any]]) -> None:
        self.population, self._seed, self._map = problem.population, seed, mapper
        genes = self.population.genes
        size = WIDTH * math.ceil(genes / WIDTH / min(math.ceil(genes / _GENES_IN_BLOCK), _MOST_BLOCKS))
        self.blocks = [GeneBlock(problem, slice(*ends)) for ends in pairwise([*range(0, genes, size), genes])]
        self._centred, self._carry_every = Centred(self.population), 1
        self.moves: dict[str, Hamiltonian] = {}
        self._ensembles = {block: Ensemble(block) for block in self.blocks}

    def each[T](self, work: Callable[[GeneBlock], T]) -> list[T]:
        def quietly(block: GeneBlock) -> T:
            with np.errstate(all="ignore"):  # an impossible proposal gives inf or NaN, and is rejected
                return work(block)

        return list(self._map(quietly, self.blocks)) if len(self.blocks) > 1 else [quietly(self.blocks[0])]

    def reseed(self, name: str) -> None:
        """Start new random streams, so that a checkpoint need not hold any."""
        self._rng, self._sweeps = named_rng(self._seed, f"population {name}"), 0
        for block, rng in zip(self.blocks, self._rng.spawn(len(self.blocks)), strict=True):
            block.rng = rng

    def start(self) -> None:
        """Chains start from the genes' separate fits, and far apart in koff, which those say least about."""
        self.reseed("start")
        self.each(GeneBlock.start)
        self.theta = self.population.draw_prior(CHAINS, self._rng)
        moments = np.sum(self.each(GeneBlock.moments), axis=0)
        self.theta[:, self.population.sds] = 1.0
        for _ in range(10):
            self.theta = self._centred.update(self.theta, moments, self._rng)
        if self.population.rates == 3:
            self.theta[:, MU_KOFF] += np.linspace(-1, 1, CHAINS)
            self.theta[:, SD_KOFF] = self._rng.permutation(np.linspace(0.5, 1.5, CHAINS))
        self.survey(self.theta)
        self._start_move(_CARRIED, self._refresh())

    def add_move(self) -> None:
        """Ensembles need the chains near the population that was charted. Few genes let them stray far from it."""
        if self.population.rates == 3 and self.population.genes > FEW_GENES:
            self._start_move(_AVERAGED, self._gather())
        elif self.population.rates == 3:
            self._start_move(_PLAIN, self._refresh(blank=True))

    def choose_moves(self) -> None:
        """Between the two moves that cost likelihoods, once they are tuned."""
        if _AVERAGED in self.moves and not self.moves[_AVERAGED].outreaches(self.moves[_CARRIED]):
            del self.moves[_AVERAGED]
        elif _AVERAGED in self.moves and not self.moves[_CARRIED].outreaches(self.moves[_AVERAGED]):
            self._carry_every = _SELDOM

    def _start_move(self, name: str, heights: list[Height]) -> None:
        root = covariance_root(self.population, information(heights))
        self.moves[name] = Hamiltonian(self.population, _ACCEPTANCE[name], root)

    def survey(self, thetas: Floats) -> None:
        """Fit the charts to the middle of these populations."""
        self.charted = thetas.mean(axis=0)
        self.each(lambda block: block.survey(self.charted))

    def refine(self, thetas: Floats) -> None:
        """Choose the size levels for these populations."""
        thetas = self._rng.choice(thetas, 2 * WIDTH)
        self.each(lambda block: block.refine(thetas))

    def sweep(self, tuning: bool = False, climbing: bool = False) -> None:
        self._sweeps += 1
        with np.errstate(all="ignore"):
            if move := self.moves.get(_AVERAGED):
                self.theta, _ = move.update(self.theta, self._gather(), self._weigh, self._rng, tuning, climbing)
                self.each(lambda block: self._ensembles[block].choose(self.theta))
            if _PLAIN in self.moves and self._sweeps % 2 == 0:
                self._interweave(_PLAIN, tuning, climbing)
            if self._sweeps % self._carry_every == 0:
                self._interweave(_CARRIED, tuning, climbing)

    def _interweave(self, name: str, tuning: bool, climbing: bool) -> None:
        held = self._refresh(blank=name == _PLAIN)
        theta, accepted = self.moves[name].update(self.theta, held, self._carry, self._rng, tuning, climbing)
        moments = np.sum(self.each(lambda block: block.settle(accepted)), axis=0)
        self.theta = self._centred.update(theta, moments, self._rng)

    def _gather(self) -> list[Height]:
        return self.each(lambda block: self._ensembles[block].gather(self.charted, self.theta))

    def _weigh(self, theta: Floats) -> list[Height]:
        return self.each(lambda block: self._ensembles[block].weigh(theta))

    def _refresh(self, blank: bool = False) -> list[Height]:
        return self.each(lambda block: block.refresh(self.theta, blank))

    def _carry(self, theta: Floats) -> list[Height]:
        return self.each(lambda block: block.carry(theta))

    def rates(self) -> NDArray[np.float32]:
        """(rates, CHAINS, genes)."""
        return np.concatenate([block.point.x[:, :, : block.genes] for block in self.blocks], axis=2, dtype=np.float32)

    def state(self) -> Checkpoint:
        """All that `restore` needs, between two rounds."""
        state: Checkpoint = {"theta": self.theta, "charted": self.charted}
        state["carry_every"] = np.array(self._carry_every)
        for name, move in self.moves.items():
            state |= {f"{name}_root": move.root, f"{name}_step": np.array(move.step)}
        for place, block in enumerate(self.blocks):
            own = block.point._asdict() | block.chart._asdict() | {"resolutions": block.resolutions}
            state |= {f"{name}{place}": values for name, values in own.items()}
        return state

    def restore(self, state: Checkpoint) -> None:
        self.theta, self.charted = state["theta"], state["charted"]
        self._carry_every = int(state["carry_every"])
        self.moves = {
            name: Hamiltonian(self.population, _ACCEPTANCE[name], state[f"{name}_root"], float(state[f"{name}_step"]))
            for name in _ACCEPTANCE
            if f"{name}_root" in state
        }
        for place, block in enumerate(self.blocks):
            block.set_resolutions(state[f"resolutions{place}"])
            block.point = Point._make(state[f"{name}{place}"] for name in Point._fields)
            block.chart = Chart._make(state[f"{name}{place}"] for name in Chart._fields)
