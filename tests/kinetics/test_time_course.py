"""The solver of time courses for any promoter, against dense matrix exponentials."""

import math

import numpy as np
import pytest

from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.promoter import Promoter
from burstfit.kinetics.time_course.promoter import StimulatedPromoter
from burstfit.kinetics.time_course.solver import Schedule, log_pmf
from tests.oracles import dense_course

TIMES = np.array([0.0, 0.1, 0.5, 1.5, 4.0])


def telegraph(kon, koff, ksyn):
    return Promoter({"OFF": 0, "ON": ksyn}, {("OFF", "ON"): kon, ("ON", "OFF"): koff}, ["ON"])


def refractory(kon, koff, ksyn):
    switches = {("OFF", "ON"): kon, ("ON", "REST"): koff, ("REST", "OFF"): 4}
    return Promoter({"OFF": 0.3, "ON": ksyn, "REST": 0}, switches, ["ON"])


def solved(basal, stimulated, onset, end, grid, copies=1, start="basal", reach=None):
    switching = np.array([basal.switching, stimulated.switching])[..., None]
    synthesis = np.array([basal.synthesis, stimulated.synthesis])[..., None]
    schedule = Schedule(switching, synthesis, np.array([onset]), np.array([end]), np.ones(1))
    return np.exp(log_pmf(schedule, basal.shows_site, start, grid, copies, reach)).reshape(len(grid.sizes), -1)


def assert_close(found, exact):
    np.testing.assert_allclose(found, exact, rtol=1e-6, atol=1e-14)


@pytest.mark.parametrize(
    ("basal", "stimulated", "end"),
    [
        (telegraph(0.25, 9, 20), telegraph(2.5, 9, 20), math.inf),
        (telegraph(0.5, 1000, 1500), telegraph(5, 1000, 1500), 1.0),
        (telegraph(0.1, 0.2, 3), telegraph(0.1, 0.2, 30), 0.4),
        (refractory(1, 1000, 400), refractory(1, 200, 400), 1.0),
    ],
)
def test_steps_and_pulses_match_the_matrix_exponential(basal, stimulated, end):
    exact = dense_course(basal, stimulated, 0.2, end, TIMES, cut=110)
    for sites in (0, 1):
        grid = table_grid(60, np.ones(len(TIMES)), TIMES, sites)
        assert_close(solved(basal, stimulated, 0.2, end, grid), exact[:, :61, basal.shows_site == sites].sum(axis=2))
    grid = table_grid(60, np.ones(len(TIMES)), TIMES)
    assert_close(solved(basal, stimulated, 0.2, end, grid), exact[:, :61].sum(axis=2))


def test_sizes_scale_synthesis_and_copies_add_up():
    sizes = np.array([0.2, 0.9, 1.5])
    grid = table_grid(40, sizes, np.full(3, 1.5))
    found = solved(telegraph(0.5, 2, 12), telegraph(4, 2, 12), 0.2, 1.0, grid, copies=2)
    for size, own in zip(sizes, found, strict=True):
        exact = dense_course(telegraph(0.5, 2, 12 * size), telegraph(4, 2, 12 * size), 0.2, 1.0, [1.5], cut=70)
        one_copy = exact[0].sum(axis=1)
        assert_close(own, np.convolve(one_copy, one_copy)[:41])


@pytest.mark.parametrize("sizes", [[1.0], [0.1, 0.5, 1.0]])
def test_wide_bins_stand_for_counts_far_past_those_wanted(sizes):
    """Bursts of 150 take many cells far past 20 during the pulse, and most are back by the last time."""
    course = telegraph(1, 4, 6), telegraph(1, 4, 600), 0.2, 1.0
    grid = table_grid(20, np.tile(sizes, 2), np.repeat([1.0, 3.0], len(sizes)), tolerance=1e-8)
    exact = solved(*course, grid)
    errors = [abs(solved(*course, grid, reach=reach) - exact).max() for reach in (400, 3600, 32_400)]
    assert errors[0] < 0.003 and errors[1] < 3e-4 and errors[2] < 1e-6


@pytest.mark.parametrize("start", ["off", "on", "stationary"])
def test_a_start_with_no_mrna_matches_the_matrix_exponential(start):
    promoter = refractory(1, 3, 15)
    found = solved(promoter, promoter, 0.0, math.inf, table_grid(30, np.ones(len(TIMES)), TIMES), start=start)
    assert_close(found, dense_course(promoter, promoter, 0, math.inf, TIMES, 60, start)[:, :31].sum(axis=2))


def test_draws_with_different_delays_do_not_disturb_each_other():
    basal = telegraph(0.25, 9, 20)
    stimulated = telegraph(2.5, 9, 20)
    onsets = np.linspace(0.05, 5, 21)
    switching = np.array([basal.switching, stimulated.switching])[..., None].repeat(21, axis=-1)
    synthesis = np.array([basal.synthesis, stimulated.synthesis])[..., None].repeat(21, axis=-1)
    synthesis[:, 1, 7] = 1e20
    grid = table_grid(20, np.ones(len(TIMES)), TIMES)
    schedule = Schedule(switching, synthesis, onsets, onsets + 0.7, np.ones(21))
    together = np.exp(log_pmf(schedule, basal.shows_site, "basal", grid))
    assert not together[:, 7].any()
    for draw in (0, 3, 20):
        assert_close(together[:, draw], solved(basal, stimulated, onsets[draw], onsets[draw] + 0.7, grid).ravel())


@pytest.mark.parametrize("time", [0.1, 0.7, 2.0])
def test_simulated_cells_moments_and_the_bound_follow_the_distribution(time):
    basal = telegraph(0.5, 2, 12)
    stimulated = telegraph(4, 2, 20)
    promoter = StimulatedPromoter(basal, stimulated, 0.2, 1.0)
    exact = dense_course(basal, stimulated, 0.2, 1.0, [time], cut=80)[0]
    pmf = exact.sum(axis=1)
    counts, states = promoter.sample(np.ones(20_000), np.full(20_000, time), "basal", np.random.default_rng(0))
    assert abs(np.bincount(counts, minlength=81).cumsum() / 20_000 - pmf.cumsum()).max() < 1.95 / math.sqrt(20_000)
    assert states.mean() == pytest.approx(exact[:, 1].sum(), abs=0.012)
    shape, size = promoter.matched_nb(time, "basal")
    mean = pmf @ np.arange(81)
    assert (shape * size, shape * size * (1 + size)) == pytest.approx((mean, pmf @ np.arange(81) ** 2 - mean**2))
    bound = promoter.count_bound(1e-9, 1, time, "basal")
    assert bound < 80 and pmf[bound + 1 :].sum() < 1e-9
