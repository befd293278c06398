"""How a run is cut into chunks, and the chunks into shards. Neither depends on the number of workers."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from burstfit.errors import UsageError

if TYPE_CHECKING:
    from burstfit.io import Dataset

_MOST_GENES = 128
_MOST_ENTRIES = 500_000


@dataclass(frozen=True)
class Chunks:
    """Numbered inputs for a worker's function, each made only when it is about to be used."""

    sizes: Sequence[int]
    """Each chunk's steps on the progress bar."""
    make: Callable[[int], Any]
    seconds: float
    """A rough cost of them all on one core, so that no worker is started for less than it takes to start one."""
    stage: str = "genes"
    """Names the stored chunks, and labels the progress bar."""

    def name(self, index: int) -> str:
        return chunk_name(self.stage, index)


def chunk_name(stage: str, index: int) -> str:
    return f"{stage}-{index:05d}"


def gene_spans(genes: int, entries: int) -> list[slice]:
    """Small enough to share among many workers and to fit in memory; large enough to hide the cost of sending."""
    size = max(1, min(math.ceil(genes / 64), _MOST_GENES, _MOST_ENTRIES * genes // max(entries, 1)))
    return [slice(start, min(start + size, genes)) for start in range(0, genes, size)]


def gene_chunks(dataset: "Dataset", seconds_each: float) -> Chunks:
    """A `Block` for each span of genes. `seconds_each` is a rough cost of one gene in one group."""
    spans = gene_spans(len(dataset.genes), dataset.entries)
    seconds = seconds_each * len(dataset.genes) * len(dataset.groups)
    return Chunks([span.stop - span.start for span in spans], lambda index: dataset.block(spans[index]), seconds)


class Shard(NamedTuple):
    number: int
    """From 1."""
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if match is None or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"--shard is {text!r}; write I/N with I from 1 to N, such as 3/20.")
        return cls(int(match[1]), int(match[2]))

    @classmethod
    def holding(cls, chunk: int, of: int) -> Self:
        return cls(chunk % of + 1, of)

    def indices(self, chunks: Chunks) -> range:
        return range(self.number - 1, len(chunks.sizes), self.of)

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"
