import numpy as np
import pandas as pd
import pytest
from scipy import stats

import burstfit
from tests.oracles import TEACHING_RATES

RATES = {"kon": 1.5, "koff": 3, "ksyn": 15}
FLAGS = ["--kon", 1.5, "--koff", 3, "--ksyn", 15]


def assert_drawn_from(cells, table):
    """Chi-square on the count and whether any copy is ON, with rare outcomes pooled."""
    expected = table[["p_off", "p_on"]].to_numpy().ravel() * len(cells)
    seen = np.bincount(2 * cells["count"] + (cells.site > 0), minlength=len(expected))
    common = expected >= 10
    pooled = [np.append(own[common], len(cells) - own[common].sum()) for own in (seen, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-4


@pytest.mark.parametrize("method", ["exact", "ssa"])
@pytest.mark.parametrize("rates", TEACHING_RATES)
def test_steady_state(rates, method):
    rates = dict(zip(RATES, rates, strict=True))
    assert_drawn_from(burstfit.simulate(**rates, cells=20_000, method=method, sites=True), burstfit.pmf(**rates))


@pytest.mark.parametrize("method", ["exact", "ssa"])
@pytest.mark.parametrize("start", ["off", "on", "stationary"])
def test_time_courses_of_two_copies(start, method):
    cells = burstfit.simulate(**RATES, cells=40_000, times="2,1/4", start=start, copies=2, method=method, sites=True)
    assert cells.time.value_counts().to_dict() == {0.25: 20_000, 2: 20_000}
    for time, own in cells.groupby("time"):
        assert_drawn_from(own, burstfit.pmf(**RATES, time=time, start=start, copies=2))


def test_capture_is_thinning():
    full = burstfit.simulate(**RATES, cells=20_000, method="ssa", sites=True)
    thinned = full.assign(count=np.random.default_rng(0).binomial(full["count"], 0.3))
    for cells in (thinned, burstfit.simulate(**RATES, cells=20_000, capture=0.3, sites=True)):
        assert_drawn_from(cells, burstfit.pmf(kon=1.5, koff=3, ksyn=4.5))


def test_sizes_have_mean_one_at_each_time_as_written(cli):
    arguments = ["--cells", 4001, "--size-cv", 0.4, "--times", "10,45", "--time-unit", "min", "--half-life", 1]
    table = cli("simulate", *FLAGS, *arguments, "--start", "on").table
    assert table.groupby("time").size_factor.mean().to_dict() == pytest.approx({10: 1, 45: 1}, abs=1e-14)
    assert table.size_factor.std() == pytest.approx(0.4, abs=0.03)


def test_genes_come_from_the_prior_and_truth_is_theirs():
    cells = burstfit.simulate(genes=1000, cells=200, copies=2, capture=0.5, truth="truth.csv")
    truth = pd.read_csv("truth.csv", index_col="gene")
    for name, median, sd in (("burst_frequency", 1, 1.5), ("burst_size", 2, 1.5), ("koff", 10, 2)):
        assert stats.kstest(np.log(truth[name] / median) / sd, "norm").pvalue > 1e-4
    assert (cells.groupby("gene")["count"].mean() / truth["mean"]).median() == pytest.approx(1, abs=0.02)
    assert burstfit.simulate(genes=3, cells=200, copies=2, capture=0.5).equals(cells[:600])
    assert not burstfit.simulate(genes=3, cells=200, copies=2, capture=0.5, seed=2).equals(cells[:600])


def test_given_rates_replace_the_prior():
    burstfit.simulate(genes=5, cells=1, koff=7, truth="truth.tsv")
    truth = pd.read_csv("truth.tsv", sep="\t")
    assert (truth.koff == 7).all()
    assert truth.kon.nunique() == truth.burst_size.nunique() == 5


def test_a_trajectory_moves_one_event_at_a_time_and_averages_to_the_steady_state():
    path = burstfit.simulate(**RATES, trajectory=5000, copies=2)
    steps = path.diff()[1:]
    assert path.time.iloc[[0, -1]].tolist() == [0, 5000]
    assert (steps["count"].abs() + steps.site.abs()).tolist() == [1] * (len(steps) - 1) + [0]
    assert (path.site[:-1][steps["count"].to_numpy() > 0] > 0).all()
    means = np.average(path[["count", "site"]][:-1], axis=0, weights=steps.time)
    np.testing.assert_allclose(means, [10, 2 / 3], rtol=0.05)  # the standard errors are 1.4%
    assert burstfit.simulate(**RATES, trajectory=1, start="on", copies=2).iloc[0].tolist() == [0, 0, 2]


def test_fit_recovers_the_rates_through_a_pipe(cli):
    counts = cli("simulate", "--kon", 0.3, "--koff", 0.3, "--ksyn", 10, "--cells", 4000, "--size-cv", 0.3).out
    row = cli("fit", "-", "--no-save", "--ci", 0.999, stdin=counts).table.iloc[0]
    for name, truth in (("burst_frequency", 0.3), ("koff", 0.3), ("ksyn", 10)):
        assert truth / 1.6 < row[name + "_lower"] < truth < row[name + "_upper"] < truth * 1.6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--cells", 5], "--kon is missing"),
        (["--genes", 2, "--koff", -1], "--koff is -1; give a positive"),
        (["--genes", 100_000, "--cells", 100_000], "the limit is 20,000,000"),
        (["--kon", 1e6, "--koff", 1e6, "--burst-size", 1e6], "the limit is 10,000,000"),
        (["--kon", 1e5, "--koff", 1e5, "--ksyn", 10, "--method", "ssa", "--cells", 10_000], "--method exact"),
        ([*FLAGS, "--cells", 0], "--cells is 0"),
        ([*FLAGS, "--cells", 10**12], "5,000,000"),
        ([*FLAGS, "--capture", 0], "--capture is 0"),
        ([*FLAGS, "--size-cv", -1], "--size-cv is -1"),
        ([*FLAGS, "--times", "1,soon", "--start", "off"], "'soon'"),
        ([*FLAGS, "--times", "1,2,3", "--start", "off", "--cells", 2], "too few"),
        ([*FLAGS, "--times", 1], "needs --start"),
        ([*FLAGS, "--trajectory", 1e6], "the limit is 2,000,000"),
        ([*FLAGS, "--trajectory", 5, "--genes", 2], "one gene"),
    ],
)
def test_refusals(cli, arguments, words, tmp_path):
    ran = cli("simulate", *arguments, "--truth", "truth.tsv")
    assert (ran.status, ran.out, list(tmp_path.iterdir())) == (2, "", [])
    assert words in ran.err
