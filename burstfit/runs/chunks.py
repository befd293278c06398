"""How a run is cut into chunks. That does not depend on the number of workers, so neither does any result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from burstfit.quoting import listing
from burstfit.runs.batch import Batch

if TYPE_CHECKING:  # Workers are started before the compiler is imported.
    from burstfit.data.cells import Block

type Work[Task] = Callable[[Task], Batch]
"""What is done with each chunk."""

_WANTED_CHUNKS = 64
_MOST_GENES = 512
_MOST_ENTRIES = 500_000


@runtime_checkable
class _OfGenes(Protocol):
    """A worker's input that holds some genes."""

    block: "Block"


@dataclass(frozen=True)
class Chunks[Task]:
    """Numbered inputs for a worker's function, each made only when it is about to be used."""

    sizes: Sequence[int]
    """Each chunk's steps on the progress bar."""
    make: Callable[[int], Task]
    """From a chunk's number to the input."""
    seconds: float
    """A rough cost of them all on one core, so that no worker is started for less than it takes to start one."""
    stage: str = "genes"
    """Names the stored chunks, and labels the progress bar."""

    def __len__(self) -> int:
        return len(self.sizes)

    def name(self, index: int) -> str:
        """What a chunk's result is stored under."""
        return chunk_name(self.stage, index)

    def describe(self, index: int) -> str:
        """A chunk in the words of a message: by its genes, where it has any."""
        task = self.make(index)
        if not isinstance(task, _OfGenes):
            return f"the chunk {self.name(index)}"
        genes = task.block.genes
        return f"the {'gene' if len(genes) == 1 else 'genes'} {listing(genes, _MOST_GENES)}"


def chunk_name(stage: str, index: int) -> str:
    """What the result of a stage's chunk is stored under."""
    return f"{stage}-{index:05d}"


def gene_spans(genes: int, entries: int, most_entries: int = _MOST_ENTRIES) -> list[slice]:
    """The positions of each chunk's genes, for a table with this many genes and counts.

    Chunks are small enough to share among many workers and to fit in memory, and large enough to hide the cost of
    sending them. None has more than about `most_entries` counts, unless one gene does.
    """
    fitting_in_memory = most_entries * genes // max(entries, 1)
    size = max(1, min(math.ceil(genes / _WANTED_CHUNKS), _MOST_GENES, fitting_in_memory))
    return [slice(start, min(start + size, genes)) for start in range(0, genes, size)]


def gene_chunks[Task](
    genes: int,
    entries: int,
    make: Callable[[slice], Task],
    seconds: float,
    stage: str = "genes",
    most_entries: int = _MOST_ENTRIES,
) -> Chunks[Task]:
    """A chunk for each of `gene_spans`. `make` takes the span to the worker's input; the rest is as in `Chunks`."""
    spans = gene_spans(genes, entries, most_entries)
    return Chunks([span.stop - span.start for span in spans], lambda index: make(spans[index]), seconds, stage)
