import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr

import burstfit
from burstfit.runs.workers import available_cpus
from burstfit.simd import cache

GENES = 130


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(1, rng.uniform(0.1, 0.9, (GENES, 1)), (GENES, 40))
    counts[5] = 0
    path = tmp_path_factory.mktemp("input") / "matrix.csv"
    frame = pd.DataFrame(counts, [f"g{gene}" for gene in range(GENES)], [f"cell{cell}" for cell in range(40)])
    frame.to_csv(path, index_label="gene")
    return path


@pytest.fixture(scope="module")
def plain(matrix, tmp_path_factory):
    return burstfit.fit(matrix, jobs=1, out=tmp_path_factory.mktemp("plain")).folder


@pytest.fixture(scope="module")
def slow(matrix, tmp_path_factory):
    """A run that lasts long enough to be cut off: its arguments, and its folder."""
    folder = burstfit.fit(matrix, jobs=1, draws=20_000, out=tmp_path_factory.mktemp("slow")).folder
    return ["fit", str(matrix), "--draws", "20000", "--out", "run"], folder


def assert_same_run(folder, expected):
    assert Path(folder, "summary.tsv").read_bytes() == (expected / "summary.tsv").read_bytes()
    xr.testing.assert_identical(burstfit.load(folder).posterior, burstfit.load(expected).posterior)
    assert {path.name for path in Path(folder).iterdir()} <= {"summary.tsv", "posterior.nc", "run.json"}


def start(arguments, first="pass"):
    # A test run that was started in the background passes on an order to ignore Ctrl-C.
    code = f"""import resource, signal, sys, burstfit.cli; signal.signal(signal.SIGINT, signal.default_int_handler)
{first}; sys.exit(burstfit.cli.main())"""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(Path(burstfit.__file__).parents[1])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment, start_new_session=True, **pipes)


def wait_for_chunks(process, number):
    deadline = time.monotonic() + 300
    while len(list(Path("run/chunks").glob("*.npz"))) < number:
        assert process.poll() is None and time.monotonic() < deadline, process.communicate()
        time.sleep(0.005)


def test_jobs_change_nothing(cli, matrix, plain):
    ran = cli("fit", matrix, "--jobs", 2, "--out", "run")
    assert ran.out == (plain / "summary.tsv").read_text()
    assert "130 genes: 129 ok, 1 all_zero" in ran.err
    assert_same_run("run", plain)


def test_shards_merge_in_any_order(cli, matrix, plain):
    for shard in ("3/3", "1/3"):
        assert len(cli("fit", matrix, "--shard", shard).table) < GENES / 2
    (folder,) = Path("burstfit-runs").iterdir()
    refused = cli("merge", folder)
    assert refused.status == 1 and "lacks shard 2/3" in refused.err
    cli("fit", matrix, "--shard", "2/3")
    assert cli("merge", folder).out == cli("merge", folder).out == (plain / "summary.tsv").read_text()
    assert_same_run(folder, plain)


def test_more_shards_than_genes(cli, matrix):
    assert [cli("fit", matrix, "--gene", "g1", "--shard", f"{i}/2", "--out", "run").status for i in (2, 1)] == [0, 0]
    assert list(cli("merge", "run").table.gene) == ["g1"]


def test_a_foreign_shard_is_refused_by_name(cli, matrix):
    cli("fit", matrix, "--shard", "1/2", "--out", "run")
    assert "another seed" in cli("fit", matrix, "--shard", "2/2", "--seed", 9, "--out", "run").err
    cli("fit", matrix, "--shard", "2/2", "--seed", 9, "--out", "other")
    shutil.copytree("other/chunks", "run/chunks", dirs_exist_ok=True)
    refused = cli("merge", "run")
    assert refused.status == 1 and "shard 2/2 of another run" in refused.err


@pytest.mark.parametrize("how", ["kill", "interrupt", "worker"])
def test_a_run_that_is_cut_off_resumes(cli, slow, how):
    arguments, expected = slow
    process = start([*arguments, "--jobs", 2])
    wait_for_chunks(process, 6)
    if how == "kill":
        process.kill()
    elif how == "interrupt":
        os.killpg(process.pid, signal.SIGINT)
    else:
        max(psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss).kill()
    out, err = process.communicate(timeout=60)  # returns only once no worker holds the pipes
    assert process.returncode == {"kill": -9, "interrupt": 130, "worker": 1}[how]
    assert not out and "Traceback" not in err and not Path("run/summary.tsv").exists()
    assert "Resuming" in cli(*arguments, "--jobs", 1).err
    assert_same_run("run", expected)


def test_a_full_disk_loses_nothing(cli, matrix, plain):
    process = start(["fit", matrix, "--out", "run"], "resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))")
    _, err = process.communicate(timeout=120)
    assert process.returncode == 1 and "Cannot write the run to run" in err and "Traceback" not in err
    assert "Resuming" in cli("fit", matrix, "--out", "run").err
    assert_same_run("run", plain)


def test_a_damaged_chunk_is_computed_again(cli, matrix, plain):
    cli("fit", matrix, "--shard", "1/2", "--out", "run")
    first, second, *_ = sorted(Path("run/chunks").iterdir())
    first.write_bytes(first.read_bytes()[:500])
    second.write_bytes(b"")
    cli("fit", matrix, "--out", "run")
    assert_same_run("run", plain)


def test_commands_aimed_at_one_folder_do_not_corrupt_it(matrix, plain):
    processes = [start(["fit", matrix, "--out", "run", *more]) for more in ([], [], ["--shard", "1/2"])]
    outputs = [process.communicate(timeout=120) for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert outputs[0][0] == outputs[1][0] == (plain / "summary.tsv").read_text()
    burstfit.merge("run")
    shutil.rmtree("run/chunks", ignore_errors=True)
    assert_same_run("run", plain)


def test_folders_that_hold_something_else_are_refused(cli, matrix):
    one = ["fit", matrix, "--gene", "g1", "--out"]
    Path("mine").mkdir()
    Path("mine/summary.tsv").write_text("precious")
    assert cli(*one, "mine").status == cli(*one, "mine", "--force").status == cli(*one, "mine/summary.tsv").status == 1
    assert [path.read_text() for path in Path("mine").iterdir()] == ["precious"]

    first = cli(*one, "run").out
    Path("run/notes.txt").write_text("precious")
    assert cli(*one, "run").out == first
    assert "another model" in cli(*one, "run", "--model", "nb").err
    assert cli(*one, "run", "--model", "nb", "--force").table.model[0] == "nb"
    assert Path("run/notes.txt").read_text() == "precious"


def test_default_folders_differ_by_what_affects_the_result(cli, matrix):
    for more in ([], ["--jobs", 1], ["--format", "json"], ["--seed", 2], ["--ci", 0.5], ["--size-factor", "none"]):
        assert cli("fit", matrix, "--gene", "g1", *more).status == 0
    assert len(list(Path("burstfit-runs").iterdir())) == 4


def test_changed_or_newer_runs_are_named(plain):
    shutil.copytree(plain, "run")
    Path("run/summary.tsv").write_text("gene\n")
    with pytest.raises(burstfit.InputError, match="has been changed"):
        burstfit.load("run")
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(burstfit.InputError, match="newer burstfit"):
        burstfit.load("run")


def test_the_schedulers_allowance_is_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert available_cpus() == 1
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "9999")
    assert available_cpus() <= os.cpu_count()


def test_an_unwritable_cache_falls_back_to_a_private_folder(monkeypatch, tmp_path):
    Path("file").touch()
    monkeypatch.setenv("BURSTFIT_CACHE_DIR", "file/cache")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    usual = cache.cache_folder.__wrapped__()
    assert usual.parent == tmp_path and usual.stat().st_mode & 0o777 == 0o700
    usual.chmod(0o777)
    assert cache.cache_folder.__wrapped__() != usual


def test_a_shard_prints_its_own_rows_and_a_header_whether_or_not_the_run_is_finished(cli, matrix):
    command = ["compare", matrix, *(f"--gene=g{gene}" for gene in range(3)), "--models", "nb,poisson", "--out", "run"]
    first = [cli(*command, "--shard", f"{number}/4").out for number in (1, 2, 3, 4)]
    assert [text.count("\n") for text in first] == [3, 3, 3, 1]
    assert cli("merge", "run").status == 0
    assert [cli(*command, "--shard", f"{number}/4").out for number in (1, 2, 3, 4)] == first


def test_files_that_are_not_the_runs_own_survive(cli, matrix):
    command = ["fit", matrix, "--gene", "g1", "--out", "run"]
    cli(*command)
    Path("run/chunks").mkdir()
    for name in ("chunks/notes.txt", "learned.tsv", "figure.png"):
        Path("run", name).write_text("mine")
    assert "figure.png shows the run that is being replaced" in cli(*command, "--force").err
    assert "learned.tsv is not this run's" in cli("diff", matrix, matrix, *command[2:], "--force").err
    assert {Path("run", name).read_text() for name in ("chunks/notes.txt", "learned.tsv", "figure.png")} == {"mine"}


@pytest.mark.parametrize("name", ["summary.tsv", "posterior.nc"])
def test_an_edited_or_truncated_result_is_not_passed_off_as_the_run(plain, name):
    path = Path(shutil.copytree(plain, "run"), name)
    data = path.read_bytes()
    path.write_bytes(data.replace(b"\t40\t", b"\t41\t", 1) if name == "summary.tsv" else data[:1000])
    with pytest.raises(burstfit.InputError, match=f"{name} has been changed"):
        burstfit.load("run")


def test_output_may_be_redirected_into_the_new_folder_and_other_streams_may_be_closed(matrix):
    Path("run").mkdir()
    redirect = "import os; os.dup2(os.open('run/out.tsv', os.O_CREAT | os.O_WRONLY), 1); sys.stderr = sys.stdin = None"
    process = start(["fit", matrix, "--gene", "g1", "--out", "run"], redirect)
    assert process.communicate() == ("", "") and process.returncode == 0
    assert Path("run/out.tsv").read_text() == Path("run/summary.tsv").read_text()


def test_a_ctrl_c_that_lands_in_a_finaliser_still_ends_the_run():
    struck = "type('Struck', (), {'__del__': lambda self: signal.default_int_handler(2, None)})()"
    patch = f"import time, burstfit.commands.fit.run as run; run.run_fit = lambda _: [bool({struck}), time.sleep(5)]"
    process = start(["fit", "x"], patch)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130


def test_a_caller_can_use_joblib_between_runs(matrix):
    first = burstfit.fit(matrix, jobs=3, draws=100, save=False)
    assert joblib.Parallel(2)(joblib.delayed(abs)(-number) for number in range(4)) == [0, 1, 2, 3]
    assert burstfit.fit(matrix, jobs=2, draws=100, save=False).table.equals(first.table)
