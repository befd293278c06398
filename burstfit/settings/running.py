"""The options that say where a run is computed and saved. None of them changes its result."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.settings.base import FilePath, Option, Panel, Role, Settings, between

if TYPE_CHECKING:
    from burstfit.runs.result import Result

type SavedRun = FilePath | Result
"""A run's folder, or the result that a function returned."""

_running = partial(Option, panel=Panel.RUNNING, role=Role.RUN)


class Shard(NamedTuple):
    """One of several shares of a run's chunks. The shares take the chunks in turn."""

    number: int
    """From 1."""
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `I/N`."""
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if match is None or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"{option('shard')} is {text!r}; write I/N with I from 1 to N, such as 3/20.")
        return cls(int(match[1]), int(match[2]))

    @classmethod
    def holding(cls, chunk: int, of: int) -> Self:
        """The one of `of` shards that computes this chunk."""
        return cls(chunk % of + 1, of)

    def indices(self, chunks: int) -> range:
        """Which of this many chunks are the shard's."""
        return range(self.number - 1, chunks, self.of)

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    """For a command that saves a run, and works on one machine."""

    out: Annotated[
        FilePath | None,
        _running("The run's folder. Default: one under burstfit-runs/.", "DIR", parsed_as=Path),
    ] = None
    save: Annotated[
        bool | None,
        _running("Whether to write a run folder.", python_help="By default, only with `out` or `shard`."),
    ] = None
    force: Annotated[bool, _running("Replace the run that the folder holds. A shard replaces only another run.")] = (
        False
    )
    jobs: Annotated[
        int | None,
        _running("Processes that compute. Default: the CPUs that this one may use.", "N", check=between(1, 1024)),
    ] = None

    @property
    def cluster(self) -> str | None:
        """The address of the Dask scheduler to use, if any."""
        return None

    @property
    def own_shard(self) -> Shard | None:
        """The share of the run to compute, if not all of it."""
        return None

    @property
    def saves(self) -> bool:
        """Whether a run folder is written."""
        return self.save or self.out is not None or self.own_shard is not None

    def check(self) -> None:
        super().check()
        if self.save is not None and not self.save and self.saves:
            other = option("shard" if self.own_shard else "out")
            raise UsageError(f"{option('save', False)} writes nothing, so it cannot go with {other}.")

    def require_apart_from(self, source: SavedRun | None) -> None:
        """Refuse to save into the folder of a run that this one reads."""
        folder: Any = getattr(source, "folder", source)
        if self.out is not None and folder is not None and Path(self.out).resolve() == Path(folder).resolve():
            raise UsageError(
                f"{option('out', str(self.out))} is the run that this one starts from. Give another folder."
            )


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(RunSettings):
    """For a command whose chunks can also go to a Dask cluster."""

    scheduler: Annotated[str | None, _running("Run on the Dask cluster with this scheduler.", "ADDRESS")] = None

    @property
    def cluster(self) -> str | None:
        return self.scheduler


@dataclass(frozen=True, kw_only=True)
class ShardSettings(ClusterSettings):
    """For a command that takes each gene by itself, so that separate jobs can share a run."""

    shard: Annotated[str | None, _running("Do share I of N, for merge to join.", "I/N")] = None

    @property
    def own_shard(self) -> Shard | None:
        return None if self.shard is None else Shard.parse(self.shard)
