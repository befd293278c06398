import doctest
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    "module",
    [
        "burstfit.kinetics.count_bounds",
        "burstfit.kinetics.grid",
        "burstfit.kinetics.promoter",
        "burstfit.kinetics.telegraph.recursion",
        "burstfit.kinetics.telegraph.transient",
        "burstfit.likelihood.size_nodes",
        "burstfit.inference.pymc.distribution",
    ],
)
def test_the_docstrings_examples_print_what_they_show(module):
    results = doctest.testmod(import_module(module))
    assert results.attempted > 0
    assert results.failed == 0
