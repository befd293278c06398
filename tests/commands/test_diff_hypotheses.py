import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from burstfit.commands.diff.evidence import Side, compare_conditions
from burstfit.commands.diff.hypotheses import EFFECT_SCALES, HYPOTHESES
from burstfit.commands.diff.targets import FullModel
from burstfit.data.cells import Cells
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

PRIOR = {"burst_frequency": (1.0, 0.5), "burst_size": (3.0, 0.5), "koff": (4.0, 0.7)}
MODEL = make_model("telegraph", PRIOR)


def cells(rng, kon=1.0, koff=4.0, ksyn=12.0, number=20):
    sizes = rng.choice([0.7, 1.3], number)
    return Cells(counts=rng.poisson(ksyn * sizes * rng.beta(kon, koff, number)), sizes=sizes)


@pytest.mark.parametrize("hypothesis", HYPOTHESES)
def test_evidence_equals_the_mean_likelihood_of_draws_from_the_prior(hypothesis):
    rng, draws, scale = np.random.default_rng(0), 100_000, 1
    a, b = cells(rng), cells(rng, kon=2.0)
    d, e = EFFECT_SCALES[scale] * stats.maxwell.rvs(size=(2, draws), random_state=rng) * rng.choice([-1, 1], (2, draws))
    zero, duration = np.zeros(draws), rng.normal(0, 0.7, draws)
    change = {
        "none": [zero, zero, zero],
        "kon": [d, zero, zero],
        "all_rates": [d, zero, d],
        "ksyn": [zero, d, zero],
        "koff": [zero, d, -d],
        "both": [d, e, duration],
    }[hypothesis]
    x = MODEL.prior.sample(draws, rng) - np.array(change) * rng.integers(2, size=draws)
    plain = Likelihood(MODEL, a).log_likelihood(x) + Likelihood(MODEL, b).log_likelihood(x + change)
    found = compare_conditions(Side(MODEL, a), Side(MODEL, b), None, 5000, rng).log_evidence
    found = found[HYPOTHESES.index(hypothesis), scale]
    assert found == pytest.approx(logsumexp(plain) - np.log(draws), abs=0.1)


def test_the_posterior_density_does_not_depend_on_which_condition_is_first():
    rng = np.random.default_rng(1)
    a, b, z = cells(rng), cells(rng, ksyn=30), rng.normal(0, 1, (6, 50))
    a, b = Likelihood(MODEL, a), Likelihood(MODEL, b)
    densities = []
    for full, own in ((FullModel(a, b), z), (FullModel(b, a), z * np.repeat([1, -1], 3)[:, None])):
        x, log_prior = full.constrain(own)
        densities.append(log_prior + full.log_likelihood(x))
    np.testing.assert_allclose(*densities, rtol=1e-9)
