import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import burstfit

COUNTS = [0, 3, 9, 1, 0, 14, 2, 6, 0, 5, 22, 1]
NAMES = ["=1+1", "a/b", "../x", "[red]x", "NA", 'say "β"', ":smile:"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(burstfit.__file__).parents[1])}


def write_table(names=("Abc1",), first=(0, 1.0)):
    with Path("counts.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [first, *((count, 1.0) for count in COUNTS[1:])]
        writer = csv.writer(file)
        writer.writerow(["cell", "gene", "count", "size_factor", "phase"])
        writer.writerows([f"c{cell}", name, *row, "G1"] for name in names for cell, row in enumerate(rows))
    return "counts.csv"


@pytest.mark.parametrize(
    ("first", "arguments", "status", "words"),
    [
        ((0, 1), ["--gene", "Abc2"], 1, "Abc1"),
        ((0, 1), ["--count", "umis"], 1, "umis"),
        ((0, 1), ["--where", "phase=S"], 1, "G1"),
        ((-1, 1), [], 1, "-1"),
        ((2.5, 1), [], 1, "2.5"),
        ((10**9, 1), [], 1, "counts.csv"),
        ((0, 0), [], 1, "size"),
        ((0, -2), [], 1, "size"),
        ((0, 1e6), [], 1, "size"),
        ((0, 1), ["--prior", "koff=0,1"], 2, "koff"),
        ((0, 1), ["--copies", 0], 2, "--copies"),
        ((0, 1), ["--ci", 89], 2, "--ci"),
        ((0, 1), ["--draws", 0], 2, "--draws"),
        ((0, 1), ["--jobs", 0], 2, "--jobs"),
        ((0, 1), ["--shard", "0/2"], 2, "--shard"),
        ((0, 1), ["--model", "nb", "--sensitivity"], 2, "how long bursts last"),
        ((0, 1), ["--no-save", "--out", "x"], 2, "--out"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, first, arguments, status, words):
    ran = cli("fit", write_table(first=first), "--quiet", *arguments)
    assert (ran.status, ran.out) == (status, "")
    assert ran.err.startswith("Error: ") and ran.err.count("\n") == 1 and words in ran.err
    assert [path.name for path in Path().iterdir()] == ["counts.csv"]


@pytest.mark.parametrize(("total", "status"), [(1, 0), (5_000_000, 1)])
def test_one_giant_total_cannot_set_the_scale(cli, total, status):
    rows = "".join(f"c{cell},Abc1,{count},{4000 if cell else total}\n" for cell, count in enumerate(COUNTS))
    assert cli("fit", "-", "--no-save", stdin="cell,gene,count,n_counts\n" + rows).status == status


def test_simulated_counts_piped_in_give_back_their_rates(cli):
    simulated = cli("simulate", "--kon", 0.5, "--koff", 2, "--ksyn", 30, "--cells", 4000, "--size-cv", 0.3).out
    row = cli("fit", "-", "--ci", 0.999, stdin=simulated).table.iloc[0]
    for name, truth in {"burst_frequency": 0.5, "koff": 2, "ksyn": 30}.items():
        assert row[f"{name}_lower"] < truth < row[f"{name}_upper"] < 3 * row[f"{name}_lower"]
    assert next(Path("burstfit-runs").iterdir()).name.startswith("fit-stdin-")


def test_a_missing_file_is_named(cli):
    ran = cli("fit", "absent.csv")
    assert ran.status == 1 and "absent.csv" in ran.err


def test_names_stay_text_in_every_format(cli):
    arguments = ["fit", write_table(NAMES), "--out", "run", "--quiet", "--format"]
    assert [line.split("\t")[0] for line in cli(*arguments, "tsv").out.splitlines()[1:]] == NAMES
    rows = json.loads(cli(*arguments, "json").out)
    assert [row["gene"] for row in rows] == NAMES and rows[0]["group"] is None and rows[0]["cells"] == 12
    assert [row["gene"] for row in csv.DictReader(io.StringIO(cli(*arguments, "csv").out))] == ["'=1+1", *NAMES[1:]]
    shown = cli(*arguments, "table")
    assert all(name in shown.out for name in NAMES) and not shown.err
    result = burstfit.load("run")
    assert list(result.table.gene) == list(result.posterior.posterior["gene"].values) == NAMES


def test_names_cannot_steer_the_terminal(cli):
    ran = cli("fit", write_table(["a\x1b[2Jb"]), "--format", "table", "--no-save")
    assert "a\\x1b[2Jb" in ran.out and "\x1b" not in ran.out + ran.err


def test_one_gene_is_explained_in_words(cli):
    ran = cli("fit", write_table(), "--format", "table")
    assert "to the prior" in ran.err and "koff" in ran.err and "to the prior" not in ran.out
    assert "\n\nAbc1: The mean count is" in ran.err and "give --copies 2." in ran.err
    assert "to the prior" not in cli("fit", "counts.csv").err


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "burstfit", "fit", write_table(), "--quiet"]
    ran = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=ENVIRONMENT)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "variables", "shown"),
    [
        (["--help"], {}, "simulate"),
        (["fit", "--help"], {}, "--size-factor"),
        ([], {"_BURSTFIT_COMPLETE": "complete_bash", "COMP_WORDS": "burstfit fit --sens", "COMP_CWORD": "2"}, "--sens"),
    ],
)
def test_help_and_completion_import_no_numerical_library(arguments, variables, shown):
    command = [sys.executable, "-X", "importtime", "-m", "burstfit", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT | variables | {"COLUMNS": "120"})
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert shown in ran.stdout and "typer" in imported
    assert not imported & {"numpy", "scipy", "pandas", "numba", "jax", "pymc", "matplotlib"}


def test_a_narrow_terminal_stars_the_rates_that_the_data_leave_open(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli("fit", Path(__file__).parents[2] / "examples/counts.csv", "--sensitivity", "--format", "table").out
    stars = {line.split()[0]: line.count(")*") for line in shown.splitlines() if " to " in line and "(" in line}
    assert stars == {"Bursty": 0, "Slow": 0, "Steady": 2}
    assert "* left largely to the prior" in shown
