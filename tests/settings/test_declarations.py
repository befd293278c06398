"""What follows from a settings class: the docstring, the flags, the types, and what workers get."""

import inspect
import pickle
import pydoc
import re
from pathlib import Path

import pandas as pd
import pytest
import typer
from mypy import api as mypy

import burstfit
from burstfit.cli import make_app
from burstfit.commands.fit.settings import FitSettings
from burstfit.messages import flag

ROOT = Path(__file__).parents[2]
COUNTS = ROOT / "examples/counts.csv"
COMMANDS = ["fit", "compare", "diff", "hier", "design", "simulate", "pmf", "merge"]


@pytest.mark.parametrize("name", [*COMMANDS, "nb_map", "read_counts", "load", "plot", "report"])
def test_help_explains_every_argument_and_gives_an_example(name):
    function = getattr(burstfit, name)
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    for argument in inspect.signature(function).parameters:
        assert re.search(rf"^ +{argument}: \w+\W+\w+", shown, re.MULTILINE), argument
    assert "Example" in shown


@pytest.mark.parametrize("name", COMMANDS)
def test_every_keyword_is_a_flag(name):
    flags = {text for parameter in typer.main.get_command(make_app()).commands[name].params for text in parameter.opts}
    parameters = inspect.signature(getattr(burstfit, name)).parameters.values()
    assert {flag(own.name) for own in parameters if own.kind is own.KEYWORD_ONLY} <= flags


def test_a_message_names_the_option_as_its_caller_writes_it(cli):
    with pytest.raises(burstfit.UsageError, match=r"`r_max` bounds the flat prior\. Add flat_prior=True"):
        burstfit.fit(COUNTS, r_max=3)
    assert "--r-max bounds the flat prior. Add --flat-prior" in cli("fit", COUNTS, "--r-max", 3).err


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="drawz"):
        burstfit.fit(COUNTS, drawz=500)


def test_workers_get_only_what_the_fingerprint_covers():
    settings = FitSettings(pd.read_csv(COUNTS), gene="Bursty", draws=500, jobs=2)
    sent = pickle.loads(pickle.dumps(settings.for_workers()))
    assert (sent.table, sent.gene, sent.jobs, sent.draws) == (None, None, None, 500)


def test_mypy_finds_the_mistakes_in_a_users_script(monkeypatch):
    Path("script.py").write_text(
        """import burstfit
result = burstfit.fit("counts.csv", gene=["a", "b"], draws=500, prior={"koff": (10, 1)})
print(result.table, result.record["settings"], burstfit.diff("a.csv", "b.csv", fdr=0.01).folder)
burstfit.fit("counts.csv", draws="many")
result.tabel
burstfit.compare("counts.csv", sensitivity=True)
result.record["setings"]
burstfit.fitt("counts.csv")
"""
    )
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    cache = ["--cache-dir", str(ROOT / ".mypy_cache/users")]
    report, _, _ = mypy.run(["script.py", "--follow-imports=silent", "--no-site-packages", *cache])
    assert {int(line) for line in re.findall(r"script.py:(\d+): error", report)} == {4, 5, 6, 7, 8}, report
