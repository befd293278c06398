"""Every model at given rates: its simulator, bound and moments agree with the distribution that it is fitted by."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import burstfit
from burstfit.models import MODELS, model_class

NB = ["--model", "nb", "--kon", 2, "--burst-size", 3]
MIXTURE = {"burst_frequency_1": 9, "burst_size_1": 2, "burst_frequency_2": 2, "burst_size_2": 1, "fraction_1": 0.25}


def typical(model):
    """Unequal rates near the prior's medians."""
    parameters = enumerate(model_class(model).parameters)
    rates = {own.name: own.prior[0] * (1 + place / 4) if own.prior else 0.3 for place, own in parameters}
    return {"model": model, "rate": rates, "copies": 2}


def assert_drawn_from(counts, probabilities):
    expected = len(counts) * np.asarray(probabilities)
    seen = np.bincount(counts, minlength=len(expected))[: len(expected)]
    common = expected >= 10
    pooled = [np.append(own[common], len(counts) - own[common].sum()) for own in (seen, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-4


@pytest.mark.parametrize("model", MODELS)
def test_the_table_is_whole_and_has_the_moments_of_its_negative_binomial(model):
    rows = len(burstfit.pmf(**typical(model)))
    table = burstfit.pmf(**typical(model), max_count=3 * rows, vs_nb=True)
    assert table.probability[rows:].sum() < 1e-12
    assert ("p_on" in table) == model_class(model).has_promoter
    powers = np.array([table["count"] ** power for power in range(3)])
    np.testing.assert_allclose(powers @ table.nb_probability, powers @ table.probability, rtol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_counts_capture_and_truth_follow_the_distribution(model):
    whole = burstfit.pmf(**typical(model)).probability
    assert_drawn_from(burstfit.simulate(**typical(model), cells=20_000)["count"], whole)
    counts = np.arange(len(whole))
    thinned = stats.binom.pmf(counts[:, None], counts, 0.4) @ whole
    assert_drawn_from(burstfit.simulate(**typical(model), cells=20_000, capture=0.4, truth="t.csv")["count"], thinned)
    truth = pd.read_csv("t.csv").iloc[0]
    assert truth["mean"] == pytest.approx(counts @ thinned)
    rates = {own.name: truth[own.name] for own in model_class(model).parameters}
    detected = burstfit.pmf(model=model, rate=rates, copies=2, max_count=counts[-1])
    np.testing.assert_allclose(detected.probability, thinned, atol=1e-10)


@pytest.mark.parametrize("model", MODELS)
def test_genes_from_the_prior_scale_with_size(model):
    cells = burstfit.simulate(model=model, genes=200, cells=400, size_cv=0.5, truth="truth.csv")
    means = cells["gene"].map(pd.read_csv("truth.csv", index_col="gene")["mean"])
    ratios = (cells["count"] / means / cells.size_factor).groupby([cells.size_factor > 1, cells["gene"]]).mean()
    assert ratios.groupby(level=0).median().tolist() == pytest.approx([1, 1], abs=0.04)


def test_closed_forms():
    nb = burstfit.pmf(model="nb", kon=2, burst_size=3, copies=2)
    np.testing.assert_allclose(nb.probability, stats.nbinom.pmf(nb["count"], 4, 0.25), rtol=1e-9)
    poisson = burstfit.pmf(model="poisson", rate="mean=5")
    np.testing.assert_allclose(poisson.probability, stats.poisson.pmf(poisson["count"], 5), rtol=1e-9)


def test_the_truth_of_a_mixture_has_the_lower_mean_first():
    burstfit.simulate(model="nb-mixture", rate=MIXTURE, cells=1, truth="truth.csv")
    assert pd.read_csv("truth.csv").iloc[0].tolist() == ["gene1", 2, 1, 9, 2, 0.75, pytest.approx(6)]


@pytest.mark.parametrize("command", ["pmf", "simulate"])
@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_drawn(cli, tmp_path, command, model):
    rates = [f"--rate={name}={value}" for name, value in typical(model)["rate"].items()]
    assert cli(command, "--model", model, *rates, "--plot", "figure.svg").status == 0
    assert "Count (molecules)" in (tmp_path / "figure.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["pmf", *NB, "--koff", 1], "nb has no rate 'koff'; it takes --kon and --burst-size"),
        (["pmf", "--model", "nb", "--kon", 1, "--ksyn", 1], "nb has no rate 'ksyn'"),
        (["pmf", *NB, "--rate", "kon=2"], "burst_frequency is given twice"),
        (["pmf", "--model", "poisson", "--rate", "mean=2", "--rate", "Mean=3"], "mean is given twice"),
        (["pmf", "--model", "poisson"], "--rate mean=VALUE is missing"),
        (["pmf", "--model", "poisson", "--rate", "mean"], "write NAME=VALUE"),
        (["pmf", "--model", "poisson", "--rate", "mean=nan"], "--rate mean is nan"),
        (["pmf", "--model", "nb-mixture", "--rate", "fraction_1=1"], "between 0 and 1"),
        (["pmf", *NB, "--time", 1, "--start", "off"], "--time needs a promoter"),
        (["pmf", *NB, "--method", "fsp"], "--method needs a promoter"),
        (["pmf", *NB, "--backend", "jax"], "--backend needs a promoter"),
        (["simulate", *NB, "--sites"], "--sites needs a promoter"),
        (["simulate", *NB, "--method", "ssa"], "--method ssa needs a promoter"),
        (["simulate", *NB, "--trajectory", 1], "--trajectory needs a promoter"),
        (["simulate", *NB, "--times", 1, "--start", "on"], "--times needs a promoter"),
        (["simulate", "--model", "nb", "--kon", 1e6, "--burst-size", 1e6], "the limit is 10,000,000"),
        (["design", *NB, "--times", 1], "--times needs a promoter"),
        (["design", *NB, "--backend", "jax"], "--backend jax needs a promoter"),
        (["design", *NB, "--target", "koff=2"], "choose from burst_frequency, burst_size."),
        (["design", "--model", "nb-mixture"], "one kind of cell at a time"),
    ],
)
def test_refusals(cli, arguments, words):
    ran = cli(*arguments)
    assert (ran.status, ran.out) == (2, "")
    assert words in ran.err


def test_python_callers_read_keywords():
    with pytest.raises(ValueError, match="`ksyn` is missing; give `kon`, `koff` and `ksyn` or `burst_size`"):
        burstfit.pmf(kon=1, koff=1)
