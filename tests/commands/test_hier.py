import numpy as np
import pandas as pd
import pytest

import burstfit
from benchmarks.hier_truth import TYPICAL, draw_counts, draw_genes, population_of, with_a_stray_cell, with_genes
from burstfit.commands.fit.learned_prior import predicted_prior, with_learned_prior
from burstfit.errors import InputError, UsageError
from burstfit.inference.hierarchy import gibbs
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

INSTANT = dict(list(TYPICAL.items())[:5])
EFFECTS = {"beta_log_frequency[length]": 0.0, "beta_log_frequency[promoter=tata]": -0.6}
EFFECTS |= {"beta_log_size[length]": -2e-4, "beta_log_size[promoter=tata]": 0.8}
FIBROBLASTS = {
    "telegraph": (
        -8585.2,
        [(0.56, 0.39, 0.74), (0.85, 0.62, 1.09), (0.38, 0.27, 0.52), (0.35, 0.22, 0.50), (0.26, -0.22, 0.73)],
        [(2.63, 1.80, 3.83), (0.71, 0.13, 1.36)],
    ),
    "nb": (
        -8587.7,
        [(0.75, 0.59, 0.91), (0.51, 0.36, 0.65), (0.44, 0.32, 0.59), (0.39, 0.27, 0.54), (-0.10, -0.47, 0.31)],
        [],
    ),
}


def few_genes(population=INSTANT, genes=8, cells=40):
    rng = np.random.default_rng(0)
    return draw_counts(rng, draw_genes(rng, population, genes), cells)


@pytest.fixture(scope="module")
def known():
    """The true log rates of 250 genes, their counts, and a run with their two covariates."""
    rng = np.random.default_rng(0)
    terms = np.array([rng.uniform(500, 6000, 250), rng.random(250) < 0.3])
    shifts = np.reshape(list(EFFECTS.values()), (2, 2)) @ (terms - terms.mean(axis=1, keepdims=True))
    truth = draw_genes(rng, INSTANT, 250, shifts)
    info = pd.DataFrame({"gene": truth.index, "length": terms[0], "promoter": np.where(terms[1], "tata", "cpg")})
    counts = draw_counts(rng, truth, 40)
    covariates = {"gene_info": info[::-1], "covariate": ["length", "promoter"]}
    return truth, counts, burstfit.hier(counts, model="nb", plain=True, draws=1200, **covariates)


@pytest.mark.parametrize("model", FIBROBLASTS)
def test_the_fibroblasts_match_the_reference(shared, model):
    result = burstfit.hier(
        shared / "data/larsson_fibroblasts.csv", count="c57", where="phase=G1", model=model, plain=True
    )
    (elpd, bursts, koff), found = FIBROBLASTS[model], population_of(result)
    expected = np.array(bursts + koff)
    assert (abs(found[["mean", "lower", "upper"]] - expected) < (expected[:, 2:] - expected[:, 1:2]) / 4).all(axis=None)
    assert found["r_hat"].max() < 1.01
    assert found["ess"].min() >= 400
    assert result.tables["overall.tsv"].frame()["elpd_loo"][0] == pytest.approx(elpd, abs=1)


def test_a_population_and_its_effects_are_recovered(known):
    """The truth is that of the genes that were drawn: a regression on their true rates."""
    rates, _, result = known
    terms = result.posterior["constant_data"]["covariate_value"].to_numpy()
    design = np.column_stack([np.ones(len(terms)), terms - terms.mean(axis=0)])
    fitted = np.linalg.lstsq(design, rates)[0]
    rest, found = rates - design @ fitted, population_of(result)
    assert found.index.tolist() == [*INSTANT, *EFFECTS, "beta_log_mean[length]", "beta_log_mean[promoter=tata]"]
    assert set(found["identified"]) == {"yes"}
    found = found.iloc[:-2]
    truth = [*fitted[0], *rest.std(), rest.corr().iloc[0, 1], *fitted[1:].T.ravel()]
    assert (abs(found["mean"] - truth) < 3 * found["sd"]).all()
    assert found.loc["beta_log_size[promoter=tata]", "lower"] > 0.4
    assert found.loc["beta_log_size[length]", "upper"] < -1e-4


def test_genes_are_nearer_their_truth_than_when_fitted_alone(known):
    truth, counts, result = known
    pooled, alone = (
        result.table.set_index("gene"),
        burstfit.fit(counts, model="nb", plain=True, jobs=1).table.set_index("gene"),
    )
    for name, values in truth.items():
        errors = [np.mean((np.log(table[name]) - values) ** 2) for table in (pooled, alone)]
        assert errors[0] < 0.8 * errors[1]
        held = np.exp(values).between(pooled[f"{name}_lower"], pooled[f"{name}_upper"])
        assert held.mean() == pytest.approx(0.89, abs=0.07)
    assert pooled["identified"].equals(alone["identified"])


def test_the_saved_draws_hold_the_population_with_its_genes(known):
    truth, _, result = known
    draws = result.posterior["posterior"]
    assert draws["burst_size"].dims == ("chain", "draw", "gene")
    assert draws["beta_log_size"]["covariate"].values.tolist() == ["length", "promoter=tata"]
    assert result.posterior["constant_data"]["covariate_value"].shape == (len(truth), 2)
    # Only in draws that belong together does the population's mean follow its genes'.
    assert (
        np.corrcoef(np.log(draws["burst_size"]).mean("gene").values.ravel(), draws["mu_log_size"].values.ravel())[0, 1]
        > 0.4
    )


def test_in_the_textbook_model_genes_without_a_molecule_get_estimates_and_move_the_population():
    population = INSTANT | {"mu_log_frequency": -4.0, "sd_log_frequency": 1.5, "rho": 0.0}
    counts = few_genes(population, 300, 30)
    result = burstfit.hier(counts, model="nb", draws=100, plain=True)
    silent = result.table.query("status == 'all_zero'")
    assert len(silent) > 100
    assert 0 < silent["mean"].max() < result.table.query("status == 'ok'")["mean"].median()
    found = population_of(result).loc["mu_log_frequency"]
    assert abs(found["mean"] + 4) < 3 * found["sd"]
    without = burstfit.hier(counts[~counts["gene"].isin(silent["gene"])], model="nb", draws=100)
    assert population_of(without).loc["mu_log_frequency", "lower"] > -3.5


def test_a_stray_cell_in_every_gene_leaves_the_population_where_it_was():
    counts = few_genes(genes=20, cells=200)
    spoilt = with_a_stray_cell(counts, 10)
    clean, found, textbook = (
        burstfit.hier(table, model="nb", draws=100, plain=plain)
        for table, plain in [(counts, False), (spoilt, False), (spoilt, True)]
    )
    lower, upper = population_of(clean)["lower"], population_of(clean)["upper"]
    assert population_of(found)["estimate"].between(lower, upper).all()
    assert not population_of(textbook)["estimate"].between(lower, upper).all()
    assert found.table["outliers"].median() == pytest.approx(1, abs=0.1)
    assert set(found.table["status"]) == {"ok"}


def test_copies_divide_the_frequency():
    counts = few_genes(genes=40)
    one, two = (burstfit.hier(counts, model="nb", copies=copies) for copies in (1, 2))
    shift = population_of(one)["mean"] - population_of(two)["mean"]
    assert shift["mu_log_frequency"] == pytest.approx(np.log(2), abs=0.04)
    np.testing.assert_allclose(two.table["mean"], one.table["mean"], rtol=0.04)


def test_nuts_samples_the_same_model():
    counts = with_genes(few_genes(genes=6, cells=20), np.zeros((2, 20), int))
    options = {
        "gene_info": pd.DataFrame({"gene": counts["gene"].unique(), "rank": [1, 2, 3, 4, 5, 6, 3, 4]}),
        "covariate": "rank",
    }
    own, nuts = (burstfit.hier(counts, model="nb", sampler=sampler, jobs=1, **options) for sampler in ("gibbs", "nuts"))
    np.testing.assert_allclose(own.table["in_population"], nuts.table["in_population"], atol=0.03)
    own, nuts = population_of(own), population_of(nuts)
    assert (abs(own["mean"] - nuts["mean"]) < 4 * own["sd"] * np.sqrt(1 / own["ess"] + 1 / nuts["ess"])).all()
    np.testing.assert_allclose(own["sd"], nuts["sd"], rtol=0.2)


def test_chains_that_are_cut_short_say_so_and_give_no_prior(monkeypatch, caplog):
    monkeypatch.setattr(gibbs, "MOST_SWEEPS_PER_DRAW", 0.001)
    caplog.set_level("INFO", "burstfit")
    result = burstfit.hier(few_genes(), model="nb", draws=5000)
    assert set(result.table["status"]) == {"unconverged"}
    assert "has NOT converged" in caplog.text
    with pytest.raises(InputError, match="has not converged"):
        burstfit.fit(few_genes(), model="nb", prior_from=result)


def test_an_interrupted_run_goes_on_to_the_same_result(monkeypatch, caplog):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    counts = few_genes()
    whole = burstfit.hier(counts, model="nb")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gibbs, "CHECKPOINT_SECONDS", 0)
        patch.setattr(gibbs, "needed_length_ratio", interrupt)
        burstfit.hier(counts, model="nb", out="run")
    caplog.set_level("INFO", "burstfit")
    assert burstfit.hier(counts, model="nb", out="run").tables == whole.tables
    assert "Resuming the chains" in caplog.text


def test_size_levels_that_are_too_coarse_are_found_out(monkeypatch):
    rng = np.random.default_rng(0)
    counts = draw_counts(rng, draw_genes(rng, TYPICAL | {"mu_log_size": 3.0, "mu_log_koff": 0.0}, 3), 80, size_sd=1.0)
    assert set(burstfit.hier(counts, draws=100).table["status"]) == {"ok"}
    monkeypatch.setattr(Likelihood, "refine", lambda self, x: False)
    assert "unconverged" in set(burstfit.hier(counts, draws=100).table["status"])


def test_the_learned_prior_describes_the_genes_with_their_covariates(known):
    truth, counts, result = known
    prior = with_learned_prior(make_model("nb"), result, {}).prior
    np.testing.assert_allclose(prior.means, truth.mean(), atol=0.1)
    np.testing.assert_allclose(prior.sds, truth.std(), atol=0.1)
    assert prior.correlation == pytest.approx(truth.corr().iloc[0, 1], abs=0.12)
    draws = {name: values.values for name, values in result.posterior["population"].dataset.items()}
    own = predicted_prior(make_model("nb"), draws, np.array([0.0, 1.0]))
    assert own.means[1] - prior.means[1] == pytest.approx(draws["beta_log_size"][..., 1].mean())
    assert draws["sd_log_size"].mean() < own.sds[1] < prior.sds[1]
    fitted = burstfit.fit(counts, gene="g1", model="nb", prior_from=result, prior="burst_size=7,0.1")
    used = fitted.record["settings"]["prior"]
    assert used["burst_size"] == {"median": 7, "log_sd": 0.1}
    assert used["burst_frequency"]["log_sd"] == prior.sds[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give model='nb'"),
        ({"model": "nb", "copies": 2}, "are for copies=1"),
        ({"model": "nb", "flat_prior": True}, "`flat_prior` and `prior_from`"),
    ],
)
def test_a_population_that_does_not_fit_is_refused(known, options, message):
    with pytest.raises(UsageError, match=message):
        burstfit.fit(known[1], prior_from=known[2], **options)


def test_only_a_run_of_hier_gives_a_prior():
    with pytest.raises(InputError, match="needs a run of hier"):
        burstfit.fit(few_genes(), prior_from=burstfit.fit(few_genes(), gene="g1"))
