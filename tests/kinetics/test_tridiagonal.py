from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.telegraph import recursion, tangent, tridiagonal
from burstfit.kinetics.telegraph.stack import Stack
from burstfit.likelihood.size_nodes import size_grid
from burstfit.models.telegraph import TelegraphModel
from tests.oracles import HARD_RATES, TEACHING_RATES, exact_log_pmf, log_rates, simulated_cells

PRIOR = TelegraphModel.default_prior()
DRAWS = PRIOR.sample(40, np.random.default_rng(0))


@pytest.mark.parametrize("rates", HARD_RATES + TEACHING_RATES)
@pytest.mark.parametrize("top", [20, 3000])
def test_it_is_exact_wherever_the_mass_lies(rates, top):
    kon, koff, ksyn = rates
    counts = [0, 1, min(round(ksyn * kon / (kon + koff)), top), top // 3, top]
    found = tridiagonal.log_pmf(log_rates(*rates), table_grid(top))[counts, 0]
    np.testing.assert_allclose(found, [exact_log_pmf(count, *rates) for count in counts], rtol=0, atol=1e-8)


@settings(max_examples=100)
@given(st.tuples(*[st.floats(-4, 4)] * 3), st.integers(0, 62))
def test_it_is_exact_within_four_sds_of_the_prior(deviations, count):
    x = (np.array(PRIOR.means) + np.array(PRIOR.sds) * deviations)[:, None]
    kon, size, koff = np.exp(x[:, 0])
    found = tridiagonal.log_pmf(x, table_grid(count))[count, 0]
    assert found == pytest.approx(exact_log_pmf(count, kon, koff, size * koff), rel=0, abs=1e-8)


def test_thinning_is_scaling_ksyn():
    whole = np.exp(tridiagonal.log_pmf(log_rates(0.5, 10, 105), table_grid(3000))[:, 0])
    thinned = binom.pmf(np.arange(41)[:, None], np.arange(3001), 0.3) @ whole
    scaled = tridiagonal.log_pmf(log_rates(0.5, 10, 105 * 0.3), table_grid(40))[:, 0]
    as_level = tridiagonal.log_pmf(log_rates(0.5, 10, 105), table_grid(40, np.array([0.1, 0.3])))[41:, 0]
    np.testing.assert_allclose([scaled, as_level], [np.log(thinned)] * 2, rtol=0, atol=1e-10)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-7])
def test_the_tolerance_bounds_the_error(tolerance):
    x, sizes = PRIOR.sample(1000, np.random.default_rng(1)), np.array([0.5, 2.0])
    found = tridiagonal.log_pmf(x, table_grid(62, sizes, tolerance=tolerance))
    assert abs(found - recursion.log_pmf(x, table_grid(62, sizes))).max() < 6 * tolerance


def test_wild_draws_get_the_recursions_answer():
    x = np.random.default_rng(2).normal(0, 8, (3, 200))
    x[:, :4] = [[np.nan, np.inf, 25, 0], [0, 0, 25, 40], [0, 0, 25, 0]]
    grid = table_grid(30, np.array([0.4, 1, 3]))._replace(floor=-2500.0)
    found = tridiagonal.log_pmf(x, grid)
    assert np.isneginf(found[:, :4]).all()
    np.testing.assert_allclose(found, recursion.log_pmf(x, grid), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("copies", [1, 3])
def test_sites_and_copies_are_the_recursions(copies):
    cells = replace(simulated_cells(3, 30, 1, 2, 12, 0.3), sites=np.arange(30) % (copies + 2) - 1)
    grid = size_grid(cells, 0, pointwise=True)._replace(tolerance=1e-13)
    x = np.hstack([DRAWS, log_rates(5, 1e-4, 100)])  # OFF is rare in the last, and P - ON would cancel
    np.testing.assert_allclose(tridiagonal.log_pmf(x, grid, copies), recursion.log_pmf(x, grid, copies), atol=1e-8)


def test_jax_differentiates_it_as_the_tangent_does():
    grids = [size_grid(simulated_cells(seed, 30, 1, 2, 8, 0.3), seed)._replace(tolerance=1e-13) for seed in range(4)]
    stack, x = Stack.of(grids), DRAWS[:, :4].T.copy()

    def summed(x):
        return (tridiagonal.entries(x, stack, stack.layout, 2)[0] * stack.weights).sum()

    with jax.enable_x64():
        total, gradient = jax.value_and_grad(summed)(x)
    jets = np.einsum("ge,gej->gj", stack.weights, tangent.entries(x, *stack, 2))
    np.testing.assert_allclose(total, jets[:, 0].sum(), rtol=1e-11)
    np.testing.assert_allclose(gradient, jets[:, 1:], atol=1e-8)


def test_the_users_precision_is_left_alone():
    before = jax.config.jax_enable_x64
    with jax.enable_x64(False):
        found = tridiagonal.log_pmf(log_rates(2, 1, 400), table_grid(5))
        assert jax.numpy.ones(1).dtype == np.float32
    assert jax.config.jax_enable_x64 == before
    assert found[5, 0] == pytest.approx(exact_log_pmf(5, 2, 1, 400), abs=1e-10)
