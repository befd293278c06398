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
from burstfit.inference.hierarchy.coordinates import Coordinates, MeanAndSize
from burstfit.inference.hierarchy.ensemble import Ensemble
from burstfit.inference.hierarchy.gene_block import GeneBlock
from burstfit.inference.hierarchy.hamiltonian import (
    HamiltonianMove,
    LogDensity,
    Phase,
    fisher_information,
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

# The names of the three Hamiltonian moves.
_PARTIALLY_NONCENTRED = "partially_noncentred"
_FULLY_NONCENTRED = "fully_noncentred"
_ENSEMBLE = "ensemble"
_TARGET_ACCEPTANCE = {_PARTIALLY_NONCENTRED: 0.75, _ENSEMBLE: 0.92, _FULLY_NONCENTRED: 0.75}
"""A leapfrog step of the ensemble move needs no likelihood, so more and shorter steps pay there."""
_RARE_INTERWEAVING_PERIOD = 12
"""Where the ensemble move does the work, one sweep in this many still interweaves, for its genes' random-walk steps."""

_STARTING_UPDATES = 10
"""The number of centred updates that take `theta` from its prior to the genes' starting rates."""
_RESOLUTION_DRAWS = 2 * WIDTH
"""The number of populations in which the resolution of each gene's size factors is tested."""
_SPARED_SHARE = 0.05
"""The share of the genes that get spare draws."""
_SCORE_DRAWS = 12
"""The number of updates over which the variance of each gene's score is measured."""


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
        self._ensembles = {block: Ensemble(block) for block in self.blocks}
        self._centred_move = CentredMove(self.population)
        # Few genes allow a spread of almost zero in log kon, which `MeanAndSize` would squeeze into a corner.
        self._has_ridge = not self.population.has_koff and self._telling_genes > FEW_GENES
        self._coordinates = MeanAndSize() if self._has_ridge else Coordinates()
        self._moves: dict[str, HamiltonianMove] = {}
        self._interweaving_period = 1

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
        self._add_move(_PARTIALLY_NONCENTRED, self._update_genes())

    def sweep(self, phase: Phase = Phase.SAMPLING) -> None:
        """Advance every chain by one draw, with those of the moves that are in use and due."""
        self._sweeps_in_round += 1
        with np.errstate(all="ignore"):  # an impossible proposal gives inf or NaN, and is rejected
            if _ENSEMBLE in self._moves:
                self._move_over_ensembles(phase)
            if _FULLY_NONCENTRED in self._moves and self._sweeps_in_round % 2 == 0:
                self._interweave(_FULLY_NONCENTRED, phase)
            if self._sweeps_in_round % self._interweaving_period == 0:
                self._interweave(_PARTIALLY_NONCENTRED, phase)

    def _interweave(self, name: str, phase: Phase) -> None:
        """Update the genes given `theta`; then `theta` by the named move, with `u` held; then `theta` with x held."""

        def evaluate(theta: Floats) -> list[LogDensity]:
            return self._each_block(lambda block: block.try_population(theta))

        current = self._update_genes(fully_noncentred=name == _FULLY_NONCENTRED)
        theta, accepted = self._moves[name].update(self.theta, current, evaluate, self._rng, phase)
        statistics = Statistics.total(self._each_block(lambda block: block.accept_population(theta, accepted)))
        self.theta = self._centred_move.update(theta, statistics, self._rng)

    def _move_over_ensembles(self, phase: Phase) -> None:
        """Draw candidates for each gene, update `theta` on their total weights, and move each gene to a candidate."""

        def evaluate(theta: Floats) -> list[LogDensity]:
            return self._each_block(lambda block: self._ensembles[block].log_density(theta))

        current = self._draw_candidates()
        self.theta, _ = self._moves[_ENSEMBLE].update(self.theta, current, evaluate, self._rng, phase)
        self._each_block(lambda block: self._ensembles[block].choose_candidates(self.theta))

    def _update_genes(self, fully_noncentred: bool = False) -> list[LogDensity]:
        """Update every gene given `theta`. Returns each block's log density for the non-centred move that follows."""
        return self._each_block(lambda block: block.update_genes(self.theta, fully_noncentred))

    def _draw_candidates(self) -> list[LogDensity]:
        """Draw every gene's candidates. Returns each block's log density for the ensemble move that follows."""
        return self._each_block(lambda block: self._ensembles[block].draw_candidates(self.reference, self.theta))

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

    def give_spare_draws(self) -> None:
        """Among many `nb` genes, give spare draws to those whose scores vary most with their `u`.

        That variance, in units of the move's scale, is the gene's part in holding the population back.
        """
        if not self._has_ridge:
            return
        jacobian = self._coordinates.jacobian(self._coordinates.position(self.theta))
        to_scaled = (jacobian @ self._moves[_PARTIALLY_NONCENTRED].scale).mT

        def score_variances(block: GeneBlock) -> Floats:
            scores = [to_scaled @ block.update_genes(self.theta).scores for _ in range(_SCORE_DRAWS)]
            return np.nan_to_num(np.var(scores, axis=0).sum(axis=(0, 1)))

        variances = self._each_block(score_variances)
        threshold = np.quantile(np.concatenate(variances), 1 - _SPARED_SHARE)
        for block, own in zip(self.blocks, variances, strict=True):
            block.give_spare_draws(np.flatnonzero(own > threshold))

    def adapt_scales(self, stationary: bool) -> None:
        """Fit each Hamiltonian move's scale to its latest updates, in which the chains may have been `stationary`."""
        for move in self._moves.values():
            move.adapt_scale(stationary)

    def add_second_move(self) -> None:
        """Add a second Hamiltonian move if the genes have a koff, whose population is the slowest to mix.

        Many genes get the ensemble move, which needs the chains to stay near the reference population. Few genes let
        them stray far from it, to where the surrogates mislead. They get the fully non-centred move, which uses none.
        """
        if not self.population.has_koff:
            return
        if self._telling_genes > FEW_GENES:
            self._add_move(_ENSEMBLE, self._draw_candidates())
        else:
            self._add_move(_FULLY_NONCENTRED, self._update_genes(fully_noncentred=True))

    def choose_moves(self) -> None:
        """Once the moves are tuned, decide whether the ensemble move and interweaving are each worth their cost.

        The ensemble move is dropped if it goes further in no direction. Otherwise, interweaving becomes rare if the
        partially non-centred move goes further in none.
        """
        if _ENSEMBLE not in self._moves:
            return
        ensemble = self._moves[_ENSEMBLE]
        noncentred = self._moves[_PARTIALLY_NONCENTRED]
        if not ensemble.goes_further_than(noncentred):
            del self._moves[_ENSEMBLE]
        elif not noncentred.goes_further_than(ensemble):
            self._interweaving_period = _RARE_INTERWEAVING_PERIOD

    def _add_move(self, name: str, current: list[LogDensity]) -> None:
        """Put the named move in use, with a first scale from the blocks' `current` log densities under that move."""
        jacobian = self._coordinates.jacobian(self._coordinates.position(self.theta))
        scale = scale_from_curvature(self.population, fisher_information(current, jacobian))
        self._moves[name] = HamiltonianMove(self.population, _TARGET_ACCEPTANCE[name], scale, self._coordinates)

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
            arrays |= {"resolutions": block.resolutions, "classes": block.classes, "spared": block.spared_genes}
            saved |= {f"{name}{index}": values for name, values in arrays.items()}
        return saved

    def restore(self, saved: Checkpoint) -> None:
        """Take up the state and tuning that `checkpoint` saved, in place of `start`."""
        self.theta = saved["theta"]
        self.reference = saved["reference"]
        self._interweaving_period = int(saved["interweaving_period"])
        for name, acceptance in _TARGET_ACCEPTANCE.items():
            if f"{name}_scale" in saved:
                step_angle = float(saved[f"{name}_step_angle"])
                scale = saved[f"{name}_scale"]
                self._moves[name] = HamiltonianMove(self.population, acceptance, scale, self._coordinates, step_angle)
        for index, block in enumerate(self.blocks):
            block.set_resolutions(saved[f"resolutions{index}"])
            block.classes = saved[f"classes{index}"]
            block.state = GeneState._make(saved[f"{name}{index}"] for name in GeneState._fields)
            block.surrogate = Surrogate._make(saved[f"{name}{index}"] for name in Surrogate._fields)
            block.give_spare_draws(saved[f"spared{index}"])


def _block_spans(genes: int) -> list[slice]:
    """Split the genes into blocks of one size, a multiple of `WIDTH`. The last block may be smaller."""
    blocks = min(math.ceil(genes / _GENES_IN_BLOCK), _MOST_BLOCKS)
    size = WIDTH * math.ceil(genes / WIDTH / blocks)
    edges = [*range(0, genes, size), genes]
    return [slice(start, stop) for start, stop in pairwise(edges)]
