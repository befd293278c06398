"""Sentences and terminal tables follow the model, whatever its parameters."""

from dataclasses import replace

import pytest

from burstfit.models import make_model
from burstfit.models.nb import NegativeBinomialModel
from burstfit.models.quantities import MEAN, Parameter
from burstfit.readable.fit import describe
from burstfit.readable.rows import SummaryRow
from burstfit.readable.terminal import render
from burstfit.runs.table import ResultTable, estimate_columns

RATE = Parameter(name="k", label="firing rate", unit="per day", prior=(1, 1), advice="Film it.")
PAUSE = replace(RATE, name="p", label="pause", advice="Wait.", sensitivity_priors={"brief": (0.1, 1)})
BACKGROUND = Parameter(name="b", label="background", unit="spots", prior=(1, 1), is_kinetic=False)


class Unheard(NegativeBinomialModel):
    parameters = (RATE, PAUSE, BACKGROUND)
    estimates = (*parameters, MEAN)


def row_of(model, **more):
    """The k-th estimate is k, from k - 0.5 to k + 0.5."""
    row = {"gene": "g", "status": "ok", "identified": "", "fit_p": 0.5, "copies": 1}
    for value, name in enumerate(model.estimate_names, start=1):
        row |= {name: value, f"{name}_lower": value - 0.5, f"{name}_upper": value + 0.5}
    return row | more


def told(model, **more):
    return describe(SummaryRow(row_of(model, **more)), model, 0.9)


def test_a_model_is_told_in_its_own_words():
    assert told(Unheard(Unheard.default_prior(), copies=2), identified="k", k_brief=7) == (
        "The mean count is 4 (3.5 to 4.5); ranges are 90% intervals. "
        "The estimate of background is 3 (2.5 to 3.5) spots. "
        "The data determine firing rate: 1 (0.5 to 1.5) per day. "
        "They leave pause largely to the prior, which is no measurement. Wait. "
        "If pause is taken to be brief, firing rate is 7."
    )


def test_each_prior_on_duration_that_converged_gets_a_sentence():
    text = told(make_model("telegraph"), burst_frequency_short=2, burst_size_short=6, burst_size_long=float("nan"))
    assert "If bursts are taken to be short, burst frequency is 2 and burst size is 6." in text
    assert "to be long" not in text


def test_a_mixture_tells_of_its_two_kinds():
    text = told(make_model("nb-mixture"), identified="burst_size_2", misleading_medians="mean_1")
    assert "A fraction 7 (6.5 to 7.5) of the cells have the mean 3 (2.5 to 3.5), and the rest 6 (5.5 to 6.5)." in text
    assert "determine burst size 2: 5 " in text and "medians of mean_1 mislead" in text
    assert "models='nb,telegraph,nb-mixture'" in text


def test_a_model_without_rates_says_nothing_of_them():
    assert told(make_model("poisson")) == "The mean count is 1 (0.5 to 1.5); ranges are 90% intervals."


@pytest.mark.parametrize(("identified", "stars"), [("p", 9), ("k", 0)])
def test_stars_and_their_footnote_go_with_the_rates_that_are_shown(monkeypatch, identified, stars):
    monkeypatch.setenv("COLUMNS", "42")
    model = Unheard(Unheard.default_prior())
    columns = {"gene": "text", **estimate_columns(*model.estimate_names), "identified": "text"}
    table = ResultTable.from_rows(columns, [row_of(model, identified=identified)] * 9).written()
    shown = render(table, ["gene", "k", "b"], {"k": "k", "p": "p"}, None)
    assert shown.count("1 (0.5 to 1.5)*") == shown.count(")*") == stars
    assert ("left largely to the prior" in shown) == bool(stars)


@pytest.mark.parametrize(("gap", "words"), [(0.14, "up to 14 percentage"), (0.012, "small, though"), (None, "follows")])
def test_a_poor_fit_is_told_first(gap, words):
    text = told(make_model("telegraph"), fit_p=1e-6, fit_gap=gap)
    assert text.startswith("The model describes these counts poorly (fit_p < 0.001).") and words in text


def test_a_caution_is_not_put_down_to_the_prior():
    text = told(make_model("nb"), caution="extrinsic,technical", extrinsic_share=0.93, technical_fano=0.3, outliers=1.7)
    assert "shared with other genes" in text and "spike-ins" in text and "prior" not in text
    assert "At face value, burst frequency is 1 (0.5 to 1.5)" in text
    assert "explain 93%" in text and "adds 0.3 to" in text and "about 2 cells" in text


@pytest.mark.parametrize(("share", "is_told"), [(0.8, True), (0.05, False)])
def test_a_gene_that_is_mostly_on_gets_its_burst_rate(share, is_told):
    derived = dict.fromkeys(estimate_columns("on_fraction"), share) | dict.fromkeys(estimate_columns("burst_rate"), 0.5)
    assert ("fewer bursts begin" in told(make_model("telegraph"), identified="burst_frequency", **derived)) == is_told


def test_a_narrow_table_shows_poor_fits_and_cautions_rather_than_ok(monkeypatch):
    monkeypatch.setenv("COLUMNS", "36")
    model = Unheard(Unheard.default_prior())
    columns = {"gene": "text", "status": "text", **estimate_columns("k"), "identified": "text", "fit_p": "real"}
    rows = [row_of(model, fit_p=1e-9), row_of(model, caution="technical"), *[row_of(model, identified="k")] * 6]
    rows.append({"gene": "g", "status": "all_zero"})
    table = ResultTable.from_rows(columns | {"caution": "text"}, rows).written()
    shown = render(table, ["gene", "status", "fit_p", "k", "caution", "identified"], {"k": "k"}, None)
    assert shown.count("<0.001!") == shown.count(")#") == shown.count(")*") == shown.count("all_zero") == 1
    assert "poor fit" in shown and "technical noise" in shown and "status" not in shown
