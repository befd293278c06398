"""Dask clusters on this machine's loopback interface."""

import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster, get_worker

import burstfit
from burstfit.commands.fit.gene import GeneFit
from burstfit.runs import cluster as dispatch

GENES = 40
MATRIX = pd.DataFrame(np.random.default_rng(0).poisson(3, (GENES, 30))).add_prefix("cell").add_prefix("g", axis=0)
QUICK = {"model": "nb", "draws": 100, "genes_in": "rows"}


def local_cluster(workers, **more):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    return LocalCluster(n_workers=workers, threads_per_worker=1, silence_logs=logging.CRITICAL, **options | more)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_cluster_that_grows_from_nothing_does_all_the_work(monkeypatch):
    burstfit.fit(MATRIX, jobs=1, out="plain", **QUICK)
    workers = []
    all_at_work = threading.Event()
    usual = GeneFit.__call__

    def watched(self, task):
        workers.append(get_worker().name)  # fails outside a worker
        if len(set(workers)) == 4:
            all_at_work.set()
        assert all_at_work.wait(120)
        return usual(self, task)

    monkeypatch.setattr(GeneFit, "__call__", watched)
    with local_cluster(0) as cluster, ThreadPoolExecutor() as client:
        run = client.submit(burstfit.fit, MATRIX, scheduler=cluster.scheduler_address, out="run", **QUICK)
        wait_until(lambda: cluster.scheduler.tasks or run.done())
        cluster.scale(1)
        wait_until(lambda: workers or run.done())
        cluster.scale(4)
        run.result()
    assert len(workers) == GENES and len(set(workers)) == 4
    for name in ("summary.tsv", "posterior.nc"):
        assert Path("run", name).read_bytes() == Path("plain", name).read_bytes()


def test_a_chunk_that_kills_its_workers_is_named_and_the_rest_are_kept(monkeypatch):
    class Fatal:
        """Ends the process that unpickles it."""

        def __reduce__(self):
            return os._exit, (1,)

    usual = dispatch.on_cluster

    def with_a_fatal_chunk(work, chunks, *rest):
        def make(index):
            return chunks.make(index)._replace(given=[Fatal() if index == 2 else None])

        return usual(work, replace(chunks, make=make), *rest)

    monkeypatch.setattr("burstfit.runs.workers.on_cluster", with_a_fatal_chunk)
    cluster = local_cluster(1, processes=True, scheduler_kwargs={"allowed_failures": 0})
    with cluster, pytest.raises(burstfit.BurstfitError, match="keep dying on the gene 'g2',"):
        burstfit.fit(MATRIX[:3], scheduler=cluster.scheduler_address, out="run", **QUICK)
    assert sorted(path.stem for path in Path("run/chunks").iterdir()) == ["genes-00000", "genes-00001"]


@pytest.mark.parametrize("has", ["another build", "no build"])
def test_workers_must_have_the_clients_build(monkeypatch, has):
    if has == "no build":
        monkeypatch.delattr("burstfit.runs.build.BUILD")
    else:
        monkeypatch.setattr("burstfit.runs.build.BUILD", "other")
    said = "an older burstfit, or none" if has == "no build" else "build other"
    with local_cluster(1) as cluster, pytest.raises(burstfit.BurstfitError, match=f"A Dask worker has {said}"):
        burstfit.fit(MATRIX, scheduler=cluster.scheduler_address, out="run", **QUICK)
    assert not Path("run/chunks").exists()


@pytest.mark.parametrize(
    ("lost", "said"), [("workers", "All Dask workers have gone"), ("scheduler", "scheduler has gone")]
)
def test_a_cluster_that_goes_away_ends_the_run(monkeypatch, lost, said):
    monkeypatch.setattr(dispatch, "_SECONDS_WITHOUT_WORKERS", 0 if lost == "workers" else 600)
    monkeypatch.setattr(dispatch, "_LOOK_SECONDS", 0.05)
    usual = GeneFit.__call__
    monkeypatch.setattr(GeneFit, "__call__", lambda self, task: time.sleep(0.2) or usual(self, task))
    with local_cluster(1) as cluster, ThreadPoolExecutor() as client:
        run = client.submit(burstfit.fit, MATRIX, scheduler=cluster.scheduler_address, out="run", **QUICK)
        wait_until(lambda: list(Path("run").glob("chunks/*.npz")) or run.done())
        cluster.scale(0) if lost == "workers" else cluster.close()
        with pytest.raises(burstfit.BurstfitError, match=said):
            run.result(120)
