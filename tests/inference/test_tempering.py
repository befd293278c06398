import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from burstfit.data.cells import Cells
from burstfit.inference import importance, tempering
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.models.poisson import PoissonModel


class GammaPrior:
    """Conjugate to the Poisson: shape 2, rate 0.1."""

    means, sds = (2.7,), (0.8,)

    def log_density(self, x):
        return stats.gamma.logpdf(np.exp(x[0]), 2, scale=10) + x[0]


class TwoPeaks:
    """A standard normal prior. The guess knows only the lighter peak, and a third of the prior is impossible."""

    centres, shares, width = np.array([[-1.5, 0.0], [1.5, 0.0]]), np.array([0.2, 0.8]), 0.05
    log_evidence = stats.multivariate_normal.logpdf(centres[0], [0, 0], 1 + width**2)

    def guess(self):
        return self.centres[0], np.eye(2) * self.width**2

    def constrain(self, z):
        return z, -(z**2).sum(axis=0) / 2 - np.log(2 * np.pi)

    def log_likelihood(self, x):
        exponents = -((x - self.centres[..., None]) ** 2).sum(axis=1) / (2 * self.width**2)
        values = np.logaddexp(*(exponents + np.log(self.shares / (2 * np.pi * self.width**2))[:, None]))
        return np.where(x[1] > 0.43, -np.inf, values)

    def refine(self, x):
        return False


@pytest.mark.parametrize("sample", [importance.sample, importance.sample_multimodal, tempering.sample])
def test_the_gamma_poisson_evidence_is_recovered_with_an_honest_error(sample):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.3, 300)
    counts = rng.poisson(7 * sizes)
    shape, rate = 2 + counts.sum(), 0.1 + sizes.sum()
    exact = np.sum(counts * np.log(sizes) - gammaln(counts + 1)) + 2 * np.log(0.1)
    exact += gammaln(shape) - shape * np.log(rate)
    runs = [
        sample(Likelihood(PoissonModel(GammaPrior()), Cells(counts=counts, sizes=sizes)), 400, rng) for _ in range(20)
    ]
    errors = np.array([run.log_evidence - exact for run in runs])
    assert all(run.converged for run in runs)
    assert abs(errors.mean()) < 0.04
    assert 0.5 < np.sqrt(np.mean(errors**2) / np.mean([run.log_evidence_se**2 for run in runs])) < 2
    assert np.exp(runs[0].x[0]) @ runs[0].weights == pytest.approx(shape / rate, abs=4 * shape**0.5 / rate / 20)


def test_tempering_finds_and_weighs_a_mode_that_the_guess_lacks():
    posterior = tempering.sample(TwoPeaks(), 1000, np.random.default_rng(0))
    assert posterior.converged
    assert np.mean(posterior.x[0] > 0) == pytest.approx(0.8, abs=4 * 0.4 / posterior.diagnostics["ess"] ** 0.5)
    assert posterior.log_evidence == pytest.approx(TwoPeaks.log_evidence, abs=4 * posterior.log_evidence_se)
    assert 0.4 < posterior.diagnostics["swap_rate"] < 0.8


@pytest.mark.parametrize("sample", [importance.sample_multimodal, tempering.sample])
def test_an_impossible_likelihood_is_unconverged_and_no_exception(sample, monkeypatch):
    monkeypatch.setattr(tempering, "_MOST_STEPS", 256)
    target = TwoPeaks()
    target.log_likelihood = lambda x: np.full(x.shape[1], -np.inf)
    assert not sample(target, 100, np.random.default_rng(0)).converged


def test_the_samplers_agree_on_a_telegraph_whose_size_levels_need_refining():
    rng = np.random.default_rng(3)
    sizes = rng.lognormal(0, 0.5, 120)
    cells = Cells(counts=rng.poisson(30 * sizes * rng.beta(0.6, 0.8, 120)), sizes=sizes)
    likelihood = Likelihood(make_model("telegraph"), cells)
    chains = tempering.sample(likelihood, 400, rng)
    weighted = importance.sample(Likelihood(make_model("telegraph"), cells), 4000, rng)
    assert chains.converged
    assert likelihood.resolution > 0
    np.testing.assert_allclose(chains.log_likelihood[:64], likelihood.log_likelihood(chains.x[:, :64]), atol=0.003)
    assert chains.log_evidence == pytest.approx(weighted.log_evidence, abs=4 * chains.log_evidence_se + 0.02)
    assert (abs(chains.x.mean(axis=1) - weighted.x @ weighted.weights) < 4 * chains.x.std(axis=1) / 20).all()
