"""Running chunks in this process, on its machine's cores, or on a Dask cluster."""

import atexit
import gc
import importlib
import math
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from burstfit.errors import BurstfitError
from burstfit.messages import option
from burstfit.runs.batch import Batch
from burstfit.runs.build import BUILD
from burstfit.runs.chunks import Chunks, Work
from burstfit.runs.cluster import on_cluster
from burstfit.simd.cache import cache_folder

_ALLOWANCES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "NCPUS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC")
_WORKER_START_SECONDS = 1.0
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""More than a worker's imports make, so that the garbage collector does not search them."""
_CHUNKS_IN_HAND = 3
"""For each worker."""
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_MOST_EARLY_WORKERS = 4
"""So few are started before the size of the work is known. More join them once it is."""


def available_cpus() -> int:
    """What affinity, cgroups and the batch scheduler allow."""
    from joblib import cpu_count

    given = (os.environ.get(name, "") for name in _ALLOWANCES)
    return min(cpu_count(), next((int(text) for text in given if text.isdecimal() and int(text)), cpu_count()))


def compute(
    work: Work, chunks: Chunks, wanted: Sequence[int], jobs: int | None, scheduler: str | None
) -> Generator[tuple[int, Batch]]:
    """The wanted chunks' numbers and results, as they finish."""
    try:
        if scheduler is not None and wanted:
            yield from on_cluster(work, chunks, wanted, scheduler)
        else:
            yield from _on_this_machine(work, chunks, wanted, jobs)
    except OSError as error:  # The run's folder is not to blame, since no chunk's work touches it.
        raise BurstfitError(
            f"The computation stopped: {error}. If a disk is full, it is that of the temporary folder or of the "
            f"compiled code in {cache_folder()}, which BURSTFIT_CACHE_DIR moves."
        ) from None


def _on_this_machine(
    work: Work, chunks: Chunks, wanted: Sequence[int], jobs: int | None
) -> Iterator[tuple[int, Batch]]:
    if jobs is None:
        worthwhile = math.ceil(chunks.seconds * len(wanted) / len(chunks.sizes) / _WORKER_START_SECONDS)
        jobs = min(available_cpus(), worthwhile) if min(worthwhile, len(wanted)) > 1 else 1
    if min(jobs, len(wanted)) <= 1:
        yield from ((index, work(chunks.make(index))) for index in wanted)
        return
    from burstfit.simd.compiler import ready_mark

    ready = ready_mark(f"{type(work).__qualname__} {chunks.stage}")
    if not ready.exists():  # one chunk here first, so that the code is compiled once, and the user is told
        yield wanted[0], work(chunks.make(wanted[0]))
        wanted = wanted[1:]
        with suppress(OSError):  # A full cache has been reported already.
            ready.touch()
    yield from _in_parallel(work, chunks, wanted, workers=min(jobs, max(len(wanted), 2)) - 1)


def start_early(jobs: int | None, module: str) -> None:
    """Start the workers that a run is likely to want, and return while they import the module of its work."""
    workers = min((jobs or available_cpus()) - 1, _MOST_EARLY_WORKERS)
    if workers > 0:
        _started_pool(workers, module)


def _started_pool(workers: int, module: str) -> Any:
    """So many worker processes, which have been told to import a module. They last from one use to the next.

    They inherit an order to ignore Ctrl-C, or one that came while they were loading would print their tracebacks.
    """
    from joblib.executor import get_memmapping_executor  # the one behind `joblib.Parallel`, which a caller may use too

    with _ignoring_ctrl_c(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to resize")  # It waits for those that are still importing.
        pool = get_memmapping_executor(
            workers, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD, max_nbytes=None
        )
        for _ in range(workers):
            pool.submit(_load, module)  # The run itself will meet any fault of this, and report it.
    return pool


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Only the main thread can give that order."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _load(module: str) -> None:
    """In a worker. A module cannot be sent back."""
    importlib.import_module(module)


def _numbered(build: str, work: Work, index: int, chunk: Any) -> tuple[int, Batch]:
    """In a worker, which has loaded whatever is installed by now: a chunk's result, if that is the parent's `build`."""
    if build != BUILD:
        raise BurstfitError("Another build of burstfit has been installed since this program started. Start it again.")
    return index, work(chunk)


def _in_parallel(work: Work, chunks: Chunks, wanted: Sequence[int], workers: int) -> Iterator[tuple[int, Batch]]:
    """Share the chunks between so many workers and this process, which takes one whenever no result awaits it."""
    pool = _started_pool(workers, __name__)
    unstarted = deque(wanted)
    sent: set[Future[tuple[int, Batch]]] = set()
    try:
        while unstarted or sent:
            # Workers need chunks in hand while this process is busy, but must not be left with more than their share.
            share = math.ceil((len(unstarted) + len(sent)) * workers / (workers + 1) - 0.5)
            while unstarted and len(sent) < min(_CHUNKS_IN_HAND * workers, max(share, 1)):
                index = unstarted.popleft()
                sent.add(pool.submit(_numbered, BUILD, work, index, chunks.make(index)))
            finished, _ = wait(sent, timeout=0 if unstarted else None, return_when=FIRST_COMPLETED)
            for future in finished:
                sent.remove(future)
                yield future.result()
            if unstarted and not finished:
                index = unstarted.popleft()
                yield index, work(chunks.make(index))
    except BrokenExecutor:
        raise BurstfitError(
            f"A worker died, perhaps for lack of memory. Repeat the command, with fewer {option('jobs')} if it happens "
            "again."
        ) from None
    finally:
        if sent:  # The run was stopped.
            pool.terminate(kill_workers=True)


def _serve(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares a last collection of everything imported
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
