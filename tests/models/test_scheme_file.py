"""A user's own promoter in a TOML file."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import burstfit
from burstfit.kinetics.grid import table_grid
from burstfit.models import make_model

EXAMPLES = Path(__file__).parents[2] / "examples"
OFF_LOW_HIGH = (EXAMPLES / "off_low_high.toml").read_text()
TELEGRAPH = """
states = ["off", "on"]
transitions = { "off -> on" = "kon", "on → off" = "koff" }
synthesis.on = "ksyn"
[priors]
kon = { median = 1, log_sd = 1.5 }
koff = { median = 10, log_sd = 1.5 }
ksyn = { median = 40, log_sd = 1.5 }
"""


def written(text, name="own.toml", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    return name


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"k_up"\n', "k_up\n", "not valid TOML.*line 10"),
        ("sites =", "site =", "'site' is not a key.*sites"),
        ('["off", "low", "high"]', '"off"', "'states' must be a list"),
        ('["off", "low", "high"]', '["off"]', "'states' has 1"),
        ('["off", "low", "high"]', str(list("abcdefg")), "'states' has 7"),
        ('["off", "low", "high"]', '["off", "low", "low"]', "'low' twice"),
        ('["off", "low", "high"]', '["off", "low", "high", "idle"]', "no way out of the state 'idle'"),
        ('"off -> low"', '"off -> lwo"', "'transitions.off -> lwo' names the unknown state 'lwo'"),
        ('"off -> low"', '"off to low"', "two different states"),
        ('"off -> low"', '"off -> off"', "two different states"),
        ('"high -> low"', '"low->high"', "'transitions.low -> high' is given twice"),
        ('"low -> off" = "k_shut"', "", "no way into the state 'off'"),
        ('"high -> low" = "k_down"', "", "no way out of the state 'high'"),
        ('"k_up"\n', "2.5\n", "'transitions.low -> high' is 2.5; give the name of a rate"),
        ('"k_up"\n', "\"__import__('os')\"\n", "give the name of a rate"),
        ('"k_up"\n', '"k_down_lower"\n', "give the name of a rate"),
        ('high = "k_high"', 'top = "k_high"', "'synthesis.top' names the unknown state"),
        ('high = "k_high"', 'high = "k_up"', "a rate of switching too"),
        ('low = "k_low"\nhigh = "k_high"', "", "'synthesis' must be a table with at least one"),
        ('sites = ["high"]', 'sites = ["hi"]', "'sites' names the unknown state"),
        ('sites = ["high"]', 'sites = ["off"]', "some state that makes mRNA"),
        ('sites = ["high"]', 'sites = ["off", "low", "high"]', "leave out some state"),
        ("k_up = {", "# k_up = {", "'priors' has none for 'k_up'"),
        ("k_up = {", "k_idle = { median = 1, log_sd = 1 }\nk_up = {", "'priors.k_idle' is the prior of no rate"),
        ("k_up = {", "K_up = { median = 9, log_sd = 1 }\nk_up = {", "'priors.k_up' is given twice"),
        ("{ median = 3, log_sd = 1.5 }", "3", "'priors.k_down' must have just a median and a log_sd"),
        ("median = 3,", "median = -3,", "'priors.k_down.median' is -3"),
        ("median = 3,", "median = nan,", "'priors.k_down.median' is nan"),
        ("median = 3,", "median = true,", "'priors.k_down.median' is True"),
        ("3, log_sd = 1.5", "3, log_sd = 0", "'priors.k_down.log_sd' is 0"),
    ],
)
def test_each_mistake_is_named_with_its_line_or_key(right, wrong, message):
    assert OFF_LOW_HIGH.count(right) == 1
    with pytest.raises(burstfit.InputError, match=f"own.toml.*{message}"):
        make_model(written(OFF_LOW_HIGH.replace(right, wrong)))


def scheme_of(states, jumps):
    """A file's text, where each jump, such as `ab`, has a rate of its own."""
    transitions = "".join(f'"{source} -> {target}" = "k{source}{target}"\n' for source, target in jumps)
    priors = "".join(f"k{jump} = {{ median = 1, log_sd = 1 }}\n" for jump in [*jumps, "syn"])
    return f'states = {list(states)}\nsynthesis.a = "ksyn"\n[transitions]\n{transitions}[priors]\n{priors}'


def test_parts_that_never_meet_and_too_many_rates_are_refused():
    with pytest.raises(burstfit.InputError, match="no way from the state 'a' to 'c'"):
        make_model(written(scheme_of("abcd", ["ab", "ba", "cd", "dc"])))
    every_jump = [source + target for source in "abcd" for target in "abcd" if source != target]
    with pytest.raises(burstfit.InputError, match="13 rates; the limit is 12"):
        make_model(written(scheme_of("abcd", every_jump)))


def test_a_file_that_is_no_promoter_is_refused_with_the_cause():
    with pytest.raises(burstfit.InputError, match="cannot be read"):
        make_model("absent.toml")
    with pytest.raises(burstfit.InputError, match="not UTF-8"):
        make_model(written(TELEGRAPH, encoding="utf-16"))
    with pytest.raises(burstfit.InputError, match="far too long"):
        make_model(written("#" * 200_000))


def test_a_file_from_windows_gives_the_same_promoter():
    saved = written(OFF_LOW_HIGH.replace("\n", "\r\n"), "windows.toml", "utf-8-sig")
    assert make_model(saved).scheme == make_model(written(OFF_LOW_HIGH)).scheme


def test_a_worker_needs_no_file():
    model = make_model(written(OFF_LOW_HIGH), {"k_up": (2, 0.5)}, copies=2)
    sent = pickle.dumps(model)
    Path("own.toml").unlink()
    burstfit.models.scheme_file.model_of_text.cache_clear()
    received = pickle.loads(sent)
    x = model.prior.sample(2, np.random.default_rng(0))
    assert received.prior == model.prior
    np.testing.assert_array_equal(received.log_pmf(x, table_grid(5)), model.log_pmf(x, table_grid(5)))


def test_rates_named_as_the_telegraphs_take_its_options(cli):
    rates = {"kon": 0.7, "koff": 3, "ksyn": 20}
    own, telegraph = (burstfit.pmf(model=name, **rates, max_count=30) for name in (written(TELEGRAPH), "telegraph"))
    np.testing.assert_allclose(own["probability"], telegraph["probability"], rtol=1e-9)
    refused = cli("pmf", "--model", "own.toml", "--kon", "1", "--koff", "3", "--burst-size", "2")
    assert refused.status == 2 and "it takes --kon, --koff and --ksyn" in refused.err


@pytest.mark.parametrize("closing", ["koff", "k_close"])
def test_a_saved_run_needs_no_file(cli, closing):
    options = {"gene": "Bursty", "model": written(TELEGRAPH.replace("koff", closing)), "half_life": 2, "draws": 200}
    fitted = burstfit.fit(EXAMPLES / "counts.csv", **options, sensitivity=closing == "koff", out="run").table.iloc[0]
    assert fitted.burst_size_lower < fitted.ksyn / fitted[closing] < fitted.burst_size_upper
    assert fitted.ksyn_per_h == pytest.approx(fitted.ksyn * np.log(2) / 2, rel=1e-4)
    assert fitted.burst_duration_h == pytest.approx(fitted.burst_duration * 2 / np.log(2), rel=0.02)
    Path("own.toml").unlink()
    planned = cli("design", "--from", "run", "--kon", "2", "--cells", "30", "--replicates", "1", "--designs", "site")
    assert planned.status == 0 and "kon 2," in planned.err, planned.err


def test_another_text_under_the_same_name_is_another_run():
    first, second = (
        burstfit.fit(EXAMPLES / "counts.csv", gene="Bursty", model=written(text), draws=100).record["fingerprint"]
        for text in (
            TELEGRAPH,
            TELEGRAPH.replace('"off -> on" = "kon", "on → off"', '"on -> off" = "kon", "off -> on"'),
        )
    )
    assert first != second
