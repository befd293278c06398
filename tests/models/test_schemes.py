"""The models that a scheme describes: their coordinates, probabilities, estimates and `identified`."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from burstfit.data.cells import Cells
from burstfit.inference import importance, sample_posterior
from burstfit.inference.diagnostics.identified import identified
from burstfit.kinetics.grid import STEADY, table_grid
from burstfit.likelihood.gene import TOLERANCE, Likelihood
from burstfit.models import make_model
from burstfit.models.scheme_coordinates import unconstrained
from tests.oracles import eliminated_promoter_log_pmf

EXAMPLE = str(Path(__file__).parents[2] / "examples/off_low_high.toml")
SCHEMES = ["refractory", "three-state", "lingering", EXAMPLE]
every_scheme = pytest.mark.parametrize("model", [make_model(name) for name in SCHEMES], ids=lambda model: model.name)


@every_scheme
def test_z_maps_back_to_x_with_the_jacobian_of_finite_differences(model):
    x = model.prior.sample(40, np.random.default_rng(0))
    z = unconstrained(model.scheme, x)
    found, log_jacobian = model.constrain(z)
    np.testing.assert_allclose(found, x, atol=1e-6)
    steps = 1e-3 * np.eye(len(z))[..., None]
    slopes = np.array([model.constrain(z + step)[0] - model.constrain(z - step)[0] for step in steps]) / 2e-3
    np.testing.assert_allclose(log_jacobian, np.linalg.slogdet(slopes.T)[1], atol=1e-3)


@every_scheme
def test_the_prior_in_z_integrates_to_one(model):
    rng = np.random.default_rng(0)
    z = unconstrained(model.scheme, model.prior.sample(2000, rng))
    proposal = stats.multivariate_t(z.mean(axis=1), np.cov(z), df=5, seed=rng)
    draws = proposal.rvs(20_000)
    x, log_jacobian = model.constrain(np.ascontiguousarray(draws.T))
    weights = np.exp(model.prior.log_density(x) + log_jacobian - proposal.logpdf(draws))
    assert stats.sem(weights) < 0.01
    assert weights.mean() == pytest.approx(1, abs=4 * stats.sem(weights))


@every_scheme
def test_probabilities_are_exact_across_the_prior(model):
    x = model.prior.sample(3, np.random.default_rng(2))
    switching, synthesis = model.scheme.rate_arrays(x)
    exact = [eliminated_promoter_log_pmf(switching[..., draw], synthesis[:, draw], 20) for draw in range(3)]
    np.testing.assert_allclose(model.log_pmf(x, table_grid(20)).T, exact, rtol=0, atol=1e-9)


def test_lingering_has_the_telegraphs_counts_and_bursts():
    lingering, telegraph = make_model("lingering", copies=2), make_model("telegraph", copies=2)
    x = lingering.prior.sample(20, np.random.default_rng(0))
    np.testing.assert_allclose(
        lingering.log_pmf(x, table_grid(40)), telegraph.log_pmf(x[:3], table_grid(40)), atol=1e-9
    )
    np.testing.assert_allclose(lingering.log_derived(x), telegraph.log_derived(x[:3]), atol=1e-9)
    np.testing.assert_allclose(lingering.log_estimates(x)[-2:], telegraph.log_estimates(x[:3])[-2:], atol=1e-9)


def test_a_refractory_promoter_bursts_once_in_a_round_of_its_three_waits():
    kon, koff, krec = 0.5, 4.0, 2.0
    round_time = 1 / kon + 1 / koff + 1 / krec
    found = np.exp(make_model("refractory").log_derived(np.log([[kon], [7.0], [koff], [krec]])))
    assert found[:, 0] == pytest.approx([1 / koff / round_time, 1 / round_time, 1 / koff])


@pytest.mark.parametrize("seen", [[], [1], [90]], ids=["nothing", "one molecule", "one large burst"])
def test_short_tails_lose_no_posterior_mass_where_bursts_may_be_rare_and_huge(seen):
    model = make_model("three-state")
    cells = Cells(counts=np.array([0] * 200 + seen), sizes=np.ones(200 + len(seen)))
    posterior = importance.sample(Likelihood(model, cells), 300, np.random.default_rng(0))
    matters = posterior.weights > 1e-7
    whole_tails = Likelihood(model, cells)
    whole_tails.reach = 10**6
    errors = whole_tails.log_likelihood(posterior.x.compress(matters, axis=1)) - posterior.log_likelihood[matters]
    assert posterior.weights[matters] @ abs(np.expm1(errors)) < 1e-3


def test_tails_are_lengthened_where_the_draws_need_it():
    model = make_model("refractory")
    likelihood = Likelihood(model, Cells(counts=np.array([0] * 300 + [3]), sizes=np.ones(301)))
    x = np.log([[0.003], [1000.0], [50.0], [3.0]])
    log_pmf = model.log_pmf(x, table_grid(3))[:, 0]
    exact = 300 * log_pmf[0] + log_pmf[3]
    assert abs(likelihood.log_likelihood(x)[0] - exact) > 0.1
    assert likelihood.refine(x)
    assert likelihood.log_likelihood(x)[0] == pytest.approx(exact, abs=2 * TOLERANCE)


def identified_by(model, counts):
    likelihood = Likelihood(make_model(model), Cells(counts=counts, sizes=np.ones(len(counts))))
    posterior = sample_posterior("importance", likelihood, 300, np.random.default_rng(0))
    assert posterior.converged
    return set(identified(likelihood, posterior))


@pytest.mark.parametrize("model", SCHEMES)
def test_cells_that_never_switch_identify_no_rate_of_switching(model):
    rng = np.random.default_rng(0)
    assert identified_by(model, rng.poisson(12, 600) * (rng.random(600) < 0.6)) <= {"k_low", "k_high"}


@pytest.mark.parametrize("model", ["refractory", "lingering"])
def test_instant_bursts_identify_their_size_and_no_further_state(model):
    found = identified_by(model, np.random.default_rng(0).negative_binomial(0.7, 0.15, 600))
    assert {"burst_size"} <= found <= {"burst_size", "burst_frequency"}


def test_three_states_cannot_tell_one_burst_from_a_quick_train_of_small_ones():
    assert identified_by("three-state", np.random.default_rng(0).negative_binomial(0.7, 0.15, 600)) == set()


def test_kon_is_not_identified_where_krec_could_be_the_slow_step_instead():
    counts = np.random.default_rng(0).negative_binomial(0.05, 0.1, 3000)
    assert identified_by("refractory", counts) == {"burst_size"}


def test_a_deep_state_that_shows_in_the_counts_is_found():
    rates = {"burst_frequency": 15.0, "burst_size": 3.0, "koff": 50.0, "kdeep": 0.4, "kwake": 0.3}
    counts, _ = make_model("three-state").simulate(
        rates, np.ones(3000), np.full(3000, STEADY), np.random.default_rng(0)
    )
    assert "kwake" in identified_by("three-state", counts)
