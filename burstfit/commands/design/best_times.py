"""Which times to sample after a stimulus: those that leave the posterior the least volume (Bayesian D-optimality)."""

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.grid import table_grid
from burstfit.models.base import Model, RateValues
from burstfit.models.course_parameters import DELAY, DURATION

_GUESSES = 8
_TIMING_DOUBT = 0.3
"""The log sd of the delay and the duration among the guesses. Times that suit only one timing would be risky."""
_DIFFERENCE_STEP = 0.01
_TAIL = 1e-5
_CANDIDATES = 24
_LIFETIMES_TO_SETTLE = 4.0


def candidate_times(rates: RateValues) -> Floats:
    """Time 0, and round times in lifetimes from within the delay until the response has settled."""
    last = rates[DELAY.name] + rates.get(DURATION.name, 0.0) + _LIFETIMES_TO_SETTLE
    spaced = np.geomspace(max(rates[DELAY.name] / 2, last / 100), last, _CANDIDATES)
    return np.unique([0.0, *(float(f"{time:.2g}") for time in spaced)])


def best_times(model: Model, rates: RateValues, candidates: Floats, wanted: int, cells: int) -> list[int]:
    """The places of so many of the candidate times, ascending, among which the cells are best split evenly.

    They maximise log det(the prior's precision + the counts' Fisher information), averaged over guesses of the timing.
    All candidates are taken at first. The one that is missed least is dropped until enough are left, and then any is
    exchanged for another while that helps.
    """
    information = _information(model, rates, candidates) * cells
    precision = np.linalg.inv(model.prior.covariance)

    def score(chosen: frozenset[int]) -> float:
        return float(np.linalg.slogdet(precision + information[sorted(chosen)].mean(axis=0))[1].mean())

    everything = frozenset(range(len(candidates)))
    chosen = everything
    while len(chosen) > wanted:
        chosen = max((chosen - {dropped} for dropped in chosen), key=score)
    while True:
        exchanged = [chosen - {dropped} | {added} for dropped in chosen for added in everything - chosen]
        best = max([chosen, *exchanged], key=score)
        if best == chosen:
            return sorted(chosen)
        chosen = best


def _information(model: Model, rates: RateValues, times: Floats) -> Floats:
    """The Fisher information of the count of one cell of size factor 1, (times, guesses, parameters, parameters)."""
    is_timing = np.isin(model.parameter_names, [DELAY.name, DURATION.name])
    shifts = np.random.default_rng(0).normal(0, _TIMING_DOUBT, (len(is_timing), _GUESSES))
    guesses = model.x_from(rates) + shifts * is_timing[:, None]
    offsets = _DIFFERENCE_STEP * np.eye(len(guesses), len(guesses) + 1, 1)
    x = (guesses[:, :, None] + offsets[:, None]).reshape(len(guesses), -1)
    top = min(model.count_bound(rates, _TAIL), model.max_count)
    log_pmf = model.log_pmf(x, table_grid(top, np.ones(len(times)), times, tolerance=1e-8))
    log_pmf = log_pmf.reshape(len(times), top + 1, _GUESSES, -1)
    scores = (log_pmf[..., 1:] - log_pmf[..., :1]) / _DIFFERENCE_STEP
    return np.einsum("tng,tngi,tngj->tgij", np.exp(log_pmf[..., 0]), scores, scores)
