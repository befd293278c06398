"""Crossed groups, comparisons, and half-lives with a unit."""

import numpy as np
import pandas as pd
import pytest

import burstfit
from tests.io.helpers import assert_refused, read, units

CELLS = "cell,kind,day,area,Myc|a,T,10,90,5|b,B,2,100,0|c,T,2,110,7|d,T,10,,3|e,,2,300,9"


def test_groups_are_crossed():
    assert list(units(read(CELLS, by=["kind", "day"])).items()) == [
        (("Myc", "T:2"), [7]),
        (("Myc", "T:10"), [5, 3]),
        (("Myc", "B:2"), [0]),
    ]
    assert read(CELLS, by=["kind", "kind"]).groups == ["T", "B"]
    assert_refused("cell,kind,type,Myc|a,x:y,z,5|b,x,y:z,0", {"by": ["kind", "type"]}, "two groups one name")


@pytest.mark.parametrize(
    ("where", "cells"),
    [
        ("area>100", "ce"),
        ("area >= 100", "bce"),
        ("area<1e2", "a"),
        ("area<=100", "ab"),
        ("area!=100", "ace"),
        ("kind!=T", "b"),
        (["area>90", "area<300"], "bc"),
        (["day=2", "day=10", "day>5", "kind!=B"], "ad"),
    ],
)
def test_comparisons(where, cells):
    assert "".join(read(CELLS, where=where).cells.index) == cells


def test_names_and_values_may_hold_the_signs():
    table = "cell,age,CD4>5,Myc|a,>65,yes,5|b,<65,no,0"
    assert units(read(table, where="age=>65")) == units(read(table, where="CD4>5=yes")) == {"Myc": [5]}


def test_a_comparison_goes_by_the_number_that_single_precision_stands_for():
    frame = pd.DataFrame({"cell": ["a", "b"], "score": np.float32([0.1, 0.2]), "Myc": [5, 0]})
    assert units(burstfit.read_counts(frame, where="score<=0.1")) == {"Myc": [5]}


def test_faulty_comparisons():
    assert_refused(CELLS, {"where": "area>big"}, "> needs a number")
    assert_refused(CELLS, {"where": "kind>1"}, "'T' is not a number")
    assert_refused(CELLS, {"where": "kind!=NK"}, "no cell has 'NK'")
    assert_refused(CELLS, {"where": ["area>200", "area<100"]}, "no cell has area>200 and area<100")


@pytest.mark.parametrize("written", ["30min", "30 minutes", "0.5h", "1800s", "0.5"])
def test_a_half_life_may_have_a_unit(written, cli):
    assert read(CELLS, half_life=written).half_lives.tolist() == [0.5]
    course = ["pmf", "--kon", 1, "--koff", 2, "--ksyn", 5, "--time", 20, "--time-unit", "min", "--start", "off"]
    assert cli(*course, "--half-life", written).table.equals(cli(*course, "--half-life", 0.5).table)


def test_an_unknown_unit_is_refused(cli):
    assert_refused(CELLS, {"half_life": "3weeks"}, "'3weeks'")
    assert cli("pmf", "--kon", 1, "--koff", 2, "--ksyn", 5, "--half-life", "3weeks").status == 2
