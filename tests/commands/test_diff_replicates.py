"""The steps by which `diff` allows for replicates, each against a plain computation."""

import numpy as np
import pytest
from scipy import stats

from burstfit.commands.diff.evidence import Side, compare_conditions
from burstfit.commands.diff.replicate_effects import KAPPAS, SIGMAS, Errors, Scatter, tabulate
from burstfit.commands.diff.replicate_evidence import allow_for_errors
from burstfit.commands.diff.replicate_values import ReplicateValues, summarise_replicates
from burstfit.commands.diff.replicates import Replicates
from burstfit.commands.diff.spread import learn_spread
from burstfit.commands.diff.targets import FullModel
from burstfit.data.cells import Cells
from burstfit.inference import importance
from burstfit.models import make_model


def scatter(values, variances, names):
    sides = np.array_split(np.arange(len(names)), 2)
    return Scatter.of(*(ReplicateValues(own, values[:, own], variances[:, own]) for own in sides), np.array(names))


def test_the_grid_equals_generalised_least_squares():
    rng = np.random.default_rng(0)
    own = scatter(rng.normal(0, 0.5, (2, 7)), rng.uniform(0.01, 0.2, (2, 7)), [0, 1, 2, 3, 0, 1, 4])
    grid = tabulate(own, KAPPAS)

    def fit(kappa, sigma):
        y, design, contrast = own.values[1], own.design, np.array([-1, 1])
        precision = np.linalg.inv(np.diag(own.variances[1]) + sigma**2 * (np.eye(7) + kappa * own.shares_name))
        covariance = np.linalg.inv(design.T @ precision @ design)
        means = covariance @ design.T @ precision @ y
        residuals = y - design @ means
        determinants = np.linalg.slogdet(precision)[1] + np.linalg.slogdet(covariance)[1]
        restricted = (determinants - residuals @ precision @ residuals) / 2
        return np.array([restricted, -contrast @ means, contrast @ covariance @ contrast])

    found = np.array(grid)[:, 1]
    np.testing.assert_allclose(found[:, 2, 9] - found[:, 1, 3], fit(KAPPAS[2], SIGMAS[9]) - fit(KAPPAS[1], SIGMAS[3]))
    np.testing.assert_allclose(found[1:, 2, 9], (fit(KAPPAS[2], SIGMAS[9]) - fit(0, 0))[1:])


def test_replicates_values_have_the_sampling_variances_that_they_claim():
    rng = np.random.default_rng(1)
    replicates = np.repeat(np.arange(300), 150)
    levels, sizes = rng.normal(1, 0.5, 300), rng.lognormal(0, 0.4, len(replicates))
    counts = rng.poisson(np.exp(levels)[replicates] * sizes * rng.gamma(2, 0.5, len(sizes)))
    levelled, own = summarise_replicates(Cells(counts=counts, sizes=sizes, replicates=replicates), 1)
    errors = (own.values - [levels, np.full(300, np.log(0.5))]) / np.sqrt(own.variances)
    assert errors.std(axis=1) == pytest.approx([1, 1], abs=0.13) and errors.mean(axis=1) == pytest.approx(0, abs=0.25)
    assert np.corrcoef(np.log(levelled.extrinsic), levels[replicates])[0, 1] > 0.97


@pytest.mark.parametrize("names", [range(6), [0, 1, 2] * 2], ids=["unpaired", "paired"])
def test_the_spread_and_its_correlation_are_recovered(names):
    rng, names = np.random.default_rng(2), np.array(names)
    covariance = np.array([[1, 0.4], [0.4, 1]]) * np.outer([0.08, 0.4], [0.08, 0.4])
    variances = np.outer([0.002, 0.03], np.ones(6))
    scatters = []
    for _ in range(400):
        own, of_names = rng.multivariate_normal([0, 0], covariance, (2, 6))
        shared = 2 * of_names[names] * (names.max() < 5)
        scatters.append(scatter((own + shared).T + rng.normal(0, np.sqrt(variances)), variances, names))
    spread = learn_spread(scatters, names)
    assert np.exp([prior.intercept for prior in spread.priors]) == pytest.approx([0.08, 0.4], rel=0.15)
    assert spread.correlation == pytest.approx(0.4, abs=0.12)


@pytest.fixture(scope="module")
def gene():
    """Its frequency is 1.3 times as high in B. The prior keeps koff high, where two moments say nearly all."""
    rng = np.random.default_rng(3)
    model = make_model("telegraph", {"koff": (200.0, 0.7)})
    a, b = (Side(model, Cells(counts=rng.negative_binomial(r, 0.2, 400), sizes=np.ones(400))) for r in (1, 1.3))
    return a, b, importance.sample(FullModel(a.likelihood, b.likelihood), 8000, rng)


def test_the_mean_stays_as_uncertain_when_extrinsic_factors_explain_its_variance():
    rng = np.random.default_rng(6)
    factors = rng.gamma(1, 1, (2, 200))
    factors /= factors.mean(axis=1, keepdims=True)
    counts = rng.poisson(factors * rng.gamma(20, 1, (2, 200)))
    model = make_model("telegraph")
    a, b = (Side(model, Cells(counts=n, sizes=np.ones(200), extrinsic=f)) for n, f in zip(counts, factors, strict=True))
    changes = compare_conditions(a, b, None, 1000, rng).fold_changes
    of_plain_means = (counts.var(axis=1) / counts.mean(axis=1) ** 2 / 200).sum()
    assert np.cov(changes.x[2] * np.log(2), aweights=changes.weights) == pytest.approx(of_plain_means, rel=0.2)


def fixed_errors(means, sds, correlation=0.0):
    return Errors(np.ones((2, 1)), np.array(means)[:, None], np.square(sds)[:, None], correlation)


def test_without_errors_the_evidence_is_that_of_the_nested_models(gene):
    a, b, posterior = gene
    rng = np.random.default_rng(4)
    _, log_evidence = allow_for_errors(posterior, fixed_errors([0.0, 0.0], [1e-3, 1e-3]), rng)
    np.testing.assert_allclose(log_evidence, compare_conditions(a, b, None, 3000, rng).log_evidence, atol=0.4)


def test_errors_shift_and_widen_the_fold_changes_and_weaken_the_evidence(gene):
    _, _, posterior = gene
    errors = fixed_errors([0.1, 0.0], [0.2, 0.3], -0.6)
    changes, log_evidence = allow_for_errors(posterior, errors, np.random.default_rng(5))

    frequency, size = posterior.x[3:5]
    moments = np.array([frequency + size, -frequency])
    covariance = np.cov(moments, aweights=posterior.weights) + np.array([[0.04, -0.036], [-0.036, 0.09]])
    likelihood = stats.multivariate_normal(moments @ posterior.weights - [0.1, 0], covariance)
    d = np.linspace(-4, 4, 2001)
    prior = d**2 * stats.norm.pdf(d, 0, 0.5) / 0.25 * (d[1] - d[0])
    for row, direction in ((1, [1, -1]), (3, [1, 0])):
        expected = np.log(prior @ likelihood.pdf(np.outer(d, direction))) - likelihood.logpdf([0, 0])
        assert log_evidence[row, 1] - log_evidence[0, 1] == pytest.approx(expected, abs=0.15)
    assert changes.x[2] @ changes.weights == pytest.approx(likelihood.mean[0], abs=0.03)
    assert np.cov(changes.x[2], aweights=changes.weights) == pytest.approx(covariance[0, 0], rel=0.15)


@pytest.mark.parametrize(
    ("in_a", "in_b", "moved_from_a"),
    [("abcd", "efgh", {2}), ("abc", "def", {1, 2}), ("ab", "ab", {1}), ("abcd", "abcd", {2}), ("a", "bcd", {1})],
)
def test_relabelling_is_balanced_keeps_pairs_and_is_neither_the_truth_nor_its_mirror(in_a, in_b, moved_from_a):
    truth = np.repeat([0, 1], [len(in_a), len(in_b)])
    replicates = Replicates("donor", [*in_a, *in_b], truth, np.arange(len(truth)))
    for seed in range(5):
        conditions = replicates.relabelled(np.random.default_rng(seed)).conditions
        assert conditions.sum() == len(in_b) and conditions[: len(in_a)].sum() in moved_from_a
        assert len(set(zip(replicates.names, conditions, strict=True))) == len(truth)
