import numpy as np
import pytest
from scipy import stats

import burstfit
from burstfit.data.cells import Cells
from burstfit.inference.diagnostics.predictive import check_fit, expected_histograms
from burstfit.models import make_model
from tests.oracles import simulated_cells


def test_both_numbers_match_scipy():
    counts = np.repeat([0, 1, 2, 3, 7], [30, 25, 20, 22, 3])
    found = check_fit(make_model("poisson"), Cells(counts=counts, sizes=np.ones(100)), np.log([[1.5, 2.0]]))
    cumulative = stats.poisson.cdf(np.arange(8), [[1.5], [2.0]])
    expected = 100 * np.diff(cumulative[:, :3], prepend=0, append=1)
    p_values = [stats.power_divergence([30, 25, 20, 25], own, lambda_=0).pvalue for own in expected]
    assert found.fit_p == pytest.approx(np.mean(p_values))
    assert found.fit_gap == pytest.approx(abs(np.bincount(counts).cumsum() / 100 - cumulative.mean(axis=0)).max())


def test_counts_that_are_all_alike_can_fail():
    cells = Cells(counts=np.zeros(50, int), sizes=np.ones(50))
    assert check_fit(make_model("poisson"), cells, np.log([[1.0]])).fit_p < 1e-10


def test_too_few_cells_get_no_check():
    assert np.isnan(
        check_fit(make_model("poisson"), Cells(counts=np.arange(9), sizes=np.ones(9)), np.ones((1, 1)))
    ).all()


@pytest.mark.parametrize(("kon", "koff", "ksyn", "cells"), [(0.3, 0.3, 200, 20_000), (0.5, 10, 2, 100_000)])
def test_the_true_rates_are_not_rejected(kon, koff, ksyn, cells):
    x = np.log([[kon], [ksyn / koff], [koff]])
    genes = (simulated_cells(seed, cells, kon, koff, ksyn, size_sd=0.4) for seed in range(20))
    p_values = [check_fit(make_model("telegraph"), gene, x).fit_p for gene in genes]
    assert stats.kstest(p_values, "uniform", alternative="greater").pvalue > 0.01


@pytest.mark.parametrize(("mean", "log_size_sd"), [(0.05, 0.6), (3, 0.6), (1, 2.5), (1000, 0.1)])
def test_representative_sizes_err_by_far_less_than_sampling(mean, log_size_sd):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, log_size_sd, 2000)
    cells = Cells(counts=rng.poisson(mean * sizes), sizes=sizes)
    found = expected_histograms(make_model("poisson"), cells, np.log([[mean]]), 1500)[:, 0].cumsum()
    counts = np.unique(np.minimum(cells.counts, 1500))[::3]
    exact = stats.poisson.cdf(counts[:, None], mean * sizes).sum(axis=1)
    sampling_sd = np.sqrt(exact * (1 - exact / 2000) + 1)
    assert (abs(found[counts] - exact) < 0.25 * sampling_sd).all()


def test_fit_p_hardly_moves_with_the_seed(shared):
    options = {"gene": "Dync1h1", "count": "c57", "where": {"phase": "G1"}}
    fits = (burstfit.fit(shared / "data/larsson_fibroblasts.csv", seed=seed, **options) for seed in range(8))
    p_values = [fit.table.fit_p[0] for fit in fits]
    assert max(p_values) < 3 * min(p_values)
