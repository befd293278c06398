import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from benchmarks.hier_truth import TYPICAL, draw_counts, draw_genes
from burstfit.data.cells import Cells
from burstfit.inference import importance
from burstfit.inference.diagnostics.convergence import plain_ess
from burstfit.inference.hierarchy import CHAINS, PooledGenes, gibbs, needed_length_ratio, sweeps
from burstfit.inference.hierarchy.centred import CentredMove, Statistics
from burstfit.inference.hierarchy.coordinates import MeanAndFrequency, MeanAndSize
from burstfit.inference.hierarchy.ensemble import Ensemble
from burstfit.inference.hierarchy.noncentred import to_noncentred, to_rates
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.gene_set import GeneSet, distinct
from burstfit.models import make_model
from burstfit.models.population import Population, log_density


def pool(name, genes, features=0, freak_share=0.0, has_silent=False):
    rng, model = np.random.default_rng(0), make_model(name)
    alone = [importance.sample(Likelihood(model, cells), 1000 if freak_share else 200, rng) for cells in genes]
    starts = np.stack([posterior.resample(48, rng) for posterior in alone], axis=2)
    population = Population(model, rng.normal(size=(features, len(genes))), freak_share, has_silent)
    log_evidence = np.array([posterior.log_evidence for posterior in alone])
    all_zero = np.array([not cells.counts.any() for cells in genes])
    return PooledGenes(population, genes.__getitem__, starts, np.zeros(len(genes), int), log_evidence, all_zero)


def simulated_genes(genes, cells):
    rng = np.random.default_rng(1)
    table = draw_counts(rng, draw_genes(rng, TYPICAL, genes), cells)
    return [
        Cells(counts=rows["count"].to_numpy(), sizes=rows["size_factor"].to_numpy())
        for _, rows in table.groupby("gene")
    ]


def sample(pooled, draws=100, threads=1, earlier=None, keep=None):
    return gibbs.sample(pooled, draws, 1, threads, earlier, keep or [].append)


def keep_ensembles(monkeypatch):
    """As with many genes whose counts pin the population down."""
    monkeypatch.setattr(sweeps, "FEW_GENES", 0)
    monkeypatch.setattr(sweeps, "_RARE_INTERWEAVING_PERIODS", {"telegraph": 3, "nb": 3})
    monkeypatch.setattr(sweeps, "largest_ratio", lambda scale, other: 1.0)


def follow_the_ridge(monkeypatch):
    """As with many `nb` genes."""
    monkeypatch.setattr(sweeps, "FEW_GENES", 0)


def assert_same_distribution(chains, draws, weights):
    """Chains (parameters, chains, draws) have the quantiles of weighted draws (draws, parameters)."""
    for own, values in zip(chains, draws.T, strict=True):
        for level in (0.1, 0.5, 0.9):
            below = 1.0 * (own < np.quantile(values, level, weights=weights, method="inverted_cdf"))
            error = np.sqrt(level * (1 - level) * (1 / plain_ess(below) + weights @ weights / weights.sum() ** 2))
            assert abs(below.mean() - level) < 4 * error


@pytest.mark.parametrize("name", ["telegraph", "nb"])
def test_the_noncentred_map_is_a_bijection_with_the_jacobian_that_it_states(name):
    sweeper = sweeps.Sweeper(pool(name, simulated_genes(16, 60), features=1), 1, map)
    sweeper.start()
    (block,), rng = sweeper.blocks, np.random.default_rng(2)
    thetas = sweeper.population.draw_prior(30, rng)
    u = rng.normal(size=(sweeper.population.rates, 30, 16))
    u[2:] *= 8  # into the tails beyond the nodes
    x, density = to_rates(block.surrogate, thetas, block.features, u)
    back, same_density = to_noncentred(block.surrogate, thetas, block.features, x)
    np.testing.assert_allclose(back, u, atol=1e-5)
    np.testing.assert_allclose(same_density, density, atol=1e-5, rtol=1e-7)

    steps = 1e-5 * np.eye(len(u))[:, :, None, None]
    moved = [
        [to_rates(block.surrogate, thetas, block.features, u + sign * step)[0] for sign in (1, -1)] for step in steps
    ]
    jacobian = np.transpose([(up - down) / 2e-5 for up, down in moved], (2, 3, 0, 1))
    log_jacobian = density - log_density(thetas, block.features, x)
    np.testing.assert_allclose(log_jacobian, np.linalg.slogdet(jacobian)[1], atol=1e-3)


@pytest.mark.parametrize("coordinates", [MeanAndSize(), MeanAndFrequency()])
def test_the_spread_of_the_mean_is_a_change_of_coordinates_that_keeps_volume(coordinates):
    theta = Population(make_model("nb"), np.zeros((1, 3))).draw_prior(20, np.random.default_rng(0))
    position = coordinates.position(theta)
    sd_kon, sd_size, rho = theta[:, 2], theta[:, 3], np.tanh(theta[:, 4])
    np.testing.assert_allclose(position[:, 2] ** 2, sd_kon**2 + 2 * rho * sd_kon * sd_size + sd_size**2)
    np.testing.assert_allclose(coordinates.theta(position), theta)
    slopes = [coordinates.theta(position + step) - coordinates.theta(position - step) for step in 1e-6 * np.eye(7)]
    np.testing.assert_allclose(coordinates.jacobian(position), np.transpose(slopes, (1, 2, 0)) / 2e-6, atol=1e-4)
    np.testing.assert_allclose(abs(np.linalg.det(coordinates.jacobian(position))), 1)


def test_the_noncentred_move_states_the_gradient_of_its_log_density():
    genes = [*simulated_genes(6, 30), *[Cells(counts=np.zeros(2, int), sizes=np.ones(2))] * 2]
    sweeper = sweeps.Sweeper(pool("nb", genes, features=2, freak_share=0.2, has_silent=True), 1, map)
    sweeper.start()
    (block,), theta = sweeper.blocks, sweeper.theta
    gradient = block.update_genes(theta).scores.sum(axis=2)
    for step, expected in zip(1e-5 * np.eye(theta.shape[1]), gradient.T, strict=True):
        slope = (block.try_population(theta + step).value - block.try_population(theta - step).value) / 2e-5
        np.testing.assert_allclose(slope, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["telegraph", "nb"])
def test_only_genes_with_no_molecule_in_the_same_cells_share_a_likelihood(name):
    zeros = [Cells(counts=np.zeros(cells, int), sizes=np.ones(cells)) for cells in (30, 20, 30)]
    genes = [zeros[0], *simulated_genes(2, 30), *zeros[1:]]
    pooled = pool(name, genes)
    likelihoods = pooled.likelihoods(slice(0, 5), pooled.resolutions)
    assert [positions.tolist() for _, positions in distinct(likelihoods)] == [[0, 4], [1], [2], [3]]
    gene_set = GeneSet(likelihoods)
    del likelihoods  # The set must not depend on them for its arrays.
    x = np.random.default_rng(0).normal(size=(pooled.population.rates, 32, 5))
    expected = [pooled.likelihood(cells, 0).log_likelihood(x[:, :, gene]) for gene, cells in enumerate(genes)]
    np.testing.assert_allclose(gene_set.log_likelihoods(x), np.transpose(expected), rtol=1e-9)


def test_the_centred_update_draws_from_the_posterior_given_the_rates():
    rng = np.random.default_rng(0)
    population = Population(make_model("telegraph"), np.array([[-1.0, 0.2, 0.3, 0.5]]))
    x = np.array([[0.5, -0.7, 1.2, 0.1], [0.2, 1.9, 1.0, 2.4], [1.0, 3.5, 2.0, 2.2]])
    statistics = Statistics.of(np.tile(x[:, None], (1, 200, 1)), population.features, np.zeros((200, 4), np.int8))
    centred, thetas = CentredMove(population), [population.draw_prior(200, rng)]
    for _ in range(100):
        thetas.append(centred.update(thetas[-1], statistics, rng))

    prior = population.draw_prior(200_000, rng)
    wide = log_density(prior, np.tile(population.features, 4), np.tile(x[:, None], (1, len(prior), 4)))
    log_weights = wide[:, :4].sum(axis=1)
    assert_same_distribution(np.transpose(thetas[30:]), prior, np.exp(log_weights - log_weights.max()))


@pytest.mark.parametrize("name", ["telegraph", "nb"])
def test_ensembles_draw_each_gene_from_its_posterior_in_a_population_other_than_the_reference(name):
    genes = [
        Cells(counts=np.array(counts), sizes=np.ones(6)) for counts in ([0] * 6, [0, 3, 1, 0, 7, 2], [4, 2, 9, 3, 1, 5])
    ]
    sweeper = sweeps.Sweeper(pool(name, genes), 1, map)
    rates, dimension = sweeper.population.rates, sweeper.population.dimension
    sweeper.start()
    sweeper.fit_surrogates(np.array([[-0.2, 0.8, 1.3, 1.0, -0.2, 1.5, 2.6][:dimension]]))
    (block,), theta = sweeper.blocks, np.tile([-0.5, 0.5, 1.4, 0.9, 0.0, 1.0, 3.0][:dimension], (CHAINS, 1))
    chains = []
    for _ in range(500):
        block.update_genes(theta)
        ensemble = Ensemble(block, sweeper.reference)
        for _ in range(3):
            ensemble.choose_candidates(theta)
            chains.append(sweeper.rates())

    plain = np.random.default_rng(0).normal([-0.5, 0.5, 1.0], [1.4, 0.9, 3.0], (60_000, 3))[:, :rates]
    for cells, own in zip(genes, np.transpose(chains[20:], (3, 1, 2, 0)), strict=True):
        log_weights = Likelihood(sweeper.population.model, cells).log_likelihood(plain.T.copy())
        assert_same_distribution(own, plain, np.exp(log_weights - log_weights.max()))


@pytest.mark.parametrize("name", ["telegraph", "nb"])
def test_every_candidate_gives_the_same_ensemble_again(name):
    sweeper = sweeps.Sweeper(pool(name, simulated_genes(16, 30)), 1, map)
    sweeper.start()
    (block,), theta = sweeper.blocks, sweeper.theta
    first, first_x = Ensemble(block, sweeper.reference), block.x
    first.choose_candidates(theta)
    assert np.mean(abs(block.x - first_x) > 1e-4) > 0.8
    again = Ensemble(block, sweeper.reference)
    np.testing.assert_allclose(again.log_density(theta).value, first.log_density(theta).value, atol=1e-3)


@pytest.mark.parametrize("name", ["telegraph", "nb"])
def test_an_ensemble_states_the_gradient_of_its_log_density(name):
    genes = [*simulated_genes(18, 30), *[Cells(counts=np.zeros(2, int), sizes=np.ones(2))] * 2]
    sweeper = sweeps.Sweeper(pool(name, genes, features=2, freak_share=0.2, has_silent=True), 1, map)
    sweeper.start()
    ensemble, theta = Ensemble(*sweeper.blocks, sweeper.reference), sweeper.theta
    gradient = ensemble.log_density(theta).scores.sum(axis=2)
    for step, expected in zip(1e-5 * np.eye(theta.shape[1]), gradient.T, strict=True):
        slope = (ensemble.log_density(theta + step).value - ensemble.log_density(theta - step).value) / 2e-5
        np.testing.assert_allclose(slope, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("ensembles", [False, True])
def test_counts_without_information_leave_the_prior(monkeypatch, ensembles):
    if ensembles:
        keep_ensembles(monkeypatch)
    pooled = pool("telegraph", [Cells(counts=np.zeros(2, int), sizes=np.full(2, 1e-15))] * 5, features=1)
    prior = pooled.population.draw_prior(100_000, np.random.default_rng(0))
    assert_same_distribution(sample(pooled, 800).theta, prior, np.ones(len(prior)))


def test_the_posterior_is_that_of_plain_draws_from_the_prior_weighed_by_scipy():
    counts = np.array([[0, 0, 0, 0, 0, 0], [0, 3, 1, 0, 7, 2], [4, 2, 9, 3, 1, 5]])
    pooled = pool("nb", [Cells(counts=own, sizes=np.ones(6)) for own in counts])
    rng = np.random.default_rng(0)
    prior = pooled.population.draw_prior(20_000, rng)
    mu_on, mu_size, sd_on, sd_size, rho = *prior.T[:4, :, None], np.tanh(prior[:, 4:])
    log_weights = np.zeros(len(prior))
    for own in counts:
        z = rng.normal(size=(2, len(prior), 10))
        kon, size = np.exp(mu_on + sd_on * z[0]), np.exp(mu_size + sd_size * (rho * z[0] + np.sqrt(1 - rho**2) * z[1]))
        log_weights += logsumexp(stats.nbinom.logpmf(own[:, None, None], kon, 1 / (1 + size)).sum(axis=0), axis=1)
    assert_same_distribution(sample(pooled, 800).theta, prior, np.exp(log_weights - log_weights.max()))


@pytest.mark.parametrize(
    ("name", "moves"), [("nb", None), ("nb", follow_the_ridge), ("telegraph", None), ("telegraph", keep_ensembles)]
)
def test_with_silent_genes_and_freaks_it_is_that_of_weighed_draws_from_the_prior(monkeypatch, name, moves):
    if moves:
        moves(monkeypatch)
    counts = [[0] * 6, [0] * 6, [0, 3, 1, 0, 7, 2], [4, 2, 9, 3, 1, 5], [0, 0, 1, 0, 0, 0]]
    genes = [Cells(counts=np.array(own), sizes=np.ones(6)) for own in counts]
    pooled, rng = pool(name, genes, freak_share=0.3, has_silent=True), np.random.default_rng(0)
    population, model = pooled.population, pooled.population.model
    prior = population.draw_prior(6000, rng)
    rho, silent_share = np.tanh(prior[:, 4:5]), population.silent_shares(prior)
    means, sds = prior[:, [0, 1, 5][: population.rates]].T[..., None], prior[:, population.sd_indices].T[..., None]
    weights, as_members = np.ones(len(prior)), []
    for cells in genes:
        z, likelihood = rng.normal(size=(population.rates, len(prior), 10)), Likelihood(model, cells)
        z[1] = rho * z[0] + np.sqrt(1 - rho**2) * z[1]
        member = np.exp(likelihood.log_likelihood((means + sds * z).reshape(len(z), -1))).reshape(-1, 10).mean(axis=1)
        freak = np.exp(likelihood.log_likelihood(model.prior.sample(20_000, rng))).mean()
        total = (1 - silent_share) * (0.7 * member + 0.3 * freak) + silent_share * (not cells.counts.any())
        weights *= total
        as_members.append((1 - silent_share) * 0.7 * member / total)
    found = sample(pooled, 400)
    assert_same_distribution(found.theta, prior, weights)
    expected = np.average(as_members, axis=1, weights=weights)
    np.testing.assert_allclose(np.isfinite(found.x[:, 0]).mean(axis=(1, 2)), expected, atol=0.04)


@pytest.mark.parametrize(("model", "rates"), [("telegraph", 3), ("nb", 2)])
def test_neither_threads_nor_a_restart_change_the_draws(monkeypatch, model, rates):
    for name, value in {"CHECKPOINT_SECONDS": 0, "FEW_GENES": 0, "MOST_SWEEPS_PER_DRAW": 1, "_CHEAP_SWEEPS": 1}.items():
        monkeypatch.setattr(gibbs, name, value)
    keep_ensembles(monkeypatch)
    monkeypatch.setattr(sweeps, "_GENES_IN_BLOCK", 16)
    monkeypatch.setattr(PooledGenes, "most_kept", 30)
    pooled, checkpoints = pool(model, simulated_genes(35, 30), freak_share=0.1, has_silent=True), []
    whole = sample(pooled, keep=checkpoints.append)
    assert whole.thinning == 4
    assert whole.x.shape == (35, rates, CHAINS, 25)
    for other in (sample(pooled, threads=3), *(sample(pooled, earlier=checkpoints[at]) for at in (0, -5, -2, -1))):
        for found, expected in zip(other, whole, strict=True):
            np.testing.assert_array_equal(found, expected)


def test_convergence_needs_both_enough_draws_and_chains_that_agree():
    theta = np.random.default_rng(0).normal(size=(3, CHAINS, 500))
    assert needed_length_ratio(theta, 400) < 1 < needed_length_ratio(theta, 4000)
    theta[1, 0] += 0.5
    assert needed_length_ratio(theta, 10) > 1
    assert needed_length_ratio(np.ones((1, CHAINS, 500)), 10) > 1
