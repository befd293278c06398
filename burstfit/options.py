"""Keyword arguments that several functions of the Python API share. Each is named after its command-line option."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypedDict

type FilePath = str | PathLike[str]

DEFAULT_SEED = 1
DEFAULT_DRAWS = 1000
DEFAULT_CI = 0.89
DEFAULT_MIN_CELLS = 10


class ReadOptions(TypedDict, total=False):
    """How to read a table. `None` stands for an option's default."""

    gene: str | Sequence[str] | None
    genes_file: FilePath | Sequence[FilePath] | None
    count: str | Sequence[str] | None
    genes_in: str | None
    cell_info: FilePath | None
    where: Mapping[str, object] | str | Sequence[str] | None
    by: str | None
    size_factor: str | None
    absent: str | None
    half_life: float | FilePath | None
    layer: str | None
    sheet: str | None
    weight: str | None
    site: str | None
    time: str | float | None
    time_unit: str | None


class RunOptions(TypedDict, total=False):
    """Where a run is computed and saved. None of these changes its result."""

    out: FilePath | None
    save: bool
    force: bool
    jobs: int | None
    shard: str | None
    scheduler: str | None


class Options(ReadOptions, RunOptions, total=False):
    """All that a command which reads counts and saves a run takes."""
