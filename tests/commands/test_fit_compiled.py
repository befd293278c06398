"""The loop that is compiled for large tables gives every gene the result that it has alone."""

import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.commands.fit import compiled, run
from burstfit.commands.fit.settings import FitSettings
from burstfit.models import make_model
from tests.commands.test_fit import beta_poisson
from tests.noise.test_technical import shared_out


def matrix(blanks=False, spike_ins=False):
    """Genes from faint to bright in 90 unequal cells of two types, one of them with a stray cell."""
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.4, 90)
    kon, burst_size, koff = rng.lognormal([[0], [1], [2]], 1.3, (3, 260))[:, :, None]
    by_type = np.exp(rng.normal(0, 0.5, (260, 1)) * (np.arange(90) % 2))
    alleles = beta_poisson(rng, (2, 260, 90), kon, koff, burst_size * koff * sizes * by_type)
    counts = shared_out(alleles, 0.3, rng) if blanks else alleles[0]
    counts[0] = 0
    counts[1, 7] = 40 * alleles[0, 1].max() + 40
    table = pd.DataFrame(counts, [f"Gene{row}" for row in range(260)], [f"cell{column}" for column in range(90)])
    for row in range(30 * spike_ins):
        molecules = rng.poisson(1 + row, 90)
        table.loc[f"ERCC-{row:05d}"] = molecules + rng.negative_binomial(np.maximum(molecules, 1e-9), 0.6)
    return table.rename_axis("gene").reset_index()


@pytest.mark.parametrize(
    ("table", "options", "filled"),
    [
        (matrix(), {"plain": True, "copies": 2, "half_life": 3, "ci": 0.95}, "burst_frequency"),
        (matrix(blanks=True), {"draws": 150}, "technical_fano"),
        (matrix(spike_ins=True), {"extrinsic": "1"}, "technical_fano"),
    ],
    ids=["plain", "blanks", "spike-ins"],
)
def test_it_gives_the_bytes_of_the_steps_in_python(table, options, filled, monkeypatch):
    by_steps = burstfit.fit(table, save=False, jobs=1, **options)
    finished = []
    kernel = compiled._fit_gene

    def counted(*arguments):
        found = kernel(*arguments)
        finished.append(found is not None)
        return found

    monkeypatch.setattr(compiled, "_fit_gene", counted)
    monkeypatch.setattr(run, "_FEWEST_COMPILED_UNITS", 1)
    in_one_call = burstfit.fit(table, save=False, jobs=1, **options)

    assert by_steps.table[filled].notna().sum() > 100
    assert sum(finished) > 130 and not all(finished)  # The rest went back to Python.
    assert len(kernel.signatures) == 1
    assert in_one_call.tables["summary.tsv"].text == by_steps.tables["summary.tsv"].text
    assert in_one_call.posterior["posterior"].to_dataset().equals(by_steps.posterior["posterior"].to_dataset())


@pytest.mark.parametrize(
    ("model", "sampler", "options"),
    [
        (make_model("leaky"), "importance", {}),
        (make_model("telegraph").starting("off"), "importance", {}),
        (make_model("telegraph", {"koff": (5.0, 1.0)}), "importance", {}),
        (make_model("telegraph"), "tempering", {}),
        (make_model("telegraph"), "importance", {"sensitivity": True}),
    ],
)
def test_it_is_not_used_for_what_it_does_not_do(model, sampler, options):
    assert compiled.can_compile(FitSettings("counts.csv"), make_model("telegraph"), "importance")
    assert not compiled.can_compile(FitSettings("counts.csv", **options), model, sampler)
