import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import burstfit
from burstfit.inference import importance
from burstfit.inference.diagnostics.identified import observed_means
from burstfit.inference.diagnostics.predictive import expected_histograms
from burstfit.kinetics.grid import table_grid
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.models.nulls import BestFit, never_switching
from tests.oracles import disagreement, simulated_cells

DYNC1H1 = {"gene": "Dync1h1", "count": "c57", "where": {"phase": "G1"}}


def ends(row, name):
    return [row[name + ending] for ending in ("", "_lower", "_upper")]


def long_table(counts, sizes=1.0):
    """From (genes, cells)."""
    genes, cells = np.indices(np.shape(counts))
    columns = {"gene": np.char.add("g", genes.astype(str)), "cell": cells, "count": counts}
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}).assign(
        size_factor=np.broadcast_to(sizes, genes.shape).ravel()
    )


def beta_poisson(rng, shape, kon, koff, ksyn):
    return rng.poisson(ksyn * rng.beta(kon, koff, shape))


def test_agrees_with_every_reference_row(shared, cli):
    for _, expected in pd.read_csv(shared / "reference/posteriors.tsv", sep="\t").iterrows():
        arguments = [shared / "data" / expected.file, "--gene", expected.gene, "--model", expected.model, "--plain"]
        if expected.model == "poisson":
            arguments += ["--prior", "mean=2.71828,1.5"]
        found = cli("fit", *arguments, *expected.options.split(), "--draws", 4000, "--no-save").table.iloc[0]
        assert found.cells == expected.cells
        assert found.log_evidence == pytest.approx(expected.log_evidence, abs=0.1)
        for name in ("mean", "burst_frequency", "burst_size", "koff"):
            if not np.isnan(expected[name]):
                allowed = [0.1, 0.25, 0.25] if name == "koff" else 0.1
                assert (disagreement(ends(found, name), ends(expected, name)) < allowed).all(), (expected.gene, name)


def test_dync1h1_agrees_with_the_reference_by_default_too(shared):
    rows = pd.read_csv(shared / "reference/posteriors.tsv", sep="\t").query(
        "gene == 'Dync1h1' and model == 'telegraph'"
    )
    expected = rows.iloc[0]
    found = burstfit.fit(shared / "data/larsson_fibroblasts.csv", draws=4000, **DYNC1H1).table.iloc[0]
    for name, allowed in {"mean": 0.1, "burst_frequency": 0.1, "burst_size": 0.1, "koff": [0.1, 0.25, 0.25]}.items():
        assert (disagreement(ends(found, name), ends(expected, name)) < allowed).all(), name


def test_sensitivity_on_dync1h1(shared):
    row = burstfit.fit(shared / "data/larsson_fibroblasts.csv", sensitivity=True, draws=4000, **DYNC1H1).table.iloc[0]
    assert (row.burst_size_short, row.burst_size_long) == pytest.approx((3.4, 12.7), rel=0.05)


def test_fit_p_is_small_for_wrong_models_on_real_genes(shared):
    assert burstfit.fit(shared / "data/larsson_fibroblasts.csv", model="poisson", **DYNC1H1).table.fit_p[0] < 1e-3
    assert burstfit.fit(shared / "data/singer_smfish.csv", gene="Rex1", model="nb").table.fit_p[0] < 1e-3


@pytest.mark.parametrize(
    ("make", "listed"),
    [
        (lambda rng: beta_poisson(rng, (40, 160), 0.5, 10, 105), (1, 1, 0)),
        (lambda rng: beta_poisson(rng, (40, 1000), 0.3, 0.3, 10), (1, 1, 1)),
        (lambda rng: rng.poisson(5, (40, 160)), (0, 0, 0)),
        (lambda rng: rng.poisson(8, (40, 300)) * (rng.random((40, 300)) < 0.6), (0, 0, 0)),
        (lambda rng: rng.multinomial(3, np.full(100, 0.01), 40), (0, 0, 0)),
    ],
)
def test_identified_lists_what_the_data_determine(make, listed):
    identified = burstfit.fit(long_table(make(np.random.default_rng(0)))).table.identified
    shares = [identified.str.contains(rate).mean() for rate in ("burst_frequency", "burst_size", "koff")]
    assert shares == pytest.approx(listed, abs=0.08)


def test_a_narrow_prior_lists_no_rate():
    table = long_table(beta_poisson(np.random.default_rng(1), (5, 160), 0.5, 10, 105))
    found = burstfit.fit(table, prior={"koff": (30, 0.05)}).table
    assert set(found.identified) == {"burst_frequency,burst_size"}
    assert found.koff.between(29, 31).all()


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("rates", [(0.05, 0.1, 9), (0.5, 10, 8), (50, 1, 4)])
def test_the_frozen_promoter_is_fitted_to_its_optimum(rates, copies):
    cells, on = simulated_cells(2, 120, *rates, size_sd=0.4, copies=copies), np.arange(copies + 1)[:, None]

    def cost(point):
        shares = stats.binom.pmf(on, copies, 1 / (1 + np.exp(-point[0])))
        return -np.log((shares * stats.poisson.pmf(cells.counts, on * np.exp(point[1]) * cells.sizes)).sum(0)).sum()

    best = -optimize.minimize(cost, [0, np.log(cells.counts.mean())], method="Nelder-Mead").fun
    likelihood = Likelihood(make_model("telegraph", copies=copies), cells)
    likelihood.resolution = 9
    fit = BestFit(np.zeros(3), observed_means(likelihood), likelihood.log_likelihood_under)
    assert never_switching((), fit, copies).best_log_likelihood() == pytest.approx(best, abs=0.05)


def test_fit_p_is_rarely_small_under_the_model_and_catches_dropout():
    rng = np.random.default_rng(3)
    sizes = rng.lognormal(0, 0.4, 300)
    counts = rng.poisson(40 * sizes * rng.beta(3, 10, (150, 300)))
    assert (burstfit.fit(long_table(counts, sizes), jobs=1).table.fit_p < 0.01).sum() <= 3
    dropped = counts[:20] * (rng.random((20, 300)) > 0.3)
    assert (burstfit.fit(long_table(dropped, sizes), model="nb").table.fit_p < 0.01).all()


def test_fit_p_sees_times_and_sites():
    rates = {"kon": 1.5, "koff": 3, "burst_size": 8, "genes": 12, "cells": 300}
    course = burstfit.simulate(times=[0, 0.2, 0.5, 2], start="off", **rates)
    backwards = course.assign(time=course.time.replace({0.2: 2, 2: 0.2}))
    sited = burstfit.simulate(sites=True, **rates)
    sited["site"] = sited.site.where(np.arange(len(sited)) % 5 > 0)
    inverted = sited.assign(site=1 - sited.site)
    timed = {"time": "time", "time_unit": "lifetimes", "start": "off"}
    for right, wrong, options in ((course, backwards, timed), (sited, inverted, {"site": "site"})):
        assert burstfit.fit(right, draws=200, **options).table.fit_p.median() > 0.15
        assert burstfit.fit(wrong, draws=200, **options).table.fit_p.max() < 0.01


@pytest.mark.parametrize("rates", [(1, 5, 20), (200, 1, 150)])
def test_expected_histograms_match_the_sum_over_cells(rates):
    model, cells = make_model("telegraph"), simulated_cells(4, 400, *rates, size_sd=0.4)
    x = np.log([[rates[0]], [rates[2] / rates[1]], [rates[1]]])
    exact = np.exp(model.log_pmf(x, table_grid(300, np.sort(cells.sizes)))).reshape(400, -1).sum(axis=0)
    assert np.abs(np.cumsum(expected_histograms(model, cells, x, 300)[:, 0] - exact)).max() < 1


def test_copies_and_size_factors_recover_the_rates_of_one_copy():
    cells = simulated_cells(5, 3000, 0.5, 2, 20, size_sd=0.5, copies=2)
    row = burstfit.fit(long_table([cells.counts], cells.sizes), copies=2, ci=0.999).table.iloc[0]
    for name, truth in {"burst_frequency": 0.5, "burst_size": 10, "koff": 2, "ksyn": 20, "mean": 8}.items():
        assert row[f"{name}_lower"] < truth < row[f"{name}_upper"] < 3 * row[f"{name}_lower"]


def test_every_gene_gets_a_row_and_only_ok_ones_get_estimates(monkeypatch):
    counts = np.random.default_rng(6).poisson(4, (4, 30)).astype(float)
    counts[1], counts[2, 5:], counts[3, 0] = 0, np.nan, 200_000
    found = burstfit.fit(long_table(counts)).table
    assert list(found.status) == ["ok", "all_zero", "too_few_cells", "too_large"]
    assert list(found.burst_size.notna()) == [True, False, False, False]
    assert (found.cells[2], found.missing[2]) == pytest.approx((5, 25 / 30))
    monkeypatch.setattr(importance, "_MOST_ROUNDS", 1)
    starved = burstfit.fit(long_table(counts), gene="g0").table.iloc[0]
    assert starved.status == "unconverged" and np.isnan(starved.burst_size) and starved.ess < 1000


def test_a_row_depends_on_the_seed_and_not_on_other_genes():
    table = long_table(np.random.default_rng(7).poisson(2, (120, 20)))
    among_many, alone = burstfit.fit(table, jobs=1).table.iloc[[17]], burstfit.fit(table, gene="g17").table
    pd.testing.assert_frame_equal(among_many.reset_index(drop=True), alone)
    assert burstfit.fit(table, gene="g17", seed=2).table.koff[0] != alone.koff[0]


def test_half_life_converts_to_hours():
    row = burstfit.fit(long_table(beta_poisson(np.random.default_rng(8), (1, 80), 1, 2, 20)), half_life=3).table.iloc[0]
    lifetime = 3 / np.log(2)
    assert row.burst_frequency_per_h == pytest.approx(row.burst_frequency / lifetime, rel=1e-4)
    assert row.burst_duration_h_lower == pytest.approx(lifetime / row.koff_upper, rel=1e-4)


def test_the_saved_run_opens_in_arviz(tmp_path):
    import arviz as az

    table = long_table(beta_poisson(np.random.default_rng(9), (1, 80), 1, 2, 20)).assign(dish=["a/b", "=1+1"] * 40)
    result = burstfit.fit(table, by="dish", model="nb", plain=True, out="run")
    assert {path.name for path in (tmp_path / "run").glob("[!.]*")} == {"run.json", "summary.tsv", "posterior.nc"}
    assert json.loads((tmp_path / "run/run.json").read_text())["format_version"] == 2
    data = az.from_netcdf("run/posterior.nc")
    for _, row in result.table.iterrows():
        draws = data.posterior.sel(gene="g0", group=row.group)
        assert float(draws["burst_size"].median()) == pytest.approx(row.burst_size, rel=0.05)
        cells = table[table.dish == row.group]
        shape, size = (draws[name].to_numpy().reshape(-1, 1) for name in ("burst_frequency", "burst_size"))
        saved = data.log_likelihood["count"].sel(cell=cells.cell.astype(str).to_numpy())[0]
        np.testing.assert_allclose(saved, stats.nbinom.logpmf(cells["count"], shape, 1 / (1 + size)), atol=1e-3)
    assert az.loo(data).n_data_points == 80


def test_python_calls_write_nothing_unless_asked(tmp_path):
    result = burstfit.fit(long_table([np.arange(20)]))
    assert result.posterior.posterior["koff"].shape == (1, 1000, 1)
    assert not list(tmp_path.iterdir())
    with pytest.raises(TypeError, match="genes"):
        burstfit.fit(long_table([np.arange(20)]), genes="g0")
