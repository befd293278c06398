"""The graphs are evaluated in Python here; `test_nuts.py` and `test_distribution.py` compile them."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from burstfit.data.cells import Measurement
from burstfit.errors import UsageError
from burstfit.inference.pymc.gene import gene_data, gene_model
from burstfit.inference.pymc.likelihoods import log_likelihood, pack, pt
from burstfit.likelihood import size_nodes
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.models.priors import LogNormal
from burstfit.models.telegraph import TelegraphModel
from burstfit.simd.machine_code import machine_stamp
from tests.oracles import apportioned, simulated_cells

MODELS = {
    "correlated telegraph": TelegraphModel(
        LogNormal(TelegraphModel.default_prior().names, (0.3, 1, 2), (0.5, 0.7, 1), -0.6), copies=2
    ),
    "nb": make_model("nb", {"burst_size": (2, 0.3)}, copies=3),
    "flat nb": make_model("nb", flat_prior=True, r_max=3),
    "poisson": make_model("poisson"),
}


MEASUREMENTS = [Measurement(), Measurement(outlier_share=0.02), Measurement(0.8, 0.02), apportioned(0.02)]


@pytest.fixture(autouse=True)
def without_a_c_compiler():
    """PyTensor would spend most of a minute on C code for constants that it needs once."""
    from pytensor import config

    with config.change_flags(cxx=""):
        yield


def with_a_stray_cell(model, cells, measurement, resolution=0):
    cells.counts[0] = 3 * cells.counts.max()
    likelihood = Likelihood(model, replace(cells, measurement=measurement))
    likelihood.resolution = resolution
    return likelihood


def assert_each_gets_its_total(model, measurement, mode, sites=False):
    genes = [simulated_cells(seed, 20 + 30 * seed, 1, 2, 5 * 3**seed, 0.3 * seed) for seed in range(3)]
    if sites:
        genes = [replace(cells, sites=np.arange(len(cells)) % 4 - 1) for cells in genes]
    likelihoods = [with_a_stray_cell(model, cells, measurement, 3 * place) for place, cells in enumerate(genes)]
    x, tensor = model.prior.sample(3, np.random.default_rng(0)).T, pt.matrix()
    expected = [own.log_likelihood(row[:, None])[0] for row, own in zip(x, likelihoods, strict=True)]
    found = log_likelihood(tensor, likelihoods).eval({tensor: x}, mode=mode)
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3)  # the grids' own bound on truncation


@pytest.mark.parametrize("measurement", MEASUREMENTS)
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_genes_of_different_shapes_each_get_their_total(model, measurement):
    assert_each_gets_its_total(model, measurement, "FAST_COMPILE")


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "JAX"])
def test_sites_go_with_overcounting_and_outliers_on_either_back_end(mode):
    assert_each_gets_its_total(MODELS["correlated telegraph"], MEASUREMENTS[2], mode, sites=True)


@pytest.mark.parametrize("measurement", MEASUREMENTS[::2])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_genes_pymc_model_has_the_other_samplers_density_and_its_slope(monkeypatch, model, measurement):
    monkeypatch.setattr(size_nodes, "_TRUNCATION_BUDGET", 0)
    likelihood = with_a_stray_cell(model, simulated_cells(1, 50, 1, 2, 12, 0.3), measurement)
    size = len(model.parameters)
    centre, cholesky = np.full(size, 0.5), np.tri(size) / 3
    built = gene_model(model, gene_data(likelihood, centre, cholesky))
    function = built.compile_fn([built.logp(), built.dlogp()], mode="FAST_COMPILE")

    def expected(whitened):
        x, log_prior = likelihood.constrain(centre[:, None] + cholesky @ whitened)
        return log_prior + likelihood.log_likelihood(x)

    points, steps = np.random.default_rng(0).normal(size=(size, 5)), 1e-5 * np.eye(size)
    values, gradients = zip(*(function({"whitened": point}) for point in points.T), strict=True)
    assert np.ptp(values - expected(points)) < 1e-9
    slope = (expected(points[:, :1] + steps) - expected(points[:, :1] - steps)) / 2e-5
    np.testing.assert_allclose(gradients[0], slope, rtol=1e-6)


def test_a_time_course_is_not_taken_for_a_steady_state():
    cells = replace(simulated_cells(1, 20, 1, 2, 12), times=np.ones(20))
    with pytest.raises(UsageError, match="time course"):
        pack([Likelihood(make_model("telegraph"), cells)])


def test_a_model_without_a_graph_is_not_taken_for_another():
    cells = simulated_cells(1, 20, 1, 2, 12)
    with pytest.raises(UsageError, match="sampler='nuts' needs the likelihood's gradient"):
        pack([Likelihood(make_model("nb-mixture"), cells)])


def test_pytensor_keeps_its_cache_with_ours_and_jax_is_not_loaded(tmp_path):
    code = (
        "import burstfit.inference.pymc.ops, os, pytensor, sys;"
        "print(pytensor.config.base_compiledir, 'jax' in sys.modules, 'PYTENSOR_FLAGS' in os.environ)"
    )
    folder = tmp_path / "it's a, cache"
    environment = {name: value for name, value in os.environ.items() if name != "PYTENSOR_FLAGS"}
    environment |= {"BURSTFIT_CACHE_DIR": str(folder), "PYTHONPATH": os.pathsep.join(sys.path)}
    ran = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr) == (f"{folder / 'pytensor' / machine_stamp()} False False\n", "")
