import numpy as np
import pytest
from scipy import special, stats

from burstfit.data.cells import Cells
from burstfit.inference import importance, proposal
from burstfit.inference.pareto import pareto_k
from burstfit.inference.weights import quantiles, resampled, systematic
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from tests.oracles import disagreement, simulated_cells

LEVELS = np.array([0.5, 0.055, 0.945])
TELEGRAPH = make_model("telegraph")


def sample(cells, draws=1000, seed=0, model=TELEGRAPH):
    return importance.sample(Likelihood(model, cells), draws, np.random.default_rng(seed))


def estimates(posterior):
    return np.exp(quantiles(np.ascontiguousarray(posterior.x), posterior.weights, LEVELS))


def on_a_grid(cells, log_means):
    """The posterior by quadrature over (log mean, log kon, log koff), where no mode can hide."""
    axes = log_means, np.linspace(-9, 8, 69), np.linspace(-8, 11, 77)
    log_mean, log_kon, log_koff = (axis.ravel() for axis in np.meshgrid(*axes))
    x = np.array([log_kon, log_mean + np.logaddexp(log_kon, log_koff) - log_kon - log_koff, log_koff])
    log_mass = TELEGRAPH.prior.log_density(x) + Likelihood(TELEGRAPH, cells).log_likelihood(x)
    log_evidence = special.logsumexp(log_mass) + np.log([axis[1] - axis[0] for axis in axes]).sum()
    return log_evidence, x @ special.softmax(log_mass)


@pytest.mark.parametrize(
    ("counts", "log_means"),
    [
        ([1] + [0] * 599, np.linspace(-11, 0, 45)),
        ([1] * 40 + [2] * 4 + [0] * 150, np.linspace(-2.3, -0.5, 30)),
        ([0, 0, 0, 3, 1, 0, 12, 0, 7, 0], np.linspace(-2, 5, 36)),
        (np.random.default_rng(0).poisson(5, 100), np.linspace(1.3, 2, 25)),
    ],
)
def test_matches_quadrature(counts, log_means):
    cells = Cells(counts=np.array(counts), sizes=np.ones(len(counts)))
    log_evidence, means = on_a_grid(cells, log_means)
    for seed in range(8):
        posterior = sample(cells, 2000, seed)
        assert posterior.log_evidence == pytest.approx(log_evidence, abs=0.04)
        np.testing.assert_allclose(posterior.x @ posterior.weights, means, atol=0.15)


def with_first(counts, value):
    return np.append(value, counts[1:])


HARD = {
    "near Poisson": (200, lambda rng, sizes: rng.poisson(40 * sizes)),
    "nearly silent": (600, lambda rng, sizes: with_first(np.zeros(len(sizes), int), 1)),
    "bimodal": (300, lambda rng, sizes: rng.poisson(rng.choice([3, 80], len(sizes)) * sizes)),
    "all or none": (300, lambda rng, sizes: rng.poisson(rng.choice([0, 20], len(sizes)) * sizes)),
    "a handful": (3, lambda rng, sizes: rng.poisson(9 * sizes)),
    "an outlier": (200, lambda rng, sizes: with_first(rng.poisson(2 * sizes), 1000)),
    "thousands": (30, lambda rng, sizes: rng.poisson(4000 * sizes * rng.beta(2, 5, len(sizes)))),
    "constant": (100, lambda rng, sizes: np.full(len(sizes), 7)),
    "many cells": (20_000, lambda rng, sizes: rng.poisson(20 * sizes * rng.beta(1, 4, len(sizes)))),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_genes_agree_with_a_longer_run(name):
    rng, (number, make) = np.random.default_rng(1), HARD[name]
    sizes = rng.lognormal(0, 0.3, number)
    cells = Cells(counts=make(rng, sizes), sizes=sizes)
    short, long = sample(cells, 2000), sample(cells, 10_000, seed=1)
    assert short.converged and short.diagnostics["ess"] >= 2000 and short.diagnostics["pareto_k"] < 0.7
    assert (disagreement(estimates(short), estimates(long)) < [[0.1] * 3, [0.1] * 3, [0.1, 0.25, 0.25]]).all()
    assert short.log_evidence == pytest.approx(long.log_evidence, abs=0.1)


def test_the_error_of_the_evidence_matches_its_spread():
    cells = simulated_cells(2, 160, 1.2, 1.9, 18, size_sd=0.4)
    runs = [sample(cells, seed=seed) for seed in range(60)]
    ratio = np.std([run.log_evidence for run in runs]) / np.mean([run.log_evidence_se for run in runs])
    assert 0.6 < ratio < 1.6


def test_intervals_are_calibrated():
    genes, rng = 400, np.random.default_rng(3)
    ranks = []
    for truth in TELEGRAPH.prior.sample(genes, rng).T:
        kon, size, koff = np.exp(truth)
        posterior = sample(simulated_cells(rng, 30, kon, koff, size * koff, size_sd=0.4), 200, rng)
        ranks.append((posterior.x < truth[:, None]) @ posterior.weights)
    for rank in np.transpose(ranks):
        assert np.mean(abs(rank - 0.5) < 0.445) == pytest.approx(0.89, abs=3.5 * np.sqrt(0.89 * 0.11 / genes))
        assert stats.kstest(rank, "uniform").pvalue > 0.001


@pytest.mark.parametrize("total", [lambda x: np.sin(1e6 * x[0]) * 1e4, lambda x: np.full(x.shape[1], np.nan)])
def test_a_hopeless_target_is_unconverged(total):
    likelihood = Likelihood(TELEGRAPH, simulated_cells(4, 20, 1, 1, 5))
    likelihood.log_likelihood = total
    assert not importance.sample(likelihood, 1000, np.random.default_rng(0)).converged


@pytest.mark.parametrize("dimensions", [1, 2, 3, 5])
def test_proposals_are_drawn_from_their_density(dimensions):
    rng = np.random.default_rng(5)
    scales = stats.wishart(dimensions + 3, np.eye(dimensions) / 4).rvs(2, rng).reshape(2, dimensions, dimensions)
    centres = rng.normal(size=(2, dimensions))
    mixture = proposal.equal_mixture(centres, scales)
    z = proposal.draw(mixture, 400, rng)
    parts = [stats.multivariate_t(*pair, df=6 + dimensions % 2) for pair in zip(centres, scales, strict=True)]
    np.testing.assert_allclose(proposal.density(mixture, z), sum(part.pdf(z.T) for part in parts) / 2)
    ratios = stats.multivariate_normal(centres[1], scales[1]).pdf(z.T) / proposal.density(mixture, z)
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / np.sqrt(len(ratios)))


def test_weighted_quantiles_and_resampling():
    rng = np.random.default_rng(6)
    values, weights = rng.standard_cauchy((3, 1001)), rng.dirichlet(np.full(1001, 0.3))
    values[2] = np.round(values[2])
    expected = [np.quantile(row, LEVELS, weights=weights, method="inverted_cdf") for row in values]
    np.testing.assert_array_equal(quantiles(values, weights, LEVELS), expected)
    assert np.abs(np.bincount(systematic(weights, 5000, 0.3), minlength=1001) - 5000 * weights).max() < 1


@pytest.mark.parametrize("shape", [-0.3, 0.3, 0.9])
def test_pareto_k_matches_arviz(shape):
    from arviz_stats.base import array_stats

    weights = stats.genpareto(shape).rvs(4000, np.random.default_rng(7))
    assert pareto_k(weights) == pytest.approx(array_stats.psislw(-np.log(weights))[1], abs=0.01)


def test_resampled_draws_come_in_random_order():
    rng, weights = np.random.default_rng(8), np.array([0.5, 0.0, 0.3, 0.2])
    orders = np.array([resampled(np.arange(4.0)[None], weights, rng.random(10))[0] for _ in range(2000)], int)
    for place in (0, 9):
        np.testing.assert_allclose(np.bincount(orders[:, place]) / 2000, weights, atol=0.04)


def test_even_normals_are_standard_normal():
    assert stats.kstest(proposal.even_normals(1000, 0.3), "norm").statistic < 0.005
