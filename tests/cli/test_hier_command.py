from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
COUNTS, INFO = EXAMPLES / "population.csv", EXAMPLES / "gene_info.csv"
HIER = ("hier", COUNTS, "--model", "nb")


def with_info(**columns):
    pd.read_csv(INFO).assign(**columns).to_csv("info.csv", index=False)
    return "--gene-info", "info.csv"


def test_a_run_is_saved_shown_and_gives_fit_its_prior(cli):
    ran = cli("hier", COUNTS, "--half-life", 2, "--out", "run")
    assert ran.out == Path("run/summary.tsv").read_text()
    assert set(ran.table["status"]) == {"ok"}
    assert (ran.table["burst_frequency_per_h"] > 0).all()
    assert Path("run/population.tsv").read_text().startswith("parameter\testimate\tlower\tupper\tess\tr_hat")
    assert f"elpd_loo of telegraph: {ran.table['elpd_loo'].sum():.0f}"[:-2] in ran.err
    shown = cli("hier", COUNTS, "--half-life", 2, "--out", "run", "--format", "table")
    assert "already in run" in shown.err
    assert "sd_log_koff" in shown.err

    wide, learned = (cli("fit", COUNTS, "--gene", "g1", *more).table.iloc[0] for more in ([], ["--prior-from", "run"]))
    assert learned["koff_upper"] / learned["koff_lower"] < wide["koff_upper"] / wide["koff_lower"]
    assert learned["burst_size"] == pytest.approx(ran.table["burst_size"][0], rel=0.15)


def test_every_gene_has_a_row_and_those_left_out_are_counted(cli):
    counts = pd.read_csv(COUNTS).assign(g2=0, g3=[1] * 3 + [None] * 77, g4=lambda table: 10**6 + table["g4"])
    counts.to_csv("counts.csv", index=False)
    pd.read_csv(INFO).drop(4).replace({"enhancers": {0: None}}).to_csv("info.csv", index=False)
    lacking = (pd.read_csv(INFO)["enhancers"] == 0) | (np.arange(32) == 4)
    ran = cli("hier", "counts.csv", "--model", "nb", "--gene-info", "info.csv", "--covariate", "enhancers")
    expected = np.where(lacking, "no_covariate", ["ok", "all_zero", "too_few_cells", "too_large", *["ok"] * 28])
    assert ran.table["status"].tolist() == expected.tolist()
    assert ran.table["burst_size"].notna().tolist() == (expected == "ok").tolist()
    assert ran.table["in_population"].notna().tolist() == np.isin(expected, ["ok", "all_zero"]).tolist()
    assert f"has no 'enhancers' for {lacking.sum()} genes" in ran.err


def test_other_covariate_values_are_another_run(cli):
    for shift in (0, 1):
        assert cli(*HIER, *with_info(rank=np.roll(np.arange(32), shift)), "--covariate", "rank").status == 0
    assert len(list(Path("burstfit-runs").iterdir())) == 2


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (5, "'x' is constant"),
        ("tata", "'x' is constant"),
        (None, "at least 3 genes"),
        ([np.inf, *range(31)], "'x' is infinite for 'g1'"),
        (["long", *range(31)], "'long' is not a number"),
        ([f"name{n}" for n in range(32)], "32 levels"),
        (lambda info: 2 * info["enhancers"] + 1, "'x' follows from 'enhancers'"),
    ],
)
def test_a_covariate_that_cannot_be_estimated_is_refused(cli, column, message):
    ran = cli(*HIER, *with_info(x=column), "--covariate", "enhancers", "--covariate", "x")
    assert (ran.status, ran.out) == (1, "")
    assert message in ran.err
    assert not Path("burstfit-runs").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--gene", "g1", "--gene", "g2"], 1, "at least 3 genes"),
        (["--min-cells", 500], 1, "besides 32 too_few_cells"),
        (["--gene-info", INFO, "--covariate", "enhancer"], 1, "no covariate 'enhancer'. Nearest: 'enhancers'"),
        (["--gene-info", INFO, "--covariate", "enhancers", "--gene=g1", "--gene=g2", "--gene=g3"], 1, "at most 0"),
        (["--covariate", "enhancers"], 2, "give that file too"),
        (["--gene-info", INFO], 2, "needs a --covariate"),
    ],
)
def test_refusals(cli, arguments, status, message):
    ran = cli(*HIER, *arguments)
    assert (ran.status, ran.out) == (status, "")
    assert message in ran.err


def test_groups_are_refused_with_the_way_to_do_it(cli):
    pd.read_csv(COUNTS).assign(kind=["a", "b"] * 40).to_csv("counts.csv", index=False)
    ran = cli("hier", "counts.csv", "--by", "kind")
    assert ran.status == 2
    assert "--where COL=VALUE" in ran.err
