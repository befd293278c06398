"""`diff` with replicates, against a control, and within cell types."""

import logging

import anndata
import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.commands.diff.design import with_design
from burstfit.commands.diff.noise import noise_of
from burstfit.commands.diff.reading import read_conditions
from burstfit.commands.diff.settings import DiffSettings
from burstfit.data.cells import Cells, Unit
from burstfit.noise import Noise
from burstfit.noise.technical import Technical

GENES = ["often", "large", "same", "erratic"]
CHANGES = {"often": (5, 1), "large": (1, 5)}


def sample(rng, cells=60, changes=None, **columns):
    """A long table of one sample. `changes` has factors on some genes' frequency and size."""
    factors = [(changes or {}).get(gene, (1, 1)) for gene in GENES]
    counts = [rng.negative_binomial(1.5 * often, 1 / (1 + 5 * large), cells) for often, large in factors]
    names = [f"{'_'.join(map(str, columns.values()))}_cell{cell}" for cell in range(cells)]
    table = {"gene": np.repeat(GENES, cells), "cell": names * len(GENES), "count": np.concatenate(counts)}
    return pd.DataFrame(table | {"size_factor": 2.0} | columns)


def experiment(donors_a, donors_b, erratic, cells=None):
    """`erratic` has the factor on that gene's burst size in each sample."""
    rng = np.random.default_rng(0)
    samples = [("a", donor, {}) for donor in donors_a] + [("b", donor, CHANGES) for donor in donors_b]
    return pd.concat(
        sample(rng, number, changes | {"erratic": (1, factor)}, side=side, donor=donor)
        for (side, donor, changes), factor, number in zip(samples, erratic, cells or [100] * len(samples), strict=True)
    )


def diff(*tables, **options):
    return burstfit.diff(*tables, **{"draws": 200, "jobs": 1} | options)


def rows(*tables, **options):
    return diff(*tables, **options).table.set_index("gene")


@pytest.fixture(scope="module")
def unpaired():
    return experiment("uvw", "xyz", [0.3, 1, 2, 0.5, 1.5, 6])


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "burstfit")
    return caplog


def test_a_gene_that_differs_between_donors_is_called_only_if_they_are_ignored(unpaired, notes):
    table = rows(unpaired, by="side")
    assert table["call"].tolist() == ["frequency", "size", "none", "none"]
    assert "from the column 'donor': 3 in 'a' and 3 in 'b', unpaired" in notes.text
    assert table.loc["erratic", "mean_log2fc_lower"] < 0 and set(table["replicates_a"]) == {3}
    assert rows(unpaired, by="side", replicate="none").loc["erratic", "call"] != "none"
    assert "describes these two samples" in notes.text


@pytest.mark.parametrize("donors_b", ["uvwx", "uvwz"])
def test_pairs_cancel_their_donors_however_unequal_their_cells(donors_b):
    levels = [0.2, 0.6, 2, 5]
    table = experiment("uvwx", donors_b, levels + levels, [200, 40, 40, 40, 40, 40, 40, 200])
    row = rows(table, by="side").loc["erratic"]
    assert row["mean_b"] > 2.5 * row["mean_a"] and row["call"] == "none"
    assert row["mean_log2fc_lower"] < 0 < row["mean_log2fc_upper"]
    apart = rows(table.assign(donor=table["side"] + table["donor"]), by="side").loc["erratic"]
    widths = [own["mean_log2fc_upper"] - own["mean_log2fc_lower"] for own in (row, apart)]
    assert widths[0] < widths[1] / 3


def test_swapping_replicated_conditions_changes_only_signs(unpaired):
    forward, back = (rows(unpaired, by="side", groups=groups) for groups in ("a,b", "b,a"))
    np.testing.assert_allclose(back["size_log2fc"], -forward["size_log2fc"], atol=0.01)
    np.testing.assert_allclose(back["size_q"], forward["size_q"], atol=1e-3)


def test_two_tables_have_replicates_as_two_groups_do_and_one_may_lack_the_column(unpaired):
    a, b = (table.drop(columns="side") for _, table in unpaired.groupby("side"))
    two_tables = rows(a, b.rename(columns={"donor": "Donor"}))
    pd.testing.assert_frame_equal(two_tables.iloc[:, 2:], rows(unpaired, by="side").iloc[:, 2:])
    table = rows(a[a["donor"] == "v"].drop(columns="donor"), b)
    assert table[["replicates_a", "replicates_b"]].drop_duplicates().values.tolist() == [[1, 3]]
    assert (table["call"] != "none").tolist() == [True, True, False, False]


def test_the_files_of_a_sample_sheet_are_replicates(unpaired):
    for donor, table in unpaired.groupby("donor"):
        table.drop(columns=["side", "donor"]).to_csv(f"{donor}.csv", index=False)
    sheet = pd.DataFrame({"file": [f"{donor}.csv" for donor in "uvwxyz"], "side": list("aaabbb")})
    pd.testing.assert_frame_equal(rows(samples=sheet, by="side"), rows(unpaired, by="side"))


def test_each_replicates_values_are_saved_and_drawn(unpaired):
    result = diff(unpaired, by="side")
    replicates = result.tables["replicates.tsv"].frame()
    assert replicates.values.tolist() == [[side, donor, 100] for side, donor in zip("aaabbb", "uvwxyz", strict=True)]
    means = unpaired[unpaired["gene"] == "erratic"].groupby("donor")["count"].mean()
    saved = result.posterior["replicates"].sel(gene="erratic")
    np.testing.assert_allclose(saved["mean"], means, rtol=0.05)
    np.testing.assert_allclose(saved["cv2"], 1 / 1.5, rtol=0.5)
    drawn = burstfit.plot(result, "erratic").axes[2].collections[0].get_offsets()
    np.testing.assert_allclose(drawn, np.transpose([[0, 0, 0, 1, 1, 1], saved["mean"]]))


def test_permuting_moves_whole_replicates(unpaired):
    result = diff(unpaired, by="side", permute=True)
    in_a = set(result.tables["replicates.tsv"].frame().query("group == 'a'")["name"])
    assert len(in_a) == 3 and len(in_a & set("uvw")) in (1, 2) and set(result.table["call"]) == {"none"}


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"batch": "donor", "Mouse ID": "donor"}, "Mouse ID"),
        ({"donor": "side", "Rep_num": "donor"}, "Rep_num"),
        ({"sample": "cell", "batch": "donor"}, "batch"),
        ({"donor_sex": "donor"}, "none"),
    ],
)
def test_the_column_of_replicates_is_found_by_its_name_and_levels(unpaired, columns, chosen):
    table = unpaired.drop(columns="donor").assign(**{name: unpaired[source] for name, source in columns.items()})
    assert diff(table, by="side", gene="same").record["settings"]["replicate"] == chosen


def test_a_named_column_of_numbers_is_no_gene_and_cells_without_a_value_are_left_out(unpaired, notes):
    wide = unpaired.pivot(index=["cell", "side", "donor"], columns="gene", values="count").reset_index()
    wide["litter"] = wide.pop("donor").map(ord).mask(wide.index < 5)
    table = rows(wide, by="side", replicate="litter")
    assert set(table.index) == set(GENES) and table[["cells_a", "replicates_a"]].values.tolist() == [[295, 3]] * 4
    assert "Left out 5 cells with nothing in column 'litter'" in notes.text


@pytest.fixture(scope="module")
def screen():
    """Only `drug` changes genes, and only in T cells. B cells have no `sham`."""
    rng = np.random.default_rng(1)
    samples = [("sham", "T"), ("dmso", "T"), ("drug", "T"), ("dmso", "B"), ("drug", "B"), ("drug", "NK")]
    return pd.concat(
        sample(rng, 100, CHANGES if (arm, kind) == ("drug", "T") else {}, arm=arm, kind=kind, donor=donor)
        for arm, kind in samples
        for donor in "uv"
    )


def test_every_group_is_held_against_the_control_in_each_cell_type(screen, notes):
    result = diff(screen, by="arm", control="dmso", within="kind", out="run")
    table = result.table
    assert table[["within", "group_b"]].values.tolist() == [["T", "sham"], ["T", "drug"], ["B", "drug"]] * 4
    assert table["call"].tolist() == ["none", "frequency", "none", "none", "size", "none"] + ["none"] * 6
    assert set(table["group_a"]) == {"dmso"} and "on one side: 'NK'" in notes.text
    assert "holds within each of the 3 comparisons" in notes.text
    medians = burstfit.load("run").posterior.posterior["mean_log2fc"].median(["chain", "draw"])
    assert medians["comparison"].values.tolist() == ["T:sham", "T:drug", "B:drug"]
    np.testing.assert_allclose(medians.values.ravel(), table["mean_log2fc"], atol=0.1)

    alone = diff(screen, by="arm", groups="dmso,drug", where="kind=B").table
    pd.testing.assert_frame_equal(table[table["within"] == "B"].drop(columns="within").reset_index(drop=True), alone)
    assert len(burstfit.plot(result).axes) == 4 and len(burstfit.plot(result, "often").axes) == 3
    draws = burstfit.plot(result, "often", group="T:drug").axes[0].collections[0].get_offsets()
    assert np.median(draws.data[:, 0]) == pytest.approx(table["frequency_log2fc"][1], abs=0.1)


def test_the_terminal_leads_with_the_strongest_calls_and_other_formats_keep_their_order(cli, screen):
    screen[screen["kind"] == "T"].iloc[::-1].to_csv("screen.csv", index=False)
    arguments = ("diff", "screen.csv", "--by", "arm", "--control", "dmso", "--draws", 200, "--jobs", 1)
    ran = cli(*arguments, "--format", "table")
    assert {tuple(line.split()[:2]) for line in ran.out.splitlines()[2:4]} == {("often", "drug"), ("large", "drug")}
    assert "'drug': 2 calls, led by" in ran.err
    assert cli(*arguments).table["gene"].unique().tolist() == GENES[::-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicate": "doner"}, "Nearest: 'donor'"),
        ({"replicate": "cell_number"}, "600 replicates, and the limit is 400"),
        ({"replicate": "misspelt"}, "both 'U' and 'u'"),
        ({"within": "donor"}, "no value of the column 'donor' has cells on both sides"),
        ({"control": "c"}, "no cell is in group 'c'"),
        ({"control": "a", "groups": "a,b"}, "Give one of them"),
        ({"adjust": "donor"}, "confounded with the condition"),
        ({"adjust": "donor", "replicate": "none"}, "confounded with the condition"),
        ({"adjust": "dose"}, "cannot be told"),
    ],
)
def test_refusals(unpaired, options, message):
    table = unpaired.assign(
        cell_number=pd.factorize(unpaired["cell"])[0],
        misspelt=unpaired["donor"].replace("x", "u").replace("v", "U").where(unpaired["donor"] != "u", "U"),
        dose=np.where(unpaired["side"] == "a", 0.5, 1.5),
    )
    with pytest.raises((burstfit.InputError, burstfit.UsageError), match=message):
        diff(table, by="side", **options)


def test_one_molecule_is_no_call_even_where_every_other_gene_changes():
    rng = np.random.default_rng(2)
    a, b = (pd.DataFrame(rng.poisson(mean, (cells, 12))).add_prefix("g") for mean, cells in ((2, 3000), (20, 12)))
    table = rows(a.assign(lone=0), b.assign(lone=[1] + [0] * 11), genes_in="columns")
    assert (table["call"] == "none").tolist() == [False] * 12 + [True]


def test_gal10_is_given_no_cause_that_its_intervals_deny(shared):
    row = burstfit.diff(shared / "data/gal10_g1.txt", shared / "data/gal10_g2.txt").table.iloc[0]
    assert row["frequency_log2fc_lower"] < 0 < row["size_log2fc_lower"] and row["call"] == "unresolved"


@pytest.fixture(scope="module")
def stateful():
    """120 genes that do not burst differently. They share a cell state, which varies three times as much in B."""
    rng = np.random.default_rng(3)
    cells = pd.DataFrame({"side": np.repeat(["a", "b"], 300), "donor": np.repeat(list("wxyz"), 150)}).rename(str)
    state = rng.normal(size=600) * np.repeat([0.3, 0.9], 300)
    exposures = np.exp(np.outer(state, np.resize([1.0, -1.0], 120)))
    exposures /= np.repeat(exposures.reshape(2, 300, -1).mean(axis=1), 300, axis=0)
    counts = rng.poisson(exposures * rng.gamma(3, 2, (600, 120)))
    return anndata.AnnData(pd.DataFrame(counts, cells.index).add_prefix("g"), obs=cells.assign(state=state, area=1.5))


@pytest.mark.parametrize("options", [{}, {"extrinsic": "none", "adjust": "state"}], ids=["factors", "covariate"])
def test_shared_variation_in_one_condition_is_no_change_of_bursting(stateful, options):
    common = {"gene": ["g0", "g1", "g2"], "size_factor": "area", "replicate": "none"}
    assert set(rows(stateful, by="side", plain=True, **common)["call"]) == {"both"}
    for tables, by in (([stateful], "side"), ([stateful[:300].copy(), stateful[300:].copy()], None)):
        assert set(rows(*tables, by=by, **common, **options)["call"]) == {"none"}


def test_factors_leave_each_replicates_mean_exposure_as_it_was(stateful):
    settings = DiffSettings(stateful, by="side")
    (conditions,) = with_design(read_conditions(settings)[0], settings)
    cells = noise_of(conditions, settings).applied(conditions.block(["g0"]).unit(1)).cells
    assert cells.extrinsic.std() > 0.5
    np.testing.assert_allclose(*(np.bincount(cells.replicates, own) for own in (cells.exposures, cells.sizes)))


def test_conditions_share_the_measurement_that_a_genes_blanks_give():
    noise = Noise(technical=Technical(spike_ins=None, is_apportioned=True, description={}))
    counts = np.random.default_rng(4).poisson(1.0, 100)
    cells = Cells(counts=counts, sizes=np.ones(100))
    a, b = (Unit("g", "", cells.subset(own), np.arange(100)[own], 0.0, None) for own in (slice(60), slice(60, 100)))
    together = noise.applied_together([a, b._replace(missing=25 / 65)])
    pooled = noise.applied(Unit("g", "", cells, np.arange(100), 25 / 125, None)).cells.measurement
    assert pooled.technical_fano > 0
    assert [unit.cells.measurement.technical_fano for unit in together] == pytest.approx([pooled.technical_fano] * 2)


@pytest.mark.parametrize("replicate", ["auto", "none"])
def test_a_column_is_called_set_aside_only_if_it_is(unpaired, notes, replicate):
    settings = DiffSettings(unpaired.assign(batch="one", colour="red"), by="side", replicate=replicate)
    with_design(read_conditions(settings)[0], settings)
    (set_aside,) = (line for line in notes.messages if line.startswith("Columns set aside"))
    assert "'colour'" in set_aside
    assert ("'donor'" in set_aside) == ("'batch'" in set_aside) == (replicate == "none")
    assert ("Not taken for replicates: 'batch'." in notes.messages) == (replicate == "auto")
