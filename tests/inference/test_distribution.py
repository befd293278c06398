import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions.distribution import support_point
from pymc.logprob.utils import ParameterValueError
from scipy.special import logsumexp
from scipy.stats import chisquare

from burstfit import Telegraph
from tests.oracles import exact_log_pmf, simulated_cells

IN_PYTHON = "FAST_COMPILE"
exact = np.vectorize(exact_log_pmf)


@pytest.mark.filterwarnings("ignore:Skipping Check")
@pytest.mark.parametrize("mode", [IN_PYTHON, "JAX"])
def test_rates_broadcast_against_the_counts_and_have_gradients(mode):
    counts, ksyn = np.array([[0, 7], [150, 2], [3, 3]]), np.array([[40.0], [300], [5]])
    kon, koff = pt.dvector(shape=(2,)), pt.dscalar()
    logp = pm.logp(Telegraph.dist(kon, koff, ksyn), counts)
    function = pytensor.function([kon, koff], [logp, *pt.grad(logp.sum(), [kon, koff])], mode=mode)
    at, step = np.array([0.5, 2]), 1e-6
    found, by_kon, by_koff = function(at, 0.7)
    np.testing.assert_allclose(found, exact(counts, at, 0.7, ksyn), rtol=0, atol=1e-9)
    change = exact(counts, at + step, 0.7, ksyn) - exact(counts, at - step, 0.7, ksyn)
    np.testing.assert_allclose(by_kon, change.sum(axis=0) / (2 * step), rtol=1e-6)
    change = exact(counts, at, 0.7 + step, ksyn) - exact(counts, at, 0.7 - step, ksyn)
    np.testing.assert_allclose(by_koff, change.sum() / (2 * step), rtol=1e-6)


def test_whole_rates_negative_counts_and_bad_rates():
    found = pm.logp(Telegraph.dist(2, 1, 100), [5, -1]).eval(mode=IN_PYTHON)
    np.testing.assert_allclose(found, [exact_log_pmf(5, 2, 1, 100), -np.inf], rtol=1e-12)
    with np.errstate(invalid="ignore"), pytest.raises(ParameterValueError, match="koff > 0"):
        pm.logp(Telegraph.dist(2, -1, 100), 5).eval(mode=IN_PYTHON)


def test_jax_refuses_counts_whose_size_it_cannot_know():
    counts = pt.lvector(shape=(2,))
    with pytest.raises(NotImplementedError, match="must be constants"):
        pm.logp(Telegraph.dist(2, 1, 100), counts).eval({counts: [1, 2]}, mode="JAX")


def test_draws_are_independent_and_follow_the_distribution():
    draws = pm.draw(Telegraph.dist(0.5, 2, [20, 20], shape=(20_000, 2)), random_seed=0, mode=IN_PYTHON)
    shares = np.exp(exact(np.arange(15), 0.5, 2, 20))
    assert chisquare(np.bincount(np.minimum(draws.ravel(), 15)), np.append(shares, 1 - shares.sum()) * 40_000)[1] > 1e-3
    assert abs(np.corrcoef(draws.T)[0, 1]) < 4 / 20_000**0.5


def test_the_support_point_is_the_mean():
    point = support_point(Telegraph.dist([1, 3], 1, 20, size=(2, 2))).eval(mode=IN_PYTHON)
    np.testing.assert_array_equal(point, [[10, 15], [10, 15]])


def test_a_users_model_samples_and_predicts():
    counts, values = simulated_cells(0, 100, 1, 2, 20).counts, np.linspace(12, 32, 81)
    with pm.Model():
        Telegraph("counts", 1, 2, pm.Uniform("ksyn", 12, 32), observed=counts)
        trace = pm.sample(1000, tune=200, chains=1, random_seed=0, progressbar=False, compute_convergence_checks=False)
        quick = {"random_seed": 0, "compile_kwargs": {"mode": IN_PYTHON}}
        before = pm.sample_prior_predictive(500, **quick).prior_predictive["counts"]
        after = pm.sample_posterior_predictive(trace, progressbar=False, **quick).posterior_predictive["counts"]
    distinct, repeats = np.unique(counts, return_counts=True)
    log_likelihood = exact(distinct, 1, 2, values[:, None]) @ repeats
    weights = np.exp(log_likelihood - log_likelihood.max())
    mean, sd = np.average(values, weights=weights), np.cov(values, aweights=weights, ddof=0) ** 0.5
    assert float(trace.posterior["ksyn"].mean()) == pytest.approx(mean, abs=4 * sd / 200**0.5)
    assert float(before.mean()) == pytest.approx(22 / 3, abs=0.4)
    assert float(after.mean()) == pytest.approx(mean / 3, abs=0.2)


@pytest.fixture
def no_c_compiler():
    """PyTensor would compile each operation on constants, to run it once."""
    with pytensor.config.change_flags(cxx=""):
        yield


def test_both_tails_are_sums_of_the_exact_probabilities(no_c_compiler):
    log_pmf = exact(np.arange(120), 0.5, 2, 12)
    values = np.array([-1, 0, 2, 20, 35, 60])
    included = np.arange(120) <= values[:, None]
    below, above = (logsumexp(np.where(side, log_pmf, -np.inf), axis=1) for side in (included, ~included))
    count = Telegraph.dist(0.5, 2, np.full((2, len(values)), 12))
    np.testing.assert_allclose(pm.logcdf(count, values).eval(mode=IN_PYTHON), [below, below], atol=1e-12)
    np.testing.assert_allclose(pm.logccdf(count, values).eval(mode=IN_PYTHON), [above, above], atol=1e-6)


@pytest.mark.parametrize("kind", [pm.Censored, pm.Truncated])
def test_censored_and_truncated_counts_have_probabilities_and_gradients(kind, no_c_compiler):
    def expected(ksyn):
        log_pmf = exact(np.arange(80), 0.5, 2, ksyn)
        if kind is pm.Truncated:
            return log_pmf[[1, 4, 9]] - [logsumexp(log_pmf[1:end]) for end in (10, None, 10)]
        return np.array([logsumexp(log_pmf[:2]), log_pmf[4], logsumexp(log_pmf[9:])])

    ksyn = pt.dscalar()
    logp = pm.logp(
        kind.dist(Telegraph.dist(0.5, 2, ksyn), lower=1, upper=np.array([9, np.inf, 9])), np.array([1, 4, 9])
    )
    found, slope = pytensor.function([ksyn], [logp, pt.grad(logp.sum(), ksyn)], mode=IN_PYTHON)(12)
    np.testing.assert_allclose(found, expected(12), atol=1e-9)
    assert slope == pytest.approx((expected(12.0001) - expected(11.9999)).sum() / 0.0002, rel=1e-5)


@pytest.mark.parametrize("function", [pm.logp, pm.logcdf])
@pytest.mark.parametrize("ksyn", [12, np.zeros(0)], ids=["shared rates", "own rates"])
def test_an_empty_array_of_counts(function, ksyn, no_c_compiler):
    assert function(Telegraph.dist(0.5, 2, ksyn), np.zeros(0, int)).eval(mode=IN_PYTHON).shape == (0,)
