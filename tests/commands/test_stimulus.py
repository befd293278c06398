"""Time courses with basal mRNA, a stimulus and an unknown half-life, through each command."""

import math
import pickle

import numpy as np
import pytest

import burstfit
from burstfit.data.cells import Cells
from burstfit.errors import InputError, UsageError
from burstfit.likelihood.outliers import find_suspects
from burstfit.models import make_model, model_from
from burstfit.models.course import course_model
from burstfit.models.stimulus import Stimulus
from burstfit.plots.course import predicted_moments
from burstfit.plots.replicas import Prediction
from burstfit.readable import compare, fit
from burstfit.readable.course import stimulus_verdicts
from burstfit.readable.saved import SavedArrays

BASAL = {"kon": 0.6, "koff": 4, "ksyn": 12, "start": "basal"}
PULSE = {"stimulus": "pulse", "rate": {"fold": 8, "delay": 0.3, "duration": 1.5}}
IN_MINUTES = {"time": "time", "time_unit": "min", "start": "basal", "draws": 100}
HALF_LIFE = math.log(2) / 3
"""In hours. One lifetime is 20 minutes."""


@pytest.fixture(scope="module")
def counts():
    return burstfit.simulate(
        **BASAL, **PULSE, times="0,10,20,35,55,90", time_unit="min", half_life=HALF_LIFE, cells=1500
    )


def test_a_pulse_and_the_half_life_are_recovered_saved_told_and_drawn(counts, cli):
    result = burstfit.fit(counts, **IN_MINUTES, stimulus="pulse", ci=0.999, out="run")
    (row,) = result.table.to_dict("records")
    truth = {"burst_frequency": 0.6, "fold": 8, "delay": 0.3, "duration": 1.5, "half_life_h": HALF_LIFE}
    for name, value in (truth | {"delay_h": 0.1, "duration_h": 0.5, "burst_frequency_per_h": 1.8}).items():
        assert row[f"{name}_lower"] < value < row[f"{name}_upper"] < 8 * row[f"{name}_lower"], name
    assert {"fold", "duration", "half_life_h"} <= set(row["identified"].split(",")) and row["fit_p"] > 0.01
    # The two are anticorrelated, so hours from the joint draws are tighter than the duration in lifetimes.
    assert row["duration_h_upper"] / row["duration_h_lower"] < row["duration_upper"] / row["duration_lower"]
    assert SavedArrays(result).cells("gene1", "").times.max() == pytest.approx(1.5)
    assert "On the clock, the delay is" in next(fit.explain(result))
    (axes,) = (own for own in burstfit.plot("run").axes if own.get_xlabel().split() == ["Pulse", "duration", "(hours)"])
    assert axes.get_xlim()[0] < row["duration_h_lower"] and row["duration_h_upper"] < axes.get_xlim()[1] < 1
    assert cli("report", "run").status == 0
    size = {"cells": 200, "replicates": 1, "draws": 100}
    planned = burstfit.design(from_run=result, start="basal", designs="stimulus", best_times=4, **size, out="plan")
    for name in ("duration", "half_life_h"):
        assert planned.table.set_index("parameter").truth[name] == pytest.approx(row[name], rel=1e-3)
    assert len(planned.record["settings"]["times"]) == 4
    assert cli("plot", "plan").status == 0


def test_a_design_may_leave_the_half_life_to_its_fits():
    plan = BASAL | PULSE | {"designs": "stimulus", "cells": 600, "replicates": 1, "draws": 100, "ci": 0.999}
    plan |= {"times": "0,10,20,35,55,90", "time_unit": "min"}
    known = burstfit.design(**plan, half_life=HALF_LIFE)
    plan["rate"] = PULSE["rate"] | {"half_life": HALF_LIFE}
    unknown = burstfit.design(**plan)
    assert unknown.record["settings"]["times"] == known.record["settings"]["times"]
    rows, known_rows = (own.table.set_index("parameter") for own in (unknown, known))
    assert "half_life_h" not in known_rows.index and rows.truth["half_life_h"] == pytest.approx(HALF_LIFE, rel=1e-3)
    assert (rows.coverage == 1).all() and rows.fold_width["half_life_h"] < 10
    assert rows.fold_width["duration"] > known_rows.fold_width["duration"]
    with pytest.raises(UsageError, match="one that the fits are told"):
        burstfit.design(**plan, half_life=HALF_LIFE)


def test_compare_says_what_the_stimulus_acts_on_and_that_it_ends(counts, cli):
    result = burstfit.compare(counts, **IN_MINUTES, half_life=HALF_LIFE, acts_on="kon,ksyn", out="run")
    assert result.table.set_index("model").probability["telegraph:kon:pulse"] > 0.99
    (verdict,) = compare.explain(result)
    assert "acts on kon (how often bursts begin" in verdict and "It ends" in verdict
    assert cli("plot", "run").status == cli("report", "run").status == 0


def test_what_the_data_leave_open_is_said():
    stimuli = [Stimulus(shape, (rate,)) for rate in ("kon", "koff", "ksyn") for shape in ("step", "pulse")]
    target, shape = stimulus_verdicts(stimuli, [0.0, 0.0, 0.4, 0.2, 0.3, 0.1])
    assert "cannot tell" in target and "koff" in target and "ksyn" in target and "kon" not in target
    assert "leave open" in shape and "0.30" in shape


def test_labelling_in_seconds_estimates_the_half_life():
    course = {"start": "stationary", "time_unit": "s"}
    counts = burstfit.simulate(kon=2, koff=5, ksyn=20, **course, times="300,1200,4000", half_life=0.2, cells=900)
    row = burstfit.fit(counts, time="time", **course, draws=100, ci=0.999).table.iloc[0]
    assert 0.1 < row.half_life_h_lower < 0.2 < row.half_life_h_upper < 0.4


@pytest.mark.parametrize("model", ["telegraph", "leaky"])
@pytest.mark.parametrize(
    ("acts_on", "changed"),
    [("kon", {"kon": 1.8}), ("koff", {"koff": 12}), ("ksyn", {"ksyn": 36}), ("kon+ksyn", {"kon": 1.8, "ksyn": 24})],
)
def test_a_step_goes_from_the_basal_steady_state_to_that_of_the_changed_rate(model, acts_on, changed):
    rates = {"kon": 0.6, "koff": 4, "ksyn": 12, "model": model, "copies": 2, "max_count": 25}
    leak = {"leak": 0.5} if model == "leaky" else {}
    folds = {"fold_kon": 3, "fold_ksyn": 2} if "+" in acts_on else {"fold": 3}
    for time, steady in ((0, rates), (60, rates | changed)):
        course = burstfit.pmf(**rates, start="basal", acts_on=acts_on, rate=folds | leak | {"delay": 0}, time=time)
        np.testing.assert_allclose(course, burstfit.pmf(**steady, rate=leak), rtol=1e-6, atol=1e-13)


def test_the_figures_curves_are_the_moments_of_cells_of_unequal_size():
    model = course_model(make_model("telegraph", copies=2), "basal", Stimulus("pulse"))
    table = burstfit.simulate(**BASAL, **PULSE, times=1, copies=2, size_cv=0.6, cells=20_000)
    cells = Cells(counts=table["count"].to_numpy(), sizes=table.size_factor.to_numpy())
    prediction = Prediction(model, np.log([[0.6], [3], [4], [8], [0.3], [1.5]]), 0.89)
    mean, spread = predicted_moments(prediction, cells, 2, np.ones(1))
    scaled = cells.counts / cells.sizes
    assert (mean.item(), spread.item()) == pytest.approx((scaled.mean(), scaled.std()), rel=0.025)


def test_a_course_is_the_same_after_saving_and_in_a_worker():
    promoter = make_model("refractory", {"koff": (3, 1)}, copies=2)
    model = course_model(promoter, "basal", Stimulus.of("pulse", "kon+koff"), True, {"delay": (0.5, 1)})
    assert pickle.loads(pickle.dumps(model)) == model
    assert type(model_from(model.describe())) is type(model)
    assert model_from(model.describe()).describe() == model.describe()


def test_a_stray_cell_after_a_pulse_is_suspected_and_basal_cells_are_not():
    times = np.repeat([0.0, 1.0, 6.0], 300)
    counts = np.random.default_rng(0).poisson(np.repeat([2, 60, 2], 300))
    counts[-1] = 50
    cells = Cells(counts=counts, sizes=np.ones(900), times=times)
    cells = Cells(**cells.arrays(), measurement=cells.measurement._replace(outlier_share=0.001))
    assert find_suspects(cells, 1).likely.tolist() == [899]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"start": "off"}, "use start='basal'"),
        ({"start": "off", "stimulus": "pulse"}, "needs start='basal'"),
        ({"acts_on": "decay"}, "kon, koff, ksyn"),
        ({"where": "time<15"}, "3 or more distinct times"),
        ({"where": "time=10", "half_life": 1}, "two or more distinct times"),
        ({"half_life": 1, "prior": "half_life=1,0.2"}, "takes the place of"),
        ({"prior": "duration=1,1"}, "which this model lacks"),
        ({"time": None, "time_unit": None, "start": None, "prior": "fold=2,1"}, "parameter with start='basal'"),
        ({"model": "nb"}, "needs a promoter that switches"),
        ({"backend": "jax"}, "steady state only"),
    ],
)
def test_refusals_name_the_remedy(counts, options, reason):
    with pytest.raises((InputError, UsageError), match=reason):
        burstfit.fit(counts, **(IN_MINUTES | options))


def test_too_many_times_and_methods_for_constant_rates_are_refused(counts):
    with pytest.raises(InputError, match="Round the times"):
        burstfit.fit(counts.assign(time=np.arange(len(counts))), **IN_MINUTES)
    with pytest.raises(UsageError, match="never change"):
        burstfit.simulate(**BASAL, **PULSE, times=1, method="ssa")
    with pytest.raises(UsageError, match="never change"):
        burstfit.pmf(**BASAL, **PULSE, time=1, method="fsp")
