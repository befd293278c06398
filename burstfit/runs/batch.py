"""`Batch`: a piece of a result, as a worker returns it and as it is kept for a run that may be resumed."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from burstfit.runs.table import Columns, ResultTable, WrittenTable


class Variable(NamedTuple):
    """An array with a name for each of its dimensions."""

    dims: tuple[str, ...]
    values: NDArray[Any]


class Origin(TypedDict):
    """Which run stored a batch."""

    fingerprint: str
    shard: str
    """`I/N`, or empty for a whole run."""


@dataclass(frozen=True)
class Batch:
    """Some rows of a run's table, and the arrays that go with them."""

    table: ResultTable = field(default_factory=lambda: ResultTable({}, {}))
    variables: dict[str, Variable] = field(default_factory=dict)
    """Keys are `group/name` in `posterior.nc`. Batches are joined along the dimensions `gene` and `entry`."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """The names along a dimension. One that has none is numbered."""

    def write(self, file: IO[bytes], origin: Origin) -> None:
        """Store the batch as a zip of plain arrays, which has checksums and runs no code when it is read.

        The first array is JSON that describes the others, and the variables follow it. The table's columns of numbers
        are one more array, named `numbers`.
        """
        columns = self.table.columns
        head = {
            "stamp": origin,
            "columns": columns,
            "texts": {name: self.table[name].tolist() for name, kind in columns.items() if kind == "text"},
            "dims": {key: variable.dims for key, variable in self.variables.items()},
            "labels": self.labels,
        }
        numbers = np.array([self.table[name] for name in _number_columns(columns)])
        arrays = [variable.values for variable in self.variables.values()]
        np.savez(file, np.frombuffer(json.dumps(head).encode(), np.uint8), *arrays, numbers=numbers)

    @classmethod
    def read(cls, path: Path) -> tuple[Self, Origin]:
        """The batch that `write` stored, and its origin."""
        with path.open("rb") as file, np.load(file) as arrays:
            head = json.loads(arrays["arr_0"].tobytes())
            variables = {
                key: Variable(tuple(dims), arrays[f"arr_{place}"])
                for place, (key, dims) in enumerate(head["dims"].items(), 1)
            }
            if "body" in head:
                table = _version_1_table(WrittenTable(head["columns"], head["body"]))
            else:
                numbers = dict(zip(_number_columns(head["columns"]), arrays["numbers"], strict=True))
                table = ResultTable.from_arrays(head["columns"], head["texts"] | numbers)
        return cls(table, variables, head["labels"]), head["stamp"]


def _number_columns(columns: Columns) -> list[str]:
    return [name for name, kind in columns.items() if kind != "text"]


def _version_1_table(written: WrittenTable) -> ResultTable:
    """Batches of format version 1 hold their rows as text."""
    rows = [
        {name: text or None for name, text in zip(written.columns, fields, strict=True)} for fields in written.fields()
    ]
    return ResultTable.from_rows(written.columns, rows)
