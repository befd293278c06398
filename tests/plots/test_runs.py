"""Each kind of run gets a legible figure that shows its own numbers."""

import math

import matplotlib
import numpy as np
import pandas as pd
import pytest

import burstfit
from burstfit.plots.hier import ellipse
from burstfit.plots.text import shortened, told_apart
from burstfit.readable.hier import gene_model
from burstfit.readable.labels import Estimate, interval, typeset
from burstfit.readable.saved import SavedArrays

LONG = "A very long name " * 12 + "at last"
NAMES = ["$x$", "_a", "=1+1", "a/b", LONG, "β-актин", "silent"]
BURSTY = {"kon": 0.5, "koff": 10, "ksyn": 105}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(scope="module")
def table():
    table = burstfit.simulate(genes=len(NAMES), kon=1, burst_size=5, koff=20, cells=160, size_cv=0.3)
    table["gene"], table["side"] = np.repeat(NAMES, 160), np.tile(["_one", "$two$"], len(table) // 2)
    table.loc[table["gene"] == "silent", "count"] = 0
    return table


@pytest.fixture(scope="module")
def grouped(table):
    return burstfit.fit(table, by="side", model="nb", jobs=1)


def estimate(row, name):
    return interval(Estimate(row[name], row[f"{name}_lower"], row[f"{name}_upper"]), typeset)


def points(axes):
    return np.concatenate([own.get_offsets() for own in axes.collections if type(own).__name__ == "PathCollection"])


def assert_same_points(axes, expected):
    np.testing.assert_allclose(np.unique(points(axes), axis=0), np.unique(expected, axis=0))


@pytest.mark.parametrize(
    ("options", "parameter", "panels"),
    [
        ({}, "koff", 3 + 6),
        ({"model": "poisson", "size_factor": "none"}, "mean", 2 + 1),
        ({"model": "nb-mixture", "flat_prior": True}, "fraction_1", 3 + 15),
    ],
)
def test_one_gene(table, legible, options, parameter, panels):
    result = burstfit.fit(table, gene="$x$", **options)
    figure = burstfit.plot(result)
    texts = legible(figure)
    assert "$x$" in texts and estimate(result.table.iloc[0], parameter) in texts
    assert ("not identified" in texts) == (parameter != "mean")
    assert len(figure.axes) == panels


def test_a_gene_and_group_of_many_get_their_own_cells_and_draws(table, grouped, legible):
    figure = burstfit.plot(grouped, "a/b", group="_one")
    assert "_one: 80 cells" in legible(figure)
    own = table[(table["gene"] == "a/b") & (table["side"] == "_one")]
    np.testing.assert_allclose(points(figure.axes[2]), own[["size_factor", "count"]], rtol=1e-6)
    draws = grouped.posterior["posterior"].sel(gene="a/b", group="_one")
    expected = np.column_stack([draws[name].values.ravel() for name in ("burst_frequency", "burst_size")])
    assert_same_points(figure.axes[4], expected)


def test_groups_of_one_gene(table, grouped, legible):
    texts = legible(burstfit.plot(grouped, LONG))
    assert "Posterior, _one" in texts and "Posterior, $two$" in texts and "…" in texts
    five = table.assign(kind=[f"{LONG} {k % 5} {LONG}" for k in range(160)] * len(NAMES))
    texts = legible(burstfit.plot(burstfit.fit(five, gene="_a", by="kind", model="nb")))
    assert all(f"ast {k} A" in texts for k in range(5))


@pytest.mark.parametrize(
    ("counts", "reason"),
    [([0] * 20, "every count is zero"), ([1, 2], "too few cells"), ([3_000_000, 5] * 10, "too large")],
)
def test_a_gene_that_was_not_fitted_shows_its_counts_and_why(legible, counts, reason):
    figure = burstfit.plot(burstfit.fit(pd.DataFrame({"count": counts})))
    assert reason in legible(figure)
    assert figure.axes[0].patches[0].get_data().values.sum() == len(counts)


def test_counts_that_the_run_did_not_keep(table, legible, monkeypatch):
    monkeypatch.setattr("burstfit.commands.saving.MOST_SAVED_ENTRIES", 0)
    texts = legible(burstfit.plot(burstfit.fit(table, model="nb", jobs=1), "_a"))
    assert "too large for the run to keep" in texts and "Posterior" in texts


def test_a_table_too_large_to_keep_keeps_its_best_expressed_genes(monkeypatch):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame({f"g{gene}": rng.poisson(9 if gene == 17 else 1, 40) for gene in range(20)})
    monkeypatch.setattr("burstfit.commands.saving.MOST_SAVED_ENTRIES", counts.size - 1)
    saved = SavedArrays(burstfit.fit(counts, model="poisson", size_factor="none", genes_in="columns", jobs=1))
    assert saved.cells("g17", "").counts.tolist() == counts["g17"].tolist()
    assert [gene for gene in counts if saved.cells(gene, "") is not None] == ["g17"]


def test_times_in_the_users_unit_and_sites_get_a_panel_each(legible):
    timing = {"time_unit": "min", "half_life": 0.5, "start": "off"}
    cells = burstfit.simulate(**BURSTY, cells=200, times="20,60", sites=True, **timing)
    texts = legible(burstfit.plot(burstfit.fit(cells, time="time", site="site", **timing)))
    for title in ("20 min\n100 cells", "60 min\n100 cells", f"1 active site\n{cells['site'].sum()} cells"):
        assert title in texts


def test_many_genes(grouped, legible):
    figure = burstfit.plot(grouped, group="$two$")
    texts, rows = legible(figure), grouped.table.query("status == 'ok' and group == '$two$'")
    assert "Not drawn: 1 all_zero" in texts and "=1+1" in texts
    assert_same_points(figure.axes[0], rows[["burst_frequency", "burst_size"]])
    assert_same_points(figure.axes[1], rows[["observed_mean", "observed_fano"]])


def test_a_large_cloud_is_rasterised_and_sets_unidentified_genes_apart(legible):
    result = burstfit.fit(burstfit.simulate(genes=600, cells=30), model="nb", draws=100, jobs=1)
    figure = burstfit.plot(result)
    neither = ((result.table["status"] == "ok") & (result.table["identified"] == "")).sum()
    assert f"Neither identified ({neither})" in legible(figure)
    assert figure.axes[0].collections[0].get_rasterized()


def test_compare(table, legible):
    result = burstfit.compare(table, models="poisson,nb,nb:unsized", jobs=1)
    assert "poisson (likeliest for 0)" in legible(burstfit.plot(result))
    figure = burstfit.plot(result, "_a")
    assert "nb:unsized" in legible(figure)
    np.testing.assert_allclose(points(figure.axes[3])[:, 0], result.table.query("gene == '_a'")["elpd_diff"])
    assert "every count is zero" in legible(burstfit.plot(result, "silent"))


def test_compare_of_more_genes_than_can_be_named(legible):
    result = burstfit.compare(burstfit.simulate(genes=70, cells=40), models="poisson,nb", draws=200, jobs=1)
    assert "Two standard errors behind" in legible(burstfit.plot(result))


def test_design(legible):
    result = burstfit.design(**BURSTY, designs="snapshot,site", cells=[50, 200], replicates=2, jobs=1)
    figure = burstfit.plot(result)
    assert "Burst size, truly 10.5" in legible(figure)
    rows = result.table.query("design == 'site' and parameter == 'koff'")
    np.testing.assert_allclose(figure.axes[2].lines[1].get_xydata(), rows[["cells", "fold_width"]].astype(float))
    with pytest.raises(burstfit.UsageError, match="leave out `gene`"):
        burstfit.plot(result, "a")


def test_hier(table, legible):
    lengths = np.array([1000.0, 3000, 500, 8000, 2000, 100, 4000])
    info = pd.DataFrame({"gene": NAMES, "_length": lengths})
    result = burstfit.hier(table, model="nb", gene_info=info, covariate="_length", draws=100, jobs=1)
    figure = burstfit.plot(result)
    assert "_length, per sd of" in legible(figure)
    found = result.tables["population.tsv"].frame().set_index("parameter")["estimate"]
    effect = found["beta_log_size[_length]"]
    assert points(figure.axes[3])[0, 0] == pytest.approx(math.exp(effect * lengths[:-1].std()))
    prior = gene_model(result, "a/b").prior
    means = result.tables["population.tsv"].frame().set_index("parameter")["mean"]
    expected = means["mu_log_size"] + means["beta_log_size[_length]"] * (8000 - lengths[:-1].mean())
    assert prior.means[1] == pytest.approx(expected, abs=1e-4) and prior.sds[1] > means["sd_log_size"]
    assert "The prior is the population" in legible(burstfit.plot(result, "a/b"))


def test_the_ellipse_holds_its_share_of_the_population():
    offsets = np.log(ellipse(np.array([1.0, 2.0, 0.5, 1.5, -0.6]), 0.89)) - [[1], [2]]
    distances = np.einsum("in,in->n", offsets, np.linalg.solve([[0.25, -0.45], [-0.45, 2.25]], offsets))
    assert 1 - np.exp(-distances / 2) == pytest.approx(0.89)


def test_diff(table, legible):
    changed = table.assign(count=table["count"].where((table["gene"] != "_a") | (table["side"] == "_one"), 0))
    result = burstfit.diff(changed, by="side", groups=["_one", "$two$"], jobs=1)
    figure = burstfit.plot(result)
    texts = legible(figure)
    assert "$two$ over _one" in texts and "unresolved (1)" in texts
    assert_same_points(figure.axes[0], result.table[["frequency_log2fc", "size_log2fc"]].dropna())
    assert estimate(result.table.iloc[1], "mean_log2fc") in legible(burstfit.plot(result, "_a"))
    assert "every count is zero" in legible(burstfit.plot(result, "silent"))


def test_names_stay_distinct_and_printable():
    assert shortened("a\x01b", 1) == "a\\x01b"
    assert told_apart(["c57", "cast"]) == ["c57", "cast"]
    alike = [f"{first}{LONG}{second}{LONG}" for first in "ab" for second in "cd"]
    assert len({shortened(name, 1) for name in told_apart(alike)}) == 4


def test_the_users_settings_neither_apply_nor_change(grouped, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path", "font.size": 30}):
        before = matplotlib.rcParams.copy()
        burstfit.plot(grouped, "silent").savefig(tmp_path / "later.svg")
        assert dict.__eq__(matplotlib.rcParams, before)
    assert ">silent</text>" in (tmp_path / "later.svg").read_text()


def test_the_check_of_legibility_can_fail(grouped, legible):
    figure = burstfit.plot(grouped, "silent", group="_one")
    figure.text(0.02, 0.95, "over the title")
    with pytest.raises(AssertionError):
        legible(figure)
