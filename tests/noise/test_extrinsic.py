"""Extrinsic factors and covariates, on simulated tables whose shared variation is known."""

import logging

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats

import burstfit
from burstfit.errors import InputError, UsageError
from burstfit.noise.learn import learn_noise
from burstfit.noise.loadings import regress
from burstfit.settings.noise import NoiseSettings

FREQUENCY = 2.0


def simulated(effect, genes=150, cells=240, seed=0):
    """Two kinds of cell, between which genes differ with this log sd. Also each gene's true factor in each cell."""
    rng = np.random.default_rng(seed)
    kind = np.arange(cells) % 2
    factors = np.exp(rng.normal(0, effect, (genes, 1)) * kind)
    factors /= factors.mean(axis=1, keepdims=True)
    means = rng.lognormal(1.5, 0.7, (genes, 1)) * rng.lognormal(0, 0.3, cells) * factors
    counts = rng.poisson(means * rng.gamma(FREQUENCY, 1 / FREQUENCY, means.shape))
    table = pd.DataFrame(counts.T).add_prefix("Gene")
    return table.assign(cell_type=np.array(["B", "T"])[kind], lab=rng.choice(["x", "y"], cells)), factors


@pytest.fixture(scope="module")
def mixed():
    return simulated(effect=1.0)


def read(table, **options):
    return burstfit.read_counts(table, genes_in="columns", **options)


def applied(dataset, strata=None, **options):
    """The number of factors, and every unit."""
    noise = learn_noise(dataset, NoiseSettings(dataset, **options), strata)
    units = [noise.applied(unit) for gene in dataset.block(slice(None)).by_gene() for unit in gene]
    return noise.describe()["extrinsic"], units


def log_factors(units):
    return np.log([unit.cells.extrinsic for unit in units])


def fit(table, **options):
    return burstfit.fit(table, **{"genes_in": "columns", "model": "nb", "draws": 300, "jobs": 1} | options).table


def coverage(rows):
    return ((rows.burst_frequency_lower < FREQUENCY) & (rows.burst_frequency_upper > FREQUENCY)).mean()


def test_intervals_hold_the_frequency_in_a_mixture_of_cell_types(mixed, caplog):
    table, factors = mixed
    with caplog.at_level(logging.INFO, "burstfit"):
        rows = fit(table)
    assert coverage(rows) > 0.82
    assert coverage(fit(table, extrinsic="none")) < 0.6
    assert "share 1 factor" in caplog.text and "It follows 'cell_type'; try by='cell_type'." in caplog.text

    true_shares = 1 - (1 / FREQUENCY) / ((1 + factors.var(axis=1)) * (1 + 1 / FREQUENCY) - 1)
    assert np.median(abs(rows.extrinsic_share - true_shares)) < 0.05
    mostly_extrinsic = rows[rows.extrinsic_share > 0.5]
    assert len(mostly_extrinsic) > 10 and set(mostly_extrinsic.caution) == {"extrinsic"}
    assert set(mostly_extrinsic.identified) == {""}
    assert (rows[rows.extrinsic_share < 0.5].identified != "").mean() > 0.9


def test_nothing_changes_where_nothing_is_shared():
    table, _ = simulated(effect=0.0)
    rows = fit(table, gene=["Gene0", "Gene1"])
    assert rows.extrinsic_share.tolist() == [0, 0]
    without = fit(table, gene=["Gene0", "Gene1"], extrinsic="none")
    assert without.extrinsic_share.isna().all()
    pd.testing.assert_frame_equal(rows.drop(columns="extrinsic_share"), without.drop(columns="extrinsic_share"))


def test_factors_that_are_not_there_take_little_of_the_bursts():
    table, _ = simulated(effect=0.0, genes=300, cells=80)
    without, with_ten = (np.log(fit(table, extrinsic=number).burst_frequency) for number in (0, 10))
    standard_error = without.std()  # Ten free loadings in 80 cells would shift the frequency by about one of these.
    assert abs((with_ten - without).mean()) < standard_error / 3


def test_twenty_cells_show_a_real_factor_and_seldom_a_false_one():
    def tables_with_a_factor(effect):
        return sum(bool(applied(read(simulated(effect, 300, 20, seed)[0]))[0]) for seed in range(25))

    assert tables_with_a_factor(effect=1.0) == 25
    assert tables_with_a_factor(effect=0.0) <= 1


def test_genes_whose_rare_bursts_leave_most_cells_empty_share_no_factor():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.3, 4000)
    table = pd.DataFrame(rng.poisson(rng.gamma(0.0005, 20, (4000, 150)) * sizes[:, None])).add_prefix("Gene")
    assert applied(read(table.assign(size_factor=sizes)))[0] == 0


def test_a_row_does_not_depend_on_the_genes_chosen(mixed):
    table = mixed[0].rename(columns={"Gene50": "CD3-ADT"})  # an antibody tag, which is read only if it is asked for
    alone = fit(table, gene="Gene7")
    among_others = fit(table, gene=["Gene3", "Gene7", "CD3-ADT"]).query("gene == 'Gene7'")
    pd.testing.assert_frame_equal(alone, among_others.reset_index(drop=True))


def test_the_fingerprint_follows_the_genes_that_were_not_chosen(mixed):
    table, _ = mixed
    swapped = table.copy()
    swapped.iloc[:100, [1, 2]] = table.iloc[:100, [2, 1]].to_numpy()  # which keeps the totals
    datasets = [read(own, gene="Gene7") for own in (table, swapped)]
    assert datasets[0].checksum == datasets[1].checksum
    first, second = (learn_noise(dataset, NoiseSettings(dataset)).describe() for dataset in datasets)
    assert first != second


def test_a_stray_cell_is_no_factor():
    table, _ = simulated(effect=0.0)
    table.iloc[5, :150:2] = 10 * table.iloc[:, :150:2].max()
    assert applied(read(table))[0] == 0


def test_a_stray_count_bends_no_loading():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(1, 400)).astype(np.float32)
    counts = rng.negative_binomial(3, 0.3, 400)
    counts[scores.argmax()] = 100 * counts.max()
    found = regress(counts, np.ones(400), np.zeros(400, int), scores, np.ones(1), np.zeros(1, int))
    assert abs(found.loadings[0]) < 0.1 and 0.25 < found.dispersion < 0.6


def test_loadings_agree_with_scipy():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 3001)).astype(np.float32)
    strata = rng.choice([0, 2], 3001)
    sizes = rng.lognormal(0, 0.3, 3001)
    counts = rng.poisson(sizes * np.exp(strata + [1.0, -0.5, 0.2] @ scores) * rng.gamma(4, 1 / 4, 3001))
    found = regress(counts, sizes, strata, scores, np.ones(3), np.array([0, 0, 1]))

    def cost(values):
        means = sizes * np.exp(values[:3] @ scores + values[3] + values[4] * strata)
        return -stats.nbinom.logpmf(counts, 1 / found.dispersion, 1 / (1 + found.dispersion * means)).sum()

    np.testing.assert_allclose(
        found.loadings, optimize.minimize(cost, np.zeros(5), bounds=[(-2, 2)] * 5).x[:3], atol=0.003
    )
    assert found.dispersion == pytest.approx(1 / 4, rel=0.1)
    assert found.variances @ found.curvatures == pytest.approx(3, abs=0.1)  # leverages sum to the number of terms


def test_what_parts_the_strata_is_no_factor(mixed):
    table, _ = mixed
    assert applied(read(table, by="cell_type"))[0] == 0
    assert applied(read(table), strata=np.arange(240) % 2)[0] == 0
    assert applied(read(table.assign(time=1 + np.arange(240) % 2), time="time", time_unit="lifetimes"))[0] == 0


def test_each_stratum_keeps_its_mean_exposure(mixed):
    strata = np.arange(240) // 100
    _, units = applied(read(mixed[0]), strata)
    for unit in units:
        np.testing.assert_allclose(np.bincount(strata, unit.cells.exposures), np.bincount(strata, unit.cells.sizes))


def test_factors_are_found_amid_missing_counts_and_in_two_count_columns(mixed):
    table, factors = mixed
    rng = np.random.default_rng(0)
    long = table.iloc[:, :150].rename_axis("cell").melt(var_name="gene", ignore_index=False).reset_index()
    first = rng.binomial(long.value, 0.5)
    long = long.assign(a=first, b=np.where(rng.random(len(long)) < 0.1, np.nan, long.value - first))
    _, units = applied(burstfit.read_counts(long.drop(columns="value"), count=["a", "b"]))
    found = np.concatenate([unit.cells.extrinsic for unit in units])
    true = np.concatenate([factors[int(unit.gene.removeprefix("Gene")), unit.cell_index] for unit in units])
    assert np.corrcoef(np.log(found), np.log(true))[0, 1] > 0.9


def test_a_sparse_matrix_and_a_sample_of_its_cells_give_the_factors(mixed, monkeypatch):
    table, factors = mixed
    matrix = anndata.AnnData(table.iloc[:, :150].rename(index=str))
    matrix.X = sparse.csr_matrix(matrix.X)
    found = [log_factors(applied(dataset)[1]) for dataset in (read(table), burstfit.read_counts(matrix))]
    np.testing.assert_allclose(*found, atol=1e-5)
    monkeypatch.setattr("burstfit.noise.factors._SAMPLE_CELLS", 100)
    monkeypatch.setattr("burstfit.noise.factors.PIECE", 5000)
    sampled = log_factors(applied(burstfit.read_counts(matrix))[1])
    assert np.corrcoef(sampled.ravel(), np.log(factors).ravel())[0, 1] > 0.93


def test_noisy_scores_widen_the_intervals(monkeypatch):
    table, _ = simulated(effect=1.0, genes=12, cells=2000)
    widths = []
    for doubt in (0.3, 0.0):
        monkeypatch.setattr("burstfit.noise.extrinsic._DOUBT_WHERE_EQUAL", doubt)
        rows = fit(table.assign(size_factor=1.0), extrinsic=1, draws=2000)
        widths.append(
            np.log([rows.burst_frequency_upper / rows.burst_frequency_lower, rows.mean_upper / rows.mean_lower])
        )
    frequency, mean = np.mean(widths[0] / widths[1], axis=1)
    assert frequency > 1.3 and mean == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("options", [{"plain": True}, {"extrinsic": "none"}, {"extrinsic": "0"}])
def test_factors_can_be_switched_off(mixed, options):
    assert applied(read(mixed[0]), **options)[0] is None


def test_factors_need_sizes_and_many_genes_unless_they_are_asked_for(mixed):
    table, _ = mixed
    for dataset in (read(table, size_factor="none"), read(table.iloc[:, 60:], size_factor="total")):
        assert applied(dataset)[0] is None
        assert applied(dataset, extrinsic=2)[0] == 2


@pytest.mark.parametrize("column", ["cell_type", "plate", "depth_in_tissue"])
def test_adjust_takes_a_known_covariate_out_of_one_gene(column):
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=1500)
    known = {"cell_type": np.array(list("ABC"))[level], "plate": level + 1, "depth_in_tissue": level + 0.5}
    counts = rng.poisson(np.array([3, 15, 5])[level] * rng.gamma(FREQUENCY, 1 / FREQUENCY, 1500))
    rows = fit(pd.DataFrame({"Nanog": counts, column: known[column]}), adjust=column)
    assert rows.gene.tolist() == ["Nanog"]
    assert rows.burst_frequency[0] == pytest.approx(FREQUENCY, rel=0.15)
    assert rows.extrinsic_share[0] == pytest.approx(0.58, abs=0.06)


def test_a_covariate_is_not_found_again_as_a_factor(mixed):
    table, factors = mixed
    number, units = applied(read(table, adjust=["cell_type", "lab"]))
    assert number == 0 and np.corrcoef(log_factors(units).ravel(), np.log(factors).ravel())[0, 1] > 0.95


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"adjust": "cell_type", "by": "cell_type"}, InputError, "hardly varies within a group"),
        ({"adjust": "lab", "where": "lab=x"}, InputError, "the same in every cell"),
        ({"adjust": "celltipe"}, InputError, "has no column 'celltipe'"),
        ({"adjust": "area"}, InputError, "gives no value for `adjust`"),
        ({"adjust": "well"}, InputError, "240 different labels"),
        ({"extrinsic": "many"}, UsageError, "auto, none, or a number"),
        ({"extrinsic": 31}, UsageError, "up to 30"),
        (
            {"extrinsic": 20, "where": {"well": [f"w{cell}" for cell in range(30)]}},
            InputError,
            "too few genes or cells",
        ),
    ],
)
def test_what_cannot_be_done_is_refused(mixed, options, error, words):
    table = mixed[0].assign(area=[np.nan, *np.linspace(1, 2, 239)], well=[f"w{cell}" for cell in range(240)])
    with pytest.raises(error, match=words):
        fit(table, size_factor="total", **options)


def test_a_marker_of_b_cells_gets_its_frequency_within_them(shared):
    (row,) = burstfit.fit(shared / "data/pbmc_types.h5ad", gene="CD79A", jobs=1).table.itertuples()
    assert 4.2 / 3 < row.burst_frequency < 4.2 * 3 and not row.identified and "extrinsic" in row.caution
