import logging

import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.gene import FOLD_CHANGES, GeneContrast

CHANGES = {"same": (1, 1), "often": (4, 1), "large": (1, 4), "both": (5, 1 / 5), "off": (1, 0)}


def condition(seed, changes, cells=300, depth=1.0, name="a"):
    """Genes in rows, each with kon 0.7 and burst size 8 times its pair of factors; and the size factors."""
    rng = np.random.default_rng(seed)
    sizes = pd.Series(depth * rng.lognormal(0, 0.3, cells), [f"cell_{name}{cell}" for cell in range(cells)])
    rows = {gene: rng.poisson(400 * s * sizes * rng.beta(0.7 * f, 50, cells)) for gene, (f, s) in changes.items()}
    return pd.DataFrame(rows, sizes.index).T.rename_axis("gene"), sizes


def long(counts, sizes, **columns):
    table = counts.reset_index().melt("gene", var_name="cell", value_name="count")
    return table.assign(size_factor=table["cell"].map(sizes), **columns)


def rows(*tables, **options):
    return burstfit.diff(*tables, **{"draws": 300, "jobs": 1} | options).table.set_index("gene")


@pytest.fixture(scope="module")
def few():
    a = long(*condition(0, dict.fromkeys(CHANGES, (1, 1))), condition="control")
    return pd.concat([a, long(*condition(1, CHANGES, depth=0.5, name="b"), condition="treated")])


@pytest.fixture(scope="module")
def many():
    """Two matrices. B is 0.4 times as deep, and a fifth of its genes have bursts 4 times as large."""
    same = {f"g{gene}": (1, 1) for gene in range(120)}
    changed = same | {f"g{gene}": (1, 4) for gene in range(24)}
    return condition(2, same, 120)[0].reset_index(), condition(3, changed, 120, 0.4, "b")[0].reset_index()


def test_each_kind_of_change_is_named_and_measured(few):
    table = rows(few, by="condition", ci=0.999, draws=1000)
    assert table["call"].tolist() == ["none", "frequency", "size", "both", "unresolved"]
    assert set(table["status"]) == {"ok"}
    for gene in ("same", "often", "large", "both"):
        row, truths = table.loc[gene], np.log2([*CHANGES[gene], np.prod(CHANGES[gene])])
        for name, truth in zip(FOLD_CHANGES, truths, strict=True):
            assert row[f"{name}_lower"] < truth < row[f"{name}_upper"] < row[f"{name}_lower"] + 3.2


def test_swapping_negates_the_fold_changes(few):
    forward, back = rows(few, by="condition"), rows(few, by="condition", groups="treated,control")
    assert (back["group_a"] == "treated").all() and back["call"].equals(forward["call"])
    assert forward.loc["off", "mean_log2fc_upper"] < -4
    np.testing.assert_allclose(back["size_q"], forward["size_q"], rtol=1e-3)
    for name in FOLD_CHANGES:
        np.testing.assert_allclose(back[[name, f"{name}_lower"]], -forward[[name, f"{name}_upper"]], atol=0.01)


def test_two_tables_equal_two_groups(few):
    tables = [table.drop(columns="condition") for _, table in few.groupby("condition")]
    pd.testing.assert_frame_equal(rows(*tables).iloc[:, 2:], rows(few, by="condition").iloc[:, 2:])


def test_depth_is_not_burst_size_and_the_priors_are_learned(many):
    result = burstfit.diff(*many, draws=200, jobs=1)
    table, learned = result.table, result.tables["learned.tsv"].frame().set_index("parameter")["estimate"]
    assert (table["call"][:24] == "size").sum() >= 22 and (table["call"][24:] != "none").sum() <= 3
    assert table["mean_log2fc"][24:].mean() == pytest.approx(0, abs=0.06)
    assert learned["burst_frequency_median"] == pytest.approx(0.7, rel=0.25) and learned["burst_frequency_log_sd"] < 0.5


@pytest.mark.parametrize("how", ["fewer genes in one", "normalised apart", "a panel", "one table"])
def test_selected_genes_are_centred_on_all_the_genes(many, how):
    a, b = (table.set_index("gene") for table in many)
    tables, options = [a.iloc[:105].reset_index(), b.reset_index()], {}
    if how == "normalised apart":
        tables = [long(table, table.sum() / table.sum().mean()) for table in (a, b)]
    elif how == "a panel":
        tables = [long(table.iloc[np.r_[:8, 24:56]], table.sum() / table.sum().mean()) for table in (a, b)]
    elif how == "one table":
        info = pd.DataFrame({"cell": [*a, *b], "side": ["a"] * 120 + ["b"] * 120})
        tables, options = [pd.concat([a, b], axis=1).reset_index()], {"by": "side", "cell_info": info}
    table = rows(*tables, gene=[f"g{gene}" for gene in range(8)], **options)
    assert len(table) == 8 and table["mean_log2fc"].mean() == pytest.approx(2, abs=0.25)


def test_a_lone_genes_total_is_not_taken_for_depth(few):
    tables = [table.drop(columns="condition") for _, table in few[few["gene"] == "large"].groupby("condition")]
    assert rows(*tables)["call"].tolist() == ["size"]


def test_every_gene_gets_a_row_and_a_status():
    a = {"fine": [1, 4] * 10, "silent": 0, "few": [1, 2] + [None] * 18, "huge": [1, 200_000] * 10, "mine": 1}
    b = {"yours": 2, "huge": 1, "few": 3, "silent": 0, "fine": [4, 1] * 10}
    tables = [long(pd.DataFrame(genes, range(20)).T.rename_axis("gene"), lambda cell: 1.0) for genes in (a, b)]
    table = rows(*tables)
    assert list(table.index) == [*a, "yours"]
    assert list(table["status"]) == ["ok", "all_zero", "too_few_cells", "too_large", *["one_table_only"] * 2]
    assert list(table["call"]) == ["none", *[""] * 5] and table["size_q"][1:].isna().all()
    assert rows(*tables, gene="yours")[["status", "cells_a", "cells_b"]].values.tolist() == [["one_table_only", 0, 20]]


def test_one_outlying_cell_makes_no_call():
    (a, a_sizes), (b, b_sizes) = (condition(seed, {"g": (1, 0.05)}) for seed in (4, 5))
    b.iloc[0, 0] = 250
    assert rows(long(a, a_sizes), long(b, b_sizes))["call"].item() == "none"
    assert rows(long(a, a_sizes), long(b, b_sizes), plain=True)["call"].item() != "none"


def test_permuting_removes_real_changes(few):
    table = rows(few, by="condition", permute=True)
    assert set(table["call"]) == {"none"} and set(table["cells_a"]) == {300}


@pytest.fixture(scope="module")
def alleles():
    rng = np.random.default_rng(6)
    sizes, noise = rng.lognormal(0, 0.6, 400), np.array([np.ones(400), rng.gamma(2, 0.5, 400)])
    mother, father = (rng.poisson(mean * sizes * noise * rng.gamma(4, 0.25, (2, 400))).ravel() for mean in (6, 18))
    columns = {"gene": np.repeat(["own", "shared"], 400), "cell": [f"well{cell}" for cell in range(400)] * 2}
    table = pd.DataFrame(columns | {"size_factor": np.tile(sizes, 2), "mother": mother, "father": father})
    return table.assign(mother=table["mother"].mask(table.index % 9 == 0))


def test_alleles_report_the_correlation_that_survives_the_size_factor(alleles):
    table = rows(alleles, count=["mother", "father"])
    raw = [genes["mother"].corr(genes["father"]) for _, genes in alleles.groupby("gene")]
    assert table["correlation"].tolist() == pytest.approx(raw, abs=1e-5) and raw[0] > 0.3
    assert abs(table.loc["own", "residual_correlation"]) < 0.2 < 0.35 < table.loc["shared", "residual_correlation"]
    mother, father = (alleles.drop(columns=other) for other in ("father", "mother"))
    apart = rows(mother, father.sample(frac=1, random_state=0))
    assert apart["correlation"].tolist() == pytest.approx(raw, abs=1e-5)


def test_permuted_alleles_stay_in_opposite_conditions(alleles):
    table = rows(alleles.dropna(), count=["mother", "father"], permute=True)
    assert set(table["call"]) == {"none"} and table["cells_a"].equals(table["cells_b"])


def test_a_run_resumes_and_gives_the_same_bytes_on_any_number_of_workers(few, monkeypatch, caplog, tmp_path):
    options, work = {"by": "condition", "draws": 200, "jobs": 1}, GeneContrast.__call__

    def interrupted(self, task):
        if task.block.genes == ["both"]:
            raise KeyboardInterrupt
        return work(self, task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(GeneContrast, "__call__", interrupted)
        burstfit.diff(few, out="run", **options)
    with caplog.at_level(logging.INFO, "burstfit"):
        resumed = burstfit.diff(few, out="run", **options)
    assert "Resuming: 3 of 5" in caplog.text
    assert burstfit.diff(few, **options | {"jobs": 2}).tables == resumed.tables == burstfit.load("run").tables


def test_arviz_opens_the_posterior(few):
    import arviz

    table = burstfit.diff(few, by="condition", out="run", jobs=1).table
    posterior = arviz.from_netcdf("run/posterior.nc").posterior
    assert list(posterior["gene"].values) == list(CHANGES)
    np.testing.assert_allclose(
        posterior["size_log2fc"].median(["chain", "draw"])[:4], table["size_log2fc"][:4], atol=0.05
    )


REFUSALS = [
    ("three.csv --by kind", 2, "has 3 groups: 'a', 'b', 'c'. Choose two with --groups"),
    ("three.csv --by kind --groups a,z", 1, "no cell is in group 'z'"),
    ("three.csv --by kind --groups a,c", 1, "'c' is empty"),
    ("three.csv --by kind --groups a,a", 2, "two different groups"),
    ("three.csv --by kind --groups a,b,c", 2, "two different groups"),
    ("three.csv --by kind --groups a,b --gene Gapdj", 1, "Nearest: 'Gapdh'"),
    ("three.csv --by kind --fdr 5", 2, "--fdr is 5"),
    ("three.csv", 2, "diff needs two conditions"),
    ("three.csv other.csv", 1, "no gene in common"),
    ("three.csv other.csv --by kind", 2, "Leave out --by"),
    ("three.csv sized.csv", 1, "not on one scale"),
]


@pytest.mark.parametrize(("arguments", "status", "message"), REFUSALS)
def test_refusals(cli, tmp_path, arguments, status, message):
    table = pd.DataFrame({"gene": "Gapdh", "cell": range(60), "kind": list("abc") * 20, "count": [1, 2, None] * 20})
    table.to_csv("three.csv", index=False)
    table.assign(gene="Actb").to_csv("other.csv", index=False)
    table.assign(size_factor=2.0).to_csv("sized.csv", index=False)
    ran = cli("diff", *arguments.split())
    assert (ran.status, ran.out) == (status, "") and message in ran.err
    assert not (tmp_path / "burstfit-runs").exists()


def test_the_command_names_conditions_after_files_and_groups_may_hold_commas(cli, few):
    one = few[few["gene"] == "often"]
    for name, table in one.groupby("condition"):
        table.to_csv(f"{name}.csv", index=False)
    row = cli("diff", "control.csv", "treated.csv").table.iloc[0]
    assert (row["group_a"], row["group_b"], row["call"]) == ("control", "treated", "frequency")
    one.replace("treated", "drug, 2 h").to_csv("one.csv", index=False)
    ran = cli("diff", "one.csv", "--by", "condition", "--groups", "drug, 2 h,control", "--format", "table")
    assert "often: Burst frequency differs" in ran.err


def test_the_fibroblasts_run_from_the_files_as_they_are(cli, shared):
    path = shared / "data" / "larsson_fibroblasts.csv"
    table = cli("diff", path, "--count", "c57", "--count", "cast", "--where", "phase=G1").table
    assert set(table["status"]) == {"ok"} and table["correlation"].median() == pytest.approx(0.30, abs=0.01)
    assert abs(table["residual_correlation"].median()) < 0.1
    table = cli("diff", path, "--count", "c57", "--by", "phase", "--groups", "G1,G2M").table
    assert set(table["status"]) == {"ok"} and (table["cells_a"].max(), table["cells_b"].max()) == (165, 31)


def test_gene_settles_the_orientation_and_may_be_a_second_name():
    counts = np.random.default_rng(0).poisson(4, (2, 2, 12))
    cells = [f"{letter}x" for letter in "ABCDEFGHIJKL"]
    unclear = [pd.DataFrame(side, ["Myc", "Sox2"], cells) for side in counts]
    assert list(burstfit.diff(*unclear, gene="Sox2", draws=200).table.gene) == ["Sox2"]
    named = [side.reset_index(names="gene").assign(gene_id=["ENSG000001", "ENSG000002"]) for side in unclear]
    assert list(burstfit.diff(*named, gene="ENSG000002", draws=200).table.gene) == ["Sox2"]


def panel(changed, depth):
    """Twelve genes in two tables, each with size factors of mean 1 and a column of the cells' kinds."""
    same = {f"g{gene}": (1, 1) for gene in range(12)}
    sides = (
        condition(6, same),
        condition(7, same | {f"g{gene}": (3, 1) for gene in range(changed)}, depth=depth, name="b"),
    )
    tables = [long(counts, sizes / sizes.mean()) for counts, sizes in sides]
    return [table.assign(kind=np.where(table["size_factor"] < 0.85, "small", "large")) for table in tables]


@pytest.mark.parametrize(("changed", "depth"), [(6, 1), (8, 1), (12, 1), (3, 0.5)])
def test_a_panel_is_centred_for_depth_but_not_for_its_genes_response(changed, depth):
    assert rows(*panel(changed, depth))["call"].tolist() == ["frequency"] * changed + ["none"] * (12 - changed)


def test_hidden_depth_is_found_in_chosen_cells_but_one_tables_size_factors_are_kept(cli):
    a, b = panel(0, 0.5)
    assert set(rows(a, b, where="kind=small")["call"]) == {"none"}
    joined = pd.concat([a.assign(sample="a"), b.assign(sample="b")]).to_csv(index=False)
    ran = cli("diff", "-", "--by", "sample", "--draws", 200, "--jobs", 1, stdin=joined)
    assert "normalised within each condition" in ran.err and ran.table["mean_log2fc"].mean() == pytest.approx(
        -1, abs=0.1
    )
    assert rows(a, b, no_centring=True)["mean_log2fc"].mean() == pytest.approx(-1, abs=0.1)


def test_totals_over_different_genes_are_not_one_scale():
    a, b = (condition(seed, {f"g{gene}": (1, 1) for gene in range(200)}, 100, name=str(seed))[0] for seed in (8, 9))
    others = b.iloc[90:110].rename(lambda gene: f"other_{gene}")
    table = rows(a.reset_index(), pd.concat([b.iloc[:90], others]).reset_index(), gene=list(a.index[:6]))
    assert set(table["call"]) == {"none"}
    with pytest.raises(burstfit.InputError, match="over different genes, with 5 in common"):
        rows(a.iloc[:105].reset_index(), b.iloc[100:].reset_index())


def test_reading_options_cannot_miss_a_second_table_that_was_read_before():
    a, b = panel(0, 1)
    with pytest.raises(burstfit.UsageError, match="give `where` to read_counts"):
        rows(a, burstfit.read_counts(b), where="kind=small")


def test_a_block_carries_every_field_of_its_cells():
    table = pd.DataFrame({"gene": "g", "cell": range(40), "count": range(40), "site": np.arange(40) % 2})
    a, b = (burstfit.read_counts(half, site="site") for half in (table[:20], table[20:]))
    block = Conditions.from_datasets([a, b], ["a", "b"], None).permuted(np.random.default_rng(0)).block(["g"])
    assert sorted(block.entries.counts) == list(range(40)) != block.entries.counts.tolist()
    assert block.entries.sites.tolist() == (block.entries.counts % 2).tolist()
