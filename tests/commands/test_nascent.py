"""Nascent and mature counts, from the file to the figure."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.io import mmwrite

import burstfit
from burstfit.commands.fit.gene import GeneFit
from burstfit.readable import fit
from tests.runs.test_cluster import local_cluster

RATES = {"model": "nb", "kon": 1, "burst_size": 4, "rate": {"maturation": 1.5, "capture_ratio": 0.6}}
FLAGS = "--model nb --kon 1 --burst-size 4 --rate maturation=1.5"
FIT = "fit long.csv --nascent nascent --draws 100"
LAYERS = {"layer": "spliced", "nascent": "unspliced"}


@pytest.fixture
def long():
    table = burstfit.simulate(**RATES, genes=3, cells=300, size_cv=0.3)
    table = table.assign(dish=np.tile(["a", "b"], 450), alleles=2)
    table.to_csv("long.csv", index=False)
    return table


@pytest.fixture
def layered():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.3, (2, 60, 1))
    spliced, unspliced = rng.negative_binomial(2, 1 / (1 + sizes), (2, 60, 120))
    layers = {"spliced": spliced, "unspliced": sparse.csr_matrix(unspliced)}
    data = anndata.AnnData(spliced + unspliced, layers=layers)
    data.obs_names = [f"c{number}" for number in range(60)]
    data.var_names = [f"g{number}" for number in range(120)]
    data.obs["volume"] = sizes[0, :, 0]
    data.write_h5ad("layers.h5ad")
    return data


def saved_cells(result):
    return result.posterior["observed_data"], result.posterior["constant_data"]


def test_a_simulated_table_gives_back_its_rates(long):
    result = burstfit.fit("long.csv", nascent="nascent", gene="gene1", half_life=2, ci=0.99, out="run")
    row = result.table.iloc[0]
    truths = {"burst_frequency": 1, "burst_size": 4, **RATES["rate"], "mean": 4, "nascent_mean": 1.6}
    assert all(row[f"{name}_lower"] < truth < row[f"{name}_upper"] for name, truth in truths.items())
    assert (row.model, row.status) == ("nb", "ok") and row.fit_p > 0.01
    assert row.maturation_time_h == pytest.approx(2 / np.log(2) / row.maturation, 1e-3)
    assert result.posterior["observed_data"]["nascent"].values.tolist() == long.nascent[:300].tolist()
    assert "maturation time" in next(fit.explain(result)) and "burst duration" not in next(fit.explain(result))
    burstfit.report("run")
    assert "Nascent and mature counts were fitted together" in Path("run/report.html").read_text(encoding="utf-8")
    titles = [axes.get_title(side) for axes in burstfit.plot("run").axes for side in ("left", "center")]
    assert f"Observed: correlation {row.observed_correlation:.2f}" in titles


def test_a_gene_that_fails_the_joint_check_has_a_caution_and_no_rate(cli):
    table = burstfit.simulate(**RATES, cells=1500)
    table.loc[:499, "nascent"] = table.nascent[:500].to_numpy()[::-1]
    table.to_csv("long.csv", index=False)
    row = cli(*FIT.split()).table.iloc[0]
    assert row.fit_p < 0.01 and row.caution == "poor_fit" and pd.isna(row.identified)
    assert "counts correlate at" in " ".join(cli(*FIT.split(), "--format", "table").err.split())


def test_the_order_of_columns_and_a_pipe_change_nothing(long, cli):
    expected = cli(*FIT.split()).out
    turned = long[long.columns[::-1]].rename(columns={"count": "cytoplasm", "nascent": "Nucleus"}).to_csv(index=False)
    piped = cli("fit", "-", "--count", "cytoplasm", "--nascent", "nucleus", "--draws", 100, "--no-save", stdin=turned)
    assert piped.out == expected != ""


def test_one_gene_may_be_just_two_columns(long):
    long[:300].rename(columns={"nascent": "nucleus"})[["nucleus", "count"]].to_csv("two.csv", index=False)
    counts = burstfit.read_counts("two.csv", nascent="nucleus")
    assert counts.block(slice(None)).entries.counts.tolist() == long["count"][:300].tolist()
    assert counts.nascent.block(slice(None)).entries.counts.tolist() == long.nascent[:300].tolist()


def test_a_cell_needs_both_counts(long):
    long = long[long.gene == "gene1"].astype({"count": "Int64", "nascent": "Int64"})
    whole = long[20:]
    long.loc[:9, "count"] = None
    long.loc[5:19, "nascent"] = None
    result = burstfit.fit(long, nascent="nascent", draws=100)
    assert result.table.cells[0] == 280 and result.table.missing[0] == pytest.approx(20 / 300, 1e-3)
    observed, _ = saved_cells(result)
    assert observed["count"].values.tolist() == whole["count"].tolist()
    assert observed["nascent"].values.tolist() == whole["nascent"].tolist()


def test_each_layer_has_its_own_totals_and_both_share_a_measured_size(layered):
    def sizes(**options):
        _, given = saved_cells(burstfit.fit("layers.h5ad", gene="g3", plain=True, draws=100, **LAYERS, **options))
        return given["size_factor"].values, given["nascent_exposure"].values

    totals = [np.ravel(layered.layers[name].sum(axis=1)) for name in LAYERS.values()]
    totals = [own / own.mean() for own in totals]
    volume = layered.obs.volume / layered.obs.volume.mean()
    np.testing.assert_allclose(sizes(), totals, 1e-6)
    np.testing.assert_allclose(sizes(size_factor="volume"), [volume, volume], 1e-6)
    np.testing.assert_allclose(sizes(nascent_size_factor="volume"), [totals[0], volume], 1e-6)


def test_each_layer_has_its_own_effect_of_a_covariate(long):
    long.loc[long.dish == "b", "nascent"] *= 3
    _, given = saved_cells(burstfit.fit(long, nascent="nascent", gene="gene1", adjust="dish", draws=100))
    factors = given["nascent_exposure"].values / given["size_factor"].values, given["extrinsic_factor"].values
    nascent_fold, mature_fold = (own[1::2].mean() / own[::2].mean() for own in factors)
    assert 2 < nascent_fold < 4.5 and 0.7 < mature_fold < 1.4


def test_layers_with_their_own_lists_of_cells_are_matched_by_name(layered):
    Path("kb").mkdir()
    for name, cells in {"spliced": np.arange(60), "unspliced": np.arange(59, 1, -1)}.items():
        mmwrite(f"kb/{name}.mtx", sparse.coo_array(layered.layers[name][cells]))
        Path(f"kb/{name}.barcodes.txt").write_text("\n".join(layered.obs_names[cells]))
        Path(f"kb/{name}.genes.txt").write_text("\n".join(layered.var_names))
    options = {"gene": "g3", "draws": 100, "plain": True, **LAYERS}
    pd.testing.assert_frame_equal(
        burstfit.fit("kb", **options).table, burstfit.fit(layered[2:].copy(), **options).table
    )


def test_shards_groups_and_a_table_read_once_agree(long, cli):
    whole = cli(*FIT.split(), "--by", "dish", "--out", "whole")
    for shard in ("1/2", "2/2"):
        assert cli(*FIT.split(), "--by", "dish", "--shard", shard, "--out", "parts").status == 0
    assert cli("merge", "parts").out == whole.out
    counts = burstfit.read_counts("long.csv", nascent="nascent", by="dish")
    alone = burstfit.fit(counts.select_group("b"), draws=100).table
    np.testing.assert_allclose(alone.maturation, whole.table.maturation[1::2], 1e-5)
    for command in (burstfit.compare, burstfit.hier, burstfit.diff):
        with pytest.raises(burstfit.UsageError, match="belongs to fit"):
            command(counts.select_group("b") if command is burstfit.hier else counts)


def test_statuses_take_both_counts_into_account(long):
    long.loc[0, ["count", "nascent"]] = 600
    long.loc[300, "nascent"] = 1001
    long.loc[600:, "nascent"] = 0
    table = burstfit.fit(long, nascent="nascent", draws=100).table
    assert table.status.tolist() == ["too_large", "too_large", "ok"] and table.identified[2] == ""


def test_pmf_has_a_row_for_each_pair(cli):
    table = cli("pmf", *FLAGS.split(), "--plot", "pairs.png").table
    assert table.probability.sum() == pytest.approx(1, abs=1e-6) and Path("pairs.png").exists()
    margin = table.groupby("nascent").probability.sum()[:20]
    np.testing.assert_allclose(margin, stats.nbinom.pmf(range(20), 1 / 1.5, 0.2), 1e-5)
    assert len(burstfit.pmf(**RATES, max_count=5)) == 36


@pytest.mark.parametrize(
    "lines",
    [
        [f"{FIT} --gene gene1 --copies 2 --capture 0.2 --prior maturation=3,0.5 --format table"],
        [f"{FIT} --gene gene1 --sampler tempering"],
        [f"{FIT} --by dish --out run", "plot run", "report run"],
        [f"{FIT} --gene gene1 --out run", "design --from run --model nb --cells 30 --replicates 2 --draws 100"],
        [f"design {FLAGS} --cells 30 --replicates 2 --draws 100 --size-cv 0.2 --out run", "plot run"],
        [f"simulate {FLAGS} --genes 2 --cells 50 --extrinsic 1 --outliers 0.1 --truth truth.tsv --plot cells.png"],
    ],
    ids=lambda lines: lines[-1][:60],
)
def test_other_commands_and_options_take_two_counts(long, cli, lines):
    ran = [cli(*line.split()) for line in lines]
    assert not any(own.status for own in ran), ran[-1].err
    assert "maturation" in ran[0].out or "maturation" in Path("truth.tsv").read_text()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"{FIT} --model telegraph", "only for instant bursts"),
        (f"{FIT} --site alleles", "no active sites"),
        (f"{FIT} --time 1 --time-unit lifetimes --start off", "steady state"),
        (f"{FIT} --copies alleles", "one number of copies"),
        (f"{FIT} --weight alleles", "a histogram"),
        (f"{FIT} --flat-prior", "no prior for maturation"),
        (f"{FIT} --prior-from run", "no prior for maturation"),
        (f"{FIT} --sensitivity", "instant bursts"),
        (f"{FIT} --sampler nuts", "gradient"),
        (f"{FIT} --backend jax", "only the telegraph"),
        (f"{FIT} --technical auto", "one count only"),
        (f"{FIT} --count count --count alleles", "the one column of mature counts"),
        ("fit long.csv --nascent count", "names the column of mature counts"),
        ("fit long.csv --nascent nope", "no column nope for --nascent"),
        ("fit long.csv --nascent-size-factor total", "needs --nascent"),
        ("fit layers.h5ad --nascent unspliced", "seems to include those molecules"),
        ("fit layers.h5ad --layer spliced --nascent spliced", "same counts"),
        ("fit layers.h5ad --layer spliced --nascent nope", "has no layer nope. "),
        ("pmf --kon 1 --koff 1 --ksyn 5 --rate maturation=1", "only for instant bursts"),
        (f"pmf {FLAGS} --vs-nb", "for one count"),
        (f"pmf {FLAGS} --rate capture_ratio=100", "the limits are"),
        (f"simulate {FLAGS} --sites", "instant bursts"),
        (f"simulate {FLAGS} --overcounting 1", "for one count"),
        (f"design {FLAGS} --designs site", "instant bursts"),
        (f"design {FLAGS} --rate capture_ratio=100", "more than two counts are solved for"),
    ],
)
def test_what_two_counts_cannot_serve_is_refused_with_the_reason(long, layered, cli, line, reason):
    ran = cli(*line.split())
    assert ran.status in (1, 2) and reason in " ".join(ran.err.replace("'", "").split()) and not ran.out


def assert_same_counts(found, expected):
    """In both layers: the genes, each cell's count and its size factor."""
    for own, other in (found, expected), (found.nascent, expected.nascent):
        assert own.genes == other.genes
        np.testing.assert_array_equal(own.block(slice(None)).entries.counts, other.block(slice(None)).entries.counts)
        np.testing.assert_allclose(own.cells["size"], other.cells["size"])


def sample_sheet(*files):
    pd.DataFrame({"file": files, "dish": ["a", "b"]}).to_csv("sheet.csv", index=False)
    return "sheet.csv"


def test_samples_with_two_layers_are_read_as_one_table(layered):
    layered.obs["dish"] = ["a"] * 25 + ["b"] * 35
    anndata.AnnData(layers=layered[:25].layers, obs=layered.obs[:25][[]], var=layered.var).write_h5ad("a.h5ad")
    second = layered[25:, ::-1].copy()
    second.obs = second.obs[[]].set_axis(layered.obs_names[:35])  # barcodes recur between samples
    second.write_h5ad("b.h5ad")
    sheet = sample_sheet("a.h5ad", "b.h5ad")
    assert_same_counts(burstfit.read_counts(samples=sheet, **LAYERS), burstfit.read_counts(layered, **LAYERS))
    options = {"gene": "g3", "draws": 100, "by": "dish", **LAYERS}
    pd.testing.assert_frame_equal(burstfit.fit(samples=sheet, **options).table, burstfit.fit(layered, **options).table)


@pytest.mark.parametrize("listed", [True, False], ids=["sample sheet", "folder of samples"])
def test_samples_whose_layers_list_their_own_cells_are_matched_within_each(layered, listed):
    """Both samples have the same barcodes, and the second one's nascent layer lacks a cell."""
    for folder, first in ("all/a", 0), ("all/b", 30):
        Path(folder).mkdir(parents=True)
        for name, cells in {"spliced": np.arange(30), "unspliced": np.arange(29, first // 30 - 1, -1)}.items():
            mmwrite(f"{folder}/{name}.mtx", sparse.coo_array(layered.layers[name][first + cells]))
            Path(f"{folder}/{name}.barcodes.txt").write_text("\n".join(layered.obs_names[cells]))
            Path(f"{folder}/{name}.genes.txt").write_text("\n".join(layered.var_names))
    source = {"samples": sample_sheet("all/a", "all/b")} if listed else {"table": "all"}
    expected = burstfit.read_counts(layered[np.arange(60) != 30].copy(), **LAYERS)
    assert_same_counts(burstfit.read_counts(**source, **LAYERS), expected)


def test_samples_of_two_layers_may_differ_in_format(layered):
    Path("kb").mkdir()
    for name in LAYERS.values():
        mmwrite(f"kb/{name}.mtx", sparse.coo_array(layered.layers[name][30:]))
        Path(f"kb/{name}.barcodes.txt").write_text("\n".join(layered.obs_names[30:]))
        Path(f"kb/{name}.genes.txt").write_text("\n".join(layered.var_names))
    del layered.obs["volume"]
    layered[:30].copy().write_h5ad("a.h5ad")
    found = burstfit.read_counts(samples=sample_sheet("a.h5ad", "kb"), **LAYERS)
    assert_same_counts(found, burstfit.read_counts(layered, **LAYERS))


def test_samples_with_two_columns_may_have_them_in_either_order(long):
    long = long.rename(columns={"count": "cytoplasm", "nascent": "nucleus"}).sort_values(
        ["dish", "gene"], kind="stable"
    )
    long[long.dish == "a"].drop(columns="dish").to_csv("a.csv", index=False)
    long[long.dish == "b"].drop(columns="dish").iloc[:, ::-1].to_csv("b.csv", index=False)
    options = {"count": "cytoplasm", "nascent": "nucleus", "by": "dish"}
    found = burstfit.read_counts(samples=sample_sheet("a.csv", "b.csv"), **options)
    assert_same_counts(found, burstfit.read_counts(long, **options))


def test_a_sample_that_lacks_the_nascent_layer_is_named(layered):
    del layered.layers["unspliced"]
    layered.write_h5ad("lacking.h5ad")
    with pytest.raises(burstfit.InputError, match=r"lacking\.h5ad.* no layer"):
        burstfit.read_counts(samples=sample_sheet("layers.h5ad", "lacking.h5ad"), **LAYERS)


def test_a_sample_whose_main_matrix_includes_the_nascent_counts_is_named(layered):
    layered.X = layered.layers["spliced"]
    layered.write_h5ad("mature.h5ad")
    with pytest.raises(burstfit.InputError, match=r"layers\.h5ad: the main matrix is nowhere below"):
        burstfit.read_counts(samples=sample_sheet("mature.h5ad", "layers.h5ad"), nascent="unspliced")


def test_a_resumed_run_and_a_cluster_give_the_same_bytes(long, monkeypatch, caplog):
    options = {"table": "long.csv", "nascent": "nascent", "adjust": "dish", "draws": 100}
    burstfit.fit(**options, jobs=1, out="whole")
    work = GeneFit.__call__

    def interrupted(self, task):
        if "gene3" in task.block.genes:
            raise KeyboardInterrupt
        return work(self, task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(GeneFit, "__call__", interrupted)
        burstfit.fit(**options, jobs=1, out="resumed")
    with caplog.at_level("INFO", "burstfit"):
        burstfit.fit(**options, jobs=1, out="resumed")
    assert "Resuming: 2 of 3" in caplog.text
    with local_cluster(2) as cluster:
        burstfit.fit(**options, scheduler=cluster.scheduler_address, out="cluster")
    for name in ("summary.tsv", "posterior.nc"):
        assert len({Path(folder, name).read_bytes() for folder in ("whole", "resumed", "cluster")}) == 1


def test_shards_are_not_mixed_with_those_of_other_nascent_counts(long, cli):
    assert cli(*FIT.split(), "--shard", "1/2", "--out", "parts").status == 0
    long.loc[0, "nascent"] += 1
    long.to_csv("long.csv", index=False)
    assert cli(*FIT.split(), "--shard", "2/2", "--out", "parts").status or cli("merge", "parts").status
