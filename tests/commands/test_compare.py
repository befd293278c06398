from dataclasses import replace
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import burstfit
from burstfit.commands.compare import gene as gene_compare
from burstfit.commands.compare.gene import cell_scores, draws_name
from burstfit.data.cells import Cells
from burstfit.inference.diagnostics.loo import loo
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model, model_from

OWN_COLUMNS = ["log_evidence", "log_evidence_se", "elpd_loo", "p_loo", "high_k", "ess"]
CELLS = 200


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.3, CELLS)
    sizes /= sizes.mean()
    rates = {
        "steady": np.full(CELLS, 4.0),
        "bursty": rng.gamma(1, 5, CELLS),
        "slow": 20 * rng.beta(0.3, 0.3, CELLS),
        "two": rng.gamma(10, np.where(rng.random(CELLS) < 0.5, 0.5, 6)),
        "silent": np.zeros(CELLS),
    }
    cells = {"cell": [f"c{cell}" for cell in range(CELLS)], "size_factor": sizes, "half": ["a", "b"] * (CELLS // 2)}
    table = pd.concat(pd.DataFrame(cells | {"gene": g, "count": rng.poisson(r * sizes)}) for g, r in rates.items())
    table.to_csv("counts.csv", index=False)
    return table


def test_each_gene_gets_its_own_model_and_odds_that_follow_the_evidence(counts, cli):
    table = cli("compare", "counts.csv", "--models", "poisson,nb,telegraph,nb-mixture", "--jobs", 1).table
    by_gene = table.pivot(index="gene", columns="model", values="probability")
    assert by_gene.poisson.steady > 0.5 and by_gene.telegraph.slow > 0.9 and by_gene["nb-mixture"].two > 0.99
    assert by_gene.poisson.bursty < 1e-20
    for _, rows in table[table.status == "ok"].groupby("gene"):
        np.testing.assert_allclose(rows.probability, softmax(rows.log_evidence.to_numpy()), rtol=2e-3)
        np.testing.assert_allclose(rows.elpd_diff, rows.elpd_loo - rows.elpd_loo.max(), atol=2e-3)
    silent = table[table.gene == "silent"]
    assert list(silent.status) == ["all_zero"] * 4
    assert silent[[*OWN_COLUMNS, "probability"]].isna().all(axis=None)


def test_a_row_depends_on_no_other_model_or_gene_and_has_fits_evidence(counts):
    together = burstfit.compare(counts, prior="koff=3,1", jobs=1).table.set_index(["gene", "model"])
    for model, prior in (("nb", None), ("telegraph", "koff=3,1")):
        alone = burstfit.compare(counts, models=model, gene="slow", prior=prior).table.iloc[0]
        assert list(alone[OWN_COLUMNS]) == list(together.loc[("slow", model), OWN_COLUMNS])
        assert alone.log_evidence == burstfit.fit(counts, model=model, gene="slow", prior=prior).table.log_evidence[0]


def test_unsized_is_the_model_without_the_size_factor(counts):
    both = burstfit.compare(counts, models=["nb", "nb:unsized"], gene="steady").table
    without = burstfit.compare(counts, models="nb", gene="steady", size_factor="none").table
    assert both.log_evidence[1] == without.log_evidence[0] < both.log_evidence[0] - 5


def test_loo_is_exact_leave_one_out(counts):
    gene = counts[counts.gene == "steady"]
    log_means = np.linspace(1, 2, 2001)
    pointwise = stats.poisson.logpmf(gene[["count"]], gene[["size_factor"]].to_numpy() * np.exp(log_means))
    joint = pointwise.sum(axis=0) + stats.norm.logpdf(log_means, np.log(4), np.hypot(1.5, 1.5))
    exact = np.sum(logsumexp(joint) - logsumexp(joint - pointwise, axis=1))
    row = burstfit.compare(counts, models="poisson", gene="steady", draws=4000, plain=True).table.iloc[0]
    assert row.elpd_loo == pytest.approx(exact, abs=0.1)


def test_arviz_takes_a_single_genes_run_and_gives_the_same_scores(counts):
    table = burstfit.compare(counts, gene="slow", out="run").table.set_index("model")
    saved = az.from_netcdf("run/posterior.nc")
    scores = {model: az.loo(saved, var_name=model, pointwise=True) for model in table.index}
    theirs = az.compare(scores, round_to="none").loc[table.index]
    ours = table[["elpd_loo", "p_loo", "elpd_diff", "dse"]]
    np.testing.assert_allclose(ours, theirs[["elpd", "p", "elpd_diff", "dse"]].astype(float), atol=0.005)
    assert list(table.high_k) == [int((own.pareto_k > own.good_k).sum()) for own in scores.values()]

    alone = burstfit.compare(counts, gene="slow", models="nb:unsized", sampler="tempering", draws=400, out="one")
    assert az.loo(az.from_netcdf("one/posterior.nc")).elpd == pytest.approx(alone.table.elpd_loo[0], abs=0.05)


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_an_outlier_is_counted_in_high_k():
    data = pd.DataFrame({"cell": range(21), "gene": "g", "count": [1, 2] * 10 + [400]})
    result = burstfit.compare(data, models="poisson", plain=True)
    assert result.table.high_k[0] == (az.loo(result.posterior, pointwise=True).pareto_k > 2 / 3).sum() == 1


def test_scores_are_the_same_for_cells_taken_in_parts_or_once_for_each_value(monkeypatch):
    rng, model = np.random.default_rng(0), make_model("nb")
    likelihood = Likelihood(model, Cells(counts=rng.poisson(3, 90), sizes=rng.choice([0.5, 1, 2], 90)))
    x = rng.normal(0.5, 0.1, (2, 200))
    monkeypatch.setattr(gene_compare, "_VALUES_AT_ONCE", 1000)
    np.testing.assert_allclose(cell_scores(likelihood, x), loo(likelihood.pointwise(x)), atol=1e-8)


def test_a_model_without_an_evidence_leaves_no_probabilities(counts, cli, monkeypatch):
    sample = gene_compare.sample_posterior

    def failing(name, likelihood, draws, rng):
        return replace(sample(name, likelihood, draws, rng), converged=likelihood.model.name != "telegraph")

    monkeypatch.setattr(gene_compare, "sample_posterior", failing)
    table = cli("compare", "counts.csv", "--gene", "slow", "--out", "run").table
    assert list(table.status) == ["ok", "ok", "unconverged"]
    assert table.probability.isna().all() and list(table.log_evidence.isna()) == [False, False, True]
    assert list(burstfit.load("run").posterior.log_likelihood.data_vars) == ["poisson", "nb"]
    assert "No model is named" in cli("compare", "counts.csv", "--gene", "slow", "--format", "table").err


def test_the_run_folder_alone_gives_back_each_models_likelihood(counts):
    burstfit.compare(counts, gene="two", by="half", models="telegraph,nb-mixture", copies=2, draws=200, out="run")
    run = burstfit.load("run")
    saved, own = run.posterior, slice(0, CELLS // 2)
    cells = Cells(
        counts=saved["counts/count"].values[own].astype(int),
        sizes=saved["counts/size_factor"].values[own].astype(float),
    )
    for settings in run.record["settings"]["models"]:
        model, label = model_from(settings), settings["label"]
        x = model.x_from(
            {name: saved.posterior[draws_name(label, name)].sel(group="a") for name in model.parameter_names}
        )
        likelihood = Likelihood(model, cells)
        likelihood.refine(x)
        np.testing.assert_allclose(likelihood.pointwise(x).T, saved.log_likelihood[label][0, :, own], atol=0.01)


def test_shards_merge_to_the_whole_run(counts, cli):
    whole = cli("compare", "counts.csv", "--by", "half", "--no-save", "--jobs", 1)
    for shard in ("2/2", "1/2"):
        assert cli("compare", "counts.csv", "--by", "half", "--shard", shard, "--out", "run", "--jobs", 1).status == 0
    assert cli("merge", "run").out == whole.out == Path("run/summary.tsv").read_text()
    assert len(whole.table) == 5 * 2 * 3


def test_many_genes_keep_few_draws_and_no_pointwise_values():
    matrix = pd.DataFrame(np.random.default_rng(0).poisson(3, (101, 20))).add_prefix("c").add_prefix("g", axis=0)
    saved = burstfit.compare(matrix, models="poisson", genes_in="rows", jobs=1).posterior
    assert saved.posterior.poisson_mean.shape == (1, 48, 101)
    assert set(saved.children) == {"posterior", "counts"}


@pytest.mark.parametrize(
    "options, words",
    [
        (["--models", "nb,zip"], "choose from telegraph, nb, poisson, nb-mixture"),
        (["--models", "nb:sized"], "nb:unsized"),
        (["--models", ""], "choose from"),
        (["--models", "nb,nb"], "twice"),
        (["--models", "nb,nb:unsized", "--size-factor", "none"], "are one model"),
        (["--models", "poisson,nb", "--prior", "koff=1,1"], "choose from mean, burst_frequency, burst_size"),
        (["--flat-prior"], "choose from nb, nb-mixture"),
        (["--r-max", "5"], "--flat-prior"),
        (["--sampler", "nuts"], "tempering"),
    ],
)
def test_what_does_not_exist_is_refused_with_the_choices(counts, cli, options, words):
    ran = cli("compare", "counts.csv", *options)
    assert (ran.status, ran.out) == (2, "")
    assert words in ran.err
    assert not Path("burstfit-runs").exists()


def test_the_api_refuses_nuts_and_times_with_no_start(counts):
    with pytest.raises(burstfit.UsageError, match="no evidence"):
        burstfit.compare(counts, sampler="nuts")
    with pytest.raises(burstfit.UsageError, match="needs `start`"):
        burstfit.compare(burstfit.read_counts(counts, time=1.0, time_unit="lifetimes"))


def test_dync1h1_has_the_reference_scores(shared):
    path, models = shared / "data" / "larsson_fibroblasts.csv", "telegraph,nb,telegraph:unsized,poisson"
    options = {"gene": "Dync1h1", "count": "c57", "where": "phase=G1", "prior": "mean=2.71828,1.5"}
    table = burstfit.compare(path, models=models, plain=True, **options).table
    np.testing.assert_allclose(table.elpd_loo, [-454.2, -458.1, -500.7, -554.3], atol=0.5)
    np.testing.assert_allclose(table.log_evidence, [-458.824, -461.716, -506.479, -556.279], atol=0.1)


def test_singers_genes_have_the_reference_evidences(shared):
    path = shared / "data" / "singer_smfish.csv"
    table = burstfit.compare(path, models="nb,nb-mixture", flat_prior=True, plain=True, jobs=1).table
    found = table.pivot(index="gene", columns="model", values="log_evidence").loc[["Rex1", "Nanog", "Prdm14"]]
    np.testing.assert_allclose(found, [[-1649.39, -1605.75], [-1535.56, -1528.85], [-721.89, -722.58]], atol=0.15)


@pytest.mark.parametrize("copies", [1, 4])
def test_one_molecule_is_no_evidence_of_bursts(cli, copies):
    ran = cli("compare", "-", "--models", "poisson,nb", "--copies", copies, stdin="count\n1\n" + "0\n" * 199)
    assert 0.3 < ran.table["probability"][0] < 0.7
