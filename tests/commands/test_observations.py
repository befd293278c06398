import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.data.cells import Cells
from burstfit.kinetics.telegraph import transient
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.likelihood.size_nodes import size_grid

TRUTH = {"kon": 1.5, "koff": 3, "burst_size": 5}
TIMED = ["--time", "time", "--time-unit", "lifetimes"]


@pytest.mark.parametrize(
    ("simulated", "fitted", "genes"),
    [
        ({"sites": True, "size_cv": 0.3, "copies": 2}, {"site": "site", "copies": 2}, 300),
        ({"times": "0,0.2,0.7", "start": "off"}, {"time": "time", "time_unit": "lifetimes", "start": "off"}, 150),
    ],
)
def test_intervals_hold_truths_from_the_prior(simulated, fitted, genes):
    cells = burstfit.simulate(genes=genes, cells=90, truth="truth.csv", **simulated)
    table = burstfit.fit(cells, jobs=1, draws=400, ci=0.8, **fitted).table.set_index("gene")
    assert set(table.status) <= {"ok", "all_zero"}
    table = table[table.status == "ok"]
    truth = pd.read_csv("truth.csv", index_col="gene").loc[table.index]
    for rate in ("burst_frequency", "burst_size", "koff"):
        held = truth[rate].between(table[rate + "_lower"], table[rate + "_upper"]).mean()
        assert held == pytest.approx(0.8, abs=3.5 * np.sqrt(0.16 / len(table)))


def test_sites_measure_koff_and_cells_without_a_call_still_count():
    cells = burstfit.simulate(**TRUTH, cells=600, sites=True)
    called = burstfit.fit(cells, site="site").table.iloc[0]
    assert "koff" in called.identified
    assert called.koff_upper / called.koff_lower < 1.8
    uncalled = burstfit.fit(cells.assign(site=np.nan), site="site").table.iloc[0]
    assert uncalled.cells == 600
    assert uncalled.log_evidence == pytest.approx(burstfit.fit(cells).table.log_evidence[0], abs=0.1)


def test_minutes_are_lifetimes_and_the_start_names_the_run():
    cells = burstfit.simulate(**TRUTH, cells=200, times="10,25,60", time_unit="min", half_life=1, start="stationary")
    options = {"time": "time", "time_unit": "min", "half_life": 1}
    minutes = burstfit.fit(cells, start="stationary", **options)
    scaled = cells.assign(time=cells.time / 60 * np.log(2))
    lifetimes = burstfit.fit(scaled, time="time", time_unit="lifetimes", start="stationary")
    assert minutes.table.log_evidence[0] == pytest.approx(lifetimes.table.log_evidence[0], abs=1e-3)
    assert burstfit.fit(cells, start="off", **options).record["fingerprint"] != minutes.record["fingerprint"]


@pytest.mark.parametrize(
    ("first_cell", "arguments", "status", "words"),
    [
        ({"site": 2}, ["--site", "site"], 1, "cell 'cell1' has 2 active sites"),
        ({"site": 3}, ["--site", "site", "--copies", 2], 1, "copies (2)"),
        ({"time": -1}, [*TIMED, "--start", "off"], 1, "zero or more"),
        ({"count": 4}, [*TIMED, "--start", "stationary"], 1, "assumes no mRNA at time 0"),
        ({"site": 1}, [*TIMED, "--start", "off", "--site", "site"], 1, "every copy is OFF"),
        ({}, [*TIMED, "--start", "on", "--site", "site"], 1, "every copy is ON"),
        ({}, TIMED, 2, "--time needs --start"),
        ({}, ["--start", "off"], 2, "--start needs --time"),
        ({}, ["--time", "time", "--time-unit", "h", "--start", "off"], 2, "needs --half-life"),
        ({}, ["--site", "site", "--model", "nb"], 2, "--model telegraph"),
        ({}, [*TIMED, "--start", "off", "--model", "poisson"], 2, "--model telegraph"),
        ({}, [*TIMED, "--start", "off", "--backend", "jax"], 2, "--backend jax is for the steady state"),
        ({}, [*TIMED, "--start", "off", "--sampler", "nuts"], 2, "--sampler nuts is for the steady state"),
        ({}, [*TIMED, "--start", "off", "--prior", "koff=1e5,4"], 2, "solved up to"),
    ],
)
def test_refusals(cli, tmp_path, first_cell, arguments, status, words):
    cells = burstfit.simulate(**TRUTH, cells=40, times="0,1", start="off", sites=True)
    for name, value in first_cell.items():
        cells.loc[0, name] = value
    cells.to_csv("cells.csv", index=False)
    ran = cli("fit", "cells.csv", *arguments)
    assert (ran.status, ran.out, [path.name for path in tmp_path.iterdir()]) == (status, "", ["cells.csv"])
    assert words in ran.err


def test_yeast_breaks_the_empty_start(cli, shared):
    arguments = ["--time", "columns", "--time-unit", "min", "--half-life", 0.3, "--start", "off"]
    ran = cli("fit", shared / "data/yeast_time_course.csv", *arguments)
    assert ran.status == 1
    assert "assumes no mRNA at time 0" in ran.err


def test_the_published_likelihood_of_labelled_rna(shared):
    gene = "ENSG00000000457"
    counts = pd.read_csv(shared / "data/k562_new_rna.csv.gz", index_col=0, nrows=200).loc[gene].to_numpy(int)
    published = pd.read_csv(shared / "data/k562_published_estimates.csv", index_col=0).loc[gene]
    rates = Rates(*(published[name] / 0.258 for name in Rates._fields))
    grid = size_grid(
        Cells(counts=counts, sizes=np.ones(len(counts)), sites=None, times=np.full(len(counts), 1.23 * 0.258)), 0
    )
    assert -transient.log_pmf(rates.logs, grid, 1, "off").item() == pytest.approx(379.295, abs=1e-3)
