"""Running chunks in this process, on its machine's cores, or on a Dask cluster."""

import atexit
import gc
import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any

from burstfit.errors import BurstfitError, InputError
from burstfit.messages import option
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import Chunks

type Work[Task] = Callable[[Task], Batch]
"""What is done with each chunk."""

_ALLOWANCES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "NCPUS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC")
_WORKER_START_SECONDS = 1.0


def _worker_died() -> BurstfitError:
    return BurstfitError(
        f"A worker died, perhaps for lack of memory. Repeat the command, with fewer {option('jobs')} if it happens "
        "again."
    )


def available_cpus() -> int:
    """What affinity, cgroups and the batch scheduler allow."""
    from joblib import cpu_count

    given = (os.environ.get(name, "") for name in _ALLOWANCES)
    return min(cpu_count(), next((int(text) for text in given if text.isdecimal() and int(text)), cpu_count()))


def compute(
    work: Work, chunks: Chunks, wanted: Sequence[int], jobs: int | None, scheduler: str | None
) -> Generator[tuple[int, Batch]]:
    """The wanted chunks' numbers and results, as they finish."""
    if jobs is None and scheduler is None:
        worthwhile = math.ceil(chunks.seconds * len(wanted) / len(chunks.sizes) / _WORKER_START_SECONDS)
        jobs = min(available_cpus(), worthwhile) if min(worthwhile, len(wanted)) > 1 else 1
    if scheduler is not None and wanted:
        with _cluster(scheduler):
            yield from _in_parallel(work, chunks, wanted, -1)
    elif jobs is not None and min(jobs, len(wanted)) > 1:
        from joblib import parallel_config

        from burstfit.simd.compiler import ready_mark

        ready = ready_mark(f"{type(work).__qualname__} {chunks.stage}")
        if not ready.exists():  # one chunk here first, so that the code is compiled once, and the user is told
            yield _numbered(work, wanted[0], chunks.make(wanted[0]))
            wanted = wanted[1:]
            ready.touch()
        with parallel_config("loky", initializer=_serve, initargs=(os.getpid(),), inner_max_num_threads=1):
            _start_workers(min(jobs, len(wanted)))
            yield from _in_parallel(work, chunks, wanted, min(jobs, len(wanted)))
    else:
        yield from (_numbered(work, index, chunks.make(index)) for index in wanted)


def _start_workers(jobs: int) -> None:
    """They inherit an order to ignore Ctrl-C, or one that came while they were loading would print their tracebacks."""
    from joblib import Parallel, delayed

    if threading.current_thread() is threading.main_thread():
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            started = Parallel(jobs, return_as="generator", max_nbytes=None)([delayed(int)()])
        finally:
            signal.signal(signal.SIGINT, handler)
        list(started)


def _numbered(work: Work, index: int, chunk: Any) -> tuple[int, Batch]:
    return index, work(chunk)


def _in_parallel(work: Work, chunks: Chunks, wanted: Sequence[int], jobs: int) -> Iterator[tuple[int, Batch]]:
    from joblib import Parallel, delayed

    parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*could benefit from adjusting the input task iterator")
            yield from parallel(delayed(_numbered)(work, index, chunks.make(index)) for index in wanted)
    except BrokenExecutor:
        raise _worker_died() from None


def _serve(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(gc.freeze)  # spares a last collection of everything imported
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(f"{option('scheduler')} needs Dask. Install it with: pip install distributed") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}. Give its address, as tcp://HOST:PORT.") from None
    try:
        with client, parallel_config("dask", client=client, wait_for_workers_timeout=24 * 3600):
            yield
    except KilledWorker:
        raise _worker_died() from None
