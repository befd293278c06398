"""Rates in hours, each group's own bins, and genes by any of their names."""

import math
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.readable.labels import number, typeset
from burstfit.readable.selection import Selection

COUNTS = Path(__file__).parents[2] / "examples/counts.csv"


def test_figures_give_rates_in_hours(legible):
    result = burstfit.fit(COUNTS, half_life=100 * math.log(2), draws=200)
    row = result.table.set_index("gene").loc["Bursty"]
    figure = burstfit.plot(result, "Bursty")
    texts = legible(figure)
    assert "lifetime" not in texts and f"Burst duration\n{typeset(row.burst_duration_h)} (" in texts
    for label, column in (("(per hour)", "burst_frequency_per_h"), ("(hours)", "burst_duration_h")):
        (axes,) = (axes for axes in figure.axes if label in axes.get_xlabel())
        assert axes.get_xlim()[0] < row[f"{column}_lower"] < row[f"{column}_upper"] < axes.get_xlim()[1]
    overview = burstfit.plot(result).axes[0]
    drawn = np.concatenate([points.get_offsets() for points in overview.collections])
    assert "per hour" in overview.get_xlabel() and row.burst_frequency_per_h in drawn[:, 0]


def test_the_terminal_gives_rates_in_hours(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    table = pd.read_csv(COUNTS)
    pd.concat([table.assign(gene=table["gene"] + str(copy)) for copy in range(2)]).to_csv("six.csv", index=False)
    shown = cli("fit", "six.csv", "--half-life", 2, "--draws", 100, "--format", "table").out
    assert "burst_frequency_per_h" in shown and "fit_p" in shown and "status" not in shown
    starred = {line.split()[0] for line in shown.splitlines() if ")*" in line}
    assert starred >= {"Steady0", "Steady1"} and "Bursty0" not in starred

    told = cli(
        "fit", COUNTS, "--gene", "Bursty", "--half-life", 2, "--sensitivity", "--format", "table", "--out", "one"
    )
    row = burstfit.load("one").table.iloc[0]
    assert f"{number(row.burst_frequency_per_h_upper)}) per hour" in told.err and "per mRNA lifetime" not in told.err
    assert f"short, burst frequency is {number(row.burst_frequency_short * math.log(2) / 2)} per hour" in told.err


def test_each_group_has_bins_of_its_own():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"type": np.repeat(list("abcd"), 50), "count": rng.poisson(np.repeat([1, 1, 1, 300], 50))})
    figure = burstfit.plot(burstfit.fit(cells, by="type", model="poisson"))
    assert all((axes.patches[0].get_data().values > 0).sum() >= 3 for axes in figure.axes[:4])


def test_a_gene_answers_to_every_name_that_fit_takes():
    genes = pd.DataFrame({"gene_ids": ["ENSG01.3", "ENSG02.1", "ENSG03.1"]}, index=["Myc", "Twin", "Twin"])
    with pytest.warns(UserWarning, match="not unique"):
        data = anndata.AnnData(np.random.default_rng(0).poisson(3, (30, 3)), var=genes)
    burstfit.fit(data, model="poisson", out="run")
    result = burstfit.load("run")
    for name in ("Myc", "MYC", "ENSG01.3", "ENSG01", "ENSG03.9", "Twin"):
        expected = burstfit.read_counts(data, gene=name).genes
        assert Selection.of(result, name, None).rows["gene"].tolist() == expected
    with pytest.raises(burstfit.InputError, match="has no gene 'ENSG04'"):
        Selection.of(result, "ENSG04", None)
