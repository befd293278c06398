import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp

from burstfit.inference.diagnostics.loo import good_k, loo

VALUES = np.array([-0.3, 0.1, 0.5, 0.9, -1.2, 0.2, 2.5, 12.0])


def normal_log_likelihood(means):
    return stats.norm.logpdf(VALUES[:, None], means)


@pytest.mark.parametrize("draws", [100, 1000, 1024, 4001])
@pytest.mark.parametrize("repeats", [False, True])
def test_it_is_arvizs_loo(draws, repeats):
    rng = np.random.default_rng(draws)
    means = rng.normal(VALUES.mean(), len(VALUES) ** -0.5, draws)
    pointwise = normal_log_likelihood(rng.choice(means, draws) if repeats else means) - 900
    elpd, k, p_loo = array_stats.loo(pointwise[:, None, :])
    np.testing.assert_allclose(loo(pointwise), [elpd, p_loo, k], atol=1e-8)


def test_weighted_draws_are_smoothed_as_arviz_would_and_give_the_exact_score():
    rng, cells = np.random.default_rng(1), len(VALUES)
    means = rng.normal(1.5, 1.0, 20_001)
    log_weights = stats.norm.logpdf(means, VALUES.mean(), cells**-0.5) - stats.norm.logpdf(means, 1.5, 1.0)
    pointwise = normal_log_likelihood(means)
    found = loo(np.c_[pointwise, np.full(cells, -np.inf)], np.append(np.exp(log_weights), 0))

    smoothed, k = array_stats.psislw(pointwise - log_weights)
    np.testing.assert_allclose(found.elpd, logsumexp(smoothed + pointwise, axis=1), atol=1e-8)
    np.testing.assert_allclose(found.pareto_k, k, atol=1e-6)
    density = logsumexp(pointwise + log_weights, axis=1) - logsumexp(log_weights)
    np.testing.assert_allclose(found.elpd + found.p_loo, density)
    exact = stats.norm.logpdf(VALUES, (VALUES.sum() - VALUES) / (cells - 1), (cells / (cells - 1)) ** 0.5)
    np.testing.assert_allclose(found.elpd, exact, atol=0.08)


def test_a_cell_that_no_draw_moves_has_its_own_likelihood():
    found = loo(np.full((1, 200), -2.5, np.float32))
    np.testing.assert_allclose(found, [[-2.5], [0], [np.nan]], atol=1e-6)


def test_a_ratio_too_wild_for_doubles_is_flagged():
    found = loo(-np.exp(np.random.default_rng(0).normal(0, 4, (1, 1000))))
    assert found.pareto_k[0] > 1 > good_k(1000)
    assert np.isfinite(found.elpd[0])
