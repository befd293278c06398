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


def test_it_gives_the_exact_score_of_a_normal_mean():
    cells = len(VALUES)
    pointwise = normal_log_likelihood(np.random.default_rng(1).normal(VALUES.mean(), cells**-0.5, 20_001))
    found = loo(pointwise)
    np.testing.assert_allclose(found.elpd + found.p_loo, logsumexp(pointwise, axis=1) - np.log(20_001))
    exact = stats.norm.logpdf(VALUES, (VALUES.sum() - VALUES) / (cells - 1), (cells / (cells - 1)) ** 0.5)
    is_trusted = found.pareto_k < good_k(20_001)
    assert is_trusted.tolist() == [True] * 7 + [False]
    np.testing.assert_allclose(found.elpd[is_trusted], exact[is_trusted], atol=0.08)


def test_a_cell_that_no_draw_moves_has_its_own_likelihood():
    found = loo(np.full((1, 200), -2.5, np.float32))
    np.testing.assert_allclose(found, [[-2.5], [0], [np.nan]], atol=1e-6)


def test_a_ratio_too_wild_for_doubles_is_flagged():
    found = loo(-np.exp(np.random.default_rng(0).normal(0, 4, (1, 1000))))
    assert found.pareto_k[0] > 1 > good_k(1000)
    assert np.isfinite(found.elpd[0])
