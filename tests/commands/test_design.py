import math

import numpy as np
import pytest

import burstfit
from burstfit.commands.design import targets
from burstfit.commands.design.replicates import information_bits
from burstfit.inference.posterior import Posterior
from burstfit.models.telegraph import TelegraphModel

TRUTH = {"kon": 1.5, "koff": 3, "burst_size": 5}
FLAGS = ["--kon", 1.5, "--koff", 3, "--burst-size", 5]
QUICK = ["--designs", "snapshot,site", "--replicates", 25]


def test_widths_lie_inside_the_quartiles_of_dense_solves():
    result = burstfit.design(**TRUTH, cells=160, designs="snapshot,site,time-course", replicates=100, jobs=1)
    koff = result.table.query("parameter == 'koff'").set_index("design")
    for design, (low, high) in {"snapshot": (59, 93), "site": (2.21, 2.31), "time-course": (12, 25)}.items():
        assert low < koff.fold_width[design] < high
    assert (koff.coverage > 0.89 - 4 * 0.031).all()
    assert koff.information_bits.sort_values().index.tolist() == ["snapshot", "time-course", "site"]
    assert koff.truth.tolist() == [3, 3, 3]


def test_information_is_that_between_two_normals():
    prior, means, sds = TelegraphModel.default_prior(), np.array([0, 3, -1]), np.array([1.5, 0.01, 1])
    x = np.random.default_rng(0).normal(means, sds, (20_000, 3)).T
    posterior = Posterior(x, np.full(20_000, 1 / 20_000), np.zeros(20_000), True, {})
    nats = np.log(prior.sds / sds) + (sds**2 + (means - prior.means) ** 2) / (2 * np.square(prior.sds)) - 0.5
    np.testing.assert_allclose(information_bits(posterior, prior), nats / math.log(2), atol=0.05)


@pytest.mark.parametrize("needed", [3, 10, 37, 200, 1234, 99_000, 10**7])
@pytest.mark.parametrize("power", [0.1, 0.5])
def test_the_search_ends_near_the_fewest_cells(needed, power):
    tried = {}
    while cells := targets.next_to_try(tried, 10):
        assert cells not in tried
        tried[cells] = (needed / cells) ** power
    assert len(tried) <= 14
    if needed > targets.MOST_CELLS:
        assert targets.fewest(tried) is None
    else:
        assert needed <= targets.fewest(tried) <= max(1.11 * needed, 10)


def test_a_target_is_reached_with_the_fewest_cells(cli):
    ran = cli("design", *FLAGS, "--designs", "site", "--replicates", 40, "--target", "koff=2", "--out", "run")
    row = ran.table.set_index("parameter").loc["koff"]
    # 160 cells give 2.26-fold, and log widths fall as the root of the cells.
    assert row.cells == pytest.approx(160 * (math.log(2.26) / math.log(2)) ** 2, rel=0.12)
    assert (row.target, row.fold_width <= 2) == ("fewest", True)
    tried = burstfit.load("run").tables["search.tsv"].frame().query("parameter == 'koff' and cells < @row.cells")
    assert (tried.fold_width > 2).all()
    assert tried.cells.max() >= row.cells / 1.1


def test_a_target_out_of_reach_is_said_to_be(cli):
    arguments = ["--kon", 1, "--koff", 500, "--burst-size", 2, "--designs", "snapshot", "--replicates", 3]
    ran = cli("design", *arguments, "--target", "koff=2", "--no-save")
    assert set(zip(ran.table.cells, ran.table.target, strict=True)) == {(100_000, "out_of_reach")}
    assert "more cells will not do it" in ran.err


def test_rows_depend_on_neither_jobs_nor_other_rows_and_a_run_is_reused(cli, tmp_path):
    both = cli("design", *FLAGS, *QUICK, "--cells", 50, "--cells", 80, "--jobs", 2, "--out", "run")
    one = cli("design", *FLAGS, "--designs", "site", "--replicates", 25, "--cells", 80, "--jobs", 1, "--no-save")
    assert both.out.splitlines()[-3:] == one.out.splitlines()[1:]
    assert {path.name for path in (tmp_path / "run").glob("[!.]*")} == {"run.json", "summary.tsv"}
    again = cli("design", *FLAGS, *QUICK, "--cells", "80,50", "--out", "run")
    assert (again.out, "already" in again.err) == (both.out, True)


def test_a_reader_gets_a_recommendation(cli):
    ran = cli("design", *FLAGS, *QUICK, "--cells", 160, "--format", "table", "--no-save")
    assert "Recommendation: use transcription sites" in ran.err


def test_rates_and_copies_come_from_a_fit(cli):
    fitted = burstfit.fit(
        burstfit.simulate(kon=1, koff=50, burst_size=5, genes=2, cells=100), copies=2, out="fit"
    ).table
    quick = [*QUICK[:2], "--replicates", 2, "--cells", 20, "--from", "fit"]
    ran = cli("design", *quick, "--gene", "gene2", "--out", "run")
    assert ran.table.truth[:3].tolist() == fitted.loc[1, ["burst_frequency", "burst_size", "koff"]].tolist()
    assert burstfit.load("run").record["settings"]["copies"] == 2
    assert "left koff largely to the prior" in ran.err
    changed = cli("design", *quick, "--gene", "gene2", "--koff", 9, "--no-save").table
    assert changed.truth[:3].tolist() == [*ran.table.truth[:2], 9]
    assert "has rates for --copies 2" in cli("design", *quick, "--gene", "gene2", "--copies", 1).err
    assert "starts from" in cli("design", *quick, "--gene", "gene2", "--out", "./fit/", "--force").err
    assert burstfit.load("fit").record["command"] == "fit"
    assert "by numba only" in cli("design", "--from", "fit", "--gene", "gene2", "--backend", "jax").err
    assert "Choose one with --gene" in cli("design", *quick).err
    assert "no gene 'gene22'" in cli("design", *quick, "--gene", "gene22").err
    assert "has no rates" in cli("design", "--from", "run").err


def test_a_fit_of_instant_bursts_keeps_its_model_unless_koff_is_given(cli):
    fitted = burstfit.fit(burstfit.simulate(kon=1, koff=50, burst_size=5, cells=100), model="nb", out="fit").table
    medians = fitted.loc[0, ["burst_frequency", "burst_size"]].tolist()
    quick = ["design", "--from", "fit", "--replicates", 2, "--cells", 20, "--no-save"]
    ran = cli(*quick, "--format", "table")
    assert "use a snapshot" in ran.err or "The best, a snapshot" in ran.err
    assert "koff" not in ran.err
    own = cli(*quick).table
    assert (own.truth.tolist(), set(own.design)) == (medians, {"snapshot"})
    assert cli(*quick, "--koff", 3, "--designs", "site").table.truth.tolist() == [*medians, 3]
    assert "--designs site needs a promoter" in cli(*quick, "--designs", "site").err
    assert "--koff is missing" in cli(*quick, "--model", "telegraph").err
    assert "whose burst_frequency poisson lacks" in cli(*quick, "--model", "poisson").err


def test_a_poisson_mean_is_measured_as_its_molecules_allow():
    result = burstfit.design(model="poisson", rate={"mean": 4}, cells=100, replicates=40)
    assert result.table.fold_width.item() == pytest.approx(math.exp(2 * 1.598 / math.sqrt(400)), rel=0.01)


def test_a_run_is_recognised_by_its_model_and_rates_however_they_were_given():
    def fingerprint(**options):
        return burstfit.design(**options, designs="snapshot", cells=10, replicates=1).record["fingerprint"]

    assert fingerprint(**TRUTH) == fingerprint(model="telegraph", koff=3, ksyn=15, rate="kon=1.5")
    others = [{"model": "nb", "kon": 1.5, "burst_size": 5}, *({"model": "poisson", "rate": f"mean={m}"} for m in "45")]
    assert len({fingerprint(**options) for options in (TRUTH, *others)}) == 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--designs", "movie"], "choose from snapshot"),
        (["--cells", 10**7], "100,000"),
        (["--cells", 10.5], "whole numbers"),
        (["--replicates", 0], "--replicates is 0"),
        (["--target", "koff=1"], "above 1"),
        (["--target", "duration=2"], "choose from"),
        (["--times", "-1,1"], "--times has -1"),
        (["--times", "0,1"], "after the start"),
        (["--times", 30, "--time-unit", "min"], "needs --half-life"),
        (["--gene", "Actb"], "--from"),
        (["--burst-size", 1e5], "the limit for snapshot"),
    ],
)
def test_refusals(cli, tmp_path, arguments, words):
    rates = FLAGS[:-2] if "--burst-size" in arguments else FLAGS
    ran = cli("design", *rates, *arguments)
    assert (ran.status, ran.out, list(tmp_path.iterdir())) == (2, "", [])
    assert words in ran.err
