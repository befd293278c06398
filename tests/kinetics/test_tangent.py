from dataclasses import replace

import numpy as np
import pytest

from burstfit.kinetics.telegraph import recursion, tangent
from burstfit.kinetics.telegraph.stack import Stack
from burstfit.likelihood.size_nodes import size_grid
from burstfit.models.telegraph import TelegraphModel
from tests.oracles import HARD_RATES, TEACHING_RATES, exact_log_pmf, log_rates, simulated_cells

STEP = 1e-5


def differences(function, x):
    return np.array([function(x + step) - function(x - step) for step in STEP * np.eye(3)[:, :, None]]).T / (2 * STEP)


@pytest.mark.parametrize("copies", [1, 2, 3])
@pytest.mark.parametrize("sites", [False, True])
def test_totals_and_gradients_match_the_recursion_and_its_differences(copies, sites):
    x = TelegraphModel.default_prior().sample(100, np.random.default_rng(0))
    cells = replace(simulated_cells(1, 40, 1, 2, 20, 0.4), sites=np.arange(40) % (copies + 2) - 1 if sites else None)
    grid = size_grid(cells, 1)._replace(tolerance=1e-13)
    stack = Stack.of([grid] * 100)
    jets = np.einsum("ge,gej->gj", stack.weights, tangent.entries(x.T.copy(), *stack, copies))
    np.testing.assert_allclose(jets[:, 0], recursion.log_pmf(x, grid, copies)[0], rtol=1e-11)
    expected = differences(lambda x: recursion.log_pmf(x, grid, copies)[0], x)
    np.testing.assert_allclose(jets[:, 1:], expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("rates", HARD_RATES + TEACHING_RATES)
def test_single_counts_and_their_gradients_match_mpmath(rates):
    kon, koff, ksyn = rates
    counts, x = np.array([round(ksyn * kon / (kon + koff)), 0, 300]), log_rates(*rates)

    def exact(x):
        kon, size, koff = np.exp(x[:, 0])
        return np.array([exact_log_pmf(count, kon, koff, size * koff) for count in counts])

    jets = tangent.elementwise(x.T.copy(), np.zeros(3, int), counts)
    np.testing.assert_allclose(jets[:, 0], exact(x), rtol=0, atol=1e-8)
    np.testing.assert_allclose(jets[:, 1:], differences(exact, x), rtol=1e-6, atol=1e-6)


def test_rates_out_of_range_are_impossible_and_spare_the_others():
    x = np.array([[np.nan, 0, 0], [0, np.nan, 0], [0, 0, np.inf], [25, 25, 25], [0, 1, 2]])
    jets = tangent.elementwise(x, np.arange(5), np.full(5, 3))
    assert np.isneginf(jets[:4, 0]).all()
    assert jets[4, 0] == pytest.approx(exact_log_pmf(3, 1, np.exp(2), np.exp(3)))
