import platform
import re

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from burstfit.kinetics.closed_forms import nb_log_pmf, poisson_log_pmf
from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.telegraph import recursion
from burstfit.kinetics.telegraph.recursion import log_pmf
from tests.oracles import HARD_RATES, exact_log_pmf, log_rates


@pytest.mark.parametrize("rates", HARD_RATES)
@pytest.mark.parametrize("top", [0, 3, 90, 3000])
def test_matches_mpmath_wherever_the_table_stops(rates, top):
    found = log_pmf(log_rates(*rates), table_grid(top))[:, 0]
    for count in {0, top // 7, top // 2, top}:
        assert found[count] == pytest.approx(exact_log_pmf(count, *rates), abs=1e-9)


@settings(max_examples=150)
@given(st.floats(-6, 6), st.floats(-4.6, 7.4), st.floats(-5.7, 10.3), st.integers(0, 300))
def test_matches_mpmath_over_four_sds_of_the_prior(log_kon, log_size, log_koff, count):
    found = log_pmf(np.array([[log_kon], [log_size], [log_koff]]), table_grid(count))[count, 0]
    expected = exact_log_pmf(count, *np.exp([log_kon, log_koff, log_size + log_koff]))
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("rates", HARD_RATES)
def test_levels_normalised_by_thinning_equal_scaled_rates(rates):
    kon, koff, ksyn = rates
    sizes = np.array([0.01, 0.3, 0.3, 1.0, 1.0001, 4.0])
    found = log_pmf(log_rates(*rates), table_grid(40, sizes)).reshape(len(sizes), -1)
    alone = [log_pmf(log_rates(kon, koff, ksyn * size), table_grid(40))[:, 0] for size in sizes]
    np.testing.assert_allclose(found, alone, atol=1e-9, rtol=0)


def test_capturing_molecules_equals_scaling_ksyn():
    counts = np.arange(601)
    full = np.exp(log_pmf(log_rates(0.5, 10, 105), table_grid(600))[:, 0])
    captured = stats.binom.pmf(counts[:30, None], counts, 0.2) @ full
    np.testing.assert_allclose(np.exp(log_pmf(log_rates(0.5, 10, 21), table_grid(29))[:, 0]), captured, rtol=1e-10)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
def test_a_loose_tolerance_still_bounds_the_error(tolerance):
    draws = np.random.default_rng(0).normal([[0], [1.4], [2.3]], [[3], [2], [4]], (3, 300))
    for draw in draws.T:  # one at a time, or the hardest of sixteen would lengthen the others' recursion
        loose, exact = (log_pmf(draw[:, None], table_grid(12, tolerance=limit)) for limit in (tolerance, 1e-13))
        assert np.abs(loose - exact).max() < 3 * 20 * tolerance


def test_a_draw_does_not_depend_on_its_neighbours():
    together = log_pmf(np.hstack([log_rates(*rates) for rates in HARD_RATES * 2]), table_grid(50))
    alone = np.hstack([log_pmf(log_rates(*rates), table_grid(50)) for rates in HARD_RATES * 2])
    np.testing.assert_allclose(together, alone, atol=1e-10, rtol=0)


def test_wild_draws_are_impossible_and_harm_no_other():
    draws = np.array([[0, np.nan, 40, 20], [1, 1, 1, 9], [2, 2, 2, 20.0]])
    found = log_pmf(draws, table_grid(5)._replace(floor=-2500.0))
    assert (found[:, 1:] == -np.inf).all()
    assert found[3, 0] == pytest.approx(exact_log_pmf(3, *np.exp([0, 2, 3])))


@pytest.mark.parametrize("copies", [2, 3, 5])
def test_copies_convolve(copies):
    one = total = np.exp(log_pmf(log_rates(0.5, 2, 30), table_grid(100))[:, 0])
    for _ in range(copies - 1):
        total = np.convolve(total, one)[:101]
    np.testing.assert_allclose(np.exp(log_pmf(log_rates(0.5, 2, 30), table_grid(100), copies)[:, 0]), total, rtol=1e-11)


def test_copies_stay_exact_where_probabilities_underflow():
    found = log_pmf(log_rates(1e9, 1e-9, 900), table_grid(6000), 2)[:, 0]
    np.testing.assert_allclose(found, stats.poisson.logpmf(np.arange(6001), 1800), atol=1e-7)


@pytest.mark.parametrize(("shape", "size"), [(0.001, 500), (2.5, 3), (3000, 0.01)])
def test_closed_forms_match_scipy(shape, size):
    counts, sizes = np.arange(2001), np.array([[0.5], [2.0]])
    grid = table_grid(2000, sizes[:, 0].copy())
    nb = nb_log_pmf(np.log([[shape], [size]]), grid, 2).reshape(2, -1)
    np.testing.assert_allclose(nb, stats.nbinom.logpmf(counts, 2 * shape, 1 / (1 + size * sizes)), atol=1e-8)
    poisson = poisson_log_pmf(np.log([[size]]), grid).reshape(2, -1)
    np.testing.assert_allclose(poisson, stats.poisson.logpmf(counts, size * sizes), atol=1e-8)


def test_short_bursts_tend_to_the_negative_binomial():
    telegraph = log_pmf(log_rates(2, 1e9, 5e9), table_grid(60))
    np.testing.assert_allclose(telegraph, nb_log_pmf(np.log([[2], [5]]), table_grid(60)), atol=1e-6)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
def test_the_recursion_compiles_to_vector_instructions():
    fresh = numba.njit(error_model="numpy")(recursion.log_pmf_kernel.py_func)  # cached code cannot be inspected
    fresh(np.zeros((3, 16)), table_grid(3), 1)
    assembly = fresh.inspect_asm(fresh.signatures[0])
    packed, scalar = (len(re.findall(rf"(mul|fmadd\d+){kind}\b", assembly)) for kind in ("pd", "sd"))
    assert packed > 10 * scalar
