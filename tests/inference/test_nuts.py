from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from burstfit.data.cells import Measurement
from burstfit.inference import importance, nuts
from burstfit.inference.chains import Nuts, NutsTrace
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from tests.oracles import disagreement, simulated_cells

CELLS = simulated_cells(1, 80, 0.8, 1.5, 15, 0.1)


def sampled(model, cells=CELLS, seed=0):
    return nuts.sample(Likelihood(model, cells), 400, np.random.default_rng(seed))


def assert_agrees_with_importance_sampling(model, cells):
    found = sampled(model, cells)
    expected = importance.sample(Likelihood(model, cells), 5000, np.random.default_rng(1))
    assert found.converged
    mean = expected.x @ expected.weights
    sd = np.sqrt((expected.x - mean[:, None]) ** 2 @ expected.weights)
    error = 4 * (1 / found.diagnostics["ess"] + 1 / 5000) ** 0.5
    np.testing.assert_allclose((found.x.mean(axis=1) - mean) / sd, 0, atol=error)
    np.testing.assert_allclose(found.x.std(axis=1) / sd, 1, atol=1.5 * error)


def test_one_compiled_model_serves_other_genes_sites_and_priors():
    assert_agrees_with_importance_sampling(make_model("telegraph"), CELLS)
    compiled = len(nuts._compiled)
    other = simulated_cells(2, 50, 2, 20, 900, 0.4)
    other = replace(other, sites=(other.counts > 150).astype(int))
    assert_agrees_with_importance_sampling(make_model("telegraph", {"koff": (50, 0.5)}), other)
    assert len(nuts._compiled) == compiled


@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_it_allows_for_a_stray_cell_and_overcounting(backend):
    cells = simulated_cells(1, 80, 0.8, 1.5, 15)
    cells.counts[0] = 60
    cells = replace(cells, measurement=Measurement(0.5, 0.01))
    assert_agrees_with_importance_sampling(make_model("telegraph", backend=backend), cells)


def test_the_seed_alone_decides_the_draws():
    model = make_model("telegraph")
    first, other, again = sampled(model), sampled(model, seed=1), sampled(model)
    np.testing.assert_array_equal(first.x, again.x)
    assert not np.array_equal(first.x, other.x)


@pytest.mark.parametrize(("apart", "divergences", "converged"), [(0, 0, True), (1, 0, False), (0, 100, False)])
def test_chains_that_disagree_or_diverge_are_unconverged(monkeypatch, apart, divergences, converged):
    def run(self, draws, rng, *settings):
        whitened = rng.normal(size=(4, draws, 3)) + apart * np.arange(4)[:, None, None]
        return NutsTrace({"whitened": whitened}, divergences)

    monkeypatch.setattr(Nuts, "run", run)
    posterior = sampled(make_model("telegraph"))
    assert (posterior.converged, posterior.diagnostics["divergences"]) == (converged, divergences)


def test_the_mixture_is_refused_with_the_choices(cli):
    ran = cli("fit", "counts.csv", "--model", "nb-mixture", "--sampler", "nuts")
    assert ran.status == 2
    assert "--sampler nuts needs the likelihood's gradient" in ran.err
    assert "importance or tempering" in ran.err


def test_the_command_reports_diagnostics_and_nothing_of_pymcs(cli):
    pd.DataFrame({"gene": "A", "cell": range(80), "count": CELLS.counts}).to_csv("counts.csv", index=False)
    ran = cli("fit", "counts.csv", "--sampler", "nuts", "--draws", 200, "--quiet")
    row = ran.table.iloc[0]
    assert (len(ran.table), row.status, ran.err) == (1, "ok", "")
    assert row.ess >= 200
    assert row.r_hat <= 1.01
    assert row.divergences == 0
    assert np.isnan(row.log_evidence)


def test_dync1h1_agrees_with_the_reference(cli, shared):
    references = pd.read_csv(shared / "reference" / "posteriors.tsv", sep="\t")
    reference = references.query("gene == 'Dync1h1' and model == 'telegraph'").iloc[0]
    options = ["--gene", "Dync1h1", *reference.options.split(), "--sampler", "nuts", "--draws", 3000, "--no-save"]
    row = cli("fit", shared / "data" / reference.file, *options).table.iloc[0]
    for name in ("mean", "burst_frequency", "burst_size", "koff"):
        columns = [name, f"{name}_lower", f"{name}_upper"]
        assert np.all(disagreement(row[columns], reference[columns]) < ([0.1, 0.25, 0.25] if name == "koff" else 0.1))
