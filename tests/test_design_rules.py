"""Rules that hold for the whole package, read from its source."""

import ast
import doctest
import importlib
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "burstfit"
FILES = sorted(PACKAGE.rglob("*.py"))
LAYERS = [
    "simd",
    "data",
    "kinetics",
    "models",
    "settings",
    "likelihood",
    "noise",
    "io",
    "runs",
    "inference",
    "commands",
]
LAYERS += ["readable", "plots", "webpage", "cli"]


def imports_at_run_time(node):
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_at_run_time(child)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    above = tuple(f"burstfit.{name}." for name in LAYERS[LAYERS.index(layer) + 1 :])
    files = list((PACKAGE / layer).rglob("*.py"))
    names = [(file.name, name) for file in files for name in imports_at_run_time(ast.parse(file.read_text()))]
    assert files and [pair for pair in names if pair[1].startswith(above)] == []


def test_no_message_outside_the_command_line_spells_a_flag():
    found = []
    for file in FILES:
        if "cli" in file.relative_to(PACKAGE).parts or file.name == "messages.py":
            continue
        nodes = list(ast.walk(ast.parse(file.read_text())))
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        texts = [node for node in nodes if isinstance(node, ast.Constant) and id(node) not in docstrings]
        found += [f"{file.name}:{text.lineno}" for text in texts if re.search(r"--[a-z]", str(text.value))]
    assert found == []


@pytest.mark.parametrize("file", [file for file in FILES if ">>>" in file.read_text()], ids=lambda file: file.stem)
def test_the_examples_in_docstrings_hold(file):
    name = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    results = doctest.testmod(importlib.import_module(name))
    assert results.attempted and not results.failed
