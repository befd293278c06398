"""A result is its own run's and its own build's, whatever happens to the code, the folder or the disk."""

import errno
import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from filelock import SoftFileLease

import burstfit
from burstfit.runs import folder as disk
from burstfit.runs.build import BUILD, source_digest

PACKAGE = Path(burstfit.__file__).parent
COUNTS = PACKAGE.parent / "examples/counts.csv"
QUICK = {"model": "nb", "draws": 100, "jobs": 1}
FIT = ["fit", COUNTS, "--model", "nb", "--draws", 100, "--jobs", 1]


@pytest.fixture
def upgrade(monkeypatch):
    def install():
        for module in ("record", "result"):
            monkeypatch.setattr(f"burstfit.runs.{module}.BUILD", "upgraded")

    return install


def test_a_build_is_known_by_its_source_alone():
    copy = Path(shutil.copytree(PACKAGE, "elsewhere", ignore=shutil.ignore_patterns("__pycache__")))
    source = copy / "models/nb.py"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert source_digest(copy) == BUILD
    source.write_bytes(source.read_bytes() + b"FIXED = True\n")
    assert source_digest(copy) != BUILD


def test_another_builds_result_opens_but_is_never_shown_as_this_ones(cli, upgrade):
    before = cli(*FIT, "--out", "run").out
    cli(*FIT)
    upgrade()
    assert "already" not in cli(*FIT).err and len(list(Path("burstfit-runs").iterdir())) == 2
    refused = cli(*FIT, "--out", "run")
    assert refused.status == 1 and f"build {BUILD}" in refused.err and not refused.out
    merged = cli("merge", "run")
    assert merged.out == before and f"build {BUILD}, not by the installed" in merged.err


def test_shards_of_two_builds_are_not_mixed_and_a_whole_set_merges(cli, upgrade):
    for shard, folder in [("1/2", "whole"), ("2/2", "whole"), ("1/2", "half")]:
        cli(*FIT, "--shard", shard, "--out", folder)
    upgrade()
    assert f"build {BUILD}" in cli(*FIT, "--shard", "2/2", "--out", "half").err
    cli(*FIT, "--shard", "2/2", "--out", "new")
    shutil.copytree("new/chunks", "half/chunks", dirs_exist_ok=True)
    assert "shard 2/2 of another run" in cli("merge", "half").err
    assert "not by the installed build" in cli("merge", "whole").err
    assert burstfit.load("whole").record["build"] == BUILD


def test_local_workers_that_loaded_an_upgrade_are_refused(monkeypatch):
    monkeypatch.setattr("burstfit.runs.workers.BUILD", "older")
    with pytest.raises(burstfit.BurstfitError, match="Another build of burstfit has been installed"):
        burstfit.fit(COUNTS, **QUICK | {"jobs": 2})


def test_forced_shards_replace_another_run_and_keep_their_own(cli):
    cli(*FIT, "--out", "run")
    shard = [*FIT, "--seed", 2, "--out", "run", "--force", "--shard"]
    assert [cli(*shard, share).status for share in ("1/2", "2/2")] == [0, 0]
    assert "Resuming" in cli(*shard, "1/2").err
    expected = cli(*FIT, "--seed", 2, "--no-save").out
    assert cli("merge", "run").out == expected
    assert cli(*shard, "2/2").status == 0 and cli("merge", "run").out == expected
    Path("run/summary.tsv").write_text("edited")
    assert [cli(*shard, share).status for share in ("1/2", "2/2")] == [0, 0]
    assert cli("merge", "run").out == expected


def genes_of(result):
    return result.posterior.posterior["gene"].values.tolist()


@pytest.mark.parametrize("large", [False, True])
def test_a_result_never_gives_another_runs_draws(monkeypatch, large):
    if large:
        monkeypatch.setattr("burstfit.runs.result._MOST_BYTES_HELD", 0)
    earlier = [burstfit.fit(COUNTS, gene="Bursty", out="x", **QUICK), burstfit.load("x")]
    later = burstfit.fit(COUNTS, gene="Slow", out="x", force=True, **QUICK)
    os.chdir("x")
    assert genes_of(later) == genes_of(burstfit.load(later.folder)) == ["Slow"]
    for result in earlier:
        if large:
            with pytest.raises(burstfit.InputError, match="has been replaced by another"):
                genes_of(result)
        else:
            assert genes_of(result) == ["Bursty"]


def test_a_run_that_has_lost_its_folder_writes_nothing_more(monkeypatch):
    store = disk.store_batch

    def store_and_be_replaced(folder, *rest):
        store(folder, *rest)
        disk.write_record(folder, disk.read_record(folder) | {"fingerprint": "another"})

    monkeypatch.setattr(disk, "store_batch", store_and_be_replaced)
    with pytest.raises(burstfit.InputError, match="has been replaced"):
        burstfit.fit(COUNTS, gene="Slow", out="run", **QUICK)
    assert json.loads(Path("run/run.json").read_text())["fingerprint"] == "another"
    assert not Path("run/posterior.nc").exists()


def test_intact_draws_are_not_called_damaged(monkeypatch):
    monkeypatch.setattr("burstfit.runs.result._MOST_BYTES_HELD", 0)
    burstfit.fit(COUNTS, gene="Slow", out="run", **QUICK)
    code = "import h5py; file = h5py.File('run/posterior.nc', 'r+'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert genes_of(burstfit.load("run")) == ["Slow"]
        writer.communicate(b"\n")

    def failing(*arguments):
        raise OSError("Can't synchronously read data (memory allocation failed for chunk)")

    monkeypatch.setattr(h5py.Dataset, "__getitem__", failing)
    with pytest.raises(MemoryError):
        genes_of(burstfit.load("run"))


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_runs_are_saved_where_there_are_no_locks(cli, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    ran = cli(*FIT, "--out", "run")
    assert ran.status == 0 and ran.out == Path("run/summary.tsv").read_text()


def test_the_lease_of_a_job_killed_on_another_node_is_named_and_taken_over(monkeypatch, caplog):
    monkeypatch.setattr(disk, "_LEASE_SECONDS", 0.5)
    monkeypatch.setattr(disk, "_QUIET_SECONDS", 0.1)
    with monkeypatch.context() as other_node:
        other_node.setattr("socket.gethostname", lambda: "node17")
        with SoftFileLease("run/.lease", lease_duration=0.5):
            left = Path("run/.lease").read_bytes()
    Path("run/.lease").write_bytes(left)
    with caplog.at_level(logging.INFO, "burstfit"):
        assert burstfit.fit(COUNTS, out="run", **QUICK).record["finished"]
    assert "on node17, which holds run/.lease" in caplog.text


def test_a_failure_in_the_work_is_not_blamed_on_the_runs_folder(cli, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("burstfit.commands.fit.gene.sample_posterior", full)
    ran = cli(*FIT, "--out", "run")
    assert ran.status == 1 and "BURSTFIT_CACHE_DIR" in ran.err and "--out" not in ran.err
