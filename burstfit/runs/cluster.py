"""Running chunks on a Dask cluster, whose workers may come late, leave, or hold another burstfit."""

import pickle
import queue
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

from burstfit.errors import BurstfitError, InputError
from burstfit.messages import note, option
from burstfit.runs.batch import Batch
from burstfit.runs.build import BUILD
from burstfit.runs.chunks import Chunks, Work

_CHUNKS_PER_THREAD = 2
_BACKLOG = 16
"""Chunks that are sent beyond those, so that an adaptive cluster sees a reason to grow."""
_LOOK_SECONDS = 1.0
"""How often the workers are counted while no chunk finishes."""
_SECONDS_WITHOUT_WORKERS = 600
"""How long to wait once all workers have gone. For the first one there is no limit, since it may be in a queue."""
_KEPT = "Finished chunks are kept if the run is saved"


def on_cluster(work: Work, chunks: Chunks, wanted: Sequence[int], address: str) -> Generator[tuple[int, Batch]]:
    """The wanted chunks' numbers and results, as the cluster with the scheduler at `address` finishes them."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"{option('scheduler')} needs Dask. Install it with: pip install distributed") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}. Give its address, as tcp://HOST:PORT.") from None
    with client:
        yield from _Dispatcher(client, work, chunks).results(wanted)


def _worker_function() -> Callable[[str, bytes], Any]:
    """What a worker runs. It is a nested function, which is sent whole, so it works whatever the worker has installed.

    The job stays in bytes until the build is known to be right, since another build may not even unpickle it. On
    another build the function returns words that describe it, in place of a `Batch`.
    """

    def burstfit_chunk(build: str, job: bytes) -> Any:
        try:
            from burstfit.runs.build import BUILD as own_build
        except ImportError:
            return "an older burstfit, or none"
        if own_build != build:
            return f"build {own_build} of burstfit"
        work, task = pickle.loads(job)
        return work(task)

    return burstfit_chunk


@dataclass
class _Dispatcher:
    """Keeps the workers supplied, with few enough chunks under way that memory does not grow with the genes."""

    client: Any
    work: Work
    chunks: Chunks
    running: dict[Any, int] = field(default_factory=dict)
    """The number of each future's chunk."""
    finished: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)
    suspects: list[int] = field(default_factory=list)
    """Chunks that Dask gave up on, because their workers kept dying."""
    workers_last_seen: float | None = None
    told_of_waiting: bool = False

    def results(self, wanted: Sequence[int]) -> Iterator[tuple[int, Batch]]:
        """Dask blames every chunk that a dead worker held, so each suspect is tried alone before it is named."""
        unsent = deque(wanted)
        while unsent:
            yield from self._until_idle(unsent)
            suspects = sorted(self.suspects)
            self.suspects.clear()
            for index in suspects:
                yield from self._until_idle(deque([index]))
                if self.suspects:
                    raise BurstfitError(
                        f"Workers keep dying on {self.chunks.describe(index)}, perhaps for lack of memory. {_KEPT}: "
                        "give the workers more memory, and repeat the command."
                    )

    def _until_idle(self, unsent: deque[int]) -> Iterator[tuple[int, Batch]]:
        """Send chunks until there are none left or one is a suspect, and collect all that were sent."""
        from distributed import KilledWorker

        while self.running or (unsent and not self.suspects):
            room = _CHUNKS_PER_THREAD * self._threads() + _BACKLOG
            while unsent and not self.suspects and len(self.running) < room:
                self._send(unsent.popleft())
            try:
                future = self.finished.get(timeout=_LOOK_SECONDS)
            except queue.Empty:
                continue
            index = self.running.pop(future)
            try:
                batch = future.result()
            except KilledWorker:
                self.suspects.append(index)
                continue
            except CancelledError:
                raise _scheduler_lost() from None
            finally:
                future.release()
            if isinstance(batch, str):
                raise BurstfitError(
                    f"A Dask worker has {batch}, and this is build {BUILD}. Install the same one on both sides, "
                    "restart the workers, and repeat the command."
                )
            yield index, batch

    def _send(self, index: int) -> None:
        job = pickle.dumps((self.work, self.chunks.make(index)))
        future = self.client.submit(_worker_function(), BUILD, job, pure=False)
        self.running[future] = index
        future.add_done_callback(self.finished.put)

    def _threads(self) -> int:
        """How many chunks the cluster can work on just now. Ends the run if its workers have gone for good."""
        try:
            threads = sum(self.client.nthreads().values())
        except (OSError, RuntimeError):
            raise _scheduler_lost() from None
        if threads:
            self.workers_last_seen = time.monotonic()
        elif not self.told_of_waiting:
            self.told_of_waiting = True
            note("Waiting for a Dask worker.")
        elif self.workers_last_seen and time.monotonic() - self.workers_last_seen > _SECONDS_WITHOUT_WORKERS:
            unfinished = [*self.suspects, *self.running.values()]
            raise BurstfitError(
                f"All Dask workers have gone, and none has come back. The first work left undone is "
                f"{self.chunks.describe(min(unfinished, default=0))}. {_KEPT}: start workers, with more memory if "
                "they ran out of it, and repeat the command."
            )
        return threads


def _scheduler_lost() -> BurstfitError:
    return BurstfitError(f"The Dask scheduler has gone, or dropped the work. {_KEPT}: repeat the command.")
