"""What released versions saved opens whole."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import burstfit

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests/saved_runs/version1"
FINISHED = sorted(folder.parent.name for folder in SAVED.glob("*/summary.tsv"))


def copy(name):
    return Path(shutil.copytree(SAVED / name, name))


def test_there_is_a_run_of_every_command():
    assert {burstfit.load(SAVED / name).record["command"] for name in FINISHED} == {
        "fit",
        "compare",
        "diff",
        "hier",
        "design",
    }


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_loads_whole(name):
    result = burstfit.load(SAVED / name)
    assert result.record["format_version"] == 1
    assert {file: table.text for file, table in result.tables.items()} == {
        path.name: path.read_text() for path in (SAVED / name).glob("*.tsv")
    }
    assert result.table.shape == pd.read_csv(SAVED / name / "summary.tsv", sep="\t").shape
    if name != "design":
        xr.testing.assert_identical(result.posterior, xr.load_datatree(SAVED / name / "posterior.nc"))


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_plots(cli, name):
    folder, table = copy(name), burstfit.load(SAVED / name).table
    assert cli("plot", folder).status == 0
    assert (folder / "figure.png").stat().st_size > 10_000
    if "gene" in table and table.gene.nunique() > 1:
        assert len(burstfit.plot(folder, gene=table.gene[0]).axes) > 1


def test_shards_merge_to_what_their_own_release_gives(cli):
    assert cli("merge", copy("fit-shards")).out == (SAVED / "fit-shards.merged.tsv").read_text()
    assert np.isfinite(burstfit.load("fit-shards").posterior.posterior["burst_size"]).all()


@pytest.mark.parametrize(("name", "gene"), [("fit", "Bursty"), ("fit-sites", None), ("hier", "g1")])
def test_design_takes_its_rates_from_a_run(name, gene):
    rows = burstfit.load(SAVED / name).table
    row = rows.iloc[0] if gene is None else rows.set_index("gene").loc[gene]
    designed = burstfit.design(from_run=SAVED / name, gene=gene, designs="snapshot", cells=30, replicates=2, draws=100)
    truths = designed.table.set_index("parameter").truth
    assert truths.to_dict() == pytest.approx(row[truths.index].to_dict(), rel=1e-5)


def test_fit_takes_its_prior_from_a_run():
    result = burstfit.fit(ROOT / "examples/population.csv", gene="g1", prior_from=SAVED / "hier", draws=100)
    population = burstfit.load(SAVED / "hier").tables["population.tsv"].frame().set_index("parameter")
    median = result.record["settings"]["prior"]["burst_size"]["median"]
    assert np.log(median) == pytest.approx(population.loc["mu_log_size", "mean"], abs=1e-4)
    assert result.table.status.tolist() == ["ok"]


def test_a_new_run_does_not_replace_an_old_one_unasked(cli):
    ran = cli("fit", ROOT / "examples/counts.csv", "--draws", 100, "--half-life", 4, "--out", copy("fit"))
    assert ran.status == 1 and "holds another run (of burstfit 0.1.0)" in ran.err
    assert Path("fit/summary.tsv").read_bytes() == (SAVED / "fit/summary.tsv").read_bytes()
