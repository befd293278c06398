import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

TABLE = "gene,cell,count\n" + "".join(f"{gene},c{cell},0\n" for gene in ("a/b", "a:b", "$<基>$") for cell in range(12))


@pytest.fixture
def run(cli):
    Path("counts.csv").write_bytes(TABLE.encode())
    assert cli("fit", "counts.csv", "--out", "run", "--jobs", 1).status == 0
    return Path("run")


def test_figures_go_to_the_runs_folder_under_safe_names_and_change_nothing_there(cli, run):
    before = {path: path.read_bytes() for path in run.iterdir()}
    ran = cli("plot", run)
    assert (ran.status, ran.out) == (0, "") and str(run / "figure.png") in ran.err
    for gene in ("a/b", "a:b"):
        assert cli("plot", run, "--gene", gene, "--quiet") == (0, "", "")
    assert len(list(run.glob("figure-a_b-*.png"))) == 2
    Path("link.png").symlink_to(run / "summary.tsv")
    assert cli("plot", run, "--out", "link.png").status == 0
    assert all(path.read_bytes() == content for path, content in before.items())


def test_vector_files_keep_text_as_text_and_repeat_exactly(cli, run):
    for name in ("a.svg", "b.svg", "a.PDF", "b.PDF"):
        assert cli("plot", run, "--gene", "$<基>$", "--out", name).status == 0
    assert "$<基>$" in [element.text for element in ElementTree.parse("a.svg").iter()]
    assert b"/FontFile2" in Path("a.PDF").read_bytes()
    assert all(Path(f"a.{kind}").read_bytes() == Path(f"b.{kind}").read_bytes() for kind in ("svg", "PDF"))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "--out", "run/summary.tsv"], 2, ".png, .svg or .pdf"),
        (["run", "--out", "run"], 1, "is a folder"),
        (["run", "--out", "nowhere/a.png"], 1, "no folder nowhere"),
        (["run", "--gene", "a/c"], 1, "Nearest: 'a/b'"),
        (["run", "--group", "x"], 1, "no group 'x'"),
        (["."], 1, "not a burstfit run"),
    ],
)
def test_refusals(cli, run, arguments, status, message):
    ran = cli("plot", *arguments)
    assert ran.status == status and message in ran.err
    assert not list(Path().rglob("*.png"))


def test_an_unfinished_or_damaged_run_is_refused(cli, run):
    cli("fit", "counts.csv", "--out", "part", "--shard", "1/2")
    assert "not finished" in cli("plot", "part").err
    (run / "posterior.nc").write_bytes(bytes((run / "posterior.nc").stat().st_size))
    assert "posterior.nc is damaged" in cli("plot", run, "--gene", "a/b").err


def test_no_display_and_no_writable_home_are_needed(run, tmp_path):
    (tmp_path / "file").touch()  # nobody can make a folder under a file
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL", "BURSTFIT_"))}
    variables = kept | {"HOME": str(tmp_path / "file"), "TMPDIR": str(tmp_path), "MPLBACKEND": "qtagg"}
    ran = subprocess.run([sys.executable, "-m", "burstfit", "plot", run], env=variables, capture_output=True, text=True)
    assert ran.stderr.splitlines()[-1] == f"The figure is in {run / 'figure.png'}"
    assert "MPLCONFIGDIR" not in ran.stderr
