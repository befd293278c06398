"""`hier` with silent genes and freaks, and what its population's table claims."""

import anndata
import numpy as np
import pandas as pd
import pytest

import burstfit
from benchmarks.hier_truth import TYPICAL, draw_counts, draw_genes, population_of, with_genes
from burstfit.commands.fit.learned_prior import with_learned_prior
from burstfit.commands.hier.covariates import make_terms
from burstfit.commands.hier.population_claims import determined
from burstfit.commands.hier.population_summary import in_reported_units
from burstfit.commands.hier.selection import default_model
from burstfit.data.cells import Cells, Measurement
from burstfit.errors import InputError, UsageError
from burstfit.inference.diagnostics.excess_variance import excess_variance_z
from burstfit.inference.hierarchy import gibbs
from burstfit.inference.hierarchy.sweeps import FEW_GENES
from burstfit.models import make_model
from burstfit.models.population import Population

INSTANT = dict(list(TYPICAL.items())[:5])
QUICK = {"model": "nb", "draws": 100, "jobs": 1, "extrinsic": "none"}
CELLS = 80


@pytest.fixture(autouse=True, scope="module")
def short_chains():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gibbs, "_FEW_GENES_LENGTHENING", 1)
        yield


@pytest.fixture(scope="module")
def clean():
    rng = np.random.default_rng(0)
    counts = draw_counts(rng, draw_genes(rng, INSTANT, 40), CELLS)
    return counts, population_of(burstfit.hier(counts, **QUICK))


def shifts(result, clean):
    """How far the population has moved from the clean one, in its sds."""
    return ((population_of(result)["mean"] - clean["mean"]) / clean["sd"]).dropna().abs()


def annotated(counts, **var):
    """Counts (cells, genes) of equal size, as an AnnData."""
    return anndata.AnnData(counts, var=pd.DataFrame(var, index=[f"g{gene}" for gene in range(counts.shape[1])]))


def test_silent_genes_are_counted_and_leave_the_population_and_its_prior_alone(clean):
    counts, expected = clean
    counts = with_genes(counts, np.zeros((60, CELLS), int))
    result = burstfit.hier(counts, **QUICK)
    assert shifts(result, expected).max() < 0.4
    assert population_of(result).loc["silent_share", "estimate"] == pytest.approx(0.6, abs=0.02)
    silent = result.table.query("status == 'all_zero'")
    assert silent["in_population"].max() < 0.01
    assert silent["burst_size"].isna().all()
    assert with_learned_prior(make_model("nb"), result, {}).prior.sds[0] < 1
    assert "60% of the genes are silent" in " ".join(text.get_text() for text in burstfit.plot(result).texts).replace(
        "\n", " "
    )
    assert shifts(burstfit.hier(counts, plain=True, **QUICK), expected).max() > 5


def test_freaks_get_the_estimates_of_fit_and_do_not_set_rho(clean):
    counts, expected = clean
    counts = with_genes(counts, [np.full(CELLS, 50), [200, 150, 90] + [0] * (CELLS - 3)])
    result = burstfit.hier(counts, **QUICK)
    assert shifts(result, expected).max() < 0.5
    rows = result.table.set_index("gene")
    assert rows.query("in_population < 0.5").index.tolist() == ["x1", "x2"]
    alone = burstfit.fit(counts, model="nb", gene=["x1", "x2"], jobs=1).table
    np.testing.assert_allclose(rows.loc[["x1", "x2"], "burst_size"], alone["burst_size"], rtol=0.15)
    assert shifts(burstfit.hier(counts, plain=True, **QUICK), expected).max() > 3


@pytest.mark.parametrize("bursty_levels", ["b", "ab"])
def test_an_effect_on_a_rate_needs_bursting_on_both_its_sides(bursty_levels):
    rng = np.random.default_rng(0)
    level = np.repeat(["a", "b"], 30)
    means = np.exp(rng.normal(0.5, 0.3, 60) + (level == "b"))
    activity = np.where(np.isin(level, list(bursty_levels)), rng.exponential(size=(CELLS, 60)), 1)
    table = annotated(rng.poisson(means * activity), level=level)
    found = population_of(burstfit.hier(table, covariate="level", size_factor="none", **QUICK))
    claimed = found["identified"] == "yes"
    assert claimed["beta_log_frequency[level=b]"] == claimed["beta_log_size[level=b]"] == (bursty_levels == "ab")
    assert claimed["mu_log_size"] == (bursty_levels == "ab")
    assert claimed["beta_log_mean[level=b]"]
    assert found.loc["beta_log_mean[level=b]", "estimate"] == pytest.approx(1, abs=0.2)


def test_droplet_counts_without_bursting_converge_soon_and_give_only_the_effect_on_the_mean():
    rng = np.random.default_rng(0)
    covariate = rng.normal(size=560)
    means = np.exp(-4.4 + 1.5 * covariate + rng.normal(0, 0.8, 560)) * (rng.random(560) > 0.2)
    counts = rng.poisson(means, (CELLS, 560))
    assert np.count_nonzero(counts.any(axis=0)) > FEW_GENES
    assert np.mean(~counts.any(axis=0)) > 0.5
    result = burstfit.hier(annotated(counts, level=covariate), covariate="level", size_factor="none", **QUICK)
    overall = result.tables["overall.tsv"].frame().iloc[0]
    assert overall["status"] == "ok"
    assert overall["draws"] <= 2000
    found = population_of(result)
    assert found.query("identified == 'yes'").index.tolist() == ["silent_share", "beta_log_mean[level]"]
    assert found.loc["beta_log_mean[level]", "estimate"] == pytest.approx(1.5, abs=0.15)
    assert found.loc["silent_share", "estimate"] == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize(("bursty", "with_koff", "expected"), [(3, 0, 0), (40, 3, 5), (40, 4, 7)])
def test_a_few_genes_do_not_speak_for_the_population(bursty, with_koff, expected):
    terms = make_terms(pd.DataFrame(index=range(100)), {}, np.ones(100, bool))
    excess_z = np.where(np.arange(100) < bursty, 500.0, 0.0)
    identified = ["burst_size,koff"] * with_koff + ["burst_size"] * (bursty - with_koff)
    found = determined(Population(make_model("telegraph"), terms.features), terms, excess_z, identified)
    assert found.tolist() == [True] * expected + [False] * (7 - expected)


@pytest.mark.parametrize(("mean_z", "expected"), [(0.05, False), (0.4, True)])
def test_a_minute_excess_in_very_many_genes_determines_nothing(mean_z, expected):
    terms = make_terms(pd.DataFrame(index=range(20_000)), {}, np.ones(20_000, bool))
    excess_z = np.random.default_rng(0).normal(mean_z, 1, 20_000)
    found = determined(Population(make_model("nb"), terms.features), terms, excess_z, [])
    assert found.tolist() == [expected] * 5


def test_the_effect_on_the_mean_is_the_slope_of_the_genes_log_means():
    rng, model = np.random.default_rng(0), make_model("telegraph")
    covariate = rng.normal(5, 2, 100_000)
    terms = make_terms(pd.DataFrame({"c": covariate}), {}, np.ones(len(covariate), bool))
    slow = TYPICAL | {"mu_log_koff": 0.5, "rho": 0.0}
    rates = draw_genes(rng, slow, len(covariate), np.outer([1.0, -0.2], terms.features[0])).to_numpy().T
    log_means = rates[1] - np.logaddexp(-rates[0], -rates[2])
    theta = np.array([*slow.values(), 1.0, -0.2])[:, None, None]
    found = in_reported_units(Population(model, terms.features), terms, theta)[-1].item()
    assert found == pytest.approx(np.polyfit(covariate, log_means, 1)[0], abs=0.004)


@pytest.mark.parametrize(("mean", "technical_fano"), [(0.1, 0), (20, 0), (5, 0.6)])
def test_the_excess_variance_of_poisson_counts_is_standard(mean, technical_fano):
    rng = np.random.default_rng(0)
    sizes, per_molecule = rng.lognormal(0, 0.4, 200), 1 + technical_fano / 2
    molecules = rng.poisson(mean / per_molecule * sizes, (1000, 200))
    counts = molecules + rng.negative_binomial(np.maximum(molecules, 1e-12), 1 / per_molecule)
    z = [excess_variance_z(Cells(counts=own, sizes=sizes, measurement=Measurement(technical_fano))) for own in counts]
    assert np.mean(z) == pytest.approx(0, abs=0.12)
    assert np.std(z) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("genes", "mean", "model"), [(1001, 0.05, "nb"), (1001, 0.2, "telegraph"), (900, 0.05, "telegraph")]
)
def test_only_many_faint_genes_get_instant_bursts_by_default(genes, mean, model):
    counts = np.random.default_rng(0).poisson(mean, (CELLS, genes))
    counts[:, : 2 * genes // 3] = 0
    assert default_model(burstfit.read_counts(annotated(counts), size_factor="none")) == model


@pytest.fixture(scope="module")
def three_levels():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.repeat([1, 2, 6], 8) * rng.exponential(size=(CELLS, 24)))
    return annotated(counts, kind=pd.Categorical(np.repeat(["a", "b", "c=d"], 8)), length=rng.normal(size=24))


def test_a_baseline_is_honoured_and_shown_and_covariates_come_from_var(cli, three_levels):
    three_levels.write_h5ad("cells.h5ad")
    options = ["--model", "nb", "--draws", 100, "--size-factor", "none", "--out", "run", "--format", "table"]
    ran = cli("hier", "cells.h5ad", "--covariate", "kind", "--baseline", "kind=c=d", *options)
    assert "kind=a is against c=d" in ran.err
    found = population_of(burstfit.load("run")).loc[["beta_log_mean[kind=a]", "beta_log_mean[kind=b]"]]
    assert found["baseline"].tolist() == ["c=d", "c=d"]
    np.testing.assert_allclose(found["estimate"], np.log([1 / 6, 2 / 6]), atol=0.2)


@pytest.mark.parametrize(
    ("baseline", "error", "message"),
    [
        ("kind=z", InputError, "no gene of the population has 'z'"),
        ("b", UsageError, "Give COL=LEVEL"),
        ("length=0", UsageError, "holds numbers"),
        (["kind=a", "kind=b"], UsageError, "two levels"),
    ],
)
def test_a_baseline_that_cannot_be_one_is_refused(three_levels, baseline, error, message):
    with pytest.raises(error, match=message):
        burstfit.hier(three_levels, covariate=["kind", "length"], baseline=baseline)
