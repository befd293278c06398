"""A result table, held as its TSV text, so that every route to a result gives the same bytes."""

import csv
import hashlib
import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    import pandas as pd

type Kind = Literal["text", "whole", "real", "exact"]
"""`real` is written to six digits, far beyond any Monte Carlo error; `exact` to full double precision."""

ESTIMATE_ENDINGS = ("", "_lower", "_upper")
_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


def _real(value: float) -> str:
    if -1000 < value < 1000:
        return f"{value:.6g}"
    return "" if math.isnan(value) else f"{value:.3f}"


_WRITERS: dict[Kind, Callable[[Any], str]] = {
    "text": lambda value: str(value).translate(_ESCAPES),
    "whole": lambda value: "" if math.isnan(value) else str(int(value)),
    "real": _real,
    "exact": lambda value: "" if math.isnan(value) else repr(float(value)),
}


def estimate_columns(*names: str) -> dict[str, Kind]:
    """`X`, `X_lower` and `X_upper` for each name."""
    return {name + ending: "real" for name in names for ending in ESTIMATE_ENDINGS}


@dataclass(frozen=True)
class Table:
    columns: dict[str, Kind]
    body: str
    """A line for each row. Missing values are empty."""

    @classmethod
    def from_rows(cls, columns: dict[str, Kind], rows: Iterable[Mapping[str, Any]]) -> Self:
        """A value that a row lacks, or that is None or NaN, is missing."""
        writers = [(name, _WRITERS[kind]) for name, kind in columns.items()]
        lines = (["" if (value := row.get(name)) is None else write(value) for name, write in writers] for row in rows)
        return cls(columns, "".join(["\t".join(line) + "\n" for line in lines]))

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame", numbers: Kind = "real") -> Self:
        kinds: dict[str, Kind] = {"i": "whole", "u": "whole", "f": numbers}
        columns = {str(name): kinds.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()}
        fields = [
            ["" if value is None else _WRITERS[kind](value) for value in frame[name].to_numpy(object, na_value=None)]
            for name, kind in columns.items()
        ]
        return cls(columns, "".join(["\t".join(line) + "\n" for line in zip(*fields, strict=True)]))

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        return cls(tables[0].columns, "".join(table.body for table in tables))

    @property
    def header(self) -> str:
        return "\t".join(self.columns) + "\n"

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.body.encode()).hexdigest()

    def __len__(self) -> int:
        return self.body.count("\n")

    def fields(self) -> list[list[str]]:
        """Each row's values as they are written."""
        return [line.split("\t") for line in self.body.split("\n")[:-1]]

    def column(self, name: str) -> list[str]:
        place = list(self.columns).index(name)
        return [line.split("\t", place + 1)[place] for line in self.body.split("\n")[:-1]]

    def frame(self) -> "pd.DataFrame":
        """Missing text is `""`, so a gene named `NA` stays one."""
        import pandas as pd

        types = {"text": "str", "whole": "Int64", "real": "float64", "exact": "float64"}
        return pd.read_csv(
            io.StringIO(self.header + self.body),
            sep="\t",
            quoting=csv.QUOTE_NONE,
            dtype={name: types[kind] for name, kind in self.columns.items()},
            keep_default_na=False,
            na_values={name: [""] for name, kind in self.columns.items() if kind != "text"},
        )
