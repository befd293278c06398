"""What follows from a promoter's scheme, against its master equation."""

import numpy as np
import pytest
from scipy import stats

from burstfit.kinetics import fsp, gillespie
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.promoter import Promoter
from burstfit.kinetics.telegraph.promoter import TelegraphPromoter
from tests.oracles import HARD_RATES, exact_log_pmf

BRANCHING = Promoter(
    {"off": 0.5, "low": 3, "high": 14},
    {("off", "low"): 1, ("off", "high"): 0.2, ("low", "off"): 2, ("low", "high"): 1, ("high", "low"): 1.5},
    sites=["low", "high"],
)
MOMENTS = [(STEADY, "stationary"), (0.4, "off"), (1.5, "on"), (0.7, "stationary"), (300, "on")]


def as_any_scheme(kon, koff, ksyn):
    return Promoter({"OFF": 0, "ON": ksyn}, {("OFF", "ON"): kon, ("ON", "OFF"): koff}, sites=["ON"])


def test_a_constant_synthesis_adds_a_poisson_count():
    promoter = Promoter({"OFF": 2, "ON": 12}, {("OFF", "ON"): 0.3, ("ON", "OFF"): 0.7}, sites=["ON"])
    telegraph = np.exp([exact_log_pmf(count, 0.3, 0.7, 10) for count in range(30)])
    expected = np.convolve(telegraph, stats.poisson.pmf(range(30), 2))[:30]
    np.testing.assert_allclose(fsp.joint(promoter).sum(axis=0)[:30], expected, rtol=1e-8)


@pytest.mark.parametrize(("time", "start"), MOMENTS)
def test_moments_and_the_count_bound(time, start):
    probabilities = fsp.by_sites(BRANCHING, 2, time, start).sum(axis=0)
    counts = np.arange(len(probabilities))
    shape, size = BRANCHING.matched_nb(time, start)
    mean = counts @ probabilities
    assert [mean, (counts - mean) ** 2 @ probabilities] == pytest.approx([2 * shape * size, mean * (1 + size)])
    bound = BRANCHING.count_bound(1e-9, 2, time, start)
    assert probabilities[bound + 1 :].sum() < 1e-9 < probabilities[bound // 2 :].sum()


@pytest.mark.parametrize(("time", "start"), MOMENTS[:4])
@pytest.mark.parametrize("sample", [Promoter.sample, gillespie.sample])
def test_both_simulators_draw_from_the_master_equation(sample, time, start):
    cells = 30_000
    counts, states = sample(BRANCHING, np.ones(cells), np.full(cells, time), start, np.random.default_rng(0))
    expected = cells * fsp.joint(BRANCHING, time, start)
    seen = np.zeros_like(expected)
    np.add.at(seen, (states, counts), 1)
    common = expected >= 10
    pooled = [np.append(own[common], cells - own[common].sum()) for own in (seen, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-4


def test_a_trajectory_averages_to_the_steady_state():
    times, counts, sites = gillespie.trajectory(BRANCHING, np.array([0, 2]), 10, 10_000, np.random.default_rng(0))
    means = np.average([counts[:-1], sites[:-1]], axis=1, weights=np.diff(times))
    np.testing.assert_allclose(means, [2 * BRANCHING.mean, 2 * BRANCHING.stationary[1:].sum()], rtol=0.03)


@pytest.mark.parametrize("rates", [*HARD_RATES, (1e-6, 1e6, 1e6), (1e6, 1e-6, 50), (0.001, 0.001, 10)])
def test_the_general_formulas_agree_with_the_telegraphs_closed_forms(rates):
    general, closed = as_any_scheme(*rates), TelegraphPromoter(*rates)
    assert general.mean == pytest.approx(closed.mean, rel=1e-12)
    for time, start in MOMENTS:
        (shape, size), (true_shape, true_size) = (own.matched_nb(time, start) for own in (general, closed))
        assert [shape * size, 1 + size] == pytest.approx([true_shape * true_size, 1 + true_size], rel=1e-5)
    assert general.count_bound(1e-12) <= 1.2 * closed.count_bound(1e-12) + 20
