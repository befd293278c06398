"""Files in the shapes that pipelines write, each with the right result. They stand beside the checkout."""

import csv
import shlex

import numpy as np
import pytest

from tests.conftest import SHARED

EXPECTED = SHARED / "inputs/expected.tsv"
ROWS = list(csv.DictReader(EXPECTED.read_text().splitlines(), delimiter="\t")) if EXPECTED.is_file() else []
RATES = ("burst_frequency", "burst_size", "koff")
TOLERANCE = 0.06
"""Of an interval's width in logs. Two medians of 1,000 effective draws each differ by about 0.015 of it."""


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["arguments"])
def test_expected_result(cli, monkeypatch, row):
    monkeypatch.chdir(EXPECTED.parent)

    def run(arguments):
        # Where a table's genes are only counted, the quickest model will do.
        model = ["--model", "poisson"] if row["genes"] else []
        return cli(*shlex.split(arguments), *model, "--no-save", "--jobs", 1)

    ran = run(row["arguments"])
    if ran.status or not row["cells"]:
        assert ran.status and row["or_refusal_with"], ran.err
        assert row["or_refusal_with"] in " ".join(ran.err.split())
        return
    table = ran.table.set_index("gene")
    gene = table.loc[row["gene"]]
    assert gene["cells"] == int(row["cells"])
    assert gene["observed_mean"] == pytest.approx(float(row["observed_mean"]), rel=1e-4)
    assert len(table) == int(row["genes"] or 1)
    if row["same_rates_as"]:
        other = run(row["same_rates_as"]).table.set_index("gene").loc[row["gene"]]
        for rate in RATES:
            width = np.log(other[f"{rate}_upper"] / other[f"{rate}_lower"])
            assert abs(np.log(gene[rate] / other[rate])) < TOLERANCE * width
