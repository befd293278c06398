import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import burstfit
from burstfit.kinetics.grid import table_grid
from burstfit.models import make_model
from tests.oracles import exact_log_pmf

RATES = {"kon": 0.6, "koff": 2.0, "ksyn": 60.0}


@pytest.mark.parametrize(("kon", "koff", "ksyn", "leak"), [(0.5, 10, 105, 2), (0.01, 0.01, 30, 1e-3), (5, 1, 3, 40)])
def test_a_count_is_a_telegraphs_plus_a_poissons_far_into_the_tail(kon, koff, ksyn, leak):
    found = make_model("leaky").log_pmf(np.log([[kon], [ksyn / koff], [koff], [leak]]), table_grid(150))[:, 0]
    bursts = np.array([exact_log_pmf(count, kon, koff, ksyn) for count in range(151)])
    for count in (0, 1, 7, 60, 150):
        expected = logsumexp(bursts[: count + 1] + stats.poisson.logpmf(np.arange(count, -1, -1), leak))
        assert found[count] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("options", [{}, {"copies": 2}, {"time": 0.4, "start": "on", "copies": 2}], ids=str)
def test_pmf_agrees_with_the_master_equation(options):
    solved, projected = (
        burstfit.pmf(model="leaky", **RATES, rate={"leak": 3}, max_count=40, method=method, **options)
        for method in ("recurrence", "fsp")
    )
    np.testing.assert_allclose(solved[["p_off", "p_on"]], projected[["p_off", "p_on"]], atol=1e-11)


def test_the_jacobian_is_that_of_the_change_of_coordinates():
    model, z = make_model("leaky"), np.random.default_rng(0).normal(size=(4, 1))
    slopes = (model.constrain(z + 1e-6 * np.eye(4))[0] - model.constrain(z - 1e-6 * np.eye(4))[0]) / 2e-6
    assert model.constrain(z)[1][0] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-7)


def test_a_fit_recovers_every_rate_and_design_plans_for_them():
    cells = burstfit.simulate(model="leaky", **RATES, rate="leak=3", cells=3000, copies=2, sites=True, size_cv=0.2)
    result = burstfit.fit(cells, model="leaky", site="site", copies=2, sensitivity=True, half_life=np.log(2), ci=0.999)
    row = result.table.iloc[0]
    assert row.identified == "burst_frequency,burst_size,koff,leak"
    for name, truth in {"burst_frequency": 0.6, "koff": 2, "ksyn": 60, "leak": 3, "leak_per_h": 3}.items():
        assert truth / 1.5 < row[f"{name}_lower"] < truth < row[f"{name}_upper"] < truth * 1.5
    assert row.leak_long == pytest.approx(3, rel=0.2)
    planned = burstfit.design(from_run=result, designs="site", cells=50, replicates=2, draws=100).table
    assert planned.set_index("parameter").truth["leak"] == pytest.approx(row.leak, rel=1e-5)


def test_no_switching_rate_is_listed_for_a_mixture_of_two_poissons():
    rng = np.random.default_rng(0)
    means = {f"g{n}": rng.choice(pair, 600, p=[0.7, 0.3]) for n, pair in enumerate([(2, 20), (5, 40), (0.5, 8)] * 4)}
    table = burstfit.fit(pd.DataFrame({name: rng.poisson(own) for name, own in means.items()}), model="leaky").table
    assert (table.status == "ok").all()
    assert set(table.identified) <= {"leak", ""} and (table.identified == "leak").sum() >= 8


def test_compare_finds_a_leak_only_where_there_is_one():
    def probability(**model):
        cells = burstfit.simulate(**model, kon=0.2, koff=2, ksyn=60, cells=1000)
        return burstfit.compare(cells, models="leaky,telegraph").table.probability[0]

    assert probability(model="leaky", rate="leak=3") > 0.999
    assert probability() < 0.2
