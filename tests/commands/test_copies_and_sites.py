"""Gene copies that differ between cells, sites from intensities, and sites in `compare`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import burstfit
from burstfit.data.cells import Cells, Measurement
from burstfit.inference.diagnostics.predictive import expected_histograms
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model, model_class, model_from
from burstfit.models.compensation import compensated

EXAMPLES = Path(__file__).parents[2] / "examples"
CELL_CYCLE = EXAMPLES / "cell_cycle.csv"
"""Simulated with kon = 0.8 in G1 and 0.4 in G2, burst size 5 and koff = 10."""


def mixed_cells(sites=False, **fields):
    rng = np.random.default_rng(0)
    copies = rng.choice([1, 2, 4], 60)
    calls = rng.integers(-1, copies + 1) if sites else None
    return Cells(counts=rng.poisson(3 * copies), sizes=rng.choice([0.5, 2.0], 60), copies=copies, sites=calls, **fields)


@pytest.mark.parametrize("name", ["telegraph", "nb", "nb-mixture", "leaky", "three-state"])
def test_each_cell_gets_the_likelihood_of_its_own_copies(name):
    model = make_model(name)
    cells = mixed_cells(model.has_promoter, measurement=Measurement(technical_fano=0.3))
    x = model.prior.sample(3, np.random.default_rng(1))
    expected = np.empty((len(cells), 3))
    for copies in (1, 2, 4):
        members = cells.copies == copies
        alike = Cells(**vars(cells.subset(members)) | {"copies": None})
        expected[members] = Likelihood(make_model(name, copies=copies), alike).pointwise(x)
    np.testing.assert_allclose(Likelihood(model, cells).pointwise(x), expected, atol=1e-4)
    np.testing.assert_allclose(Likelihood(model, cells).log_likelihood(x), expected.sum(axis=0), atol=2e-3)


def test_a_poisson_mean_is_per_copy():
    cells = mixed_cells()
    found = Likelihood(make_model("poisson"), cells).log_likelihood(np.log([[3.0]]))
    assert found == pytest.approx(stats.poisson.logpmf(cells.counts, 3 * cells.copies * cells.sizes).sum())


def test_the_fold_acts_on_the_cells_with_more_than_the_fewest_copies():
    cells = mixed_cells()
    model = make_model(compensated(model_class("nb"), 1))
    x = np.log([[2.0], [1.5], [0.4]])
    by_cell = stats.nbinom(cells.copies * np.where(cells.copies > 1, 0.8, 2), 1 / (1 + 1.5 * cells.sizes))
    for own in (model, pickle.loads(pickle.dumps(model)), model_from(model.describe())):
        assert Likelihood(own, cells).log_likelihood(x) == pytest.approx(by_cell.logpmf(cells.counts).sum())
    histogram = by_cell.pmf(np.arange(9)[:, None]).sum(axis=1)
    np.testing.assert_allclose(expected_histograms(model, cells, x, 8)[:, 0], histogram, rtol=1e-6)


def test_compensation_is_found_and_its_absence_is_a_poor_fit(cli):
    assert burstfit.fit(CELL_CYCLE, copies="copies").table.fit_p[0] < 0.001
    result = burstfit.fit(CELL_CYCLE, copies="copies", compensation=True, ci=0.99, out="run")
    row = result.table.iloc[0]
    assert row.replication_fold_lower < 0.5 < row.replication_fold_upper < 1
    assert row.burst_size_lower < 5 < row.burst_size_upper
    assert row.fit_p > 0.01 and row.identified == "burst_frequency,burst_size"
    copies = result.posterior["constant_data"]["copies"].values
    replicates = result.posterior["posterior_predictive"]["count"].values
    assert replicates[..., copies == 4].mean() == pytest.approx(4 * 0.4 * 5, rel=0.15)
    assert cli("plot", "run").status == 0
    planned = cli(
        *["design", "--from", "run", "--copies", "2", "--designs", "snapshot", "--cells", "30", "--replicates", "2"]
    )
    assert planned.status == 0, planned.err


def test_a_column_of_twos_gives_the_rates_of_two_copies():
    columns = ["burst_frequency", "burst_size", "log_evidence"]
    by_column, by_number = (burstfit.fit(CELL_CYCLE, where="phase=G1", copies=own).table for own in ("copies", "2"))
    np.testing.assert_allclose(by_column[columns], by_number[columns], rtol=0.06)
    assert by_number["mean"][0] == pytest.approx(2 * by_column["mean"][0], rel=0.01)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("fit --copies phase", "G1"),
        ("fit --copies count", "copies"),
        ("fit --copies ploidy", "no column 'ploidy' for --copies"),
        ("fit --copies 1.5", "give a whole number"),
        ("fit --copies copies --sampler nuts", "one number of copies"),
        ("fit --copies 2 --compensation", "differ in their copies"),
        ("fit --copies copies --compensation --where phase=G1", "differ in their copies"),
        ("fit --copies copies --compensation --flat-prior --model nb", "no prior for the fold"),
        ("compare --copies copies --compensation --models poisson", "the one rate kon"),
        ("hier --copies copies", "Only fit and compare"),
        ("diff --copies copies --by phase", "Only fit and compare"),
        ("fit --site-threshold 3", "needs --site"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(cli, line, reason):
    command, *options = line.split()
    ran = cli(command, str(CELL_CYCLE), *options)
    assert ran.status in (1, 2) and reason in ran.err


def test_a_table_that_was_read_with_its_copies_keeps_them():
    dataset = burstfit.read_counts(CELL_CYCLE, copies="copies")
    direct = burstfit.fit(CELL_CYCLE, copies="copies", model="nb").table
    pd.testing.assert_frame_equal(burstfit.fit(dataset, model="nb").table, direct)
    with pytest.raises(burstfit.UsageError, match="Leave out copies=2"):
        burstfit.fit(dataset, copies=2)
    with pytest.raises(burstfit.UsageError, match="hier takes one number"):
        burstfit.hier(dataset)
    with pytest.raises(burstfit.UsageError, match="names a column"):
        burstfit.read_counts(CELL_CYCLE, copies=2)


@pytest.mark.parametrize("bad", [0, 2.5, 17, None])
def test_a_cell_without_a_possible_number_of_copies_is_refused(bad):
    with pytest.raises(burstfit.InputError, match="not a number of gene copies"):
        burstfit.read_counts(pd.DataFrame({"count": [3, 4, 5], "n": [2, bad, 2]}), copies="n")


def test_a_cell_has_no_more_sites_than_its_own_copies():
    table = pd.DataFrame({"count": [3, 4, 5], "n": [4, 1, 2], "site": [3, 2, 0]})
    with pytest.raises(burstfit.InputError, match=r"2 active sites, more than the gene's copies \(1\)"):
        burstfit.fit(table, copies="n", site="site")


@pytest.mark.parametrize("long", [False, True])
def test_sites_are_the_intensities_above_the_threshold(long):
    table = pd.DataFrame({"count": [3, 4, 5, 6], "first": [0, 2.0, 7.5, None], "second": [-0.2, 2.1, 9, None]})
    if long:
        table = table.assign(gene="Npas4", cell=list("abcd"))
    sites = ["first", "second"]
    dataset = burstfit.read_counts(table, site=sites, site_threshold=2)
    assert dataset.block(slice(None)).entries.sites.tolist() == [0, 1, 2, -1]
    with pytest.raises(burstfit.InputError, match="site_threshold"):
        burstfit.read_counts(table, site=sites)
    with pytest.raises(burstfit.InputError, match="Write 0 where there was no site"):
        burstfit.read_counts(table.assign(second=[1, None, 1, None]), site=sites, site_threshold=2)


def test_compare_tells_lingering_sites_by_their_evidence():
    rates = {"burst_frequency": 1.0, "burst_size": 10.0, "koff": 20.0, "kfade": 1.5}
    cells = 800
    counts, sites = make_model("lingering").simulate(
        rates, np.ones(cells), np.full(cells, np.inf), np.random.default_rng(0)
    )
    table = pd.DataFrame({"count": counts, "site": sites})
    odds = burstfit.compare(table, site="site", draws=200).table.set_index("model")
    assert odds.probability["lingering"] > 0.99
    alone = burstfit.fit(table, site="site", draws=200).table
    assert odds.log_evidence["telegraph"] == pytest.approx(alone.log_evidence[0])
