"""What a single gene's run keeps for ArviZ."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.commands.replicates import draw_replicates
from burstfit.data.cells import Cells, Measurement
from burstfit.models import make_model


def one_gene(cells):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.4, cells)
    return pd.DataFrame({"gene": "g", "count": rng.poisson(rng.gamma(2, 3 * sizes)), "size_factor": sizes})


def test_replicates_have_the_moments_of_overcounted_cells_at_their_own_exposures():
    exposures = np.array([1, 6.0])
    cells = Cells(
        counts=np.zeros(2, int), sizes=np.array([1, 2.0]), extrinsic=np.array([1, 3.0]), measurement=Measurement(0.8)
    )
    model = make_model("nb")
    x = model.x_from({"burst_frequency": np.full(10_000, 2), "burst_size": np.full(10_000, 1.5)})
    counts = draw_replicates(model, cells, x, np.random.default_rng(0)).counts
    np.testing.assert_allclose(counts.mean(axis=1), 3 * exposures, rtol=0.04)
    np.testing.assert_allclose(counts.var(axis=1) / counts.mean(axis=1), 1 + 1.5 * exposures + 0.8, rtol=0.08)


def test_sites_are_replicated_where_they_were_counted():
    model = make_model("telegraph", copies=2)
    cells = Cells(counts=np.zeros(2, int), sizes=np.ones(2), sites=np.array([0, -1]))
    x = model.x_from({"burst_frequency": np.ones(1000), "burst_size": np.ones(1000), "koff": np.full(1000, 3)})
    sites = draw_replicates(model, cells, x, np.random.default_rng(0)).sites
    np.testing.assert_allclose(sites.mean(axis=1), [0.5, -1], atol=0.08)


def test_a_promoter_too_fast_to_follow_gets_no_replicates():
    model = make_model("telegraph").starting("off")
    cells = Cells(counts=np.zeros(100, int), sizes=np.ones(100), times=np.full(100, 5.0))
    assert draw_replicates(model, cells, np.log(np.tile([[1e7], [0.01], [1e7]], 10)), np.random.default_rng(0)) is None


@pytest.mark.parametrize(("command", "options", "name"), [("fit", {}, "count"), ("compare", {"models": "nb"}, "nb")])
def test_the_predictive_plots_take_a_saved_run(command, options, name):
    table = one_gene(60)
    getattr(burstfit, command)(table, out="run", draws=100, **options)
    run = az.from_netcdf("run/posterior.nc")
    replicates = run.posterior_predictive[name]
    assert replicates.shape == run.log_likelihood[name].shape == (1, 100, 60)
    assert float(replicates.mean()) == pytest.approx(table["count"].mean(), rel=0.1)
    assert np.corrcoef(replicates.mean(("chain", "draw")), table.size_factor)[0, 1] > 0.9
    az.plot_ppc_rootogram(run, var_names=None if command == "fit" else name, backend="matplotlib")
    plt.close("all")


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_many_cells_keep_fewer_draws_each_and_the_same_score(monkeypatch):
    table = one_gene(300)
    whole = burstfit.fit(table, model="nb").posterior
    monkeypatch.setattr("burstfit.commands.saving._POINTWISE_VALUES", 1000)
    burstfit.fit(table, model="nb", out="run")
    small = az.from_netcdf("run/posterior.nc")
    assert small.posterior.sizes["draw"] == 1000 and small.posterior_predictive.sizes["draw"] == 100
    np.testing.assert_allclose(small.log_likelihood["count"], whole.log_likelihood["count"][:, :100], atol=1e-3)
    assert az.loo(small).elpd == pytest.approx(az.loo(whole).elpd, abs=0.7)
