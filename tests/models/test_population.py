import numpy as np
import pytest
from scipy import stats

from burstfit.data.cells import Cells, Measurement
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.gene_set import GeneSet
from burstfit.models import make_model
from burstfit.models.population import Population, log_density
from burstfit.simd.lanes import WIDTH
from tests.oracles import apportioned


@pytest.mark.parametrize("name", ["telegraph", "nb"])
def test_genes_are_normal_about_means_that_follow_their_features(name):
    rng = np.random.default_rng(0)
    population = Population(make_model(name), rng.normal(size=(2, WIDTH)))
    (theta,), x = population.draw_prior(1, rng), rng.normal(size=(population.rates, 1, WIDTH))
    means = theta[:2, None] + theta[-4:].reshape(2, 2) @ population.features
    covariance = np.outer(theta[2:4], theta[2:4]) * np.where(np.eye(2), 1, np.tanh(theta[4]))
    expected = stats.multivariate_normal(cov=covariance).logpdf((x[:2, 0] - means).T)
    if name == "telegraph":
        expected += stats.norm(*theta[5:7]).logpdf(x[2, 0])
    np.testing.assert_allclose(log_density(theta[None], population.features, x)[0], expected)


def test_the_hyperprior_is_the_stated_one():
    population = Population(make_model("telegraph"), np.zeros((1, 3)))
    theta = population.draw_prior(20, np.random.default_rng(0))
    rho = np.tanh(theta[:, 4])
    expected = stats.norm([0, np.log(4), np.log(10), 0, 0], [1, 1, 1.5, 1, 1]).logpdf(theta[:, [0, 1, 5, 7, 8]]).sum(1)
    expected += stats.halfnorm.logpdf(theta[:, [2, 3, 6]]).sum(1) + stats.beta(2, 2, -1, 2).logpdf(rho)
    value, gradient = population.log_prior(theta)
    assert np.ptp(value - expected - np.log(1 - rho**2)) < 1e-10
    differences = [population.log_prior(theta + step)[0] - value for step in 1e-7 * np.eye(9)]
    np.testing.assert_allclose(gradient, np.transpose(differences) / 1e-7, atol=1e-5)


@pytest.mark.parametrize(("name", "copies"), [("telegraph", 1), ("telegraph", 2), ("nb", 2)])
def test_a_gene_set_gives_each_gene_its_own_likelihood(name, copies):
    rng, model = np.random.default_rng(0), make_model(name, None, copies)
    measurements = [Measurement(), Measurement(outlier_share=0.02), Measurement(0.8), apportioned(0.02)]
    likelihoods = []
    for mean, cells in [(0, 3), (40, 30), (3, 70)]:
        counts, sizes = rng.poisson(mean, cells), rng.lognormal(0, 0.3, cells)
        counts[0] *= 5
        likelihoods += [Likelihood(model, Cells(counts=counts, sizes=sizes, measurement=own)) for own in measurements]
    for place, likelihood in enumerate(likelihoods):
        likelihood.resolution = place % 3
    x = rng.normal(1, 1, (len(model.parameters), WIDTH, len(likelihoods) + 1))
    expected = [likelihood.log_likelihood(x[:, :, gene]) for gene, likelihood in enumerate(likelihoods)]
    np.testing.assert_array_equal(GeneSet(likelihoods).log_likelihoods(x).T, [*expected, np.zeros(WIDTH)])
