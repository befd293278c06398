import numpy as np
import pytest

import burstfit
from tests.oracles import HARD_RATES, TEACHING_RATES, exact_log_pmf

BURSTY = ["--kon", 0.5, "--koff", 10, "--ksyn", 105]


def pmf(rates, **options):
    return burstfit.pmf(**dict(zip(("kon", "koff", "ksyn"), rates, strict=True)), **options)


@pytest.mark.parametrize("rates", HARD_RATES)
def test_the_default_table_holds_all_the_mass_and_no_idle_rows(rates):
    table = pmf(rates)
    assert table.probability.sum() == pytest.approx(1, abs=1e-10)
    assert pmf(rates, max_count=2 * len(table)).probability[len(table) :].sum() < 1e-12
    assert table.probability.iloc[-1] > 1e-16
    assert table.p_on.sum() == pytest.approx(rates[0] / (rates[0] + rates[1]), rel=1e-5)


@pytest.mark.parametrize("rates", TEACHING_RATES)
@pytest.mark.parametrize("method", ["recurrence", "fsp"])
def test_methods_agree_with_mpmath(rates, method):
    table = pmf(rates, method=method, max_count=20)
    np.testing.assert_allclose(table.log_probability, [exact_log_pmf(n, *rates) for n in range(21)], atol=1e-8, rtol=0)


@pytest.mark.parametrize("options", [{"method": "fsp"}, {"backend": "jax"}])
def test_methods_agree_on_states_with_copies(options):
    expected, found = (
        pmf((0.3, 0.3, 10), copies=2, max_count=40),
        pmf((0.3, 0.3, 10), copies=2, max_count=40, **options),
    )
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-14)
    assert found.p_off.sum() == pytest.approx(0.25)


def test_fsp_gives_no_logarithm_of_rounding_noise():
    dense, exact = pmf((100, 1, 80), method="fsp", max_count=400), pmf((100, 1, 80), max_count=400)
    given = dense.log_probability.notna()
    assert given[exact.probability > 2e-15].all()
    np.testing.assert_allclose(dense.log_probability[given], exact.log_probability[given], atol=0.01)


@pytest.mark.parametrize("when", [{}, {"time": 0.4, "start": "off"}, {"time": 2, "start": "on", "copies": 2}])
def test_the_negative_binomial_has_the_same_two_moments(when):
    table = pmf((1.5, 3, 15), vs_nb=True, max_count=200, **when)
    powers = np.array([table["count"] ** power for power in range(3)])
    np.testing.assert_allclose(powers @ table.nb_probability, powers @ table.probability, rtol=1e-8)


def test_a_slow_promoter_is_followed_for_the_whole_time():
    table = pmf((0.001, 0.001, 10), time=1000, start="off", vs_nb=True, max_count=600)
    assert table["count"] @ table.nb_probability == pytest.approx(table["count"] @ table.probability)


def test_time_zero_and_units():
    empty = pmf((1, 3, 15), time=0, start="stationary", vs_nb=True)
    np.testing.assert_allclose(empty, [[0, 1, 0, 0.75, 0.25, 1]], atol=1e-12)
    in_minutes = pmf((1, 3, 15), time=30, time_unit="min", half_life=2, start="off")
    np.testing.assert_allclose(in_minutes, pmf((1, 3, 15), time=np.log(2) / 4, start="off"), rtol=1e-9)


def test_the_command_writes_full_precision(cli):
    lines = cli("pmf", "--kon", 0.5, "--koff", 10, "--burst-size", 10.5).out.splitlines()
    assert lines[0].split("\t") == ["count", "probability", "log_probability", "p_off", "p_on"]
    assert [float(line.split("\t")[1]) for line in lines[1:]] == pmf((0.5, 10, 105)).probability.tolist()


def test_the_nb_is_close_on_69_percent_of_the_map(cli):
    table = cli("pmf", "--nb-map").table
    assert len(table) == 41 * 41
    assert round(100 * (table.tv_distance < 0.05).mean()) == 69
    row = table.iloc[300]
    both = pmf((row.kon, row.koff, row.ksyn), vs_nb=True, max_count=5000)
    assert both["count"] @ both.probability == pytest.approx(5)
    assert row.tv_distance == pytest.approx(abs(both.probability - both.nb_probability).sum() / 2)
    assert (table.shape_over_kon > 1).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--kon", 0, "--koff", 1, "--ksyn", 1], "--kon is 0; give a positive"),
        (["--kon", 1, "--koff", "nan", "--ksyn", 1], "--koff is nan"),
        (["--kon", 1, "--koff", 1, "--burst-size", -2], "--burst-size is -2"),
        (["--kon", 1, "--koff", 1], "--ksyn is missing"),
        (["--kon", 1, "--koff", 1, "--ksyn", 1e30], "1,000,000"),
        (["--kon", 1, "--koff", 1, "--ksyn", 1e6], "the limit is 100,000"),
        (["--kon", 1, "--koff", 1, "--ksyn", 1e4, "--method", "fsp"], "the limit is 3,000"),
        ([*BURSTY, "--burst-size", 3], "only one"),
        ([*BURSTY, "--max-count", 10**9], "100,000"),
        ([*BURSTY, "--time", 1], "needs --start"),
        ([*BURSTY, "--start", "on"], "needs --time"),
        ([*BURSTY, "--time", -1, "--start", "on"], "--time has -1"),
        ([*BURSTY, "--time", 5, "--start", "on", "--time-unit", "min"], "needs --half-life"),
        ([*BURSTY, "--time", 1, "--start", "on", "--backend", "jax"], "only the steady state"),
        ([*BURSTY, "--method", "fsp", "--backend", "jax"], "only one"),
        ([*BURSTY, "--mean", 3], "--mean needs --nb-map"),
        ([*BURSTY, "--mean", 5], "--mean needs --nb-map"),
        (["--nb-map", "--time-unit", "lifetimes"], "--time-unit does not go"),
        (["--nb-map", "--model", "nb"], "--model does not go"),
        (["--nb-map", "--kon", 1], "--kon does not go"),
        (["--nb-map", "--mean", 1e5], "limits are"),
    ],
)
def test_refusals(cli, arguments, words):
    ran = cli("pmf", *arguments)
    assert (ran.status, ran.out) == (2, "")
    assert words in ran.err
