import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from burstfit.inference.diagnostics.convergence import ess, r_hat


def autoregressive(shape, memory, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape))


@pytest.mark.parametrize("shape", [(20, 4, 500), (2, 3, 2, 101), (50, 16, 9), (50, 2, 4), (4, 60)])
@pytest.mark.parametrize("memory", [-0.6, 0.0, 0.7, 0.995])
@pytest.mark.parametrize("digits", [0, 12])
def test_they_are_arvizs_numbers(shape, memory, digits):
    chains = (3 * autoregressive(shape, memory)).round(digits)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(r_hat(chains), array_stats.rhat(chains), rtol=1e-9)
    np.testing.assert_allclose(ess(chains), array_stats.ess(chains), rtol=1e-9)


def test_chains_that_differ_only_in_spread_are_caught():
    chains = autoregressive((4, 1000), 0.0)
    assert r_hat(chains) < 1.01 < 1.1 < r_hat(chains * [[1], [1], [1], [4]])


def test_a_constant_and_a_nan_raise_nothing():
    chains = np.stack([np.ones((4, 20)), autoregressive((4, 20), 0.0)])
    chains[1, 2, 3] = np.nan
    assert np.isnan(r_hat(chains)).all()
    np.testing.assert_array_equal(ess(chains), [80, np.nan])
