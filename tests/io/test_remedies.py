"""Every option that a message advises works when it is given. `helpers.refusal` checks the same of each refusal."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstfit import BurstfitError, read_counts
from tests.io.helpers import write
from tests.io.remedies import dead_ends, remedies

ROWS = 24
RNG = np.random.default_rng(0)
COLUMNS = {
    "cell": [f"c{row // 2}" for row in range(ROWS)],
    "barcode": [f"ACGTACGTAC{row:02}" for row in range(ROWS)],
    "": [f"r{row}" for row in range(ROWS)],
    "gene": ["Myc", "Sox2"] * (ROWS // 2),
    "name": ["Myc", "Sox2"] * (ROWS // 2),
    "phase": ["G1"] * 12 + ["S"] * 12,
    "Time": [0] * 12 + [5] * 12,
    "area": RNG.uniform(100, 200, ROWS).round(1),
    "n_counts": [5000] * ROWS,
    "count": RNG.poisson(9, ROWS) + 1,
    "bin": range(ROWS),
    "cells": np.round(300 * 0.8 ** np.arange(ROWS)).astype(int),
    "Myc": RNG.poisson(3, ROWS),
    "10min": RNG.poisson(7, ROWS),
    "x": RNG.integers(500, size=ROWS),
    "y": RNG.integers(500, size=ROWS),
}
OPTIONS = [{}, {"gene": "Myc"}, {"gene": "Time"}, {"gene": "area"}, {"gene": "r1"}, {"gene": "10min"}]
OPTIONS += [{"size_factor": "total"}, {"min_total": 1}, {"histogram": True}, {"absent": "zero"}, {"layer": "counts"}]


def assert_advice_works(table, options):
    try:
        read_counts(table, **options)
    except BurstfitError as error:
        assert dead_ends(table, options, str(error)) == []


@settings(max_examples=100)
@given(
    names=st.lists(st.sampled_from(list(COLUMNS)), min_size=0, max_size=4, unique=True),
    counts=st.sampled_from(["count", "cells", "Myc", "10min"]),
    options=st.sampled_from(OPTIONS),
)
def test_advice_about_any_table_works(tmp_path_factory, names, counts, options):
    path = tmp_path_factory.getbasetemp() / "advised.csv"
    pd.DataFrame({name: COLUMNS[name] for name in [*names, counts]}).to_csv(path, index=False)
    assert_advice_works(path, options)


def test_advice_about_what_pipelines_write_works(shared):
    side_tables = ("README", "expected", "metadata", "some_cells", "xenium_cells")
    paths = [path for path in (shared / "inputs").iterdir() if not any(word in path.name for word in side_tables)]
    for path, options in itertools.product(paths, [{}, {"gene": "Zorb1"}]):
        assert_advice_works(path, options)


@pytest.mark.parametrize(
    "text", ["area,Myc|1.5,3|2.5,4", "n_counts,Myc|" + "|".join(f"900,{n % 5}" for n in range(12))]
)
def test_advice_in_notes_works(notes, text):
    read_counts(write(text))
    assert len(remedies(notes(), {})) == 1
    assert dead_ends(Path("t.csv"), {}, notes()) == []


@pytest.mark.parametrize("advice", ["Give count='area'.", "Choose 'T1' with `sheet`.", "Give genes_in='sideways'."])
def test_bad_advice_is_caught(advice):
    assert len(dead_ends(write("area,Myc|1.5,3|2.5,4"), {}, advice)) == 1
