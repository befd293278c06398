"""The figures of `simulate` and `pmf`."""

import numpy as np
import pytest

import burstfit
from burstfit.plots import plot_nb_map, plot_pmf, plot_simulation

SLOW = {"kon": 0.3, "koff": 0.3, "ksyn": 10}


def test_the_shaded_periods_are_the_time_that_promoters_are_on(legible):
    options = SLOW | {"trajectory": 40, "copies": 2}
    history = burstfit.simulate(**options)
    figure = plot_simulation(history, **options)
    assert "1,000 cells" in legible(figure)
    shaded = sum(np.ptp(path.vertices[:, 0]) for own in figure.axes[0].collections for path in own.get_paths())
    assert shaded == pytest.approx(np.diff(history["time"]) @ history["site"][:-1])


def test_the_snapshot_is_the_first_gene_at_the_last_time(legible):
    options = {"genes": 3, "cells": 200, "times": "10,90", "start": "on", "time_unit": "min", "half_life": 0.5}
    table = burstfit.simulate(**options)
    figure = plot_simulation(table, **options)
    assert "100 cells\nat 90 min" in legible(figure)
    numbers, edges, _ = figure.axes[1].patches[0].get_data()
    assert numbers.tolist() == np.histogram(table.query("gene == 'gene1' and time == 90")["count"], edges)[0].tolist()
    assert figure.axes[0].get_xlim() == pytest.approx((0, 90))


def test_a_distribution_comes_with_its_negative_binomial(legible):
    figure, table = plot_pmf(**SLOW), burstfit.pmf(**SLOW, vs_nb=True)
    assert "kon 0.3, koff 0.3, ksyn 10" in legible(figure)
    drawn = [patch.get_data().values for patch in figure.axes[1].patches]
    np.testing.assert_array_equal(drawn, table[["probability", "nb_probability"]].T)


def test_the_map_has_kon_across_and_koff_up(legible):
    table = burstfit.nb_map(grid=5)
    figure = plot_nb_map(table)
    assert "mean of 5" in legible(figure)
    corner = table[(table["kon"] == table["kon"].max()) & (table["koff"] == table["koff"].min())]
    assert figure.axes[1].collections[0].get_array()[0, -1] == corner["shape_over_kon"].item()


@pytest.mark.parametrize(
    "line",
    [
        "simulate --kon 1 --koff 5 --burst-size 4 --cells 50 --capture 0.5",
        "simulate --kon 1 --koff 5 --ksyn 20 --trajectory 3 --start off",
        "pmf --kon 1 --koff 5 --ksyn 20",
        "pmf --nb-map --grid 3",
    ],
)
def test_the_option_adds_a_figure_and_leaves_the_table(cli, tmp_path, line):
    assert cli(*line.split(), "--plot", "figure.svg").out == cli(*line.split()).out != ""
    assert "mRNA lifetime" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
    refused = cli(*line.split(), "--plot", "figure.jpg")
    assert (refused.status, refused.out) == (2, "")
