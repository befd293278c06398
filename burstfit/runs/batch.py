"""`Batch`: a piece of a result, as a worker returns it and as it is kept for a run that may be resumed."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from burstfit.runs.table import Table


class Variable(NamedTuple):
    dims: tuple[str, ...]
    values: NDArray[Any]


@dataclass(frozen=True)
class Batch:
    table: Table = field(default_factory=lambda: Table({}, ""))
    variables: dict[str, Variable] = field(default_factory=dict)
    """Keys are `group/name` in `posterior.nc`. Batches are joined along the dimensions `gene` and `entry`."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """Names along a dimension. One that has none is numbered."""

    def write(self, file: IO[bytes], stamp: dict[str, str]) -> None:
        """As a zip of plain arrays: it has checksums, and reading it runs no code."""
        dims = {key: variable.dims for key, variable in self.variables.items()}
        head = {"stamp": stamp, "columns": self.table.columns, "body": self.table.body, "dims": dims}
        text = json.dumps(head | {"labels": self.labels}).encode()
        np.savez(file, np.frombuffer(text, np.uint8), *(variable.values for variable in self.variables.values()))

    @classmethod
    def read(cls, path: Path) -> tuple[Self, dict[str, str]]:
        """The batch, and the stamp that it was written with."""
        with path.open("rb") as file, np.load(file) as arrays:
            head = json.loads(arrays["arr_0"].tobytes())
            variables = {
                key: Variable(tuple(dims), arrays[f"arr_{place}"])
                for place, (key, dims) in enumerate(head["dims"].items(), 1)
            }
        return cls(Table(head["columns"], head["body"]), variables, head["labels"]), head["stamp"]
