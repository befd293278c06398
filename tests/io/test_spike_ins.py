"""Spike-ins are no part of the totals, and keep a row without estimates in every command."""

import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.errors import InputError, UsageError

GENES = ["ERCC1", *(f"g{number}" for number in range(11))]
SPIKE_INS = ["ERCC-00002", "ERCC.00003"]


def table(seed=0):
    counts = np.random.default_rng(seed).negative_binomial(2, 0.3, (30, 14))
    return pd.DataFrame(counts, [f"cell{number}" for number in range(30)], GENES + SPIKE_INS)


def totals(**options):
    return burstfit.read_counts(table(), **options).cells["total"].tolist()


def test_totals_leave_out_the_usual_spike_ins_but_not_the_gene_ercc1():
    assert totals() == table()[GENES].sum(axis=1).tolist()
    assert totals(spike_ins="none") == table().sum(axis=1).tolist()


def test_spike_ins_may_be_named_by_a_prefix_or_in_a_file(tmp_path):
    (tmp_path / "spikes.txt").write_text("g1\ng10\nnot_detected\n")
    expected = table().drop(columns=["g1", "g10"]).sum(axis=1).tolist()
    assert totals(spike_ins="g1") == totals(spike_ins=str(tmp_path / "spikes.txt")) == expected
    with pytest.raises(InputError, match="no gene that starts with"):
        totals(spike_ins="SIRV")


@pytest.mark.parametrize("command", ["fit", "compare", "diff"])
def test_a_spike_in_keeps_a_row(command):
    tables = [table(0), table(1)] if command == "diff" else [table()]
    result = getattr(burstfit, command)(*tables, gene="ERCC-00002")
    assert set(result.table["status"]) == {"spike_in"}


def test_spike_ins_are_not_in_the_population_of_hier():
    result = burstfit.hier(table(), model="nb", draws=100)
    assert result.table.status.tolist()[-2:] == ["spike_in", "spike_in"]
    assert result.tables["overall.tsv"].frame().genes.item() == len(GENES)


def test_in_the_textbook_model_spike_ins_are_genes_unless_they_are_named():
    def status(counts, **options):
        return burstfit.fit(counts, model="poisson", plain=True, draws=200, **options).table["status"].item()

    one = {"gene": "ERCC-00002"}
    assert status(table(), **one) == "ok"
    assert status(table(), spike_ins="ERCC-", **one) == "spike_in"
    assert status(burstfit.read_counts(table(), spike_ins="none", **one)) == "ok"
    assert status(burstfit.read_counts(table(), spike_ins="ERCC-", **one)) == "spike_in"
    with pytest.raises(UsageError, match="spike-ins are genes"):
        status(burstfit.read_counts(table(), **one))
