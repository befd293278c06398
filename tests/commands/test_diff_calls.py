import numpy as np
import pytest

from burstfit.commands.diff.calls import OwnEvidence, call_genes, learn_mixture, q_values
from burstfit.commands.diff.hypotheses import EFFECT_SCALES, HYPOTHESES
from burstfit.commands.diff.rate_prior import fit_prior
from burstfit.commands.diff.ratios import trimmed_median
from burstfit.models import make_model
from burstfit.models.priors import LogNormal


def calls(*genes, silent=False, **evidence):
    probabilities = np.array([[gene.get(name, 0.0) for name in HYPOTHESES] for gene in genes])
    own = OwnEvidence(1e6, 1000, silent, True, True, True)._replace(**evidence)
    return call_genes(probabilities, OwnEvidence(*(np.full(len(genes), v) for v in own)), 0.05)["call"].tolist()


def test_a_call_names_only_what_its_own_intervals_show():
    sure = {"kon": 1.0}, {"ksyn": 1.0}, {"both": 0.99, "ksyn": 0.01}
    assert calls(*sure, shows_frequency=False) == ["unresolved", "size", "size"]
    assert calls(*sure, shows_size=False) == ["frequency", "unresolved", "unresolved"]
    assert calls(*sure, shows_frequency=False, shows_size=False) == ["frequency", "size", "size"]
    assert calls(*sure, shows_frequency=False, shows_size=False, shows_mean=False) == ["none"] * 3


def test_a_call_needs_the_genes_own_evidence():
    assert calls({"kon": 1.0}, bayes_factors=2.0) == calls({"kon": 1.0}, molecules=1) == ["none"]
    evidence = np.zeros((1000, len(HYPOTHESES), len(EFFECT_SCALES)))
    evidence[1:, 0] = -50
    mixture = learn_mixture(evidence)
    assert mixture.probabilities[0, 0] < 0.02 and mixture.bayes_factors[0] == pytest.approx(1)


def test_q_values_are_running_means_and_ties_share_one():
    assert q_values(np.array([0.4, 0.0, 0.1, 0.1])) == pytest.approx([0.15, 0, 0.2 / 3, 0.2 / 3])


def test_each_hypothesis_has_its_call():
    assert calls(*({name: 1.0} for name in HYPOTHESES)) == ["none", "frequency", "frequency", "size", "size", "both"]
    assert calls({"kon": 0.6, "ksyn": 0.4}) == ["unresolved"]
    assert calls({"kon": 1.0}, {"both": 1.0}, silent=True) == ["unresolved", "unresolved"]


def test_sure_genes_do_not_carry_doubtful_ones_in():
    sure = [{"kon": 1.0}, {"ksyn": 1.0}] * 50
    assert calls(*sure, {"none": 0.6, "kon": 0.4})[-1] == "none"
    assert calls(*sure, {"none": 0.4, "kon": 0.3, "ksyn": 0.3})[-1] == "none"
    assert calls(*sure, {"ksyn": 0.4, "both": 0.6}, {"kon": 0.4, "both": 0.6})[-2:] == ["size", "frequency"]


def test_shares_are_the_genes_and_twenty_pseudo_genes():
    evidence = np.full((80, len(HYPOTHESES), len(EFFECT_SCALES)), -500.0)
    evidence[:60, 0], evidence[60:, 3, 2] = 0, 0
    mixture = learn_mixture(evidence)
    assert mixture.hypothesis_shares == pytest.approx([0.7, 0.02, 0.02, 0.22, 0.02, 0.02])
    assert mixture.scale_shares[2] == pytest.approx(22 / 30)


def test_the_population_is_recovered_through_noise():
    rng, default = np.random.default_rng(0), make_model("telegraph").prior
    truth = LogNormal(default.names, (0.5, -0.5, 2.0), (0.8, 0.8, 1.0), 0.5)
    seen = (truth.sample(1500, rng) + rng.normal(0, 0.6, (3, 1500))).T
    precision = 0.6**-2 + np.array(default.sds) ** -2
    centres = (seen / 0.6**2 + np.array(default.means) / np.square(default.sds)) / precision
    draws = rng.normal(centres[..., None], precision[:, None] ** -0.5, (1500, 3, 64))
    found = fit_prior(draws, default, default)
    assert [*found.means, *found.sds, found.correlation] == pytest.approx([*truth.means, *truth.sds, 0.5], abs=0.1)


def test_changes_in_one_direction_do_not_move_the_centre():
    ratios = np.random.default_rng(0).normal(0, 0.1, 3000) + (np.arange(3000) < 900)
    assert abs(trimmed_median(ratios)) < 0.01 < 0.04 < np.median(ratios)
