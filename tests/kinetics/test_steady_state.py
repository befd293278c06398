"""The solver for any promoter, against a high-precision solve, the telegraph's own solver and Gillespie."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from burstfit.data.cells import Cells
from burstfit.kinetics import gillespie, steady_state
from burstfit.kinetics.elimination import stationary_moments
from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.promoter import Promoter
from burstfit.kinetics.telegraph import recursion
from burstfit.likelihood.size_nodes import size_grid
from burstfit.simd.lanes import WIDTH
from tests.oracles import HARD_RATES, exact_promoter_log_pmf, log_rates


def solved(switching, synthesis, shows_site, grid, copies=1):
    return steady_state.log_pmf(switching[..., None], synthesis[:, None], shows_site, grid, copies)[:, 0]


def random_scheme(seed, states):
    """A ring with some further jumps. The last state transcribes, and perhaps one more."""
    rng = np.random.default_rng(seed)
    allowed = np.roll(np.eye(states, dtype=bool), 1, axis=0) | (rng.random((states, states)) < 0.4)
    switching = np.exp(rng.uniform(-7, 7, (states, states))) * allowed * (1 - np.eye(states))
    synthesis = np.zeros(states)
    synthesis[-1 - states % 2 :] = np.exp(rng.uniform(-3, 4, 1 + states % 2))
    return switching, synthesis, np.arange(states) == states - 1


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), states=st.sampled_from([3, 6]))
def test_it_is_exact_for_random_schemes_with_and_without_sites(seed, states):
    switching, synthesis, shows_site = random_scheme(seed, states)
    by_state = exact_promoter_log_pmf(switching, synthesis, 30)
    for sites, chosen in ((-1, np.ones(states, bool)), (0, ~shows_site), (1, shows_site)):
        found = solved(switching, synthesis, shows_site, table_grid(30, sites=sites))
        np.testing.assert_allclose(found, np.logaddexp.reduce(by_state[chosen]), rtol=0, atol=1e-9)


@pytest.mark.parametrize(("kon", "koff", "ksyn"), HARD_RATES)
def test_it_reproduces_the_telegraph_far_into_both_tails(kon, koff, ksyn):
    grid = table_grid(1100)
    found = solved(np.array([[0.0, koff], [kon, 0]]), np.array([0.0, ksyn]), np.array([False, True]), grid)
    np.testing.assert_allclose(found, recursion.log_pmf(log_rates(kon, koff, ksyn), grid)[:, 0], rtol=0, atol=1e-9)


def test_many_unlike_draws_give_the_telegraphs_totals_with_sizes_sites_and_copies():
    rng = np.random.default_rng(0)
    cells = Cells(counts=rng.poisson(9, 80), sizes=rng.lognormal(0, 0.4, 80), sites=rng.integers(-1, 3, 80))
    x, grid = rng.normal([[0], [1.4], [2.3]], 1.2, (3, 50)), size_grid(cells, 2)._replace(tolerance=1e-12)
    kon, size, koff = np.exp(x)
    switching, synthesis = np.array([[0 * kon, koff], [kon, 0 * kon]]), np.array([0 * kon, size * koff])
    found = steady_state.log_pmf(switching, synthesis, np.array([False, True]), grid, 2)
    np.testing.assert_allclose(found, recursion.log_pmf(x, grid, 2), rtol=0, atol=1e-7)


def test_a_loose_tolerance_still_bounds_the_error():
    switching, synthesis, shows_site = random_scheme(3, 3)
    exact, rough = (
        solved(switching, 20 * synthesis, shows_site, table_grid(5, tolerance=own)) for own in (1e-13, 1e-2)
    )
    assert abs(rough - exact).max() < 1e-2


def test_a_draw_out_of_range_is_impossible_and_spoils_no_other():
    switching = np.array([[0.0, 1], [1, 0]])[..., None] * np.ones(3)
    found = steady_state.log_pmf(
        switching, np.array([[0.0] * 3, [2, 1e20, 1e6]]), np.array([False, True]), table_grid(0)
    )
    assert found[0].tolist() == [pytest.approx(np.log(-np.expm1(-2) / 2)), -np.inf, -np.inf]


def test_gillespie_and_the_moments_agree_with_it():
    switches = {("OFF", "LOW"): 0.7, ("LOW", "OFF"): 0.5, ("LOW", "HIGH"): 1, ("HIGH", "OFF"): 2}
    promoter = Promoter({"OFF": 0, "LOW": 4, "HIGH": 25}, switches, sites=["HIGH"])
    pmf = np.exp(solved(promoter.switching, promoter.synthesis, promoter.shows_site, table_grid(80)))
    times = np.full(8000, promoter.settling_time)
    counts, _ = gillespie.sample(promoter, np.ones(8000), times, "stationary", np.random.default_rng(0))
    observed = np.bincount(np.minimum(counts, 20))
    assert stats.chisquare(observed, np.append(pmf[:20], pmf[20:].sum()) * 8000).pvalue > 0.01
    lanes = np.ones(WIDTH)
    shares, means, phis = stationary_moments(
        promoter.switching[..., None] * lanes, promoter.synthesis[:, None] * lanes, (0, 1, 2)
    )
    count = np.arange(81)
    assert shares[:, 0] == pytest.approx(promoter.stationary)
    assert (means[0], phis[0]) == pytest.approx((pmf @ count, pmf @ (count * (count - 1)) / means[0] ** 2 - 1))
