"""An option that is given twice is honoured twice or refused, in every command."""

import inspect
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import typer

import burstfit
from burstfit.cli import make_app
from burstfit.commands.diff.reading import read_conditions
from burstfit.commands.diff.settings import DiffSettings
from burstfit.settings import Settings
from tests.io.helpers import units, write

PROGRAM = typer.main.get_command(make_app())
OPTIONS = [
    pytest.param(command, parameter, id=f"{name} {parameter.opts[0]}")
    for name, command in PROGRAM.commands.items()
    for parameter in command.params
    if parameter.param_type_name == "option"
]


def a_value(command, parameter):
    """One that the option's type accepts."""
    parsed = get_args(inspect.signature(command.callback).parameters[parameter.name].annotation)[0]
    choices = [value for kind in (parsed, *get_args(parsed)) for value in get_args(kind) if isinstance(value, str)]
    return choices[0] if choices else "2"


class Reached(Exception):
    pass


@pytest.mark.parametrize(("command", "parameter"), OPTIONS)
def test_every_option_twice_reaches_the_settings_whole_or_is_refused(command, parameter, monkeypatch):
    def stop_at_the_option(settings):
        if hasattr(settings, parameter.name):
            raise Reached(getattr(settings, parameter.name))

    monkeypatch.setattr(Settings, "__post_init__", stop_at_the_option)
    flag = parameter.opts[0]
    arguments = ["x" for own in command.params if own.param_type_name == "argument"]

    def run(*options):
        command.invoke(command.make_context(command.name, [*arguments, *options]))

    if parameter.is_flag:
        assert command.make_context(command.name, [*arguments, flag, flag]).params[parameter.name] is True
    elif parameter.multiple:
        with pytest.raises(Reached) as reached:
            run(flag, "1", f"{flag}=2")
        assert [str(value) for value in reached.value.args[0]] == ["1", "2"]
    else:
        value = a_value(command, parameter)
        with pytest.raises(burstfit.UsageError, match=f"{flag} is given 2 times"):
            run(flag, value, f"{flag}={value}")


def test_the_refusal_is_bad_usage(cli):
    ran = cli("fit", write("Myc|1|2"), "--seed", 1, "--seed", 2)
    assert (ran.status, ran.out) == (2, "")
    assert "--seed is given 2 times, but takes one value. Give it once." in ran.err


@pytest.fixture
def book():
    with pd.ExcelWriter("book.xlsx") as writer:
        for name, mean in {"T00": 3, "T25": 60}.items():
            counts = np.random.default_rng(mean).negative_binomial(2, 2 / (2 + mean), 40)
            pd.DataFrame({"Myc": counts, "day": [1, 2] * 20}).to_excel(writer, sheet_name=name, index=False)
    return "book.xlsx"


def test_diff_takes_a_sheet_for_each_table(book):
    conditions, _ = read_conditions(DiffSettings(book, book, sheet=["T00", "T25"]))
    assert list(conditions.names) == ["T00", "T25"]
    for name, dataset in zip(conditions.names, conditions.datasets, strict=True):
        assert units(dataset) == units(burstfit.read_counts(book, sheet=name))


def test_diff_refuses_what_it_cannot_share_out(cli, book):
    assert "the two may be the same file" in cli("diff", book, "--sheet", "T00", "--sheet", "T25").err
    assert "--sheet has 3 values" in cli("diff", book, book, *["--sheet", "T00"] * 3).err
    ran = cli("diff", book, book, "--sheet", "T00", "--where", "day=1", "--where", "day=2")
    assert (ran.status, "compared with itself" in ran.err) == (2, True)
