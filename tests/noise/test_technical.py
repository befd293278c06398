"""Technical noise is learned from spike-ins and from allelic blanks, and from nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import burstfit
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import table_grid
from burstfit.likelihood.apportioning import apportioning_chances
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.measured import measured_log_pmf
from burstfit.models import make_model
from burstfit.noise.alleles import measurement_with_blanks
from burstfit.noise.blanks import examine_blanks
from burstfit.noise.learn_technical import learn_technical
from burstfit.noise.spike_ins import spike_in_spreads
from burstfit.readable.saved import SavedArrays
from burstfit.settings.noise import NoiseSettings

NB = make_model("nb")


def shared_out(molecules, q, rng):
    """The first allele's counts, with NaN for a blank, from both alleles' molecules along the first axis."""
    assigned = rng.binomial(molecules, q)
    total = molecules.sum(axis=0)
    counts = np.floor(
        total * assigned[0] / np.maximum(assigned.sum(axis=0), 1) + rng.uniform(0.499, 0.501, total.shape)
    )
    return np.where((assigned.sum(axis=0) == 0) & (total > 0), np.nan, counts)


def alleles(rng, genes=120, cells=150, size_sd=0.4):
    """Molecules (2, cells, genes) with a burst frequency of 2 and a burst size of 2."""
    sizes = rng.lognormal(0, size_sd, (cells, 1))
    return rng.poisson(rng.gamma(2, 2, (2, cells, genes)) * sizes / sizes.mean())


def frame(counts):
    cells, genes = counts.shape
    return pd.DataFrame(counts, [f"cell{number}" for number in range(cells)], [f"g{number}" for number in range(genes)])


@pytest.fixture(scope="module")
def allelic():
    rng = np.random.default_rng(0)
    return frame(shared_out(alleles(rng), np.geomspace(0.1, 0.4, 120), rng))


def test_the_chances_are_those_of_sharing_molecules_out():
    rng = np.random.default_rng(1)
    others = stats.poisson.pmf(np.arange(20), 2.5)
    chances, blanks = apportioning_chances(np.tile(others, (20, 1)), 0.3)
    np.testing.assert_allclose(chances.sum(axis=1) + blanks, 1, atol=1e-4)
    for a in (0, 1, 6):
        counts = shared_out(np.array([np.full(200_000, a), rng.poisson(2.5, 200_000)]), 0.3, rng)
        observed = np.bincount(counts[~np.isnan(counts)].astype(int), minlength=39) / len(counts)
        np.testing.assert_allclose(chances[a], observed, atol=0.004)
        assert blanks[a] == pytest.approx(np.isnan(counts).mean(), abs=0.004)


@pytest.mark.parametrize("q", [0.08, 0.5])
def test_the_true_rates_predict_the_counts_that_are_not_blank(q):
    rng = np.random.default_rng(2)
    counts = shared_out(rng.negative_binomial(2, 1 / 3, (2, 300_000)), q, rng)
    kept = counts[~np.isnan(counts)].astype(np.int64)
    cells = Cells(counts=kept, sizes=np.ones(len(kept)))
    measurement = measurement_with_blanks(cells, np.isnan(counts).mean())
    assert measurement.apportioning.assigned_share == pytest.approx(q, rel=0.05)

    x = np.log([[2.0], [2.0]])
    log_pmf = measured_log_pmf(NB, x, table_grid(200), measurement)[:, 0]
    assert np.exp(log_pmf).sum() == pytest.approx(1, abs=1e-3)
    observed = np.bincount(kept, minlength=201) / len(kept)
    assert abs((np.exp(log_pmf) - observed).cumsum()).max() < 0.006
    total = Likelihood(NB, replace(cells, measurement=measurement)).log_likelihood(x)
    assert total == pytest.approx(measurement.apportioning.power * log_pmf[kept].sum())


def test_blanks_no_longer_lower_the_frequency(allelic):
    genes = list(allelic.columns[::2])
    default, without = (burstfit.fit(allelic, gene=genes, model="nb", technical=own).table for own in (None, "none"))
    assert default.missing.min() > 0.05 and default.missing.max() < 0.6
    assert ((default.burst_frequency_lower < 2) & (default.burst_frequency_upper > 2)).mean() >= 0.8
    assert (default.technical_fano > 0).all() and without.technical_fano.isna().all()
    assert without.burst_frequency.median() < 1.2


def test_a_row_does_not_depend_on_the_other_genes_chosen_and_its_run_keeps_the_measurement(allelic):
    alone, together = (burstfit.fit(allelic, gene=genes, draws=200) for genes in (["g7"], ["g3", "g7"]))
    pd.testing.assert_series_equal(alone.table.iloc[0], together.table.iloc[1], check_names=False)
    measurement = SavedArrays(together).cells("g7", "").measurement
    assert measurement.apportioning is not None
    assert measurement.technical_fano == pytest.approx(alone.table.technical_fano.item(), rel=1e-3)


def test_a_stray_cell_among_blanks_is_an_outlier(allelic):
    stray = allelic.copy()
    stray.loc[stray["g100"].first_valid_index(), "g100"] = 900
    fits = [burstfit.fit(table, gene="g100", size_factor="none").table.iloc[0] for table in (allelic, stray)]
    assert fits[1].outliers == pytest.approx(1, abs=0.1)
    assert fits[1].burst_frequency == pytest.approx(fits[0].burst_frequency, rel=0.25)


@pytest.mark.parametrize("size_sd", [0, 0.4])
def test_blanks_at_random_switch_nothing_on(size_sd):
    rng = np.random.default_rng(3)
    counts = alleles(rng, cells=1000, size_sd=size_sd)[0]
    table = burstfit.read_counts(frame(np.where(rng.random(counts.shape) < 0.3, np.nan, counts)))
    assert not examine_blanks(table).fall_with_depth
    assert learn_technical(table, NoiseSettings(table)) is None


@pytest.mark.parametrize("kind", ["the other allele is silent", "zeros are blank"])
def test_other_blanks_that_fall_with_depth_are_not_taken_for_two_alleles(kind):
    rng = np.random.default_rng(4)
    molecules = alleles(rng) * np.array([2, 0])[:, None, None]
    counts = (
        np.where(molecules[0], molecules[0], np.nan) if kind == "zeros are blank" else shared_out(molecules, 0.2, rng)
    )
    blanks = examine_blanks(burstfit.read_counts(frame(counts)))
    assert blanks.fall_with_depth and not blanks.fit_two_alleles


@pytest.mark.parametrize("fano", [0, 0.3, 4])
def test_spike_ins_measure_overcounting_however_much_of_them_a_well_got(fano):
    rng = np.random.default_rng(5)
    per_molecule = 1 + fano / 2
    molecules = rng.poisson(np.outer(np.geomspace(0.2, 80, 30), rng.lognormal(0, 0.4, 300)) / per_molecule)
    counts = molecules + (molecules > 0) * rng.negative_binomial(np.maximum(molecules, 1), 1 / per_molecule)
    assert spike_in_spreads([counts])[0].typical == pytest.approx(fano, rel=0.2)
    # One set has another mixture, and one is too small to tell.
    spreads = spike_in_spreads([counts[:, :150], counts[::-1, 150:], counts[:, :4]])
    assert [own.typical for own in spreads] == pytest.approx([fano] * 3, rel=0.3)
    assert spike_in_spreads([counts[:4]]) is None


def test_an_overcounted_gene_is_not_said_to_burst_but_a_bursting_one_is():
    options = {"cells": 400, "overcounting": 1.5, "spike_ins": 30}
    constant = burstfit.simulate(model="poisson", rate={"mean": 5}, **options)
    default, plain = (burstfit.fit(constant, gene="gene1", plain=own).table.iloc[0] for own in (False, True))
    assert plain.identified and not default.identified
    assert default.technical_fano == pytest.approx(1.5, rel=0.15)

    bursting = burstfit.fit(burstfit.simulate(model="nb", kon=1, burst_size=6, **options), gene="gene1", model="nb")
    row = bursting.table.iloc[0]
    assert row.identified and row.burst_size_lower < 6 < row.burst_size_upper
    assert SavedArrays(bursting).cells("gene1", "").measurement.technical_fano == row.technical_fano


def test_a_gene_within_the_spike_ins_spread_has_a_caution():
    rng = np.random.default_rng(6)
    excess = np.append(np.geomspace(0.05, 2, 30), [1.3, 12])
    counts = rng.negative_binomial(8 / excess, 1 / (1 + excess), (800, 32))
    names = [*(f"ERCC-{number:05}" for number in range(30)), "quiet", "bursting"]
    table = burstfit.fit(frame(counts).set_axis(names, axis=1), gene=names[-2:], model="nb").table
    assert table.caution.tolist() == ["technical", ""]
    assert table.identified.tolist() == ["", "burst_frequency,burst_size"]


def test_each_group_has_its_own_spike_ins_noise():
    options = {"model": "nb", "kon": 1, "burst_size": 6, "cells": 300, "spike_ins": 30}
    plates = [burstfit.simulate(overcounting=fano, **options).assign(plate=f"p{fano}") for fano in (1, 4)]
    table = pd.concat([plate.assign(cell=plate.plate + plate.cell) for plate in plates])
    fitted = burstfit.fit(table, gene="gene1", by="plate", model="nb", draws=200).table
    assert fitted.technical_fano.tolist() == pytest.approx([1, 4], rel=0.2)
