"""A saved run gives back its model, its draws and its cells."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.readable.fit import essential_columns
from burstfit.readable.saved import SavedArrays, model_of

RUNS = Path(__file__).parents[1] / "saved_runs/version1"
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("run", "label", "name", "copies", "start"),
    [
        ("fit-copies", None, "telegraph", 2, None),
        ("fit-time-course", None, "telegraph", 1, "off"),
        ("fit-mixture", None, "nb-mixture", 1, None),
        ("compare", "nb:unsized", "nb", 1, None),
        ("hier", None, "telegraph", 1, None),
    ],
)
def test_each_kind_of_run_gives_its_model(run, label, name, copies, start):
    model = model_of(burstfit.load(RUNS / run), label)
    assert (model.name, model.copies, model.start) == (name, copies, start)


def test_a_genes_cells_and_draws_are_its_own():
    result = burstfit.load(RUNS / "fit")
    given = pd.read_csv(EXAMPLES / "counts.csv").query("gene == 'Slow'")
    cells = SavedArrays(result).cells("Slow", "")
    assert cells.counts.tolist() == given["count"].tolist() and cells.sites is None
    np.testing.assert_allclose(cells.sizes, given["size_factor"] / given["size_factor"].mean(), rtol=1e-5)
    expected = result.posterior["posterior"]["koff"].sel(gene="Slow").values.ravel()
    np.testing.assert_array_equal(SavedArrays(result).draws("koff", "Slow", ""), expected)


def test_a_narrow_terminal_keeps_the_models_headline_first():
    assert essential_columns(burstfit.load(RUNS / "fit"))[3:7] == [
        "fit_p",
        "burst_frequency_per_h",
        "burst_size",
        "mean",
    ]
    assert essential_columns(burstfit.load(RUNS / "fit-mixture"))[4:8] == ["mean", "mean_1", "mean_2", "fraction_1"]
