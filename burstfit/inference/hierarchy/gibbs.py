"""The default sampler's schedule: rounds of warm-up, then rounds of draws until the population has converged."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.inference.hierarchy import Checkpoint, HierarchicalDraws, PooledGenes, length_shortfall
from burstfit.inference.hierarchy.sweeps import FEW_GENES, Sweeper
from burstfit.messages import note, progress

CHECKPOINT_SECONDS = 20.0
MOST_SWEEPS_PER_DRAW = 25
"""For each effective draw asked for. After that the chains are returned unconverged."""


class _Window(NamedTuple):
    """A round of warm-up, and what is tuned after it."""

    sweeps: int
    climbing: bool = False
    charts: bool = False
    repeats: bool = False
    """Until the population stays where it was charted. Then the size levels are chosen."""
    settled: bool = False


_WARM_UP = (
    _Window(8, climbing=True, charts=True),
    _Window(12, climbing=True, charts=True),
    _Window(20, charts=True, repeats=True),
    _Window(30, settled=True),
    _Window(10, settled=True),
)
_MOST_REPEATS, _DRIFT = 15, 1.5
_ROUND, _LEAST_SWEEPS = 25, 250
_FEW_GENES_STRETCH = 3


def sample(
    problem: PooledGenes,
    draws: int,
    seed: int,
    threads: int,
    earlier: Checkpoint | None,
    keep: Callable[[Checkpoint], None],
) -> HierarchicalDraws:
    """`keep` is handed a checkpoint now and then. Given one as `earlier`, the result is as if nothing had stopped."""
    with ThreadPoolExecutor(threads) as pool:
        schedule = _Schedule(problem, Sweeper(problem, seed, pool.map if threads > 1 else map), keep)
        schedule.begin(earlier)
        schedule.warm_up()
        return schedule.draw(draws)


class _Schedule:
    def __init__(self, problem: PooledGenes, sweeper: Sweeper, keep: Callable[[Checkpoint], None]) -> None:
        self._sweeper, self._keep, self._most_kept = sweeper, keep, problem.most_kept
        # Few genes make sweeps cheap, and the posterior far from Gaussian.
        self._stretch = _FEW_GENES_STRETCH if problem.population.genes <= FEW_GENES else 1
        self._rounds, self._window, self._stride, self._kept_at = 0, 0, 1, time.monotonic()
        self._thetas: list[Floats] = []
        self._rates: list[NDArray[np.float32]] = []

    def begin(self, earlier: Checkpoint | None) -> None:
        if earlier is None:
            self._sweeper.start()
            return
        self._sweeper.restore(earlier)
        self._rounds, self._window, self._stride = earlier["counters"].tolist()
        self._thetas, self._rates = list(earlier["thetas"]), list(earlier["rates"])
        note(f"Resuming the chains after round {self._rounds}.")

    def warm_up(self) -> None:
        sweeper, lengths = self._sweeper, [window.sweeps * self._stretch for window in _WARM_UP]
        with progress("warm-up", sum(lengths), sum(lengths[: self._window])) as advance:
            while self._window < len(_WARM_UP):
                window, length, thetas = _WARM_UP[self._window], lengths[self._window], []
                sweeper.reseed(str(self._rounds))
                for _ in range(length):
                    sweeper.sweep(tuning=True, climbing=window.climbing)
                    thetas.append(sweeper.theta)
                if self._tune(window, np.concatenate(thetas[length // 2 :])):
                    self._window += 1
                    advance(length)
                self._end_round()

    def _tune(self, window: _Window, thetas: Floats) -> bool:
        """Returns whether the window is done."""
        sweeper = self._sweeper
        drifting = np.any(abs(thetas.mean(axis=0) - sweeper.charted) > _DRIFT * thetas.std(axis=0))
        again = window.repeats and drifting and self._rounds < _MOST_REPEATS
        if window.repeats and not again:
            sweeper.refine(thetas)
        if window.charts:
            sweeper.survey(thetas)
        if window is _WARM_UP[-1]:  # which only fits the steps to the last covariances
            sweeper.choose_moves()
        else:
            for move in sweeper.moves.values():
                move.adapt(window.settled)
        if window is _WARM_UP[1]:
            sweeper.add_move()
        return not again

    def draw(self, draws: int) -> HierarchicalDraws:
        shown = 0
        with progress("effective draws", draws) as advance:
            while len(self._thetas) < MOST_SWEEPS_PER_DRAW * draws:
                if len(self._thetas) >= _LEAST_SWEEPS * self._stretch:
                    lacking = length_shortfall(np.transpose(self._thetas), draws)
                    if lacking < 1:
                        break
                    advance(max(int(draws / lacking) - shown, 0))
                    shown = max(int(draws / lacking), shown)
                self._draw_round()
        resolutions = np.concatenate([block.resolutions for block in self._sweeper.blocks])
        rates = np.stack([rates.transpose(2, 0, 1) for rates in self._rates], axis=3)
        return HierarchicalDraws(np.transpose(self._thetas), rates, self._stride, resolutions)

    def _draw_round(self) -> None:
        self._sweeper.reseed(str(self._rounds))
        for _ in range(_ROUND * self._stretch):
            self._sweeper.sweep()
            if len(self._thetas) % self._stride == 0:
                self._rates.append(self._sweeper.rates())
            self._thetas.append(self._sweeper.theta)
            if len(self._rates) > self._most_kept:
                self._rates, self._stride = self._rates[::2], 2 * self._stride
        self._end_round()

    def _end_round(self) -> None:
        self._rounds += 1
        if time.monotonic() - self._kept_at >= CHECKPOINT_SECONDS:
            own: Checkpoint = {"thetas": np.array(self._thetas), "rates": np.array(self._rates)}
            self._keep(self._sweeper.state() | own | {"counters": np.array([self._rounds, self._window, self._stride])})
            self._kept_at = time.monotonic()
