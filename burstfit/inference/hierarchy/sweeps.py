"""The state of all chains, and one sweep over it. The package's docstring lays out the steps of a sweep."""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.inference import named_rng
from burstfit.inference.hierarchy import CHAINS, Checkpoint, PooledGenes
from burstfit.inference.hierarchy.centred import CentredMove, Statistics
from burstfit.inference.hierarchy.coordinates import Coordinates, MeanAndFrequency, MeanAndSize
from burstfit.inference.hierarchy.ensemble import Ensemble
from burstfit.inference.hierarchy.gene_block import GeneBlock
from burstfit.inference.hierarchy.hamiltonian import (
    HamiltonianMove,
    LogDensity,
    Phase,
    Stepping,
    fisher_information,
    largest_ratio,
    scale_from_curvature,
)
from burstfit.inference.hierarchy.held import GeneState
from burstfit.inference.hierarchy.surrogate import Surrogate
from burstfit.models.population import MU_KOFF, SD_KOFF
from burstfit.simd.lanes import WIDTH

FEW_GENES = 200
"""With this many genes or fewer, the population's posterior is wide and far from Gaussian."""

_GENES_IN_BLOCK = 256
_MOST_BLOCKS = 32
"""Blocks are large enough to outweigh the cost of calling on them, and grow larger rather than exceed this number."""

# The names of the Hamiltonian moves. The first three are partially non-centred, and differ in their coordinates.
_PARTIALLY_NONCENTRED = "partially_noncentred"
_BY_MEAN_AND_SIZE = "by_mean_and_size"
_BY_MEAN_AND_FREQUENCY = "by_mean_and_frequency"
_FULLY_NONCENTRED = "fully_noncentred"
_ENSEMBLE = "ensemble"
_STEPPING = {
    _PARTIALLY_NONCENTRED: Stepping(Coordinates(), target_acceptance=0.75, most_steps=4),
    _BY_MEAN_AND_SIZE: Stepping(MeanAndSize(), target_acceptance=0.75, most_steps=4),
    _BY_MEAN_AND_FREQUENCY: Stepping(MeanAndFrequency(), target_acceptance=0.75, most_steps=4),
    _FULLY_NONCENTRED: Stepping(Coordinates(), target_acceptance=0.75, most_steps=4),
    _ENSEMBLE: Stepping(Coordinates(), target_acceptance=0.92, most_steps=8),
}
"""A leapfrog step of the ensemble move needs no likelihood, so more and shorter steps pay there."""
_RARE_INTERWEAVING_PERIODS = {"telegraph": 13, "nb": 9}
"""Where the ensemble move does the work, one sweep in this many interweaves, and so renews the candidates. Those of
`nb` are cheaper to renew."""
_MUCH_FURTHER = 3.0
_CLEARLY_FURTHER = 1.5
"""Two ratios of one move's scale to another's."""
_CLEAR_OF_ZERO = 12.0
"""A spread that is this many times a move's scale in it never comes near zero."""

_STARTING_UPDATES = 10
"""The number of centred updates that take `theta` from its prior to the genes' starting rates."""
_RESOLUTION_DRAWS = 2 * WIDTH
"""The number of populations in which the resolution of each gene's size factors is tested."""


class Sweeper:
    """`CHAINS` Markov chains over the population and every gene's rates, which advance together.

    The draws do not depend on the number of threads: the blocks of genes are fixed, each has its own random stream, and
    sums over them are taken in order.

    Args:
        pooled: The model and the data.
        seed: The run's seed.
        mapper: `map`, or a thread pool's, by which the blocks are worked on.
    """

    theta: Floats
    """Each chain's population, (CHAINS, dimension)."""
    reference: Floats
    """The population in which the surrogates were last fitted, (dimension,)."""

    def __init__(self, pooled: PooledGenes, seed: int, mapper: Callable[..., Iterable[Any]]) -> None:
        self.population = pooled.population
        self.blocks = [GeneBlock(pooled, span) for span in _block_spans(self.population.genes)]
        self._telling_genes = pooled.telling_genes
        self._seed = seed
        self._map = mapper
        self._ensembles: dict[GeneBlock, Ensemble] = {}
        self._centred_move = CentredMove(self.population)
        has_ridge = not self.population.has_koff and self._telling_genes > FEW_GENES
        self._turns = (_BY_MEAN_AND_SIZE, _BY_MEAN_AND_FREQUENCY) if has_ridge else (_PARTIALLY_NONCENTRED,)
        """The partially non-centred moves, which take turns."""
        self._moves: dict[str, HamiltonianMove] = {}
        self._interweaving_period = 1

    @property
    def interweaves_rarely(self) -> bool:
        """Whether the ensemble move does the work, so that most sweeps need no likelihood."""
        return self._interweaving_period > 1

    def begin_round(self, name: str) -> None:
        """Start random streams that depend only on the seed and `name`, so that a checkpoint need not hold any.

        It also restarts the count of sweeps, by which some moves take turns.
        """
        self._sweeps_in_round = 0
        self._rng = named_rng(self._seed, f"population {name}")
        for block, rng in zip(self.blocks, self._rng.spawn(len(self.blocks)), strict=True):
            block.rng = rng

    def start(self) -> None:
        """Start the genes at their separate fits and `theta` to match, and set up the partially non-centred move.

        The chains' mean and sd of log koff are spread apart on purpose, so that R-hat can tell whether they mix.
        """
        self.begin_round("start")
        self._each_block(GeneBlock.start)
        statistics = Statistics.total(self._each_block(GeneBlock.statistics))
        self.theta = self.population.draw_prior(CHAINS, self._rng)
        self.theta[:, self.population.sd_indices] = 1.0
        for _ in range(_STARTING_UPDATES):
            self.theta = self._centred_move.update(self.theta, statistics, self._rng)
        if self.population.has_koff:
            # Separate fits say least about koff. Chains start far apart in it, so that R-hat can show a failure to mix.
            self.theta[:, MU_KOFF] += np.linspace(-1, 1, CHAINS)
            self.theta[:, SD_KOFF] = self._rng.permutation(np.linspace(0.5, 1.5, CHAINS))
        self.fit_surrogates(self.theta)
        current = self._update_genes()
        for name in self._turns:
            self._use_move(name, current)

    def sweep(self, phase: Phase = Phase.SAMPLING) -> None:
        """Advance every chain by one draw, with those of the moves that are in use and due."""
        interweaves = self._sweeps_in_round % self._interweaving_period == 0
        self._sweeps_in_round += 1
        with np.errstate(all="ignore"):  # an impossible proposal gives inf or NaN, and is rejected
            if _FULLY_NONCENTRED in self._moves and self._sweeps_in_round % 2 == 0:
                self._interweave(_FULLY_NONCENTRED, phase)
            if interweaves:
                self._interweave(self._turns[self._sweeps_in_round % len(self._turns)], phase)
            if _ENSEMBLE in self._moves:
                if interweaves:
                    self._lay_candidates()
                self._move_over_ensembles(phase)

    def _interweave(self, name: str, phase: Phase) -> None:
        """Update the genes given `theta`; then `theta` by the named move, with `u` held; then `theta` with x held."""

        def evaluate(theta: Floats) -> list[LogDensity]:
            return self._each_block(lambda block: block.try_population(theta))

        current = self._update_genes(fully_noncentred=name == _FULLY_NONCENTRED)
        theta, accepted = self._moves[name].update(self.theta, current, evaluate, self._rng, phase)
        statistics = Statistics.total(self._each_block(lambda block: block.accept_population(theta, accepted)))
        self.theta = self._centred_move.update(theta, statistics, self._rng)

    def _move_over_ensembles(self, phase: Phase) -> None:
        """Update `theta` on the total weights of the genes' candidates, and move each gene to a candidate."""
        current = self._over_ensembles(self.theta)
        self.theta, _ = self._moves[_ENSEMBLE].update(self.theta, current, self._over_ensembles, self._rng, phase)
        self._each_block(lambda block: self._ensembles[block].choose_candidates(self.theta))

    def _update_genes(self, fully_noncentred: bool = False) -> list[LogDensity]:
        """Update every gene given `theta`. Returns each block's log density for the non-centred move that follows."""
        return self._each_block(lambda block: block.update_genes(self.theta, fully_noncentred))

    def _lay_candidates(self) -> None:
        """Give every gene new candidates, around its current rates."""
        self._ensembles.clear()  # first, since they take much memory
        ensembles = self._each_block(lambda block: Ensemble(block, self.reference))
        self._ensembles.update(zip(self.blocks, ensembles, strict=True))

    def _over_ensembles(self, theta: Floats) -> list[LogDensity]:
        """Each block's log density at `theta` for the ensemble move."""
        return self._each_block(lambda block: self._ensembles[block].log_density(theta))

    def _each_block[T](self, work: Callable[[GeneBlock], T]) -> list[T]:
        """The result of `work` on each block, in order. Several blocks may be worked on at once."""

        def without_warnings(block: GeneBlock) -> T:
            with np.errstate(all="ignore"):  # as in `sweep`, since each thread has its own setting
                return work(block)

        if len(self.blocks) == 1:
            return [without_warnings(self.blocks[0])]
        return list(self._map(without_warnings, self.blocks))

    def rates(self) -> NDArray[np.float32]:
        """A copy of every gene's current log rates, (rates, CHAINS, genes), with NaN where it is no member."""
        return np.concatenate([block.rates() for block in self.blocks], axis=2, dtype=np.float32)

    def fit_surrogates(self, thetas: Floats) -> None:
        """Make the mean of `thetas` (draws, dimension) the reference population, and fit the surrogates in it."""
        self.reference = thetas.mean(axis=0)
        self._each_block(lambda block: block.fit_surrogate(self.reference))

    def choose_resolutions(self, thetas: Floats) -> None:
        """Make each gene's size factors fine enough for its posterior in a sample of `thetas` (draws, dimension)."""
        sample = self._rng.choice(thetas, _RESOLUTION_DRAWS)
        self._each_block(lambda block: block.choose_resolutions(sample))

    def adapt_scales(self, stationary: bool) -> None:
        """Fit each Hamiltonian move's scale to its latest updates, in which the chains may have been `stationary`."""
        for move in self._moves.values():
            move.adapt_scale(stationary)

    def choose_moves(self) -> None:
        """Decide which moves suit the population that the chains have reached, and how often to interweave.

        Few genes let the chains stray far from the reference population, to where the surrogates mislead. If they have
        a koff, they get the fully non-centred move too, which uses none. Many genes may get the ensemble move.
        """
        if self._telling_genes > FEW_GENES:
            self._interweaving_period = 1
            if not self._try_ensembles():
                self._moves.pop(_ENSEMBLE, None)
                self._ensembles.clear()
        elif self.population.has_koff:
            self._use_move(_FULLY_NONCENTRED, self._update_genes(fully_noncentred=True))

    def _try_ensembles(self) -> bool:
        """Put the ensemble move in use if it pays, by its scale beside the partially non-centred move's. Says if so.

        If the latter goes much further in no direction, the ensemble move does the work, since it is far the cheaper.
        Otherwise it needs new candidates in every sweep, and pays only if it goes clearly further in some direction.

        Fixed candidates follow a population slowly where a spread may be near zero. `nb` genes do better without them
        there; `telegraph` genes do not.
        """
        noncentred = self._first_scale(_PARTIALLY_NONCENTRED, self._update_genes())
        spreads = self.population.sd_indices
        are_clear = self.reference[spreads] > _CLEAR_OF_ZERO * np.linalg.norm(noncentred[spreads], axis=1)
        if not (self.population.has_koff or are_clear.all()):
            return False
        self._lay_candidates()
        over_ensembles = self._over_ensembles(self.theta)
        ensemble = self._first_scale(_ENSEMBLE, over_ensembles)
        if largest_ratio(noncentred, ensemble) < _MUCH_FURTHER:
            self._interweaving_period = _RARE_INTERWEAVING_PERIODS[self.population.model.name]
        elif largest_ratio(ensemble, noncentred) < _CLEARLY_FURTHER:
            return False
        self._use_move(_ENSEMBLE, over_ensembles)
        return True

    def _first_scale(self, name: str, current: list[LogDensity]) -> Floats:
        """A scale for the named move, from the blocks' `current` log densities under that move."""
        coordinates = _STEPPING[name].coordinates
        jacobian = coordinates.jacobian(coordinates.position(self.theta))
        return scale_from_curvature(self.population, fisher_information(current, jacobian))

    def _use_move(self, name: str, current: list[LogDensity]) -> None:
        """Put the named move in use, with its `_first_scale`. One that is in use already keeps its tuning."""
        if name not in self._moves:
            self._moves[name] = HamiltonianMove(self.population, _STEPPING[name], self._first_scale(name, current))

    def checkpoint(self) -> Checkpoint:
        """The chains' state and tuning, for `restore`. It is complete only between two rounds."""
        saved: Checkpoint = {
            "theta": self.theta,
            "reference": self.reference,
            "interweaving_period": np.array(self._interweaving_period),
        }
        for name, move in self._moves.items():
            saved[f"{name}_scale"] = move.scale
            saved[f"{name}_step_angle"] = np.array(move.step_angle)
        for index, block in enumerate(self.blocks):
            arrays = block.state._asdict() | block.surrogate._asdict()
            arrays |= {"resolutions": block.resolutions, "classes": block.classes}
            saved |= {f"{name}{index}": values for name, values in arrays.items()}
        return saved

    def restore(self, saved: Checkpoint) -> None:
        """Take up the state and tuning that `checkpoint` saved, in place of `start`."""
        self.theta = saved["theta"]
        self.reference = saved["reference"]
        self._interweaving_period = int(saved["interweaving_period"])
        for name, stepping in _STEPPING.items():
            if f"{name}_scale" in saved:
                step_angle = float(saved[f"{name}_step_angle"])
                scale = saved[f"{name}_scale"]
                self._moves[name] = HamiltonianMove(self.population, stepping, scale, step_angle)
        for index, block in enumerate(self.blocks):
            block.set_resolutions(saved[f"resolutions{index}"])
            block.classes = saved[f"classes{index}"]
            block.state = GeneState._make(saved[f"{name}{index}"] for name in GeneState._fields)
            block.surrogate = Surrogate._make(saved[f"{name}{index}"] for name in Surrogate._fields)


def _block_spans(genes: int) -> list[slice]:
    """Split the genes into blocks of one size, a multiple of `WIDTH`. The last block may be smaller."""
    blocks = min(math.ceil(genes / _GENES_IN_BLOCK), _MOST_BLOCKS)
    size = WIDTH * math.ceil(genes / WIDTH / blocks)
    edges = [*range(0, genes, size), genes]
    return [slice(start, stop) for start, stop in pairwise(edges)]
