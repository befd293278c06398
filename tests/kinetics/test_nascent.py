"""The joint distribution of nascent and mature counts."""

import numpy as np
import pytest
from scipy import stats

from burstfit.kinetics.nascent import PairGrid, pair_sums, pair_table
from burstfit.kinetics.nascent_limits import fast_maturation, frozen_copies, slow_maturation
from burstfit.models import make_model
from burstfit.models.nascent import NascentModel
from tests.oracles import master_equation_pairs


def one_level(shape, nascent=1.0, mature=1.0):
    return pair_table(shape, np.array([nascent]), np.array([mature]), np.ones(1))


def log_table(rates, shape, *exposures, copies=1):
    return pair_sums(np.log(rates)[:, None], one_level(shape, *exposures), copies).reshape(shape)


@pytest.mark.parametrize("rates", [(1.5, 1, 1, 1), (0.2, 1, 0.3, 0.5), (4, 0.3, 8, 3), (1, 1, 1 + 1e-9, 1)], ids=str)
def test_probabilities_match_the_master_equation_into_the_tails(rates):
    expected = np.log(master_equation_pairs(*rates, (16, 16), cut=110))
    assert expected.min() < -17
    assert np.abs(log_table(rates, (16, 16)) - expected).max() < 1e-7


def test_the_nascent_margin_is_negative_binomial():
    summed = np.exp(log_table((1.5, 2, 0.7, 0.4), (30, 200), 1.3, 0.6, copies=2)).sum(axis=1)
    np.testing.assert_allclose(summed, stats.nbinom.pmf(np.arange(30), 2 * 1.5 / 0.7, 1 / (1 + 2 * 0.4 * 1.3)), 1e-8)


def test_large_counts_neither_overflow_nor_underflow():
    """The first probability is below e^-1000, and the last row far out in the tail."""
    log_pmf = log_table((3000, 0.2, 0.5, 1), (1001, 1), 1.0, 0.0)[:, 0]
    np.testing.assert_allclose(log_pmf, stats.nbinom.logpmf(np.arange(1001), 6000, 1 / 1.2), atol=1e-6)
    for rates in [(4000, 0.2, 400, 1), (1, 0.05, 1, 1)]:
        assert np.isfinite(log_table(rates, (20, 1001))).all()
    assert np.exp(log_table((3000, 0.2, 300, 1), (40, 1001))).sum() == pytest.approx(1, abs=1e-7)


def test_scattered_entries_get_the_values_of_a_full_table():
    nascent, mature = np.array([[0, 0, 3, 9, 1], [2, 30, 11, 0, 4]])
    exposures = np.array([1.0, 2.0])
    grid = PairGrid(exposures, exposures / 3, np.array([0, 4, 5]), nascent, mature, np.ones(5), np.arange(5), 5)
    rates = (2, 3, 1.5, 0.5)
    first, second = (log_table(rates, (10, 31), own, own / 3) for own in exposures)
    expected = [*first[nascent[:4], mature[:4]], second[1, 4]]
    np.testing.assert_allclose(pair_sums(np.log(rates)[:, None], grid)[:, 0], expected, 1e-12)


@pytest.mark.parametrize(("limit", "maturation"), [(slow_maturation, 1e-6), (fast_maturation, 1e6)])
def test_the_limits_are_those_of_the_model(limit, maturation):
    shape, nascent_mean, mature_mean = 1.5, 2.0, 3.0
    frequency = shape * maturation
    rates = frequency, mature_mean / frequency, maturation, maturation * nascent_mean / mature_mean
    found = limit(np.log([[shape], [nascent_mean], [mature_mean]]), one_level((6, 7), 0.5, 1.2), 2)
    np.testing.assert_allclose(found.reshape(6, 7), log_table(rates, (6, 7), 0.5, 1.2, copies=2), atol=1e-3)


def test_frozen_copies_are_a_mixture_of_poisson_pairs():
    found = frozen_copies(np.log([[3.0], [1.5], [3.0]]), one_level((5, 6)), 2).reshape(5, 6)
    pairs = [np.outer(stats.poisson.pmf(range(5), 2 * on), stats.poisson.pmf(range(6), 4 * on)) for on in range(3)]
    np.testing.assert_allclose(np.exp(found), np.tensordot(stats.binom.pmf(range(3), 2, 0.75), pairs, 1), 1e-10)


@pytest.mark.parametrize("maturation", [0.3, 1.0, 5.0])
def test_simulated_pairs_follow_the_distribution(maturation):
    model = make_model(NascentModel, copies=2)
    rates = dict(zip(model.parameter_names, (0.4, 3.0, maturation, 0.6), strict=True))
    cells = 40_000
    pairs = model.simulate_pairs(rates, np.full(cells, 1.4), np.full(cells, 0.7), np.random.default_rng(1))
    observed = np.histogram2d(*pairs, [np.arange(9) - 0.5] * 2)[0].ravel()
    expected = cells * np.exp(log_table(list(rates.values()), (8, 8), 1.4, 0.7, copies=2)).ravel()
    assert stats.chisquare([*observed, cells - observed.sum()], [*expected, cells - expected.sum()]).pvalue > 0.001
