"""The default sampler's schedule: warm-up, and then sweeps until the hyperparameters have converged.

Sweeps are run in *rounds*. Each round has its own random streams, and a checkpoint can be taken after any round.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.inference.hierarchy import Checkpoint, HierarchicalDraws, PooledGenes, needed_length_ratio
from burstfit.inference.hierarchy.hamiltonian import Phase
from burstfit.inference.hierarchy.sweeps import FEW_GENES, Sweeper
from burstfit.messages import note, progress

CHECKPOINT_SECONDS = 20.0
"""The least time between two checkpoints."""
MOST_SWEEPS_PER_DRAW = 25
"""After this many sweeps for each effective draw that was asked for, the chains are returned unconverged."""
_CHEAP_SWEEPS = 3
"""Where interweaving is rare, this many sweeps take about as long as one otherwise, and count as one."""


class _Window(NamedTuple):
    """A round of warm-up, and what is tuned after it. Every round tunes the moves' step sizes as it goes."""

    sweeps: int
    phase: Phase
    refits_surrogates: bool = False
    """Whether the surrogates are then fitted afresh, in the population that the chains have reached."""
    chooses_moves: bool = False
    """Whether `Sweeper.choose_moves` follows."""
    repeats_until_stable: bool = False
    """Whether it is repeated until the chains stay at the reference population. Resolutions are then chosen."""
    stationary: bool = False
    """Whether the chains can be taken to sample their target by now, when the moves' scales are adapted."""
    final: bool = False
    """Whether the scales are left as they are, so that the step sizes suit them."""


_WARM_UP = (
    _Window(8, Phase.CLIMBING, refits_surrogates=True),
    _Window(12, Phase.CLIMBING, refits_surrogates=True, chooses_moves=True),
    _Window(20, Phase.TUNING, refits_surrogates=True, chooses_moves=True, repeats_until_stable=True),
    _Window(30, Phase.TUNING, stationary=True),
    _Window(10, Phase.TUNING, final=True),
)
_MOST_DRIFT = 1.5
"""The chains are stable once each hyperparameter's mean is within this many of its sds of the reference population."""
_LAST_REPEATED_ROUND = 15
"""Warm-up goes on after this round, stable or not."""
_SWEEPS_IN_ROUND = 25
"""After warm-up. Convergence is checked between rounds."""
_LEAST_SWEEPS = 250
"""R-hat and the effective sample size are not trusted on shorter chains."""
_FEW_GENES_LENGTHENING = 3
"""With few genes, all these numbers of sweeps are multiplied by this: sweeps are cheap, and the posterior is harder."""


def sample(
    pooled: PooledGenes,
    draws: int,
    seed: int,
    threads: int,
    earlier: Checkpoint | None,
    keep: Callable[[Checkpoint], None],
) -> HierarchicalDraws:
    """Sample the posterior of the population and of every gene's rates.

    Args:
        pooled: The model and the data.
        draws: The effective sample size that every hyperparameter is to reach.
        seed: Fixes the result.
        threads: How many blocks of genes to work on at once. It does not change the result.
        earlier: A checkpoint to go on from, or None. The result is as if the run had never stopped.
        keep: Is handed a checkpoint about every `CHECKPOINT_SECONDS`.

    Returns:
        The draws after warm-up. They may have hit `MOST_SWEEPS_PER_DRAW`: `needed_length_ratio` tells
        if they converged.
    """
    with ThreadPoolExecutor(threads) as pool:
        sweeper = Sweeper(pooled, seed, pool.map if threads > 1 else map)
        schedule = _Schedule(pooled, sweeper, keep)
        if earlier is None:
            sweeper.start()
        else:
            schedule.resume(earlier)
        schedule.warm_up()
        return schedule.sample(draws)


class _Schedule:
    """Drives a `Sweeper` through its rounds, collects the draws, and hands checkpoints to `keep`."""

    def __init__(self, pooled: PooledGenes, sweeper: Sweeper, keep: Callable[[Checkpoint], None]) -> None:
        self._sweeper = sweeper
        self._keep = keep
        self._most_kept = pooled.most_kept
        self._lengthening = _FEW_GENES_LENGTHENING if pooled.telling_genes <= FEW_GENES else 1
        self._last_checkpoint_time = time.monotonic()
        self._rounds_done = 0
        self._windows_done = 0
        self._thetas: list[Floats] = []  # one for each sweep after warm-up
        self._rates: list[NDArray[np.float32]] = []  # one for every `_thinning` of those sweeps
        self._thinning = 1

    def resume(self, saved: Checkpoint) -> None:
        """Go back to where the run was when `_end_round` saved this checkpoint."""
        self._sweeper.restore(saved)
        self._rounds_done = int(saved["rounds_done"])
        self._windows_done = int(saved["windows_done"])
        self._thinning = int(saved["thinning"])
        self._thetas = list(saved["thetas"])
        self._rates = list(saved["rates"])
        note(f"Resuming the chains after round {self._rounds_done}.")

    def warm_up(self) -> None:
        """Run the windows of warm-up that remain, and tune the sampler after each. No draw is kept."""
        lengths = [window.sweeps * self._lengthening for window in _WARM_UP]
        with progress("warm-up", sum(lengths), sum(lengths[: self._windows_done])) as advance:
            while self._windows_done < len(_WARM_UP):
                window = _WARM_UP[self._windows_done]
                length = lengths[self._windows_done]
                thetas = self._warm_up_round(length, window.phase)
                repeat = window.repeats_until_stable and self._should_repeat(thetas)
                self._tune(window, thetas, repeat)
                if not repeat:
                    self._windows_done += 1
                    advance(length)
                self._end_round()

    def _warm_up_round(self, sweeps: int, phase: Phase) -> Floats:
        """Run one round. Returns the populations of its second half, from all chains: (draws, dimension)."""
        self._sweeper.begin_round(str(self._rounds_done))
        thetas = []
        for _ in range(sweeps):
            self._sweeper.sweep(phase)
            thetas.append(self._sweeper.theta)
        return np.concatenate(thetas[sweeps // 2 :])

    def _should_repeat(self, thetas: Floats) -> bool:
        """Whether `thetas` (draws, dimension) have drifted off the reference population, with rounds left to spare."""
        drift = abs(thetas.mean(axis=0) - self._sweeper.reference)
        drifting = bool(np.any(drift > _MOST_DRIFT * thetas.std(axis=0)))
        return drifting and self._rounds_done < _LAST_REPEATED_ROUND

    def _tune(self, window: _Window, thetas: Floats, repeat: bool) -> None:
        """Tune what the window names, from its draws `thetas`. `repeat` says whether it is to be run again."""
        sweeper = self._sweeper
        if window.repeats_until_stable and not repeat:
            sweeper.choose_resolutions(thetas)
        if window.refits_surrogates:
            sweeper.fit_surrogates(thetas)
        if not window.final:
            sweeper.adapt_scales(window.stationary)
        if window.chooses_moves:
            sweeper.choose_moves()

    def sample(self, draws: int) -> HierarchicalDraws:
        """Run rounds until the chains have converged with `draws` effective draws, or have run out of sweeps."""
        most_sweeps = MOST_SWEEPS_PER_DRAW * draws * (_CHEAP_SWEEPS if self._sweeper.interweaves_rarely else 1)
        draws_shown = 0
        with progress("effective draws", draws) as advance:
            while len(self._thetas) < most_sweeps:
                if len(self._thetas) >= _LEAST_SWEEPS * self._lengthening:
                    shortfall = needed_length_ratio(np.transpose(self._thetas), draws)
                    if shortfall < 1:
                        break
                    draws_reached = max(int(draws / shortfall), draws_shown)
                    advance(draws_reached - draws_shown)
                    draws_shown = draws_reached
                self._sampling_round()
        return HierarchicalDraws(
            theta=np.transpose(self._thetas),
            x=np.stack([rates.transpose(2, 0, 1) for rates in self._rates], axis=3),
            thinning=self._thinning,
            resolutions=np.concatenate([block.resolutions for block in self._sweeper.blocks]),
        )

    def _sampling_round(self) -> None:
        """Run one round and keep its draws. Whenever the genes' draws outgrow their memory, every second is dropped."""
        self._sweeper.begin_round(str(self._rounds_done))
        for _ in range(_SWEEPS_IN_ROUND * self._lengthening):
            self._sweeper.sweep()
            if len(self._thetas) % self._thinning == 0:
                self._rates.append(self._sweeper.rates())
            self._thetas.append(self._sweeper.theta)
            if len(self._rates) > self._most_kept:
                self._rates = self._rates[::2]
                self._thinning *= 2
        self._end_round()

    def _end_round(self) -> None:
        """Count the round, and hand over a checkpoint if one is due."""
        self._rounds_done += 1
        if time.monotonic() - self._last_checkpoint_time < CHECKPOINT_SECONDS:
            return
        progress_so_far: Checkpoint = {
            "rounds_done": np.array(self._rounds_done),
            "windows_done": np.array(self._windows_done),
            "thinning": np.array(self._thinning),
            "thetas": np.array(self._thetas),
            "rates": np.array(self._rates),
        }
        self._keep(self._sweeper.checkpoint() | progress_so_far)
        self._last_checkpoint_time = time.monotonic()
