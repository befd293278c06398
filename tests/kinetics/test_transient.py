import mpmath
import numpy as np
import pytest

from burstfit.data.cells import Cells
from burstfit.kinetics import fsp
from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.telegraph import hypergeometric, recursion, transient
from burstfit.kinetics.telegraph.promoter import TelegraphPromoter
from burstfit.kinetics.telegraph.rates import STARTS, Rates
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.size_nodes import size_grid
from burstfit.models import make_model
from burstfit.simd.lanes import WIDTH
from tests.oracles import HARD_RATES


def solve(rates, time, start, top, copies=1, sites=-1):
    grid = table_grid(top, times=np.array([float(time)]), sites=sites)
    return transient.log_pmf(Rates(*rates).logs, grid, copies, start)[:, 0]


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize(
    ("rates", "time"),
    [
        ((1.5, 3, 15), 0.125),
        ((1.5, 3, 15), 6),
        ((0.3, 0.3, 10), 1),
        ((20, 2, 5.5), 1e-4),
        ((1, 3000, 4000), 0.3),
        ((0.4, 5000, 2000), 12),
        ((2000, 3000, 40), 2),
        ((3000, 0.5, 20), 0.7),
        ((1e-6, 1, 5), 30),
        ((0.002, 0.001, 8), 300),
    ],
)
def test_joint_probabilities_match_the_dense_exponential(rates, time, start):
    dense = fsp.joint(TelegraphPromoter(*rates), time, start)
    found = np.exp([solve(rates, time, start, dense.shape[1] - 1, sites=state) for state in (0, 1)])
    np.testing.assert_allclose(found[dense > 1e-10], dense[dense > 1e-10], rtol=1e-7)
    assert found[dense <= 1e-10].max() < 1.001e-10


@pytest.mark.parametrize("rates", HARD_RATES)
def test_a_long_course_is_the_steady_state_even_far_out(rates):
    top = min(2 * TelegraphPromoter(*rates).count_bound(1e-12), 3000)
    steady = recursion.log_pmf(Rates(*rates).logs, table_grid(top))[:, 0]
    np.testing.assert_allclose(solve(rates, 1e5, "off", top), steady, atol=1e-6, rtol=0)


def test_far_tails_of_a_promoter_that_stays_on_are_poisson():
    from scipy.stats import poisson

    expected = poisson.logpmf(np.arange(2001), 30 * -np.expm1(-0.5))
    assert expected[-1] < -8000
    np.testing.assert_allclose(solve((1e-9, 1e-11, 30), 0.5, "on", 2000), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize(("time", "start"), [(np.inf, "stationary"), (0.6, "off"), (0.6, "stationary"), (0, "on")])
@pytest.mark.parametrize("copies", [1, 2, 3])
def test_sites_copies_and_sizes_match_finite_state_projection(copies, time, start):
    rng, rates, steady = np.random.default_rng(0), Rates(1.5, 3, 15), make_model("telegraph", copies=copies)
    sizes, counts, sites, expected = np.repeat([0.5, 1.0, 1.7], 12), [], [], []
    for size in sizes[::12]:
        table = fsp.by_sites(TelegraphPromoter(1.5, 3, 15 * size), copies, time, start)
        for cell, drawn in enumerate(rng.choice(table.size, 12, p=table.ravel() / table.sum())):
            site, count = divmod(drawn, table.shape[1])
            counts.append(count)
            sites.append(site if cell % 3 else -1)
            expected.append(np.log(table[site, count] if cell % 3 else table[:, count].sum()))
    cells = Cells(
        counts=np.array(counts),
        sizes=sizes,
        sites=np.array(sites),
        times=None if time == np.inf else np.full(36, float(time)),
    )
    likelihood = Likelihood(steady if time == np.inf else steady.starting(start), cells)
    np.testing.assert_allclose(likelihood.pointwise(rates.logs)[:, 0], expected, atol=1e-4)
    assert likelihood.log_likelihood(rates.logs)[0] == pytest.approx(sum(expected), abs=2e-3)


def test_scattered_counts_and_times_get_their_own_probabilities():
    counts, times = np.array([0, 3, 40, 41, 300, 7, 90, 0]), np.array([0.2, 0.2, 0.2, 0.2, 0.2, 1.37, 1.37, 0])
    grid = size_grid(Cells(counts=counts, sizes=np.ones(8), sites=None, times=times), 0, pointwise=True)
    expected = [solve((2, 5, 200), time, "on", 300)[count] for count, time in zip(counts, times, strict=True)]
    np.testing.assert_allclose(transient.log_pmf(Rates(2, 5, 200).logs, grid, 1, "on")[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("time", [1e-80, 0.01, 1.0, 4.0])
def test_wild_draws_give_probabilities_whatever_shares_their_lanes(time):
    draws = np.random.default_rng(1).uniform([-29, -29, -29], [9, 29, 16], (48, 3)).T
    draws[:, :3] = [[np.nan, 0, 0], [0, np.inf, 0], [0, 0, 40]]
    grid = table_grid(20, times=np.array([time]))
    together = transient.log_pmf(draws, grid, 1, "stationary")
    assert np.isneginf(together[:, :3]).all()
    assert np.isfinite(together[:, 3:]).all()
    assert np.exp(together).sum(axis=0).max() < 1 + 1e-8
    alone = np.hstack([transient.log_pmf(draws[:, [k]], grid, 1, "stationary") for k in range(48)])
    np.testing.assert_allclose(together, alone, atol=1e-6, rtol=1e-12)


@pytest.mark.parametrize(("a", "b"), [(0.01, 0.02), (0.5, 0.5), (1.5, 3), (2, 400), (60, 90)])
def test_hypergeometric_series_short_and_long(a, b):
    odds = np.array([1e-9, 0.3, 5, 40, 1e4, 1e15])
    lanes = np.full(WIDTH, float(a)), np.full(WIDTH, float(b)), np.repeat(odds[:, None], WIDTH, axis=1)
    value, slope, scale = hypergeometric.evaluate(*lanes, 1e-11)[:, :, 0]
    with mpmath.workdps(60):
        a, b, points = mpmath.mpf(a), mpmath.mpf(b), [mpmath.mpf(own) / (1 + mpmath.mpf(own)) for own in odds]
        values = [float(mpmath.log(mpmath.hyp2f1(a, b, 1, w))) for w in points]
        slopes = [float(mpmath.log(a * b * mpmath.hyp2f1(a + 1, b + 1, 2, w))) for w in points]
    np.testing.assert_allclose(np.log([value, slope]) + scale, [values, slopes], atol=1e-9, rtol=0)
