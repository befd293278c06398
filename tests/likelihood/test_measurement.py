"""Outliers and overcounting, against the plain sums that they stand for."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import burstfit
from burstfit.data.cells import MAX_FITTED_COUNT, Cells, Measurement
from burstfit.kinetics.grid import table_grid
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.measured import measured_log_pmf
from burstfit.likelihood.outliers import log_wide_pmf
from burstfit.models import MODELS, make_model
from tests.oracles import exact_log_pmf, log_rates, simulated_cells

TELEGRAPH = make_model("telegraph")


def test_an_outliers_count_has_a_distribution():
    assert np.exp(log_wide_pmf(np.arange(MAX_FITTED_COUNT + 1), None, 1)).sum() == pytest.approx(1)


@pytest.mark.parametrize(("number", "strays"), [(200, []), (200, [300, 60]), (3000, [90, 150, 2000])])
def test_the_suspects_stand_for_the_mixture_over_all_cells_and_shares(number, strays):
    cells = simulated_cells(2, number, 1, 4, 12, size_sd=0.3)
    cells.counts[: len(strays)] = strays
    x = np.log([[1.0, 1.1, 0.9], [3.0, 2.7, 3.2], [4.0, 4.0, 6.0]])
    plain, mixed = Likelihood(TELEGRAPH, cells), Likelihood(TELEGRAPH, replace(cells, measurement=Measurement(0, 1e-3)))
    plain.resolution = mixed.resolution = 7
    by_cell, log_wide = plain.pointwise(x), log_wide_pmf(cells.counts, None, 1)[:, None]
    shares = mixed.outliers.shares
    by_share = [np.logaddexp(np.log1p(-share) + by_cell, np.log(share) + log_wide).sum(axis=0) for share in shares]
    assert shares[0] == 1e-3 and shares[-1] * number <= 0.4
    np.testing.assert_allclose(mixed.log_likelihood(x), logsumexp(by_share, axis=0) - np.log(len(shares)), atol=0.06)
    found = mixed.outliers_found(x)
    assert found.cells.tolist() == list(range(len(strays)))
    as_outlier = np.log(found.measurement.outlier_share) + log_wide
    by_bayes = np.exp(as_outlier - np.logaddexp(by_cell, as_outlier))[mixed.outliers.suspects].mean(axis=1)
    assert found.expected == pytest.approx(by_bayes.sum(), abs=0.01)


def test_overcounting_is_the_sum_over_the_molecules():
    fano, top = 0.8, 120
    p = 1 / (1 + fano / 2)
    molecules = np.exp([exact_log_pmf(count, 0.5, 3, 40 * p) for count in range(top + 1)])
    expected = [molecules[0]]
    expected += [
        molecules[1 : n + 1] @ stats.nbinom.pmf(n - np.arange(1, n + 1), np.arange(1, n + 1), p)
        for n in range(1, top + 1)
    ]
    found = measured_log_pmf(TELEGRAPH, log_rates(0.5, 3, 40), table_grid(top), Measurement(fano))[:, 0]
    np.testing.assert_allclose(found, np.log(expected), atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("scale", [1, 40])
def test_overcounting_keeps_the_mean_and_adds_to_the_fano_factor(name, scale):
    model, counts = make_model(name, copies=2), np.arange(1500)
    values = {own.name: (own.prior or [0.5])[0] * (0.3 if own.in_molecules else 1) for own in model.parameters}
    grid = table_grid(counts[-1], np.array([float(scale)]))

    def mean_and_fano(fano):
        pmf = np.exp(measured_log_pmf(model, model.x_from(values), grid, Measurement(fano))[:, 0])
        return pmf @ counts, pmf @ counts**2 / (pmf @ counts) - pmf @ counts

    mean, fano = mean_and_fano(0)
    assert mean_and_fano(0.6) == pytest.approx((mean, fano + 0.6), rel=1e-6)


def test_overcounting_keeps_each_cells_own_sites_and_time():
    model = make_model("telegraph", copies=2).starting("off")
    cells = Cells(
        counts=np.array([3, 0, 9, 5]),
        sizes=np.array([1.0, 2, 1, 1]),
        sites=np.array([1, 0, 2, -1]),
        times=np.array([0.5, 0.5, 2, 2]),
        measurement=Measurement(0.5),
    )
    x = log_rates(1, 2, 15)
    for cell, found in enumerate(Likelihood(model, cells).pointwise(x)[:, 0]):
        own = table_grid(cells.counts[cell], cells.sizes[[cell]], cells.times[[cell]], cells.sites[cell])
        assert found == pytest.approx(measured_log_pmf(model, x, own, cells.measurement)[-1, 0], abs=1e-3)


def test_one_stray_cell_changes_almost_nothing_by_default():
    clean = simulated_cells(1, 400, 0.6, 1.0, 40).counts
    table = pd.DataFrame({"clean": clean, "stray": np.append(3 * clean.max(), clean[1:])})
    default, plain = (burstfit.fit(table, plain=plain).table.set_index("gene") for plain in (False, True))
    assert default.koff["stray"] == pytest.approx(default.koff["clean"], rel=0.1)
    assert default.outliers.tolist() == pytest.approx([0, 1], abs=0.05)
    assert default.identified["stray"] == default.identified["clean"] == "burst_frequency,burst_size,koff"
    assert plain.koff["stray"] > 10 * plain.koff["clean"] and plain.outliers.isna().all()


def test_a_stray_cell_does_not_make_a_poisson_gene_burst():
    counts = np.random.default_rng(0).poisson(5, (300, 6))
    counts[0] = [20, 25, 30, 40, 80, 400]
    assert set(burstfit.fit(pd.DataFrame(counts, columns=list("abcdef"))).table.identified) == {""}
