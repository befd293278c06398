"""What every command that reads counts does first and last."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, cast

from burstfit.errors import UsageError, require_between
from burstfit.io import Dataset, read_dataset
from burstfit.messages import counted, note
from burstfit.options import Options, ReadOptions
from burstfit.runs.folder import SUMMARY
from burstfit.runs.result import Result

MAX_DRAWS = 200_000


def dataset_from(table: Any, options: Options, copies: int | None, every_gene: bool = False) -> Dataset:
    """Read the table, unless it is a `Dataset` already, and say how, copies included."""
    dataset = as_dataset(table, options, every_gene)
    if copies is None:
        note("Copies: not given, so rates describe whatever was counted, as one source. --copies 2 is per allele.")
    else:
        note(f"Copies: {copies}; rates are per copy.")
    return dataset


def as_dataset(table: Any, options: Options, every_gene: bool) -> Dataset:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    reading = read_options(options)
    too_late = [name for name in reading if not (every_gene and name in ("gene", "genes_file"))]
    if isinstance(table, Dataset) and too_late:
        raise UsageError(f"The table has been read already; give {too_late[0]} to read_counts.")
    return table if isinstance(table, Dataset) else read_dataset(table, cast(ReadOptions, reading), every_gene)


def read_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that are about reading, and were given."""
    return {
        name: value for name, value in options.items() if name in ReadOptions.__optional_keys__ and value is not None
    }


def check_sampling(draws: int, ci: float, min_cells: int) -> None:
    require_between("--draws", draws, 100, MAX_DRAWS)
    require_between("--min-cells", min_cells, 1, 10**9)
    if not 0 < ci < 1:
        raise UsageError(f"--ci is {ci:g}; give a probability between 0 and 1, such as 0.95.")


def note_statuses(result: Result) -> Result:
    """The closing count of rows by status."""
    table = result.tables[SUMMARY]
    if len(table):
        statuses = Counter(table.column("status"))
        noun = "gene" if len(set(table.column("gene"))) == len(table) else "row"
        note(f"{counted(len(table), noun)}: " + ", ".join(f"{n:,} {status}" for status, n in statuses.most_common()))
    return result
