"""What the file holds, read without a browser."""

import base64
import gzip
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.stats import poisson

import burstfit

ROOT = Path(__file__).parents[2]
COUNTS = ROOT / "examples/counts.csv"
SAVED = ROOT / "tests/saved_runs/version1"


def read(path):
    """The document, and its script's data."""
    page = BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser")
    return page, json.loads(gzip.decompress(base64.b64decode(page.select_one("#data").string)))


def test_the_page_leads_with_the_runs_notes_and_tallies(cli):
    ran = cli("fit", COUNTS, "--draws", 100, "--half-life", "90min", "--out", "run")
    assert cli("report", "run") == (0, "", f"The report is in {Path('run/report.html')}\n")
    page, _ = read("run/report.html")
    (how_read,) = (line for line in ran.err.splitlines() if line.startswith("Read "))
    assert how_read in page.select_one("#reading").text and "Saved in" not in page.text
    determined = ran.table["identified"].str.contains("burst_size").sum()
    assert f"burst size in {determined} " in page.select_one("#found").text
    assert (ran.table["fit_p"] > 0.01).all() and "No gene fits poorly" in page.select_one("#doubts").text
    assert "koff (median 10, log sd 2)" in page.select_one("#methods p").text
    assert "half-life was taken to be 1.5 h" in page.select_one("#methods p").text
    assert "report.html shows the run that is being replaced" in cli("fit", COUNTS, "--out", "run", "--force").err


@pytest.mark.parametrize(
    "line",
    [
        "fit COUNTS --gene Bursty --gene Steady --prior koff=5,1 --half-life 30min --plain --seed 3 --draws 100",
        "compare COUNTS --models poisson,nb --where 'size_factor>0.9' --draws 100",
        "design --kon 1 --koff 3 --burst-size 4 --cells 20,30 --designs snapshot --replicates 2 --draws 100",
    ],
)
def test_the_saved_command_repeats_the_run(cli, line):
    assert cli(*shlex.split(line.replace("COUNTS", shlex.quote(str(COUNTS)))), "--out", "run").status == 0
    _, *arguments = shlex.split(burstfit.load("run").record["invocation"])
    assert "already in run" in cli(*arguments, "--out", "run").err


def test_a_python_call_is_saved_as_one_and_keeps_the_notes_of_read_counts():
    result = burstfit.fit(COUNTS, gene=["Bursty"], prior={"koff": (5, 1)}, draws=100)
    assert eval(result.record["invocation"]).record["fingerprint"] == result.record["fingerprint"]
    record = burstfit.fit(burstfit.read_counts(COUNTS), model="poisson").record
    assert record["invocation"] == "burstfit.fit(<Dataset>, model='poisson')"
    assert record["notes"]["reading"][0].startswith("Read ")


def test_merged_shards_keep_their_notes_and_one_shard_is_refused():
    shard = burstfit.fit(COUNTS, model="poisson", shard="1/1", out="run")
    with pytest.raises(burstfit.InputError, match="one shard"):
        burstfit.report(shard)
    assert burstfit.merge("run").record["notes"]["reading"][0].startswith("Read ")


@pytest.fixture(scope="module")
def grouped():
    """Poisson genes with the means 1 to 15, and twice those in the second group."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"<i>{mean}": rng.poisson(np.repeat([mean, 2 * mean], 200)) for mean in range(1, 16)})
    table["arm"] = np.repeat(["</p><b>", "high"], 200)
    return table, burstfit.fit(table, by="arm", model="poisson", size_factor="none", plain=True, jobs=1)


def test_each_histogram_is_of_its_own_row(grouped):
    table, result = grouped
    page, data = read(burstfit.report(result, "page.html"))
    assert not page.select("b, i") and "</p><b>" in page.text
    assert sorted(data["lines"]) == sorted(result.tables["summary.tsv"].lines())
    for line, (histogram,) in zip(data["lines"], data["histograms"], strict=True):
        gene, group, *_ = line.split("\t")
        counts = table[gene][table["arm"] == group]
        edges = histogram["width"] * np.arange(len(histogram["observed"]) + 1) - 0.5
        assert histogram["observed"] == np.histogram(counts, edges)[0].tolist()
        assert histogram["predicted"] == pytest.approx(200 * np.diff(poisson.cdf(edges, counts.mean())), abs=2.5)


def test_a_large_run_says_what_is_left_out(grouped, monkeypatch):
    monkeypatch.setattr("burstfit.webpage.contents.MOST_ROWS", 9)
    monkeypatch.setattr("burstfit.webpage.counts.MOST_HISTOGRAMS", 3)
    page, data = read(burstfit.report(grouped[1], "page.html"))
    assert {line.partition("\t")[0] for line in data["lines"]} == {f"<i>{mean}" for mean in (12, 13, 14, 15)}
    assert "only 4 of 15 genes" in page.select_one("#left-out").text and "15 genes" in page.select_one("#found").text
    assert ["run this gene alone" in drawn for drawn in data["histograms"]] == [False] * 3 + [True] * 5


@pytest.mark.parametrize(("name", "histograms"), [("fit-time-course", 4), ("fit-mixture", 1), ("fit-sites", 1)])
def test_single_genes_of_version_1(name, histograms, monkeypatch):
    monkeypatch.setattr("burstfit.webpage.document._figure", lambda result: "")  # tests/runs draws them
    page, data = read(burstfit.report(SAVED / name, "old.html"))
    assert "saved no notes" in page.select_one("#reading").text and "burstfit 0.1.0" in page.select_one("#methods").text
    assert len(data["histograms"][0]) == histograms and all(own["predicted"] for own in data["histograms"][0])


def test_files_that_it_cannot_go_to(cli, grouped):
    with pytest.raises(burstfit.UsageError, match="not saved"):
        burstfit.report(grouped[1])
    for out, status, words in [
        ("summary.tsv", 2, "ends in .html"),
        ("no/page.html", 1, "no folder"),
        (".", 1, "folder"),
    ]:
        ran = cli("report", SAVED / "fit", "--out", out)
        assert ran.status == status and words in ran.err
    assert not list(Path().iterdir())
