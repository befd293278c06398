"""The page as its reader uses it."""

import csv
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import burstfit
from tests.webpage.browser import Page, start_chromium

SAVED = Path(__file__).parents[1] / "saved_runs/version1"
MARKUP = "</script><b>x"
FORMULA = "=1+1"
NAMES = [MARKUP, FORMULA, 'a,"b"', "__proto__", "Zéro", "Twins", *(f"g{number}" for number in range(24))]

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")),
    reason="needs chromium and chromedriver on the path; Debian's packages are chromium and chromium-driver",
)


@pytest.fixture(scope="module")
def driver():
    with start_chromium() as started:
        yield started


@pytest.fixture
def opened(driver):
    """Opens a report. At the end of the test, it must have logged nothing and asked for nothing."""
    pages = []

    def open_page(file, **options):
        pages.append(Page(driver, file, **options))
        return pages[-1]

    yield open_page
    (page,) = pages
    assert page.complaints() == []


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.negative_binomial(1, 1 / (1.3 + gene), 120) for gene, name in enumerate(NAMES)})
    return table.assign(**{"Zéro": 0, "Twins": rng.poisson(rng.choice([20, 150], 120))})


@pytest.fixture(scope="module")
def run(counts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "run"
    burstfit.fit(counts, genes_in="columns", size_factor="none", half_life=2, draws=100, jobs=1, out=folder)
    burstfit.report(folder)
    return folder


def summary(folder):
    return pd.read_csv(folder / "summary.tsv", sep="\t", dtype=str, keep_default_na=False, quoting=csv.QUOTE_NONE)


def assert_rounds(shown, row, column):
    """That a text has the row's value, or its estimate and interval, to three digits."""
    written = [row[name] for name in (column, f"{column}_lower", f"{column}_upper") if row.get(name)]
    numbers = re.findall(r"-?[\d.]+(?:e[-+]\d+)?", shown.replace(",", ""))
    assert list(map(float, numbers)) == pytest.approx(list(map(float, written)), rel=0.005, abs=0), column


def test_every_number_in_the_table_and_the_panel_is_the_runs_own(opened, run):
    page = opened(run / "report.html")
    expected = summary(run).set_index("gene")
    rows = page.rows()
    page.find("#next").click()
    rows += page.rows()
    assert sorted(row["gene"] for row in rows) == sorted(NAMES)
    for row in rows:
        own = expected.loc[row.pop("gene")]
        assert row["burst_size"].endswith("*") == (own.status == "ok" and "burst_size" not in own.identified)
        for column, shown in row.items():
            if column in ("status", "identified", "caution", "misleading_medians"):
                assert shown == own[column]
            else:
                assert_rounds(shown, own, column)

    page.find("#search").send_keys("g17")
    own = expected.loc["g17"]
    for column in ("burst_frequency_per_h", "burst_size", "burst_duration_h", "mean"):
        assert_rounds(page.find(f"#intervals [data-column={column}] span").text, own, column)
    listed = dict(zip(page.texts("#gene dt"), page.texts("#gene dd"), strict=True))
    assert listed == {"gene": "g17", **own[own != ""]}


def test_searching_and_choosing_by_keyboard(opened, run, counts):
    page = opened(run / "report.html")
    page.find("#search").send_keys("G2, twin")
    assert page.genes()[0] == "g2" and set(page.genes()) == {"g2", "g20", "g21", "g22", "g23", "Twins"}
    ActionChains(page.driver).send_keys_to_element(page.find("#rows tbody button"), Keys.TAB, Keys.ENTER).perform()
    chosen = page.genes()[1]
    assert page.find("#gene h3").text == page.find("#overview .named").text == chosen
    assert "per hour" in page.find("#paragraph").text
    bars = [int(text.split()[0]) for text in page.texts("#gene rect title")]
    beyond = re.search(r"(\d+) beyond", page.find("#gene figcaption").text)
    assert sum(bars) + int(beyond[1] if beyond else 0) == len(counts)
    assert page.find("#gene polyline").get_attribute("points")


def test_sorting_filtering_and_the_overview(opened, run):
    page = opened(run / "report.html")
    table = burstfit.load(run).table
    by_size = table.dropna(subset="burst_size").sort_values("burst_size")["gene"].tolist()
    page.header("burst_size").click()
    assert page.genes() == by_size[:25]
    page.header("burst_size").click()
    assert page.genes() == by_size[::-1][:25]

    Select(page.find("#bound-column")).select_by_visible_text("mean")
    page.find("#bound").send_keys("20")
    assert set(page.genes()) == set(table["gene"][table["mean"] >= 20])
    Select(page.find("select[name=fit]")).select_by_value("poor")
    assert page.genes() == ["Twins"] and "Poor fit (1)" in page.texts("#legend li")

    spot = page.find("#overview .pointer").rect
    page.find("button[type=reset]").click()
    page.wait(lambda: len(page.genes()) == 25)
    next(row for row in page.driver.find_elements("css selector", "#rows tbody button") if row.text == "g9").click()
    assert page.find("#gene h3").text == "g9"
    layers = page.find("#overview .layers")
    page.driver.execute_script("arguments[0].scrollIntoView()", layers)
    offsets = [
        spot[edge] + spot[size] / 2 - layers.rect[edge] - layers.rect[size] / 2
        for edge, size in (("x", "width"), ("y", "height"))
    ]
    ActionChains(page.driver).move_to_element_with_offset(layers, *offsets).click().perform()
    assert page.find("#gene h3").text == "Twins"


def test_names_stay_text_in_the_page_and_its_csv(opened, run, cli):
    page = opened(run / "report.html")
    saved = page.saved_csv()
    assert sorted(saved.splitlines()) == sorted(cli("merge", run, "--format", "csv").out.splitlines())
    assert {f"'{FORMULA}", MARKUP, 'a,"b"', "Zéro"} < {row[0] for row in csv.reader(io.StringIO(saved))}
    page.find("#search").send_keys(MARKUP)
    assert page.genes() == page.texts("#gene h3") == [MARKUP] and not page.texts("b")
    assert len(page.saved_csv().splitlines()) == 2


def test_replicates_of_a_call(opened):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"donor": np.tile(np.repeat(["<b>d", "e", "f"], 40), 2), "arm": np.repeat(["A", "B"], 120)})
    cells["Flat"] = rng.negative_binomial(2, 0.3, 240)
    cells["Up"] = rng.negative_binomial(np.repeat([1, 6], 120), 0.3)
    result = burstfit.diff(cells, by="arm", groups="A,B", size_factor="none", draws=100, jobs=1)
    page = opened(burstfit.report(result, "diff.html"))
    assert page.genes() == ["Up", "Flat"] and "Burst frequency" in page.find("#paragraph").text
    means = result.posterior["replicates"]["mean"].sel(gene="Up").values
    shown = re.findall(r"(<b>d|e|f) ([\d.]+)", " ".join(page.texts("#replicates figcaption p")))
    assert [name for name, _ in shown] == result.tables["replicates.tsv"].labels("name")
    assert [float(mean) for _, mean in shown] == pytest.approx(means, rel=0.006)


@pytest.mark.parametrize("name", ["fit-groups", "compare", "diff", "hier", "design"])
def test_each_kind_of_run_of_version_1_on_a_phone(opened, name):
    page = opened(burstfit.report(SAVED / name, "old.html"), width=360)
    assert len(page.rows()) == len(summary(SAVED / name)) and page.texts("#found p")
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
    assert bool(page.texts("#gene polyline")) == (name in ("fit-groups", "compare", "hier"))
