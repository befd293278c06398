import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import burstfit
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.inference import sample_posterior
from burstfit.kinetics.grid import table_grid
from burstfit.likelihood.gene import Likelihood
from burstfit.models import MODELS, make_model, model_from
from burstfit.models.modes import find_modes

CHOICES = [(name, False) for name in MODELS] + [("nb", True), ("nb-mixture", True)]


def scipy_log_pmf(x, counts, sizes, copies=1):
    """(cells, draws)."""
    shapes, bursts = np.exp(x[[0, 2], None]), np.exp(x[[1, 3], None])
    each = stats.nbinom.logpmf(counts[:, None], copies * shapes, 1 / (1 + bursts * sizes[:, None]))
    return logsumexp(each, axis=0, b=expit([x[4], -x[4]])[:, None])


@pytest.mark.parametrize("copies", [1, 2])
def test_the_pmf_is_scipys_even_far_in_the_tails(copies):
    model, sizes = make_model("nb-mixture", copies=copies), np.array([0.5, 2.0])
    x = model.prior.sample(37, np.random.default_rng(0))
    expected = scipy_log_pmf(x, np.tile(np.arange(3001), 2), np.repeat(sizes, 3001), copies)
    assert expected.min() < -2000
    np.testing.assert_allclose(model.log_pmf(x, table_grid(3000, sizes)), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name, flat", [("nb", True), ("nb-mixture", False), ("nb-mixture", True)])
def test_the_prior_integrates_to_one_in_z_and_is_what_it_samples(name, flat):
    model, rng = make_model(name, flat_prior=flat), np.random.default_rng(0)
    no_data = Likelihood(model, Cells(counts=np.arange(5), sizes=np.ones(5)))
    no_data.log_likelihood = lambda x: np.zeros(x.shape[1])
    prior = sample_posterior("importance", no_data, 20_000, rng)
    x, weights, error = prior.x, prior.weights, prior.log_evidence_se
    assert abs(prior.log_evidence) < 4 * error + 0.002 < 0.05
    medians = np.median(model.prior.sample(100_000, rng), axis=1, keepdims=True)
    np.testing.assert_allclose((x < medians) @ weights, 0.5, atol=4 * 0.5 / 20_000**0.5)


def test_the_flat_prior_is_uniform_in_r_and_p_and_ends_at_r_max():
    prior = make_model("nb", flat_prior=True, r_max=5).prior
    r, size = np.exp(prior.sample(5000, np.random.default_rng(0)))
    assert min(stats.kstest(values, "uniform").pvalue for values in (r / 5, 1 / (1 + size))) > 0.001
    np.testing.assert_allclose(np.exp(prior.log_density(np.log([[4.9, 5.1], [1, 1]]))), [4.9 / 5 / 4, 0])


@pytest.mark.parametrize("sampler", ["importance", "tempering"])
@pytest.mark.parametrize("flat", [False, True])
def test_the_evidence_is_the_mean_likelihood_under_the_unordered_prior(sampler, flat):
    rng, draws = np.random.default_rng(1), 100_000
    cells = Cells(counts=np.array([0, 0, 1, 0, 9, 14, 2, 11]), sizes=np.array([0.5, 1, 1, 0.7, 1.2, 1.5, 1, 1.1]))
    if flat:
        shapes, bursts = rng.uniform(0, 20, (2, draws)), 1 / rng.random((2, draws)) - 1
    else:
        shapes, bursts = rng.lognormal(0, 1.5, (2, draws)), rng.lognormal(np.log(4), 1.5, (2, draws))
    x = np.vstack([np.log([shapes[0], bursts[0], shapes[1], bursts[1]]), rng.logistic(size=draws)])
    likelihoods = np.exp(scipy_log_pmf(x, cells.counts, cells.sizes).sum(axis=0))
    posterior = sample_posterior(sampler, Likelihood(make_model("nb-mixture", flat_prior=flat), cells), 500, rng)
    error = np.hypot(likelihoods.std() / likelihoods.mean() / draws**0.5, posterior.log_evidence_se)
    assert posterior.converged
    assert abs(posterior.log_evidence - np.log(likelihoods.mean())) < 4 * error < 0.3
    assert (posterior.x[0] + posterior.x[1] <= posterior.x[2] + posterior.x[3]).all()


@pytest.mark.parametrize("sampler", ["importance", "tempering"])
def test_a_posterior_pressed_against_r_max_has_the_evidence_of_a_grid(sampler):
    rng = np.random.default_rng(2)
    counts = rng.poisson(30, 200)
    r, p = np.linspace(1.5, 2, 251)[:-1, None] + 0.001, np.linspace(0.03, 0.1, 281)
    values, repeats = np.unique(counts, return_counts=True)
    on_grid = stats.nbinom.logpmf(values, r[..., None], p[:, None]) @ repeats
    likelihood = Likelihood(make_model("nb", flat_prior=True, r_max=2), Cells(counts=counts, sizes=np.ones(200)))
    posterior = sample_posterior(sampler, likelihood, 500, rng)
    assert posterior.converged
    assert posterior.x[0].max() <= np.log(2)
    expected = logsumexp(on_grid) + np.log(0.002 / 2 * 0.00025)
    assert posterior.log_evidence == pytest.approx(expected, abs=4 * posterior.log_evidence_se + 0.01)


@pytest.mark.parametrize("name, flat", CHOICES)
def test_a_model_and_its_draws_come_back_from_what_is_saved(name, flat):
    model = make_model(name, copies=2, flat_prior=flat, r_max=7 if flat else None)
    x = model.prior.sample(50, np.random.default_rng(0))
    again = model_from(model.describe())
    assert again.describe() == model.describe()
    np.testing.assert_allclose(again.prior.log_density(x), model.prior.log_density(x))
    saved = dict(zip(model.estimate_names, np.exp(model.log_estimates(x)).astype(np.float32), strict=True))
    np.testing.assert_allclose(again.x_from(saved), x, atol=1e-4)


@pytest.mark.parametrize(
    "choices, message",
    [
        ({"name": "telegraph", "flat_prior": True}, "choose from nb, nb-mixture"),
        ({"name": "nb", "r_max": 5}, "Add flat_prior=True"),
        ({"name": "nb", "flat_prior": True, "priors": {"burst_size": (1, 1)}}, "keep one"),
        ({"name": "nb-mixture", "priors": {"koff": (1, 1)}}, "choose from burst_frequency, burst_size"),
    ],
)
def test_a_prior_that_the_model_cannot_take_is_refused(choices, message):
    with pytest.raises(UsageError, match=message):
        make_model(**choices)


def test_the_flat_priors_bound_must_be_a_number():
    with pytest.raises(UsageError, match="`r_max` is nan"):
        burstfit.fit("counts.csv", model="nb", flat_prior=True, r_max=float("nan"))


def test_modes_are_found_once_each_with_their_covariances():
    parts = [stats.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]]), stats.multivariate_normal([6, -4], 0.1)]
    parts.append(stats.multivariate_normal([-9, 9], 0.1))

    def log_density(z):
        return logsumexp([part.logpdf(z.T) for part in parts], axis=0, b=[[0.3], [0.7], [1e-9]])

    centres, covariances = find_modes(log_density, np.array([[1.0, 2], [-2, -1], [5, -5], [7, -3], [-8, 8]]))
    np.testing.assert_allclose(centres, [[6, -4], [0, 0]], atol=0.02)
    np.testing.assert_allclose(covariances, [parts[1].cov, parts[0].cov], atol=1e-3)
