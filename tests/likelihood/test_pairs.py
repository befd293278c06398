"""The likelihood of two counts, and the check of its fit."""

from dataclasses import replace

import numpy as np
import pytest

from burstfit.data.cells import Cells, Measurement
from burstfit.inference import importance
from burstfit.inference.diagnostics.identified import identified
from burstfit.inference.diagnostics.pairs import check_pairs, expected_pairs
from burstfit.kinetics.nascent import pair_sums, pair_table
from burstfit.likelihood.pairs import TOLERANCE, PairLikelihood
from burstfit.models import make_model
from burstfit.models.nascent import NascentModel

MODEL = make_model(NascentModel)
RATES = (1.0, 3.0, 1.5, 0.8)


def gene(rates=RATES, cells=500, spread=0.4, seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, spread, cells)
    others = sizes * rng.lognormal(0, spread / 2, cells)
    nascent, mature = MODEL.simulate_pairs(dict(zip(MODEL.parameter_names, rates, strict=True)), others, sizes, rng)
    return Cells(counts=mature, sizes=sizes, nascent=nascent, nascent_exposures=others)


def fitted(cells):
    rng = np.random.default_rng(0)
    likelihood = PairLikelihood(MODEL, cells)
    posterior = importance.sample(likelihood, 300, rng)
    assert posterior.converged
    return likelihood, posterior, posterior.resample(128, rng)


@pytest.mark.parametrize("spread", [0.0, 0.4, 1.0])
def test_the_refined_likelihood_is_the_sum_of_a_solve_for_each_cell(spread):
    cells = gene(spread=spread)
    x = np.log(RATES)[:, None] + np.random.default_rng(1).normal(0, 0.1, (4, 16))
    likelihood = PairLikelihood(MODEL, cells)
    likelihood.refine(x)
    expected = 0.0
    for cell in range(len(cells)):
        own = slice(cell, cell + 1)
        shape = cells.nascent[cell] + 1, cells.counts[cell] + 1
        expected += pair_sums(x, pair_table(shape, cells.nascent_exposures[own], cells.sizes[own], np.ones(1)), 1, 96)[
            -1
        ]
    assert np.abs(likelihood.log_likelihood(x) - expected).max() < 2 * TOLERANCE
    assert np.abs(likelihood.pointwise(x).sum(axis=0) - expected).max() < 2 * TOLERANCE
    assert not likelihood.refine(x)


def test_the_coordinates_keep_volume():
    z = np.array([0.3, -1.0, 0.5, 0.2])[:, None]
    steps = (MODEL.constrain(z + 1e-6 * np.eye(4))[0] - MODEL.constrain(z)[0]) / 1e-6
    assert abs(np.linalg.det(steps)) == pytest.approx(np.exp(MODEL.constrain(z)[1]), 1e-4)


def test_a_few_cells_predict_the_joint_histogram_of_all():
    cells = gene((8, 2, 2, 1), spread=0.6)
    x = np.log([[8], [2], [2], [1.0]])
    grid = pair_table((14, 25), cells.nascent_exposures, cells.sizes, np.ones(len(cells)))
    exact = pair_sums(x, grid, ages=32, logs=False).reshape(14, 25)
    found = expected_pairs(MODEL, cells, x, (14, 25), 32)[:-1, :-1, 0]
    assert np.abs((found - exact).cumsum(0).cumsum(1)).max() < 0.5


def test_the_true_model_passes_and_its_rates_are_identified():
    cells = gene(cells=1500)
    likelihood, posterior, x = fitted(cells)
    assert (np.abs(x.mean(axis=1) - np.log(RATES)) < 3 * x.std(axis=1)).all()
    assert identified(likelihood, posterior) == list(MODEL.parameter_names)
    check = check_pairs(MODEL, cells, x, np.zeros(0, int), 32)
    assert check.fit_p > 0.05 and check.fit_gap < 0.03
    assert check.observed_correlation == pytest.approx(check.predicted_correlation, abs=0.06)


def test_counts_that_do_not_covary_fail_although_each_alone_is_right():
    cells = gene((5, 0.8, 1, 1), cells=1000, spread=0.0)
    cells = replace(cells, nascent=np.random.default_rng(0).permutation(cells.nascent))
    check = check_pairs(MODEL, cells, fitted(cells)[2], np.zeros(0, int), 32)
    assert check.fit_p < 0.01 and check.observed_correlation < check.predicted_correlation - 0.1


@pytest.mark.parametrize("limit", ["one gamma for both", "only the nascent count bursts", "zero-inflated", "poisson"])
def test_no_rate_is_identified_in_a_limit_that_bounds_none(limit):
    rng = np.random.default_rng(2)
    levels = {"zero-inflated": 2.0 * rng.integers(2, size=600), "poisson": np.ones(600)}.get(
        limit, rng.gamma(1, 1, 600)
    )
    mature = rng.poisson(np.full(600, 3) if limit.startswith("only") else 3 * levels)
    cells = Cells(counts=mature, sizes=np.ones(600), nascent=rng.poisson(2 * levels), nascent_exposures=np.ones(600))
    assert identified(*fitted(cells)[:2]) == []


@pytest.mark.parametrize("layer", ["counts", "nascent"])
def test_a_stray_count_in_either_layer_is_set_aside(layer):
    cells = replace(gene(), measurement=Measurement(outlier_share=0.001))
    clean = fitted(cells)[2]
    getattr(cells, layer)[7] = 5 * getattr(cells, layer).max()
    likelihood, _, x = fitted(cells)
    assert likelihood.outliers_found(x).cells.tolist() == [7]
    assert (np.abs(x.mean(axis=1) - clean.mean(axis=1)) < 0.5 * clean.std(axis=1)).all()
